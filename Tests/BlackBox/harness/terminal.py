"""A pseudo-terminal for a command to run in."""

import fcntl
import os
import pty
import select
import struct
import termios

from .waiting import wait_until


class Terminal:
    """Runs peerctl for `daemon` with this terminal as its standard input, output and error."""

    def __init__(self, daemon, *arguments, env=None, columns=120):
        self._master, slave = pty.openpty()
        self._output = b""
        fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
        self.process = daemon.host.spawn(
            *["setsid", "--ctty", "peerctl", "--socket", daemon.socket, *arguments],
            env={"TERM": "xterm-256color", **(env or {})},
            stdin=slave,
            stdout=slave,
            stderr=slave,
        )
        self._slave = slave

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        os.close(self._master)
        os.close(self._slave)

    @property
    def output(self):
        while select.select([self._master], [], [], 0)[0]:
            self._output += os.read(self._master, 1 << 16)
        return self._output.decode(errors="replace")

    def type(self, keys):
        os.write(self._master, keys.encode())

    def wait_for(self, text):
        wait_until(lambda: text in self.output, f"the terminal shows {text!r}")

    def finish(self, status=0):
        """Returns all that the command printed."""
        wait_until(lambda: (self.output, not self.process.running)[1], "the command ends")
        self.process.finish(status)
        return self.output
