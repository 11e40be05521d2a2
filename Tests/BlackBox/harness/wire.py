"""A second implementation of docs/internals/wire-protocol.md, which will send whatever it is told to."""

import contextlib
import random
import select
import socket
import struct
import time

from OpenSSL import SSL

from . import frames, mdns
from .identity import Identity, id_bytes, id_of, leads
from .waiting import PATIENCE


class WirePeer:
    """With `leader`, takes a key that leads, or follows, in a session with the daemon `versus`."""

    def __init__(self, lab, name="wire", versus=None, leader=None, host=None):
        self.lab = lab
        self.name = name
        self.host = host or lab.host(name)
        self.identity = Identity(lambda id: leader is None or leads(id, versus.id) == leader)
        self.id = self.identity.id
        self.nonce = random.getrandbits(64)
        self.generation = 0
        self.listener = None

    def tcp(self, daemon):
        with self.host.network():
            return self.lab.enter_context(
                socket.create_connection((daemon.host.link.ipv4, daemon.port), PATIENCE)
            )

    def dial(self, daemon, **tls):
        """A link that has finished TLS and said nothing."""
        return WireLink(self, self.tcp(daemon), is_dialler=True, **tls)

    def connect(self, daemon, **options):
        """A link with a session on it."""
        link = self.dial(daemon)
        link.greet()
        link.choose(**options)
        return link

    def advertise(self, id=None, name=None):
        """Listens, and announces that address under its own ID and name or another's."""
        if not self.listener:
            with self.host.network():
                self.listener = self.lab.enter_context(socket.create_server(("", 0)))
            self.listener.settimeout(PATIENCE)
        txt, port = ["_v=1", f"_n={name or self.name}"], self.listener.getsockname()[1]
        records = mdns.advertisement(id or self.id, txt, self.host.link.ipv4, port)
        mdns.multicast(self.host, mdns.response(records))

    def accept(self):
        return WireLink(self, self.lab.enter_context(self.listener.accept()[0]), is_dialler=False)


class WireLink:
    """Raises `EOFError` once the daemon has closed the link, whether in TLS or in TCP."""

    def __init__(self, peer, tcp, is_dialler, alpn=b"peerd/1", certificate=True, version=SSL.TLS1_3_VERSION):
        self.peer = peer
        self.tcp = tcp
        self.is_dialler = is_dialler
        self.session = 0
        self.received = 0
        self._buffer = b""
        context = SSL.Context(SSL.TLS_METHOD)
        context.set_min_proto_version(version)
        context.set_max_proto_version(version)
        context.set_verify(SSL.VERIFY_PEER, lambda *_: True)
        if certificate:
            context.use_certificate(peer.identity.certificate)
            context.use_privatekey(peer.identity.key)
        if alpn:
            context.set_alpn_protos([alpn])
            context.set_alpn_select_callback(lambda *_: alpn)
        tcp.setblocking(False)
        tcp.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.tls = SSL.Connection(context, tcp)
        (self.tls.set_connect_state if is_dialler else self.tls.set_accept_state)()
        self._retry(self.tls.do_handshake)
        self.remote_id = id_of(self.tls.get_peer_certificate(as_cryptography=True).public_key())
        self.is_leader = leads(peer.id, self.remote_id)
        # The dialler's, then the listener's.
        self.ids = b"".join(map(id_bytes, [peer.id, self.remote_id][:: 1 if is_dialler else -1]))
        self.secret = self.tls.export_keying_material(b"EXPORTER-peerd-link", 32)
        # The first channel ID that this side may open.
        self.channel = 1 if self.is_leader else 2

    def greet(self, **hello):
        """Exchanges hellos, and returns the fields of the daemon's."""
        ours = frames.hello(self.peer.name, self.peer.nonce, **hello)
        if self.is_dialler:
            self.write(ours)
        theirs = frames.parse_fields(self.expect(frames.HELLO))
        if not self.is_dialler:
            self.write(ours)
        return theirs

    def invite(self, *invitation):
        """Asks for a session as a user would. The daemon's answer is left to be read."""
        self.write(
            frames.invitation(*invitation), frames.hello(self.peer.name, self.peer.nonce, extra=[(6, 1)])
        )

    def choose(self, held=0, received=0):
        """Makes this the active link, offering to resume `held`. Returns the daemon's count."""
        if self.is_leader:
            self.peer.generation += 1
            fresh = random.getrandbits(63) + 1
            self.write(frames.frame(frames.SELECT, frames.u64(self.peer.generation, held, received, fresh)))
            self.session, count = struct.unpack_from("!2Q", self.expect(frames.SELECTED))
            self.received = received if self.session == held else 0
        else:
            _, theirs, count, fresh = struct.unpack_from("!4Q", self.expect(frames.SELECT))
            self.session, self.received, count = (
                (held, received, count) if theirs == held != 0 else (fresh, 0, 0)
            )
            self.write(frames.frame(frames.SELECTED, frames.u64(self.session, self.received)))
        return count

    def write(self, *pieces):
        rest = b"".join(pieces)
        while rest:
            rest = rest[self._retry(self.tls.send, rest) :]

    def read(self):
        """The next frame's type and payload. Answers pings and counts numbered frames."""
        type, *length = self._take(4)
        payload = self._take(int.from_bytes(length))
        self.received += type >= 128
        if type == frames.PING:
            with contextlib.suppress(EOFError):
                self.write(frames.frame(frames.PONG, payload))
        return type, payload

    def expect(self, wanted):
        """Skips to the next frame of this type, and returns its payload."""
        deadline = time.monotonic() + PATIENCE
        while time.monotonic() < deadline:
            type, payload = self.read()
            if type == wanted:
                return payload
            if type == frames.CLOSE:
                raise EOFError(f"the daemon closed the link with {frames.parse_reason(payload)}")
        raise AssertionError(f"no frame of type {wanted} came")

    def sync(self):
        """Returns once the daemon has handled all that was written."""
        token = random.randbytes(8)
        self.write(frames.frame(frames.PING, token))
        # Pongs for the caller's own pings may come first.
        while self.expect(frames.PONG) != token:
            pass

    def receipts(self, count):
        """Reads until `count` messages are accepted or one is refused. Returns the number and reason."""
        accepted, reason, stream = 0, "", b""
        while accepted < count and not reason:
            stream += self.expect(frames.DATA)[4:]
            while len(stream) >= 5 and len(stream) >= 5 + stream[4]:
                accepted, reason = accepted + int.from_bytes(stream[:4]), frames.parse_reason(stream[4:])
                stream = stream[5 + stream[4] :]
        return accepted, reason

    def close_reason(self):
        """Waits for a `close` and for the end of the link."""
        reason = frames.parse_reason(self.expect(frames.CLOSE))
        self.rest()
        return reason

    def rest(self):
        """Every frame until the daemon ends the link."""
        seen = []
        with contextlib.suppress(EOFError):
            while True:
                seen.append(self.read())
        return seen

    def reset(self):
        self.tcp.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.tcp.close()

    def _take(self, count):
        while len(self._buffer) < count:
            self._buffer += self._retry(self.tls.recv, 1 << 16)
        taken, self._buffer = self._buffer[:count], self._buffer[count:]
        return taken

    def _wait(self, event):
        poll = select.poll()
        poll.register(self.tcp, event)
        return poll.poll(PATIENCE * 1000)

    def _retry(self, operation, *arguments):
        while True:
            try:
                return operation(*arguments)
            except SSL.WantReadError:
                assert self._wait(select.POLLIN), "the daemon sent nothing"
            except SSL.WantWriteError:
                assert self._wait(select.POLLOUT), "the daemon read nothing"
            except SSL.Error as error:
                raise EOFError(f"the link ended: {error!r}") from None
