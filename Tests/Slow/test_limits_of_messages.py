"""Filters, lanes and `MemoryLimit=`: at each limit, far past it, and at ten times the usual load."""

import pytest
from caps import LEAST_LIMIT, call_all, names_of

from harness import wait_until
from harness.messaging import KIB, MIB, switch_off
from harness.usage import cpu_seconds
from harness.values import hold, known, publish, round_trip


@pytest.mark.parametrize("shape", ["exact/{}", "open/*/{}"])
def test_10_000_filters_of_1000_subscriptions_each_get_their_own(capped, shape):
    alice, bob = capped.keyed("alice"), capped.keyed("bob")
    alice.wait_connected(bob)
    readers = [bob.control() for _ in range(500)]
    for number in range(0, 10_000, 10):
        topics = [shape.format(number + each) for each in range(10)]
        readers[number // 20].call("event.subscribe", types="message", topics=topics)
    round_trip(alice, bob)
    subscribed = cpu_seconds(bob.process)

    numbers = range(0, 10_000, 11)
    topics = [shape.format(number).replace("*", "x") for number in numbers]
    calls = ({"subscribers": True, "topic": topic, "body": ""} for topic in topics)
    assert names_of(call_all(alice.control(), "message.send", calls)) == {None}

    assert [readers[number // 20].next_event("message")["topic"] for number in numbers] == topics
    each = (cpu_seconds(bob.process) - subscribed) / len(topics)
    print(f"subscribing took {subscribed:.1f} s of the processor, and each message {each * 1000:.1f} ms")


@pytest.mark.parametrize(("count", "others"), [(64, []), (60_000, ["bob"])])
def test_a_guest_with_more_than_64_filters_is_sent_all_that_guests_may_have(capped, count, others):
    alice, bob = capped.daemon("alice"), capped.daemon("bob")
    bob.subscribe(topics=[f"topic/{number}" for number in range(count)], guests=True)

    def goes_to(topic, guests=True):
        return publish(alice, topic, delivery="unreliable", guests=guests)

    wait_until(lambda: all(goes_to(f"topic/{number}") for number in range(64)), "alice has the filters")
    assert goes_to("other") == others and goes_to("topic/0", guests=False) == []


def test_100_000_messages_over_1000_topics_reach_their_subscribers_in_order(capped):
    alice, bob = capped.keyed("alice"), capped.keyed("bob")
    alice.wait_connected(bob)
    reader = bob.subscribe(types="message", topics=[f"sensor/{number}/*" for number in range(0, 1000, 2)])
    round_trip(alice, bob)
    control = alice.control()

    for start in range(0, 100_000, 1000):
        calls = ({"subscribers": True, "topic": f"sensor/{n}/t", "body": str(start + n)} for n in range(1000))
        assert names_of(call_all(control, "message.send", calls)) == {None}
        bodies = [int(reader.next_event("message")["body"]) for _ in range(500)]
        assert bodies == list(range(start, start + 1000, 2))


@pytest.mark.parametrize("count", [64, 500])
def test_clients_that_share_64_lanes_each_keep_their_order(capped, count):
    alice, bob = capped.keyed("alice"), capped.keyed("bob")
    alice.wait_connected(bob)
    clients = [alice.control() for _ in range(count)]

    for turn in range(20):
        for number, client in enumerate(clients):
            client.submit("message.send", to=bob.id, topic=str(number), body=str(turn).ljust(KIB))

    assert all("result" in client.next_reply() for client in clients for _ in range(20))
    turns = {}
    for message in bob.inbox():
        turns.setdefault(message["topic"], []).append(int(message["body"]))
    assert list(turns.values()) == [list(range(20))] * count


def test_unfinished_sends_of_ten_times_the_memory_limit_are_refused_from_its_half(capped):
    alice, bob = capped.keyed("alice"), capped.keyed("bob")
    alice.wait_connected(bob)
    switch_off(bob, alice)
    waiting = []
    for _ in range(160):
        control = alice.control()
        control.submit("message.send", to=bob.id, body="x" * 4 * MIB, timeout=600)
        control.call("daemon.id")
        if control.replies:
            assert control.next_reply()["error"]["data"]["name"] == "busy"
        else:
            waiting.append(control)

    assert 7 <= len(waiting) <= 8
    bob.start()
    assert all("result" in control.next_reply() for control in waiting)
    assert bob.status()["inbox"]["last_seq"] == len(waiting)


def test_a_memory_limit_out_of_range_is_refused_and_a_huge_one_takes_nothing(lab):
    daemon = lab.daemon("alice", start=False)
    for size, cause in [(LEAST_LIMIT - 1, "64M"), (0, "64M"), ("9" * 30 + "G", "size")]:
        result = daemon.host.run(*daemon.command(memory_limit=size), status=None)
        assert result.status > 0 and cause in result.err

    daemon.start(memory_limit="1000000G")
    hold(daemon, "alive", "yes")
    assert known(daemon) == {("alice", "alive"): "yes"} and daemon.peak_memory() < LEAST_LIMIT
