"""A terminal emulator, for commands that draw."""

import termios

import pyte

from .terminal import PseudoTerminal
from .waiting import wait_until

UP, DOWN, RIGHT, LEFT, HOME, END = (f"\x1b[{letter}" for letter in "ABCDHF")
ENTER, ESCAPE, BACKSPACE = "\r", "\x1b", "\x7f"


def ctrl(letter):
    return chr(ord(letter.upper()) - ord("@"))


class Screen(PseudoTerminal):
    """Runs a command on `daemon`'s host."""

    def __init__(self, daemon, *command, columns=100, rows=24, env=None):
        self._screen = pyte.Screen(columns, rows)
        self._stream = pyte.ByteStream(self._screen)
        env = {"PEERD_SOCKET": str(daemon.socket), **(env or {})}
        super().__init__(daemon.host, command, env, columns, rows)

    raw = PseudoTerminal.output

    def _read(self):
        self._stream.feed(super()._read())

    @property
    def lines(self):
        self._read()
        rows = (self._screen.buffer[y] for y in range(self._screen.lines))
        return ["".join(row[x].data for x in range(self._screen.columns)).rstrip() for row in rows]

    @property
    def text(self):
        return "\n".join(self.lines).rstrip()

    @property
    def cursor(self):
        """The line that it is on, and its column."""
        return self.lines[self._screen.cursor.y], self._screen.cursor.x

    @property
    def is_restored(self):
        on_main_screen = self.raw.count("\x1b[?1049h") == self.raw.count("\x1b[?1049l")
        return on_main_screen and termios.tcgetattr(self._slave) == self._original

    def resize(self, columns, rows):
        self._read()
        self._screen.resize(rows, columns)
        self._set_size(columns, rows)

    def wait_until(self, condition, what):
        try:
            return wait_until(condition, what)
        except AssertionError as error:
            raise AssertionError(f"{error}; the screen shows:\n{self.text}") from None

    def wait_for(self, *texts):
        self.wait_until(lambda: all(text in self.text for text in texts), f"{texts} are shown")

    def wait_for_cursor(self, line, column):
        self.wait_until(lambda: self.cursor == (line, column), f"the cursor is at {column} of {line!r}")

    def finish(self, status=0):
        """Also checks that the terminal is as it was."""
        self.wait_until(lambda: (self._read(), not self.process.running)[1], "the command ends")
        assert self.process.popen.returncode == status, self.text
        assert self.is_restored
