"""What every client shares: it obeys lines on standard input, and prints when each body leaves and arrives.

A client is one program, run once on each host with its settings as JSON. All hosts share one clock.
"""

import json
import os
import sys
import threading
import time
import traceback
from types import SimpleNamespace

BODY_BYTES = 100
# Small, so that the progress of a copy can be seen on a slow link.
CHUNK_BYTES = 16 << 10


def say(*words):
    os.write(1, f"{' '.join(map(str, words))}\n".encode())


def arrived(body):
    """For a message at the receiver, or a reply at the sender."""
    now = time.monotonic()
    assert len(body) == BODY_BYTES, body
    say("arrived", int(body), now)


def chunks(path):
    with open(path, "rb") as file:
        yield from iter(lambda: file.read(CHUNK_BYTES), b"")


def open_copy(settings):
    return open(settings.copy, "wb", buffering=0)


def in_background(work, *arguments):
    """The client exits if the work fails."""

    def run():
        try:
            work(*arguments)
        except Exception:
            traceback.print_exc()
            os._exit(1)

    threading.Thread(target=run, daemon=True).start()


def _pace(act, first, count, start, interval):
    """Never waits for an answer. If `act` blocks, the bodies that it holds up are timed from their turn."""
    free_since = 0
    for turn in range(count):
        due = start + turn * interval
        body = b"%0*d" % (BODY_BYTES, first + turn)
        time.sleep(max(0, due - time.monotonic()))
        sent = due if free_since > due else time.monotonic()
        act(body)
        free_since = time.monotonic()
        say("sent", first + turn, sent)


def serve(sender, receiver=None):
    """`sender` makes something with `send(body)`, `ask(body)` and `send_file(path)`, or those that it needs.

    `receiver` starts taking messages, echoing requests and writing the copy. It returns its address, if
    the sender cannot know it otherwise.
    """
    settings = SimpleNamespace(**json.loads(sys.argv[1]))
    if settings.role == "receiver":
        say("ready", receiver(settings) or "-")
    else:
        client = sender(settings)
        say("ready", "-")
    for order, *arguments in map(json.loads, sys.stdin):
        if order == "send_file":
            in_background(client.send_file, *arguments)
        else:
            in_background(_pace, getattr(client, order), *arguments)
    os._exit(0)
