"""MemoryLimit=, against clients and peers that write much or read nothing. -s shows the figures."""

import json
import select
import tarfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import frames, wait_until
from harness.control import body_of
from harness.loads import (
    LARGEST,
    OVERHEAD,
    UnfinishedLines,
    check_bystander,
    freeze,
    peek,
    stall_streams,
    thaw,
    used,
)
from harness.messaging import KIB, MIB, befriend, numbered, numbers, send_all, wait_drained
from harness.transfers import WireSender, archive, entry, unfinished
from harness.wire import WirePeer

LIMIT = 64 * MIB


@pytest.fixture
def tight(lab, alice):
    """A friend of alice's with the least limit, which it must keep to. The memory must go back afterwards."""
    daemon = lab.daemon("tight", memory_limit="64M", inbox_size="1G")
    befriend(alice, daemon)
    idle = daemon.memory()[0]
    yield daemon
    peak = daemon.peak_memory()
    daemon.close_controls()
    wait_until(lambda: used(daemon) < MIB, "the budget is free again")
    wait_until(lambda: daemon.memory()[0] < idle + 16 * MIB, "the memory has gone back")
    print(f"idle {idle / 1e6:.0f} MB, peak {peak / 1e6:.0f} MB, after {daemon.memory()[0] / 1e6:.0f} MB")
    assert peak < LIMIT + OVERHEAD


def has_been_closed(control):
    poll = select.poll()
    poll.register(control.socket, select.POLLHUP)
    return bool(poll.poll(0))


def test_status_and_metrics_show_what_is_in_use(alice):
    assert alice.status()["memory"]["limit"] == 256 * MIB
    control = alice.control()
    control.write(b" " * MIB)
    wait_until(lambda: used(alice) >= MIB, "the unfinished line counts")

    metrics = dict(line.rsplit(" ", 1) for line in alice.call("daemon.metrics")["text"].splitlines())
    assert int(metrics["peerd_memory_bytes"]) >= MIB
    assert int(metrics["peerd_memory_limit_bytes"]) == 256 * MIB
    control.write(b"\n")
    wait_until(lambda: used(alice) < 64 * KIB, "it no longer counts")


@pytest.mark.parametrize(("count", "size"), [(40, 23 * MIB), (500, MIB)])
def test_a_stalled_line_gives_way_to_those_that_wait(alice, tight, count, size):
    lines = UnfinishedLines(tight, count, size)
    refused, *_ = wait_until(lines.push, "a line is refused")

    error = refused.reply(None)["error"]
    assert error["data"]["name"] == "busy" and "MemoryLimit=" in error["message"]
    refused.write(b'the rest of it"}\n')
    assert refused.call("daemon.id")["id"] == tight.id and not refused.replies
    check_bystander(alice, tight)
    # It does not wait for each of the others in turn.
    tight.send(alice, "x" * 4 * MIB)


def test_large_lines_that_come_together_all_get_through(alice, tight):
    params = {"to": alice.id, "body": LARGEST, "timeout": 100}
    line = json.dumps({"id": 1, "method": "message.send", "params": params}).encode() + b"\n"

    def send(control):
        control.socket.settimeout(100)
        control.socket.sendall(line)
        with control.socket.makefile("rb") as replies:
            reply = json.loads(replies.readline())
        return reply.get("error") or reply["result"]["results"][0]["status"]

    with ThreadPoolExecutor(20) as pool:
        statuses = pool.map(send, [tight.control() for _ in range(20)])
        assert list(statuses) == ["delivered"] * 20


@pytest.mark.parametrize("delivery", ["live", "stored", "stored earlier"])
def test_a_large_message_is_held_once_for_all_its_subscribers(alice, tight, delivery):
    if delivery == "stored earlier":
        alice.send(tight, LARGEST, topic="large")
    idle = [tight.control() for _ in range(60)]
    for control in idle:
        control.write(
            b'{"method":"event.subscribe","params":{"types":"message","topics":"large","after":0}}\n'
        )
    if delivery != "stored earlier":
        for control in idle:
            control.call("daemon.id")
        alice.send(tight, LARGEST, topic="large", delivery=delivery)
    wait_until(lambda: sum(len(peek(control)) == KIB for control in idle) == 60, "each has its start")

    wait_until(lambda: 16 * MIB <= used(tight) < 20 * MIB, "it is counted once")
    check_bystander(alice, tight)
    for control in [idle[0], idle[-1]]:
        is_exact = control.next_event("message")["body"] == LARGEST
        assert is_exact


@pytest.mark.parametrize("how", ["live", "stored", "listed"])
def test_readers_that_are_stuck_on_different_messages_give_way(alice, tight, how):
    delivery = "live" if how == "live" else "stored"
    stuck = []
    for topic in "abcd":
        if how != "listed":
            stuck.append(tight.subscribe(types="message", topics=[topic]))
        alice.send(tight, LARGEST, topic=topic, delivery=delivery)
        if how == "listed":
            stuck.append(tight.control())
            stuck[-1].submit("message.list", topic=[topic])
    check_bystander(alice, tight)

    reader = tight.subscribe(types="message", topics=["read"])
    alice.send(tight, LARGEST, topic="read", delivery=delivery)
    assert len(body_of(reader.next_event("message"))) == len(LARGEST)
    assert any(map(has_been_closed, stuck))


def test_five_hundred_idle_subscribers_fit_and_lose_no_stored_message(alice, tight):
    idle = [tight.subscribe(types="message", topics=["flood"]) for _ in range(500)]
    send_all(alice, tight, numbered(200, 8 * KIB), topic="flood")

    check_bystander(alice, tight)
    assert used(tight) < LIMIT / 2
    for control in [idle[0], idle[-1]]:
        assert numbers(control.next_event("message") for _ in range(200)) == list(range(200))


def test_answers_that_wait_for_their_reply_count(alice, tight, lab):
    silent = lab.daemon("silent")
    befriend(tight, silent)
    silent.control().call("request.listen", topic="t")
    responder = alice.control()
    responder.call("request.listen", topic="t")

    tight.control().submit("request.send", to=[alice.id, silent.id], topic="t", body="")
    responder.call("request.reply", id=responder.next_event("request")["id"], body="x" * 4 * MIB)
    wait_until(lambda: used(tight) >= 4 * MIB, "the answer counts")


def test_the_unfinished_headers_of_an_arriving_folder_count(lab, alice):
    wire = WirePeer(lab)
    alice.trust(wire)
    sender = WireSender(wire.connect(alice))
    long_name = entry("header", b"second".ljust(64 * KIB, b"\0"), type=tarfile.GNUTYPE_LONGNAME)
    tree = archive(entry("first", bytes(MIB)), *[long_name] * 7, entry("second"))
    assert sender.offer("tree", len(tree), folder=True) == 0
    sender.write(len(tree).to_bytes(4))

    def used_after_sending(start, end):
        # One piece at a time stays within the channel's credit.
        for stop in range(start + 16 * KIB, end + 1, 16 * KIB):
            sender.write(tree[stop - 16 * KIB : stop])
            wait_until(lambda stop=stop: unfinished(alice)[0]["done"] == stop, "the piece is written")
        return used(alice)

    # The window counts too, so the first file lets it grow beforehand.
    before = used_after_sending(0, MIB)
    after = used_after_sending(MIB, MIB + 448 * KIB)
    assert after - before >= 400 * KIB

    sender.link.write(frames.frame(frames.END, sender.channel.to_bytes(4)))
    wait_until(lambda: used(alice) < 400 * KIB, "they no longer count")


def test_every_load_of_clients_at_once(alice, tight):
    for topic, count in [("large", 60), ("flood", 400)]:
        for _ in range(count):
            tight.subscribe(types="message", topics=[topic])
    lines = UnfinishedLines(tight, 40, 23 * MIB)
    lines.push()
    send_all(alice, tight, numbered(100, 8 * KIB), topic="flood")
    alice.send(tight, LARGEST, topic="large")
    check_bystander(alice, tight)

    # The event does not wait behind each of the lines.
    reader = tight.subscribe(types="message", topics=["large"], after=0)

    def has_begun():
        lines.push()
        return peek(reader)

    wait_until(has_begun, "the large message comes")
    assert len(reader.next_event("message")["body"]) == len(LARGEST)


def test_a_queued_message_is_held_once_for_all_its_recipients(lab, alice, tight):
    frozen = freeze(lab, tight, 6)
    tight.call("message.send", to=[peer.id for peer in frozen], body=LARGEST, queue=True)

    wait_until(lambda: used(tight) >= 16 * MIB, "it has been read")
    check_bystander(alice, tight)
    assert used(tight) < 24 * MIB
    thaw(frozen)
    wait_drained(tight)
    assert [peer.status()["inbox"]["last_seq"] for peer in frozen] == [1] * 6


def test_stalled_streams_share_the_budget(alice, tight):
    ends = stall_streams(alice, tight, 100)
    assert used(tight) < LIMIT / 2
    check_bystander(alice, tight)
    for end in ends:
        end.close()
