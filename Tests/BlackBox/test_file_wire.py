"""Files from and to a peer written from the protocol's description, honest or not."""

import os
import struct
import tarfile

import pytest

from harness import frames
from harness.transfers import (
    Sending,
    WireSender,
    archive,
    chunks,
    entry,
    received,
    transfers,
    wait_no_partials,
)
from harness.trees import named, names, write
from harness.waiting import wait_until
from harness.wire import WirePeer


@pytest.fixture
def wire(lab):
    return WirePeer(lab)


@pytest.fixture
def sender(alice, wire):
    alice.trust(wire)
    return WireSender(wire.connect(alice))


@pytest.fixture
def outside(lab):
    """A file that bad names aim at. The test fails if its folder changes."""
    victim = write(lab.directory / "outside/victim", b"mine")
    yield victim
    assert (names(victim.parent), victim.read_bytes(), victim.stat().st_nlink) == (["victim"], b"mine", 1)


def assert_nothing_arrived(daemon):
    wait_no_partials(daemon)
    assert set(names(received(daemon))) <= {".partial"}
    assert daemon.inbox() == []


def test_another_implementation_can_deliver_a_file_once(alice, wire, sender):
    details = [(6, 2**64 - 5), (7, 250), (8, 1), (9, "backup")]
    for _ in range(2):
        assert sender.send("tool", b"content", number=10**9, extra=details) == "done"

    path = alice.state / "received" / wire.id / "tool"
    assert (names(path.parent), path.read_bytes()) == (["tool"], b"content")
    assert (path.stat().st_mtime_ns, path.stat().st_mode & 0o7777) == (-5 * 10**9 + 250, 0o750)
    assert [(each["file"], each["topic"]) for each in alice.inbox()] == [(str(path), "backup")]


def test_a_repeat_drops_the_archive_that_a_crash_left(alice, wire, sender):
    tree = archive(entry("inner"))
    assert sender.send("tree", tree, folder=True, number=10**9) == "done"
    wait_no_partials(alice)
    write(received(alice) / f".partial/{wire.id}-{10**9:016x}", tree)

    assert sender.offer("tree", len(tree), folder=True, number=10**9) == "done"
    wait_no_partials(alice)


def test_a_name_that_is_not_one_component_is_refused(alice, sender, outside):
    bad = ["", ".", "..", "../x", "../../../outside/new", str(outside), "/", "a/b", "a/", "a\0b", "n" * 256]
    for name in bad:
        for folder in [False, True]:
            assert sender.send(name, archive(entry("x")), folder=folder) == "protocol_error", name
    assert_nothing_arrived(alice)


def test_escapes_in_names_are_kept_on_disk_and_never_shown_raw(alice, wire):
    alice.restart(log_level="debug")
    sender, name = WireSender(wire.connect(alice)), "\x1b]0;x\x07\x9b2J\r\nforged".encode() + b"\xff"
    assert sender.offer(name, 1) == "offered"
    shown = alice.peerctl("pending").out
    alice.trust(wire)
    assert sender.answer() == 0
    sender.write(chunks(b"x"))
    assert sender.answer() == "done"
    assert sender.send("tree", archive(entry("../\x1b[2Jforged")), folder=True) == "invalid_archive"

    assert named(received(alice) / wire.id, name).read_bytes() == b"x"
    for text in [shown, alice.peerctl("transfers").out, alice.peerctl("inbox").out, alice.process.err]:
        assert "forged" in text
        assert not any(raw in text for raw in ["\x1b", "\x07", "\x9b", "\r", "\nforged"])


def test_a_bad_archive_leaves_nothing(alice, sender, outside):
    good, whole = entry("good", b"x"), archive(entry("good", b"x"), entry("next", bytes(range(250)) * 4))
    bad_entries = {
        "parent": [entry("../../../../outside/new")],
        "parent within": [entry("a/../../new")],
        "parent as a folder": [entry("..", type=tarfile.DIRTYPE)],
        "absolute": [entry(str(outside), b"theirs")],
        "long parent": [entry("./" * 100 + "../new")],
        "NUL": [entry("n" * 120 + "\0/new")],
        "the root as a file": [entry(".")],
        "long component": [entry("n" * 256)],
        "long path": [entry("/".join(["n" * 255] * 17))],
        "deep": [entry("d/" * 128 + "f")],
        "symbolic link": [entry("l", type=tarfile.SYMTYPE, linkname=str(outside.parent)), entry("l/new")],
        "hard link": [entry("l", type=tarfile.LNKTYPE, linkname=str(outside))],
        "character device": [entry("null", type=tarfile.CHRTYPE, devmajor=1, devminor=3)],
        "block device": [entry("disk", type=tarfile.BLKTYPE)],
        "pipe": [entry("pipe", type=tarfile.FIFOTYPE)],
        "twice": [good],
        "twice, spelled otherwise": [entry("././/good")],
        "a folder over a file": [entry("good", type=tarfile.DIRTYPE)],
        "a file over a folder": [entry("d/f"), entry("d")],
        "inside a file": [entry("good/inner")],
    }
    bad = {
        f"{what} in format {format}": archive(good, *entries, format=format)
        for what, entries in bad_entries.items()
        for format in [tarfile.PAX_FORMAT, tarfile.GNU_FORMAT]
    }
    for size in ["-1", "x", str(2**63 - 1), str(2**64)]:
        bad[f"size {size}"] = archive(good, entry("f", pax_headers={"size": size}))
    for length in [0, 100, 512, 513, 1024, 1536, 2000, 2560]:
        bad[f"cut at {length}"] = whole[:length]
    bad["a damaged header"] = whole[:1024] + b"N" + whole[1025:]
    bad["a header wiped out"] = whole[:1024] + bytes(512) + whole[1536:]
    bad["text"] = b"not an archive\n" * 100

    answers = {what: sender.send("tree", content, folder=True) for what, content in bad.items()}
    assert {what: answer for what, answer in answers.items() if answer != "invalid_archive"} == {}
    assert_nothing_arrived(alice)
    assert sender.send("tree", whole, folder=True) == "done"


def test_an_archive_sets_no_owner_and_no_special_mode(alice, wire, sender):
    tree = archive(
        entry("d", type=tarfile.DIRTYPE, mode=0o3777, uid=7),
        entry("d/run", mode=0o6777, uid=7, gid=7, pax_headers={"mtime": str(2**63 - 1)}),
        entry("d/shut", mode=0, pax_headers={"mtime": f"{-(2**63)}.5"}),
    )
    assert sender.send("tree", tree, folder=True) == "done"

    statuses = [(received(alice) / wire.id / "tree" / path).stat() for path in ["d", "d/run", "d/shut"]]
    assert [each.st_mode & 0o7777 for each in statuses] == [0o750, 0o750, 0o640]
    assert {(each.st_uid, each.st_gid) for each in statuses} == {(os.getuid(), os.getgid())}


def test_bytes_that_differ_from_the_offer_leave_nothing(alice, sender):
    for size, payload, end, reason in [
        (4, chunks(b"longer"), False, "protocol_error"),
        (0, chunks(b"x"), False, "protocol_error"),
        (9, chunks(b"shorter"), False, "checksum_mismatch"),
        (4, chunks(b"four", checksum=bytes(16)), False, "checksum_mismatch"),
        (None, chunks(b"four", checksum=bytes(16)), False, "checksum_mismatch"),
        (4, chunks(b"four")[:-1], True, "protocol_error"),
        (None, b"\xff\xff\xff\xffpart", True, "protocol_error"),
    ]:
        assert sender.offer("file", size) == 0
        sender.write(payload, end=end)
        assert sender.answer() == reason, payload
    assert_nothing_arrived(alice)


def test_extreme_numbers_in_an_offer_are_refused_or_clamped(alice, sender):
    for folder in [False, True]:
        assert sender.offer("file", 2**63 - 1, folder=folder) == "no_space"
        assert sender.offer("file", 2**64 - 1, folder=folder) == "protocol_error"
    assert_nothing_arrived(alice)
    for seconds in [2**63 - 1, 2**63]:
        assert sender.send("file", b"x", extra=[(6, seconds), (7, 2**63 - 1)]) == "done"


def test_an_offer_withdrawn_at_any_moment_leaves_nothing(alice, sender):
    for number in range(1, 200):
        channel = (sender.channel + 2 * number).to_bytes(4)
        header = frames.fields((1, 1), (2, number), (3, "file"), (5, 1), (10, number))
        sender.link.write(frames.frame(frames.OPEN, channel + b"\0\6" + header))
        for _ in range(number % 4):
            sender.link.sync()
        sender.link.write(frames.frame(frames.ABORT, channel + b"\x09cancelled"))
    sender.link.sync()
    assert alice.call("file.list")["files"] == []
    assert_nothing_arrived(alice)


def test_guests_offers_are_capped_for_each_and_in_all(lab, alice, wire):
    guests = [WireSender(WirePeer(lab, host=wire.host).connect(alice)) for _ in range(9)]
    for guest in guests[:8]:
        assert [guest.offer("file", 1) for _ in range(9)] == ["offered"] * 8 + ["busy"]
    assert guests[8].offer("file", 1) == "busy"
    assert len(alice.pending()) == 64 and not received(alice).exists()

    alice.call("pending.decline", id=alice.pending()[0]["id"])
    assert guests[8].offer("file", 1) == "offered"


def test_a_guests_bytes_wait_for_a_yes_that_covers_one_file(alice, wire):
    guest = WireSender(wire.connect(alice))
    assert guest.offer("first", 1) == "offered"
    guest.link.write(frames.data(guest.channel, chunks(b"more than was offered")))
    guest.link.sync()
    assert not received(alice).exists()

    alice.call("pending.accept", id=alice.pending()[0]["id"])
    guest.link.sync()
    assert guest.offer("second", 1) == "offered"
    alice.call("pending.decline", id=alice.pending()[0]["id"])
    assert guest.answer() == "declined"
    wait_until(lambda: len(transfers(alice, "failed")) == 2, "both transfers end")
    assert_nothing_arrived(alice)
    assert sorted(each["error"]["name"] for each in transfers(alice, "failed")) == [
        "declined",
        "protocol_error",
    ]


@pytest.mark.parametrize("trusted_at", ["first", "the offer"])
def test_a_file_that_stands_on_trust_stops_without_it(alice, wire, trusted_at):
    sender = WireSender(wire.connect(alice))
    if trusted_at == "first":
        alice.trust(wire)
        assert sender.offer("file", 2) == 0
    else:
        assert sender.offer("file", 2) == "offered"
        alice.trust(wire)
        assert sender.answer() == 0

    alice.call("peer.untrust", peer=wire.id)
    assert sender.answer() == "not_trusted"
    assert_nothing_arrived(alice)


@pytest.fixture
def upload(lab, alice, wire):
    """A send to the wire peer, its link, and a function that writes replies."""
    link = wire.connect(alice)
    alice.wait_connected(wire)
    sending = Sending(alice, write(lab.directory / "file", b"content"), to=wire.id, progress=True)
    channel = link.expect(frames.OPEN)[:4]

    def reply(*pairs):
        link.write(frames.frame(frames.DATA, channel + b"".join(struct.pack("!BQ", *each) for each in pairs)))

    return sending, link, reply


@pytest.mark.parametrize("start", [0, 3, 2**64 - 1])
def test_a_send_starts_where_it_is_told_and_succeeds_only_on_the_receipt(upload, start):
    sending, link, reply = upload
    reply((2, start))
    expected, stream = chunks(b"content"[start:], checksum=chunks(b"content")[-16:]), b""
    while len(stream) < len(expected):
        stream += link.expect(frames.DATA)[4:]
    assert stream == expected

    link.write(frames.frame(frames.ACK, frames.u64(link.received)))
    link.sync()
    sending.control.call("daemon.id")
    assert not sending.control.replies
    reply((3, 0))
    assert sending.outcome() == "delivered"


def test_a_recipient_cannot_flood_the_sender_with_events(upload):
    sending, link, reply = upload
    reply(*[(1, 7), (2, 0)] * 100)
    link.sync()
    for type in ["transfer.offered", "transfer.started"]:
        assert len(sending.control.events_so_far(type)) == 1
