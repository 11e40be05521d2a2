"""One client's messages hold up no other's, and one message's failure touches no other."""

import json
import signal
import socket
import threading

import pytest

from harness import stays_true, wait_until
from harness.bad_link import BadLink
from harness.messaging import KIB, MIB, befriend, numbered, numbers, switch_off, wait_drained


def joined(lab, options=""):
    hosts = [lab.host(name, plugged=False) for name in ["alice", "bob"]]
    link = BadLink(lab, *hosts, options=options)
    alice, bob = (lab.daemon(host.name, host=host) for host in hosts)
    befriend(alice, bob)
    return alice, bob, link


@pytest.mark.parametrize("same_connection", [False, True], ids=["queued", "on one connection"])
def test_timeouts_do_not_restart_a_large_message(lab, same_connection):
    # The usual queue holds four frames at this rate. What overflows is sent again, and would count twice.
    alice, bob, link = joined(lab, "-r 1 -q 1000")
    control = alice.control()
    before, _ = link.counts()
    large = control.submit("message.send", to=bob.id, body="x" * 256 * KIB, queue=not same_connection)
    hasty = control if same_connection else alice.control()

    def has_arrived():
        hasty.reply(hasty.submit("message.send", to=bob.id, body="y" * 20 * KIB, timeout=0.1))
        return any(message["body"].startswith("x") for message in bob.inbox())

    wait_until(has_arrived, "the large message arrives")
    control.result(large)
    assert [len(body) for body in bob.bodies() if body.startswith(b"x")] == [256 * KIB]
    if same_connection:
        assert (link.counts()[0] - before).bytes < 350 * KIB


def test_a_slow_subscriber_holds_up_only_its_own_senders(alice, friend):
    slow, alarms = friend.subscribe(topics=["logs"]), friend.subscribe(topics=["alarm"])
    is_done = threading.Event()

    def read_slowly():
        while not is_done.wait(0.1):
            slow.socket.recv(16 * KIB, socket.MSG_DONTWAIT)

    logs = alice.control()
    for _ in range(100):
        logs.submit("message.send", to=friend.id, body="x" * 60 * KIB, topic="logs", delivery="live")
    logs.next_reply()
    reader = threading.Thread(target=read_slowly)
    reader.start()
    try:
        alice.send(friend, "fire", topic="alarm", delivery="live", timeout=4)
        assert alarms.next_event("message")["body"] == "fire"
        logs.call("daemon.id")
        assert len(logs.replies) < 99, "the logs must still be held up"
    finally:
        is_done.set()
        reader.join()


def test_a_refusal_costs_one_message(lab):
    alice, bob, link = joined(lab)
    reader, control = bob.subscribe(topics=["read"]), alice.control()
    topics = ["unread" if number % 10 == 0 else "read" for number in range(2000)]
    before, _ = link.counts()

    ids = [
        control.submit("message.send", to=bob.id, body=body, topic=topic, delivery="live")
        for body, topic in zip(numbered(2000, 100), topics, strict=True)
    ]

    received = [reader.next_event("message") for _ in range(1800)]
    replies = {reply["id"]: reply for reply in (control.next_reply() for _ in ids)}
    errors = [replies[id].get("error", {}).get("data", {}).get("name") for id in ids]
    assert errors == ["no_listener" if topic == "unread" else None for topic in topics]
    assert numbers(received) == [number for number in range(2000) if number % 10]
    assert (link.counts()[0] - before).bytes < 2000 * 250


def test_more_clients_than_lanes_each_keep_their_order(alice, friend):
    clients = [alice.control() for _ in range(80)]
    friend.host.link.cut()
    for round in range(3):
        for number, client in enumerate(clients):
            client.submit("message.send", to=friend.id, body=f"{number} {round}")
    friend.host.link.mend()

    assert all("result" in client.next_reply() for client in clients for _ in range(3))
    bodies = [body.decode() for body in friend.bodies()]
    for number in range(80):
        assert [body for body in bodies if body.split()[0] == str(number)] == [
            f"{number} {n}" for n in range(3)
        ]


def test_one_absent_peer_cannot_take_all_the_room(lab):
    alice, bob, carol = lab.daemon("alice", memory_limit="64M"), lab.daemon("bob"), lab.daemon("carol")
    befriend(alice, bob)
    befriend(alice, carol)
    switch_off(carol, alice)
    errors = []
    for _ in range(20):
        control = alice.control()
        control.submit("message.send", to=carol.id, body="x" * 4 * MIB, timeout=120)
        control.call("daemon.id")
        errors += [reply["error"] for reply in control.replies]

    assert 8 <= len(errors) < 20
    assert all(error["data"]["name"] == "busy" and "carol" in error["message"] for error in errors)
    alice.send(bob, "hi")
    alice.send(bob, "x" * 4 * MIB)


@pytest.mark.parametrize(
    "how",
    [{"delivery": "unreliable"}, {"delivery": "live"}, {"delivery": "stored"}, {"queue": True}],
    ids=["unreliable", "live", "stored", "queued"],
)
@pytest.mark.parametrize("size", [10, 2000], ids=["small", "too large for a datagram"])
def test_nothing_is_handed_over_after_its_time_to_live(lab, how, size):
    alice, bob = lab.daemon("alice", link_timeout="30s"), lab.daemon("bob", link_timeout="30s")
    befriend(alice, bob)
    reader, control = bob.subscribe(types=["message"]), alice.control()
    control.call("message.send", to=bob.id, body="first".ljust(size), **how)
    reader.next_event("message")

    # What is sent now waits in bob's sockets, where alice cannot withdraw it.
    bob.process.signal(signal.SIGSTOP)
    control.submit("message.send", to=bob.id, body="stale".ljust(size), ttl=0.2, **how)
    control.submit("message.send", to=bob.id, body="fresh".ljust(size), ttl=20, **how)
    stays_true(lambda: alice.is_connected(bob), "the link holds", seconds=0.6)
    bob.process.signal(signal.SIGCONT)

    assert reader.next_event("message")["body"].strip() == "fresh"
    wait_drained(alice)
    assert len(reader.events_so_far("message")) == 2


@pytest.mark.parametrize("to", [{"to": "nobody"}, {"group": "nobody"}], ids=["name", "group"])
def test_recipients_that_are_not_found_cannot_take_all_the_room(lab, bob, to):
    alice = lab.daemon("alice", memory_limit="64M")
    befriend(alice, bob)
    controls = [alice.control() for _ in range(8)]
    line = json.dumps({"id": 1, "method": "message.send", "params": {"body": "x" * 8 * KIB, **to}})
    for control in controls:
        control.write(f"{line}\n".encode() * 1000)

    error = controls[-1].next_reply()["error"]
    assert error["data"]["name"] == "busy" and "nobody" in error["message"]
    alice.send(bob, "hi")


def test_peers_that_fill_their_memory_with_sends_to_each_other_still_receive(lab):
    alice, bob = (lab.daemon(name, memory_limit="64M", link_timeout="60s") for name in ["alice", "bob"])
    befriend(alice, bob)
    controls = []
    bob.host.link.cut()
    for sender, recipient in [(alice, bob), (bob, alice)]:
        for _ in range(3):
            controls.append(sender.control())
            controls[-1].submit("message.send", to=recipient.id, body="x" * 14 * MIB, timeout=600)
            controls[-1].call("daemon.id")
    bob.host.link.mend()

    replies = [control.reply(1) for control in controls]
    outcomes = [reply.get("error", {}).get("data", {}).get("name", "delivered") for reply in replies]
    assert set(outcomes) <= {"delivered", "busy"} and outcomes.count("delivered") >= 4
