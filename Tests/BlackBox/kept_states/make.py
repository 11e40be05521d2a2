"""Has the real daemon make the state directories that test_upgrades.py opens.

After appending a migration, run `make build`, then this, and commit the new archive beside the old ones:

    PYTHONPATH=Tests/BlackBox .build/venv/bin/python Tests/BlackBox/kept_states/make.py

An archive is never made again, since it stands for what users have. Its keys are for tests alone.
"""

import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

from harness import Lab, sandbox, wait_until
from harness.messaging import befriend, switch_off
from harness.transfers import Sending
from harness.trees import write

TEN_YEARS = 10 * 365 * 86400


def fill(lab):
    alice, bob, guest, blocked = (lab.daemon(name) for name in ["alice", "bob", "guest", "blocked"])
    bob.call("group.join", group="kiosks")
    befriend(alice, bob)
    alice.wait_connected(guest, blocked)
    alice.call("peer.block", peer=blocked.id)
    alice.call("daemon.rename", name="Alice Renamed")
    alice.call("daemon.info", info={"room": "lab"})
    alice.call("group.join", group="staff")

    bob.send(alice, "read", topic="news")
    bob.send(alice, "unread", topic="news", key="once")
    guest.call("message.send", to=alice.id, body_base64="AP8=")
    Sending(bob, write(lab.directory / "in", b"received bytes"), to=alice.id, name="received.txt").result()
    alice.subscribe(cursor="reader", topics="news").call("cursor.ack", name="reader", seq=1)
    alice.call("message.send", to="guest", body="pins the name")

    alice.call("value.set", key="config", body="hers")
    bob.call("value.set", key="status", body="his")
    wait_until(lambda: len(alice.call("value.list")["values"]) == 2, "alice has both values")

    switch_off(bob, seen_by=alice)
    alice.send(bob, "queued", queue=True, topic="orders", key="first")
    alice.send(bob, "queued with a time to live", queue=True, ttl=TEN_YEARS)
    source = write(lab.directory / "out", b"queued bytes")
    Sending(alice, source, to="bob", name="queued.txt", queue=True).result()
    alice.stop()
    return alice, bob


def without_owner(entry):
    entry.uid, entry.gid, entry.uname, entry.gname = 0, 0, "", ""
    return entry


sandbox.enter()
with Lab() as lab:
    daemons = fill(lab)
    with closing(sqlite3.connect(daemons[0].state / "peerd.db")) as database:
        [[version]] = database.execute("PRAGMA user_version")
    with tarfile.open(Path(__file__).with_name(f"format-{version}.tar.xz"), "x:xz") as archive:
        for daemon in daemons:
            archive.add(daemon.state, daemon.name, filter=without_owner)
