"""LANs that are full of other devices' mDNS, or that repeat ours."""

import itertools
import select
import socket
import threading
import time
from contextlib import ExitStack, contextmanager

from harness import mdns, stays_true, wait_until
from harness.capture import Capture
from harness.messaging import befriend
from harness.usage import cpu_seconds

_IP_MULTICAST_ALL = 49


@contextmanager
def reflector(host):
    """Repeats each packet on all the host's links, its own included. Gives the list of those repeated."""
    repeated, stopping = [], threading.Event()

    def reflect():
        while not stopping.is_set():
            for ready in select.select(ports, [], [], 0.05)[0]:
                repeated.append(packet := ready.recv(9000))
                for port in ports:
                    port.sendto(packet, mdns.GROUP)

    with ExitStack() as stack, host.network():
        ports = [stack.enter_context(socket.socket(type=socket.SOCK_DGRAM)) for _ in host.links]
        for port, link in zip(ports, host.links, strict=True):
            address = socket.inet_aton(link.ipv4)
            port.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            for option, value in [
                (socket.IP_ADD_MEMBERSHIP, socket.inet_aton(mdns.GROUP[0]) + address),
                (socket.IP_MULTICAST_IF, address),
                (socket.IP_MULTICAST_TTL, 255),
                (socket.IP_MULTICAST_LOOP, 0),
                (_IP_MULTICAST_ALL, 0),
            ]:
                port.setsockopt(socket.IPPROTO_IP, option, value)
            port.bind(("", 5353))
        thread = threading.Thread(target=reflect)
        thread.start()
        stack.callback(thread.join)
        stack.callback(stopping.set)
        yield repeated


def test_a_reflector_joins_two_lans_with_no_storm_and_no_false_clone(lab):
    router, far_lan = lab.host(ipv6=False), lab.add_lan()
    far_lan.plug(router, ipv6=False)
    router.sysctl("net.ipv4.ip_forward", 1)
    daemons = []
    for name, gateway in [("alice", router.links[0]), ("bob", router.links[0]), ("carol", router.links[1])]:
        host = lab.host(name, plugged=False)
        gateway.lan.plug(host, ipv6=False)
        host.ip(f"route add default via {gateway.ipv4}")
        daemons.append(lab.daemon(name, host, start=False))

    def each_lists_the_others():
        return all(
            [(peer["id"], peer["state"]) for peer in daemon.peers()]
            == [(other.id, "connected") for other in daemons if other is not daemon]
            for daemon in daemons
        )

    with reflector(router) as repeated:
        started = time.monotonic()
        lab.start_together(daemons)
        wait_until(each_lists_the_others, "all are connected")
        stays_true(each_lists_the_others, "each has one entry for each other", 4)

    # From each daemon, at most a query and two answers a second.
    assert 0 < len(repeated) <= 3 * 3 * (time.monotonic() - started + 1)
    for daemon in daemons:
        assert any(daemon.id.encode() in packet for packet in repeated)
        assert daemon.warnings() == {} and len(daemon.host.tcp_connections()) == 2


def chatter(host, number):
    """What a printer, a television and a phone say."""
    service = ["ipp", "googlecast", "airplay"][number % 3]
    records = mdns.advertisement(f"device{number}", ["model=x" * 20], host.link.ipv4, 9, service=service)
    return mdns.response(records), mdns.query(f"_{service}._tcp.local", mdns.PTR)


def traces(daemon):
    """Its log, and the time and size of each of its files."""
    files = {path: path.stat() for path in daemon.state.rglob("*")}
    return daemon.process.err, {path: (status.st_mtime_ns, status.st_size) for path, status in files.items()}


def test_an_idle_mesh_among_other_devices_writes_nothing_and_does_not_spin(lab):
    alice, bob = pair = [lab.daemon(name, link_timeout=2) for name in ["alice", "bob"]]
    befriend(alice, bob)
    host, numbers = lab.host(), itertools.count()
    spent = [cpu_seconds(daemon.process) for daemon in pair]
    last, since = None, None

    def has_long_written_nothing():
        nonlocal last, since
        mdns.multicast(host, *chatter(host, next(numbers)))
        if (now := [traces(daemon) for daemon in pair]) != last:
            last, since = now, time.monotonic()
        return time.monotonic() - since > 4

    # A new peer's addresses are saved a moment after it connects.
    with Capture(alice.host.link) as capture:
        wait_until(has_long_written_nothing, "neither has written for 4 s", timeout=10)

    assert sum(b"device" in packet.payload for packet in capture.packets("udp")) == next(numbers)
    for daemon, before in zip(pair, spent, strict=True):
        # A daemon that spun would take ten times this.
        assert cpu_seconds(daemon.process) - before < 0.5
        assert len(daemon.peers()) == 1
