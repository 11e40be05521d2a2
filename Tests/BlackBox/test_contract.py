"""The check of every reply and event is itself shown to notice what it should."""

import json

import pytest
from jsonschema import Draft7Validator

from harness.contract import Contract
from harness.edits import ABSENT, changed, paths
from harness.schemas import Misfit

ID = "a" * 52
PEER = {
    "id": ID,
    "name": "bob",
    "state": "connected",
    "nearby": True,
    "trusted": False,
    "blocked": False,
    "info": {"room": "lab"},
    "groups": ["robots"],
    "addresses": [],
    "path": "direct",
    "via": [ID],
    "rtt": 0.5,
    "last_seen": "2026-01-01T00:00:00.000Z",
}
ANSWER = {"peer": ID, "name": "bob", "status": "answered", "exit_status": 3, "body_base64": "/w=="}
REQUESTS = b'{"id":1,"method":"peer.list"}\n{"id":2,"method":"request.send"}\n'
RESULT = {"jsonrpc": "2.0", "id": 1, "result": {"peers": [PEER]}}
DATA = {"name": "timeout", "id": "1-1", "results": [ANSWER]}
ERROR = {"jsonrpc": "2.0", "id": 2, "error": {"code": -32000, "message": "timed out", "data": DATA}}
EVENT = {"jsonrpc": "2.0", "method": "event", "params": {"type": "peer.found", "peer": PEER}}
BREAKS = [
    (RESULT, "/result/peers/0/state", "asleep", "peer.list: peers: state: 'asleep' breaks enum"),
    (RESULT, "/result/peers/0/id", "short", "breaks pattern"),
    (RESULT, "/result/peers/0/rtt", "1", "'1' is no number, and '1' is no null"),
    (RESULT, "/result/peers/0/last_seen", "today", "breaks format"),
    (RESULT, "/result/peers/0/undescribed", 1, "undescribed: the document does not describe"),
    (RESULT, "/result/peers", ABSENT, "['peers'] is missing"),
    (RESULT, "/id", 2, "request.send: ['id', 'results'] is missing"),
    (RESULT, "/id", 3, "answers no request"),
    (RESULT, "/error", ERROR["error"], "neither a reply nor an event"),
    (ERROR, "/id", 1, "peer.list: the document does not list the error timeout"),
    (ERROR, "/id", None, "does not list the error timeout"),
    (ERROR, "/error/code", -32602, "timeout has the code -32602"),
    (ERROR, "/error/message", "", "message: '' breaks pattern"),
    (ERROR, "/error/hint", "wait", "hint: the document does not describe"),
    (ERROR, "/error/data/name", ABSENT, "['name'] is missing"),
    (ERROR, "/error/data/hint", "wait", "hint: the document does not describe"),
    (ERROR, "/error/data/results/0/body_base64", "/w=", "breaks contentEncoding"),
    (EVENT, "/params/type", "peer.waved", "no such event"),
    (EVENT, "/params/peer/nearby", 1, "peer.found: peer: nearby: 1 is no boolean"),
    (EVENT, "/method", "news", "neither a reply nor an event"),
]


def test_each_kind_of_misfit_is_noted(document):
    contract = Contract(document)
    conversation = contract.conversation()
    for byte in REQUESTS:
        conversation.wrote(bytes([byte]))

    for line, path, value, complaint in BREAKS:
        conversation.read(line)
        assert not contract.misfits
        conversation.read(changed(line, path, value))
        assert complaint in "".join(contract.misfits), (path, value)
        contract.misfits.clear()


@pytest.mark.parametrize("read", ["next_reply", "raw_reply"])
def test_a_real_reply_is_checked_however_it_is_read(alice, document, monkeypatch, read):
    index = [method["name"] for method in document["methods"]].index("daemon.id")
    outdated = Contract(changed(document, f"/methods/{index}/result/schema/properties/id", ABSENT))
    monkeypatch.setattr("harness.control.Control.contract", outdated)

    control = alice.control()
    control.submit("daemon.id")
    getattr(control, read)()

    assert outdated.misfits == {"daemon.id: id: the document does not describe this member": 1}


@pytest.mark.parametrize(
    ("method", "result"),
    [("peer.list", {"peers": [PEER]}), ("request.send", {"id": "", "results": [ANSWER]})],
)
def test_the_compiled_schemas_agree_with_a_general_validator(contract, method, result):
    schema = contract.methods[method]["result"]["schema"]
    check = contract.compile(schema)
    general = Draft7Validator({"allOf": [schema], "components": contract.document["components"]})

    def fits(value):
        try:
            check(value)
        except Misfit:
            return False
        return True

    for path in paths(result):
        # The general one does not look at formats.
        texts = [] if path.endswith(("last_seen", "base64")) else ["", "text", ID]
        for value in [ABSENT, None, True, -1, 0, 255, 256, 0.5, [], [1], {}, *texts]:
            edited = changed(result, path, value)
            assert fits(edited) == general.is_valid(edited), json.dumps(edited)


def test_a_keyword_that_would_go_unchecked_is_refused(contract):
    with pytest.raises(NotImplementedError, match="maxLength"):
        contract.compile({"type": "string", "maxLength": 3})
