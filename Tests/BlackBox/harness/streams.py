"""Both ends of streams: peerctl's listeners, and plain sockets."""

import json
import random
import socket
import threading

from .waiting import PATIENCE


def noise(size):
    return random.Random(size).randbytes(size)


def listening(daemon, *arguments, **options):
    """Starts `peerctl listen` or `peerctl forward`, and returns once it is ready."""
    process = daemon.spawn_peerctl(*arguments, **options)
    process.wait_for_output("peerctl: listening")
    return process


def read_all(connection):
    return b"".join(iter(lambda: connection.recv(1 << 20), b""))


def exchange(connection, data):
    """Sends `data` and half-closes, and meanwhile reads to the end."""

    def send():
        connection.sendall(data)
        connection.shutdown(socket.SHUT_WR)

    sender = threading.Thread(target=send)
    sender.start()
    received = read_all(connection)
    sender.join()
    return received


def by_descriptor(control, method, **params):
    """Returns the call's result, and our end of its stream."""
    ours, theirs = socket.socketpair()
    request = {"id": "descriptor", "method": method, "params": {**params, "descriptor": True}}
    with theirs:
        socket.send_fds(control.socket, [json.dumps(request).encode() + b"\n"], [theirs.fileno()])
    ours.settimeout(PATIENCE)
    return control.result("descriptor"), ours


def as_raw_bytes(daemon, method, **params):
    """Returns the call's result, and the connection that has turned into its stream."""
    connection = socket.socket(socket.AF_UNIX)
    connection.settimeout(PATIENCE)
    connection.connect(str(daemon.socket))
    connection.sendall(json.dumps({"id": 1, "method": method, "params": params}).encode() + b"\n")
    # Byte by byte, since what follows the line is the stream's.
    with connection.makefile("rb", buffering=0) as lines:
        return json.loads(lines.readline())["result"], connection
