"""Live and unreliable messages, and all three deliveries on a bad network."""

import base64
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import body_of, wait_until
from harness.capture import Capture
from harness.messaging import KIB, MIB, befriend, numbered, numbers, outcomes, send_all, wait_drained

DELIVERIES = ["stored", "live", "unreliable"]


def take(events, count, **fields):
    return [events.next_event("message", **fields) for _ in range(count)]


def datagrams(capture, recipient):
    """Those too long to be a probe or its answer."""
    packets = capture.packets("udp")
    return [
        each.payload for each in packets if each.destination_port == recipient.port and len(each.payload) > 99
    ]


@pytest.mark.parametrize(
    "params", [{"delivery": "live"}, {"delivery": "unreliable"}, {"queue": True}], ids=str
)
def test_bodies_arrive_exactly(alice, bob, params):
    events = bob.subscribe(types=["message"])
    for body in [b"", b"nul \0 inside", b"\xff\xed\xa0\x80", bytes(range(256)) * 256]:
        sent = alice.call("message.send", to="bob", body_base64=base64.b64encode(body).decode(), **params)
        event = events.next_event("message")
        assert (body_of(event), event["id"], event["trusted"]) == (body, sent["id"], False)
        assert (event["delivery"], "seq" in event) == (params.get("delivery", "stored"), "queue" in params)
    assert len(bob.inbox()) == (4 if "queue" in params else 0)


@pytest.mark.parametrize("delivery", DELIVERIES)
def test_topics_match_exactly_or_by_prefix(alice, bob, delivery):
    everything = bob.subscribe(types=["message"])
    some = bob.subscribe(types=["message"], topics=["sensors/*", "door"])
    trusted = bob.subscribe(types=["message"], trusted=True)
    for topic in ["sensors/a", "sensors", "door/bell", "", "sensors/a/b", "door"]:
        alice.send(bob, "x", topic=topic, delivery=delivery)
        everything.next_event("message", topic=topic)

    assert [each["topic"] for each in some.events_so_far("message")] == ["sensors/a", "sensors/a/b", "door"]
    assert trusted.events_so_far("message") == []


def test_a_live_message_needs_a_listener_and_a_refusal_costs_only_itself(alice, bob):
    assert outcomes(alice.send(bob, "lost", delivery="unreliable", topic="other")) == [("bob", "sent")]
    error = alice.refusal("message.send", to="bob", body="x", delivery="live")
    assert (error.name, error.data["results"][0]["status"]) == ("no_listener", "not_sent")

    events, control = bob.subscribe(types=["message"], topics=["t"]), alice.control()
    sends = [("t", "1"), ("other", "2"), ("t", "3"), ("t", "x" * (64 * KIB + 1)), ("t", "5")]
    calls = [
        control.submit("message.send", to="bob", delivery="live", topic=t, body=body) for t, body in sends
    ]
    errors = [control.reply(call).get("error", {}).get("data", {}).get("name") for call in calls]
    assert errors == [None, "no_listener", None, "too_large", None]
    assert [each["body"] for each in events.events_so_far("message")] == ["1", "3", "5"]


def test_live_messages_survive_changes_of_link(alice, bob):
    befriend(alice, bob)
    events = bob.subscribe(types=["message"])
    with ThreadPoolExecutor() as pool:
        sending = pool.submit(send_all, alice, bob, numbered(3000, 4 * KIB), delivery="live")
        for _ in range(2):
            take(events, 1000)
            bob.host.reset_tcp_connections()
        take(events, 1000)
        sending.result()

    assert numbers(events.events_so_far("message")) == list(range(3000))


def test_a_slow_subscriber_slows_the_sender_and_still_gets_stored_messages(alice, bob):
    befriend(alice, bob)
    events = bob.subscribe(types=["message", "gap"])
    with ThreadPoolExecutor() as pool:
        sending = pool.submit(send_all, alice, bob, numbered(600, 64 * KIB), delivery="live")
        for count in range(601):
            events.next_event("message")
            if count == 50:
                alice.send(bob, "stored")
            time.sleep(0.004)  # The slowness under test.
        sending.result()

    assert numbers(events.events_so_far("message", delivery="live")) == list(range(600))
    assert [each["delivery"] for each in events.events].index("stored") < 300


def test_a_guest_is_slowed_when_live_and_dropped_when_unreliable(alice, bob):
    events = bob.subscribe(types=["message"])
    start = time.monotonic()
    with ThreadPoolExecutor() as pool:
        # Six seconds' worth, of which a burst of four is free.
        sending = pool.submit(send_all, alice, bob, numbered(96, 64 * KIB), delivery="live")
        assert numbers(take(events, 96)) == list(range(96))
        sending.result()
    assert time.monotonic() - start > 1.5

    start = time.monotonic()
    send_all(alice, bob, numbered(14, 64 * KIB), delivery="unreliable")
    alice.send(bob, "end", delivery="live")
    passed = events.events_so_far("message", delivery="unreliable")
    assert len(passed) <= 2 + 16 * (time.monotonic() - start)


@pytest.mark.parametrize("has_reader", [True, False], ids=["beside a reader", "alone"])
def test_a_subscriber_that_never_reads_against_a_gigabyte(lab, alice, bob, has_reader):
    befriend(alice, bob)
    carol, count, filler = lab.daemon("carol"), 8192, "x" * (128 * KIB)
    stuck = bob.subscribe(types=["message", "gap"], topics=["flood"])
    reader = bob.subscribe(types=["message"], topics=["flood" if has_reader else "other"])

    def read():
        for _ in range(count if has_reader else 0):
            reader.next_event("message").clear()

    with ThreadPoolExecutor() as pool:
        reading, control = pool.submit(read), alice.control()
        for number in range(count):
            control.submit("message.send", to="bob", body=filler, topic="flood", delivery="live")
            if number % 1000 == 100:
                for sender, recipient in [(alice, bob), (carol, bob), (alice, carol)]:
                    sender.send(recipient, "meanwhile")
        errors = [control.next_reply().get("error") for _ in range(count)]
        reading.result()

    peaks = [daemon.peak_memory() for daemon in (alice, bob)]
    assert max(peaks) < 64_000_000
    missed = stuck.next_event("gap")["missed"]
    assert missed + len(stuck.events_so_far("message")) == count
    assert missed * len(filler) > 1000 * MIB
    assert [each["data"]["name"] for each in errors if each] == ["no_listener"] * (
        0 if has_reader else missed
    )
    alice.send(bob, "again", topic="flood", delivery="live")
    assert stuck.next_event("message")["body"] == "again"


def test_a_fifth_of_the_packets_are_lost(alice, bob):
    befriend(alice, bob)
    events = bob.subscribe(types=["message"])
    bob.host.link.lose(20)
    with ThreadPoolExecutor() as pool:
        jobs = [
            pool.submit(send_all, alice, bob, numbered(100, 100), timeout=90, topic=topic, **params)
            for topic, params in [("stored", {}), ("live", {"delivery": "live"}), ("queued", {"queue": True})]
        ]
        with Capture(alice.host.link) as capture:
            # The first ones take the link if the first probes are lost.
            for sent, body in enumerate(numbered(20_000, 100), 1):
                alice.send(bob, body, delivery="unreliable", topic="unreliable", timeout=90)
                if sent % 300 == 0 and len(datagrams(capture, bob)) >= 200:
                    break
        for job in jobs:
            job.result()
    bob.host.link.lose(0)
    wait_drained(alice)

    for topic in ["stored", "live", "queued"]:
        assert numbers(events.events_so_far("message", topic=topic)) == list(range(100))
    arrived = numbers(events.events_so_far("message", topic="unreliable"))
    assert 0 < len(set(arrived)) == len(arrived) < sent
    assert len(datagrams(capture, bob)) >= 200
    assert not any(b"." * 20 in each for each in datagrams(capture, bob))


def test_a_datagram_is_taken_once_and_only_unaltered(alice, bob):
    events = bob.subscribe(types=["message"])
    # Probes pass, so alice sends datagrams; but those reach bob's daemon only when the test repeats them.
    bob.host.firewall(incoming=f"udp dport {bob.port} udp length > 99 drop")
    with Capture(alice.host.link) as capture:
        bodies = iter(numbered(5000, 100))
        wait_until(
            lambda: (
                alice.send(bob, next(bodies), delivery="unreliable") and len(datagrams(capture, bob)) >= 3
            ),
            "three datagrams have left",
        )
    first, second, third = datagrams(capture, bob)[:3]
    bob.host.firewall()
    before = len(events.events_so_far("message"))

    with alice.host.network(), socket.socket(type=socket.SOCK_DGRAM) as udp:
        altered = [
            first[:at] + bytes([first[at] ^ 1]) + first[at + 1 :] for at in [0, 8, 15, 60, len(first) - 1]
        ]
        for packet in [b"", first[:8], first[:32], *altered, second, second, first, second, first, third]:
            udp.sendto(packet, (bob.host.link.ipv4, bob.port))
    take(events, before + 3)

    b, a, c = numbers(events.events_so_far("message")[before:])
    assert a < b < c


@pytest.mark.parametrize("blocked", ["at the recipient", "at the sender"])
def test_unreliable_messages_arrive_with_udp_blocked(alice, bob, blocked):
    events = bob.subscribe(types=["message"])
    (bob if blocked == "at the recipient" else alice).host.firewall(incoming=f"udp dport {bob.port} drop")
    send_all(alice, bob, numbered(20, 100), delivery="unreliable")

    assert sorted(numbers(take(events, 20))) == list(range(20))


def test_what_does_not_fit_a_datagram_takes_the_link(alice, bob):
    events = bob.subscribe(types=["message"])
    with Capture(alice.host.link) as capture:
        for size in range(1150, 1250):
            alice.send(bob, "x" * size, delivery="unreliable")
            assert len(events.next_event("message")["body"]) == size

    assert max(map(len, datagrams(capture, bob))) == 1232
