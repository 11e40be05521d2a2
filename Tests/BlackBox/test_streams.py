"""Byte streams: stream, listen and forward, and the calls beneath them."""

import os
import pty
import select
import signal
import socket
import struct
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from subprocess import PIPE

import pytest

from harness import stays_true, wait_until
from harness.messaging import MIB
from harness.ssh import SSHServer
from harness.streams import as_raw_bytes, by_descriptor, exchange, listening, noise, read_all
from harness.terminal import Terminal
from harness.waiting import PATIENCE


@pytest.fixture
def bob(alice, bob):
    """He trusts alice."""
    bob.trust(alice)
    return bob


def say(process, data):
    os.write(process.popen.stdin.fileno(), data)


def hear(process):
    """The next bytes from a process whose output is a pipe; none at its end."""
    assert select.select([process.popen.stdout], [], [], PATIENCE)[0], f"`{process.title}` is silent"
    return os.read(process.popen.stdout.fileno(), MIB)


def pipe_between(alice, bob):
    """An opener and a listener that have heard each other, with pipes at both ends."""
    listener = listening(bob, "listen", "t", stdin=PIPE, stdout=PIPE)
    opener = alice.spawn_peerctl("stream", "bob", "t", stdin=PIPE, stdout=PIPE)
    for speaker, hearer in (opener, listener), (listener, opener):
        say(speaker, b"hello")
        assert hear(hearer) == b"hello"
    return opener, listener


def connect(daemon, address=("127.0.0.1", 8080)):
    with daemon.host.network():
        return socket.create_connection(address, timeout=PATIENCE)


def reset(connection):
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    connection.close()


def test_both_directions_carry_exact_bytes_at_once(alice, bob):
    there, back = noise(8 * MIB), noise(7 * MIB + 1)
    (source := bob.host.directory / "back").write_bytes(back)
    with source.open("rb") as stdin:
        listener = listening(bob, "listen", "t", stdin=stdin)
    assert alice.peerctl("stream", "bob", "t", input=there).raw == back
    assert listener.finish().raw == there


@pytest.mark.parametrize("first", [0, 1], ids=["opener", "listener"])
def test_one_direction_ends_and_the_other_goes_on(alice, bob, first):
    ends = pipe_between(alice, bob)
    quiet, talker = ends[first], ends[1 - first]
    quiet.popen.stdin.close()
    assert hear(talker) == b""
    say(talker, b"more")
    assert hear(quiet) == b"more"
    talker.popen.stdin.close()
    for end in ends:
        end.finish(status=0)


@pytest.mark.parametrize("victim", [0, 1], ids=["opener", "listener"])
@pytest.mark.parametrize("other_has_ended", [False, True], ids=["both open", "half closed"])
def test_a_killed_writer_is_no_clean_end(alice, bob, victim, other_has_ended):
    ends = pipe_between(alice, bob)
    writer, reader = ends[victim], ends[1 - victim]
    if other_has_ended:
        reader.popen.stdin.close()
        assert hear(writer) == b""
    writer.kill()
    reader.finish(status=1)


def test_output_that_cannot_be_written_fails_both_sides(alice, bob):
    opener, listener = pipe_between(alice, bob)
    listener.popen.stdin.close()
    listener.popen.stdout.close()
    say(opener, b"lost")
    opener.popen.stdin.close()
    assert "standard output" in listener.finish(status=1).err
    opener.finish(status=1)


def test_a_daemon_that_dies_breaks_the_stream(alice, bob):
    opener, listener = pipe_between(alice, bob)
    bob.kill()
    listener.finish(status=3)
    bob.start()
    opener.finish(status=1)


def test_standard_streams_stay_blocking(alice, bob):
    for end in pipe_between(alice, bob):
        for number in 0, 1:
            flags = Path(f"/proc/{end.pid}/fdinfo/{number}").read_text().split()[3]
            assert not int(flags, 8) & os.O_NONBLOCK


def test_tar_between_two_terminals_ends_by_itself(lab, alice, bob):
    files = {"empty": b"", "a b": b"text", "large": noise(5 * MIB)}
    source, copy = alice.host.directory / "photos", bob.host.directory / "photos"
    source.mkdir()
    for name, content in files.items():
        (source / name).write_bytes(content)

    def typed(daemon, line):
        _, slave = (lab.enter_context(os.fdopen(end, "rb")) for end in pty.openpty())
        command = ["setsid", "--ctty", "bash", "-o", "pipefail", "-c", line]
        return daemon.host.spawn(*command, stdin=slave, env={"PEERD_SOCKET": str(daemon.socket)})

    receiver = typed(bob, "peerctl listen t | tar x")
    receiver.wait_for_output("listening")
    typed(alice, "tar c photos | peerctl stream bob t").finish(status=0)
    receiver.finish(status=0)
    assert {file.name: file.read_bytes() for file in copy.iterdir()} == files


def test_a_listener_in_the_background_leaves_the_terminal_alone(lab, alice, bob):
    keyboard, terminal = (lab.enter_context(os.fdopen(end, "r+b", 0)) for end in pty.openpty())
    keyboard.write(b"for the shell\n")
    line = 'peerctl listen t & wait $! && read -r typed && echo "$typed"'
    env = {"PEERD_SOCKET": str(bob.socket)}
    # With job control, the shell gives the listener a process group of its own.
    shell = bob.host.spawn("setsid", "--ctty", "sh", "-mc", line, stdin=terminal, env=env)
    shell.wait_for_output("listening")
    opener = alice.spawn_peerctl("stream", "bob", "t", stdin=PIPE)
    say(opener, b"sent ")
    shell.wait_for_output("sent")
    opener.popen.stdin.close()
    assert opener.finish().out == ""
    assert shell.finish().out == "sent for the shell\n"


def test_a_terminal_sends_what_is_typed_and_shows_only_text(alice, bob):
    listening(bob, "listen", "t", "--", "sh", "-c", r'read -r line; printf "\033[2J\t%s!\n" "$line"')
    with Terminal(alice, "stream", "bob", "t") as terminal:
        terminal.type("héllo\n")
        assert terminal.finish(status=0).endswith("\\x1b[2J\théllo!\r\n")


def test_refusals_name_their_cause(alice, bob):
    def refusal(daemon, *arguments, status):
        return daemon.peerctl(*arguments, "--json", status=status).json["error"]["data"]["name"]

    assert refusal(alice, "stream", "bob", "t", status=1) == "no_listener"
    assert refusal(bob, "listen", "t", "--timeout", "100ms", status=5) == "timeout"
    pipe_between(alice, bob)
    assert refusal(bob, "listen", "t", status=1) == "busy"
    assert refusal(alice, "stream", "bob", "t", status=6) == "declined"


def test_a_guest_needs_a_listener_that_takes_guests(alice, bob):
    bob.peerctl("untrust", "alice")
    listening(bob, "listen", "closed", "--", "touch", "ran")
    listening(bob, "listen", "open", "--guests", "--", "printenv", "PEERD_TRUSTED")
    refused = alice.peerctl("stream", "bob", "closed", "--json", status=6)
    assert refused.json["error"]["data"]["name"] == "not_trusted"
    assert alice.peerctl("stream", "bob", "open").out == "false\n"
    assert not (bob.host.directory / "ran").exists()


def test_a_command_runs_for_each_stream_with_no_shell(alice, bob):
    script = 'echo "$1" $PEERD_TYPE $PEERD_STREAM $PEERD_FROM $PEERD_NAME $PEERD_TRUSTED; wc -c'
    listening(bob, "listen", "t", "--", "sh", "-c", script, "sh", "$HOME;*")
    for size in 0, 3 * MIB:
        answer = alice.peerctl("stream", "bob", "t", input=noise(size)).out
        assert answer == f"$HOME;* stream t {alice.id} alice true\n{size}\n"


@pytest.mark.parametrize("script", ["cat; exit 3", "cat; kill -9 $$", "exec >&-; cat >/dev/null; exit 1"])
def test_a_command_that_fails_breaks_its_stream(alice, bob, script):
    listener = listening(bob, "listen", "t", "--", "sh", "-c", script)
    for _ in range(2):
        alice.peerctl("stream", "bob", "t", input="x", status=1)
    listener.wait_for_output("the stream from alice")


def test_a_command_may_leave_some_input_unread_but_stops_an_endless_writer(alice, bob):
    listening(bob, "listen", "t", "--", "head", "-c", "2")
    assert alice.peerctl("stream", "bob", "t", input="x" * 500_000).out == "xx"
    with open("/dev/zero", "rb") as zeros:
        alice.spawn_peerctl("stream", "bob", "t", stdin=zeros).finish(status=1)


def test_a_command_never_sees_the_end_of_a_broken_stream(alice, bob):
    listener = listening(bob, "listen", "t", "--", "sh", "-c", "trap '' TERM; echo $$; cat; touch whole")
    opener = alice.spawn_peerctl("stream", "bob", "t", stdin=PIPE, stdout=PIPE)
    command = Path("/proc", hear(opener).decode().strip())
    opener.kill()
    listener.wait_for_output("the stream from alice")
    assert not command.exists() and not (bob.host.directory / "whole").exists()


def test_streams_past_the_limit_wait_their_turn(alice, bob):
    listening(bob, "listen", "t", "--jobs", "1", "--", "sh", "-c", "echo started; cat")
    first = alice.spawn_peerctl("stream", "bob", "t", stdin=PIPE)
    first.wait_for_output("started")
    alice.peerctl("stream", "bob", "t", "--timeout", "300ms", status=5)
    second = alice.spawn_peerctl("stream", "bob", "t")
    stays_true(lambda: second.running and not second.out, "the second waits", 0.5)
    first.popen.stdin.close()
    assert second.finish().out == "started\n"


@pytest.fixture
def tunnel(lab, alice, bob):
    """Port 8080 on alice leads to a server on bob. Gives both peerctls, and a maker of connections."""
    with bob.host.network():
        server = lab.enter_context(socket.create_server(("127.0.0.1", 80)))
    server.settimeout(PATIENCE)

    def connection():
        near = lab.enter_context(connect(alice))
        far = lab.enter_context(server.accept()[0])
        far.settimeout(PATIENCE)
        near.sendall(b"?")
        assert far.recv(1) == b"?"
        return near, far

    listener = listening(bob, "listen", "web", "--to", "127.0.0.1:80")
    return listening(alice, "forward", "8080", "bob", "web"), listener, connection


def test_a_forwarded_connection_half_closes(tunnel):
    near, far = tunnel[2]()
    with ThreadPoolExecutor() as pool:
        answer = pool.submit(exchange, near, noise(3 * MIB))
        assert read_all(far) == noise(3 * MIB)
        assert exchange(far, noise(9 * MIB)) == b""
        assert answer.result() == noise(9 * MIB)


@pytest.mark.parametrize("side", [0, 1], ids=["near", "far"])
@pytest.mark.parametrize("fault", ["reset", "kill"])
def test_a_break_resets_the_other_connection(tunnel, side, fault):
    ends = tunnel[2]()
    if fault == "reset":
        reset(ends[side])
    else:
        tunnel[side].kill()
    for end in ends if fault == "kill" else [ends[1 - side]]:
        with pytest.raises(ConnectionResetError):
            end.recv(1)


def test_a_closed_port_declines_the_stream(alice, bob):
    listener = listening(bob, "listen", "web", "--to", "81")
    alice.peerctl("stream", "bob", "web", status=6)
    listener.wait_for_output("cannot connect to 127.0.0.1:81: Connection refused")
    listening(alice, "forward", "8080", "bob", "web")
    with pytest.raises(ConnectionResetError), connect(alice) as connection:
        connection.recv(1)


def test_forward_is_on_loopback_unless_told_otherwise(alice, bob):
    listening(bob, "listen", "t", "--", "cat")
    listening(alice, "forward", "8080", "bob", "t")
    listening(alice, "forward", "0.0.0.0:8081", "bob", "t")
    assert "in use" in alice.peerctl("forward", "8080", "bob", "t", status=1).err
    with pytest.raises(ConnectionRefusedError):
        connect(bob, (alice.host.link.ipv4, 8080))
    for connection in connect(alice, ("::1", 8080)), connect(bob, (alice.host.link.ipv4, 8081)):
        with connection:
            assert exchange(connection, b"x") == b"x"


def test_a_burst_of_connections_is_served(alice, bob):
    listening(bob, "listen", "t", "--jobs", "4", "--", "cat")
    listening(alice, "forward", "8080", "bob", "t")
    for number, connection in enumerate([connect(alice) for _ in range(40)]):
        with connection:
            assert exchange(connection, noise(number * 1000)) == noise(number * 1000)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL], ids=["stopped", "killed"])
def test_listen_and_forward_outlive_their_daemons(alice, bob, tunnel, number):
    *commands, connection = tunnel
    plain = listening(bob, "listen", "t")
    ends = connection()
    for daemon in alice, bob:
        daemon.kill() if number == signal.SIGKILL else daemon.stop()
    for end in ends:
        with pytest.raises(ConnectionResetError):
            end.recv(1)
    for daemon in alice, bob:
        daemon.start()
    for command in *commands, plain:
        command.wait_for_output("the daemon is back")
    connection()
    alice.peerctl("stream", "bob", "t", input="again")
    assert plain.finish().out == "again"


def test_a_stream_that_nobody_reads_stalls_only_itself(alice, bob, tunnel):
    near, far = tunnel[2]()
    near.setblocking(False)
    block, sent = bytes(MIB), 0
    while select.select([], [near], [], 1)[1]:
        sent += near.send(block)
        assert sent < 64 * MIB, "nothing holds the writer back"

    other_near, other_far = tunnel[2]()
    with ThreadPoolExecutor() as pool:
        received = pool.submit(exchange, other_far, b"")
        exchange(other_near, noise(8 * MIB))
        assert received.result() == noise(8 * MIB)
    alice.send(bob, "still here")
    far.sendall(b"back")
    near.settimeout(PATIENCE)
    assert near.recv(4) == b"back"

    near.shutdown(socket.SHUT_WR)
    assert len(read_all(far)) == sent


@pytest.mark.needs_root
def test_an_ssh_login_survives_a_change_of_address(lab):
    alice, bob = (lab.daemon(name, lab.host(name, ipv6=False)) for name in ["alice", "bob"])
    bob.trust(alice)
    bob.wait_connected(alice)
    server = SSHServer(bob.host)
    listening(bob, "listen", "ssh", "--to", "127.0.0.1:22")
    client = server.client(ProxyCommand=f"peerctl --socket {alice.socket} stream %h ssh")
    login = alice.host.spawn(*client, "bob", stdin=PIPE, stdout=PIPE)
    say(login, b"place=$(hostname); echo $place\n")
    assert hear(login) == b"bob\n"

    alice.host.ip("address flush dev eth0", "address add 192.0.2.200/24 dev eth0")
    say(login, b"echo still $place\n")
    assert hear(login) == b"still bob\n"
    wait_until(lambda: bob.peer(alice)["addresses"][0].startswith("192.0.2.200:"), "bob uses the new address")
    say(login, b"exit 7\n")
    login.finish(status=7)


@pytest.fixture(params=["descriptor", "raw bytes"])
def attach(request):
    """Makes a call that starts a stream, in one of the two ways that a script has."""
    if request.param == "raw bytes":
        return as_raw_bytes
    return lambda daemon, method, **params: by_descriptor(daemon.control(), method, **params)


def test_a_script_opens_a_stream(alice, bob, attach):
    listening(bob, "listen", "t", "--", "cat")
    opened, connection = attach(alice, "stream.open", peer="bob", name="t")
    assert (opened["peer"], opened["name"]) == (bob.id, "bob")
    with connection:
        assert exchange(connection, noise(4 * MIB)) == noise(4 * MIB)
    assert alice.call("stream.wait", id=opened["id"]) == {"sent": 4 * MIB, "received": 4 * MIB}


def test_a_script_accepts_a_stream(alice, bob, attach):
    control = bob.control()
    control.call("stream.listen", name="t")
    opener = alice.spawn_peerctl("stream", "bob", "t", stdin=PIPE)
    say(opener, b"question")
    opener.popen.stdin.close()
    offer = control.next_event("stream.incoming", stream="t", name="alice", trusted=True)
    _, connection = attach(bob, "stream.accept", id=offer["id"])
    with connection:
        assert read_all(connection) == b"question"
        connection.sendall(b"answer")
    assert opener.finish().out == "answer"
    assert control.call("stream.wait", id=offer["id"]) == {"sent": 6, "received": 8}


def test_a_script_can_tell_a_break_from_an_end(alice, bob, attach):
    listener = listening(bob, "listen", "t", stdin=PIPE)
    opened, connection = attach(alice, "stream.open", peer="bob", name="t")
    with connection:
        listener.kill()
        assert read_all(connection) == b""
    assert alice.refusal("stream.wait", id=opened["id"]).name != "not_found"
