"""A file is there once, whole, and exactly when it is said to be, whatever goes wrong between two steps."""

import os
import shutil
import struct
import time

import pytest

from harness import CallError, frames, wait_until
from harness.file_systems import Drive, contents
from harness.messaging import befriend
from harness.tracer import NAMING, Hold, Tracer, traced_peerctl
from harness.transfers import Sending, archive, entry, transfers, wait_no_partials
from harness.trees import arrivals, names, transfer_in, write
from harness.wire import WirePeer


@pytest.fixture
def out(lab):
    return lab.directory / "out"


@pytest.fixture
def crowded(here):
    """A folder that takes several calls to list."""
    for number in range(400):
        write(here / "crowded" / f"{number:0200}")
    return here / "crowded"


SECOND_FAILS = "error=EIO:when=2"


def test_a_folder_that_cannot_be_listed_to_its_end_is_not_sent(alice, friend, crowded):
    words = ["send-file", "bob", crowded]
    sender, _ = traced_peerctl(alice, words, Tracer, "getdents64", crowded, SECOND_FAILS)

    error = sender.finish(status=1).err
    assert "crowded" in error and "Input/output error" in error
    assert names(arrivals(friend, alice)) == [] and friend.inbox() == []


def test_a_folder_that_cannot_be_listed_to_its_end_stays_with_the_daemon(alice, friend, crowded, out):
    alice.peerctl("send-file", "bob", crowded)
    there = arrivals(friend, alice) / "crowded"
    receiver, _ = traced_peerctl(friend, ["receive", out], Tracer, "getdents64", there, SECOND_FAILS)

    assert "Input/output error" in receiver.finish(status=1).err
    assert names(out) == [] and names(there) == names(crowded)


def test_receive_fails_if_the_daemon_cannot_list_what_has_arrived(alice, friend, here, out):
    alice.peerctl("send-file", "bob", write(here / "a"))
    tracer = Tracer(friend.host, friend.process.pid, "getdents64", arrivals(friend, alice), "error=EIO")

    assert "Input/output error" in friend.peerctl("receive", out, status=1).err
    tracer.detach()
    assert friend.peerctl("receive", out).out == f"{out}/a\n"


@pytest.fixture
def full(lab, alice, here):
    """bob, who has had one file from alice, and whose inbox a cursor now holds full."""
    bob = lab.daemon("bob", inbox_size="4K")
    befriend(alice, bob)
    bob.subscribe(cursor="slow", types=["warning"])
    alice.peerctl("send-file", "bob", write(here / "first"))
    bob.call("file.remove", **{"from": alice.id, "name": "first"})
    with pytest.raises(CallError, match="peer_full"):
        for _ in range(1000):
            alice.send(bob, "x")
    return bob


def test_receive_never_gets_a_file_that_was_not_sent(alice, full, here, out):
    Tracer(full.host, full.process.pid, NAMING, inject="delay_exit=20ms")
    script = 'while peerctl --socket "$0" receive "$1"; do echo polled; done'
    poller = full.host.spawn("sh", "-c", script, full.socket, out)
    poller.wait_for_output("polled")

    for _ in range(30):
        assert Sending(alice, here / "first", to="bob").outcome() == "peer_full"
    assert poller.running and names(out) == []


@pytest.mark.parametrize("what", ["here/first", "here"], ids=["file", "folder"])
def test_a_file_that_was_not_sent_never_shows_in_the_directory(lab, alice, full, what):
    there = arrivals(full, alice)
    os.utime(there, (0, 0))

    error = alice.peerctl("send-file", "bob", "--json", lab.directory / what, status=1).json["error"]["data"]
    assert (error["name"], error["results"][0]["status"]) == ("peer_full", "not_sent")
    assert there.stat().st_mtime == 0, "a name came and went"


@pytest.fixture(params=["file", "folder"])
def parcel(request, lab):
    """The parameters of a `Sending` named "parcel", and the contents that must arrive."""
    is_folder = request.param == "folder"
    source = write(lab.directory / "source", archive(entry("inner", b"content")) if is_folder else b"content")
    params = {"source": source, "to": "bob", "name": "parcel", "folder": is_folder}
    return params, {"parcel": {"inner": b"content"} if is_folder else b"content"}


@pytest.mark.parametrize("moment", ["before", "after"])
def test_a_crash_as_a_file_gets_its_name_makes_no_second_copy(alice, friend, parcel, out, moment):
    params, expected = parcel
    hold = Hold(friend.host, friend.process.pid, NAMING, "parcel", moment)
    sending = Sending(alice, **params)
    hold.wait()
    hold.kill(friend.process)
    friend.process = None

    # What can be seen is taken away before the sender can try again.
    friend.host.link.cut()
    friend.start()
    friend.peerctl("receive", out)
    assert len(names(out)) == len(friend.inbox())
    friend.host.link.mend()
    friend.restart()
    assert sending.outcome() == "delivered"
    friend.peerctl("receive", out)
    assert contents(out) == expected and friend.bodies() == [b"parcel"]
    wait_no_partials(friend)


@pytest.mark.parametrize("moment", ["before its name", "once its name is synced", "after the receipt"])
def test_a_power_cut_neither_loses_nor_repeats_a_file(lab, alice, parcel, moment):
    params, expected = parcel
    bob = lab.daemon("bob", start=False)
    drive = Drive(lab, bob.host, "ext4")
    bob.start(state_directory=drive.path / "state")
    befriend(alice, bob)
    there = drive.path / "state/received" / alice.id

    if moment == "after the receipt":
        assert Sending(alice, **params).outcome() == "delivered"
        bob.kill()
    else:
        point = (NAMING, "parcel", "before") if moment == "before its name" else ("fsync", there, "after")
        hold = Hold(bob.host, bob.process.pid, *point)
        sending = Sending(alice, **params)
        hold.wait()
        hold.kill(bob.process)
        bob.process = None
    drive.cut_power()
    bob.start(state_directory=drive.path / "state")

    if moment != "after the receipt":
        assert sending.outcome() == "delivered"
    assert [each["name"] for each in bob.call("file.list")["files"]] == ["parcel"]
    assert contents(bob.host.path(there)) == expected and bob.bodies() == [b"parcel"]


@pytest.fixture
def unpacking(alice, friend, here):
    """A send-file whose folder bob is held in the middle of unpacking, and the hold."""
    for name in ["first", "middle", "z"]:
        write(here / name)
    hold = Hold(friend.host, friend.process.pid, "openat", "middle")
    sender = alice.spawn_peerctl("send-file", "bob", here)
    hold.wait()
    return sender, hold


def test_a_folder_that_is_being_unpacked_can_be_cancelled_there(alice, friend, unpacking):
    sender, hold = unpacking
    friend.peerctl("cancel", transfer_in(friend, "running")["id"])
    hold.detach()

    assert "cancelled" in sender.finish(status=1).err
    wait_no_partials(friend)
    assert names(arrivals(friend, alice)) == [] and friend.inbox() == []


def test_it_is_too_late_for_the_sender_to_cancel_once_all_has_been_sent(alice, friend, here, unpacking):
    sender, hold = unpacking
    result = alice.peerctl("cancel", "--json", transfer_in(alice, "running")["id"], status=1)
    hold.detach()

    assert result.json["error"]["data"]["name"] == "too_late"
    sender.finish()
    assert contents(arrivals(friend, alice)) == {"here": contents(here)}


def test_it_is_too_late_to_cancel_a_file_that_is_committed(alice, friend, parcel):
    params, expected = parcel
    hold = Hold(friend.host, friend.process.pid, NAMING, "parcel", "after")
    sending = Sending(alice, **params)
    hold.wait()
    error = friend.refusal("transfer.cancel", id=transfer_in(friend, "running")["id"])
    hold.detach()

    assert (error.name, sending.outcome()) == ("too_late", "delivered")
    assert contents(arrivals(friend, alice)) == expected


@pytest.mark.parametrize(
    "fault, moment",
    [
        ("receive is killed", "before"),
        ("receive is killed", "after"),
        ("the daemon stops", "before"),
        ("the daemon is killed", "after"),
    ],
)
@pytest.mark.parametrize("count, kind", [(300, "files"), (3, "folders")])
def test_an_interrupted_receive_is_finished_by_the_next(alice, friend, here, out, count, kind, fault, moment):
    for number in range(count):
        write(here / (f"f{number}" if kind == "files" else f"f{number}/sub/inner"), b"%d" % number)
    alice.peerctl("send-file", "bob", *here.iterdir())
    receiver, hold = traced_peerctl(friend, ["receive", out], Hold, NAMING, f"f{count // 2}", moment)
    hold.wait()

    if fault == "receive is killed":
        hold.kill(receiver)
    else:
        friend.stop() if fault == "the daemon stops" else friend.kill()
        hold.detach()
        receiver.finish(status=3)
        friend.start()
    friend.peerctl("receive", out)
    assert set(names(out)) ^ set(names(here)) == set()
    assert contents(out) == contents(here) and names(arrivals(friend, alice)) == []


def test_a_later_file_is_not_mistaken_for_one_that_an_interrupted_receive_moved(alice, friend, here, out):
    alice.peerctl("send-file", "bob", write(here / "a", b"one"))
    receiver, hold = traced_peerctl(friend, ["receive", out], Hold, NAMING, "a", "after")
    hold.wait()
    hold.kill(receiver)
    friend.call("file.remove", **{"from": alice.id, "name": "a"})

    alice.peerctl("send-file", "bob", write(here / "a", b"two"))
    friend.peerctl("receive", out)
    assert contents(out) == {"a": b"one", "a (2)": b"two"}


def test_receive_does_not_take_the_work_of_another_for_litter(alice, friend, here, out):
    alice.peerctl("send-file", "bob", write(here / "a/inner").parent)
    slow, hold = traced_peerctl(friend, ["receive", out], Hold, NAMING, "a")
    hold.wait()

    alice.peerctl("send-file", "bob", write(here / "b"))
    assert friend.peerctl("receive", out).out == f"{out}/b\n"
    hold.detach()
    assert slow.finish().out == f"{out}/a\n" and contents(out) == contents(here)


def test_two_receives_keep_apart_where_a_reader_gets_no_lock(alice, friend, here, out):
    """NFS refuses with EBADF."""
    alice.peerctl("send-file", "bob", write(here / "a/inner").parent)
    without_locks = ["strace", "--daemonize", "--output=/dev/null", "--inject=flock:error=EBADF"]
    receive = ["peerctl", "--socket", friend.socket, "receive", out]
    slow = friend.host.spawn(*without_locks, f"--inject={NAMING}:signal=SIGSTOP", *receive)
    wait_until((out / "a").exists, "the first has placed its copy")

    assert friend.host.run(*without_locks, *receive).out == ""
    assert slow.running and names(arrivals(friend, alice)) == ["a"]


def test_an_error_that_shows_only_at_close_keeps_the_daemons_copy(alice, friend, here, out):
    alice.peerctl("send-file", "bob", write(here / "a"))
    first, hold = traced_peerctl(friend, ["receive", out], Hold, NAMING, "a")
    hold.wait()
    [part] = out.glob("*.part")
    hold.kill(first)

    receiver, _ = traced_peerctl(friend, ["receive", out], Tracer, "close", part, "error=EDQUOT")
    assert "quota" in receiver.finish(status=1).err
    assert names(out) == [] and names(arrivals(friend, alice)) == ["a"]


def test_receive_says_that_it_moved_a_file_whose_path_it_cannot_print(alice, friend, here, out):
    alice.peerctl("send-file", "bob", write(here / "a"), write(here / "b"))
    script = 'peerctl --socket "$0" receive "$1" > /dev/full'

    assert "has been moved" in friend.host.run("sh", "-c", script, friend.socket, out, status=1).err
    assert len(names(out)) == len(names(arrivals(friend, alice))) == 1


@pytest.mark.parametrize("moment", ["before", "after"])
def test_partials_that_are_deleted_after_a_crash_neither_lose_nor_repeat_a_file(
    alice, friend, parcel, moment
):
    params, expected = parcel
    hold = Hold(friend.host, friend.process.pid, NAMING, "parcel", moment)
    sending = Sending(alice, **params)
    hold.wait()
    hold.kill(friend.process)
    friend.process = None
    partials = arrivals(friend, alice).parent / ".partial"
    shutil.rmtree(partials)
    if moment == "before":
        partials.mkdir()

    friend.start()
    assert sending.outcome() == "delivered"
    assert contents(arrivals(friend, alice)) == expected and friend.bodies() == [b"parcel"]


class Aborter:
    """A peer that answers every file with `peer_unreachable`, perhaps after telling the sender to start."""

    def __init__(self, lab, daemon, starts):
        self.peer = WirePeer(lab)
        daemon.trust(self.peer)
        self.offers = []
        self._starts = starts
        self._link = self.peer.connect(daemon)
        daemon.wait_connected(self.peer)

    def answer(self):
        """Deals with all that has come, and notes when each offer did."""
        self._link.write(frames.frame(frames.PING, bytes(8)))
        while (frame := self._link.read())[0] != frames.PONG:
            if frame[0] == frames.OPEN:
                self.offers.append(time.monotonic())
                channel = frame[1][:4]
                if self._starts:
                    self._link.write(frames.frame(frames.DATA, channel + struct.pack("!BQ", 2, 0)))
                self._link.write(frames.frame(frames.ABORT, channel + b"\x10peer_unreachable"))
        self._link.write(frames.frame(frames.ACK, frames.u64(self._link.received)))


@pytest.mark.parametrize("starts", [False, True], ids=["at once", "after the start"])
def test_a_file_that_a_peer_keeps_aborting_backs_off_and_times_out(lab, alice, here, starts):
    aborter = Aborter(lab, alice, starts)
    sending = Sending(alice, write(here / "a"), to=aborter.peer.id, timeout=2)

    def has_failed():
        aborter.answer()
        assert len(aborter.offers) < 20, "it does not back off"
        return transfers(alice, "failed")

    wait_until(has_failed, "the send gives up")
    assert sending.outcome() == "timeout" and len(aborter.offers) > 1


def test_a_queued_file_that_a_peer_keeps_aborting_backs_off_and_stays(lab, alice, here):
    aborter = Aborter(lab, alice, starts=False)
    Sending(alice, write(here / "a"), to=aborter.peer.id, queue=True).result()

    def has_paused():
        aborter.answer()
        assert len(aborter.offers) < 20, "it does not back off"
        return len(aborter.offers) > 1 and time.monotonic() - aborter.offers[-1] > 0.4

    wait_until(has_paused, "the offers slow down")
    assert alice.status()["outbox"]["files"] == 1
