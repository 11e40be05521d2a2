"""rpc.discover, held against what real daemons take and give."""

import copy
import socket

import pytest
from jsonschema import Draft7Validator, ValidationError

from harness import CallError, wait_until
from harness.transfers import submit
from harness.trees import write

SAMPLES = {"string": "x", "boolean": True, "integer": 0}


class Contract:
    """Makes calls, checks both directions against the document, and notes what it has seen."""

    def __init__(self, daemon):
        self.document = daemon.call("rpc.discover")
        self.methods = {method["name"]: method for method in self.document["methods"]}
        self.events = {event["name"]: event for event in self.document["x-events"]}
        self.methods_seen, self.events_seen = set(), set()

    def check(self, value, schema):
        whole = copy.deepcopy({"allOf": [schema], "components": self.document["components"]})
        # Clients must allow for new members, but today's daemon may send none that it does not describe.
        for each in nested_objects(whole):
            if "properties" in each:
                each["additionalProperties"] = False
        Draft7Validator(whole).validate(value)

    def start(self, control, name, source=None, /, **params):
        """Returns a function that waits for the result. The descriptor of `source` goes with the call."""
        method = self.methods[name]
        if source:
            params["descriptor"] = True
        self.check(
            params,
            {
                "properties": {each["name"]: each["schema"] for each in method["params"]},
                "required": [each["name"] for each in method["params"] if each["required"]],
            },
        )
        id = submit(control, source, name, **params) if source else control.submit(name, **params)

        def finish():
            try:
                result = control.result(id)
            except CallError as error:
                assert error.name in method["x-errors"] + self.document["x-errors"]
                if details := {key: value for key, value in error.data.items() if key != "name"}:
                    self.check(details, method["result"]["schema"])
                raise
            self.check(result, method["result"]["schema"])
            self.methods_seen.add(name)
            return result

        return finish

    def call(self, control, name, /, **params):
        return self.start(control, name, **params)()

    def refusal(self, control, name, /, **params):
        with pytest.raises(CallError) as caught:
            self.call(control, name, **params)
        return caught.value.name

    def check_events(self, *controls):
        for event in (event for control in controls for event in control.events):
            self.check(event, self.events[event["type"]]["schema"])
            self.events_seen.add(event["type"])


def nested_objects(value):
    if isinstance(value, dict):
        children = list(value.values())
        yield value
    else:
        children = value if isinstance(value, list) else []
    for child in children:
        yield from nested_objects(child)


@pytest.fixture
def contract(alice):
    return Contract(alice)


def test_the_document_is_well_formed(contract):
    document, schemas = contract.document, contract.document["components"]["schemas"]

    assert document["openrpc"].startswith("1.")
    assert len(contract.methods) == len(document["methods"])
    for method in document["methods"]:
        assert "result" in method, f"{method['name']} has no result"
        required = [each["required"] for each in method["params"]]
        assert required == sorted(required, reverse=True)
        assert len({each["name"] for each in method["params"]}) == len(required)
        for each in [*method["params"], method["result"]]:
            Draft7Validator.check_schema(each["schema"])
    for schema in schemas.values():
        Draft7Validator.check_schema(schema)
    references = {each["$ref"] for each in nested_objects(document) if "$ref" in each}
    assert references == {f"#/components/schemas/{name}" for name in schemas}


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


@pytest.mark.parametrize("change", [{"state": "asleep"}, {"id": "short"}, {"rtt": "1"}, {"undescribed": 1}])
def test_the_schemas_reject_a_wrong_reply(alice, bob, contract, change):
    with pytest.raises(ValidationError):
        contract.check(
            {"peers": [alice.peer(bob) | change]}, contract.methods["peer.list"]["result"]["schema"]
        )


def tour_the_daemon(lab, contract, alice, bob):
    hers = alice.control()
    for name in ["rpc.discover", "daemon.id", "daemon.metrics", "daemon.info"]:
        contract.call(hers, name)
    contract.call(hers, "daemon.advertise", on=True)
    contract.call(hers, "daemon.browse", on=True)
    contract.call(hers, "daemon.info", info={"room": "lab"})
    contract.call(hers, "daemon.rename", name="alice")
    contract.call(hers, "group.join", group="robots")
    contract.call(hers, "group.leave", group="kiosks")
    assert contract.call(hers, "discovery.scan", timeout=1.5)["instances"]

    config = lab.directory / "carol.conf"
    config.write_text("")
    carol = lab.daemon("carol", config=config, service="apart")
    theirs = carol.subscribe()
    config.write_text("Nonsense=1\n")
    carol.reload()
    theirs.next_event("warning")
    assert contract.call(theirs, "daemon.status")["warnings"]
    assert contract.call(theirs, "daemon.doctor")["findings"]
    contract.call(theirs, "daemon.reset_identity")
    contract.check_events(theirs)


def tour_peers(lab, contract, alice, bob):
    hers, his = alice.control(), bob.control()
    contract.call(hers, "peer.wait", count=1)
    contract.call(hers, "peer.ping", peer="bob")
    assert contract.refusal(hers, "peer.wait", peer="nobody", timeout=0.1) == "timeout"
    for name in ["peer.trust", "peer.untrust", "peer.block", "peer.unblock", "peer.forget"]:
        contract.call(hers, name, peer="a" * 52)
    contract.call(hers, "peer.disconnect", all=True)
    wait_until(lambda: not bob.is_connected(alice), "bob notices")
    contract.call(hers, "peer.connect", address=contract.call(his, "daemon.ticket")["ticket"])

    contract.call(his, "event.subscribe", types="pairing")
    started = contract.start(hers, "pair.start", peer=bob.id)
    his.next_event("pairing")
    contract.call(his, "pair.start", peer=alice.id)
    started()
    confirmed = contract.start(hers, "pair.confirm", peer=bob.id, match=True)
    contract.call(his, "pair.confirm", peer=alice.id, match=True)
    confirmed()

    dave = lab.daemon("dave", admit="ask")
    theirs = dave.subscribe()
    declined = contract.start(hers, "peer.invite", peer="dave", context_base64="/w==")
    contract.call(theirs, "pending.decline", id=theirs.next_event("invitation")["id"])
    with pytest.raises(CallError):
        declined()
    accepted = contract.start(hers, "peer.invite", peer="dave", context="hello")
    theirs.next_event("invitation")
    contract.call(theirs, "pending.accept", id=contract.call(theirs, "pending.list")["pending"][0]["id"])
    accepted()
    dave.stop()
    wait_until(lambda: not alice.peer(dave), "dave has gone")
    contract.call(hers, "peer.list", all=True)
    contract.check_events(his, theirs)


def tour_messages(lab, contract, alice, bob):
    hers, his = alice.control(), bob.control()
    contract.call(
        his, "event.subscribe", types="message", cursor="reader", topics=["a/*"], **{"from": "alice"}
    )
    for delivery in ["stored", "live", "unreliable"]:
        contract.call(hers, "message.send", to="bob", topic="a/b", body_base64="/w==", delivery=delivery)
        his.next_event("message", delivery=delivery)
    partly = {"to": ["bob", "nobody"], "body": "hi", "timeout": 0.5}
    assert contract.refusal(hers, "message.send", **partly) in ["peer_not_found", "timeout"]
    assert contract.call(his, "message.list", limit=5)["messages"]
    contract.call(his, "cursor.ack", name="reader", seq=1)
    assert contract.call(his, "cursor.list")["cursors"]
    contract.call(his, "cursor.delete", name="reader")
    assert contract.refusal(his, "cursor.delete", name="reader") == "not_found"

    away = "b" * 51 + "a"
    alice.call("peer.trust", peer=away)
    contract.call(hers, "message.send", to=away, body="later", queue=True, ttl=60, key="k")
    contract.call(hers, "message.send", to=away, body="later", queue=True)
    contract.call(hers, "outbox.cancel", id=contract.call(hers, "outbox.list")["messages"][0]["id"])

    # The first fills the buffers of a subscriber that is not reading, so the second passes it over.
    live = {"to": "bob", "topic": "a/b", "delivery": "live"}
    contract.call(hers, "message.send", **live, body="x" * (4 << 20))
    assert contract.refusal(hers, "message.send", **live, body="missed") == "no_listener"
    his.next_event("gap")
    contract.check_events(his)


def tour_requests(lab, contract, alice, bob):
    hers, his = alice.control(), bob.control()
    question = {"to": "bob", "topic": "uptime", "body": "?"}
    assert contract.refusal(hers, "request.send", **question, stream=True) == "no_listener"
    contract.call(his, "request.listen", topic="uptime", guests=True)
    for stream in [False, True]:
        answered = contract.start(hers, "request.send", **question, stream=stream)
        contract.call(his, "request.reply", id=his.next_event("request")["id"], body="long", exit_status=3)
        answered()
    with alice.control() as impatient:
        impatient.submit("request.send", **question)
        his.next_event("request")
    his.next_event("request.cancelled")
    contract.check_events(hers, his)


def tour_files(lab, contract, alice, bob):
    hers, his = alice.control(), bob.subscribe(types=["transfer.*", "message"])
    bob.call("peer.untrust", peer=alice.id)
    ours, theirs = map(lab.enter_context, socket.socketpair())
    sent = contract.start(
        hers, "file.send", theirs, to="bob", name_base64="/w==", confirm=True, progress=True
    )
    his.next_event("transfer.offered")
    contract.call(his, "pending.accept", id=contract.call(his, "pending.list")["pending"][0]["id"])
    ours.sendall(b"content")
    hers.next_event("transfer.progress")
    ours.close()
    contract.call(hers, "file.end")
    sent()
    his.next_event("message", body_base64="/w==")
    assert contract.call(his, "file.list")["files"]
    contract.call(his, "file.remove", name_base64="/w==", **{"from": alice.id})
    assert contract.refusal(his, "file.remove", name="gone", **{"from": alice.id}) == "not_found"

    source = write(lab.directory / "source")
    declined = contract.start(hers, "file.send", source, to="bob", name="file", progress=True)
    contract.call(his, "pending.decline", id=his.next_event("transfer.offered")["id"])
    with pytest.raises(CallError):
        declined()
    away = "c" * 51 + "a"
    alice.call("peer.trust", peer=away)
    queued = contract.start(hers, "file.send", source, to=away, name="file", queue=True, ttl=60)()
    assert len(contract.call(hers, "transfer.list")["transfers"]) == 3
    contract.call(hers, "transfer.cancel", id=queued["id"])
    contract.check_events(hers, his)


def tour_streams(lab, contract, alice, bob):
    hers, his = alice.control(), bob.control()
    contract.call(his, "stream.listen", name="pipe", guests=True)

    def knock():
        ours, theirs = map(lab.enter_context, socket.socketpair())
        opened = contract.start(hers, "stream.open", theirs, peer="bob", name="pipe", confirm=True)
        return ours, opened, his.next_event("stream.incoming")["id"]

    def connect():
        her_end, opened, id = knock()
        his_end, theirs = map(lab.enter_context, socket.socketpair())
        contract.start(his, "stream.accept", theirs, id=id)()
        return opened()["id"], [her_end, his_end]

    _, declined, id = knock()
    contract.call(his, "stream.decline", id=id)
    with pytest.raises(CallError):
        declined()

    id, ends = connect()
    for end in ends:
        end.shutdown(socket.SHUT_WR)
    contract.call(hers, "stream.end", id=id)
    contract.call(hers, "stream.wait", id=id)

    id, _ = connect()
    contract.call(hers, "stream.abort", id=id)
    his.next_event("stream.broken")
    contract.check_events(hers, his)


def test_real_replies_and_events_fit_their_schemas(lab, alice, bob, contract):
    watcher = alice.subscribe(types="peer.*")

    for tour in [tour_the_daemon, tour_peers, tour_messages, tour_requests, tour_files, tour_streams]:
        tour(lab, contract, alice, bob)

    watcher.next_event("peer.lost", name="dave")
    contract.check_events(watcher)
    assert contract.methods_seen == set(contract.methods), "add the missing methods to a tour"
    assert contract.events_seen == set(contract.events), "add the missing events to a tour"
