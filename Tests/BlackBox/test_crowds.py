"""Keys cost nothing to make, so strangers come in any number."""

import time

from harness import frames, wait_until
from harness.traffic import Traffic
from harness.wire import WirePeer

MAX_GUESTS = 256
MAX_GREETINGS = 192


def strangers(lab, count):
    host = lab.host("crowd")
    return [WirePeer(lab, f"stranger {number}", host=host) for number in range(count)]


def send_on_a_new_channel(link, data):
    """A new channel has all its credit."""
    link.write(frames.open_channel(link.channel), frames.data(link.channel, data))
    link.channel += 2


def test_two_hundred_guests_cost_trusted_peers_nothing_and_little_memory(lab):
    alice, bob = lab.daemon("alice", inbox_size="16M"), lab.daemon("bob")
    alice.trust(bob)
    bob.trust(alice)
    crowd, body = strangers(lab, 200), bytes(65_000)

    with Traffic(alice, bob) as traffic:
        links = [peer.connect(alice) for peer in crowd]
        # Four times what the inbox holds.
        for order in range(1, 6):
            for link in links:
                send_on_a_new_channel(link, frames.message(order, body))
            traffic.seconds_to_flow(since=time.monotonic())
            assert [link.receipts(1) for link in links] == [(1, "")] * 200
        # What is never finished can be neither stored nor dropped.
        for link in links:
            send_on_a_new_channel(link, frames.message(6, body)[:-1])
            link.sync()
        assert alice.status()["peers"]["connected"] == 201
        traffic.seconds_to_flow(since=time.monotonic())

    print(f"peak memory: {alice.peak_memory() / 1e6:.1f} MB")
    assert alice.peak_memory() < 64_000_000


def test_room_is_kept_for_trusted_peers_when_guests_have_taken_theirs(lab, alice):
    bob = lab.daemon("bob", lab.host(plugged=False))
    alice.trust(bob)
    *crowd, latecomer = strangers(lab, MAX_GUESTS + 1)
    links = [peer.connect(alice) for peer in crowd]

    link = latecomer.dial(alice)
    link.write(frames.hello("latecomer", 1))
    assert link.close_reason() == "busy"
    for _ in range(MAX_GREETINGS + 20):
        latecomer.tcp(alice)
    lab.lan.plug(bob.host)
    bob.send(alice, "through the crowd")

    links[0].reset()
    wait_until(lambda: not alice.is_connected(crowd[0]), "alice notices")
    latecomer.connect(alice).sync()
    assert alice.bodies() == [b"through the crowd"]
    assert alice.peak_memory() < 64_000_000


def test_waiting_invitations_are_capped_for_each_address_and_in_all(lab):
    door, bob = lab.daemon("door", admit="ask"), lab.daemon("bob")
    door.trust(bob)
    waiting = []

    for _ in range(5):
        for peer in strangers(lab, 17):
            link = peer.dial(door)
            link.invite(bytes(64 << 10))
            assert link.read() in [(frames.WAITING, b""), (frames.CLOSE, b"\4busy")]
        waiting.append(len(door.pending()))

    assert waiting == [16, 32, 48, 64, 64]
    bob.send(door, "needs no answer")
    assert door.peak_memory() < 64_000_000
