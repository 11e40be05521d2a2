"""Trust that comes from a shared key, and changing that key."""

import hmac
import re
import secrets

import pytest

from harness import frames, wait_until
from harness.traffic import Traffic
from harness.wire import WirePeer

PROOF = 20


@pytest.fixture
def key():
    return secrets.token_hex(32)


def member(lab, name, text, **settings):
    path = lab.directory / f"{name}.key"
    path.write_bytes(text.encode())
    return lab.daemon(name, mesh_key_file=path, **settings)


def rekey(daemon, *keys):
    daemon.settings["mesh_key_file"].write_text("\n".join(keys))
    daemon.reload()


def proof(key, link, role=None):
    """As docs/internals/wire-protocol.md gives it."""
    role = role or ("dialler" if link.is_dialler else "listener")
    return hmac.digest(
        bytes.fromhex(key), f"peerd mesh key {role} peerd\0".encode() + link.ids + link.secret, "sha256"
    )


def reason_for_refusing(link, shown):
    link.write(frames.hello(link.peer.name, link.peer.nonce, extra=[(PROOF, shown)]))
    return link.close_reason()


def test_three_holders_trust_each_other_and_others_are_told_why_not(lab, key):
    members = [member(lab, name, key) for name in ["alice", "bob", "carol"]]
    keyless, mistaken = lab.daemon("keyless"), member(lab, "mistaken", secrets.token_hex(32))

    for daemon in members:
        others = [other for other in members if other is not daemon]
        daemon.wait_connected(*others)
        for other in others:
            daemon.send(other, "x" * 100_000)
    assert "MeshKeyFile=" in keyless.peerctl("send", "alice", "hello", status=6).err
    assert "different mesh key" in mistaken.peerctl("send", "alice", "hello", status=6).err
    assert "mesh key" in keyless.peerctl("invite", "alice", status=6).err
    assert "mesh key" in members[0].peerctl("send", "keyless", "hello", status=6).err

    for daemon in members:
        assert [message["trusted"] for message in daemon.inbox()] == [True, True]
        assert not daemon.is_connected(keyless) and not daemon.is_connected(mistaken)
    assert keyless.inbox() == []


def test_a_proof_is_good_only_on_its_own_link(lab, key):
    alice, holder, thief = member(lab, "alice", key), WirePeer(lab, "holder"), WirePeer(lab, "thief")
    link = holder.dial(alice)
    good = proof(key, link)
    hers = link.greet(extra=[(PROOF, good)])[PROOF]
    link.choose()
    link.sync()
    assert hers == proof(key, link, "listener")
    assert alice.peer(holder)["trusted"] is True

    for peer in [holder, thief]:
        for copied in [good, hers]:
            assert reason_for_refusing(peer.dial(alice), copied) == "wrong_mesh_key"
    assert alice.peer(thief) is None


def test_a_daemons_own_proof_is_no_good_when_sent_back(lab, key):
    alice, mirror = member(lab, "alice", key), WirePeer(lab, "mirror")
    mirror.advertise()
    link = mirror.accept()
    hers = frames.parse_fields(link.expect(frames.HELLO))[PROOF]
    assert hers == proof(key, link, "dialler")

    assert reason_for_refusing(mirror.dial(alice), hers) == "wrong_mesh_key"
    assert reason_for_refusing(link, hers) == "wrong_mesh_key"
    assert alice.peer(mirror)["trusted"] is False


def test_a_proof_passed_on_to_another_holder_is_no_good(lab, key):
    member(lab, "alice", key)
    middle = WirePeer(lab, "middle")
    middle.advertise()
    hers = frames.parse_fields(middle.accept().expect(frames.HELLO))[PROOF]

    assert reason_for_refusing(middle.dial(member(lab, "bob", key)), hers) == "wrong_mesh_key"


def test_a_guest_gains_no_trust_by_sending_the_proof_back_later(lab, key):
    alice, guest = member(lab, "alice", key, admit="anyone"), WirePeer(lab, "guest")
    link = guest.dial(alice)
    hers = link.greet()[PROOF]
    link.choose()

    for shown, is_trusted in [(hers, False), (proof(key, link), True)]:
        link.write(frames.frame(frames.PROFILE, frames.fields((16, "guest"), (PROOF, shown))))
        link.sync()
        assert alice.peer(guest)["trusted"] is is_trusted


def test_rotation_evicts_a_holder_and_costs_the_others_nothing(lab, key):
    alice, bob, evicted = (member(lab, name, key) for name in ["alice", "bob", "evicted"])
    evicted.wait_connected(alice, bob)
    new = secrets.token_hex(32)
    witness = member(lab, "witness", new, auto_connect="no")

    with Traffic(alice, bob):
        for daemon in [alice, bob]:
            rekey(daemon, key, new)
            witness_gets_in(witness, daemon)
        assert evicted.is_connected(alice) and evicted.is_connected(bob)
        for daemon in [alice, bob]:
            rekey(daemon, new)
            wait_until(lambda: not evicted.is_connected(daemon), f"{daemon.name} closes the session")

    assert all(message["trusted"] for message in alice.inbox() + bob.inbox())
    assert "different mesh key" in evicted.peerctl("send", "alice", "hello", status=6).err
    alice.restart()
    assert evicted.refusal("message.send", to=alice.id, body="hello").name == "not_trusted"


def witness_gets_in(witness, daemon):
    """Shows that a reload has taken effect."""
    wait_until(lambda: witness.peerctl("ping", daemon.name, status=None).status == 0, "the new key works")


def test_a_key_file_may_have_spaces_comments_and_crlf(lab, key):
    spaced = " ".join(key[start : start + 8].upper() for start in range(0, 64, 8))
    alice, bob = member(lab, "alice", key), member(lab, "bob", f"# the lab's\r\n\r\n  {spaced} \t\r\n")

    alice.send(bob, "hello")

    assert bob.inbox()[0]["trusted"] is True


@pytest.mark.parametrize("text", ["correct horse battery staple", "0" * 64, "0123456789abcdef" * 3])
def test_a_password_is_refused_with_the_command_that_makes_a_key(lab, text):
    alice = member(lab, "alice", text, start=False)

    error = alice.host.run(*alice.command(), status=2).err

    assert "peerctl mesh-key" in error and "alice.key:1" in error and text not in error


def test_the_status_counts_keys_and_forget_says_that_one_still_admits(lab, key):
    one, other = member(lab, "one", key), member(lab, "other", key)
    one.wait_connected(other)
    assert re.search("Mesh keys +1\n", one.peerctl("status").out)
    assert re.search("Mesh keys +none\n", lab.daemon("stranger").peerctl("status").out)
    assert "holds a mesh key" in one.peerctl("forget", "other").err
