"""Types into an ssh session. A request is one key, and its reply is the remote terminal's echo."""

import string
import subprocess
from collections import deque

from driver import arrived, in_background, serve


def key_for(body):
    return string.ascii_lowercase[int(body) % 26].encode()


class Typist:
    def __init__(self, settings):
        command = [*settings.ssh, "-tt", "bob", "stty -icanon; echo ready; exec cat >/dev/null"]
        self._ssh = subprocess.Popen(command, bufsize=0, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self._ssh.stdout.readline() == b"ready\r\n", "ssh did not log in"
        self._typed = deque()
        in_background(self._read)

    def ask(self, body):
        self._typed.append(body)
        self._ssh.stdin.write(key_for(body))

    def _read(self):
        while key := self._ssh.stdout.read(1):
            body = self._typed.popleft()
            assert key == key_for(body), f"{key} was echoed for {key_for(body)}"
            arrived(body)
        raise EOFError("the session ended")


serve(Typist)
