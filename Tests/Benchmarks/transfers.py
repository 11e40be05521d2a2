"""Files, folders and streams. Every copy is compared with its source, once the clock has stopped."""

import json
import os
import shlex
import shutil
import signal
import subprocess
import time
from functools import cache, partial
from itertools import count
from pathlib import Path

import agents
from arena import Arena, each, wait_listening
from report import Row

from harness import wait_until
from harness.messaging import MIB
from harness.ssh import SSHServer
from harness.streams import listening
from harness.trees import arrivals

SMALL_FILE_BYTES = 4096
SOCAT_PORT, SOCAT_BUFFER = 4433, 256 << 10
IPERF_PORT = 5201
SYNCTHING_PATIENCE = 600


def write_noise(path, mib):
    with path.open("wb") as file:
        for _ in range(mib):
            file.write(os.urandom(MIB))
    return path


def write_small_files(folder, number):
    for name in range(number):
        (folder / str(name)).write_bytes(os.urandom(SMALL_FILE_BYTES))
    return folder


def timed(start, *others):
    """The seconds until the process that `start` returns, and the others, have exited 0."""
    began = time.perf_counter()
    processes = [start(), *others]
    for process in processes:
        # A wait with a timeout polls, which would blur the time.
        process.popen.wait()
        process.finish()
    return time.perf_counter() - began


def check(copy, source):
    subprocess.run(["diff", "--recursive", "--brief", source, copy], check=True)


def check_and_remove(copy, source):
    check(copy, source)
    shutil.rmtree(copy) if copy.is_dir() else copy.unlink()


class Seconds(float):
    """How long a copy took. `busy` is how long the machine's processors worked meanwhile, together."""

    busy = None


def busy_seconds():
    user, nice, system, _, _, interrupts, soft_interrupts = map(
        int, Path("/proc/stat").read_text().split()[1:8]
    )
    return (user + nice + system + interrupts + soft_interrupts) / os.sysconf("SC_CLK_TCK")


def copier(host, command, source, landing):
    def run():
        before = busy_seconds()
        seconds = Seconds(timed(lambda: host.spawn(*command)))
        seconds.busy = busy_seconds() - before
        check_and_remove(landing / source.name, source)
        return seconds

    return run


def send_file(source, arena):
    alice, bob = arena.peerd_pair()
    command = ["peerctl", "--socket", alice.socket, "send-file", "bob", source]
    return copier(arena.alice, command, source, arrivals(bob, alice))


@cache
def ssh_to(arena, host):
    """The start of an ssh command that uses a connection which is already logged in."""
    address, server = host.link.ipv4, SSHServer(host)
    with (server.folder / "sshd_config").open("a") as settings:
        settings.write(f"\nListenAddress {address}:22\n")
    server.process.signal(signal.SIGHUP)
    server.process.wait_for_output(f"Server listening on {address}")
    shared = server.folder / "master"
    ssh = server.client(HostKeyAlias=host.name, Ciphers="aes128-gcm@openssh.com", ControlPath=shared)
    arena.alice.spawn(*ssh, "-MN", address)
    wait_until(shared.exists, "ssh has logged in")
    return ssh


def ssh_to_bob(arena):
    return ssh_to(arena, arena.bob)


def scp_command(source, arena, landing):
    """With its older protocol, which is faster than SFTP."""
    options = ssh_to_bob(arena)[1:]
    return ["scp", "-S", shutil.which("ssh"), *options, "-Oqp", source, f"{arena.bob.link.ipv4}:{landing}/"]


def scp(source, arena):
    landing = arena.new_folder()
    return copier(arena.alice, scp_command(source, arena, landing), source, landing)


def rsync(source, arena, then_sync=False):
    ssh, landing, address = ssh_to_bob(arena), arena.new_folder(), arena.bob.link.ipv4
    command = ["rsync", "-rtW", "--rsh", shlex.join(ssh), str(source), f"{address}:{landing}/"]
    if then_sync:
        sync = [*ssh, address, "sync", "--file-system", str(landing)]
        command = ["sh", "-c", f"{shlex.join(command)} && {shlex.join(sync)}"]
    return copier(arena.alice, command, source, landing)


def local_copy(source, arena):
    """The ceiling for anything that must write the file."""
    landing = arena.new_folder()
    return copier(arena.alice, ["cp", "--reflink=never", source, landing], source, landing)


def syncthing(source, arena):
    """From the order to scan, until the copy has its name."""
    alice, bob = agents.start_syncthing_pair(arena)
    numbers = count()

    def run():
        name = f"file{next(numbers)}"
        shared, copy = alice.folder / name, bob.folder / name
        shared.hardlink_to(source)
        began = time.perf_counter()
        alice.scan()
        wait_until(copy.exists, "Syncthing has made the copy", SYNCTHING_PATIENCE)
        seconds = time.perf_counter() - began
        check(copy, source)
        # Otherwise the next run would take its blocks from this copy.
        shared.unlink()
        alice.scan()
        wait_until(lambda: not copy.exists(), "Syncthing has removed the copy")
        return seconds

    return run


def file_times(arguments, tools, on_disk=False):
    with Arena(on_disk) as arena:
        source = write_noise(arena.store / "file", arguments.mib)
        return arena.race(arguments, {name: partial(tool, source) for name, tool in tools.items()})


def rates(arguments, times):
    """Each tool's MB/s."""
    return each(times, lambda seconds: arguments.mib * MIB / 1e6 / seconds)


def size(arguments):
    return f"{arguments.mib} MiB" if arguments.mib % 1024 else f"{arguments.mib // 1024} GiB"


def file(arguments):
    others = {"scp": scp, "rsync": rsync, "Syncthing": syncthing}
    times = file_times(arguments, {"peerd": send_file, **others, "cp (no network)": local_copy})
    busy = each({tool: runs for tool, runs in times.items() if tool != "Syncthing"}, lambda run: run.busy)
    work = f"One {size(arguments)} file"
    return [
        Row(work, "MB/s", rates(arguments, times), list(others), factor=1.24, caption=work),
        Row("Processor time for that, on both hosts", "s", busy, ["scp"], factor=1.5),
    ]


def file_on_disk(arguments):
    others = {
        "rsync (no sync)": rsync,
        "rsync and sync": partial(rsync, then_sync=True),
        "Syncthing": syncthing,
    }
    samples = rates(arguments, file_times(arguments, {"peerd": send_file, **others}, on_disk=True))
    return [Row(f"On disk: one {size(arguments)} file", "MB/s", samples, list(others))]


def folder_times(arguments, others, on_disk=False):
    with Arena(on_disk) as arena:
        source = write_small_files(arena.new_folder(), arguments.files)
        tools = {name: partial(tool, source) for name, tool in {"peerd": send_file, **others}.items()}
        return each(arena.race(arguments, tools), lambda seconds: 1e3 * seconds)


def folder(arguments):
    times, work = folder_times(arguments, {"rsync": rsync}), f"{arguments.files:,} files of 4 KiB"
    return [Row(work, "ms", times, ["rsync"], factor=1.5, caption=work)]


def folder_on_disk(arguments):
    others = {"rsync (no sync)": rsync, "rsync and sync": partial(rsync, then_sync=True)}
    times = folder_times(arguments, others, on_disk=True)
    return [Row(f"On disk: {arguments.files:,} files of 4 KiB", "ms", times, list(others))]


def streamer(source, arena, listen, send):
    """From one command's standard input to another's standard output, both of them files."""
    copy = arena.new_folder() / "copy"

    def run():
        with source.open("rb") as reading, copy.open("wb") as writing:
            listener = listen(stdout=writing)
            seconds = timed(lambda: send(stdin=reading), listener)
        check_and_remove(copy, source)
        return seconds

    return run


def peerctl_stream(source, arena):
    alice, bob = arena.peerd_pair()
    send = partial(alice.spawn_peerctl, "stream", "bob", "bench")
    return streamer(source, arena, partial(listening, bob, "listen", "bench"), send)


def socat(source, arena):
    key, certificate = arena.certificate()
    command, environment = ["socat", "-u", f"-b{SOCAT_BUFFER}"], arena.fast_openssl()
    keys = f"key={key},cert={certificate},cafile={certificate}"

    def listen(stdout):
        address = f"OPENSSL-LISTEN:{SOCAT_PORT},reuseaddr,{keys}"
        listener = arena.bob.spawn(*command, address, "STDOUT", env=environment, stdout=stdout)
        wait_listening(arena.bob, SOCAT_PORT)
        return listener

    def send(stdin):
        address = f"OPENSSL:{arena.bob.link.ipv4}:{SOCAT_PORT},{keys}"
        return arena.alice.spawn(*command, "STDIN", address, env=environment, stdin=stdin)

    return streamer(source, arena, listen, send)


def iperf(source, arena):
    """The ceiling: as many bytes, with no encryption and no file."""
    arena.bob.spawn("iperf3", "--server", "--port", IPERF_PORT)
    total = source.stat().st_size

    def run():
        wait_listening(arena.bob, IPERF_PORT)
        command = [
            "iperf3",
            "--client",
            arena.bob.link.ipv4,
            "--port",
            IPERF_PORT,
            "--bytes",
            total,
            "--json",
        ]
        end = json.loads(arena.alice.run(*command).out)["end"]
        assert end["sum_sent"]["bytes"] >= total, end
        return 8 * total / end["sum_received"]["bits_per_second"]

    return run


def stream(arguments):
    tools = {"peerd": peerctl_stream, "socat": socat, "iperf3 (no TLS)": iperf}
    samples = rates(arguments, file_times(arguments, tools))
    work = f"A {size(arguments)} stream"
    return [Row(work, "MB/s", samples, ["socat"], factor=1, caption=work)]
