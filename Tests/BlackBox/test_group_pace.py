"""Each member of a group takes pipelined messages at its own pace, up to a bound on how far they part."""

import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import wait_until
from harness.messaging import MIB, befriend
from harness.waiting import stays_true


@pytest.fixture
def members(lab):
    """The sender, and the two members of the group "team"."""
    sender, *members = daemons = [
        lab.daemon(name, start=False, link_timeout=120) for name in ["a", "fast", "slow"]
    ]
    lab.start_together(daemons)
    for member in members:
        member.peerctl("join", "team")
        befriend(sender, member)
        wait_until(lambda member=member: "team" in sender.peer(member)["groups"], "it has joined")
    return daemons


def count(daemon):
    return daemon.status()["inbox"]["last_seq"]


def lines(total, size=0):
    return [f"{number:07}".ljust(size, ".").encode() for number in range(total)]


def start_sending(sender, members):
    """Returns a `send --lines` whose first line, which nothing may overtake, has arrived."""
    process = sender.spawn_peerctl("send", "--group", "team", "--lines", "--json", stdin=subprocess.PIPE)
    process.popen.stdin.write(b"first\n")
    process.popen.stdin.flush()
    wait_until(lambda: process.out and all(count(member) for member in members), "the first line has arrived")
    return process


def feed(process, bodies):
    with process.popen.stdin as input:
        input.write(b"".join(body + b"\n" for body in bodies))


def slow_down(sender, member, rate):
    """Only what goes to that member."""
    port = ["tc", "qdisc", "add", "dev", member.host.link.port, "root", "tbf", "rate", rate]
    member.host.link.lan.switch.run(*port, "burst", "16k", "latency", "100ms")


@pytest.mark.timeout(300)
def test_a_member_gets_100000_lines_ahead_of_another(members):
    sender, fast, slow = members
    process, bodies = start_sending(sender, [fast, slow]), lines(110_000, 80)
    before = sender.peak_memory()
    # It confirms a few lines a second, so it is slow and never silent.
    slow_down(sender, slow, "256kbit")

    with ThreadPoolExecutor() as pool:
        pool.submit(feed, process, bodies)
        try:
            wait_until(lambda: count(fast) > len(bodies), "the fast member has all", timeout=120)
        except AssertionError:
            process.kill()
            raise
    assert count(fast) - count(slow) > 80_000
    assert sender.peak_memory() - before < 64 * MIB
    slow.host.link.lan.switch.run("tc", "qdisc", "delete", "dev", slow.host.link.port, "root")
    process.finish(timeout=120)
    assert count(slow) == count(fast) and slow.bodies(after=len(bodies) - 999) == bodies[-1000:]


def test_lines_that_only_wait_their_turn_do_not_time_out(members):
    sender, fast, slow = members
    process, bodies = start_sending(sender, [fast, slow]), lines(1200, 1000)
    # They take over 37 s, and the default timeout is 30.
    slow_down(sender, slow, "256kbit")
    feed(process, bodies)

    process.finish(timeout=120)
    assert slow.bodies()[1:] == fast.bodies()[1:] == bodies


def test_members_part_no_further_than_the_bound_and_a_silent_one_still_times_out(members):
    sender, fast, slow = members
    control, total, before = sender.control(), 2000, sender.peak_memory()
    slow.process.signal(signal.SIGSTOP)

    body = "x" * 50_000

    def submit():
        for _ in range(total):
            control.submit("message.send", group="team", body=body)

    with pytest.raises(AssertionError, match="the daemon has stopped reading"):
        submit()
    wait_until(lambda: count(fast) * len(body) > 40 * MIB, "the fast member is far ahead")
    stays_true(lambda: count(fast) * len(body) < 65 * MIB, "it is within the bound", 1)
    assert sender.peak_memory() - before < 90 * MIB
    sender.send(fast, "another client")

    results = [control.next_reply(timeout=60)["error"]["data"]["results"] for _ in range(100)]
    assert all(
        each["status"] == "delivered" for result in results for each in result if each["name"] == "fast"
    )
    last = next(each for each in results[-1] if each["name"] == "slow")
    assert (last["status"], last["error"]["name"]) == ("not_sent", "timeout")


def test_a_message_keeps_its_place_and_its_own_timeout_behind_a_members_backlog(members):
    sender, _, slow = members
    control, bodies = sender.control(), lines(100, 10_000)
    slow.process.signal(signal.SIGSTOP)
    requests = [control.submit("message.send", group="team", body=body.decode()) for body in bodies]
    last = control.submit("message.send", to="slow", body="last")

    assert control.refusal("message.send", to="slow", body="hasty", timeout=0.2).name == "timeout"
    slow.process.signal(signal.SIGCONT)
    for request in [*requests, last]:
        control.result(request)
    assert slow.bodies() == [*bodies, b"last"]
