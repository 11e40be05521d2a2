"""Eight daemons at work under random faults. docs/internals/testing.md says what is checked."""

import math
import os
import random
import shutil
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from clients import HUNG, SENDERS, Reader, Responder
from faults import Faults, Member, wait_for_mesh
from ledger import Ledger
from shared_state import Mirror, Publisher, Remover, Values

from harness import Lab, sandbox, wait_until
from harness.fleets import set_rules, token
from harness.messaging import MIB, outbox
from harness.transfers import unfinished

STEADY, MORTAL = ["alice", "bob", "carol", "dave"], ["erin", "frank", "grace", "heidi"]
LOGS = sandbox.PROJECT / ".build/soak"
ROUND_MINUTES = 5
MEMORY_MARGIN = 3 * MIB
# The least that must succeed in each minute: about a quarter of what usually does.
WORK = {
    "stored messages": 1000,
    "queued messages": 1000,
    "live messages": 1000,
    "unreliable messages": 400,
    "keyed messages": 50,
    "requests": 50,
    "files": 15,
    "queued files": 10,
    "streams": 15,
    "values": 80,
    "versions of the share": 1.5,
    "mirrorings": 8,
    "removals": 0.7,
}


class Usage(NamedTuple):
    descriptors: int
    threads: int
    memory: int

    @classmethod
    def of(cls, member):
        folder = Path(f"/proc/{member.daemon.process.pid}")
        return cls(
            len(os.listdir(folder / "fd")), len(os.listdir(folder / "task")), member.daemon.memory()[1]
        )

    def __str__(self):
        return f"{self.descriptors} descriptors, {self.threads} threads, {self.memory / MIB:.1f} MiB"


class Soak:
    def __init__(self, lab, ledger, seed):
        self.ledger, self.seed = ledger, seed
        self.members = [Member(lab, name, mortal=name in MORTAL) for name in STEADY + MORTAL]
        admin, *others = (member.daemon for member in self.members)
        admin.call("fleet.create", name="soak")
        for daemon in others:
            daemon.call("fleet.join", token=token(admin))
        set_rules(admin, "Allow=member all *\n", *others)
        self.faults = Faults(self.members, ledger, random.Random(seed))
        self.readers, self.responders = self._clients(Reader), self._clients(Responder)
        own = (self.members[0], self.members, ledger)
        self.writers = [
            *self._clients(Values),
            Publisher(*own, random.Random(f"{seed} publisher")),
            Remover(lab.daemon("visitor", start=False), *own, random.Random(f"{seed} remover")),
        ]
        self.senders = self._clients(*SENDERS) + self._clients(Mirror)[1:] + self.writers

    def _clients(self, *kinds):
        return [
            kind(
                member, self.members, self.ledger, random.Random(f"{self.seed} {member.name} {kind.__name__}")
            )
            for kind in kinds
            for member in self.members
        ]

    def run(self, minutes):
        """The first round is the warm-up."""
        rounds = max(2, math.ceil(minutes / ROUND_MINUTES))
        wait_for_mesh(self.members, HUNG)
        with self._running(self.readers + self.responders):
            wait_until(lambda: all(m.daemon.call("cursor.list")["cursors"] for m in self.members), "all read")
            usages = [self._round(f"{n + 1} of {rounds}", 60 * minutes / rounds) for n in range(rounds)]
        for name in STEADY:
            warm, last = usages[0][name], usages[-1][name]
            if last[:2] != warm[:2] or last.memory > warm.memory + MEMORY_MARGIN:
                self.ledger.fail(f"{name} had {warm} after the warm-up, and {last} at the end")
        for what, rate in [*WORK.items(), *((kind.__name__, 1) for kind in self.faults.kinds)]:
            if self.ledger.counts[what] < math.floor(rate * minutes):
                self.ledger.fail(f"too little happened: {self.ledger.counts[what]} of {what}")

    def _round(self, title, seconds):
        with self._running(self.senders):
            self.faults.inflict(seconds)
            healed = time.monotonic()
            with self._noting_failure():
                wait_for_mesh(self.members, HUNG)
            self.ledger.say(f"round {title}: the mesh was whole after {time.monotonic() - healed:.1f} s")
        for reader in self.readers:
            self.faults.revive(reader.member)
            with self._noting_failure():
                self._wait_drained(reader.member)
        for reader in self.readers:
            with self._noting_failure():
                self._wait_read(reader)
        for writer in self.writers:
            with self._noting_failure():
                writer.wait_agreed()
        usages = self._usages_at_rest()
        self.ledger.audit()
        for name, usage in usages.items():
            self.ledger.say(f"round {title}: {name} has {usage}")
        return usages

    def _wait_drained(self, member):
        daemon = member.daemon
        wait_until(lambda: not outbox(daemon) and not unfinished(daemon), f"{daemon.name} has sent all", HUNG)
        spool = daemon.state / "spool"
        wait_until(lambda: not any(spool.glob("*")), f"the spool of {daemon.name} is empty")

    def _wait_read(self, reader):
        daemon = reader.member.daemon
        wait_until(
            lambda: reader.seq == daemon.status()["inbox"]["last_seq"], f"{daemon.name}'s inbox is read"
        )
        try:
            wait_until(
                lambda: not daemon.call("file.list")["files"], f"{daemon.name} has no unannounced file"
            )
        finally:
            for file in daemon.call("file.list")["files"]:
                self.ledger.say(f"{daemon.name} was left with {file['name']}")
                daemon.call("file.remove", name=file["name"], **{"from": file["from"]})

    def _usages_at_rest(self):
        """The least of each over a few seconds, since a link that lost a race takes a moment to close."""
        samples = {member: [] for member in self.members if not member.mortal}
        for _ in range(25):
            time.sleep(0.2)
            for member, usages in samples.items():
                usages.append(Usage.of(member))
        return {m.name: Usage(*map(min, zip(*usages, strict=True))) for m, usages in samples.items()}

    @contextmanager
    def _running(self, clients):
        for client in clients:
            client.start()
        try:
            yield
        finally:
            for client in clients:
                client.stop()
        for client in clients:
            client.thread.join()

    @contextmanager
    def _noting_failure(self):
        try:
            yield
        except AssertionError as error:
            self.ledger.fail(str(error))
            for member in self.members:
                for transfer in unfinished(member.daemon):
                    self.ledger.say(f"{member.name} has not finished {transfer}")

    def save_logs(self):
        shutil.rmtree(LOGS, ignore_errors=True)
        LOGS.mkdir(parents=True)
        for member in self.members:
            lives = [each.err for each in member.daemon.host.processes if "$ peerd " in each.title]
            (LOGS / f"{member.name}.log").write_text("\n".join(lives))


def main():
    minutes = float(os.environ.get("SOAK_MINUTES") or 30)
    seed = int(os.environ.get("SOAK_SEED") or random.getrandbits(32))
    try:
        sandbox.enter()
    except sandbox.Unavailable as error:
        sys.exit(str(error))
    ledger = Ledger()
    ledger.say(f"SOAK_SEED={seed} SOAK_MINUTES={minutes:g}")
    with Lab() as lab:
        soak = Soak(lab, ledger, seed)
        try:
            soak.run(minutes)
        finally:
            soak.save_logs()
    for what, count in sorted(ledger.counts.items()):
        print(f"{count:15,}  {what}")
    ledger.say(f"{sum(os.times()[:4]):.0f} s of processor time; the daemons' logs are in {LOGS}")
    for failure in ledger.failures[:50]:
        print(f"FAILED: {failure}")
    print(f"{len(ledger.failures)} failures with SOAK_SEED={seed}")
    sys.exit(bool(ledger.failures))


if __name__ == "__main__":
    main()
