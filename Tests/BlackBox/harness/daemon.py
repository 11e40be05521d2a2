"""A peerd process, and the ways to drive it."""

import signal
from pathlib import Path

from .control import Control, body_of
from .waiting import wait_until


class Daemon:
    """`settings` become flags: `link_timeout=2` is `--link-timeout 2`, a list repeats its flag,
    and None leaves it out.
    """

    def __init__(self, host, name, directory, **settings):
        self.host = host
        self.name = name
        self.settings = {"state_directory": directory / "state", "socket": directory / "control", **settings}
        self.state = Path(self.settings["state_directory"])
        self.socket = Path(self.settings["socket"])
        self.id = None
        self.port = None
        self.process = None
        # For the next launch: words that go before `peerd`, and options for `Host.spawn`.
        self.wrapper = []
        self.options = {}
        self._controls = []

    def command(self, **changes):
        words = ["peerd"]
        for key, value in {"name": self.name, **self.settings, **changes}.items():
            for item in value if isinstance(value, list) else [value]:
                if item is not None:
                    words += ["--" + key.replace("_", "-"), item]
        return words

    def launch(self):
        """Starts the process without waiting for it."""
        assert self.process is None, f"{self.name} is running already"
        self.process = self.host.spawn(*self.wrapper, *self.command(), **self.options)

    def wait_ready(self):
        def status():
            assert self.process.running, f"{self.name} did not start:\n{self.process.err}"
            try:
                return self.call("daemon.status")
            except (FileNotFoundError, ConnectionRefusedError):
                return None

        ready = wait_until(status, f"{self.name} answers")
        self.id, self.port = ready["id"], ready["port"]

    def start(self, **changes):
        self.name = changes.pop("name", self.name)
        self.settings.update(changes)
        self.launch()
        self.wait_ready()

    def stop(self, number=signal.SIGTERM):
        """Also checks that it was still running, and that it stops cleanly."""
        process = self._take_process()
        process.signal(number)
        process.signal(signal.SIGCONT)
        process.finish(status=0)

    def kill(self):
        self._take_process().kill()

    def restart(self, **changes):
        self.stop()
        self.start(**changes)

    def reload(self):
        """Does not wait: the caller knows what should change."""
        self.process.signal(signal.SIGHUP)

    def close_controls(self):
        for control in self._controls:
            control.socket.close()

    def close(self):
        self.close_controls()
        if self.process:
            self.stop()

    def _take_process(self):
        process, self.process = self.process, None
        assert process.running, f"{self.name} crashed with status {process.popen.returncode}:\n{process.err}"
        return process

    def peerctl(self, *arguments, **options):
        """Takes the options of `Host.run`, so it expects exit status 0 unless given another."""
        return self.host.run("peerctl", *arguments, **self._with_socket(options))

    def spawn_peerctl(self, *arguments, **options):
        return self.host.spawn("peerctl", *arguments, **self._with_socket(options))

    def _with_socket(self, options):
        return {**options, "env": {"PEERD_SOCKET": str(self.socket), **options.get("env", {})}}

    def control(self):
        self._controls.append(Control(self.socket))
        return self._controls[-1]

    def subscribe(self, **params):
        control = self.control()
        assert control.call("event.subscribe", **params) == {}
        return control

    def call(self, method, /, **params):
        with Control(self.socket) as control:
            return control.call(method, **params)

    def refusal(self, method, /, **params):
        with Control(self.socket) as control:
            return control.refusal(method, **params)

    def status(self):
        return self.call("daemon.status")

    def warnings(self):
        return {warning["name"]: warning for warning in self.status()["warnings"]}

    def findings(self):
        return {finding["name"]: finding for finding in self.call("daemon.doctor")["findings"]}

    def peers(self, **params):
        return self.call("peer.list", **params)["peers"]

    def peer(self, other):
        """How `other` appears in this daemon's list, or None."""
        return next((peer for peer in self.peers() if peer["id"] == other.id), None)

    def is_connected(self, other):
        peer = self.peer(other)
        return peer is not None and peer["state"] == "connected"

    def wait_connected(self, *others):
        for other in others:
            wait_until(lambda: self.is_connected(other), f"{self.name} connects to {other.name}")

    def pending(self):
        return self.call("pending.list")["pending"]

    def trust(self, other):
        self.call("peer.trust", peer=other.id)

    def send(self, other, body, **params):
        return self.call("message.send", to=other.id, body=body, **params)

    def inbox(self, **params):
        messages, page = [], {"more": True, "next": params.pop("after", 0)}
        while page["more"]:
            page = self.call("message.list", after=page["next"], **params)
            messages += page["messages"]
        return messages

    def bodies(self, **params):
        return [body_of(message) for message in self.inbox(**params)]

    def memory(self):
        """Resident and private (anonymous) memory, in bytes."""
        return self._memory("VmRSS"), self._memory("RssAnon")

    def peak_memory(self):
        """The most that has been resident at once, in bytes."""
        return self._memory("VmHWM")

    def _memory(self, key):
        lines = Path(f"/proc/{self.process.pid}/status").read_text().splitlines()
        return int(dict(line.split(":", 1) for line in lines)[key].split()[0]) * 1024
