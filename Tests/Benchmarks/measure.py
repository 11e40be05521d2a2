"""Prints the time to connect, the time of one send, and idle memory. Run it with `make measure`.

Two hosts on a bridge, with their state directories on the disk that holds the project.
"""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness import Lab, sandbox

STARTS = 15
SENDS = 200
IDLE_RUNS = 5
IDLE_SECONDS = 3
# A responder repeats no record within a second (RFC 6762 §6), so runs closer than that would
# measure each other.
QUIET_SECONDS = 2.5


def seconds_to_connect(events, daemon):
    time.sleep(QUIET_SECONDS)
    start = time.perf_counter()
    daemon.launch()
    events.next_event("peer.state", name=daemon.name, state="connected")
    elapsed = time.perf_counter() - start
    daemon.wait_ready()
    daemon.stop()
    events.next_event("peer.lost", id=daemon.id)
    return elapsed


def measure_starts(disk):
    first, again = [], []
    with Lab() as lab:
        events = lab.daemon("alice", state_directory=disk / "alice").subscribe()
        for number in range(STARTS):
            bob = lab.daemon(f"bob{number}", start=False, state_directory=disk / f"bob{number}")
            first.append(seconds_to_connect(events, bob))
            again.append(seconds_to_connect(events, bob))
    report("First start, to connected", first, "ms", 1e3)
    report("Restart, to connected", again, "ms", 1e3)


def connected_pair(lab, disk):
    alice, bob = (lab.daemon(name, state_directory=disk / name) for name in ["alice", "bob"])
    alice.wait_connected(bob)
    return alice, bob


def measure_sends(disk):
    times = []
    with Lab() as lab:
        alice, bob = connected_pair(lab, disk)
        command = [sandbox.SCRATCH / "bin/peerctl", "--socket", alice.socket, "send", "bob", "hello"]
        for _ in range(SENDS):
            start = time.perf_counter()
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
            times.append(time.perf_counter() - start)
        assert bob.bodies() == [b"hello"] * SENDS
    report("One peerctl send", times, "ms", 1e3)


def measure_memory(disk):
    samples = []
    for run in range(IDLE_RUNS):
        (disk / str(run)).mkdir()
        with Lab() as lab:
            pair = connected_pair(lab, disk / str(run))
            time.sleep(IDLE_SECONDS)
            samples += [daemon.memory() for daemon in pair]
    resident, private = zip(*samples, strict=True)
    report("Idle with one peer, resident", resident, "MB", 1e-6)
    report("Idle with one peer, private", private, "MB", 1e-6)


def report(title, samples, unit, scale):
    median, low, high = (scale * pick(samples) for pick in [statistics.median, min, max])
    print(f"{title:30} {median:7.1f} {unit}   {f'{low:.1f} to {high:.1f}':16} {len(samples):7}", flush=True)


def main():
    try:
        sandbox.enter()
    except sandbox.Unavailable as error:
        sys.exit(str(error))
    print(f"{'':30} {'Median':>10}   {'Range':16} Samples", flush=True)
    for measure in [measure_starts, measure_sends, measure_memory]:
        with tempfile.TemporaryDirectory(dir=sandbox.PROJECT / ".build") as disk:
            measure(Path(disk))


if __name__ == "__main__":
    main()
