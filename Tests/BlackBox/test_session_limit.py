"""`MaxSessions=` limits what happens unasked, and nothing else."""

import signal

import pytest

from harness import frames, stays_true, wait_until
from harness.streams import by_descriptor, exchange, listening
from harness.wire import WirePeer

OPTIONAL = (8, 1)


def connected(daemon):
    return {peer["name"] for peer in daemon.peers() if peer["state"] == "connected"}


def dials(daemon):
    lines = daemon.host.run("cat", "/proc/net/snmp").out.splitlines()
    names, values = (line.split() for line in lines if line.startswith("Tcp:"))
    return int(values[names.index("ActiveOpens")])


def full_hub(lab, **settings):
    """A daemon whose only place is taken by `first`."""
    hub, first = lab.daemon("hub", max_sessions=1, **settings), lab.daemon("first", auto_connect="no")
    hub.wait_connected(first)
    return hub, first


def outsider(lab, hub, **settings):
    late = lab.daemon("late", **{"auto_connect": "no", **settings})
    wait_until(lambda: hub.peer(late) and late.peer(hub), "they find each other")
    return late


def test_it_dials_only_as_many_as_it_has_room_for_and_refills_a_place(lab):
    others = {f"peer{n}": lab.daemon(f"peer{n}", auto_connect="no") for n in range(5)}
    hub = lab.daemon("hub", max_sessions=2)
    wait_until(lambda: len(hub.peers()) == 5 and len(connected(hub)) == 2, "the hub fills")
    chosen = connected(hub)
    stays_true(lambda: connected(hub) == chosen, "it keeps to those", 1)
    assert sorted(peer["state"] for peer in hub.peers()) == ["connected"] * 2 + ["disconnected"] * 3
    assert sum(other.host.tcp_connections() != [] for other in others.values()) == 2

    others[chosen.pop()].stop()
    wait_until(lambda: chosen < connected(hub) and len(connected(hub)) == 2, "another takes the place")


def test_an_unasked_dial_is_turned_away_quietly_and_not_repeated(lab):
    hub, first = full_hub(lab)
    late = outsider(lab, hub, auto_connect="yes", log_level="debug")
    late.wait_connected(first)
    late.process.wait_for_output("session_limit")
    before = dials(late)
    stays_true(lambda: dials(late) == before, "it does not dial again", 3)
    assert (connected(hub), late.peer(hub)["state"]) == ({"first"}, "disconnected")
    assert (hub.findings(), late.findings()) == ({}, {})
    assert "late" not in hub.process.err

    first.stop()
    hub.wait_connected(late)


def test_only_a_hello_that_says_it_is_optional_is_turned_away(lab):
    hub, _ = full_hub(lab)
    wire = WirePeer(lab)
    link = wire.dial(hub)
    link.write(frames.hello(wire.name, wire.nonce, extra=[OPTIONAL]))
    assert link.close_reason() == "session_limit"
    wire.connect(hub).sync()


@pytest.mark.parametrize("queue", [False, True], ids=["sent", "queued"])
@pytest.mark.parametrize("direction", ["in", "out"])
def test_a_message_gets_past_the_limit(lab, direction, queue):
    hub, _ = full_hub(lab, grace="1s")
    late = outsider(lab, hub, auto_connect="yes")
    sender, receiver = (late, hub) if direction == "in" else (hub, late)
    sender.send(receiver, "meet")
    wait_until(lambda: not hub.is_connected(late) and not late.is_connected(hub), "the session is closed")

    sender.send(receiver, "again", queue=queue)
    wait_until(lambda: receiver.bodies() == [b"meet", b"again"], "it arrives")


@pytest.mark.parametrize("delivery", ["stored", "live"])
def test_a_session_past_the_limit_lasts_while_it_is_used(lab, delivery):
    hub, _ = full_hub(lab, grace="1s")
    late = outsider(lab, hub)
    events = hub.subscribe()

    def is_delivered():
        return late.send(hub, "x", delivery=delivery)["results"][0]["status"] == "delivered"

    stays_true(is_delivered, "messages arrive", 3)
    assert [e["peer"]["state"] for e in events.events_so_far("peer.state", id=late.id)][-1] == "connected"
    assert events.events_so_far("peer.state", id=late.id, state="disconnected") == []
    wait_until(lambda: connected(hub) == {"first"}, "the unused session is closed, and the older one kept")


def test_a_silent_stream_keeps_its_session(lab):
    hub, _ = full_hub(lab, grace="1s")
    late = outsider(lab, hub)
    hub.trust(late)
    listening(hub, "listen", "echo", "--", "cat")
    _, stream = by_descriptor(late.control(), "stream.open", peer="hub", name="echo")
    with stream:
        stays_true(lambda: hub.is_connected(late), "the session is kept", 3)
        assert exchange(stream, b"still here") == b"still here"
    wait_until(lambda: not hub.is_connected(late), "the session is closed")


@pytest.mark.parametrize("way", ["Peer= there", "Peer= here", "invitation"])
def test_a_session_that_was_asked_for_by_name_is_kept(lab, way):
    host = lab.host("late")
    hub, _ = full_hub(lab, grace="1s", peer=host.link.ipv4 if way == "Peer= here" else None)
    peer = hub.host.link.ipv4 if way == "Peer= there" else None
    late = lab.daemon("late", host, auto_connect="no", peer=peer)
    if way == "invitation":
        late.peerctl("invite", "hub")
    hub.wait_connected(late)
    links = host.tcp_connections()
    stays_true(lambda: host.tcp_connections() == links != [], "the link is kept", 3)


def test_a_reload_moves_the_limit_both_ways(lab):
    config = lab.directory / "peerd.conf"
    config.write_text("MaxSessions=0\n")
    hub = lab.daemon("hub", config=config, grace="1s")
    late = outsider(lab, hub)
    stays_true(lambda: dials(hub) == 0, "it does not dial", 0.5)

    config.write_text("MaxSessions=1\n")
    hub.reload()
    hub.wait_connected(late)

    config.write_text("MaxSessions=0\n")
    hub.reload()
    wait_until(lambda: late.host.tcp_connections() == [], "the session is closed")


@pytest.mark.parametrize("closed", ["the newcomer", "the others"])
def test_a_crowd_connects_through_a_one_way_firewall_whoever_has_the_turn_to_dial(lab, closed):
    others = [lab.daemon(f"peer{n}", lab.host(plugged=False)) for n in range(6)]
    newcomer = lab.daemon("newcomer", lab.host(plugged=False))
    for daemon in [newcomer] if closed == "the newcomer" else others:
        daemon.host.firewall(incoming="tcp dport 21421 drop")
    for daemon in [*others, newcomer]:
        lab.lan.plug(daemon.host)
    newcomer.wait_connected(*others)


def test_a_session_whose_live_message_waits_for_a_reader_is_in_use(lab):
    hub = lab.daemon("hub", max_sessions=0, grace="1s")
    late = outsider(lab, hub)
    hub.trust(late)
    events = hub.subscribe(types="message")
    late.send(hub, "x" * 3_000_000, delivery="live")

    sender = late.control()
    call = sender.submit("message.send", to=hub.id, body="held", delivery="live")
    stays_true(lambda: hub.is_connected(late), "the session stays", 3)
    assert [len(events.next_event("message")["body"]) for _ in range(2)] == [3_000_000, 4]
    assert sender.result(call)["results"][0]["status"] == "delivered"


def test_frozen_daemons_do_not_hold_up_dials_to_others(lab):
    config = lab.directory / "peerd.conf"
    config.write_text("MaxSessions=0\n")
    hub = lab.daemon("hub", config=config)
    frozen = [lab.daemon(f"frozen{number}", auto_connect="no") for number in range(8)]
    wait_until(lambda: len(hub.peers()) == 8, "all are seen")
    for daemon in frozen:
        daemon.process.signal(signal.SIGSTOP)
    config.write_text("MaxSessions=128\n")
    hub.reload()
    wait_until(lambda: dials(hub) >= 8, "all are dialled")

    healthy = lab.daemon("healthy", auto_connect="no")
    wait_until(lambda: hub.is_connected(healthy), "it is dialled before the others time out", 7)
