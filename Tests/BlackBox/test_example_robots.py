"""examples/robots. Tests/Systemd has the README's commands, and a real reboot."""

import os
import secrets
import signal

import pytest

from harness import wait_until
from harness.examples import EXAMPLES, install, start_unit, wait_caught_up
from harness.messaging import outbox, switch_off, wait_drained


@pytest.fixture
def member(lab):
    key = lab.directory / "mesh.key"
    key.write_text(secrets.token_hex(32))

    def start(name):
        daemon = lab.daemon(name, group="robots", mesh_key_file=key)
        install(daemon.host, "robots")
        return daemon

    return start


@pytest.fixture
def base(member):
    return member("base")


@pytest.fixture
def robot(member, base):
    return meet(member("robot"), base)


def meet(newcomer, *others):
    for other in others:
        for one, two in [(newcomer, other), (other, newcomer)]:
            wait_until(lambda: (one.peer(two) or {}).get("groups"), f"{one.name} knows {two.name}'s group")
    return newcomer


def start(robot, unit, **variables):
    path = f"/usr/local/bin:{os.environ['PATH']}"
    return start_unit(robot, f"robots/robot-{unit}.service", path=path, **variables)


def obey(robot, base):
    return start(robot, "commands", BASE=base.id)


def command(sender, *words, status=0):
    env = {"PEERD_SOCKET": str(sender.socket)}
    return sender.host.run(EXAMPLES / "robots/robot-command.sh", *words, env=env, status=status)


def replace_program(robot, name, script):
    path = robot.host.path(f"/usr/local/bin/{name}")
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)


def log_of(unit, robot, base):
    """Once every command has been dealt with. A line about a command loses its ID."""
    wait_drained(base)
    wait_caught_up(robot, "commands")
    assert unit.err == ""
    return [line.split(" ", 2)[2] if line.startswith("command ") else line for line in unit.out.splitlines()]


def test_poses_go_on_while_a_robot_is_away_and_reach_it_again(member, base, robot):
    other = meet(member("other"), base, robot)
    switch_off(other, seen_by=robot)
    reader = base.subscribe()

    unit = start(robot, "pose")

    poses = [reader.next_event("message", topic="pose", delivery="unreliable") for _ in range(5)]
    assert len({pose["body"] for pose in poses}) == 5
    other.start()
    assert other.peerctl("watch", "--trusted", "--topic=pose", "--json", "--count=1").json["from"] == robot.id
    assert unit.running


def test_commands_keep_their_order_across_an_absence(member, base, robot):
    other = meet(member("other"), base)
    switch_off(robot, seen_by=base)
    command(base, "goto 1 -2")
    command(base, "goto 9 9", "other")
    command(base, "stop", "robot")
    wait_until(lambda: other.bodies() == [b"goto 1 -2", b"goto 9 9"], "the other has its own")
    assert 0 < max(each["ttl"] for each in outbox(base)) <= 30

    robot.start()

    assert log_of(obey(robot, base), robot, base) == ["going to 1 -2", "stopping"]
    assert "Usage" in command(base, status=2).err


def test_only_the_base_is_obeyed_even_if_it_was_never_seen(member, base):
    base.stop()
    robot = member("robot")
    unit = obey(robot, base)
    wait_caught_up(robot, "commands")
    other = meet(member("other"), robot)
    command(other, "goto 6 6")
    wait_drained(other)

    base.start()
    command(meet(base, robot), "stop", "robot")

    assert log_of(unit, robot, base) == ["stopping"]


def test_a_command_that_is_refused_or_fails_holds_up_no_other(base, robot):
    replace_program(robot, "robot-hardware.sh", 'echo "$@"; [ "$1" = stop ]')
    unknown = ["poses", "-", "goto 1", "goto $(id) 2", "stop\nstop", "\x1b[2J"]
    for text in unknown:
        command(base, text)
    base.send(robot, "st\0op", topic="command", queue=True)
    wait_drained(base)
    base.peerctl("send-file", "robot", "--topic=command", "--name=stop", "-")
    command(base, "goto 1 2")
    command(base, "stop")

    assert log_of(obey(robot, base), robot, base) == [
        *["is refused: it is not known"] * (len(unknown) + 1),
        "is refused: it is not a stored message",
        *["goto 1 2", "has failed", "stop"],
    ]


def test_a_command_that_was_cut_short_is_not_carried_out_again(base, robot):
    replace_program(robot, "robot-hardware.sh", 'echo "$@"; [ "$1" = stop ] || exec sleep infinity')
    first = obey(robot, base)
    command(base, "goto 1 2")
    command(base, "stop")
    first.wait_for_output("goto 1 2")

    os.killpg(first.pid, signal.SIGKILL)
    robot.kill()
    robot.start()

    assert log_of(obey(robot, base), robot, base) == ["is refused: it was begun before", "stop"]


@pytest.mark.parametrize("shift", ["+1 minute", "-1 year"])
def test_a_command_that_has_waited_on_the_robot_is_stale(base, robot, shift):
    replace_program(robot, "date", f'exec /bin/date "$1" "${{2:---date={shift}}}"')
    command(base, "stop")

    assert log_of(obey(robot, base), robot, base) == ["is refused: it is stale"]


def test_the_base_sees_who_is_alive_and_the_charge_of_a_robot_that_is_off(member, base, robot):
    other = meet(member("other"), base)
    programs = [start(each, "pose") for each in [robot, other]]
    for each in [robot, other]:
        start(each, "battery").finish()

    def shows(expected):
        table = base.peerctl("list", "--group=robots", "--value=alive", "--value=battery").out
        return {line.split()[0]: line.split()[-2:] for line in table.splitlines()[1:]} == expected

    wait_until(lambda: shows({"robot": ["yes", "87%"], "other": ["yes", "87%"]}), "both are alive")
    os.killpg(programs[0].pid, signal.SIGKILL)
    other.stop()
    wait_until(lambda: shows({"robot": ["-", "87%"], "other": ["-", "87%"]}), "neither is")


def test_a_robot_that_was_off_keeps_to_the_last_limit_of_the_base_alone(member, base, robot):
    other = meet(member("other"), base, robot)
    unit = start(robot, "speed", BASE=base.id)
    base.peerctl("set", "speed-limit", "2")
    unit.wait_for_output("under 2")
    switch_off(robot, seen_by=base)
    for limit in ["1", "0.5"]:
        base.peerctl("set", "speed-limit", limit)
    wait_until(lambda: other.peerctl("get", "speed-limit").out == "0.5", "the other has it")
    other.peerctl("set", "speed-limit", "99")
    base.stop()

    robot.start()

    unit.wait_for_output("under 0.5")
    assert unit.out.splitlines() == ["keeping under 2", "keeping under 0.5"]
