"""Meeting a peer, noticing that it has gone, and idling beside it. Each run has a new arena."""

import random
import time
from functools import partial
from pathlib import Path

import agents
from arena import Arena, chosen, each, split_off, take_turns
from report import Row

IDLE_SECONDS = 3
# A responder repeats no record within a second (RFC 6762 §6), so a start sooner than this would be
# measured against the first daemon's own announcements.
QUIET_SECONDS = 2.5


def in_new_arena(measure, on_disk=False):
    def run():
        # Serf's discovery crashes on a host without IPv6.
        with Arena(on_disk, ipv6=True) as arena:
            return measure(arena)

    return run


def seconds_between(act, notice):
    began = time.perf_counter()
    act()
    notice()
    return time.perf_counter() - began


def start_peerd(arena):
    events = arena.peerd(arena.alice).subscribe()
    bob = arena.peerd(arena.bob, start=False)
    time.sleep(QUIET_SECONDS)
    seconds = seconds_between(
        bob.launch, lambda: events.next_event("peer.state", name="bob", state="connected")
    )
    bob.wait_ready()
    return seconds


def start_serf(arena):
    """It finds the other node by multicast DNS, as peerd does."""
    for host in [arena.alice, arena.bob]:
        host.ip(f"route add 224.0.0.0/4 dev {host.link.interface}")
    flags = ["-discover=bench", f"-iface={arena.alice.link.interface}"]
    alice = agents.start_first_serf(arena, *flags)
    time.sleep(QUIET_SECONDS)
    launch = partial(agents.start_serf, arena.bob, *flags)
    return seconds_between(launch, lambda: alice.wait_for("EventMemberJoin: bob"))


def start_serf_by_address(arena):
    alice = agents.start_first_serf(arena)
    launch = partial(agents.start_serf, arena.bob, f"-join={arena.alice.link.ipv4}")
    return seconds_between(launch, lambda: alice.wait_for("EventMemberJoin: bob"))


def start_syncthing(arena):
    alice, bob = agents.first_syncthing_of_two(arena)
    return seconds_between(bob.launch, lambda: alice.log.wait_for(agents.SYNCTHING_CONNECTED))


def start(arguments):
    tools = {
        "peerd": in_new_arena(start_peerd),
        "peerd on disk": in_new_arena(start_peerd, on_disk=True),
        "Serf": in_new_arena(start_serf),
        "Serf (by address)": in_new_arena(start_serf_by_address),
        "Syncthing": in_new_arena(start_syncthing),
    }
    times = each(take_turns(arguments, tools), lambda seconds: 1e3 * seconds)
    on_disk = split_off(times, "peerd on disk")
    return [
        Row(
            "Second node started, to connected", "ms", times, ["Serf"], factor=1, caption="Start to connected"
        ),
        Row("The same, with peerd's state on disk", "ms", on_disk, ["Serf"]),
    ]


def cut_and_wait(arena, notice):
    # The cut must not always fall at the same point between two heartbeats.
    time.sleep(random.uniform(0.5, 2.5))
    return seconds_between(arena.bob.link.cut, notice)


def cut_peerd(arena):
    events = arena.peerd_pair()[0].subscribe()
    events.next_event("peer.state", name="bob", state="connected")

    def notice():
        while events.next_event("peer.state", name="bob")["peer"]["state"] == "connected":
            pass

    return cut_and_wait(arena, notice)


def cut_serf(arena):
    alice, _ = agents.start_serf_pair(arena)
    return cut_and_wait(arena, lambda: alice.wait_for("EventMemberFailed: bob"))


def cut(arguments):
    times = take_turns(arguments, {"peerd": in_new_arena(cut_peerd), "Serf": in_new_arena(cut_serf)})
    return [Row("A silent cut, to its report", "s", times, ["Serf"], factor=1, caption="Noticing a cut")]


def megabytes(processes, key):
    """The largest figure of that name among the processes."""

    def kibibytes(process):
        lines = Path(f"/proc/{process.pid}/status").read_text().splitlines()
        return int(dict(line.split(":", 1) for line in lines)[key].split()[0])

    return max(map(kibibytes, processes)) * 1024 / 1e6


def memory(arguments):
    tools = {
        "peerd": lambda arena: [daemon.process for daemon in arena.peerd_pair()],
        "Serf": lambda arena: [serf.process for serf in agents.start_serf_pair(arena)],
        "Syncthing": lambda arena: [device.log.process for device in agents.start_syncthing_pair(arena)],
    }
    tools = chosen(arguments, tools)
    resident, private = ({name: [] for name in tools} for _ in range(2))
    for _ in range(arguments.runs):
        with Arena() as arena:
            pairs = {name: start_pair(arena) for name, start_pair in tools.items()}
            time.sleep(IDLE_SECONDS)
            for name, processes in pairs.items():
                resident[name].append(megabytes(processes, "VmRSS"))
                private[name].append(megabytes(processes, "RssAnon"))
    return [
        Row("Idle with one peer, resident", "MB", resident, limit=19, caption="Idle memory"),
        Row("Idle with one peer, private", "MB", private, limit=2.3),
    ]
