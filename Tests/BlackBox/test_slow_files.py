"""No quiet sender, slow source or slow disk holds up another's file."""

import os
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from harness import wait_until
from harness.file_systems import Drive
from harness.messaging import MIB, befriend
from harness.tracer import Hold
from harness.transfers import Sending, partials, submit, transfers
from harness.trees import arrivals, names, write


def from_socket(daemon, **params):
    """Returns the send, and the socket that feeds it."""
    ours, theirs = socket.socketpair()
    with theirs:
        return Sending(daemon, theirs, **params), ours


def held(lab, daemon, calls, path):
    """A `Hold` that ends before the daemon is stopped, even if the test fails."""
    hold = Hold(daemon.host, daemon.process.pid, calls, path)
    lab.callback(hold.detach)
    return hold


def threads(daemon):
    return len(os.listdir(f"/proc/{daemon.process.pid}/task"))


@pytest.fixture
def carol(lab, friend):
    carol = lab.daemon("carol")
    befriend(carol, friend)
    return carol


@pytest.fixture
def small(here):
    return write(here / "small", b"hello")


@pytest.mark.parametrize("count, peers", [(4, 2), (64, 4)])
def test_quiet_senders_keep_nobody_waiting(lab, friend, carol, small, count, peers):
    quiet = [lab.daemon(f"quiet{number}") for number in range(peers)]
    for sender in quiet:
        befriend(sender, friend)
    sends = [from_socket(sender, to="bob") for sender in quiet for _ in range(count)]
    for _, feed in sends[::2]:
        feed.sendall(b"a trickle")
    wait_until(lambda: len(transfers(friend, "running")) >= 8, "they have begun")

    carol.peerctl("send-file", "bob", small)
    for _, feed in sends:
        feed.close()
    assert {sending.outcome() for sending, _ in sends} == {"delivered"}


def test_a_peers_quiet_sends_do_not_hold_up_its_next(alice, friend, small):
    sends = [from_socket(alice, to="bob") for _ in range(12)]
    wait_until(lambda: len(transfers(friend, "running")) >= 4, "they have begun")

    alice.peerctl("send-file", "bob", small)
    for _, feed in sends:
        feed.close()


@pytest.mark.parametrize("calls", ["write,pwrite64", "fsync,fdatasync", "close"])
def test_a_slow_call_on_one_arriving_file_holds_up_no_other(alice, friend, carol, small, lab, calls):
    sending, feed = from_socket(alice, to="bob")
    [partial] = wait_until(lambda: partials(friend), "it has begun")
    hold = held(lab, friend, calls, friend.state / "received/.partial" / partial.name)
    with feed:
        feed.sendall(b"slow")
    hold.wait()

    for sender in [carol, alice]:
        sender.peerctl("send-file", "bob", small)
    assert len(friend.peerctl("receive", lab.directory / "out").out.splitlines()) == 2
    hold.detach()
    assert sending.outcome() == "delivered"


@pytest.mark.parametrize("work", ["unpacked", "removed"])
def test_a_folder_holds_up_no_other_file(lab, alice, friend, carol, small, here, work):
    folder = write(here / "folder/middle").parent
    if work == "unpacked":
        hold = held(lab, friend, "openat", "middle")
        alice.spawn_peerctl("send-file", "bob", folder)
    else:
        alice.peerctl("send-file", "bob", folder)
        hold = held(lab, friend, "unlinkat", "middle")
        friend.control().submit("file.remove", **{"from": alice.id, "name": "folder"})
    hold.wait()

    carol.peerctl("send-file", "bob", small)
    hold.detach()


def test_a_stuck_disk_takes_in_little_and_its_threads_end_afterwards(lab, alice, friend):
    sends = [from_socket(alice, to="bob") for _ in range(24)]
    wait_until(lambda: len(partials(friend)) == 24, "all have begun")
    before = friend.peak_memory()
    hold = held(lab, friend, "fstatfs", None)

    # Zeros are compressed, so 300 MB of them fit the buffers on the way. So only one file has them.
    pieces = [bytes(MIB), *[os.urandom(MIB)] * (len(sends) - 1)]

    def fill(feed, piece):
        feed.settimeout(1)
        with feed, pytest.raises(TimeoutError):
            while True:
                feed.sendall(piece)

    with ThreadPoolExecutor(len(sends)) as pool:
        list(pool.map(fill, [feed for _, feed in sends], pieces))
    assert friend.peak_memory() - before < 24 * MIB
    busy = threads(friend)
    hold.detach()

    assert {sending.outcome() for sending, _ in sends} == {"delivered"}
    wait_until(lambda: threads(friend) < busy - 4, "the threads have ended")


@contextmanager
def frozen(drive):
    server = drive.server_pid()
    os.kill(server, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(server, signal.SIGCONT)


@pytest.mark.parametrize("queue", [False, True], ids=["direct", "queued"])
def test_sources_on_a_hung_file_system_hold_up_no_other(lab, alice, friend, small, queue):
    drive = Drive(lab, alice.host, "share", "attr_timeout=0")
    controls = [alice.control() for _ in range(40)]
    line = b'{"id":1,"method":"file.send","params":{"to":"bob","name":"hung","descriptor":true,"queue":%s}}\n'

    # Closing it here would wait for the file system too.
    with open(write(drive.seen / "hung", b"late"), "rb") as hung, frozen(drive):
        for control in controls:
            control.write(line % str(queue).lower().encode(), hung.fileno())
        controls.pop().socket.close()
        alice.call("daemon.id")
        with alice.control() as control:
            control.result(submit(control, small, to="bob", name="small", queue=queue))
        wait_until(lambda: names(arrivals(friend, alice)) == ["small"], "the other file has arrived")
    for control in controls:
        control.result(1)


def test_closing_a_source_holds_up_nothing(lab, alice, friend, small, here):
    slow = write(here / "slow")
    hold = held(lab, alice, "close", slow)
    sending = Sending(alice, slow, to="bob")
    hold.wait()

    assert sending.outcome() == "delivered"
    alice.peerctl("send-file", "bob", small)
    hold.detach()


def test_a_slow_sync_of_one_queued_file_holds_up_no_other(lab, alice, friend, small):
    sending, feed = from_socket(alice, to="bob", queue=True)
    spool = alice.state / "spool"
    [copy] = wait_until(lambda: names(alice.host.path(spool)), "it is being copied")
    hold = held(lab, alice, "fsync,fdatasync", spool / copy)
    feed.close()
    hold.wait()

    alice.peerctl("send-file", "--queue", "bob", small)
    wait_until(lambda: names(arrivals(friend, alice)) == ["small"], "the other file has arrived")
    hold.detach()
    assert sending.outcome() == "queued"


def test_small_files_that_one_command_queues_keep_their_order(alice, friend, here):
    files = [write(here / f"{number:02}", b"x") for number in range(40)]
    alice.peerctl("send-file", "--queue", "bob", *files)

    wait_until(lambda: len(friend.inbox()) == len(files), "all have arrived")
    assert friend.bodies() == [file.name.encode() for file in files]
