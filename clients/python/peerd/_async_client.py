"""The client for asyncio."""

from __future__ import annotations

import asyncio
import contextlib
import fcntl
import inspect
import json
import math
import os
import signal
import tarfile
import tempfile
import weakref
from collections.abc import Awaitable, Callable, Sequence
from subprocess import PIPE
from typing import IO, Any, TypeVar, Union

from . import errors
from ._async_parts import (
    PASSING,
    AsyncHold,
    AsyncMessage,
    AsyncResponder,
    AsyncStream,
    AsyncSubscription,
    LastingConnection,
    Response,
    SetUp,
    log,
)
from ._connection import Connection, default_path
from ._core import InboxPlace, ValueBook, checked_delivery, publishing_line, publishing_start
from ._model import (
    Answer,
    Body,
    Object,
    Peer,
    Receipt,
    Recipient,
    Recipients,
    Request,
    Share,
    Value,
    bytes_of,
    bytes_param,
    query,
    recipient_params,
)

Result = TypeVar("Result")
Path = Union[str, "os.PathLike[str]"]
Filters = Union[str, Sequence[str], None]
Objects = list[Object]
Messages = list[AsyncMessage]
Values = list[Value]
Streams = list[AsyncStream]
Lines = list[str]
Tasks = set["asyncio.Task[None]"]

# So many lines that nobody waits for are handed to the connection at once.
POSTS_AT_ONCE = 512
# A longer line is handed over at once, which bounds the bytes that wait.
LONG_POST = 16 << 10


def _query(peer: Recipient | None) -> str | None:
    return None if peer is None else query(peer)


def _archive(folder: Path) -> IO[bytes]:
    with contextlib.ExitStack() as stack:
        file = stack.enter_context(tempfile.TemporaryFile())
        with tarfile.open(fileobj=file, mode="w") as archive:
            archive.add(os.path.realpath(folder), arcname=".")
        file.seek(0)
        stack.pop_all()
        return file


# This holds a command back until `_kill_at_end_of` is in force, and drops it if this program ends first.
_AFTER_A_LINE = ["/bin/sh", "-c", 'read -r line && exec "$@"', "sh"]


def _kill(process: asyncio.subprocess.Process) -> None:
    with contextlib.suppress(ProcessLookupError):
        process.kill()


def _kill_at_end_of(pipe: IO[bytes], pid: int) -> None:
    """Has the kernel kill the process, which holds this reading end, once the writing end closes.

    That happens however this program and its forks end. Unlike PR_SET_PDEATHSIG, it depends on no thread, and
    runs no code in the child.
    """
    with contextlib.suppress(ProcessLookupError):
        fcntl.fcntl(pipe, fcntl.F_SETOWN, pid)
        fcntl.fcntl(pipe, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(pipe, fcntl.F_SETFL, os.O_ASYNC)


class AsyncClient:
    """Any number of tasks on one loop may use it at once. Times are in seconds.

    It connects at its first call. If the daemon goes away after that, a call waits `patience` for it to come
    back.
    """

    def __init__(self, path: Path | None = None, *, patience: float = 10) -> None:
        self.path = default_path() if path is None else os.fspath(path)
        self._patience = patience
        self._has_connected = self._is_closed = False
        self._shared: Connection | None = None
        self._connections: weakref.WeakSet[Connection] = weakref.WeakSet()
        self._children: weakref.WeakSet[asyncio.subprocess.Process] = weakref.WeakSet()
        self._tasks: Tasks = {*()}
        self._posts: Lines = []
        self._has_unconfirmed_posts = self._is_dropping_posts = False

    async def __aenter__(self) -> AsyncClient:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        """Ends its subscriptions, responders, held values and streams, once the daemon has all that was
        published.
        """
        try:
            if not self._is_closed and self._has_unconfirmed_posts:
                # What an absent daemon had not read is lost, so it is not waited for.
                with contextlib.suppress(*PASSING):
                    connection = await self._shared_connection(patience=0)
                    self._write_posts()
                    await connection.call("daemon.id")
        finally:
            self._is_closed = True
            for connection in [*self._connections]:
                connection.close()
            for child in [*self._children]:
                _kill(child)
            for task in [*self._tasks]:
                task.cancel()
            await asyncio.gather(*self._tasks, return_exceptions=True)

    async def call(self, method: str, /, **params: Any) -> Object:
        """Any method of the control protocol that needs no connection of its own."""
        connection = await self._shared_connection()
        self._write_posts()
        return await connection.call(method, params)

    # Peers

    async def id(self) -> str:
        identity: str = (await self.call("daemon.id"))["id"]
        return identity

    async def status(self) -> Object:
        return await self.call("daemon.status")

    async def peers(self, *, all: bool = False) -> Sequence[Peer]:
        """With `all`, also the known peers that are away."""
        return [Peer.read(each) for each in (await self.call("peer.list", all=all))["peers"]]

    async def wait(self, peer: Recipient, *, timeout: float | None = None) -> Peer:
        """Waits until it is connected, across restarts of the daemon."""
        reply = await self._across_restarts(
            lambda left: self.call("peer.wait", peer=query(peer), timeout=left), timeout
        )
        return Peer.read(reply["peers"][0])

    async def ping(self, peer: Recipient, *, timeout: float | None = None) -> float:
        return float((await self.call("peer.ping", peer=query(peer), timeout=timeout))["rtt"])

    async def join(self, group: str) -> None:
        await self.call("group.join", group=group)

    async def leave(self, group: str) -> None:
        await self.call("group.leave", group=group)

    # Messages

    async def send(
        self,
        to: Recipients,
        body: Body,
        *,
        topic: str = "",
        delivery: str | None = None,
        queue: bool = False,
        ttl: float | None = None,
        key: str | None = None,
        trusted: bool = False,
        timeout: float | None = None,
    ) -> Receipt:
        """Returns once each recipient has stored it, unless `delivery` or `queue` asks for less."""
        params = {
            **recipient_params(to),
            **bytes_param(body),
            "topic": topic,
            "delivery": checked_delivery(delivery),
            "ttl": ttl,
            "key": key,
        }
        return Receipt.read(
            await self.call(
                "message.send", **params, queue=queue or None, trusted=trusted or None, timeout=timeout
            )
        )

    async def publish(
        self,
        topic: str,
        body: Body,
        *,
        delivery: str | None = None,
        queue: bool = False,
        ttl: float | None = None,
        key: str | None = None,
        guests: bool = False,
        timeout: float | None = None,
    ) -> Receipt:
        """Sends to whoever listens, and returns once they have it."""
        params = {
            **bytes_param(body),
            "topic": topic,
            "delivery": checked_delivery(delivery),
            "ttl": ttl,
            "key": key,
            "timeout": timeout,
        }
        return Receipt.read(
            await self.call(
                "message.send", subscribers=True, **params, queue=queue or None, guests=guests or None
            )
        )

    async def post(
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
        posts = self._posts
        line = publishing_line(publishing_start(topic, delivery, ttl, guests), body)
        if len(line) > LONG_POST:
            return await self.post_lines([line])
        posts.append(line)
        if len(posts) == 1:
            await self.post_lines([])
            asyncio.get_running_loop().call_soon(self._write_posts)
        elif len(posts) >= POSTS_AT_ONCE:
            self._write_posts()
            await asyncio.sleep(0)

    async def post_lines(self, lines: Lines) -> None:
        """For `Client`, which makes its lines on the caller's thread."""
        self._has_unconfirmed_posts = True
        try:
            await (await self._shared_connection(patience=0)).drain()
        except errors.NoDaemon as error:
            self._posts.clear()
            if not self._is_dropping_posts:
                log.warning("dropping posts until the daemon is back: %s", error)
            self._is_dropping_posts = True
            # A loop that only posts must let other tasks run.
            return await asyncio.sleep(0)
        except BaseException:
            self._posts.clear()
            raise
        self._is_dropping_posts = False
        if lines:
            self._posts += lines
            self._write_posts()

    async def flush(self) -> None:
        """Returns once the daemon has read all that was posted, except what was dropped in its absence."""
        self._has_unconfirmed_posts = False
        await self.call("daemon.id")

    def messages(
        self,
        topics: Filters = None,
        *,
        cursor: str | None = None,
        after: int | None = None,
        sender: Recipient | None = None,
        trusted: bool = False,
        guests: bool = False,
    ) -> AsyncSubscription[AsyncMessage]:
        """New messages; or those after the `seq` given; or those that the cursor has not acknowledged."""
        place = InboxPlace(after, has_cursor=cursor is not None)
        params = {
            "types": "message",
            "topics": topics,
            "cursor": cursor,
            "from": _query(sender),
            "trusted": trusted,
            "guests": guests or None,
        }

        async def set_up(connection: Connection) -> None:
            start = place.resume(await connection.call("daemon.status"))
            await connection.call("event.subscribe", {**params, "after": start})
            place.note_subscribed()

        async def acknowledge(seq: int) -> None:
            try:
                await self.call("cursor.ack", name=cursor, seq=seq)
            except errors.OutcomeUnknown:
                # Acknowledging twice does no harm.
                await self.call("cursor.ack", name=cursor, seq=seq)

        async def convert(events: Objects) -> Messages:
            fresh = (each for each in events if each["type"] == "message" and place.is_new(each))
            return [AsyncMessage(each, acknowledge if cursor else None) for each in fresh]

        return AsyncSubscription(self._lasting(set_up), convert)

    async def inbox(
        self,
        topics: Filters = None,
        *,
        after: int = 0,
        sender: Recipient | None = None,
        last: int | None = None,
    ) -> Sequence[AsyncMessage]:
        """The stored messages, oldest first."""
        params = {"topic": topics, "from": _query(sender), "after": after, "last": last}
        return [AsyncMessage(each) for each in await self._pages("message.list", "messages", params)]

    def watch(self, types: Filters = None, *, topics: Filters = None) -> AsyncSubscription[Object]:
        """Events as the daemon gives them. After a restart, they start again with how things stand."""

        async def convert(events: Objects) -> Objects:
            return events

        params = {"types": types, "topics": topics}
        return AsyncSubscription(
            self._lasting(lambda connection: connection.call("event.subscribe", params)), convert
        )

    # Values

    async def set(self, key: str, body: Body) -> int:
        """Returns the version, once the value is on this machine's disk."""
        return int((await self.call("value.set", key=key, **bytes_param(body)))["version"])

    async def unset(self, key: str) -> None:
        await self.call("value.unset", key=key)

    async def hold(self, key: str, body: Body, *, guests: bool = False) -> AsyncHold:
        """The value goes when the hold or the client is closed, or the program ends."""
        params = {"key": key, "held": True, "guests": guests, **bytes_param(body)}

        async def set_up(connection: Connection) -> None:
            # It may be updated while the call is under way.
            sent = None
            while sent != params:
                sent = {**params}
                await connection.call("value.set", sent)

        lasting = self._lasting(set_up)
        await lasting.open()
        return AsyncHold(lasting, self._tasks, params)

    async def get(
        self, key: str, *, writer: Recipient | None = None, wait: bool = False, timeout: float | None = None
    ) -> Value | None:
        """The newest value of the key, or None. With `wait`, it waits until there is one."""
        params = {"keys": key, "from": _query(writer), "newest": True}
        if not wait:
            found = await self._values(params)
            return found[0] if found else None

        async def first() -> Value:
            async with self.value_changes(key, writer=writer) as changes:
                while not (found := await self._values(params)):
                    await changes.next_batch()
                return found[0]

        try:
            return await self._across_restarts(lambda left: asyncio.wait_for(first(), left), timeout)
        except asyncio.TimeoutError:  # It is not the built-in one before 3.11.
            raise errors.Timeout(f"there is still no value of {key!r}") from None

    async def values(
        self, keys: Filters = None, *, writer: Recipient | None = None, guests: bool = False
    ) -> Sequence[Value]:
        """Every writer's."""
        params = {"keys": keys, "from": _query(writer), "guests": guests}
        return await self._values(params)

    def value_changes(
        self, keys: Filters = None, *, writer: Recipient | None = None, guests: bool = False
    ) -> AsyncSubscription[Value]:
        """The present values, and then changes."""
        book = ValueBook()
        params = {"types": "value", "topics": keys, "from": _query(writer), "guests": guests}

        async def convert(events: Objects) -> Values:
            changes = [Value.read(each) for each in events if each["type"] != "gap"]
            news = [each for each in changes if book.is_news(each)]
            if len(changes) < len(events) or not events:
                # Some may have gone unannounced. If this fails, the daemon has gone again, and it is tried
                # again.
                with contextlib.suppress(*PASSING, errors.PeerNotFound):
                    news += book.gone_from([*await self.values(keys, writer=writer, guests=guests)])
            return news

        return AsyncSubscription(
            self._lasting(lambda connection: connection.call("event.subscribe", params)), convert
        )

    # Requests

    async def request(
        self, peer: Recipient, topic: str, body: Body = b"", *, timeout: float | None = None
    ) -> Answer:
        """Raises if there is no answer. A responder's own failure is in `exit_status`."""
        reply = await self.call(
            "request.send", to=query(peer), topic=topic, timeout=timeout, **bytes_param(body)
        )
        return Answer.read(reply["results"][0])

    async def request_each(
        self, to: Recipients, topic: str, body: Body = b"", *, timeout: float | None = None
    ) -> Sequence[Answer]:
        """An answer for each recipient, with `error` set for those that gave none."""
        try:
            reply = await self.call(
                "request.send", **recipient_params(to), topic=topic, timeout=timeout, **bytes_param(body)
            )
        except errors.PeerdError as error:
            if "results" not in error.data:
                raise
            reply = error.data
        return [Answer.read(each) for each in reply["results"]]

    async def respond(
        self,
        topic: str,
        handler: Callable[[Request], Awaitable[Response] | Response],
        *,
        senders: Sequence[Recipient] = (),
        roles: Sequence[str] = (),
        guests: bool = False,
        jobs: int = 128,
    ) -> AsyncResponder:
        """Answers in the background, up to `jobs` at once.

        If the handler raises, the asker gets the exit status 1.
        """

        async def handle(request: Request) -> Response:
            response = handler(request)
            return await response if inspect.isawaitable(response) else response

        lasting = self._listener("request.listen", {"topic": topic}, senders, roles, guests)
        await lasting.open()
        return AsyncResponder(lasting, self._tasks, handle, jobs)

    # Files, streams and shares

    async def send_file(
        self,
        to: Recipients,
        path: Path,
        *,
        name: str | None = None,
        topic: str = "",
        queue: bool = False,
        ttl: float | None = None,
        timeout: float | None = None,
        progress: Callable[[int, int | None], object] | None = None,
    ) -> Receipt:
        """Sends a file or a folder.

        `progress` is given the bytes that one recipient has, and the size. Cancelling stops it.
        """
        is_folder = os.path.isdir(path)
        own_name = os.fsencode(name or os.path.basename(os.path.abspath(path)))
        params = {
            **recipient_params(to),
            **bytes_param(own_name, "name"),
            "topic": topic,
            "queue": queue,
            "ttl": ttl,
            "timeout": timeout,
        }

        async def report(connection: Connection) -> None:
            while progress:
                for event in await connection.events():
                    try:
                        progress(event["done"], event["size"])
                    except Exception:
                        log.exception("the progress callback failed")

        with await asyncio.to_thread(lambda: _archive(path) if is_folder else open(path, "rb")) as file:
            connection = await self._connect()
            reporter = asyncio.ensure_future(report(connection))
            try:
                reply = await connection.call(
                    "file.send", {**params, "folder": is_folder, "progress": bool(progress)}, file.fileno()
                )
                # The events came before the reply, and have woken the reporter.
                await asyncio.sleep(0)
                return Receipt.read(reply)
            finally:
                reporter.cancel()
                connection.close()

    async def receive(
        self,
        folder: Path,
        *,
        topics: Sequence[str] = (),
        wait: bool = False,
        overwrite: bool = False,
        timeout: float | None = None,
    ) -> Sequence[str]:
        """Moves the files that have arrived into the folder, and returns their paths. It runs peerctl.

        With `wait`, it waits until there is one, across restarts of the daemon.
        """

        def attempt(left: float | None) -> Awaitable[Objects]:
            options = {"wait": wait, "overwrite": overwrite, "timeout": left}
            return self._peerctl(["receive", *(f"--topic={each}" for each in topics)], options, folder)

        lines = await (self._across_restarts(attempt, timeout) if wait else attempt(timeout))
        return [os.fsdecode(bytes_of(each, "file")) for each in lines]

    async def stream(self, peer: Recipient, name: str, *, timeout: float | None = None) -> AsyncStream:
        """Returns once a listener has accepted it."""
        return await AsyncStream.start(
            await self._connect(), "stream.open", {"peer": query(peer), "name": name, "timeout": timeout}
        )

    def listen(
        self, name: str, *, senders: Sequence[Recipient] = (), roles: Sequence[str] = (), guests: bool = False
    ) -> AsyncSubscription[AsyncStream]:
        """Each stream that a peer opens, accepted."""

        async def convert(events: Objects) -> Streams:
            streams = []
            for event in (each for each in events if each["type"] == "stream.incoming"):
                with contextlib.suppress(
                    *PASSING, errors.NotFound, errors.StreamBroken, errors.PeerUnreachable
                ):
                    connection = await self._connect(patience=0)
                    streams.append(await AsyncStream.start(connection, "stream.accept", {"id": event["id"]}))
            return streams

        return AsyncSubscription(
            self._listener("stream.listen", {"name": name}, senders, roles, guests), convert
        )

    async def share(
        self, name: str, folder: Path, *, check_all: bool = False, skip_links: bool = False
    ) -> Share:
        """Publishes the folder as the share's next version. It runs peerctl."""
        [reply] = await self._peerctl(
            ["share"], {"check-all": check_all, "skip-links": skip_links}, name, folder
        )
        return Share.read(reply["share"], reply["new"])

    async def mirror(
        self, name: str, folder: Path, *, publisher: Recipient | None = None, timeout: float | None = None
    ) -> Share:
        """Makes the folder the newest version, across restarts of the daemon. It runs peerctl.

        `timeout` is how long it may get no further.
        """
        # Here `--` would start a command, so a name that looks like an option cannot be given.
        words = ["mirror", name, os.path.abspath(folder)]
        options = {"from": _query(publisher), "timeout": timeout}
        [reply] = await self._across_restarts(lambda _: self._peerctl(words, options), timeout, renews=True)
        return Share.read(reply["share"], reply["changed"])

    async def shares(self, name: str | None = None) -> Sequence[Share]:
        return [Share.read(each) for each in await self._pages("share.list", "shares", {"name": name})]

    async def unshare(self, name: str) -> None:
        await self.call("share.remove", name=name)

    list = peers

    # Plumbing

    async def _connect(self, patience: float | None = None) -> Connection:
        if patience is None:
            patience = self._patience if self._has_connected else 0
        loop = asyncio.get_running_loop()
        deadline = loop.time() + patience
        while not self._is_closed:
            try:
                connection = Connection(self.path)
            except errors.NoDaemon:
                if loop.time() >= deadline:
                    raise
                await asyncio.sleep(0.05)
                continue
            self._has_connected = True
            self._connections.add(connection)
            return connection
        raise errors.Closed("the client has been closed")

    async def _shared_connection(self, patience: float | None = None) -> Connection:
        if self._shared:
            self._shared.notice_end()
        if not self._shared or self._shared.ending:
            connection = await self._connect(patience)
            # Another task may have got there first.
            if self._shared and not self._shared.ending:
                connection.close()
            else:
                self._shared = connection
        return self._shared

    async def _across_restarts(
        self,
        attempt: Callable[[float | None], Awaitable[Result]],
        timeout: float | None,
        renews: bool = False,
    ) -> Result:
        """Repeats a call that is safe to repeat whenever the daemon has gone and come back.

        `attempt` is given the time that is left. With `renews`, that starts again when the daemon goes.
        """
        await self._shared_connection()
        now = asyncio.get_running_loop().time
        start, limit, left = now(), math.inf if timeout is None else timeout, timeout
        while True:
            with contextlib.suppress(*PASSING):
                return await attempt(left)
            if renews:
                start = now()
            await asyncio.sleep(0.05)
            with contextlib.suppress(errors.NoDaemon):
                await self._shared_connection(patience=start + limit - now())
            if timeout is not None and (left := round(start + limit - now(), 3)) <= 0:
                raise errors.Timeout(f"the daemon went away, and the {timeout} s have passed")

    def _write_posts(self) -> None:
        if self._posts and self._shared and not self._shared.ending:
            self._shared.write("".join(self._posts).encode())
        self._posts.clear()

    def _lasting(self, set_up: SetUp) -> LastingConnection:
        return LastingConnection(self._connect, set_up)

    def _listener(
        self, method: str, params: Object, senders: Sequence[Recipient], roles: Sequence[str], guests: bool
    ) -> LastingConnection:
        named = recipient_params(senders)["to"] or None
        params = {**params, "from": named, "roles": roles or None, "guests": guests}

        async def set_up(connection: Connection) -> None:
            # From now on each name stands for the key that has it now.
            params["from"] = (await connection.call(method, params)).get("from")

        return self._lasting(set_up)

    async def _pages(self, method: str, key: str, params: Object) -> Objects:
        items: Objects = []
        while True:
            page = await self.call(method, **params)
            items += page[key]
            if not page["more"]:
                return items
            # Python orders text as the daemon does, which goes by the bytes of its UTF-8.
            if params.get("after") is not None and page["next"] <= params["after"]:
                raise errors.ProtocolError("cannot understand the daemon: its pages do not advance")
            params = {**params, "after": page["next"], "last": None}

    async def _values(self, params: Object) -> Values:
        """A value that changes between pages comes twice, and the later one counts."""
        found: dict[object, Value] = {}
        for value in map(Value.read, await self._pages("value.list", "values", params)):
            found[value.key if params.get("newest") else (value.key, value.writer.id, value.held)] = value
        return [*found.values()]

    async def _peerctl(self, words: Sequence[str], options: Object, *arguments: Path) -> Objects:
        """For the work on folders that must survive a crash at any step, which peerctl already does."""
        flags = [
            f"--{key}" if value is True else f"--{key}={value}"
            for key, value in options.items()
            if value is not None and value is not False
        ]
        command = [
            "peerctl",
            f"--socket={self.path}",
            "--json",
            *words,
            *flags,
            *(["--", *arguments] if arguments else []),
        ]
        # Unlike a call, peerctl does not wait for a daemon that is away.
        await self._shared_connection()
        reading, writing = os.pipe()
        with open(reading, "rb") as theirs, open(writing, "wb"):
            process = await asyncio.create_subprocess_exec(
                *_AFTER_A_LINE, *command, stdin=PIPE, stdout=PIPE, stderr=PIPE, pass_fds=[reading]
            )
            _kill_at_end_of(theirs, process.pid)
            self._children.add(process)
            if self._is_closed:
                _kill(process)
            try:
                output, complaint = await process.communicate(b"\n")
            except asyncio.CancelledError:
                _kill(process)
                # Its transport must end before the loop does.
                await process.communicate()
                raise
        if self._is_closed and process.returncode != 0:
            raise errors.Closed("the client has been closed")
        lines: Objects = [json.loads(line) for line in output.splitlines()]
        failure = next((line["error"] for line in lines if "error" in line), None)
        if process.returncode != 0 and not failure:
            kind = errors.InvalidParams if process.returncode == 2 else errors.PeerdError
            raise kind(complaint.decode(errors="replace").strip())
        # These say what was set aside, left out or dropped. After a failure, the last one only repeats it.
        notes = complaint.decode(errors="replace").splitlines()
        for note in notes[:-1] if failure else notes:
            log.warning("%s", note)
        done = [line for line in lines if "error" not in line]
        if failure:
            error = errors.from_json(failure)
            # Files that were moved before the daemon went would never be reported otherwise.
            if not (done and isinstance(error, PASSING)):
                raise error
        return done
