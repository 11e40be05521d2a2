"""The module MultipeerConnectivity, in apps from outside the checkout, between guests."""

import base64
import json
import os
import struct
import subprocess
import time
from collections import deque
from types import SimpleNamespace

import pytest

from harness import stays_true, wait_until
from harness.imitation import imitate
from harness.messaging import MIB
from harness.trees import write
from harness.values import hold, listed
from test_library import program

MB = 1_000_000


def pattern(count):
    return (bytes(range(251)) * (count // 251 + 1))[:count]


class App:
    """Tests/Multipeer, or with `binary` another program."""

    def __init__(self, daemon, *arguments, binary="multipeer-app"):
        self.name = arguments[0]
        environment = {"PEERD_SOCKET": str(daemon.socket), "TMPDIR": str(daemon.host.directory)}
        self.process = daemon.host.spawn(
            program(binary), *arguments, env=environment, stdin=subprocess.PIPE, bufsize=0
        )

    def do(self, *words):
        self.process.popen.stdin.write(" ".join(map(str, words)).encode() + b"\n")

    def lines(self, start=""):
        return [line for line in self.process.out.split("\n")[:-1] if line.startswith(start)]

    def expect(self, start, count=1):
        wait_until(lambda: len(self.lines(start)) >= count, f"{self.name} says {start!r} {count} times")
        return self.lines(start)[count - 1]


def found(*apps):
    for one in apps:
        for other in apps:
            if other is not one:
                one.expect(f"found {other.name} {other.name}")
    return apps


def connected(ann, ben):
    found(ann, ben)
    ann.do("invite", ben.name)
    ann.expect(f"connected {ben.name}")
    ben.expect(f"connected {ann.name}")
    return ann, ben


@pytest.fixture
def pair(alice, bob):
    return connected(App(alice, "ann", "Test-App"), App(bob, "ben", "test-app"))


@pytest.mark.parametrize("style", ["together", "apart"])
def test_inviting_from_both_ends_gives_one_connection_each_time(alice, bob, style):
    apps = ann, ben = found(App(alice, "ann", "test", style), App(bob, "ben", "test", style))
    for round in range(1, 101):
        ann.do("invite", "ben")
        ben.do("invite", "ann")
        for app, other in [apps, apps[::-1]]:
            app.expect("connected", round)
            app.do("send", other.name, round)
        for app in apps:
            assert app.expect("data", round).endswith(f" {round} true")
            assert (len(app.lines("connected")), len(app.lines("notConnected"))) == (round, round - 1)
        apps[round % 2].do("disconnect", apps[1 - round % 2].name)
        for app in apps:
            app.expect("notConnected", round)


def test_a_third_peer_is_connected_to_all_and_apps_see_only_their_own(lab, alice, bob, pair):
    ann, ben = pair
    carol = lab.daemon("carol")
    cat, twin, other = (
        App(carol, "cat", "test-app"),
        App(bob, "twin", "test-app"),
        App(bob, "other", "another"),
    )
    found(ann, ben, cat, twin)

    ben.do("invite", "cat")

    for app, name in [(cat, "ann"), (cat, "ben"), (ann, "cat")]:
        app.expect(f"connected {name}")
    cat.do("send", "ann", 5)
    cat.do("send", "ben", 5)
    assert ann.expect("data") == ben.expect("data") == "data cat 5 true"
    assert other.lines() == [] and {line.split()[0] for line in twin.lines()} == {"found"}
    twin.do("invite", "ben")
    for name in ["ann", "ben", "cat"]:
        twin.expect(f"connected {name}")


def test_reliable_data_arrives_once_and_in_order_across_a_change_of_address(alice, bob, pair):
    ann, ben = pair
    sizes = [0, 1, 65_536, 50 * MB, 65_537, 0, *range(200)]
    alice.host.slow_down("400mbit", burst="256k")
    ann.do("send", "ben", *sizes)
    ben.expect("data", 3)
    link = bob.host.link
    bob.host.ip(f"address flush dev {link.interface}", f"address add 192.0.2.99/24 dev {link.interface}")

    ben.expect("data", len(sizes))

    assert ben.lines("data") == [f"data ann {size} true" for size in sizes]
    assert ben.lines("notConnected") == []


def test_unreliable_data_streams_and_archives(pair):
    ann, ben = pair
    wait_until(lambda: ann.do("toss", "ben") or ben.lines("data ann 100 true"), "unreliable data arrives")
    ann.do("stream", "ben", 3 * MB)
    assert ben.expect("streamed") == f"streamed {3 * MB} true"
    ann.do("archive", "ben")
    ben.do("archive", "ben")
    assert ann.expect("archive") == ben.expect("archive") and ann.lines("archive true")


def test_a_resource_arrives_or_is_cancelled_from_either_side(lab, alice, bob, pair):
    ann, ben = pair
    file = write(lab.directory / "picture", pattern(20 * MIB))
    ann.do("resource", "ben", file)
    assert (ann.expect("sent"), ben.expect("received")) == ("sent done", f"received done {20 * MIB}")
    assert ben.lines("receiving") == [f"receiving ../name {20 * MIB}"]

    alice.host.slow_down("20mbit")
    ann.do("resource", "ben", file, "cancel")
    assert (ann.expect("sent", 2), ben.expect("received", 2)) == ("sent cancelled", "received cancelled 0")
    _, cat = connected(ann, App(bob, "cat", "test-app", "cancelling"))
    ann.do("resource", "cat", file)
    assert (ann.expect("sent", 3), cat.expect("received")) == ("sent cancelled", "received cancelled 0")
    wait_until(lambda: not list(bob.host.directory.glob("multipeer-*")), "the temporary files have gone")


def test_a_failed_resource_has_its_progress_cancelled_and_keeps_its_error(lab, alice, pair):
    ann, ben = pair
    alice.host.slow_down("20mbit")
    ann.do("resource", "ben", write(lab.directory / "picture", pattern(20 * MIB)))

    ann.do("disconnect")

    assert (ann.expect("sent"), ben.expect("received")) == ("sent notConnected", "received notConnected 0")
    for app in pair:
        app.do("progress")
        assert app.expect("progress") == "progress cancelled"


@pytest.mark.parametrize("size", [0, 1])
def test_a_resource_that_arrives_has_its_progress_finished(lab, pair, size):
    ann, ben = pair

    ann.do("resource", "ben", write(lab.directory / "small", pattern(size)))

    assert (ann.expect("sent"), ben.expect("received")) == ("sent done", f"received done {size}")
    for app in pair:
        app.do("progress")
        assert app.expect("progress") == "progress finished"


def test_a_resource_that_is_no_file_is_refused_by_its_path(lab, pair):
    ann, _ = pair
    os.mkfifo(lab.directory / "pipe")
    causes = {
        lab.directory: "a resource must be a file",
        lab.directory / "pipe": "a resource must be a file",
        lab.directory / "missing": "No such file",
    }
    for count, (path, cause) in enumerate(causes.items(), 1):
        ann.do("resource", "ben", path)

        assert ann.expect("sent", count) == "sent invalidParameter"
        reason = ann.expect("because", count)
        assert cause in reason and f'"{path}"' in reason


def test_the_names_of_resources_count_towards_what_waits_for_a_delegate(lab, alice, bob):
    ann, ben = connected(App(alice, "ann", "test"), App(bob, "ben", "test", "stalling"))

    # Their names take 12 MB, and 8 MiB may wait.
    ann.do("long-names", "ben", write(lab.directory / "small", pattern(1)), 200)

    ben.expect("receiving")
    stays_true(lambda: len(ann.lines("sent")) < 200, "ben has stopped reading", 3)
    ben.do("resume")
    ann.expect("sent done", 200)
    ben.expect("received done 1", 200)


@pytest.mark.parametrize("trait", ["declining", "silent", "picky"])
def test_an_invitation_that_comes_to_nothing_shows_as_not_connected(alice, bob, trait):
    ann, ben = found(App(alice, "ann", "test"), App(bob, "ben", "test", trait))

    ann.do("invite", "ben", 1)

    ann.expect("notConnected ben")
    assert ben.expect("invited") == "invited ann hi"
    assert ann.lines("connected") == ben.lines("connected") == []
    assert ben.lines("certificate") == (["certificate ann"] if trait == "picky" else [])
    ann.do("send", "ben", 1)
    ann.expect("threw notConnected")


def test_an_app_may_stop_advertising_as_it_accepts(alice, bob):
    connected(App(alice, "ann", "test"), App(bob, "ben", "test", "once"))


def test_a_peer_returns_while_its_old_data_is_still_on_the_way(alice, pair):
    ann, ben = pair
    alice.host.slow_down("20mbit")
    for count in [2, 3]:
        ann.do("send", "ben", 50 * MB)
        ann.do("disconnect")
        ann.do("invite", "ben")
        ann.expect("connected ben", count)
        ben.expect("connected ann", count)


def test_an_invitation_cannot_name_a_listener_that_is_no_session(alice, bob):
    ben = App(bob, "ben", "test")
    [value] = wait_until(lambda: listed(alice, guests=True), "the advertisement shows")

    for number, address in enumerate(["shell", "mpc/../shell", "mpc/abc"], 1):
        card, door = {"number": number, "name": f"n{number}"}, {"address": address, "secret": "1"}
        invitation = json.dumps({"card": card, "door": door, "hasContext": False}) + "\n"
        alice.peerctl("request", "bob", value["key"], invitation)

    ben.expect("notConnected n3")
    assert ben.lines("connecting") == ["connecting n3"]


def test_peers_connect_by_hand(alice, bob):
    ann, ben = found(App(alice, "ann", "test", "declining"), App(bob, "ben", "test", "declining"))
    ann.do("offer", "ben")
    ben.do("offer", "ann")

    ann.do("connect", "ben", ben.expect("offer").split()[1])
    ben.do("connect", "ann", ann.expect("offer").split()[1])

    ann.expect("connected ben")
    ben.expect("connected ann")
    ben.do("send", "ann", 3)
    ann.expect("data ben 3 true")


def test_a_killed_app_is_gone_within_2_s_and_a_restart_of_the_daemon_is_survived(alice, bob):
    ann, ben = App(alice, "ann", "test", "eager"), App(bob, "ben", "test")
    for app in [ann, ben]:
        app.expect("connected")

    bob.restart()

    ann.expect("lost")
    for app in [ann, ben]:
        app.expect("notConnected")
        app.expect("connected", 2)
    counts = {start: len(ann.lines(start)) for start in ["notConnected", "lost"]}
    began = time.monotonic()
    ben.process.kill()
    for start, count in counts.items():
        ann.expect(start, count + 1)
    assert time.monotonic() - began < 2


@pytest.fixture
def advertisement(alice):
    """Makes the event by which an advertiser of the service `test` shows."""
    hold(alice, "sample", "")
    [sample] = listed(alice)

    def make(number, name, run=0):
        body = {"card": {"number": number, "name": name}, "info": {"of": str(run)}, "run": str(run)}
        return {**sample, "type": "value", "key": f"mpc/test/{number:x}", "body": json.dumps(body)}

    return make


def browsing(lab, events, results, *traits):
    """An app whose daemon is an imitation."""
    socket = imitate(lab, lab.directory / "imitation", results, events)
    return App(SimpleNamespace(socket=socket, host=lab.host()), "ann", "test", *traits)


def test_an_advertiser_that_keeps_restarting_delays_nobody_else(lab, advertisement):
    restarts = [advertisement(1, "ben", run) for run in range(1000)]
    ann = browsing(lab, [*restarts, advertisement(2, "cat")], {})

    ann.expect("found cat")

    ann.expect("found ben 999")
    told = [line.split()[0] for line in ann.lines() if line.split()[1] == "ben"]
    assert told == ["found", "lost"] * (len(told) // 2) + ["found"]


def test_a_browser_whose_delegate_blocks_stops_reading(lab, advertisement):
    unsent = deque(advertisement(number, "ben") for number in range(1, 5001))
    ann = browsing(lab, (unsent.popleft() for _ in range(len(unsent))), {}, "stalling-browser")

    ann.expect("found ben")

    stays_true(lambda: unsent, "ann has stopped reading", 3)
    ann.do("resume")
    ann.expect("found ben", 5000)


def test_an_advertiser_whose_name_is_too_long_is_not_found(lab, advertisement):
    ann = browsing(lab, [advertisement(1, "b" * 64), advertisement(2, "c" * 63)], {})

    ann.expect("found c")

    assert ann.lines("found b") == []


def test_a_peer_that_went_during_a_gap_is_lost_and_no_other(lab, advertisement):
    ben, cat = advertisement(1, "ben"), advertisement(2, "cat")
    left = {"values": [cat], "more": False, "next": 1}
    ann = browsing(lab, [ben, cat, {"type": "gap", "missed": 1}], {"value.list": [left]})

    ann.expect("lost ben")

    stays_true(lambda: ann.lines() == ["found ben 0", "found cat 0", "lost ben"], "cat is not lost", 0.5)


def test_nobody_outside_can_put_data_in_or_speak_as_a_member(lab, alice, bob, pair):
    ann, ben = pair
    mallory = lab.daemon("mallory")
    mallory.wait_connected(alice)
    _, cat = found(ann, App(bob, "cat", "test-app"))
    ann.do("offer", "cat")
    stolen = json.loads(base64.b64decode(ann.expect("offer").split()[1]))
    wait_until(lambda: len(listed(mallory, guests=True)) == 3, "the advertisements show")
    cards = {
        card["name"]: card
        for card in (json.loads(each["body"])["card"] for each in listed(mallory, guests=True))
    }

    def frame(kind, payload=b""):
        return struct.pack("!BII", kind, 0, len(payload)) + payload

    # Even a true secret is for one peer, on the machine where that was found.
    for name in ["ben", "cat"]:
        hello = json.dumps({"card": cards[name], "door": stolen["door"], "inbox": "a"}).encode()
        attack = frame(1, hello) + frame(2) + frame(5, b"forged")
        assert (
            mallory.peerctl("stream", alice.id, stolen["door"]["address"], input=attack, status=1).raw == b""
        )
    mallory.send(alice, "forged", topic=stolen["door"]["address"] + "/a", delivery="live")

    stays_true(lambda: ann.lines("data") == cat.lines("connect") == [], "nothing is taken", 0.2)
    ben.do("send", "ann", 1)
    assert ann.expect("data") == "data ben 1 true" and ann.lines("connected") == ["connected ben"]


@pytest.mark.parametrize(("name", "service"), [("n" * 64, "test"), ("ann", "no_such thing"), ("ann", "-a")])
def test_a_bad_name_or_service_type_is_reported(alice, name, service):
    app = App(alice, name, service)
    app.expect("unadvertised invalidParameter")
    app.expect("blind invalidParameter")


def test_with_no_daemon_it_says_how_to_get_one(alice):
    alice.stop()
    app = App(alice, "ann", "test")
    told = app.expect("unadvertised")
    assert told.startswith("unadvertised unavailable no daemon is running") and told.count("start one") == 1
    app.expect("blind unavailable")


def test_an_app_that_found_no_daemon_can_start_again(alice, bob):
    alice.stop()
    ann = App(alice, "ann", "test")
    ann.expect("unadvertised unavailable")
    ann.expect("blind unavailable")
    alice.start()

    ann.do("start")

    connected(ann, App(bob, "ben", "test"))


def test_the_chat_example(lab, alice, bob):
    ann, ben = App(alice, "ann", binary="chat"), App(bob, "ben", binary="chat")
    ann.expect("* ben is here")
    ann.do("hello \x1b[2J")
    assert ben.expect("ann:") == "ann: hello [2J"
    ann.do("/picture", write(lab.directory / "door.jpg", pattern(MB)))
    saved = ben.expect("* ann sent door.jpg").split()[-1]
    assert (bob.host.directory / saved).read_bytes() == pattern(MB)
    ann.expect("* ben has the picture")

    ben.process.kill()
    ann.expect("* ben has gone")
    App(bob, "ben", binary="chat").expect("* ann is here")
    assert sorted(path.name for path in bob.host.directory.glob("*.peer")) == ["ben.peer"]
