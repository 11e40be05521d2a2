"""Peers that reach each other only through others."""

import shutil
import signal
from itertools import permutations

import pytest

from harness import frames, stays_true, wait_until
from harness.mesh import Mesh, metric
from harness.streams import by_descriptor, exchange, listening, noise
from harness.traffic import Traffic
from harness.trees import arrivals, write
from harness.wire import WirePeer, id_bytes

ROUTES, RELAY = 7, 8


def trust_all(*daemons):
    for one, other in permutations(daemons, 2):
        one.trust(other)


def test_the_ends_of_a_chain_exchange_messages_a_file_and_a_stream(lab):
    a, b, c, d = mesh = Mesh(lab, "ab bc cd", a={"relay": "no"}, d={"relay": "no"})
    mesh.wait_path(a, d, "bc")
    mesh.wait_path(d, a, "cb")
    listed = a.peer(d)
    assert (listed["name"], listed["path"], listed["trusted"], listed["nearby"]) == (
        "d",
        "relay",
        True,
        False,
    )
    assert "via b, c" in a.peerctl("list").out
    assert a.peerctl("ping", "d").out.endswith("relay, via b, c\n")

    events = d.subscribe(types="message")
    for delivery in ["stored", "live", "unreliable"]:
        a.peerctl("send", "d", delivery, "--delivery", delivery)
        assert events.next_event("message", delivery=delivery)["from"] == a.id
    content = noise(5_000_000)
    a.peerctl("send-file", "d", write(lab.directory / "file", content))
    assert (arrivals(d, a) / "file").read_bytes() == content
    listening(d, "listen", "echo", "--", "cat")
    _, stream = by_descriptor(a.control(), "stream.open", peer="d", name="echo")
    assert exchange(stream, content) == content

    assert b.bodies() == c.bodies() == []
    assert min(metric(relay, "relayed_bytes_total") for relay in [b, c]) > 3 * len(content)


def test_a_link_crosses_four_hops_and_no_more(lab):
    a, b, _, _, e, f = mesh = Mesh(lab, "ab bc cd de ef")
    mesh.wait_path(a, e, "bcd")
    mesh.wait_path(b, f, "cde")
    stays_true(lambda: a.peer(f) is None, "the far end is not listed", 1)


@pytest.mark.parametrize("fault", ["kill", "cut"])
def test_a_file_arrives_although_the_relay_in_use_fails(lab, fault):
    a, b, c, d = mesh = Mesh(lab, "ab ac bd cd", **{name: {"link_timeout": 2} for name in "abcd"})
    used = wait_until(lambda: mesh.path(a, d), "a reaches d")
    relay, spare = (b, c) if used == "b" else (c, b)
    for link in a.host.links:
        a.host.slow_down("40mbit", burst="64k", latency="20ms", interface=link.interface)
    content = noise(12_000_000)
    sending = a.spawn_peerctl("send-file", "d", write(lab.directory / "file", content))
    wait_until(lambda: metric(relay, "relayed_bytes_total") > 3e6, "a part has gone")

    relay.kill() if fault == "kill" else mesh.links[f"{used}d"].cut()
    sending.finish(status=0)
    assert (arrivals(d, a) / "file").read_bytes() == content
    assert mesh.path(a, d) == spare.name
    assert metric(spare, "relayed_bytes_total") < len(content) - 1e6


def test_a_session_moves_to_a_direct_link_and_back_without_loss(lab):
    a, _, c = mesh = Mesh(lab, "ab bc")
    mesh.wait_path(a, c, "b")
    with Traffic(a, c):
        mesh.join("ac")
        mesh.wait_path(a, c, "")
        assert a.peer(c)["path"] == "direct"
        mesh.links["ac"].unplug()
        mesh.wait_path(a, c, "b")
        mesh.links["ac"].mend()
        mesh.wait_path(a, c, "")


def test_a_ring_settles_and_goes_quiet_and_so_it_does_after_a_break(lab):
    mesh = Mesh(lab, "ab bc cd de ea")
    a, b, *_ = daemons = list(mesh)

    def settles():
        pairs = list(permutations(daemons, 2))
        wait_until(lambda: all(one.is_connected(other) for one, other in pairs), "all are connected", 5)
        totals = [None]

        def is_quiet():
            totals.append([metric(daemon, "route_updates_total") for daemon in daemons])
            return len(totals) > 4 and totals[-1] == totals[-4]

        wait_until(is_quiet, "no more routes are sent", 5)
        assert all(totals[-1])
        stays_true(is_quiet, "no route is sent", 2)

    settles()
    mesh.links["ab"].unplug()
    mesh.wait_path(a, b, "edc")
    settles()


def test_a_peer_carries_only_while_it_has_relay_yes(lab):
    config = lab.directory / "peerd.conf"
    config.write_text("")
    a, b, c = mesh = Mesh(lab, "ab bc", b={"relay": None, "config": config})
    b.wait_connected(a, c)
    stays_true(lambda: a.peer(c) is None, "nothing is offered", 1)

    config.write_text("Relay=yes\n")
    b.reload()
    mesh.wait_path(a, c, "b")
    config.write_text("Relay=no\n")
    b.reload()
    wait_until(lambda: not a.is_connected(c) and metric(b, "relayed_links") == 0, "it stops")


@pytest.mark.parametrize("guest", "ac")
def test_nobody_carries_for_a_guest(lab, guest):
    a, b, c = mesh = Mesh(lab, "ab bc", keyed=False)
    trust_all(a, b, c)
    mesh.wait_path(a, c, "b")

    b.call("peer.untrust", peer=mesh.daemons[guest].id)
    wait_until(lambda: not a.is_connected(c) and not c.is_connected(a), "the link is dropped")
    assert a.refusal("message.send", to=c.id, body="x", timeout=1).name == "timeout"
    assert metric(b, "relayed_links") == 0
    b.trust(mesh.daemons[guest])
    mesh.wait_path(a, c, "b")


def test_a_guests_offers_are_not_used_until_it_is_trusted(lab):
    a, b, c = mesh = Mesh(lab, "ab bc", keyed=False)
    trust_all(b, c)
    b.trust(a)
    a.wait_connected(b)
    stays_true(lambda: a.peer(c) is None, "the offer is ignored", 1)

    a.trust(b)
    mesh.wait_path(a, c, "b")
    assert not a.peer(c)["trusted"]


def test_a_peer_behind_a_relay_is_listed_and_dialled_on_demand_and_leaves_at_once(lab):
    unasked = {"auto_connect": "no", "relay": "no"}
    a, _, c = Mesh(lab, "ab bc", a=unasked, c={**unasked, "info": "role=camera"})
    listed = wait_until(lambda: a.peer(c), "c is listed")
    assert (listed["state"], listed["info"], listed["addresses"]) == (
        "disconnected",
        {"role": "camera"},
        ["via b"],
    )

    a.peerctl("send", "c", "hello")
    c.stop()
    wait_until(lambda: a.peer(c) is None, "c is gone", 5)
    assert "is stopping" in a.process.err


def test_a_reader_that_stops_costs_the_relay_no_memory(lab):
    a, b, c = mesh = Mesh(lab, "ab bc")
    mesh.wait_path(a, c, "b")
    before = b.peak_memory()
    c.process.signal(signal.SIGSTOP)
    control = a.control()
    calls = [control.submit("message.send", to=c.id, body="x" * 8_000_000) for _ in range(2)]
    stays_true(lambda: metric(b, "relayed_bytes_total") < 2e6, "the sender is held back", 1.5)
    c.process.signal(signal.SIGCONT)

    for call in calls:
        control.result(call)
    assert b.peak_memory() < before + 5e6


def test_a_relay_checks_each_request_whatever_it_has_offered(lab):
    alice = lab.daemon("alice", relay="yes")
    bob, guest, wire = lab.daemon("bob"), lab.daemon("guest"), WirePeer(lab)
    alice.trust(bob)
    alice.wait_connected(bob, guest)
    link = wire.connect(alice)

    def refusal(*path):
        link.channel += 2
        header = frames.fields(*((1, id_bytes(peer.id)) for peer in path))
        link.write(frames.open_channel(link.channel, RELAY, header))
        return frames.parse_reason(link.expect(frames.ABORT)[4:])

    assert refusal(wire, alice, bob) == "not_trusted"
    alice.trust(wire)
    assert refusal(wire, alice, guest) == "not_trusted"
    assert refusal(guest, wire, alice, bob) == "not_trusted"
    assert refusal(guest, alice, bob) == "protocol_error"
    assert refusal(wire, alice, bob, alice, bob) == "protocol_error"
    alice.restart(relay="no")
    link = wire.connect(alice)
    assert refusal(wire, alice, bob) == "unsupported"


def test_a_relay_that_offers_what_it_has_not_gets_no_session_in_that_name(lab, alice):
    """It leads the relayed link to another daemon."""
    wire, victim = WirePeer(lab), WirePeer(lab, "victim")
    other = lab.daemon("other", advertise="no", browse="no")
    alice.trust(wire)
    link = wire.connect(alice)
    offer = frames.fields((1, id_bytes(victim.id)), (2, 1), (4, "victim"))
    link.write(
        frames.open_channel(link.channel, ROUTES), frames.data(link.channel, len(offer).to_bytes(2) + offer)
    )
    channel = int.from_bytes(link.expect(frames.OPEN)[:4])

    with wire.tcp(other) as impostor:
        impostor.sendall(link.expect(frames.DATA)[4:])
        link.write(frames.data(channel, impostor.recv(1 << 16)))
        link.expect(frames.ABORT)
    assert not alice.is_connected(victim)
    assert alice.peer(victim)["name"] == "victim"


@pytest.mark.parametrize("is_sending", [False, True])
def test_a_goodbye_gets_through_a_relay_that_reads_it_with_its_own(lab, is_sending):
    """With a message for c waiting, the relay's send to c fails before it has read c's last words."""
    a, b, c = mesh = Mesh(lab, "ab bc")
    mesh.wait_path(a, c, "b")
    mesh.wait_path(c, a, "b")
    b.process.signal(signal.SIGSTOP)
    if is_sending:
        sent = metric(a, "link_sent_bytes")
        a.spawn_peerctl("send", "c", "x" * 5000)
        wait_until(lambda: metric(a, "link_sent_bytes") > sent + 5000, "the message has left")
    c.stop()
    b.process.signal(signal.SIGCONT)
    a.process.wait_for_output(f"c ({c.id[:8]}) is stopping")


@pytest.mark.parametrize("full", [{"a": {"max_sessions": 0}}, {"c": {"max_sessions": 2}}])
def test_the_session_limit_fails_no_send_through_relays(lab, full):
    a, _, _, d = Mesh(lab, "ab bc cd", **full)
    a.peerctl("send", "b", "meet")
    wait_until(lambda: a.peer(d), "d is listed")
    a.send(d, "hello", timeout=15)
    assert d.bodies() == [b"hello"]


def test_a_relayed_session_gives_its_place_to_a_neighbour(lab):
    _, b, _, d = mesh = Mesh(lab, "ab bc cd", b={"max_sessions": 3})
    mesh.wait_path(b, d, "c")
    mesh.hosts["e"] = lab.host("e", plugged=False)
    mesh.join("be")
    b.wait_connected(lab.daemon("e", mesh.hosts["e"], mesh_key_file=b.settings["mesh_key_file"]))


def test_a_clone_nearby_is_not_dialled_over_and_over(lab):
    a, _, c = mesh = Mesh(lab, "ab bc")
    mesh.wait_path(a, c, "b")
    mesh.hosts["k"] = lab.host("k", plugged=False)
    mesh.join("ak")
    clone = lab.daemon("k", mesh.hosts["k"], start=False, mesh_key_file=c.settings["mesh_key_file"])
    clone.state.mkdir()
    shutil.copy(c.state / "identity.pem", clone.state)
    clone.start(log_level="debug")

    wait_until(lambda: "duplicate_identity" in a.warnings(), "the clone is noticed")
    stays_true(lambda: clone.process.err.count("closed the link") < 6, "it is left alone", 2)
    assert mesh.path(a, c) == "b"
