"""Named readers of the inbox."""

from harness import wait_until
from harness.messaging import KIB, befriend, numbered, numbers, outbox, send_all, wait_drained


def cursors(daemon):
    return {each.pop("name"): each for each in daemon.call("cursor.list")["cursors"]}


def test_a_cursor_carries_on_after_what_was_acknowledged_even_through_a_crash(alice, bob):
    for number, topic in enumerate(["a/1", "b", "a/2", "a/3"]):
        alice.send(bob, str(number), topic=topic)
    params = {"types": ["message"], "cursor": "c", "topics": ["a/*"], "from": alice.id}
    events = bob.subscribe(**params)
    assert [events.next_event("message")["seq"] for _ in range(3)] == [1, 3, 4]
    for seq in [3, 1]:
        assert events.call("cursor.ack", name="c", seq=seq) == {}
    bob.kill()
    bob.start()

    assert cursors(bob) == {
        "c": {"seq": 3, "behind": 1, "topics": ["a/*"], "from": alice.id, "trusted": False}
    }
    assert bob.subscribe(**params).next_event("message")["seq"] == 4
    assert bob.subscribe(**params, after=1).next_event("message")["seq"] == 3
    assert cursors(bob)["c"]["behind"] == 2


def test_bad_calls_about_cursors_are_named(alice, bob):
    alice.send(bob, "x")
    for number in range(256):
        with bob.control() as control:
            control.call("event.subscribe", cursor=str(number))
    for method, params, name in [
        ("event.subscribe", {"cursor": "one-more"}, "busy"),
        ("event.subscribe", {"cursor": "two words"}, "invalid_params"),
        ("event.subscribe", {"cursor": "0", "from": "nobody"}, "peer_not_found"),
        ("cursor.ack", {"name": "0", "seq": 2}, "invalid_params"),
        ("cursor.ack", {"name": "0", "seq": -1}, "invalid_params"),
        ("cursor.ack", {"name": "none", "seq": 1}, "not_found"),
        ("cursor.delete", {"name": "none"}, "not_found"),
    ]:
        assert bob.refusal(method, **params).name == name, params
    assert [each["seq"] for each in cursors(bob).values()] == [0] * 256


def test_a_cursor_holds_the_inbox_full_until_it_moves_or_goes(lab, alice):
    bob = lab.daemon("bob", inbox_size="256K")
    befriend(alice, bob)
    bob.subscribe(cursor="slow", types=["warning"])
    bob.subscribe(cursor="elsewhere", types=["warning"], topics=["other"])
    bodies = numbered(5, 60 * KIB)
    send_all(alice, bob, bodies[:3])

    def check_full():
        error = alice.refusal("message.send", to="bob", body=bodies[4])
        assert (error.name, error.data["results"][0]["status"]) == ("peer_full", "not_sent")
        assert "slow" in bob.warnings()["inbox_full"]["message"]

    check_full()
    assert numbers(bob.inbox()) == [0, 1, 2]
    bob.call("cursor.ack", name="slow", seq=1)
    assert bob.warnings() == {}
    alice.send(bob, bodies[3])
    check_full()
    bob.subscribe(cursor="slow", types=["warning"], after=2)
    assert bob.warnings() == {}
    alice.send(bob, bodies[3])
    check_full()
    bob.call("cursor.delete", name="slow")
    alice.send(bob, bodies[4])
    assert (numbers(bob.inbox()), bob.warnings(), list(cursors(bob))) == ([3, 3, 4], {}, ["elsewhere"])


def test_a_small_queued_message_does_not_overtake_one_that_found_the_inbox_full(lab, alice):
    bob = lab.daemon("bob", inbox_size="256K")
    befriend(alice, bob)
    bob.subscribe(cursor="c", types=["warning"])
    send_all(alice, bob, [*numbered(4, 60 * KIB), "00004"], queue=True)
    wait_until(lambda: "outbox_stuck" in alice.warnings(), "alice warns")
    assert [each["to"][0]["error"]["name"] for each in outbox(alice)] == ["peer_full"] * 2

    bob.call("cursor.ack", name="c", seq=3)
    wait_drained(alice)
    assert numbers(bob.inbox(after=3)) == [3, 4]


def test_a_cursor_does_not_hold_a_guests_messages_and_is_told_of_the_gap(lab, alice):
    bob = lab.daemon("bob", inbox_size="1M")
    bob.subscribe(cursor="c", types=["warning"])
    send_all(alice, bob, numbered(10, 60 * KIB))

    events = bob.subscribe(cursor="c", types=["message", "gap"])
    assert events.next_event("gap") == {"type": "gap", "missed": 8, "first_seq": 1, "last_seq": 8}
    assert events.next_event("message")["seq"] == 9


def test_two_unicode_forms_of_a_name_are_two_cursors_before_and_after_a_restart(alice, bob):
    composed, decomposed = "caf\u00e9", "cafe\u0301"
    alice.send(bob, "first")
    bob.subscribe(cursor=composed)
    assert bob.refusal("cursor.ack", name=decomposed, seq=1).name == "not_found"

    bob.subscribe(cursor=decomposed)
    bob.call("cursor.ack", name=decomposed, seq=1)

    for _ in range(2):
        positions = {each["name"]: each["seq"] for each in bob.call("cursor.list")["cursors"]}
        assert positions == {composed: 0, decomposed: 1}
        bob.restart()
