"""A private avahi-daemon, with its own message bus."""

from dataclasses import dataclass

from .bus import start_system_bus
from .waiting import wait_until

_SETTINGS = """[wide-area]
enable-wide-area=no
"""

# Avahi insists on a user of its name. Making that root also suits a user namespace, which has no other.
_ACCOUNTS = {"passwd": "root:x:0:0::/:/bin/sh\navahi:x:0:0::/:/bin/sh\n", "group": "root:x:0:\navahi:x:0:\n"}


@dataclass
class Resolved:
    interface: str
    family: str
    instance: str
    target: str
    address: str
    port: int
    txt: str


class Avahi:
    """Runs until its host is taken down."""

    def __init__(self, host):
        self.host = host
        for name, text in {"avahi.conf": _SETTINGS, **_ACCOUNTS}.items():
            (host.directory / name).write_text(text)
        for name in _ACCOUNTS:
            host.run("mount", "--no-mtab", "--bind", host.directory / name, f"/etc/{name}")
        start_system_bus(host)
        self.process = host.spawn(
            *["avahi-daemon", "--no-drop-root", "--no-chroot", "--no-rlimits"],
            f"--file={host.directory}/avahi.conf",
        )
        self.process.wait_for_output("Server startup complete")

    def browse(self, service):
        """Starts `avahi-browse -r`, and returns a function that gives what it has resolved so far."""
        browser = self.host.spawn("avahi-browse", "--resolve", "--parsable", "--no-db-lookup", service)

        def resolved():
            rows = [line.split(";", 9) for line in browser.out.split("\n")[:-1] if line.startswith("=")]
            return [Resolved(*row[1:4], *row[6:8], int(row[8]), row[9]) for row in rows]

        return resolved

    def resolve(self, service, instance, interface="eth0", family="IPv4"):
        resolved, wanted = self.browse(service), (interface, family, instance)
        return wait_until(
            lambda: next((r for r in resolved() if (r.interface, r.family, r.instance) == wanted), None),
            f"Avahi resolves {wanted}",
        )

    def publish(self, instance, service, port):
        self.host.spawn("avahi-publish", "--service", instance, service, port).wait_for_output("Established")
