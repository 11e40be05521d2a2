"""Steps that the tests of fleets and rules share."""

from .waiting import wait_until

ADMINISTRATORS = "Allow=role:admin all *\n"


def founded(lab, name="office", **settings):
    """The administrator of a new fleet."""
    admin = lab.daemon(name, **settings)
    admin.call("fleet.create", name="shops")
    return admin


def token(admin, *roles, **params):
    return admin.call("fleet.token", roles=list(roles), **params)["token"]


def enrolled(lab, admin, *names, role="kiosk", **settings):
    """New members, each with a token of its own, connected to the administrator and to each other."""
    daemons = [lab.daemon(name, **settings) for name in names]
    for daemon in daemons:
        daemon.call("fleet.join", token=token(admin, role))
    for daemon in daemons:
        wait_members(daemon, admin, *(other for other in daemons if other is not daemon))
    wait_members(admin, *daemons)
    return daemons


def wait_members(daemon, *others):
    """Until it is connected to each, as to a member."""
    for other in others:

        def is_met():
            peer = daemon.peer(other) or {}
            return peer.get("state") == "connected" and peer.get("member")

        wait_until(is_met, f"{daemon.name} meets the member {other.name}")


def members(daemon):
    """Each key's name, and its roles or else None if it has been removed."""
    listed = daemon.call("fleet.list")["members"]
    return {each["id"]: (each["name"], None if each["removed"] else each["roles"]) for each in listed}


def wait_agreed(*daemons):
    def view(daemon):
        return members(daemon), daemon.call("fleet.rules")

    wait_until(lambda: all(view(each) == view(daemons[0]) for each in daemons), "they agree on the fleet")


def set_rules(admin, lines, *others):
    """Administrators keep their rule. Returns once the others have the new ones."""
    admin.call("fleet.rules", rules=ADMINISTRATORS + lines)
    wait_agreed(admin, *others)


def part(*daemons, from_):
    """Keeps each of `daemons` from those of `from_`, until `rejoin`. The others reach both."""
    addresses = ", ".join(other.host.link.ipv4 for other in from_)
    for daemon in daemons:
        daemon.host.firewall(
            f"ip saddr {{ {addresses} }} drop; meta nfproto ipv6 drop",
            f"ip daddr {{ {addresses} }} drop; meta nfproto ipv6 drop",
        )


def rejoin(*daemons):
    for daemon in daemons:
        daemon.host.firewall()
