"""Lists, `all`, groups and `trusted`."""

import json
import signal
import subprocess

import pytest

from harness import wait_until
from harness.messaging import befriend, outcomes, switch_off, wait_drained


def wait_for_groups(daemon, other, groups):
    wait_until(lambda: (daemon.peer(other) or {}).get("groups") == groups, f"{other.name} is in {groups}")


def test_all_is_whoever_is_connected_and_trusted_leaves_guests_out(lab, alice, bob):
    carol, dave = lab.daemon("carol"), lab.daemon("dave")
    befriend(alice, carol)
    befriend(alice, dave)
    switch_off(dave, seen_by=alice)

    sent = alice.call("message.send", all=True, body="all")
    assert outcomes(sent) == [("bob", "delivered"), ("carol", "delivered")]
    assert outcomes(alice.call("message.send", all=True, trusted=True, body="few")) == [
        ("carol", "delivered")
    ]
    error = alice.refusal("message.send", to=["carol", "bob", carol.id], trusted=True, body="named")
    assert (error.name, outcomes(error.data)) == (
        "not_trusted",
        [("carol", "delivered"), ("bob", "not_trusted")],
    )
    assert (bob.bodies(), carol.bodies()) == ([b"all"], [b"all", b"few", b"named"])


def test_a_group_is_its_connected_members_and_its_trusted_ones_that_are_away(lab, alice, bob):
    carol, dave, erin = (lab.daemon(name, group="kiosks") for name in ["carol", "dave", "erin"])
    alice.wait_connected(carol, erin)
    befriend(alice, dave)
    switch_off(dave, seen_by=alice)
    switch_off(erin, seen_by=alice)
    alice.restart()
    alice.wait_connected(bob, carol)

    error = alice.refusal("message.send", group="kiosks", body="now", timeout=2)
    assert outcomes(error.data) == [("carol", "delivered"), ("dave", "timeout")]
    sent = alice.call("message.send", group="kiosks", body="later", queue=True)
    assert outcomes(sent) == [("carol", "queued"), ("dave", "queued")]
    dave.start()
    wait_drained(alice)
    assert (bob.bodies(), carol.bodies(), dave.bodies()) == ([], [b"now", b"later"], [b"later"])


def test_joining_and_leaving_are_seen_and_kept_until_the_setting_changes(alice, bob):
    assert bob.call("group.join", group="b") == {"groups": ["b"]}
    assert bob.call("group.join", group="a") == {"groups": ["a", "b"]}
    wait_for_groups(alice, bob, ["a", "b"])
    assert bob.call("group.leave", group="b") == {"groups": ["a"]}
    wait_for_groups(alice, bob, ["a"])
    assert alice.refusal("message.send", group="b", body="x", timeout=0.2).name == "peer_not_found"

    bob.kill()
    bob.start()
    assert bob.status()["groups"] == ["a"]
    bob.restart(group=["c", "d"])
    assert bob.status()["groups"] == ["c", "d"]


def test_group_names_and_their_number_are_limited(alice, bob):
    for group in ["", "a b", "a,b", "a\n", "g" * 64]:
        assert bob.refusal("group.join", group=group).name == "invalid_params"
    groups = [f"{number:063}" for number in range(64)]
    for group in groups:
        bob.call("group.join", group=group)

    assert "64" in bob.refusal("group.join", group="more").message
    wait_for_groups(alice, bob, groups)


def test_a_group_that_has_nobody_yet_is_waited_for_in_order(alice, bob):
    control = alice.control()
    calls = [control.submit("message.send", group="late", body=str(number)) for number in range(3)]
    control.call("daemon.id")
    bob.call("group.join", group="late")
    calls.append(control.submit("message.send", group="late", body="3"))
    for call in calls:
        control.result(call)

    assert bob.bodies() == [b"0", b"1", b"2", b"3"]


def test_no_recipient_at_all_is_an_error(alice):
    for params in [{}, {"queue": True}, {"delivery": "unreliable"}]:
        assert (
            alice.refusal("message.send", all=True, body="x", timeout=0.1, **params).name == "peer_not_found"
        )
    assert alice.refusal("request.send", all=True, body="x", timeout=0.1).name == "peer_not_found"
    for params in [{}, {"to": []}]:
        assert alice.refusal("message.send", body="x", **params).name == "invalid_params"


def test_a_frozen_recipient_delays_no_other(lab, alice, bob):
    carol = lab.daemon("carol")
    alice.wait_connected(carol)
    bob.process.signal(signal.SIGSTOP)
    control = alice.control()
    calls = [control.submit("message.send", to=["bob", "carol"], body=str(number)) for number in range(50)]

    wait_until(lambda: len(carol.inbox()) == 50, "carol has them all")
    bob.process.signal(signal.SIGCONT)
    for call in calls:
        assert outcomes(control.result(call)) == [("bob", "delivered"), ("carol", "delivered")]


def robots(lab, alice, *names):
    """Trusted members of the group, which alice knows of."""
    members = [lab.daemon(name, group="robots") for name in names]
    for member in members:
        befriend(alice, member)
        wait_for_groups(alice, member, ["robots"])
    return members


@pytest.mark.parametrize("recipients", [{"group": "robots"}, {"all": True}], ids=str)
def test_an_unreliable_message_does_not_wait_for_absent_members(lab, alice, recipients):
    alice.restart(link_timeout=2)
    _, off, cut = robots(lab, alice, "here", "off", "cut")
    switch_off(off, seen_by=alice)
    cut.host.link.cut()
    wait_until(lambda: not alice.is_connected(cut), "alice notices")
    sent = alice.call("message.send", **recipients, body="pose", delivery="unreliable", timeout=600)
    assert outcomes(sent) == [("here", "sent")]


def test_an_unreliable_message_waits_for_a_first_member_and_has_the_others_dialled(lab, alice):
    one, other = robots(lab, alice, "one", "other")
    for daemon in [one, other]:
        switch_off(daemon, seen_by=alice)
    alice.restart(auto_connect="no")
    pose = {"group": "robots", "body": "pose", "delivery": "unreliable"}
    assert alice.refusal("message.send", **pose, timeout=0.2).name == "timeout"

    control = alice.control()
    control.submit("message.send", **pose, timeout=600)
    one.start(auto_connect="no")
    assert outcomes(control.next_reply()["result"]) == [("one", "sent")]
    other.start(auto_connect="no")
    wait_until(lambda: len(alice.call("message.send", **pose)["results"]) == 2, "both get it")


def test_unreliable_lines_outlast_an_outage(lab, alice):
    [robot] = robots(lab, alice, "robot")
    switch_off(robot, seen_by=alice)
    words = [
        "send",
        "--group",
        "robots",
        "--lines",
        "--delivery",
        "unreliable",
        "--timeout",
        "300ms",
        "--json",
    ]
    assert len(alice.peerctl(*words, input="a\nb\n", status=5).out.splitlines()) == 2

    sender = alice.spawn_peerctl(*words, stdin=subprocess.PIPE, bufsize=0)
    sender.popen.stdin.write(b"stale\n")
    sender.wait_for_output("dropping lines: timed out")
    robot.start()
    events = robot.subscribe(types="message")
    alice.wait_connected(robot)
    sender.popen.stdin.write(b"fresh\n")
    sender.popen.stdin.close()
    result = sender.finish()
    assert ["error" in json.loads(line) for line in result.out.splitlines()] == [True, False]
    assert "sent again" in result.err
    assert events.next_event("message")["body"] == "fresh"


def test_an_unreliable_line_that_reaches_some_counts_as_sent(lab, alice):
    _, off = robots(lab, alice, "here", "off")
    switch_off(off, seen_by=alice)
    words = [
        "send",
        "--to",
        "here",
        "--to",
        "off",
        "--lines",
        "--delivery",
        "unreliable",
        "--timeout",
        "200ms",
    ]
    result = alice.peerctl(*words, "--json", input="a\n")
    assert (outcomes(result.json), result.err) == ([("here", "sent"), ("off", "timeout")], "")


def test_an_unreliable_message_tells_of_a_refusal_and_does_not_redial_for_each_send(lab, alice):
    def dials():
        names, values = (
            line.split() for line in alice.host.run("grep", "^Tcp:", "/proc/net/snmp").out.splitlines()
        )
        return int(values[names.index("ActiveOpens")])

    [robot] = robots(lab, alice, "robot")
    robot.call("peer.block", peer=alice.id)
    wait_until(lambda: not alice.is_connected(robot), "alice is turned away")
    before = dials()
    for _ in range(100):
        assert (
            alice.refusal("message.send", group="robots", body="x", delivery="unreliable").name
            == "not_trusted"
        )
    assert dials() - before < 20
