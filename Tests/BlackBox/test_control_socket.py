"""The rules of the JSON-RPC socket."""

import json
import socket
from pathlib import Path

import pytest

from harness import wait_until
from harness.control import Control
from harness.streams import by_descriptor
from harness.transfers import submit


def test_status_and_the_peer_list_have_the_documented_shape(alice, bob):
    status = alice.call("daemon.status")
    expected = {"id": alice.id, "name": "alice", "service": "peerd", "port": 21421, "warnings": []}
    assert {key: status[key] for key in expected} == expected
    assert status["advertising"] is status["browsing"] is True
    assert set(status["interfaces"]) == {"lo", "eth0"}
    assert status["peers"]["connected"] == 1
    assert (status["inbox"]["limit"], status["inbox"]["last_seq"]) == (256 << 20, 0)

    [peer] = wait_until(lambda: [peer for peer in alice.peers() if peer["nearby"]], "bob is nearby")
    assert 0 < peer.pop("rtt") < 5
    assert peer.pop("last_seen").endswith("Z")
    assert peer.pop("addresses")[0] in ["192.0.2.2:21421", "[fe80::1:2%eth0]:21421"]
    assert peer == {
        "id": bob.id,
        "name": "bob",
        "state": "connected",
        "nearby": True,
        "trusted": False,
        "blocked": False,
        "info": {},
        "groups": [],
        "roles": [],
        "path": "direct",
        "via": [],
    }


def test_a_reply_echoes_its_id_and_jsonrpc_is_optional(alice):
    control = alice.control()
    for request in [{"id": 0}, {"id": "text"}, {"id": -7, "jsonrpc": "2.0", "params": {}}]:
        control.write(json.dumps({"method": "daemon.id", **request}).encode() + b"\r\n")
        assert control.next_reply() == {"jsonrpc": "2.0", "id": request["id"], "result": {"id": alice.id}}


def test_a_request_without_an_id_is_carried_out_but_gets_no_reply(alice, bob):
    control = alice.control()
    control.write(b'{"method":"no.such"}\n{"method":"message.send","params":{"to":"bob","body":"quiet"}}\n')
    control.call("message.send", to="bob", body="loud")
    control.call("daemon.id")

    assert bob.bodies() == [b"quiet", b"loud"]
    assert not control.replies


def test_a_bad_line_gets_an_error_and_the_connection_goes_on(alice):
    control = alice.control()
    for line, code, name in [
        (b"hello", -32700, "parse_error"),
        (b'{"id":1,"method":"daemon.id"', -32700, "parse_error"),
        (b'{"id":1,"method":"daemon.id"} trailing', -32700, "parse_error"),
        (b'{"id":1,"method":"\xff"}', -32700, "parse_error"),
        (b"\0\0\0", -32700, "parse_error"),
        (b"42", -32600, "invalid_request"),
        (b"[]", -32600, "invalid_request"),
        (b'{"id":1}', -32600, "invalid_request"),
        (b'{"id":1,"method":7}', -32600, "invalid_request"),
        (b'{"id":1,"method":"no.such"}', -32601, "method_not_found"),
        (b'{"id":1,"method":"peer.list","params":[true]}', -32602, "invalid_params"),
        (b"[" * 100_000, -32000, "too_large"),
    ]:
        control.write(line + b"\n")
        error = control.next_reply()["error"]
        assert (error["code"], error["data"]["name"]) == (code, name), line[:60]
        assert error["message"]
        assert control.call("daemon.id") == {"id": alice.id}


def test_a_line_over_the_limit_is_refused_and_the_connection_goes_on(alice):
    control = alice.control()
    control.write(b"x" * (25 << 20) + b"\n")

    error = control.next_reply()["error"]
    assert error["data"]["name"] == "too_large"
    assert "24 MiB" in error["message"]
    assert control.call("daemon.id") == {"id": alice.id}
    assert not control.replies


def test_a_bad_parameter_is_named(alice):
    for method, params, culprit in [
        ("daemon.status", {"verbose": True}, "verbose"),
        ("peer.list", {"all": "yes"}, "all"),
        ("message.send", {"to": "bob", "body": "x", "tpoic": "t"}, "tpoic"),
        ("message.send", {"body": "x"}, "to"),
        ("message.send", {"to": [], "body": "x"}, "to"),
        ("message.send", {"to": "bob"}, "body"),
        ("message.send", {"to": "bob", "body": 7}, "body"),
        ("message.send", {"to": "bob", "body": "x", "body_base64": "eA=="}, "body_base64"),
        ("message.send", {"to": "bob", "body_base64": "!"}, "body_base64"),
        ("message.send", {"to": "bob", "body": "x", "timeout": 1e300}, "timeout"),
        ("message.send", {"to": "bob", "body": "x", "delivery": "pigeon"}, "delivery"),
        ("message.list", {"after": -1}, "after"),
        ("event.subscribe", {"types": ["peer.fuond"]}, "peer.fuond"),
    ]:
        error = alice.refusal(method, **params)
        assert (error.code, error.name) == (-32602, "invalid_params"), params
        assert f'"{culprit}"' in error.message


def test_requests_may_finish_in_any_order(lab, alice):
    control = alice.control()
    slow = control.submit("peer.wait", peer="bob")
    quick = control.submit("daemon.id")
    assert control.next_reply()["id"] == quick

    bob = lab.daemon("bob")
    assert [peer["id"] for peer in control.result(slow)["peers"]] == [bob.id]


def test_a_client_that_has_closed_its_writing_side_gets_its_replies(lab, alice):
    control = alice.control()
    control.write(b'{"id":1,"method":"message.send","params":{"to":"bob","body":"hi"}}\n')
    control.write(b'{"id":2,"method":"daemon.id"}')
    control.socket.shutdown(socket.SHUT_WR)
    lab.daemon("bob")

    assert control.result(1)["results"][0]["status"] == "delivered"
    assert control.result(2) == {"id": alice.id}
    with pytest.raises(EOFError):
        control.next_reply()


def test_a_request_may_arrive_a_byte_at_a_time(alice):
    control = alice.control()
    for byte in b'{"id":1,"method":"daemon.id"}\n':
        control.write(bytes([byte]))
        alice.call("daemon.id")
    assert control.result(1) == {"id": alice.id}


def test_clients_that_vanish_do_no_harm(alice, bob):
    for method in ["peer.wait", "peer.ping", "event.subscribe", "daemon.status"]:
        with alice.control() as control:
            control.submit(method, **({"peer": "bob"} if method.startswith("peer") else {}))
            control.write(b'{"id":')

    bob.send(alice, "still there?")
    assert alice.bodies() == [b"still there?"]


def test_a_client_that_makes_its_copy_of_a_streams_socket_blocking_stalls_nobody(alice, bob):
    listener, opener = bob.control(), alice.control()
    listener.call("stream.listen", name="s", guests=True)
    ours, passed = socket.socketpair()
    request = submit(opener, passed, "stream.open", peer=bob.id, name="s")
    _, far = by_descriptor(listener, "stream.accept", id=listener.next_event("stream.incoming")["id"])
    opener.result(request)

    with ours, passed, far:
        passed.setblocking(True)
        far.send(b"x")
        assert ours.recv(1) == b"x"
        assert opener.call("daemon.id") == {"id": alice.id}


def test_a_subscription_starts_with_the_present_peers_but_no_old_messages(alice, bob):
    bob.send(alice, "old")
    events = alice.subscribe()
    bob.send(alice, "new")

    assert events.next_event("message")["body"] == "new"
    assert [(event["type"], event["peer"]["id"]) for event in events.events[:2]] == [
        ("peer.found", bob.id),
        ("peer.state", bob.id),
    ]


def test_a_subscription_after_a_seq_replays_and_then_follows(alice, bob):
    for body in "123":
        bob.send(alice, body)
    events = alice.subscribe(types=["message"], after=1)
    bob.send(alice, "4")

    events.next_event("message", body="4")
    assert [event["body"] for event in events.events] == ["2", "3", "4"]


def test_a_subscription_is_filtered(lab, alice, bob):
    carol = lab.daemon("carol")
    alice.trust(carol)
    alice.wait_connected(carol)
    filters = [{"topics": ["door"]}, {"from": "carol"}, {"trusted": True}]
    subscriptions = [alice.subscribe(types=["message"], **each) for each in filters]
    peers_only = alice.subscribe(types=["peer.*"])
    bob.send(alice, "1", topic="door")
    bob.send(alice, "2", topic="window")
    carol.send(alice, "3", topic="window")
    carol.send(alice, "last", topic="door")

    for events, expected in zip(subscriptions, [["1", "last"], ["3", "last"], ["3", "last"]], strict=True):
        events.next_event("message", body="last")
        assert [event["body"] for event in events.events] == expected
    assert peers_only.events_so_far("message") == []
    assert len(peers_only.events_so_far("peer.found")) == 2


def test_a_subscriber_that_does_not_read_stalls_nobody_and_misses_nothing(alice, bob):
    alice.trust(bob)
    idle = alice.subscribe(types=["message"])
    lines = [f"{number:05}" * 2000 for number in range(300)]
    bob.peerctl("send", "alice", "--lines", input="\n".join(lines))

    assert [idle.next_event("message")["body"][:5] for _ in lines] == [line[:5] for line in lines]


@pytest.mark.parametrize("line", [b"{oops\n", b'{"id":"x","method":"daemon.id"}\n'])
def test_a_descriptor_that_its_line_did_not_take_is_not_given_to_the_next(here, alice, friend, line):
    control = alice.control()
    send = b'{"id":"send","method":"file.send","params":{"to":"bob","name":"a","descriptor":true}}\n'
    for name, request in [("private", line), ("meant", send)]:
        (here / name).write_text(name)
        with open(here / name) as file:
            control.write(request, file.fileno())

    control.result("send")
    [message] = friend.inbox()
    assert Path(message["file"]).read_text() == "meant"


def test_waits_that_their_clients_give_up_do_not_pile_up(alice):
    def abandon(rounds):
        for _ in range(rounds):
            with Control(alice.socket) as control:
                wait = {"method": "peer.wait", "params": {"peer": "x" * 200}}
                control.write((json.dumps(wait) + "\n").encode() * 1000)
                control.call("daemon.id")
        return alice.memory()[1]

    warm = abandon(10)
    assert abandon(50) < warm + 4e6
