"""The queues across many restarts and reboots, and what a cancellation can promise."""

import resource
import signal
import sqlite3
import time
from contextlib import closing

import pytest

from harness import wait_until
from harness.messaging import befriend, numbered, numbers, outbox, send_all, wait_drained
from harness.preload import compiled
from harness.transfers import transfers
from harness.trees import write

# Adds $UPTIME seconds to the steady clocks, and $DATE seconds to the date.
SHIFTED_CLOCKS = """
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <time.h>
#include <unistd.h>

int clock_gettime(clockid_t clock, struct timespec *time) {
    int result = syscall(SYS_clock_gettime, clock, time);
    if (clock == CLOCK_MONOTONIC || clock == CLOCK_BOOTTIME) time->tv_sec += atol(getenv("UPTIME"));
    if (clock == CLOCK_REALTIME) time->tv_sec += atol(getenv("DATE"));
    return result;
}

int timerfd_settime(int timer, int flags, const struct itimerspec *wanted, struct itimerspec *old) {
    struct itimerspec real = *wanted;
    long shift = atol(getenv("UPTIME"));
    if ((flags & TFD_TIMER_ABSTIME) && real.it_value.tv_sec > 0 && real.it_value.tv_sec > shift)
        real.it_value.tv_sec -= shift;
    return syscall(SYS_timerfd_settime, timer, flags, &real, old);
}
"""


def start_later(daemon, uptime=0, date=0, inside=()):
    shifts = [f"LD_PRELOAD={compiled(SHIFTED_CLOCKS)}", f"UPTIME={uptime}", f"DATE={date}"]
    daemon.wrapper = [*inside, "env", *shifts]
    daemon.start()


def queue_file(daemon, path, ttl):
    daemon.peerctl("send-file", "bob", write(path), "--queue", "--ttl", ttl)


def queued_files(daemon):
    return [each["name"] for each in transfers(daemon, "queued")]


def test_messages_of_300_runs_arrive_once_though_their_receipts_are_lost(alice, away):
    send_all(alice, away, numbered(300), queue=True)
    alice.stop()
    # What a restart between each two would have left.
    with closing(sqlite3.connect(alice.state / "peerd.db")) as database, database:
        database.execute("UPDATE outbox SET run = number, counter = 1")
    alice.start()
    resource.prlimit(alice.process.pid, resource.RLIMIT_FSIZE, (1, resource.RLIM_INFINITY))
    away.start()
    wait_until(lambda: away.status()["inbox"]["last_seq"] > 0, "the first batch has arrived")
    alice.kill()

    alice.start()
    wait_drained(alice)
    assert numbers(away.inbox()) == list(range(300))


def test_time_spent_off_counts_where_the_boot_id_is_hidden(alice, away, here):
    alice.host.run("mount", "--no-mtab", "-t", "tmpfs", "hidden", "/proc/sys/kernel/random")
    alice.restart()
    for name, ttl in [("brief", 1000), ("lasting", 3000)]:
        alice.send(away, name, queue=True, ttl=ttl)
        queue_file(alice, here / name, f"{ttl}s")
    alice.kill()

    # A boot that has come a little further than the last did.
    start_later(alice, uptime=1, date=2000)

    wait_until(
        lambda: len(outbox(alice)) == 1 and queued_files(alice) == ["lasting"], "the brief ones expire"
    )
    away.start()
    wait_drained(alice)
    assert away.bodies().count(b"brief") == 0 < away.bodies().count(b"lasting")


def test_time_spent_off_counts_in_a_container_that_sees_its_hosts_boot_id(alice, away):
    alice.send(away, "brief", queue=True, ttl=1000)
    lasting = alice.send(away, "lasting", queue=True, ttl=3000)["id"]
    alice.kill()

    start_later(alice, date=2000, inside=["unshare", "--time", "--boottime=1", "--monotonic=1"])

    wait_until(lambda: [each["id"] for each in outbox(alice)] == [lasting], "the brief one expires")


def test_a_queued_files_time_is_not_lost_to_a_reboot(lab, alice, away, here):
    queue_file(alice, here / "brief", "1000s")
    queue_file(alice, here / "lasting", "300d")
    alice.stop()
    # The date says nothing of the time that passes.
    start_later(alice, uptime=600)
    assert queued_files(alice) == ["brief", "lasting"]
    alice.stop()

    boot_id = write(lab.directory / "boot_id", b"another\n")
    alice.host.run("mount", "--no-mtab", "--bind", boot_id, "/proc/sys/kernel/random/boot_id")
    start_later(alice, uptime=500 - int(time.monotonic()))

    wait_until(lambda: queued_files(alice) == ["lasting"], "the brief one expires")


@pytest.mark.parametrize("command", ["send", "send-file"])
def test_a_ttl_of_0_is_refused(alice, away, here, command):
    result = alice.peerctl(command, "bob", write(here / "file"), "--queue", "--ttl", "0", status=2)
    assert "expire at once" in result.err
    assert (outbox(alice), queued_files(alice)) == ([], [])


def test_cancelling_says_when_a_copy_has_left(alice, bob):
    befriend(alice, bob)
    bob.process.signal(signal.SIGSTOP)
    id = alice.send(bob, "x" * 10_000, queue=True)["id"]

    def unread_bytes():
        lines = bob.host.run("ss", "-Htn", "state", "established").out.splitlines()
        return sum(int(line.split()[0]) for line in lines)

    wait_until(lambda: unread_bytes() > 10_000, "it has left")
    result = alice.peerctl("cancel", id, "--json")

    assert result.json == {"id": id, "may_have_arrived": True}
    assert "may have arrived" in result.err


def test_cancelling_says_when_another_recipient_has_it(lab, alice, away):
    carol = lab.daemon("carol")
    alice.wait_connected(carol)
    shared = alice.call("message.send", all=True, body="shared", queue=True)["id"]
    wait_until(lambda: len(outbox(alice)[0]["to"]) == 1, "carol has it")
    unsent = alice.send(away, "unsent", queue=True)["id"]

    assert alice.call("outbox.cancel", id=shared) == {"id": shared, "may_have_arrived": True}
    assert alice.peerctl("cancel", unsent).err == ""


def test_cancelling_does_not_vouch_for_what_an_earlier_run_did(alice, away):
    id = alice.send(away, "from before", queue=True)["id"]
    alice.kill()
    alice.start()
    assert alice.call("outbox.cancel", id=id) == {"id": id, "may_have_arrived": True}
