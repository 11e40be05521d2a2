"""Values: the time from a `set` to its event elsewhere, catching up, and what a change costs a mesh."""

import json
import secrets
import select
import statistics
import time
from functools import cache, partial

import brokers
from arena import Arena, read_until, split_off
from brokers import control_connection, mqtt_client
from fleet import Fleet
from load import numbered_body
from report import Row

from harness import Lab, wait_until
from harness.values import counted, interface_bytes, keyed, listed, put_all

WARM_UP, CHANGES = 20, 300
VALUES = 10_000
MESH, MESH_BODY_BYTES = 64, 16 << 10
IDLE_SECONDS = 5


def median_delay(sender, subscriber, encode, reply_end):
    """Of one change at a time, in microseconds."""
    delays = []
    for number in range(WARM_UP + CHANGES):
        data, body = encode(number), numbered_body(number)
        began = time.perf_counter()
        sender.sendall(data)
        read_until(subscriber, body)
        delays.append(time.perf_counter() - began)
        read_until(sender, reply_end(number))
    return 1e6 * statistics.median(delays[WARM_UP:])


def set_line(number, body, **params):
    params = {"key": "config", "body": body.decode(), **params}
    return json.dumps({"id": number, "method": "value.set", "params": params}).encode() + b"\n"


def peerd(is_held, pair, arena):
    alice, bob = pair(arena)

    def run():
        with control_connection(alice) as sender, control_connection(bob) as subscriber:
            subscriber.sendall(b'{"method":"event.subscribe","params":{"types":"value"}}\n')
            return median_delay(
                sender, subscriber, lambda n: set_line(n, numbered_body(n), held=is_held), lambda _: b"\n"
            )

    return run


def mosquitto(arena):
    brokers.start_mosquitto_bridge(arena)

    def run():
        with mqtt_client(arena.alice) as sender, mqtt_client(arena.bob, subscribe=True) as subscriber:
            return median_delay(
                sender,
                subscriber,
                lambda n: brokers.mqtt_publish(n, numbered_body(n), retain=True),
                brokers.mqtt_acknowledgement,
            )

    return run


def delays(arguments, on_disk):
    pair = cache(Arena.peerd_pair)
    tools = {
        "peerd": partial(peerd, False, pair),
        "peerd held": partial(peerd, True, pair),
        "Mosquitto": mosquitto,
    }
    with Arena(on_disk) as arena:
        return arena.race(arguments, tools)


def change(arguments):
    lasting, on_disk = delays(arguments, on_disk=False), delays(arguments, on_disk=True)
    held = split_off(lasting, "peerd held")
    del on_disk["peerd held"]
    return [
        Row("`set`, to its event on another host, median", "µs", lasting, ["Mosquitto"], factor=1),
        Row("The same, for a held value", "µs", held, ["Mosquitto"]),
        Row("On disk: `set`, which only peerd syncs, on both hosts", "µs", on_disk, ["Mosquitto"]),
    ]


def link_bytes(daemon):
    return counted(daemon, "link_sent_bytes") + counted(daemon, "link_received_bytes")


def catch_up_once(lab):
    """From a peer that only passes the values on, so that their signatures must be checked."""
    writer, giver = keyed(lab, "writer", "giver")
    put_all(writer, {f"key/{number}": numbered_body(number).decode() for number in range(VALUES)})
    wait_until(lambda: counted(giver, "values{") == VALUES, "the giver has them")
    writer.stop()
    newcomer = lab.daemon("newcomer", start=False, mesh_key_file=giver.settings["mesh_key_file"])
    began = time.perf_counter()
    newcomer.start()
    wait_until(lambda: counted(newcomer, "values{") == VALUES, "the newcomer has them")
    milliseconds = 1000 * (time.perf_counter() - began)
    assert len({each["body"] for each in listed(newcomer)}) == VALUES

    newcomer.restart()
    newcomer.wait_connected(giver)
    time.sleep(1)
    meeting = link_bytes(newcomer)
    time.sleep(IDLE_SECONDS)
    return milliseconds, meeting, link_bytes(newcomer) - meeting


def catch_up(arguments):
    samples = []
    for _ in range(arguments.runs):
        with Lab() as lab:
            samples.append(catch_up_once(lab))
    times, meetings, idle = ({"peerd": list(column)} for column in zip(*samples, strict=True))
    return [
        Row("A new peer, from its start until it has 10,000 values", "ms", times, limit=1000),
        Row(
            "Meeting again with those unchanged, both ways and with the TLS handshake",
            "bytes",
            meetings,
            limit=4000,
        ),
        Row(f"The next {IDLE_SECONDS} s of that session", "bytes", idle),
    ]


def spread_once(fleet, number):
    writer = fleet.daemons[number % MESH]
    others = [daemon for daemon in fleet.daemons if daemon is not writer]
    subscribers = [
        control_connection(daemon, "event.subscribe", types="value", topics=f"k{number}") for daemon in others
    ]
    line = set_line(1, b"x" * (MESH_BODY_BYTES - 1) + b"~", key=f"k{number}")
    before = sum(interface_bytes(daemon)[1] for daemon in fleet.daemons)
    with control_connection(writer) as sender:
        began, waiting = time.perf_counter(), set(subscribers)
        sender.sendall(line)
        while waiting:
            ready = select.select(waiting, [], [], 20)[0]
            assert ready, f"{len(waiting)} peers never got the value"
            waiting -= {connection for connection in ready if b"~" in connection.recv(1 << 16)}
        milliseconds = 1000 * (time.perf_counter() - began)
    # Whatever the change sets off later counts too, and so does a second of heartbeats.
    time.sleep(1)
    sent = sum(interface_bytes(daemon)[1] for daemon in fleet.daemons) - before
    for connection in subscribers:
        connection.close()
    return milliseconds, sent / MESH_BODY_BYTES / len(others)


def spread(arguments):
    with Lab() as lab:
        key = lab.directory / "mesh.key"
        key.write_text(secrets.token_hex(32))
        fleet = Fleet(lab, MESH, mesh_key_file=key)
        fleet.launch()
        fleet.seconds_until_all("connected")
        time.sleep(3)
        samples = [spread_once(fleet, number) for number in range(arguments.runs)]
    times, copies = ({"peerd": list(column)} for column in zip(*samples, strict=True))
    return [
        Row(f"A value of 16 KiB, until all of a mesh of {MESH} have it", "ms", times, limit=250),
        Row("All that the mesh sends meanwhile, for each peer", "copies", copies, limit=3),
    ]
