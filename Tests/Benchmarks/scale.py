"""The `scale` part of the benchmark: meshes of many daemons on one machine."""

import random
import statistics
import time
from contextlib import ExitStack

from fleet import Fleet

from harness import Lab
from harness.capture import Capture

MESH_DAEMONS = 64
MESH_RUNS = 5
IDLE_PEERS = [128, 32, 8, 1]
# The last of a daemon's announcements goes 15 s after its start.
SETTLE_SECONDS = 17
# Discovery refreshes its records this often, so a shorter time would miss that work.
IDLE_SECONDS = 100
CROWD_DAEMONS = 240
SEED = 1


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def table(*titles):
    print()
    row(*titles)
    row(*["---"] * len(titles))


def target(work, result, goal, is_met):
    row(work, result, goal, "yes" if is_met else "**no**")


def spread(samples, unit, digits=1):
    median, low, high = (f"{pick(samples):,.{digits}f}" for pick in [statistics.median, min, max])
    return f"{median}{unit} ({low} to {high})"


def measure_mesh(count=MESH_DAEMONS, runs=MESH_RUNS):
    times, dials = [], []
    for _ in range(runs):
        with Lab() as lab:
            fleet = Fleet(lab, count)
            fleet.launch()
            times.append(fleet.seconds_until_all("connected"))
            dials.append(fleet.connections_dialled() / (count * (count - 1) / 2))
    result = f"{spread(times, ' s')}, with {statistics.median(dials):.2f} dials a pair"
    target(f"{count} daemons started together, to a full mesh", result, "10 s", max(times) <= 10)


class IdleMesh:
    """A full mesh in which each daemon has `peers` peers."""

    def __init__(self, lab, peers):
        self.peers = peers
        self.fleet = Fleet(lab, peers + 1)
        self._listener = lab.host("listener")
        self.fleet.launch()
        self.seconds_to_form = self.fleet.seconds_until_all("connected")
        self._events = [daemon.subscribe() for daemon in self.fleet.daemons]

    def begin(self, stack):
        self._capture = stack.enter_context(Capture(self._listener.link))
        self._files, self._packets = self.fleet.files(), self.fleet.packets_sent()
        self._cpu, self._start = self.fleet.cpu_seconds(), time.perf_counter()

    def end(self):
        cpu, seconds = self.fleet.cpu_seconds(), time.perf_counter() - self._start
        self.percent = [100 * (now - then) / seconds for now, then in zip(cpu, self._cpu, strict=True)]
        multicast = [packet for packet in self._capture.packets("udp") if packet.destination_port == 5353]
        assert multicast, "no record was refreshed, or the capture is deaf"
        self.multicast_a_minute = 60 * len(multicast) / seconds
        self.sent_a_second = (self.fleet.packets_sent() - self._packets) / seconds
        self.files_written = len({name for name, _ in self.fleet.files().items() ^ self._files.items()})
        memory = zip(*(daemon.memory() for daemon in self.fleet.daemons), strict=True)
        self.resident, self.private = map(statistics.median, memory)

    def disconnections(self):
        self.fleet.check_all("connected")
        states = [e["peer"]["state"] for events in self._events for e in events.events_so_far("peer.state")]
        assert states.count("connected") >= self.peers * (self.peers + 1), "a subscription missed events"
        return len(states) - states.count("connected")

    def send_to_all(self):
        """How many have the message, and how long the command took."""
        sender, *others = self.fleet.daemons
        start = time.perf_counter()
        sender.peerctl("send", "--all", "to everyone")
        elapsed = time.perf_counter() - start
        return sum(other.bodies() == [b"to everyone"] for other in others), elapsed


def measure_idle(sizes=IDLE_PEERS):
    """The meshes idle at the same time, each on its own LAN. Returns them, smallest first."""
    with ExitStack() as labs:
        meshes = [IdleMesh(labs.enter_context(Lab()), peers) for peers in sizes]
        time.sleep(SETTLE_SECONDS)
        with ExitStack() as captures:
            for mesh in meshes:
                mesh.begin(captures)
            time.sleep(IDLE_SECONDS)
            for mesh in meshes:
                mesh.end()
        largest, *_, small, pair = meshes
        drops = largest.disconnections()
        reached, seconds = largest.send_to_all()

    work = f"{largest.peers + 1} daemons hold a full mesh for {SETTLE_SECONDS + IDLE_SECONDS} s"
    target(work, f"{drops} disconnections", "None in 60 s", drops == 0)
    result = f"{reached} of {largest.peers} reached, in {seconds * 1e3:.0f} ms"
    target("`peerctl send --all` in that mesh", result, "Every one", reached == largest.peers)
    work = f"Idle with {small.peers} peers"
    target(f"{work}: CPU", spread(small.percent, "% of a core", 3), "Under 0.1%", max(small.percent) < 0.1)
    target(f"{work}: files written", small.files_written, "None", small.files_written == 0)
    rate = largest.sent_a_second
    target(
        f"Idle with {largest.peers} peers: packets from one host", f"{rate:.0f} a second", "70", rate <= 70
    )
    each = (largest.resident - pair.resident) / (largest.peers - pair.peers)
    work = f"Each further peer, from {pair.peers} to {largest.peers}"
    target(work, f"{each / 1e3:.0f} kB resident", "Under 100 kB", each < 100e3)
    return meshes[::-1]


def measure_crowd(count=CROWD_DAEMONS):
    with Lab() as lab:
        fleet = Fleet(lab, count, auto_connect="no")
        fleet.launch()
        seconds = fleet.seconds_until_all("nearby")
        assert fleet.connections_dialled() == 0, "a daemon connected by itself"
        work = f"{count} daemons with `AutoConnect=no`"
        target(f"{work} list each other", f"After {seconds:.1f} s", "All", True)

        # A ring in a seeded order, so that each daemon sends once and receives once.
        ring = random.Random(SEED).sample(fleet.daemons, count)
        pairs = list(zip(ring, ring[1:] + ring[:1], strict=True))
        times = []
        for sender, receiver in pairs:
            start = time.perf_counter()
            sender.call("message.send", to=receiver.name, body=sender.name)
            times.append(1e3 * (time.perf_counter() - start))
        arrived = sum(receiver.bodies() == [sender.name.encode()] for sender, receiver in pairs)
        fleet.check_all("nearby")
    result = f"{arrived} of {count} arrived, each in {spread(times, ' ms', 0)}"
    target(f"Sends among them, in a seeded sample of {count} pairs", result, "All", arrived == count)


def print_costs(meshes):
    table(
        "Peers",
        "Mesh formed in",
        "Resident",
        "Private",
        "Idle CPU, of a core",
        "Multicast packets a minute, on the LAN",
        "Packets a second, from one host",
    )
    for mesh in meshes:
        row(
            mesh.peers,
            f"{mesh.seconds_to_form:.2f} s",
            f"{mesh.resident / 1e6:.1f} MB",
            f"{mesh.private / 1e6:.1f} MB",
            f"{statistics.median(mesh.percent):.3f}%",
            f"{mesh.multicast_a_minute:.0f}",
            f"{mesh.sent_a_second:.1f}",
        )


def run(_arguments):
    """Prints a Markdown section. Call it inside the harness's sandbox."""
    print("\n## Scale")
    table("Work", "Result: median (range)", "Target", "Met")
    measure_mesh()
    meshes = measure_idle()
    measure_crowd()
    print_costs(meshes)
