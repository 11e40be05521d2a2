"""Ten times the usual load. Each test compares two sizes by the daemons' processor time and memory."""

import base64
import os
import sqlite3
import statistics
from contextlib import closing, contextmanager

import pytest

from harness import Lab, wait_until
from harness.messaging import MIB, befriend, outbox, switch_off
from harness.transfers import submit
from harness.trees import arrivals, names, write
from harness.usage import cpu_seconds

PATIENCE = 600
# How much dearer ten times the load may make work that should not grow, and work that grows with it.
FLAT, LINEAR = 2.5, 25
# Processor seconds that are noise, and memory that is.
SLACK, MEMORY_SLACK = 0.0002, 8 * MIB


class Costs:
    """What one size costs: for each name, an amount and how it may grow."""

    def __init__(self, *daemons):
        self.daemons = daemons
        self.figures = {}

    def _used(self):
        return {each.process.pid: cpu_seconds(each.process) for each in self.daemons if each.process}

    def _since(self, before):
        return sum(seconds - before.get(pid, 0) for pid, seconds in self._used().items())

    @contextmanager
    def job(self, name):
        before = self._used()
        yield
        self.figures[name] = self._since(before), LINEAR, 100 * SLACK

    def call(self, name, action, times=50):
        samples = []
        for _ in range(times):
            before = self._used()
            action()
            samples.append(self._since(before))
        self.figures[name] = statistics.median(samples), FLAT, SLACK

    def start(self, daemon, growth):
        samples = []
        for _ in range(3):
            daemon.restart()
            samples.append(cpu_seconds(daemon.process))
        self.figures["start-up"] = min(samples), growth, SLACK
        self.memory("memory after start-up", daemon.memory()[1], growth)

    def memory(self, name, amount, growth):
        self.figures[name] = amount, 1 if growth == FLAT else 10, MEMORY_SLACK

    def everyday(self, daemon, other):
        """`other` must be connected."""

        def change_and_send():
            daemon.call("peer.untrust", peer=other.name)
            daemon.trust(other)
            daemon.call("message.send", to=other.name, body="hi")

        daemon.wait_connected(other)
        other.trust(daemon)
        self.call("list", lambda: daemon.peerctl("list"))
        self.call("status", daemon.status)
        self.call("subscribe", lambda: daemon.call("event.subscribe"))
        self.call("send", lambda: daemon.peerctl("send", other.name, "hi"))
        self.call("send after a change of trust", change_and_send)


@pytest.fixture
def compare(disk):
    def run(scenario, usual, on_disk=True):
        """A scenario that syncs for each item is better kept in memory."""
        figures = []
        for size in [usual, 10 * usual]:
            with Lab() as lab:
                root = disk if on_disk else lab.directory
                alice, bob, carol = (
                    lab.daemon(name, state_directory=root / f"{name}{size}")
                    for name in ["alice", "bob", "carol"]
                )
                befriend(alice, bob)
                costs = Costs(alice, bob)
                scenario(size, costs, alice, bob, carol, root / str(size))
                figures.append(costs.figures)
        print(f"{'':32}{usual:>13,}{10 * usual:>13,}")
        excessive = []
        for name, (small, growth, slack) in figures[0].items():
            large = figures[1][name][0]
            scale, unit = (1 / MIB, "MiB") if "memory" in name else (1000, "ms ")
            print(f"{name:32}{small * scale:9.2f} {unit}{large * scale:9.2f} {unit}")
            if large > small * growth + slack:
                excessive.append(name)
        assert excessive == []

    return run


def send_lines(sender, count, *options):
    lines = b"".join(b"%063d\n" % number for number in range(count))
    sender.peerctl("send", "bob", "--lines", "--timeout", "10m", *options, input=lines, timeout=PATIENCE)


def last_seq(daemon):
    return daemon.status()["inbox"]["last_seq"]


def test_a_million_messages_in_the_inbox(compare):
    def scenario(size, costs, alice, bob, carol, _):
        with costs.job("receive all"):
            send_lines(alice, size)
        assert last_seq(bob) == size
        with costs.job("read all"):
            watch = bob.peerctl("watch", "--after", 0, "--count", size, "--raw", timeout=PATIENCE)
        assert watch.raw.count(b"\n") == size
        costs.memory("peak memory", bob.peak_memory(), FLAT)
        bob.subscribe(cursor="reader", after=0).socket.close()
        with costs.job("count a cursor's backlog"):
            assert bob.call("cursor.list")["cursors"][0]["behind"] == size
        bob.call("cursor.delete", name="reader")
        costs.start(bob, FLAT)
        costs.call("read the newest", lambda: bob.inbox(after=size - 10))
        costs.everyday(alice, bob)
        bob.restart(inbox_size=bob.status()["inbox"]["bytes"])
        with costs.job("turn a full inbox over"):
            send_lines(alice, size)

    compare(scenario, 100_000)


def test_a_long_outbox(compare):
    def scenario(size, costs, alice, bob, carol, _):
        switch_off(bob, seen_by=alice)
        with costs.job("queue all"):
            send_lines(alice, size, "--queue", "--ttl", "1d")
        costs.start(alice, FLAT)
        costs.everyday(alice, carol)
        costs.call("list a page", lambda: outbox(alice))
        costs.call(
            "queue and cancel one",
            lambda: alice.call("outbox.cancel", id=alice.send(bob, "", queue=True)["id"]),
        )
        with costs.job("deliver all"):
            bob.start()
            bob.peerctl("watch", "--after", size - 1, "--count", 1, timeout=PATIENCE)
            wait_until(lambda: not outbox(alice), "the outbox is empty")
        assert last_seq(bob) == size
        costs.memory("peak memory", alice.peak_memory(), FLAT)
        switch_off(bob, seen_by=alice)
        with costs.job("queue and expire all"):
            send_lines(alice, size, "--queue", "--ttl", "1")
            wait_until(lambda: not alice.status()["outbox"]["bytes"], "all expire", PATIENCE)

    compare(scenario, 30_000)


def test_a_long_queue_of_files(compare):
    def scenario(size, costs, alice, bob, carol, folder):
        def queue(**params):
            control, ids = alice.control(), []
            for number in range(size):
                request = submit(control, source, to="bob", name=str(number), queue=True, **params)
                ids.append(control.result(request)["id"])
            return ids

        source = write(folder / "source")
        switch_off(bob, seen_by=alice)
        with costs.job("queue all"):
            ids = queue(ttl=86400)
        costs.start(alice, LINEAR)
        costs.everyday(alice, carol)
        with costs.job("cancel half"), alice.control() as control:
            for id in ids[1::2]:
                control.call("transfer.cancel", id=id)
        events = alice.subscribe(types="transfer.finished")
        with costs.job("deliver half"):
            bob.start()
            events.next_event("transfer.finished", PATIENCE, id=ids[-2])
        assert len(names(arrivals(bob, alice))) == size // 2
        switch_off(bob, seen_by=alice)
        queue(ttl=86400)
        alice.stop()
        with closing(sqlite3.connect(alice.state / "peerd.db")) as database, database:
            database.execute("UPDATE file_queue SET expiry = 0")
        with costs.job("expire all at once"):
            alice.start()
            wait_until(lambda: not names(alice.state / "spool"), "the spool is empty", PATIENCE)

    compare(scenario, 1600, on_disk=False)


def test_many_known_peers(compare):
    def scenario(size, costs, alice, bob, carol, _):
        with costs.job("trust all"), alice.control() as control:
            for _ in range(size):
                control.call("peer.trust", peer=base64.b32encode(os.urandom(32)).decode().lower()[:52])
        alice.stop()
        # As if each had been met.
        with closing(sqlite3.connect(alice.state / "peerd.db")) as database, database:
            database.execute("UPDATE peers SET name = hex(substr(id, 1, 8)), last_seen = 1 WHERE name = ''")
            database.execute("UPDATE peers SET pins = name WHERE trusted")
        alice.start()
        bob.call("group.join", group="few")
        costs.start(alice, LINEAR)
        costs.everyday(alice, bob)
        costs.call("send to a group", lambda: alice.call("message.send", group="few", body="hi"))
        with costs.job("list all"):
            assert len(alice.peers(all=True)) > size

    compare(scenario, 1000, on_disk=False)


def test_many_files_in_one_folder(compare):
    def scenario(size, costs, alice, bob, carol, folder):
        folder.mkdir()
        for number in range(size):
            (folder / str(number)).write_bytes(b"x")
        with costs.job("send all"):
            alice.peerctl("send-file", "bob", folder, timeout=PATIENCE)
        costs.memory("peak memory", max(alice.peak_memory(), bob.peak_memory()), FLAT)
        # As if each had come alone, and nobody had taken them.
        received = arrivals(bob, alice)
        (received / folder.name).rename(folder.with_suffix(".received"))
        folder.with_suffix(".received").replace(received)
        assert len(names(received)) == size
        costs.start(bob, FLAT)
        costs.everyday(alice, bob)
        costs.call("list a page", lambda: bob.call("file.list"), times=5)
        costs.call("send one more", lambda: alice.peerctl("send-file", "bob", folder / "0"), times=9)

    compare(scenario, 10_000, on_disk=False)
