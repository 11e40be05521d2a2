"""Drives injector.c."""

import errno
from dataclasses import dataclass
from pathlib import Path

from harness.preload import compiled

SOURCE = Path(__file__).with_name("injector.c").read_text()
# The errno of each kind of fault, as the injector takes it.
KINDS = {"EIO": errno.EIO, "ENOSPC": errno.ENOSPC, "kill": 0}


@dataclass(frozen=True)
class Fault:
    """`number` counts the calls of `function`, from 1."""

    kind: str
    function: str
    number: int

    def __str__(self) -> str:
        return f"{self.kind} at {self.function} {self.number}"


NO_FAULT = Fault("EIO", "", 0)


class Injector:
    """Watches one process's calls on the files under `root`, from `arm` to `disarm`."""

    def __init__(self, root: Path, log: Path, fault: Fault) -> None:
        self._root = root
        self._log = log
        self._fault = fault

    def wrapper(self, *other_libraries: Path) -> list[str]:
        """The words that go before the program."""
        return [
            "env",
            "LD_PRELOAD=" + ":".join(map(str, [compiled(SOURCE), *other_libraries])),
            f"FAULT_ROOT={self._root}",
            f"FAULT_LOG={self._log}",
            f"FAULT_FUNCTION={self._fault.function}",
            f"FAULT_NUMBER={self._fault.number}",
            f"FAULT_ERROR={KINDS[self._fault.kind]}",
        ]

    def arm(self) -> None:
        self._log.touch()

    def disarm(self) -> None:
        self._log = self._log.rename(self._log.with_suffix(".ended"))

    def calls(self) -> list[tuple[str, int]]:
        return [(function, int(number)) for _, function, number, _ in self._entries()]

    def spoiled_path(self) -> str | None:
        """The file that the fault hit, once it has fired."""
        return next((path for outcome, _, _, path in self._entries() if outcome == "spoiled"), None)

    def _entries(self) -> list[list[str]]:
        *whole_lines, _ = self._log.read_text().split("\n") if self._log.exists() else [""]
        return [line.split(" ", 3) for line in whole_lines]
