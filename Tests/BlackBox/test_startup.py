"""The daemon's identity, its flags, and what stops it from starting."""

import re
import signal

import pytest
from cryptography import x509

from harness.host import NOBODY
from harness.identity import id_of


def refusal(daemon, status=1, **changes):
    return daemon.host.run(*daemon.command(**changes), status=status).err


def test_the_id_is_the_hash_of_the_public_key(alice):
    key = x509.load_pem_x509_certificate((alice.state / "identity.pem").read_bytes()).public_key()

    assert key.curve.name == "secp256r1"
    assert alice.peerctl("id").out == id_of(key) + "\n"


def test_the_identity_survives_a_restart_a_crash_and_a_new_name(alice):
    first, key = alice.id, (alice.state / "identity.pem").read_bytes()
    alice.restart()
    assert alice.id == first
    alice.kill()
    alice.start(name="alicia")
    assert alice.id == first
    assert (alice.state / "identity.pem").read_bytes() == key


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT], ids=["SIGTERM", "SIGINT"])
def test_a_signal_stops_it_cleanly(alice, bob, number):
    alice.stop(number)
    assert not alice.socket.exists()


def test_a_socket_left_by_a_crash_is_reused(alice):
    alice.kill()
    assert alice.socket.is_socket()
    alice.start()
    assert alice.peerctl("id").out.strip() == alice.id


@pytest.mark.parametrize(("shared", "own"), [("state_directory", "socket"), ("socket", "state_directory")])
def test_a_second_daemon_may_not_share(lab, alice, shared, own):
    error = refusal(alice, **{own: lab.directory / "own"})

    assert str(alice.settings[shared]) in error
    assert re.search("another|already|in use", error)
    assert alice.call("daemon.id") == {"id": alice.id}


def test_a_file_in_the_place_of_the_socket_is_left_alone(lab):
    alice = lab.daemon("alice", start=False)
    alice.socket.write_text("precious")

    assert str(alice.socket) in refusal(alice)
    assert alice.socket.read_text() == "precious"


@pytest.mark.parametrize(
    ("file", "damage"),
    [
        pytest.param("identity.pem", lambda data: b"", id="empty key"),
        pytest.param("identity.pem", lambda data: data[:100], id="truncated key"),
        pytest.param("identity.pem", lambda data: data[:-100], id="truncated certificate"),
        pytest.param("identity.pem", lambda data: bytes(range(256)), id="junk key"),
        pytest.param("peerd.db", lambda data: b"not a database\n" * 500, id="junk database"),
        pytest.param("peerd.db", lambda data: data[:100] + b"\xff" * (len(data) - 100), id="junk pages"),
        pytest.param("peerd.db", lambda data: data[:5000], id="truncated database"),
    ],
)
def test_damaged_state_stops_it_with_advice_and_is_left_untouched(alice, file, damage):
    alice.stop()
    path = alice.state / file
    path.write_bytes(damage(path.read_bytes()))
    before = {name: (alice.state / name).read_bytes() for name in ["identity.pem", "peerd.db"]}

    error = refusal(alice)

    assert str(path) in error
    assert re.search("restore|move|delete", error, re.IGNORECASE)
    assert {name: (alice.state / name).read_bytes() for name in before} == before


def test_a_read_only_state_directory_stops_it(alice):
    alice.stop()
    alice.host.run("mount", "--no-mtab", "--bind", "--read-only", alice.state, alice.state)

    error = refusal(alice)

    assert str(alice.state) in error
    assert re.search("read-?only", error, re.IGNORECASE)


@pytest.mark.needs_root
def test_a_state_directory_of_another_user_stops_it(alice):
    alice.stop()
    command = alice.command(socket=alice.host.folder_of(NOBODY) / "control")
    error = alice.host.run(*command, user=NOBODY, status=1).err

    assert str(alice.state) in error
    assert "permission" in error.lower()


def test_a_bad_value_is_refused_with_its_cause(lab):
    alice = lab.daemon("alice", start=False)
    for changes, cause in [
        ({"name": ""}, "1 to 63"),
        ({"name": "é" * 32}, "1 to 63"),
        ({"name": "red\x1b[31m"}, "control character"),
        ({"service": "photo_share"}, '"_"'),
        ({"service": "sixteen-letters1"}, "1 to 15"),
        ({"service": "8080"}, "no letter"),
        ({"service": "my--chat"}, "hyphen"),
        ({"info": "bare"}, "key=value"),
        ({"info": "_n=mine"}, '"_n"'),
        ({"info": "k=" + "v" * 254}, "255"),
        ({"info": [f"k{n}=" + "v" * 250 for n in range(4)]}, "900"),
        ({"port": "65536"}, "65536"),
        ({"advertise": "maybe"}, "maybe"),
        ({"link_timeout": "soon"}, "soon"),
        ({"inbox_size": "big"}, "big"),
        ({"nmae": "x"}, "--name"),
    ]:
        error = refusal(alice, status=2, **changes)
        assert cause in error, changes
        assert "\x1b" not in error
    assert not alice.state.exists()


def test_help_and_version(lab, alice):
    usage = alice.host.run("peerd", "--help").out
    for flag in ["--name", "--service", "--info", "--port", "--state-directory", "--socket"]:
        assert flag in usage
    assert alice.call("daemon.status")["version"] in alice.host.run("peerd", "--version").out


def test_a_taken_default_port_gives_way_with_a_warning(lab, alice):
    second = lab.daemon("second", alice.host)

    assert alice.port == 21421 != second.port
    assert any("21421" in warning["message"] for warning in second.call("daemon.status")["warnings"])
    assert alice.call("daemon.status")["warnings"] == []


def test_a_taken_chosen_port_stops_it(lab):
    first = lab.daemon("first", port=4000)
    assert "4000" in refusal(lab.daemon("second", first.host, start=False, port=4000))
