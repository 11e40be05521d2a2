"""The daemon against a peer written from the protocol's description, honest or not."""

import contextlib
import random
import struct

import pytest
from OpenSSL import SSL

from harness import frames, wait_until
from harness.frames import frame
from harness.wire import WirePeer


@pytest.fixture(params=["leader", "follower"])
def wire(request, lab, alice):
    return WirePeer(lab, versus=alice, leader=request.param == "leader")


def deliver(link, *messages):
    link.write(frames.open_channel(link.channel), frames.data(link.channel, b"".join(messages)))
    return link.receipts(len(messages))


def test_another_implementation_can_deliver_a_message(alice, wire):
    link = wire.dial(alice)
    hello = link.greet()
    link.choose()

    assert link.remote_id == alice.id
    assert (link.tls.get_protocol_version_name(), link.tls.get_alpn_proto_negotiated()) == (
        "TLSv1.3",
        b"peerd/1",
    )
    assert (hello[4], hello[16], int.from_bytes(hello[17])) == (b"peerd", b"alice", alice.port)
    assert deliver(link, frames.message(1, b"hello", topic="t")) == (1, "")
    [message] = alice.inbox()
    assert [message[key] for key in ["from", "name", "topic", "body"]] == [wire.id, "wire", "t", "hello"]


def test_a_send_succeeds_on_the_receipt_and_not_on_the_ack(alice, wire):
    wire.advertise()
    link = wire.accept()
    link.greet()
    link.choose()
    control = alice.control()
    send = control.submit("message.send", to="wire", body="hello")
    channel, stream = link.expect(frames.OPEN)[:4], b""
    while not stream.endswith(b"hello"):
        stream += link.expect(frames.DATA)[4:]

    link.write(frame(frames.ACK, frames.u64(link.received)))
    link.sync()
    control.call("daemon.id")
    assert not control.replies
    link.write(frame(frames.DATA, channel + struct.pack("!IB", 1, 0)))
    assert control.result(send)["results"][0]["status"] == "delivered"


def test_a_new_link_resumes_the_session_where_it_broke(alice, wire):
    first, message = wire.connect(alice), frames.message(1, b"split across two links")
    first.write(frames.open_channel(first.channel), frames.data(first.channel, message[:-5]))
    first.sync()
    first.reset()

    second = wire.dial(alice)
    second.greet()
    assert second.choose(held=first.session, received=first.received) == 2
    assert second.session == first.session
    second.write(frames.data(first.channel, message[-5:]))
    assert second.receipts(1) == (1, "")
    assert alice.bodies() == [b"split across two links"]


def test_a_repeated_message_is_accepted_but_stored_once_even_after_a_crash(alice, wire):
    messages = [frames.message(order, str(order).encode()) for order in [1, 2, 3]]
    assert deliver(wire.connect(alice), *messages[:2]) == (2, "")
    alice.kill()
    alice.start()

    assert deliver(wire.connect(alice), *messages) == (3, "")
    assert alice.bodies() == [b"1", b"2", b"3"]


def test_what_a_later_version_adds_is_skipped(alice, wire):
    link = wire.dial(alice)
    link.greet(versions=(1, 9), extra=[(3, "teleport"), (99, b"\xff" * 20)])
    link.choose()
    link.write(frame(100, b"new"), frame(200, b"new"), frames.open_channel(link.channel, kind=999))

    assert frames.parse_reason(link.expect(frames.ABORT)[4:]) == "unsupported"
    link.channel += 2
    assert deliver(link, frames.message(1, b"still talking")) == (1, "")


def test_a_malformed_frame_costs_only_its_link(alice, bob, wire):
    ours, theirs = (1, 2) if wire.connect(alice).is_leader else (2, 1)
    opened, events = frames.open_channel(ours), alice.subscribe()
    for fault, data in {
        "over the size limit": bytes([frames.DATA]) + (frames.MAX_PAYLOAD + 1).to_bytes(3),
        "a short ack": frame(frames.ACK, b"\0"),
        "an ack of what was never sent": frame(frames.ACK, b"\xff" * 8),
        "a short open": frame(frames.OPEN, b"\0\0"),
        "a second hello": frames.hello(wire.name, wire.nonce),
        "a field longer than its frame": frame(frames.PROFILE, b"\x10\xff\xffx"),
        "a channel of the other side's": frames.open_channel(theirs),
        "a channel opened twice": opened + opened,
        "data beyond the credit": opened + frames.data(ours, bytes(frames.FIRST_CREDIT + 1)),
    }.items():
        link = wire.connect(alice)
        link.write(data)
        assert link.close_reason() == "protocol_error", fault

    bob.send(alice, "unharmed")
    assert alice.bodies() == [b"unharmed"]
    assert len(events.events_so_far("peer.state", id=bob.id)) == 1


def test_a_bad_greeting_is_turned_away_with_the_reason(lab, alice):
    wire = WirePeer(lab)
    for data, reason in [
        (frames.hello("wire", 1, service="other"), "wrong_service"),
        (frames.hello("wire", 1, versions=(7, 9)), "incompatible_version"),
        (frames.hello("red\x1b[31m", 1), "protocol_error"),
        (frame(frames.HELLO, b"\x01\xff"), "protocol_error"),
        (frames.open_channel(1), "protocol_error"),
    ]:
        link = wire.dial(alice)
        link.write(data)
        assert link.close_reason() == reason, data

    assert alice.peers() == []


def test_a_guest_that_announces_a_large_message_is_refused_before_it_sends_it(lab, alice):
    link = WirePeer(lab).connect(alice)
    messages = frames.message(1, b"small"), frames.message(2, b"", length=16 << 20)

    assert deliver(link, *messages) == (1, "too_large")
    assert alice.bodies() == [b"small"]


def test_random_frames_leave_the_daemon_working(alice, bob, wire):
    generator = random.Random(1)
    for _ in range(60):
        link = wire.connect(alice)
        with contextlib.suppress(EOFError):
            link.write(frames.open_channel(link.channel))
            for _ in range(5):
                type = generator.choice([*range(1, 9), *range(128, 134), *[frames.DATA] * 8])
                noise = bytes(generator.choices([0, 0, 0, 1, 127, 255], k=generator.randrange(60)))
                link.write(frame(type, link.channel.to_bytes(4) + noise))
            link.sync()
        link.reset()

    bob.send(alice, "unharmed")
    assert alice.bodies(**{"from": bob.id}) == [b"unharmed"]


@pytest.mark.parametrize(
    "tls",
    [{"certificate": False}, {"alpn": None}, {"alpn": b"h2"}, {"version": SSL.TLS1_2_VERSION}],
    ids=["no certificate", "no ALPN", "another ALPN", "TLS 1.2"],
)
def test_anything_less_than_mutual_tls_13_is_refused(lab, alice, tls):
    wire = WirePeer(lab)
    with pytest.raises(EOFError):
        wire.dial(alice, **tls).greet()

    assert alice.peers() == []
    assert wire.dial(alice).greet()[16] == b"alice"


def test_plain_text_and_silent_connections_keep_nobody_out(lab, alice):
    wire = WirePeer(lab)
    for _ in range(5):
        wire.tcp(alice)
    talker = wire.tcp(alice)
    talker.sendall(b"GET / HTTP/1.1\r\n\r\n")
    with contextlib.suppress(ConnectionResetError):
        assert b"alice" not in talker.makefile("rb").read()

    lab.daemon("bob").send(alice, "through")
    assert alice.bodies() == [b"through"]


def test_a_peer_that_advertises_anothers_id_gets_nothing_meant_for_it(lab, alice):
    bob, mallory = lab.daemon("bob", lab.host(plugged=False)), WirePeer(lab, "mallory")
    mallory.advertise(id=bob.id, name="bob")
    wait_until(lambda: alice.peer(bob), "alice believes that bob is nearby")
    control = alice.control()
    sends = [control.submit("message.send", to=to, body="for bob only") for to in [bob.id, "bob"]]

    for _ in range(2):
        # The daemon may hang up during TLS, or just after it.
        with contextlib.suppress(EOFError):
            assert mallory.accept().rest() == []
    assert not alice.is_connected(bob)
    control.call("daemon.id")
    assert not control.replies

    lab.lan.plug(bob.host)
    for send in sends:
        assert control.result(send)["results"][0]["peer"] == bob.id
    assert bob.bodies() == [b"for bob only"] * 2


def test_a_forged_advertisement_does_not_disturb_a_session(lab, alice, bob):
    mallory, events = WirePeer(lab, "mallory"), alice.subscribe()
    mallory.advertise(id=bob.id, name="not bob")
    mallory.advertise()
    events.next_event("peer.found", id=mallory.id)

    alice.call("message.send", to="bob", body="for bob only")
    assert bob.bodies() == [b"for bob only"]
    assert alice.peer(bob)["name"] == "bob"
    assert len(events.events_so_far("peer.state", id=bob.id)) == 1


@pytest.mark.parametrize("port", [0, 4242])
def test_a_peer_is_remembered_only_where_it_listens(lab, alice, port):
    wire = WirePeer(lab)
    link = wire.dial(alice)
    link.greet(port=port)
    link.choose()
    alice.wait_connected(wire)
    alice.trust(wire)
    address = f"{wire.host.link.ipv4}:{port or link.tcp.getsockname()[1]}"
    assert alice.peer(wire)["addresses"] == [address]

    alice.restart()
    assert [peer["addresses"] for peer in alice.peers(all=True)] == [[address] if port else []]


@pytest.mark.parametrize("reason", ["sleeping", "stopping"])
def test_a_goodbye_ends_a_dial_that_awaits_its_hello(alice, wire, reason):
    wire.advertise()
    unanswered = wire.accept()
    unanswered.expect(frames.HELLO)
    link = wire.connect(alice)
    alice.wait_connected(wire)
    link.write(frame(frames.CLOSE, bytes([len(reason)]) + reason.encode()))
    # Well within the 10 s that a hello is waited for.
    wait_until(lambda: not alice.host.tcp_connections(), "alice has closed both links", timeout=5)
