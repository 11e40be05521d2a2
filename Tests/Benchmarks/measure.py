"""Prints peerd's figures. Run it with `make measure`; `MEASURE_ARGS=--help` lists the options.

Two hosts on a bridge. The parts in this file keep their state on the disk that holds the project.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import transfers
from report import heading, report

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


def on_disk(measure):
    def part(_options):
        with tempfile.TemporaryDirectory(dir=sandbox.PROJECT / ".build") as disk:
            measure(Path(disk))

    return part


PARTS = {
    "start": on_disk(measure_starts),
    "send": on_disk(measure_sends),
    "memory": on_disk(measure_memory),
    "file": transfers.measure_file,
    "folder": transfers.measure_folder,
    "stream": transfers.measure_stream,
    "ping": transfers.measure_ping,
}


def positive(text):
    if int(text) < 1:
        raise argparse.ArgumentTypeError("it must be 1 or more")
    return int(text)


def parse_options():
    parser = argparse.ArgumentParser(description="Measures peerd between two network namespaces.")
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)} (all)")
    parser.add_argument("--mib", type=positive, default=1024, help="size of the file and the stream (1024)")
    parser.add_argument("--files", type=positive, default=10_000, help="files in the folder (10000)")
    parser.add_argument("--pings", type=positive, default=300, help="pings in each run (300)")
    parser.add_argument("--runs", type=positive, default=3, help="runs of each transfer (3)")
    options = parser.parse_args()
    options.parts = options.parts or list(PARTS)
    for name in options.parts:
        if name not in PARTS:
            parser.error(f"there is no part named {name!r}; choose from {', '.join(PARTS)}")
    if {"file", "folder"} & set(options.parts) and os.geteuid() != 0:
        parser.error("the parts `file` and `folder` start an sshd, which needs root; or name other parts")
    return options


def main():
    options = parse_options()
    try:
        sandbox.enter()
    except sandbox.Unavailable as error:
        sys.exit(str(error))
    heading()
    for name in options.parts:
        PARTS[name](options)


if __name__ == "__main__":
    main()
