"""Files at the receiving end: offers, receive, and watch."""

import fcntl
import json
import os
import re
import signal
import subprocess

import pytest

from harness import wait_until
from harness.host import NOBODY
from harness.imitation import CIRCULAR_FILE_PAGES, imitate
from harness.trees import arrivals, named, names, snapshot, transfer_in, write


@pytest.fixture
def out(lab):
    return lab.directory / "out/new"


def offer(sender, *words):
    """Starts sending, and returns the process and the ID that it says to accept."""
    process = sender.spawn_peerctl("send-file", "bob", *words)
    found = wait_until(
        lambda: re.search(r"`peerctl accept (\S+)`", process.err), "the sender is told what to run"
    )
    return process, found[1]


def test_a_guests_file_waits_as_an_offer_until_it_is_accepted(alice, bob, here):
    path = write(here / "a\x1b.txt", bytes(2048))
    sender, id = offer(alice, path)
    [row] = bob.peerctl("pending").out.splitlines()[1:]
    assert row.startswith(id) and "alice" in row and row.endswith(r'"a\x1b.txt" (2.0 KiB)')
    assert names(arrivals(bob, alice)) == []
    assert r'accepted "a\x1b.txt" (2.0 KiB) from alice' in bob.peerctl("accept", id).out
    sender.finish()
    assert snapshot(arrivals(bob, alice) / path.name) == snapshot(path) and bob.pending() == []


def test_receive_tells_of_an_offer_and_accept_of_receive(alice, bob, here, out):
    sender, id = offer(alice, write(here / "a"))
    result = bob.peerctl("receive", out)
    assert result.out == "" and "1 file from guests must be accepted" in result.err
    assert "peerctl receive --wait" in bob.peerctl("accept", id).err
    sender.finish()
    assert bob.peerctl("receive", out).err == ""


def test_an_offer_can_be_declined_or_withdrawn(alice, bob, here, out):
    sender, id = offer(alice, write(here / "a"))
    bob.peerctl("decline", id)
    assert "declined" in sender.finish(status=6).err
    sender, id = offer(alice, here)
    sender.signal(signal.SIGINT)
    wait_until(lambda: not bob.pending(), "the offer is gone")
    assert id in bob.peerctl("accept", id, out, status=1).err
    assert names(arrivals(bob, alice)) == [] and not out.exists()


def test_accept_with_a_folder_moves_only_that_file_there(alice, bob, here, out):
    sender, id = offer(alice, write(here / "other"))
    bob.peerctl("accept", id)
    sender.finish()
    sender, id = offer(alice, here)
    assert "Not a directory" in bob.peerctl("accept", id, here / "other", status=1).err
    assert bob.peerctl("accept", id, out).out == f"{out}/here\n"
    sender.finish()
    assert snapshot(out)[1] == {"here": snapshot(here)} and names(arrivals(bob, alice)) == ["other"]


def test_accept_with_a_folder_fails_when_the_transfer_does(alice, bob, out):
    sender = alice.spawn_peerctl("send-file", "bob", "--name", "a", "-", stdin=subprocess.PIPE)
    with sender.popen.stdin:
        receiver = bob.spawn_peerctl("accept", transfer_in(bob, "offered")["id"], out)
        transfer_in(bob, "running")
        sender.kill()
    assert "cancel" in receiver.finish(status=1).err and names(out) == []


def test_prompt_asks_about_more_files_than_may_wait_at_once(alice, bob, here):
    sender = alice.spawn_peerctl("send-file", "bob", *[write(here / f"file{n}") for n in range(20)])
    result = bob.peerctl("prompt", "--count", 20, input="n\n" + "y\n" * 19)
    assert re.search(r'Offer from alice\n.*\n  File: +"file\d+" \(1 B\)', result.err)
    assert "sent 19 of 20" in sender.finish(status=6).err and len(names(arrivals(bob, alice))) == 19


def test_prompt_drops_a_withdrawn_offer(alice, bob, here):
    prompt = bob.spawn_peerctl("prompt", "--count", 1, stdin=subprocess.PIPE)
    with prompt.popen.stdin:
        sender, _ = offer(alice, write(here / "a"))
        prompt.wait_for_output("Accept the file from alice")
        sender.kill()
        prompt.wait_for_output("Never mind")
        offer(alice, write(here / "b"))
        prompt.wait_for_output('"b" (1 B)')
        prompt.popen.stdin.write(b"y\n")
    assert prompt.finish().out.startswith('accepted "b"')


def test_receive_moves_everything_and_overwrites_nothing(alice, friend, here, out):
    write(here / "a.txt", os.urandom(3_000_000))
    write(here / "folder/sub/run", mode=0o755)
    write(out / "a.txt", b"mine")
    alice.peerctl("send-file", "bob", *here.iterdir())
    assert sorted(friend.peerctl("receive", out).out.splitlines()) == [f"{out}/a (2).txt", f"{out}/folder"]
    assert names(out) == ["a (2).txt", "a.txt", "folder"] and (out / "a.txt").read_bytes() == b"mine"
    assert snapshot(out / "a (2).txt") == snapshot(here / "a.txt")
    assert snapshot(out / "folder") == snapshot(here / "folder")
    assert names(arrivals(friend, alice)) == [] and friend.peerctl("receive", out).out == ""

    alice.peerctl("send-file", "bob", here / "a.txt")
    assert "where the daemon keeps" in friend.peerctl("receive", arrivals(friend, alice), status=2).err
    moved = friend.peerctl("receive", "--json").json
    assert (moved["from"], moved["file"], moved["folder"]) == (alice.id, "a.txt", False)
    assert (friend.host.directory / "a.txt").exists()


@pytest.mark.needs_root
def test_received_files_belong_to_the_caller(lab, alice, here):
    bob = lab.daemon("bob", receive_directory=lab.directory / "drop")
    bob.trust(alice)
    alice.peerctl("send-file", "bob", write(here / "sub/a").parents[1])
    out = bob.host.folder_of(NOBODY)
    as_member = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", f"--groups={bob.socket.stat().st_gid}"]
    bob.host.run(*as_member, "peerctl", "--socket", bob.socket, "receive", out)
    assert snapshot(out / "here") == snapshot(here)
    assert {(path.stat().st_uid, path.stat().st_gid) for path in out.rglob("*")} == {(NOBODY, NOBODY)}


def test_receive_waits_for_a_file_and_tells_of_offers(alice, bob, here, out):
    assert "no file arrived" in bob.peerctl("receive", out, "--wait", "--timeout", "100ms", status=5).err
    receiver = bob.spawn_peerctl("receive", out, "--wait")
    _, id = offer(alice, write(here / "a"))
    receiver.wait_for_output(f"peerctl accept {id}")
    bob.peerctl("accept", id)
    assert receiver.finish().out == f"{out}/a\n"


def test_receivers_at_once_neither_lose_nor_repeat_files_that_reuse_a_name(alice, friend, here, out):
    contents = [b"%d" % number for number in range(120)]
    paths = [write(here / content.decode() / "same", content) for content in contents]
    receivers = []
    for start in range(0, len(paths), 20):
        alice.peerctl("send-file", "bob", *paths[start : start + 20])
        receivers += [friend.spawn_peerctl("receive", out) for _ in range(3)]
    printed = [line for receiver in receivers for line in receiver.finish().out.splitlines()]
    assert sorted(path.read_bytes() for path in out.iterdir()) == sorted(contents)
    assert sorted(printed) == sorted(map(str, out.iterdir())) and names(arrivals(friend, alice)) == []


def test_a_file_that_another_receiver_gives_up_is_taken(alice, friend, here, out):
    alice.peerctl("send-file", "bob", write(here / "a"))
    with open(arrivals(friend, alice) / "a") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        receiver = friend.spawn_peerctl("receive", out, "--wait")
        assert friend.peerctl("receive", out).out == ""
    assert receiver.finish().out == f"{out}/a\n"


def test_a_file_that_does_not_fit_stays_with_the_daemon(alice, friend, here):
    alice.peerctl("send-file", "bob", write(here / "large/a", bytes(2 << 20)).parent, write(here / "small"))
    friend.host.run("sh", "-c", "mkdir /run/tiny && mount --no-mtab -t tmpfs -o size=1m tiny /run/tiny")
    assert "No space left" in friend.peerctl("receive", "/run/tiny", status=1).err
    assert names(friend.host.path("/run/tiny")) == ["small"] and names(arrivals(friend, alice)) == ["large"]


def test_an_interrupted_receive_leaves_no_part_of_a_file(alice, friend, here, out):
    alice.peerctl("send-file", "bob", write(here / "a"))
    os.truncate(arrivals(friend, alice) / "a", 4 << 30)
    receiver = friend.spawn_peerctl("receive", out)
    wait_until(lambda: names(out), "the copy has begun")
    receiver.signal(signal.SIGINT)
    receiver.finish(status=-signal.SIGINT)
    assert names(out) == [] and names(arrivals(friend, alice)) == ["a"]


def test_a_watch_command_gets_the_path_of_a_file(alice, friend, here):
    alice.peerctl("send-file", "bob", write(named(here, b"\xff\n"), b"content"))
    alice.send(friend, "words")
    script = 'if [ -n "$PEERD_FILE" ]; then cat "$PEERD_FILE"; else cat; fi; echo'
    result = friend.peerctl(
        "watch", "--after", 0, "--count", 2, "--", "sh", "-c", script, env={"PEERD_FILE": "x"}
    )
    assert result.out == "content\nwords\n"


def test_watch_follows_a_transfer_and_runs_nothing_for_a_guests(alice, bob, here):
    sender, id = offer(alice, write(here / "a"))
    plain, events, runner = (
        bob.spawn_peerctl("watch", "--type", "transfer.*", *words)
        for words in [[], ["--json"], ["--", "echo", "ran"]]
    )
    for watcher, text in [(plain, f"peerctl accept {id}"), (events, "offered"), (runner, "skipping")]:
        watcher.wait_for_output(text)
    bob.peerctl("accept", id)
    sender.finish()
    plain.wait_for_output(f'"a" (1 B) from alice ({alice.id[:8]}) finished')
    events.wait_for_output("transfer.finished")
    types = [json.loads(line)["type"] for line in events.out.splitlines()]
    assert [t for t in types if t != "transfer.progress"] == [
        "transfer.offered",
        "transfer.started",
        "transfer.finished",
    ]
    assert runner.out == ""


def test_pages_that_go_in_a_circle_are_an_error(lab, alice, here):
    results = {"daemon.id": [alice.call("daemon.id")], "file.list": CIRCULAR_FILE_PAGES}
    socket = imitate(lab, lab.directory / "imitation", results)

    assert "pages do not advance" in alice.peerctl("--socket", socket, "receive", here, status=1).err
