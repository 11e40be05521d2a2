"""Pipelined sends take a fast path, which must differ from the usual one in nothing but speed."""

import json
import re

import pytest

from harness.control import body_of

BODIES = ["plain", "", 'a "quote"\n', "café", "x" * 20_000, "after a long one"] * 10


@pytest.fixture(autouse=True)
def trust(alice, bob):
    bob.trust(alice)


def request(number, body, **params):
    line = {"id": number, "method": "message.send", "params": {"to": "bob", "body": body, **params}}
    return json.dumps(line).encode() + b"\n"


def exchange(daemon, lines):
    """Writes the lines at once, and returns the replies in the order of their IDs."""
    control = daemon.control()
    control.write(b"".join(lines))
    return sorted((control.next_reply() for _ in lines), key=lambda reply: reply["id"])


def unnumbered(value):
    return re.sub(r'(-|"seq": )\d+|"time": "[^"]*"', "", json.dumps(value))


@pytest.mark.parametrize("delivery", ["stored", "live"])
def test_replies_and_events_are_those_of_single_sends(alice, bob, delivery):
    events = bob.subscribe(types="message")
    lines = [request(number, body, delivery=delivery, topic="t") for number, body in enumerate(BODIES)]

    single = [exchange(alice, [line])[0] for line in lines]
    single_events = [events.next_event("message") for _ in lines]
    pipelined = exchange(alice, lines)
    pipelined_events = [events.next_event("message") for _ in lines]

    assert unnumbered(pipelined) == unnumbered(single)
    assert unnumbered(pipelined_events) == unnumbered(single_events)
    assert [each["result"]["id"] for each in pipelined] == [each["id"] for each in pipelined_events]
    assert [body_of(each).decode() for each in pipelined_events] == BODIES


def test_failures_are_those_of_single_sends(alice):
    lines = [request(number, "nobody listens", delivery="live") for number in range(10)]
    single = [exchange(alice, [line])[0] for line in lines]

    assert unnumbered(exchange(alice, lines)) == unnumbered(single)
    assert single[0]["error"]["data"]["name"] == "no_listener"


def test_a_bad_line_among_good_ones_fails_alone(alice, bob):
    bodies = ["a", "b", 3, "c", "d"]
    replies = exchange(alice, [request(number, body) for number, body in enumerate(bodies)])

    assert ["error" in reply for reply in replies] == [False, False, True, False, False]
    assert bob.bodies() == [b"a", b"b", b"c", b"d"]


def test_a_block_from_another_client_stops_a_pipeline(alice, bob):
    control = alice.control()
    control.write(request(1, "a") + request(2, "b"))
    assert all("result" in control.next_reply() for _ in range(2))
    alice.call("peer.block", peer=bob.id)

    control.write(request(3, "c"))
    assert "is blocked here" in control.next_reply()["error"]["message"]


def test_a_full_inbox_keeps_the_newest_of_a_burst(alice, bob):
    bob.restart(inbox_size="64K")
    alice.wait_connected(bob)
    bodies = [f"{number:0100}" for number in range(3000)]
    assert all("result" in reply for reply in exchange(alice, list(map(request, range(3000), bodies))))

    room = (64 * 1024 * 7 // 8) // (100 + 128)
    assert bob.bodies() == [body.encode() for body in bodies[-room:]]


def test_two_subscriptions_on_one_connection_both_get_a_batch_that_fills_it(alice, bob):
    events = bob.subscribe(types="message")
    events.call("event.subscribe", types="message")
    alice.send(bob, "x" * 3_000_000, delivery="live")

    assert [len(events.next_event("message")["body"]) for _ in range(2)] == [3_000_000] * 2
    assert events.events_so_far("gap") == []


def test_a_stuck_subscriber_is_told_of_each_refused_message_once(alice, bob):
    events = bob.subscribe(types="message")
    alice.send(bob, "x" * 3_000_000, delivery="live")
    replies = exchange(alice, [request(number, "m", delivery="live") for number in range(200)])

    assert {reply["error"]["data"]["name"] for reply in replies} == {"no_listener"}
    assert events.next_event("gap")["missed"] == 200
