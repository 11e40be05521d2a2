"""file.send from a script: descriptors, raw bytes, other programs' archives, and small disks."""

import json
import os
import socket
import subprocess
import tarfile
from contextlib import suppress

import pytest

from harness import CallError, wait_until
from harness.disks import on_small_disk
from harness.messaging import KIB, MIB, befriend, outcomes
from harness.streams import as_raw_bytes, noise, raw_call
from harness.transfers import (
    Sending,
    archive,
    entry,
    received,
    submit,
    transfers,
    unfinished,
    wait_no_partials,
)
from harness.trees import arrivals, named, names, snapshot, transfer_in, write


@pytest.fixture
def friend(alice, bob):
    befriend(alice, bob)
    return bob


def from_socket(daemon, **params):
    """Returns the send, and the socket that feeds it."""
    ours, theirs = socket.socketpair()
    ours.settimeout(20)
    with theirs:
        return Sending(daemon, theirs, **params), ours


def last_reply(control):
    with control:
        return control.raw_reply()


def test_archives_of_gnu_tar_and_python_arrive_exactly(lab, alice, friend):
    def tree(name, long_names, time_ns):
        root = lab.directory / name
        for size in [0, 511, 512, 513, MIB + 1]:
            write(root / f"sizes/{size}", noise(size), time_ns=time_ns)
        for path in [b"caf\xe9\n", *long_names]:
            write(named(root, path), mode=0o755, time_ns=time_ns)
        (root / "empty").mkdir()
        for folder, _, _ in os.walk(root):
            os.utime(folder, ns=(time_ns, time_ns))
        return root

    split, long = b"d" * 90 + b"/" + b"f" * 90, b"/".join([b"n" * 255] * 3)
    roots = {
        "v7": tree("v7", [], 10**18),
        "ustar": tree("ustar", [split], 10**18),
        "gnu": tree("gnu", [split, long], -(10**18)),
        "pax": tree("pax", [split, long], 10**18 + 250_000_000),
    }
    made = {}
    for format, root in [*roots.items(), ("oldgnu", roots["gnu"])]:
        path = lab.directory / f"tar-{format}"
        subprocess.run(["tar", "-c", f"--format={format}", "-f", path, "-C", root, "."], check=True)
        made[path] = root
    for format in ["ustar", "gnu", "pax"]:
        path = lab.directory / f"python-{format}"
        with tarfile.open(path, "w", format=getattr(tarfile, f"{format.upper()}_FORMAT")) as tar:
            tar.add(roots[format], ".")
        made[path] = roots[format]

    for path, root in made.items():
        assert Sending(alice, path, to="bob", name=path.name, folder=True).outcome() == "delivered", path.name
        assert snapshot(arrivals(friend, alice) / path.name) == snapshot(root), path.name


@pytest.mark.parametrize("format", ["gnu", "pax"])
def test_a_sparse_entry_is_refused_rather_than_unpacked_wrongly(lab, alice, friend, format):
    os.truncate(write(lab.directory / "tree/holes"), MIB)
    path = lab.directory / "archive"
    subprocess.run(
        ["tar", "-cS", f"--format={format}", "-f", path, "-C", lab.directory / "tree", "."], check=True
    )

    assert Sending(alice, path, to="bob", folder=True).outcome() == "invalid_archive"


def test_raw_bytes_arrive_with_a_size_or_up_to_a_half_close(alice, friend):
    for size in [0, 5, 3 * MIB]:
        for stated in [{"size": size}, {}]:
            name = f"{size} {len(stated)}"
            first, control = raw_call(alice, "file.send", to="bob", name=name, **stated)
            control.socket.sendall(noise(size))
            if not stated:
                control.socket.shutdown(socket.SHUT_WR)
            result = last_reply(control)["result"]
            assert (result["id"], outcomes(result)) == (first["id"], [("bob", "delivered")])
            assert (arrivals(friend, alice) / name).read_bytes() == noise(size)


def test_raw_bytes_may_come_with_their_request(alice, friend):
    control = alice.control()
    request = {"id": 1, "method": "file.send", "params": {"to": "bob", "name": "file", "size": 6}}
    control.write(json.dumps(request).encode() + b"\na\n{}\nb")

    assert "results" not in control.result(1)
    assert outcomes(control.result(1)) == [("bob", "delivered")]
    assert (arrivals(friend, alice) / "file").read_bytes() == b"a\n{}\nb"


def test_raw_bytes_that_end_early_fail(alice, friend):
    _, control = raw_call(alice, "file.send", to="bob", name="file", size=10)
    control.socket.sendall(b"short")
    control.socket.shutdown(socket.SHUT_WR)

    assert last_reply(control)["error"]["data"]["name"] == "source_changed"
    wait_no_partials(friend)
    assert friend.inbox() == []


def test_a_raw_client_that_dies_does_not_pass_for_the_end_of_its_file(alice, friend):
    _, connection = as_raw_bytes(alice, "file.send", to="bob", name="file")
    connection.sendall(b"the first half")
    transfer_in(friend, "running")
    connection.close()

    wait_until(lambda: not unfinished(friend), "the transfer ends")
    assert [each["error"]["name"] for each in transfers(friend, "failed")] == ["cancelled"]
    assert friend.inbox() == []


def test_a_raw_client_that_leaves_withdraws_its_offer(alice, bob):
    _, connection = as_raw_bytes(alice, "file.send", to="bob", name="file", size=1)
    wait_until(bob.pending, "it is offered")
    connection.close()

    wait_until(lambda: not bob.pending(), "it is withdrawn")


@pytest.mark.parametrize("is_confirmed", [True, False])
def test_with_confirm_an_end_counts_only_after_file_end(alice, friend, is_confirmed):
    sending, feed = from_socket(alice, to="bob", confirm=True)
    with feed:
        feed.sendall(b"bytes")
    wait_until(lambda: [each for each in unfinished(friend) if each["done"] == 5], "the bytes are there")

    if is_confirmed:
        sending.control.call("file.end")
        assert sending.outcome() == "delivered"
    else:
        sending.control.socket.close()
        transfer_in(friend, "failed")
    assert names(arrivals(friend, alice)) == ["file"] * is_confirmed


def test_bad_parameters_and_descriptors_are_refused(lab, alice, friend):
    source = write(lab.directory / "source")
    for params in [{"name": ".."}, {"name": "a/b"}, {"name": "a\0"}, {"ttl": 1}, {"mtime": 1e300}]:
        assert Sending(alice, source, to="bob", **params).outcome() == "invalid_params", params
    assert Sending(alice, lab.directory, to="bob").outcome() == "invalid_params"
    assert alice.refusal("file.send", to="bob", name="file", size=-1).name == "invalid_params"
    assert alice.refusal("file.send", to="bob", name="file", descriptor=True).name == "invalid_params"
    assert alice.refusal("file.remove", **{"from": friend.id}, name="..").name == "invalid_params"


def test_two_peers_send_one_name_at_once(lab, alice, friend):
    carol = lab.daemon("carol")
    befriend(carol, friend)
    contents = {sender: [os.urandom(MIB) for _ in range(3)] for sender in [alice, carol]}
    # With one name, size and time, they all have the same token too.
    sendings = [
        Sending(sender, write(lab.directory / f"{sender.name}{index}", content), to="bob", name="a.txt")
        for sender in contents
        for index, content in enumerate(contents[sender])
    ]

    assert [each.outcome() for each in sendings] == ["delivered"] * 6
    for sender, sent in contents.items():
        assert names(arrivals(friend, sender)) == ["a (2).txt", "a (3).txt", "a.txt"]
        assert {path.read_bytes() for path in arrivals(friend, sender).iterdir()} == set(sent)


def test_more_files_than_the_receiver_takes_at_once_all_arrive(lab, alice, friend):
    source = write(lab.directory / "source")
    sendings = [Sending(alice, source, to="bob", name=str(number)) for number in range(100)]

    assert [each.outcome() for each in sendings] == ["delivered"] * 100
    assert len(names(arrivals(friend, alice))) == len(friend.inbox()) == 100


@pytest.mark.parametrize("is_folder", [False, True])
def test_a_file_that_a_full_inbox_cannot_announce_does_not_appear(lab, alice, is_folder):
    bob = lab.daemon("bob", inbox_size="256K")
    befriend(alice, bob)
    bob.subscribe(cursor="slow", types=["warning"])
    for size in [60_000, 6000, 600, 0]:
        with pytest.raises(CallError, match="peer_full"):
            for _ in range(100):
                alice.send(bob, "x" * size)
    source = write(lab.directory / "source", archive(entry("inner")))

    assert Sending(alice, source, to="bob", folder=is_folder).outcome() == "peer_full"
    assert bob.call("file.list")["files"] == []
    bob.call("cursor.delete", name="slow")
    assert Sending(alice, source, to="bob", folder=is_folder).outcome() == "delivered"
    assert names(arrivals(bob, alice)) == ["file"]
    wait_no_partials(bob)


@pytest.fixture
def cramped(lab, alice):
    """bob, whose state and files share a disk of 20 MiB."""
    bob = on_small_disk(lab, "bob", "20m")
    befriend(alice, bob)
    return bob


def test_too_little_space_is_refused_before_any_byte_is_sent(lab, alice, cramped):
    file = write(lab.directory / "file", bytes(19 * MIB + 1))
    folder = write(lab.directory / "folder", archive(entry("file", bytes(29 * MIB))))

    assert Sending(alice, file, to="bob").outcome() == "no_space"
    assert Sending(alice, folder, to="bob", folder=True).outcome() == "no_space"
    assert [each["done"] for each in transfers(alice, "failed")] == [0, 0]
    assert Sending(alice, write(lab.directory / "less", bytes(10 * MIB)), to="bob").outcome() == "delivered"


def test_a_folder_that_nearly_fits_is_refused_by_its_first_files(lab, alice, cramped):
    entries = (entry(str(number), os.urandom(MIB)) for number in range(24))
    folder = write(lab.directory / "folder", archive(*entries))

    assert Sending(alice, folder, to="bob", folder=True).outcome() == "no_space"
    assert [each["done"] < 8 * MIB for each in transfers(cramped, "failed")] == [True]


@pytest.mark.parametrize(("count", "size"), [(4000, 4 * KIB), (1, 16 * MIB)])
def test_a_folder_needs_no_more_room_than_its_files_take(lab, alice, cramped, count, size):
    folder = lab.directory / "folder"
    for number in range(count):
        write(folder / str(number), os.urandom(size), time_ns=10**18 + 1)

    alice.peerctl("send-file", "bob", folder)

    assert snapshot(received(cramped) / alice.id / "folder") == snapshot(folder)


@pytest.mark.parametrize("cause", ["no stated size", "another writer", "unpacking"])
def test_a_disk_that_fills_on_the_way_leaves_the_inbox_working(lab, alice, cramped, cause):
    content, params = {
        "no stated size": (bytes(30 * MIB), {}),
        "another writer": (bytes(15 * MIB), {"size": 15 * MIB}),
        "unpacking": (archive(entry("file", bytes(22 * MIB))), {"folder": True}),
    }[cause]
    sending, feed = from_socket(alice, to="bob", **params)
    transfer_in(cramped, "running")
    if cause == "another writer":
        write(cramped.host.path(cramped.state / "filler"), bytes(10 * MIB))
    with feed, suppress(ConnectionError):
        feed.sendall(content)

    assert sending.outcome() == "no_space"
    alice.send(cramped, "still here")
    assert Sending(alice, write(lab.directory / "small"), to="bob", name="small").outcome() == "delivered"
    assert cramped.bodies() == [b"still here", b"small"]
    assert names(received(cramped) / alice.id) == ["small"]
    wait_no_partials(cramped)


def test_a_spool_without_room_refuses_and_keeps_nothing(lab, alice, cramped):
    assert (
        Sending(cramped, write(lab.directory / "file", bytes(20 * MIB)), to="alice", queue=True).outcome()
        == "no_space"
    )
    sending, feed = from_socket(cramped, to="alice", queue=True)
    with feed, suppress(ConnectionError):
        feed.sendall(bytes(30 * MIB))

    assert sending.outcome() == "no_space"
    wait_until(lambda: not names(cramped.host.path(cramped.state / "spool")), "the spool is empty")
    assert unfinished(cramped) == []


def test_no_descriptor_outlives_its_transfer(lab, alice, friend):
    source, tree = (
        write(lab.directory / "source", noise(MIB)),
        write(lab.directory / "tree", archive(entry("a/b"))),
    )
    stays = alice.control()

    def descriptors():
        return [len(os.listdir(f"/proc/{each.process.pid}/fd")) for each in [alice, friend]]

    def every_kind():
        for path, params in [
            (source, {}),
            (source, {"queue": True}),
            (source, {"name": ".."}),
            (source, {"folder": True}),
            (tree, {"folder": True}),
            (source, {"to": "nobody", "timeout": 0.05}),
        ]:
            stays.reply(submit(stays, path, **{"to": "bob", "name": "file", **params}))
        for params in [{"to": "bob"}, {"all": True}]:
            sending, feed = from_socket(alice, **params)
            feed.close()
            assert sending.outcome() == "delivered"
        wait_until(lambda: not unfinished(alice), "the queue is empty")
        for canceller in [alice, friend]:
            sending, feed = from_socket(alice, to="bob", confirm=True)
            transfer_in(friend, "running")
            canceller.call("transfer.cancel", id=transfer_in(canceller, "running")["id"])
            with feed:
                assert (sending.outcome(), feed.recv(1)) == ("cancelled", b"")
            wait_until(lambda: not unfinished(friend), "bob has ended it")
        assert "result" in last_reply(raw_call(alice, "file.send", to="bob", name="raw", size=0)[1])

    # The first round starts the threads, which keep some.
    every_kind()
    before = descriptors()
    for _ in range(5):
        every_kind()
    wait_until(
        lambda: all(now <= then for now, then in zip(descriptors(), before, strict=True)), "all are closed"
    )
