"""Publishing from a Python program, each library by its fastest call, to a subscriber on another host."""

import threading
from pathlib import Path

import brokers
from arena import Arena, each, split_off
from bad_links.contenders import LIBRARIES_PYTHON
from report import Row

from harness import sandbox

COUNT = 100_000


def publisher(arena, library, place, subscribe):
    def run():
        with subscribe() as subscriber:
            seen = []

            def read():
                total = 0
                while total < 100 * COUNT and (data := subscriber.recv(1 << 20)):
                    total += data.count(b"x")
                seen.append(total)

            reader = threading.Thread(target=read)
            reader.start()
            program = Path(__file__).with_name("python_publisher.py")
            environment = {"PYTHONPATH": str(sandbox.PROJECT / "clients/python")}
            output = arena.alice.run(
                LIBRARIES_PYTHON, program, library, COUNT, place, env=environment, timeout=120
            ).out
            reader.join()
            assert seen and seen[0] >= 100 * COUNT, f"{library} lost messages"
            return float(output)

    return run


def python(arguments):
    def peerd(library, arena):
        alice, bob = pair

        def subscribe():
            connection = brokers.control_connection(bob, "event.subscribe", types="message", topics="bench")
            alice.call("peer.ping", peer="bob")
            return connection

        return publisher(arena, library, alice.socket, subscribe)

    def paho(arena):
        brokers.start_mosquitto_bridge(arena)
        return publisher(
            arena, "paho", brokers.MQTT_PORT, lambda: brokers.mqtt_client(arena.bob, subscribe=True)
        )

    def nats(arena):
        brokers.start_nats_cluster(arena)

        def subscribe():
            subscriber = brokers.nats_client(arena.bob, b"bench")
            with brokers.nats_client(arena.alice) as sender:
                brokers.wait_for_nats_route(sender, b"bench", subscriber)
            return subscriber

        return publisher(arena, "nats", brokers.NATS_PORT, subscribe)

    with Arena() as arena:
        pair = arena.peerd_pair()
        tools = {
            "peerd": lambda arena: peerd("peerd", arena),
            "peerd asyncio": lambda arena: peerd("async_peerd", arena),
        }
        rates = each(
            arena.race(arguments, {**tools, "paho-mqtt": paho, "nats-py": nats}),
            lambda seconds: COUNT / seconds,
        )
    with_asyncio = split_off(rates, "peerd asyncio")
    return [
        Row("Published from Python, blocking", "a second", rates, ["paho-mqtt", "nats-py"], factor=1),
        Row(
            "Published from Python, with asyncio",
            "a second",
            with_asyncio,
            ["paho-mqtt", "nats-py"],
            factor=1,
        ),
    ]
