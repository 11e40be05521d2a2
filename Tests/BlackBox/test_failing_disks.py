"""A database whose disk is full, or fails in the middle of a commit."""

import contextlib
import json

import pytest

from harness import CallError, wait_until
from harness.disks import fill_disk, fill_inbox, on_small_disk
from harness.file_systems import Drive
from harness.messaging import KIB, MIB, befriend, outbox, switch_off
from harness.preload import compiled

# After the word "doomed" has been written, the next $FAILURES syncs fail with $ERROR.
FAILING_SYNC = """
#define _GNU_SOURCE
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static int left;

ssize_t pwrite64(int file, const void *bytes, size_t count, off64_t offset) {
    if (memmem(bytes, count, "doomed", 6)) left = atoi(getenv("FAILURES"));
    return syscall(SYS_pwrite64, file, bytes, count, offset);
}

int fsync(int file) {
    if (left == 0) return syscall(SYS_fsync, file);
    left--;
    errno = atoi(getenv("ERROR"));
    return -1;
}

int fdatasync(int file) { return fsync(file); }
"""


@pytest.mark.parametrize(
    ("size", "shared"), [(1000, False), (MIB, False), (1000, True), (60 * KIB, True)], ids=str
)
def test_an_inbox_that_has_filled_its_disk_shrinks_as_doctor_says(lab, alice, size, shared):
    host = lab.host("bob")
    settings = host.own_etc() / "peerd/peerd.conf"
    bob = on_small_disk(lab, "bob", "16m", host=host)
    befriend(alice, bob)
    count = fill_inbox(alice, bob, size)
    bob.call("peer.trust", peer=alice.id)
    assert "InboxSize=" in bob.findings()["disk_full"]["fix"]
    if shared:
        fill_disk(host, bob.state)

    settings.write_text("InboxSize=2M\n")
    bob.reload()

    wait_until(lambda: bob.status()["inbox"]["bytes"] <= 2 * MIB, "the inbox shrinks")
    alice.send(bob, "fits again".ljust(size))
    assert "disk_full" not in bob.findings()
    bob.kill()
    bob.start()
    assert [message["seq"] for message in bob.inbox(after=count - 1)][-1] == count + 1


def test_an_inbox_that_a_cursor_held_shrinks_on_a_full_disk(lab, alice):
    bob = on_small_disk(lab, "bob", "12m")
    befriend(alice, bob)
    bob.subscribe(cursor="slow").socket.close()
    count = fill_inbox(alice, bob, 1000)
    bob.restart(inbox_size="1M")

    bob.call("cursor.ack", name="slow", seq=count)

    alice.send(bob, "fits again")
    assert bob.status()["inbox"]["bytes"] <= MIB


def test_the_warning_stays_until_there_is_room_and_then_ends_by_itself(lab, alice):
    bob = lab.daemon("bob", start=False)
    drive = Drive(lab, bob.host, "tmpfs", options="size=24m")
    bob.start(state_directory=drive.path / "state")
    befriend(alice, bob)
    (drive.seen / "ballast").write_bytes(bytes(20 * MIB))
    fill_inbox(alice, bob, 60 * KIB)
    bob.call("group.join", group="committed")
    with contextlib.suppress(CallError):
        alice.send(bob, "a small one may still fit")
    assert "disk_full" in bob.warnings()

    (drive.seen / "ballast").unlink()

    wait_until(lambda: "disk_full" not in bob.warnings(), "the warning ends")
    alice.send(bob, "x" * MIB)


def test_doctor_does_not_count_the_blocks_that_ext4_keeps_from_root(lab):
    alice = lab.daemon("alice", start=False)
    drive = Drive(lab, alice.host, "ext4")
    alice.start(state_directory=drive.path / "state")
    assert "disk_full" not in alice.findings()

    fill_disk(alice.host, drive.path)

    assert "disk_full" in alice.findings()


@pytest.mark.parametrize("failures", [1, 1000], ids=["once", "for good"])
@pytest.mark.parametrize("error", [5, 28], ids=["EIO", "ENOSPC"])
@pytest.mark.parametrize("queue", [True, False], ids=["outbox", "inbox"])
def test_a_commit_that_failed_in_its_sync_does_not_return_after_a_crash(alice, bob, queue, error, failures):
    failing = alice if queue else bob
    library = compiled(FAILING_SYNC)
    failing.wrapper = ["env", f"LD_PRELOAD={library}", f"ERROR={error}", f"FAILURES={failures}"]
    failing.restart()
    befriend(alice, bob)
    if queue:
        switch_off(bob, seen_by=alice)

    [result] = alice.refusal("message.send", to=bob.id, body="doomed", queue=queue).data["results"]
    failing.kill()
    failing.wrapper = []
    failing.start()

    assert (outbox(alice) if queue else bob.inbox()) == []
    # A power cut could still have brought it back.
    assert failures == 1 or result["status"] == "unknown"


def test_a_change_that_repeats_one_under_way_fails_with_it(alice):
    alice.wrapper = ["env", f"LD_PRELOAD={compiled(FAILING_SYNC)}", "ERROR=5", "FAILURES=100"]
    alice.restart()

    with alice.control() as control:
        call = {"method": "group.join", "params": {"group": "doomed"}}
        control.write(b"".join(json.dumps({"id": id, **call}).encode() + b"\n" for id in [1, 2]))

        assert ["error" in control.reply(id) for id in [1, 2]] == [True, True]
