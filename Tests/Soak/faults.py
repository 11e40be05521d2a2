"""The mesh, and the harm that is done to it."""

import math
import signal
import time
from dataclasses import dataclass

from harness import wait_until

LINK_TIMEOUT, GRACE = 2, 8
# Some faults pass unnoticed, some end the link, and some end the session.
_LENGTHS = [0.2, 1, LINK_TIMEOUT + 1, LINK_TIMEOUT + 3, LINK_TIMEOUT + GRACE + 2]
_SECONDS_BETWEEN = 3
_MOST_AT_ONCE = 3
# A slow link keeps data in flight for the faults to hit, at little cost in processor time.
_LINK_RATE = "8mbit"


@dataclass
class Harm:
    start: float
    fatal: bool
    end: float = math.inf


class Member:
    """A daemon and its history. One that is not `mortal` is never killed, so that its leaks add up."""

    def __init__(self, lab, name, mortal):
        self.daemon = lab.daemon(name, link_timeout=LINK_TIMEOUT, grace=GRACE, inbox_size="4M")
        self.name, self.id, self.mortal = name, self.daemon.id, mortal
        self.link = self.daemon.host.link
        self.harms = []
        self.daemon.host.slow_down(_LINK_RATE)

    def suffered(self, start, end=math.inf, fatal=False):
        return any(h.start <= end and h.end >= start and (h.fatal or not fatal) for h in self.harms)


class Faults:
    """Each fault is a generator that does its harm, yields while that lasts, and undoes it."""

    def __init__(self, members, ledger, random):
        self.members, self.ledger, self.random = members, ledger, random
        self.kinds = [
            self.kill,
            self.freeze,
            self.cut,
            self.move,
            self.freeze_and_kill,
            self.unplug,
            self.lose,
        ]
        self._deck = []
        self._moves = 0

    def inflict(self, seconds):
        """Returns with every fault undone."""
        started = time.monotonic()
        for moment, member, steps in sorted(self._plan(seconds), key=lambda step: step[0]):
            time.sleep(max(0, started + moment - time.monotonic()))
            self.revive(member)
            next(steps, None)

    def revive(self, member):
        process = member.daemon.process
        if process and not process.running:
            self.ledger.fail(f"{member.name} crashed with {process.popen.returncode}:\n{process.err[-4000:]}")
            member.harms.append(Harm(time.monotonic(), fatal=True, end=time.monotonic()))
            member.daemon.process = None
            member.daemon.start()

    def _plan(self, seconds):
        """Depends on the seed alone. Dealing from a deck gives even a short run every kind."""
        moment, busy_until = 0, dict.fromkeys(self.members, 0)
        while (moment := moment + self.random.uniform(0, 2 * _SECONDS_BETWEEN)) < seconds:
            free = [member for member in self.members if busy_until[member] < moment]
            if len(self.members) - len(free) == _MOST_AT_ONCE:
                continue
            self._deck = self._deck or self.random.sample(self.kinds, len(self.kinds))
            kind, length = self._deck.pop(), self.random.choice(_LENGTHS)
            fatal = kind in (self.kill, self.freeze_and_kill)
            member = self.random.choice([each for each in free if each.mortal or not fatal])
            busy_until[member] = moment + length
            steps = self._recorded(kind, member, length, fatal)
            yield from [(moment, member, steps), (moment + length, member, steps)]

    def _recorded(self, kind, member, length, fatal):
        self.ledger.say(f"{kind.__name__} {member.name} for {length} s")
        self.ledger.count(kind.__name__)
        member.harms.append(harm := Harm(time.monotonic(), fatal))
        yield from kind(member)
        harm.end = time.monotonic()

    def kill(self, member):
        member.daemon.kill()
        yield
        member.daemon.start()

    def freeze(self, member):
        member.daemon.process.signal(signal.SIGSTOP)
        yield
        member.daemon.process.signal(signal.SIGCONT)

    def freeze_and_kill(self, member):
        """It dies with its sockets full of what it never read."""
        member.daemon.process.signal(signal.SIGSTOP)
        yield
        member.daemon.kill()
        member.daemon.start()

    def cut(self, member):
        member.link.cut()
        yield
        member.link.mend()

    def unplug(self, member):
        member.link.unplug()
        yield
        member.link.mend()

    def lose(self, member):
        member.link.lose(20)
        yield
        member.link.lose(0)

    def move(self, member):
        """It has no address for a while, and then new ones."""
        member.daemon.host.ip("address flush dev eth0")
        yield
        self._moves += 1
        number = 20 + self._moves % 230
        member.daemon.host.ip(
            f"address add {member.link.lan.subnet}.{number}/24 dev eth0",
            f"address add fe80::1:{number}/64 dev eth0 nodad",
        )


def wait_for_mesh(members, timeout):
    def is_whole():
        return all(member.daemon.status()["peers"]["connected"] == len(members) - 1 for member in members)

    wait_until(is_whole, "every pair is connected", timeout)
