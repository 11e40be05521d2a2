"""Messages that keep flowing while a test breaks the network."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

from .waiting import wait_until

_BURST = 5
_TIMEOUT = 45


class Traffic:
    """Sends numbered messages both ways during a `with` block.

    On leaving, checks that each arrived once and in order, and that the session never ended.
    """

    def __init__(self, one, other):
        self._directions = [(one, other), (other, one)]
        # When each burst was sent, and when all of it had been delivered.
        self._bursts = {one: [], other: []}
        self._stopping = threading.Event()

    def __enter__(self):
        for sender, receiver in self._directions:
            sender.wait_connected(receiver)
        self._events = [sender.subscribe(types=["peer.*"]) for sender, _ in self._directions]
        pool = ThreadPoolExecutor()
        self._senders = [pool.submit(self._send, *direction) for direction in self._directions]
        pool.shutdown(wait=False)
        self.seconds_to_flow(since=time.monotonic())
        return self

    def __exit__(self, error, *_):
        self._stopping.set()
        if error:
            return
        for (origin, receiver), sender, events in zip(
            self._directions, self._senders, self._events, strict=True
        ):
            count = sender.result()
            assert receiver.bodies(**{"from": origin.id}) == [str(number).encode() for number in range(count)]
            assert events.events_so_far("peer.state", id=receiver.id, state="disconnected") == []

    def is_stalled(self, since):
        return not any(self._first_delivery(sender, since) for sender in self._bursts)

    def seconds_to_flow(self, since):
        """Waits until messages that were sent after that moment have been delivered each way."""
        ends = [
            wait_until(lambda: self._first_delivery(sender, since), f"messages from {sender.name} flow")
            for sender in self._bursts
        ]
        return max(ends) - since

    def _first_delivery(self, sender, since):
        for running in self._senders:
            if running.done():
                running.result()
        return next((end for start, end in self._bursts[sender] if start >= since), None)

    def _send(self, sender, receiver):
        control, count = sender.control(), 0
        while not self._stopping.wait(0.02):
            start = time.monotonic()
            bodies = [str(count + offset) for offset in range(_BURST)]
            calls = [control.submit("message.send", to=receiver.id, body=b, timeout=_TIMEOUT) for b in bodies]
            for call in calls:
                control.result(call, _TIMEOUT + 5)
            count += _BURST
            self._bursts[sender].append((start, time.monotonic()))
        return count
