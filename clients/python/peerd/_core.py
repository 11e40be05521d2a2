"""The control protocol, and what must be remembered across a daemon's restart. It does no I/O."""

from __future__ import annotations

import binascii
import dataclasses
import json
import math
from functools import lru_cache
from json.encoder import encode_basestring_ascii

from . import errors
from ._model import Body, Object, Value

MAX_LINE_BYTES = 24 << 20


def _too_large() -> errors.TooLarge:
    return errors.TooLarge(f"the call passes the limit of {MAX_LINE_BYTES >> 20} MiB for a line")


def request_line(number: int, method: str, params: Object) -> bytes:
    given = {key: value for key, value in params.items() if value is not None}
    line = json.dumps(
        {"id": number, "method": method, "params": given}, separators=(",", ":"), allow_nan=False
    )
    if len(line) > MAX_LINE_BYTES:
        raise _too_large()
    return line.encode() + b"\n"


def checked_delivery(delivery: str | None) -> str | None:
    if delivery not in (None, "stored", "live", "unreliable"):
        raise errors.InvalidParams(f"there is no delivery {delivery!r}; use 'stored', 'live' or 'unreliable'")
    return delivery


@lru_cache(maxsize=4096)
def publishing_start(topic: str, delivery: str | None, ttl: float | None, guests: bool) -> str:
    """It checks the options, since the daemon's refusal would not be heard."""
    delivery = checked_delivery(delivery) or "live"
    params: Object = {"subscribers": True, "topic": topic, "delivery": delivery, "guests": guests}
    if ttl is not None:
        if not 0 < ttl < math.inf:
            raise errors.InvalidParams(f"the ttl is {ttl}; give a number of seconds above 0")
        params["ttl"] = ttl
    return '{"method":"message.send","params":' + json.dumps(params, separators=(",", ":"))[:-1]


def publishing_line(start: str, body: Body) -> str:
    """A call that gets no reply. It is put together by hand, which is ten times as fast as `json.dumps`."""
    if isinstance(body, str):
        line = f'{start},"body":{encode_basestring_ascii(body)}}}}}\n'
    else:
        line = f'{start},"body_base64":"{binascii.b2a_base64(body, newline=False).decode()}"}}}}\n'
    if len(line) > MAX_LINE_BYTES:
        # The daemon's error would have no ID, and so would end every call on the connection.
        raise _too_large()
    return line


class LineReader:
    """Turns what the daemon writes into objects."""

    def __init__(self) -> None:
        self._unfinished = bytearray()

    def feed(self, data: bytes) -> list[Object]:
        lines, newline, rest = data.rpartition(b"\n")
        if not newline:
            self._unfinished += data
            if len(self._unfinished) > MAX_LINE_BYTES:
                raise errors.ProtocolError("a line from the daemon is too long")
            return []
        whole, self._unfinished = bytes(self._unfinished) + lines, bytearray(rest)
        try:
            objects: list[Object] = json.loads(b"[" + whole.replace(b"\n", b",") + b"]")
        except ValueError as error:
            raise errors.ProtocolError(f"cannot understand the daemon: {error}") from None
        return objects


class InboxPlace:
    """How far a subscription has got, so that a new connection repeats and skips no stored message."""

    def __init__(self, after: int | None, has_cursor: bool) -> None:
        self._after = after
        self._has_cursor = has_cursor
        self._seen = 0
        self._daemon: str | None = None

    def resume(self, status: Object) -> int | None:
        """The `after` to subscribe with.

        Given with a cursor, that would move it past what has not been acknowledged.
        """
        last: int = status["inbox"]["last_seq"]
        is_first = self._daemon is None
        if not is_first and self._seen > last:
            # Another identity's inbox is all new. One that was restored from a backup holds nothing new.
            self._seen = last if self._daemon == status["id"] else 0
        self._daemon = status["id"]
        if self._has_cursor:
            return self._after
        if is_first:
            self._seen = last if self._after is None else min(self._after, last)
        return self._seen

    def note_subscribed(self) -> None:
        """From now on, a cursor keeps the place."""
        self._after = None

    def is_new(self, event: Object) -> bool:
        seq: int | None = event.get("seq")
        if seq is None:
            return True
        is_new, self._seen = seq > self._seen, max(seq, self._seen)
        return is_new


class ValueBook:
    """The values that a subscriber has been told of, so that a restart of the daemon shows only what has
    changed.
    """

    def __init__(self) -> None:
        self._told: dict[tuple[str, str, bool], tuple[Value, int]] = {}

    def is_news(self, value: Value) -> bool:
        name = (value.writer.id, value.key, value.held)
        if value.gone:
            return self._told.pop(name, None) is not None
        stamp = hash((value.version, value.body))
        old = self._told.get(name)
        self._told[name] = (dataclasses.replace(value, body=b"", gone=True), stamp)
        return old is None or old[1] != stamp

    def gone_from(self, present: list[Value]) -> list[Value]:
        names = {(value.writer.id, value.key, value.held) for value in present}
        return [self._told.pop(name)[0] for name in list(self._told) if name not in names]
