"""Connections that never get anywhere, and a daemon that has no descriptor left."""

import resource
from contextlib import contextmanager

import pytest

from harness import stays_true, wait_until
from harness.fast_clock import FastClock
from harness.messaging import befriend
from harness.transfers import Sending, submit
from harness.trees import write
from harness.usage import cpu_seconds, open_descriptors
from harness.wire import WirePeer

# The start of a TLS record that never ends.
HALF_A_HELLO = b"\x16\x03\x01\x02\x00\x01"


@pytest.fixture(autouse=True)
def many_sockets():
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))


@contextmanager
def no_descriptors(daemon):
    limits = resource.prlimit(daemon.process.pid, resource.RLIMIT_NOFILE)
    resource.prlimit(daemon.process.pid, resource.RLIMIT_NOFILE, (3, limits[1]))
    try:
        yield
    finally:
        resource.prlimit(daemon.process.pid, resource.RLIMIT_NOFILE, limits)


@pytest.mark.parametrize("descriptors", [128, 2048])
def test_unfinished_handshakes_on_both_sockets_shut_nobody_out(lab, descriptors):
    alice, crowd = lab.daemon("alice", start=False), WirePeer(lab)
    alice.wrapper = ["prlimit", f"--nofile={descriptors}"]
    alice.start()
    events = alice.subscribe(types="message")
    # It is older than all the others, but comes from another address.
    slow = WirePeer(lab, "slow").dial(alice)

    for number in range(min(descriptors * 2, 700)):
        crowd.tcp(alice).sendall(HALF_A_HELLO[: number % 2 * 6])
        alice.control().write(b'{"id":1,' * (number % 2))
        if number % 32 == 0:
            alice.status()

    assert slow.greet()[16] == b"alice"
    assert crowd.dial(alice).greet()[16] == b"alice"
    lab.daemon("bob").send(alice, "through")
    assert events.next_event("message")["body"] == "through"
    assert "bob" in alice.peerctl("list").out
    assert len(open_descriptors(alice.process)) < 512 + 192 + 40
    assert "Too many open files" not in alice.process.err


def test_a_handshake_has_ten_seconds_however_it_trickles(lab):
    alice, wire = lab.daemon("alice", start=False), WirePeer(lab)
    clock = FastClock(alice)
    alice.start()
    before = len(open_descriptors(alice.process))
    trickle, mute = wire.tcp(alice), wire.dial(alice)

    for byte in HALF_A_HELLO[:5]:
        trickle.sendall(bytes([byte]))
        clock.skip(2)

    wait_until(lambda: len(open_descriptors(alice.process)) <= before, "both are closed", timeout=3)
    assert mute.rest() == []


def test_past_512_working_clients_the_next_is_told_the_limit(alice):
    controls = [alice.control()]
    while len(controls) < 512:
        controls[-1].call("daemon.id")
        controls.append(alice.control())
    controls[-1].call("daemon.id")

    assert "512" in alice.peerctl("list", status=1).err
    controls.pop().socket.close()
    controls[0].call("daemon.id")
    alice.peerctl("list")


def test_without_descriptors_it_serves_those_it_has_does_not_spin_and_recovers(lab, alice, bob):
    befriend(alice, bob)
    control, source, wire = alice.control(), write(lab.directory / "source"), WirePeer(lab)
    control.call("daemon.id")

    with no_descriptors(alice):
        wire.tcp(alice)
        client, carol = alice.spawn_peerctl("list"), lab.daemon("carol")
        bob.send(alice, "in")
        control.call("message.send", to="bob", body="out")
        assert Sending(bob, source, to="alice").outcome() == "storage_failed"
        error = control.reply(submit(control, source, to="bob", name="file"))["error"]
        assert error["data"]["name"] == "busy" and "descriptors" in error["message"]
        before = cpu_seconds(alice.process)
        stays_true(lambda: client.running, "the new client waits", 1)
        assert cpu_seconds(alice.process) - before < 0.2

    client.finish(status=0)
    alice.wait_connected(carol)
    assert Sending(bob, source, to="alice").outcome() == "delivered"
    assert Sending(alice, source, to="bob").outcome() == "delivered"
    assert alice.bodies() == [b"in", b"file"]


@pytest.mark.parametrize("interface", [None, "eth*"])
def test_an_interface_that_came_while_there_was_no_descriptor_is_used_afterwards(lab, interface):
    alice, bob = lab.daemon("alice", lab.host(plugged=False), interface=interface), lab.daemon("bob")
    # Only bob can make a link.
    bob.host.firewall(incoming="tcp dport 21421 drop")
    limits = resource.prlimit(alice.process.pid, resource.RLIMIT_NOFILE)

    with no_descriptors(alice):
        lab.lan.plug(alice.host)
        alice.process.wait_for_output("Too many open files")
        # One is enough to look at the interfaces, but not to listen on them.
        first_free = min(set(range(limits[0])) - open_descriptors(alice.process))
        resource.prlimit(alice.process.pid, resource.RLIMIT_NOFILE, (first_free + 1, limits[1]))
        wait_until(lambda: "eth0" in alice.process.err, "alice fails to use the interface")

    bob.wait_connected(alice)


def test_host_names_resolve_although_the_first_came_while_there_was_no_descriptor(lab):
    alice, bob = lab.daemon("alice", start=False), lab.daemon("bob")
    (alice.host.own_etc() / "hosts").write_text(f"{bob.host.link.ipv4} bob.example\n")
    alice.start()
    control = alice.control()
    control.call("daemon.id")

    with no_descriptors(alice):
        first = control.reply(control.submit("peer.connect", address="bob.example", timeout=2))

    assert control.call("peer.connect", address="bob.example", timeout=5)["peer"]["id"] == bob.id
    assert "Too many open files" in first["error"]["message"]
