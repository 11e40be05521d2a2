"""examples/kiosk: alice is the office. Tests/Systemd has the reload itself."""

import os
import re
import secrets
import shutil
import signal

import pytest

from harness import sandbox, wait_until
from harness.examples import EXAMPLES, install, start_unit, wait_caught_up

# Stands in for a program. At the chosen call it does the program's work, and then kills the unit.
CRASH = """#!/bin/sh
echo >>{folder}/calls
[ "$(wc -l <{folder}/calls)" != {call} ] || {{ "{program}" "$@"; kill -KILL 0; }}
exec "{program}" "$@"
"""


class Kiosk:
    def __init__(self, lab, name, office, **settings):
        self.daemon, self.office = lab.daemon(name, group="kiosks", **settings), office
        self.root = self.daemon.host.path("/var/lib/kiosk")
        if "mesh_key_file" not in settings:
            self.daemon.trust(office)
            office.trust(self.daemon)
        office.wait_connected(self.daemon)
        wait_until(lambda: office.peer(self.daemon)["groups"], "the office knows its group")
        install(self.daemon.host, "kiosk")

    def start_unit(self, **options):
        return start_unit(self.daemon, "kiosk/kiosk-content.service", OFFICE=self.office.id, **options)

    def start_responder(self):
        start_unit(self.daemon, "kiosk/kiosk-version.service")
        ask = ["request", self.daemon.id, "version"]
        wait_until(lambda: self.office.peerctl(*ask, status=None).status == 0, "it answers")

    def shown(self):
        return content_of(self.root / "current")

    def wait_for_pushes(self, count):
        wait_until(lambda: len(self.daemon.inbox()) == count, f"{count} pushes have come")

    def check_settles_on(self, version):
        wait_until(lambda: self.shown() == content(version), f"it shows {version}")
        wait_caught_up(self.daemon, "kiosk")
        assert self.shown() == content(version)
        assert self.daemon.call("file.list")["files"] == []
        assert len(list(self.root.glob("copy.*"))) <= 2
        # As kiosk-reload.service does. It fails if no reload was asked for.
        (self.root / "reload").unlink()


def content(version):
    return {"index.html": version, f"-only in/{version} $(id)": "", ".hidden": version}


def content_of(folder):
    if not folder.is_symlink():
        return None
    folder = folder.parent / os.readlink(folder)
    return {str(path.relative_to(folder)): path.read_text() for path in folder.rglob("*") if path.is_file()}


def write(office, version):
    folder = office.host.directory / "-my slides"
    shutil.rmtree(folder, ignore_errors=True)
    for name, text in content(version).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def run(office, script, *arguments, status=0):
    env = {"PEERD_SOCKET": str(office.socket)}
    return office.host.run(EXAMPLES / "kiosk" / script, *arguments, env=env, status=status)


def push(office, version, *kiosks, status=0):
    return run(office, "kiosk-push.sh", write(office, version).name, *kiosks, status=status)


def name_of(pushed):
    return pushed.out.split()[1]


def listed(*daemons):
    return [f"  {daemon.name} ({daemon.id[:8]})" for daemon in daemons]


def waiting_for(office, kiosk):
    transfers = office.call("transfer.list")["transfers"]
    unfinished = [each for each in transfers if each["state"] not in ["finished", "failed"]]
    return [each["name"] for each in unfinished if each["peer"] == kiosk.daemon.id]


@pytest.fixture
def kiosk(lab, alice):
    return Kiosk(lab, "kiosk", alice)


def test_a_kiosk_that_was_off_gets_the_newest_push(lab, alice, kiosk):
    off = Kiosk(lab, "off", alice)
    off.daemon.stop()
    kiosk.start_unit()

    for version in ["one", "two", "three", "four"]:
        push(alice, version)
        kiosk.check_settles_on(version)
    wait_until(lambda: len(list((alice.state / "spool").iterdir())) == 1, "the office keeps one push")
    alice.restart()
    off.daemon.start()
    off.start_unit()

    off.check_settles_on("four")
    wait_until(lambda: not list((alice.state / "spool").iterdir()), "the office keeps none")


def test_of_the_pushes_that_waited_only_the_newest_folder_is_shown(alice, kiosk):
    for count, version in enumerate(["one", "two", "three"], 1):
        push(alice, version)
        kiosk.wait_for_pushes(count)
    alice.send(kiosk.daemon, "no file", topic="kiosk")
    alice.peerctl("send-file", "kiosk", "--topic=kiosk", '--name=-a "file"\n', "-")

    unit = kiosk.start_unit()

    kiosk.check_settles_on("three")
    assert (unit.out.count("showing"), unit.err) == (1, "")


def test_a_guest_neither_replaces_the_content_nor_gets_it(lab, alice, kiosk):
    guest = lab.daemon("guest", group="kiosks")
    guest.wait_connected(alice, kiosk.daemon)
    wait_until(lambda: (alice.peer(guest) or {}).get("groups"), "the office knows its group")
    assert push(alice, "ours", status=1).err.splitlines()[1:] == listed(guest)
    kiosk.wait_for_pushes(1)
    sending = guest.spawn_peerctl("send-file", "kiosk", "--topic=kiosk", write(guest, "theirs"))
    [offer] = wait_until(kiosk.daemon.pending, "it is offered")
    kiosk.daemon.call("pending.accept", id=offer["id"])
    sending.finish()

    kiosk.start_unit()
    wait_caught_up(kiosk.daemon, "kiosk")

    assert kiosk.shown() == content("ours")
    assert [each["peer"] for each in alice.call("transfer.list")["transfers"]] == [kiosk.daemon.id]


def test_a_trusted_peer_that_is_not_the_office_cannot_push(bob, kiosk):
    bob.trust(kiosk.daemon)
    kiosk.daemon.trust(bob)
    push(bob, "theirs", kiosk.daemon.id)
    kiosk.wait_for_pushes(1)
    kiosk.office.send(kiosk.daemon, "no file", topic="kiosk")

    kiosk.start_unit()
    wait_caught_up(kiosk.daemon, "kiosk")

    assert kiosk.shown() is None


def test_a_push_to_named_kiosks_keeps_what_the_others_lack(lab, alice, kiosk):
    off = Kiosk(lab, "off", alice)
    off.daemon.stop()
    for_all = push(alice, "one")
    kiosk.wait_for_pushes(1)

    for_one = push(alice, "two", "kiosk")

    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d{6}--my_slides-[0-9a-f]{8}", name_of(for_all))
    assert for_all.out.splitlines()[1:] == listed(kiosk.daemon, off.daemon)
    assert for_one.out.splitlines()[1:] == listed(kiosk.daemon)
    assert waiting_for(alice, off) == [name_of(for_all)]
    for_both = push(alice, "three", "kiosk", "off")
    assert waiting_for(alice, off) == [name_of(for_both)]


def test_a_kiosk_that_missed_a_key_change_is_named_and_keeps_its_push(lab):
    key, old, new = lab.directory / "key", secrets.token_hex(32), secrets.token_hex(32)
    key.write_text(old)
    office = lab.daemon("office", mesh_key_file=key)
    on, off = (Kiosk(lab, name, office, mesh_key_file=key) for name in ["on", "off"])
    off.daemon.stop()
    first = push(office, "one")
    key.write_text(new)
    office.restart()
    on.daemon.restart()
    office.wait_connected(on.daemon)

    second = push(office, "two", status=1)

    assert second.out.splitlines()[1:] == listed(on.daemon)
    notice, *summary = second.err.splitlines()
    assert f"off ({off.daemon.id[:8]}) was left out" in notice
    assert summary == ["Left out, as not trusted:", *listed(off.daemon)]
    assert waiting_for(office, off) == [name_of(first)]
    assert push(office, "three", "on").err == ""
    assert "guest" in push(office, "three", "off", status=6).err
    off.daemon.start()
    off.start_unit()
    off.check_settles_on("one")


def test_the_status_has_each_member_in_order_with_what_it_shows(lab, alice):
    names = ["k2", "k9", "k10", "k11"]
    showing, behind, _, off = kiosks = [Kiosk(lab, name, alice) for name in names]
    guest = lab.daemon("z", group="kiosks")
    off.daemon.stop()
    showing.start_unit()
    showing.start_responder()
    behind.start_responder()
    pushed = push(alice, "one", *names)
    showing.check_settles_on("one")
    behind.wait_for_pushes(1)
    guest.peerctl("rename", "z\u202ez")
    wait_until(lambda: (alice.peer(guest) or {}).get("groups"), "the office knows its group")
    wait_until(lambda: alice.peer(guest)["name"] == "z\u202ez", "and its name")

    rows = [line.split("\t") for line in run(alice, "kiosk-status.sh").out.splitlines()]

    assert [row[1] for row in rows] == [each.daemon.id[:8] for each in kiosks] + [guest.id[:8]]
    assert [(row[0], row[2]) for row in rows] == [
        ("k2", name_of(pushed)),
        ("k9", "(nothing yet)"),
        ("k10", "(no answer: no_listener)"),
        ("k11", "(no answer: timeout)"),
        ("z?z", "(not trusted)"),
    ]
    assert "z?z" in push(alice, "two", status=1).err


def test_a_folder_without_files_is_refused(alice, kiosk):
    (alice.host.directory / "empty/inner").mkdir(parents=True)

    assert "no files" in run(alice, "kiosk-push.sh", "empty", status=2).err
    assert alice.call("transfer.list")["transfers"] == []


def test_a_crash_after_any_step_leaves_whole_content_and_is_made_good(alice, kiosk, here):
    programs = ["rm", "mktemp", "cp", "chmod", "ln", "sync", "mv", "touch", "peerctl"]
    unit = kiosk.start_unit()
    for version in ["-1", "0"]:
        push(alice, version)
        kiosk.check_settles_on(version)
    unit.kill()

    # The first call is the unit's own peerctl. The script then calls sync and peerctl twice each.
    for step in range(1, len(programs) + 3):
        (here / "calls").write_text("")
        for name in programs:
            (here / name).write_text(CRASH.format(folder=here, call=step + 1, program=shutil.which(name)))
            (here / name).chmod(0o755)
        push(alice, str(step))

        kiosk.start_unit(path=f"{here}:{sandbox.PATH}").finish(status=-signal.SIGKILL)
        assert kiosk.shown() in [content(str(step - 1)), content(str(step))]
        was_last = kiosk.daemon.call("file.list")["files"] == []

        unit = kiosk.start_unit()
        kiosk.check_settles_on(str(step))
        unit.kill()
    assert was_last


def test_a_push_that_cannot_be_queued_fails_with_the_cause(alice):
    assert "kiosks" in push(alice, "one", status=4).err
    assert "Usage" in run(alice, "kiosk-push.sh", "missing", status=2).err
    assert "kiosks" in run(alice, "kiosk-status.sh", status=4).err
