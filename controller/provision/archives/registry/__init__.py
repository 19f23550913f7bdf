"""Recipes that assemble official layouts from Maven Central, PyPI and conda-forge."""
