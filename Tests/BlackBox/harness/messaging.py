"""Steps that the tests of messaging share."""

from .waiting import PATIENCE, wait_until

KIB, MIB = 1 << 10, 1 << 20
# With this environment, OpenSSL takes the processor to have no AES instructions.
NO_AES = {"OPENSSL_ia32cap": "~0x200000000000000", "OPENSSL_armcap": "0x1"}


def befriend(one, other):
    """Connects two daemons that trust each other."""
    one.trust(other)
    other.trust(one)
    one.wait_connected(other)
    other.wait_connected(one)


def switch_off(daemon, seen_by):
    daemon.stop()
    wait_until(lambda: not seen_by.is_connected(daemon), f"{seen_by.name} notices")


def send_all(sender, recipient, bodies, timeout=PATIENCE, **params):
    """Pipelines the sends, which must all succeed."""
    control = sender.control()
    for body in bodies:
        control.submit("message.send", to=recipient.id, body=body, timeout=timeout, **params)
    for _ in bodies:
        reply = control.next_reply(timeout + 5)
        assert "error" not in reply, reply["error"]["message"]


def numbered(count, size=0):
    return [f"{number:05}".ljust(size, ".") for number in range(count)]


def numbers(messages):
    return [int(message["body"][:5]) for message in messages]


def outcomes(result):
    """Each recipient's name, with its error's name or else its status."""
    return [(each["name"], each.get("error", {"name": each["status"]})["name"]) for each in result["results"]]


def outbox(daemon):
    return daemon.call("outbox.list")["messages"]


def wait_drained(daemon):
    wait_until(lambda: not outbox(daemon), f"the outbox of {daemon.name} is empty")


def disk_usage(daemon):
    return sum(file.stat().st_size for file in daemon.host.path(daemon.state).iterdir())
