"""Files, folders and streams, beside scp and rsync. All files are in memory, so no disk is measured."""

import json
import math
import os
import shlex
import shutil
import signal
import statistics
import subprocess
import time
from contextlib import contextmanager

from report import report

from harness import Lab, wait_until
from harness.ssh import SSHServer
from harness.streams import listening
from harness.trees import arrivals, transfer_in

MIB = 1 << 20
SMALL_FILE_BYTES = 4096
SHAPED_BITS_PER_SECOND = 100_000_000
PING_PAUSE_SECONDS = 0.02


@contextmanager
def trusting_pair():
    """alice, whom bob trusts, and a folder for their files."""
    with Lab() as lab:
        alice, bob = (lab.daemon(name, lab.host(name, ipv6=False)) for name in ["alice", "bob"])
        bob.trust(alice)
        alice.wait_connected(bob)
        bob.wait_connected(alice)
        yield alice, bob, lab.directory


def ssh_client(host):
    """Starts an sshd on the LAN address of `host`, and returns the start of a command that logs in."""
    server = SSHServer(host)
    with (server.folder / "sshd_config").open("a") as settings:
        settings.write(f"\nListenAddress {host.link.ipv4}:22\nSubsystem sftp internal-sftp\n")
    server.process.signal(signal.SIGHUP)
    server.process.wait_for_output(f"Server listening on {host.link.ipv4}")
    return server.client(HostKeyAlias=host.name)


def write_noise(path, mib):
    with path.open("wb") as file:
        for _ in range(mib):
            file.write(os.urandom(MIB))
    return path


def timed(start):
    """The seconds until the process that `start` returns has exited 0."""
    began = time.perf_counter()
    process = start()
    # A wait with a timeout polls, which would blur the time.
    process.popen.wait()
    elapsed = time.perf_counter() - began
    process.finish()
    return elapsed


def check_and_remove(copy, source):
    subprocess.run(["diff", "--recursive", "--brief", source, copy], check=True)
    shutil.rmtree(copy) if copy.is_dir() else copy.unlink()


def race(title, source, alice, bob, runs):
    """The tools take turns, so that a change in the machine's load falls on all of them."""
    ssh = ssh_client(bob.host)
    landing = bob.host.directory / "landing"
    landing.mkdir()
    target = f"{bob.host.link.ipv4}:{landing}/"
    tools = {
        "peerctl send-file": (
            arrivals(bob, alice),
            ["peerctl", "--socket", alice.socket, "send-file", "bob"],
            [],
        ),
        "scp": (landing, ["scp", *ssh[1:], "-qrp"], [target]),
        "rsync over ssh": (landing, ["rsync", "-rt", "--rsh", shlex.join(ssh)], [target]),
    }
    times = {name: [] for name in tools}
    for _ in range(runs):
        for name, (folder, before, after) in tools.items():
            times[name].append(timed(lambda: alice.host.spawn(*before, source, *after)))
            check_and_remove(folder / source.name, source)
    for name, samples in times.items():
        report(f"{title}, {name}", samples, "ms", 1e3)


def measure_file(options):
    with trusting_pair() as (alice, bob, folder):
        race(f"{options.mib} MiB file", write_noise(folder / "file", options.mib), alice, bob, options.runs)


def measure_folder(options):
    with trusting_pair() as (alice, bob, folder):
        source = folder / "folder"
        source.mkdir()
        for number in range(options.files):
            (source / str(number)).write_bytes(os.urandom(SMALL_FILE_BYTES))
        race(f"{options.files} files of 4 KiB", source, alice, bob, options.runs)


def measure_stream(options):
    times = []
    with trusting_pair() as (alice, bob, folder):
        source, copy = write_noise(folder / "file", options.mib), folder / "copy"
        for run in range(options.runs):
            with source.open("rb") as reading, copy.open("wb") as writing:
                listener = listening(bob, "listen", f"run{run}", stdout=writing)
                times.append(timed(lambda: alice.spawn_peerctl("stream", "bob", f"run{run}", stdin=reading)))
            listener.finish()
            check_and_remove(copy, source)
    report(f"{options.mib} MiB stream", times, "ms", 1e3)


def bytes_sent(host):
    [queue] = json.loads(host.run("tc", "-json", "-stats", "qdisc", "show", "dev", "eth0").out)
    return queue["bytes"]


def ping_during_transfer(alice, bob, source, count):
    """Returns the round trips, and the bits a second that the link carried meanwhile."""
    send = alice.spawn_peerctl("send-file", "bob", source)
    transfer_in(bob, "running")
    began, before = time.perf_counter(), bytes_sent(alice.host)
    wait_until(lambda: bytes_sent(alice.host) > before + 4 * MIB, "the queue has filled")
    trips = []
    for _ in range(count):
        trips.append(alice.peerctl("ping", "bob", "--json").json["rtt"])
        time.sleep(PING_PAUSE_SECONDS)
    rate = 8 * (bytes_sent(alice.host) - before) / (time.perf_counter() - began)
    assert send.running, f"the transfer ended before the pings did:\n{send.err}"

    # The rest need not take its time.
    alice.host.run("tc", "qdisc", "delete", "dev", "eth0", "root")
    send.finish(timeout=None)
    check_and_remove(arrivals(bob, alice) / source.name, source)
    return sorted(trips), rate


def measure_ping(options):
    runs = []
    with trusting_pair() as (alice, bob, folder):
        # Two MiB last 170 ms on that link, far longer than a ping and its pause.
        source = write_noise(folder / "file", 64 + 2 * options.pings)
        for _ in range(options.runs):
            alice.host.run(
                *["tc", "qdisc", "add", "dev", "eth0", "root", "tbf"],
                *["rate", SHAPED_BITS_PER_SECOND, "burst", "32kb", "latency", "20ms"],
            )
            runs.append(ping_during_transfer(alice, bob, source, options.pings))
    trips, rates = zip(*runs, strict=True)
    for name, pick in [
        ("median", statistics.median),
        ("99th percentile", lambda run: run[math.ceil(0.99 * len(run)) - 1]),
        ("worst", max),
    ]:
        report(f"Ping during a transfer, {name}", [pick(run) for run in trips], "ms", 1e3)
    report("Use of the 100 Mbit/s meanwhile", rates, "% ", 100 / SHAPED_BITS_PER_SECOND)
