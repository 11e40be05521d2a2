"""Suspend and resume. A sleeping machine is a stopped daemon behind a cut cable."""

import os
import signal
import subprocess

import pytest

from harness import stays_true, wait_until
from harness.logind import Logind
from harness.messaging import outbox

HELD = [("sleep", "delay")]
# No timeout can do the work that the daemon should do by itself.
SETTINGS = {"link_timeout": "1h", "grace": 1}

# Holds CLOCK_MONOTONIC back, as a suspend does, by one second for each byte of the file $SLEPT.
SHIM = """
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int clock_gettime(clockid_t clock, struct timespec *time) {
    struct stat file;
    int result = syscall(SYS_clock_gettime, clock, time);
    if (result == 0 && clock == CLOCK_MONOTONIC && stat(getenv("SLEPT"), &file) == 0)
        time->tv_sec -= file.st_size;
    return result;
}
"""


@pytest.fixture
def alice(lab):
    return lab.daemon("alice", **SETTINGS)


@pytest.fixture
def laptop(lab):
    return lab.daemon("laptop", start=False, **SETTINGS)


@pytest.fixture
def logind(laptop):
    logind = Logind(laptop.host)
    laptop.start()
    wait_until(lambda: logind.inhibitors() == HELD, "the inhibitor is taken")
    return logind


def suspend(daemon):
    daemon.process.signal(signal.SIGSTOP)
    daemon.host.link.cut()


def resume(daemon):
    daemon.host.link.mend()
    daemon.process.signal(signal.SIGCONT)


def test_it_says_goodbye_before_each_sleep_and_is_back_within_two_seconds(alice, laptop, logind):
    for round in range(2):
        alice.wait_connected(laptop)
        logind.prepare_for_sleep(True)
        wait_until(lambda: logind.inhibitors() == [], "the inhibitor is released")
        suspend(laptop)
        wait_until(lambda: alice.peers() == [], "alice has heard the goodbye", timeout=3)
        assert alice.host.tcp_connections() == []

        send = alice.spawn_peerctl("send", "laptop", round)
        stays_true(lambda: send.running, "the send outwaits Grace", 1.5)
        resume(laptop)
        logind.prepare_for_sleep(False)
        wait_until(lambda: alice.is_connected(laptop), "they are connected", timeout=2)
        send.finish(status=0)
        wait_until(lambda: logind.inhibitors() == HELD, "the inhibitor is taken again")

    assert laptop.bodies() == [b"0", b"1"]


def test_what_was_queued_on_either_side_arrives_after_a_sleep_longer_than_grace(alice, laptop, logind):
    alice.wait_connected(laptop)
    logind.prepare_for_sleep(True)
    wait_until(lambda: logind.inhibitors() == [], "the inhibitor is released")
    laptop.send(alice, "good night", queue=True)
    suspend(laptop)
    for body in ["one", "two"]:
        alice.send(laptop, body, queue=True)
    stays_true(lambda: len(outbox(alice)) == 2, "the queue outwaits Grace", 1.5)

    resume(laptop)
    logind.prepare_for_sleep(False)
    wait_until(lambda: not outbox(alice) and not outbox(laptop), "both queues are empty", timeout=2)
    assert (laptop.bodies(), alice.bodies()) == ([b"one", b"two"], [b"good night"])


def test_a_sleep_that_is_called_off_loses_nothing(alice, laptop, logind):
    alice.wait_connected(laptop)
    laptop.process.signal(signal.SIGSTOP)
    logind.prepare_for_sleep(True)
    logind.prepare_for_sleep(False)
    assert logind.inhibitors() == HELD
    send = alice.spawn_peerctl("send", "laptop", "hello")
    laptop.process.signal(signal.SIGCONT)

    send.finish(status=0)
    laptop.send(alice, "awake")
    assert (laptop.bodies(), alice.bodies()) == ([b"hello"], [b"awake"])
    wait_until(lambda: logind.inhibitors() == HELD, "one inhibitor is held")


def test_a_send_made_on_the_way_to_sleep_arrives_after_it(alice, laptop, logind):
    laptop.wait_connected(alice)
    logind.prepare_for_sleep(True)
    wait_until(lambda: logind.inhibitors() == [], "the inhibitor is released")
    send = laptop.spawn_peerctl("send", "alice", "good night")
    stays_true(lambda: send.running and not alice.is_connected(laptop), "no link is made", 1)

    logind.prepare_for_sleep(False)
    send.finish(status=0)
    assert alice.bodies() == [b"good night"]


def test_it_outlives_the_bus(alice, laptop, logind):
    logind.bus.kill()
    alice.send(laptop, "still there")
    assert laptop.bodies() == [b"still there"]


def test_without_logind_it_notices_the_clocks_drawing_apart(lab, alice, laptop):
    shim, slept = lab.directory / "shim.so", lab.directory / "slept"
    subprocess.run(["gcc", "-shared", "-fPIC", "-x", "c", "-o", shim, "-"], input=SHIM.encode(), check=True)
    slept.touch()
    laptop.wrapper = ["env", f"LD_PRELOAD={shim}", f"SLEPT={slept}"]
    # Only the laptop can make a link.
    laptop.host.firewall(incoming="tcp dport 21421 drop")
    laptop.start()
    alice.wait_connected(laptop)
    assert "woke from sleep" not in laptop.process.err

    suspend(laptop)
    alice.host.reset_tcp_connections()
    send = alice.spawn_peerctl("send", "laptop", "good morning")
    stays_true(lambda: send.running, "the send outwaits Grace", 3)
    os.truncate(slept, 3)
    resume(laptop)

    wait_until(lambda: laptop.status() and alice.is_connected(laptop), "they are connected", timeout=2)
    send.finish(status=0)
    assert laptop.bodies() == [b"good morning"]
    assert laptop.process.err.count("woke from sleep") == 1
