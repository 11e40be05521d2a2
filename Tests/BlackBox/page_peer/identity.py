"""Who a peer is: its key, and the ID that the key gives."""

import base64
import datetime
import hashlib
from dataclasses import dataclass

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat


@dataclass
class Me:
    id: bytes
    name: str
    service: str
    run: int


def id_of(public_key):
    return hashlib.sha256(public_key.public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)).digest()


def id_text(peer_id):
    return base64.b32encode(peer_id).decode().rstrip("=").lower()


def parse_id(text):
    return base64.b32decode(text.upper() + "====")


def new_key():
    return ec.generate_private_key(ec.SECP256R1())


def certificate_for(key):
    """Long expired, since only the key matters."""
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "ignored")])
    day = datetime.datetime(2000, 1, 1)
    return (
        x509.CertificateBuilder()
        .subject_name(name)
        .issuer_name(name)
        .public_key(key.public_key())
        .serial_number(1)
        .not_valid_before(day)
        .not_valid_after(day)
        .sign(key, hashes.SHA256())
    )
