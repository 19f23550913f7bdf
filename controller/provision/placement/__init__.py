"""Which host takes which role. Pure, but for reading a file of distances."""

from provision.placement.assign import assign
from provision.placement.declared import MEASURE, DistanceSource, read_table
from provision.placement.demand import Demand, Resources, without_thresholds
from provision.placement.distances import Distances
from provision.placement.share import Distribution

__all__ = [
    "MEASURE",
    "Demand",
    "DistanceSource",
    "Distances",
    "Distribution",
    "Resources",
    "assign",
    "read_table",
    "without_thresholds",
]
