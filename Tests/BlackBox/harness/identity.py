"""A key for a peer that a test plays."""

import base64
import datetime
import hashlib

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat


def id_of(public_key):
    digest = hashlib.sha256(public_key.public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)).digest()
    return base64.b32encode(digest).decode().lower().rstrip("=")


def id_bytes(id):
    return base64.b32decode(id.upper() + "====")


def leads(id, other):
    """IDs are ordered by their bytes, which is not the order of their text."""
    return id_bytes(id) < id_bytes(other)


class Identity:
    """Its certificate expired long ago, which must not matter."""

    def __init__(self, accept=lambda id: True):
        while True:
            self.key = ec.generate_private_key(ec.SECP256R1())
            self.id = id_of(self.key.public_key())
            if accept(self.id):
                break
        name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "test")])
        dates = datetime.datetime(2000, 1, 1), datetime.datetime(2001, 1, 1)
        builder = x509.CertificateBuilder(name, name, self.key.public_key(), 1, *dates)
        self.certificate = builder.sign(self.key, hashes.SHA256())
