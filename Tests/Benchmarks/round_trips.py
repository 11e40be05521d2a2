"""Requests and their replies, one at a time. One loop plays both the asker and the responder."""

import re
import statistics
import time
from functools import partial

import brokers
from arena import Arena, each, read_until
from brokers import TOPIC, control_connection, nats_client, nats_publish
from load import BODY_END, numbered_bodies
from report import Row, percentile

WARM_UP = 100
_REQUEST_ID = re.compile(rb'"id":("[^"]*"|\d+)')
_REPLY_SUBJECT = re.compile(rb"MSG \S+ \S+ (\S+)")


def exchange(bodies, asker, ask, responder, answer, end):
    """Returns the microseconds of each round trip. Requests and replies both finish with `end`."""
    trips = []
    for body in bodies:
        question = ask(body)
        began = time.perf_counter()
        asker.sendall(question)
        request = read_until(responder, end)
        responder.sendall(answer(request, body))
        reply = read_until(asker, end)
        trips.append(1e6 * (time.perf_counter() - began))
        assert body in request and body in reply, f"{request} was answered with {reply}"
    return trips[WARM_UP:]


def peerd(bodies, arena):
    alice, bob = arena.peerd_pair()

    def ask(body):
        return b'{"id":1,"method":"request.send","params":{"to":"bob","topic":"%s","body":"%s"}}\n' % (
            TOPIC,
            body,
        )

    def answer(request, body):
        id = _REQUEST_ID.search(request)[1]
        return b'{"method":"request.reply","params":{"id":%s,"body":"%s"}}\n' % (id, body)

    def run():
        with (
            control_connection(alice) as asker,
            control_connection(bob, "request.listen", topic=TOPIC.decode()) as responder,
        ):
            return exchange(bodies, asker, ask, responder, answer, b"\n")

    return run


def nats(bodies, arena):
    brokers.start_nats_cluster(arena)
    ask = partial(nats_publish, TOPIC, reply_to=b"inbox")

    def answer(request, body):
        return nats_publish(_REPLY_SUBJECT.search(request)[1], body)

    def run():
        with nats_client(arena.alice, b"inbox") as asker, nats_client(arena.bob, TOPIC) as responder:
            brokers.wait_for_nats_route(asker, TOPIC, responder)
            brokers.wait_for_nats_route(responder, b"inbox", asker)
            return exchange(bodies, asker, ask, responder, answer, BODY_END + b"\r\n")

    return run


def request(arguments):
    bodies = numbered_bodies(WARM_UP + arguments.requests)
    with Arena() as arena:
        trips = arena.race(arguments, {"peerd": partial(peerd, bodies), "NATS": partial(nats, bodies)})
    medians, tails = each(trips, statistics.median), each(trips, partial(percentile, percent=99))
    return [
        Row("Request and reply, median", "µs", medians, ["NATS"], factor=1.2, caption="Request and reply"),
        Row("Request and reply, 99th percentile", "µs", tails, ["NATS"], factor=1.2),
    ]
