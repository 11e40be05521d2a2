"""Interrupted transfers, with the bytes counted on the sender's interface."""

import json
import os
import signal
import socket
import subprocess
import threading
import time
from contextlib import suppress

import pytest

from harness import CallError, wait_until
from harness.messaging import MIB, befriend
from harness.streams import noise
from harness.transfers import Sending, archive, entry, partials, wait_no_partials
from harness.trees import arrivals, names, transfer_in, write

SIZE = 24 * MIB


class Route:
    """A file on its way from alice to bob, over a link that is slow until the first half has arrived."""

    def __init__(self, lab):
        self.alice, self.bob = lab.daemon("alice", link_timeout=2), lab.daemon("bob", link_timeout=2)
        befriend(self.alice, self.bob)
        self.content = noise(SIZE)
        self.source = write(lab.directory / "source", self.content)
        self.folder = arrivals(self.bob, self.alice)
        self.alice.host.slow_down("100mbit", burst="128k", latency="20ms")
        self._before = self._bytes_sent()

    def send(self, source=None, **params):
        return Sending(self.alice, source or self.source, to=self.bob.id, **params)

    def wait_half_way(self):
        wait_until(
            lambda: sum(each.stat().st_size for each in partials(self.bob)) >= SIZE // 2, "half is there"
        )

    def assert_unfinished(self):
        [partial] = partials(self.bob)
        assert partial.stat().st_size < SIZE * 0.9 and names(self.folder) == []
        return partial

    def excess(self):
        """Checks what arrived, and returns the share of the file that crossed again, headers included."""
        assert names(self.folder) == ["file"] and (self.folder / "file").read_bytes() == self.content
        assert len(self.bob.inbox()) == 1
        wait_no_partials(self.bob)
        excess = (self._bytes_sent() - self._before) / SIZE - 1
        print(f"beyond the file's size: {excess:.2%}")
        assert excess > 0
        return excess

    def _bytes_sent(self):
        [link] = json.loads(self.alice.host.run("ip", "-json", "-stats", "link", "show", "eth0").out)
        return link["stats64"]["tx"]["bytes"]


@pytest.fixture
def route(lab):
    return Route(lab)


def test_a_cut_transfer_goes_on_by_itself(route):
    sending = route.send()
    route.wait_half_way()
    route.bob.host.link.cut()
    wait_until(lambda: not route.alice.is_connected(route.bob), "alice notices")
    route.assert_unfinished()
    route.bob.host.link.mend()

    assert sending.outcome() == "delivered"
    assert route.excess() < 0.1


@pytest.mark.parametrize("how", ["kill", "stop"])
def test_a_transfer_outlives_its_receiver(route, how):
    sending = route.send()
    route.wait_half_way()
    getattr(route.bob, how)()
    route.assert_unfinished()
    route.bob.start()

    assert sending.outcome() == "delivered"
    assert route.excess() < 0.1


# Kills the daemon as soon as a rename has given something the name $FATAL.
CRASH = """
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

int renameat2(int from, const char *old, int to, const char *new, unsigned flags) {
    int result = syscall(SYS_renameat2, from, old, to, new, flags);
    if (result == 0 && strcmp(new, getenv("FATAL")) == 0) kill(getpid(), SIGKILL);
    return result;
}
"""


@pytest.mark.parametrize("folder", [False, True], ids=["file", "folder"])
def test_a_crash_between_the_rename_and_the_inbox_makes_no_second_copy(lab, alice, friend, folder):
    shim, there = lab.directory / "shim.so", arrivals(friend, alice)
    subprocess.run(["gcc", "-shared", "-fPIC", "-x", "c", "-o", shim, "-"], input=CRASH.encode(), check=True)
    friend.wrapper = ["env", f"LD_PRELOAD={shim}", "FATAL=file (2)"]
    friend.restart()
    assert Sending(alice, write(lab.directory / "first", b"first"), to="bob").outcome() == "delivered"

    source = write(lab.directory / "second", archive(entry("inner", b"second")) if folder else b"second")
    sending = Sending(alice, source, to="bob", folder=folder)
    friend.process.finish(status=-9)
    assert names(there) == ["file", "file (2)"]
    friend.process, friend.wrapper = None, []
    friend.start()

    assert sending.outcome() == "delivered"
    assert (names(there), friend.bodies()) == (["file", "file (2)"], [b"file", b"file (2)"])
    assert (there / "file").read_bytes() == b"first"
    assert (there / ("file (2)/inner" if folder else "file (2)")).read_bytes() == b"second"
    wait_no_partials(friend)


def test_a_folder_whose_receipt_was_lost_is_not_sent_twice(lab, alice, here):
    bob = lab.daemon("bob")
    alice.wait_connected(bob)
    os.mkdir(here / "inner")
    send = alice.spawn_peerctl("send-file", "bob", here)
    [offer] = wait_until(bob.pending, "it is offered")
    # Of what bob says, only the word to start is to get through. The receipt comes after the rename.
    alice.process.signal(signal.SIGSTOP)
    bob.call("pending.accept", id=offer["id"])
    transfer_in(bob, "running")
    bob.call("daemon.id")
    bob.host.firewall(outgoing="meta l4proto tcp tcp flags & psh == psh drop")
    alice.process.signal(signal.SIGCONT)
    wait_until(bob.inbox, "it has arrived")
    bob.trust(alice)
    bob.host.reset_tcp_connections()
    bob.kill()
    assert send.running
    bob.host.firewall()
    bob.start()

    send.finish(status=0)
    assert (names(arrivals(bob, alice)), bob.bodies()) == (["here"], [b"here"])


def test_retry_of_takes_only_the_id_of_an_ended_send(lab, alice, friend):
    source = write(lab.directory / "source")
    id = Sending(alice, source, to="bob").result()["id"]
    assert Sending(alice, source, to="bob", retry_of=id).result()["id"] == id
    assert friend.bodies() == [b"file"]

    away = lab.daemon("away")
    alice.trust(away)
    away.stop()
    queued = Sending(alice, source, to=away.id, queue=True).result()["id"]
    for params in [{"retry_of": each} for each in ["x", "1-1", id + "0", queued]] + [
        {"retry_of": id, "queue": True}
    ]:
        assert Sending(alice, source, to="bob", **params).outcome() == "invalid_params", params


def test_a_retry_that_finds_no_recipient_does_not_say_that_the_file_was_not_sent(lab, alice, friend):
    source = write(lab.directory / "source")
    id = Sending(alice, source, to="bob").result()["id"]

    with pytest.raises(CallError) as failure:
        Sending(alice, source, to="nobody", retry_of=id, timeout=0.1).result()

    assert [each["status"] for each in failure.value.data["results"]] == ["unknown"]


@pytest.mark.parametrize("how", ["kill", "stop"])
def test_after_the_sender_restarts_only_the_rest_is_sent(route, how):
    route.send()
    route.wait_half_way()
    getattr(route.alice, how)()
    route.assert_unfinished()
    route.alice.start()

    assert route.send().outcome() == "delivered"
    assert route.excess() < 0.1


def test_a_queued_file_goes_on_after_the_sender_is_killed(route):
    assert route.send(queue=True).outcome() == "queued"
    route.wait_half_way()
    route.alice.kill()
    route.assert_unfinished()
    route.alice.start()

    wait_until(route.bob.inbox, "it arrives")
    assert route.excess() < 0.1


def test_bytes_from_a_socket_are_interrupted_and_then_resumed(route):
    def send():
        def feed():
            with ours, suppress(ConnectionError):
                ours.sendall(route.content)

        ours, theirs = socket.socketpair()
        threading.Thread(target=feed, daemon=True).start()
        with theirs:
            return route.send(theirs, size=SIZE, version="1")

    sending = send()
    route.wait_half_way()
    route.bob.kill()
    route.bob.start()
    assert sending.outcome() == "interrupted"
    route.assert_unfinished()

    assert send().outcome() == "delivered"
    assert route.excess() < 0.1


def test_a_damaged_partial_file_is_noticed_and_replaced(route):
    sending = route.send()
    route.wait_half_way()
    route.bob.kill()
    with route.assert_unfinished().open("r+b") as partial:
        partial.write(bytes(4096))
    route.bob.start()

    assert sending.outcome() == "delivered"
    assert route.excess() > 1


def test_a_source_that_changes_on_the_way_fails_and_leaves_nothing(route):
    sending = route.send()
    route.wait_half_way()
    with route.source.open("r+b") as source:
        source.write(b"changed")

    assert sending.outcome() == "source_changed"
    wait_no_partials(route.bob)
    assert names(route.folder) == []


def test_a_source_changed_between_sends_arrives_as_it_is_now_even_with_its_old_time(route):
    route.send()
    route.wait_half_way()
    route.alice.kill()
    route.content = b"changed" + route.content[7:]
    write(route.source, route.content)
    route.alice.start()

    assert route.send().outcome() == "delivered"
    assert route.excess() > 1


def test_an_abandoned_partial_file_is_kept_for_a_week(route):
    sending = route.send(timeout=0.5)
    route.wait_half_way()
    route.bob.kill()
    assert sending.outcome() == "timeout"
    old = route.assert_unfinished()
    half_unpacked, recent = write(old.parent / "x.d/inner/file").parents[1], write(old.parent / "recent")
    arrived = write(route.folder / "arrived")
    for path, days in [(old, 7.1), (half_unpacked, 7.1), (recent, 6.9)]:
        os.utime(path, (time.time() - days * 86400,) * 2)

    route.bob.start()
    wait_until(lambda: [each.name for each in partials(route.bob)] == ["recent"], "bob sweeps")
    assert arrived.exists()
