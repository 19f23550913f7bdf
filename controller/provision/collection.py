"""The controller's one door to the Ansible collection, where product knowledge is kept."""

from pathlib import Path

from ansible_collections.provision.cluster.plugins.module_utils import machine
from ansible_collections.provision.cluster.plugins.plugin_utils.catalog import (
    ROLES,
    Daemon,
    Product,
    Series,
    catalog,
    numbers,
)
from ansible_collections.provision.cluster.plugins.plugin_utils.sizing import least_memory_mb

__all__ = [
    "MODULE_UTILS",
    "SEARCH_PATH",
    "SITE",
    "Daemon",
    "Product",
    "Series",
    "catalog",
    "least_memory_mb",
    "machine",
    "numbers",
]

SITE = "provision.cluster.site"
MODULE_UTILS = Path(machine.__file__).parent
# The folder that holds ansible_collections/provision/cluster/roles.
SEARCH_PATH = ROLES.parents[3]
