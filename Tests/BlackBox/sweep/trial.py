"""One run of a scenario, on a network of its own, with at most one fault."""

import os
import signal
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from harness import Lab, wait_until
from harness.daemon import Daemon
from harness.fast_clock import FastClock
from harness.process import Process, Result
from harness.trees import snapshot

from .injection import NO_FAULT, Fault, Injector

# Work that follows a command's end is taken to be over after this long without a call.
_QUIET_SECONDS = 0.1
# How long a fault may take to fire once the command's work seems to be over.
_LATE_SECONDS = 2
# A disk may refuse these, and the file still counts as whole.
_METADATA_FUNCTIONS = {"futimens", "utimensat", "fchmod", "fchmodat", "chmod"}


class NeverFired(Exception):
    pass


class Trial:
    """`target` is the process that gets the fault: "peerctl", "sender" or "receiver"."""

    def __init__(self, lab: Lab, target: str, fault: Fault, outer_wrapper: list[str]) -> None:
        self.disk = lab.directory / "disk"
        self.disk.mkdir()
        self.target = target
        self.fault = fault
        self.injector = Injector(self.disk, lab.directory / "calls", fault)
        self._outer_wrapper = outer_wrapper
        self._clocks: dict[Daemon, FastClock] = {}
        self.sender = self._daemon(lab, "sender")
        self.receiver = self._daemon(lab, "receiver")
        lab.start_together(self._clocks)
        self.sender.wait_connected(self.receiver)
        self.receiver.wait_connected(self.sender)
        # Each is answered after its commit, so the databases are at rest when the calls begin to count.
        self.sender.trust(self.receiver)
        self.receiver.trust(self.sender)

    def _daemon(self, lab: Lab, name: str) -> Daemon:
        daemon = lab.daemon(name, start=False, state_directory=self.disk / name)
        self._clocks[daemon] = FastClock(daemon)
        if name == self.target:
            daemon.wrapper += [*self._outer_wrapper, *self.injector.wrapper(self._clocks[daemon].library)]
        return daemon

    def run(self, daemon: Daemon, *arguments: Any, is_over: Callable[[], bool] = lambda: True) -> Result:
        """Runs peerctl under the fault, and starts a daemon again if it is killed.

        `is_over` says whether the work that outlasts peerctl is done. It must not call a daemon, which
        would add to the calls that are counted.
        """
        wrapper = [*self._outer_wrapper, *self.injector.wrapper()] if self.target == "peerctl" else []
        self.injector.arm()
        command = daemon.host.spawn(*wrapper, "peerctl", "--socket", daemon.socket, "--json", *arguments)
        has_fired = self.injector.spoiled_path
        wait_until(lambda: has_fired() or (not command.running and is_over()), "the work is over")
        self._wait_for_last_calls(_QUIET_SECONDS if self.fault == NO_FAULT else _LATE_SECONDS)
        self.injector.disarm()
        if self.fault != NO_FAULT and not has_fired():
            raise NeverFired

        if self.target != "peerctl":
            self._revive(self.sender if self.target == "sender" else self.receiver, command)
        result = command.finish(status=None)
        was_killed = self.fault.kind == "kill" and self.target == "peerctl"
        assert result.status == -signal.SIGKILL if was_killed else result.status >= 0, result
        return result

    def _revive(self, daemon: Daemon, command: Process) -> None:
        process = daemon.process
        is_read = self.fault.kind == "EIO" and self.fault.function.startswith("pread")
        if self.fault.kind == "kill":
            process.finish(status=-signal.SIGKILL)
        elif is_read and "peerd.db" in str(self.injector.spoiled_path()):
            # SQLite reports this as damage, at which the daemon may stop by itself.
            wait_until(lambda: not process.running or not command.running, "peerctl or the daemon ends")
            process.signal(signal.SIGTERM)
            end = process.finish(status=None)
            assert end.status == 0 or (end.status == 1 and "error: the database" in end.err), end
        else:
            return
        daemon.process = None
        daemon.start()

    def _wait_for_last_calls(self, quiet_seconds: float) -> None:
        first_seen: dict[int, float] = {}

        def is_quiet() -> bool:
            now = time.monotonic()
            return now - first_seen.setdefault(len(self.injector.calls()), now) > quiet_seconds

        wait_until(lambda: self.injector.spoiled_path() or is_quiet(), "the calls end")

    def settle(self, condition: Callable[[], bool], what: str) -> None:
        """Waits for the condition, with the daemons' clocks running fast so that their retries come soon."""

        def holds() -> bool:
            if condition():
                return True
            for clock in self._clocks.values():
                clock.skip(1)
            return False

        wait_until(holds, what)

    def crash_and_restart(self, *daemons: Daemon) -> None:
        """Brings out what only a start would: a commit that failed but is in the log, or a step redone."""
        for daemon in daemons:
            daemon.kill()
        for daemon in daemons:
            daemon.launch()
        for daemon in daemons:
            daemon.wait_ready()

    def contents(self, folder: Path) -> dict[str, Any]:
        """What each entry holds, with its times and mode unless the fault was to refuse those."""
        is_refused = self.fault.kind != "kill" and self.fault.function in _METADATA_FUNCTIONS
        describe = _bytes_alone if is_refused else snapshot
        return {name: describe(folder / name) for name in os.listdir(folder)} if folder.exists() else {}


def _bytes_alone(path: Path) -> Any:
    return (
        {entry.name: _bytes_alone(entry) for entry in path.iterdir()} if path.is_dir() else path.read_bytes()
    )
