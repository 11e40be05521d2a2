"""The harness's bad link does what it is asked, as plain sockets see it."""

import socket
import time

import pytest

from harness import wait_until
from harness.bad_link import BadLink, Counts
from harness.waiting import PATIENCE

PORT = 9000
# Of Ethernet, IPv4 and UDP.
HEADER_BYTES = 14 + 20 + 8


class Wire:
    """A link with a UDP socket at each end."""

    def __init__(self, lab, *arguments, **options):
        self.hosts = [lab.host(name, plugged=False) for name in ["alice", "bob"]]
        self.link = BadLink(lab, *self.hosts, *arguments, **options)
        self.sockets = []
        for host, other in zip(self.hosts, self.hosts[::-1], strict=True):
            with host.network():
                end = lab.enter_context(socket.socket(type=socket.SOCK_DGRAM))
            end.settimeout(PATIENCE)
            end.bind((host.link.ipv4, PORT))
            end.connect((other.link.ipv4, PORT))
            self.sockets.append(end)

    def carry(self, count, size=100, source=0):
        """Sends numbered datagrams at once, and returns the numbers that arrive."""
        before = self.link.counts()[source]
        for number in range(count):
            self.sockets[source].send(b"%0*d" % (size, number))
        wait_until(lambda: (self.link.counts()[source] - before).frames == count, "the link has them all")
        taken = self.link.counts()[source] - before
        passed = count - taken.lost - taken.overflowed
        return [int(self.sockets[1 - source].recv(size)) for _ in range(passed)]


@pytest.mark.parametrize("source", [0, 1])
def test_a_frame_takes_the_delay(lab, source):
    wire = Wire(lab, options="-d 50")
    delays = []
    for _ in range(10):
        began = time.monotonic()
        wire.sockets[source].send(b"hello")
        assert wire.sockets[1 - source].recv(100) == b"hello"
        delays.append(time.monotonic() - began)

    # A busy machine can only add to a delay, and will hardly add to all ten.
    assert 0.05 <= min(delays) < 0.09


@pytest.mark.parametrize("source", [0, 1])
def test_loss_begins_after_the_warm_up_and_is_counted(lab, source):
    wire = Wire(lab, "edge", "-r 100", warm_up=True)
    assert wire.carry(100, source=source) == list(range(100))

    wire.link.start_faults()
    arrived = sum(len(wire.carry(100, source=source)) for _ in range(10))

    assert 750 < arrived < 850
    counts = wire.link.counts()
    assert counts[source] == Counts(1100, 1100 * (100 + HEADER_BYTES), 1000 - arrived, 0)
    assert counts[1 - source] == Counts(0, 0, 0, 0)


def test_a_seed_decides_which_frames_are_lost(lab):
    first, again, other = (Wire(lab, options="-l 20", seed=seed).carry(100) for seed in [1, 1, 2])

    assert first == again != other


def test_a_slow_link_takes_its_time_and_drops_what_its_queue_cannot_hold(lab):
    wire = Wire(lab, options="-r 0.1 -q 400")
    began = time.monotonic()
    arrived = wire.carry(100, size=1250 - HEADER_BYTES)

    # Each frame is on the air for 100 ms.
    assert arrived[:4] == [0, 1, 2, 3] and len(arrived) < 50
    assert time.monotonic() - began >= 0.1 * len(arrived)


def test_a_blackout_loses_everything(lab):
    wire = Wire(lab, options="-b 60000,200", warm_up=True)
    assert wire.carry(10) == list(range(10))

    began = wire.link.start_faults()
    wait_until(lambda: time.monotonic() > began + 0.1, "the blackout begins")

    assert wire.carry(10) == wire.carry(10, source=1) == []


def test_tcp_is_cubic_unless_a_connected_socket_asks_for_another(lab):
    alice, bob = Wire(lab).hosts
    with bob.network():
        listener = lab.enter_context(socket.create_server((bob.link.ipv4, PORT)))
    with alice.network():
        dialled = lab.enter_context(socket.create_connection((bob.link.ipv4, PORT), PATIENCE))
    accepted = lab.enter_context(listener.accept()[0])

    def control(end):
        return end.getsockopt(socket.IPPROTO_TCP, socket.TCP_CONGESTION, 16).rstrip(b"\0")

    for end in [dialled, accepted]:
        assert control(end) == b"cubic"
        end.setsockopt(socket.IPPROTO_TCP, socket.TCP_CONGESTION, b"reno")
        assert control(end) == b"reno"
