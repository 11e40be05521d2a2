"""Commands that have finished, and ones still running."""

import json
import signal
import subprocess
from dataclasses import dataclass

from .waiting import PATIENCE, wait_until


@dataclass
class Result:
    status: int
    raw: bytes
    err: str

    @property
    def out(self):
        return self.raw.decode()

    @property
    def json(self):
        assert self.raw.endswith(b"\n") and self.raw.count(b"\n") == 1, "expected one line of JSON"
        return json.loads(self.raw)


class Process:
    """A command in the background. Its output goes to files, so it never blocks on us."""

    def __init__(self, title, command, files, **options):
        self.title = title
        self._out, self._err = files.with_suffix(".out"), files.with_suffix(".err")
        with self._out.open("wb") as out, self._err.open("wb") as err:
            self.popen = subprocess.Popen(command, **{"stdout": out, "stderr": err, **options})
        self.pid = self.popen.pid

    @property
    def running(self):
        return self.popen.poll() is None

    @property
    def out(self):
        return self._out.read_text(errors="replace")

    @property
    def err(self):
        return self._err.read_text(errors="replace")

    def wait_for_output(self, text):
        wait_until(lambda: text in self.out + self.err, f"`{self.title}` prints {text!r}")

    def finish(self, status=0, timeout=PATIENCE):
        """Waits for the end, and checks the exit status unless `status` is None."""
        result = Result(self.popen.wait(timeout), self._out.read_bytes(), self.err)
        if status is not None and result.status != status:
            raise AssertionError(f"`{self.title}` exited {result.status}, not {status}:\n{result.err}")
        return result

    def signal(self, number):
        self.popen.send_signal(number)

    def kill(self):
        self.signal(signal.SIGKILL)
        self.popen.wait()
