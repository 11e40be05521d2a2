"""Usage: zenoh_topics.py KEY CERTIFICATE COUNT subscribe ADDRESS | publish ADDRESS...

A Zenoh peer over TLS. The publisher sends probes until a line comes on its input, prints the time, and
publishes COUNT messages. A subscriber prints `ready` at its first probe, and the time when it has all.
"""

import json
import os
import select
import sys
import threading
import time

import zenoh

key, certificate, count, role, *addresses = sys.argv[1:]
bodies = [b"%0100d" % number for number in range(int(count))]
endpoints = [f"tls/{address}:7447" for address in addresses]
config = zenoh.Config()
for name, value in {
    "mode": "peer",
    "listen/endpoints": endpoints if role == "subscribe" else [],
    "connect/endpoints": endpoints if role == "publish" else [],
    "scouting/multicast/enabled": False,
    "scouting/gossip/enabled": False,
    # The hosts share /dev/shm, through which bodies would go round the network.
    "transport/shared_memory/enabled": False,
    "transport/link/tx/queue/congestion_control/block/wait_before_close": 300 * 10**6,
    "transport/link/tls/root_ca_certificate": certificate,
    "transport/link/tls/listen_certificate": certificate,
    "transport/link/tls/listen_private_key": key,
}.items():
    config.insert_json5(name, json.dumps(value))
session = zenoh.open(config)


def publish():
    options = {"congestion_control": zenoh.CongestionControl.BLOCK, "reliability": zenoh.Reliability.RELIABLE}
    puts = [session.declare_publisher(f"sensors/{number}/temp", **options).put for number in range(100)]
    while not select.select([sys.stdin], [], [], 0.05)[0]:
        session.put("probe", b"")
    print(time.monotonic())
    for number, body in enumerate(bodies):
        puts[number % 100](body)
    threading.Event().wait()


def subscribe():
    samples, is_ready, is_done = [], threading.Event(), threading.Event()

    def keep(sample):
        samples.append(sample.payload.to_bytes())
        if len(samples) == len(bodies):
            is_done.set()

    session.declare_subscriber("sensors/*/temp", zenoh.handlers.Callback(keep, indirect=False))
    session.declare_subscriber("probe", zenoh.handlers.Callback(lambda _: is_ready.set(), indirect=False))
    is_ready.wait()
    print("ready")
    is_done.wait()
    print(time.monotonic())
    os._exit(0 if samples == bodies else 1)


publish() if role == "publish" else subscribe()
