"""peerctl's commands for many recipients, queues, cursors and requests."""

import json
import os
import re
import signal
from pathlib import Path

import pytest

from harness import stays_true, wait_until
from harness.messaging import befriend
from harness.terminal import Terminal


@pytest.fixture
def friend(alice, bob):
    """bob, trusting alice and trusted by her."""
    befriend(alice, bob)
    return bob


def cursors(daemon):
    return {cursor["name"]: cursor["seq"] for cursor in daemon.call("cursor.list")["cursors"]}


def respond(daemon, asker, script, *options):
    """Starts a responder to `job/*`, and returns once it answers."""
    script = f'[ "$PEERD_TOPIC" != job/ready ] || exit 0; {script}'
    responder = daemon.spawn_peerctl("respond", "job/*", *options, "--", "sh", "-c", script)
    wait_for_responder(daemon, asker)
    return responder


def wait_for_responder(daemon, asker):
    ask = ["request", daemon.id, "job/ready"]
    wait_until(lambda: asker.peerctl(*ask, status=None).status == 0, f"{daemon.name} answers")


def pids(process, count=1):
    """Waits for the lines `pid N` that a command wrote to standard error."""

    def found():
        return [int(pid) for pid in re.findall(r"^pid (\d+)\n", process.err, re.MULTILINE)]

    wait_until(lambda: len(found()) >= count, f"{count} commands have started")
    return found()


def has_ended(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()[0] == "Z"
    except (FileNotFoundError, ProcessLookupError):
        return True


def test_send_reaches_a_list_everyone_a_group_or_the_trusted(lab, alice, friend):
    carol = lab.daemon("carol", group="kiosks")
    alice.wait_connected(carol)
    wait_until(lambda: alice.peer(carol)["groups"], "alice knows carol's groups")
    for words in [
        ["--to", "bob", "--to", "carol", "list"],
        ["--all", "all"],
        ["--group", "kiosks", "group"],
        ["--all", "--trusted", "trusted"],
    ]:
        result = alice.peerctl("send", *words)
        assert result.out + result.err == ""

    assert friend.bodies() == [b"list", b"all", b"trusted"]
    assert carol.bodies() == [b"list", b"all", b"group"]


def test_a_failed_send_gives_each_recipients_outcome(lab, alice, friend):
    alice.wait_connected(lab.daemon("carol"))
    for form in ["-", "--lines"]:
        error = alice.peerctl("send", "--all", form, input=b"x" * 70_000, status=1).err

        assert re.search(r"^bob \(\w+\) +delivered$", error, re.MULTILINE)
        assert re.search(r"^carol \(\w+\) +not_sent .*64 KiB", error, re.MULTILINE)


def test_lines_sent_again_with_their_key_are_stored_once(alice, bob):
    for text in ["a\na\n", "a\na\nb\n"]:
        alice.peerctl("send", "bob", "--lines", "--key", "batch", input=text)
    alice.peerctl("send", "bob", "b", "--key", "batch/3")

    assert bob.bodies() == [b"a", b"a", b"b"]


@pytest.mark.parametrize(("delivery", "status"), [("live", "delivered"), ("unreliable", "sent")])
def test_other_deliveries_reach_a_watcher_and_not_the_inbox(alice, bob, delivery, status):
    watch = bob.spawn_peerctl("watch", "--json")
    watch.wait_for_output("alice")
    result = alice.peerctl("send", "bob", "hello", "--delivery", delivery, "--json").json

    assert result["results"][0]["status"] == status
    watch.wait_for_output(f'"delivery":"{delivery}"')
    assert bob.inbox() == []


def test_groups_show_in_status_and_list_only_while_there_are_any(alice, bob):
    bob.peerctl("join", "kiosks")
    assert bob.peerctl("join", "floor-2", "--json").json.keys() == {"groups"}
    assert re.search(r"^Groups +(?=.*kiosks)(?=.*floor-2)", bob.peerctl("status").out, re.MULTILINE)
    wait_until(lambda: re.search(r"GROUPS\nbob .*kiosks", alice.peerctl("list").out), "alice lists them")

    for group in ["kiosks", "floor-2"]:
        bob.peerctl("leave", group)
    assert "Groups" not in bob.peerctl("status").out
    wait_until(lambda: "GROUPS" not in alice.peerctl("list").out, "alice lists none")
    assert "a b" in bob.peerctl("join", "a b", status=2).err


def test_queued_messages_are_listed_and_can_be_cancelled(alice, friend):
    friend.stop()
    wait_until(lambda: not alice.is_connected(friend), "bob is away")
    doomed = alice.peerctl("send", "bob", "no", "--queue", "--json").json["id"]
    alice.peerctl("send", "bob", "yes", "--queue", "--ttl", "1h", "--topic", "door")

    _, first, second = alice.peerctl("outbox").out.splitlines()
    assert first.split()[0] == doomed and re.search(r"bob .* door +3 +3\d{3}s", second)
    alice.peerctl("cancel", doomed)
    assert alice.peerctl("cancel", doomed, "--json", status=1).json["error"]["data"]["name"] == "not_found"
    friend.start()
    wait_until(lambda: alice.peerctl("outbox", "--json").json == {"messages": []}, "the outbox empties")
    assert friend.bodies() == [b"yes"]


def test_a_cursor_starts_each_watch_where_the_last_one_stopped(alice, friend):
    alice.peerctl("send", "bob", "--lines", input="".join(f"{n}\n" for n in range(1, 1001)))
    watch = ["watch", "--cursor", "log", "--raw", "--count"]

    assert friend.peerctl(*watch, "600").out.split() == [str(n) for n in range(1, 601)]
    assert friend.peerctl(*watch, "2").out == "601\n602\n"
    assert re.search(r"log +602 +398", friend.peerctl("cursors").out)
    assert friend.peerctl(*watch, "1", "--after", "9").out == "10\n"
    friend.peerctl("cursors", "--delete", "log")
    assert friend.peerctl("cursors", "--json").json == {"cursors": []}
    assert "log" in friend.peerctl("cursors", "--delete", "log", status=1).err


def test_a_cursor_stays_before_a_line_that_could_not_be_written(alice, bob):
    alice.send(bob, "precious")
    with open("/dev/full", "wb") as full:
        bob.peerctl("watch", "--cursor", "log", stdout=full, status=1)

    assert cursors(bob) == {"log": 0}


def test_a_command_gets_the_body_and_the_facts_and_nothing_else(alice, friend):
    alice.send(friend, "$(date)", topic="a b")
    message = friend.inbox()[0]

    def output(*command):
        watch = ["watch", "--after", "0", "--count", "1", "--", *command]
        return friend.peerctl(*watch, env={"PEERD_TOPIC": "outer"}).out

    assert output("cat") == "$(date)"
    assert output("echo", "$PEERD_NAME;", "--json") == "$PEERD_NAME; --json\n"
    assert sorted(line for line in output("env").splitlines() if line.startswith("PEERD_")) == [
        "PEERD_DELIVERY=stored",
        "PEERD_FILE=",
        f"PEERD_FROM={alice.id}",
        f"PEERD_ID={message['id']}",
        "PEERD_NAME=alice",
        "PEERD_SEQ=1",
        f"PEERD_SOCKET={friend.socket}",
        "PEERD_TOPIC=a b",
        "PEERD_TRUSTED=true",
        "PEERD_TYPE=message",
    ]
    # The fourth is the folder that ls reads.
    assert output("ls", "/proc/self/fd").split() == ["0", "1", "2", "3"]
    masks = re.findall(r"Sig(?:Blk|Ign):\s+(\w+)", output("cat", "/proc/self/status"))
    assert [int(mask, 16) & 0x7FFFFFFF for mask in masks] == [0, 0]


def test_a_command_that_cannot_be_found_fails_at_once(alice):
    for command in [["watch"], ["respond", "job"]]:
        assert "no-such-thing" in alice.peerctl(*command, "--", "no-such-thing", status=1).err


def test_a_guests_message_runs_no_command_unless_asked(lab, alice, friend):
    carol = lab.daemon("carol")
    for body in ["guest ", "guest "]:
        carol.send(friend, body)
    alice.send(friend, "friend")

    result = friend.peerctl("watch", "--after", "0", "--count", "1", "--", "cat")
    assert result.out == "friend"
    assert result.err.count("carol") == 1 and "--guests" in result.err
    result = friend.peerctl("watch", "--after", "0", "--count", "3", "--guests", "--", "cat")
    assert result.out == "guest guest friend"


def test_a_failing_command_holds_a_cursor_but_not_a_plain_watch(lab, alice, friend):
    alice.peerctl("send", "bob", "--lines", input="a\nb\nc\n")
    repaired = lab.directory / "repaired"
    command = ["--count", "3", "--", "sh", "-c", f"[ $PEERD_SEQ != 2 ] || [ -e {repaired} ] || exit 7; cat"]

    plain = friend.peerctl("watch", "--after", "0", *command, status=1)
    assert plain.out == "ac" and re.search("message 2 .* status 7", plain.err)

    watch = friend.spawn_peerctl("watch", "--cursor", "jobs", *command)
    watch.wait_for_output("trying again in 1 s")
    assert (watch.out, cursors(friend)) == ("a", {"jobs": 1})
    repaired.touch()
    assert (watch.finish().out, cursors(friend)) == ("abc", {"jobs": 3})


@pytest.mark.parametrize("watch_dies_too", [False, True])
def test_killing_the_command_and_the_daemon_repeats_only_the_message_in_hand(
    lab, alice, friend, watch_dies_too
):
    numbers = [str(n) for n in range(1, 41)]
    alice.peerctl("send", "bob", "--lines", input="\n".join(numbers[:30]))
    script = f"""cat; echo
        if [ $PEERD_SEQ = 12 ] && mkdir {lab.directory}/once 2>&-; then echo pid $$ >&2; exec sleep 60; fi"""
    command = ["watch", "--cursor", "jobs", "--", "sh", "-c", script]
    watches = [friend.spawn_peerctl(*command)]

    (pid,) = pids(watches[0])
    friend.kill()
    if watch_dies_too:
        watches[0].kill()
    os.kill(pid, signal.SIGKILL)
    friend.start()
    if watch_dies_too:
        watches.append(friend.spawn_peerctl(*command))
    alice.peerctl("send", "bob", "--lines", input="\n".join(numbers[30:]))

    wait_until(lambda: cursors(friend) == {"jobs": 40}, "the cursor reaches the end")
    assert "".join(watch.out for watch in watches).split() == numbers[:12] + numbers[11:]


@pytest.mark.parametrize("options", [[], ["--cursor", "log", "--after", "1", "--type", "*"]])
def test_watch_outlives_its_daemon_and_misses_nothing(alice, bob, options):
    alice.send(bob, "old")
    watch = bob.spawn_peerctl("watch", "--json", *options)
    watch.wait_for_output("alice")
    for round, end in enumerate([bob.kill, bob.stop, bob.kill], 1):
        end()
        wait_until(lambda: watch.err.count("went away") == round, "watch notices")
        watch.signal(signal.SIGSTOP)
        bob.start()
        alice.send(bob, f"meanwhile {round}")
        watch.signal(signal.SIGCONT)
        watch.wait_for_output(f"meanwhile {round}")

    events = map(json.loads, watch.out.splitlines())
    assert [event for event in events if event["type"] == "message"] == bob.inbox()[1:]


def test_no_daemon_at_the_start_exits_3_and_a_timeout_still_holds_later(alice, bob):
    watch = bob.spawn_peerctl("watch", "--timeout", "4")
    watch.wait_for_output("alice")
    bob.kill()

    bob.peerctl("watch", status=3)
    bob.peerctl("respond", "job", "--", "true", status=3)
    assert "went away" in watch.finish(status=5).err


def test_a_slow_command_leaves_the_backlog_with_the_daemon_and_ends_with_watch(alice, friend):
    alice.send(friend, "first")
    watch = friend.spawn_peerctl("watch", "--cursor", "c", "--", "sh", "-c", "echo pid $$ >&2; exec sleep 99")
    (pid,) = pids(watch)

    def memory():
        return int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{watch.pid}/status").read_text())[1]) << 10

    before = memory()
    alice.peerctl("send", "bob", "--lines", input=("x" * (1 << 20) + "\n") * 24, timeout=90)
    assert memory() - before < 4 << 20
    watch.signal(signal.SIGTERM)
    watch.finish(status=-signal.SIGTERM)
    wait_until(lambda: has_ended(pid), "the command ends")
    assert cursors(friend) == {"c": 0}


def test_a_request_gives_the_responders_bytes_and_exit_status(alice, friend):
    assert alice.peerctl("request", "bob", "job/1", "--json", status=1).out.count("no_listener") >= 1
    respond(friend, alice, 'cat; [ $PEERD_TOPIC != job/kill ] || kill -9 $$; exit "${PEERD_TOPIC#job/}"')
    big = bytes(range(256)) * 8192

    assert alice.peerctl("request", "bob", "job/0", "-", input=big, timeout=60).raw == big
    assert alice.peerctl("request", "bob", "job/42", "two", "words", status=42).out == "two words"
    assert alice.peerctl("request", "bob", "job/kill", status=137).out == ""
    answer = alice.peerctl("request", "bob", "job/0", "hi", "--json").json
    assert (answer["name"], answer["body"], answer["exit_status"]) == ("bob", "hi", 0)
    with Terminal(alice, "request", "bob", "job/0", "a\x1b[2J\nb") as terminal:
        assert terminal.finish().split() == [r"a\x1b[2J", "b"]


def test_a_guest_is_answered_only_with_guests(alice, bob):
    respond(bob, alice, "printf $PEERD_TRUSTED", "--guests")
    assert alice.peerctl("request", "bob", "job/1").out == "false"

    bob.spawn_peerctl("respond", "private", "--", "true")
    bob.trust(alice)
    wait_until(lambda: alice.peerctl("request", "bob", "private", status=None).status == 0, "it answers")
    bob.peerctl("untrust", "alice")
    alice.peerctl("request", "bob", "private", status=6)


def test_a_request_to_a_group_prints_four_answers_and_names_the_silent_fifth(lab, alice):
    robots = [lab.daemon(f"robot{n}", group="robots") for n in range(5)]
    for robot in robots:
        robot.trust(alice)
        silence = "[ $PEERD_TOPIC != job/slow ] || sleep 60; " if robot is robots[2] else ""
        respond(robot, alice, f"{silence}echo I am {robot.name}; [ $PEERD_TOPIC != job/{robot.name} ]")
    request = alice.spawn_peerctl("request", "--group", "robots", "job/slow", "--timeout", "6")

    wait_until(lambda: request.out.count("\n") == 4, "four answers are printed")
    assert request.running
    result = request.finish(status=5)
    assert sorted(result.out.splitlines()) == [
        f"{robot.name} ({robot.id[:8]}): I am {robot.name}" for robot in robots if robot is not robots[2]
    ]
    assert re.findall(r"(robot\d) \(\w+\) timed out", result.err) == ["robot2"]
    assert "4 of 5" in result.err

    assert alice.peerctl("request", "--group", "robots", "job/quick").out.count("\n") == 5
    assert re.search("robot4 .* status 1", alice.peerctl("request", "--all", "job/robot4", status=1).err)


@pytest.mark.parametrize("cause", ["the asker is killed", "respond is stopped", "the daemon is killed"])
def test_a_command_ends_with_all_it_started_when_nobody_waits_for_it(alice, friend, cause):
    deaf = "" if cause == "respond is stopped" else "trap '' TERM; "
    responder = respond(friend, alice, deaf + "sleep 60 & echo pid $! >&2; wait")
    request = alice.spawn_peerctl("request", "bob", "job/1")
    (pid,) = pids(responder)
    {
        "the asker is killed": request.kill,
        "respond is stopped": lambda: responder.signal(signal.SIGTERM),
        "the daemon is killed": friend.kill,
    }[cause]()

    wait_until(lambda: has_ended(pid), "the command's own child ends")


def test_respond_runs_no_more_commands_at_once_than_its_jobs(alice, friend):
    responder = respond(friend, alice, "sleep 60 & echo pid $! >&2; wait; cat", "--jobs", "2")
    requests = [alice.spawn_peerctl("request", "bob", "job/1", str(n)) for n in range(3)]
    first, second = pids(responder, 2)
    stays_true(lambda: len(pids(responder)) == 2, "the third request waits", 1)

    os.kill(first, signal.SIGKILL)
    for pid in second, pids(responder, 3)[2]:
        os.kill(pid, signal.SIGKILL)
    assert [request.finish().out for request in requests] == ["0", "1", "2"]


def test_endless_output_is_refused_and_the_responder_goes_on(alice, friend):
    respond(friend, alice, "exec yes")

    assert "16 MiB" in alice.peerctl("request", "bob", "job/1", status=125).out
    alice.peerctl("request", "bob", "job/ready")


def test_respond_outlives_its_daemon(alice, friend):
    responder = respond(friend, alice, "cat")
    friend.kill()
    friend.start()
    responder.wait_for_output("is back")

    assert alice.peerctl("request", "bob", "job/1", "again").out == "again"


def test_call_reaches_any_method(alice, bob):
    assert alice.peerctl("call", "daemon.id").json == {"id": alice.id}
    assert alice.peerctl("call", "peer.ping", '{"peer": "bob"}').json["peer"] == bob.id
    alice.peerctl("call", "message.send", "-", input='{"to": "bob",\n"body": "by call"}')
    bob.spawn_peerctl("call", "event.subscribe", '{"after": 0}').wait_for_output("by call")
    assert "message.send" in [each["name"] for each in alice.peerctl("call", "rpc.discover").json["methods"]]

    assert "daemon.idd" in alice.peerctl("call", "daemon.idd", status=1).err
    for params in ["{", "[]", '{"bogus": 1}']:
        alice.peerctl("call", "daemon.id", params, status=2)
