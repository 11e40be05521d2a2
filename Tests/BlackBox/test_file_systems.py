"""Files and folders on the disks that people have: ext4, tmpfs, exFAT, NTFS and another user's share."""

import json
import os
import re

import pytest

from harness import wait_until
from harness.file_systems import KINDS, UNPRIVILEGED, Drive, contents, receiving_onto
from harness.messaging import MIB, befriend
from harness.streams import noise
from harness.tracer import Tracer
from harness.transfers import Sending, partials, transfers, unfinished
from harness.trees import arrivals, names, snapshot, transfer_in, write

# An even second, which is as fine as some disks can keep.
TIME_NS = 1_500_000_000 * 10**9
FILES = {
    "large.bin": noise(MIB + 1),
    "empty": b"",
    "tree/café.txt": b"text",
    "tree/empty": b"",
    "tree/sub/deeper/large.bin": noise(300_001),
}
SENT = ["empty", "large.bin", "tree"]


def fill(folder):
    for path, content in FILES.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content)
        os.utime(folder / path, ns=(TIME_NS, TIME_NS))
    (folder / "tree/void").mkdir()


def assert_copied(source, copy, kind):
    assert contents(copy) == contents(source)
    # Only a file's owner may set its time.
    if kind != "share":
        assert {path: (copy / path).stat().st_mtime_ns for path in FILES} == dict.fromkeys(FILES, TIME_NS)


def unprivileged_peerctl(daemon, *words):
    return daemon.host.run(*UNPRIVILEGED, "peerctl", "--socket", daemon.socket, *words)


@pytest.mark.parametrize("kind", KINDS)
def test_files_and_folders_are_sent_from(lab, alice, friend, kind):
    drive = Drive(lab, alice.host, kind)
    fill(drive.seen)

    unprivileged_peerctl(alice, "send-file", "bob", *[drive.path / name for name in SENT])
    assert snapshot(arrivals(friend, alice))[1] == {name: snapshot(drive.seen / name) for name in SENT}


@pytest.mark.parametrize("kind", KINDS)
def test_files_and_folders_arrive_on_and_are_taken_from(lab, alice, here, kind):
    bob, drive = receiving_onto(lab, kind, alice)
    there, out = drive.seen / "received" / alice.id, lab.directory / "out"
    fill(here)

    alice.peerctl("send-file", "bob", *here.iterdir())
    assert_copied(here, there, kind)
    assert sorted(bob.bodies()) == [name.encode() for name in SENT]
    unprivileged_peerctl(bob, "receive", out)
    assert_copied(here, out, kind)
    assert names(there) == []
    wait_until(lambda: not names(drive.seen / "received/.partial"), "no partial file is left")


@pytest.mark.parametrize("kind", KINDS)
def test_receive_moves_files_and_folders_onto(lab, alice, friend, here, kind):
    drive = Drive(lab, friend.host, kind)
    fill(here)

    alice.peerctl("send-file", "bob", *here.iterdir())
    unprivileged_peerctl(friend, "receive", drive.path / "out")
    assert_copied(here, drive.seen / "out", kind)
    assert names(arrivals(friend, alice)) == []

    alice.peerctl("send-file", "bob", *here.iterdir())
    unprivileged_peerctl(friend, "receive", drive.path / "out")
    assert names(drive.seen / "out") == sorted([*SENT, "empty (2)", "large (2).bin", "tree (2)"])


def test_a_receive_directory_may_claim_more_room_than_a_number_holds(lab, alice, here):
    bob, drive = receiving_onto(lab, "tmpfs", alice, options="size=15E")
    fill(here)

    alice.peerctl("send-file", "bob", *here.iterdir(), "--timeout", "5s")
    assert snapshot(drive.seen / "received" / alice.id)[1] == snapshot(here)[1]
    assert "disk_full" not in bob.findings()
    bob.peerctl("receive", drive.path / "out")
    assert snapshot(drive.seen / "out")[1] == snapshot(here)[1]


def test_a_state_directory_may_claim_more_room_than_a_number_holds(lab, here):
    alice, bob = lab.daemon("alice", start=False), lab.daemon("bob")
    alice.start(state_directory=Drive(lab, alice.host, "tmpfs", options="size=15E").path / "state")
    befriend(alice, bob)

    alice.peerctl("send-file", "bob", "--queue", write(here / "a"))
    bob.send(alice, "stored")
    wait_until(bob.inbox, "the file arrives")
    assert contents(arrivals(bob, alice)) == {"a": b"x"} and "disk_full" not in alice.findings()


@pytest.fixture
def album(here):
    for path in ["one", "sub/two", "sub/deeper/three"]:
        write(here / "album" / path)
    return here / "album"


def synced_names(tracer):
    return set(re.findall(r"sync\(\d+<[^>]*/([^/>]+)>", tracer.log))


def test_receive_syncs_a_folder_by_calls_that_reach_a_fuse_server(lab, alice, friend, album):
    drive = Drive(lab, friend.host, "share")
    server = Tracer(friend.host, drive.server_pid(), "fsync,fdatasync")
    alice.peerctl("send-file", "bob", album)

    friend.peerctl("receive", drive.path)
    assert synced_names(server) >= {"one", "two", "three"}


def test_the_daemon_syncs_a_folder_by_calls_that_reach_a_fuse_server(lab, alice, friend, album):
    drive = Drive(lab, friend.host, "share")
    server = Tracer(friend.host, drive.server_pid(), "fsync,fdatasync")
    friend.restart(receive_directory=drive.path)

    alice.peerctl("send-file", "bob", album)
    assert synced_names(server) >= {"one", "two", "three"}


def inodes(folder):
    return {path.name: path.stat().st_ino for path in folder.rglob("*")}


@pytest.mark.parametrize("what", ["tree", "large.bin"])
def test_a_source_whose_inodes_are_renumbered_on_the_way_arrives(lab, alice, bob, what):
    drive = Drive(lab, alice.host, "exfat")
    fill(drive.seen)
    (drive.seen / "tree/a").write_bytes(noise(8 * MIB))
    sender = alice.spawn_peerctl("send-file", "bob", drive.path / what)
    offer = transfer_in(bob, "offered")
    before = inodes(drive.seen)
    drive.remount()
    assert inodes(drive.seen) != before

    bob.peerctl("accept", offer["id"])
    sender.finish()
    assert snapshot(arrivals(bob, alice) / what) == snapshot(drive.seen / what)


def bytes_sent(daemon):
    [link] = json.loads(daemon.host.run("ip", "-json", "-stats", "link", "show", "eth0").out)
    return link["stats64"]["tx"]["bytes"]


@pytest.mark.parametrize("what", ["tree", "tree/data"])
def test_a_source_resumes_after_its_drive_is_plugged_in_again(lab, alice, friend, what):
    drive, size = Drive(lab, alice.host, "exfat"), 12 * MIB
    for number in range(5):
        write(drive.seen / f"other{number}")
    write(drive.seen / "tree/data", noise(size), time_ns=TIME_NS)
    os.utime(drive.seen / "tree", ns=(TIME_NS, TIME_NS))
    before = inodes(drive.seen / "tree")
    alice.host.slow_down("40mbit")
    sender = alice.spawn_peerctl("send-file", "bob", drive.path / what)
    wait_until(lambda: sum(each.stat().st_size for each in partials(friend)) > size // 2, "half is there")
    alice.kill()
    sender.finish(status=3)
    drive.unmount()
    drive.mount()
    assert inodes(drive.seen / "tree") != before
    alice.host.speed_up()
    alice.start()

    start = bytes_sent(alice)
    alice.peerctl("send-file", "bob", drive.path / what)
    assert bytes_sent(alice) - start < size * 0.75
    assert list(contents(arrivals(friend, alice)).values()) == [contents(drive.seen / what)]


def assert_refused_for_its_drive(sender, recipient, drive, source):
    for words in [[source], [source.parent]]:
        result = sender.peerctl("send-file", "bob", "--json", *words, status=1).json
        assert result["error"]["data"]["name"] == "storage_failed"
    assert str(drive.path) in recipient.findings()["drive_missing"]["message"]
    assert str(drive.path) in recipient.peerctl("doctor", status=1).out
    assert names(drive.seen) == []


@pytest.mark.parametrize("place", ["", "inner/received"], ids=["at its top", "inside it"])
def test_files_are_refused_while_the_drive_is_unmounted(lab, alice, friend, here, place):
    drive = Drive(lab, friend.host, "ext4")
    friend.restart(receive_directory=drive.path / place)
    alice.peerctl("send-file", "bob", write(here / "before"))
    drive.unmount()

    assert_refused_for_its_drive(alice, friend, drive, write(here / "during"))
    friend.restart()
    assert_refused_for_its_drive(alice, friend, drive, here / "during")
    alice.send(friend, "messages still arrive")

    drive.mount()
    assert "drive_missing" not in friend.findings()
    alice.peerctl("send-file", "bob", write(here / "after"))
    assert names(drive.seen / place / alice.id) == ["after", "before"]


def test_a_drive_is_missed_even_if_no_file_has_arrived_on_it(lab, alice, here):
    bob, drive = receiving_onto(lab, "ext4", alice)
    drive.unmount()

    assert_refused_for_its_drive(alice, bob, drive, write(here / "a"))


def test_the_disk_beneath_is_used_once_its_owner_says_so(lab, alice, here):
    bob, drive = receiving_onto(lab, "ext4", alice)
    alice.peerctl("send-file", "bob", write(here / "before"))
    drive.unmount()
    assert f"rm {bob.state}/receive-drive" in bob.peerctl("doctor", status=1).out

    (bob.state / "receive-drive").unlink()
    alice.peerctl("send-file", "bob", write(here / "after"))
    assert names(drive.seen / "received" / alice.id) == ["after"] and "drive_missing" not in bob.findings()


def test_a_queued_file_waits_for_the_drive(lab, alice, here):
    bob, drive = receiving_onto(lab, "ext4", alice)
    alice.peerctl("send-file", "bob", write(here / "before"))
    drive.unmount()
    Sending(alice, write(here / "queued"), to="bob", name="queued", queue=True).result()
    wait_until(lambda: transfers(bob, "failed"), "bob refuses it")

    drive.mount()
    alice.restart()
    wait_until(lambda: not unfinished(alice), "the queue is empty")
    assert names(drive.seen / "received" / alice.id) == ["before", "queued"]
