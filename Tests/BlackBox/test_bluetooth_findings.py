"""`Bluetooth=` with no radio to use. Tests/Radio has the rest."""

import pytest

from harness import wait_until
from harness.bus import start_system_bus

NAME = "bluetooth_unavailable"


def start_bluez(host):
    """bluetoothd with no adapter, played by python-dbusmock."""
    return host.spawn("/usr/bin/python3", "-m", "dbusmock", "--system", "--template", "bluez5")


def wait_cause(daemon, words):
    wait_until(lambda: words in daemon.findings().get(NAME, {}).get("cause", ""), f"doctor says {words!r}")


def test_with_no_bus_the_daemon_works_and_doctor_says_why(lab, bob):
    alice = lab.daemon("alice", bluetooth="yes")
    alice.wait_connected(bob)

    [finding] = alice.peerctl("doctor", "--json", status=1).json["findings"]
    assert finding["name"] == NAME and "no system bus" in finding["cause"] and "D-Bus" in finding["fix"]
    assert bob.findings() == {}


def test_the_finding_follows_the_bus_and_bluetoothd(lab):
    alice = lab.daemon("alice", bluetooth="hci3")
    bus = start_system_bus(alice.host)
    wait_cause(alice, "bluetoothd is not running")

    bluez = start_bluez(alice.host)
    wait_cause(alice, "there is no adapter hci3")

    bluez.kill()
    wait_cause(alice, "bluetoothd is not running")

    bus.kill()
    wait_cause(alice, "no system bus")


def test_a_reload_turns_it_on_and_off(lab):
    host = lab.host()
    settings = host.own_etc() / "peerd/peerd.conf"
    alice = lab.daemon("alice", host)

    settings.write_text("Bluetooth=yes\n")
    alice.reload()
    wait_until(lambda: NAME in alice.warnings(), "the finding becomes a warning")

    settings.write_text("Bluetooth=no\n")
    alice.reload()
    wait_until(lambda: alice.warnings() == {}, "the warning ends")


@pytest.mark.parametrize("value", ["hci", "hci01", "hci-1", "hci0/x", "wlan0"])
def test_a_value_that_names_no_adapter_is_refused(lab, value):
    result = lab.host(plugged=False).run("peerd", "--check-config", "--bluetooth", value, status=2)
    assert "such as hci0" in result.err
