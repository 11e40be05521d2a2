"""Holds what daemons write on their control sockets against their OpenRPC document."""

import json
from collections import Counter

from .schemas import Misfit, compile_schema

# JSON-RPC 2.0 §5.1. Every other error has `_SERVER_ERROR`.
_CODES = {
    "parse_error": -32700,
    "invalid_request": -32600,
    "method_not_found": -32601,
    "invalid_params": -32602,
}
_SERVER_ERROR = -32000
_ERROR = {
    "type": "object",
    "properties": {
        "code": {"type": "integer"},
        "message": {"type": "string", "pattern": "."},
        "data": {"type": "object", "required": ["name"]},
    },
    "required": ["code", "message", "data"],
}
# The daemon reads no longer line.
_MAX_LINE_BYTES = 24 << 20


class Contract:
    """Notes misfits rather than raising them, since a test or a thread might swallow an exception."""

    def __init__(self, document):
        self.document = document
        self.methods = {method["name"]: method for method in document["methods"]}
        self.events = {event["name"]: event for event in document["x-events"]}
        self.misfits = Counter()
        # For a test whose peer makes up a name, which the daemon passes on.
        self.invented_errors = set()
        self._results = {name: self.compile(each["result"]["schema"]) for name, each in self.methods.items()}
        self._events = {name: self.compile(each["schema"]) for name, each in self.events.items()}
        self._error = self.compile(_ERROR)

    def compile(self, schema):
        return compile_schema(schema, self.document["components"]["schemas"])

    def conversation(self):
        return Conversation(self)

    def check(self, line, method):
        """`method` is that of the request which `line` answers, if there is one."""
        subject = method
        try:
            match line:
                case {"jsonrpc": "2.0", "id": _, "result": result} if len(line) == 3:
                    self._check_result(result, method)
                case {"jsonrpc": "2.0", "id": _, "error": error} if len(line) == 3:
                    self._check_error(error, method)
                case {"jsonrpc": "2.0", "method": "event", "params": {"type": subject}} if len(line) == 3:
                    if subject not in self._events:
                        raise Misfit("the document has no such event")
                    self._events[subject](line["params"])
                case _:
                    raise Misfit(f"{line!r:.200} is neither a reply nor an event")
        except Misfit as misfit:
            self.misfits[f"{subject}: {misfit}"] += 1

    def _check_result(self, result, method):
        if method not in self._results:
            raise Misfit("a result answers no request for a method of the document")
        self._results[method](result)

    def _check_error(self, error, method):
        self._error(error)
        details = dict(error["data"])
        name = details.pop("name")
        own = self.methods[method]["x-errors"] if method in self.methods else []
        if name not in [*own, *self.document["x-errors"], *self.invented_errors]:
            raise Misfit(f"the document does not list the error {name}")
        if error["code"] != _CODES.get(name, _SERVER_ERROR):
            raise Misfit(f"{name} has the code {error['code']}")
        if details:
            self._check_result(details, method)


class Conversation:
    """One connection. It reads the requests too, since a reply does not name its method."""

    def __init__(self, contract):
        self._contract = contract
        self._methods = {}
        self._partial = bytearray()

    def wrote(self, data):
        *ends, rest = data.split(b"\n")
        for end in ends:
            self._note(self._partial + end)
            self._partial.clear()
        if len(self._partial) <= _MAX_LINE_BYTES:
            self._partial += rest

    def read(self, line):
        method = None
        if "id" in line:
            if line["id"] not in self._methods:
                # A half-close ends a line too.
                self._note(self._partial)
            method = self._methods.get(line["id"])
        self._contract.check(line, method)

    def _note(self, line):
        try:
            request = json.loads(line)
        except (ValueError, RecursionError):
            return
        match request:
            case {"id": str() | int() | float() | None as id, "method": str(method)}:
                self._methods[id] = method
