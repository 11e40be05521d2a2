"""Files that wait in the spool for their recipients."""

import re
import resource
import signal
import socket

import pytest

from harness import wait_until
from harness.messaging import MIB, befriend, outbox, outcomes, switch_off, wait_drained
from harness.streams import noise
from harness.tracer import Tracer
from harness.transfers import Sending, transfers, unfinished
from harness.trees import arrivals, names, transfer_in, write


@pytest.fixture
def source(lab):
    return write(lab.directory / "source", noise(MIB))


def spooled(daemon):
    return names(daemon.state / "spool")


def wait_empty(daemon):
    wait_until(lambda: not unfinished(daemon) and not spooled(daemon), "the queue and the spool are empty")


def test_one_copy_serves_all_recipients_across_restarts(lab, alice, away, source):
    carol = lab.daemon("carol")
    befriend(alice, carol)
    switch_off(carol, seen_by=alice)
    result = Sending(alice, source, to=["bob", "carol"], queue=True).result()
    assert outcomes(result) == [("bob", "queued"), ("carol", "queued")]
    source.write_bytes(b"changed since")

    for recipient in [away, carol]:
        alice.kill()
        alice.start()
        assert spooled(alice) == [result["id"]]
        recipient.start()
        wait_until(lambda: transfers(alice, "finished"), "it arrives")
    wait_empty(alice)
    alice.restart()
    assert unfinished(alice) == []
    for recipient in [away, carol]:
        assert (arrivals(recipient, alice) / "file").read_bytes() == noise(MIB)
        assert recipient.bodies() == [b"file"]


def test_the_expired_and_the_cancelled_never_arrive_and_the_rest_do_in_order(alice, away, source):
    ids = {
        name: Sending(alice, source, to="bob", name=name, queue=True, **params).result()["id"]
        for name, params in [
            ("first", {"ttl": 600}),
            ("cancelled", {}),
            ("second", {}),
            ("expired", {"ttl": 1}),
        ]
    }
    alice.call("transfer.cancel", id=ids["cancelled"])
    alice.kill()
    alice.start()
    failed = transfer_in(alice, "failed")
    assert (failed["name"], failed["error"]["name"]) == ("expired", "timeout")
    wait_until(lambda: spooled(alice) == sorted([ids["first"], ids["second"]]), "two copies are left")

    away.start()
    wait_empty(alice)
    assert away.bodies() == [b"first", b"second"]


def test_a_copy_that_a_crash_cut_short_is_dropped(lab, alice, away):
    _, silent = map(lab.enter_context, socket.socketpair())
    Sending(alice, silent, to="bob", queue=True)
    wait_until(lambda: spooled(alice), "the copy has begun")
    alice.kill()
    alice.start()

    wait_empty(alice)


@pytest.mark.parametrize("damage", ["deleted", "shortened"])
def test_a_damaged_copy_fails_and_does_not_hold_up_the_next(alice, away, source, damage):
    first, _ = [Sending(alice, source, to="bob", name=name, queue=True).result()["id"] for name in "ab"]
    copy = alice.state / "spool" / first
    copy.unlink() if damage == "deleted" else copy.write_bytes(b"short")

    away.start()
    wait_empty(alice)
    assert away.bodies() == [b"b"]
    assert [each["error"]["name"] for each in transfers(alice, "failed")] == ["source_changed"]


def test_a_declined_file_leaves_the_queue(alice, bob, source):
    alice.trust(bob)
    assert Sending(alice, source, to="bob", queue=True).outcome() == "queued"
    bob.call("pending.decline", id=wait_until(bob.pending, "it is offered")[0]["id"])

    wait_empty(alice)
    assert [each["error"]["name"] for each in transfers(alice, "failed")] == ["declined"]


def test_forgetting_a_peer_drops_what_is_queued_for_it_alone(lab, alice, away, source):
    carol = lab.daemon("carol")
    befriend(alice, carol)
    switch_off(carol, seen_by=alice)
    for to in [["bob", "carol"], ["bob"]]:
        Sending(alice, source, to=to, queue=True).result()
        alice.call("message.send", to=to, body="later", queue=True)
    assert re.search("Queued files +3;", alice.peerctl("status").out)

    notes = alice.peerctl("forget", "bob").err
    assert "2 queued messages" in notes and "2 queued files" in notes and "mesh key" not in notes
    alice.kill()
    alice.start()
    assert len(spooled(alice)) == alice.status()["outbox"]["files"] == 1
    assert [[each["name"] for each in message["to"]] for message in outbox(alice)] == [["carol"]]
    carol.start()
    wait_empty(alice)
    wait_drained(alice)
    assert len(carol.inbox()) == 2 and alice.status()["outbox"]["bytes"] == 0


def test_forget_fails_if_the_drop_of_its_files_is_not_saved(alice, away, source):
    Sending(alice, source, to="bob", queue=True).result()
    # Any change to the peer's record is saved first, so that the next commit is the drop's.
    alice.trust(away)
    Tracer(alice.host, alice.process.pid, "pwrite64", inject="error=EIO:when=1")

    assert "database" in alice.peerctl("forget", "bob", status=1).err


def test_a_queued_file_past_the_disks_size_limit_makes_way_for_the_next(alice, friend, here):
    resource.prlimit(friend.process.pid, resource.RLIMIT_FSIZE, (8 * MIB, resource.RLIM_INFINITY))
    for path in [write(here / "large", noise(9 * MIB)), write(here / "small")]:
        Sending(alice, path, to="bob", name=path.name, queue=True).result()

    wait_empty(alice)
    assert names(arrivals(friend, alice)) == ["small"]
    assert alice.call("transfer.list")["transfers"][0]["error"]["name"] == "too_large"


def test_a_send_to_a_peer_that_is_off_points_to_the_queue(alice, away, source):
    for words in [["send", "bob", "hello"], ["send-file", "bob", source]]:
        assert "--queue would keep it" in alice.peerctl(*words, "--timeout", "200ms", status=5).err
    live = alice.peerctl("send", "bob", "hello", "--delivery", "live", "--timeout", "200ms", status=5)
    assert "--queue" not in live.err


def test_the_queue_is_not_suggested_to_one_who_asked_for_it(lab, source):
    one, other = (lab.daemon(name, auto_connect="no") for name in ["one", "other"])
    wait_until(one.peers, "it is seen")
    other.process.signal(signal.SIGSTOP)
    for words in [["send", "other", "hello"], ["send-file", "other", source]]:
        assert "--queue" not in one.peerctl(*words, "--queue", "--timeout", "200ms", status=5).err
