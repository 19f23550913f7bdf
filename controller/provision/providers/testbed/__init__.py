"""Nodes from an OAR scheduler, imaged by Kadeploy and placed in a VLAN by KaVLAN."""

from provision.providers.testbed.provider import OarSpec

__all__ = ["OarSpec"]
