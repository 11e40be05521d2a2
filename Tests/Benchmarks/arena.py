"""The two hosts on which the tools take turns."""

import os
import select
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness import Lab, sandbox, wait_until
from harness.waiting import PATIENCE

# Go and peerd choose this cipher by themselves. OpenSSL's default is slower.
_OPENSSL_SETTINGS = """
openssl_conf = settings
[settings]
ssl_conf = ssl
[ssl]
system_default = defaults
[defaults]
Ciphersuites = TLS_AES_128_GCM_SHA256
"""


class Arena(Lab):
    """The hosts `alice` and `bob`, with a `store` for all that the tools keep: in memory, or on the disk."""

    def __init__(self, on_disk=False, ipv6=False, plugged=True):
        super().__init__()
        self.on_disk = on_disk
        place = sandbox.PROJECT / ".build" if on_disk else self.directory
        self.store = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="bench-", dir=place)))
        self.alice, self.bob = (self.host(name, plugged, ipv6=ipv6) for name in ["alice", "bob"])

    def new_folder(self):
        return Path(tempfile.mkdtemp(dir=self.store))

    def peerd(self, host, **settings):
        return self.daemon(host.name, host, state_directory=self.new_folder() / "state", **settings)

    def peerd_pair(self, binaries=None):
        """Two connected daemons that trust each other, from the folder `binaries` if that is given."""
        alice, bob = (self.peerd(host, start=False) for host in [self.alice, self.bob])
        for daemon in [alice, bob]:
            daemon.wrapper = ["env", f"PATH={binaries}"] if binaries else []
            daemon.start()
        for one, other in [(alice, bob), (bob, alice)]:
            one.trust(other)
            one.wait_connected(other)
        return alice, bob

    def certificate(self, others=()):
        """The files of a key and a self-signed certificate that serve for both hosts, and for `others`."""
        folder = self.new_folder()
        names = ",".join(f"IP:{host.link.ipv4}" for host in {self.alice, self.bob, *others})
        self.alice.run(
            *["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"],
            *["-subj", f"/CN={self.bob.link.ipv4}", "-addext", f"subjectAltName={names}"],
            # Zenoh refuses an authority's certificate from a server.
            *["-addext", "basicConstraints=critical,CA:FALSE"],
            *["-keyout", folder / "key", "-out", folder / "certificate"],
        )
        return folder / "key", folder / "certificate"

    def write(self, text):
        path = self.new_folder() / "settings"
        path.write_text(text)
        return path

    def fast_openssl(self):
        """The environment in which OpenSSL uses AES-128-GCM."""
        return {"OPENSSL_CONF": str(self.write(_OPENSSL_SETTINGS))}

    def race(self, arguments, tools):
        """`tools` maps each name to a function that sets it up here, and returns a function for one run.

        They take turns, so that a change in the machine's load falls on all of them.
        """
        runners = {name: set_up(self) for name, set_up in chosen(arguments, tools).items()}

        def settled(run):
            # No tool pays for writing out what another has left in the page cache.
            if self.on_disk:
                subprocess.run(["sync", "--file-system", self.store], check=True)
            return run()

        return take_turns(arguments, {name: lambda run=run: settled(run) for name, run in runners.items()})


def chosen(arguments, tools):
    return {name: tool for name, tool in tools.items() if name.startswith(arguments.only or "")}


def take_turns(arguments, runners):
    samples = {name: [] for name in chosen(arguments, runners)}
    for _ in range(arguments.runs):
        for name in samples:
            samples[name].append(runners[name]())
        print(".", end="", file=sys.stderr, flush=True)
    return samples


def each(samples, convert):
    return {name: [convert(sample) for sample in runs] for name, runs in samples.items()}


def split_off(samples, variant):
    """Takes a second way of running peerd out of `samples`, and returns it beside the same other tools."""
    ours = samples.pop(variant)
    return {**samples, "peerd": ours}


def wait_listening(host, port):
    wait_until(lambda: host.run("ss", "-Hltn", f"sport = :{port}").out, f"{host.name} listens on {port}")


def connect(host, port):
    """A connection to a server on the loopback interface of `host`."""
    with host.network():
        connection = socket.create_connection(("127.0.0.1", port), timeout=PATIENCE)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return connection


def read_until(connection, end):
    """For a reply after which nothing more is on its way."""
    data = b""
    while end not in data:
        chunk = connection.recv(1 << 16)
        assert chunk, f"the connection closed before {end} came, after {data}"
        data += chunk
    return data


class Logged:
    """A server whose log is read from a pipe, so that a line is seen the moment it is written."""

    def __init__(self, host, *command, **options):
        pipe = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "pipesize": 1 << 20}
        self.process = host.spawn(*command, **pipe, **options)
        self._unread = b""

    def wait_for(self, text):
        """Skips to the next place where the log has `text`, and returns what came before it."""
        log, deadline = self.process.popen.stdout, time.monotonic() + PATIENCE
        while text.encode() not in self._unread:
            ready = select.select([log], [], [], max(0, deadline - time.monotonic()))[0]
            chunk = os.read(log.fileno(), 1 << 16) if ready else b""
            assert chunk, f"`{self.process.title}` did not log {text!r}:\n{self._unread[-2000:].decode()}"
            self._unread += chunk
        before, _, self._unread = self._unread.partition(text.encode())
        return before.decode()

    def next_line_after(self, text):
        self.wait_for(text)
        return self.wait_for("\n")
