"""Messages for whoever listens to their topic."""

import json
import signal
import subprocess

import pytest

from harness import wait_until
from harness.messaging import KIB, befriend, outbox, switch_off, wait_drained
from harness.values import counted, keyed, publish, round_trip


def test_with_nobody_listening_nothing_is_sent(lab):
    alice, bob = keyed(lab, "alice", "bob")
    bob.subscribe(types="message", topics="other")
    bob.subscribe(types=["peer.*", "value"])
    round_trip(alice, bob)
    before = counted(alice, "link_sent_bytes")

    for options in [[], ["--delivery=stored"], ["--delivery=unreliable"], ["--queue"]]:
        assert (
            alice.peerctl("publish", "news", "-", "--json", *options, input="x" * 9 * KIB).json["results"]
            == []
        )

    assert counted(alice, "link_sent_bytes") - before < KIB and outbox(alice) == [] and bob.inbox() == []


def test_of_five_peers_only_the_listener_gets_bytes_and_gets_them_once(lab):
    publisher, listener, *others = keyed(lab, "publisher", "listener", "b", "c", "d", "e")
    readers = [listener.subscribe(topics=topics) for topics in ["sensors/*/temp", "sensors/*"]]
    others[0].subscribe(topics="sensors/*/humidity")
    round_trip(publisher, listener, *others)
    before = {daemon: counted(daemon, "link_received_bytes") for daemon in [listener, *others]}

    assert publish(publisher, "sensors/door/temp", "x" * 20 * KIB) == ["listener"]

    for reader in readers:
        assert reader.next_event("message")["delivery"] == "live"
    grown = [
        (counted(daemon, "link_received_bytes") - start) // (10 * KIB) for daemon, start in before.items()
    ]
    assert grown == [2, 0, 0, 0, 0]


def test_a_subscription_counts_a_round_trip_after_it_is_answered_and_until_it_closes(lab):
    alice, bob = keyed(lab, "alice", "bob")
    for number in range(20):
        with bob.subscribe(topics=f"news/{number}") as reader:
            round_trip(alice, bob)
            assert publish(alice, f"news/{number}") == ["bob"]
            reader.next_event("message")
        # Closing gets no reply, so bob's daemon has seen it only once it has answered a later call.
        round_trip(bob, alice)
        round_trip(alice, bob)
        assert publish(alice, f"news/{number}") == []


def test_a_publisher_reaches_its_own_machine(alice):
    watch = alice.spawn_peerctl("watch", "--topic=news", "--raw", "--count=1")

    wait_until(lambda: publish(alice, "news", "hello") == ["alice"], "it listens")

    assert watch.finish().out == "hello\n"


def test_a_queued_message_waits_for_a_cursor_on_a_peer_that_is_off(lab):
    alice, bob, carol = keyed(lab, "alice", "bob", "carol")
    bob.subscribe(cursor="till", topics="orders/*").socket.close()
    carol.subscribe(topics="orders/*")
    round_trip(alice, bob, carol)
    assert publish(alice, "orders/1") == ["carol"]
    assert publish(alice, "orders/2", "stored", delivery="stored") == ["bob", "carol"]
    for daemon in [bob, carol]:
        switch_off(daemon, seen_by=alice)
    alice.restart()

    assert publish(alice, "orders/3", delivery="stored") == publish(alice, "other", queue=True) == []
    alice.peerctl("publish", "orders/4", "queued", "--queue")

    assert [[to["name"] for to in each["to"]] for each in outbox(alice)] == [["bob"]]
    bob.start()
    wait_drained(alice)
    assert bob.bodies() == [b"stored", b"queued"]


@pytest.mark.parametrize("how", ["deleted while apart", "forgotten"])
def test_a_cursor_that_has_gone_gets_nothing_more(alice, bob, how):
    befriend(alice, bob)
    bob.subscribe(cursor="till").socket.close()
    round_trip(alice, bob)
    alice.stop()
    if how == "forgotten":
        bob.stop()
        alice.start()
        alice.peerctl("forget", "bob")
    else:
        bob.peerctl("cursors", "--delete=till")
        alice.start()
        alice.wait_connected(bob)
        wait_until(lambda: publish(alice, "orders", delivery="stored") == [], "bob has told his filters")
        switch_off(bob, seen_by=alice)

    assert publish(alice, "orders", queue=True) == []


def test_a_guest_is_told_no_filter_and_sent_nothing_unless_both_have_said_so(alice, bob):
    bob.subscribe(topics="closed")
    reader = bob.subscribe(topics="open", guests=True)
    round_trip(alice, bob)

    assert publish(alice, "open") == publish(alice, "closed", guests=True) == []
    assert alice.peerctl("publish", "open", "x", "--guests", "--json").json["results"][0]["name"] == "bob"
    assert reader.next_event("message")["trusted"] is False
    alice.trust(bob)
    assert publish(alice, "closed") == [] and publish(alice, "open") == ["bob"]

    bob.trust(alice)
    round_trip(alice, bob)
    assert publish(alice, "closed") == ["bob"]


def test_a_subscription_to_one_sender_is_told_to_no_other(lab):
    alice, bob, carol = keyed(lab, "alice", "bob", "carol")
    carol.subscribe(**{"from": "alice"})
    round_trip(carol, alice, bob)

    assert [publish(daemon, "news") for daemon in [alice, bob, carol]] == [["carol"], [], []]


@pytest.mark.parametrize(("count", "others"), [(4096, []), (4097, ["bob"])])
def test_past_the_limit_on_filters_a_peer_asks_for_everything(lab, count, others):
    alice, bob = keyed(lab, "alice", "bob")
    bob.subscribe(topics=[f"topic/{number}" for number in range(count)])

    def all_are_known():
        return all(publish(alice, f"topic/{number}", delivery="unreliable") for number in range(0, count, 64))

    wait_until(all_are_known, "alice has the filters")
    assert publish(alice, "other", delivery="unreliable") == others
    assert publish(alice, "other") == [], "a live message that nobody took is no failure"


def test_pipelined_messages_on_many_topics_keep_their_order_for_each_subscriber(lab):
    alice, bob, carol = keyed(lab, "alice", "bob", "carol")
    readers = {
        1: bob.subscribe(types="message", topics="*/*"),
        2: carol.subscribe(types="message", topics="0/*"),
    }
    round_trip(alice, bob, carol)
    control = alice.control()

    def line(number):
        params = {"subscribers": True, "topic": f"{number % 2}/{number % 50}", "body": str(number)}
        return json.dumps({"id": number, "method": "message.send", "params": params}).encode() + b"\n"

    control.write(b"".join(map(line, range(1000))))

    for step, reader in readers.items():
        assert [int(reader.next_event("message")["body"]) for _ in range(0, 1000, step)] == list(
            range(0, 1000, step)
        )
    replies = sorted((control.next_reply() for _ in range(1000)), key=lambda reply: reply["id"])
    assert [len(reply["result"]["results"]) for reply in replies] == [2, 1] * 500


def test_lines_go_on_past_a_subscriber_that_fails_and_the_status_says_so(lab):
    alice, bob, carol = keyed(lab, "alice", "bob", "carol")
    readers = [daemon.subscribe(types="message") for daemon in [bob, carol]]
    round_trip(alice, bob, carol)
    carol.process.signal(signal.SIGSTOP)
    command = alice.spawn_peerctl(
        "publish", "news", "--lines", "--timeout=300ms", stdin=subprocess.PIPE, bufsize=0
    )

    with command.popen.stdin as lines:
        lines.write(b"one\n")
        command.wait_for_output("a subscriber is missing lines")
        lines.write(b"two\n")

    assert "2 lines did not reach every subscriber" in command.finish(status=5).err
    assert [readers[0].next_event("message")["body"] for _ in range(2)] == ["one", "two"]


@pytest.mark.parametrize("params", [{"subscribers": True, "all": True}, {"to": "bob", "guests": True}])
def test_subscribers_go_with_no_other_recipients(alice, params):
    assert alice.refusal("message.send", body="", **params).name == "invalid_params"
