"""State that another release has left, and peers of a later one. kept_states/make.py makes the archives."""

import socket
import sqlite3
import struct
import subprocess
from contextlib import closing
from pathlib import Path

import pytest
from cryptography.hazmat.primitives.serialization import load_pem_private_key

from harness import body_of, frames, mdns, wait_until
from harness.frames import frame
from harness.identity import id_of
from harness.messaging import outbox, wait_drained
from harness.transfers import Sending, WireSender, unfinished
from harness.trees import arrivals, names, write
from harness.waiting import PATIENCE
from harness.wire import WirePeer

KEPT = Path(__file__).with_name("kept_states")
NEW_FIELD = (99, b"\xff" * 20)


def query(daemon, sql):
    with closing(sqlite3.connect(daemon.state / "peerd.db")) as database:
        return database.execute(sql).fetchall()


def restore(lab, archive, name):
    subprocess.run(["tar", "-xf", archive, "--no-same-owner", "-C", lab.directory, name], check=True)
    key = load_pem_private_key((lab.directory / name / "identity.pem").read_bytes(), None)
    daemon = lab.daemon(name, state_directory=lab.directory / name)
    assert daemon.id == id_of(key.public_key())
    return daemon


@pytest.mark.parametrize("archive", sorted(KEPT.glob("*.tar.xz")), ids=lambda path: path.name)
def test_a_kept_state_directory_opens_whole_and_its_queues_are_delivered(lab, archive):
    alice = restore(lab, archive, "alice")

    assert (alice.status()["name"], alice.status()["groups"]) == ("Alice Renamed", ["staff"])
    assert alice.call("daemon.info")["info"] == {"room": "lab"}
    known = alice.peers(all=True)
    assert [(each["name"], each["trusted"], each["blocked"], each["groups"]) for each in known] == [
        ("blocked", False, True, []),
        ("bob", True, False, ["kiosks"]),
        ("guest", False, False, []),
    ]
    assert all(each["last_seen"] and each["addresses"] for each in known)
    inbox = alice.inbox()
    assert [(each["seq"], each["name"], each["trusted"], each["topic"], body_of(each)) for each in inbox] == [
        (1, "bob", True, "news", b"read"),
        (2, "bob", True, "news", b"unread"),
        (3, "guest", False, "", b"\0\xff"),
        (4, "bob", True, "", b"received.txt"),
    ]
    [cursor], [file] = alice.call("cursor.list")["cursors"], alice.call("file.list")["files"]
    assert (cursor["name"], cursor["seq"], cursor["behind"], cursor["topics"]) == ("reader", 1, 1, ["news"])
    assert Path(file["file"]).read_bytes() == b"received bytes"
    assert [(each["key"], each["ttl"] is None) for each in outbox(alice)] == [("first", True), (None, False)]
    assert [each["name"] for each in unfinished(alice)] == ["queued.txt"]
    values = {each["name"]: each["body"] for each in alice.call("value.list")["values"]}
    assert values == ({} if archive.name == "format-1.tar.xz" else {"Alice Renamed": "hers", "bob": "his"})
    alice.wait_connected(lab.daemon("guest"))
    assert alice.refusal("message.send", to="guest", body="", timeout=0.1).name == "peer_key_changed"

    bob = restore(lab, archive, "bob")
    wait_drained(alice)
    wait_until(lambda: not unfinished(alice) and not names(alice.state / "spool"), "the file has gone")
    assert [(each["topic"], each["body"]) for each in bob.inbox() if "file" not in each] == [
        ("orders", "queued"),
        ("", "queued with a time to live"),
    ]
    assert (arrivals(bob, alice) / "queued.txt").read_bytes() == b"queued bytes"
    bob.send(alice, "a repeat", key="once")
    bob.send(alice, "new")
    assert [(each["seq"], each["body"]) for each in alice.inbox(after=4)] == [(5, "new")]

    # A migration that was edited, and not appended, would leave the two apart.
    layout = "SELECT name, sql FROM sqlite_schema ORDER BY name"
    fresh = lab.daemon("fresh", alice.host, port=0)
    assert query(alice, layout) == query(fresh, layout)


def test_the_current_format_has_a_kept_state_directory(alice):
    [[version]] = query(alice, "PRAGMA user_version")
    assert (KEPT / f"format-{version}.tar.xz").exists(), "run kept_states/make.py"


def test_a_newer_state_directory_is_refused_untouched(lab):
    alice = restore(lab, KEPT / "format-1.tar.xz", "alice")
    alice.stop()
    query(alice, "PRAGMA user_version = 1000")
    # A later release may not list its queued files where this one would look.
    write(alice.state / "spool/0123456789abcdef-1")
    before = {path: path.read_bytes() for path in alice.state.rglob("*") if path.is_file()}

    error = alice.host.run(*alice.command(), status=1).err

    assert "newer peerd" in error and "format 1000" in error
    assert {path: path.read_bytes() for path in before} == before


@pytest.mark.parametrize("leader", [True, False])
def test_a_later_peer_is_found_dialled_and_understood(lab, alice, leader):
    later = WirePeer(lab, "later", versus=alice, leader=leader)
    alice.trust(later)
    with later.host.network():
        later.listener = lab.enter_context(socket.create_server(("", 0)))
    later.listener.settimeout(PATIENCE)
    port = later.listener.getsockname()[1]
    records = mdns.advertisement(later.id, ["_v=9", "_n=later", "_new=1"], later.host.link.ipv4, port)
    mdns.multicast(later.host, mdns.response([*records, mdns.record(f"{later.id}.local", 65280, b"new")]))
    link = later.accept()
    link.write(frame(100, b"before the hello"))
    link.greet(versions=(1, 9), extra=[(3, "teleport"), (3, "x" * 200), NEW_FIELD])
    link.write(frame(101, bytes(frames.MAX_PAYLOAD)))
    link.choose()

    profile = frames.fields((16, "renamed"), NEW_FIELD, (18, "_new=1"), (18, "room=lab"))
    link.write(frame(frames.PROFILE, profile), frame(frames.PING, bytes(8) + b"more"))
    link.write(frame(frames.ACK, frames.u64(0) + b"more"), frame(frames.PAIRING, b"\x63more"))
    link.write(frame(frames.INVITATION, frames.fields(NEW_FIELD)), frame(200, b"numbered"))
    header = frames.fields(NEW_FIELD, (1, "topic"))
    message = frames.u64(1, 1, 1) + struct.pack("!HI", len(header), 2) + header + b"hi"
    link.write(frame(frames.OPEN, struct.pack("!IH", link.channel, 1) + frames.fields(NEW_FIELD)))
    link.write(frames.data(link.channel, message))
    assert link.receipts(1) == (1, "")
    [stored] = alice.inbox()
    assert (stored["name"], stored["topic"], stored["body"]) == ("renamed", "topic", "hi")
    assert alice.peer(later)["info"] == {"room": "lab"}

    link.channel += 2
    link.write(frames.open_channel(link.channel, kind=999), frames.data(link.channel, b"new"))
    assert frames.parse_reason(link.expect(frames.ABORT)[4:]) == "unsupported"
    link.channel += 2
    assert WireSender(link).send("file", b"content", extra=[NEW_FIELD]) == "done"


def test_an_unknown_numbered_frame_is_counted_for_resuming(lab, alice):
    later = WirePeer(lab)
    first = later.connect(alice)
    first.write(frame(100, b"of the link"), frame(200, b"of the session"), frame(255))
    first.sync()
    first.reset()

    second = later.dial(alice)
    second.greet()
    assert second.choose(held=first.session, received=first.received) == 2


def test_a_later_peers_new_answers_fail_only_what_they_answer(lab, alice, contract):
    contract.invented_errors.add("over_quota")
    later, control = WirePeer(lab), alice.control()
    link = later.connect(alice)

    sending = Sending(alice, write(lab.directory / "source"), to=later.id)
    channel = link.expect(frames.OPEN)[:4]
    link.write(frame(frames.DATA, channel + struct.pack("!BQ", 99, 0) + struct.pack("!BQ", 3, 0)))
    assert sending.outcome() == "delivered"

    send = control.submit("message.send", to=later.id, body="hi")
    channel = link.expect(frames.OPEN)[:4]
    link.write(frame(frames.DATA, channel + bytes(4) + b"\x0aover_quota"))
    assert "over_quota" in control.reply(send)["error"]["message"]
    link.sync()
    assert alice.is_connected(later)
