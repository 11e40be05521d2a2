"""Daemons and commands whose peak memory is checked. `-rP` shows the figures."""

import sys

from harness.loads import OVERHEAD
from harness.messaging import MIB

LEAST_LIMIT = 64 * MIB
CAP = LEAST_LIMIT + OVERHEAD
MESH_KEY = bytes(range(32))
# Far above the cap. It ends a process that grows without bound, before the machine suffers.
# It also counts stacks that are never touched, and 256 busy shares have a thread with 8 MiB each.
_GUARD = ["prlimit", f"--data={4096 * MIB}"]
# A child of pytest would inherit its peak, so a small process goes between.
_METER = """
import ctypes, os, signal, sys
if not (child := os.fork()):
    ctypes.CDLL(None).prctl(1, signal.SIGKILL)  # PR_SET_PDEATHSIG
    os.execvp(sys.argv[2], sys.argv[2:])
_, status, usage = os.wait4(child, 0)
with open(sys.argv[1], "w") as file:
    file.write(str(usage.ru_maxrss * 1024))
sys.exit(os.waitstatus_to_exitcode(status))
"""


class Capped:
    def __init__(self, lab):
        self.lab = lab
        self.daemons = []
        self.peaks = {}

    def daemon(self, name, **settings):
        """It has the least `MemoryLimit=` unless it is given another. The cap is the same."""
        daemon = self.lab.daemon(name, start=False, **{"memory_limit": LEAST_LIMIT, **settings})
        daemon.wrapper = _GUARD
        daemon.start()
        self.daemons.append(daemon)
        return daemon

    def keyed(self, name, **settings):
        key = self.lab.directory / "mesh.key"
        key.write_text(MESH_KEY.hex())
        return self.daemon(name, mesh_key_file=key, **settings)

    def stop(self, daemon):
        self._note(daemon.name, daemon.peak_memory())
        daemon.stop()

    def restart(self, daemon):
        self.stop(daemon)
        daemon.start()

    def peerctl(self, daemon, *words, holding=0, **options):
        """`holding` is what the page of limits says that the command keeps. Only the rest is capped."""
        file = self.lab.directory / "peak"
        meter = [sys.executable, "-S", "-c", _METER, file]
        env = {"PEERD_SOCKET": str(daemon.socket)}
        result = daemon.host.run(*_GUARD, *meter, "peerctl", *words, env=env, **options)
        self._note(f"peerctl {words[0]}", int(file.read_text()) - holding)
        return result

    def refused(self, daemon, command, *words, **options):
        """The error's name and message."""
        result = self.peerctl(daemon, *command.split(), "--json", *words, status=None, **options)
        assert result.status != 0, f"{command} succeeded"
        error = result.json["error"]
        return error["data"]["name"], error["message"]

    def check(self):
        for daemon in self.daemons:
            if daemon.process:
                self._note(daemon.name, daemon.peak_memory())
        print("peaks in MB:", ", ".join(f"{name} {peak / 1e6:.0f}" for name, peak in self.peaks.items()))
        assert {name: peak for name, peak in self.peaks.items() if peak >= CAP} == {}

    def _note(self, name, peak):
        self.peaks[name] = max(peak, self.peaks.get(name, 0))


def call_all(control, method, calls):
    """Pipelines the calls, 500 at a time. Returns each one's error, or None."""
    errors, calls = [], list(calls)
    for start in range(0, len(calls), 500):
        ids = [control.submit(method, **params) for params in calls[start : start + 500]]
        replies = {reply["id"]: reply for reply in (control.next_reply() for _ in ids)}
        errors += [replies[id].get("error") for id in ids]
    return errors


def names_of(errors):
    return {error and error["data"]["name"] for error in errors}


def sparse(path, size):
    path.parent.mkdir(exist_ok=True)
    with path.open("wb") as file:
        file.truncate(size)
    return path
