"""What lasts beyond one call: subscriptions, responders, held values and streams."""

from __future__ import annotations

import asyncio
import contextlib
import logging
import socket
from collections import deque
from collections.abc import Awaitable, Callable, Generator, Iterator
from typing import Any, Generic, TypeVar, Union

from . import errors
from ._connection import Connection
from ._model import BaseMessage, Body, Object, Reply, Request, Sender, bytes_of, bytes_param

Item = TypeVar("Item")
Response = Union[Body, Reply, None]
Connect = Callable[[], Awaitable[Connection]]
SetUp = Callable[[Connection], Awaitable[object]]

log = logging.getLogger("peerd")
PASSING = (errors.NoDaemon, errors.OutcomeUnknown, errors.Stopping)


class LastingConnection:
    """A connection that is made, and set up, again whenever the daemon has gone and come back."""

    def __init__(self, connect: Connect, set_up: SetUp) -> None:
        self.connection: Connection | None = None
        self._connect = connect
        self._set_up = set_up
        self._is_closed = False

    async def open(self) -> None:
        connection = await self._connect()
        try:
            await self._set_up(connection)
            if self._is_closed:
                raise errors.Closed("it has been closed")
        except BaseException:
            connection.close()
            raise
        self.connection = connection

    async def events(self) -> list[Object]:
        """Empty after a restart. Raises `Closed` once it has been closed."""
        assert self.connection
        try:
            return await self.connection.events()
        except errors.NoDaemon:
            log.info("the daemon went away; waiting for it to come back")
        pause = 0.05
        while not self._is_closed:
            await asyncio.sleep(pause)
            with contextlib.suppress(*PASSING, errors.Busy):
                await self.open()
                return []
            pause = min(2 * pause, 1)
        raise errors.Closed("it has been closed")

    def close(self) -> None:
        self._is_closed = True
        if self.connection:
            self.connection.close()

    def close_soon(self) -> None:
        """From any thread."""
        if self.connection and not self.connection.ending and not self.connection.loop.is_closed():
            self.connection.loop.call_soon_threadsafe(self.close)


class AsyncMessage(BaseMessage):
    def __init__(self, fields: Object, acknowledge: Callable[[int], Awaitable[object]] | None = None) -> None:
        super().__init__(fields)
        self._acknowledge = acknowledge

    async def ack(self) -> None:
        """Moves the subscription's cursor past it.

        With no cursor, or for a message that is not stored, it does nothing.
        """
        if self._acknowledge and self.seq is not None:
            await self._acknowledge(self.seq)


async def _fetch(
    lasting: LastingConnection, convert: Callable[[list[Object]], Awaitable[list[Item]]]
) -> tuple[list[Item], int]:
    """Some items, and how many were missed. It does not hold the subscription, which closes if dropped."""
    events = await lasting.events()
    return await convert(events), sum(each["missed"] for each in events if each["type"] == "gap")


class AsyncSubscription(Generic[Item]):
    """An endless sequence, which goes on when the daemon restarts.

    It starts when it is awaited, entered or iterated. `missed` is how many events the daemon has said that
    this reader missed.
    """

    def __init__(
        self, lasting: LastingConnection, convert: Callable[[list[Object]], Awaitable[list[Item]]]
    ) -> None:
        self.missed = 0
        self._lasting = lasting
        self._convert = convert
        self._items: deque[Item] = deque()
        # It outlasts a reader that gives up, so that no event is dropped and no reconnection cut short.
        self._fetching: asyncio.Task[tuple[list[Item], int]] | None = None

    async def start(self) -> AsyncSubscription[Item]:
        if not self._lasting.connection:
            await self._lasting.open()
        return self

    async def next_batch(self) -> list[Item]:
        """All that has come, once that is anything."""
        await self.start()
        while not self._items:
            if not self._fetching:
                self._fetching = asyncio.ensure_future(_fetch(self._lasting, self._convert))
                self._fetching.add_done_callback(lambda task: task.cancelled() or task.exception())
            fetching = self._fetching
            if not fetching.done():
                await asyncio.wait([fetching])
            if fetching.cancelled():
                raise errors.Closed("it has been closed")
            if self._fetching is fetching:
                self._fetching = None
                fetched, missed = fetching.result()
                self._items += fetched
                if missed:
                    self.missed += missed
                    log.warning("a subscription has missed %d events", missed)
        items = list(self._items)
        self._items.clear()
        return items

    def close(self) -> None:
        self._items.clear()
        self._lasting.close()
        if self._fetching:
            self._fetching.cancel()
            self._fetching = None

    def __await__(self) -> Generator[Any, None, AsyncSubscription[Item]]:
        return self.start().__await__()

    async def __aenter__(self) -> AsyncSubscription[Item]:
        return await self.start()

    async def __aexit__(self, *_: object) -> None:
        self.close()

    def __aiter__(self) -> AsyncSubscription[Item]:
        return self

    async def __anext__(self) -> Item:
        if not self._items:
            try:
                self._items += await self.next_batch()
            except errors.Closed:
                raise StopAsyncIteration from None
        return self._items.popleft()

    def __del__(self) -> None:
        # One that nobody reads would hold up the senders of live messages.
        self._lasting.close_soon()


class _Background:
    """Lasts until it is closed, or its client is."""

    def __init__(self, lasting: LastingConnection, tasks: set[asyncio.Task[None]]) -> None:
        self._lasting = lasting
        self._task = asyncio.ensure_future(self._follow())
        tasks.add(self._task)
        self._task.add_done_callback(tasks.discard)

    async def wait(self) -> None:
        """Returns once it has been closed, and raises if anything else has ended it."""
        await asyncio.wait([self._task])
        if not self._task.cancelled():
            self._task.result()

    def close(self) -> None:
        self._lasting.close()

    async def __aexit__(self, *_: object) -> None:
        self.close()

    def _handle(self, events: list[Object]) -> None:
        pass

    async def _follow(self) -> None:
        try:
            while True:
                self._handle(await self._lasting.events())
        except errors.Closed:
            pass
        except errors.PeerdError as error:
            log.error("a responder or a held value has ended: %s", error)
            raise
        finally:
            self._handle([])
            self._lasting.close()


class AsyncHold(_Background):
    """A held value, which is held again when the daemon restarts."""

    def __init__(self, lasting: LastingConnection, tasks: set[asyncio.Task[None]], params: Object) -> None:
        super().__init__(lasting, tasks)
        self._params = params

    async def update(self, body: Body) -> None:
        """While the daemon is away, this takes effect when it is back."""
        assert self._lasting.connection
        new = {key: value for key, value in self._params.items() if not key.startswith("body")} | bytes_param(
            body
        )
        with contextlib.suppress(*PASSING):
            await self._lasting.connection.call("value.set", new)
        self._params.clear()
        self._params.update(new)

    async def __aenter__(self) -> AsyncHold:
        return self


class AsyncResponder(_Background):
    """Answers requests, each in a task of its own, which is cancelled if the asker gives up."""

    def __init__(
        self,
        lasting: LastingConnection,
        tasks: set[asyncio.Task[None]],
        handler: Callable[[Request], Awaitable[Response]],
        jobs: int,
    ) -> None:
        super().__init__(lasting, tasks)
        self._handler = handler
        self._turns = asyncio.Semaphore(jobs)
        self._jobs: dict[str, asyncio.Task[None]] = {}

    async def __aenter__(self) -> AsyncResponder:
        return self

    def _handle(self, events: list[Object]) -> None:
        # With no events, the connection has gone, and its requests with it.
        cancelled = (
            [each["id"] for each in events if each["type"] == "request.cancelled"]
            if events
            else list(self._jobs)
        )
        for event in events:
            if event["type"] == "request" and self._lasting.connection:
                self._jobs[event["id"]] = asyncio.ensure_future(self._answer(event, self._lasting.connection))
        for key in cancelled:
            if job := self._jobs.pop(key, None):
                job.cancel()

    async def _answer(self, event: Object, connection: Connection) -> None:
        async def send(reply: Reply) -> None:
            details = bytes_param(reply.error_output, "error_output") if reply.error_output else {}
            await connection.call(
                "request.reply",
                {"id": event["id"], "exit_status": reply.exit_status, **bytes_param(reply.body), **details},
            )

        try:
            async with self._turns:
                response = await self._handler(Request(Sender.read(event), event["topic"], bytes_of(event)))
            with contextlib.suppress(*PASSING, errors.NotFound, errors.Closed):
                await send(
                    response if isinstance(response, Reply) else Reply(b"" if response is None else response)
                )
        except Exception as error:
            log.exception("a responder failed on %r", event["topic"])
            # An exception's text may hold paths and secrets, which are not for guests.
            text = f"{type(error).__name__}: {error}\n" if event["trusted"] else ""
            with contextlib.suppress(errors.PeerdError):
                await send(Reply(exit_status=1, error_output=text.encode(errors="replace")[:60_000]))
        finally:
            self._jobs.pop(event["id"], None)


class AsyncStream:
    """Bytes in both directions. A stream that breaks raises, so its end is never taken for a clean one.

    Leaving it as a context finishes it, or after an exception breaks it. `peer` is the other side's ID.
    """

    def __init__(self, connection: Connection, end: socket.socket, reply: Object) -> None:
        self.peer: str = reply["peer"]
        self._id = {"id": reply["id"]}
        self._connection = connection
        self._end = end
        self._has_ended_writing = self._is_closed = False
        self._users = 0

    @classmethod
    async def start(cls, connection: Connection, method: str, params: Object) -> AsyncStream:
        ours, theirs = socket.socketpair()
        try:
            with theirs:
                reply = await connection.call(method, {**params, "confirm": True}, theirs.fileno())
        except BaseException:
            ours.close()
            connection.close()
            raise
        ours.setblocking(False)
        return cls(connection, ours, reply)

    async def read(self, limit: int = 256 << 10) -> bytes:
        """Some bytes, or none once the other side has finished writing."""
        try:
            with self._using():
                data = await asyncio.get_running_loop().sock_recv(self._end, limit)
        except OSError as error:
            raise await self._break() or errors.StreamBroken(str(error)) from None
        if not data and (failure := await self._break()):
            raise failure
        return data

    async def read_all(self) -> bytes:
        pieces = []
        while piece := await self.read():
            pieces.append(piece)
        return b"".join(pieces)

    async def write(self, data: bytes) -> None:
        try:
            with self._using():
                await asyncio.get_running_loop().sock_sendall(self._end, data)
        except OSError as error:
            raise await self._break() or errors.StreamBroken(str(error)) from None

    async def finish_writing(self) -> None:
        if not self._has_ended_writing:
            self._has_ended_writing = True
            self._end.shutdown(socket.SHUT_WR)
            await self._connection.call("stream.end", self._id)

    async def finish(self) -> None:
        """Returns once the other side has all that was written. Read to the end first."""
        try:
            await self.finish_writing()
            if await self.read():
                raise errors.StreamBroken("the stream was finished with bytes unread; read to its end first")
            await self._connection.call("stream.wait", self._id)
        finally:
            self.close()

    def close(self) -> None:
        """Breaks it, unless it has been finished."""
        self._is_closed = True
        self._connection.close()
        if self._users:
            # Closing the socket would wake nobody who waits on it. The last of them closes it.
            self._end.shutdown(socket.SHUT_RDWR)
        else:
            self._end.close()

    async def __aenter__(self) -> AsyncStream:
        return self

    async def __aexit__(self, kind: object, *_: object) -> None:
        if kind is None and not self._is_closed:
            await self.finish()
        self.close()

    @contextlib.contextmanager
    def _using(self) -> Iterator[None]:
        self._users += 1
        try:
            yield
        finally:
            self._users -= 1
            if self._is_closed and not self._users:
                self._end.close()

    async def _break(self) -> errors.PeerdError | None:
        """The daemon tells of a break before it closes the stream's socket, so any later reply comes after
        that.
        """
        try:
            await self._connection.call("daemon.id")
        except errors.PeerdError as error:
            return errors.StreamBroken(f"the stream broke: {error}")
        for event in self._connection.take_events():
            if event["type"] == "stream.broken":
                failure = errors.from_json({"message": event["error"]["message"], "data": event["error"]})
                self._connection.close(failure)
                return failure
        return None
