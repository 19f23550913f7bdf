"""Routes for KaVLAN."""

from ..control import RefusedError
from .protocol import Answer, ApiError, Request, Route, collection, find, links


def _vlans(request: Request) -> list[dict]:
    site = request.site
    return [
        {
            "uid": network.uid,
            "type": "kavlan-global-remote"
            if network.is_global and network not in site.vlans
            else network.kind,
            "links": links(f"/sites/{site.name}/vlans/{network.uid}", "nodes", "dhcpd"),
        }
        for network in site.networks
    ]


def _list(request: Request) -> Answer:
    return collection(request, _vlans(request))


def _show(request: Request, uid: str) -> Answer:
    return Answer(find(_vlans(request), uid, "VLAN"))


def _membership(request: Request) -> dict[str, str]:
    """The VLAN of each interface that KaVLAN manages."""
    return {
        name: request.operations.network_of(interface).uid
        for name, (node, interface) in request.site.interfaces.items()
        if node.cluster.kavlan
    }


def _names(request: Request) -> list[str]:
    names = request.json(list)
    if not names or not all(isinstance(name, str) for name in names):
        raise ApiError(422, "Missing node list")
    return names


def _members(request: Request, uid: str) -> Answer:
    find(_vlans(request), uid, "VLAN")
    members = [name for name, vlan in _membership(request).items() if vlan == uid]
    return collection(request, [{"uid": name, "vlan": uid} for name in members])


def _look_up(request: Request) -> Answer:
    vlans = _membership(request)
    items = [{"uid": name, "vlan": vlans.get(name, "unknown")} for name in _names(request)]
    return collection(request, items)


def _move(request: Request, uid: str) -> Answer:
    account = request.account()
    find(_vlans(request), uid, "VLAN")
    names, before = _names(request), _membership(request)
    try:
        request.operations.move(
            request.site, account, [each for each in names if each in before], uid
        )
    except RefusedError as refusal:
        raise ApiError(403, str(refusal)) from None

    def outcome(name: str) -> dict:
        if name not in request.site.interfaces:
            return {"status": "failure", "message": "Unknown node"}
        # The real API also says this of whatever it does not expect from KaVLAN.
        if before.get(name, uid) == uid:
            return {"status": "unchanged", "message": "Node is already in this vlan"}
        return {"status": "success", "message": "Successfully added to vlan"}

    return Answer({name: outcome(name) for name in names})


def _switch_dhcp(request: Request, uid: str) -> Answer:
    account = request.account()
    find(_vlans(request), uid, "VLAN")
    action = request.json(dict).get("action")
    if action not in ("start", "stop"):
        raise ApiError(422, "An action ('start' or 'stop') should be provided")
    try:
        request.operations.set_dhcp(request.site, account, uid, serving=action == "start")
    except RefusedError as refusal:
        raise ApiError(403, str(refusal)) from None
    return Answer(None, 204)


ROUTES: list[Route] = [
    ("GET", "/vlans", _list),
    ("POST", "/vlans/nodes", _look_up),
    ("GET", "/vlans/([^/]+)", _show),
    ("GET", "/vlans/([^/]+)/nodes", _members),
    ("POST", "/vlans/([^/]+)/nodes", _move),
    ("PUT", "/vlans/([^/]+)/dhcpd", _switch_dhcp),
]
