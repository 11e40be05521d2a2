"""Loads that would fill a daemon's memory."""

import select
import signal
import socket
from contextlib import suppress

from .messaging import KIB, MIB, befriend
from .transfers import submit
from .waiting import wait_until

# What the daemon may have resident beyond its limit.
OVERHEAD = 64_000_000
LARGEST = "x" * 16 * MIB


def used(daemon):
    return daemon.status()["memory"]["bytes"]


def peek(control):
    with suppress(BlockingIOError):
        return control.socket.recv(KIB, socket.MSG_PEEK)
    return b""


def check_bystander(alice, daemon):
    with daemon.subscribe(types="message", topics=["bystander"]) as events:
        for delivery in ["stored", "live"]:
            alice.send(daemon, delivery, topic="bystander", delivery=delivery)
            assert events.next_event("message")["body"] == delivery
    daemon.send(alice, "x" * 10 * KIB)


class UnfinishedLines:
    """Clients that each write `size` bytes of a line, as far as the daemon takes them."""

    def __init__(self, daemon, count, size):
        line = memoryview(b'{"id":1,"method":"'.ljust(size, b"x"))
        self.rest = {daemon.control(): line for _ in range(count)}

    def push(self):
        """Returns the clients that have been answered."""
        for control, rest in self.rest.items():
            with suppress(BlockingIOError):
                while rest:
                    rest = self.rest[control] = rest[control.socket.send(rest) :]
        return list(filter(peek, self.rest))


def freeze(lab, daemon, count):
    """Friends of the daemon that have stopped, while their kernels still answer."""
    peers = [lab.daemon(f"frozen{number}", start=False) for number in range(count)]
    lab.start_together(peers)
    for peer in peers:
        befriend(daemon, peer)
    for peer in peers:
        peer.process.signal(signal.SIGSTOP)
    return peers


def thaw(peers):
    for peer in peers:
        peer.process.signal(signal.SIGCONT)


def stall_streams(sender, daemon, count):
    """Streams to a client of the daemon that reads none, written to until they take no more."""
    listener, opener = daemon.control(), sender.control()
    listener.call("stream.listen", name="stalled")
    ends = []
    for _ in range(count):
        (writer, given), (reader, taken) = socket.socketpair(), socket.socketpair()
        call = submit(opener, given, "stream.open", peer=daemon.id, name="stalled")
        offer = listener.next_event("stream.incoming")
        listener.result(submit(listener, taken, "stream.accept", id=offer["id"]))
        opener.result(call)
        given.close()
        taken.close()
        writer.setblocking(False)
        ends.append((writer, reader))

    def is_full():
        poll = select.poll()
        for writer, _ in ends:
            with suppress(BlockingIOError):
                writer.send(bytes(MIB))
            poll.register(writer, select.POLLOUT)
        return not poll.poll(500)

    wait_until(is_full, "the streams have stalled", timeout=120)
    return [end for pair in ends for end in pair]
