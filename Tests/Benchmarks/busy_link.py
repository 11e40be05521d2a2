"""Pings while a file fills a link that is shaped to 100 Mbit/s, with a queue of 20 ms."""

import json
import statistics
import time
from functools import partial

from arena import Arena, each
from report import Row, percentile
from transfers import check_and_remove, write_noise

from harness import wait_until
from harness.messaging import MIB
from harness.trees import arrivals, transfer_in

SHAPED_BITS_PER_SECOND = 100_000_000
PING_PAUSE_SECONDS = 0.02


def bytes_sent(host):
    [queue] = json.loads(host.run("tc", "-json", "-stats", "qdisc", "show", "dev", "eth0").out)
    return queue["bytes"]


def ping_during_transfer(alice, bob, source, count):
    """Returns the round trips in ms, and the bits a second that the link carried meanwhile."""
    alice.host.slow_down(SHAPED_BITS_PER_SECOND, latency="20ms")
    send = alice.spawn_peerctl("send-file", "bob", source)
    transfer_in(bob, "running")
    began, before = time.perf_counter(), bytes_sent(alice.host)
    wait_until(lambda: bytes_sent(alice.host) > before + 4 * MIB, "the queue has filled")
    trips = []
    for _ in range(count):
        trips.append(alice.peerctl("ping", "bob", "--json").json["rtt"] * 1e3)
        time.sleep(PING_PAUSE_SECONDS)
    rate = 8 * (bytes_sent(alice.host) - before) / (time.perf_counter() - began)
    assert send.running, f"the transfer ended before the pings did:\n{send.err}"

    # The rest need not take its time.
    alice.host.speed_up()
    send.finish(timeout=None)
    check_and_remove(arrivals(bob, alice) / source.name, source)
    return trips, rate


def ping(arguments):
    def peerd(arena):
        # Two MiB last 170 ms on that link, far longer than a ping and its pause.
        source = write_noise(arena.store / "file", 64 + 2 * arguments.pings)
        return partial(ping_during_transfer, *arena.peerd_pair(), source, arguments.pings)

    with Arena() as arena:
        runs = arena.race(arguments, {"peerd": peerd})
    trips, use = each(runs, lambda run: run[0]), each(runs, lambda run: 100 * run[1] / SHAPED_BITS_PER_SECOND)
    return [
        Row("Ping during a transfer at 100 Mbit/s, median", "ms", each(trips, statistics.median)),
        Row("The same, 99th percentile", "ms", each(trips, partial(percentile, percent=99))),
        Row("Use of that link meanwhile", "%", use),
    ]
