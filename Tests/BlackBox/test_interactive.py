"""pick, prompt, pair and chat, as someone at a terminal meets them."""

import json
import re
import signal

import pytest

from harness import stays_true, wait_until
from harness.screen import BACKSPACE, DOWN, END, ENTER, ESCAPE, HOME, LEFT, Screen, ctrl

HOSTILE = "x\x1b]0;title\x07\x1b[2J\x9b\u202ey"
ESCAPED = r"x\x1b]0;title\x07\x1b[2J\u009b\u202ey"


@pytest.fixture
def peerctl(lab):
    return lambda daemon, *words, **options: lab.enter_context(Screen(daemon, "peerctl", *words, **options))


@pytest.fixture
def door(lab):
    """A daemon that makes strangers wait."""
    return lab.daemon("door", admit="ask", auto_connect="no")


def label(daemon):
    return f"{daemon.name} ({daemon.id[:8]})"


def waiting_at(daemon):
    return wait_until(daemon.pending, "an invitation waits")[0]


def assert_harmless(screen):
    assert not re.search("\x1b]|\x1b\\[2J|[\x07\x9b\u202e]", screen.raw)


def test_pick_invites_the_chosen_at_once_and_prints_those_that_connected(lab, alice):
    script = 'ids=$(peerctl pick --context game); echo "status $? got:$ids."'
    screen = lab.enter_context(Screen(alice, "sh", "-c", script))
    screen.wait_for("Looking for peers")
    bob, carol, dave = (lab.daemon(name, admit="ask", auto_connect="no") for name in ["bob", "carol", "dave"])
    screen.wait_for("bob", "carol", "dave")
    screen.type(HOME, " ", DOWN, " ")
    screen.wait_for("[x] bob", "> [x] carol", "[ ] dave", "2 chosen")
    screen.type(ENTER)

    at_bob, at_carol = waiting_at(bob), waiting_at(carol)
    assert at_bob["context"] == at_carol["context"] == "game"
    carol.call("pending.accept", id=at_carol["id"])
    screen.wait_for(f"{label(carol)}: connected")
    bob.call("pending.decline", id=at_bob["id"])
    screen.finish()
    assert re.search(rf"{re.escape(label(bob))}: .*declined", screen.text)
    assert f"status 0 got:{carol.id}." in screen.text
    assert dave.pending() == []


def test_pick_keeps_to_min_and_max_and_fails_if_too_few_connect(lab, alice, bob, door, peerctl):
    lab.daemon("zoe")
    screen = peerctl(alice, "pick", "--min", 2, "--max", 2, "--json", columns=1000)
    screen.wait_for("bob", "door", "zoe")
    screen.type(HOME, " ", ENTER)
    screen.wait_for("Choose at least 2")
    screen.type(DOWN, " ", DOWN, " ")
    screen.wait_for("Choose at most 2", "> [ ] zoe")
    screen.type(ENTER)
    door.call("pending.decline", id=waiting_at(door)["id"])
    screen.finish(6)
    data = json.loads(re.search(r"\{.*\}", screen.raw)[0])["error"]["data"]
    assert [peer["id"] for peer in data["peers"]] == [bob.id]
    assert [(each["peer"], each["error"]["name"]) for each in data["failed"]] == [(door.id, "declined")]


def test_pick_filters_scrolls_and_follows_the_terminals_size(lab, alice, peerctl):
    host = lab.host()
    names = ["n1", "n2", "n3", "n4", "日本語" * 7]
    peers = [lab.daemon(name, host, auto_connect="no", port=4000 + n) for n, name in enumerate(names)]
    screen = peerctl(alice, "pick", rows=6)
    screen.wait_for("of 5")
    screen.type(END)
    screen.wait_for(f"> [ ] {names[4]}  {peers[4].id[:8]}", "showing 3-5 of 5")
    screen.resize(31, 12)
    screen.wait_for("[ ] n1", f"> [ ] 日本語日本語…   {peers[4].id[:6]}")
    assert screen.lines[0] == "Filter:" and screen.lines[6] == "0 chosen" and screen.lines[8] == ""
    screen.type("本")
    screen.wait_for_cursor("Filter: 本", 10)
    assert "n1" not in screen.text
    screen.type(BACKSPACE, "N3", ENTER)
    screen.finish()
    assert peers[2].id in screen.raw


def test_pick_marks_a_peer_that_has_gone_and_escapes_what_peers_say(lab, alice, peerctl):
    other = lab.daemon("a\u202eb", info=f"k={HOSTILE}")
    screen = peerctl(alice, "pick")
    screen.wait_for(r"> [ ] a\u202eb", f"k={ESCAPED}")
    other.stop()
    screen.wait_for(f"{other.id[:8]}  gone")
    assert_harmless(screen)


def test_pick_without_a_terminal_says_what_to_use(alice):
    assert "needs a terminal" in alice.peerctl("pick", status=2, start_new_session=True).err


def test_prompt_asks_about_each_invitation_in_turn(lab, alice, bob, door, peerctl):
    first = alice.spawn_peerctl("invite", "door", "--context", HOSTILE)
    waiting_at(door)
    screen = peerctl(door, "prompt")
    screen.wait_for("Invitation from alice", alice.id, f"Context: {ESCAPED}", f"Accept {label(alice)}?")
    second = bob.spawn_peerctl("invite", "door")
    wait_until(lambda: len(door.pending()) == 2, "both wait")
    screen.type(ENTER)
    screen.wait_until(lambda: screen.text.count("Accept alice") == 2, "it asks again")
    screen.type("y", ENTER)
    first.finish()
    screen.wait_for(f"accepted the invitation from {label(alice)}", f"Accept {label(bob)}?")
    screen.type("no", ENTER)
    second.finish(6)
    screen.wait_for(f"declined the invitation from {label(bob)}")
    screen.type(ctrl("d"))
    screen.finish()
    assert_harmless(screen)


@pytest.mark.parametrize("early", ["y" + ENTER, "y"])
def test_what_is_typed_before_a_question_does_not_answer_it(alice, door, peerctl, early):
    screen = peerctl(door, "prompt", "--count", 1)
    screen.wait_for("Waiting for invitations")
    screen.type(early)
    screen.wait_for("\ny")
    invite = alice.spawn_peerctl("invite", "door")
    screen.wait_for("Accept alice")
    screen.type(ENTER)
    screen.wait_until(lambda: screen.text.count("Accept alice") == 2, "it asks again")
    screen.type("n", ENTER)
    invite.finish(6)
    screen.finish()


@pytest.mark.parametrize("fate", ["withdrawn", "declined elsewhere"])
def test_prompt_drops_a_question_with_its_half_typed_answer(alice, bob, door, peerctl, fate):
    screen = peerctl(door, "prompt")
    first = alice.spawn_peerctl("invite", "door")
    screen.wait_for("Accept alice")
    second = bob.spawn_peerctl("invite", "door")
    screen.type("y")
    screen.wait_for("[y/n] y")
    if fate == "withdrawn":
        first.signal(signal.SIGINT)
    else:
        door.call("pending.decline", id=waiting_at(door)["id"])
    screen.wait_for(f"the invitation from {label(alice)} was {fate}", "Accept bob")
    screen.type(ENTER)
    screen.wait_until(lambda: screen.text.count("Accept bob") == 2, "it asks again")
    screen.type("n", ENTER)
    second.finish(6)


def test_prompt_takes_answers_from_a_pipe(alice, door):
    invite = alice.spawn_peerctl("invite", "door")
    answer = door.peerctl("prompt", "--count", 1, "--json", input="y\n").json
    assert (answer["from"], answer["outcome"]) == (alice.id, "accepted")
    invite.finish()


@pytest.mark.parametrize(("answer", "status"), [("y" + ENTER, 0), ("n" + ENTER, 6), (ctrl("d"), 6)])
def test_pair_shows_one_code_and_needs_a_yes_from_both(alice, bob, peerctl, answer, status):
    here = peerctl(alice, "pair", "bob")
    here.wait_for("Waiting")
    here.type("n", ENTER)
    here.wait_for("\nn")
    there = peerctl(bob, "pair", "alice")
    here.wait_for(f"Does {label(bob)} show")
    code = re.search(r"code: (\d{3} \d{3})", here.text)[1]
    there.wait_for(f"Does {label(alice)} show {code} too?")
    here.type("y", ENTER)
    here.wait_for("Waiting for their answer")
    assert not alice.peer(bob)["trusted"]
    there.type(answer)
    here.finish(status)
    there.finish(status)
    assert alice.peer(bob)["trusted"] == bob.peer(alice)["trusted"] == (status == 0)


@pytest.mark.parametrize(("answer", "status"), [("y", 0), ("n", 1)])
def test_reset_identity_asks_first(alice, peerctl, answer, status):
    screen = peerctl(alice, "reset-identity")
    screen.wait_for("Replace it?")
    screen.type(answer, ENTER)
    screen.finish(status)
    assert (alice.status()["id"] != alice.id) == (answer == "y")


def test_chat_keeps_the_line_being_typed_while_others_talk_come_and_go(lab, alice, bob, peerctl):
    here, there = peerctl(alice, "chat"), peerctl(bob, "chat")
    here.wait_for_cursor(">", 2)
    there.wait_for_cursor(">", 2)
    here.type("héllo 世界", LEFT)
    here.wait_for_cursor("> héllo 世界", 10)
    there.type("knock knock", ENTER)
    bob.send(alice, HOSTILE, topic="chat")
    carol = lab.daemon("carol")
    here.wait_for(f"<{label(bob)}> knock knock\n", f"<{label(bob)}> {ESCAPED}\n", f"{label(carol)} joined")
    carol.stop()
    here.wait_for(f"{label(carol)} left")
    here.wait_for_cursor("> héllo 世界", 10)
    assert here.text.count("héllo") == 1
    here.type(BACKSPACE, HOME, "junk", ctrl("u"), "oh ", END, " oops", ctrl("w"), "!", ENTER)
    there.wait_for(f"<{label(alice)}> oh héllo 界 !")
    here.type("/who", ENTER, ctrl("d"))
    here.finish()
    # bob's screen may show the message before its receipt has reached alice's chat, which then says so.
    shown = [line for line in here.text.splitlines() if "waiting for the last receipts" not in line]
    assert "you: oh héllo 界 !" in here.text and shown[-1].endswith(f"here: {label(bob)}")
    assert bob.bodies(topic="chat") == ["oh héllo 界 !".encode()]
    assert_harmless(here)


def test_a_long_chat_line_stays_on_one_row_and_is_sent_whole(alice, bob, peerctl):
    screen = peerctl(alice, "chat", columns=40)
    screen.wait_for_cursor(">", 2)
    line = "0123456789" * 30
    screen.type(line)
    screen.wait_for_cursor("> …" + line[-35:], 38)
    screen.resize(60, 24)
    screen.wait_for_cursor("> …" + line[-55:], 58)
    screen.type(HOME)
    screen.wait_for_cursor(f"> {line[:56]}…", 2)
    screen.type(ENTER, "/quit", ENTER)
    screen.finish()
    assert bob.bodies() == [line.encode()]


def test_chat_shows_a_line_that_was_not_delivered(alice, bob, peerctl):
    screen = peerctl(alice, "chat", "--timeout", "300ms")
    screen.wait_for_cursor(">", 2)
    bob.process.signal(signal.SIGSTOP)
    screen.type("anyone?", ENTER, "still typing")
    screen.wait_for(f'! "anyone?" may not have reached {label(bob)}')
    screen.wait_for_cursor("> still typing", 14)
    screen.type(ctrl("u"), ctrl("d"))
    screen.finish(5)


def test_chat_starts_with_the_end_of_its_rooms_history(alice, bob):
    for body in ["one", "two", "three"]:
        bob.send(alice, body, topic="chat/ops")
    bob.peerctl("send", "alice", "--topic", "chat", "--lines", input="noise\n" * 300)
    bob.send(alice, "four", topic="chat/ops")
    shown = alice.peerctl("chat", "--room", "ops", "--history", 3).out
    assert re.findall(r"> (.*)", shown) == ["two", "three", "four"]
    assert "\x1b" not in shown
    assert ">" not in alice.peerctl("chat", "--room", "ops", "--trusted").out


def test_chat_off_a_terminal_sends_every_line_or_fails(alice, bob):
    lines = [str(number) for number in range(600)] + ["/quit"]
    alice.peerctl("chat", input="\r\n".join(lines))
    assert bob.bodies(topic="chat") == [line.encode() for line in lines]
    assert "limit of 64 KiB" in alice.peerctl("chat", input="x" * 70_000, status=1).err
    assert "nobody else is here" in alice.peerctl("chat", "--trusted", input="secret\n", status=4).err


@pytest.mark.parametrize("ending", ["own", "ctrl-c", "sigterm", "sighup", "daemon stops", "daemon dies"])
@pytest.mark.parametrize("command", ["pick", "chat", "prompt", "pair"])
def test_the_terminal_is_restored_however_a_command_ends(alice, bob, peerctl, command, ending):
    ready, leave, status = {
        "pick": ("Filter:", ESCAPE, 1),
        "chat": ("\n>", ctrl("d"), 0),
        "prompt": ("Waiting", ctrl("d"), 0),
        "pair": ("[y/n]", ctrl("d"), 6),
    }[command]
    if command == "pair":
        peerctl(bob, "pair", "alice")
    screen = peerctl(alice, command, *["bob"] * (command == "pair"))
    screen.wait_for(ready)
    assert screen.is_restored == (command in ["prompt", "pair"])
    end, status = {
        "own": (lambda: screen.type(leave), status),
        "ctrl-c": (lambda: screen.type(ctrl("c")), -signal.SIGINT),
        "sigterm": (lambda: screen.process.signal(signal.SIGTERM), -signal.SIGTERM),
        "sighup": (lambda: screen.process.signal(signal.SIGHUP), -signal.SIGHUP),
        "daemon stops": (alice.stop, 3),
        "daemon dies": (alice.kill, 3),
    }[ending]
    end()
    screen.finish(status)
    if status == 3:
        assert re.search(r"^peerctl: the daemon at .* went away", screen.text, re.MULTILINE)


@pytest.mark.parametrize(("command", "line"), [("pick", "Filter: "), ("chat", "> ")])
def test_ctrl_z_gives_the_terminal_back_until_fg(lab, alice, command, line):
    # Unlike bash, dash leaves the terminal as a stopped job left it.
    screen = lab.enter_context(Screen(alice, "dash", "-i", env={"PS1": "shell: "}))
    screen.wait_for("shell:")
    screen.type(f"peerctl {command}", ENTER)
    screen.wait_for_cursor(line.rstrip(), len(line))
    screen.type("abc")
    screen.wait_for_cursor(line + "abc", len(line) + 3)
    screen.type(ctrl("z"))
    screen.wait_for_cursor("shell:", 7)
    screen.type("bg", ENTER)
    stays_true(lambda: screen.is_restored, "the shell has the terminal", 0.3)
    screen.type("fg", ENTER)
    screen.wait_for_cursor(line + "abc", len(line) + 3)
    assert not screen.is_restored
