"""Watches, fails or holds a running process's system calls, with strace."""

import signal
import subprocess

from .waiting import wait_until

# Every call that can give a file a new name.
NAMING = "/^(rename|link)"


class Tracer:
    """Follows `calls` in every thread of `pid`, and tampers with them as strace's `inject` says.

    With `path`, only calls that are given exactly that text, or a descriptor of that file, count.
    """

    def __init__(self, host, pid, calls, path=None, inject=None):
        self._log = host.directory / f"trace{len(host.processes)}"
        words = ["strace", "--follow-forks", "--decode-fds=path", "--output", self._log, f"--trace={calls}"]
        if path:
            words += ["--trace-path", path]
        if inject:
            words.append(f"--inject={calls}:{inject}")
        # From /run, where strace finds no file of the test's to resolve a bare name to.
        self._process = host.spawn("env", "--chdir=/run", *words, "--attach", pid)
        self._process.wait_for_output("attached")

    @property
    def log(self):
        return self._log.read_text(errors="replace")

    def detach(self):
        """The process goes on untouched, even from a call that is held."""
        self._process.kill()


class Hold(Tracer):
    """Stops the thread that makes such a call, "before" or "after" it has its effect, until `detach`."""

    def __init__(self, host, pid, calls, path, moment="before"):
        self._sign = {"before": "(", "after": "(DELAYED)"}[moment]
        delay = {"before": "delay_enter", "after": "delay_exit"}[moment]
        super().__init__(host, pid, calls, path, f"{delay}=600s")

    def wait(self):
        wait_until(lambda: self._sign in self.log, "the call is held")

    def kill(self, process):
        """Kills the process where it is held."""
        process.signal(signal.SIGKILL)
        self.detach()
        process.finish(status=-signal.SIGKILL)


def traced_peerctl(daemon, words, tracer, *arguments, **options):
    """Starts peerctl with a `tracer`, a `Tracer` or a `Hold`, attached from the first. Returns both."""
    command = ["peerctl", "--socket", daemon.socket, *words]
    script = 'echo waiting >&2; read -r _; exec "$@"'
    process = daemon.host.spawn("sh", "-c", script, "sh", *command, stdin=subprocess.PIPE)
    with process.popen.stdin:
        process.wait_for_output("waiting")
        return process, tracer(daemon.host, process.pid, *arguments, **options)
