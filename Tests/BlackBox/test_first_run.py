"""The README's example, on each kind of network."""

import re
import stat

import pytest

from harness import wait_until
from harness.host import NOBODY


def start_bare(host, *arguments, **options):
    process = host.spawn("peerd", *arguments, **options)
    wait_until(lambda: host.run("peerctl", "id", status=None, **options).status == 0, "peerd answers")
    return process


def stop(process):
    process.popen.terminate()
    process.finish(status=0)


@pytest.mark.parametrize(
    ("families", "address"),
    [({}, ":21421"), ({"ipv6": False}, "192.0.2.2:21421"), ({"ipv4": False}, "[fe80::1:2%eth0]:21421")],
    ids=["both", "ipv4", "link-local"],
)
def test_two_machines_talk_with_no_configuration(lab, families, address):
    a, b = lab.host("a", **families), lab.host("b", **families)
    daemons = [start_bare(a, "--name", "alice"), start_bare(b, "--name", "bob")]

    a.run("peerctl", "wait", "bob")
    [row] = [line for line in a.run("peerctl", "list").out.splitlines() if "bob" in line]
    assert b.run("peerctl", "id").out[:6] in row
    assert {"connected", "guest"} <= set(row.split())
    assert address in row
    assert re.search(r"\d ?(ms|µs)", row)

    a.run("peerctl", "send", "bob", "hello")
    assert re.search(r"alice.*hello", b.run("peerctl", "inbox").out)
    for daemon in daemons:
        stop(daemon)


def test_two_daemons_talk_on_a_machine_with_only_loopback(lab):
    laptop = lab.host(plugged=False)
    alice, bob = lab.daemon("alice", laptop), lab.daemon("bob", laptop)

    alice.peerctl("wait", "bob")
    assert re.search(r"bob.*connected", alice.peerctl("list").out)
    alice.peerctl("send", "bob", "hello")
    assert re.search(r"alice.*hello", bob.peerctl("inbox").out)


def test_root_gets_the_system_paths_and_the_host_name(lab):
    host = lab.host("kiosk7")
    daemon = start_bare(host)

    status = host.run("peerctl", "status", "--json").json
    assert (status["name"], status["service"], status["port"]) == ("kiosk7", "peerd", 21421)
    assert stat.S_IMODE(host.path("/run/peerd/peerd.sock").stat().st_mode) == 0o660
    assert stat.S_IMODE(host.path("/var/lib/peerd/identity.pem").stat().st_mode) == 0o600
    assert host.path("/var/lib/peerd/peerd.db").exists()
    stop(daemon)


@pytest.mark.needs_root
def test_a_user_gets_the_xdg_paths_and_peerctl_prefers_them(lab):
    host = lab.host()
    home = host.folder_of(NOBODY)
    env = {"HOME": str(home), "XDG_RUNTIME_DIR": str(home), "XDG_STATE_HOME": f"{home}/state"}
    daemons = [start_bare(host, "--name", "system"), start_bare(host, "--name", "mine", env=env, user=NOBODY)]

    assert host.run("peerctl", "status", "--json", env=env, user=NOBODY).json["name"] == "mine"
    assert stat.S_IMODE((home / "peerd/peerd.sock").stat().st_mode) == 0o600
    assert (home / "state/peerd/identity.pem").exists()
    for daemon in daemons:
        stop(daemon)


def test_a_send_right_after_both_start_works(lab):
    alice, bob = lab.daemon("alice"), lab.daemon("bob", start=False)
    control = alice.control()
    send = control.submit("message.send", to="bob", body="early")
    bob.start()

    assert control.result(send)["results"][0]["status"] == "delivered"
    assert bob.bodies() == [b"early"]
