"""How streams end: with a failing command, under ssh and rsync, and with `--until-closed`."""

import os
import signal
import socket
from subprocess import PIPE

import pytest

from harness import stays_true
from harness.messaging import MIB
from harness.ssh import SSHServer
from harness.streams import by_descriptor, listening, noise, read_all
from harness.trees import snapshot, write


def test_all_that_a_failing_command_wrote_arrives(alice, friend, here):
    (here / "data").write_bytes(noise(3 * MIB))
    listener = listening(friend, "listen", "t", "--", "sh", "-c", f"cat {here}/data; exit 3")
    for _ in range(3):
        is_whole = alice.peerctl("stream", "bob", "t", status=1).raw == noise(3 * MIB)
        assert is_whole
    listener.wait_for_output("exited with status 3")


def test_a_slow_reader_gets_it_too(alice, friend):
    listener = listening(friend, "listen", "t", "--", "sh", "-c", "head -c 150000 /dev/zero; exit 3")
    opener = alice.spawn_peerctl("stream", "bob", "t", stdout=PIPE)
    listener.wait_for_output("exited with status 3")
    stays_true(lambda: opener.running, "it waits for its reader", 1.5)
    with opener.popen.stdout as output:
        assert len(output.read()) == 150_000
    assert "the program there failed" in opener.finish(status=1).err


def test_so_does_an_endless_writer_while_the_command_leaves_its_output_open(alice, friend):
    listening(friend, "listen", "t", "--", "sh", "-c", "sleep 99 & echo the disk is full; exit 1")
    with open("/dev/zero", "rb") as zeros:
        opener = alice.spawn_peerctl("stream", "bob", "t", stdin=zeros)
    assert opener.finish(status=1).out == "the disk is full\n"


def test_a_script_ends_a_stream_in_failure(alice, friend):
    listener = listening(friend, "listen", "t", stdin=PIPE)
    control = alice.control()
    opened, connection = by_descriptor(control, "stream.open", peer="bob", name="t", confirm=True)
    with connection:
        connection.sendall(noise(MIB))
        connection.shutdown(socket.SHUT_WR)
        control.call("stream.end", id=opened["id"], failed=True)
        assert listener.finish(status=1).raw == noise(MIB)
    assert control.refusal("stream.wait", id=opened["id"]).name == "stream_broken"


def test_a_script_is_told_that_it_has_all_of_a_failing_commands_output(alice, friend):
    listening(friend, "listen", "t", "--", "sh", "-c", "echo why; exit 1")
    control = alice.control()
    opened, connection = by_descriptor(control, "stream.open", peer="bob", name="t")
    with connection:
        assert read_all(connection) == b"why\n"
    broken = control.next_event("stream.broken", id=opened["id"], drained=True)
    assert broken["error"]["name"] == "stream_broken"


@pytest.mark.needs_root
@pytest.mark.parametrize("way", ["ProxyCommand", "forward"])
def test_logging_out_of_ssh_is_quiet(alice, friend, way):
    server = SSHServer(friend.host)
    # One at a time, so that each stream is over, and any break is noted, before the next starts.
    listener = listening(friend, "listen", "ssh", "--jobs", "1", "--to", "127.0.0.1:22")
    forwarder = listening(alice, "forward", "2222", "bob", "ssh")
    if way == "forward":
        client = server.client(Hostname="127.0.0.1", Port=2222, HostKeyAlias="bob")
    else:
        client = server.client(ProxyCommand=f"peerctl --socket {alice.socket} stream %h ssh")
    for status in 0, 7, 0:
        assert "peerctl" not in alice.host.run(*client, "bob", f"exit {status}", status=status).err
    alice.spawn_peerctl("stream", "bob", "ssh", stdin=PIPE).wait_for_output("SSH-2.0")
    assert [len(process.err.splitlines()) for process in (listener, forwarder)] == [1, 1], listener.err


def test_any_other_hang_up_breaks_the_stream(alice, friend):
    listener = listening(friend, "listen", "t")
    opener = alice.spawn_peerctl("stream", "bob", "t", stdin=PIPE)
    os.write(opener.popen.stdin.fileno(), b"a part")
    listener.wait_for_output("a part")
    opener.signal(signal.SIGHUP)
    opener.finish(status=-signal.SIGHUP)
    listener.finish(status=1)


@pytest.mark.parametrize(("exit", "status"), [("exit 0", 0), ("exit 3", 1), ("kill -9 $$", 1)])
def test_until_closed_exits_while_its_input_is_open(alice, friend, exit, status):
    listening(friend, "listen", "t", "--", "sh", "-c", f"echo bye; {exit}")
    opener = alice.spawn_peerctl("stream", "bob", "t", "--until-closed", stdin=PIPE)
    assert opener.finish(status=status).out == "bye\n"


def test_until_closed_still_sends_the_input_that_is_ready(alice, friend):
    listener = listening(friend, "listen", "t")
    alice.peerctl("stream", "bob", "t", "--until-closed", input=noise(8 * MIB))
    is_whole = listener.finish().raw == noise(8 * MIB)
    assert is_whole


def test_until_closed_does_not_wait_for_endless_input_to_pause(alice, friend):
    with open("/dev/zero", "rb") as zeros, open("/dev/null", "wb") as nothing:
        listener = listening(friend, "listen", "t", stdout=nothing)
        alice.spawn_peerctl("stream", "bob", "t", "--until-closed", stdin=zeros).finish()
    listener.finish()


def test_until_closed_takes_no_break_for_an_end(alice, friend):
    listener = listening(friend, "listen", "t", stdin=PIPE)
    opener = alice.spawn_peerctl("stream", "bob", "t", "--until-closed", stdin=PIPE)
    os.write(listener.popen.stdin.fileno(), b"a part")
    opener.wait_for_output("a part")
    listener.kill()
    opener.finish(status=1)


@pytest.fixture
def rsync(alice, friend, here):
    """The recipe of docs/guides/streams.md, with bob's module `photos` in `here`."""
    (here / "photos").mkdir()
    # As root, rsync would otherwise turn into nobody.
    (here / "rsyncd.conf").write_text(
        f"[photos]\npath = {here}/photos\nread only = no\nuse chroot = no\nuid = 0\ngid = 0\n"
    )
    server = ["rsync", "--server", "--daemon", f"--config={here}/rsyncd.conf", "."]
    listener = listening(friend, "listen", "rsync", "--from", "alice", "--", *server)
    shell = "sh -c 'exec peerctl stream --until-closed $0 rsync'"

    def run(*arguments, status=0):
        env = {"PEERD_SOCKET": str(alice.socket)}
        return alice.host.run(
            "rsync", "-a", "--stderr=client", "-e", shell, *arguments, env=env, status=status
        )

    return run, listener


@pytest.mark.needs_root
def test_rsync_copies_a_tree_there_and_back(rsync, here):
    run, listener = rsync
    for name, content in {"empty": b"", "a b/text": b"text", "a b/deep/large": noise(5 * MIB)}.items():
        write(here / "source" / name, content)
    # rsync does not correct a folder's time within the same second.
    for folder in "a b", "a b/deep":
        os.utime(here / "source" / folder, (1e9, 1e9))

    assert run(f"{here}/source/", "bob::photos/").err == ""
    assert run("bob::photos/", f"{here}/back/").err == ""
    assert snapshot(here / "photos")[1] == snapshot(here / "back")[1] == snapshot(here / "source")[1]
    assert len(listener.err.splitlines()) == 1, listener.err


@pytest.mark.needs_root
def test_rsync_reports_its_failures(rsync, here):
    run, _ = rsync
    for source, cause in {"bob::photos/missing": "No such file", "bob::other/": "Unknown module"}.items():
        result = run(source, f"{here}/back/", status=None)
        assert result.status != 0 and cause in result.err


def test_rsync_also_ends_cleanly_with_a_plain_server(alice, friend, here):
    write(here / "source/a/file", noise(MIB))
    listening(friend, "listen", "rsync", "--", "rsync", "--server", "-rt", ".", here / "copy")
    shell = f"sh -c 'exec peerctl --socket {alice.socket} stream --until-closed $0 rsync'"
    assert alice.host.run("rsync", "-rt", "-e", shell, f"{here}/source/", "bob:").err == ""
    assert snapshot(here / "copy/a/file") == snapshot(here / "source/a/file")
