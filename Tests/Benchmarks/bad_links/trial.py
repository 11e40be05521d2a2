"""One case, on hosts and a link of its own."""

import contextlib
import os
import random
import time
from itertools import count

from arena import Arena

from harness import wait_until
from harness.bad_link import BadLink
from harness.messaging import MIB

from . import contenders
from .plan import LINKS, LOADS

PER_SECOND = 20
# A file runs for this long before the first message.
LEAD_SECONDS = 2
# What has not arrived this long after the last was sent counts as arriving then.
LONGEST_WAIT_SECONDS = 15
# For the receipts and repeats that follow the last arrival, which are bytes on the wire too.
TAIL_SECONDS = 0.5
_WARM_UP_NUMBERS = 1_000_000


class Trial:
    """Connects and warms up on a link that loses nothing yet."""

    def __init__(self, arena: Arena, case, release):
        self.case, self.load = case, LOADS[case.load]
        self.link = BadLink(arena, arena.alice, arena.bob, *LINKS[case.link], seed=case.seed, warm_up=True)
        # The wire should not wait for a core. That needs root.
        with contextlib.suppress(PermissionError):
            os.setpriority(os.PRIO_PROCESS, self.link.process.pid, -10)
        self.contender = contenders.set_up(arena, case, release)
        self.sender = self.contender.sender
        self.reader = self.sender if self.load.order == "ask" else self.contender.receiver

    def warm_up(self):
        """A second of traffic, so that subscriptions are known and round trips measured."""
        if not self.reader:
            return
        firsts = count(_WARM_UP_NUMBERS, PER_SECOND)

        def last_one_arrives():
            first = next(firsts)
            self._start(self.load.order or "send", first, PER_SECOND, time.monotonic())
            time.sleep(1.2)
            return first + PER_SECOND - 1 in dict(self.reader.times("arrived"))

        wait_until(last_one_arrives, "the warm-up gets through")

    def measure(self, source):
        """The raw result. `source` must outlast the case."""
        # So that the cases of a batch do not all want a core at the same instants.
        time.sleep(random.random() / PER_SECOND)
        before = self.link.counts()
        began = self.link.start_faults()
        sending = self.contender.send_file(source) if self.load.has_file else None
        start = began + (LEAD_SECONDS if sending and self.load.order else 0)
        total = self.case.seconds * PER_SECOND
        if self.load.order:
            # The seed decides where the messages fall against the blackouts.
            start += (1 + random.Random(self.case.seed).random()) / PER_SECOND
            self._start(self.load.order, 0, total, start)
        time.sleep(max(0, start + self.case.seconds - time.monotonic()))

        result = {}
        if sending:
            assert sending.running, f"the file's sender has ended:\n{sending.err}"
            result["file_bytes"] = sum(copy.stat().st_size for copy in self._copies())
            result["file_seconds"] = time.monotonic() - began
            assert result["file_bytes"] < source.stat().st_size, "the file ended before the case did"
        if self.load.order:
            result |= self._delays(start, total)
            time.sleep(TAIL_SECONDS)
        result["wire"] = [vars(now - then) for now, then in zip(self.link.counts(), before, strict=True)]
        return result

    def check_copy(self, source, size):
        left = size
        for path in self._copies():
            with path.open("rb") as copy, source.open("rb") as original:
                while left and (part := copy.read(min(left, MIB))):
                    assert part == original.read(len(part)), "the copy differs from its source"
                    left -= len(part)
        assert not left, "the copy has shrunk"

    def _copies(self):
        return [path for path in self.contender.landing.rglob("*") if path.is_file()]

    def _start(self, order, first, total, start):
        self.sender.order(order, first, total, start, 1 / PER_SECOND)

    def _delays(self, start, total):
        def arrivals():
            return [(number, when) for number, when in self.reader.times("arrived") if number < total]

        deadline = start + self.case.seconds + LONGEST_WAIT_SECONDS
        while len(arrivals()) < total and time.monotonic() < deadline:
            time.sleep(0.25)
        found, gave_up = arrivals(), time.monotonic()
        for client in {self.sender, self.reader}:
            assert client.process.running, f"a client has ended:\n{client.process.err}"
        numbers = [number for number, _ in found]
        assert len(set(numbers)) == len(numbers), "something arrived twice"
        assert self.load.order == "ask" or numbers == sorted(numbers), "messages arrived out of order"

        sent, arrived = dict(self.sender.times("sent")), dict(found)
        delays = [arrived.get(n, gave_up) - sent.get(n, start + n / PER_SECOND) for n in range(total)]
        return {"delays_ms": [round(1e3 * delay, 3) for delay in delays], "missing": total - len(found)}
