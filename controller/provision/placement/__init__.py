"""Which host takes which role. Pure."""

from provision.placement.assign import Distribution, assign
from provision.placement.demand import Demand, Resources

__all__ = ["Demand", "Distribution", "Resources", "assign"]
