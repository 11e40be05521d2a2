"""The programs that use each daemon. Each runs on a thread, and connects again when its daemon is killed."""

import itertools
import os
import select
import socket
import threading
import time
import traceback
from contextlib import suppress
from pathlib import Path

from ledger import LARGEST, Promise, content, expected

from harness import CallError, body_of
from harness.control import Control
from harness.streams import read_all
from harness.transfers import archive, entry, submit

# Far longer than any timeout and any fault together. Whatever takes this long has hung.
HUNG = 60
# For this long after a fault, it can still explain an error.
_AFTERMATH = 8
# Other traffic on a slow link is enough to explain the end of a shorter timeout than this.
_CONGESTION = 4
_ERRORS_OF_FAULTS = {"timeout", "peer_unreachable", "no_listener", "stream_broken"}
_PROMISES = {"delivered": Promise.ARRIVES, "queued": Promise.ARRIVES, "not_sent": Promise.NEVER_ARRIVES}


class Connection(Control):
    def take_events(self, seconds):
        if not self.events and self._wait(select.POLLIN, seconds)[0]:
            self._receive()
        events, self.events = self.events, []
        return events

    def ask(self, method, /, **params):
        return self.result(self.submit(method, **params), HUNG)

    def stream(self, method, **params):
        """Returns the stream's ID and our end of it."""
        ours, theirs = socket.socketpair()
        ours.settimeout(HUNG)
        try:
            with theirs:
                request = submit(self, theirs, method, **params)
            return self.result(request, HUNG)["id"], ours
        except Exception:
            ours.close()
            raise


class Client:
    def __init__(self, member, members, ledger, random):
        self.member, self.ledger, self.random = member, ledger, random
        self.others = [other for other in members if other is not member]
        self._stopping = threading.Event()

    def start(self):
        self._stopping.clear()
        self.thread = threading.Thread(target=self._run, daemon=True)
        self.thread.start()

    def stop(self):
        self._stopping.set()

    def goes_on(self, pause=0):
        return not self._stopping.wait(self.random.uniform(0, 2 * pause))

    def _run(self):
        while self.goes_on(0.2):
            self.connected(self.work)

    def connected(self, work, *arguments):
        started = time.monotonic()
        try:
            with Connection(self.member.daemon.socket) as control:
                work(control, *arguments)
        except Exception as error:
            # A daemon that is starting has, for a moment, removed the old socket and not yet made its own.
            hung_up = isinstance(error, EOFError | ConnectionError | FileNotFoundError)
            if not (hung_up and self.member.suffered(started, fatal=True)):
                self.ledger.fail(f"{type(self).__name__} at {self.member.name}: {traceback.format_exc()}")

    def explain(self, error, peer, started):
        """An error is a failure, unless it is one that faults cause and there was a fault."""
        self.ledger.count(f"errors: {error['name']}")
        seconds = time.monotonic() - started
        if error["name"] == "timeout" and seconds < _CONGESTION:
            return
        harmed = any(each.suffered(started - _AFTERMATH) for each in (self.member, peer))
        if error["name"] not in _ERRORS_OF_FAULTS or not harmed:
            self.ledger.fail(
                f"{type(self).__name__} from {self.member.name} to {peer.name} ({seconds:.1f} s): {error}"
            )


class Sender(Client):
    """Subclasses give `kind`, the mean `pause` in seconds, and `send`."""

    params = ()
    ordered = True

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.params = dict(self.params)
        self._flows = {}

    def work(self, control):
        # Only the queue promises an order across connections.
        if not self.params.get("queue"):
            self._flows = {}
        while self.goes_on(self.pause):
            peer = self.random.choice(self.others)
            if peer not in self._flows:
                self._flows[peer] = self.ledger.open(self.kind, self.member, peer, self.ordered)
            self.send(control, self._flows[peer])

    def options(self, flow):
        return {"to": flow.receiver.id, "timeout": self.random.choice([1, 5, 15]), **self.params}

    def settle(self, control, request, flow, number, started):
        """Notes the outcome of a send, and returns its status."""
        reply = control.reply(request, HUNG)
        [result] = (reply.get("result") or reply["error"]["data"])["results"]
        flow.promise(number, _PROMISES.get(result["status"], Promise.NONE), started)
        if "error" in result:
            self.explain(result["error"], flow.receiver, started)
        return result["status"]


class StoredMessages(Sender):
    kind, pause = "stored messages", 0.7

    def send(self, control, flow):
        started, options, requests = time.monotonic(), self.options(flow), {}
        count, largest = self.random.choices([(1, 200), (60, 200), (8, 5000), (2, 300_000)], [10, 5, 4, 1])[0]
        for _ in range(count):
            number, body = flow.next(self.random.randrange(largest))
            requests[number] = control.submit("message.send", body=body.decode(), **options)
        for number, request in requests.items():
            self.settle(control, request, flow, number, started)


class QueuedMessages(StoredMessages):
    kind, pause, params = "queued messages", 1.5, [("queue", True)]


class LiveMessages(StoredMessages):
    kind, params = "live messages", [("delivery", "live")]


class UnreliableMessages(StoredMessages):
    kind, pause, params, ordered = "unreliable messages", 3, [("delivery", "unreliable")], False


class KeyedMessages(Sender):
    """Sends each again and again, as a script would, and once more after it is delivered."""

    kind, pause = "keyed messages", 1

    def send(self, control, flow):
        number, body = flow.next(100)
        params = {"to": flow.receiver.id, "body": body.decode(), "key": f"{flow.id} {number}", "timeout": 1}
        deadline, deliveries = time.monotonic() + HUNG, 0
        while deliveries < 2:
            started = time.monotonic()
            assert started < deadline, f"{flow}: {number} never got through"
            try:
                control.ask("message.send", **params)
                deliveries += 1
                if deliveries == 1:
                    flow.promise(number, Promise.ARRIVES, started)
            except CallError as error:
                self.explain({"name": error.name, "message": error.message}, flow.receiver, started)


class Files(Sender):
    kind, pause, ordered = "files", 4, False

    def send(self, control, flow):
        started = time.monotonic()
        number, data = flow.next(self.random.randrange(self.random.choice([100, 100_000, LARGEST])))
        folder = self.random.random() < 0.3
        if folder:
            starts = range(0, len(data), 50_000)
            data = archive(*(entry(f"{start:08}", data[start : start + 50_000]) for start in starts))
        with open(os.memfd_create("file"), "wb") as file:
            file.write(data)
            file.flush()
            request = submit(control, file, name=f"{flow.id}-{number}", folder=folder, **self.options(flow))
        self.settle(control, request, flow, number, started)


class QueuedFiles(Files):
    kind, pause, params, ordered = "queued files", 8, [("queue", True)], True


class Requests(Client):
    def work(self, control):
        while self.goes_on(1):
            peer, started = self.random.choice(self.others), time.monotonic()
            body = content(0, self.random.getrandbits(32), self.random.randrange(2000))
            request = control.submit("request.send", to=peer.id, topic="echo", body=body.decode(), timeout=5)
            reply = control.reply(request, HUNG)
            [result] = (reply.get("result") or reply["error"]["data"])["results"]
            if "error" in result:
                self.explain(result["error"], peer, started)
            else:
                assert body_of(result) == body, f"{peer.name} gave another's answer"
                self.ledger.count("requests")


class Streams(Client):
    """Has bytes echoed. What comes back must be the start of what went, and all of it if the end is clean."""

    def work(self, control):
        while self.goes_on(2):
            peer, started = self.random.choice(self.others), time.monotonic()
            try:
                self._stream(control, peer)
            except CallError as error:
                self.explain({"name": error.name, "message": error.message}, peer, started)
            control.events.clear()

    def _stream(self, control, peer):
        data = content(0, self.random.getrandbits(32), self.random.randrange(600_000))
        gives_up = self.random.random() < 0.1
        id, stream = control.stream("stream.open", peer=peer.id, name="echo", timeout=5)
        echo = bytearray()
        with stream, suppress(ConnectionError):
            for start in range(0, len(data), 50_000):
                stream.sendall(data[start : start + 50_000])
                if gives_up:
                    with suppress(CallError):
                        control.ask("stream.abort", id=id)
                    return self.ledger.count("aborted streams")
                self.goes_on(0.2)
                while select.select([stream], [], [], 0)[0] and (piece := stream.recv(1 << 20)):
                    echo += piece
            stream.shutdown(socket.SHUT_WR)
            echo += read_all(stream)
        assert data.startswith(echo), f"the echo from {peer.name} differs"
        totals = control.ask("stream.wait", id=id)
        assert len(echo) == totals["sent"] == totals["received"] == len(data), f"a clean end at {len(echo)}"
        self.ledger.count("streams")


class Responder(Client):
    """Echoes requests and streams."""

    def work(self, control):
        control.ask("request.listen", topic="echo")
        control.ask("stream.listen", name="echo")
        while self.goes_on():
            for event in control.take_events(1):
                if event["type"] == "request":
                    # The asker may have given up.
                    with suppress(CallError):
                        control.ask("request.reply", id=event["id"], body=event["body"])
                elif event["type"] == "stream.incoming":
                    threading.Thread(
                        target=self.connected, args=(self._echo, event["id"]), daemon=True
                    ).start()

    def _echo(self, control, id):
        # An error says that the stream broke, which the side that opened it must explain.
        with suppress(CallError):
            _, stream = control.stream("stream.accept", id=id)
            data = bytearray()
            with stream, suppress(ConnectionError):
                while piece := stream.recv(1 << 20):
                    data += piece
                    stream.sendall(piece)
                stream.shutdown(socket.SHUT_WR)
            control.ask("stream.wait", id=id)
            assert data == expected(data), f"a stream ended cleanly with {len(data)} wrong bytes"


class Reader(Client):
    """Reads the inbox through a cursor, and takes the files away."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.seq = 0
        self._acknowledged = 0
        self._unacknowledged = {}

    def work(self, control):
        control.ask("event.subscribe", types=["message"], cursor="soak")
        seen = 0
        for turn in itertools.count():
            events = control.take_events(1)
            for event in events:
                assert event["type"] == "message", event
                self._take(control, event)
                seen = event.get("seq", seen)
            if seen > self._acknowledged and (turn % 10 == 0 or not events):
                control.ask("cursor.ack", name="soak", seq=seen)
                self._acknowledged = seen
                self._unacknowledged = {seq: id for seq, id in self._unacknowledged.items() if seq > seen}
            if not self.goes_on():
                return

    def _take(self, control, event):
        seq = event.get("seq")
        if seq is None or seq > self.seq:
            self._note(event)
        elif seq <= self._acknowledged or self._unacknowledged[seq] != event["id"]:
            self.ledger.fail(f"{self.member.name} gave seq {seq} again, as {event['id']}")
        if "file" in event and os.path.exists(event["file"]):
            control.ask("file.remove", name=Path(event["file"]).name, **{"from": event["from"]})

    def _note(self, event):
        seq = event.get("seq")
        if seq is not None and seq != self.seq + 1:
            self.ledger.fail(f"the inbox of {self.member.name} went from {self.seq} to {seq}")
        try:
            data = _read(Path(event["file"])) if "file" in event else body_of(event)
            self.ledger.arrived(data, event["from"], self.member)
            self.ledger.count("bytes", len(data))
        finally:
            if seq is not None:
                self.seq, self._unacknowledged[seq] = seq, event["id"]


def _read(path):
    return b"".join(map(Path.read_bytes, sorted(path.iterdir()) if path.is_dir() else [path]))


SENDERS = [StoredMessages, QueuedMessages, LiveMessages, UnreliableMessages, KeyedMessages]
SENDERS += [Files, QueuedFiles, Requests, Streams]
