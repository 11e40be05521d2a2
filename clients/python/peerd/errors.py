"""An exception for each of the daemon's error names. One that a later daemon adds is a plain `PeerdError`."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

from ._outcome import Outcome

_BY_NAME: dict[str, type[PeerdError]] = {}


class PeerdError(Exception):
    """Its text is for people. `name` is the protocol's, and `data` has the rest of the error's details."""

    name = ""

    def __init_subclass__(cls) -> None:
        if cls.__module__ == __name__:
            cls.name = re.sub(r"(?<!^)([A-Z])", r"_\1", cls.__name__).lower()
            _BY_NAME[cls.name] = cls

    def __init__(self, message: str, data: dict[str, Any] | None = None) -> None:
        super().__init__(message)
        self.data = data or {}
        self.name = self.data.get("name", self.name)

    @property
    def outcomes(self) -> Sequence[Outcome]:
        """For a failed send, what became of it for each recipient. Empty if the daemon did not say."""
        return [Outcome.read(each) for each in self.data.get("results", []) if "status" in each]

    @property
    def may_have_happened(self) -> bool:
        """True if the call may have taken effect all the same, so that repeating it could do it twice."""
        return any(each.get("status") not in ("not_sent", None) for each in self.data.get("results", []))


def from_json(error: dict[str, Any]) -> PeerdError:
    data = error.get("data", {})
    return _BY_NAME.get(data.get("name"), PeerdError)(error.get("message", ""), data)


class NoDaemon(PeerdError):
    """Nothing answers on the socket. The call was not made."""


class OutcomeUnknown(PeerdError):
    """The daemon went away, or froze, after the call had been written."""

    @property
    def may_have_happened(self) -> bool:
        return True


class Closed(PeerdError):
    """The client, or this part of it, has been closed."""


class Unsendable(PeerdError):
    """A folder holds something that cannot be sent or shared."""


class SystemFailure(PeerdError):
    """Any other failure inside the daemon. Its name is `system_error`."""


SystemFailure.name = "system_error"
_BY_NAME[SystemFailure.name] = SystemFailure


# The manual's page on the control protocol says what each of the rest means.


class Busy(PeerdError): ...


class Cancelled(PeerdError): ...


class ChecksumMismatch(PeerdError): ...


class Declined(PeerdError): ...


class DuplicateIdentity(PeerdError): ...


class FleetFull(PeerdError): ...


class IncompatibleVersion(PeerdError): ...


class Interrupted(PeerdError): ...


class InvalidArchive(PeerdError): ...


class InvalidParams(PeerdError): ...


class InvalidRequest(PeerdError): ...


class InvalidShare(PeerdError): ...


class MethodNotFound(PeerdError): ...


class NoFleet(PeerdError): ...


class NoListener(PeerdError): ...


class NoSigningKey(PeerdError): ...


class NoSpace(PeerdError): ...


class NotAllowed(PeerdError): ...


class NotFound(PeerdError): ...


class NotTrusted(PeerdError): ...


class ParseError(PeerdError): ...


class PeerAmbiguous(PeerdError): ...


class PeerFull(PeerdError): ...


class PeerKeyChanged(PeerdError): ...


class PeerNotFound(PeerdError): ...


class PeerUnreachable(PeerdError): ...


class PermissionDenied(PeerdError): ...


class ProtocolError(PeerdError): ...


class Removed(PeerdError): ...


class SourceChanged(PeerdError): ...


class Stopping(PeerdError): ...


class StorageFailed(PeerdError): ...


class StreamBroken(PeerdError): ...


class Timeout(PeerdError): ...


class TokenExpired(PeerdError): ...


class TokenUnknown(PeerdError): ...


class TokenUsedUp(PeerdError): ...


class TokenWithdrawn(PeerdError): ...


class TooLarge(PeerdError): ...


class TooLate(PeerdError): ...


class Unsupported(PeerdError): ...


class WrongFleet(PeerdError): ...
