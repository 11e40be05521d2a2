"""A client of the control socket."""

import base64
import json
import select
import socket
import time
from collections import deque

from .waiting import PATIENCE


class CallError(Exception):
    def __init__(self, error):
        self.code, self.message, self.data = error["code"], error["message"], error["data"]
        self.name = self.data["name"]
        super().__init__(f"{self.name}: {self.message}")


def body_of(message):
    return message["body"].encode() if "body" in message else base64.b64decode(message["body_base64"])


class Control:
    """Reads only while a method is running, so an idle one is a client that does not read."""

    # If this is set to a `Contract`, every line that is read is checked against it.
    contract = None

    def __init__(self, path):
        self.socket = socket.socket(socket.AF_UNIX)
        try:
            self.socket.connect(str(path))
        except OSError:
            self.socket.close()
            raise
        self.socket.setblocking(False)
        self.events = []
        self.replies = deque()
        self._partial = bytearray()
        self._last_id = 0
        self._events_seen = 0
        self._conversation = self.contract and self.contract.conversation()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.socket.close()

    def call(self, method, /, **params):
        """Returns the result, or raises `CallError`."""
        return self.result(self.submit(method, **params))

    def refusal(self, method, /, **params):
        """Returns the error of a call that must fail."""
        reply = self.reply(self.submit(method, **params))
        assert "error" in reply, f"{method} succeeded"
        return CallError(reply["error"])

    def submit(self, method, /, **params):
        """Sends a request without waiting for its reply, and returns its ID."""
        self._last_id += 1
        self.write(json.dumps({"id": self._last_id, "method": method, "params": params}).encode() + b"\n")
        return self._last_id

    def result(self, id, timeout=PATIENCE):
        reply = self.reply(id, timeout)
        if "error" in reply:
            raise CallError(reply["error"])
        return reply["result"]

    def reply(self, id, timeout=PATIENCE):
        deadline = time.monotonic() + timeout
        while not (found := next((reply for reply in self.replies if reply["id"] == id), None)):
            self._read(deadline, f"the reply to request {id}")
        self.replies.remove(found)
        return found

    def next_reply(self, timeout=PATIENCE):
        deadline = time.monotonic() + timeout
        while not self.replies:
            self._read(deadline, "a reply")
        return self.replies.popleft()

    def next_event(self, type, timeout=PATIENCE, **fields):
        """Skips to the next event of this type that has these fields, itself or in its `peer`."""
        deadline = time.monotonic() + timeout
        while True:
            while self._events_seen == len(self.events):
                self._read(deadline, f"a {type} event with {fields}")
            event = self.events[self._events_seen]
            self._events_seen += 1
            if _matches(event, type, fields):
                return event

    def events_so_far(self, type, **fields):
        """Every such event since the subscription began. A round trip first fetches those on their way."""
        self.call("daemon.id")
        return [event for event in self.events if _matches(event, type, fields)]

    def write(self, data, descriptor=None):
        """Reads meanwhile if it must, since the daemon stops reading from a client that does not."""
        if self._conversation:
            self._conversation.wrote(data)
        rest = memoryview(data)
        if descriptor is not None:
            rest = rest[socket.send_fds(self.socket, [data], [descriptor]) :]
        while rest:
            try:
                rest = rest[self.socket.send(rest) :]
            except BlockingIOError:
                readable, writable = self._wait(select.POLLIN | select.POLLOUT, PATIENCE)
                assert readable or writable, "the daemon has stopped reading"
                if readable:
                    self._receive()

    def raw_reply(self):
        """Takes one reply and no more, and leaves the socket blocking, for the raw bytes around it."""
        self.socket.settimeout(PATIENCE)
        with self.socket.makefile("rb", buffering=0) as lines:
            return self._decode(lines.readline())

    def _read(self, deadline, what):
        readable, _ = self._wait(select.POLLIN, deadline - time.monotonic())
        assert readable, f"timed out waiting for {what}; the last events were {str(self.events[-5:])[:3000]}"
        self._receive()

    def _wait(self, mask, seconds):
        poll = select.poll()
        poll.register(self.socket, mask)
        ready = dict(poll.poll(max(0, seconds) * 1000)).get(self.socket.fileno(), 0)
        return ready & ~select.POLLOUT, ready & select.POLLOUT

    def _receive(self):
        data = self.socket.recv(1 << 20)
        if not data:
            raise EOFError("the daemon closed the control connection")
        self._partial += data
        if b"\n" not in data:
            return
        *lines, self._partial = self._partial.split(b"\n")
        for line in map(self._decode, lines):
            if line.get("method") == "event":
                self.events.append(line["params"])
            else:
                self.replies.append(line)

    def _decode(self, text):
        line = json.loads(text)
        assert line["jsonrpc"] == "2.0"
        if self._conversation:
            self._conversation.read(line)
        return line


def _matches(event, type, fields):
    # In an answer, `peer` is only an ID.
    peer = event["peer"] if isinstance(event.get("peer"), dict) else {}
    return event["type"] == type and fields.items() <= {**event, **peer}.items()
