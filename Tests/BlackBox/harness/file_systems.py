"""Real file systems, each mounted on one host and seen nowhere else.

The kernel frees a loop device made by `mount -o loop` with its last user, so none outlives the run.
"""

import os
import shutil
import tempfile
from pathlib import Path

import pytest

from . import sandbox
from .host import NOBODY

KINDS = ["ext4", "tmpfs", "exfat", "ntfs", "share"]

# Goes before a command to make root as weak as any user, who may not set the times of another's files.
UNPRIVILEGED = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"]

_FUSE, _LOOP = "/dev/fuse", "/dev/loop-control"
_MOUNT = ["mount", "--no-mtab"]
_IMAGE_BYTES = 128 << 20

# For each kind: the devices that it needs, the command that formats an image, and the one that mounts it.
_RECIPES = {
    # The journal is committed only when a program asks, so `cut_power` loses all that was not synced.
    "ext4": ([_LOOP], ["mkfs.ext4", "-q", "-E", "lazy_itable_init=0"], [*_MOUNT, "-o", "loop,commit=600"]),
    "tmpfs": ([], None, [*_MOUNT, "-t", "tmpfs"]),
    "exfat": ([_LOOP, _FUSE], ["mkfs.exfat"], [*_MOUNT, "-t", "exfat-fuse", "-o", "loop"]),
    "ntfs": ([_FUSE], ["mkntfs", "--force", "--quick"], ["ntfs-3g"]),
    # All may write there, and all that they write belongs to someone else.
    "share": (
        [_FUSE],
        None,
        ["bindfs", f"--force-user={NOBODY}", f"--force-group={NOBODY}", "--perms=a+rwD"],
    ),
}


class Drive:
    """An empty, mounted file system of one of the `KINDS`. Skips the test if this machine cannot make it.

    `path` is where the host's programs find it, and `seen` is where the test does.
    """

    def __init__(self, lab, host, kind, options=None):
        devices, format, self._mount = _RECIPES[kind]
        _require(kind, devices)
        if options:
            self._mount = [*self._mount, "-o", options]
        self.host = host
        folder = Path(tempfile.mkdtemp(dir=host.directory))
        self.path = folder / "drive"
        self.seen = host.path(self.path)
        self._backing = folder / "backing"
        self._is_mounted = False
        self.path.mkdir()
        if format:
            self._backing.touch()
            os.truncate(self._backing, _IMAGE_BYTES)
            host.run(*format, self._backing)
        else:
            self._backing.mkdir()
        lab.callback(self._detach)
        self.mount()

    def mount(self):
        self.host.run(*self._mount, self._backing, self.path)
        self._is_mounted = True

    def unmount(self):
        """Fails if anything on it is open."""
        self.host.run("umount", "--no-mtab", self.path)
        self._is_mounted = False

    def remount(self):
        """Has the kernel forget the inodes that are not open. On exFAT they then get new numbers."""
        # FUSE refuses a remount through the calls that newer versions of mount prefer.
        self.host.run(
            *_MOUNT, "--internal-only", "-o", "remount", self.path, env={"LIBMOUNT_FORCE_MOUNT2": "always"}
        )

    def cut_power(self):
        """Mounts ext4 again with only what had reached its device. Kill its users first."""
        survivor = self._backing.with_name("survivor")
        self.host.run("cp", "--sparse=always", self._backing, survivor)
        self.unmount()
        shutil.move(survivor, self._backing)
        self.mount()

    def server_pid(self):
        """The process that serves a share."""
        for process in Path("/proc").glob("[0-9]*"):
            try:
                if bytes(self._backing) in (process / "cmdline").read_bytes():
                    return int(process.name)
            except (FileNotFoundError, ProcessLookupError):
                continue
        raise AssertionError(f"no process serves {self.path}")

    def _detach(self):
        # A FUSE server exits once the last file on it is closed.
        if self._is_mounted:
            self.host.run("umount", "--no-mtab", "--lazy", self.path)


def receiving_onto(lab, kind, sender, options=None):
    """An unprivileged bob, a friend of `sender`, whose receive directory is on a new drive; and the drive."""
    bob = lab.daemon("bob", start=False)
    drive = Drive(lab, bob.host, kind, options)
    bob.wrapper = UNPRIVILEGED
    bob.start(receive_directory=drive.path / "received")
    bob.trust(sender)
    sender.trust(bob)
    sender.wait_connected(bob)
    return bob, drive


def contents(path):
    """A file's bytes, or the contents of each name in a folder: what every file system can keep."""
    return {entry.name: contents(entry) for entry in path.iterdir()} if path.is_dir() else path.read_bytes()


def _require(kind, devices):
    if devices and not sandbox.has_other_users():
        pytest.skip(f"mounts {kind}, which needs real root")
    for device in devices:
        try:
            os.close(os.open(device, os.O_RDWR))
        except OSError as error:
            pytest.skip(f"mounts {kind}, which needs {device}: {error.strerror}")
