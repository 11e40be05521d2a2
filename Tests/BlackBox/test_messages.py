"""Stored messages: exact, once, in order, and on disk before they are acknowledged."""

import base64
import random
import re
import signal
from collections import deque

import pytest

from harness import body_of, wait_until
from harness.messaging import MIB


def test_a_message_has_the_documented_shape(alice, bob):
    events = bob.subscribe(types=["message"])
    sent = alice.call("message.send", to="bob", body="hi", topic="greetings/short")

    assert sent["results"] == [{"peer": bob.id, "name": "bob", "status": "delivered"}]
    [message] = bob.inbox()
    assert events.next_event("message") == message
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z", message.pop("time"))
    assert message == {
        "type": "message",
        "seq": 1,
        "id": sent["id"],
        "from": alice.id,
        "name": "alice",
        "trusted": False,
        "topic": "greetings/short",
        "delivery": "stored",
        "body": "hi",
    }


def test_bodies_arrive_exactly(alice, bob):
    texts = [b"", b"nul \0 inside", "\ufeffe\u0301 \u00e9 🛰\r\n\n".encode(), b'"\\ \x1b[2J']
    binaries = [bytes(range(256)), b"\xff", b"\xed\xa0\x80"]
    for body in texts + binaries:
        alice.peerctl("send", "bob", "-", input=body)

    assert bob.bodies() == texts + binaries
    assert ["body" in message for message in bob.inbox()] == [True] * len(texts) + [False] * len(binaries)


@pytest.mark.parametrize("kind", ["binary", "text", "text that escapes past the line limit"])
def test_the_largest_message_arrives(alice, bob, kind):
    body = (
        random.Random(1).randbytes(16 * MIB)
        if kind == "binary"
        else (b"x" if kind == "text" else b"\1") * 16 * MIB
    )
    bob.trust(alice)
    alice.peerctl("send", "bob", "-", "--timeout", "90", input=body, timeout=90)

    [message] = bob.inbox()
    is_exact = body_of(message) == body  # Kept out of the assertion, which would print 16 MiB.
    assert is_exact
    assert ("body" in message) == (kind == "text")


def test_one_byte_more_is_refused_with_the_limit(alice, bob):
    bob.trust(alice)
    body = b"x" * (16 * MIB + 1)

    assert "16 MiB" in alice.peerctl("send", "bob", "-", input=body, status=1).err
    assert alice.refusal("message.send", to="bob", body=body.decode()).name == "too_large"
    assert bob.inbox() == []


def test_a_delivered_message_survives_a_crash_of_the_receiver(alice, bob):
    for number in range(3):
        alice.send(bob, str(number))
        bob.kill()
        bob.start()

    assert [(message["seq"], message["body"]) for message in bob.inbox()] == [(1, "0"), (2, "1"), (3, "2")]


def test_a_restarted_sender_is_not_taken_for_a_repeat(alice, bob):
    alice.send(bob, "same")
    alice.kill()
    alice.start()
    alice.send(bob, "same")

    assert bob.bodies() == [b"same", b"same"]


def test_a_send_to_a_frozen_receiver_does_not_succeed(alice, bob):
    bob.process.signal(signal.SIGSTOP)
    error = alice.refusal("message.send", to="bob", body="anyone?", timeout=0.5)

    assert error.name == "timeout"
    assert error.data["results"][0]["status"] == "unknown"


def test_a_send_to_a_peer_that_is_away_waits_for_it_until_the_timeout(alice, bob):
    alice.send(bob, "first")
    bob.stop()
    wait_until(lambda: not alice.is_connected(bob), "alice notices")

    error = alice.refusal("message.send", to="bob", body="given up", timeout=0.2)
    assert (error.name, error.data["results"][0]["status"]) == ("timeout", "not_sent")
    control = alice.control()
    send = control.submit("message.send", to="bob", body="awaited")
    bob.start()
    control.result(send)
    assert bob.bodies() == [b"first", b"awaited"]


def test_a_send_that_fails_for_one_recipient_reports_each(lab, alice, bob):
    carol = lab.daemon("carol")
    alice.send(carol, "first")
    carol.stop()
    wait_until(lambda: not alice.is_connected(carol), "alice notices")

    error = alice.refusal("message.send", to=["bob", "carol"], body="both", timeout=2)

    assert error.name == "timeout"
    outcomes = [(each["peer"], each["status"]) for each in error.data["results"]]
    assert outcomes == [(bob.id, "delivered"), (carol.id, "not_sent")]
    assert bob.bodies() == [b"both"]


def test_ten_thousand_messages_through_cuts_and_crashes_arrive_once_and_in_order(lab):
    alice, bob = lab.daemon("alice", link_timeout=2), lab.daemon("bob", link_timeout=2)
    bob.trust(alice)
    control, calls, total, window = alice.control(), deque(), 10_000, 200

    def heal_cut():
        wait_until(lambda: not alice.is_connected(bob), "alice notices the cut")
        bob.host.link.mend()

    def crash_and_heal():
        bob.kill()
        bob.start()
        bob.host.link.mend()

    # Each fault strikes with messages in flight, and more are sent into it before it heals.
    faults = {
        1500: bob.host.link.cut,
        1520: heal_cut,
        3000: bob.kill,
        3020: bob.start,
        4500: bob.host.reset_tcp_connections,
        6000: bob.host.link.cut,
        6020: crash_and_heal,
        8000: bob.kill,
        8020: bob.start,
    }
    for number in range(total):
        faults.get(number, lambda: None)()
        calls.append(control.submit("message.send", to=bob.id, body=str(number), timeout=60))
        if number % 100 == 99:
            while len(calls) > window // 2:
                assert control.result(calls.popleft())["results"][0]["status"] == "delivered"
    for call in calls:
        assert control.result(call)["results"][0]["status"] == "delivered"

    assert [int(body) for body in bob.bodies()] == list(range(total))


def test_the_inbox_is_read_in_pages_and_by_filter(lab, alice, bob):
    carol = lab.daemon("carol")
    for sender, topic, body in [(alice, "a", "1"), (carol, "a", "2"), (alice, "b", "3"), (alice, "a", "4")]:
        sender.send(bob, body, topic=topic)

    page = bob.call("message.list", after=1, limit=2)
    assert [message["body"] for message in page["messages"]] == ["2", "3"]
    assert (page["more"], page["next"]) == (True, 3)
    assert bob.bodies(after=3) == [b"4"]
    assert bob.bodies(topic="a") == [b"1", b"2", b"4"]
    assert bob.bodies(**{"from": "carol"}) == [b"2"]


def test_a_full_inbox_drops_its_oldest_and_a_subscriber_hears_of_the_gap(lab, alice):
    bob = lab.daemon("bob", inbox_size="1M")
    bob.trust(alice)
    for number in range(30):
        alice.call("message.send", to=bob.id, body_base64=base64.b64encode(bytes([number]) * 60_000).decode())

    kept = [body[0] for body in bob.bodies()]
    assert 10 <= len(kept) <= MIB // 60_000
    assert kept == list(range(30 - len(kept), 30))
    events = bob.subscribe(types=["message", "gap"], after=0)
    gap = events.next_event("gap")
    assert (gap["missed"], gap["first_seq"], gap["last_seq"]) == (kept[0], 1, kept[0])
    assert events.next_event("message")["seq"] == kept[0] + 1
