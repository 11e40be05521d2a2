"""The examples, and their units on a host that has no systemd."""

import re
import shlex

from . import sandbox
from .waiting import wait_until

EXAMPLES = sandbox.PROJECT / "examples"


def install(host, example):
    """Gives `host` a /usr/local/bin with peerctl and the example's scripts."""
    host.run("mount", "--no-mtab", "-t", "tmpfs", "local", "/usr/local/bin")
    for script in (EXAMPLES / example).glob("*.sh"):
        host.run("install", script, "/usr/local/bin")
    host.run("ln", "-s", sandbox.SCRATCH / "bin/peerctl", "/usr/local/bin")


def start_unit(daemon, unit, path=sandbox.PATH, **variables):
    """Makes the unit's state directory and runs its ExecStart line, in a process group of its own."""
    settings = dict(re.findall(r"(?m)^(\w+)=(.*)", (EXAMPLES / unit).read_text()))
    daemon.host.run("mkdir", "-p", f"/var/lib/{settings.get('StateDirectory', '')}")
    env = {"PEERD_SOCKET": str(daemon.socket), "PATH": path}
    command = re.sub(r"\$\{(\w+)\}", lambda match: variables[match[1]], settings["ExecStart"])
    return daemon.host.spawn(*shlex.split(command), env=env, start_new_session=True)


def wait_caught_up(daemon, cursor):
    def backlogs():
        return {each["name"]: each["behind"] for each in daemon.call("cursor.list")["cursors"]}

    wait_until(lambda: backlogs().get(cursor) == 0, f"the cursor {cursor} has caught up")
