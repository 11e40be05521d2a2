"""A responder's standard error, on its way to the asker."""

import base64
from subprocess import PIPE

from harness import wait_until
from harness.messaging import KIB, MIB, befriend
from harness.streams import listening
from harness.terminal import Terminal


def respond(daemon, script):
    return listening(daemon, "respond", "t", "--", "sh", "-c", script)


def test_respond_says_when_it_is_ready(alice, friend):
    assert respond(friend, "true").err == 'peerctl: listening for requests on "t"\n'
    assert "error_output" not in alice.peerctl("request", "bob", "t", "--json").json


def test_standard_error_reaches_the_askers_and_stays_in_the_responders_log(alice, friend):
    responder = respond(friend, "echo out; printf 'no such motor' >&2; exit 3")
    result = alice.peerctl("request", "bob", "t", status=3)
    assert (result.out, result.err) == ("out\n", "no such motor")
    assert "no such motor" in responder.err
    assert alice.peerctl("request", "bob", "t", "--json", status=3).json["error_output"] == "no such motor"
    [answer] = alice.call("request.send", to="bob", topic="t", body="")["results"]
    assert (answer["body"], answer["error_output"]) == ("out\n", "no such motor")


def test_it_is_escaped_on_a_terminal_and_named_among_several(alice, friend):
    respond(friend, r"printf 'a\033[2J\nb\n' >&2")
    with Terminal(alice, "request", "bob", "t") as terminal:
        assert terminal.finish().split() == [r"a\x1b[2J", "b"]
    label = f"bob ({friend.id[:8]})"
    assert alice.peerctl("request", "--all", "t").err == f"{label}: a\\x1b[2J\n{label}: b\n"


def test_of_too_much_the_end_is_sent(alice, friend):
    respond(friend, "seq 200000 >&2; echo done")
    whole = "".join(f"{number}\n" for number in range(1, 200_001))
    result = alice.peerctl("request", "bob", "t")
    notice, rest = result.err.split("\n", 1)
    assert (result.out, len(result.err)) == ("done\n", 64 * KIB)
    assert f"the end of {len(whole)} bytes" in notice and whole.endswith(rest)


def test_an_endless_writer_is_still_ended_when_its_asker_gives_up(alice, friend, here):
    script = f"trap 'touch {here}/ended' TERM; yes >&2"
    with open("/dev/null", "wb") as nothing:
        friend.spawn_peerctl("respond", "t", "--", "sh", "-c", script, stderr=nothing)
    ask = ["request", "bob", "t", "--timeout", "500ms"]
    wait_until(lambda: alice.peerctl(*ask, status=None).status == 5, "a request times out")
    wait_until((here / "ended").exists, "the command gets SIGTERM")


def test_what_a_command_leaves_running_keeps_its_standard_error(alice, friend, here):
    friend.host.run("mkfifo", here / "go")
    responder = respond(friend, f"(read -r word <{here}/go; echo $word >&2) >/dev/null &")
    alice.peerctl("request", "bob", "t")
    (here / "go").write_text("later\n")
    responder.wait_for_output("later")


def test_the_most_error_output_fits_beside_the_longest_line(alice, bob):
    befriend(alice, bob)
    responder, asker = bob.control(), alice.control()
    responder.call("request.listen", topic="t")
    call = asker.submit("request.send", to="bob", topic="t", body="", stream=True)
    id = responder.next_event("request")["id"]
    # As text, this body alone would just fit a line.
    body = base64.b64encode(b"\0" * ((24 * MIB - 64 * KIB) // 6)).decode()
    reply = {"id": id, "body_base64": body}
    assert responder.refusal("request.reply", **reply, error_output="x" * (64 * KIB + 1)).name == "too_large"
    responder.call("request.reply", **reply, error_output="\0" * 64 * KIB)

    asker.result(call)
    answer = asker.next_event("answer")
    is_exact = (answer["body_base64"], answer["error_output"]) == (body, "\0" * 64 * KIB)
    assert is_exact


def test_a_failure_is_the_exit_status_even_if_nobody_reads_the_answer(alice, friend):
    friend.spawn_peerctl("respond", "t", "--", "sh", "-c", "cat; exit 7")
    wait_until(lambda: alice.peerctl("request", "bob", "t", status=None).status == 7, "bob answers")
    request = alice.spawn_peerctl("request", "bob", "t", "-", stdin=PIPE, stdout=PIPE)
    request.popen.stdout.close()
    with request.popen.stdin as question:
        question.write(b"x")
    request.finish(status=7)


def test_a_full_standard_error_holds_up_only_the_command_that_writes_to_it(lab, alice, friend):
    script = 'read -r word; [ "$word" = quiet ] || { touch "$0"; head -c 2000000 /dev/zero >&2; }; echo done'
    started = lab.directory / "started"
    friend.spawn_peerctl("respond", "--jobs", "2", "t", "--", "sh", "-c", script, started, stderr=PIPE)
    ask_quietly = ["request", "bob", "t", "quiet", "--timeout", "5"]
    wait_until(lambda: alice.peerctl(*ask_quietly, status=None).out, "bob listens")

    alice.spawn_peerctl("request", "bob", "t", "loud")
    wait_until(started.exists, "the loud command runs")
    assert alice.peerctl(*ask_quietly).out == "done\n"
