"""Every kind of traffic from a to b, where the two, the relay r or their peerctl differ in version."""

import json
import re
import subprocess

import pytest
from mixed_lab import RELEASED, TODAY, bytes_sent

from harness import body_of, wait_until
from harness.mesh import Mesh
from harness.messaging import MIB, befriend, numbered, switch_off, wait_drained
from harness.streams import listening, noise
from harness.transfers import partials, unfinished
from harness.trees import ODD_NAMES, arrivals, named, names, snapshot, write

MIXES = {
    "released-to-today": {"a": RELEASED, "b": TODAY},
    "today-to-released": {"a": TODAY, "b": RELEASED},
    "released-via-released-to-today": {"a": RELEASED, "r": RELEASED, "b": TODAY},
    "released-via-today-to-today": {"a": RELEASED, "r": TODAY, "b": TODAY},
    "released-via-today-to-released": {"a": RELEASED, "r": TODAY, "b": RELEASED},
    "today-via-released-to-released": {"a": TODAY, "r": RELEASED, "b": RELEASED},
    "today-via-today-to-released": {"a": TODAY, "r": TODAY, "b": RELEASED},
    "today-via-released-to-today": {"a": TODAY, "r": RELEASED, "b": TODAY},
    "released-peerctl-on-todays-daemons": {"a": ("peerctl",), "b": ("peerctl",)},
    "todays-peerctl-on-released-daemons": {"a": ("peerd",), "b": ("peerd",)},
}


@pytest.fixture(params=MIXES)
def start(request, lab):
    """Starts the daemons, and returns a and b once each knows of the other. They trust only the relay."""
    lab.released.update(MIXES[request.param])

    def start(keyed=False, **settings_of_b):
        is_relayed = "r" in lab.released
        ends = {"a": {"relay": "no"}, "b": {"relay": "no", **settings_of_b}}
        mesh = Mesh(lab, "ar rb" if is_relayed else "ab", keyed, **ends)
        a, b = mesh.daemons["a"], mesh.daemons["b"]
        for daemon in mesh:
            lab.assert_version(daemon)
        if is_relayed and not keyed:
            befriend(a, mesh.daemons["r"])
            befriend(b, mesh.daemons["r"])
        wait_until(lambda: a.peer(b) and b.peer(a), "a and b know of each other")
        return a, b

    return start


@pytest.fixture
def friends(start):
    a, b = start()
    befriend(a, b)
    return a, b


@pytest.fixture
def file(lab):
    return write(lab.directory / "out/report", noise(3 * MIB), mode=0o755)


@pytest.fixture
def folder(lab):
    folder = lab.directory / "out/photos"
    for number, name in enumerate(ODD_NAMES):
        write(named(folder / "odd", name), noise(number * 1000))
    write(folder / "large", noise(MIB), mode=0o755)
    (folder / "empty").mkdir()
    return folder


@pytest.fixture
def sparse(lab):
    path = write(lab.directory / "out/sparse", b"start")
    with path.open("r+b") as file:
        file.seek(4 * MIB)
        file.write(b"middle")
        file.truncate(8 * MIB)
    return path


def assert_received(lab, a, b, *sources):
    """Each has one message, and `receive` moves it whole."""
    expected = {source.name: snapshot(source) for source in sources}
    assert sorted(each["body"] for each in b.inbox()) == sorted(expected)
    b.peerctl("receive", lab.directory / "in")
    assert {path.name: snapshot(path) for path in (lab.directory / "in").iterdir()} == expected
    assert names(arrivals(b, a)) == []


def test_a_ping_shows_the_path(lab, friends):
    a, b = friends
    assert ("relay, via r" if "r" in lab.released else "direct") in a.peerctl("ping", "b").out
    assert b.id[:8] in a.peerctl("list").out


@pytest.mark.parametrize(("delivery", "size"), [("stored", 2 * MIB), ("live", 2 * MIB), ("unreliable", 900)])
def test_a_message_arrives(friends, delivery, size):
    a, b = friends
    events = b.subscribe(types="message")

    a.peerctl("send", "b", "--topic", "news", "--delivery", delivery, "-", input=noise(size))

    message = events.next_event("message", delivery=delivery, topic="news", trusted=True)
    assert (message["from"], body_of(message)) == (a.id, noise(size))
    assert len(b.inbox()) == (delivery == "stored")


def test_lines_are_stored_once_in_order_and_read_with_a_cursor(friends):
    a, b = friends
    lines = [f"{line}\n" for line in numbered(500)]

    for _ in range(2):
        a.peerctl("send", "b", "--lines", "--key", "batch", input="".join(lines))

    assert [each["body"] for each in b.peerctl("inbox", "--json").json["messages"]] == numbered(500)
    for expected in [lines[:200], lines[200:]]:
        read = b.peerctl("watch", "--cursor", "reader", "--raw", "--count", len(expected))
        assert read.out == "".join(expected)


def test_a_refusal_keeps_its_name(friends):
    a, _ = friends
    for words in [
        ("send", "b", "hi", "--delivery", "live"),
        ("request", "b", "time"),
        ("stream", "b", "log"),
    ]:
        last_line = a.peerctl(*words, "--json", status=1).out.splitlines()[-1]
        assert json.loads(last_line)["error"]["data"]["name"] == "no_listener"


def test_queued_messages_wait_for_their_peer(friends):
    a, b = friends
    switch_off(b, seen_by=a)
    a.peerctl("send", "b", "--queue", "first")
    a.restart()
    a.peerctl("send", "b", "--queue", "--ttl", "1h", "second")
    assert len(a.peerctl("outbox", "--json").json["messages"]) == 2

    b.start()

    wait_drained(a)
    assert b.bodies() == [b"first", b"second"]


def test_a_request_gets_its_answer_and_status(friends):
    a, b = friends
    b.spawn_peerctl("respond", "shout", "--", "sh", "-c", "tr a-z A-Z; echo aside >&2; exit 42")

    def ask():
        result = a.peerctl("request", "b", "shout", "hello", status=None)
        return result if result.status != 1 else None

    answer = wait_until(ask, "the responder is ready")
    assert (answer.status, answer.out) == (42, "HELLO")


def test_files_and_a_folder_arrive(lab, friends, file, folder, sparse):
    a, b = friends
    empty = write(lab.directory / "out/empty", b"")

    a.peerctl("send-file", "b", file, folder, sparse, empty, "--topic", "papers")

    assert {each["topic"] for each in b.inbox()} == {"papers"}
    assert "report" in a.peerctl("transfers").out
    assert_received(lab, a, b, file, folder, sparse, empty)


def test_a_piped_file_arrives(friends):
    a, b = friends
    sending = a.spawn_peerctl("send-file", "b", "--name", "dump", "-", stdin=subprocess.PIPE)

    sending.popen.communicate(noise(MIB))

    sending.finish(status=0)
    assert (arrivals(b, a) / "dump").read_bytes() == noise(MIB)
    assert b.bodies() == [b"dump"]


def test_queued_files_wait_for_their_peer(lab, friends, file, folder, sparse):
    a, b = friends
    switch_off(b, seen_by=a)
    a.peerctl("send-file", "b", "--queue", "--ttl", "1h", file, folder, sparse)

    b.start()

    wait_until(lambda: not unfinished(a) and not names(a.state / "spool"), "the queue is empty")
    assert_received(lab, a, b, file, folder, sparse)


def test_a_file_resumes_after_its_receiver_is_killed(lab, friends):
    a, b = friends
    source = write(lab.directory / "out/large", noise(8 * MIB))
    a.host.slow_down("16mbit")
    sending = a.spawn_peerctl("send-file", "b", source)
    wait_until(lambda: sum(each.stat().st_size for each in partials(b)) >= 3 * MIB, "a part is there")
    b.kill()
    a.host.speed_up()
    assert names(arrivals(b, a)) == []
    before = bytes_sent(a)

    b.start()

    sending.finish(status=0)
    assert bytes_sent(a) - before < 6 * MIB
    assert_received(lab, a, b, source)


def test_a_stream_carries_bytes_both_ways(friends):
    a, b = friends
    listening(b, "listen", "echo", "--", "cat")
    assert a.peerctl("stream", "b", "echo", input=noise(3 * MIB)).raw == noise(3 * MIB)


def test_a_failing_command_breaks_its_stream(friends):
    a, b = friends
    listener = listening(b, "listen", "fail", "--", "sh", "-c", "echo why; exit 3")
    assert "broke" in a.peerctl("stream", "b", "fail", status=1).err
    listener.wait_for_output("exited with status 3")


def test_a_guests_offer_is_declined_or_accepted(lab, start, file):
    a, b = start()

    declined = a.spawn_peerctl("send-file", "b", file)
    [offer] = wait_until(b.pending, "the file is offered")
    assert "report" in b.peerctl("pending").out
    b.peerctl("decline", offer["id"])
    declined.finish(status=6)
    assert b.inbox() == []

    accepted = a.spawn_peerctl("send-file", "b", file)
    [offer] = wait_until(b.pending, "the file is offered again")
    b.peerctl("accept", offer["id"], lab.directory / "in")
    accepted.finish(status=0)
    assert snapshot(lab.directory / "in/report") == snapshot(file)


def test_an_invitation_is_declined_or_accepted(start):
    a, b = start(admit="ask")

    for answer, status in [("decline", 6), ("accept", 0)]:
        invite = a.spawn_peerctl("invite", "b", "--context", "table 4")
        [asked] = wait_until(b.pending, "b is asked")
        assert (asked["from"], asked["context"]) == (a.id, "table 4")
        b.peerctl(answer, asked["id"])
        invite.finish(status)

    a.peerctl("send", "b", "thanks")
    assert [(each["body"], each["trusted"]) for each in b.inbox()] == [("thanks", False)]


def test_pairing_shows_one_code_and_gives_trust(start):
    a, b = start()
    a.wait_connected(b)
    events = b.subscribe()
    first = a.spawn_peerctl("pair", "b", stdin=subprocess.PIPE)
    first.popen.stdin.write(b"y\n")
    first.popen.stdin.close()
    events.next_event("pairing")

    results = [b.peerctl("pair", "a", input="y\n"), first.finish()]

    assert len({re.search(r"\b\d{3} \d{3}\b", each.out + each.err)[0] for each in results}) == 1
    assert a.peer(b)["trusted"] and b.peer(a)["trusted"]


def test_a_mesh_key_gives_trust(start):
    a, b = start(keyed=True)
    a.peerctl("send", "b", "hello")
    b.peerctl("send", "a", "welcome")
    assert [each["trusted"] for each in a.inbox() + b.inbox()] == [True, True]


def test_a_new_name_info_and_groups_are_seen(friends):
    a, b = friends

    b.peerctl("rename", "kiosk")
    b.peerctl("info", "room=lab")
    b.peerctl("join", "screens")

    profile = {"name": "kiosk", "info": {"room": "lab"}, "groups": ["screens"]}
    wait_until(lambda: profile.items() <= a.peer(b).items(), "a sees the changes")
    a.peerctl("send", "--group", "screens", "reload")
    assert b.bodies() == [b"reload"]
    b.peerctl("leave", "screens")
    wait_until(lambda: a.peer(b)["groups"] == [], "a sees that b has left")


def test_neither_side_finds_anything_wrong(friends):
    for daemon in friends:
        assert daemon.id in daemon.peerctl("status").out
        assert daemon.peerctl("doctor", "--json").json == {"findings": []}
