"""Both ends of streams: peerctl's listeners, and plain sockets."""

import random
import socket
import threading

from .transfers import submit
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
    with theirs:
        request = submit(control, theirs, method, **params)
    ours.settimeout(PATIENCE)
    return control.result(request), ours


def raw_call(daemon, method, **params):
    """Returns the call's result, and the `Control` whose socket has turned into raw bytes."""
    control = daemon.control()
    control.submit(method, **params)
    return control.raw_reply()["result"], control


def as_raw_bytes(daemon, method, **params):
    """Returns the call's result, and the connection that has turned into its stream."""
    result, control = raw_call(daemon, method, **params)
    return result, control.socket
