"""Transfers that would show memory or descriptors growing with the size of what is sent."""

import os
import subprocess
import time
from contextlib import suppress

from harness.messaging import MIB
from harness.trees import arrivals
from harness.usage import open_descriptors

MEMORY_LIMIT = 64_000_000


def descriptors(process):
    with suppress(FileNotFoundError, ProcessLookupError, PermissionError):
        return len(open_descriptors(process))
    return 0


def send_and_compare(alice, bob, source):
    """Returns the most descriptors that each daemon and peerctl were seen to hold."""
    send = alice.spawn_peerctl("send-file", "bob", source)
    processes = {"alice": alice.process, "bob": bob.process, "peerctl": send}
    most = dict.fromkeys(processes, 0)
    while send.running:
        most = {name: max(most[name], descriptors(process)) for name, process in processes.items()}
        time.sleep(0.005)
    send.finish()
    subprocess.run(["diff", "--recursive", "--brief", source, arrivals(bob, alice) / source.name], check=True)
    return most


def tiny_files(folder, count):
    for number in range(count):
        if number % 1000 == 0:
            (folder / str(number // 1000)).mkdir(parents=True)
        (folder / str(number // 1000) / str(number)).write_text(f"{number}\n")
    return folder


def test_five_gibibytes_arrive_identical_in_little_memory(pair, disk):
    source, noise = disk / "large", os.urandom(MIB - 8)
    with source.open("wb") as file:
        # Numbered, so that an offset that wraps at 4 GiB gives other bytes.
        for number in range(5 * 1024):
            file.write(number.to_bytes(8, "big") + noise)

    send_and_compare(*pair, source)

    peaks = [daemon.peak_memory() for daemon in pair]
    print(f"peak memory: {peaks}")
    assert max(peaks) < MEMORY_LIMIT


def test_a_file_of_four_gibibytes_and_one_byte_keeps_its_last_byte(pair, disk):
    with (disk / "edge").open("wb") as file:
        file.write(b"a")
        file.seek(4096 * MIB)
        file.write(b"z")

    send_and_compare(*pair, disk / "edge")


def test_a_hundred_thousand_files_cost_no_more_than_ten_thousand(pair, disk):
    few = send_and_compare(*pair, tiny_files(disk / "few", 10_000))
    before = [daemon.peak_memory() for daemon in pair]

    many = send_and_compare(*pair, tiny_files(disk / "many", 100_000))

    after = [daemon.peak_memory() for daemon in pair]
    print(f"peak memory: {before} then {after}; descriptors: {few} then {many}")
    # Keeping 100 bytes for each further file would exceed this margin.
    assert all(late - early < 8 * MIB for early, late in zip(before, after, strict=True))
    assert max(after) < MEMORY_LIMIT
    assert all(0 < many[name] <= few[name] + 8 for name in many)
    assert len(pair[1].inbox()) == 2
