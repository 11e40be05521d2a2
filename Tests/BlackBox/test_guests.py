"""Guests' limits, and the trust that lifts them."""

import time

import pytest

from harness.host import NOBODY

GUEST_LIMIT = 64 << 10


def test_trust_lifts_the_size_limit_and_untrust_restores_it(alice, bob):
    large = "x" * (GUEST_LIMIT + 1)
    alice.send(bob, "x" * GUEST_LIMIT)
    error = alice.refusal("message.send", to="bob", body=large)
    assert error.name == "too_large"
    assert "64 KiB" in error.message and "trust" in error.message

    bob.peerctl("trust", alice.id)
    alice.send(bob, large)

    bob.peerctl("untrust", "alice")
    assert alice.refusal("message.send", to="bob", body=large).name == "too_large"
    alice.send(bob, "x")
    received = [(len(message["body"]), message["trusted"]) for message in bob.inbox()]
    assert received == [(GUEST_LIMIT, False), (GUEST_LIMIT + 1, True), (1, False)]


def test_trust_goes_one_way_and_survives_a_crash(alice, bob):
    bob.trust(alice)
    bob.kill()
    bob.start()
    bob.wait_connected(alice)
    alice.wait_connected(bob)

    assert (bob.peer(alice)["trusted"], alice.peer(bob)["trusted"]) == (True, False)
    assert "trusted" in bob.peerctl("list").out.splitlines()[-1].split()


def test_a_peer_can_be_trusted_before_it_is_met(lab, alice):
    bob = lab.daemon("bob", lab.host(plugged=False))
    bob.trust(alice)
    lab.lan.plug(bob.host)
    alice.send(bob, "hello")

    assert bob.inbox()[0]["trusted"] is True


def test_only_a_full_id_can_be_trusted(alice, bob):
    for peer in ["bob", bob.id[:20]]:
        assert "ID" in alice.peerctl("trust", peer, status=2).err
        assert alice.refusal("peer.trust", peer=peer).name == "invalid_params"
    assert alice.peer(bob)["trusted"] is False


@pytest.mark.needs_root
def test_another_local_user_may_send_but_not_change_trust(alice, bob):
    alice.socket.chmod(0o666)

    alice.peerctl("send", "bob", "hello", user=NOBODY)
    assert "root" in alice.peerctl("trust", bob.id, user=NOBODY, status=6).err
    assert alice.peer(bob)["trusted"] is False
    alice.trust(bob)
    alice.peerctl("untrust", "bob", user=NOBODY, status=6)
    assert alice.peer(bob)["trusted"] is True


@pytest.mark.parametrize(("count", "size"), [(112, GUEST_LIMIT), (7000, 1)], ids=["bytes", "messages"])
def test_a_guest_is_slowed_but_loses_nothing(alice, bob, count, size):
    # Seven seconds' worth, of which a burst of four is free.
    start = time.monotonic()
    alice.peerctl("send", "bob", "--lines", input=("x" * size + "\n") * count, timeout=60)

    assert time.monotonic() - start > 2
    assert len(bob.inbox()) == count


def test_a_guest_cannot_push_out_a_trusted_peers_messages(lab, alice):
    bob, guest = lab.daemon("bob", inbox_size="1M"), lab.daemon("guest")
    bob.trust(alice)
    alice.send(bob, "keep me")
    for number in range(40):
        guest.send(bob, f"{number:02}" * 15_000)

    first, *rest = bob.bodies()
    assert first == b"keep me"
    assert 0 < sum(map(len, rest)) <= (1 << 20) // 8
    assert [int(body[:2]) for body in rest] == list(range(40 - len(rest), 40))
