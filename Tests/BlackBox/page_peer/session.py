"""A session, which goes on over a new link if it is given one."""

import itertools
import secrets
import struct
import time
from collections import deque
from dataclasses import dataclass, field

from . import codec
from .codec import ProtocolError

VERSION = 1
FIRST_CREDIT_BYTES = 65_536


class Closed(Exception):
    """The other side sent `close`, with this reason."""


class Aborted(Exception):
    """The other side aborted a channel that we opened, with this reason."""


@dataclass
class Channel:
    id: int
    is_ours: bool
    # Is given the session and the channel whenever `incoming` has grown, and takes what it can use.
    reader: object
    header: bytes
    incoming: bytearray = field(default_factory=bytearray)
    outgoing: bytearray = field(default_factory=bytearray)
    credit: int = FIRST_CREDIT_BYTES


def hello(me, port, features):
    return codec.fields(
        (1, codec.number(VERSION)),
        (2, codec.number(VERSION)),
        *((3, feature.encode()) for feature in features),
        (4, me.service.encode()),
        (5, codec.number(me.run)),
        (16, me.name.encode()),
        *([(17, codec.number(port))] if port else []),
    )


class Session:
    """`readers` has a reader for each kind of channel that the other side may open."""

    def __init__(self, link, me, port, features, readers, report):
        self._me, self._hello, self._readers, self._report = me, hello(me, port, features), readers, report
        self._features = set(features)
        self._channels = {}
        self._id = self._generation = self._received = self._sent = 0
        self._unacknowledged = deque()
        # While this is set, numbered frames are only kept, as if the link had lost them.
        self.is_losing = False
        self._leads = me.id < link.peer_id
        self._channel_ids = itertools.count(1 if self._leads else 2, 2)
        self.attach(link)
        report("connected", name=self._name, leads=self._leads)

    def attach(self, link):
        self.link, self.is_losing, held = link, False, self._id
        self._greet()
        their_count = self._lead() if self._leads else self._follow()
        if held not in [0, self._id]:
            self._refuse("protocol_error")
        if "lanes" in self.features:
            link.send(codec.CLOCK, struct.pack(">Q", self.clock))
        self._forget(their_count)
        for frame in self._unacknowledged:
            link.send(*frame)

    @property
    def clock(self):
        return time.monotonic_ns() // 1000

    def open(self, kind, reader, header=b""):
        channel = Channel(next(self._channel_ids), True, reader, header)
        self._channels[channel.id] = channel
        self._send(codec.OPEN, struct.pack(">IH", channel.id, kind) + header)
        return channel

    def write(self, channel, data=b""):
        """Sends what credit allows, and keeps the rest until there is more."""
        channel.outgoing += data
        while count := min(len(channel.outgoing), channel.credit, codec.MAX_PAYLOAD_BYTES - 4):
            self._send(codec.DATA, struct.pack(">I", channel.id) + channel.outgoing[:count])
            del channel.outgoing[:count]
            channel.credit -= count

    def abort(self, channel_id, reason):
        self._channels.pop(channel_id, None)
        self._send(codec.ABORT, struct.pack(">I", channel_id) + codec.reason(reason))

    def step(self):
        """Waits for one frame, and acts on it. Returns its type and payload."""
        kind, payload = self.link.receive()
        if kind == codec.CLOSE:
            raise Closed(codec.parse_reason(payload))
        if kind == codec.PING:
            self.link.send(codec.PONG, payload[:8])
            self._report("pinged")
        if kind == codec.ACK:
            self._forget(int.from_bytes(payload[:8]))
        if codec.OPEN <= kind <= codec.ABORT:
            self._on_channel(kind, int.from_bytes(payload[:4]), payload[4:])
        if kind >= codec.FIRST_NUMBERED:
            self._received += 1
            self.link.send(codec.ACK, struct.pack(">Q", self._received))
        return kind, payload

    def _wait_for(self, wanted):
        while True:
            kind, payload = self.step()
            if kind == wanted:
                return payload

    def _send(self, kind, payload):
        self._sent += 1
        self._unacknowledged.append((kind, payload))
        if not self.is_losing:
            self.link.send(kind, payload)

    def _forget(self, their_count):
        while len(self._unacknowledged) > self._sent - their_count:
            self._unacknowledged.popleft()

    def _greet(self):
        if self.link.dialled:
            self.link.send(codec.HELLO, self._hello)
        payload = self._wait_for(codec.HELLO)
        theirs = codec.parse_fields(payload)
        if not int.from_bytes(theirs.get(1, b"")) <= VERSION <= int.from_bytes(theirs.get(2, b"")):
            self._refuse("incompatible_version")
        if theirs.get(4) != self._me.service.encode():
            self._refuse("wrong_service")
        if not self.link.dialled:
            self.link.send(codec.HELLO, self._hello)
        self._name = theirs.get(16, b"").decode()
        self.peer_port = int.from_bytes(theirs.get(17, b""))
        self.features = self._features & {feature.decode() for feature in codec.repeated(payload, 3)}

    def _refuse(self, reason):
        self.link.close(reason)
        raise ProtocolError(reason)

    def _lead(self):
        """Like `_follow`, it returns how many of our numbered frames the other side has."""
        self._generation += 1
        fresh = secrets.randbits(64) or 1
        self.link.send(codec.SELECT, struct.pack(">4Q", self._generation, self._id, self._received, fresh))
        chosen, their_count = struct.unpack_from(">2Q", self._wait_for(codec.SELECTED))
        if chosen not in [self._id or fresh, fresh]:
            self._refuse("protocol_error")
        self._id = chosen
        return their_count

    def _follow(self):
        _, held, their_count, fresh = struct.unpack_from(">4Q", self._wait_for(codec.SELECT))
        if not held or held != self._id:
            self._id, their_count = fresh, 0
        self.link.send(codec.SELECTED, struct.pack(">2Q", self._id, self._received))
        return their_count

    def _on_channel(self, kind, channel_id, rest):
        channel = self._channels.get(channel_id)
        if kind == codec.OPEN:
            if reader := self._readers.get(int.from_bytes(rest[:2])):
                self._channels[channel_id] = Channel(channel_id, False, reader, rest[2:])
            else:
                self.abort(channel_id, "unsupported")
        elif channel is None:
            return
        elif kind == codec.DATA:
            channel.incoming += rest
            self._send(codec.CREDIT, struct.pack(">2I", channel_id, len(rest)))
            channel.reader(self, channel)
        elif kind == codec.CREDIT:
            channel.credit += int.from_bytes(rest[:4])
            self.write(channel)
        elif kind == codec.ABORT:
            del self._channels[channel_id]
            if channel.is_ours:
                raise Aborted(codec.parse_reason(rest))
