"""Runs the parts with today's binaries and with a release's in turn, to show what has become slower."""

import argparse
import contextlib
import subprocess

from report import Row

from harness import sandbox

# A row may be this much worse than the release's.
TOLERANCE = 0.05
FIRST = "3b054b0"
FIRST_CHECKOUT = sandbox.PROJECT / ".build/released" / FIRST


def build_first():
    """Call it outside the sandbox, which has no compiler on its path and no network."""
    subprocess.run([sandbox.PROJECT / "scripts/build-release.sh", FIRST, FIRST_CHECKOUT], check=True)


@contextlib.contextmanager
def installed(folder):
    """Hosts that are made meanwhile find their programs in `folder`."""
    subprocess.run(["mount", "--no-mtab", "--bind", folder, sandbox.SCRATCH / "bin"], check=True)
    try:
        yield
    finally:
        subprocess.run(["umount", "--no-mtab", "--lazy", sandbox.SCRATCH / "bin"], check=True)


def beside_release(part, arguments):
    once = argparse.Namespace(**{**vars(arguments), "runs": 1, "only": "peerd"})
    rows = {}
    for run in range(arguments.runs):
        # Neither always goes first.
        for tool in ["peerd", "the release"][:: 1 if run % 2 else -1]:
            with contextlib.nullcontext() if tool == "peerd" else installed(arguments.release):
                for measured in part(once):
                    empty = Row(measured.work, measured.unit, {}, ["the release"], factor=1 - TOLERANCE)
                    row = rows.setdefault(measured.work, empty)
                    row.samples.setdefault(tool, []).extend(measured.samples["peerd"])
    return list(rows.values())
