"""The units, under a real systemd."""

import re

from machine import SLOW

from harness import wait_until


def test_the_units_verify_and_the_sandbox_is_tight(alice):
    verify = ["systemd-analyze", "verify", "--man=no"]
    assert alice.run(*verify, "peerd.service", "peerd.socket").err == ""
    assert alice.run("env", "XDG_RUNTIME_DIR=/tmp", *verify, "--user", "peerd.service").err == ""

    report = alice.run("systemd-analyze", "security", "peerd.service").out
    print(report.splitlines()[-1])
    assert float(re.search(r"Overall exposure level for peerd.service: ([\d.]+)", report)[1]) <= 1.5


def test_the_bluetooth_drop_in_adds_one_address_family(alice):
    def families():
        return set(alice.service("RestrictAddressFamilies").split())

    before = families()
    alice.run("install", "-Dt", "/etc/systemd/system/peerd.service.d", "/usr/share/peerd/bluetooth.conf")
    alice.systemctl("daemon-reload")
    alice.systemctl("restart", "peerd")

    assert "AF_BLUETOOTH" not in before and families() == before | {"AF_BLUETOOTH"}


def test_the_daemon_tells_root_from_a_member_of_the_group(alice, bob):
    alice.run("useradd", "--groups", "peerd", "member")
    identity = bob.status()["id"]

    assert "root" in alice.peerctl("trust", identity, user="member", status=6).err
    alice.peerctl("trust", identity)

    alice.run("test", "-x", "/var/lib/peerd", user="member")
    alice.run(
        "test",
        "-f",
        "/var/lib/peerd/identity.pem",
        "-a",
        "!",
        "-r",
        "/var/lib/peerd/identity.pem",
        user="member",
    )


def test_the_watchdog_restarts_a_frozen_daemon_and_spares_an_idle_one(alice, bob):
    # She started first, so she outlasts a whole period of the watchdog.
    idle = alice.service("MainPID")
    bob.systemctl("kill", "--signal=STOP", "peerd.service")

    wait_until(lambda: bob.service("NRestarts") == "1", "the daemon is restarted", SLOW)

    assert bob.journal("UNIT=peerd.service", "UNIT_RESULT=watchdog")
    bob.peerctl("send", "alice", "thawed")
    assert alice.service("MainPID") == idle


def test_a_killed_daemon_is_restarted(alice, bob):
    alice.systemctl("kill", "--signal=KILL", "peerd.service")
    bob.peerctl("send", "alice", "hello")
    assert (alice.service("NRestarts"), alice.bodies()) == ("1", ["hello"])


def test_a_client_waits_through_a_restart(alice):
    def socket():
        return alice.run("stat", "--format=%a %U:%G %i", "/run/peerd/peerd.sock").out

    before, identity = socket(), alice.peerctl("id").out
    assert before.startswith("660 peerd:peerd ")
    gate = "ExecStartPre=sh -c 'until [ -e /etc/go ]; do sleep 0.1; done'"
    alice.write("/etc/systemd/system/peerd.service.d/gate.conf", f"[Service]\n{gate}")
    alice.systemctl("daemon-reload")
    alice.systemctl("restart", "--no-block", "peerd")
    wait_until(lambda: alice.service("SubState") == "start-pre", "the old daemon has gone")

    client = alice.spawn("peerctl", "id")
    backlog = ["ss", "-Hxl", "src", "/run/peerd/peerd.sock"]
    wait_until(lambda: alice.run(*backlog).out.split()[2] == "1", "the client is queued")
    alice.write("/etc/go", "")

    assert client.finish().out == identity
    assert socket() == before


def test_a_client_starts_a_stopped_daemon(alice):
    alice.systemctl("stop", "peerd.service")
    assert (alice.service("ActiveState"), alice.service("Result")) == ("inactive", "success")
    assert alice.status()["name"] == "alice"

    alice.systemctl("stop", "peerd.socket")
    assert "start one with `sudo systemctl start peerd`" in alice.peerctl("status", status=3).err


def test_the_status_line_follows_the_peers(alice, bob):
    wait_until(lambda: "1 peer" in alice.service("StatusText"), "the status line counts bob")
    bob.systemctl("stop", "peerd.socket", "peerd.service")
    wait_until(lambda: "1 peer" not in alice.service("StatusText"), "the status line drops bob")


def test_the_journal_can_be_searched_by_peer_and_by_warning(alice, bob):
    entry = alice.journal("_SYSTEMD_UNIT=peerd.service", f"PEERD_PEER={bob.status()['id']}")[-1]
    assert (entry["PEERD_PEER_NAME"], entry["PRIORITY"], entry["_TRANSPORT"]) == ("bob", "6", "journal")

    alice.write("/etc/peerd/peerd.conf.d/port.conf", "Port=4000")
    alice.systemctl("reload", "peerd")
    [warning] = wait_until(lambda: alice.journal("PEERD_WARNING=restart_needed"), "the warning is logged")
    assert warning["PRIORITY"] == "4"


def test_a_reload_applies_the_settings_and_keeps_the_connection(alice, bob):
    process = alice.service("MainPID")
    wait_until(lambda: len(alice.host.tcp_connections()) == 1, "one link is left")
    connections = alice.host.tcp_connections()
    alice.write("/etc/peerd/peerd.conf.d/info.conf", "Info=role=door")

    alice.systemctl("reload", "peerd")

    wait_until(lambda: "alice" in bob.peerctl("list", "--match", "role=door").out, "bob sees the info")
    assert (alice.service("MainPID"), alice.host.tcp_connections()) == (process, connections)
    assert alice.service("ActiveState") == "active"


def test_a_bad_file_fails_a_reload_visibly_and_a_start_for_good(alice):
    process = alice.service("MainPID")
    alice.write("/etc/peerd/peerd.conf", "Name=other\nGarce=5")

    assert "failed" in alice.systemctl("reload", "peerd", status=1).err
    assert (alice.service("MainPID"), alice.status()["name"]) == (process, "alice")
    assert any("/etc/peerd/peerd.conf:2" in entry["MESSAGE"] for entry in alice.journal("--unit=peerd"))

    alice.systemctl("restart", "peerd", status=1)
    assert alice.service("SubState") == "failed"
    alice.peerctl("status", status=3)

    alice.write("/etc/peerd/peerd.conf", "Name=other")
    alice.systemctl("reset-failed", "peerd.service", "peerd.socket")
    alice.systemctl("start", "peerd")
    assert alice.status()["name"] == "other"


def test_a_mesh_key_that_only_root_can_read_is_enough(alice, bob):
    def trusts_bob():
        return [peer["trusted"] for peer in alice.peerctl("list", "--json").json["peers"]] == [True]

    assert not trusts_bob()
    key = alice.peerctl("mesh-key").out
    for machine in [alice, bob]:
        machine.write("/etc/credstore/peerd.mesh-key", key, mode=0o600)
        machine.systemctl("restart", "peerd")
    wait_until(trusts_bob, "alice trusts bob")

    alice.write("/etc/peerd/peerd.conf", "Name=reloaded")
    alice.systemctl("reload", "peerd")
    wait_until(lambda: alice.status()["name"] == "reloaded", "alice has reloaded")
    assert trusts_bob()

    alice.path("/etc/credstore/peerd.mesh-key").unlink()
    alice.systemctl("restart", "peerd")
    assert not trusts_bob()


def test_logind_lets_the_daemon_delay_sleep(alice):
    def inhibitors():
        return [line.split() for line in alice.run("systemd-inhibit", "--list").out.splitlines()]

    wait_until(
        lambda: any({"peerd", "sleep", "delay"} <= set(row) for row in inhibitors()), "it holds a lock"
    )


def test_a_users_own_daemon_is_a_peer_beside_the_systems(alice):
    alice.run("useradd", "--create-home", "--uid=1000", "ann")
    alice.write("/home/ann/.config/peerd/peerd.conf", "Name=ann\nPort=0")
    alice.systemctl("start", "user@1000")

    def as_ann(*command, **options):
        return alice.run("env", "XDG_RUNTIME_DIR=/run/user/1000", *command, user="ann", **options)

    assert as_ann("systemctl", "--user", "is-enabled", "peerd", status=1).out == "disabled\n"
    as_ann("systemctl", "--user", "start", "peerd")
    as_ann("systemctl", "--user", "reload", "peerd")
    as_ann("peerctl", "send", "alice", "hello")

    assert [message["name"] for message in alice.peerctl("inbox", "--json").json["messages"]] == ["ann"]
    assert alice.path("/home/ann/.local/state/peerd/identity.pem").exists()


def test_the_sandbox_leaves_the_boot_id_that_a_time_to_live_relies_on(alice, bob):
    boot_id = "/proc/sys/kernel/random/boot_id"
    alice.peerctl("send", "bob", "--queue", "--ttl", "1h", "brief")

    query = "import sqlite3, sys; print(*sqlite3.connect(sys.argv[1]).execute(sys.argv[2]).fetchone())"
    saved = alice.run("python3", "-c", query, "/var/lib/peerd/peerd.db", "SELECT boot FROM outbox_state").out

    # The sandbox mounts /proc anew, which uncovers the host's ID in place of the container's.
    assert saved.strip() == alice.host.run("cat", boot_id).out.strip()


def test_nothing_is_received_into_a_private_tmp_that_a_restart_would_empty(alice, bob):
    alice.write("/etc/peerd/peerd.conf.d/receive.conf", "ReceiveDirectory=/var/tmp/received")
    alice.systemctl("restart", "peerd")
    alice.peerctl("wait", "bob")
    alice.peerctl("trust", bob.status()["id"])

    assert bob.peerctl("send-file", "alice", "/etc/hostname", status=None).status != 0
    assert alice.bodies() == []
