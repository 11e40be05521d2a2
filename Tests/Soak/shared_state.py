"""The clients that use values, a share and the fleet. Each can say when all agree with it."""

import shutil
import subprocess
import time
from pathlib import Path

from clients import HUNG, Client
from ledger import content

from harness import CallError, wait_until
from harness.fleets import members
from harness.trees import write
from harness.values import listed, put

_KEYS = 5
_SLIDES = 10


def peerctl(member, *arguments):
    command = ["peerctl", "--socket", member.daemon.socket, *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=3 * HUNG)


class Values(Client):
    """Sets values that count up, and sees that nobody's count goes back."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self._count = 0
        self._seen = {}
        self._committed = {}

    def work(self, control):
        while self.goes_on(1):
            self._count += 1
            key = f"count/{self.random.randrange(_KEYS)}"
            control.ask("value.set", key=key, body=str(self._count))
            self._committed[key] = self._count
            self.ledger.count("values")
            for name, count in self._counts(control.ask("value.list", keys="count/*")["values"]).items():
                assert count >= self._seen.get(name, 0), f"{name} went back to {count}"
                self._seen[name] = count

    def _counts(self, values):
        return {(each["from"], each["key"]): int(each["body"]) for each in values}

    def wait_agreed(self):
        def held_by(member):
            return self._counts(listed(member.daemon, keys="count/*", **{"from": self.member.id}))

        own = held_by(self.member)
        assert all(own[self.member.id, key] >= count for key, count in self._committed.items())
        wait_until(lambda: all(held_by(each) == own for each in self.others), "all have the values", HUNG)


def slide(version, number):
    """One of them changes with each version."""
    return content(number, (version + number) // _SLIDES, 60_000)


class Publisher(Client):
    version = 0

    def work(self, _):
        folder = self.member.daemon.host.directory / "slides"
        while True:
            self.version += 1
            write(folder / "version", b"%d" % self.version, time_ns=time.time_ns())
            for number in range(_SLIDES):
                write(folder / str(number), slide(self.version, number), time_ns=time.time_ns())
            result = peerctl(self.member, "share", "slides", folder)
            assert result.returncode == 0, result.stderr
            self.ledger.count("versions of the share")
            if not self.goes_on(8):
                return

    def wait_agreed(self):
        def is_current(member):
            return peerctl(member, "mirror", "slides", Mirror.folder(member)).returncode == 0 and (
                Mirror.checked_version(member) == self.version
            )

        for member in self.others:
            wait_until(lambda: is_current(member), f"{member.name} mirrors the last version", HUNG)


class Mirror(Client):
    """Whatever becomes of a run, its folder is one whole version, and no older than before."""

    version = 0

    @staticmethod
    def folder(member):
        return Path(member.daemon.host.directory / "mirror")

    @classmethod
    def checked_version(cls, member):
        folder = cls.folder(member)
        if not (folder / "version").exists():
            return 0
        version = int((folder / "version").read_text())
        for number in range(_SLIDES):
            assert (folder / str(number)).read_bytes() == slide(version, number), "the mirror is a mix"
        return version

    def work(self, _):
        while self.goes_on(8):
            started = time.monotonic()
            result = peerctl(self.member, "mirror", "slides", self.folder(self.member), "--timeout=10")
            if result.returncode == 0:
                self.ledger.count("mirrorings")
            else:
                harmed = any(each.suffered(started - HUNG) for each in [self.member, *self.others])
                assert harmed, result.stderr
            version = self.checked_version(self.member)
            assert version >= self.version, f"the mirror went back from {self.version} to {version}"
            self.version = version


class Remover(Client):
    """Runs on the administrator. It has `visitor` join as a new machine, set a value, and be removed."""

    def __init__(self, visitor, *arguments):
        super().__init__(*arguments)
        self._visitor = visitor
        self._removed = set()

    def work(self, control):
        visitor = self._visitor
        while self.goes_on(10):
            token, started = control.ask("fleet.token", roles=["visitor"])["token"], time.monotonic()
            visitor.start()
            try:
                visitor.call("fleet.join", token=token, timeout=15)
                put(visitor, "visit", "here")
            except CallError as error:
                assert self.member.suffered(started - HUNG), f"the visitor could not join: {error}"
            finally:
                self.goes_on(2)
                if visitor.id in members(self.member.daemon):
                    control.ask("fleet.remove", peer=visitor.id)
                    self._removed.add(visitor.id)
                    self.ledger.count("removals")
                visitor.stop()
                shutil.rmtree(visitor.state)

    def wait_agreed(self):
        def has_heard(daemon):
            removed = {id for id, (_, roles) in members(daemon).items() if roles is None}
            return removed == self._removed and not listed(daemon, keys="visit")

        for member in [self.member, *self.others]:
            wait_until(lambda: has_heard(member.daemon), f"{member.name} knows of each removal", HUNG)
