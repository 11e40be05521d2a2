"""What both a receipt and an error say of each recipient."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Outcome:
    """What became of a message or a file for one recipient."""

    peer: str | None
    name: str
    status: str

    @classmethod
    def read(cls, fields: dict[str, Any]) -> Outcome:
        return cls(fields["peer"], fields["name"], fields["status"])
