"""One message from the command line, with the servers already connected."""

import shutil
import statistics
import subprocess
import time
from functools import partial
from itertools import count

import agents
import brokers
from arena import Arena, read_until, split_off
from load import numbered_bodies
from report import Row


def median_milliseconds(host, command, endings):
    """Runs `command` once with each of `endings` after it."""
    command, times = [shutil.which(command[0]), *command[1:]], []
    # The network is entered here, since `nsenter` would take as long as the command does.
    with host.network():
        for ending in endings:
            began = time.perf_counter()
            subprocess.run([*command, *ending], check=True, stdout=subprocess.DEVNULL, env={})
            times.append(1e3 * (time.perf_counter() - began))
    return statistics.median(times)


def peerd(bodies, arena):
    alice, bob = arena.peerd_pair()

    def run():
        last = bob.status()["inbox"]["last_seq"]
        command = ["peerctl", "--socket", alice.socket, "send", "bob"]
        median = median_milliseconds(arena.alice, command, [[body] for body in bodies])
        assert bob.bodies(after=last) == bodies, "not all arrived"
        return median

    return run


def serf(bodies, arena):
    _, bob = agents.start_serf_pair(arena)
    numbers = count()

    def run():
        names = [f"event{next(numbers)}." for _ in bodies]
        command = ["serf", "event", "-coalesce=false"]
        median = median_milliseconds(arena.alice, command, zip(names, bodies, strict=True))
        # Gossip keeps no order.
        arrived = {bob.next_line_after("Received event: user-event: ") for _ in names}
        assert arrived == set(names), "not all arrived"
        return median

    return run


def mosquitto(bodies, arena):
    brokers.start_mosquitto_bridge(arena)

    def run():
        with brokers.mqtt_client(arena.bob, subscribe=True) as subscriber:
            command = ["mosquitto_pub", "-h", "127.0.0.1", "--nodelay", "-q", "1", "-t", brokers.TOPIC, "-m"]
            median = median_milliseconds(arena.alice, command, [[body] for body in bodies])
            arrived = read_until(subscriber, bodies[-1])
        assert all(body in arrived for body in bodies), "not all arrived"
        return median

    return run


def send(arguments):
    bodies = numbered_bodies(arguments.sends)
    with Arena() as arena, Arena(on_disk=True) as disk:
        tools = {
            "peerd": partial(peerd, bodies),
            "peerd on disk": lambda _: peerd(bodies, disk),
            "serf event": partial(serf, bodies),
            "mosquitto_pub": partial(mosquitto, bodies),
        }
        times = arena.race(arguments, tools)
    on_disk, rivals = split_off(times, "peerd on disk"), ["serf event", "mosquitto_pub"]
    return [
        Row("One send from the command line", "ms", times, rivals, factor=1, caption="One send from a shell"),
        Row("The same, synced to the other peerd's disk", "ms", on_disk, rivals),
    ]
