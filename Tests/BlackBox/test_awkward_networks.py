"""Networks that pass some packets and not others, and routes that lead the wrong way."""

import random
import socket
import struct

import pytest

from harness import frames, stays_true, wait_until
from harness.capture import Capture
from harness.fast_clock import FastClock
from harness.messaging import befriend
from harness.transfers import received
from harness.wire import WirePeer

# Too large to pass as datagrams, so that the link has to carry it.
LARGE = "x" * 20_000


def behind_small_switch(lab, limit, **families):
    hosts = [lab.host(name, **families) for name in ["alice", "bob"]]
    for host in hosts:
        host.link.drop_large(limit)
    alice, bob = (lab.daemon(host.name, host, link_timeout=3) for host in hosts)
    befriend(alice, bob)
    return alice, bob


@pytest.mark.parametrize(("limit", "family", "used"), [(1400, "ipv6", 1400), (1300, "ipv4", 1280)])
def test_a_switch_that_drops_large_packets(lab, here, limit, family, used):
    alice, bob = behind_small_switch(lab, limit, **{family: False})
    (here / "file").write_bytes(content := random.randbytes(300_000))

    alice.send(bob, "x" * 3000, timeout=18)
    alice.send(bob, "small")
    alice.peerctl("send-file", "--timeout", "10", "bob", here / "file")

    assert bob.bodies()[:2] == [b"x" * 3000, b"small"]
    assert (received(bob) / alice.id / "file").read_bytes() == content
    [finding] = alice.peerctl("doctor", "--json", status=1).json["findings"]
    assert finding["name"] == "mtu_black_hole"
    assert f"MTU of {used}" in finding["cause"] and f"ip link set eth0 mtu {used}" in finding["fix"]

    alice.host.link.drop_large(None)
    assert alice.findings() == {}


def test_after_a_shaper_has_dropped_one_links_packets_the_others_send_small_ones(lab, here, alice, bob):
    def largest_packet():
        with Capture(bob.host.link) as capture:
            alice.send(bob, LARGE)
        return max(len(packet.payload) for packet in capture.packets("tcp"))

    befriend(alice, carol := lab.daemon("carol"))
    (here / "file").write_bytes(random.randbytes(1_000_000))
    assert largest_packet() > 10_000

    alice.host.slow_down("8mbit", latency="1ms")
    alice.peerctl("send-file", carol.name, here / "file")
    alice.host.speed_up()

    assert largest_packet() < 3000


def test_a_bridge_in_this_machine_whose_port_has_a_small_mtu(lab):
    alice, bob = behind_small_switch(lab, None)
    lab.lan.switch.ip(f"link set {alice.host.link.port} mtu 1400")

    alice.send(bob, LARGE, timeout=18)

    assert "MTU of 1400" in alice.findings()["mtu_black_hole"]["cause"]


def test_a_cut_under_a_large_packet_is_not_taken_for_a_small_mtu(lab):
    alice, bob = behind_small_switch(lab, None)
    control = alice.control()
    alice.host.link.cut()
    send = control.submit("message.send", to=bob.id, body=LARGE)
    wait_until(lambda: not alice.is_connected(bob), "the link dies")
    alice.host.link.mend()
    control.result(send)

    with Capture(alice.host.link) as capture:
        alice.send(bob, LARGE)
    assert max(map(len, capture.frames)) == 14 + 1500
    assert "mtu_black_hole" not in alice.findings()


def add_vpn(host, way):
    """A tunnel that swallows the LAN's packets, by narrower routes or by a routing rule."""
    host.ip(
        "link add vpn0 up multicast off type veth peer name vpn1",
        "link set vpn1 up multicast off",
        "address add 10.8.0.2/32 dev vpn0",
    )
    for interface in ["vpn0", "vpn1"]:
        host.sysctl(f"net.ipv6.conf.{interface}.disable_ipv6", 1)
    # Strict filtering would drop all that comes from the LAN, before any program saw it.
    for interface in ["all", "eth0"]:
        host.sysctl(f"net.ipv4.conf.{interface}.rp_filter", 2)
    if way == "routes":
        host.ip("route add 192.0.2.0/25 dev vpn0", "route add 192.0.2.128/25 dev vpn0")
    else:
        host.ip("route add default dev vpn0 table 51820", "rule add priority 100 table 51820")


@pytest.mark.parametrize(("way", "dialler"), [("routes", "alice"), ("rule", "alice"), ("routes", "bob")])
def test_a_vpn_whose_route_covers_the_lan(lab, way, dialler):
    hosts = [lab.host(name, ipv6=False) for name in ["alice", "bob"]]
    add_vpn(hosts[0], way)
    alice, bob = (
        lab.daemon(host.name, host, auto_connect="yes" if host.name == dialler else "no") for host in hosts
    )

    alice.wait_connected(bob)
    alice.send(bob, "there")
    bob.send(alice, "back")
    assert alice.findings() == bob.findings() == {}


def test_a_vpn_that_comes_up_during_a_session(lab):
    alice, bob = (lab.daemon(name, lab.host(name, ipv6=False), link_timeout=2) for name in ["alice", "bob"])
    alice.wait_connected(bob)

    add_vpn(alice.host, "routes")

    alice.send(bob, "still there", timeout=15)


def test_a_vpn_that_also_closes_the_lan_is_named(lab):
    hosts = [lab.host(name, ipv6=False) for name in ["alice", "bob"]]
    add_vpn(hosts[0], "routes")
    hosts[0].firewall(outgoing="oifname eth0 meta l4proto tcp drop")
    alice, bob = (lab.daemon(host.name, host) for host in hosts)
    wait_until(lambda: alice.peer(bob), "alice finds bob")

    findings = wait_until(alice.findings, "each dial has failed")
    assert list(findings) == ["route_conflict"]
    assert "eth0" in findings["route_conflict"]["cause"] and "VPN" in findings["route_conflict"]["fix"]


def in_two_subnets(lab, has_routers):
    daemons = []
    for name, subnet in [("alice", "192.0.2"), ("bob", "198.51.100")]:
        host = lab.host(name, ipv4=False, ipv6=False)
        host.ip(f"address add {subnet}.7/24 dev eth0")
        for interface in ["all", "eth0"]:
            host.sysctl(f"net.ipv4.conf.{interface}.rp_filter", 0)
        if has_routers:
            host.ip(f"route add default via {subnet}.254")
        daemons.append(lab.daemon(name, host))
    return daemons


def test_two_subnets_on_one_wire_connect(lab):
    alice, bob = in_two_subnets(lab, has_routers=False)

    alice.wait_connected(bob)
    bob.send(alice, "hello")
    assert alice.findings() == bob.findings() == {}


def test_two_subnets_whose_routers_lead_nowhere_are_named(lab):
    alice, bob = in_two_subnets(lab, has_routers=True)
    wait_until(lambda: alice.peer(bob), "alice finds bob")

    findings = wait_until(alice.findings, "each dial has failed")
    assert list(findings) == ["different_subnets"]
    message = findings["different_subnets"]["message"]
    assert "198.51.100.7" in message and "192.0.2.7/24" in message and "port" not in message


def test_a_frame_that_takes_a_minute_keeps_its_link(lab):
    alice = lab.daemon("alice", start=False)
    clock = FastClock(alice)
    alice.start()
    link = WirePeer(lab).connect(alice)
    link.sync()
    record = frames.frame(frames.NOTHING, bytes(8))

    for byte in record:
        link.write(bytes([byte]))
        clock.skip(5)

    link.sync()
    assert "stopped answering" not in alice.process.err


def test_a_session_whose_links_deliver_nothing_ends(lab):
    alice = lab.daemon("alice", grace=1)
    peer = WirePeer(lab, versus=alice, leader=True)
    link = peer.connect(alice)
    link.sync()
    session, control = link.session, alice.control()
    request = control.submit("request.send", to=peer.id, body="anyone?", timeout=600)
    link.expect(frames.OPEN)

    def is_refused():
        try:
            link = peer.connect(alice, held=session)
        except EOFError:
            return True
        link.reset()
        return link.session != session

    wait_until(is_refused, "alice gives the session up", timeout=10)
    assert control.reply(request)["error"]["data"]["name"] == "peer_unreachable"


def test_links_that_never_become_active_do_not_renew_the_grace(lab):
    alice = lab.daemon("alice", grace=1)
    peer = WirePeer(lab, versus=alice, leader=False)
    link = peer.connect(alice)
    link.sync()
    link.reset()

    def held():
        link = peer.dial(alice)
        link.greet()
        _, session = struct.unpack_from("!2Q", link.expect(frames.SELECT))
        link.reset()
        return session

    wait_until(lambda: held() == 0, "alice gives the session up", timeout=10)


def is_dialled(peer):
    peer.listener.settimeout(0)
    try:
        peer.listener.accept()[0].close()
    except BlockingIOError:
        return False
    return True


@pytest.mark.parametrize("found_by", ["discovery", "Peer="])
def test_only_a_change_that_could_help_ends_the_pause_after_a_refusal(lab, found_by):
    peer = WirePeer(lab)
    with peer.host.network():
        peer.listener = lab.enter_context(socket.create_server(("", 4000)))
    peer.listener.settimeout(20)
    if found_by == "discovery":
        alice = lab.daemon("alice")
        peer.advertise()
    else:
        alice = lab.daemon("alice", peer=f"{peer.host.link.ipv4}:4000")
    link = peer.accept()
    link.expect(frames.HELLO)
    link.write(frames.frame(frames.CLOSE, b"\x0bnot_trusted"))
    link.rest()

    for command in [["info", "room=lab"], ["info", "room=lab"], ["join", "lights"], ["rename", "alicia"]]:
        alice.peerctl(*command)
    alice.reload()
    stays_true(lambda: not is_dialled(peer), "alice holds back", 1)

    alice.host.ip("address add 192.0.2.200/24 dev eth0")
    wait_until(lambda: is_dialled(peer), "alice dials again", timeout=3)
