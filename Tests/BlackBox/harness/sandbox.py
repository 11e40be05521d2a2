"""Moves the whole run into private network, mount and process namespaces.

The real network is out of reach from there, and when the run ends, even by SIGKILL, the kernel
removes every process, link and scratch file.
"""

import os
import signal
import subprocess
from pathlib import Path

from . import kernel

PROJECT = Path(__file__).resolve().parents[3]
# A fresh tmpfs covers this. The path is short, as those of sockets must be.
SCRATCH = Path("/dev/shm")
PATH = f"{SCRATCH}/bin:{SCRATCH}/unpacked/usr/sbin:{SCRATCH}/unpacked/usr/bin:/usr/sbin:/usr/bin:/sbin:/bin"
_INSIDE = "PEERD_TEST_SANDBOX"


class Unavailable(Exception):
    pass


def enter():
    """Returns in a new process inside the sandbox. Call it before starting any thread."""
    if _INSIDE in os.environ:
        return
    binaries = Path(os.environ.get("PEERD_BIN", PROJECT / ".build/release")).resolve()
    if not (binaries / "peerd").exists():
        raise Unavailable(f"there is no peerd in {binaries}; run `make build`, or set PEERD_BIN")
    try:
        _unshare()
    except OSError as error:
        raise Unavailable(f"cannot make namespaces ({error}); run the tests as root") from None

    _continue_in_child()
    # This is process 1 of the new namespace, whose death takes all the others with it.
    kernel.call("prctl", kernel.PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)
    _continue_in_child()

    # A shell ignores it in a background job, and what the tests interrupt would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    os.environ.update({_INSIDE: "1", "PATH": PATH})
    _mount("--make-rprivate", "/")
    _mount("-t", "proc", "proc", "/proc")
    _mount("-t", "tmpfs", "scratch", SCRATCH)
    for name, source in [("bin", binaries), ("unpacked", PROJECT / ".build/unpacked")]:
        if source.exists():
            (SCRATCH / name).mkdir()
            _mount("--bind", source, SCRATCH / name)


def has_other_users():
    return int(Path("/proc/self/uid_map").read_text().split()[2]) > 65534


def _unshare():
    user, group = os.geteuid(), os.getegid()
    if user != 0:
        kernel.call("unshare", kernel.NEW_USER)
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"0 {user} 1")
        Path("/proc/self/gid_map").write_text(f"0 {group} 1")
    kernel.call("unshare", kernel.NEW_NET | kernel.NEW_MOUNT | kernel.NEW_PID)


def _continue_in_child():
    """The parent stays behind to reap, and passes on the child's exit status."""
    child = os.fork()
    if child == 0:
        return
    # Ctrl-C reaches the child too, which reports it.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    while True:
        pid, status = os.wait()
        if pid == child:
            code = os.waitstatus_to_exitcode(status)
            os._exit(code if code >= 0 else 128 - code)


def _mount(*arguments):
    subprocess.run(["mount", "--no-mtab", *arguments], check=True)
