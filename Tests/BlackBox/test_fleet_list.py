"""peerctl list with --value, --group and --watch."""

import json

import pytest

from harness import wait_until
from harness.messaging import switch_off
from harness.screen import Screen
from harness.values import hold, keyed, listed, put


@pytest.fixture
def fleet(lab):
    office, *kiosks = keyed(lab, "office", "one", "two")
    for number, kiosk in enumerate(kiosks, 1):
        kiosk.peerctl("join", "kiosks")
        kiosk.peerctl("set", "status/version", "-", input=f"v{number}\n")
    wait_until(lambda: len(listed(office)) == 2, "the office has the versions")
    return office, *kiosks


def rows(text):
    return {line.split()[0]: line.split() for line in text.splitlines()}


def test_a_machine_that_is_off_keeps_its_row_and_its_value(lab, fleet):
    office, one, two = fleet
    hold(one, "alive", "yes")
    keyed(lab, "laptop")[0].wait_connected(office)
    switch_off(two, seen_by=office)
    wait_until(lambda: not office.peer(two) and len(listed(office)) == 3, "two has gone")
    arguments = ["list", "--group=kiosks", "--value=status/version", "--value=alive"]

    table = rows(office.peerctl(*arguments).out)

    assert list(table) == ["NAME", "one", "two"]
    assert table["NAME"][-3:] == ["SEEN", "status/version", "alive"]
    assert table["one"][-3:] == ["now", "v1", "yes"]
    assert table["two"][2] == "disconnected" and table["two"][-2:] == ["v2", "-"] and ":" in table["two"][-3]
    peers = office.peerctl(*arguments, "--json").json["peers"]
    assert [peer["values"]["status/version"]["body"] for peer in peers] == ["v1\n", "v2\n"]
    assert list(rows(office.peerctl("list").out)) == ["NAME", "laptop", "one"]


def test_a_writer_that_was_never_met_has_a_row(lab, fleet):
    fleet[2].stop()
    [laptop] = keyed(lab, "laptop")
    wait_until(lambda: len(listed(laptop)) == 2, "the laptop has the versions")

    assert rows(laptop.peerctl("list", "--value=status/version").out)["two"][-2:] == ["never", "v2"]


def test_watch_prints_each_new_table_and_outlasts_the_daemon(fleet):
    office, one, _ = fleet
    watch = office.spawn_peerctl("list", "--value=status/version", "--watch", "--json")
    watch.wait_for_output("v1")
    office.restart()

    put(one, "status/version", "v3")

    watch.wait_for_output("v3")
    assert [peer["name"] for peer in json.loads(watch.out.splitlines()[0])["peers"]] == ["one", "two"]


def test_on_a_terminal_watch_draws_in_place(fleet):
    office, one, _ = fleet
    with Screen(office, "peerctl", "list", "--value=status/version", "--watch", columns=140) as screen:
        screen.wait_for("v1")

        put(one, "status/version", "v3\x1b[2J")

        screen.wait_for("v3\\x1b[2J")
        screen.wait_until(lambda: list(rows(screen.text)) == ["NAME", "one", "two"], "there is one table")
        assert "v1" not in rows(screen.text)["one"]
