"""Files whose size, time, blocks or names are not those of a plain one."""

import json
import os
import tarfile
from pathlib import Path

import pytest

from harness import wait_until
from harness.file_systems import contents, receiving_onto
from harness.messaging import MIB, befriend, switch_off
from harness.transfers import Sending, archive, entry, unfinished, wait_no_partials
from harness.trees import arrivals, names, snapshot, write

# The kernel lists this as 4,096 bytes long, and all in /proc as empty.
MTU = Path("/sys/class/net/lo/mtu")


@pytest.fixture
def misreported(alice):
    """Files with steady content and a wrong size. The last takes many reads."""
    padding = {f"PADDING{number}": str(number) * 100_000 for number in range(4)}
    process = alice.host.spawn("sh", "-c", "echo ready; kill -STOP $$", env=padding)
    process.wait_for_output("ready")
    paths = [MTU, Path("/proc/version"), Path("/proc/filesystems"), Path(f"/proc/{process.pid}/environ")]
    assert all(path.stat().st_size != len(path.read_bytes()) for path in paths)
    return paths


def by_name(paths):
    return {path.name: path.read_bytes() for path in paths}


@pytest.mark.parametrize("how", ["alone", "together", "queued"])
def test_files_whose_listed_size_is_wrong_arrive_whole(alice, friend, misreported, how):
    alice.trust(friend)
    for paths in [[path] for path in misreported] if how == "alone" else [misreported]:
        alice.peerctl("send-file", "bob", *paths, *(["--queue"] if how == "queued" else []))

    wait_until(lambda: not unfinished(alice), "all have been sent")
    assert contents(arrivals(friend, alice)) == by_name(misreported)


@pytest.mark.parametrize("how", ["mounted", "linked"])
def test_files_whose_listed_size_is_wrong_arrive_whole_in_a_folder(alice, friend, here, misreported, how):
    for path in misreported:
        if how == "linked":
            (here / path.name).symlink_to(path)
        else:
            alice.host.run("mount", "--no-mtab", "--bind", path, write(here / path.name))
    plain = write(here / "zzz", b"the last")

    alice.peerctl("send-file", "bob", here, *(["--follow-links"] if how == "linked" else []))
    assert contents(arrivals(friend, alice) / "here") == by_name([*misreported, plain])


def test_a_folder_of_the_kernels_arrives_whole(alice, friend):
    folder = Path("/proc/sys/fs/inotify")
    alice.peerctl("send-file", "bob", folder)
    assert contents(arrivals(friend, alice) / "inotify") == contents(folder)


def test_a_descriptor_whose_listed_size_is_wrong_arrives_whole(alice, friend, misreported):
    for path in misreported:
        assert Sending(alice, path, to="bob", name=path.name).outcome() == "delivered"
    assert contents(arrivals(friend, alice)) == by_name(misreported)


EARLY_TIMES_NS = [-1_500_000_000, -1_000_000_000, -999_999_999, -500_000_000, -1, 0, -(10**18) - 1]


def times(folder):
    return {path.name: path.stat().st_mtime_ns for path in folder.iterdir()}


def test_times_before_1970_are_exact(lab, alice, friend, here):
    for time_ns in EARLY_TIMES_NS:
        write(here / f"tree/{time_ns}", time_ns=time_ns)
    (here / "tree/sub").mkdir()
    for path in [here / "tree/sub", here / "tree", write(here / "lone")]:
        os.utime(path, ns=(-1_500_000_000, -1_500_000_000))

    alice.peerctl("send-file", "bob", *here.iterdir())
    there = arrivals(friend, alice)
    assert (times(there / "tree"), times(there)) == (times(here / "tree"), times(here))
    friend.peerctl("receive", lab.directory / "out")
    assert snapshot(lab.directory / "out")[1] == snapshot(here)[1]


def test_times_before_1970_are_exact_in_an_archive_from_tar(lab, alice, friend, here):
    for time_ns in EARLY_TIMES_NS:
        write(here / str(time_ns), time_ns=time_ns)
    alice.host.run("tar", "--format=pax", "-C", here, "-cf", lab.directory / "archive", ".")

    assert Sending(alice, lab.directory / "archive", to="bob", folder=True).outcome() == "delivered"
    assert times(arrivals(friend, alice) / "file") == times(here)


@pytest.fixture
def sparse(here):
    """A folder of files that are nearly all holes: at both ends, between data, and throughout."""
    for name, offsets in [("ends", [20 * MIB + 123]), ("between", [0, 32 * MIB - 3]), ("throughout", [])]:
        with (here / name).open("wb") as file:
            for offset in offsets:
                file.seek(offset)
                file.write(b"data")
            file.truncate(32 * MIB + 1)
    return here


def blocks_used(folder):
    """In bytes."""
    return sum(path.stat().st_blocks * 512 for path in folder.rglob("*"))


@pytest.mark.parametrize("what", ["files", "folder"])
def test_holes_stay_holes_on_arrival_and_after_receive(lab, alice, friend, sparse, what):
    paths, out = list(sparse.iterdir()) if what == "files" else [sparse], lab.directory / "out"
    sent = {path.name: snapshot(path) for path in paths}

    alice.peerctl("send-file", "bob", *paths)
    assert snapshot(arrivals(friend, alice))[1] == sent
    assert blocks_used(arrivals(friend, alice)) < MIB
    friend.peerctl("receive", out)
    assert snapshot(out)[1] == sent
    assert blocks_used(out) < MIB


@pytest.mark.parametrize("what", ["file", "folder"])
def test_holes_stay_holes_in_the_queue(alice, bob, sparse, what):
    befriend(alice, bob)
    switch_off(bob, seen_by=alice)
    path = sparse / "ends" if what == "file" else sparse

    alice.peerctl("send-file", "bob", "--queue", path)
    assert 0 < blocks_used(alice.state / "spool") < MIB
    bob.start()
    wait_until(lambda: not unfinished(alice), "it arrives")
    assert snapshot(arrivals(bob, alice) / path.name) == snapshot(path)
    assert blocks_used(arrivals(bob, alice)) < MIB


@pytest.mark.parametrize("kind", ["exfat", "ntfs"])
def test_a_sparse_file_is_whole_on_any_disk(lab, alice, sparse, kind):
    _, drive = receiving_onto(lab, kind, alice)
    alice.peerctl("send-file", "bob", sparse / "ends")
    assert contents(drive.seen / "received" / alice.id / "ends") == contents(sparse / "ends")


@pytest.fixture
def linked(here):
    """A folder with files that have several names, one of them too long for a plain tar header."""
    for number, first in enumerate(["first", "sub/" + "n" * 150]):
        write(here / first, b"content %d" % number, mode=0o755, time_ns=10**18)
        for other in [f"second{number}", f"{'d' * 120}/third{number}"]:
            (here / other).parent.mkdir(exist_ok=True)
            os.link(here / first, here / other)
    return here


def send_with_tar(daemon, folder, format):
    request = {"id": 1, "method": "file.send", "params": {"to": "bob", "name": "photos", "folder": True}}
    script = '{ echo "$1"; tar --format="$2" -C "$3" -c .; } | socat -t 600 - "UNIX:$4"'
    result = daemon.host.run("sh", "-c", script, "sh", json.dumps(request), format, folder, daemon.socket)
    reply = json.loads(result.out.splitlines()[-1])
    assert "error" not in reply, reply["error"]["message"]


@pytest.mark.parametrize("format", ["gnu", "pax"])
def test_every_name_of_a_hard_link_arrives_from_tar(lab, alice, friend, linked, format):
    send_with_tar(alice, linked, format)
    there = arrivals(friend, alice) / "photos"
    assert contents(there) == contents(linked)
    assert all(snapshot(there / name) == snapshot(linked / name) for name in ["first", "second0", "second1"])

    friend.peerctl("receive", lab.directory / "out")
    assert contents(lab.directory / "out/photos") == contents(linked)


def test_every_name_of_a_hard_link_arrives_on_a_disk_that_has_no_links(lab, alice, linked):
    _, drive = receiving_onto(lab, "exfat", alice)
    send_with_tar(alice, linked, "gnu")
    assert contents(drive.seen / "received" / alice.id / "photos") == contents(linked)


def test_a_hard_link_must_name_an_earlier_file_of_its_archive(lab, alice, friend, here):
    alice.peerctl("send-file", "bob", write(here / "earlier"))
    outside = arrivals(friend, alice) / "earlier"
    targets = ["missing", "link", "later", "sub", ".", "", f"../../{alice.id}/earlier", str(outside)]

    for target in targets:
        link = entry("link", type=tarfile.LNKTYPE, linkname=target)
        source = write(lab.directory / "archive", archive(entry("sub/a"), link, entry("later")))
        assert Sending(alice, source, to="bob", folder=True).outcome() == "invalid_archive", target
    wait_no_partials(friend)
    assert names(outside.parent) == ["earlier"] and outside.stat().st_nlink == 1
