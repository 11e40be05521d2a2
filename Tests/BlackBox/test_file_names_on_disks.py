"""Names that a disk refuses, or takes for one another."""

import pytest

from harness import wait_until
from harness.file_systems import Drive, contents, receiving_onto
from harness.transfers import Sending, transfers, unfinished
from harness.trees import arrivals, named, names, write

# The paths in a folder that exFAT cannot hold, and the names that an error must give.
IMPOSSIBLE = {
    "two folders": (["Docs/a", "docs/b"], ["Docs", "docs"]),
    "two files": (["sub/Notes", "sub/notes"], ["Notes", "notes"]),
    "a file and a folder": (["Build", "build/a"], ["Build", "build"]),
    "a folder and a file": (["Build/a", "build"], ["Build", "build"]),
    "letters beyond ASCII": (["Été/a", "été/b"], ["Été", "été"]),
    "a refused file": (["sub/log 12:30.txt"], ["log 12:30.txt"]),
    "a refused folder": (["why?/a"], ["why?"]),
}


@pytest.fixture
def impossible(here):
    """Makes each as a folder, and returns their paths with the names that an error must give."""
    for case, (paths, _) in IMPOSSIBLE.items():
        for path in paths:
            write(here / case / path)
    return {here / case: culprits for case, (_, culprits) in IMPOSSIBLE.items()}


def test_a_refused_name_is_altered_and_the_sender_is_told(lab, alice, here):
    bob, drive = receiving_onto(lab, "exfat", alice)
    there = drive.seen / "received" / alice.id

    assert "log 12_30.txt" in alice.peerctl("send-file", "bob", write(here / "log 12:30.txt", b"1")).err
    for path, saved_as in [
        (write(here / "log 12?30.txt", b"2"), "log 12_30 (2).txt"),
        (write(here / '<é> "a|b*"/inner', b"3").parent, "_é_ _a_b__"),
        (write(here / "plain", b"4"), None),
    ]:
        [result] = alice.peerctl("send-file", "bob", "--json", path).json["results"]
        assert (result["status"], result.get("saved_as")) == ("delivered", saved_as)
    kept = {"log 12_30.txt": b"1", "log 12_30 (2).txt": b"2", "_é_ _a_b__": {"inner": b"3"}, "plain": b"4"}
    assert contents(there) == kept
    assert [each["file"] for each in bob.inbox()] == [f"{drive.path}/received/{alice.id}/{n}" for n in kept]


@pytest.mark.parametrize("kind", ["exfat", "ntfs"])
def test_a_name_that_is_not_utf8_is_altered_where_it_must_be(lab, alice, here, kind):
    _, drive = receiving_onto(lab, kind, alice)

    assert "caf_.txt" in alice.peerctl("send-file", "bob", write(named(here, b"caf\xe9.txt"))).err
    assert contents(drive.seen / "received" / alice.id) == {"caf_.txt": b"x"}


def test_a_queued_file_with_a_refused_name_arrives_and_so_does_the_next(lab, alice, here):
    _, drive = receiving_onto(lab, "exfat", alice)
    for name in ["log 12:30.txt", "plain"]:
        assert Sending(alice, write(here / name), to="bob", name=name, queue=True).outcome() == "queued"

    wait_until(lambda: not unfinished(alice), "the queue is empty")
    assert names(drive.seen / "received" / alice.id) == ["log 12_30.txt", "plain"]


def test_receive_alters_a_refused_name_and_says_so(lab, alice, friend, here):
    drive = Drive(lab, friend.host, "exfat")
    alice.peerctl("send-file", "bob", write(here / "log 12:30.txt"), write(here / "why?/inner").parent)

    result = friend.peerctl("receive", drive.path)
    assert sorted(result.out.splitlines()) == [f"{drive.path}/log 12_30.txt", f"{drive.path}/why_"]
    assert "log 12:30.txt" in result.err and "why?" in result.err
    assert contents(drive.seen) == {"log 12_30.txt": b"x", "why_": {"inner": b"x"}}
    assert names(arrivals(friend, alice)) == []


def test_arrivals_whose_names_differ_only_in_case_are_kept_apart(lab, alice, here):
    _, drive = receiving_onto(lab, "exfat", alice)
    for path in ["Notes", "notes", "Docs/a", "docs/b"]:
        write(here / path, path.encode())
        alice.peerctl("send-file", "bob", here / path.split("/")[0])

    assert contents(drive.seen / "received" / alice.id) == {
        "Notes": b"Notes",
        "notes (2)": b"notes",
        "Docs": {"a": b"Docs/a"},
        "docs (2)": {"b": b"docs/b"},
    }


def test_a_folder_that_the_disk_cannot_hold_exactly_is_refused_with_the_names(lab, alice, impossible):
    bob, drive = receiving_onto(lab, "exfat", alice)

    for folder, culprits in impossible.items():
        error = alice.peerctl("send-file", "bob", "--json", folder, status=1).json["error"]
        assert error["data"]["name"] == "invalid_archive", folder.name
        assert all(name in error["message"] for name in culprits), error["message"]
        assert "only plain files" not in error["message"]
    assert names(drive.seen / "received" / alice.id) == [] and bob.inbox() == []
    wait_until(lambda: not names(drive.seen / "received/.partial"), "no partial file is left")


def test_a_queued_folder_that_the_disk_cannot_hold_leaves_the_queue(lab, alice, here, impossible):
    _, drive = receiving_onto(lab, "exfat", alice)
    for path in [*impossible, write(here / "plain")]:
        alice.peerctl("send-file", "bob", "--queue", path)

    wait_until(lambda: not unfinished(alice), "the queue is empty")
    assert names(drive.seen / "received" / alice.id) == ["plain"]
    errors = {each["name"]: each["error"] for each in transfers(alice, "failed")}
    for folder, culprits in impossible.items():
        assert errors[folder.name]["name"] == "invalid_archive"
        assert all(name in errors[folder.name]["message"] for name in culprits), errors[folder.name]


def test_receive_leaves_a_folder_that_the_disk_cannot_hold_exactly(lab, alice, friend, here, impossible):
    drive = Drive(lab, friend.host, "exfat")
    alice.peerctl("send-file", "bob", *impossible, write(here / "plain"))

    errors = friend.peerctl("receive", drive.path, status=1).err.splitlines()
    assert names(drive.seen) == ["plain"]
    for folder, culprits in impossible.items():
        [error] = [line for line in errors if f"/{folder.name}" in line]
        assert all(name in error for name in culprits), error
        assert contents(arrivals(friend, alice) / folder.name) == contents(folder)
