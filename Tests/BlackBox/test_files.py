"""send-file: what arrives, what is refused, and what the sender sees."""

import json
import os
import re
import signal
import subprocess

import pytest

from harness import wait_until
from harness.host import NOBODY
from harness.terminal import Terminal
from harness.trees import ODD_NAMES, arrivals, named, names, snapshot, transfer_in, write


def test_files_and_folders_arrive_with_their_times_and_execute_bits(alice, friend, here):
    write(here / "data.bin", os.urandom(3_000_001))
    write(here / "run", b"#!/bin/sh\n", mode=0o6755)
    write(here / "tree/bin/tool", mode=0o6700)
    write(here / "tree/large", os.urandom(1_000_003), time_ns=1_000_000_000 * 10**9)
    write(here / "tree/old", time_ns=-86400 * 10**9)
    write(here / "tree" / "/".join(["d" * 200] * 12) / "deep")
    for size in [511, 512, 513]:
        write(here / f"tree/sizes/{size}", os.urandom(size))

    result = alice.peerctl(
        "send-file", "bob", "--topic", "backup", here / "data.bin", here / "run", f"{here}/tree/"
    )
    assert result.out + result.err == ""
    there = arrivals(friend, alice)
    assert snapshot(there)[1] == snapshot(here)[1]
    assert not any(path.stat().st_mode & 0o7000 for path in there.rglob("*") if path.is_file())
    told = sorted((message["body"], message["file"], message["topic"]) for message in friend.inbox())
    assert told == [(name, str(there / name), "backup") for name in names(here)]


def test_odd_names_and_empty_things_arrive_exactly_and_are_received_exactly(lab, alice, friend, here):
    for name in ODD_NAMES:
        write(named(here, name), name)
        write(named(here / "folder", name), name)
        write(named(here / "folder/folders", name) / "inner", b"")
    write(here / "empty", b"")
    (here / "void").mkdir()
    (here / "folder/void").mkdir()

    script = 'cd "$0" && exec peerctl send-file bob -- "$@"'
    alice.host.run("sh", "-c", script, here, *names(here), env={"PEERD_SOCKET": str(alice.socket)})
    assert snapshot(arrivals(friend, alice))[1] == snapshot(here)[1]
    for words in [["inbox"], ["transfers"], ["watch", "--after", "0", "--count", len(names(here))]]:
        shown = friend.peerctl(*words).out
        assert r"\x1b[2J\x07" in shown and r"caf\xe9 \xff" in shown and "\x1b" not in shown

    result = friend.peerctl("receive", lab.directory / "out")
    assert snapshot(lab.directory / "out")[1] == snapshot(here)[1]
    assert len(result.out.splitlines()) == len(names(here)) and "\x1b" not in result.out


def test_a_taken_name_gets_a_number(alice, friend, here):
    for content in [b"1", b"2", b"3"]:
        paths = write(here / "a.txt", content), write(here / "folder/a", content).parent
        alice.peerctl("send-file", "bob", *paths)
    there = arrivals(friend, alice)
    assert [(there / name).read_bytes() for name in ["a.txt", "a (2).txt", "a (3).txt"]] == [b"1", b"2", b"3"]
    assert [(there / f"folder{n}/a").read_bytes() for n in ["", " (2)", " (3)"]] == [b"1", b"2", b"3"]


@pytest.mark.parametrize(
    "name",
    ["n" * 255, "n" * 251 + ".jpg", "é" * 125 + "n.jpg", "n." + "x" * 253],
    ids=["plain", "extension", "two-byte letters", "long extension"],
)
def test_a_taken_name_of_255_bytes_gets_a_number_and_still_fits(lab, alice, friend, here, name):
    contents = [b"first", b"second", b"third"]
    for content in contents:
        alice.peerctl("send-file", "bob", write(here / name, content))

    there = arrivals(friend, alice)
    kept = {(there / each).read_bytes(): each for each in names(there)}
    assert kept[b"first"] == name and " (2)" in kept[b"second"] and " (3)" in kept[b"third"]
    # Encoding fails if a letter was cut in half.
    assert all(len(each.encode()) <= 255 for each in kept.values())
    assert all(each.endswith(".jpg") == name.endswith(".jpg") for each in kept.values())

    out = write(lab.directory / "out" / name, b"mine").parent
    friend.peerctl("receive", out)
    assert sorted(path.read_bytes() for path in out.iterdir()) == sorted([*contents, b"mine"])


def test_a_path_is_sent_under_its_last_name_or_the_one_given(alice, friend, here):
    write(here / "folder/inner/a")
    (here / "shortcut").symlink_to("folder/inner/a")
    alice.peerctl("send-file", "bob", f"{here}/folder/inner/..", f"{here}/folder/inner/.", here / "shortcut")
    alice.peerctl("send-file", "bob", here / "folder", "--name", os.fsdecode(b"\xff"))
    assert names(arrivals(friend, alice)) == ["folder", "inner", "shortcut", os.fsdecode(b"\xff")]


def test_many_paths_each_get_a_result_and_a_large_folder_needs_few_descriptors(alice, friend, here):
    for number in range(1000):
        write(here / f"folder/{number % 7}/{number}", os.urandom(number))
    for number in range(150):
        write(here / str(number), os.urandom(number))
    paths = [str(path) for path in here.iterdir()]
    words = ["peerctl", "--socket", alice.socket, "send-file", "bob", "--json", *paths]
    results = map(json.loads, alice.host.run("prlimit", "--nofile=64", *words).out.splitlines())
    assert {each["path"]: each["results"][0]["status"] for each in results} == dict.fromkeys(
        paths, "delivered"
    )
    assert snapshot(arrivals(friend, alice))[1] == snapshot(here)[1]


def test_a_mistaken_peer_is_reported_once_for_all_paths(alice, friend, here):
    error = alice.peerctl("send-file", "bbo", *[write(here / str(n)) for n in range(20)], status=4).err
    assert error.count('did you mean "bob"') == 1 and "sent 0 of 20; 12 not tried" in error


def test_a_small_file_does_not_wait_for_large_ones(alice, friend, here):
    alice.host.slow_down("16mbit")
    large = [write(here / f"large{number}", b"") for number in range(6)]
    for path in large:
        os.truncate(path, 1 << 30)
    sender = alice.spawn_peerctl("send-file", "bob", "--json", *large, write(here / "small"))
    sender.wait_for_output("small")
    assert names(arrivals(friend, alice)) == ["small"]


def test_links_and_special_files_are_refused_by_name_before_anything_is_sent(alice, friend, here):
    first, folder = write(here / "first"), write(here / "folder/plain").parent
    (folder / "link").symlink_to("plain")
    os.mkfifo(folder / "pipe")
    error = alice.peerctl("send-file", "bob", first, folder, status=1).err
    assert f'"{folder}/link" is a link' in error and "--follow-links" in error
    assert f'"{folder}/pipe" is a special file' in error
    assert "folder/pipe" in alice.peerctl("send-file", "bob", folder, "--follow-links", status=1).err
    for path in [folder / "pipe", here / "missing"]:
        assert str(path) in alice.peerctl("send-file", "bob", first, path, status=1).err
    assert alice.call("transfer.list")["transfers"] == []

    notes = alice.peerctl("send-file", "bob", folder, "--skip-links").err
    assert "folder/link" in notes and "folder/pipe" in notes
    assert names(arrivals(friend, alice) / "folder") == ["plain"]


def test_followed_links_arrive_as_what_they_lead_to_but_loops_do_not(alice, friend, here):
    outside, folder = write(here / "outside/a", b"far").parent, write(here / "folder/sub/b").parents[1]
    (folder / "to-file").symlink_to(outside / "a")
    (folder / "to-folder").symlink_to(outside)
    for name, target in [("sub/up", ".."), ("itself", "itself"), ("broken", "nowhere")]:
        (folder / name).symlink_to(target)
    error = alice.peerctl("send-file", "bob", folder, "--follow-links", status=1).err
    assert re.findall(r'/folder/([^"]+)"', error) == ["broken", "itself", "sub/up"]

    alice.peerctl("send-file", "bob", folder, "--follow-links", "--skip-links")
    there = arrivals(friend, alice) / "folder"
    assert names(there) == ["sub", "to-file", "to-folder"] and names(there / "sub") == ["b"]
    assert snapshot(there / "to-file") == snapshot(outside / "a")
    assert snapshot(there / "to-folder") == snapshot(outside)


def test_a_folder_may_be_as_deep_as_the_receiver_allows(alice, friend, here):
    deepest = write(here / "folder" / "/".join("d" * 128))
    alice.peerctl("send-file", "bob", here / "folder")
    assert snapshot(arrivals(friend, alice) / "folder") == snapshot(here / "folder")
    deepest.unlink()
    write(deepest / "d")
    assert "over 128 deep" in alice.peerctl("send-file", "bob", here / "folder", status=1).err


@pytest.mark.needs_root
def test_unreadable_entries_are_refused_by_name(alice, friend, here):
    write(here / "secret", mode=0o600)
    write(here / "closed/a").parent.chmod(0o700)
    alice.socket.chmod(0o666)
    error = alice.peerctl("send-file", "bob", here, "--skip-links", user=NOBODY, status=1).err
    assert 'secret" cannot be read' in error and 'closed" cannot be read' in error
    assert alice.call("transfer.list")["transfers"] == []


def test_standard_input_is_sent_from_a_pipe_or_from_where_a_file_stands(alice, friend):
    content = os.urandom(2_000_000)
    for name, script in [("file", ""), ("pipe", "cat |"), ("nothing", "true |"), ("rest", "head -c 5 >&2;")]:
        command = f"{script} peerctl --socket {alice.socket} send-file bob --name {name} -"
        alice.host.run("sh", "-c", command, input=content)
    alice.peerctl("send-file", "bob", "/proc/version")
    arrived = {path.name: path.read_bytes() for path in arrivals(friend, alice).iterdir()}
    assert arrived.pop("version").startswith(b"Linux")
    assert arrived == {"file": content, "pipe": content, "nothing": b"", "rest": content[5:]}


@pytest.mark.parametrize(
    "words, cause",
    [
        ([], "needs PATH"),
        (["-"], "needs --name"),
        (["a", "b", "--name", "c"], "only one PATH"),
        (["-", "--name", "../c"], "not a file name"),
        (["a", "--ttl", "1h"], "needs --queue"),
    ],
)
def test_wrong_usage_is_explained(lab, words, cause):
    assert cause in lab.host(plugged=False).run("peerctl", "send-file", "bob", *words, status=2).err


@pytest.mark.parametrize("how", ["sender cancels", "receiver cancels", signal.SIGINT, signal.SIGKILL])
def test_a_transfer_stopped_half_way_leaves_nothing(alice, friend, how):
    sender = alice.spawn_peerctl("send-file", "bob", "--name", "half", "-", stdin=subprocess.PIPE)
    with sender.popen.stdin as pipe:
        pipe.write(bytes(3 << 20))
        pipe.flush()
        wait_until(lambda: transfer_in(friend, "running")["done"], "some of it has arrived")
        if isinstance(how, str):
            side = alice if how == "sender cancels" else friend
            [row] = side.peerctl("transfers").out.splitlines()[1:]
            assert "half" in row and row.endswith("running")
            side.peerctl("cancel", row.split()[0])
            assert "cancel" in sender.finish(status=1).err
            assert "no transfer" in side.peerctl("cancel", row.split()[0], status=1).err
        else:
            sender.signal(how)
            sender.finish(status=-how)
    assert transfer_in(friend, "failed")["error"]["name"] == "cancelled"
    wait_until(
        lambda: not any(p.is_file() for p in (friend.state / "received").rglob("*")), "nothing is left"
    )
    assert friend.inbox() == []


@pytest.mark.parametrize("kind", ["file", "folder"])
def test_a_terminal_gets_a_bar_with_rate_and_time_left_and_ctrl_c_cancels(alice, friend, here, kind):
    alice.host.slow_down("16mbit")
    os.truncate(write(here / "folder/file", b""), 1 << 30)
    with Terminal(
        alice, "send-file", "bob", here / "folder/file" if kind == "file" else here / "folder"
    ) as terminal:
        bar = rf"\r{kind} \[[# ]+\] \d+%  [\d.]+ .iB of 1.0 GiB  [\d.]+ .iB/s  [\d:]+ left"
        wait_until(lambda: re.search(bar, terminal.output), "the bar is drawn")
        terminal.type("\x03")
        terminal.finish(status=-signal.SIGINT)
    assert transfer_in(friend, "failed")["error"]["name"] == "cancelled"
    with Terminal(alice, "send-file", "bob", write(here / "small")) as terminal:
        assert terminal.finish().endswith(f"sent small to bob ({friend.id[:8]})\r\n")


@pytest.mark.parametrize("change", ["rewritten", "grown", "shrunk", "removed", "already read"])
def test_a_file_that_changes_in_a_folder_fails_the_transfer(alice, bob, here, change):
    first, _, last = write(here / "a"), write(here / "m", bytes(16 << 20)), write(here / "z", b"one")
    sender = alice.spawn_peerctl("send-file", "bob", here, "--json")
    offer = transfer_in(bob, "offered")
    path = first if change == "already read" else last
    if change == "removed":
        path.unlink()
    else:
        write(path, {"grown": b"longer", "shrunk": b"1"}.get(change, b"two"))
    bob.peerctl("accept", offer["id"])
    result = sender.finish(status=1)
    assert result.json["error"]["data"]["name"] == "source_changed" and f'"{path}" changed' in result.err
    transfer_in(bob, "failed")
    assert names(arrivals(bob, alice)) == [] and bob.inbox() == []


def test_a_lone_file_that_changes_fails_and_the_others_still_go(alice, bob, here):
    sender = alice.spawn_peerctl("send-file", "bob", write(here / "a", b"one"), write(here / "b"))
    wait_until(lambda: len(bob.pending()) == 2, "both are offered")
    (here / "a").write_bytes(b"two")
    for offer in bob.pending():
        bob.peerctl("accept", offer["id"])
    error = sender.finish(status=1).err
    assert re.search(f'"{here}/a": .*changed', error) and "sent 1 of 2" in error
    assert names(arrivals(bob, alice)) == ["b"]


def test_a_folder_is_sent_again_by_itself_when_the_receiver_restarts(alice, friend, here):
    alice.host.slow_down("16mbit")
    write(here / "a", os.urandom(12 << 20))
    sender = alice.spawn_peerctl("send-file", "bob", here)
    wait_until(lambda: transfer_in(friend, "running")["done"] > 1 << 20, "some of it has arrived")
    friend.restart()
    alice.host.speed_up()
    sender.finish()
    assert snapshot(arrivals(friend, alice) / "here") == snapshot(here) and len(friend.inbox()) == 1


def test_a_folder_queued_for_a_group_reaches_the_member_that_was_off(lab, alice, here):
    kiosks = [lab.daemon(name, group="kiosks") for name in ["bob", "carol", "dave"]]
    for kiosk in kiosks:
        alice.trust(kiosk)
        kiosk.trust(alice)
        wait_until(
            lambda: alice.is_connected(kiosk) and alice.peer(kiosk)["groups"], "alice knows its groups"
        )
    kiosks[2].stop()
    slide = write(here / "slides/1.png", os.urandom(1 << 20))
    sent = snapshot(here)

    result = alice.peerctl("send-file", "--group", "kiosks", "--queue", "--json", here).json
    assert sorted((each["name"], each["status"]) for each in result["results"]) == [
        (kiosk.name, "queued") for kiosk in kiosks
    ]
    slide.unlink()
    wait_until(lambda: kiosks[0].inbox() and kiosks[1].inbox(), "those that are on have it")
    assert re.search(r"dave .* here/ .* queued", alice.peerctl("transfers").out)
    alice.restart()
    kiosks[2].start()
    wait_until(kiosks[2].inbox, "dave has it")
    wait_until(
        lambda: all(t["state"] == "finished" for t in alice.call("transfer.list")["transfers"]), "all ends"
    )
    for kiosk in kiosks:
        assert [message["file"] for message in kiosk.inbox()] == [str(arrivals(kiosk, alice) / "here")]
        assert snapshot(arrivals(kiosk, alice) / "here") == sent


def test_a_queued_file_can_be_cancelled(alice, friend, here):
    alice.trust(friend)
    friend.stop()
    first = alice.peerctl("send-file", "bob", "--queue", "--json", write(here / "first")).json
    alice.peerctl("send-file", "bob", "--queue", write(here / "second"))
    alice.peerctl("cancel", first["id"])
    friend.start()
    wait_until(friend.inbox, "bob has a file")
    assert names(arrivals(friend, alice)) == ["second"]


def test_all_with_trusted_leaves_guests_out(lab, alice, friend, here):
    carol, guest = lab.daemon("carol"), lab.daemon("guest")
    alice.wait_connected(carol, guest)
    for peer in [friend, carol]:
        alice.trust(peer)
        peer.trust(alice)
    write(here / "a", os.urandom(500_000))
    alice.peerctl("send-file", "--all", "--trusted", here / "a", here)
    for peer in [friend, carol]:
        assert snapshot(arrivals(peer, alice))[1] == {"a": snapshot(here / "a"), "here": snapshot(here)}
    assert guest.call("transfer.list")["transfers"] == []
