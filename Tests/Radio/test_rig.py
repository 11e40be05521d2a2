"""The stand-ins that the Bluetooth tests rely on."""

from bluetooth_rig import ADAPTERS
from machine import eventually, wait_connected


def test_the_adapters_outlast_bluetoothd_and_can_be_plugged_in_again(bluetooth):
    addresses = {bluetooth.property(adapter, "Address") for adapter in ADAPTERS}
    assert len(addresses) == 2

    bluetooth.restart_bluetoothd()
    assert {bluetooth.property(adapter, "Address") for adapter in ADAPTERS} == addresses

    bluetooth.unplug()
    bluetooth.plug()
    for adapter in ADAPTERS:
        eventually(lambda: bluetooth.power(adapter, True, status=None), f"{adapter} is back")


def test_daemons_on_the_machine_meet_only_through_the_cable(lab, cable):
    alice = lab.daemon("alice", lab.machine, interface="cable0")
    bob = lab.daemon("bob", lab.machine, interface="cable1")
    assert alice.peers() == []

    cable.plug()
    wait_connected(alice, bob)
    alice.send(bob, "x" * 50_000)
    assert cable.bytes_carried() > 50_000

    cable.unplug()
    eventually(lambda: not alice.is_connected(bob), "alice loses bob")
