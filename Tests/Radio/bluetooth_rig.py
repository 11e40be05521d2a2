"""Simulated Bluetooth LE adapters under bluetoothd, and a cable between the daemons that use them."""

import re
import signal
import subprocess
import time
from pathlib import Path

from machine import eventually, start_bus

ADAPTERS = ["hci0", "hci1"]


class Bluetooth:
    """The adapters hci0 and hci1, powered and in range of each other."""

    def __init__(self, machine):
        self.machine = machine
        self.btvirt = None
        self.bluetoothd = None
        machine.run("modprobe", "hci_vhci")
        start_bus(machine)
        # bluetoothd forgets the devices of earlier tests.
        machine.run("rm", "-rf", "/var/lib/bluetooth")
        self.plug()
        self.start_bluetoothd()

    def plug(self):
        """Makes both adapters. A running bluetoothd powers them by itself."""
        eventually(self._try_to_plug, "both adapters have an address")

    def unplug(self):
        self.btvirt.kill()
        eventually(lambda: not any(Path("/sys/class/bluetooth").iterdir()), "the adapters are gone")

    def start_bluetoothd(self):
        self.bluetoothd = self.machine.spawn("/usr/libexec/bluetooth/bluetoothd", "--nodetach")
        # A call before then would have the bus start a second one, which might win the name.
        eventually(
            lambda: "org.bluez" in self.machine.run("busctl", "list", "--acquired").out, "bluetoothd is up"
        )
        for adapter in ADAPTERS:
            eventually(lambda: self.power(adapter, True, status=None), f"{adapter} is powered")

    def stop_bluetoothd(self):
        self.bluetoothd.signal(signal.SIGTERM)
        self.bluetoothd.finish()

    def restart_bluetoothd(self):
        self.stop_bluetoothd()
        self.start_bluetoothd()

    def power(self, adapter, on, status=0):
        """Returns whether bluetoothd agreed."""
        result = self._busctl("set-property", adapter, "Powered", "b", str(on).lower(), status=status)
        return result.status == 0

    def property(self, adapter, name):
        return self._busctl("get-property", adapter, name).json["data"]

    def _busctl(self, verb, adapter, *words, status=0):
        target = ["org.bluez", f"/org/bluez/{adapter}", "org.bluez.Adapter1"]
        options = ["--json=short", "--auto-start=no"]
        return self.machine.run("busctl", *options, verb, *target, *words, status=status)

    def _try_to_plug(self):
        # BlueZ's tools poll their input, which /dev/null does not allow.
        self.btvirt = self.machine.spawn("btvirt", "-L", f"-l{len(ADAPTERS)}", stdin=subprocess.PIPE)
        # Linux 6.1 may reset a new adapter before btvirt listens. It then never gets an address.
        # And until the last user of an old adapter lets go, its number is skipped.
        deadline = time.monotonic() + 5
        while time.monotonic() < deadline:
            ready = re.findall(r"(hci\d+):.*\n.*Address: 00:AA", self.machine.run("hciconfig").out)
            if sorted(ready) == ADAPTERS:
                return True
        self.unplug()
        return False


class Cable:
    """A veth pair, cable0 and cable1, with both ends in the machine's own network.

    Its addresses are IPv6 link-local, since packets between any other two would take `lo`.
    """

    def __init__(self, machine):
        self.machine = machine

    def plug(self, rate=None, multicast=True):
        """`rate`, such as "1mbit", limits what cable0 sends."""
        self.machine.ip("link add cable0 type veth peer name cable1")
        if rate:
            self.machine.slow_down(rate, burst="16k", latency="1s", interface="cable0")
        commands = []
        for number in range(2):
            commands += [
                f"link set cable{number} addrgenmode none multicast {'on' if multicast else 'off'}",
                f"link set cable{number} up",
                f"address add fe80::{number + 1}/64 dev cable{number} nodad",
            ]
        self.machine.ip(*commands)

    def unplug(self):
        """Removes both interfaces, if they are there."""
        if Path("/sys/class/net/cable0").exists():
            self.machine.ip("link delete cable0")

    def bytes_carried(self):
        """In both directions, since it was last plugged."""
        statistics = Path("/sys/class/net/cable0/statistics")
        return sum(int((statistics / name).read_text()) for name in ["rx_bytes", "tx_bytes"])
