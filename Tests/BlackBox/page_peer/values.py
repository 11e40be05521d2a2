"""Lasting values: channels of kind 10. It starts with none, and passes on nobody else's."""

import hashlib
import struct

from cryptography.hazmat.primitives.asymmetric.ec import ECDSA
from cryptography.hazmat.primitives.asymmetric.utils import Prehashed
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat, load_der_public_key

from . import codec
from .identity import id_of

KIND = 10
SUMMARY, HOLDINGS, OFFERS, RECORDS, DONE, _, COMPARE_WRITERS, COMPARE_RECORDS, WANT = range(1, 10)
SIGNATURE = ECDSA(Prehashed(SHA256()))
HOLDING = struct.Struct(">32sQI")


def message(kind, payload=b""):
    return struct.pack(">BI", kind, len(payload)) + payload


def take_messages(data):
    while len(data) >= 5 and len(data) >= (end := 5 + int.from_bytes(data[1:5])):
        kind, payload = data[0], bytes(data[5:end])
        del data[:end]
        yield kind, payload


def prefixed(data, size):
    return len(data).to_bytes(size) + data


def split(data, size):
    """What follows a length of that size, and the rest."""
    end = size + int.from_bytes(data[:size])
    return data[size:end], data[end:]


def digest(public_key, content):
    return hashlib.sha256(b"peerd value\0" + id_of(public_key) + content).digest()


class Giver:
    def __init__(self, session, key, name):
        self._session, self._key, self._name = session, key, name
        self._version = 0
        self._channel = session.open(KIND, self._answer)
        session.write(self._channel, message(SUMMARY, bytes(8)))

    def set(self, key, body):
        self._version += 1
        public = self._key.public_key()
        content = prefixed(codec.fields((1, key), (2, codec.number(self._version))), 2) + body
        record = prefixed(self._key.sign(digest(public, content), SIGNATURE), 1) + content
        writer = prefixed(public.public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo), 1)
        records = writer + prefixed(self._name.encode(), 1) + prefixed(record, 4)
        self._session.write(self._channel, message(RECORDS, records))

    def _answer(self, session, channel):
        """Each of its records has gone unasked, so it has nothing to add."""
        for kind, _ in take_messages(channel.incoming):
            if kind in [COMPARE_WRITERS, COMPARE_RECORDS, WANT]:
                session.write(channel, message(DONE))


class Taker:
    """Stores a value by reporting it, and so always compares as if it had none."""

    def __init__(self, report):
        self._report = report

    def read(self, session, channel):
        for kind, payload in take_messages(channel.incoming):
            if kind == SUMMARY and any(payload):
                session.write(channel, message(COMPARE_WRITERS, bytes(64 * 8)))
            elif kind == HOLDINGS:
                empty = (writer + struct.pack(">HQ", 1, 0) for writer, _, _ in HOLDING.iter_unpack(payload))
                session.write(channel, message(COMPARE_RECORDS, b"".join(empty)))
            elif kind == OFFERS:
                session.write(channel, message(WANT, payload))
            elif kind == RECORDS:
                self._check(payload)

    def _check(self, payload):
        der, rest = split(payload, 1)
        name, rest = split(rest, 1)
        writer = load_der_public_key(der)
        while rest:
            record, rest = split(rest, 4)
            signature, content = split(record, 1)
            writer.verify(signature, digest(writer, content), SIGNATURE)
            fields, body = split(content, 2)
            key = codec.parse_fields(fields)[1]
            self._report("value", writer=name.decode(), key=key.decode(), body=body.decode())
