"""A private systemd-resolved, with multicast DNS on."""

from . import sandbox
from .bus import start_system_bus
from .host import NOBODY
from .waiting import wait_until

_SETTINGS = "[Resolve]\nMulticastDNS=yes\nLLMNR=no\nDNSStubListener=no\nFallbackDNS=\n"


class Resolved:
    """Runs until its host is taken down. It changes user, so it needs real root."""

    def __init__(self, host):
        self.host = host
        etc = host.own_etc()
        (etc / "passwd").write_text(
            f"root:x:0:0::/:/bin/sh\nsystemd-resolve:x:{NOBODY}:{NOBODY}::/:/bin/sh\n"
        )
        (etc / "machine-id").write_text("1" * 32 + "\n")
        (etc / "systemd").mkdir()
        (etc / "systemd/resolved.conf").write_text(_SETTINGS)
        host.path("/run/systemd").mkdir()
        start_system_bus(host)
        program = next((sandbox.SCRATCH / "unpacked").glob("**/lib/systemd/systemd-resolved"))
        self.process = host.spawn(program, env={"SYSTEMD_LOG_TARGET": "console"})
        wait_until(lambda: self._control("mdns", "eth0", "yes").status == 0, "systemd-resolved answers")

    def lookup(self, name):
        """What `resolvectl query` prints."""
        return self._control("query", "-4", name).out

    def _control(self, *arguments):
        return self.host.run("resolvectl", *arguments, status=None)
