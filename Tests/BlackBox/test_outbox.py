"""Queued messages, retry keys, and what a sender's restart or backup does to them."""

import shutil
import signal

import pytest

from harness import wait_until
from harness.disks import on_small_disk
from harness.messaging import (
    KIB,
    befriend,
    numbered,
    numbers,
    outbox,
    outcomes,
    send_all,
    switch_off,
    wait_drained,
)


@pytest.mark.parametrize("end", ["stop", "kill"])
def test_queued_messages_outlive_both_daemons_but_expired_and_timed_out_ones_do_not(alice, away, end):
    assert outcomes(alice.call("message.send", to="bob", body="first", queue=True)) == [("bob", "queued")]
    alice.send(away, "expires", queue=True, ttl=0.3)
    alice.send(away, "second", queue=True, ttl=3600)
    assert alice.refusal("message.send", to="bob", body="timed out", timeout=0.3).name == "timeout"
    getattr(alice, end)()
    alice.start()
    alice.send(away, "third", queue=True)

    away.start()
    wait_drained(alice)
    alice.restart()
    alice.send(away, "last", queue=True)
    wait_drained(alice)
    assert away.bodies() == [b"first", b"second", b"third", b"last"]
    assert alice.status()["outbox"]["bytes"] == 0


def test_a_message_expires_while_the_daemon_runs(alice, away):
    alice.send(away, "expires", queue=True, ttl=0.2)
    wait_drained(alice)
    away.start()
    alice.send(away, "last", queue=True)
    wait_drained(alice)

    assert away.bodies() == [b"last"]


def test_a_long_queue_arrives_once_and_in_order_through_crashes(alice, away):
    send_all(alice, away, numbered(6000, 2 * KIB), queue=True)
    away.start()
    for victim, count in [(alice, 500), (away, 2000), (alice, 3500)]:
        wait_until(lambda: away.status()["inbox"]["last_seq"] >= count, f"{count} have arrived")
        victim.kill()
        victim.start()
    wait_drained(alice)

    assert numbers(away.inbox()) == list(range(6000))


@pytest.mark.parametrize("how", ["timeout", "ttl", "cancel"])
def test_a_message_given_up_during_a_cut_is_not_replayed(lab, how):
    alice, bob = lab.daemon("alice", link_timeout=2), lab.daemon("bob", link_timeout=2)
    befriend(alice, bob)
    bob.host.link.cut()
    if how == "timeout":
        assert alice.refusal("message.send", to="bob", body="given up", timeout=0.3).name == "timeout"
    else:
        queued = alice.send(bob, "given up", queue=True, ttl=0.3 if how == "ttl" else None)
    alice.send(bob, "kept", queue=True)
    if how == "cancel":
        alice.call("outbox.cancel", id=queued["id"])
    wait_until(lambda: not alice.is_connected(bob), "alice drops the link")
    bob.host.link.mend()
    wait_drained(alice)

    assert bob.bodies() == [b"kept"]


def test_the_outbox_is_listed_in_pages_and_a_message_is_cancelled(alice, away):
    first = alice.send(away, "abc", queue=True, topic="t", key="k", ttl=100)["id"]
    second = alice.send(away, "kept", queue=True)["id"]

    page = alice.call("outbox.list", limit=1)
    [entry] = page["messages"]
    assert 80 < entry.pop("ttl") <= 100 and entry.pop("time")
    assert entry == {
        "id": first,
        "to": [{"peer": away.id, "name": "bob"}],
        "topic": "t",
        "key": "k",
        "size": 3,
    }
    rest = alice.call("outbox.list", after=page["next"])
    assert (page["more"], rest["more"]) == (True, False)
    assert [(each["id"], each["ttl"]) for each in rest["messages"]] == [(second, None)]

    assert alice.call("outbox.cancel", id=first) == {"id": first}
    for id in [first, "nonsense"]:
        assert alice.refusal("outbox.cancel", id=id).name == "not_found"
    away.start()
    wait_drained(alice)
    assert away.bodies() == [b"kept"]


def test_a_message_for_several_stays_until_the_last_has_it(lab, alice, away):
    carol = lab.daemon("carol")
    alice.wait_connected(carol)
    sent = alice.call("message.send", all=True, body="x" * 10_000, queue=True)

    assert outcomes(sent) == [("bob", "queued"), ("carol", "queued")]
    wait_until(lambda: [each["name"] for each in outbox(alice)[0]["to"]] == ["bob"], "carol has it")
    assert alice.status()["outbox"]["bytes"] < 20_000
    away.start()
    wait_drained(alice)
    assert [each["id"] for each in away.inbox() + carol.inbox()] == [sent["id"]] * 2


def test_an_unknown_recipient_neither_delays_nor_reorders_the_queue_of_another(alice, bob):
    control = alice.control()
    first = control.submit("message.send", to=["nobody", "bob"], body="first", queue=True)
    control.call("message.send", to="bob", body="second", queue=True)
    wait_drained(alice)

    assert bob.bodies() == [b"first", b"second"]
    assert outcomes(control.reply(first)["error"]["data"]) == [
        ("nobody", "peer_not_found"),
        ("bob", "queued"),
    ]


@pytest.mark.parametrize("remedy", ["trust", "cancel"])
def test_a_refused_message_holds_up_those_behind_it(alice, bob, remedy):
    large = "x" * (64 * KIB + 1)
    send_all(alice, bob, ["before", large, "behind"], queue=True)
    wait_until(lambda: "outbox_stuck" in alice.warnings(), "alice warns")
    stuck, _ = outbox(alice)
    assert stuck["to"][0]["error"]["name"] == "too_large"
    alice.send(bob, "unqueued")

    if remedy == "trust":
        bob.trust(alice)
    else:
        alice.call("outbox.cancel", id=stuck["id"])
    wait_drained(alice)
    expected = ["before", "unqueued", *([large] if remedy == "trust" else []), "behind"]
    assert [each["body"] for each in bob.inbox()] == expected
    assert alice.warnings() == {}


def test_a_key_is_stored_once_for_each_sender(lab, alice, bob):
    alice.send(bob, "first", key="k")
    bob.kill()
    bob.start()
    alice.restart()
    assert outcomes(alice.send(bob, "retry", key="k")) == [("bob", "delivered")]
    alice.send(bob, "queued retry", key="k", queue=True)
    wait_drained(alice)
    send_all(alice, bob, ["another key", "its retry"], key="k" * 255)
    lab.daemon("carol").send(bob, "another sender", key="k")

    assert bob.bodies() == [b"first", b"another key", b"another sender"]


def test_a_sender_restored_from_a_backup_is_not_taken_for_a_repeat(lab, alice, away):
    alice.send(away, "in the backup", queue=True)
    alice.stop()
    shutil.copytree(alice.state, lab.directory / "backup")
    away.start()

    def send_both_ways(text):
        alice.start()
        send_all(alice, away, [f"{text}, queued"] * 2, queue=True)
        wait_drained(alice)
        alice.send(away, text)
        alice.stop()

    send_both_ways("old")
    shutil.rmtree(alice.state)
    shutil.copytree(lab.directory / "backup", alice.state)
    send_both_ways("new")

    assert away.bodies() == [b"in the backup", *[b"old, queued"] * 2, b"old", *[b"new, queued"] * 2, b"new"]


def test_options_that_do_not_fit_are_named(alice, bob):
    for params, cause in [
        ({"delivery": "live", "queue": True}, "queue"),
        ({"delivery": "unreliable", "key": "k"}, "key"),
        ({"delivery": "soon"}, "delivery"),
        ({"ttl": 0}, "ttl"),
        ({"queue": True, "ttl": -1}, "ttl"),
        ({"queue": True, "ttl": 0}, "ttl"),
        ({"queue": True, "ttl": 1e300}, "ttl"),
        ({"key": ""}, "key"),
        ({"key": "k" * 256}, "key"),
        ({"topic": "a*"}, "topic"),
        ({"all": True}, "exactly one"),
        ({"group": "g"}, "exactly one"),
    ]:
        error = alice.refusal("message.send", to="bob", body="x", **params)
        assert error.name == "invalid_params" and cause in error.message, params
    assert (outbox(alice), bob.inbox()) == ([], [])


def test_forgetting_a_peer_withdraws_the_batch_that_was_on_its_way(alice, bob):
    befriend(alice, bob)
    bob.process.signal(signal.SIGSTOP)
    alice.send(bob, "dropped", queue=True)
    wait_until(
        lambda: bob.host.run("ss", "-Htn", "state", "established").out.split()[0] != "0", "it has left"
    )
    bob.kill()
    assert alice.call("peer.forget", peer=bob.id)["dropped_messages"] == 1
    bob.start()
    alice.send(bob, "after", queue=True, timeout=20)
    wait_drained(alice)
    assert bob.bodies() == [b"after"]


def test_forgetting_a_peer_empties_an_outbox_that_has_filled_its_disk(lab):
    alice, bob = on_small_disk(lab, "alice", "12m"), lab.daemon("bob")
    befriend(alice, bob)
    switch_off(bob, seen_by=alice)
    control, queued, accepted = alice.control(), 0, 500
    while accepted == 500:
        for _ in range(500):
            control.submit("message.send", to=bob.id, body="x" * 200, queue=True)
        accepted = sum("error" not in control.next_reply() for _ in range(500))
        queued += accepted
    assert alice.call("peer.forget", peer=bob.id)["dropped_messages"] == queued > 10_000
    assert alice.status()["outbox"]["bytes"] == 0
