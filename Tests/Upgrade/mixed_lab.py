"""Hosts on which the released programs are installed in place of today's."""

import json
from pathlib import Path
from typing import Any

import release

from harness import Lab, sandbox
from harness.daemon import Daemon
from harness.host import Host

RELEASED = ("peerd", "peerctl")
TODAY = ()


class MixedLab(Lab):
    """`released` holds, by a host's name, the programs that come from the release. Fill it in first."""

    def __init__(self) -> None:
        self.released: dict[str, tuple[str, ...]] = {}
        super().__init__()

    def host(self, name: str = "host", plugged: bool = True, **families: Any) -> Host:
        host = super().host(name, plugged, **families)
        for program in self.released.get(name, TODAY):
            host.run("mount", "--no-mtab", "--bind", release.BINARIES / program, _installed(program))
        return host

    def upgrade(self, host: Host) -> None:
        for program in self.released.pop(host.name):
            host.run("umount", "--no-mtab", _installed(program))

    def assert_version(self, daemon: Daemon) -> None:
        """Both versions may print the same number, so this looks at the file that is running."""
        is_released = "peerd" in self.released.get(daemon.host.name, TODAY)
        expected = release.BINARIES / "peerd" if is_released else _installed("peerd")
        assert expected.samefile(f"/proc/{daemon.process.pid}/exe")


def bytes_sent(daemon: Daemon) -> int:
    [link] = json.loads(daemon.host.run("ip", "-json", "-stats", "link", "show", "eth0").out)
    return int(link["stats64"]["tx"]["bytes"])


def _installed(program: str) -> Path:
    return sandbox.SCRATCH / "bin" / program
