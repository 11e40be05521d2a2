"""One connection to the control socket, on an asyncio loop."""

from __future__ import annotations

import asyncio
import os
import socket
from collections import deque
from typing import Any

from . import errors
from ._core import LineReader, request_line
from ._model import Object

# The daemon counts as frozen if it says nothing for twice this long, though it is asked something trivial
# halfway.
_PATIENCE = 30.0
_MAX_UNWRITTEN_BYTES = 1 << 20
# With so many events unread, the socket is not read either, and the daemon holds the rest back.
_MAX_EVENTS = 1024


def default_path() -> str:
    own = os.environ.get("XDG_RUNTIME_DIR", "/run") + "/peerd/peerd.sock"
    return os.environ.get("PEERD_SOCKET") or (own if os.path.exists(own) else "/run/peerd/peerd.sock")


class Connection:
    """Calls may overlap. Once it has ended, `ending` says why."""

    def __init__(self, path: str) -> None:
        self.ending: errors.PeerdError | None = None
        self.loop = asyncio.get_running_loop()
        self._socket = socket.socket(socket.AF_UNIX)
        self._socket.setblocking(False)
        try:
            self._socket.connect(path)
        except OSError as error:
            self._socket.close()
            if isinstance(error, PermissionError):
                raise errors.PermissionDenied(
                    f"cannot open {path}; join the group peerd, and log in again"
                ) from None
            raise errors.NoDaemon(f"no daemon answers at {path}: {error.strerror or error}") from None
        self._lines = LineReader()
        self._unwritten = bytearray()
        self._written = 0
        # Each descriptor goes with the byte at its position, counted from the start of the connection.
        self._descriptors: deque[tuple[int, int]] = deque()
        # For each call, its reply and the position at which its line ends.
        self._calls: dict[int, tuple[asyncio.Future[Object], int]] = {}
        self._last_number = 0
        self._events: deque[Object] = deque()
        self._changed = asyncio.Event()
        self._is_flush_due = self._is_paused = False
        self._silences = 0
        self.loop.add_reader(self._socket, self._read)
        self._watchdog = self.loop.call_later(_PATIENCE, self._check)

    async def call(self, method: str, params: Object | None = None, descriptor: int | None = None) -> Object:
        await self.drain()
        self._last_number += 1
        number = self._last_number
        line = request_line(
            number, method, {**(params or {}), **({} if descriptor is None else {"descriptor": True})}
        )
        if descriptor is not None:
            self._descriptors.append((self._written + len(self._unwritten), os.dup(descriptor)))
        self.write(line)
        reply: asyncio.Future[Object] = self.loop.create_future()
        self._calls[number] = (reply, self._written + len(self._unwritten))
        if self._is_paused:
            self._resume_reading()
        return await reply

    def write(self, lines: bytes) -> None:
        """All that is written in one turn of the loop leaves together."""
        self._unwritten += lines
        if not self._is_flush_due:
            self._is_flush_due = True
            self.loop.call_soon(self._flush)

    async def drain(self) -> None:
        while len(self._unwritten) > _MAX_UNWRITTEN_BYTES and not self.ending:
            await self._wait()
        if self.ending:
            raise self.ending

    async def events(self) -> list[Object]:
        """Waits for some. After the last, it raises `ending`."""
        while not self._events:
            if self.ending:
                raise self.ending
            await self._wait()
        return self.take_events()

    def take_events(self) -> list[Object]:
        events = list(self._events)
        self._events.clear()
        if self._is_paused:
            self._resume_reading()
        return events

    def notice_end(self) -> None:
        """Sees whether the daemon has gone since the loop last ran, so that no call is written in vain."""
        if not self.ending and not self._calls:
            self._read()

    def close(self, ending: errors.PeerdError | None = None) -> None:
        if self.ending:
            return
        self.ending = ending or errors.Closed("it has been closed")
        self._watchdog.cancel()
        if not self.loop.is_closed():
            self.loop.remove_reader(self._socket)
            self.loop.remove_writer(self._socket)
            self._changed.set()
        self._socket.close()
        for _, descriptor in self._descriptors:
            os.close(descriptor)
        for reply, end in self._calls.values():
            unknown = errors.OutcomeUnknown(
                f"{self.ending}, so the call may or may not have been carried out"
            )
            if not reply.done():
                reply.set_exception(unknown if end <= self._written else self.ending)

    async def _wait(self) -> None:
        self._changed.clear()
        await self._changed.wait()

    def _resume_reading(self) -> None:
        self._is_paused = False
        if not self.ending:
            self.loop.add_reader(self._socket, self._read)

    def _flush(self) -> None:
        while self._unwritten and not self.ending:
            places = [position - self._written for position, _ in self._descriptors]
            count = min([place for place in places if place > 0] + [_MAX_UNWRITTEN_BYTES])
            try:
                if places[:1] == [0]:
                    sent = socket.send_fds(self._socket, [self._unwritten[:count]], [self._descriptors[0][1]])
                    os.close(self._descriptors.popleft()[1])
                else:
                    with memoryview(self._unwritten) as view, view[:count] as part:
                        sent = self._socket.send(part, socket.MSG_NOSIGNAL)
            except BlockingIOError:
                return self.loop.add_writer(self._socket, self._flush)
            except OSError:
                # Reading finds the end, after whatever the daemon said before it.
                self._resume_reading()
                break
            del self._unwritten[:sent]
            self._written += sent
            self._changed.set()
        self._is_flush_due = False
        if not self.ending:
            self.loop.remove_writer(self._socket)

    def _read(self) -> None:
        try:
            data = self._socket.recv(256 << 10)
        except BlockingIOError:
            return
        except OSError:
            data = b""
        if not data:
            return self.close(errors.NoDaemon("the daemon went away"))
        self._silences = 0
        try:
            for line in self._lines.feed(data):
                self._take(line)
        except errors.PeerdError as error:
            return self.close(error)
        if len(self._events) >= _MAX_EVENTS and not self._calls:
            self._is_paused = True
            self.loop.remove_reader(self._socket)

    def _take(self, line: dict[str, Any]) -> None:
        if "id" not in line:
            self._events.append(line["params"])
            self._changed.set()
        elif line["id"] is None:
            raise errors.from_json(line["error"])
        elif (call := self._calls.pop(line["id"], None)) and not call[0].done():
            if "error" in line:
                call[0].set_exception(errors.from_json(line["error"]))
            else:
                call[0].set_result(line["result"])

    def _check(self) -> None:
        self._watchdog = self.loop.call_later(_PATIENCE, self._check)
        self._silences = self._silences + 1 if self._calls or self._unwritten else 0
        if self._silences == 2:
            self.write(request_line(0, "daemon.id", {}))
        elif self._silences > 2:
            self.close(errors.NoDaemon("the daemon does not answer"))
