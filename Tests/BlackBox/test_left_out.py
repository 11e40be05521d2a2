"""Members of a group that have lost their trust by missing a change of the mesh key."""

import secrets

import pytest

from harness import wait_until
from harness.messaging import outcomes, switch_off
from harness.trees import write


@pytest.fixture
def kiosks(lab):
    """alice and bob have a new key. carol, in the group with bob, was off and has only the old."""
    old, new = lab.directory / "old.key", lab.directory / "new.key"
    for path in [old, new]:
        path.write_text(secrets.token_hex(32))
    alice = lab.daemon("alice", mesh_key_file=old)
    bob, carol = (lab.daemon(name, mesh_key_file=old, group="kiosks") for name in ["bob", "carol"])
    alice.wait_connected(bob, carol)
    switch_off(carol, seen_by=alice)
    for daemon in [alice, bob]:
        daemon.restart(mesh_key_file=new)
    alice.wait_connected(bob)
    return alice, bob, carol


def left_out(reply):
    return [(each["peer"], each["status"], each["error"]["name"]) for each in reply.get("left_out", [])]


def test_a_send_names_the_member_that_it_leaves_out(kiosks):
    alice, bob, carol = kiosks
    for options in [["--group", "kiosks"], ["--group", "kiosks", "--queue"], ["--all", "--queue"]]:
        result = alice.peerctl("send", *options, "--json", "reload")
        assert left_out(result.json) == [(carol.id, "not_sent", "not_trusted")], options
        assert [name for name, _ in outcomes(result.json)] == ["bob"]
        assert "carol" in result.err and "mesh key" in result.err
    assert alice.peerctl("send", "--group", "kiosks", "--lines", input="1\n2\n3\n").err.count("left out") == 1
    assert "left_out" not in alice.send(bob, "named")

    alice.call("peer.forget", peer=carol.id)
    assert alice.peerctl("send", "--group", "kiosks", "reload").err == ""


@pytest.mark.parametrize("options", [[], ["--queue"]], ids=["now", "queued"])
def test_sending_files_names_it_once(kiosks, here, options):
    alice, _, carol = kiosks
    paths = [write(here / name) for name in ["a", "b"]]

    result = alice.peerctl("send-file", "--group", "kiosks", *options, *paths)
    assert "carol" in result.err and result.err.count("left out") == 1

    result = alice.peerctl("send-file", "--group", "kiosks", *options, "--json", paths[0])
    assert left_out(result.json) == [(carol.id, "not_sent", "not_trusted")]


def test_a_request_names_it_whether_or_not_the_others_answer(kiosks):
    alice, bob, carol = kiosks
    error = alice.refusal("request.send", group="kiosks", topic="uptime", body="")
    assert (error.name, left_out(error.data)) == ("no_listener", [(carol.id, "not_sent", "not_trusted")])

    bob.spawn_peerctl("respond", "uptime", "--", "true")

    def ask():
        result = alice.peerctl("request", "--group", "kiosks", "uptime", "", status=None)
        assert "carol" in result.err
        return result.status == 0

    wait_until(ask, "bob answers")


def test_a_group_that_has_nobody_left_says_why(kiosks):
    alice, bob, _ = kiosks
    bob.call("group.leave", group="kiosks")
    wait_until(lambda: not alice.peer(bob)["groups"], "alice hears of it")
    error = alice.refusal("message.send", group="kiosks", body="reload", timeout=0.3)
    assert error.name == "peer_not_found" and "carol" in error.message


def test_a_member_that_came_back_as_a_guest_is_still_missed(kiosks):
    alice, _, carol = kiosks
    alice.restart(admit="anyone")
    carol.start(admit="anyone")
    alice.wait_connected(carol)
    assert "left_out" not in alice.call("message.send", group="kiosks", body="to guests too")
    reply = alice.call("message.send", group="kiosks", body="not to guests", trusted=True)
    assert left_out(reply) == [(carol.id, "not_sent", "not_trusted")]

    switch_off(carol, seen_by=alice)
    alice.restart()
    assert "carol" in alice.peerctl("send", "--group", "kiosks", "reload").err
