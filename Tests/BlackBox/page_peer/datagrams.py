"""Unreliable messages by UDP."""

import hmac
import itertools
import struct

from cryptography.hazmat.primitives.ciphers.aead import AESGCM, ChaCha20Poly1305

from . import codec, messages

PROBE, ANSWER, MESSAGE = 1, 2, 3


def keys_of(session, by_dialler):
    """The tag and the cipher of one direction."""
    link, label = session.link, b"peerd datagram " + (b"dialler" if by_dialler else b"listener")
    material = hmac.digest(link.secret, label, "sha256")
    if "CHACHA20" in link.cipher and "chacha-datagrams" in session.features:
        return material[16:24], ChaCha20Poly1305(hmac.digest(link.secret, label + b" chacha", "sha256"))
    return material[16:24], AESGCM(material[:16])


class Datagrams:
    """Those of the session's present link."""

    def __init__(self, udp, session, report):
        self._udp, self._session, self._report = udp, session, report
        self._ours, self._theirs = (keys_of(session, session.link.dialled == ours) for ours in [True, False])
        self._counters = itertools.count(1)

    def send_message(self, run, topic, body):
        counter, fields = next(self._counters), codec.fields((1, topic.encode()))
        self._send(MESSAGE, messages.HEADER.pack(run, counter, 0, len(fields), len(body)) + fields + body)

    def receive(self):
        packet, (tag, cipher) = self._udp.recv(2048), self._theirs
        if packet[:8] != tag:
            return
        plaintext = cipher.decrypt(bytes(4) + packet[8:16], packet[16:], packet[:16])
        if plaintext[0] == PROBE:
            self._send(ANSWER)
            self._session.link.send(codec.PROBE_ANSWER)
        elif plaintext[0] == MESSAGE:
            *_, body_length = messages.HEADER.unpack_from(plaintext, 1)
            self._report("datagram", body=plaintext[len(plaintext) - body_length :].decode())

    def _send(self, kind, payload=b""):
        tag, cipher = self._ours
        head = tag + struct.pack(">Q", next(self._counters))
        sealed = cipher.encrypt(bytes(4) + head[8:], bytes([kind]) + payload, head)
        self._udp.sendto(head + sealed, (self._session.link.address, self._session.peer_port))
