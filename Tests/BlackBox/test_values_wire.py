"""Records that the tests sign, and spoil, as docs/internals/wire-protocol.md describes them."""

import struct

import pytest

from harness import frames, wait_until
from harness.identity import Identity
from harness.records import RECORDS, parcel, record
from harness.usage import cpu_seconds
from harness.values import known, put, wait_known
from harness.wire import WirePeer

LASTING_VALUES = 10


class Giver:
    """A trusted peer with a channel of lasting values, which heeds its credit."""

    def __init__(self, lab, daemon):
        self.peer = WirePeer(lab)
        self.identity = self.peer.identity
        daemon.trust(self.peer)
        self.link = self.peer.connect(daemon)
        self.link.write(frames.open_channel(self.link.channel, LASTING_VALUES))
        self.credit = frames.FIRST_CREDIT

    def write(self, data):
        while data:
            while not self.credit:
                self.credit += int.from_bytes(self.link.expect(frames.CREDIT)[4:])
            piece, data = data[: self.credit], data[self.credit :]
            self.link.write(frames.data(self.link.channel, piece))
            self.credit -= len(piece)


@pytest.fixture
def giver(lab, alice):
    return Giver(lab, alice)


def test_only_records_that_their_writer_signed_and_that_are_news_are_taken(alice, giver):
    own, third = giver.identity, Identity()
    giver.write(parcel(own, record(own, "config", b"new", version=2)))
    spoilt = [
        record(own, "config", b"replayed"),
        record(own, "config", b"forged", version=3, signer=third),
        record(own, "config", b"changed", version=4)[:-1] + b"!",
        record(own, "large", bytes(65537)),
        record(own, "a/*", b"bad key"),
        record(own, "config", b"bad version", version=2**53),
        b"",
    ]
    giver.write(parcel(own, *spoilt))
    giver.write(parcel(third, record(third, "config", b"passed on by a peer that is trusted by its ID")))
    giver.write(parcel(own, record(own, "last", b"good")))

    wait_known(alice, {("wire", "config"): "new", ("wire", "last"): "good"})
    assert "that their writer did not sign" in alice.process.err


def test_a_flood_of_forgeries_is_slowed_down(alice, giver):
    forged = parcel(giver.identity, *[record(giver.identity, "config", b"x", signer=Identity())] * 100)
    before = cpu_seconds(alice.process)

    for _ in range(15):
        giver.write(forged)

    put(alice, "status", "well")
    assert known(alice) == {("alice", "status"): "well"}
    assert alice.process.err.count("did not sign") <= 4
    assert cpu_seconds(alice.process) - before < 0.5


def test_a_message_past_the_limit_costs_only_its_channel(alice, giver):
    giver.write(struct.pack("!BI", RECORDS, 2**31))

    assert frames.parse_reason(giver.link.expect(frames.ABORT)[4:]) == "protocol_error"
    giver.link.sync()


def test_doctor_names_a_peer_that_is_left_out(alice, giver):
    wait_until(lambda: alice.is_connected(giver.peer), "it is connected")
    assert "old_release" not in alice.findings()

    put(alice, "config", "1")

    assert "wire" in alice.findings()["old_release"]["cause"]
