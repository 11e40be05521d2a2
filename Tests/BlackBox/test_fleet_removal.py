"""Removals, and administrators who are apart."""

import re
import time

import pytest

from harness import stays_true, wait_until
from harness.fleets import enrolled, founded, members, part, set_rules, token, wait_agreed, wait_members
from harness.messaging import outbox, switch_off
from harness.transfers import unfinished
from harness.values import known, put, wait_known


@pytest.fixture
def admin(lab):
    return founded(lab)


def is_alone(daemon):
    return all(peer["state"] != "connected" for peer in daemon.peers())


def test_a_removal_reaches_a_machine_that_was_off_with_no_administrator(lab, admin):
    word = token(admin, "kiosk", uses=10)
    stolen = lab.daemon("stolen")
    stolen.call("fleet.join", token=word)
    second, third = enrolled(lab, admin, "second", "third")
    set_rules(admin, "Allow=member all *\n", stolen, second, third)
    wait_members(stolen, admin, second, third)
    put(stolen, "status", "fine")
    for daemon in [admin, second, third]:
        wait_known(daemon, {("stolen", "status"): "fine"})
    second.stop()

    start = time.monotonic()
    assert f"withdrew its token {word[:8]}" in admin.peerctl("fleet", "remove", "stolen").out
    wait_until(lambda: is_alone(stolen), "it has lost every session")
    assert time.monotonic() - start < 2

    assert known(admin) == known(third) == {}
    admin.stop()
    stolen.stop()
    second.start()
    wait_until(lambda: members(second)[stolen.id] == ("stolen", None), "it has heard from the third")
    assert known(second) == {}
    second.restart()
    stolen.start()
    assert "removed from the fleet" in stolen.refusal("message.send", to=second.id, body="hi").message
    assert second.refusal("peer.trust", peer=stolen.id).name == "not_trusted"
    assert second.inbox() == []

    admin.start()
    stolen.call("fleet.leave")
    assert stolen.refusal("fleet.join", token=token(admin)).name == "removed"
    assert admin.refusal("fleet.add", peer=stolen.id).name == "removed"
    stolen.id = stolen.call("daemon.reset_identity")["id"]
    assert stolen.refusal("fleet.join", token=word).name == "token_withdrawn"
    assert stolen.refusal("message.send", to=second.id, body="hi").name == "not_trusted"


def test_a_member_hears_of_new_rules_before_it_takes_what_the_teller_has_queued(lab, admin):
    one, other = enrolled(lab, admin, "one", "other")
    set_rules(admin, "Allow=member send *\n", one, other)
    other.stop()
    one.send(other, "reboot", topic="command", queue=True)
    one.send(other, "hello", topic="chat", queue=True)
    set_rules(admin, "Allow=member send chat\n", one)
    admin.stop()

    other.start()

    wait_until(lambda: not one.call("outbox.list")["messages"], "the queue is empty")
    assert other.bodies() == [b"hello"]


def test_two_administrators_who_were_apart_end_in_agreement(lab, admin):
    second = lab.daemon("second")
    second.peerctl("fleet", "import", input=admin.peerctl("fleet", "export").out.replace("\n", " \r\n"))
    a, b, c = enrolled(lab, admin, "a", "b", "c")
    wait_agreed(admin, second, a, b, c)
    for daemon in [a, b, c, second]:
        daemon.stop()

    admin.call("fleet.remove", peer="a")
    admin.call("fleet.role", peer="b", roles=["first"])
    admin.call("fleet.rename", peer="c", name="lobby")
    admin.call("fleet.rules", rules="Allow=role:admin all *\n# first\n")
    [first_twin] = enrolled(lab, admin, "twin")
    for daemon in [admin, first_twin]:
        daemon.stop()
    second.start()
    for _ in range(3):
        second.call("fleet.role", peer="a", roles=["admin"])
    second.call("fleet.remove", peer="b")
    second.call("fleet.rules", rules="Allow=role:admin all *\n# second\n")
    [second_twin] = enrolled(lab, second, "twin")
    for daemon in [admin, c, first_twin]:
        daemon.start()

    twins = [first_twin, second_twin]
    wait_until(lambda: {each.status()["name"] for each in twins} == {"twin", "twin-2"}, "the names differ")
    wait_agreed(admin, second, c, *twins)
    assert [members(c)[each.id] for each in [a, b, c]] == [("a", None), ("b", None), ("lobby", ["kiosk"])]


def test_a_removed_machine_cannot_stay_by_way_of_an_administrator_who_had_not_heard(lab, admin):
    word = token(admin, "kiosk", uses=10)
    second, stolen, kiosk = (lab.daemon(name) for name in ["second", "stolen", "kiosk"])
    second.call("fleet.import", key=admin.call("fleet.export")["key"])
    for daemon in [stolen, kiosk]:
        daemon.call("fleet.join", token=word)
    wait_agreed(admin, second, kiosk)
    for daemon in [second, stolen, kiosk]:
        daemon.stop()
    admin.call("fleet.remove", peer=stolen.id)
    admin.stop()
    second.start()
    returned = lab.daemon("returned")
    returned.call("fleet.join", token=word)

    admin.start()
    kiosk.start()

    wait_until(lambda: returned.id not in members(second) and is_alone(returned), "its enrolment is annulled")
    wait_agreed(admin, second, kiosk)
    assert members(admin)[kiosk.id] == ("kiosk", ["kiosk"])
    admin.call("fleet.add", peer=returned.id)
    admin.send(returned, "welcome back")


def test_a_backup_of_the_key_brings_a_lost_fleet_back_under_control(lab, admin):
    [kiosk] = enrolled(lab, admin, "kiosk")
    key = admin.call("fleet.export")["key"]
    word = token(admin, "kiosk")
    wait_until(lambda: len(kiosk.call("fleet.tokens")["tokens"]) == 2, "the token's record has spread")
    admin.stop()
    assert kiosk.refusal("fleet.remove", peer="office").name == "no_signing_key"
    new = lab.daemon("laptop")

    assert "fleet export" in new.peerctl("fleet", "import", input=key[:200], status=2).err
    new.peerctl("fleet", "import", input=key)

    wait_agreed(kiosk, new)
    new.call("fleet.remove", peer="office")
    new.send(kiosk, "hello")
    lab.daemon("late").call("fleet.join", token=word)
    assert new.refusal("fleet.remove", peer="laptop").name == "declined"
    assert new.refusal("fleet.role", peer="laptop", roles=[]).name == "declined"


def test_a_removal_outweighs_trust_that_was_given_by_id(lab, admin):
    one, other = enrolled(lab, admin, "one", "other")
    one.trust(other)
    other.trust(one)
    assert one.refusal("peer.untrust", peer=other.id).name == "declined"

    admin.call("fleet.remove", peer=other.id[:8])

    wait_until(lambda: is_alone(other), "it has lost every session")
    stays_true(lambda: is_alone(other), "it stays out", 0.5)
    assert "removed" in one.peerctl("list", "--all").out


def test_a_removal_is_passed_on_over_sessions_that_are_open(lab, admin):
    near, far, stolen = enrolled(lab, admin, "near", "far", "stolen")
    wait_agreed(admin, near, far, stolen)
    part(admin, from_=[far, stolen])
    wait_until(lambda: admin.peer(far)["state"] != "connected", "the far one is out of reach")

    admin.call("fleet.remove", peer=stolen.id)

    wait_until(lambda: members(far)[stolen.id] == ("stolen", None), "the far one has heard")


def test_a_replacement_gets_a_removed_members_name_only_on_purpose(lab, admin):
    [stolen] = enrolled(lab, admin, "Kiosk")
    admin.peerctl("fleet", "remove", "kiosk")
    stolen.stop()
    admin.restart()
    [spare] = enrolled(lab, admin, "kiosk")

    admin.peerctl("fleet", "remove", "kiosk")

    assert members(admin)[spare.id] == ("kiosk-2", ["kiosk"])
    admin.peerctl("fleet", "rename", "kiosk-2", "kiosk")
    assert members(admin)[spare.id] == ("kiosk", ["kiosk"])


def test_each_member_drops_what_it_has_queued_for_a_removed_one(lab, admin):
    late, stolen, off = enrolled(lab, admin, "late", "stolen", "off")
    for daemon in [stolen, off]:
        switch_off(daemon, seen_by=admin)
    for sender in [admin, late]:
        sender.call("message.send", to=[stolen.id, off.id], body="both", queue=True)
        sender.send(stolen, "alone", queue=True)
        for name in ["stolen", "off"]:
            sender.peerctl("send-file", name, "--queue", "--name=file", "-", input="x")
    late.stop()

    admin.call("fleet.remove", peer="stolen")
    late.start()

    for sender in [admin, late]:
        for kind, count in [("messages", 2), ("files", 1)]:
            line = rf"queued {kind} dropped for the removed member .*: {count};"
            wait_until(lambda: re.search(line, sender.process.err), f"{sender.name} drops the {kind}")
        assert [[each["name"] for each in message["to"]] for message in outbox(sender)] == [["off"]]
        assert len(unfinished(sender)) == 1
