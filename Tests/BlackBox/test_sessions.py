"""One session for each pair, which outlives its links."""

import itertools
import time

import pytest

from harness import stays_true, wait_until
from harness.capture import Capture
from harness.messaging import befriend
from harness.streams import listening
from harness.trees import arrivals, snapshot, write

# What the tests' own polling and a busy machine may add to a deadline of the daemon's.
SCHEDULING = 0.5


def states(events, peer):
    return [event["peer"]["state"] for event in events.events_so_far("peer.state", id=peer.id)]


def test_five_daemons_started_at_once_make_one_connection_for_each_pair(lab):
    daemons = [lab.daemon(f"peer{n}", start=False) for n in range(5)]
    # Holding TCP back until all have subscribed shows every event, and makes the dials collide.
    for daemon in daemons:
        daemon.host.firewall(incoming="meta l4proto tcp drop")
    lab.start_together(daemons)
    events = {daemon: daemon.subscribe() for daemon in daemons}
    for daemon in daemons:
        daemon.host.firewall()

    assert_settles_into_a_mesh(daemons, events)


def test_five_daemons_started_at_once_on_an_open_network_do_the_same(lab):
    daemons = [lab.daemon(f"peer{n}", start=False) for n in range(5)]
    lab.start_together(daemons)
    assert_settles_into_a_mesh(daemons, {daemon: daemon.subscribe() for daemon in daemons})


def assert_settles_into_a_mesh(daemons, events):
    def connections():
        return [daemon.host.tcp_connections() for daemon in daemons]

    for daemon, other in itertools.permutations(daemons, 2):
        daemon.wait_connected(other)
    wait_until(lambda: all(len(each) == len(daemons) - 1 for each in connections()), "spare links close")
    settled = connections()
    assert all(len(each) == len(daemons) - 1 for each in settled)
    stays_true(lambda: connections() == settled, "the connections are the same", 1.5)
    for daemon, other in itertools.permutations(daemons, 2):
        seen = states(events[daemon], other)
        assert seen.count("connected") == 1 and seen[-1] == "connected"


def test_there_is_no_cap_of_eight_peers(lab):
    daemons = [lab.daemon(f"peer{n}", start=False) for n in range(12)]
    lab.start_together(daemons)
    for daemon in daemons:
        assert len(daemon.call("peer.wait", count=11, timeout=15)["peers"]) == 11

    first, *others = daemons
    first.call("message.send", to=[other.name for other in others], body="all")
    assert [other.bodies() for other in others] == [[b"all"]] * 11


def test_without_auto_connect_a_send_connects_on_demand(lab):
    alice, bob = lab.daemon("alice", auto_connect="no"), lab.daemon("bob", auto_connect="no")
    wait_until(lambda: alice.peer(bob), "alice finds bob")
    events = alice.subscribe()
    stays_true(lambda: alice.host.tcp_connections() == [], "nobody dials", 0.5)

    alice.send(bob, "hello")
    assert states(events, bob) == ["connecting", "connected"]


@pytest.mark.parametrize("closed", [min, max], ids=["lower ID", "higher ID"])
def test_a_firewall_on_one_side_is_no_obstacle(lab, here, closed):
    alice, bob = pair = [lab.daemon(name, lab.host(plugged=False)) for name in ["alice", "bob"]]
    closed(pair, key=lambda daemon: daemon.id).host.firewall(incoming="tcp dport 21421 drop")
    for daemon in pair:
        lab.lan.plug(daemon.host)

    alice.wait_connected(bob)
    alice.send(bob, "there")
    bob.send(alice, "back")
    assert (bob.bodies(), alice.bodies()) == ([b"there"], [b"back"])

    befriend(alice, bob)
    for sender, recipient in [(alice, bob), (bob, alice)]:
        source = write(here / sender.name, sender.id.encode())
        sender.peerctl("send-file", recipient.name, source)
        assert snapshot(arrivals(recipient, sender) / sender.name) == snapshot(source)
        listening(recipient, "listen", "echo", "--", "cat")
        assert sender.peerctl("stream", recipient.name, "echo", input="ping").out == "ping"


@pytest.mark.parametrize(("settings", "limit"), [({}, 6), ({"link_timeout": "3s"}, 3)], ids=["default", "3s"])
@pytest.mark.parametrize("traffic", ["idle", "sending"])
def test_a_silent_cut_is_noticed_within_the_link_timeout(lab, settings, limit, traffic):
    alice, bob = lab.daemon("alice", **settings), lab.daemon("bob", **settings)
    alice.send(bob, "before")
    bob.wait_connected(alice)
    bob.host.link.cut()
    start = time.monotonic()
    if traffic == "sending":
        # Late in the silence, where a send that restarted the clock would show.
        stays_true(lambda: alice.is_connected(bob), "a short silence is borne", limit / 2)
        alice.control().submit("message.send", to="bob", body="during")

    wait_until(lambda: not alice.is_connected(bob) and not bob.is_connected(alice), "both notice")
    assert time.monotonic() - start < limit + SCHEDULING

    bob.host.link.mend()
    alice.wait_connected(bob)


def test_a_reset_connection_resumes_the_session_with_nothing_lost_or_repeated(alice, bob):
    alice.trust(bob)
    bob.trust(alice)
    events = {alice: alice.subscribe(types=["peer.*"]), bob: bob.subscribe(types=["peer.*"])}
    controls, sent = {alice: alice.control(), bob: bob.control()}, []
    for victim in [alice, bob, alice]:
        # Copies by UDP can finish a round before its new link is up.
        wait_until(lambda: alice.is_connected(bob) and bob.is_connected(alice), "there is a link")
        wait_until(victim.host.tcp_connections, "it has a connection to reset")
        bodies = [str(len(sent) + n) for n in range(50)]
        sent += bodies
        # With nothing getting through to it, the other side's frames are in flight when the reset comes.
        victim.host.firewall(incoming="meta l4proto tcp drop")
        calls = [
            (controls[sender], controls[sender].submit("message.send", to=receiver.id, body=body))
            for body in bodies
            for sender, receiver in [(alice, bob), (bob, alice)]
        ]
        other = bob if victim is alice else alice
        wait_until(lambda: len(other.inbox()) == len(sent), "one direction has arrived")
        victim.host.reset_tcp_connections()
        victim.host.firewall()
        for control, call in calls:
            control.result(call)

    assert alice.bodies() == bob.bodies() == [body.encode() for body in sent]
    for daemon, other in [(alice, bob), (bob, alice)]:
        assert "disconnected" not in states(events[daemon], other)
        assert events[daemon].events_so_far("peer.lost") == []
    wait_until(lambda: len(alice.host.tcp_connections()) == 1, "one connection is left")


@pytest.mark.parametrize("fault", ["cut", "unplug"])
def test_a_send_waits_out_a_broken_cable(lab, fault):
    alice, bob = lab.daemon("alice", link_timeout=2), lab.daemon("bob", link_timeout=2)
    alice.wait_connected(bob)
    events = alice.subscribe()
    getattr(bob.host.link, fault)()
    send = alice.spawn_peerctl("send", "bob", "patience")
    events.next_event("peer.state", state="connecting")
    assert send.running

    bob.host.link.mend()
    send.finish(status=0)
    assert bob.bodies() == [b"patience"]
    assert "disconnected" not in states(events, bob)


def test_the_session_ends_after_the_grace_period(lab):
    alice, bob = (lab.daemon(name, link_timeout=2, grace=1) for name in ["alice", "bob"])
    alice.wait_connected(bob)
    events = alice.subscribe()
    bob.host.link.cut()

    events.next_event("peer.state", state="connecting")
    events.next_event("peer.state", state="disconnected")


def test_messages_cross_a_lossy_link(alice, bob):
    bob.host.link.lose(10)
    lines = [f"line {n} {'.' * 500}" for n in range(100)]
    alice.peerctl("send", "bob", "--lines", input="\n".join(lines), timeout=60)

    assert bob.bodies() == [line.encode() for line in lines]


def test_a_capture_of_the_link_holds_no_message_text(lab, alice):
    secret = "the launch code is swordfish"
    bob = lab.daemon("bob", start=False)
    with Capture(alice.host.link) as capture:
        bob.start()
        alice.send(bob, secret * 1000, topic="secret-topic")
        bob.send(alice, secret)

    assert sum(len(packet.payload) for packet in capture.packets("tcp")) > len(secret) * 1000
    wire = b"".join(capture.frames)
    assert b"peerd/1" in wire, "the capture should show the ClientHello, which is in the clear"
    assert b"swordfish" not in wire
    assert b"secret-topic" not in wire
