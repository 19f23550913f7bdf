"""A stand-in for the Grid'5000 REST API, over the lab's real OARs."""
