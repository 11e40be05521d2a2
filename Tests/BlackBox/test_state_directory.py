"""State directories behind links and mounts, and what the daemon inherits from whoever starts it."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from harness.disks import on_small_disk
from harness.file_systems import Drive
from harness.host import NOBODY
from harness.messaging import wait_drained
from harness.preload import compiled

FAILING_READDIR = """
#include <errno.h>
void *readdir(void *stream) { errno = EIO; return 0; }
void *readdir64(void *stream) { errno = EIO; return 0; }
"""


def refusal(daemon, status=1, **changes):
    return daemon.host.run(*daemon.command(**changes), status=status, timeout=5).err


@pytest.mark.parametrize("name", ["identity.pem", "peerd.db"])
def test_a_link_to_a_volume_that_is_not_mounted_stops_the_daemon(lab, alice, bob, name):
    bob.send(alice, "kept")
    identity, link, volume = alice.id, alice.state / name, lab.directory / "volume"
    alice.stop()
    volume.mkdir()
    link.rename(lab.directory / "unmounted")
    link.symlink_to(volume / name)

    error = refusal(alice)

    assert str(link) in error and "not mounted" in error
    assert link.is_symlink() and not link.exists()
    (lab.directory / "unmounted").rename(volume / name)
    alice.start()
    assert (alice.id, alice.bodies()) == (identity, [b"kept"])


@pytest.mark.parametrize("below", ["", "/", "/peerd/state"])
def test_a_state_directory_behind_a_broken_link_is_named_as_such(lab, below):
    (lab.directory / "link").symlink_to(lab.directory / "volume/data")
    error = refusal(lab.daemon("alice", start=False), state_directory=f"{lab.directory}/link{below}")
    assert "not mounted" in error


def test_settings_behind_a_broken_link_are_not_taken_for_none(lab):
    alice = lab.daemon("alice", start=False)
    (alice.host.own_etc() / "peerd/peerd.conf").symlink_to(lab.directory / "volume/peerd.conf")
    assert "/etc/peerd/peerd.conf" in refusal(alice, status=2)


def test_a_folder_of_settings_that_cannot_be_listed_is_not_taken_for_empty(lab):
    host = lab.host()
    (host.own_etc() / "peerd/peerd.conf.d/admit.conf").write_text("Admit=trusted\n")
    failing = f"LD_PRELOAD={compiled(FAILING_READDIR)}"
    assert "Input/output error" in host.run("env", failing, "peerd", "--check-config", status=2).err


def test_a_new_identity_is_written_where_the_link_leads(lab, alice):
    link, key = alice.state / "identity.pem", lab.directory / "key.pem"
    link.rename(key)
    link.symlink_to(key)
    old = key.read_bytes()

    alice.call("daemon.reset_identity")

    assert link.is_symlink() and key.read_bytes() != old


def test_a_second_daemon_is_refused_through_another_mount(lab):
    alice = lab.daemon("alice", start=False)
    share, other = Drive(lab, alice.host, "share"), lab.directory / "other"
    other.mkdir()
    alice.host.run("bindfs", share.path, other)
    lab.callback(alice.host.run, "umount", "--no-mtab", "--lazy", other)
    alice.start(state_directory=share.path / "state")

    error = refusal(alice, state_directory=other / "state", socket=lab.directory / "own")

    assert "another peerd" in error
    identity = alice.id
    alice.kill()
    alice.start(state_directory=other / "state")
    assert alice.id == identity


def test_a_copy_of_a_running_daemons_directory_is_not_taken_for_it(lab, alice):
    copy = lab.daemon("copy", lab.host(plugged=False), start=False)
    shutil.copytree(alice.state, copy.state)
    copy.start()
    assert copy.id == alice.id


@pytest.mark.needs_root
def test_the_group_gets_in_whatever_the_umask(lab):
    alice = lab.daemon("alice", start=False)
    alice.socket = lab.directory / "new/folder/control"
    alice.wrapper = ["sh", "-c", 'umask 077; exec "$@"', "sh"]
    alice.start(socket=alice.socket)

    def ask(group, status):
        user = ["setpriv", f"--reuid={NOBODY}", f"--regid={group}", "--clear-groups"]
        return alice.host.run(*user, "peerctl", "--socket", alice.socket, "id", status=status)

    assert ask(alice.socket.stat().st_gid, 0).out.strip() == alice.id
    assert ask(NOBODY, None).status != 0
    assert (alice.state / "identity.pem").stat().st_mode & 0o077 == 0


def test_a_disk_may_report_more_than_63_bits_of_room(lab, bob):
    carol = on_small_disk(lab, "carol", "15E")
    carol.wait_connected(bob)
    bob.send(carol, "x" * 60_000)
    carol.send(bob, "y" * 60_000, queue=True)
    wait_drained(carol)
    assert "disk_full" not in carol.findings()


def test_sending_the_daemons_own_database_loses_nothing(alice, friend):
    for name in ["peerd.db", "peerd.db-shm"]:
        alice.peerctl("send-file", "bob", alice.state / name, status=None)
    # A reader that takes itself for the last one deletes the log.
    with closing(sqlite3.connect(alice.state / "peerd.db")) as database:
        database.execute("SELECT count(*) FROM inbox").fetchall()

    friend.send(alice, "acknowledged")
    alice.kill()
    alice.start()

    assert alice.bodies() == [b"acknowledged"]
