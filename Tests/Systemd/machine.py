"""A throwaway Debian 12 machine, with a real systemd as its process 1."""

import json
import os
import signal
from contextlib import ExitStack
from pathlib import Path

from harness import wait_until

SLOW = 90
_ENVIRONMENT = ["HOME=/root", "LANG=C.UTF-8", "PATH=/usr/local/bin:/usr/sbin:/usr/bin"]
_BUS = "/proc/{}/root/run/systemd/private"
_POWER_OFF = signal.SIGRTMIN + 4


class Machine(ExitStack):
    """A container on the network of `host`. Its disk is an overlay on `image`, kept in memory."""

    def __init__(self, host, image):
        super().__init__()
        self.host = host
        self._image = image
        self._init = None

    def __enter__(self):
        # systemd-nspawn must see only cgroup2, whatever this system's own layout.
        cgroups = self.host.run("findmnt", "-fn", "-t", "cgroup2", "-o", "TARGET").out.strip()
        self.host.run("mount", "--bind", cgroups, "/sys/fs/cgroup")
        ours = Path("/proc/self/cgroup").read_text().split("0::")[-1].strip()
        self._cgroup_on_host = f"/sys/fs/cgroup{ours}/peerd-test-{os.urandom(6).hex()}"
        self._cgroup = self.host.path(self._cgroup_on_host)

        for folder in ["disk", "work", "root"]:
            (self.host.directory / folder).mkdir()
        layers = f"lowerdir={self._image},upperdir=disk,workdir=work"
        self.host.run("mount", "-t", "overlay", "-o", layers, "overlay", "root")
        self.write("/etc/hostname", self.host.name)
        self.callback(self._pull_plug)
        try:
            self._boot()
        except BaseException:
            self.close()
            raise
        return self

    def _boot(self):
        self._cgroup.mkdir()
        self._container = self.host.spawn(
            *["sh", "-c", 'echo $$ >"$0/cgroup.procs" && exec "$@"', self._cgroup_on_host],
            *["systemd-nspawn", "--boot", "--directory=root", f"--machine={self.host.name}"],
            *["--register=no", "--keep-unit", "--settings=no", "--console=read-only", "--link-journal=no"],
            *["--resolv-conf=off", "--timezone=off", "--capability=CAP_NET_ADMIN"],
            env={"SYSTEMD_NSPAWN_UNIFIED_HIERARCHY": "1"},
        )

        # Its only lasting child is systemd, which makes this socket once it takes requests.
        def find_init():
            assert self._container.running, self._container.err + self._container.out
            pid = self._container.pid
            children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
            return next((int(child) for child in children if os.path.exists(_BUS.format(child))), None)

        self._init = wait_until(find_init, f"{self.host.name}'s systemd starts", SLOW)
        state = self.run("systemctl", "is-system-running", "--wait", status=None).out.strip()
        assert state in ["running", "degraded"], self._container.out

    def reboot(self):
        os.kill(self._init, _POWER_OFF)
        self._container.finish(timeout=SLOW)
        self._init = None
        self._pull_plug()
        self._boot()

    def _pull_plug(self):
        if self._init:
            # pytest shows this if the test has failed.
            print(self.run("journalctl", "--lines=40", "--unit=peerd*", status=None).out)
        (self._cgroup / "cgroup.kill").write_text("1")
        wait_until(lambda: "populated 0" in (self._cgroup / "cgroup.events").read_text(), "the machine dies")
        for folder, _, _ in os.walk(self._cgroup, topdown=False):
            os.rmdir(folder)

    def _inside(self, command, user):
        as_user = ["runuser", "-u", user, "--"] if user else []
        enter = ["nsenter", f"--target={self._init}", "--all", "--root", "--wd"]
        return [*enter, "env", "-i", *_ENVIRONMENT, *as_user, *command]

    def run(self, *command, user=None, **options):
        """Takes the options of `Host.run`."""
        return self.host.run(*self._inside(command, user), timeout=SLOW, **options)

    def spawn(self, *command):
        return self.host.spawn(*self._inside(command, None))

    def peerctl(self, *arguments, **options):
        return self.run("peerctl", "--timeout=30", *arguments, **options)

    def systemctl(self, *arguments, **options):
        return self.run("systemctl", *arguments, **options)

    def path(self, inside):
        """Where the tests find a file of its disk."""
        return self.host.path(f"{self.host.directory}/root{inside}")

    def write(self, inside, text, mode=0o644):
        path = self.path(inside)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text + "\n")
        path.chmod(mode)

    def install(self, package):
        self.path("/root/peerd.deb").write_bytes(package.read_bytes())
        self.run("dpkg", "--install", "/root/peerd.deb")

    def service(self, name):
        """A property of peerd.service."""
        return self.systemctl("show", "--value", "--property", name, "peerd.service").out.strip()

    def status(self):
        return self.peerctl("status", "--json").json

    def bodies(self):
        return [message["body"] for message in self.peerctl("inbox", "--json").json["messages"]]

    def journal(self, *matches):
        self.run("journalctl", "--sync")
        return [json.loads(line) for line in self.run("journalctl", "-o", "json", *matches).out.splitlines()]
