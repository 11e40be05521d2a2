"""Stored messages: channels of kind 1."""

import struct
from collections import deque

from . import codec

KIND = 1
HEADER = struct.Struct(">3QHI")


def message(first, number, topic, body):
    """`first` is its run or, on a lane, its deadline. One number serves as its counter and its order."""
    fields = codec.fields((1, topic.encode())) if topic else b""
    return HEADER.pack(first, number, number, len(fields), len(body)) + fields + body


def receipt(accepted):
    return struct.pack(">I", accepted) + codec.reason("")


class Refused(Exception):
    """The recipient would not store a message, for this reason."""


class Sender:
    """With `forgetful`, it disregards the first receipt and starts again on a new channel."""

    def __init__(self, session, run, report, forgetful):
        self._session, self._run, self._report, self._forgetful = session, run, report, forgetful
        self._channel = None
        self._count = 0
        lane = codec.fields((1, codec.number(1)), (2, codec.number(run)))
        self._header = lane if "lanes" in session.features else b""
        self.unconfirmed = deque()

    def send(self, topic, body, deadline=0):
        self._count += 1
        self.unconfirmed.append(message(deadline if self._header else self._run, self._count, topic, body))
        self._channel = self._channel or self._session.open(KIND, self._read_receipts, self._header)
        self._session.write(self._channel, self.unconfirmed[-1])

    def _read_receipts(self, session, channel):
        data = channel.incoming
        while len(data) >= 5 and len(data) >= 5 + data[4]:
            accepted, refusal = int.from_bytes(data[:4]), codec.parse_reason(data[4:])
            del data[: 5 + data[4]]
            if self._forgetful:
                self._forgetful = False
                self._repeat()
                return
            for _ in range(accepted):
                self.unconfirmed.popleft()
                self._report("delivered")
            if refusal and not self._header:
                raise Refused(refusal)
            if refusal:
                self.unconfirmed.popleft()
                self._report("refused", reason=refusal)

    def _repeat(self):
        self._session.abort(self._channel.id, "cancelled")
        self._channel = self._session.open(KIND, self._read_receipts, self._header)
        self._session.write(self._channel, b"".join(self.unconfirmed))
        self._report("repeated")


class Recipient:
    """Stores a message by reporting it."""

    def __init__(self, report):
        self._report = report
        self._highest_orders = {}

    def read(self, session, channel):
        data, header = channel.incoming, codec.parse_fields(channel.header)
        while len(data) >= HEADER.size:
            first, _, order, fields_length, body_length = HEADER.unpack_from(data)
            lane = (int.from_bytes(header.get(1, b"")), int.from_bytes(header[2]) if header else first)
            body_start = HEADER.size + fields_length
            end = body_start + body_length
            if len(data) < end:
                return
            if order > self._highest_orders.get(lane, 0):
                self._highest_orders[lane] = order
                topic = codec.parse_fields(data[HEADER.size : body_start]).get(1, b"").decode()
                self._report("message", topic=topic, body=data[body_start:end].decode(errors="replace"))
                if header:
                    self._report("lane", number=lane[0], has_deadline=first != 0)
            del data[:end]
            session.write(channel, receipt(1))
