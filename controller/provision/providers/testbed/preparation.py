"""Make reserved hosts ready for the roles: image them or take root, and connect their networks."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from provision.errors import ProvisionError, ShortfallError
from provision.nodes import Host
from provision.providers.base import ReservedHosts
from provision.providers.testbed.imaging import Imaging
from provision.providers.testbed.logins import with_open_ones_shared, with_working_routes
from provision.providers.testbed.request import name_in_vlan, with_suffix
from provision.providers.testbed.running_jobs import RunningJobs
from provision.providers.testbed.site import Sites
from provision.providers.testbed.spec import Network
from provision.remote.parallel import in_parallel
from provision.remote.shell import Shell
from provision.remote.ssh import Ssh

# Ordinary sudo would do from here on, but the roles and commands all log in as root.
_OPEN_TO_ROOT = """
sudo-g5k sh -c '
    umask 077; mkdir -p /root/.ssh; cd /root/.ssh
    for key; do
        grep -qsxF "$key" authorized_keys || printf "\\n%s\\n" "$key" >> authorized_keys
    done' sh "$@"
"""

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
# Where the OS's name is not known, $2 is the testbed's, such as eth1. The interface is the one that
# DHCP gives the address of $1. The testbed numbers them as the kernel finds them, so that one is
# tried first.
_FIND = f"""
has_address() {{ {_IS_UP}}}
all=$(ip -o link | sed -n '/link\\/ether/s/^[0-9]*: \\([^:@]*\\).*/\\1/p')
tried=
for device in $(echo "$all" | sed -n "$((${{2#eth}} + 1))p") $all; do
    case "$tried " in *" $device "*) continue; esac
    ! ip -o -4 address show dev "$device" | grep -q . || continue
    ! ip -o link show dev "$device" | grep -q ' master ' || continue
    tried="$tried $device"
    ip link set "$device" up || continue
    # Without a cable, DHCP would wait a minute.
    if timeout 15 sh -c 'until ip link show "$0" | grep -q LOWER_UP; do sleep 0.2; done' "$device"
    then
        if command -v dhclient; then
            dhclient -1 -pf "/run/dhclient.$device.pid" "$device"
            has_address "$1" && exit
            dhclient -r -pf "/run/dhclient.$device.pid" "$device"
        else
            dhcpcd --waitip=4 "$device"
            has_address "$1" && exit
            dhcpcd -k "$device"
        fi > /dev/null 2>&1
    fi
    ip address flush dev "$device"
    ip link set "$device" down
done
echo "no interface got the address of $1; tried:${{tried:- none}}; set \\`os_name\\`" >&2
exit 1
"""


@dataclass(frozen=True)
class TestbedHosts(ReservedHosts):
    """The hosts of a cluster's running jobs."""

    jobs: RunningJobs
    ssh: Ssh
    # Whether this command submitted the first jobs, so that no host can have the image yet.
    is_new: bool

    def prepare(self, *, force_deploy: bool) -> tuple[list[Host], dict[str, str]]:
        context = self.jobs.booker.context
        ready, failures = self._prepare(self.hosts, force_deploy=force_deploy)
        in_use = {node.name for node in context.record.nodes}
        # A new host that fails is replaced only once, as the fault may be the image's.
        if in_use and (failed := failures.keys() - in_use):
            try:
                if more := self.jobs.grow(self.hosts, failed):
                    more, further = self._prepare(more, force_deploy=False)
                    return ready + more, failures | further
            except ShortfallError as error:
                # Assigning the roles fails next, and reports why the hosts failed.
                context.progress.warn(str(error))
        return ready, failures

    def _prepare(
        self, hosts: list[Host], *, force_deploy: bool
    ) -> tuple[list[Host], dict[str, str]]:
        jobs, spec, booker = self.jobs, self.jobs.spec, self.jobs.booker
        progress, failures = booker.context.progress, {}
        if spec.image and (reservation := booker.context.record.reservation):
            imaging = Imaging(
                booker.context,
                spec.before_distances(booker.resources),
                booker.sites,
                self.ssh,
                reservation,
                spec.image,
                jobs.primary_vlan,
                jobs.starts,
            )
            wipes_all = force_deploy or self.is_new
            failures = imaging.image_all(hosts) if wipes_all else imaging.image_missing(hosts)
        elif spec.sudo:
            with progress.phase("Taking root with sudo-g5k"):
                failures = _open_to_root(hosts, self.ssh)
            hosts = [jobs.with_route(host, as_root=True) for host in hosts]
        elif not jobs.is_deploy:
            known = booker.context.record.nodes
            hosts, failures = with_working_routes(hosts, known, booker.sites, self.ssh)
            # Grid'5000 is known to admit only a job's owner.
            if spec.type == "oar":
                working = [host for host in hosts if host.name not in failures]
                hosts = with_open_ones_shared(working, known, self.ssh)

        secondary = jobs.vlans[bool(spec.vlan) :]
        for (name, network), vlan in zip(spec.networks.items(), secondary, strict=True):
            ready = [host for host in hosts if host.name not in failures]
            with progress.phase(f"Putting {network.interface} in VLAN {vlan}, as {name}"):
                failures |= _connect(ready, network, vlan, booker.sites, self.ssh)
            if name == spec.service_network:
                hosts = [replace(h, address=_name_on(h, network, vlan)) for h in hosts]
        return [host for host in hosts if host.name not in failures], failures


def _open_to_root(hosts: Sequence[Host], ssh: Ssh) -> dict[str, str]:
    """Let the user's keys log in as root, and return the reason for each host that failed."""
    keys = ssh.public_key().splitlines()

    def attempt(host: Host) -> str | None:
        try:
            Shell(ssh, host.route).output(_OPEN_TO_ROOT, *keys)
        except ProvisionError as error:
            return f"sudo-g5k failed: {error}"
        return None

    reasons = in_parallel(attempt, hosts)
    return {host.name: why for host, why in zip(hosts, reasons, strict=True) if why}


def _name_on(host: Host, network: Network, vlan: int) -> str:
    return name_in_vlan(with_suffix(host.name, network.interface), vlan)


def _connect(
    hosts: Sequence[Host], network: Network, vlan: int, sites: Sites, ssh: Ssh
) -> dict[str, str]:
    """Put the hosts on a network, and return the reason for each host that failed."""

    def attempt(host: Host, script: str, device: str) -> str | None:
        try:
            Shell(ssh, host.route).output(
                script, _name_on(host, network, vlan), device, timeout=900
            )
        except ProvisionError as error:
            return f"its {network.interface} did not come up: {error}"
        return None

    def bring_up(host: Host) -> str | None:
        device = network.os_name or os_names.get(host.name)
        return attempt(host, _BRING_UP if device else _FIND, device or network.interface)

    answers = in_parallel(lambda host: attempt(host, _IS_UP, ""), hosts)
    lacking = [host for host, failure in zip(hosts, answers, strict=True) if failure]
    os_names: dict[str, str] = {}
    for route in filter(None, (host.route for host in lacking)):
        ssh.require_access(route)
    for site, group in groupby(lacking, lambda host: host.site):
        sites[site].move([with_suffix(host.name, network.interface) for host in group], vlan)
        os_names |= {
            machine.host.name: machine.interfaces[network.interface]
            for machine in sites[site].machines()
            if network.interface in (machine.interfaces or ()) and machine.interfaces
        }
    answers = in_parallel(bring_up, lacking)
    return {host.name: failure for host, failure in zip(lacking, answers, strict=True) if failure}
