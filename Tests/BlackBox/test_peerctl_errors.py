"""Each failure has its own message and exit status."""

import re
import signal

import pytest

from harness.host import NOBODY


def test_wrong_usage_exits_2_and_names_the_mistake(alice):
    for arguments, mistake in [
        (["lsit"], "list"),
        (["list", "--jsno"], "--jsno"),
        (["id", "extra"], "extra"),
        (["send"], "send"),
        (["send", "bob"], "send"),
        (["ping"], "ping"),
        (["wait"], "wait"),
        (["wait", "bob", "--timeout", "soon"], "soon"),
        (["wait", "bob", "--timeout"], "--timeout"),
        (["inbox", "--limit", "many"], "many"),
        (["watch", "--type", "mesage"], "mesage"),
        (["send", "bob", "hi", "--topic", "a*b"], "topic"),
    ]:
        result = alice.peerctl(*arguments, status=2)
        assert mistake in result.err, arguments
        assert result.out == ""


def test_no_daemon_exits_3_and_says_how_to_start_one(lab):
    error = lab.host(plugged=False).run("peerctl", "list", status=3).err

    assert "/run/peerd/peerd.sock" in error
    assert "start" in error.lower()


def test_a_socket_left_by_a_crash_exits_3(alice):
    alice.kill()
    assert str(alice.socket) in alice.peerctl("list", status=3).err


def test_a_daemon_that_dies_during_a_send_exits_3(lab):
    alice, bob = lab.daemon("alice", auto_connect="no"), lab.daemon("bob", auto_connect="no")
    events = alice.subscribe()
    events.next_event("peer.found")
    bob.process.signal(signal.SIGSTOP)
    send = alice.spawn_peerctl("send", "bob", "hello")
    events.next_event("peer.state", state="connecting")
    alice.kill()

    assert re.search("daemon|peerd", send.finish(status=3).err)


def test_an_unknown_name_exits_4_and_suggests_the_nearest(alice, bob):
    control = alice.control()
    call = control.submit("message.send", to="bbo", body="hi")

    assert 'did you mean "bob"' in alice.peerctl("send", "bbo", "hi", status=4).err
    assert control.reply(call)["error"]["data"]["name"] == "peer_not_found"
    assert bob.inbox() == []


def test_two_peers_with_one_name_are_both_listed_and_a_send_to_the_name_exits_4(lab, alice):
    twins = [lab.daemon("raspberrypi"), lab.daemon("raspberrypi")]
    alice.wait_connected(*twins)

    assert alice.peerctl("list").out.count("raspberrypi") == 2
    error = alice.peerctl("send", "raspberrypi", "which?", status=4).err
    assert all(twin.id[:6] in error for twin in twins)
    assert alice.refusal("peer.ping", peer="raspberrypi").name == "peer_ambiguous"
    alice.peerctl("send", twins[1].id[:8], "you")
    assert [twin.bodies() for twin in twins] == [[], [b"you"]]


def test_a_timeout_exits_5(alice, bob):
    assert "carol" in alice.peerctl("wait", "carol", "--timeout", "100ms", status=5).err
    assert alice.peerctl("wait", "--count", "2", "--timeout", "100ms", status=5).err

    bob.process.signal(signal.SIGSTOP)
    assert "bob" in alice.peerctl("ping", "bob", "--timeout", "200ms", status=5).err
    assert "bob" in alice.peerctl("send", "bob", "hi", "--timeout", "200ms", status=5).err


@pytest.mark.needs_root
def test_no_permission_exits_6_and_names_the_socket_and_its_group(lab):
    host = lab.host(plugged=False)
    daemon = lab.daemon("alice", host)
    error = daemon.peerctl("list", user=NOBODY, status=6).err

    assert str(daemon.socket) in error
    assert "group" in error and daemon.socket.group() in error


def test_any_other_failure_exits_1(alice, bob):
    assert "64 KiB" in alice.peerctl("send", "bob", "-", input=b"x" * 70_000, status=1).err


def test_output_that_cannot_be_written_is_a_failure(alice):
    with open("/dev/full", "wb") as full:
        assert "space" in alice.peerctl("id", stdout=full, status=1).err.lower()
