"""What rules let peers do."""

import signal
import socket

import pytest

from harness import wait_until
from harness.fast_clock import FastClock
from harness.fleets import ADMINISTRATORS, enrolled, founded, set_rules, wait_members
from harness.messaging import outbox, outcomes, switch_off, wait_drained
from harness.streams import by_descriptor, listening
from harness.transfers import Sending, transfers, unfinished
from harness.trees import write
from harness.values import hold, known, publish, put, round_trip, wait_known


@pytest.fixture
def fleet(lab):
    admin = founded(lab)
    return admin, *enrolled(lab, admin, "one", "other")


def test_under_the_first_rules_a_kiosk_can_only_report_to_the_administrator(lab, fleet):
    admin, one, other = fleet
    file = write(lab.directory / "log")
    for daemon in [admin, other]:
        listening(daemon, "respond", "run", "--", "true")
        listening(daemon, "listen", "shell", "--", "true")
    subscribers = [daemon.subscribe(types="message") for daemon in [admin, other]]

    for action, words in [
        ("send messages", ["send", "other", "--topic", "run", "hi"]),
        ("send messages", ["send", "other", "--topic", "run", "--delivery", "live", "hi"]),
        ("send files", ["send-file", "other", "--topic", "run", file]),
        ("make requests", ["request", "other", "run"]),
        ("make requests", ["request", "office", "run"]),
        ("use streams", ["stream", "other", "shell"]),
        ("use streams", ["stream", "office", "shell"]),
    ]:
        assert f"allows this machine to {action} on" in one.peerctl(*words, status=6).err
    one.send(other, "hi", delivery="unreliable")
    put(one, "status", "well")
    hold(one, "alive", "yes")
    assert publish(one, "news") == ["office"]
    one.peerctl("send", "office", "report")
    one.peerctl("send-file", "office", file)
    put(admin, "config", "1")

    reports = {("one", "status"): "well", ("one", "alive"): "yes"}
    wait_known(admin, {**reports, ("office", "config"): "1"})
    wait_known(other, {("office", "config"): "1"})
    assert (other.inbox(), other.call("file.list")["files"], subscribers[1].events_so_far("message")) == (
        [],
        [],
        [],
    )
    assert f'refused one ({one.id[:8]}): no rule allows it to make requests on "run"' in other.process.err
    admin.peerctl("request", "--role", "kiosk", "run", status=1)
    admin.peerctl("request", "other", "run")


def test_a_kiosk_that_was_off_gets_the_administrators_values_from_another(fleet):
    admin, one, other = fleet
    other.stop()
    put(admin, "config", "3")
    wait_known(one, {("office", "config"): "3"})
    admin.stop()

    other.start()

    wait_known(other, {("office", "config"): "3"})


def test_a_refusal_blocks_no_queue_and_touches_no_other_message(lab, fleet):
    admin, one, other = fleet
    set_rules(admin, "Allow=member send,file ok/*\n", one, other)
    switch_off(other, seen_by=one)
    topics = ["ok/1", "no", "no", "ok/2", "no", "ok/3"]
    for topic in topics:
        one.send(other, topic, topic=topic, queue=True)
    for topic in ["no", "ok/4"]:
        Sending(one, write(lab.directory / "file"), to=other.id, topic=topic, queue=True).result()

    other.start()

    wait_drained(one)
    wait_until(lambda: not unfinished(one), "both files have ended")
    assert sorted(each["topic"] for each in other.inbox()) == ["ok/1", "ok/2", "ok/3", "ok/4"]
    assert [each["error"]["name"] for each in transfers(one, "failed")] == ["not_allowed"]
    assert '"no"' in one.warnings()["not_allowed"]["cause"] and outbox(one) == []
    other.subscribe(types="message", topics="ok/*")
    for delivery in ["stored", "live"]:
        control = one.control()
        calls = [
            control.submit("message.send", to="other", body="x", topic=each, delivery=delivery)
            for each in topics
        ]
        errors = [control.reply(each).get("error", {}).get("data", {}).get("name") for each in calls]
        assert errors == ["not_allowed" if each == "no" else None for each in topics]


def test_a_writer_that_is_slow_to_tell_its_held_values_again_does_not_lose_them(lab):
    admin = founded(lab)
    [writer] = enrolled(lab, admin, "writer")
    admin.stop()
    clock = FastClock(admin)
    admin.start()
    set_rules(admin, "Allow=member set *\n", writer)
    hold(writer, "kept/held", "x")
    wait_known(admin, {("writer", "kept/held"): "x"})

    writer.process.signal(signal.SIGSTOP)
    set_rules(admin, "Allow=member set kept/*\n")
    clock.skip(3)
    values = known(admin)
    writer.process.signal(signal.SIGCONT)

    assert values == {("writer", "kept/held"): "x"}


def test_a_change_holds_at_once_for_what_is_open(lab, fleet):
    admin, one, other = fleet
    set_rules(admin, "Allow=member all *\n", one, other)
    listening(other, "listen", "shell", "--", "cat")
    opener = one.control()
    _, end = by_descriptor(opener, "stream.open", peer="other", name="shell")
    ours, theirs = map(lab.enter_context, socket.socketpair())
    sending = Sending(one, theirs, to="other")
    ours.sendall(b"the start")
    responder = other.control()
    responder.call("request.listen", topic="slow")
    asker = one.control()
    asked = asker.submit("request.send", to="other", topic="slow", body="")
    responder.next_event("request")
    watcher = other.subscribe(types=["message", "value"])
    for key in ["kept/lasting", "lost/lasting"]:
        put(one, key, "x")
    for key in ["kept/held", "lost/held"]:
        hold(one, key, "x")
    wait_until(lambda: len(known(other)) == 4 and transfers(other, "running"), "all is under way")
    assert publish(one, "news") == ["other"]

    set_rules(admin, "Allow=member read *\nAllow=member set kept/*\n", one, other)

    assert opener.next_event("stream.broken")["error"]["name"] == "not_allowed"
    end.close()
    assert sending.outcome() == "not_allowed"
    assert asker.reply(asked)["error"]["data"]["name"] == "not_allowed"
    assert {watcher.next_event("value.gone")["key"] for _ in range(2)} == {"lost/lasting", "lost/held"}
    assert set(known(other)) == {("one", "kept/lasting"), ("one", "kept/held")}
    assert publish(one, "news") == []

    set_rules(admin, "Allow=member all *\n", one, other)
    wait_until(lambda: len(known(other)) == 4, "the values are back")


def test_read_says_which_values_and_published_messages_a_member_gets(fleet):
    admin, one, other = fleet
    admin.call("fleet.role", peer="other", roles=["till"])
    set_rules(admin, "Allow=role:kiosk read public/*\nAllow=role:till read *\n", one, other)
    for daemon in [one, other]:
        daemon.subscribe(types="message")
    one.stop()
    for key in ["public/old", "secret/old"]:
        put(admin, key, "x")
    one.start()
    one.subscribe(types="message")
    wait_members(one, admin, other)
    hold(admin, "secret/held", "x")
    put(admin, "secret/new", "x")
    put(admin, "public/new", "x")

    wait_until(lambda: len(known(other)) == 5, "the till has them all")
    wait_known(one, {("office", "public/old"): "x", ("office", "public/new"): "x"})
    wait_until(lambda: publish(admin, "public/news") == ["one", "other"], "both listen")
    assert publish(admin, "secret/news") == ["other"]


def test_a_role_names_its_members_that_are_away(lab, fleet):
    admin, _, other = fleet
    switch_off(other, seen_by=admin)
    unmet = "a" * 52
    admin.call("fleet.add", peer=unmet, roles=["kiosk"])

    failed = admin.refusal("message.send", role="kiosk", body="now", timeout=0.5)
    assert outcomes(failed.data) == [("aaaaaaaa", "timeout"), ("one", "delivered"), ("other", "timeout")]
    quick = admin.call("message.send", role="kiosk", body="x", delivery="unreliable")
    assert [each["name"] for each in quick["left_out"]] == ["aaaaaaaa", "other"]
    admin.peerctl("send", "--role", "kiosk", "--queue", "later")
    rows = admin.peerctl("list", "--role", "kiosk", "--json").json["peers"]
    assert {each["name"] for each in rows} == {"aaaaaaaa", "one", "other"}
    assert 'the role "till"' in admin.peerctl("send", "--role", "till", "x", "--timeout", "0.2", status=4).err
    assert 'the role "till"' in admin.peerctl("list", "--role", "till", status=4).err
    admin.peerctl("list", "--role", "kiosk", "--match", "no=match")

    other.start()
    wait_until(lambda: other.bodies() == [b"later"], "the queued one arrives")


def test_a_responder_and_a_listener_may_serve_one_role(fleet):
    admin, one, other = fleet
    set_rules(admin, "Allow=member all *\n", one, other)
    listening(other, "respond", "run", "--role", "admin", "--", "true")
    listening(other, "listen", "shell", "--role", "admin", "--", "true")

    for words in [["request", "other", "run"], ["stream", "other", "shell"]]:
        admin.peerctl(*words)
        one.peerctl(*words, status=6)


@pytest.mark.parametrize(
    ("line", "status", "cause"),
    [
        ("Allow=member sned *", 2, 'did you mean "send"?'),
        ("Allow=membre send *", 2, 'did you mean "member"?'),
        ("Allow=rol:kiosk send *", 2, 'did you mean "role:kiosk"?'),
        ("Alow=member send *", 2, 'did you mean "Allow"?'),
        ("Allow=member send a b c", 2, "commas between topics"),
        ("Allow=user:root send *", 2, "peerd.conf"),
    ],
)
def test_a_bad_rule_names_its_line_and_the_old_ones_stay(lab, line, status, cause):
    admin = founded(lab)
    before = admin.peerctl("fleet", "rules").out
    file = lab.directory / "rules"
    file.write_text(f"{ADMINISTRATORS}\n# A comment\n{line}\n")

    error = admin.peerctl("fleet", "rules", file, status=status).err

    assert "line 4" in error and cause in error
    assert admin.peerctl("fleet", "rules").out == before


def test_rules_are_kept_as_written_and_never_shut_the_administrators_out(lab):
    admin = founded(lab)
    text = f"# Ours\n{ADMINISTRATORS}Allow = member send, file café/*, status at admin # why\n"
    many = ADMINISTRATORS + "".join(f"Allow=peer:{'a' * 52} send topic/{n}/*\n" for n in range(999))

    for saved in [text.encode(), text.replace("\n", "\r\n").encode("utf-8-sig"), text.encode("utf-16")]:
        admin.peerctl("fleet", "rules", "-", input=saved)
        assert admin.peerctl("fleet", "rules").out == text
    for lines in ["", "Allow=member read *\n", "Allow=role:admin all * at admin\n"]:
        assert "shut out" in admin.peerctl("fleet", "rules", "-", input=lines, status=6).err
    assert "1000 rules" in admin.peerctl("fleet", "rules", "-", input=many + ADMINISTRATORS, status=1).err
    admin.peerctl("fleet", "rules", "-", input=many)
    assert enrolled(lab, admin, "kiosk")[0].call("fleet.rules")["rules"] == many


def test_allowed_says_by_which_rule(fleet):
    admin, one, _ = fleet

    assert "Allow=member send,file,set * at admin" in admin.peerctl("allowed", "one", "send", "status").out
    assert "Allow=role:admin all *" in one.peerctl("allowed", "role:admin", "stream", "ssh").out
    assert "no rule" in one.peerctl("allowed", "other", "send", "status", status=6).out
    assert "not trusted" in one.peerctl("allowed", f"peer:{'a' * 52}", "send", "x", status=6).out
    one.peerctl("allowed", "user:nobody", "send", "x")
    assert 'did you mean "request"' in one.peerctl("allowed", "member", "reqest", "x", status=2).err


def test_with_no_fleet_a_rule_limits_only_whom_it_names(lab, alice, bob):
    carol = lab.daemon("carol")
    config = lab.directory / "alice.conf"
    config.write_text(f"Trust={bob.id}\nTrust={carol.id}\nAllow=peer:{bob.id} send status/*\n")
    alice.restart(config=config)
    alice.wait_connected(bob, carol)
    round_trip(alice, bob, carol)

    assert alice.peer(bob)["trusted"] and "Trust=" in alice.refusal("peer.untrust", peer=bob.id).message
    bob.send(alice, "x", topic="status/disk")
    assert bob.refusal("message.send", to="alice", body="x", topic="reboot").name == "not_allowed"
    carol.send(alice, "x", topic="reboot")

    config.write_text(f"Trust={bob.id}\nAllow=peer:{bob.id} sned *\n")
    alice.reload()
    cause = wait_until(lambda: alice.warnings().get("bad_config"), "it complains")["cause"]
    assert "alice.conf:2" in cause and 'did you mean "send"' in cause
    assert bob.refusal("message.send", to="alice", body="x", topic="reboot").name == "not_allowed"

    config.write_text("")
    alice.reload()
    wait_until(lambda: not alice.peer(bob)["trusted"], "the trust has gone")
    bob.send(alice, "x", topic="reboot")
