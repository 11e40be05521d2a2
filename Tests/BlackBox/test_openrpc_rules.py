"""rpc.discover, held against OpenRPC's rules; and each rule, broken to see that it is noticed."""

import json
import socket

from harness.edits import ABSENT, changed
from harness.openrpc import faults, references

ERROR = {"code": 1, "message": "It failed"}
EXAMPLE = {"name": "one", "value": 1}
PAIRING = {"name": "usual", "params": [EXAMPLE]}
SERVER = {"name": "local", "url": "unix:/run/peerd/peerd.sock", "variables": {"user": {"default": "root"}}}
DOCS = {"url": "https://example.org/docs"}
# It has every kind of object, also those for which peerd has no use.
VALID = {
    "openrpc": "1.3.2",
    "info": {
        "title": "sample",
        "version": "1",
        "contact": {"email": "root@example.org"},
        "license": {"name": "MIT"},
    },
    "servers": [SERVER],
    "externalDocs": DOCS,
    "methods": [
        {
            "name": "first",
            "paramStructure": "by-name",
            "params": [
                {"name": "a", "required": True, "schema": {"$ref": "#/components/schemas/Text"}},
                {"$ref": "#/components/contentDescriptors/b"},
                {"name": "c", "schema": True},
            ],
            "result": {"name": "result", "schema": {"type": "object"}, "x-note": None},
            "errors": [{"$ref": "#/components/errors/failed"}, {**ERROR, "code": 2, "data": []}],
            "links": [{"name": "next", "method": "second"}],
            "examples": [{**PAIRING, "result": EXAMPLE}],
            "tags": [{"name": "sample"}],
        },
        {"name": "second", "params": []},
    ],
    "components": {
        "schemas": {"Text": {"type": "string"}},
        "contentDescriptors": {"b": {"name": "b", "schema": {}}},
        "errors": {"failed": ERROR},
    },
    "x-events": [{"name": name, "summary": "", "schema": {}} for name in ["began", "ended"]],
}
REQUIRED = {
    "": ["openrpc", "info", "methods"],
    "/info": ["title", "version"],
    "/info/contact": [],
    "/info/license": ["name"],
    "/servers/0": ["name", "url"],
    "/servers/0/variables/user": ["default"],
    "/externalDocs": ["url"],
    "/methods/1": ["name", "params"],
    "/methods/0/params/0": ["name", "schema"],
    "/methods/0/result": ["name", "schema"],
    "/methods/0/errors/1": ["code", "message"],
    "/methods/0/links/0": ["name"],
    "/methods/0/examples/0": ["name", "params"],
    "/methods/0/examples/0/result": ["name", "value"],
    "/methods/0/tags/0": ["name"],
    "/components": [],
    "/x-events/0": ["name", "summary", "schema"],
}
BREAKS = [
    *((f"{path}/{name}", ABSENT, f"lacks {name}") for path, names in REQUIRED.items() for name in names),
    *((f"{path}/surplus", 1, "may not have surplus") for path in REQUIRED),
    ("/methods/0/errors/1/x-note", 1, "may not have x-note"),
    ("/methods/0/params/1/x-note", 1, "may not have x-note"),
    ("/openrpc", "1.3", "is no version"),
    ("/info", [], "is no object"),
    ("/info/version", 1, "is no text"),
    ("/info/contact/email", "root", "is no email"),
    ("/externalDocs/url", "docs", "is no url"),
    ("/methods", {}, "is no list"),
    ("/servers/0/variables", [], "is no map"),
    ("/methods/0/name", "", "is no name"),
    ("/methods/0/paramStructure", "by-luck", "is no structure"),
    ("/methods/0/params/0/required", "yes", "is no flag"),
    ("/methods/0/errors/1/code", 2.5, "is no integer"),
    ("/methods/1/name", "first", "links to no method"),
    ("/methods/0/name", "second", "repeats the method second"),
    ("/x-events/1/name", "began", "repeats the event began"),
    ("/methods/0/params/2/name", "b", "repeats the parameter b"),
    ("/methods/0/errors/1/code", 1, "repeats the error code 1"),
    ("/methods/0/params/2/required", True, "has a required parameter after an optional one"),
    ("/methods/0/examples/0/error", EXAMPLE, "has a result and an error"),
    ("/components/schemas/two words", {}, "may not have the key two words"),
    ("/components/schemas/Text/type", "text", "is no JSON Schema of draft 7"),
    ("/components/schemas/Text/pattern", "(", "is no JSON Schema of draft 7"),
    ("/methods/0/result/schema/required", True, "is no JSON Schema of draft 7"),
    ("/x-events/0/schema", "object", "is no JSON Schema of draft 7"),
    ("/components/schemas/Text", ABSENT, "#/components/schemas/Text leads nowhere"),
    ("/components/errors/failed", ABSENT, "#/components/errors/failed leads nowhere"),
    ("/methods/0/result/schema/anyOf", [{"$ref": "other.json"}], "other.json leads nowhere"),
    ("/methods/0/errors/0/$ref", "#/methods/0/tags/0", "lacks code"),
]


def test_the_document_keeps_the_rules(alice):
    # As it was written, since a parser would hide a repeated key.
    with socket.socket(socket.AF_UNIX) as connection, connection.makefile() as lines:
        connection.connect(str(alice.socket))
        connection.sendall(b'{"id":1,"method":"rpc.discover"}\n')
        text = lines.readline().removeprefix('{"jsonrpc":"2.0","id":1,"result":').removesuffix("}\n")

    assert faults(text) == []


def test_every_method_has_a_result_and_every_named_schema_is_used(document):
    assert [method["name"] for method in document["methods"] if "result" not in method] == []
    named = {f"#/components/schemas/{name}" for name in document["components"]["schemas"]}
    assert set(references(document)) == named


def test_each_broken_rule_is_noticed():
    assert faults(json.dumps(VALID)) == []
    for path, value, complaint in BREAKS:
        found = faults(json.dumps(changed(VALID, path, value)))
        assert any(fault.endswith(f": {complaint}") for fault in found), (path, found)


def test_a_repeated_key_is_noticed():
    text = json.dumps(VALID).replace('"schemas": {', '"schemas": {"Text": {}, ')
    assert faults(text) == ["an object: repeats the key Text"]
