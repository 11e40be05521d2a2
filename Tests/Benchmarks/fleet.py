"""Many daemons on one LAN, and what they cost."""

import contextlib
import hashlib
import time
from pathlib import Path

# Misses are reported with their figure, so this is far beyond any target.
PATIENCE = 120


def fill_neighbour_tables(lab, hosts):
    """All namespaces share one limit on learnt neighbours, 1,024 by default. Permanent ones are free."""
    links = {f"02:00:00:00:00:{n:02x}": host.link for n, host in enumerate(hosts)}
    for own_mac, own in links.items():
        own.host.ip(
            f"link set {own.interface} address {own_mac}",
            *(
                f"neighbour replace {address} lladdr {mac} dev {own.interface} nud permanent"
                for mac, link in links.items()
                if link is not own
                for address in filter(None, [link.ipv4, link.ipv6])
            ),
        )
    # A switch runs no IP firewall. Where br_netfilter is loaded, a bridge does, on every packet.
    for table in ["iptables", "ip6tables"]:
        with contextlib.suppress(FileNotFoundError):
            lab.lan.switch.sysctl(f"net.bridge.bridge-nf-call-{table}", 0)


class Fleet:
    """One host for each daemon. Nothing runs until `launch`."""

    def __init__(self, lab, count, **settings):
        self.daemons = [lab.daemon(f"peer{n}", start=False, **settings) for n in range(count)]
        fill_neighbour_tables(lab, [daemon.host for daemon in self.daemons])
        self._launched = None

    def launch(self):
        self._launched = time.perf_counter()
        for daemon in self.daemons:
            daemon.launch()

    def seconds_until_all(self, state):
        """From the first launch until each daemon has all the others `nearby`, or `connected`."""
        others = len(self.daemons) - 1
        for daemon in self.daemons:
            daemon.wait_ready()
            while (count := daemon.status()["peers"][state]) < others:
                waited = time.perf_counter() - self._launched
                assert waited < PATIENCE, f"{daemon.name} has only {count} of {others} peers {state}"
                time.sleep(0.05)
        elapsed = time.perf_counter() - self._launched
        self.check_all(state)
        return elapsed

    def check_all(self, state):
        everyone = {(daemon.id, daemon.name) for daemon in self.daemons}
        for daemon in self.daemons:
            peers = [p for p in daemon.peers() if (p["nearby"] if state == "nearby" else p["state"] == state)]
            missing = everyone - {(daemon.id, daemon.name)} - {(p["id"], p["name"]) for p in peers}
            assert not missing, f"{daemon.name} does not have these {state}: {missing}"

    def connections_dialled(self):
        total = 0
        for daemon in self.daemons:
            lines = Path(f"/proc/{daemon.process.pid}/net/snmp").read_text().splitlines()
            names, values = (line.split() for line in lines if line.startswith("Tcp:"))
            total += int(values[names.index("ActiveOpens")])
        return total

    def cpu_seconds(self):
        """Each daemon's, to the nanosecond. The clock's number is the one clock_getcpuclockid(3) gives."""
        return [time.clock_gettime(~daemon.process.pid << 3 | 2) for daemon in self.daemons]

    def packets_sent(self):
        """By the first host, of any kind."""
        first = self.daemons[0]
        lines = Path(f"/proc/{first.process.pid}/net/dev").read_text().splitlines()
        [counters] = (line.split() for line in lines if line.split()[0] == f"{first.host.link.interface}:")
        return int(counters[10])

    def files(self):
        """What would differ after any write to a state directory or a log."""
        state = {
            path: (path.stat().st_mtime_ns, hashlib.sha256(path.read_bytes()).digest())
            for daemon in self.daemons
            for path in daemon.state.rglob("*")
            if path.is_file()
        }
        assert len(state) >= len(self.daemons), "the daemons keep their state elsewhere"
        return state | {daemon.name: daemon.process.err for daemon in self.daemons}
