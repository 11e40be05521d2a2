"""A TCP connection under TLS, which carries frames."""

from contextlib import suppress

from OpenSSL import SSL

from . import codec
from .identity import certificate_for, id_of

ALPN = b"peerd/1"


class Link:
    def __init__(self, connection, key, dialled, ciphers=None):
        context = SSL.Context(SSL.TLS_METHOD)
        context.set_min_proto_version(SSL.TLS1_3_VERSION)
        if ciphers:
            context.set_tls13_ciphersuites(ciphers.encode())
        context.use_certificate(certificate_for(key))
        context.use_privatekey(key)
        # Any certificate will do: the handshake proves that the other side holds its key.
        context.set_verify(SSL.VERIFY_PEER | SSL.VERIFY_FAIL_IF_NO_PEER_CERT, lambda *_: True)
        context.set_alpn_protos([ALPN])
        context.set_alpn_select_callback(lambda *_: ALPN)

        self.dialled = dialled
        self._tls = SSL.Connection(context, connection)
        if dialled:
            self._tls.set_connect_state()
        else:
            self._tls.set_accept_state()
        self._tls.do_handshake()
        if self._tls.get_alpn_proto_negotiated() != ALPN:
            raise codec.ProtocolError("the other side did not agree to peerd/1")
        self.peer_id = id_of(self._tls.get_peer_certificate(as_cryptography=True).public_key())
        self.secret = self._tls.export_keying_material(b"EXPORTER-peerd-link", 32)
        self.cipher = self._tls.get_cipher_name()
        self.address = connection.getpeername()[0]

    def fileno(self):
        return self._tls.fileno()

    @property
    def has_buffered(self):
        """Whether there are decrypted bytes to read, which `select` cannot see."""
        return self._tls.pending() > 0

    def send(self, kind, payload=b""):
        self._tls.sendall(codec.frame(kind, payload))

    def receive(self):
        header = self._read(4)
        length = int.from_bytes(header[1:])
        if length > codec.MAX_PAYLOAD_BYTES:
            raise codec.ProtocolError(f"a frame of {length} bytes")
        return header[0], self._read(length)

    def close(self, reason):
        """Reads on until the other side hangs up, since a reset could overtake the `close`."""
        self.send(codec.CLOSE, codec.reason(reason))
        with suppress(SSL.ZeroReturnError, SSL.SysCallError):
            while True:
                self._tls.recv(65_536)
        self._tls.close()

    def drop(self):
        """Ends the connection without a word."""
        self._tls.close()

    def _read(self, count):
        data = b""
        while len(data) < count:
            data += self._tls.recv(count - len(data))
        return data
