"""examples/kiosk: alice is the office. Tests/Systemd has the reload itself."""

import os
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
    def __init__(self, lab, name, office):
        self.daemon = lab.daemon(name, group="kiosks")
        self.root = self.daemon.host.path("/var/lib/kiosk")
        self.daemon.trust(office)
        office.trust(self.daemon)
        office.wait_connected(self.daemon)
        wait_until(lambda: office.peer(self.daemon)["groups"], "the office knows its group")
        install(self.daemon.host, "kiosk")

    def start_unit(self, **options):
        return start_unit(self.daemon, "kiosk/kiosk-content.service", **options)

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


def push(office, version, status=0):
    words = [EXAMPLES / "kiosk/kiosk-push.sh", write(office, version).name]
    return office.host.run(*words, env={"PEERD_SOCKET": str(office.socket)}, status=status)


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
    push(alice, "ours")
    kiosk.wait_for_pushes(1)
    sending = guest.spawn_peerctl("send-file", "kiosk", "--topic=kiosk", write(guest, "theirs"))
    [offer] = wait_until(kiosk.daemon.pending, "it is offered")
    kiosk.daemon.call("pending.accept", id=offer["id"])
    sending.finish()

    kiosk.start_unit()
    wait_caught_up(kiosk.daemon, "kiosk")

    assert kiosk.shown() == content("ours")
    assert [each["peer"] for each in alice.call("transfer.list")["transfers"]] == [kiosk.daemon.id]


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
    assert "Usage" in alice.host.run(EXAMPLES / "kiosk/kiosk-push.sh", "missing", status=2).err
