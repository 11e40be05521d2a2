"""Held values, which are presence."""

import signal
import time

from harness import stays_true, wait_until
from harness.messaging import KIB, befriend
from harness.values import hold, keyed, known, put, round_trip, wait_known

ALIVE = {("alice", "alive"): "yes"}


def test_a_value_goes_when_its_holder_is_killed(alice, bob):
    befriend(alice, bob)
    events = bob.subscribe(types="value")
    holder = alice.spawn_peerctl("hold", "alive", "yes")
    assert events.next_event("value", key="alive")["held"]

    holder.kill()

    events.next_event("value.gone", key="alive", held=True)
    assert alice.is_connected(bob) and known(bob) == known(alice) == {}


def test_hold_runs_a_command_and_exits_as_it_does(alice):
    result = alice.peerctl(
        "hold", "alive", "yes", "--", "sh", "-c", "peerctl get alive; cat; exit 7", input="!", status=7
    )

    assert result.out == "yes!"
    wait_known(alice, {})
    assert "put -- before a command" in alice.peerctl("hold", "alive", "two", "words", status=2).err


def test_hold_outlasts_a_restart_and_ends_its_command_with_itself(alice):
    script = "trap 'echo ended; exit' TERM; echo ready; while sleep 0.01; do :; done"
    holder = alice.spawn_peerctl("hold", "alive", "yes", "--", "sh", "-c", script)
    holder.wait_for_output("ready")

    alice.restart()

    wait_known(alice, ALIVE)
    holder.signal(signal.SIGTERM)
    holder.wait_for_output("ended")
    wait_known(alice, {})


def test_a_value_goes_after_a_power_cut_and_returns_with_its_writer(lab):
    alice, bob = keyed(lab, "alice", "bob", link_timeout=2)
    events = bob.subscribe(types=["value", "peer.state"])
    hold(alice, "alive", "yes")
    events.next_event("value")

    alice.host.link.cut()

    events.next_event("peer.state", state="connecting")
    lost = time.monotonic()
    events.next_event("value.gone")
    assert time.monotonic() - lost > 2, "it must linger"
    assert bob.peer(alice)["state"] == "connecting", "it must go before the session does"
    alice.host.link.mend()
    wait_known(bob, ALIVE)


def test_a_value_stays_through_changes_of_link(lab):
    alice, bob = keyed(lab, "alice", "bob")
    events = bob.subscribe(types=["value", "peer.state"])
    hold(alice, "alive", "yes")
    events.next_event("value")

    for _ in range(2):
        alice.host.reset_tcp_connections()
        events.next_event("peer.state", state="connecting")
        events.next_event("peer.state", state="connected")

    stays_true(lambda: known(bob) == ALIVE, "the value is there", 3.5)
    assert events.events_so_far("value.gone") == [] and len(events.events_so_far("value")) == 1


def test_a_held_value_is_neither_stored_nor_passed_on(lab):
    alice, bob, carol = keyed(lab, "alice", "bob", "carol")
    carol.peerctl("disconnect", "alice")
    hold(alice, "alive", "yes")
    wait_known(bob, ALIVE)
    round_trip(bob, carol)
    assert known(carol) == {}

    alice.kill()
    bob.restart()

    assert known(bob) == {}


def test_a_held_value_covers_a_lasting_one_as_a_last_will(lab):
    alice, bob = keyed(lab, "alice", "bob")
    for _ in range(3):
        put(alice, "status", "offline")
    holder = hold(alice, "status", "online")
    wait_known(bob, {("alice", "status"): "online"}, newest=True)

    holder.call("value.unset", key="status")

    wait_known(bob, {("alice", "status"): "offline"})


def test_of_two_holders_of_a_key_the_later_counts_and_either_may_go(alice):
    first, second, third = (hold(alice, "alive", text) for text in ["yes", "second", "third"])
    events = alice.subscribe(types="value")
    assert events.next_event("value")["body"] == "third"

    second.socket.close()
    third.socket.close()

    wait_known(alice, ALIVE)
    assert events.events_so_far("value.gone") == []
    first.socket.close()
    events.next_event("value.gone")


def test_guests_share_only_what_both_sides_have_opened_to_them(alice, bob):
    plain, open_to_guests = bob.subscribe(types="value"), bob.subscribe(types="value", guests=True)
    hold(alice, "private", "x")
    hold(alice, "alive", "yes", guests=True)

    assert open_to_guests.next_event("value", key="alive")["trusted"] is False
    assert known(bob, guests=True) == ALIVE and known(bob) == {} and plain.events_so_far("value") == []
    assert bob.peerctl("get", "alive", "--guests").out == "yes"
    alice.trust(bob)
    round_trip(alice, bob)
    assert known(bob, guests=True) == ALIVE

    bob.trust(alice)
    wait_known(bob, {**ALIVE, ("alice", "private"): "x"})
    alice.call("peer.untrust", peer=bob.id)
    wait_known(bob, ALIVE)


def test_the_limits_on_held_values(alice, bob):
    befriend(alice, bob)
    control = alice.control()
    for number in range(256):
        body = "x" * (4 if number < 64 else 64) * KIB
        control.call("value.set", key=f"{number}", body=body, held=True, guests=number < 64)

    assert (
        "64 values for guests"
        in control.refusal("value.set", key="x", body="", held=True, guests=True).message
    )
    for number in range(256, 316):
        control.call("value.set", key=f"{number}", body="x" * 64 * KIB, held=True)
    assert control.refusal("value.set", key="x", body="x", held=True).name == "no_space"
    wait_until(lambda: len(known(bob)) == 316, "bob has them all")
    control.socket.close()
    wait_known(bob, {})
    wait_until(lambda: bob.status()["memory"]["bytes"] < 512 * KIB, "the memory is free")
