"""Two programs on one machine, which talk by its own ID as they would across the network."""

import pytest

from harness import wait_until
from harness.messaging import MIB, numbered, send_all, wait_drained
from harness.streams import noise
from harness.trees import snapshot, write


@pytest.fixture
def alice(lab):
    """With no network at all."""
    return lab.daemon("alice", lab.host("alice", plugged=False))


def test_messages_of_every_delivery(alice):
    assert alice.refusal("message.send", to=alice.id, body="", delivery="live").name == "no_listener"
    reader = alice.subscribe(types="message")

    for params in [{}, {"delivery": "live"}, {"delivery": "unreliable"}, {"queue": True}]:
        [result] = alice.send(alice, "hello", **params)["results"]
        message = reader.next_event("message")
        assert (result["name"], message["from"], message["name"]) == ("alice", alice.id, "alice")
        assert message["trusted"] and message["delivery"] == params.get("delivery", "stored")

    assert alice.peers(all=True) == []
    assert alice.refusal("message.send", all=True, body="", timeout=0.1).name == "peer_not_found"


def test_many_messages_and_a_large_one_keep_their_order(alice):
    bodies = [*numbered(2000), "x" * 16 * MIB, "last"]

    send_all(alice, alice, bodies)

    assert alice.bodies(**{"from": alice.id}) == [body.encode() for body in bodies]


def test_a_queued_message_outlasts_a_crash_and_is_stored_once(alice):
    control = alice.control()
    for body in numbered(200):
        control.submit("message.send", to=alice.id, body=body, queue=True)
    for _ in range(200):
        control.next_reply()

    alice.kill()
    alice.start()

    wait_drained(alice)
    assert alice.bodies() == [body.encode() for body in numbered(200)]


def test_a_request_and_a_ping(alice):
    responder = alice.spawn_peerctl("respond", "shout", f"--from={alice.id}", "--", "tr", "a-z", "A-Z")
    responder.wait_for_output("listening")

    assert alice.peerctl("request", alice.id, "shout", "hello").out == "HELLO"
    assert alice.call("peer.ping", peer=alice.id)["name"] == "alice"


def test_a_stream(alice):
    content = noise(20 * MIB)
    alice.spawn_peerctl("listen", "echo", "--", "cat").wait_for_output("listening")

    assert alice.peerctl("stream", alice.id, "echo", input=content).raw == content


@pytest.mark.parametrize("options", [[], ["--queue"]], ids=["directly", "queued"])
def test_a_folder(lab, alice, here, options):
    folder = lab.directory / "photos"
    folder.mkdir()
    write(folder / "door.jpg", noise(5 * MIB))

    alice.peerctl("send-file", alice.id, folder, *options)

    wait_until(alice.inbox, "it has arrived")
    alice.peerctl("receive", here)
    assert snapshot(here / "photos") == snapshot(folder)


def test_it_follows_a_new_name_and_a_new_identity(alice):
    old = alice.id
    alice.send(alice, "one")
    alice.peerctl("rename", "anna")
    alice.id = alice.call("daemon.reset_identity")["id"]

    alice.send(alice, "two")

    assert [(each["from"], each["name"]) for each in alice.inbox()] == [(old, "alice"), (alice.id, "anna")]
    assert alice.refusal("message.send", to=old, body="", timeout=0.1).name == "peer_not_found"


@pytest.mark.parametrize("command", ["invite", "pair", "disconnect"])
def test_it_is_still_no_peer_to_meet(alice, command):
    assert "own ID" in alice.peerctl(command, alice.id, "--timeout=100ms", status=4).err
