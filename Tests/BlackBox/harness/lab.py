"""One test's hosts, LANs and daemons."""

import shutil
import tempfile
from contextlib import ExitStack
from pathlib import Path

from . import sandbox
from .daemon import Daemon
from .host import Host
from .network import Lan


class Lab(ExitStack):
    """Takes everything down on exit, the newest first. `enter_context` adds a test's own helpers."""

    def __init__(self):
        super().__init__()
        self.directory = Path(tempfile.mkdtemp(dir=sandbox.SCRATCH))
        self.directory.chmod(0o755)
        self.callback(shutil.rmtree, self.directory)
        self._hosts = []
        self._lans = []
        self._daemons = []
        self._switch = self.host("switch", plugged=False)
        self._switch.sysctl("net.ipv6.conf.default.disable_ipv6", 1)
        self.lan = self.add_lan()

    def add_lan(self):
        self._lans.append(Lan(self._switch, len(self._lans)))
        return self._lans[-1]

    def host(self, name="host", plugged=True, **families):
        """A host on the first LAN, with `ipv4` and `ipv6` unless one is false; or with only `lo`."""
        host = Host(name, self.directory / f"host{len(self._hosts)}")
        self._hosts.append(host)
        self.callback(host.close)
        if plugged:
            self.lan.plug(host, **families)
        return host

    def daemon(self, name, host=None, start=True, **settings):
        """A daemon with a state directory and socket of its own, on a new host unless given one."""
        directory = self.directory / f"daemon{len(self._daemons)}"
        directory.mkdir()
        host = host or self.host(name if name.isascii() and name.isalnum() else "host")
        daemon = Daemon(host, name, directory, **settings)
        self._daemons.append(daemon)
        self.callback(daemon.close)
        if start:
            daemon.start()
        return daemon

    def start_together(self, daemons):
        for daemon in daemons:
            daemon.launch()
        for daemon in daemons:
            daemon.wait_ready()

    def logs(self):
        """A title and the last lines of standard error, for each process that wrote there."""
        if not self.directory.exists():
            return []
        processes = [process for host in self._hosts for process in host.processes]
        return [(each.title, "\n".join(each.err.splitlines()[-60:])) for each in processes if each.err]
