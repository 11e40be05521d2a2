"""The OpenRPC document, held against what real daemons take and give.

The `contract` fixture checks every reply and event. The tours here see that each kind comes at least once.
"""

import socket

import pytest

from harness import CallError, frames, wait_until
from harness.transfers import submit
from harness.trees import write
from harness.wire import WirePeer

SAMPLES = {"string": "x", "boolean": True, "integer": 0}


class Tourist:
    """Makes calls, checks their parameters against the document, and notes what it has seen."""

    def __init__(self, contract):
        self.contract = contract
        self.methods_seen, self.events_seen = set(), set()

    def start(self, control, name, source=None, /, **params):
        """Returns a function that waits for the result. The descriptor of `source` goes with the call."""
        described = self.contract.methods[name]["params"]
        if source:
            params["descriptor"] = True
        schema = {
            "type": "object",
            "properties": {each["name"]: each["schema"] for each in described},
            "required": [each["name"] for each in described if each["required"]],
        }
        self.contract.compile(schema)(params)
        id = submit(control, source, name, **params) if source else control.submit(name, **params)

        def finish():
            result = control.result(id)
            self.methods_seen.add(name)
            return result

        return finish

    def call(self, control, name, /, **params):
        return self.start(control, name, **params)()

    def refusal(self, control, name, /, **params):
        with pytest.raises(CallError) as caught:
            self.call(control, name, **params)
        return caught.value.name

    def note_events(self, *controls):
        self.events_seen |= {event["type"] for control in controls for event in control.events}


def test_every_method_is_dispatched_and_refuses_an_unknown_parameter(alice, contract):
    for name in contract.methods:
        error = alice.refusal(name, no_such_thing=1)
        assert error.name == "invalid_params"
        assert f'{name} has no parameter "no_such_thing"' in error.message


def test_what_is_marked_required_cannot_be_left_out(alice, bob, contract):
    for name, method in contract.methods.items():
        required = {
            each["name"]: bob.id if each["name"] == "peer" else SAMPLES[each["schema"].get("type", "string")]
            for each in method["params"]
            if each["required"]
        }
        known = {each["name"] for each in method["params"]}
        either = {key: "x" for key in ["body", "name"] if f"{key}_base64" in known}
        for missing in required:
            error = alice.refusal(name, **either, **{k: v for k, v in required.items() if k != missing})
            assert (error.name, error.message) == ("invalid_params", f'"{missing}" is missing'), name


@pytest.mark.parametrize("reason", ["unsupported", "protocol_error"])
def test_a_peers_refusal_of_a_channel_is_a_listed_error(lab, alice, contract, reason):
    wire, control = WirePeer(lab), alice.control()
    link = wire.connect(alice)
    _, end = map(lab.enter_context, socket.socketpair())
    tourist = Tourist(contract)

    for method, source, params in [
        ("message.send", None, {"to": wire.id, "body": "x"}),
        ("request.send", None, {"to": wire.id, "body": "x"}),
        ("file.send", write(lab.directory / "source"), {"to": wire.id, "name": "file"}),
        ("stream.open", end, {"peer": wire.id, "name": "pipe"}),
    ]:
        finish = tourist.start(control, method, source, **params)
        channel = link.expect(frames.OPEN)[:4]
        link.write(frames.frame(frames.ABORT, channel + bytes([len(reason)]) + reason.encode()))
        with pytest.raises(CallError, match=f"^{reason}:"):
            finish()


def test_the_refusal_of_a_connection_too_many_is_a_listed_error(alice):
    for _ in range(512):
        alice.control().call("daemon.id")

    refusal = alice.control().next_reply()
    assert (refusal["id"], refusal["error"]["data"]["name"]) == (None, "busy")


def tour_the_daemon(lab, tourist, alice, bob):
    hers = alice.control()
    for name in ["rpc.discover", "daemon.id", "daemon.metrics", "daemon.info"]:
        tourist.call(hers, name)
    tourist.call(hers, "daemon.advertise", on=True)
    tourist.call(hers, "daemon.browse", on=True)
    tourist.call(hers, "daemon.info", info={"room": "lab"})
    tourist.call(hers, "daemon.rename", name="alice")
    tourist.call(hers, "group.join", group="robots")
    tourist.call(hers, "group.leave", group="kiosks")
    assert tourist.call(hers, "discovery.scan", timeout=1.5)["instances"]

    config = lab.directory / "carol.conf"
    config.write_text("")
    carol = lab.daemon("carol", config=config, service="apart")
    theirs = carol.subscribe()
    config.write_text("Nonsense=1\n")
    carol.reload()
    theirs.next_event("warning")
    assert tourist.call(theirs, "daemon.status")["warnings"]
    assert tourist.call(theirs, "daemon.doctor")["findings"]
    tourist.call(theirs, "daemon.reset_identity")
    tourist.note_events(theirs)


def tour_peers(lab, tourist, alice, bob):
    hers, his = alice.control(), bob.control()
    tourist.call(hers, "peer.wait", count=1)
    tourist.call(hers, "peer.ping", peer="bob")
    assert tourist.refusal(hers, "peer.wait", peer="nobody", timeout=0.1) == "timeout"
    for name in ["peer.trust", "peer.untrust", "peer.block", "peer.unblock", "peer.forget"]:
        tourist.call(hers, name, peer="a" * 52)
    tourist.call(hers, "peer.disconnect", all=True)
    wait_until(lambda: not bob.is_connected(alice), "bob notices")
    tourist.call(hers, "peer.connect", address=tourist.call(his, "daemon.ticket")["ticket"])

    tourist.call(his, "event.subscribe", types="pairing")
    started = tourist.start(hers, "pair.start", peer=bob.id)
    his.next_event("pairing")
    tourist.call(his, "pair.start", peer=alice.id)
    started()
    confirmed = tourist.start(hers, "pair.confirm", peer=bob.id, match=True)
    tourist.call(his, "pair.confirm", peer=alice.id, match=True)
    confirmed()

    dave = lab.daemon("dave", admit="ask")
    theirs = dave.subscribe()
    declined = tourist.start(hers, "peer.invite", peer="dave", context_base64="/w==")
    tourist.call(theirs, "pending.decline", id=theirs.next_event("invitation")["id"])
    with pytest.raises(CallError):
        declined()
    accepted = tourist.start(hers, "peer.invite", peer="dave", context="hello")
    theirs.next_event("invitation")
    tourist.call(theirs, "pending.accept", id=tourist.call(theirs, "pending.list")["pending"][0]["id"])
    accepted()
    dave.stop()
    wait_until(lambda: not alice.peer(dave), "dave has gone")
    tourist.call(hers, "peer.list", all=True)
    tourist.note_events(his, theirs)


def tour_messages(lab, tourist, alice, bob):
    hers, his = alice.control(), bob.control()
    tourist.call(
        his, "event.subscribe", types="message", cursor="reader", topics=["a/*"], **{"from": "alice"}
    )
    for delivery in ["stored", "live", "unreliable"]:
        tourist.call(hers, "message.send", to="bob", topic="a/b", body_base64="/w==", delivery=delivery)
        his.next_event("message", delivery=delivery)
    partly = {"to": ["bob", "nobody"], "body": "hi", "timeout": 0.5}
    assert tourist.refusal(hers, "message.send", **partly) in ["peer_not_found", "timeout"]
    assert tourist.call(his, "message.list", limit=5)["messages"]
    tourist.call(his, "cursor.ack", name="reader", seq=1)
    assert tourist.call(his, "cursor.list")["cursors"]
    tourist.call(his, "cursor.delete", name="reader")
    assert tourist.refusal(his, "cursor.delete", name="reader") == "not_found"

    away = "b" * 51 + "a"
    alice.call("peer.trust", peer=away)
    tourist.call(hers, "message.send", to=away, body="later", queue=True, ttl=60, key="k")
    tourist.call(hers, "message.send", to=away, body="later", queue=True)
    tourist.call(hers, "outbox.cancel", id=tourist.call(hers, "outbox.list")["messages"][0]["id"])

    # The first fills the buffers of a subscriber that is not reading, so the second passes it over.
    live = {"to": "bob", "topic": "a/b", "delivery": "live"}
    tourist.call(hers, "message.send", **live, body="x" * (4 << 20))
    assert tourist.refusal(hers, "message.send", **live, body="missed") == "no_listener"
    his.next_event("gap")
    tourist.note_events(his)


def tour_requests(lab, tourist, alice, bob):
    hers, his = alice.control(), bob.control()
    question = {"to": "bob", "topic": "uptime", "body": "?"}
    assert tourist.refusal(hers, "request.send", **question, stream=True) == "no_listener"
    tourist.call(his, "request.listen", topic="uptime", guests=True)
    for stream in [False, True]:
        answered = tourist.start(hers, "request.send", **question, stream=stream)
        tourist.call(his, "request.reply", id=his.next_event("request")["id"], body="long", exit_status=3)
        answered()
    with alice.control() as impatient:
        impatient.submit("request.send", **question)
        his.next_event("request")
    his.next_event("request.cancelled")
    tourist.note_events(hers, his)


def tour_files(lab, tourist, alice, bob):
    hers, his = alice.control(), bob.subscribe(types=["transfer.*", "message"])
    bob.call("peer.untrust", peer=alice.id)
    ours, theirs = map(lab.enter_context, socket.socketpair())
    sent = tourist.start(hers, "file.send", theirs, to="bob", name_base64="/w==", confirm=True, progress=True)
    his.next_event("transfer.offered")
    tourist.call(his, "pending.accept", id=tourist.call(his, "pending.list")["pending"][0]["id"])
    ours.sendall(b"content")
    hers.next_event("transfer.progress")
    ours.close()
    tourist.call(hers, "file.end")
    sent()
    his.next_event("message", body_base64="/w==")
    assert tourist.call(his, "file.list")["files"]
    _, end = map(lab.enter_context, socket.socketpair())
    tourist.start(his, "file.open", end, name_base64="/w==", **{"from": alice.id})()
    tourist.call(his, "file.remove", name_base64="/w==", **{"from": alice.id})
    assert tourist.refusal(his, "file.remove", name="gone", **{"from": alice.id}) == "not_found"

    source = write(lab.directory / "source")
    declined = tourist.start(hers, "file.send", source, to="bob", name="file", progress=True)
    tourist.call(his, "pending.decline", id=his.next_event("transfer.offered")["id"])
    with pytest.raises(CallError):
        declined()
    away = "c" * 51 + "a"
    alice.call("peer.trust", peer=away)
    queued = tourist.start(hers, "file.send", source, to=away, name="file", queue=True, ttl=60)()
    assert len(tourist.call(hers, "transfer.list")["transfers"]) == 3
    tourist.call(hers, "transfer.cancel", id=queued["id"])
    tourist.note_events(hers, his)


def tour_streams(lab, tourist, alice, bob):
    hers, his = alice.control(), bob.control()
    tourist.call(his, "stream.listen", name="pipe", guests=True)

    def knock():
        ours, theirs = map(lab.enter_context, socket.socketpair())
        opened = tourist.start(hers, "stream.open", theirs, peer="bob", name="pipe", confirm=True)
        return ours, opened, his.next_event("stream.incoming")["id"]

    def connect():
        her_end, opened, id = knock()
        his_end, theirs = map(lab.enter_context, socket.socketpair())
        tourist.start(his, "stream.accept", theirs, id=id)()
        return opened()["id"], [her_end, his_end]

    _, declined, id = knock()
    tourist.call(his, "stream.decline", id=id)
    for name in ["stream.accept", "stream.end", "stream.wait"]:
        assert tourist.refusal(his, name, id=id) == "declined"
    with pytest.raises(CallError):
        declined()

    id, ends = connect()
    for end in ends:
        end.shutdown(socket.SHUT_WR)
    tourist.call(hers, "stream.end", id=id)
    tourist.call(hers, "stream.wait", id=id)

    id, _ = connect()
    tourist.call(hers, "stream.abort", id=id)
    his.next_event("stream.broken")
    tourist.note_events(hers, his)


def tour_values(lab, tourist, alice, bob):
    hers = alice.subscribe(types="value")
    tourist.call(hers, "value.set", key="config", body_base64="/w==")
    tourist.call(hers, "value.set", key="alive", body="yes", held=True, guests=True)
    assert len(tourist.call(hers, "value.list", keys=["*"], newest=True, limit=5)["values"]) == 2
    tourist.call(hers, "value.unset", key="config")
    hers.next_event("value.gone")
    assert tourist.call(hers, "message.send", subscribers=True, topic="unheard", body="")["id"]
    tourist.note_events(hers)


def tour_shares(lab, tourist, alice, bob):
    hers, watcher = alice.control(), alice.subscribe(types="share.*")
    file = write(lab.directory / "slide", time_ns=10**9)
    entries = [{"path": "a"}, {"path": "a/b", "size": 1, "mtime": 1}, {"path_base64": "/w==", "target": "a"}]
    tourist.call(hers, "share.begin", name="slides", check_all=True)
    assert tourist.call(hers, "share.add", entries=entries) == {"wanted": [1]}
    tourist.start(hers, "share.put", file, index=1)()
    hers.next_event("share.progress")
    tourist.call(hers, "share.commit")
    tourist.call(hers, "share.open", name="slides")
    assert len(tourist.call(hers, "share.entries")["entries"]) == 3
    with (lab.directory / "copy").open("wb") as copy:
        tourist.start(hers, "share.get", copy, index=1)()
    tourist.call(hers, "share.confirm")
    tourist.call(hers, "share.wait", name="slides", to=[alice.id])
    assert tourist.call(hers, "share.list")["shares"][0]["mirrors"]
    tourist.call(hers, "share.remove", name="slides")
    watcher.next_event("share.mirrored")
    tourist.note_events(hers, watcher)


def tour_fleets(lab, tourist, alice, bob):
    hers, his = alice.control(), bob.control()
    tourist.call(hers, "fleet.create", name="shops")
    made = tourist.call(hers, "fleet.token", roles=["kiosk"], uses=2, ttl=60)
    tourist.call(his, "fleet.join", token=made["token"])
    assert tourist.call(hers, "fleet.tokens")["tokens"]
    tourist.call(hers, "fleet.withdraw", id=made["id"])
    tourist.call(hers, "fleet.add", peer="a" * 52, roles=["kiosk"])
    tourist.call(hers, "fleet.role", peer="bob", roles=[])
    tourist.call(hers, "fleet.rename", peer="bob", name="robert")
    tourist.call(hers, "fleet.remove", peer="a" * 52)
    tourist.call(hers, "fleet.list")
    tourist.call(hers, "daemon.status")
    tourist.call(hers, "fleet.rules", rules="Allow=member all *")
    tourist.call(hers, "rule.check", who="robert", action="send", topic="a")
    tourist.call(his, "fleet.import", **tourist.call(hers, "fleet.export"))
    tourist.call(his, "fleet.leave", discard_key=True)


def test_real_replies_and_events_fit_their_schemas(lab, alice, bob, contract):
    tourist, watcher = Tourist(contract), alice.subscribe(types="peer.*")

    tours = [tour_the_daemon, tour_peers, tour_messages, tour_requests, tour_files, tour_streams, tour_values]
    for tour in [*tours, tour_shares, tour_fleets]:
        tour(lab, tourist, alice, bob)

    watcher.next_event("peer.lost", name="dave")
    tourist.note_events(watcher)
    assert tourist.methods_seen == set(contract.methods), "add the missing methods to a tour"
    assert tourist.events_seen == set(contract.events), "add the missing events to a tour"
