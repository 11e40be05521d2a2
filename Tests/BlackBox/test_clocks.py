"""Dates that are wrong, and dates that jump."""

import time

import pytest

from harness import stays_true, wait_until
from harness.dates import daemon_in, set_year
from harness.messaging import befriend, outbox, switch_off, wait_drained
from harness.trees import arrivals, snapshot, write


def years_of_arrival(daemon):
    return [int(message["time"][:4]) for message in daemon.inbox()]


def test_peers_that_made_their_keys_in_1970_and_2040_talk(lab, here):
    early, late = daemon_in(1970, lab, "early"), daemon_in(2040, lab, "late")
    befriend(early, late)
    source = write(here / "file")

    for sender, recipient, year in [(early, late, 2040), (late, early, 1970)]:
        sender.send(recipient, "brief", queue=True, ttl=60)
        wait_drained(sender)
        sender.peerctl("send-file", recipient.name, source)
        assert years_of_arrival(recipient) == [year, year]
        assert snapshot(arrivals(recipient, sender) / "file") == snapshot(source)
    assert early.warnings() == late.warnings() == {}


@pytest.mark.parametrize(("before", "after"), [(1970, 2040), (2030, 2040), (2040, 1970)])
def test_a_jump_of_the_date_changes_no_timeout_and_no_ttl(lab, bob, before, after):
    jumper = daemon_in(before, lab, "jumper")
    carol = lab.daemon("carol")
    befriend(jumper, carol)
    switch_off(carol, seen_by=jumper)
    bob.send(jumper, "before")
    events, control, started = jumper.subscribe(types=["peer.state"]), jumper.control(), time.monotonic()
    jumper.send(carol, "brief", queue=True, ttl=2)
    lasting = jumper.send(carol, "lasting", queue=True, ttl=3600)["id"]
    send = control.submit("message.send", to=carol.id, body="in vain", timeout=2)
    control.call("daemon.id")

    set_year(jumper, after)

    stays_true(lambda: len(outbox(jumper)) == 2 or time.monotonic() - started >= 2, "both are queued", 0.5)
    assert "error" in control.reply(send) and time.monotonic() - started >= 2
    wait_until(lambda: [each["id"] for each in outbox(jumper)] == [lasting], "the brief one expires")
    bob.send(jumper, "after")
    assert years_of_arrival(jumper) == [before, after]
    assert len(events.events_so_far("peer.state", id=bob.id)) == 1

    jumper.restart()
    assert 3600 - (time.monotonic() - started) - 1 <= outbox(jumper)[0]["ttl"] <= 3598
    carol.start()
    wait_drained(jumper)
    assert carol.bodies() == [b"lasting"]
