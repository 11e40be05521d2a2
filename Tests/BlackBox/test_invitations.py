"""Each outcome of an invitation, from both sides, and ending a session."""

import base64
import signal

import pytest

from harness import frames, stays_true, wait_until
from harness.wire import WirePeer

CONTEXT_LIMIT = 64 << 10


@pytest.fixture
def door(lab, alice):
    """A daemon that asks about strangers, which alice has found."""
    door = lab.daemon("door", admit="ask")
    wait_until(lambda: alice.peer(door) and door.peer(alice), "they find each other")
    return door


def test_an_accepted_invitation_connects_them_and_grants_no_trust(alice, door):
    events = door.subscribe()
    invite = alice.spawn_peerctl("invite", "door", "--context", "table 4")

    asked = events.next_event("invitation")
    expected = {"kind": "invitation", "from": alice.id, "name": "alice", "context": "table 4"}
    assert asked["pending"] is True and asked["certificates"] == []
    [waiting] = door.pending()
    assert expected.items() <= waiting.items() <= asked.items()
    assert "table 4" in door.peerctl("pending").out
    assert invite.running and not alice.is_connected(door) and not door.is_connected(alice)

    door.peerctl("accept", asked["id"])
    invite.finish(status=0)
    assert events.next_event("invitation.ended", id=asked["id"])["outcome"] == "accepted"
    assert alice.is_connected(door) and door.pending() == []
    alice.send(door, "thanks")
    door.send(alice, "welcome")
    assert [message["trusted"] for message in door.inbox() + alice.inbox()] == [False, False]
    assert len(events.events_so_far("invitation")) == 1


def test_a_declined_invitation_says_so_and_can_be_made_again(alice, door):
    events = door.subscribe()
    invite = alice.spawn_peerctl("invite", "door", "--json")
    first = events.next_event("invitation")

    door.peerctl("decline", first["id"])

    result = invite.finish(status=6)
    assert result.json["error"]["data"]["name"] == "declined" and "declined" in result.err
    assert events.next_event("invitation.ended", id=first["id"])["outcome"] == "declined"
    assert door.pending() == [] and events.events_so_far("peer.state", state="connected") == []
    door.peerctl("accept", first["id"], status=1)

    invite = alice.spawn_peerctl("invite", "door")
    door.call("pending.accept", id=events.next_event("invitation")["id"])
    invite.finish(status=0)


def test_an_unanswered_invitation_times_out_on_both_sides(alice, door):
    events = door.subscribe()

    alice.peerctl("invite", "door", "--timeout", "1", status=5)

    id = events.next_event("invitation")["id"]
    assert events.next_event("invitation.ended", id=id)["outcome"] == "withdrawn"
    assert door.refusal("pending.accept", id=id).name == "not_found"
    assert not door.is_connected(alice)


@pytest.mark.parametrize("ending", ["interrupted", "killed", "connection closed", "daemon killed"])
def test_an_invitation_is_withdrawn_when_its_caller_goes_away(alice, door, ending):
    events = door.subscribe()
    if ending == "connection closed":
        control = alice.control()
        control.submit("peer.invite", peer="door", timeout=600)
    else:
        invite = alice.spawn_peerctl("invite", "door", "--timeout", "10m")
    id = events.next_event("invitation")["id"]

    {
        "interrupted": lambda: invite.signal(signal.SIGINT),
        "killed": lambda: invite.kill(),
        "connection closed": lambda: control.socket.close(),
        "daemon killed": alice.kill,
    }[ending]()

    assert events.next_event("invitation.ended", id=id)["outcome"] == "withdrawn"
    assert door.pending() == []


@pytest.mark.parametrize("rule", ["drop", "reject with tcp reset"])
def test_a_peer_that_was_never_asked_is_unreachable_and_not_timed_out(alice, door, rule):
    events = door.subscribe()
    door.host.firewall(incoming=f"meta l4proto tcp {rule}")

    result = alice.peerctl("invite", "door", "--timeout", "1", "--json", status=1)

    assert result.json["error"]["data"]["name"] == "peer_unreachable"
    assert events.events_so_far("invitation") == []


def test_inviting_nobody_is_told_apart(alice):
    assert alice.refusal("peer.invite", peer="nobody", timeout=0.2).name == "peer_not_found"


def test_a_peer_that_admits_only_the_trusted_is_not_asked(lab, alice):
    vault = lab.daemon("vault", admit="trusted")
    events = vault.subscribe()

    assert "trust" in alice.peerctl("invite", "vault", status=6).err
    assert vault.refusal("message.send", to="alice", body="x").name == "not_trusted"
    assert events.events_so_far("invitation") == []

    vault.peerctl("invite", "alice")
    alice.send(vault, "as a guest")
    assert vault.inbox()[0]["trusted"] is False


@pytest.mark.parametrize("why", ["admits anyone", "is connected already", "trusts her"])
def test_a_peer_that_need_not_ask_still_gets_the_context(lab, why):
    alice = lab.daemon("alice", auto_connect="yes" if why == "is connected already" else "no")
    bob = lab.daemon("bob", auto_connect="no", admit="ask" if why == "trusts her" else "anyone")
    if why == "trusts her":
        bob.trust(alice)
    if why == "is connected already":
        alice.wait_connected(bob)
    events = bob.subscribe()

    assert alice.call("peer.invite", peer="bob", context="hi")["peer"]["state"] == "connected"

    event = events.next_event("invitation")
    assert (event["from"], event["context"], event["pending"]) == (alice.id, "hi", False)
    assert bob.pending() == []


def test_a_trusted_peers_invitations_leave_the_guests_allowance_alone(lab, alice):
    friend, guest = WirePeer(lab, "friend"), WirePeer(lab, "guest")
    alice.trust(friend)
    from_friend, from_guest = friend.connect(alice), guest.connect(alice)
    events = alice.subscribe(types=["invitation"])

    # Guests may send 500 at once and then 50 a second, so these would shut them out for 50 s.
    for _ in range(30):
        from_friend.write(frames.invitation(b"again") * 100)
        assert [events.next_event("invitation")["from"] for _ in range(100)] == [friend.id] * 100
    from_guest.write(frames.invitation(b"knock"))

    event = events.next_event("invitation")
    assert (event["from"], event["context"]) == (guest.id, "knock")


def test_only_a_users_action_raises_an_invitation(alice, door):
    events = door.subscribe()
    alice.peerctl("wait", "door", "--timeout", "1", status=5)

    assert "refused" in alice.findings(), "alice has not dialled by herself"
    assert events.events_so_far("invitation") == []


@pytest.mark.parametrize("answer", ["accept", "decline"])
def test_a_send_asks_first_and_arrives_only_if_accepted(alice, door, answer):
    events = door.subscribe()
    send = alice.spawn_peerctl("send", "door", "let me in")
    asked = events.next_event("invitation")
    assert asked["context"] == ""
    stays_true(lambda: send.running and door.inbox() == [], "the message is held back", 0.3)

    door.call(f"pending.{answer}", id=asked["id"])

    send.finish(status=0 if answer == "accept" else 6)
    assert door.bodies() == ([b"let me in"] if answer == "accept" else [])


def test_an_inviter_sends_nothing_but_the_invitation_until_it_is_accepted(lab):
    alice, door = lab.daemon("alice", auto_connect="no"), WirePeer(lab, "door")
    door.advertise()
    control = alice.control()
    invite = control.submit("peer.invite", peer="door", context="knock")
    link = door.accept()
    (first, offered), (second, _) = link.read(), link.read()
    assert (first, frames.parse_fields(offered), second) == (frames.INVITATION, {1: b"knock"}, frames.HELLO)

    link.write(frames.frame(frames.WAITING))
    control.submit("message.send", to="door", body="too early", timeout=0.5)
    assert "error" in control.next_reply()
    link.write(frames.frame(frames.CLOSE, b"\x08declined"))

    assert link.rest() == []
    assert control.reply(invite)["error"]["data"]["name"] == "declined"


def test_a_stranger_that_does_not_wait_for_the_answer_achieves_nothing(lab):
    door = lab.daemon("door", admit="ask", advertise="no")
    wire, events = WirePeer(lab, versus=door, leader=True), door.subscribe()
    link = wire.dial(door)
    link.invite(b"knock")
    assert link.read() == (frames.WAITING, b"")

    link.write(
        frames.frame(frames.SELECT, frames.u64(1, 0, 0, 1)),
        frames.open_channel(link.channel),
        frames.data(link.channel, frames.message(1, b"pushy")),
        frames.frame(frames.PING, frames.u64(1)),
        frames.frame(frames.PAIRING, b"\1" + bytes(32)),
        frames.invitation(b"again"),
        frames.frame(frames.CLOSE, b"\x09cancelled"),
    )

    assert [type for type, _ in link.rest() if type != frames.CLOSE] == []
    events.next_event("invitation.ended")
    assert door.inbox() == [] and door.peers(all=True) == []
    events.call("daemon.id")
    assert [event["type"] for event in events.events] == ["invitation", "invitation.ended"]


def test_a_context_over_the_limit_on_the_wire_is_never_shown(lab, door):
    link = WirePeer(lab).dial(door)
    link.invite(bytes(CONTEXT_LIMIT + 1))

    assert link.close_reason() == "protocol_error"
    assert door.pending() == []


def test_a_late_subscriber_is_told_what_waits_and_a_timeout_of_zero_is_the_default(alice, door):
    control = alice.control()
    invite = control.submit("peer.invite", peer="door", context="early", timeout=0)
    [waiting] = wait_until(door.pending, "the invitation arrives")

    replayed = door.subscribe(types=["invitation"]).next_event("invitation")

    assert (replayed["id"], replayed["context"], replayed["pending"]) == (waiting["id"], "early", True)
    door.call("pending.accept", id=replayed["id"])
    assert control.result(invite)["peer"]["id"] == door.id


def test_an_invitation_waits_longer_than_a_greeting_may_take(alice, door):
    events = door.subscribe()
    invite = alice.spawn_peerctl("invite", "door")
    id = events.next_event("invitation")["id"]

    stays_true(lambda: [each["id"] for each in door.pending()] == [id], "the same one waits", 11)

    door.call("pending.accept", id=id)
    invite.finish(status=0)


def test_a_context_is_exact_up_to_its_limit(alice, door):
    events, control = door.subscribe(), alice.control()
    error = alice.refusal("peer.invite", peer="door", context="x" * (CONTEXT_LIMIT + 1))
    assert error.name == "too_large" and "64 KiB" in error.message
    context = base64.b64encode(bytes(range(256)) * (CONTEXT_LIMIT // 256)).decode()

    control.submit("peer.invite", peer="door", context_base64=context)

    assert events.next_event("invitation")["context_base64"] == context


def test_a_context_cannot_steer_a_terminal(alice, door):
    context = "\x1b[2J\u202eevil\r\nforged line"
    watch = door.spawn_peerctl("watch", "--type", "invitation")
    alice.control().submit("peer.invite", peer="door", context=context)
    watch.wait_for_output("evil")

    table = door.peerctl("pending").out
    assert "\\x1b[2J\\u202eevil" in table and len(table.splitlines()) == 2
    for text in [table, watch.out, door.process.err]:
        assert not any(raw in text for raw in ["\x1b", "\u202e", "\nforged"]), text
    assert door.peerctl("pending", "--json").json["pending"][0]["context"] == context


def test_an_accepted_guest_outlives_its_link_but_not_its_session(alice, door):
    events = door.subscribe()
    invite = alice.spawn_peerctl("invite", "door")
    door.call("pending.accept", id=events.next_event("invitation")["id"])
    invite.finish(status=0)

    alice.host.reset_tcp_connections()
    alice.send(door, "on a new link")
    assert len(events.events_so_far("invitation")) == 1

    alice.kill()
    alice.start()
    send = alice.spawn_peerctl("send", "door", "in a new session")
    door.call("pending.decline", id=events.next_event("invitation")["id"])
    send.finish(status=6)


def test_two_peers_that_invite_each_other_at_once_get_one_session_each_time(lab):
    alice, bob = (lab.daemon(name, admit="ask") for name in ["alice", "bob"])
    sides = [(alice.subscribe(types=["peer.state"]), bob), (bob.subscribe(types=["peer.state"]), alice)]
    wait_until(lambda: alice.peer(bob) and bob.peer(alice), "they find each other")

    for round in range(100):
        order = sides[:: 1 if round % 2 else -1]
        invites = [(control, control.submit("peer.invite", peer=other.id)) for control, other in order]
        for control, invite in invites:
            assert control.result(invite)["peer"]["state"] == "connected"
        alice.send(bob, str(round))
        bob.call("peer.disconnect", peer=alice.id)
        wait_until(lambda: alice.peer(bob)["state"] == "disconnected", "alice hears of it")

    assert len(bob.inbox()) == 100 and alice.pending() == bob.pending() == []
    for control, _ in sides:
        states = [event["peer"]["state"] for event in control.events_so_far("peer.state")]
        assert states.count("disconnected") == 100


@pytest.mark.parametrize("actor", ["the one who left", "the one who was left"])
def test_after_a_disconnect_neither_redials_until_a_user_acts(alice, bob, actor):
    alice.trust(bob)
    bob.trust(alice)
    wait_until(lambda: alice.peer(bob)["nearby"] and bob.peer(alice)["nearby"], "each could dial the other")
    events = bob.subscribe()

    alice.peerctl("disconnect", "bob")

    events.next_event("peer.state", state="disconnected")
    stays_true(lambda: alice.peer(bob)["state"] == bob.peer(alice)["state"] == "disconnected", "it lasts", 1)
    sender, receiver = (alice, bob) if actor == "the one who left" else (bob, alice)
    sender.send(receiver, "again")
    assert receiver.is_connected(sender)


def test_a_user_who_acts_while_an_automatic_dial_is_turned_away_still_gets_through(lab, alice):
    wire, control = WirePeer(lab), alice.control()
    wire.advertise()
    automatic = wire.accept()
    automatic.expect(frames.HELLO)
    control.submit("peer.ping", peer=wire.id)
    control.call("daemon.id")

    automatic.write(frames.frame(frames.CLOSE, b"\x0cdisconnected"))

    assert int.from_bytes(wire.accept().greet()[6]) == 1


def test_disconnecting_everyone_leaves_the_others_connected(lab, alice, bob):
    carol = lab.daemon("carol")
    alice.wait_connected(carol)
    bob.wait_connected(carol)

    left = alice.peerctl("disconnect", "--all", "--json").json["peers"]

    assert {peer["name"]: peer["state"] for peer in left} == {"bob": "disconnected", "carol": "disconnected"}
    wait_until(lambda: not bob.is_connected(alice) and not carol.is_connected(alice), "both hear of it")
    assert bob.is_connected(carol)
    assert alice.refusal("peer.disconnect").name == "invalid_params"
