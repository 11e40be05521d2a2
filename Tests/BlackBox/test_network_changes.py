"""Addresses, cables and interfaces that change under a running daemon."""

import time

import pytest

from harness import stays_true, wait_until
from harness.capture import Capture
from harness.traffic import Traffic

LINK_TIMEOUT = 6
# From a path being there until messages flow again.
RECOVERY = 2


def assert_flows(traffic, since, within):
    seconds = traffic.seconds_to_flow(since)
    print(f"flowing again after {seconds:.2f} s")
    assert seconds < within


def address_in_use(daemon, other):
    return daemon.peer(other)["addresses"][0]


def ipv4_pair(lab, **settings):
    """In the order of their IDs. Without IPv6, each interface gives one path."""
    pair = [lab.daemon(name, lab.host(name, ipv6=False), **settings) for name in ["alice", "bob"]]
    return sorted(pair, key=lambda daemon: daemon.id)


@pytest.mark.parametrize("fault", ["unplug", "cut"])
def test_a_cable_is_out_for_twenty_seconds(alice, bob, fault):
    with Traffic(alice, bob) as traffic:
        getattr(bob.host.link, fault)()
        broken = time.monotonic()
        stays_true(lambda: traffic.is_stalled(since=broken), "nothing gets through", 20)
        mended = time.monotonic()
        bob.host.link.mend()
        assert_flows(traffic, mended, RECOVERY + (LINK_TIMEOUT if fault == "cut" else 0))


@pytest.mark.parametrize("side", [0, 1], ids=["lower ID", "higher ID"])
def test_the_address_changes(lab, side):
    pair = ipv4_pair(lab)
    mover, other = pair[side], pair[1 - side]
    with Traffic(mover, other) as traffic:
        # The other side is told nothing, so its old connection still looks open.
        mover.host.ip("address flush dev eth0", "address add 192.0.2.200/24 dev eth0")
        assert_flows(traffic, time.monotonic(), RECOVERY)
        assert address_in_use(other, mover) == "192.0.2.200:21421"


@pytest.mark.parametrize("side", [0, 1], ids=["lower ID", "higher ID"])
@pytest.mark.parametrize("fault", ["unplug", "cut"])
def test_the_first_of_two_links_is_pulled(lab, fault, side):
    pair = ipv4_pair(lab)
    victim, other = pair[side], pair[1 - side]
    with Traffic(victim, other) as traffic:
        second_lan = lab.add_lan()
        for daemon in pair:
            second_lan.plug(daemon.host, ipv6=False)
        for daemon, peer in pair, reversed(pair):
            wait_until(lambda: len(daemon.peer(peer)["addresses"]) == 2, "both paths are known")
        first, second = (f"{link.ipv4}:21421" for link in victim.host.links)
        assert address_in_use(other, victim) == first

        getattr(victim.host.link, fault)()
        assert_flows(traffic, time.monotonic(), RECOVERY + (LINK_TIMEOUT if fault == "cut" else 0))
        assert address_in_use(other, victim) == second


def test_an_interface_is_removed_and_another_takes_its_place(lab, alice, bob):
    with Traffic(alice, bob) as traffic:
        bob.host.ip("link delete eth0")
        wait_until(lambda: bob.status()["interfaces"] == ["lo"], "bob sees it go")
        lab.lan.plug(bob.host)
        assert_flows(traffic, time.monotonic(), RECOVERY)
    assert set(bob.status()["interfaces"]) == {"lo", "eth1"}


def test_a_daemon_started_with_no_network_finds_peers_within_a_second_of_its_address(lab, alice):
    late = lab.daemon("late", lab.host(plugged=False))
    lab.lan.plug(late.host, ipv4=False, ipv6=False)
    stays_true(lambda: late.peers() == [], "nobody is found", 0.5)

    late.host.ip("address add 192.0.2.200/24 dev eth0")
    wait_until(lambda: late.peer(alice) and alice.peer(late), "they find each other", timeout=1)
    late.send(alice, "here at last")


def test_a_tentative_address_is_used_once_it_is_ready(lab):
    ipv4_only = lab.daemon("four", lab.host(ipv6=False))
    ipv6_only = lab.daemon("six", lab.host(ipv4=False))
    host = lab.host()
    host.sysctl("net.ipv6.conf.eth0.dad_transmits", 2)
    host.ip(f"address delete {host.link.ipv6}/64 dev eth0", "address add fe80::99/64 dev eth0")
    alice = lab.daemon("alice", host)

    alice.wait_connected(ipv4_only)
    assert not alice.is_connected(ipv6_only)
    assert host.run("ip", "address", "show", "tentative").out
    alice.wait_connected(ipv6_only)
    ipv6_only.wait_connected(alice)
    assert address_in_use(ipv6_only, alice) == "[fe80::99%eth0]:21421"
    for daemon in alice, ipv4_only:
        assert "warning" not in daemon.process.err and "error" not in daemon.process.err


def test_a_link_local_session_moves_to_the_other_interface(lab):
    alice, bob = (lab.daemon(name, lab.host(ipv4=False)) for name in ["alice", "bob"])
    with Traffic(alice, bob) as traffic:
        second_lan = lab.add_lan()
        for daemon in alice, bob:
            second_lan.plug(daemon.host, ipv4=False)
        bob.host.link.unplug()
        assert_flows(traffic, time.monotonic(), RECOVERY)
        assert address_in_use(alice, bob) == f"[{bob.host.links[1].ipv6}%eth1]:21421"


def test_a_peer_that_reboots_at_a_new_address_is_used_at_once(lab):
    alice, bob = ipv4_pair(lab, link_timeout="1h")
    alice.wait_connected(bob)
    bob.host.link.cut()
    bob.kill()
    assert alice.is_connected(bob)

    moved = lab.daemon("moved", lab.host(ipv6=False), state_directory=bob.state)
    alice.send(moved, "welcome back", timeout=5)
    assert moved.bodies() == [b"welcome back"]
    assert address_in_use(alice, moved) == f"{moved.host.link.ipv4}:21421"
    assert alice.warnings() == {}


def test_a_peer_that_loses_power_leaves_the_list_within_thirty_seconds(alice, bob):
    bob.host.link.cut()
    bob.kill()
    wait_until(lambda: alice.peers() == [], "bob is gone", timeout=30)


def test_two_interfaces_on_one_lan_make_no_storm_and_no_false_clone(lab, alice):
    host = lab.host()
    lab.lan.plug(host)
    with Capture(alice.host.link) as capture:
        twice = lab.daemon("twice", host)
        twice.wait_connected(alice)
        events = alice.subscribe()
        stays_true(lambda: [peer["id"] for peer in twice.peers()] == [alice.id], "there is one entry", 4)

    # Three interfaces and two families, each with at most a query and two answers a second.
    assert len(capture.packets("udp")) <= 3 * 2 * 3 * 5
    assert [peer["id"] for peer in alice.peers()] == [twice.id]
    assert len(events.events_so_far("peer.state")) == len(alice.host.tcp_connections()) == 1
    assert alice.warnings() == twice.warnings() == {}


def test_a_link_outlasts_a_storm_of_other_addresses(alice, bob):
    """So many that the kernel lists them in several parts, and changes fall in between."""
    events = alice.subscribe(types="peer.state")
    addresses = [f"127.1.{number // 250}.{number % 250 + 1}/32 dev lo" for number in range(1500)]

    alice.host.ip(*(f"address {verb} {each}" for verb in ["add", "delete"] * 2 for each in addresses))
    alice.send(bob, "hello")

    assert [each["peer"]["state"] for each in events.events_so_far("peer.state")] == ["connected"]
    assert alice.process.err.count("connected to bob") == 1
