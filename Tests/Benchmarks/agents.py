"""Serf and Syncthing in an arena."""

import json
import time

from arena import Logged, connect, read_until

from harness import wait_until

SYNCTHING_PORT, SYNCTHING_API_PORT = 22000, 8384
SYNCTHING_CONNECTED = "Established secure connection"
_API_KEY = "bench"


def start_serf(host, *flags):
    """Returns at once. With its default, the `lan` profile, and without encryption."""
    return Logged(host, "serf", "agent", f"-node={host.name}", f"-bind={host.link.ipv4}", *flags)


def start_first_serf(arena, *flags):
    serf = start_serf(arena.alice, *flags)
    serf.wait_for("EventMemberJoin: alice")
    return serf


def start_serf_pair(arena):
    alice, bob = start_first_serf(arena), start_serf(arena.bob, f"-join={arena.alice.link.ipv4}")
    alice.wait_for("EventMemberJoin: bob")
    bob.wait_for("EventMemberJoin: alice")
    return alice, bob


class Syncthing:
    """A device with its keys made. It talks to nothing but the devices that it shares with."""

    def __init__(self, arena, host):
        self.host = host
        self.home, self.folder = arena.new_folder(), arena.new_folder()
        (self.folder / ".stfolder").mkdir()
        host.run("syncthing", "generate", f"--home={self.home}", "--no-default-folder")
        self.id = host.run("syncthing", f"--home={self.home}", "--device-id").out.strip()
        self.log = None

    def share_with(self, *others, waits_for=()):
        """It dials the others, except those that it `waits_for`."""

        def address(device):
            return "dynamic" if device in waits_for else f"tcp://{device.host.link.ipv4}:{SYNCTHING_PORT}"

        members = "".join(f'<device id="{each.id}"/>' for each in [self, *others])
        devices = "".join(
            f'<device id="{each.id}" compression="never"><address>{address(each)}</address></device>'
            for each in others
        )
        (self.home / "config.xml").write_text(f"""<configuration version="36">
            <folder id="bench" path="{self.folder}" type="sendreceive" rescanIntervalS="0"
                    fsWatcherEnabled="false">
                {members}
            </folder>
            {devices}
            <gui enabled="true">
                <address>127.0.0.1:{SYNCTHING_API_PORT}</address><apikey>{_API_KEY}</apikey>
            </gui>
            <options>
                <listenAddress>tcp://{self.host.link.ipv4}:{SYNCTHING_PORT}</listenAddress>
                <globalAnnounceEnabled>false</globalAnnounceEnabled>
                <localAnnounceEnabled>false</localAnnounceEnabled>
                <relaysEnabled>false</relaysEnabled>
                <natEnabled>false</natEnabled>
                <urAccepted>-1</urAccepted>
                <crashReportingEnabled>false</crashReportingEnabled>
                <autoUpgradeIntervalH>0</autoUpgradeIntervalH>
                <setLowPriority>false</setLowPriority>
            </options>
        </configuration>""")

    def launch(self):
        # The variable leaves out the second process, which only watches the first.
        command = ["syncthing", "serve", f"--home={self.home}", "--no-browser"]
        self.log = Logged(self.host, *command, env={"STMONITORED": "yes"})

    def call(self, method, path):
        with connect(self.host, SYNCTHING_API_PORT) as connection:
            connection.settimeout(None)
            headers = f"Host: 127.0.0.1\r\nX-API-Key: {_API_KEY}\r\n"
            connection.sendall(f"{method} /rest/{path} HTTP/1.0\r\n{headers}\r\n".encode())
            reply = read_until(connection, b"\r\n\r\n") + b"".join(iter(lambda: connection.recv(65536), b""))
        head, _, body = reply.partition(b"\r\n\r\n")
        assert head.split()[1] == b"200", reply
        return json.loads(body or "null")

    def wait_connected(self, count):
        def connected():
            connections = self.call("GET", "system/connections")["connections"].values()
            return sum(each["connected"] for each in connections)

        wait_until(lambda: connected() == count, f"Syncthing has {count} connections", 180)

    def scan(self):
        self.call("POST", "db/scan?folder=bench")


def first_syncthing_of_two(arena):
    """Only alice's is running."""
    alice, bob = Syncthing(arena, arena.alice), Syncthing(arena, arena.bob)
    alice.share_with(bob)
    bob.share_with(alice)
    alice.launch()
    alice.log.wait_for("Access the GUI")
    return alice, bob


def start_syncthing_pair(arena):
    alice, bob = first_syncthing_of_two(arena)
    bob.launch()
    alice.log.wait_for(SYNCTHING_CONNECTED)
    bob.log.wait_for("Access the GUI")
    return alice, bob


def start_syncthing_mesh(arena, hosts):
    """They join one at a time. Syncthing greets its connections in turn, so devices that all dial at once
    wait for each other until they time out."""
    devices = [Syncthing(arena, host) for host in hosts]
    for number, device in enumerate(devices):
        earlier, later = devices[:number], devices[number + 1 :]
        device.share_with(*earlier, *later, waits_for=later)
        device.launch()
        device.log.wait_for("Access the GUI")
        device.wait_connected(len(earlier))
    for device in devices:
        device.wait_connected(len(devices) - 1)
    return devices


def seconds_to_synchronize(source, others, patience):
    """From the order to scan, until each of the others has all that the source then has."""

    def status(device):
        return device.call("GET", "db/status?folder=bench")

    began = time.perf_counter()
    source.scan()
    sequence = status(source)["sequence"]
    for other in others:
        while True:
            theirs = status(other)
            has_index = (
                theirs["remoteSequence"].get(source.id) == sequence
                if "remoteSequence" in theirs
                else theirs["sequence"] >= sequence
            )
            if has_index and theirs["needTotalItems"] == 0 and theirs["state"] == "idle":
                break
            assert time.perf_counter() - began < patience, f"Syncthing is stuck: {theirs}"
            time.sleep(0.05)
    return time.perf_counter() - began
