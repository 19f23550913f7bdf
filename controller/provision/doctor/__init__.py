"""Whether `up` could work, found out without changing or reserving anything."""

from provision.doctor.hosts import examine_provider
from provision.doctor.machine import examine_machine

__all__ = ["examine_machine", "examine_provider"]
