"""Making and comparing files and folders, with names as bytes."""

import hashlib
import os
import stat
from pathlib import Path

from .waiting import wait_until

ODD_NAMES = [
    b"n" * 255,
    "é".encode() * 127,
    b"caf\xe9 \xff",
    b"two\nlines",
    b"-rf",
    b"\x1b[2J\x07",
    b".hidden",
]


def write(path, content=b"x", mode=0o644, time_ns=1_500_000_000_123_456_789):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    path.chmod(mode)
    os.utime(path, ns=(time_ns, time_ns))
    return path


def named(folder, name):
    return Path(folder, os.fsdecode(name))


def snapshot(path):
    """All that a transfer must keep of a file or a folder, but its own name."""
    status = path.lstat()
    if stat.S_ISDIR(status.st_mode):
        return status.st_mtime_ns, {entry.name: snapshot(entry) for entry in path.iterdir()}
    assert stat.S_ISREG(status.st_mode), f"{path} is not a regular file"
    return status.st_mtime_ns, bool(status.st_mode & stat.S_IXUSR), hashlib.sha256(path.read_bytes()).digest()


def names(folder):
    return sorted(os.listdir(folder)) if folder.exists() else []


def arrivals(daemon, sender):
    """Where `daemon` keeps what `sender` has sent."""
    return daemon.state / "received" / sender.id


def transfer_in(daemon, state):
    """Waits for a transfer in that state, and returns it."""

    def find():
        return next(
            (each for each in daemon.call("transfer.list")["transfers"] if each["state"] == state), None
        )

    return wait_until(find, f"a transfer at {daemon.name} is {state}")
