"""A control socket that follows a script, for what a real daemon says seldom or never."""

import json
import threading
from contextlib import suppress
from itertools import cycle
from socketserver import StreamRequestHandler, ThreadingUnixStreamServer

# Pages of `file.list` that lead back to the first.
CIRCULAR_FILE_PAGES = [{"files": [], "more": True, "next": token} for token in "ab"]
# It may stand among the results.
REFUSAL = {"error": {"code": -32602, "message": "no such page", "data": {"name": "invalid_params"}}}


def imitate(lab, path, results, events=()):
    """Listens at `path`, and returns it.

    `results` has a list for each method, which its calls go round. Other methods get no reply.
    `events` follow the reply to `event.subscribe`.
    """
    turns = {method: cycle(each) for method, each in {"event.subscribe": [{}], **results}.items()}

    class Handler(StreamRequestHandler):
        def write(self, **line):
            self.wfile.write(json.dumps({"jsonrpc": "2.0", **line}).encode() + b"\n")

        def handle(self):
            with suppress(ConnectionError):
                for call in map(json.loads, self.rfile):
                    if call["method"] in turns:
                        answer = next(turns[call["method"]])
                        self.write(id=call["id"], **(answer if answer is REFUSAL else {"result": answer}))
                    if call["method"] == "event.subscribe":
                        for event in events:
                            self.write(method="event", params=event)

    server = lab.enter_context(ThreadingUnixStreamServer(str(path), Handler))
    server.daemon_threads = True
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    lab.callback(server.shutdown)
    return path
