"""Put the nodes' secondary interfaces in their VLANs."""

from collections.abc import Mapping, Sequence
from itertools import groupby

from provision.errors import ProvisionError
from provision.nodes import Host
from provision.providers.testbed.keys import Network
from provision.providers.testbed.request import name_in_vlan, with_suffix
from provision.providers.testbed.site import Sites
from provision.remote.shell import Shell, in_parallel
from provision.remote.ssh import Ssh

# $1 is the interface's name in its VLAN, and $2 the OS's name for it.
_IS_UP = """
ip=$(getent ahostsv4 "$1" | sed -n '1s/ .*//p')
[ -n "$ip" ] && ip -o -4 address | grep -qF " $ip/"
"""
# KaVLAN only moves the switch's port.
_BRING_UP = f"""
set -e
ip link set "$2" up
if command -v dhclient; then dhclient -1 "$2"; else dhcpcd --waitip=4 "$2"; fi > /dev/null
{_IS_UP.rstrip()} || {{ echo "$2 did not get the address of $1" >&2; exit 1; }}
"""


def name_on(host: Host, network: Network, vlan: int) -> str:
    return name_in_vlan(with_suffix(host.name, network.interface), vlan)


def connect(
    hosts: Sequence[Host], network: Network, vlan: int, sites: Sites, ssh: Ssh
) -> dict[str, str]:
    """Returns why each host that is not on the network isn't."""

    def attempt(host: Host, script: str, names: Mapping[str, str]) -> str | None:
        device = network.os_name or names.get(host.name, network.interface)
        try:
            Shell(ssh, host.route).output(script, name_on(host, network, vlan), device)
        except ProvisionError as error:
            return f"its {network.interface} did not come up: {error}"
        return None

    answers = in_parallel(lambda host: attempt(host, _IS_UP, {}), hosts)
    lacking = [host for host, failure in zip(hosts, answers, strict=True) if failure]
    os_names: dict[str, str] = {}
    for route in filter(None, (host.route for host in lacking)):
        ssh.admit(route)
    for site, group in groupby(lacking, lambda host: host.site):
        sites[site].move([with_suffix(host.name, network.interface) for host in group], vlan)
        os_names |= {
            machine.host.name: machine.interfaces[network.interface]
            for machine in sites[site].machines()
            if network.interface in (machine.interfaces or ()) and machine.interfaces
        }
    answers = in_parallel(lambda host: attempt(host, _BRING_UP, os_names), lacking)
    return {host.name: failure for host, failure in zip(lacking, answers, strict=True) if failure}
