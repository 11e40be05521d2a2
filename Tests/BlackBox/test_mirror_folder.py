"""What `mirror` does to the user's folder when it is killed, the disk is awkward, or others touch it."""

import os
import shutil
import signal

import pytest

from harness import wait_until
from harness.file_systems import KINDS, Drive, contents
from harness.messaging import KIB, MIB
from harness.shares import noise, slides, tree
from harness.tracer import Hold, Tracer, traced_peerctl
from harness.trees import write


@pytest.fixture
def source(lab):
    return lab.directory / "source"


@pytest.fixture
def copy(lab):
    return lab.directory / "srv/copy"


def publish(daemon, folder):
    daemon.peerctl("share", "slides", folder)
    return tree(folder)


def test_a_folder_that_is_no_mirror_is_refused(alice, source, copy):
    publish(alice, slides(source, 1))
    write(copy / "mine")

    assert "is no mirror" in alice.peerctl("mirror", "slides", copy, status=6).err
    assert os.listdir(copy.parent) == ["copy"] and os.listdir(copy) == ["mine"]
    assert "not a folder" in alice.peerctl("mirror", "slides", copy / "mine", status=6).err


def test_another_folder_in_the_mirrors_place_is_refused(alice, source, copy):
    publish(alice, slides(source, 1))
    alice.peerctl("mirror", "slides", copy)
    copy.rename(copy.with_name("old"))
    write(copy / "deck0/0", b"my own work")

    assert "is no mirror" in alice.peerctl("mirror", "slides", copy, status=6).err


@pytest.mark.needs_root
def test_an_added_folder_that_cannot_be_moved_is_kept_and_named(alice, source):
    copy = alice.host.folder_of(2001) / "copy"
    alice.socket.chmod(0o666)
    for version in [1, 2, 3]:
        new = publish(alice, slides(source, version))
        result = alice.peerctl("mirror", "slides", copy, user=2001)
        assert tree(copy) == new and (".copy.peerd/kept" in result.err) == (version == 2)
        if version == 1:
            write(copy / "roots/file")
    assert (copy.parent / ".copy.peerd/kept/roots/file").exists()


@pytest.mark.needs_root
def test_what_was_kept_is_named_even_if_the_folder_is_then_refused(alice, source):
    copy = alice.host.folder_of(2001) / "copy"
    alice.socket.chmod(0o666)
    publish(alice, slides(source, 1))
    alice.peerctl("mirror", "slides", copy, user=2001)
    write(copy.parent / ".copy.peerd/previous/roots/file")
    copy.rename(copy.with_name("old"))
    write(copy / "mine")

    said = alice.peerctl("mirror", "slides", copy, user=2001, status=6).err

    assert "is no mirror" in said and ".copy.peerd/kept" in said


def test_a_second_mirror_of_one_folder_is_refused(alice, source, copy):
    publish(alice, slides(source, 1))
    alice.spawn_peerctl("mirror", "slides", copy, "--follow").wait_for_output("is now")

    assert "another mirror" in alice.peerctl("mirror", "slides", copy, status=1).err


def test_its_own_files_are_repaired_and_others_stay(alice, source, copy):
    first = publish(alice, slides(source, 1))
    alice.peerctl("mirror", "slides", copy)
    spoilt = copy / "deck0/0"
    write(spoilt, b"?" * spoilt.stat().st_size, time_ns=spoilt.stat().st_mtime_ns)
    (copy / "deck1/1").unlink()
    (copy / "deck2/2").chmod(0o755)
    assert alice.peerctl("mirror", "slides", copy, "--json").json["changed"]
    assert tree(copy) == first

    mine = {"notes": b"1", "deck1/notes": b"2", "cache/a/b": b"3", "taken": b"4"}
    for path, content in mine.items():
        write(copy / path, content)
    assert not alice.peerctl("mirror", "slides", copy, "--json").json["changed"]
    shutil.rmtree(source / "deck1")
    write(source / "taken", b"the share's")
    for version in [2, 3]:
        write(source / "version", b"%d" % version * version)
        publish(alice, source)
        alice.peerctl("mirror", "slides", copy)

    mine["taken (2)"], mine["taken"] = mine["taken"], b"the share's"
    assert {path: (copy / path).read_bytes() for path in mine} == mine
    assert os.listdir(copy / "deck1") == ["notes"]


def test_a_reader_that_has_the_folder_open_keeps_a_whole_version(alice, source, copy):
    publish(alice, slides(source, 1))
    alice.peerctl("mirror", "slides", copy)
    first, reader = tree(copy), os.open(copy, os.O_RDONLY)
    second = publish(alice, slides(source, 2))

    alice.peerctl("mirror", "slides", copy)

    assert (tree(type(copy)(f"/proc/self/fd/{reader}")), tree(copy)) == (first, second)
    os.close(reader)


@pytest.mark.parametrize("calls", ["/^rename", "unlinkat", "linkat", "mkdirat", "syncfs", "fsync"])
def test_killed_at_any_step_it_leaves_a_whole_version_and_then_runs_the_command(
    lab, alice, source, copy, calls
):
    write(source / "same")
    old = publish(alice, slides(source, 1, count=3))
    alice.peerctl("mirror", "slides", copy)
    ran = lab.directory / "ran"
    words = ["mirror", "slides", copy, "--", "touch", ran]

    for step in range(1, 40):
        write(copy / "mine", b"%d" % step)
        new = publish(alice, slides(source, step + 1, count=3))
        process, _ = traced_peerctl(alice, words, Tracer, calls, inject=f"signal=KILL:when={step}")
        status = process.finish(status=None).status
        assert {name: each for name, each in tree(copy).items() if name != "mine"} in [old, new]

        alice.peerctl(*words)
        assert (copy / "mine").read_bytes() == b"%d" % step
        (copy / "mine").unlink()
        assert tree(copy) == new
        ran.unlink()
        old = new
        if status != -signal.SIGKILL:
            break
    assert status == 0 and step > 1


@pytest.mark.parametrize("calls", ["/^rename", "unlinkat", "syncfs", "pwrite64"])
def test_a_daemon_that_is_killed_at_any_step_loses_no_version(alice, source, copy, calls):
    old = publish(alice, slides(source, 1, count=2))
    for step in range(1, 40):
        Tracer(alice.host, alice.process.pid, calls, inject=f"signal=KILL:when={step}")
        new = tree(slides(source, step + 1, count=2))
        status = alice.peerctl("share", "slides", source, status=None).status
        alice.process.kill()
        alice.process = None
        alice.start()

        alice.peerctl("mirror", "slides", copy)
        assert tree(copy) == new or (status != 0 and tree(copy) == old)
        old = publish(alice, source)
        if status == 0:
            break
    assert status == 0 and step > 1


def test_a_failed_command_is_run_again(alice, source, copy):
    publish(alice, slides(source, 1))
    assert "will be run again" in alice.peerctl("mirror", "slides", copy, "--", "false", status=1).err
    assert "ran" in alice.peerctl("mirror", "slides", copy, "--", "echo", "ran").out
    assert "ran" not in alice.peerctl("mirror", "slides", copy, "--", "echo", "ran").out


@pytest.mark.parametrize("changed", ["a", "b"])
def test_a_source_that_changes_while_it_is_read_is_noticed(alice, source, changed):
    for name in "ab":
        write(source / name, noise(3 * MIB))
    hold = Hold(alice.host, alice.process.pid, "pread64", source / "b", "after")
    sharing = alice.spawn_peerctl("share", "slides", source)
    hold.wait()
    with (source / changed).open("r+b") as file:
        file.write(b"new")
    hold.detach()

    assert f'{changed}" changed while' in sharing.finish(status=1).err
    assert alice.call("share.list")["shares"] == []
    wait_until(lambda: os.listdir(alice.state / "shares") == [], "what was read is freed")


def test_a_full_disk_leaves_the_old_version_whole(lab, alice, source):
    drive = Drive(lab, alice.host, "tmpfs", "size=2m")
    write(source / "same", noise(200 * KIB))
    old = publish(alice, slides(source, 1, size=60 * KIB))
    alice.peerctl("mirror", "slides", drive.path / "copy")
    publish(alice, slides(source, 2, size=60 * KIB))

    result = alice.peerctl("mirror", "slides", drive.path / "copy", "--json", status=1)

    assert result.json["error"]["data"]["name"] == "no_space"
    assert tree(drive.seen / "copy") == old
    assert not (drive.seen / ".copy.peerd/next").exists()
    inode = (drive.seen / "copy/same").stat().st_ino
    publish(alice, slides(source, 3))
    alice.peerctl("mirror", "slides", drive.path / "copy")
    assert (drive.seen / "copy/same").stat().st_ino == inode
    assert "mount point" in alice.peerctl("mirror", "slides", drive.path, status=6).err


@pytest.mark.parametrize("kind", KINDS)
def test_any_disk_can_hold_a_mirror_and_a_source(lab, alice, source, kind):
    drive = Drive(lab, alice.host, kind)
    write(source / "same", noise(MIB))
    for version in [1, 2]:
        publish(alice, slides(source, version))
        alice.peerctl("mirror", "slides", drive.path / "copy")
        assert contents(drive.seen / "copy") == contents(source)

    alice.peerctl("share", "again", drive.path / "copy")
    alice.peerctl("mirror", "again", lab.directory / "again")
    assert contents(lab.directory / "again") == contents(source)


@pytest.mark.parametrize(
    ("names", "cause"), [(["Docs", "docs"], '"Docs" and "docs"'), (["12:30"], '"12:30"')]
)
def test_names_that_the_disk_cannot_keep_are_refused_and_named(lab, alice, source, names, cause):
    drive = Drive(lab, alice.host, "exfat")
    publish(alice, slides(source, 1))
    alice.peerctl("mirror", "slides", drive.path / "copy")
    old = contents(source)
    for name in names:
        write(source / name)
    publish(alice, source)

    assert cause in alice.peerctl("mirror", "slides", drive.path / "copy", status=1).err
    assert contents(drive.seen / "copy") == old
