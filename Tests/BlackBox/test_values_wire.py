"""Records that the tests sign, and spoil, as docs/wire-protocol.md describes them."""

import hashlib
import struct

import pytest
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from harness import frames, wait_until
from harness.identity import Identity, id_bytes
from harness.usage import cpu_seconds
from harness.values import known, put, wait_known
from harness.wire import WirePeer

LASTING_VALUES, RECORDS = 10, 4


def record(writer, key, body, version=1, signer=None):
    head = frames.fields((1, key), (2, version), (4, frames.u64(1)))
    content = len(head).to_bytes(2) + head + body
    signed = b"peerd value\0" + id_bytes(writer.id) + content
    signature = (signer or writer).key.sign(signed, ec.ECDSA(hashes.SHA256()))
    return bytes([len(signature)]) + signature + content


def parcel(writer, *records):
    key = writer.key.public_key().public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)
    assert hashlib.sha256(key).digest() == id_bytes(writer.id)
    payload = bytes([len(key)]) + key + b"\0" + b"".join(len(each).to_bytes(4) + each for each in records)
    return struct.pack("!BI", RECORDS, len(payload)) + payload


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
