"""State directories that the released daemon makes, opened by today's."""

import shutil

import pytest
from mixed_lab import RELEASED, bytes_sent

from harness import wait_until
from harness.messaging import MIB, befriend, outbox, switch_off, wait_drained
from harness.streams import noise
from harness.transfers import partials, unfinished, wait_no_partials
from harness.trees import arrivals, names, snapshot, write


@pytest.fixture
def alice(lab):
    lab.released["alice"] = RELEASED
    return lab.daemon("alice")


@pytest.fixture
def bob(lab, alice):
    lab.released["bob"] = RELEASED
    bob = lab.daemon("bob", group="kiosks")
    befriend(alice, bob)
    return bob


@pytest.fixture(params=["stop", "kill"])
def upgrade(request, lab):
    """Ends the released daemon, cleanly or with its write-ahead log in use, and starts today's."""

    def upgrade(daemon):
        identity = daemon.id
        if daemon.process:
            lab.assert_version(daemon)
            getattr(daemon, request.param)()
        lab.upgrade(daemon.host)
        daemon.start()
        lab.assert_version(daemon)
        assert daemon.id == identity

    return upgrade


@pytest.fixture
def sources(lab):
    write(lab.directory / "out/photos/inner/picture", noise(5000))
    return [lab.directory / "out/photos", write(lab.directory / "out/report", noise(MIB), mode=0o755)]


def assert_kept(before, after):
    """Today's daemon may say more of each thing, but nothing different."""
    assert len(after) == len(before) > 0
    assert [{key: new.get(key) for key in old} for old, new in zip(before, after, strict=True)] == before


def assert_holds(folder, sources):
    assert {path.name: snapshot(path) for path in folder.iterdir()} == {
        path.name: snapshot(path) for path in sources
    }


def wait_all_delivered(daemon):
    wait_drained(daemon)
    wait_until(lambda: not unfinished(daemon) and not names(daemon.state / "spool"), "no file is queued")


def test_the_profile_trust_blocks_and_pinned_names_are_kept(lab, alice, bob, upgrade):
    guest, blocked = lab.daemon("guest"), lab.daemon("blocked")
    alice.wait_connected(guest, blocked)
    alice.peerctl("block", blocked.id)
    alice.peerctl("send", "guest", "pins the name")
    alice.peerctl("rename", "Alice Renamed")
    alice.peerctl("info", "room=lab")
    alice.peerctl("join", "staff")
    for other in [bob, guest, blocked]:
        switch_off(other, seen_by=alice)

    upgrade(alice)

    assert (alice.status()["name"], alice.status()["groups"]) == ("Alice Renamed", ["staff"])
    assert alice.call("daemon.info")["info"] == {"room": "lab"}
    known = alice.peers(all=True)
    assert [
        (each["id"], each["name"], each["trusted"], each["blocked"], each["groups"]) for each in known
    ] == [
        (blocked.id, "blocked", False, True, []),
        (bob.id, "bob", True, False, ["kiosks"]),
        (guest.id, "guest", False, False, []),
    ]
    assert all(each["addresses"] for each in known)
    alice.wait_connected(lab.daemon("guest"))
    assert alice.refusal("message.send", to="guest", body="", timeout=0.1).name == "peer_key_changed"


def test_the_inbox_cursors_keys_and_received_files_are_kept(lab, alice, bob, sources, upgrade):
    bob.send(alice, "read", topic="news")
    bob.send(alice, "unread", topic="news", key="once")
    bob.call("message.send", to=alice.id, body_base64="AP8=")
    bob.peerctl("send-file", "alice", *sources)
    alice.peerctl("watch", "--cursor", "reader", "--topic", "news", "--count", 1)
    inbox, cursors = alice.inbox(), alice.call("cursor.list")["cursors"]

    upgrade(alice)

    assert_kept(inbox, alice.inbox())
    assert_kept(cursors, alice.call("cursor.list")["cursors"])
    reading = alice.peerctl("watch", "--cursor", "reader", "--topic", "news", "--raw", "--count", 1)
    assert reading.out == "unread\n"
    bob.send(alice, "a repeat", key="once")
    bob.send(alice, "new")
    assert [(each["seq"], each["body"]) for each in alice.inbox(after=5)] == [(6, "new")]
    alice.peerctl("receive", lab.directory / "in")
    assert_holds(lab.directory / "in", sources)
    assert names(arrivals(alice, bob)) == []


@pytest.mark.parametrize("recipient", ["released", "today"])
def test_the_queues_are_delivered(alice, bob, sources, upgrade, recipient):
    switch_off(bob, seen_by=alice)
    alice.peerctl("send", "bob", "--queue", "--topic", "orders", "--key", "first", "one")
    alice.restart()
    alice.peerctl("send", "--group", "kiosks", "--queue", "--ttl", "1h", "two")
    alice.peerctl("send-file", "bob", "--queue", sources[0])
    alice.peerctl("send-file", "bob", "--queue", "--ttl", "1h", sources[1])
    queued = [each["id"] for each in outbox(alice)]

    upgrade(alice)

    assert [each["id"] for each in outbox(alice)] == queued
    forever, limited = (each["ttl"] for each in outbox(alice))
    assert forever is None and 3400 < limited <= 3600
    assert sorted(each["name"] for each in unfinished(alice)) == ["photos", "report"]
    alice.peerctl("send", "bob", "--queue", "three")
    upgrade(bob) if recipient == "today" else bob.start()
    wait_all_delivered(alice)
    messages = [(each["topic"], each["body"]) for each in bob.inbox() if "file" not in each]
    assert messages == [("orders", "one"), ("", "two"), ("", "three")]
    assert [each["body"] for each in bob.inbox() if "file" in each] == ["photos", "report"]
    assert_holds(arrivals(bob, alice), sources)


def test_what_arrived_without_a_receipt_does_not_arrive_again(lab, alice, bob, sources, upgrade):
    switch_off(bob, seen_by=alice)
    alice.peerctl("send", "bob", "--queue", "once")
    alice.peerctl("send-file", "bob", "--queue", *sources)
    alice.stop()
    before_the_receipts = shutil.copytree(alice.state, lab.directory / "earlier")
    lab.start_together([alice, bob])
    wait_all_delivered(alice)
    alice.stop()
    shutil.rmtree(alice.state)
    before_the_receipts.rename(alice.state)

    upgrade(bob)
    upgrade(alice)

    wait_all_delivered(alice)
    assert sorted(bob.bodies()) == [b"once", b"photos", b"report"]
    assert_holds(arrivals(bob, alice), sources)


def test_a_partial_file_is_resumed(lab, alice, bob, upgrade):
    source = write(lab.directory / "large", noise(8 * MIB))
    alice.host.slow_down("16mbit")
    sending = alice.spawn_peerctl("send-file", "bob", source)
    wait_until(lambda: sum(each.stat().st_size for each in partials(bob)) >= 3 * MIB, "a part is there")
    upgrade(alice)
    sending.finish(status=None)
    upgrade(bob)
    assert names(arrivals(bob, alice)) == []
    alice.host.speed_up()
    before = bytes_sent(alice)

    alice.peerctl("send-file", "bob", source)

    assert bytes_sent(alice) - before < 6 * MIB
    assert_holds(arrivals(bob, alice), [source])
    wait_no_partials(bob)
