"""What each sender was told, set against what arrived."""

import random
import threading
import time
import zlib
from collections import Counter
from enum import IntEnum

LARGEST = 2 << 20
_NOISE = random.Random(0).randbytes(LARGEST).hex().encode()


def content(flow, number, size):
    """The bytes of one item. They start with all that a reader needs to make them again."""
    label = f"{flow} {number} {size} ".encode()
    start = zlib.crc32(label) % LARGEST
    return label + _NOISE[start : start + size]


def expected(data):
    """The item that `data` claims to be the start of."""
    return content(*map(int, data[:64].split(b" ")[:3]))


class Promise(IntEnum):
    NONE = 0
    ARRIVES = 1
    NEVER_ARRIVES = 2


class Ledger:
    def __init__(self):
        self.flows = []
        self.counts = Counter()
        self.failures = []
        self._started = time.monotonic()
        self._lock = threading.Lock()

    def say(self, text):
        print(f"{time.monotonic() - self._started:7.1f}  {text}\n", end="", flush=True)

    def fail(self, text):
        """Notes a failure. The run goes on."""
        self.failures.append(text)
        self.say(f"FAILED: {text}")

    def count(self, what, amount=1):
        with self._lock:
            self.counts[what] += amount

    def open(self, kind, sender, receiver, ordered=True):
        with self._lock:
            self.flows.append(Flow(self, len(self.flows), kind, sender, receiver, ordered))
            return self.flows[-1]

    def arrived(self, data, sender_id, receiver):
        if data != expected(data):
            return self.fail(f"{receiver.name} got {len(data)} wrong bytes, starting {data[:40]}")
        flow, number = map(int, data[:64].split(b" ")[:2])
        flow = self.flows[flow]
        if (flow.sender.id, flow.receiver) != (sender_id, receiver):
            return self.fail(f"{flow}: {number} came to {receiver.name} from {sender_id}")
        flow.arrived(number)

    def audit(self):
        """Call it when nothing is on its way."""
        for flow in self.flows:
            flow.audit()


class Flow:
    """Numbered items of one kind, from one daemon to another."""

    def __init__(self, ledger, id, kind, sender, receiver, ordered):
        self.ledger, self.id, self.kind, self.ordered = ledger, id, kind, ordered
        self.sender, self.receiver = sender, receiver
        self._promises, self._arrivals = bytearray(), bytearray()
        self._last = -1
        self._audited = 0
        # When each promise of a live message was made, until the message comes.
        self._live = {}

    def __str__(self):
        return f"{self.kind} flow {self.id} from {self.sender.name} to {self.receiver.name}"

    def next(self, size):
        """Returns the number and the bytes of a new item."""
        number = len(self._promises)
        self._promises.append(Promise.NONE)
        self._arrivals.append(False)
        return number, content(self.id, number, size)

    def promise(self, number, promise, sent_at):
        self._promises[number] = promise
        if promise == Promise.ARRIVES:
            self.ledger.count(self.kind)
            if self.kind == "live messages" and not self._arrivals[number]:
                self._live[number] = sent_at, time.monotonic()

    def arrived(self, number):
        if self._arrivals[number]:
            self.ledger.fail(f"{self}: {number} came twice")
        elif self.ordered and number < self._last:
            self.ledger.fail(f"{self}: {number} came after {self._last}")
        self._arrivals[number], self._last = True, number
        self._live.pop(number, None)
        if self.kind == "unreliable messages":
            self.ledger.count(self.kind)

    def audit(self):
        numbers, self._audited = range(self._audited, len(self._promises)), len(self._promises)
        missing = [n for n in numbers if self._promises[n] == Promise.ARRIVES and not self._arrivals[n]]
        if lost := [n for n in missing if not self._died_with_its_receiver(n)]:
            self.ledger.fail(f"{self}: {len(lost)} acknowledged and lost: {lost[:10]}")
        if extra := [n for n in numbers if self._promises[n] == Promise.NEVER_ARRIVES and self._arrivals[n]]:
            self.ledger.fail(f"{self}: {len(extra)} came although they were not_sent: {extra[:10]}")

    def _died_with_its_receiver(self, number):
        """A live message is acknowledged once it is in the daemon's buffer for a subscriber."""
        if number not in self._live:
            return False
        sent, acknowledged = self._live[number]
        return self.receiver.suffered(sent, acknowledged + 1, fatal=True)
