"""The client that blocks. It drives an `AsyncClient` on a thread of its own."""

from __future__ import annotations

import asyncio
import atexit
import concurrent.futures
import contextlib
import functools
import threading
from collections import deque
from collections.abc import Callable, Coroutine, Sequence
from typing import TYPE_CHECKING, Any, Generic, TypeVar, cast

from . import errors
from ._async_client import LONG_POST, POSTS_AT_ONCE, AsyncClient, Filters, Lines, Path
from ._async_parts import AsyncHold, AsyncMessage, AsyncResponder, AsyncStream, AsyncSubscription, Response
from ._core import publishing_line, publishing_start
from ._model import BaseMessage, Body, Object, Recipient, Request, Value

if TYPE_CHECKING:
    from typing import Concatenate

    from typing_extensions import ParamSpec

    Parameters = ParamSpec("Parameters")

Result = TypeVar("Result")
Item = TypeVar("Item")


class _Runner:
    """An event loop on its own thread."""

    def __init__(self) -> None:
        self.loop = asyncio.new_event_loop()
        self._is_stopped = False
        self._lock = threading.RLock()
        self._thread = threading.Thread(target=self.loop.run_forever, name="peerd", daemon=True)
        self._thread.start()

    def start(self, work: Coroutine[Any, Any, Result]) -> concurrent.futures.Future[Result]:
        with self._lock:
            if self._is_stopped:
                work.close()
                raise errors.Closed("the client has been closed")
            return asyncio.run_coroutine_threadsafe(work, self.loop)

    def run(self, work: Coroutine[Any, Any, Result]) -> Result:
        """Ctrl-C cancels the work."""
        if threading.current_thread() is self._thread:
            work.close()
            raise RuntimeError("a progress callback cannot use the client")
        future = self.start(work)
        try:
            return future.result()
        except concurrent.futures.CancelledError:
            raise errors.Closed("the client has been closed") from None
        finally:
            future.cancel()

    def close(self, part: AsyncSubscription[Any] | AsyncHold | AsyncResponder | AsyncStream) -> None:
        async def close() -> None:
            part.close()

        with contextlib.suppress(errors.Closed):
            self.run(close())

    def stop(self) -> None:
        async def cancel_the_rest() -> None:
            tasks = asyncio.all_tasks() - {asyncio.current_task()}
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

        with self._lock:
            last, self._is_stopped = self.start(cancel_the_rest()), True
        last.result()
        self.loop.call_soon_threadsafe(self.loop.stop)
        self._thread.join()
        self.loop.close()


class _Facade:
    """Stands for something asynchronous that lives on the runner's loop."""

    def __init__(self, inner: Any, runner: _Runner) -> None:
        self._inner = inner
        self._runner = runner

    def _run(self, work: Coroutine[Any, Any, Result]) -> Result:
        return self._runner.run(work)

    def close(self) -> None:
        self._runner.close(self._inner)

    def __enter__(self: Result) -> Result:
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        self.close()


def _blocking(
    method: Callable[Concatenate[Any, Parameters], Coroutine[Any, Any, Result]],
) -> Callable[Concatenate[Any, Parameters], Result]:
    @functools.wraps(method)
    def run(self: _Facade, /, *arguments: Any, **options: Any) -> Result:
        return self._run(method(self._inner, *arguments, **options))

    return cast("Callable[Concatenate[Any, Parameters], Result]", run)


class Message(BaseMessage):
    def __init__(self, inner: AsyncMessage, runner: _Runner) -> None:
        for name in BaseMessage.__slots__:
            setattr(self, name, getattr(inner, name))
        self._inner = inner
        self._runner = runner

    def ack(self) -> None:
        """Moves the subscription's cursor past it.

        With no cursor, or for a message that is not stored, it does nothing.
        """
        self._runner.run(self._inner.ack())


class Subscription(_Facade, Generic[Item]):
    """An endless sequence, which goes on when the daemon restarts.

    It ends when it or its client is closed.
    """

    def __init__(self, inner: AsyncSubscription[Any], runner: _Runner, wrap: Callable[[Any], Item]) -> None:
        super().__init__(runner.run(inner.start()), runner)
        self._wrap = wrap
        self._items: deque[Any] = deque()
        self._lock = threading.Lock()

    @property
    def missed(self) -> int:
        """How many events the daemon has said that this reader missed."""
        return int(self._inner.missed)

    def next(self, timeout: float | None = None) -> Item:
        """Raises `Timeout` if nothing comes in time."""

        async def fetch() -> None:
            self._items += await self._inner.next_batch()

        with self._lock:
            try:
                if not self._items:
                    # With no time at all, it would be cancelled before it had looked.
                    self._run(asyncio.wait_for(fetch(), None if timeout is None else max(timeout, 0.005)))
            except asyncio.TimeoutError:  # It is not the built-in one before 3.11.
                if not self._items:
                    raise errors.Timeout(f"nothing came in {timeout} s") from None
            return self._wrap(self._items.popleft())

    def __iter__(self) -> Subscription[Item]:
        return self

    def __next__(self) -> Item:
        try:
            return self.next()
        except errors.Closed:
            raise StopIteration from None


class Hold(_Facade):
    """A held value, which is held again when the daemon restarts."""

    update = _blocking(AsyncHold.update)


class Responder(_Facade):
    """Answers requests in the background."""

    wait = _blocking(AsyncResponder.wait)


class Stream(_Facade):
    """Bytes in both directions. A stream that breaks raises, so its end is never taken for a clean one.

    Leaving it as a context finishes it, or after an exception breaks it.
    """

    read = _blocking(AsyncStream.read)
    read_all = _blocking(AsyncStream.read_all)
    write = _blocking(AsyncStream.write)
    finish_writing = _blocking(AsyncStream.finish_writing)
    finish = _blocking(AsyncStream.finish)

    @property
    def peer(self) -> str:
        return str(self._inner.peer)

    def __exit__(self, kind: object, *_: object) -> None:
        self._run(self._inner.__aexit__(kind))


class Client(_Facade):
    """Any number of threads may use it at once. Times are in seconds. Make it after any `fork`.

    It connects at its first call. If the daemon goes away after that, a call waits `patience` for it to come
    back.
    """

    _inner: AsyncClient

    def __init__(self, path: Path | None = None, *, patience: float = 10) -> None:
        super().__init__(AsyncClient(path, patience=patience), _Runner())
        self.path = self._inner.path
        self._posts: deque[str] = deque()
        self._is_posting = False
        self._is_closed = False
        self._posting_turn: asyncio.Lock | None = None
        atexit.register(self.close)

    def close(self) -> None:
        """Ends its subscriptions, responders, held values and streams, once the daemon has all that was
        published.
        """
        if self._is_closed:
            return
        self._is_closed = True
        atexit.unregister(self.close)
        try:
            self._run(self._inner.close())
        finally:
            self._runner.stop()

    call = _blocking(AsyncClient.call)
    id = _blocking(AsyncClient.id)
    status = _blocking(AsyncClient.status)
    peers = _blocking(AsyncClient.peers)
    wait = _blocking(AsyncClient.wait)
    ping = _blocking(AsyncClient.ping)
    join = _blocking(AsyncClient.join)
    leave = _blocking(AsyncClient.leave)
    send = _blocking(AsyncClient.send)
    publish = _blocking(AsyncClient.publish)
    flush = _blocking(AsyncClient.flush)
    set = _blocking(AsyncClient.set)
    unset = _blocking(AsyncClient.unset)
    get = _blocking(AsyncClient.get)
    values = _blocking(AsyncClient.values)
    request = _blocking(AsyncClient.request)
    request_each = _blocking(AsyncClient.request_each)
    send_file = _blocking(AsyncClient.send_file)
    receive = _blocking(AsyncClient.receive)
    share = _blocking(AsyncClient.share)
    mirror = _blocking(AsyncClient.mirror)
    shares = _blocking(AsyncClient.shares)
    unshare = _blocking(AsyncClient.unshare)
    list = peers

    def post(
        self,
        topic: str,
        body: Body,
        *,
        delivery: str | None = None,
        ttl: float | None = None,
        guests: bool = False,
    ) -> None:
        """Publishes without waiting, and so never hears of a failure.

        It waits only while the daemon is behind. While the daemon is away, the message is dropped.
        """
        line = publishing_line(publishing_start(topic, delivery, ttl, guests), body)
        self._posts.append(line)
        if len(line) > LONG_POST:
            self._runner.run(self._hand_over_posts())
        elif not self._is_posting:
            self._is_posting = True
            self._runner.start(self._hand_over_posts())
        elif len(self._posts) >= 8 * POSTS_AT_ONCE:
            self._runner.run(self._hand_over_posts())

    def messages(
        self,
        topics: Filters = None,
        *,
        cursor: str | None = None,
        after: int | None = None,
        sender: Recipient | None = None,
        trusted: bool = False,
        guests: bool = False,
    ) -> Subscription[Message]:
        """New messages; or those after the `seq` given; or those that the cursor has not acknowledged."""
        inner = self._inner.messages(
            topics, cursor=cursor, after=after, sender=sender, trusted=trusted, guests=guests
        )
        return Subscription(inner, self._runner, functools.partial(Message, runner=self._runner))

    def inbox(
        self,
        topics: Filters = None,
        *,
        after: int = 0,
        sender: Recipient | None = None,
        last: int | None = None,
    ) -> Sequence[Message]:
        """The stored messages, oldest first."""
        return [
            Message(each, self._runner)
            for each in self._run(self._inner.inbox(topics, after=after, sender=sender, last=last))
        ]

    def watch(self, types: Filters = None, *, topics: Filters = None) -> Subscription[Object]:
        """Events as the daemon gives them. After a restart, they start again with how things stand."""
        return Subscription(self._inner.watch(types, topics=topics), self._runner, lambda event: event)

    def value_changes(
        self, keys: Filters = None, *, writer: Recipient | None = None, guests: bool = False
    ) -> Subscription[Value]:
        """The present values, and then changes."""
        return Subscription(
            self._inner.value_changes(keys, writer=writer, guests=guests), self._runner, lambda value: value
        )

    def hold(self, key: str, body: Body, *, guests: bool = False) -> Hold:
        """The value goes when the hold or the client is closed, or the program ends."""
        return Hold(self._run(self._inner.hold(key, body, guests=guests)), self._runner)

    def respond(
        self,
        topic: str,
        handler: Callable[[Request], Response],
        *,
        senders: Sequence[Recipient] = (),
        roles: Sequence[str] = (),
        guests: bool = False,
        jobs: int = 128,
    ) -> Responder:
        """Answers in the background, on up to `jobs` threads.

        If the handler raises, the asker gets the exit status 1.
        """
        threads = concurrent.futures.ThreadPoolExecutor(jobs, thread_name_prefix="peerd-responder")

        async def handle(request: Request) -> Response:
            return await asyncio.wrap_future(threads.submit(handler, request))

        return Responder(
            self._run(
                self._inner.respond(topic, handle, senders=senders, roles=roles, guests=guests, jobs=jobs)
            ),
            self._runner,
        )

    def stream(self, peer: Recipient, name: str, *, timeout: float | None = None) -> Stream:
        """Returns once a listener has accepted it."""
        return Stream(self._run(self._inner.stream(peer, name, timeout=timeout)), self._runner)

    def listen(
        self, name: str, *, senders: Sequence[Recipient] = (), roles: Sequence[str] = (), guests: bool = False
    ) -> Subscription[Stream]:
        """Each stream that a peer opens, accepted."""
        inner = self._inner.listen(name, senders=senders, roles=roles, guests=guests)
        return Subscription(inner, self._runner, functools.partial(Stream, runner=self._runner))

    def _run(self, work: Coroutine[Any, Any, Result]) -> Result:
        """What was posted goes first."""
        if self._is_posting or self._posts:
            with contextlib.suppress(errors.Closed):
                self._runner.run(self._hand_over_posts())
        return self._runner.run(work)

    async def _hand_over_posts(self) -> None:
        self._posting_turn = self._posting_turn or asyncio.Lock()
        async with self._posting_turn:
            while self._posts:
                lines: Lines = [self._posts.popleft() for _ in range(len(self._posts))]
                try:
                    await self._inner.post_lines(lines)
                except BaseException:
                    self._is_posting = False
                    raise
            self._is_posting = False
            # One may have come between the last look and the line above.
            if self._posts:
                await self._inner.post_lines([self._posts.popleft() for _ in range(len(self._posts))])
