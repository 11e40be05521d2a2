"""A machine, played by namespaces."""

import os
import shlex
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from . import kernel, sandbox
from .process import Process
from .waiting import PATIENCE, wait_until

NOBODY = 65534

_BOOT = """
for folder in /run /var/lib /etc/peerd; do
    [ ! -d $folder ] || mount --no-mtab -t tmpfs -o mode=755 host $folder
done
hostname "$1"
ip link set lo up
echo up
read -r _ || true
"""


class Host:
    """Has its own network, host name, /run, /var/lib and /etc/peerd, and starts with only `lo`."""

    def __init__(self, name, directory):
        self.name = name
        self.directory = directory
        self.links = []
        self.processes = []
        directory.mkdir()
        self._holder = subprocess.Popen(
            ["unshare", "--net", "--mount", "--uts", "sh", "-ec", _BOOT, "boot", name],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            cwd=directory,
        )
        assert self._holder.stdout.readline() == b"up\n", f"host {name} did not come up"
        self.pid = self._holder.pid

    @property
    def link(self):
        return self.links[0]

    def path(self, inside):
        """Where the tests find the file that this host calls `inside`."""
        return Path(f"/proc/{self.pid}/root{inside}")

    def spawn(self, *command, env=None, user=None, group=None, **options):
        """Starts a command with a bare environment. `options` are those of `subprocess.Popen`."""
        command = [str(word) for word in command]
        enter = ["nsenter", f"--target={self.pid}", "--net", "--mount", "--uts", "--wd"]
        if user is not None:
            enter += [f"--setuid={user}", f"--setgid={user if group is None else group}"]
        process = Process(
            f"{self.name}$ {shlex.join(command)[:200]}",
            enter + command,
            self.directory / f"process{len(self.processes)}",
            env={"PATH": sandbox.PATH, "HOME": str(self.directory), "LANG": "C.UTF-8", **(env or {})},
            **{"stdin": subprocess.DEVNULL, **options},
        )
        self.processes.append(process)
        return process

    def run(self, *command, input=b"", status=0, timeout=PATIENCE, **options):
        """Runs a command to its end, and checks its exit status unless `status` is None."""
        with tempfile.TemporaryFile(dir=self.directory) as stdin:
            stdin.write(input.encode() if isinstance(input, str) else input)
            stdin.seek(0)
            return self.spawn(*command, stdin=stdin, **options).finish(status, timeout)

    def ip(self, *commands):
        self.run("ip", "-batch", "-", input="\n".join(commands) + "\n")

    def nft(self, script):
        self.run("nft", "--file", "-", input=script + "\n")

    def firewall(self, incoming="", outgoing=""):
        """Replaces the host's nftables rules, such as `meta l4proto tcp drop`."""
        self.nft(f"""
            flush ruleset
            table inet firewall {{
                chain incoming {{ type filter hook input priority 0; {incoming}
                }}
                chain outgoing {{ type filter hook output priority 0; {outgoing}
                }}
            }}""")

    def slow_down(self, rate, burst="32k", latency="50ms", interface="eth0"):
        """Limits what the interface sends to a rate such as "16mbit". `latency` bounds its queue."""
        limits = ["rate", rate, "burst", burst, "latency", latency]
        self.run("tc", "qdisc", "add", "dev", interface, "root", "tbf", *limits)

    def speed_up(self):
        """Undoes `slow_down` on eth0."""
        self.run("tc", "qdisc", "delete", "dev", "eth0", "root")

    def sysctl(self, key, value):
        with self.network():
            Path("/proc/sys", key.replace(".", "/")).write_text(str(value))

    def tcp_connections(self):
        """The local and remote address of each established connection."""
        lines = self.run("ss", "-Htn", "state", "established").out.splitlines()
        return sorted(tuple(line.split()[2:4]) for line in lines)

    def reset_tcp_connections(self):
        """Waits for one if there is none, since datagrams can carry a session between its links."""
        wait_until(
            lambda: self.run("ss", "-Htn", "--kill", "state", "established").out, "a connection is reset"
        )

    @contextmanager
    def network(self):
        """Sockets and threads that are made in this block belong to this host."""
        with open("/proc/thread-self/ns/net") as home, open(f"/proc/{self.pid}/ns/net") as there:
            kernel.call("setns", there.fileno(), kernel.NEW_NET)
            try:
                yield
            finally:
                kernel.call("setns", home.fileno(), kernel.NEW_NET)

    def own_etc(self):
        """Covers /etc with a nearly empty folder, and returns it. Names resolve from its `hosts` alone."""
        etc = self.directory / "etc"
        (etc / "peerd/peerd.conf.d").mkdir(parents=True)
        for name in ["passwd", "group", "protocols", "ld.so.cache"]:
            if Path("/etc", name).exists():
                shutil.copy(Path("/etc", name), etc)
        (etc / "nsswitch.conf").write_text("passwd: files\ngroup: files\nhosts: files\n")
        (etc / "hosts").touch()
        self.run("mount", "--no-mtab", "--bind", etc, "/etc")
        return etc

    def folder_of(self, user):
        """A new folder that `user` owns."""
        folder = Path(tempfile.mkdtemp(dir=self.directory))
        os.chown(folder, user, user)
        return folder

    def close(self):
        for process in self.processes:
            process.kill()
        self._holder.communicate()
