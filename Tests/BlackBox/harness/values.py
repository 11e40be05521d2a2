"""Steps that the tests of values and of publishing share."""

import secrets
from pathlib import Path

from .control import body_of
from .waiting import wait_until


def keyed(lab, *names, **settings):
    """Daemons that hold the lab's one mesh key, connected to each other."""
    key = lab.directory / "mesh.key"
    if not key.exists():
        key.write_text(secrets.token_hex(32))
    daemons = [lab.daemon(name, mesh_key_file=key, **settings) for name in names]
    for daemon in daemons:
        daemon.wait_connected(*(other for other in daemons if other is not daemon))
    return daemons


def put(daemon, key, body):
    return daemon.call("value.set", key=key, body=body)["version"]


def put_all(daemon, values):
    """Pipelines the calls, which must all succeed."""
    with daemon.control() as control:
        for key, body in values.items():
            control.submit("value.set", key=key, body=body)
        for _ in values:
            reply = control.next_reply()
            assert "error" not in reply, reply["error"]["message"]


def hold(daemon, key, body, **params):
    """Returns the connection that holds it."""
    control = daemon.control()
    control.call("value.set", key=key, body=body, held=True, **params)
    return control


def listed(daemon, **params):
    values, page = [], {"more": True, "next": 0}
    while page["more"]:
        page = daemon.call("value.list", after=page["next"], **params)
        values += page["values"]
    return values


def known(daemon, **params):
    """Each value's text, by its writer's name and its key."""
    return {(each["name"], each["key"]): body_of(each).decode() for each in listed(daemon, **params)}


def wait_known(daemon, expected, **params):
    try:
        wait_until(lambda: known(daemon, **params) == expected, f"{daemon.name} has just {expected!s:.200}")
    except AssertionError as error:
        raise AssertionError(f"{error}; it has {known(daemon, **params)!s:.200}") from None


def publish(daemon, topic, body="x", **params):
    """The names of those that it went to."""
    result = daemon.call("message.send", subscribers=True, topic=topic, body=body, **params)
    return [each["name"] for each in result["results"]]


def round_trip(daemon, *others):
    """Returns once each has all that `daemon` has sent it, and `daemon` all that they had sent before."""
    for other in others:
        daemon.call("peer.ping", peer=other.id)


def counted(daemon, metric):
    lines = daemon.call("daemon.metrics")["text"].splitlines()
    return sum(int(line.split()[-1]) for line in lines if line.startswith(f"peerd_{metric}"))


def interface_bytes(daemon):
    """What its first interface has received and sent, headers and all."""
    lines = Path(f"/proc/{daemon.process.pid}/net/dev").read_text().splitlines()
    [counters] = (line.split() for line in lines if line.split()[0] == "eth0:")
    return int(counters[1]), int(counters[9])
