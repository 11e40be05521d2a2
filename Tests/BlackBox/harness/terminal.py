"""A pseudo-terminal for a command to run in."""

import fcntl
import os
import pty
import select
import struct
import termios

from .waiting import wait_until


class PseudoTerminal:
    """Runs a command on `host`, with this as its controlling terminal and standard streams."""

    def __init__(self, host, command, env, columns, rows=24):
        self._master, self._slave = pty.openpty()
        self._written = b""
        self._set_size(columns, rows)
        self._original = termios.tcgetattr(self._slave)
        self.process = host.spawn(
            *["setsid", "--ctty", *command],
            env={"TERM": "xterm-256color", **env},
            **dict.fromkeys(["stdin", "stdout", "stderr"], self._slave),
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        os.close(self._master)
        os.close(self._slave)

    @property
    def output(self):
        """All that was ever written."""
        self._read()
        return self._written.decode(errors="replace")

    def type(self, *keys):
        os.write(self._master, "".join(keys).encode())

    def _read(self):
        """Returns what is new."""
        known = len(self._written)
        while select.select([self._master], [], [], 0)[0]:
            self._written += os.read(self._master, 1 << 16)
        return self._written[known:]

    def _set_size(self, columns, rows):
        fcntl.ioctl(self._slave, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))


class Terminal(PseudoTerminal):
    """Runs peerctl for `daemon`."""

    def __init__(self, daemon, *arguments, env=None, columns=120):
        super().__init__(daemon.host, ["peerctl", "--socket", daemon.socket, *arguments], env or {}, columns)

    def wait_for(self, text):
        wait_until(lambda: text in self.output, f"the terminal shows {text!r}")

    def finish(self, status=0):
        """Returns all that the command printed."""
        wait_until(lambda: (self.output, not self.process.running)[1], "the command ends")
        self.process.finish(status)
        return self.output
