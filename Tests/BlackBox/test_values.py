"""Lasting values: who has them, when, and at what cost."""

import shutil

import pytest

from harness import stays_true, wait_until
from harness.mesh import Mesh
from harness.messaging import KIB, befriend, switch_off
from harness.values import counted, hold, keyed, known, listed, put, put_all, round_trip, wait_known

SHOW = ["sh", "-c", 'echo "$PEERD_TYPE $PEERD_KEY $PEERD_NAME $(cat)"']


def test_a_kiosk_that_was_off_gets_the_last_config_from_another(lab):
    office, kiosk, other = keyed(lab, "office", "kiosk", "other")
    office.peerctl("set", "config", "zero")
    watch = kiosk.spawn_peerctl("watch", "--type=value", "--topic=config", "--", *SHOW)
    watch.wait_for_output("zero")
    switch_off(kiosk, seen_by=office)
    for text in ["one", "two", "three"]:
        office.peerctl("set", "config", text)
    wait_known(other, {("office", "config"): "three"})
    office.stop()

    kiosk.start()
    [newcomer] = keyed(lab, "newcomer")

    assert newcomer.peerctl("get", "config", "--from=office", "--wait").out == "three"
    watch.wait_for_output("three")
    other.peerctl("set", "config", "last")
    watch.wait_for_output("last")
    assert watch.out.splitlines() == [
        f"value config {each}" for each in ["office zero", "office three", "other last"]
    ]


def test_the_commands_keep_bytes_as_they_are(alice):
    content = bytes(range(256)) * 256
    assert alice.peerctl("set", "blob", "-", input=content).out == ""
    alice.peerctl("set", "text", "two", "words\x1b[2J")
    alice.peerctl("set", "empty", "")
    alice.restart()

    assert alice.peerctl("get", "blob").raw == content
    assert alice.peerctl("get", "empty").raw == b""
    value = alice.peerctl("get", "text", "--json", "--from=alice").json
    assert (value["from"], value["version"], value["held"]) == (alice.id, 1, False)
    [heading, row] = alice.peerctl("values", "t*").out.splitlines()
    assert heading.split() == ["KEY", "FROM", "ID", "VERSION", "KIND", "TIME", "VALUE"]
    assert row.startswith("text") and row.endswith("two words\\x1b[2J")
    assert [each["key"] for each in alice.peerctl("values", "--json").json["values"]] == [
        "blob",
        "empty",
        "text",
    ]

    for _ in range(2):
        alice.peerctl("unset", "text")
    assert alice.peerctl("get", "text", "--json", status=1).json["error"]["data"]["name"] == "not_found"
    alice.peerctl("get", "text", "--wait", "--timeout=50ms", status=5)


def test_the_newest_is_the_last_set_by_a_writer_that_had_seen_the_others(lab):
    alice, bob = keyed(lab, "alice", "bob")
    newest = alice.spawn_peerctl("watch", "--type=value", "--newest", "--raw")
    for writer, reader in [(bob, alice), (alice, bob), (bob, alice)]:
        version = put(writer, "config", writer.name)
        wait_until(
            lambda: listed(reader, newest=True)[:1] and listed(reader)[0]["version"] == version, "it arrives"
        )
        assert known(reader, newest=True) == {(writer.name, "config"): writer.name}
        wait_until(lambda: len(newest.out.split()) == version, "the watcher has it")

    bob.peerctl("unset", "config")

    wait_known(alice, {("alice", "config"): "alice"}, newest=True)
    wait_until(lambda: newest.out.split() == ["bob", "alice", "bob", "alice"], "the watcher falls back")


def test_events_come_only_when_asked_for(alice):
    put(alice, "a/present/x", "1")
    everything, values = alice.subscribe(), alice.subscribe(types="value", topics="a/*/x")
    assert values.next_event("value")["key"] == "a/present/x"
    put(alice, "a/other/y", "2")
    alice.call("value.unset", key="a/present/x")

    assert values.next_event("value.gone")["key"] == "a/present/x"
    assert len(values.events) == 2
    assert everything.events_so_far("value") == everything.events_so_far("value.gone") == []


def test_a_command_that_is_behind_gets_only_the_newest(lab, alice):
    gate = lab.directory / "gate"
    script = f"cat; echo; until [ -e {gate} ]; do sleep 0.01; done"
    witness = alice.subscribe(types="value")
    put(alice, "config", "0")
    watch = alice.spawn_peerctl("watch", "--type=value", "--", "sh", "-c", script)
    watch.wait_for_output("0")
    for number in range(1, 21):
        put(alice, "config", str(number))
    witness.next_event("value", body="20")
    listed(alice)

    gate.touch()

    watch.wait_for_output("20")
    assert watch.out.split() == ["0", "20"]


def test_a_subscriber_that_does_not_read_costs_nothing_and_misses_no_last_value(alice):
    idle = alice.subscribe(types="value")
    for round in range(6):
        put_all(alice, {f"key/{number}": f"{round}".ljust(32 * KIB) for number in range(100)})
    assert alice.status()["memory"]["bytes"] < 2048 * KIB

    last = {}
    while sorted(last.values()) != ["5"] * 100:
        event = idle.next_event("value")
        last[event["key"]] = event["body"].strip()
    assert len(idle.events) < 300


def test_a_watcher_learns_what_went_while_its_daemon_was_down(lab):
    alice, bob = keyed(lab, "alice", "bob")
    put_all(alice, {"kept": "1", "dropped": "2"})
    holder = hold(bob, "alive", "3")
    watch = bob.spawn_peerctl("watch", "--type=value", "--", *SHOW)
    wait_until(lambda: len(watch.out.splitlines()) == 3, "it has the present values")
    bob.stop()
    holder.socket.close()
    alice.call("value.unset", key="dropped")

    bob.start()

    wait_until(lambda: len(watch.out.splitlines()) == 5, "it hears of both")
    assert sorted(watch.out.splitlines()[3:]) == ["value.gone alive bob ", "value.gone dropped alice "]


def test_values_pass_along_a_chain_with_no_relay(lab):
    a, _, _, d = Mesh(lab, "ab bc cd", **{name: {"relay": "no"} for name in "abcd"})
    put(a, "config", "1")
    wait_known(d, {("a", "config"): "1"})
    assert d.peer(a) is None

    put(d, "status", "2")
    a.call("value.unset", key="config")

    for daemon in [a, d]:
        wait_known(daemon, {("d", "status"): "2"})


def test_a_value_that_its_writer_gave_only_one_peer_reaches_the_others(lab):
    writer, reached, missed = keyed(lab, "writer", "reached", "missed", link_timeout=2)
    missed.host.firewall(incoming=f"ether saddr {mac(writer)} drop")
    put(writer, "config", "1")
    wait_known(reached, {("writer", "config"): "1"})

    writer.kill()

    wait_known(missed, {("writer", "config"): "1"})


def mac(daemon):
    return daemon.host.run("ip", "-brief", "link", "show", "eth0").out.split()[2]


def test_where_trust_is_by_id_only_the_writer_gives_its_values(lab):
    hub, member = keyed(lab, "hub", "member")
    outsider, other = (
        lab.daemon("outsider", auto_connect="trusted"),
        lab.daemon("other", auto_connect="trusted"),
    )
    for each in [outsider, other]:
        befriend(hub, each)
    for daemon in [member, outsider, other, hub]:
        put(daemon, "status", daemon.name)

    def statuses(*daemons):
        return {(daemon.name, "status"): daemon.name for daemon in daemons}

    wait_known(hub, statuses(hub, member, outsider, other))
    hub.restart()
    hub.wait_connected(member, outsider, other)
    for daemon in [member, outsider, other]:
        wait_known(daemon, statuses(hub, daemon))
    stays_true(
        lambda: all(len(known(each)) == 2 for each in [member, outsider, other]), "none is passed on", 0.5
    )


def test_a_guest_neither_gives_nor_gets_until_it_is_trusted(alice, bob):
    alice.trust(bob)
    for daemon in [alice, bob]:
        put(daemon, "status", daemon.name)
    round_trip(alice, bob)
    stays_true(
        lambda: len(known(alice, guests=True)) == len(known(bob, guests=True)) == 1, "nothing passes", 0.3
    )

    bob.trust(alice)

    for daemon in [alice, bob]:
        wait_known(daemon, {("alice", "status"): "alice", ("bob", "status"): "bob"})


@pytest.mark.parametrize("verb", ["untrust", "block", "forget"])
def test_a_writer_that_is_no_longer_trusted_loses_its_values(alice, bob, verb):
    befriend(alice, bob)
    events = alice.subscribe(types="value")
    put(bob, "config", "1")
    events.next_event("value")

    alice.peerctl(verb, "bob")

    events.next_event("value.gone", key="config")
    alice.restart()
    assert known(alice) == {}


def test_a_blocked_writer_is_not_let_in_through_another(lab):
    alice, bob, carol = keyed(lab, "alice", "bob", "carol")
    alice.peerctl("block", "carol")
    put(carol, "config", "bad")
    wait_known(bob, {("carol", "config"): "bad"})
    put(bob, "status", "well")
    wait_known(alice, {("bob", "status"): "well"})
    carol.stop()

    alice.peerctl("unblock", "carol")

    wait_known(alice, {("bob", "status"): "well", ("carol", "config"): "bad"})


def test_a_writer_restored_from_a_backup_brings_nothing_back_and_loses_no_new_write(lab):
    alice, bob = keyed(lab, "alice", "bob")
    put_all(alice, {"changed": "old", "unset": "old", "rewritten": "old"})
    # Only if bob has had the value does its absence show that he has the unset, which the restore destroys.
    wait_known(bob, {("alice", key): "old" for key in ["changed", "unset", "rewritten"]})
    alice.stop()
    shutil.copytree(alice.state, lab.directory / "backup")
    alice.start()
    for _ in range(3):
        put_all(alice, {"changed": "new", "rewritten": "lost"})
    alice.call("value.unset", key="unset")
    wait_known(bob, {("alice", "changed"): "new", ("alice", "rewritten"): "lost"})
    events = bob.subscribe(types="value")
    alice.stop()
    shutil.rmtree(alice.state)
    shutil.copytree(lab.directory / "backup", alice.state)
    alice.host.link.cut()
    alice.start()
    put(alice, "rewritten", "after")
    alice.restart()

    alice.host.link.mend()
    alice.restart()

    for daemon in [alice, bob]:
        wait_known(daemon, {("alice", "changed"): "new", ("alice", "rewritten"): "after"})
    assert events.events_so_far("value", body="old") == []


def test_a_new_identity_keeps_the_values(alice):
    put(alice, "config", "1")
    holder = hold(alice, "alive", "2")

    new = alice.call("daemon.reset_identity")["id"]

    wait_until(lambda: [each["from"] for each in listed(alice)] == [new, new], "both have the new writer")
    assert known(alice) == {("alice", "config"): "1", ("alice", "alive"): "2"}
    holder.socket.close()


def test_a_new_peer_gets_each_value_once_and_meeting_again_costs_what_changed(lab):
    def link_bytes(daemon):
        return counted(daemon, "link_received_bytes") + counted(daemon, "link_sent_bytes")

    writer, one = keyed(lab, "writer", "one")
    round_trip(one, writer)
    handshake = link_bytes(one)
    others = [one, *keyed(lab, "two")]
    put_all(writer, {f"key/{number}": "x" * 100 for number in range(10_000)})
    for other in others:
        wait_until(lambda: counted(other, "values{") == 10_000, f"{other.name} has them all")
    writer.stop()

    [newcomer] = keyed(lab, "newcomer")

    wait_until(lambda: counted(newcomer, "values{") == 10_000, "the newcomer has them all")
    assert len(listed(newcomer)) == 10_000
    assert counted(newcomer, "link_received_bytes") < 10_000 * 400, "one copy of each has about 270 bytes"
    newcomer.stop()
    others[1].stop()
    writer.start()
    put(writer, "key/7", "changed")
    wait_known(others[0], {("writer", "key/7"): "changed"}, keys="key/7")
    writer.stop()
    newcomer.start()
    wait_known(newcomer, {("writer", "key/7"): "changed"}, keys="key/7")
    # Both may dial. Each side then compares 64 and 256 digests, and offers a bucket of about 40 records.
    assert link_bytes(newcomer) < 2 * handshake + 2 * (8 * (64 + 256) + 24 * 64) + 1000
    newcomer.restart()
    round_trip(newcomer, one)
    assert link_bytes(newcomer) < 2 * handshake + 1000, "with nothing changed, two summaries are all"


def test_in_a_full_mesh_a_change_is_sent_only_by_its_writer(lab):
    writer, *others = keyed(lab, "writer", "one", "two", "three")
    for body in ["first", "x" * 30 * KIB]:
        before = [counted(other, "link_sent_bytes") for other in others]
        put(writer, "config", body)
        for other in others:
            wait_known(other, {("writer", "config"): body})

    assert all(
        counted(other, "link_sent_bytes") - start < KIB for other, start in zip(others, before, strict=True)
    )


@pytest.mark.parametrize(
    ("params", "name", "cause"),
    [
        ({"key": "a", "body": "x" * (64 * KIB + 1)}, "too_large", "64 KiB"),
        ({"key": "a", "body": "x" * (4 * KIB + 1), "held": True, "guests": True}, "too_large", "4 KiB"),
        ({"key": "a", "body": "", "guests": True}, "invalid_params", "only a held value"),
        ({"key": "", "body": ""}, "invalid_params", "1 to 255"),
        ({"key": "k" * 256, "body": ""}, "invalid_params", "1 to 255"),
        ({"key": "a/*", "body": ""}, "invalid_params", '"*"'),
        ({"key": "a\nb", "body": ""}, "invalid_params", "control character"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_bad_value_gets_its_error(alice, params, name, cause):
    error = alice.refusal("value.set", **params)
    assert error.name == name and cause in error.message
    assert known(alice) == {}


def test_a_bad_filter_gets_its_error_and_a_foreign_wildcard_a_hint(alice):
    assert "whole level" in alice.peerctl("values", "a*/b", status=2).err
    assert alice.refusal("value.list", keys="a/**").name == "invalid_params"
    assert 'did you mean "sensors/*/temp"' in alice.peerctl("values", "sensors/+/temp").err
    assert 'did you mean "sensors/*"' in alice.peerctl("inbox", "--topic=sensors/#").err


@pytest.mark.parametrize(("count", "size", "limit"), [(10_000, 1, "10000"), (256, 64 * KIB, "16 MiB")])
def test_a_full_writer_is_told_so_and_takes_no_other_writers_room(lab, count, size, limit):
    alice, bob = keyed(lab, "alice", "bob")
    put_all(alice, {f"key/{number}": "x" * size for number in range(count)})

    error = alice.refusal("value.set", key="more", body="x")
    assert error.name == "no_space" and limit in error.message
    put(bob, "status", "well")
    alice.call("value.unset", key="key/0")
    put(alice, "more", "x")

    for daemon in [alice, bob]:
        wait_known(
            daemon, {("alice", "more"): "x", ("bob", "status"): "well"}, keys=["more", "status", "key/0"]
        )
        wait_until(lambda: counted(daemon, "values{") == count + 1, "it has them all")


def test_pages_have_each_value_once(alice):
    put_all(alice, {f"key/{number}": "lasting" for number in range(5)})
    holders = [hold(alice, f"key/{number}", "held") for number in range(3, 8)]

    assert len({(each["key"], each["held"]) for each in listed(alice, limit=2)}) == 10
    newest = {each["key"]: each["held"] for each in listed(alice, limit=1, newest=True)}
    assert newest == {f"key/{number}": number >= 3 for number in range(8)}
    assert len(alice.call("value.list", limit=3)["values"]) == 3 < len(holders)
