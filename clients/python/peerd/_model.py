"""What the library takes and gives. It does no I/O."""

from __future__ import annotations

import binascii
import json
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Union

from . import errors
from ._outcome import Outcome

Object = dict[str, Any]
Body = Union[str, bytes, bytearray, memoryview]


@dataclass(frozen=True)
class Group:
    """The members of a group, as recipients."""

    name: str


@dataclass(frozen=True)
class Role:
    """The fleet's members that have a role, as recipients."""

    name: str


@dataclass(frozen=True)
class Everyone:
    """Every connected peer, as recipients."""


ALL = Everyone()


@dataclass(frozen=True)
class Sender:
    """Go by `id` and `trusted`. Outside a fleet, the name is only the peer's claim."""

    id: str
    name: str
    trusted: bool

    @classmethod
    def read(cls, fields: Object) -> Sender:
        return cls(fields["from"], fields["name"], fields["trusted"])


@dataclass(frozen=True)
class Peer:
    id: str
    name: str
    state: str
    trusted: bool
    info: dict[str, str]
    groups: Sequence[str]
    roles: Sequence[str]
    version: str | None

    @classmethod
    def read(cls, fields: Object) -> Peer:
        required = {key: fields[key] for key in ["id", "name", "state", "trusted", "info", "groups"]}
        return cls(**required, roles=fields.get("roles", []), version=fields.get("version"))


Recipient = Union[str, Peer, Sender]
Recipients = Union[Recipient, Sequence[Recipient], Group, Role, Everyone]


def query(peer: Recipient) -> str:
    return peer if isinstance(peer, str) else peer.id


def recipient_params(to: Recipients) -> Object:
    if isinstance(to, Everyone):
        return {"all": True}
    if isinstance(to, (Group, Role)):
        return {"group" if isinstance(to, Group) else "role": to.name}
    return {"to": [query(to)] if isinstance(to, (str, Peer, Sender)) else [query(each) for each in to]}


def bytes_param(body: Body, key: str = "body") -> Object:
    if isinstance(body, str):
        return {key: body}
    return {key + "_base64": binascii.b2a_base64(body, newline=False).decode()}


def bytes_of(fields: Object, key: str = "body") -> bytes:
    text: str | None = fields.get(key)
    return binascii.a2b_base64(fields.get(key + "_base64", "")) if text is None else text.encode()


def time_of(fields: Object) -> datetime:
    return datetime.fromisoformat(fields["time"].replace("Z", "+00:00"))


class WithBody:
    body: bytes

    @property
    def text(self) -> str:
        """The body as UTF-8. Raises `UnicodeDecodeError` if it is not."""
        return self.body.decode()

    def json(self) -> Any:
        return json.loads(self.body)


class BaseMessage(WithBody):
    # Unlike annotations, slots show in `help`.
    __slots__ = {
        "body": "Its bytes.",
        "delivery": "'stored', 'live' or 'unreliable'.",
        "fields": "The whole message as the daemon gave it, a dict.",
        "file": "The path of a file that it announces, or None.",
        "id": "Its ID, which stays the same if it comes again.",
        "sender": "The `Sender`, with `id`, `name` and `trusted`.",
        "seq": "Its number in the inbox, or None unless it is stored.",
        "topic": "The label that its sender chose.",
    }

    def __init__(self, fields: Object) -> None:
        self.fields = fields
        self.id: str = fields["id"]
        self.seq: int | None = fields.get("seq")
        self.topic: str = fields["topic"]
        self.delivery: str = fields["delivery"]
        self.sender = Sender.read(fields)
        self.body = bytes_of(fields)
        self.file: str | None = fields.get("file")

    @property
    def time(self) -> datetime:
        return time_of(self.fields)

    def __repr__(self) -> str:
        return f"<message from {self.sender.name!r} on {self.topic!r}: {self.body[:60]!r}>"


@dataclass(frozen=True)
class Value(WithBody):
    """`gone` is true, and the body empty, in the change that says that it was unset or is no longer held."""

    key: str
    writer: Sender
    body: bytes
    version: int
    held: bool
    time: datetime
    gone: bool = False

    @classmethod
    def read(cls, fields: Object) -> Value:
        return cls(
            fields["key"],
            Sender.read(fields),
            bytes_of(fields),
            fields["version"],
            fields["held"],
            time_of(fields),
            fields.get("type") == "value.gone",
        )


@dataclass(frozen=True)
class Receipt:
    """`left_out` are the members that were passed over."""

    id: str
    outcomes: Sequence[Outcome]
    left_out: Sequence[Outcome]

    @classmethod
    def read(cls, fields: Object) -> Receipt:
        outcomes, left_out = (
            [Outcome.read(each) for each in fields.get(key, [])] for key in ["results", "left_out"]
        )
        return cls(fields["id"], outcomes, left_out)


@dataclass(frozen=True)
class Request(WithBody):
    sender: Sender
    topic: str
    body: bytes


@dataclass(frozen=True)
class Reply:
    """For a responder that has more to say than a body."""

    body: Body = b""
    exit_status: int = 0
    error_output: Body = b""


@dataclass(frozen=True)
class Answer(WithBody):
    """One peer's. If it gave none, `error` says why and `exit_status` is None."""

    peer: str | None
    name: str
    body: bytes
    exit_status: int | None
    error_output: bytes
    error: errors.PeerdError | None

    @classmethod
    def read(cls, fields: Object) -> Answer:
        cause = fields.get("error")
        error = cause and errors.from_json({"message": cause["message"], "data": {"name": cause["name"]}})
        return cls(
            fields["peer"],
            fields["name"],
            bytes_of(fields),
            fields.get("exit_status"),
            bytes_of(fields, "error_output"),
            error,
        )


@dataclass(frozen=True)
class Mirror:
    id: str
    name: str
    version: int
    current: bool


@dataclass(frozen=True)
class Share:
    """`changed` says whether the call made a new version, or changed the folder.

    Only `shares` gives `mirrors`.
    """

    name: str
    publisher: str
    version: int
    files: int
    size: int
    mirrors: Sequence[Mirror]
    changed: bool

    @classmethod
    def read(cls, fields: Object, changed: bool = False) -> Share:
        mirrors = [
            Mirror(each["id"], each["name"], each["version"], each["current"])
            for each in fields.get("mirrors", [])
        ]
        return cls(
            fields["name"],
            fields["from"],
            fields["version"],
            fields["files"],
            fields["size"],
            mirrors,
            changed,
        )
