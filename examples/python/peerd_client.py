#!/usr/bin/env python3
"""A client of peerd's control socket, for Python 3.9 or later. Import it, or run it:

peerd_client.py list | send PEER TEXT | send-file PEER PATH | follow CURSOR
"""

from __future__ import annotations

import base64
import json
import os
import socket
import sys
from collections.abc import Iterator
from contextlib import closing
from typing import Any

Object = dict[str, Any]


class PeerdError(Exception):
    """The daemon's refusal. Test `name`, such as "peer_not_found"; the text is for people."""

    def __init__(self, error: Object) -> None:
        super().__init__(error["message"])
        self.data: Object = error["data"]
        self.name: str = self.data["name"]


def default_socket() -> str:
    own = os.environ.get("XDG_RUNTIME_DIR", "/run") + "/peerd/peerd.sock"
    return os.environ.get("PEERD_SOCKET") or (own if os.path.exists(own) else "/run/peerd/peerd.sock")


def body_of(message: Object) -> bytes:
    text: str | None = message.get("body")
    return base64.b64decode(message["body_base64"]) if text is None else text.encode()


class Client:
    """Makes one call at a time. Raises PeerdError, or OSError if the daemon is out of reach."""

    def __init__(self, path: str | None = None) -> None:
        self.path = path or default_socket()
        self._socket = socket.socket(socket.AF_UNIX)
        try:
            self._socket.connect(self.path)
        except OSError as error:
            self._socket.close()
            raise OSError(error.errno, error.strerror, self.path) from None
        self._lines = self._socket.makefile("rb")
        self._last_id = 0

    def close(self) -> None:
        self._lines.close()
        self._socket.close()

    def call(self, method: str, **params: object) -> Object:
        return self._call(method, params)

    def send(self, to: str, body: bytes, **params: object) -> Object:
        """Returns once the peer has stored it."""
        return self.call("message.send", to=to, body_base64=base64.b64encode(body).decode(), **params)

    def send_file(self, to: str, path: str) -> Object:
        """Returns once the peer has it on disk. The daemon reads it through our descriptor."""
        name = base64.b64encode(os.fsencode(os.path.basename(path))).decode()
        with open(path, "rb") as file:
            return self._call("file.send", {"to": to, "name_base64": name, "descriptor": True}, file.fileno())

    def events(self, **params: object) -> Iterator[Object]:
        """Takes the parameters of event.subscribe. It has a connection of its own, so calls still work."""
        with closing(Client(self.path)) as feed:
            feed.call("event.subscribe", **params)
            while True:
                yield feed._read()["params"]

    def messages(self, cursor: str, **params: object) -> Iterator[Object]:
        """Messages and gaps, from where `cursor` got to. A message is acknowledged when the loop asks
        for the next, so the one in hand comes again after a crash or a `break`.
        """
        for event in self.events(types="message", cursor=cursor, **params):
            yield event
            if "seq" in event:
                self.call("cursor.ack", name=cursor, seq=event["seq"])

    def _call(self, method: str, params: Object, descriptor: int | None = None) -> Object:
        self._last_id += 1
        line = json.dumps({"id": self._last_id, "method": method, "params": params}).encode() + b"\n"
        sent = 0 if descriptor is None else socket.send_fds(self._socket, [line], [descriptor])
        self._socket.sendall(line[sent:])
        while True:
            reply = self._read()
            # An error about a line that the daemon could not read has a null ID.
            if "id" in reply and reply["id"] in (self._last_id, None):
                break
        if "error" in reply:
            raise PeerdError(reply["error"])
        result: Object = reply["result"]
        return result

    def _read(self) -> Object:
        line = self._lines.readline()
        if not line.endswith(b"\n"):
            raise ConnectionError("peerd closed the connection")
        value: Object = json.loads(line)
        return value


def main(words: list[str]) -> None:
    if (words[:1], len(words)) not in [(["list"], 1), (["send"], 3), (["send-file"], 3), (["follow"], 2)]:
        print(__doc__, file=sys.stderr)
        sys.exit(2)
    # Peers choose their names and messages, so `!r` escapes them for the terminal.
    with closing(Client()) as client:
        if words[0] == "list":
            for peer in client.call("peer.list")["peers"]:
                print(f"{peer['id'][:8]} {peer['state']} {peer['name']!r}")
        elif words[0] == "send":
            client.send(words[1], os.fsencode(words[2]))
        elif words[0] == "send-file":
            client.send_file(words[1], words[2])
        else:
            for event in client.messages(cursor=words[1]):
                if event["type"] == "gap":
                    print(f"missed {event['missed']} messages", flush=True)
                else:
                    print(f"{event['from'][:8]} {event['name']!r}: {body_of(event)!r}", flush=True)


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except (PeerdError, OSError) as error:
        sys.exit("peerd_client.py: " + "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(error)))
    except KeyboardInterrupt:
        sys.exit(130)
