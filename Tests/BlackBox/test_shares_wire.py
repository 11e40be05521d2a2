"""A publisher that the tests play, as docs/internals/wire-protocol.md describes it."""

import os
import struct
import subprocess
from hashlib import sha256

import pytest

from harness import frames, wait_until
from harness.records import parcel, record
from harness.shares import slides
from harness.wire import WirePeer

LASTING_VALUES, BLOCKS = 10, 14
HAS_ALL, WANT, BLOCK = 1, 3, 4
FOLDER, FILE, LINK = 0, 1, 3
CONTENT = b"content"


def listing(block):
    return len(block).to_bytes(4) + sha256(block).digest()


def entry(kind, depth, name, target=b""):
    rest = {FOLDER: b"", FILE: (1).to_bytes(4) + listing(CONTENT), LINK: len(target).to_bytes(2) + target}
    return bytes([kind, depth, len(name)]) + name + bytes(12) + rest[kind]


def message(type, payload=b""):
    return struct.pack("!BI", type, len(payload)) + payload


class Publisher:
    def __init__(self, lab, daemon, entries):
        peer = WirePeer(lab)
        daemon.trust(peer)
        self.link = peer.dial(daemon)
        self.link.greet(extra=[(3, "shares")])
        self.link.choose()
        manifest = b"\1" + b"".join(entries)
        files = sum(each[0] == FILE for each in entries)
        self.blocks = [listing(manifest), manifest] + [CONTENT] * files
        version = frames.fields(
            (1, listing(self.blocks[0])), (2, len(self.blocks)), (3, files), (4, files * len(CONTENT))
        )
        value = parcel(peer.identity, record(peer.identity, "*share/slides", version))
        self.link.write(
            frames.open_channel(self.link.channel, LASTING_VALUES), frames.data(self.link.channel, value)
        )
        wait_until(lambda: daemon.call("share.list")["shares"], "the daemon knows of it")

    def serve(self, last, spoil=lambda number, block: b"\0" + block):
        """Answers until it has given the block numbered `last`."""
        while (opening := self.link.expect(frames.OPEN))[4:6] != BLOCKS.to_bytes(2):
            pass
        channel = int.from_bytes(opening[:4])
        self.link.write(frames.data(channel, message(HAS_ALL)))
        for number in range(last + 1):
            while not (payload := self.link.expect(frames.DATA)).startswith(opening[:4]):
                pass
            assert payload[4:] == message(WANT, number.to_bytes(4))
            self.link.write(
                frames.data(channel, message(BLOCK, number.to_bytes(4) + spoil(number, self.blocks[number])))
            )


def test_the_page_is_enough_to_publish(lab, alice):
    publisher = Publisher(
        lab, alice, [entry(FOLDER, 1, b"a"), entry(FILE, 2, b"b"), entry(LINK, 2, b"c", b"../a/b")]
    )
    mirroring = alice.spawn_peerctl("mirror", "slides", lab.directory / "copy")
    publisher.serve(last=2)
    mirroring.finish()
    assert (lab.directory / "copy/a/c").read_bytes() == CONTENT


@pytest.mark.parametrize(
    ("entries", "cause"),
    [
        ([entry(FOLDER, 1, b".."), entry(FILE, 2, b"x")], "not a file name"),
        ([entry(FILE, 1, b"../x")], "not a file name"),
        ([entry(FILE, 1, b"/tmp/x")], "not a file name"),
        ([entry(LINK, 1, b"a", b"..")], "leads out"),
        ([entry(LINK, 1, b"a", b"/etc")], "leads out"),
        ([entry(LINK, 1, b"a", b"."), entry(LINK, 1, b"b", b"a/..")], "leads out"),
        ([entry(FOLDER, 1, b"a"), entry(LINK, 1, b"b", b"a"), entry(FILE, 2, b"x")], "not in a folder"),
        ([entry(LINK, 1, b"a", b"."), entry(FILE, 1, b"a")], "listed twice"),
        ([entry(FILE, 3, b"x")], "in no folder"),
        ([entry(FOLDER, 1, b"a")[:-1]], "cut short"),
    ],
)
def test_a_bad_manifest_writes_nothing(lab, alice, entries, cause):
    publisher = Publisher(lab, alice, entries)
    (lab.directory / "srv").mkdir()
    mirroring = alice.spawn_peerctl("mirror", "slides", lab.directory / "srv/copy")

    publisher.serve(last=1)

    assert cause in mirroring.finish(status=1).err
    assert os.listdir(lab.directory / "srv") == []


def test_a_block_that_unpacks_to_more_than_it_says_is_refused(lab, alice):
    bomb = subprocess.run(
        ["zstd", "--stdout"], input=CONTENT + bytes(100 << 20), capture_output=True, check=True
    ).stdout
    publisher = Publisher(lab, alice, [entry(FILE, 1, b"a")])
    mirroring = alice.spawn_peerctl("mirror", "slides", lab.directory / "copy", "--timeout=1")

    publisher.serve(last=2, spoil=lambda number, block: b"\1" + bomb if number == 2 else b"\0" + block)

    assert "sent wrong blocks" in mirroring.finish(status=5).err
    assert alice.peak_memory() < 50 << 20 and not (lab.directory / "copy").exists()


@pytest.mark.parametrize(("rule", "reason"), [("read other", "not_allowed"), (None, "not_trusted")])
def test_blocks_go_only_to_those_who_may_read(lab, rule, reason):
    peer = WirePeer(lab)
    alice = lab.daemon("alice", **({"allow": f"peer:{peer.id} {rule}", "trust": peer.id} if rule else {}))
    alice.peerctl("share", "slides", slides(lab.directory / "source", 1))
    link = peer.connect(alice)

    link.write(frames.open_channel(link.channel, BLOCKS, frames.fields((1, "slides"), (2, bytes(32)))))

    assert frames.parse_reason(link.expect(frames.ABORT)[4:]) == reason
