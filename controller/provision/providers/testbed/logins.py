"""Find how a site lets the user into the nodes of a plain job: by SSH, or only by `oarsh`."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import groupby

from provision.nodes import Host, Node, Route
from provision.providers.testbed.site import Site, Sites
from provision.remote.errors import UnreachableError
from provision.remote.parallel import in_parallel
from provision.remote.shell import Shell
from provision.remote.ssh import Ssh

# $1 is the job's id. OAR 2 names the job's cpuset LOGIN_ID, and OAR 3 has -jID in a slice's name.
_WHERE = (
    """grep -qsE "oar.*(_|-j)$1([./]|$)" /proc/self/cpuset /proc/self/cgroup && echo inside || :"""
)
# Sites keep other accounts out by a rule of PAM, by sshd's lists, or by keys that a job installs.
_IS_OPEN = r"""
cd /etc
grep -qsE '^ *[0-9]+: \w+:0016 \w+:\w+ 0A ' /proc/net/tcp /proc/net/tcp6 &&
    ! grep -qsE '^\s*-?account\s.*pam_(access|listfile|exec|oar)' \
        pam.d/sshd pam.d/common-account pam.d/password-auth &&
    ! grep -qsiE '^\s*(AllowUsers|AllowGroups|AuthorizedKeysFile\s+/)' \
        ssh/sshd_config ssh/sshd_config.d/*.conf &&
    echo open || :
"""


def with_open_ones_shared(hosts: Sequence[Host], known: Sequence[Node], ssh: Ssh) -> list[Host]:
    """Return the hosts, marked as shared if their sshd admits every account.

    One new host answers for all the new hosts.
    """
    was_shared = {node.name: node.host.partly_reserved for node in known}
    is_open = False
    for host in (each for each in hosts if each.name not in was_shared):
        # Gathering facts reports a host that does not answer.
        with suppress(UnreachableError):
            is_open = bool(Shell(ssh, host.route).output(_IS_OPEN, timeout=120))
            break
    return [
        replace(host, partly_reserved=host.partly_reserved or was_shared.get(host.name, is_open))
        for host in hosts
    ]


def with_working_routes(
    hosts: Sequence[Host], known: Sequence[Node], sites: Sites, ssh: Ssh
) -> tuple[list[Host], dict[str, str]]:
    """Return the hosts, each with a route that lets us in, and why each other host has none.

    A host that is one of the `known` nodes keeps its route, even if it does not answer now.
    """
    recorded = {(r.pin, r.user): r for node in known if (r := node.host.route)}
    found: dict[str, Route | str] = {}
    for name, group in groupby(hosts, lambda host: host.site):
        routes = {host.name: host.route for host in group if host.route}
        kept = {
            n: old
            for n, r in routes.items()
            if (old := recorded.get((r.pin, r.user))) and old.oarsh
        }
        new = {n: r for n, r in routes.items() if (r.pin, r.user) not in recorded}
        found |= kept | dict(zip(new, _try_all([*new.values()], sites[name], ssh), strict=True))
    failures = {name: each for name, each in found.items() if isinstance(each, str)}
    working = {name: each for name, each in found.items() if isinstance(each, Route)}
    return [replace(host, route=working.get(host.name, host.route)) for host in hosts], failures


def _try_all(routes: Sequence[Route], site: Site, ssh: Ssh) -> list[Route | str]:
    """Return each host's way in, or why it has none."""
    if not routes:
        return []
    # One host goes first, as a site may ban whoever is refused by many.
    first = _choose(site.ways_in(routes[0]), ssh)
    by_oarsh = isinstance(first, Route) and bool(first.oarsh)

    def like_the_first(route: Route) -> Route | str:
        ways = site.ways_in(route)
        same = [way for way in ways if bool(way.oarsh) == by_oarsh]
        return _choose(same if isinstance(first, Route) else ways, ssh)

    return [first, *in_parallel(like_the_first, routes[1:])]


def _choose(ways: Sequence[Route], ssh: Ssh) -> Route | str:
    """Return the first way whose logins end with the job, or else the first that works."""
    # Gathering facts tries the only way soon enough.
    if len(ways) == 1 and not ways[0].oarsh:
        return ways[0]
    working, reasons = [], []
    for way in ways:
        try:
            if Shell(ssh, way).output(_WHERE, str(way.job), timeout=120):
                return way
            working.append(way)
        except UnreachableError as error:
            reasons.append(f"by {'oarsh' if way.oarsh else 'SSH'}, {error}")
    return working[0] if working else "; ".join(reasons)
