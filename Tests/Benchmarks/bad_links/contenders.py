"""Sets each contender up at both ends of a bad link."""

import json
import shlex
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import brokers
from transfers import scp_command, ssh_to_bob

from harness import sandbox, wait_until
from harness.process import Process
from harness.streams import listening

LIBRARIES_PYTHON = sandbox.PROJECT / ".build/bench-venv/bin/python"
NEED_LIBRARIES = {"zenoh-tls", "zenoh-quic", "iroh"}


class Client:
    """One of the programs in `clients`, which driver.py there describes."""

    def __init__(self, host, name, python=sys.executable, **settings):
        program = Path(__file__).parent / f"clients/{name}_client.py"
        self.process = host.spawn(python, program, json.dumps(settings, default=str), stdin=subprocess.PIPE)
        [[self.address]] = wait_until(self._ready, f"`{self.process.title}` is ready")

    def order(self, *words):
        self.process.popen.stdin.write(json.dumps(words, default=str).encode() + b"\n")
        self.process.popen.stdin.flush()

    def send_file(self, source):
        self.order("send_file", source)
        return self.process

    def times(self, what):
        """The number and the time of each body that was "sent", or that "arrived", in order."""
        return [(int(number), float(time)) for number, time in self._lines(what)]

    def _ready(self):
        assert self.process.running, f"`{self.process.title}` has ended:\n{self.process.err}"
        return self._lines("ready")

    def _lines(self, first_word):
        lines = [line.split() for line in self.process.out.split("\n")[:-1]]
        return [words[1:] for words in lines if words[0] == first_word]


@dataclass
class Contender:
    """`send_file` returns the process that sends. The copy grows as the only file in `landing`."""

    sender: Client | None
    receiver: Client | None
    send_file: Callable[[Path], Process]
    landing: Path


def peerd(arena, case, binaries=None):
    """With its default settings."""
    peerctl = binaries / "peerctl" if binaries else "peerctl"
    alice, bob = arena.peerd_pair(binaries)
    sender = receiver = None
    if case.load == "keys":
        listening(bob, "listen", "ssh", "--to", "127.0.0.1:22")
        proxy = shlex.join([str(peerctl), "--socket", str(alice.socket), "stream", "%h", "ssh"])
        sender = typist(arena, f"-oProxyCommand={proxy}")
    elif case.load != "file":
        receiver = Client(arena.bob, "peerd", role="receiver", socket=bob.socket)
        sender = Client(arena.alice, "peerd", role="sender", socket=alice.socket, delivery=case.delivery)
    send_file = partial(arena.alice.spawn, peerctl, "--socket", alice.socket, "send-file", "bob")
    return Contender(sender, receiver, send_file, bob.state / "received/.partial")


def typist(arena, option):
    """A session on a connection of its own."""
    program, *options = logged_in(arena)
    return Client(arena.alice, "ssh", role="sender", ssh=[program, "-oControlPath=none", option, *options])


def logged_in(arena):
    # The sessions of an sshd outlive it, and would keep the copy in memory.
    arena.callback(arena.bob.run, "ss", "--tcp", "--kill", status=None)
    return ssh_to_bob(arena)


def ssh(arena, case):
    logged_in(arena)
    landing = arena.new_folder()
    sender = typist(arena, f"-oHostname={arena.bob.link.ipv4}") if case.load == "keys" else None
    return Contender(
        sender, None, lambda file: arena.alice.spawn(*scp_command(file, arena, landing)), landing
    )


def pair(arena, name, **settings):
    landing = arena.new_folder()
    settings.update(alice=arena.alice.link.ipv4, bob=arena.bob.link.ipv4, copy=landing / "copy")
    receiver = Client(arena.bob, name, role="receiver", **settings)
    sender = Client(arena.alice, name, role="sender", peer=receiver.address, **settings)
    return Contender(sender, receiver, sender.send_file, landing)


def zenoh(protocol, arena, _):
    key, certificate = arena.certificate()
    return pair(arena, "zenoh", python=LIBRARIES_PYTHON, protocol=protocol, key=key, certificate=certificate)


def iroh(arena, _):
    return pair(arena, "iroh", python=LIBRARIES_PYTHON)


def nats(arena, _):
    # By default a route that is blocked for 10 s is closed, and what was on it is lost.
    brokers.start_nats_cluster(arena, 'write_deadline: "1h"\n')
    return pair(arena, "nats", port=brokers.NATS_PORT)


def set_up(arena, case, release):
    return {
        "peerd": peerd,
        "released": partial(peerd, binaries=release),
        "zenoh-tls": partial(zenoh, "tls"),
        "zenoh-quic": partial(zenoh, "quic"),
        "iroh": iroh,
        "nats": nats,
        "ssh": ssh,
    }[case.contender](arena, case)
