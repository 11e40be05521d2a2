"""The pages of file.list."""

import os
from contextlib import suppress
from pathlib import Path

import pytest

from harness import wait_until
from harness.fast_clock import FastClock
from harness.imitation import REFUSAL, imitate
from harness.trees import write
from harness.users import control_of

SENDERS = ["a" * 52, "b" * 51 + "a"]
MAX_PAUSED = 128


def fill(folder, count):
    folder.mkdir(parents=True)
    for number in range(count):
        (folder / str(number)).touch()


def holds_folder(daemon):
    for descriptor in Path(f"/proc/{daemon.process.pid}/fd").iterdir():
        with suppress(FileNotFoundError):
            if os.readlink(descriptor).endswith(SENDERS[0]):
                return True
    return False


@pytest.fixture
def crowded(lab):
    """A daemon with two pages of files, and its clock."""
    fill(lab.directory / "received" / SENDERS[0], 1001)
    daemon = lab.daemon("bob", start=False, receive_directory=lab.directory / "received")
    clock = FastClock(daemon)
    daemon.start()
    return daemon, clock


@pytest.mark.parametrize("counts", [(1000, 0), (1000, 1000), (1, 2500)])
@pytest.mark.parametrize("is_taking", [False, True])
def test_each_file_comes_once_even_if_earlier_pages_are_taken(lab, counts, is_taking):
    received = lab.directory / "received"
    for sender, count in zip(SENDERS, counts, strict=True):
        fill(received / sender, count)
    bob = lab.daemon("bob", receive_directory=received)

    listed, after = [], {}
    while True:
        page = bob.call("file.list", **after)
        places = [(each["from"], each["name"]) for each in page["files"]]
        assert places == sorted(places) and 0 < len(places) <= 1000
        listed += places
        for sender, name in places if is_taking else []:
            (received / sender / name).unlink()
        if not page["more"]:
            break
        after = {"after": page["next"]}

    expected = [
        (sender, str(number))
        for sender, count in zip(SENDERS, counts, strict=True)
        for number in range(count)
    ]
    assert sorted(listed) == sorted(expected)


def test_a_token_serves_once(crowded):
    bob, _ = crowded
    token = bob.call("file.list")["next"]

    assert len(bob.call("file.list", after=token)["files"]) == 1
    for after in [token, "", "nonsense"]:
        assert bob.refusal("file.list", after=after).name == "invalid_params"


def test_an_abandoned_listing_lets_go_of_its_folder(crowded):
    bob, clock = crowded
    token = bob.call("file.list")["next"]
    assert holds_folder(bob)

    clock.skip(60)

    wait_until(lambda: not holds_folder(bob), "the folder is closed")
    assert bob.refusal("file.list", after=token).name == "invalid_params"


@pytest.mark.needs_root
def test_one_users_listings_neither_serve_nor_displace_anothers(crowded):
    bob, _ = crowded
    bob.socket.chmod(0o666)
    other = control_of(2001, bob)
    ours = bob.call("file.list")["next"]

    theirs = [other.call("file.list")["next"] for _ in range(MAX_PAUSED)]

    for token in [ours, theirs[0]]:
        assert other.refusal("file.list", after=token).name == "invalid_params"
    assert not other.call("file.list", after=theirs[1])["more"]
    assert not bob.call("file.list", after=ours)["more"]


def listed(lab, seq):
    path = write(lab.directory / f"arrived/{seq}", b"version %d" % seq)
    names = {"name": path.name, "sent_name": "x", "file": str(path)}
    return {"from": SENDERS[0], "peer_name": "alice", "folder": False, "seq": seq, **names}


def receive(lab, pages, *options, status=0):
    results = {"daemon.id": [{"id": SENDERS[1]}], "file.remove": [{}], "file.list": pages}
    socket = imitate(lab, lab.directory / "imitation", {**results, "pending.list": [{"pending": []}]})
    words = ["peerctl", "--socket", socket, "receive", lab.directory / "out", *options]
    return lab.host(plugged=False).run(*words, status=status)


def test_overwriting_leaves_no_older_file_behind_that_a_listing_has_missed(lab):
    one, two, four = (listed(lab, seq) for seq in [1, 2, 4])
    pages = [{"files": files, "more": False} for files in [[two], [four, two, one]]]

    assert len(receive(lab, pages, "--overwrite").out.splitlines()) == 2
    assert (lab.directory / "out/x").read_text() == "version 2"


def test_receive_begins_a_forgotten_listing_again_but_only_once(lab):
    first = {"files": [listed(lab, 1)], "more": True, "next": "a"}
    whole = {"files": [listed(lab, 2)], "more": False}

    assert receive(lab, [first, REFUSAL, whole]).out == f"{lab.directory}/out/2\n"
    (lab.directory / "imitation").unlink()
    assert "no such page" in receive(lab, [first, REFUSAL], status=2).err
