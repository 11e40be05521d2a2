"""Shares: a first copy, changes, and many mirrors at once. Every copy is compared with its source."""

import os
import secrets
import shlex
import shutil
import time
from functools import partial
from random import Random

import agents
import releases
from arena import Arena, chosen, each, take_turns
from fleet import fill_neighbour_tables
from report import Row
from transfers import check, ssh_to, ssh_to_bob, timed, write_noise

from harness.bad_link import BadLink
from harness.messaging import MIB
from harness.trees import arrivals

PATIENCE = 1800
MACHINES = 30
# The crowded link carries 20 Mbit/s, so its folder is this much smaller.
CROWDED_SCALE = 64


def wire_bytes(host):
    with open(f"/proc/{host.pid}/net/dev") as lines:
        [counters] = (line.split() for line in lines if line.split()[0] == "eth0:")
    return int(counters[1]) + int(counters[9])


def peerd(source, arena):
    """Each tool gives its copy, and a function that brings that up to date."""
    alice, bob = arena.peerd_pair()
    copy = arena.new_folder() / "copy"
    bob.spawn_peerctl("mirror", "bench", copy, "--follow")
    return copy, lambda: timed(lambda: alice.spawn_peerctl("share", "bench", source, "--wait", "--to=bob"))


def rsync(source, arena):
    copy = arena.new_folder()
    command = ["rsync", "-rt", "--delete", "--rsh", shlex.join(ssh_to_bob(arena)), f"{source}/"]
    return copy, lambda: timed(lambda: arena.alice.spawn(*command, f"{arena.bob.link.ipv4}:{copy}/"))


def syncthing(source, arena):
    alice, bob = agents.start_syncthing_pair(arena)
    arena.alice.run("mount", "--no-mtab", "--bind", source, alice.folder)
    return bob.folder, partial(agents.seconds_to_synchronize, alice, [bob], PATIENCE)


def make_folder(arena, files, size):
    folder = arena.new_folder()
    for inner in [".stfolder", "media"]:
        (folder / inner).mkdir()
    for number in range(files):
        with (folder / f"media/{number}").open("wb") as file:
            for start in range(0, size, MIB):
                file.write(os.urandom(min(MIB, size - start)))
    return folder


def change_some(source):
    for path in sorted((source / "media").iterdir())[99::100]:
        path.write_bytes(os.urandom(path.stat().st_size))


def insert(source):
    path = source / "media/0"
    with path.open("rb") as old, path.with_name("new").open("wb") as new:
        new.write(os.urandom(1000))
        shutil.copyfileobj(old, new)
    path.with_name("new").replace(path)


def rename(source):
    (source / "media").rename(source / "renamed")


def follow(tool, profile, files, size, changes):
    """For the first copy and each change: the seconds, and the folder's percentage on the wire."""
    with Arena(plugged=profile is None) as arena:
        link = profile and BadLink(arena, arena.alice, arena.bob, profile, warm_up=True)
        source = make_folder(arena, files, size)
        copy, update = tool(source, arena)
        if link:
            link.start_faults()
        results = []
        for change in [lambda _: None, *changes]:
            # rsync goes by whole seconds.
            time.sleep(1)
            change(source)
            before = wire_bytes(arena.alice)
            results.append((update(), 100 * (wire_bytes(arena.alice) - before) / (files * size)))
            check(copy, source)
        return results


def rows(arguments, profile, mib, files):
    tools = {"peerd": peerd, "rsync": rsync, "Syncthing": syncthing}

    def race(*shape):
        return take_turns(
            arguments, {name: partial(follow, tool, profile, *shape) for name, tool in tools.items()}
        )

    many, one = race(files, 2 * mib * MIB // files, [change_some, rename]), race(1, mib * MIB, [insert])
    place = f", {profile}" if profile else ""
    result = []
    for work, samples, step, factor, limit in [
        (f"A first copy of {2 * mib:,} MiB in {files:,} files", many, 0, 1, None),
        ("1% of those changed", many, 1, 1, 2),
        ("Their folder renamed", many, 2, None, 0.1),
        (f"1 kB put at the start of a file of {mib:,} MiB", one, 1, 1, 2),
    ]:
        result.append(
            Row(work + place, "s", each(samples, lambda run, step=step: run[step][0]), ["rsync"], factor)
        )
        if limit:
            result.append(
                Row(
                    "On the wire for that",
                    "% of the folder",
                    each(samples, lambda run, step=step: run[step][1]),
                    limit=limit,
                )
            )
    return result


def share(arguments):
    return rows(arguments, None, arguments.mib, files=2000)


def share_crowded(arguments):
    return rows(arguments, "crowded", max(1, arguments.mib // CROWDED_SCALE), files=100)


def swarm_peerd(arena, source, hosts):
    key = arena.write(secrets.token_hex(32))
    office, *kiosks = (arena.peerd(host, mesh_key_file=key, group="all") for host in [arena.alice, *hosts])
    copies = [arena.new_folder() / "copy" for _ in kiosks]
    for kiosk, copy in zip(kiosks, copies, strict=True):
        kiosk.wait_connected(office, *(other for other in kiosks if other is not kiosk))
        kiosk.spawn_peerctl("mirror", "bench", copy, "--follow")
    return copies, lambda: timed(lambda: office.spawn_peerctl("share", "bench", source, "--wait", "--all"))


def swarm_rsync(arena, source, hosts):
    """To all at once."""
    copies = [arena.new_folder() for _ in hosts]
    commands = [
        ["rsync", "-rtW", "--rsh", shlex.join(ssh_to(arena, host)), f"{source}/", f"{host.link.ipv4}:{copy}/"]
        for host, copy in zip(hosts, copies, strict=True)
    ]

    def run():
        began = time.perf_counter()
        for process in [arena.alice.spawn(*command) for command in commands]:
            process.finish(timeout=PATIENCE)
        return time.perf_counter() - began

    return copies, run


def swarm_syncthing(arena, source, hosts):
    office, *kiosks = agents.start_syncthing_mesh(arena, [arena.alice, *hosts])
    arena.alice.run("mount", "--no-mtab", "--bind", source, office.folder)
    return [each.folder for each in kiosks], partial(agents.seconds_to_synchronize, office, kiosks, PATIENCE)


def swarm_once(tool, megabytes):
    with Arena() as arena:
        hosts = [arena.bob, *(arena.host(f"kiosk{number}", ipv6=False) for number in range(MACHINES - 1))]
        fill_neighbour_tables(arena, [arena.alice, *hosts])
        for host in [arena.alice, *hosts]:
            host.slow_down("100mbit", burst="128k")
        files = round(megabytes * 1e6 / MIB)
        source = make_folder(arena, files, MIB)
        copies, run = tool(arena, source, hosts)
        before = wire_bytes(arena.alice)
        seconds = run()
        sent = (wire_bytes(arena.alice) - before) / (files * MIB)
        for copy in copies:
            check(copy, source)
        return seconds, sent


def swarm(arguments):
    megabytes = arguments.swarm
    tools = {"peerd": swarm_peerd, "rsync": swarm_rsync, "Syncthing": swarm_syncthing}
    # Once each, since the others need eight minutes, and the ports' rate decides their time.
    samples = {name: [swarm_once(tool, megabytes)] for name, tool in chosen(arguments, tools).items()}
    times = each(samples, lambda run: run[0])
    work = f"{megabytes} MB to {MACHINES} machines, each at 100 Mbit/s"
    return [
        Row(work, "s", times, ["rsync"], factor=5),
        Row(
            "The same, beside Syncthing",
            "s",
            {name: runs for name, runs in times.items() if name != "rsync"},
            ["Syncthing"],
            factor=1,
        ),
        Row("On the publisher's wire for that", "copies", each(samples, lambda run: run[1]), limit=3),
    ]


def log_lines(size):
    random = Random(19)
    levels, parts = ["INFO"] * 8 + ["WARN", "DEBUG"], ["motor", "camera", "planner", "battery", "lidar"]
    text = bytearray()
    while len(text) < size:
        clock = len(text) // 90
        when = f"2026-03-02T09:{clock // 60000 % 60:02}:{clock // 1000 % 60:02}.{clock % 1000:03}Z"
        who = f"{random.choice(levels)} {random.choice(parts)}[{random.randrange(400, 408)}]"
        text += f"{when} {who}: step finished in {random.randrange(200)} ms with status ok\n".encode()
    return bytes(text)


def compression(arguments):
    """Beside the first release, which does not compress."""

    def once(binaries, profile, content):
        with Arena(plugged=profile is None) as arena:
            link = profile and BadLink(arena, arena.alice, arena.bob, profile, warm_up=True)
            alice, bob = arena.peerd_pair(binaries)
            source = arena.store / "file"
            content(source)
            if link:
                link.start_faults()
            seconds = timed(lambda: alice.spawn_peerctl("send-file", "bob", source))
            check(arrivals(bob, alice) / "file", source)
            return source.stat().st_size / 1e6 / seconds

    def race(profile, content):
        pairs = {"peerd": None, "Uncompressed": releases.FIRST_CHECKOUT / ".build/release"}
        return take_turns(
            arguments, {name: partial(once, each, profile, content) for name, each in pairs.items()}
        )

    log = race("crowded", lambda path: path.write_bytes(log_lines(16 * MIB)))
    noise = race(None, lambda path: write_noise(path, arguments.mib))
    return [
        Row("`send-file` of a text log, crowded", "MB/s", log, ["Uncompressed"], factor=3),
        Row("`send-file` of random bytes, clean", "MB/s", noise, ["Uncompressed"], factor=1),
    ]
