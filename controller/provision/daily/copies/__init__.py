"""Copies to and from HDFS and the nodes. Each grows under a hidden name until it is whole."""

from provision.daily.copies.get import get
from provision.daily.copies.places import Copied
from provision.daily.copies.put import put

__all__ = ["Copied", "get", "put"]
