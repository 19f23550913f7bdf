"""Sweeps: one file from a reservation to a table of results."""

from provision.experiments.attempt import Run
from provision.experiments.sweep import Sweep

__all__ = ["Run", "Sweep"]
