"""The black-box harness, fitted to the virtual machine of scripts/radio-vm.sh."""

import subprocess
import time

from harness import Lab, wait_until
from harness.host import Host

# The harness's own patience is too short for an emulated processor.
PATIENCE = 120


def eventually(condition, what):
    """Like `wait_until`, but it leaves the processor to the daemons between tries."""
    return wait_until(lambda: condition() or time.sleep(0.25), what, PATIENCE)


def wait_connected(one, other):
    eventually(
        lambda: one.is_connected(other) and other.is_connected(one), f"{one.name} and {other.name} connect"
    )


def start_bus(host):
    """Runs the system bus of `host`, and returns its process."""
    host.path("/run/dbus").mkdir(exist_ok=True)
    bus = host.spawn("dbus-daemon", "--system", "--nofork", "--nopidfile", "--print-address")
    eventually(lambda: bus.out, f"{host.name}'s bus listens")
    return bus


class Machine(Host):
    """The machine's own namespaces. Bluetooth sockets exist in no other."""

    def __init__(self, directory):
        self.name = "machine"
        self.directory = directory
        self.links = []
        self.processes = []
        directory.mkdir()
        self._holder = subprocess.Popen(["cat"], stdin=subprocess.PIPE, cwd=directory)
        self.pid = self._holder.pid


class RadioLab(Lab):
    def __init__(self):
        super().__init__()
        self.machine = Machine(self.directory / "machine")
        self._hosts.append(self.machine)
        self.callback(self.machine.close)
