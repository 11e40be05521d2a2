"""Requests and their answers, through the control socket."""

import base64

import pytest

from harness import body_of
from harness.messaging import KIB, MIB, befriend, outcomes, switch_off


def respond(daemon, topic="*", **params):
    control = daemon.control()
    assert control.call("request.listen", topic=topic, **params) == {}
    return control


def ask(daemon, **params):
    control = daemon.control()
    return control, control.submit("request.send", **{"to": "bob", "topic": "t", "body": "?", **params})


@pytest.mark.parametrize("body", [b"", b"\0\xff", bytes(range(256)) * (64 * KIB)], ids=len)
def test_a_request_and_its_answer_arrive_exactly(alice, bob, body):
    befriend(alice, bob)
    responder, asker = respond(bob, "jobs/*"), alice.control()
    call = asker.submit("request.send", to="bob", topic="jobs/1", body_base64=base64.b64encode(body).decode())

    request = responder.next_event("request", topic="jobs/1", name="alice", trusted=True)
    answer = base64.b64encode(body_of(request)[::-1]).decode()
    responder.call("request.reply", id=request["id"], body_base64=answer, exit_status=255)
    [result] = asker.result(call)["results"]
    is_exact = body_of(result) == body[::-1]  # Kept out of the assertion, which would print 16 MiB.
    assert is_exact
    assert (result["peer"], result["status"], result["exit_status"]) == (bob.id, "answered", 255)


def test_a_request_that_nobody_will_answer_says_why_at_once(alice, bob):
    def refusal(body="?"):
        return alice.refusal("request.send", to="bob", topic="t", body=body, timeout=3600).name

    respond(bob, "other", guests=True)
    assert refusal() == "no_listener"
    for_trusted = respond(bob, "t")
    assert refusal() == "not_trusted"
    for_guests = respond(bob, "t", guests=True)
    assert refusal("x" * (64 * KIB + 1)) == "too_large"
    assert refusal("x" * (16 * MIB + 1)) == "too_large"

    for _ in range(8):
        ask(alice)
        for_guests.next_event("request", trusted=False)
    assert refusal() == "busy"
    assert for_trusted.events_so_far("request") == []


def test_answers_are_streamed_as_they_come_and_the_silent_peer_is_named(lab, alice, bob):
    carol = lab.daemon("carol")
    alice.wait_connected(carol)
    silent, willing = respond(bob, guests=True), respond(carol, guests=True)
    asker, call = ask(alice, to=None, all=True, stream=True, timeout=2)
    willing.call("request.reply", id=willing.next_event("request")["id"], body="yes")

    answer = asker.next_event("answer")
    assert (answer["name"], answer["body"], list(asker.replies)) == ("carol", "yes", [])
    assert asker.next_event("answer")["error"]["name"] == "timeout"
    final = asker.reply(call)["error"]["data"]
    assert (final["id"], outcomes(final)) == (answer["id"], [("bob", "timeout"), ("carol", "answered")])
    assert "body" not in final["results"][1]
    late = silent.next_event("request.cancelled")["id"]
    assert silent.refusal("request.reply", id=late, body="late").name == "not_found"


def test_only_the_responder_answers_and_only_once(alice, bob):
    responder = respond(bob, guests=True)
    asker, call = ask(alice)
    id = responder.next_event("request")["id"]

    assert bob.refusal("request.reply", id=id, body="other").name == "not_found"
    assert responder.refusal("request.reply", id=id, body="", exit_status=256).name == "invalid_params"
    responder.call("request.reply", id=id, body="first")
    assert responder.refusal("request.reply", id=id, body="second").name == "not_found"
    assert asker.result(call)["results"][0]["body"] == "first"


def test_responders_share_the_work_and_answers_find_their_requests(alice, bob):
    befriend(alice, bob)
    responders, asker = [respond(bob), respond(bob)], alice.control()
    for _ in range(3):
        calls = [asker.submit("request.send", to="bob", topic="t", body=str(each)) for each in range(200)]
        requests = [(each, each.next_event("request")) for each in responders for _ in range(100)]
        for responder, request in reversed(requests):
            responder.call("request.reply", id=request["id"], body=request["body"])
        assert [int(asker.result(call)["results"][0]["body"]) for call in calls] == list(range(200))


def test_a_request_survives_a_change_of_link(alice, bob):
    responder = respond(bob, guests=True)
    asker, call = ask(alice)
    id = responder.next_event("request")["id"]
    bob.host.reset_tcp_connections()
    responder.call("request.reply", id=id, body="still here")

    assert asker.result(call)["results"][0]["body"] == "still here"
    assert len(responder.events_so_far("request")) == 1


@pytest.mark.parametrize("what", ["client", "daemon", "crash"])
@pytest.mark.parametrize("side", ["asker", "responder"])
def test_each_side_hears_when_the_other_goes(alice, bob, side, what):
    responder = respond(bob, guests=True)
    asker, call = ask(alice, timeout=3600)
    id = responder.next_event("request")["id"]
    control, daemon = (asker, alice) if side == "asker" else (responder, bob)
    {"client": control.socket.close, "daemon": daemon.stop, "crash": daemon.kill}[what]()
    if what == "crash":
        daemon.start()

    if side == "asker":
        responder.next_event("request.cancelled", id=id)
    else:
        assert asker.reply(call)["error"]["data"]["name"] == "peer_unreachable"


@pytest.mark.parametrize(
    "recipients", [{"to": "bob"}, {"to": None, "group": "empty"}], ids=["away", "nobody"]
)
def test_withdrawn_requests_hold_no_memory(alice, bob, recipients):
    befriend(alice, bob)
    switch_off(bob, seen_by=alice)
    for _ in range(40):
        asker, _ = ask(alice, body="x" * 2 * MIB, timeout=3600, **recipients)
        asker.call("daemon.id")
        asker.socket.close()

    assert alice.peak_memory() < 48 * MIB
