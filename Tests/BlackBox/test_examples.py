"""The shell, Python, notes and kiosk examples. The robots have a file of their own."""

import os
import sys

import pytest

from harness import wait_until
from harness.examples import EXAMPLES, install, start_unit, wait_caught_up
from harness.fleets import enrolled, founded
from harness.values import put, wait_known

SHELL = [EXAMPLES / "shell/peers.sh"]
# Without site packages, so that only the standard library is there.
PYTHON = [sys.executable, "-IS", EXAMPLES / "python/peerd_client.py"]
AWKWARD = "\"'\\ $(touch ran) `touch ran` \x1b[2J\x9b2J\u202e\n../é"

either_client = pytest.mark.parametrize("client", [SHELL, PYTHON], ids=["shell", "python"])


def run(daemon, client, *words, **options):
    return daemon.host.run(*client, *words, env={"PEERD_SOCKET": str(daemon.socket)}, **options)


def follow(daemon, client):
    words = [*client, "follow", *(["reader"] if client is PYTHON else [])]
    process = daemon.host.spawn(*words, env={"PEERD_SOCKET": str(daemon.socket)})
    if client is PYTHON:
        wait_caught_up(daemon, "reader")
    else:
        process.wait_for_output("waiting for messages")
    return process


def is_safe(output):
    return output.replace("\n", "").isprintable()


@either_client
def test_a_client_lists_peers_and_escapes_their_names(lab, alice, client):
    assert run(alice, client, "list").out == ""
    odd = lab.daemon("é $(id) \u202eodd")
    alice.wait_connected(odd)

    [line] = run(alice, client, "list").out.splitlines()

    assert line.startswith(f"{odd.id[:8]} connected ") and "é $(id) " in line
    assert is_safe(line)


@either_client
def test_a_client_sends_exact_bytes(alice, bob, client):
    bodies = [AWKWARD.encode(), b"", b"-n", b"\xff\xfe\n", b"x" * 60_000]
    for body in bodies:
        run(alice, client, "send", "bob", os.fsdecode(body))

    assert bob.bodies() == bodies


@either_client
def test_a_client_fails_with_the_cause(alice, bob, client):
    refusal = alice.refusal("message.send", to="bob", body="x" * 70_000)
    result = run(alice, client, "send", "bob", "x" * 70_000, status=1)
    assert (result.out, refusal.message in result.err) == ("", True)

    assert "follow" in run(alice, client, "send", "bob", status=2).err
    alice.stop()
    for words in [["list"], ["send", "bob", "hi"], ["follow", *(["reader"] if client is PYTHON else [])]]:
        assert str(alice.socket) in run(alice, client, *words, status=1).err


@either_client
def test_a_client_follows_messages_until_its_daemon_goes(alice, bob, client):
    follower = follow(bob, client)

    alice.send(bob, AWKWARD)
    alice.call("message.send", to="bob", body_base64="/xs=")
    alice.send(bob, "passing", delivery="live")
    alice.send(bob, "last")
    follower.wait_for_output("last")
    bob.stop()

    result = follower.finish(status=1)
    lines = [line for line in result.out.splitlines() if line != "waiting for messages"]
    assert [line[:8] for line in lines] == [alice.id[:8]] * 4
    assert "$(touch ran)" in lines[0] and is_safe(result.out)
    assert lines[1].endswith(r"b'\xff\x1b'" if client is PYTHON else "base64 /xs=")
    assert result.err != "" and "Traceback" not in result.err
    assert not (bob.host.directory / "ran").exists()


def test_the_python_client_goes_on_from_its_cursor(alice, bob):
    alice.send(bob, "one")
    follow(bob, PYTHON).kill()
    alice.send(bob, "two")

    assert follow(bob, PYTHON).out == f"{alice.id[:8]} 'alice': b'two'\n"


def test_the_python_client_sends_a_file(alice, friend, here):
    source = here / os.fsdecode(b"-odd \xff name")
    source.write_bytes(os.urandom(1_000_000))

    run(alice, PYTHON, "send-file", "bob", source)

    assert (friend.state / "received" / alice.id / source.name).read_bytes() == source.read_bytes()
    assert "No such file" in run(alice, PYTHON, "send-file", "bob", here / "missing", status=1).err


def test_the_python_client_names_errors_and_goes_on(alice):
    program = """if True:
        from peerd_client import Client, PeerdError
        client = Client()
        for method in ["no.such", "cursor.delete"]:
            try:
                client.call(method, name="none")
            except PeerdError as error:
                print(error.name)
        print(client.call("daemon.id")["id"])
    """
    env = {"PEERD_SOCKET": str(alice.socket), "PYTHONPATH": str(EXAMPLES / "python")}

    result = alice.host.run(sys.executable, "-BSc", program, env=env)

    assert result.out.split() == ["method_not_found", "not_found", alice.id]


def test_the_notes_unit_saves_trusted_notes_across_a_stop(lab, alice, friend):
    guest = lab.daemon("guest")
    guest.wait_connected(friend)
    install(friend.host, "notes")
    notes = friend.host.path("/var/lib/notes")
    unit = start_unit(friend, "notes/notes.service")

    alice.send(friend, AWKWARD, topic="note")
    wait_until((notes / "1.txt").exists, "the note is saved")
    alice.send(friend, "live", topic="note", delivery="live")
    guest.send(friend, "from a guest", topic="note")
    alice.send(friend, "another topic")
    alice.peerctl("send-file", "bob", "--topic", "note", "--name", "file", "-")
    wait_caught_up(friend, "notes")
    unit.kill()
    alice.send(friend, "meanwhile", topic="note")
    start_unit(friend, "notes/notes.service")
    wait_caught_up(friend, "notes")

    saved = {note.name: note.read_text() for note in notes.iterdir()}
    assert saved == {"1.txt": AWKWARD, "5.txt": "meanwhile"}
    assert unit.out == f"saved note 1 from {alice.id}\n"


def test_the_kiosks_units_run_a_script_and_apply_a_config(lab):
    office = founded(lab)
    [kiosk] = enrolled(lab, office, "kiosk")
    install(kiosk.host, "kiosk")
    put(office, "config", "before")
    start_unit(kiosk, "kiosk/kiosk-config.service")
    start_unit(kiosk, "kiosk/kiosk-run.service").wait_for_output("listening")

    for text in ["before", "volume=3\n"]:
        put(office, "config", text)
        wait_known(office, {("office", "config"): text, ("kiosk", "status/config"): text})
        assert (
            office.peerctl("request", "kiosk", "run", "cat /var/lib/kiosk/config").out.strip() == text.strip()
        )


def test_a_kiosk_keeps_its_config_when_the_value_goes(lab, alice):
    install(alice.host, "kiosk")
    alice.host.run("sh", "-c", "mkdir /var/lib/kiosk && printf kept >/var/lib/kiosk/config")

    alice.host.run("/usr/local/bin/kiosk-config.sh", env={"PEERD_TYPE": "value.gone"})

    assert alice.host.run("cat", "/var/lib/kiosk/config").out == "kept"


def test_a_config_that_could_not_be_saved_is_saved_when_the_unit_restarts(lab):
    office = founded(lab)
    [kiosk] = enrolled(lab, office, "kiosk")
    install(kiosk.host, "kiosk")
    kiosk.host.run("mkdir", "-p", "/var/lib/kiosk/config.new")
    put(office, "config", "new")

    assert "config.new" in start_unit(kiosk, "kiosk/kiosk-config.service").finish(status=None).err
    kiosk.host.run("rmdir", "/var/lib/kiosk/config.new")
    start_unit(kiosk, "kiosk/kiosk-config.service")

    wait_known(office, {("office", "config"): "new", ("kiosk", "status/config"): "new"})


@pytest.mark.parametrize("example", ["notes", "kiosk", "robots"])
def test_systemd_finds_nothing_wrong_with_the_units(lab, example):
    host = lab.host(plugged=False)
    install(host, example)
    units = [path for path in (EXAMPLES / example).iterdir() if path.suffix in [".service", ".path"]]

    result = host.run("systemd-analyze", "verify", *units)

    # A key that it does not know is only a warning.
    assert result.out + result.err == ""
