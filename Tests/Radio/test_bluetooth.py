"""Two daemons with an adapter each, and no IP link between them until the cable is plugged in."""

import os
import subprocess
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest
from machine import PATIENCE, eventually, wait_connected

from harness import stays_true
from harness.host import NOBODY
from harness.messaging import KIB
from harness.transfers import partials
from harness.trees import arrivals

TROUBLE = "bluetooth_unavailable"


@pytest.fixture
def start(lab, bluetooth, cable):
    """Starts alice, on hci0, or bob, on hci1."""

    def start(name, **settings):
        number = ["alice", "bob"].index(name)
        own = {"bluetooth": f"hci{number}", "interface": f"cable{number}", "port": 21421 + number}
        return lab.daemon(name, lab.machine, log_level="debug", **own, **settings)

    return start


@pytest.fixture
def pair(start):
    alice, bob = start("alice"), start("bob")
    wait_path(alice, bob, "bluetooth")
    return alice, bob


def wait_path(one, other, path):
    eventually(
        lambda: [(a.peer(b) or {}).get("path") for a, b in [(one, other), (other, one)]] == [path] * 2,
        f"the path is {path} at both ends",
    )


def wait_cause(daemon, words):
    eventually(lambda: words in daemon.findings().get(TROUBLE, {}).get("cause", ""), f"doctor says {words!r}")


@contextmanager
def endless_input(process):
    """Feeds `process` as fast as it reads until the block ends. Gives what was fed."""
    fed, enough = bytearray(), threading.Event()

    def feed():
        with process.popen.stdin as pipe:
            while not enough.is_set():
                fed.extend(piece := os.urandom(16 * KIB))
                pipe.write(piece)

    threading.Thread(target=feed, daemon=True).start()
    try:
        yield fed
    finally:
        enough.set()


def arrived(receiver):
    return sum(each.stat().st_size for each in partials(receiver))


def test_they_meet_and_exchange_a_message_and_a_file(lab, pair):
    alice, bob = pair
    for sender, receiver in [(alice, bob), (bob, alice)]:
        sender.peerctl("send", receiver.name, f"from {sender.name}")
        assert receiver.bodies() == [f"from {sender.name}".encode()]
        eventually(lambda: sender.peer(receiver)["nearby"], f"{sender.name} hears {receiver.name}")
    assert "bluetooth" in alice.peerctl("ping", "bob").out.lower()

    bob.trust(alice)
    (lab.directory / "file").write_bytes(content := os.urandom(512 * KIB))
    alice.peerctl("send-file", "bob", lab.directory / "file", timeout=PATIENCE)

    assert (arrivals(bob, alice) / "file").read_bytes() == content
    assert lab.machine.tcp_connections() == []
    assert alice.findings() == bob.findings() == {}


def test_a_transfer_moves_to_an_ip_link_and_back(pair, cable):
    alice, bob = pair
    bob.trust(alice)
    sending = alice.spawn_peerctl("send-file", "bob", "-", "--name", "file", stdin=subprocess.PIPE)

    with endless_input(sending) as content:
        eventually(lambda: arrived(bob) > 0, "the first bytes cross the air")
        # Slow, to keep the file small.
        cable.plug(rate="1mbit")
        wait_path(alice, bob, "direct")
        eventually(lambda: cable.bytes_carried() > 512 * KIB, "part of the file crosses the cable")

        cable.unplug()
        wait_path(alice, bob, "bluetooth")
        before = arrived(bob)
        eventually(lambda: arrived(bob) > before, "more crosses the air")

    sending.finish(status=0, timeout=3 * PATIENCE)
    assert (arrivals(bob, alice) / "file").read_bytes() == content


def test_without_mdns_the_addresses_told_over_bluetooth_lead_to_the_ip_link(pair, cable):
    alice, bob = pair
    cable.plug(multicast=False)
    wait_path(alice, bob, "direct")


def test_bluetooth_stays_in_reserve_for_longer_than_a_device_may_be_silent(pair, cable):
    alice, bob = pair

    def is_in_reserve():
        return any(each.startswith("Bluetooth") for each in alice.peer(bob)["addresses"])

    cable.plug()
    wait_path(alice, bob, "direct")
    eventually(is_in_reserve, "alice hears bob")
    stays_true(is_in_reserve, "alice hears bob", 45)
    cable.unplug()
    wait_path(alice, bob, "bluetooth")


def test_they_meet_again_after_bluetoothd_restarts(bluetooth, pair):
    alice, bob = pair
    bluetooth.stop_bluetoothd()
    wait_cause(alice, "bluetoothd is not running")
    eventually(lambda: not alice.is_connected(bob), "the link is lost")

    bluetooth.start_bluetoothd()
    wait_path(alice, bob, "bluetooth")
    alice.peerctl("send", "bob", "again")
    assert bob.bodies() == [b"again"]
    assert alice.findings() == {}


def test_an_adapter_that_is_off_blocked_or_unplugged(bluetooth, pair):
    alice, bob = pair
    bluetooth.power("hci0", False)
    wait_cause(alice, "hci0 is powered off")

    [switch] = Path("/sys/class/bluetooth/hci0").glob("rfkill*/soft")
    switch.write_text("1")
    wait_cause(alice, "hci0 is blocked")
    switch.write_text("0")

    bluetooth.unplug()
    wait_cause(alice, "there is no adapter hci0")
    eventually(lambda: not alice.is_connected(bob), "the link is lost")
    bluetooth.plug()
    wait_path(alice, bob, "bluetooth")
    assert alice.findings() == {}


def test_without_bluetooth_sockets_doctor_names_the_drop_in(lab, bluetooth):
    alice = lab.daemon("alice", lab.machine, start=False, bluetooth="yes")
    alice.wrapper = ["unshare", "--net"]
    alice.start()
    wait_cause(alice, "may not open Bluetooth sockets")
    assert "bluetooth.conf" in alice.findings()[TROUBLE]["fix"]


def test_they_need_no_privilege(lab, start):
    daemons = []
    for name in ["alice", "bob"]:
        home = lab.machine.folder_of(NOBODY)
        daemons.append(start(name, start=False, state_directory=home / "state", socket=home / "control"))
        daemons[-1].options = {"user": NOBODY}
    lab.start_together(daemons)
    wait_path(*daemons, "bluetooth")


def test_one_side_need_only_advertise_and_the_other_only_scan(start, bluetooth):
    alice, bob = start("alice", advertise="no"), start("bob", browse="no")
    wait_path(alice, bob, "bluetooth")
    assert [bluetooth.property(adapter, "Discovering") for adapter in ["hci0", "hci1"]] == [True, False]

    bob.call("daemon.browse", on=True)
    eventually(lambda: bluetooth.property("hci1", "Discovering"), "bob scans")
    stays_true(lambda: not bob.peer(alice)["nearby"], "bob does not hear alice", 5)
    alice.call("daemon.advertise", on=True)
    eventually(lambda: bob.peer(alice)["nearby"], "bob hears alice")


def test_a_stranger_is_listed_but_not_connected_unless_it_matches(start):
    alice = start("alice", match="room=lab")
    bob = start("bob", auto_connect="no", browse="no", info="room=hall")
    eventually(lambda: (alice.peer(bob) or {}).get("name") == "bob", "alice learns bob's name")
    assert alice.peer(bob)["info"] == {"room": "hall"}
    stays_true(lambda: not alice.is_connected(bob), "alice leaves bob alone", 5)

    bob.restart(info="room=lab")
    wait_connected(alice, bob)


def test_another_service_is_ignored(start):
    alice, bob = start("alice"), start("bob", service="other")
    stays_true(lambda: alice.peers() == bob.peers() == [], "neither lists the other", 10)
    assert "cannot meet" not in alice.process.err + bob.process.err

    bob.restart(service=None)
    wait_connected(alice, bob)


def test_a_new_identity_is_advertised(pair):
    alice, bob = pair
    bob.id = bob.call("daemon.reset_identity")["id"]
    wait_connected(alice, bob)
    eventually(lambda: alice.peer(bob)["nearby"], "alice hears the new ID")
    assert [peer["id"] for peer in alice.peers()] == [bob.id]


def test_a_device_that_falls_silent_stops_being_nearby(pair):
    alice, bob = pair
    eventually(lambda: alice.peer(bob)["nearby"], "alice hears bob")
    bob.kill()
    eventually(lambda: alice.peer(bob) is None, "bob is lost")
