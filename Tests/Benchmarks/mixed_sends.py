"""Pipelined sends that differ from line to line, beside sends that are all alike."""

from functools import cache, partial

from arena import Arena, each
from brokers import control_connection
from load import Reader, numbered_bodies, pump
from report import Row

from harness import wait_until

# Each kind's lines take these parameters in turn, and this is who gets each.
KINDS = {
    "alike": [(b'"to":"bob","topic":"a"', "bob")],
    "that alternate topics": [(b'"to":"bob","topic":"a"', "bob"), (b'"to":"bob","topic":"b"', "bob")],
    "that alternate recipients": [(b'"to":"bob","topic":"a"', "bob"), (b'"to":"carol","topic":"a"', "carol")],
    "to a group of one": [(b'"group":"one","topic":"a"', "bob")],
    "to the queue": [(b'"to":"bob","topic":"a","queue":true', "bob")],
}
SLOWEST = 1.5


def trio(arena):
    daemons = dict(zip(["alice", "bob"], arena.peerd_pair(), strict=True))
    daemons["carol"] = arena.peerd(arena.host("carol", ipv6=False))
    daemons["carol"].trust(daemons["alice"])
    daemons["alice"].trust(daemons["carol"])
    daemons["alice"].wait_connected(daemons["carol"])
    daemons["bob"].call("group.join", group="one")
    wait_until(
        lambda: any(peer["groups"] for peer in daemons["alice"].call("peer.list")["peers"]),
        "bob is in the group",
    )
    return daemons


def sends(count, delivery, turns, make_trio, arena):
    """A run gives the seconds for each message, until all are answered and, unless queued, have arrived."""
    daemons = make_trio(arena)
    names = list(dict.fromkeys(name for _, name in turns))
    bodies = numbered_bodies(count // len(names))
    line = b'{"id":%d,"method":"message.send","params":{%s,"delivery":"%s","body":"%s"}}\n'
    total = len(bodies) * len(names)
    data = b"".join(
        line % (number, turns[number % len(turns)][0], delivery, bodies[number // len(names)])
        for number in range(total)
    )
    is_queued = b"queue" in turns[0][0]

    def run():
        subscribers = [
            control_connection(daemons[name], "event.subscribe", types="message") for name in names
        ]
        with control_connection(daemons["alice"]) as sender:
            arrivals = [Reader(subscriber, len(bodies)) for subscriber in subscribers]
            answers = Reader(sender, total, marker=b"\n")
            seconds = pump(sender, data, [answers] if is_queued else [answers, *arrivals])
            pump(sender, b"", arrivals)
        assert answers.data.count(b'"queued"' if is_queued else b'"delivered"') == total, "not all succeeded"
        for reader in arrivals:
            reader.check_bodies(bodies)
            reader.connection.close()
        wait_until(lambda: daemons["alice"].status()["outbox"]["bytes"] == 0, "the queue is empty")
        return seconds / total

    return run


def rows(arguments, delivery, count):
    make_trio = cache(trio)
    kinds = {kind: turns for kind, turns in KINDS.items() if delivery == "stored" or "queue" not in kind}
    tools = {
        f"peerd {kind}": partial(sends, count, delivery.encode(), turns, make_trio)
        for kind, turns in kinds.items()
    }
    with Arena() as arena:
        rates = each(arena.race(arguments, tools), lambda seconds: 1 / seconds)
    alike = rates.pop("peerd alike")
    return [
        Row(
            f"`{delivery}` messages {name.removeprefix('peerd ')}",
            "a second",
            {"peerd": samples, "alike ones": alike},
            ["alike ones"],
            factor=round(1 / SLOWEST, 2),
        )
        for name, samples in rates.items()
    ]


def mixed(arguments):
    return rows(arguments, "live", arguments.live // 2) + rows(arguments, "stored", arguments.stored)
