"""receive's --follow, --topic, --from and --overwrite; and what the inbox says of files."""

import json
import signal

import pytest

from harness import wait_until
from harness.file_systems import Drive, contents
from harness.messaging import befriend, numbered, numbers, send_all
from harness.transfers import unfinished
from harness.trees import arrivals, names, write


@pytest.fixture
def out(lab):
    return lab.directory / "out"


@pytest.fixture
def carol(lab, friend):
    """A second sender whom bob trusts."""
    carol = lab.daemon("carol")
    befriend(carol, friend)
    return carol


def test_follow_moves_what_is_there_and_then_each_arrival(alice, friend, here, out):
    alice.peerctl("send-file", "bob", write(here / "a"))
    follower = friend.spawn_peerctl("receive", "--follow", out)
    follower.wait_for_output(f"{out}/a\n")
    for path in [write(here / "b"), write(here / "c/inner").parent]:
        alice.peerctl("send-file", "bob", path)
        follower.wait_for_output(f"{out}/{path.name}\n")

    follower.signal(signal.SIGTERM)
    assert follower.finish(status=-signal.SIGTERM).out == f"{out}/a\n{out}/b\n{out}/c\n"
    assert contents(out) == contents(here)


def test_follow_ends_at_its_timeout(alice, friend, here, out):
    alice.peerctl("send-file", "bob", write(here / "a"))
    result = friend.peerctl("receive", "--follow", "--json", "--timeout", "1s", out, status=5)
    moved, end = map(json.loads, result.out.splitlines())
    assert (moved["file"], end["error"]["data"]["name"]) == (f"{out}/a", "timeout")


def test_follow_goes_on_past_a_file_that_it_cannot_move(lab, alice, friend, here):
    drive = Drive(lab, friend.host, "tmpfs", options="size=1m")
    follower = friend.spawn_peerctl("receive", "--follow", drive.path)
    alice.peerctl("send-file", "bob", write(here / "large", b"x" * (2 << 20)))
    follower.wait_for_output("No space left")

    alice.peerctl("send-file", "bob", write(here / "small"))
    follower.wait_for_output(f"{drive.path}/small\n")
    assert follower.running and (arrivals(friend, alice) / "large").exists()


def test_a_drop_folder_gets_each_file_once_across_restarts(alice, friend, here, out):
    alice.trust(friend)
    follower = friend.spawn_peerctl("receive", "--follow", out)
    for round, halt in enumerate([friend.stop, friend.kill] * 2):
        paths = [write(here / f"file{round}-{number}", b"%d %d" % (round, number)) for number in range(30)]
        paths.insert(5, write(here / f"folder{round}/inner", b"%d" % round).parent)
        sender = alice.spawn_peerctl("send-file", "bob", "--queue", *paths)
        wait_until(lambda: any(name.startswith(f"file{round}-") for name in names(out)), "some have moved")
        halt()
        sender.finish()
        friend.start()

    wait_until(lambda: not unfinished(alice) and not names(arrivals(friend, alice)), "all have moved")
    wait_until(lambda: names(out) == names(here), "the folder holds each file once, and nothing else")
    assert contents(out) == contents(here) and follower.running
    wait_until(lambda: len(follower.out.splitlines()) >= len(names(here)), "each is printed")
    assert sorted(follower.out.splitlines()) == [f"{out}/{name}" for name in names(here)]


def test_topic_takes_only_the_files_that_match(alice, friend, here, out):
    for name, topic in [("cat", "photos/cats"), ("dog", "photos/dogs"), ("log", "logs"), ("other", "logs2")]:
        alice.peerctl("send-file", "bob", "--topic", topic, write(here / name))
    alice.peerctl("send-file", "bob", write(here / "plain"))
    friend.restart()

    assert friend.peerctl("receive", out, "--topic", "nothing").out == ""
    friend.peerctl("receive", out, "--topic", "photos/*", "--topic", "logs")
    assert (names(out), names(arrivals(friend, alice))) == (["cat", "dog", "log"], ["other", "plain"])


def test_a_name_that_is_used_again_has_the_topic_of_its_new_file(alice, friend, here, out):
    alice.peerctl("send-file", "bob", "--topic", "old", write(here / "a"))
    (arrivals(friend, alice) / "a").unlink()
    alice.peerctl("send-file", "bob", "--topic", "new", here / "a")

    assert friend.peerctl("receive", out, "--topic", "old").out == ""
    assert friend.peerctl("receive", out, "--topic", "new").out == f"{out}/a\n"


def test_a_file_keeps_its_topic_after_its_message_has_left_the_inbox(lab, alice, here, out):
    bob = lab.daemon("bob", inbox_size="4K")
    befriend(alice, bob)
    alice.peerctl("send-file", "bob", "--topic", "logs", write(here / "a"))
    send_all(alice, bob, numbered(20, 500))
    assert not any("file" in message for message in bob.inbox())

    assert bob.peerctl("receive", out, "--topic", "logs").out == f"{out}/a\n"


def test_a_match_is_found_behind_more_files_than_one_listing_holds(alice, friend, here, out):
    alice.peerctl("send-file", "bob", "--topic", "wanted", write(here / "z"))
    for number in range(1500):
        write(arrivals(friend, alice) / f"a{number}")
    assert friend.call("file.list")["more"]

    assert friend.peerctl("receive", out, "--topic", "wanted").out == f"{out}/z\n"


def test_from_takes_only_that_peers_files(alice, friend, carol, here, out):
    for sender in [alice, carol]:
        for topic in ["one", "two"]:
            sender.peerctl("send-file", "bob", "--topic", topic, write(here / f"{sender.name}-{topic}"))

    assert "nobody" in friend.peerctl("receive", out, "--from", "nobody", status=4).err
    assert friend.peerctl("receive", out, "--from", alice.id, "--topic", "two").out == f"{out}/alice-two\n"
    friend.peerctl("receive", out, "--from", "carol")
    assert names(out) == ["alice-two", "carol-one", "carol-two"]
    assert names(arrivals(friend, alice)) == ["alice-one"]


@pytest.mark.parametrize("option", ["--wait", "--follow"])
def test_waiting_passes_over_files_that_do_not_match(alice, friend, carol, here, out, option):
    receiver = friend.spawn_peerctl("receive", out, option, "--from", "alice", "--topic", "logs")
    carol.peerctl("send-file", "bob", "--topic", "logs", write(here / "from carol"))
    alice.peerctl("send-file", "bob", write(here / "no topic"))
    alice.peerctl("send-file", "bob", "--topic", "logs", write(here / "wanted"))

    receiver.wait_for_output(f"{out}/wanted\n")
    assert receiver.out == f"{out}/wanted\n" and names(arrivals(friend, alice)) == ["no topic"]


def test_overwrite_uses_the_senders_name_and_the_newest_arrival_wins(alice, friend, carol, here, out):
    write(out / "a.txt", b"mine")
    # Neither the names that the daemon gives them, nor their senders or times, are in the order of arrival.
    for number, sender in enumerate([carol, *[alice] * 10, carol, alice]):
        sender.peerctl("send-file", "bob", write(here / "a.txt", b"%d" % number, time_ns=10**18 - number))
    alice.peerctl("send-file", "bob", write(here / "b (2).txt", b"so named"))

    friend.peerctl("receive", "--overwrite", out)
    assert contents(out) == {"a.txt": b"12", "b (2).txt": b"so named"}
    assert friend.call("file.list")["files"] == []

    for sender in [alice, carol]:
        sender.peerctl("send-file", "bob", write(here / "a.txt", sender.name.encode()))
    friend.peerctl("receive", "--overwrite", out)
    assert (out / "a.txt").read_bytes() == b"carol"


@pytest.mark.parametrize("kind", ["tmpfs", "exfat", "ntfs", "share"])
def test_overwrite_replaces_a_file_and_a_whole_folder(lab, alice, friend, here, kind):
    drive = Drive(lab, friend.host, kind)
    for path in ["a", "site/index", "site/stale/page"]:
        write(drive.seen / path, b"old")
    alice.peerctl("send-file", "bob", write(here / "a", b"new"), write(here / "site/index", b"new").parent)

    result = friend.peerctl("receive", "--overwrite", drive.path)
    assert sorted(result.out.splitlines()) == [f"{drive.path}/a", f"{drive.path}/site"]
    assert contents(drive.seen) == contents(here)


def test_overwrite_never_puts_a_file_for_a_folder_or_the_reverse(alice, friend, here, out):
    write(out / "was a file", b"mine")
    write(out / "was a folder/inner", b"mine")
    (out / "was empty").mkdir()
    mine = contents(out)
    paths = [write(here / "was a file/inner").parent, write(here / "was a folder"), write(here / "was empty")]
    alice.peerctl("send-file", "bob", *paths)

    friend.peerctl("receive", "--overwrite", out)
    assert contents(out) == mine | {f"{path.name} (2)": contents(path) for path in paths}


def test_overwrite_does_not_write_through_a_link(lab, alice, friend, here, out):
    elsewhere = write(lab.directory / "elsewhere/a", b"mine").parent
    out.mkdir()
    (out / "a").symlink_to(elsewhere / "a")
    (out / "site").symlink_to(elsewhere)
    alice.peerctl("send-file", "bob", write(here / "a"), write(here / "site/index").parent)

    assert len(friend.peerctl("receive", "--overwrite", out).out.splitlines()) == 2
    assert contents(elsewhere) == {"a": b"mine"}


def test_overwrite_keeps_apart_the_names_that_a_disk_takes_for_one(lab, alice, friend, here):
    drive = Drive(lab, friend.host, "exfat")
    for name in ["a:b", "a?b", "Notes", "notes"]:
        alice.peerctl("send-file", "bob", write(here / name, name.encode()))

    friend.peerctl("receive", "--overwrite", drive.path)
    assert contents(drive.seen) == {
        "a_b": b"a:b",
        "a_b (2)": b"a?b",
        "Notes": b"Notes",
        "notes (2)": b"notes",
    }


def test_overwrite_drops_no_older_file_that_was_not_replaced(lab, alice, friend, here):
    drive = Drive(lab, friend.host, "tmpfs", options="size=1m")
    (drive.seen / "log").mkdir()
    for content in [b"x" * (2 << 20), b"new"]:
        alice.peerctl("send-file", "bob", write(here / "log", content))

    friend.peerctl("receive", "--overwrite", drive.path, status=1)
    assert contents(drive.seen) == {"log": {}, "log (2)": b"new"}
    assert names(arrivals(friend, alice)) == ["log"]


def test_overwrite_keeps_the_old_when_the_new_does_not_fit(lab, alice, friend, here):
    drive = Drive(lab, friend.host, "tmpfs", options="size=1m")
    for path in ["a", "site/index"]:
        write(drive.seen / path, b"old")
        write(here / path, b"x" * (2 << 20))
    alice.peerctl("send-file", "bob", *here.iterdir())

    assert "No space left" in friend.peerctl("receive", "--overwrite", drive.path, status=1).err
    assert contents(drive.seen) == {"a": b"old", "site": {"index": b"old"}}
    assert names(arrivals(friend, alice)) == ["a", "site"]


def test_inbox_last_shows_the_newest_that_match_oldest_first(alice, friend, carol):
    def last(*words):
        return numbers(friend.peerctl("inbox", "--json", "--last", *words).json["messages"])

    assert last(3) == []
    bodies = numbered(1504)
    send_all(alice, friend, bodies[:1500], topic="many")
    send_all(carol, friend, bodies[1500:1502], topic="few")
    send_all(alice, friend, bodies[1502:])

    assert last(3) == [1501, 1502, 1503]
    assert last(1200) == list(range(304, 1504))
    assert last(5000) == list(range(1504))
    assert last(2, "--topic", "many") == [1498, 1499]
    assert last(5, "--from", "carol") == [1500, 1501]
    assert last(5, "--after", 1502) == [1502, 1503]
    shown = friend.peerctl("inbox", "--last", 1).out
    assert "01503" in shown and "01502" not in shown
    for wrong in ["-1", "few"]:
        assert "--last" in friend.peerctl("inbox", "--last", wrong, status=2).err


def test_a_files_message_says_whether_it_is_a_folder(alice, friend, here):
    events = friend.subscribe(types=["message"])
    for path in [write(here / "file"), write(here / "folder/inner").parent]:
        alice.peerctl("send-file", "bob", path)
    alice.send(friend, "words")
    expected = [False, True, None]

    assert [events.next_event("message").get("folder") for _ in expected] == expected
    friend.peerctl("receive", here / "out")
    friend.restart()
    assert [message.get("folder") for message in friend.inbox()] == expected
    lines = friend.peerctl("watch", "--json", "--after", 0, "--count", 3).out.splitlines()
    assert [json.loads(line).get("folder") for line in lines] == expected


def test_a_files_message_says_when_the_file_has_gone(alice, friend, here, out):
    def gone():
        return [message.get("file_gone", False) for message in friend.inbox()]

    for name in ["removed", "received"]:
        alice.peerctl("send-file", "bob", write(here / name))
    assert gone() == [False, False]
    friend.call("file.remove", **{"from": alice.id, "name": "removed"})
    assert gone() == [True, False]
    friend.peerctl("receive", out)
    alice.peerctl("send-file", "bob", here / "received")
    friend.restart()
    assert gone() == [True, True, False]


def watch_files(daemon, script='cat "$PEERD_FILE"'):
    return daemon.spawn_peerctl("watch", "--cursor", "files", "--", "sh", "-c", script)


def wait_caught_up(daemon):
    def behind():
        return [each["behind"] for each in daemon.call("cursor.list")["cursors"]]

    wait_until(lambda: behind() == [0], "the cursor is at the end")


@pytest.mark.parametrize("next_name", ["other", "taken"], ids=["another name", "the same name"])
@pytest.mark.parametrize("how", ["received", "deleted by hand"])
def test_a_cursor_moves_past_a_file_that_has_gone(alice, friend, here, out, how, next_name):
    alice.peerctl("send-file", "bob", write(here / "taken", b"first\n"))
    friend.peerctl("receive", out) if how == "received" else (arrivals(friend, alice) / "taken").unlink()
    alice.peerctl("send-file", "bob", write(here / next_name, b"second\n"))

    watcher = watch_files(friend, 'echo ran; cat "$PEERD_FILE"')
    wait_caught_up(friend)
    assert watcher.out == "ran\nsecond\n" and "taken" in watcher.err


def test_a_cursor_stops_retrying_a_file_once_it_has_gone(alice, friend, here, out):
    alice.peerctl("send-file", "bob", write(here / "taken"))
    watcher = watch_files(friend, "echo failing; false")
    watcher.wait_for_output("failing")

    friend.peerctl("receive", out)
    wait_caught_up(friend)
    assert watcher.running
