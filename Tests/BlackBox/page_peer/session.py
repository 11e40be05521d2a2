"""A session that lasts as long as its one link: it is never resumed, so nothing is kept for a replay."""

import itertools
import secrets
import struct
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
    incoming: bytearray = field(default_factory=bytearray)
    outgoing: bytearray = field(default_factory=bytearray)
    credit: int = FIRST_CREDIT_BYTES


def hello(me, port):
    return codec.fields(
        (1, codec.number(VERSION)),
        (2, codec.number(VERSION)),
        (4, me.service.encode()),
        (5, codec.number(me.run)),
        (16, me.name.encode()),
        *([(17, codec.number(port)), (19, codec.number(1))] if port else []),
    )


class Session:
    """`readers` has a reader for each kind of channel that the other side may open."""

    def __init__(self, link, me, port, readers, report):
        self._link, self._readers, self._report = link, readers, report
        self._channels = {}
        self._received = 0
        leads = me.id < link.peer_id
        self._channel_ids = itertools.count(1 if leads else 2, 2)
        name = self._greet(me, port)
        if leads:
            self._lead()
        else:
            self._follow()
        report("connected", name=name, leads=leads)

    def open(self, kind, reader):
        channel = Channel(next(self._channel_ids), True, reader)
        self._channels[channel.id] = channel
        self._link.send(codec.OPEN, struct.pack(">IH", channel.id, kind))
        return channel

    def write(self, channel, data=b""):
        """Sends what credit allows, and keeps the rest until there is more."""
        channel.outgoing += data
        while count := min(len(channel.outgoing), channel.credit, codec.MAX_PAYLOAD_BYTES - 4):
            self._link.send(codec.DATA, struct.pack(">I", channel.id) + channel.outgoing[:count])
            del channel.outgoing[:count]
            channel.credit -= count

    def abort(self, channel_id, reason):
        self._channels.pop(channel_id, None)
        self._link.send(codec.ABORT, struct.pack(">I", channel_id) + codec.reason(reason))

    def step(self):
        """Waits for one frame, and acts on it. Returns its type and payload."""
        kind, payload = self._link.receive()
        if kind == codec.CLOSE:
            raise Closed(codec.parse_reason(payload))
        if kind == codec.PING:
            self._link.send(codec.PONG, payload[:8])
            self._report("pinged")
        if codec.OPEN <= kind <= codec.ABORT:
            self._on_channel(kind, int.from_bytes(payload[:4]), payload[4:])
        if kind >= codec.FIRST_NUMBERED:
            self._received += 1
            self._link.send(codec.ACK, struct.pack(">Q", self._received))
        return kind, payload

    def _wait_for(self, wanted):
        while True:
            kind, payload = self.step()
            if kind == wanted:
                return payload

    def _greet(self, me, port):
        if self._link.dialled:
            self._link.send(codec.HELLO, hello(me, port))
        theirs = codec.parse_fields(self._wait_for(codec.HELLO))
        if not int.from_bytes(theirs.get(1, b"")) <= VERSION <= int.from_bytes(theirs.get(2, b"")):
            self._refuse("incompatible_version")
        if theirs.get(4) != me.service.encode():
            self._refuse("wrong_service")
        if not self._link.dialled:
            self._link.send(codec.HELLO, hello(me, port))
        return theirs.get(16, b"").decode()

    def _refuse(self, reason):
        self._link.close(reason)
        raise ProtocolError(reason)

    def _lead(self):
        fresh = secrets.randbits(64) or 1
        self._link.send(codec.SELECT, struct.pack(">4Q", 1, 0, 0, fresh))
        if struct.unpack_from(">2Q", self._wait_for(codec.SELECTED)) != (fresh, 0):
            self._refuse("protocol_error")

    def _follow(self):
        *_, fresh = struct.unpack_from(">4Q", self._wait_for(codec.SELECT))
        self._link.send(codec.SELECTED, struct.pack(">2Q", fresh, 0))

    def _on_channel(self, kind, channel_id, rest):
        channel = self._channels.get(channel_id)
        if kind == codec.OPEN:
            if reader := self._readers.get(int.from_bytes(rest[:2])):
                self._channels[channel_id] = Channel(channel_id, False, reader)
            else:
                self.abort(channel_id, "unsupported")
        elif channel is None:
            return
        elif kind == codec.DATA:
            channel.incoming += rest
            self._link.send(codec.CREDIT, struct.pack(">2I", channel_id, len(rest)))
            channel.reader(self, channel)
        elif kind == codec.CREDIT:
            channel.credit += int.from_bytes(rest[:4])
            self.write(channel)
        elif kind == codec.ABORT:
            del self._channels[channel_id]
            if channel.is_ours:
                raise Aborted(codec.parse_reason(rest))
