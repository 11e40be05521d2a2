"""Cases side by side. All are set up before any is measured, and none is taken down until all are done."""

import contextlib
import os
import traceback
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from pathlib import Path

from arena import Arena

from .trial import Trial


class _Entry:
    """A case that fails keeps its error, and does not end the run."""

    def __init__(self, case):
        self.case = case
        self.result = asdict(case)
        self.arena = self.trial = None

    def attempt(self, step, *arguments):
        try:
            if "error" not in self.result or step is _Entry.close:
                step(self, *arguments)
        except Exception as error:
            logs = "".join(f"{title}\n{text}\n" for title, text in self.arena.logs()) if self.arena else ""
            self.result.setdefault("error", f"{error!r:.200}\n{logs}{traceback.format_exc()}")

    def set_up(self, release):
        self.arena = Arena(plugged=False)
        self.trial = Trial(self.arena, self.case, release)

    def warm_up(self):
        self.trial.warm_up()

    def measure(self, source):
        self.result |= self.trial.measure(source)

    def check(self, source):
        if "file_bytes" in self.result:
            self.trial.check_copy(source, self.result["file_bytes"])

    def close(self):
        if self.arena:
            self.arena.close()


def _ticks():
    """The processors' time so far: in all, busy, and in the processes of the sandbox."""
    machine = [int(word) for word in Path("/proc/stat").read_text().split()[1:9]]
    ours = 0
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            ours += sum(map(int, (process / "stat").read_text().rpartition(")")[2].split()[11:15]))
    return sum(machine), sum(machine) - machine[3] - machine[4], ours


def run_batch(cases, source, release):
    """Each case's raw result, with the shares of the processors that the batch and other programs used."""
    entries = [_Entry(case) for case in cases]

    def each(step, *arguments, threads=None):
        with ThreadPoolExecutor(threads or len(entries)) as pool:
            list(pool.map(lambda entry: entry.attempt(step, *arguments), entries))

    each(_Entry.set_up, release, threads=4 * len(os.sched_getaffinity(0)))
    each(_Entry.warm_up)
    before = _ticks()
    each(_Entry.measure, source)
    total, busy, ours = (now - then for now, then in zip(_ticks(), before, strict=True))
    each(_Entry.check, source)
    each(_Entry.close)
    use = {"own_use": ours / max(1, total), "other_use": max(0, busy - ours) / max(1, total)}
    return [{**entry.result, **use} for entry in entries]
