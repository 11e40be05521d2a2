"""The sockets through which a service meets systemd. Each is set up before the daemon starts."""

import socket

from .waiting import PATIENCE


class Datagrams:
    """Receives packets of KEY=VALUE lines."""

    def __init__(self, lab, path):
        self._socket = lab.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
        self._socket.bind(str(path))
        self._socket.settimeout(PATIENCE)

    def next(self, key, containing=""):
        """Skips to the next packet that has this field."""
        while True:
            lines = self._socket.recv(1 << 16).decode().splitlines()
            fields = dict(line.split("=", 1) for line in lines)
            if key in fields and containing in fields[key]:
                return fields


def notifications(lab, daemon, **env):
    """See sd_notify(3)."""
    path = daemon.socket.with_name("notify")
    daemon.options["env"] = {"NOTIFY_SOCKET": str(path), **env}
    return Datagrams(lab, path)


def journal(lab, daemon):
    """Passes the daemon's standard error off as the journal's; see $JOURNAL_STREAM in systemd.exec(5)."""
    folder = daemon.host.path("/run/systemd/journal")
    folder.mkdir(parents=True)
    daemon.wrapper = ["sh", "-c", 'JOURNAL_STREAM=$(stat -Lc %d:%i /proc/$$/fd/2) exec "$@"', "sh"]
    return Datagrams(lab, folder / "socket")


def activate(lab, daemon):
    """Listens on the daemon's socket, and hands it over as descriptor 3; see sd_listen_fds(3)."""
    listener = lab.enter_context(socket.socket(socket.AF_UNIX))
    listener.bind(str(daemon.socket))
    listener.listen()
    daemon.wrapper = ["sh", "-c", 'LISTEN_PID=$$ LISTEN_FDS=1 exec "$@" 3<&0 </dev/null', "sh"]
    daemon.options["stdin"] = listener
