"""The certificate chain that goes with an invitation."""

import datetime
import re

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.serialization import Encoding

from harness.identity import Identity
from harness.preload import compiled
from harness.wire import WirePeer


def chain_for(public_key):
    """A leaf for the key, and the authority that signed it."""
    authority = Identity()
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "robot 7")])
    dates = datetime.datetime(2020, 1, 1), datetime.datetime(2120, 1, 1)
    builder = x509.CertificateBuilder(authority.certificate.subject, name, public_key, 2, *dates)
    return [builder.sign(authority.key, hashes.SHA256()), authority.certificate]


def key_of(daemon):
    return x509.load_pem_x509_certificate((daemon.state / "identity.pem").read_bytes()).public_key()


def pem(chain):
    return b"".join(certificate.public_bytes(Encoding.PEM) for certificate in chain)


def test_a_script_can_admit_by_certificate(lab, alice):
    chain, path = chain_for(key_of(alice)), lab.directory / "chain.pem"
    path.write_bytes(pem(chain))
    alice.restart(certificate_file=path)
    door = lab.daemon("door", admit="ask")
    events, control = door.subscribe(), alice.control()
    # The largest context too, since both go in one invitation.
    invite = control.submit("peer.invite", peer="door", context="x" * (64 << 10))

    asked = events.next_event("invitation")
    shown = [x509.load_pem_x509_certificate(text.encode()) for text in asked["certificates"]]

    assert shown == chain
    door.call("pending.accept", id=asked["id"])
    assert control.result(invite)["peer"]["id"] == door.id


def test_a_chain_is_shown_only_if_it_is_for_the_inviters_own_key(lab):
    door, wire = lab.daemon("door", admit="ask"), WirePeer(lab)
    events = door.subscribe()
    own, borrowed = (
        [certificate.public_bytes(Encoding.DER) for certificate in chain_for(identity.key.public_key())]
        for identity in [wire.identity, Identity()]
    )

    for chain, count in [(own, 2), (borrowed, 0), (borrowed + own, 0), ([own[0], b"junk"], 0)]:
        wire.dial(door).invite(b"", chain)
        assert len(events.next_event("invitation")["certificates"]) == count


@pytest.mark.parametrize(
    ("content", "hint"),
    [
        (lambda key: pem(chain_for(Identity().key.public_key())), "key"),
        (lambda key: pem(chain_for(key)[::-1]), "key"),
        (lambda key: pem(chain_for(key) * 40), "12 KiB"),
        (lambda key: b"not a certificate\n", "certificate"),
    ],
    ids=["another key", "leaf last", "too long", "no certificate"],
)
def test_an_unusable_chain_stops_the_start_with_the_cause(lab, alice, content, hint):
    path = lab.directory / "chain.pem"
    path.write_bytes(content(key_of(alice)))
    alice.stop()

    result = alice.host.run(*alice.command(certificate_file=path), status=2)

    assert "CertificateFile" in result.err and hint in result.err


def test_a_damaged_certificate_is_not_left_out_in_silence(lab, alice):
    leaf, authority = (pem([certificate]) for certificate in chain_for(key_of(alice)))
    path = lab.directory / "chain.pem"
    path.write_bytes(leaf + authority.replace(b"\nMI", b"\nAA", 1))
    alice.stop()

    result = alice.host.run(*alice.command(certificate_file=path), status=None, timeout=5)

    assert result.status != 0 and "certificate number 2 is damaged" in result.err


# SSL_OP_NO_TX_CERTIFICATE_COMPRESSION and SSL_OP_NO_RX_CERTIFICATE_COMPRESSION.
NO_COMPRESSION = 3 << 32

# Prints the options of each TLS connection, which shows them under an OpenSSL that has no compression too.
SHOW_OPTIONS = r"""
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>

void *SSL_new(void *context) {
    void *(*real)(void *) = dlsym(RTLD_NEXT, "SSL_new");
    unsigned long long (*options)(void *) = dlsym(RTLD_NEXT, "SSL_get_options");
    void *connection = real(context);
    fprintf(stderr, "TLS options %llu\n", options(connection));
    return connection;
}
"""


def test_compressed_certificates_are_turned_off(lab):
    alice = lab.daemon("alice", start=False)
    alice.wrapper = ["env", f"LD_PRELOAD={compiled(SHOW_OPTIONS)}"]
    alice.start()

    WirePeer(lab).connect(alice)

    [options] = re.findall(r"TLS options (\d+)", alice.process.err)
    assert int(options) & NO_COMPRESSION == NO_COMPRESSION
