"""A full outbox, a full disk, and space given back."""

import json
import resource

import pytest

from harness import CallError, wait_until
from harness.disks import on_small_disk
from harness.messaging import (
    KIB,
    MIB,
    befriend,
    disk_usage,
    numbered,
    numbers,
    outbox,
    send_all,
    switch_off,
    wait_drained,
)


def send_until_refused(sender, recipient, size, first=0, **params):
    """Returns the number of the message that was refused, and its error."""
    for number in range(first, 5000):
        try:
            sender.send(recipient, f"{number:05}".ljust(size, "."), **params)
        except CallError as error:
            assert (error.name, error.data["results"][0]["status"]) == ("no_space", "not_sent")
            return number, error
    raise AssertionError("it never filled up")


def test_a_full_outbox_refuses_and_loses_nothing(lab):
    alice, bob = lab.daemon("alice", outbox_size="256K"), lab.daemon("bob")
    befriend(alice, bob)
    switch_off(bob, seen_by=alice)
    count, error = send_until_refused(alice, bob, 60 * KIB, queue=True)
    assert count == 4 and "OutboxSize=" in error.message
    assert 240 * KIB < alice.status()["outbox"]["bytes"] <= alice.status()["outbox"]["limit"] == 256 * KIB

    bob.start()
    wait_drained(alice)
    alice.send(bob, "00004".ljust(60 * KIB), queue=True)
    wait_drained(alice)
    assert numbers(bob.inbox()) == list(range(5))


def test_a_delivered_outbox_and_a_lowered_inbox_give_their_space_back(alice, bob):
    befriend(alice, bob)
    switch_off(bob, seen_by=alice)
    send_all(alice, bob, numbered(160, 256 * KIB), queue=True)
    assert disk_usage(alice) > 40 * MIB

    bob.start()
    wait_drained(alice)
    assert disk_usage(alice) < 6 * MIB < 40 * MIB < disk_usage(bob)
    bob.restart(inbox_size="1M")
    wait_until(lambda: disk_usage(bob) < 3 * MIB, "bob's database shrinks")
    assert numbers(bob.inbox()) == [157, 158, 159]


def test_an_expired_outbox_gives_its_space_back(alice, bob):
    befriend(alice, bob)
    switch_off(bob, seen_by=alice)
    send_all(alice, bob, numbered(80, 256 * KIB), queue=True, ttl=1)

    wait_drained(alice)
    assert disk_usage(alice) < 6 * MIB


def test_an_inbox_that_turns_over_stays_within_its_size_on_disk(lab, alice):
    bob = lab.daemon("bob", inbox_size="2M")
    befriend(alice, bob)
    send_all(alice, bob, numbered(4000, 10 * KIB))

    # The write-ahead log takes up to 4 MiB more.
    assert disk_usage(bob) < 8 * MIB
    assert numbers(bob.inbox())[-1] == 3999


def test_a_recipient_whose_disk_fills_keeps_what_it_acknowledged(lab, alice):
    bob = on_small_disk(lab, "bob", "6m")
    befriend(alice, bob)
    count, error = send_until_refused(alice, bob, 60 * KIB)
    assert "disk" in error.message and "disk_full" in bob.warnings()
    alice.send(bob, f"{count:05}".ljust(MIB), queue=True)
    wait_until(lambda: "outbox_stuck" in alice.warnings(), "alice warns")

    bob.kill()
    bob.start()
    assert numbers(bob.inbox()) == list(range(count))
    bob.host.run("mount", "--no-mtab", "-o", "remount,size=32m", bob.state)
    wait_drained(alice)
    assert numbers(bob.inbox()) == list(range(count + 1))
    assert (alice.warnings(), bob.warnings()) == ({}, {})


@pytest.mark.parametrize("size", ["4m", "12m"])
def test_a_queue_that_has_filled_the_disk_still_drains(lab, size):
    alice, bob = on_small_disk(lab, "alice", size), lab.daemon("bob")
    befriend(alice, bob)
    switch_off(bob, seen_by=alice)
    count, error = send_until_refused(alice, bob, 60 * KIB, queue=True)
    count, _ = send_until_refused(alice, bob, 5, first=count, queue=True)
    assert "disk" in error.message

    bob.start()
    wait_drained(alice)
    alice.send(bob, f"{count:05}".ljust(60 * KIB), queue=True)
    wait_drained(alice)
    assert numbers(bob.inbox()) == list(range(count + 1))


def test_a_cancel_that_cannot_be_written_loses_nothing(lab):
    alice, bob = lab.daemon("alice", start=False, link_timeout=2), lab.daemon("bob", link_timeout=2)
    alice.wrapper = ["env", "--ignore-signal=XFSZ"]
    alice.start()
    befriend(alice, bob)
    bob.host.link.cut()
    # One write, so that both are committed, and set off, together.
    sends = [{"to": bob.id, "body": body, "queue": True} for body in numbered(2)]
    control = alice.control()
    control.write(
        b"".join(json.dumps({"method": "message.send", "params": each}).encode() + b"\n" for each in sends)
    )
    first = wait_until(lambda: outbox(alice), "they are queued")[0]["id"]
    wait_until(lambda: not alice.is_connected(bob), "alice drops the link")

    resource.prlimit(alice.process.pid, resource.RLIMIT_FSIZE, (4096, resource.RLIM_INFINITY))
    assert alice.refusal("outbox.cancel", id=first).name in ["no_space", "storage_failed"]
    resource.prlimit(alice.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    bob.host.link.mend()
    wait_drained(alice)
    assert numbers(bob.inbox()) == [0, 1]
