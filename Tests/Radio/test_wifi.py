"""The files in config/wifi, each under the program that it is for, on mac80211_hwsim's radios."""

import json
import shutil

import pytest
from machine import PATIENCE, eventually, start_bus, wait_connected

from harness import sandbox

FILES = sandbox.PROJECT / "config/wifi"
# What `iw` calls each mode.
TYPES = {"mesh": "mesh point", "adhoc": "IBSS"}


@pytest.fixture
def station(lab):
    """Makes a host whose only interface, apart from `lo`, is the radio wlan0. There are two radios."""
    lab.machine.run("modprobe", "mac80211_hwsim", "radios=2", timeout=PATIENCE)
    lab.callback(lab.machine.run, "rmmod", "mac80211_hwsim", timeout=PATIENCE)
    free = ["wlan1", "wlan0"]

    def make(name):
        host, interface = lab.host(name, plugged=False), free.pop()
        radio = lab.machine.path(f"/sys/class/net/{interface}/phy80211/name").read_text().strip()
        lab.machine.run("iw", "phy", radio, "set", "netns", host.pid)
        host.ip(f"link set {interface} name wlan0")
        # A read-only /sys tells both network managers not to wait for udev.
        host.run("mount", "--no-mtab", "-t", "sysfs", "-o", "ro", "sysfs", "/sys")
        start_bus(host)
        return host

    return make


def put(host, name, folder, mode):
    host.path(folder).mkdir(parents=True)
    shutil.copyfile(FILES / name, host.path(folder) / name).chmod(mode)


def join_with_networkd(host, mode):
    put(host, "50-peerd-wifi.network", "/run/systemd/network", 0o644)
    networkd = host.spawn("/lib/systemd/systemd-networkd", env={"SYSTEMD_LOG_TARGET": "console"})
    # As at boot, it first sees the radio in the wrong mode.
    eventually(lambda: "Enumeration completed" in networkd.err, "systemd-networkd has started")
    assert "50-peerd-wifi.network:" not in networkd.err, "it has a complaint about a line"
    host.spawn("wpa_supplicant", f"-c{FILES}/wpa_supplicant-{mode}.conf", "-iwlan0")


def join_with_network_manager(host, mode):
    put(host, f"peerd-{mode}.nmconnection", "/run/NetworkManager/system-connections", 0o600)
    host.spawn("wpa_supplicant", "-u")
    host.spawn("NetworkManager", "--debug")
    eventually(
        lambda: "wlan0:disconnected" in host.run("nmcli", "-g", "DEVICE,STATE", "device", status=None).out,
        "NetworkManager has the radio",
    )
    host.run("nmcli", "connection", "up", f"peerd-{mode}", timeout=PATIENCE)


def link_local_families(host):
    [link] = json.loads(host.run("ip", "-json", "address", "show", "wlan0").out)
    return {each["family"] for each in link["addr_info"] if each["local"].startswith(("169.254.", "fe80:"))}


@pytest.mark.parametrize("mode", TYPES)
@pytest.mark.parametrize(
    "joins",
    [
        pytest.param([join_with_networkd] * 2, id="networkd"),
        pytest.param([join_with_network_manager] * 2, id="NetworkManager"),
        pytest.param([join_with_networkd, join_with_network_manager], id="mixed"),
    ],
)
def test_daemons_meet_with_no_access_point(lab, station, joins, mode):
    alice, bob = (lab.daemon(name, station(name)) for name in ["alice", "bob"])
    assert alice.peers() == []

    for daemon, join in zip([alice, bob], joins, strict=True):
        join(daemon.host, mode)
    wait_connected(alice, bob)

    for sender, receiver in [(alice, bob), (bob, alice)]:
        sender.peerctl("send", receiver.name, f"from {sender.name}")
        assert receiver.bodies() == [f"from {sender.name}".encode()]
    for host in [alice.host, bob.host]:
        assert f"type {TYPES[mode]}" in host.run("iw", "dev", "wlan0", "info").out
        eventually(lambda: link_local_families(host) == {"inet", "inet6"}, f"{host.name} has both addresses")
