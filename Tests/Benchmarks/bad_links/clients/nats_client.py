"""Core NATS, through the server on the client's own host."""

import socket
import threading

from driver import CHUNK_BYTES, arrived, chunks, in_background, open_copy, serve

# NATS has no flow control from end to end, so the receiver acknowledges chunks. A larger window would
# lengthen the queue in front of the messages.
WINDOW_BYTES = 256 << 10


class Connection:
    def __init__(self, settings, **handlers):
        """Each handler takes this connection and a body, for the subject of its name."""
        self._socket = socket.create_connection(("127.0.0.1", settings.port))
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        subscriptions = "".join(f"SUB {subject} {subject}\r\n" for subject in handlers)
        self._socket.sendall(f'CONNECT {{"verbose":false}}\r\n{subscriptions}'.encode())
        self._writing = threading.Lock()
        in_background(self._read, handlers)

    def publish(self, subject, body):
        self._write(b"PUB %s %d\r\n%s\r\n" % (subject, len(body), body))

    def _write(self, data):
        with self._writing:
            self._socket.sendall(data)

    def _read(self, handlers):
        stream = self._socket.makefile("rb")
        for line in stream:
            kind, *words = line.decode().split()
            assert kind != "-ERR", line
            if kind == "MSG":
                handlers[words[0]](self, stream.read(int(words[-1]) + 2)[:-2])
            elif kind == "PING":
                self._write(b"PONG\r\n")
        raise EOFError("the server closed the connection")


class Sender:
    def __init__(self, settings):
        self._window = threading.Semaphore(WINDOW_BYTES // CHUNK_BYTES)
        self._prompt = Connection(settings, reply=lambda _, body: arrived(body))
        self._bulk = Connection(settings, taken=lambda *_: self._window.release())

    def send(self, body):
        self._prompt.publish(b"message", body)

    def ask(self, body):
        self._prompt.publish(b"request", body)

    def send_file(self, path):
        for chunk in chunks(path):
            self._window.acquire()
            self._bulk.publish(b"chunk", chunk)


def receive(settings):
    copy = open_copy(settings)

    def take_chunk(connection, chunk):
        copy.write(chunk)
        connection.publish(b"taken", b"")

    def echo(connection, body):
        connection.publish(b"reply", body)

    Connection(settings, chunk=take_chunk)
    Connection(settings, message=lambda _, body: arrived(body), request=echo)


serve(Sender, receive)
