"""peerctl's commands and their output."""

import json
import re
import subprocess

from harness import wait_until
from harness.terminal import Terminal

COMMANDS = ["list", "status", "id", "wait", "ping", "send", "inbox", "watch", "trust", "untrust"]


def test_list_is_an_aligned_table_sorted_by_name(lab, alice):
    others = [lab.daemon(name) for name in ["zed", "a-much-longer-name", "bob"]]
    alice.wait_connected(*others)
    header, *rows = alice.peerctl("list").out.splitlines()

    assert [row.split()[0] for row in rows] == ["a-much-longer-name", "bob", "zed"]
    assert {row.index("connected") for row in rows} == {header.upper().index("STATE")}


def test_list_all_adds_peers_that_are_away(alice, bob):
    alice.send(bob, "remember me")
    bob.stop()
    alice.restart()

    assert alice.peerctl("list", "--json").json == {"peers": []}
    assert re.search(rf"bob +{bob.id[:6]}", alice.peerctl("list", "--all").out)


def test_status_names_the_daemon(alice):
    text = alice.peerctl("status").out
    for fact in ["alice", alice.id, "21421", "eth0"]:
        assert fact in text


def test_json_is_the_methods_result_on_one_line(alice, bob):
    assert alice.peerctl("id", "--json").json == {"id": alice.id}
    assert alice.peerctl("--json", "status").json.keys() == alice.call("daemon.status").keys()
    for command in [["list"], ["wait", "bob"], ["wait", "--count", "1"]]:
        assert [peer["id"] for peer in alice.peerctl(*command, "--json").json["peers"]] == [bob.id]
    assert alice.peerctl("send", "bob", "hi", "--json").json["results"][0]["status"] == "delivered"
    assert bob.peerctl("inbox", "--json").json["messages"] == bob.inbox()
    assert alice.peerctl("trust", bob.id, "--json").json["peer"]["trusted"] is True
    assert alice.peerctl("untrust", "bob", "--json").json["peer"]["trusted"] is False


def test_wait_blocks_until_the_peers_are_connected(lab, alice):
    for_bob, for_two = alice.spawn_peerctl("wait", "bob"), alice.spawn_peerctl("wait", "--count", "2")
    alice.wait_connected(lab.daemon("carol"))
    assert for_bob.running and for_two.running

    lab.daemon("bob")
    for_bob.finish(status=0)
    for_two.finish(status=0)


def test_ping_gives_the_round_trip_and_the_path(alice, bob):
    result = alice.peerctl("ping", "bob", "--json").json

    assert (result["peer"], result["name"], result["path"]) == (bob.id, "bob", "direct")
    assert 0 < result["rtt"] < 5
    text = alice.peerctl("ping", "bob").out
    assert "bob" in text and result["address"] in text and re.search(r"\d ?(ms|µs)", text)


def test_a_peer_is_named_by_name_id_or_prefix(lab, alice):
    zoe = lab.daemon("Zo\u00eb")
    names = ["Zo\u00eb", "ZO\u00cb", "zoe\u0308", zoe.id, zoe.id[:6]]
    for name in names:
        alice.peerctl("send", name, name)

    assert zoe.bodies() == [name.encode() for name in names]


def test_send_joins_words_and_takes_options_anywhere(alice, bob):
    alice.peerctl("send", "bob", "two  spaces", "and", "more")
    alice.peerctl("--timeout", "2m", "send", "bob", "before", "--topic", "t", "after")
    alice.peerctl("send", "bob", "--", "--json", "-5")
    alice.peerctl("send", "bob", "")

    assert bob.bodies() == [b"two  spaces and more", b"before after", b"--json -5", b""]
    assert bob.inbox()[1]["topic"] == "t"


def test_send_lines_makes_one_message_of_each(alice, bob):
    alice.peerctl("send", "bob", "--lines", input=b"one\n\ncrlf\r\n\xff\nlast")
    assert bob.bodies() == [b"one", b"", b"crlf", b"\xff", b"last"]


def test_send_lines_does_not_wait_for_the_end_of_its_input(alice, bob):
    send = alice.spawn_peerctl("send", "bob", "--lines", stdin=subprocess.PIPE)
    with send.popen.stdin as pipe:
        pipe.write(b"first\n")
        pipe.flush()
        wait_until(lambda: bob.bodies() == [b"first"], "the line arrives")
    send.finish(status=0)


def test_inbox_takes_after_and_limit(alice, bob):
    alice.peerctl("send", "bob", "--lines", input="apple\nbanana\ncherry\ndamson\n")
    text = bob.peerctl("inbox", "--after", "1", "--limit", "2").out

    assert re.findall("apple|banana|cherry|damson", text) == ["banana", "cherry"]


def test_inbox_prints_every_page(alice, bob):
    bob.trust(alice)
    alice.peerctl("send", "bob", "--lines", input=("x" * (1 << 20) + "\n") * 9, timeout=60)

    assert bob.call("message.list")["more"] is True
    assert [message["seq"] for message in bob.peerctl("inbox", "--json").json["messages"]] == [*range(1, 10)]


def test_watch_prints_each_event_as_it_comes(alice, bob):
    for_people, for_scripts = bob.spawn_peerctl("watch"), bob.spawn_peerctl("watch", "--json")
    for watch in for_people, for_scripts:
        watch.wait_for_output("alice")
    alice.send(bob, "hello")

    for watch in for_people, for_scripts:
        watch.wait_for_output("hello")
    assert re.search("alice.*hello", for_people.out)
    events = [json.loads(line) for line in for_scripts.out.splitlines()]
    assert events[0]["type"] == "peer.found"
    assert [event for event in events if event["type"] == "message"] == bob.inbox()


def test_watch_filters_and_stops_at_its_count(alice, bob):
    for topic, body in [("a", "1"), ("a", "2"), ("b", "3"), ("a", "4"), ("a", "5")]:
        alice.send(bob, body, topic=topic)
    options = ["--type", "message", "--topic", "a", "--from", "alice", "--after", "1", "--count", "2"]

    assert bob.peerctl("watch", "--raw", *options).out == "2\n4\n"


def test_escape_sequences_are_shown_escaped_but_kept_exact_for_scripts(lab, alice):
    body = "red \x1b[31m\nforged line\u202e"
    lab.daemon("evil\u202e").send(alice, body)
    watch = ["watch", "--type", "message", "--after", "0", "--count", "1"]

    for text in [alice.peerctl(*command).out for command in [["list"], ["inbox"], watch]] + [
        alice.process.err
    ]:
        assert "\x1b" not in text and "\u202e" not in text and "\nforged" not in text
    assert r"red \x1b[31m\nforged line\u202e" in alice.peerctl("inbox").out
    assert alice.peerctl(*watch, "--json").json["body"] == body
    assert alice.peerctl(*watch, "--raw").out == body + "\n"
    with Terminal(alice, *watch, "--raw") as terminal:
        shown = terminal.finish()
    assert "forged line" in shown and "\x1b[31m" not in shown


def test_colour_appears_only_on_a_terminal(alice, bob):
    def on_terminal(*arguments, **env):
        with Terminal(alice, *arguments, env=env) as terminal:
            return terminal.finish()

    assert re.search(r"\x1b\[3\dm", on_terminal("list"))
    for plain in [
        alice.peerctl("list", env={"TERM": "xterm-256color"}).out,
        on_terminal("list", "--json"),
        on_terminal("list", NO_COLOR="1"),
    ]:
        assert "bob" in plain and "\x1b" not in plain


def test_help_needs_no_daemon_and_gives_an_example_of_each_command(lab):
    host = lab.host(plugged=False)
    overview = host.run("peerctl", "--help").out
    for command in COMMANDS:
        assert re.search(rf"^\s+{command}\b", overview, re.MULTILINE)
        _, examples = re.split("example", host.run("peerctl", command, "--help").out, maxsplit=1, flags=re.I)
        assert f"peerctl {command}" in examples


def test_the_socket_flag_beats_the_environment(lab, alice):
    other = lab.daemon("other", alice.host)
    assert alice.peerctl("id", "--socket", other.socket).out.strip() == other.id
