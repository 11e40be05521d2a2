"""Sending files without peerctl: through the control socket, or as a peer on the wire."""

import io
import itertools
import json
import os
import struct
import tarfile
import time

import xxhash

from . import frames
from .trees import names
from .waiting import PATIENCE, wait_until

_FILE = 6
_OFFERED, _START, _DONE = 1, 2, 3
_numbers = itertools.count(1)


def submit(control, source, method="file.send", /, **params):
    """Starts a call with the descriptor of `source`, a path or an open file, and returns the request's ID."""
    id = f"descriptor {next(_numbers)}"
    line = json.dumps({"id": id, "method": method, "params": {**params, "descriptor": True}}).encode() + b"\n"
    descriptor = os.dup(source.fileno()) if hasattr(source, "fileno") else os.open(source, os.O_RDONLY)
    control.write(line, descriptor)
    os.close(descriptor)
    return id


class Sending:
    """A `file.send` on a connection of its own."""

    def __init__(self, daemon, source, **params):
        self.control = daemon.control()
        self.request = submit(self.control, source, **{"name": "file", **params})

    def result(self):
        with self.control:
            return self.control.result(self.request)

    def outcome(self):
        """The error's name, or else the first recipient's status."""
        with self.control:
            reply = self.control.reply(self.request)
        return reply["error"]["data"]["name"] if "error" in reply else reply["result"]["results"][0]["status"]


def transfers(daemon, *states):
    return [each for each in daemon.call("transfer.list")["transfers"] if each["state"] in states]


def unfinished(daemon):
    return transfers(daemon, "queued", "connecting", "offered", "running")


def received(daemon):
    """Its receive directory, as its own host sees it."""
    return daemon.host.path(daemon.state / "received")


def partials(daemon):
    return [received(daemon) / ".partial" / name for name in names(received(daemon) / ".partial")]


def wait_no_partials(daemon):
    wait_until(lambda: not partials(daemon), f"{daemon.name} has no partial files")


def entry(name, content=b"", **attributes):
    """One entry of a tar archive. `attributes` are those of `TarInfo`."""
    info = tarfile.TarInfo(name)
    info.size = len(content)
    for key, value in attributes.items():
        setattr(info, key, value)
    return info, content


def archive(*entries, format=tarfile.PAX_FORMAT):
    """Ends with the two empty blocks, and no more."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w", format=format) as tar:
        for info, content in entries:
            tar.addfile(info, io.BytesIO(content))
        return buffer.getvalue() + bytes(1024)


def chunks(content, checksum=None):
    """All that a sender writes after it has been told to start."""
    piece = len(content).to_bytes(4) + content if content else b""
    return piece + bytes(4) + (checksum or xxhash.xxh3_128_digest(content))


class WireSender:
    """Offers files over a `WireLink`, one at a time. Each must fit in a channel's first credit."""

    def __init__(self, link):
        self.link = link
        self.channel = link.channel - 2

    def offer(self, name, size, folder=False, number=None, extra=()):
        """Returns "offered", the offset to start at, "done", or the reason for a refusal."""
        self.channel += 2
        number = number or next(_numbers)
        header = [(1, 1), (2, number), (3, name), (4, int(folder)), (10, number), *extra]
        if size is not None:
            header.append((5, size))
        self.link.write(
            frames.frame(frames.OPEN, struct.pack("!IH", self.channel, _FILE) + frames.fields(*header))
        )
        return self.answer()

    def write(self, payload, end=False):
        ending = [frames.frame(frames.END, self.channel.to_bytes(4))] if end else []
        self.link.write(frames.data(self.channel, payload), *ending)

    def answer(self):
        deadline = time.monotonic() + PATIENCE
        while True:
            assert time.monotonic() < deadline, "the daemon did not answer"
            type, payload = self.link.read()
            if payload[:4] != self.channel.to_bytes(4):
                continue
            if type == frames.ABORT:
                return frames.parse_reason(payload[4:])
            if type == frames.DATA:
                kind, value = struct.unpack("!BQ", payload[4:])
                return {_OFFERED: "offered", _START: value, _DONE: "done"}[kind]

    def send(self, name, content, **offer):
        """Returns "done", or the reason for a refusal."""
        if (answer := self.offer(name, len(content), **offer)) != 0:
            return answer
        self.write(chunks(content))
        return self.answer()
