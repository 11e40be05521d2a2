"""A client of peerd. `Client` blocks, and `AsyncClient` is for asyncio."""

from . import errors
from ._async_client import AsyncClient
from ._async_parts import AsyncHold, AsyncMessage, AsyncResponder, AsyncStream, AsyncSubscription
from ._client import Client, Hold, Message, Responder, Stream, Subscription
from ._model import (
    ALL,
    Answer,
    Group,
    Mirror,
    Peer,
    Receipt,
    Reply,
    Request,
    Role,
    Sender,
    Share,
    Value,
)
from ._outcome import Outcome
from .errors import NoDaemon, OutcomeUnknown, PeerdError

__all__ = [
    "ALL",
    "Answer",
    "AsyncClient",
    "AsyncHold",
    "AsyncMessage",
    "AsyncResponder",
    "AsyncStream",
    "AsyncSubscription",
    "Client",
    "Group",
    "Hold",
    "Message",
    "Mirror",
    "NoDaemon",
    "Outcome",
    "OutcomeUnknown",
    "Peer",
    "PeerdError",
    "Receipt",
    "Reply",
    "Request",
    "Responder",
    "Role",
    "Sender",
    "Share",
    "Stream",
    "Subscription",
    "Value",
    "errors",
]
