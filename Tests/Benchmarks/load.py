"""The one load driver for every broker: it writes ready-made bytes, and only counts what comes back."""

import re
import select
import time

from harness.waiting import PATIENCE

# Each body ends with this.
BODY_END = b"~"
_CHUNK = 1 << 20
_ROOM_FOR_A_MESSAGE = 400


def numbered_body(number):
    """Of 100 bytes."""
    return b"%099d%s" % (number, BODY_END)


def numbered_bodies(count):
    return [numbered_body(number) for number in range(count)]


class Reader:
    """Keeps what a connection is sent until `count` messages have come: each with one `marker` byte, or
    of `size` bytes, or else up to a match of the pattern `last`, which costs the same however long they are.
    By default that is the last of `numbered_bodies`.
    """

    def __init__(self, connection, count, marker=None, size=None, last=None):
        self.connection = connection
        self.missing = count * (size or 1)
        self._marker = marker
        self._last = None if size or marker else re.compile(last or numbered_body(count - 1))
        # Made beforehand, so that the timed part allocates nothing.
        self._buffer = bytearray(count * _ROOM_FOR_A_MESSAGE + _CHUNK)
        self._view = memoryview(self._buffer)
        self._used = 0

    def read(self):
        start = self._used
        size = self.connection.recv_into(self._view[start : start + _CHUNK])
        assert size, f"the connection closed, or was sent too much: {self}"
        self._used += size
        if self._marker:
            self.missing -= self._buffer.count(self._marker, start, self._used)
        elif not self._last:
            self.missing -= size
        elif self._last.search(self._buffer, max(0, self._used - _ROOM_FOR_A_MESSAGE), self._used):
            self.missing = 0

    @property
    def data(self):
        return bytes(self._view[: self._used])

    def check_bodies(self, bodies):
        arrived = re.findall(rb"\d{99}" + BODY_END, self.data)
        assert arrived == bodies, "messages were lost, changed, repeated or out of order"

    def __str__(self):
        return f"{self.missing} missing after {self.data[-400:]}"


def pump(sender, data, readers):
    """Writes `data`, and returns the seconds until every reader has all that it expects."""
    poll, unsent = select.poll(), memoryview(data)
    reading = {reader.connection.fileno(): reader for reader in readers}
    for reader in readers:
        poll.register(reader.connection, select.POLLIN)
    when_sent = select.POLLIN if sender.fileno() in reading else 0
    poll.register(sender, select.POLLOUT | when_sent)
    for connection in [sender, *(reader.connection for reader in readers)]:
        connection.setblocking(False)

    began = time.perf_counter()
    while any(reader.missing > 0 for reader in readers):
        ready = poll.poll(1000 * PATIENCE)
        assert ready, f"stalled with {len(unsent)} bytes unsent: {[str(reader) for reader in readers]}"
        for descriptor, events in ready:
            if events & ~select.POLLOUT:
                assert descriptor in reading, "the sender's connection closed"
                reading[descriptor].read()
            if events & select.POLLOUT:
                unsent = unsent[sender.send(unsent[:_CHUNK]) :]
                if not unsent:
                    poll.modify(sender, when_sent)
    return time.perf_counter() - began
