"""Usage: python_publisher.py LIBRARY COUNT PLACE

Publishes COUNT messages of 100 bytes with one Python library, and prints the seconds until its server has
them all.
"""

import asyncio
import sys
import time

BODY = b"x" * 100


def with_peerd(count, socket):
    import peerd

    with peerd.Client(socket) as mesh:
        mesh.id()
        began = time.perf_counter()
        for _ in range(count):
            mesh.post("bench", BODY)
        mesh.flush()
        return time.perf_counter() - began


async def with_async_peerd(count, socket):
    import peerd

    async with peerd.AsyncClient(socket) as mesh:
        await mesh.id()
        began = time.perf_counter()
        for _ in range(count):
            await mesh.post("bench", BODY)
        await mesh.flush()
        return time.perf_counter() - began


def with_paho(count, port):
    from paho.mqtt import client as mqtt

    client = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2)
    client.connect("127.0.0.1", int(port))
    client.loop_start()
    began = time.perf_counter()
    for _ in range(count):
        client.publish("bench", BODY)
    client.publish("flush", qos=1).wait_for_publish()
    return time.perf_counter() - began


async def with_nats(count, port):
    import nats

    client = await nats.connect(f"nats://127.0.0.1:{port}")
    began = time.perf_counter()
    for _ in range(count):
        await client.publish("bench", BODY)
    await client.flush()
    return time.perf_counter() - began


if __name__ == "__main__":
    outcome = globals()[f"with_{sys.argv[1]}"](int(sys.argv[2]), sys.argv[3])
    print(asyncio.run(outcome) if asyncio.iscoroutine(outcome) else outcome)
