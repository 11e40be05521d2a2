"""Each limit, at its value and far past it, with the memory and processor time of the programs capped."""

import base64
import json
import os

import pytest

from harness import body_of, frames, wait_until
from harness.fast_clock import FastClock
from harness.messaging import KIB, MIB, befriend
from harness.transfers import Sending, WireSender, unfinished
from harness.trees import names, write
from harness.wire import WirePeer

CAPPED = ["prlimit", f"--data={256 * MIB}", "--cpu=30"]


def capped(lab, name, **settings):
    daemon = lab.daemon(name, start=False, **settings)
    daemon.wrapper = CAPPED
    daemon.start()
    return daemon


@pytest.fixture
def alice(lab):
    return capped(lab, "alice")


@pytest.fixture
def bob(lab, alice):
    bob = capped(lab, "bob")
    alice.wait_connected(bob)
    return bob


def peerctl(daemon, *arguments, stdin=os.devnull, status=1):
    with open(stdin, "rb") as file:
        command = [*CAPPED, "peerctl", "--socket", daemon.socket, *arguments]
        return daemon.host.spawn(*command, stdin=file).finish(status)


def assert_too_large(error, limit):
    assert error.name == "too_large" and limit in error.message
    assert len(error.message) < KIB


def test_the_largest_message_fits_the_cap_and_endless_input_is_refused(lab, alice, bob):
    bob.trust(alice)
    body = os.urandom(16 * MIB)
    peerctl(alice, "send", "bob", "-", stdin=write(lab.directory / "body", body), status=0)

    for arguments, limit in [
        (["send", "bob", "-"], "16 MiB"),
        (["send", "bob", "--lines"], "16 MiB"),
        (["request", "bob", "topic", "-"], "16 MiB"),
        (["call", "message.send", "-"], "24 MiB"),
    ]:
        assert limit in peerctl(alice, *arguments, stdin="/dev/zero").err, arguments
    for method, params in [
        ("message.send", {}),
        ("message.send", {"queue": True}),
        ("message.send", {"delivery": "live"}),
        ("request.send", {}),
    ]:
        assert_too_large(alice.refusal(method, to="bob", body="x" * 23 * MIB, **params), "16 MiB")
    is_exact = [body_of(message) for message in bob.inbox()] == [body]
    assert is_exact


def test_a_guest_is_held_to_64_kib_in_every_kind_of_message(alice, bob):
    events, responder = bob.subscribe(types="message"), bob.control()
    responder.call("request.listen", topic="t", guests=True)
    before = bob.peak_memory()
    for size in [64 * KIB + 1, 16 * MIB]:
        for method, params in [
            ("message.send", {}),
            ("message.send", {"delivery": "live"}),
            ("request.send", {}),
        ]:
            assert_too_large(alice.refusal(method, to="bob", topic="t", body="x" * size, **params), "64 KiB")
    assert bob.peak_memory() - before < 8 * MIB

    for delivery in ["stored", "live"]:
        alice.send(bob, "x" * 64 * KIB, delivery=delivery)
        assert len(events.next_event("message")["body"]) == 64 * KIB
    alice.control().submit("request.send", to="bob", topic="t", body="x" * 64 * KIB)
    assert len(responder.next_event("request")["body"]) == 64 * KIB


def test_a_peer_that_announces_four_gibibytes_is_refused_though_trusted(lab, alice):
    wire = WirePeer(lab)
    alice.trust(wire)
    for length in [16 * MIB + 1, (1 << 32) - 1]:
        link = wire.connect(alice)
        link.write(
            frames.open_channel(link.channel),
            frames.data(link.channel, frames.message(1, b"", length=length)),
        )
        assert link.receipts(1) == (0, "too_large")


def test_a_line_may_have_24_mib_and_a_far_longer_one_is_refused_before_its_end(alice):
    control, request = alice.control(), b'{"id":1,"method":"daemon.id"}'
    control.write(request.ljust(24 * MIB) + b"\n")
    assert control.next_reply()["result"] == {"id": alice.id}

    control.write(request.ljust(24 * MIB + 1))
    assert "24 MiB" in control.next_reply()["error"]["message"]
    for _ in range(512):
        control.write(b"x" * MIB)
    control.write(b"\n")
    assert control.call("daemon.id") == {"id": alice.id}
    assert not control.replies


def test_a_line_may_nest_32_deep_and_hold_65536_values(alice):
    control = alice.control()

    def error(value):
        control.write(b'{"id":1,"method":"daemon.id","params":{"x":%b}}\n' % value)
        return control.next_reply()["error"]

    def nested(depth):
        return b"[" * (depth - 2) + b"]" * (depth - 2)

    def numbers(count):
        return b"[" + b"0," * (count - 1) + b"0]"

    # These are read to the end, where the parameter proves unknown.
    for value in [nested(32), numbers(65_500)]:
        assert error(value)["data"]["name"] == "invalid_params"
    for value, limit in [
        (nested(33), "32"),
        (nested(10_000_000), "32"),
        (numbers(65_537), "65536"),
        (numbers(10_000_000), "65536"),
    ]:
        refusal = error(value)
        assert refusal["data"]["name"] == "too_large" and limit in refusal["message"].replace(",", "")


def test_the_most_info_reaches_others_and_more_is_refused(lab, alice):
    most = {"a": "x" * 253, "b": "x" * 253, "c": "x" * 253, "d": "x" * 133}
    alice.call("daemon.info", info=most)
    for info, limit in [
        ({**most, "d": "x" * 134}, "900"),
        ({f"key{number}": "" for number in range(60_000)}, "900"),
        ({"a": "x" * 254}, "255"),
        ({"a": "x" * 20 * MIB}, "255"),
        ({"a" * 20 * MIB: "x"}, "255"),
    ]:
        assert_too_large(alice.refusal("daemon.info", info=info), limit)

    [seen] = wait_until(lab.daemon("bob", auto_connect="no").peers, "bob finds alice")
    assert seen["info"] == most


def test_a_context_far_past_its_limit_is_refused(alice):
    for params in [{"context": "x" * 20 * MIB}, {"context_base64": base64.b64encode(bytes(MIB)).decode()}]:
        assert_too_large(alice.refusal("peer.invite", peer="bob", **params), "64 KiB")
    assert "64 KiB" in peerctl(alice, "invite", "bob", "--context", "x" * 120 * KIB).err


def test_a_huge_value_in_any_parameter_gets_a_short_answer(alice, bob):
    """Names, topics, keys and IDs have small limits, so none may be worked on or repeated at this size."""
    huge, control = "é" * 64 * KIB, alice.control()
    usual = {"to": "bob", "peer": "bob", "body": "x", "timeout": 0.05, "seq": 1, "on": True, "match": True}
    tried = 0
    for method in control.call("rpc.discover")["methods"]:
        required = [each["name"] for each in method["params"] if each.get("required")]
        known = {each["name"] for each in method["params"]}
        base = {name: usual.get(name, "x") for name in {*required, *(known & {"to", "body", "timeout"})}}
        for name in known - {"body", "body_base64"}:
            request = {"id": 1, "method": method["name"], "params": {**base, name: huge}}
            control.write(json.dumps(request, ensure_ascii=False).encode() + b"\n")
            size = len(json.dumps(control.next_reply()))
            assert size < 8 * KIB, (method["name"], name)
            tried += 1
    assert tried > 100
    assert_too_large(alice.refusal("event.subscribe", **{"from": "x" * 256}), "255")
    assert_too_large(alice.refusal("message.send", to=["bob", "x" * 256], body=""), "255")
    assert alice.refusal("message.send", to="x" * 255, body="", timeout=0.01).name == "peer_not_found"


def test_a_file_larger_than_the_disk_is_refused_at_once(lab, alice, bob):
    befriend(alice, bob)
    source = write(lab.directory / "sparse")
    os.truncate(source, 1 << 50)

    for options in [[], ["--queue"]]:
        assert "disk" in peerctl(alice, "send-file", "bob", source, *options).err
    assert names(alice.state / "spool") == [] and unfinished(alice) == []


def test_a_full_file_queue_refuses_before_it_reads_the_file(lab, alice):
    control, source = alice.control(), write(lab.directory / "source")
    ids = [base64.b32encode(os.urandom(32)).decode().lower()[:52] for _ in range(128)]
    for id in ids:
        control.call("peer.trust", peer=id)
    for _ in range(128):
        last = Sending(alice, source, to=ids, queue=True).result()["id"]

    reader, writer = os.pipe()
    with open(reader) as endless, open(writer):
        sending = Sending(alice, endless, to=ids[0], queue=True)
        error = sending.control.reply(sending.request)["error"]
    assert error["data"]["name"] == "no_space" and "16384" in error["message"]
    alice.call("transfer.cancel", id=last)
    assert Sending(alice, source, to=ids, queue=True).outcome() == "queued"


@pytest.fixture
def hasty(lab):
    """A daemon whose `clock` can skip ahead."""
    daemon = lab.daemon("hasty", start=False, link_timeout="1h")
    daemon.clock = FastClock(daemon)
    daemon.start()
    return daemon


def test_a_strangers_offer_waits_five_minutes(lab, alice, hasty):
    alice.wait_connected(hasty)
    sending = Sending(alice, write(lab.directory / "source"), to="hasty")
    [offer] = wait_until(hasty.pending, "the offer arrives")

    hasty.clock.skip(285)
    assert hasty.pending() == [offer]
    hasty.clock.skip(15)
    assert hasty.pending() == []
    assert sending.outcome() == "timeout"
    assert hasty.refusal("pending.accept", id=offer["id"]).name == "not_found"


def test_an_accepted_offer_does_not_expire(lab, hasty):
    guest = WireSender(WirePeer(lab).connect(hasty))
    assert guest.offer("slow", 1) == "offered"
    hasty.call("pending.accept", id=hasty.pending()[0]["id"])
    assert guest.answer() == 0

    hasty.clock.skip(301)
    assert [each["state"] for each in unfinished(hasty)] == ["running"]


def test_sends_and_invitations_wait_30_seconds_unless_told_otherwise(lab, hasty):
    door, away = lab.daemon("door", admit="ask"), WirePeer(lab, "away")
    hasty.trust(away)
    wait_until(lambda: hasty.peer(door), "door is found")
    control = hasty.control()
    calls = [
        control.submit(method, **params, **timeout)
        for method, params in [
            ("peer.invite", {"peer": "door"}),
            ("message.send", {"to": away.id, "body": ""}),
        ]
        for timeout in [{}, {"timeout": 0}, {"timeout": -1}]
    ]
    wait_until(door.pending, "door is asked")
    # Door can be asked before hasty has read the last call, whose time would then start after the skip.
    control.call("daemon.id")

    hasty.clock.skip(20)
    control.call("daemon.id")
    assert not control.replies
    hasty.clock.skip(10)
    assert [control.reply(call, timeout=3)["error"]["data"]["name"] for call in calls] == ["timeout"] * 6
    error = hasty.refusal("message.send", to=away.id, body="", timeout=1e300)
    assert error.name == "invalid_params" and "years" in error.message
