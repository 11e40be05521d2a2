"""Standard streams and control connections that fail say why, and never make a false exit status 0."""

import os
from subprocess import PIPE

import pytest

from harness.shares import slides, tree
from harness.streams import listening


@pytest.mark.parametrize("command", [["id"], ["stream", "bob", "t"]], ids=lambda words: words[0])
def test_a_write_that_fails_only_at_close_is_a_failure(alice, friend, here, command):
    """As on NFS, when a quota is passed."""
    listening(friend, "listen", "t", "--", "echo", "kept?")
    fault = ["strace", "-fo", "/dev/null", "-P", here / "out", "-e", "inject=close:error=EDQUOT"]
    with (here / "out").open("wb") as out:
        result = alice.host.run(*fault, "peerctl", "--socket", alice.socket, *command, stdout=out, status=1)
    assert "cannot write to standard output: Disk quota exceeded" in result.err


def test_input_that_cannot_be_read_is_no_end_of_a_stream(alice, friend, here):
    listener = listening(friend, "listen", "t")
    with (here / "data").open("wb") as wrong_way:
        opener = alice.spawn_peerctl("stream", "bob", "t", stdin=wrong_way)
    assert "cannot read standard input" in opener.finish(status=1).err
    listener.finish(status=1)


@pytest.mark.parametrize("redirection", ["<&-", "0>/dev/null"], ids=["closed", "nohup"])
def test_no_input_at_all_is_an_empty_one(alice, friend, redirection):
    listening(friend, "listen", "t", "--", "wc", "-c")
    line = f"peerctl --socket {alice.socket} stream bob t {redirection}"
    assert alice.host.run("sh", "-c", line).out == "0\n"


def test_a_call_that_fails_after_its_reader_has_gone_is_a_failure(alice, friend):
    call = alice.spawn_peerctl("call", "request.send", "-", stdin=PIPE, stdout=PIPE)
    call.popen.stdout.close()
    with call.popen.stdin as params:
        params.write(b'{"to":"bob","body":"","stream":true}')
    assert "nothing on bob" in call.finish(status=1).err


@pytest.fixture
def closed_pipe():
    """The end to write to, of a pipe whose reader has gone."""
    reader, writer = os.pipe()
    os.close(reader)
    yield writer
    os.close(writer)


def test_allowed_still_says_no_after_its_reader_has_gone(alice, closed_pipe):
    alice.peerctl("allowed", f"peer:{'a' * 52}", "set", "x", stdout=closed_pipe, status=6)


def test_share_still_waits_after_its_reader_has_gone(alice, friend, here, closed_pipe):
    alice.trust(friend)
    waiting = ["--wait", "--to=bob", "--timeout=100ms"]
    result = alice.peerctl("share", "slides", slides(here, 1), *waiting, stdout=closed_pipe, status=5)
    assert "bob" in result.err


def test_mirror_still_runs_its_command_after_its_reader_has_gone(alice, here, closed_pipe):
    alice.peerctl("share", "slides", slides(here / "source", 1))
    result = alice.peerctl("mirror", "slides", here / "copy", "--", "false", stdout=closed_pipe, status=1)
    assert "will be run again" in result.err and tree(here / "copy") == tree(here / "source")


@pytest.mark.needs_root
def test_a_connection_that_the_daemon_cannot_set_up_is_told_why(alice):
    fault = ["-o", "/dev/null", "-e", "inject=getsockopt:error=ENOMEM"]
    tracer = alice.host.spawn("strace", *fault, "-p", alice.process.popen.pid)
    tracer.wait_for_output("attached")
    result = alice.peerctl("id", status=None)
    tracer.kill()
    assert result.status == 1 and "Cannot allocate memory" in result.err


def test_a_failed_lookup_of_the_users_socket_does_not_choose_the_systems(lab, here):
    own = here / "peerd/peerd.sock"
    fault = ["strace", "-fo", "/dev/null", "-P", own, "-e", "inject=%%stat:error=EIO"]
    line = ["env", "-u", "PEERD_SOCKET", f"XDG_RUNTIME_DIR={here}", *fault, "peerctl", "id"]
    assert str(own) in lab.host().run(*line, status=3).err
