"""Messages and requests through peerd's control socket. Files go by `peerctl send-file`."""

import json
import socket
import sys

from driver import arrived, in_background, serve

# Longer than any run, so that a slow message is late and not withdrawn.
TIMEOUT = 3600


class Connection:
    def __init__(self, settings, handle, method="daemon.id", **params):
        self._socket = socket.socket(socket.AF_UNIX)
        self._socket.connect(settings.socket)
        self._lines = map(json.loads, self._socket.makefile("rb"))
        self.write(method, {"id": 0}, **params)
        reply = next(self._lines)
        assert "result" in reply, reply
        in_background(self._read, handle)

    def write(self, method, envelope, **params):
        self._socket.sendall(json.dumps({**envelope, "method": method, "params": params}).encode() + b"\n")

    def _read(self, handle):
        for line in self._lines:
            if "error" in line:
                print(line["error"]["message"], file=sys.stderr)
            else:
                handle(self, line.get("result") or line.get("params"))
        raise EOFError("peerd closed the connection")


class Sender:
    def __init__(self, settings):
        self._delivery = settings.delivery
        self._messages = Connection(settings, lambda *_: None)
        self._requests = Connection(settings, lambda _, result: arrived(result["results"][0]["body"]))

    def send(self, body):
        self._call(self._messages, "message.send", body, delivery=self._delivery)

    def ask(self, body):
        self._call(self._requests, "request.send", body)

    def _call(self, connection, method, body, **params):
        params.update(to="bob", topic="bench", body=body.decode(), timeout=TIMEOUT)
        connection.write(method, {"id": int(body)}, **params)


def receive(settings):
    def echo(connection, event):
        if event["type"] == "request":
            connection.write("request.reply", {}, id=event["id"], body=event["body"])

    def take(_, event):
        arrived(event["body"])

    Connection(settings, take, "event.subscribe", types="message", topics=["bench"])
    Connection(settings, echo, "request.listen", topic="bench")


serve(Sender, receive)
