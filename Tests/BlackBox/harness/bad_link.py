"""Two hosts joined by a cable with delay, loss, fades and blackouts. bad_link.c has its options."""

import functools
import signal
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from . import sandbox
from .waiting import wait_until

PROFILES = {
    "clean": "-d 2 -r 100",
    "good": "-d 2 -r 100 -l 0.1",
    "crowded": "-d 10 -j 5 -r 20 -g 5,10",
    "edge": "-d 20 -r 5 -l 20",
    "roaming": "-d 2 -r 100 -l 0.1 -b 2000,10000",
}
# RFC 2544's range for testing, in the half that no `Lan` takes.
_SUBNET = "198.19.0"


@dataclass(frozen=True)
class Counts:
    """What one host has offered to the wire, Ethernet headers included, and the frames that were dropped."""

    frames: int
    bytes: int
    lost: int
    overflowed: int

    def __sub__(self, earlier):
        return Counts(**{name: now - getattr(earlier, name) for name, now in vars(self).items()})


@dataclass(frozen=True)
class End:
    """Stands in `Host.links` for one end of the cable."""

    interface: str
    ipv4: str
    mac: str


class BadLink:
    """Gives each of two hosts its next interface, with IPv4 alone. A host can have one such link.

    `options` come after those of `profile`, and so override them: `BadLink(lab, a, b, "clean", "-r 1")`.
    With `warm_up`, only a full queue loses frames until `start_faults`.

    TCP's default is CUBIC, whatever this kernel's is. That is set on the route, so the kernel applies it
    as a connection is made, over any earlier choice: a socket that wants another must ask after `connect`
    or `accept`.
    """

    def __init__(self, lab, one, other, profile="clean", options="", seed=1, warm_up=False):
        wire = lab.host("wire", plugged=False)
        words = [*PROFILES[profile].split(), *options.split(), "-s", seed, *(["-w"] if warm_up else [])]
        self.process = wire.spawn(_emulator(), *words, "tap0", "tap1")
        wait_until(lambda: self._lines("ready"), "the emulator has made its devices")

        hosts = [one, other]
        ends = [
            End(f"eth{len(host.links)}", f"{_SUBNET}.{number}", f"02:00:00:00:00:0{number}")
            for number, host in enumerate(hosts, 1)
        ]
        for tap, host, near, far in zip(["tap0", "tap1"], hosts, ends, ends[::-1], strict=True):
            wire.ip(f"link set {tap} netns {host.pid} name {near.interface} address {near.mac}")
            host.sysctl(f"net.ipv6.conf.{near.interface}.disable_ipv6", 1)
            host.ip(
                f"link set {near.interface} up",
                f"address add {near.ipv4}/24 dev {near.interface} noprefixroute",
                # The namespace's sysctl takes only what the whole machine allows, which may not be CUBIC.
                f"route add {_SUBNET}.0/24 dev {near.interface} src {near.ipv4} congctl cubic",
                # A lost ARP frame would add a second to whichever program it happened to.
                f"neighbour add {far.ipv4} lladdr {far.mac} dev {near.interface} nud permanent",
            )
            host.links.append(near)

    def start_faults(self):
        """Ends the warm-up. Returns the `time.monotonic()` from which fades and blackouts are timed."""
        self.process.signal(signal.SIGUSR1)
        [[milliseconds]] = wait_until(lambda: self._lines("faults"), "the faults begin")
        return float(milliseconds) / 1000

    def counts(self):
        """The `Counts` so far of each host, in the order in which they were given."""
        seen = len(self._lines("counts"))
        self.process.signal(signal.SIGUSR2)
        [words] = wait_until(lambda: self._lines("counts")[seen:], "the emulator prints its counts")
        return Counts(*map(int, words[:4])), Counts(*map(int, words[4:]))

    def _lines(self, first_word):
        assert self.process.running, f"the emulator has ended:\n{self.process.err}"
        lines = [line.split() for line in self.process.out.split("\n")[:-1]]
        return [words[1:] for words in lines if words[0] == first_word]


@functools.cache
def _emulator():
    """The program lasts for the whole run."""
    program = Path(tempfile.mkdtemp(dir=sandbox.SCRATCH), "bad_link")
    subprocess.run(["gcc", "-O2", "-o", program, Path(__file__).with_suffix(".c"), "-lm"], check=True)
    return program
