"""Pipelined 100-byte messages, from a client on one host to a subscriber on the other."""

import json
import re
from functools import cache, partial

import brokers
from arena import Arena, each, read_until, split_off
from brokers import TOPIC, control_connection, mqtt_client, nats_client, nats_publish
from load import Reader, numbered_bodies, pump
from report import Row


def peerd(bodies, delivery, replies, pair, arena):
    alice, bob = pair(arena)

    def line(number, body):
        params = {"to": "bob", "topic": TOPIC.decode(), "delivery": delivery.decode(), "body": body.decode()}
        return json.dumps({**({"id": number} if replies else {}), "method": "message.send", "params": params})

    data = "".join(line(number, body) + "\n" for number, body in enumerate(bodies)).encode()

    def run():
        with (
            control_connection(alice) as sender,
            control_connection(bob, "event.subscribe", types="message") as subscriber,
        ):
            arrivals = Reader(subscriber, len(bodies))
            last_reply = rb'"id":%d,.*\n' % (len(bodies) - 1)
            answers = [Reader(sender, len(bodies), last=last_reply)] if replies else []
            seconds = pump(sender, data, [arrivals, *answers])
        arrivals.check_bodies(bodies)
        for reader in answers:
            check_delivered(reader.data, len(bodies))
        return seconds

    return run


def check_delivered(replies, count):
    assert replies.count(b'"status":"delivered"') == count, f"not all were delivered: {replies[-400:]}"
    assert sorted(map(int, re.findall(rb'"id":(\d+)', replies))) == list(range(count)), "a reply is missing"


def nats(bodies, arena):
    brokers.start_nats_cluster(arena)
    data = b"".join(nats_publish(TOPIC, body) for body in bodies)

    def run():
        with nats_client(arena.alice) as sender, nats_client(arena.bob, TOPIC) as subscriber:
            brokers.wait_for_nats_route(sender, TOPIC, subscriber)
            arrivals = Reader(subscriber, len(bodies))
            seconds = pump(sender, data, [arrivals])
        arrivals.check_bodies(bodies)
        return seconds

    return run


def mosquitto(bodies, arena):
    brokers.start_mosquitto_bridge(arena)
    data = b"".join(brokers.mqtt_publish(number, body) for number, body in enumerate(bodies))
    expected = b"".join(map(brokers.mqtt_acknowledgement, range(len(bodies))))

    def run():
        with mqtt_client(arena.alice) as sender, mqtt_client(arena.bob, subscribe=True) as subscriber:
            arrivals = Reader(subscriber, len(bodies))
            answers = Reader(sender, len(bodies), size=len(expected) // len(bodies))
            seconds = pump(sender, data, [arrivals, answers])
        arrivals.check_bodies(bodies)
        assert answers.data == expected, "not all were acknowledged"
        return seconds

    return run


def jetstream(bodies, arena):
    """One server with file storage, and no subscriber: the time is until the last acknowledgement."""
    port = brokers.JETSTREAM_PORT
    brokers.start_nats(arena, arena.alice, port, f'jetstream {{ store_dir: "{arena.new_folder()}" }}')
    data = b"".join(nats_publish(TOPIC, body, reply_to=b"ack") for body in bodies)

    def manage(action, request=b""):
        with nats_client(arena.alice, b"api", port) as client:
            client.sendall(nats_publish(b"$JS.API.STREAM.%s.bench" % action, request, reply_to=b"api"))
            reply = json.loads(re.search(rb"\{.*\}", read_until(client, b"}\r\n"))[0])
        assert "error" not in reply, reply
        return reply

    def run():
        manage(b"CREATE", b'{"name":"bench","subjects":["%s"],"storage":"file"}' % TOPIC)
        with nats_client(arena.alice, b"ack", port) as sender:
            answers = Reader(sender, len(bodies), last=rb'"seq": ?%d}' % len(bodies))
            seconds = pump(sender, data, [answers])
        numbers = list(map(int, re.findall(rb'"seq": ?(\d+)', answers.data)))
        assert numbers == list(range(1, len(bodies) + 1)), "not all were acknowledged"
        assert manage(b"INFO")["state"]["messages"] == len(bodies), "not all were stored"
        manage(b"DELETE")
        return seconds

    return run


def live(arguments):
    bodies, pair = numbered_bodies(arguments.live), cache(Arena.peerd_pair)
    tools = {
        "peerd": partial(peerd, bodies, b"live", False, pair),
        "peerd with replies": partial(peerd, bodies, b"live", True, pair),
        "NATS": partial(nats, bodies),
    }
    with Arena() as arena:
        rates = each(arena.race(arguments, tools), lambda seconds: len(bodies) / seconds)
    with_replies = split_off(rates, "peerd with replies")
    return [
        Row("`live` messages", "a second", rates, ["NATS"], factor=1.5, caption="Live messages"),
        Row("`live` messages with a reply to each", "a second", with_replies, ["NATS"], factor=1.1),
    ]


def stored_rates(arguments, on_disk):
    bodies = numbered_bodies(arguments.stored)
    tools = {
        "peerd": partial(peerd, bodies, b"stored", True, Arena.peerd_pair),
        "Mosquitto": partial(mosquitto, bodies),
        "JetStream (no hop)": partial(jetstream, bodies),
    }
    with Arena(on_disk) as arena:
        return each(arena.race(arguments, tools), lambda seconds: len(bodies) / seconds)


def stored(arguments):
    rates = stored_rates(arguments, on_disk=False)
    return [
        Row(
            "`stored` messages",
            "a second",
            rates,
            ["JetStream (no hop)"],
            factor=1.5,
            caption="Stored messages",
        )
    ]


def stored_on_disk(arguments):
    rates = stored_rates(arguments, on_disk=True)
    return [
        Row("On disk: `stored` messages, which only peerd syncs", "a second", rates, ["JetStream (no hop)"])
    ]
