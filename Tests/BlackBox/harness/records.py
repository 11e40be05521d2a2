"""Signed records, as docs/internals/wire-protocol.md describes them."""

import struct

from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from . import frames
from .identity import id_bytes

RECORDS = 4


def record(writer, key, body, version=1, signer=None):
    head = frames.fields((1, key), (2, version), (4, frames.u64(1)))
    content = len(head).to_bytes(2) + head + body
    signed = b"peerd value\0" + id_bytes(writer.id) + content
    signature = (signer or writer).key.sign(signed, ec.ECDSA(hashes.SHA256()))
    return bytes([len(signature)]) + signature + content


def public_key_of(identity):
    return identity.key.public_key().public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)


def parcel(writer, *records):
    """`writer` is an identity, or its public key."""
    key = writer if isinstance(writer, bytes) else public_key_of(writer)
    payload = bytes([len(key)]) + key + b"\0" + b"".join(len(each).to_bytes(4) + each for each in records)
    return struct.pack("!BI", RECORDS, len(payload)) + payload
