"""Each of doctor's findings, from the real fault."""

import contextlib
import errno
import resource
import shutil
import socket

import pytest

from harness import CallError, frames, stays_true, wait_until
from harness.disks import on_small_disk
from harness.wire import WirePeer


def diagnose(daemon, name):
    """The cause and the fix of the only finding."""
    [finding] = daemon.peerctl("doctor", "--json", status=1).json["findings"]
    assert finding["name"] == name
    assert finding["cause"] and finding["fix"]
    return finding["cause"], finding["fix"]


def key_file(lab, name):
    path = lab.directory / name
    path.write_text(lab.host(plugged=False).run("peerctl", "mesh-key").out)
    return path


def test_a_healthy_mesh_has_no_findings(lab, alice, bob):
    hidden = lab.daemon("hidden", lab.host(ipv6=False), advertise="no")
    lab.daemon("other", service="other")
    hidden.wait_connected(alice, bob)
    doctors = [daemon.spawn_peerctl("doctor") for daemon in [alice, bob, hidden]]

    assert [doctor.finish(status=0).out for doctor in doctors] == ["All is well.\n"] * 3
    assert alice.warnings() == bob.warnings() == hidden.warnings() == {}


def test_no_interface_becomes_a_warning_and_ends_with_the_fault(lab, alice):
    offline = lab.daemon("offline", lab.host(plugged=False))
    events = offline.subscribe(types=["warning"])
    report = offline.peerctl("doctor", status=1)

    warning = events.next_event("warning", name="no_interface")
    assert report.out == f"no_interface\n  Cause: {warning['cause']}\n  Fix:   {warning['fix']}\n"
    assert report.err == ""
    assert "no_interface" in offline.peerctl("status").out
    lab.lan.plug(offline.host)
    wait_until(lambda: offline.warnings() == {}, "the warning ends")


def test_an_interface_setting_that_matches_nothing(lab):
    assert "Interface=" in " ".join(diagnose(lab.daemon("alice", interface="wlan*"), "no_interface"))


def test_nobody_else_on_the_network(alice):
    assert "multicast" in " ".join(diagnose(alice, "no_peers"))
    assert alice.warnings() == {}


def test_a_network_that_drops_multicast(lab, alice):
    alice.host.link.drop_mdns()
    events = alice.subscribe(types=["warning"])
    bob = lab.daemon("bob", peer=alice.host.link.ipv4)
    alice.wait_connected(bob)

    assert "multicast" in diagnose(alice, "multicast_blocked")[0]
    events.next_event("warning", name="multicast_blocked")
    alice.host.link.drop_mdns(sent=False, received=False)
    assert alice.findings() == {}


def test_a_firewall_that_stops_our_own_multicast(lab):
    host = lab.host()
    host.firewall(outgoing="udp dport 5353 drop")
    assert "5353" in lab.daemon("alice", host).findings()["multicast_blocked"]["message"]


@pytest.mark.parametrize("verdict", ["drop", "reject"])
def test_a_peer_whose_port_is_blocked(lab, verdict):
    alice, bob = pair = [lab.daemon(name, start=False) for name in ["alice", "bob"]]
    for daemon in pair:
        daemon.host.firewall(incoming=f"tcp dport 21421 {verdict}")
    lab.start_together(pair)
    wait_until(lambda: alice.peer(bob), "alice finds bob")

    cause, fix = diagnose(alice, "port_blocked")
    assert "bob" in cause and "21421" in cause + fix
    if verdict == "drop":  # Once is enough, since it takes ten seconds.
        wait_until(lambda: "port_blocked" in alice.warnings(), "it becomes a warning")
    bob.host.firewall()
    assert alice.findings() == {}
    assert alice.is_connected(bob)


def test_a_port_that_has_answered_since_is_not_called_blocked(lab):
    alice, bob = pair = [lab.daemon(name, start=False) for name in ["alice", "bob"]]
    for daemon in pair:
        daemon.host.firewall(incoming="tcp dport 21421 reject")
    alice.start(mesh_key_file=key_file(lab, "key"))
    bob.start()
    wait_until(lambda: alice.peer(bob), "alice finds bob")
    diagnose(alice, "port_blocked")

    bob.host.firewall()
    assert "port_blocked" not in alice.findings()


def test_clones_are_reported_and_do_not_flap(lab, alice, bob):
    clone = lab.daemon("clone", start=False)
    bob.stop()
    shutil.copytree(bob.state, clone.state)
    bob.start()
    alice.send(bob, "before")
    events = alice.subscribe()
    clone.start()

    for daemon in alice, bob, clone:
        warning = wait_until(lambda: daemon.warnings().get("duplicate_identity"), f"{daemon.name} warns")
        assert "reset-identity" in warning["message"]
    assert "reset-identity" in diagnose(alice, "duplicate_identity")[1]
    stays_true(lambda: len(events.events_so_far("peer.state")) == 1, "the session is left alone", 3)
    alice.send(bob, "after")
    assert (bob.bodies(), clone.bodies()) == ([b"before", b"after"], [])


def test_a_wrong_mesh_key(lab):
    first, second = key_file(lab, "first"), key_file(lab, "second")
    alice, bob = lab.daemon("alice", mesh_key_file=first), lab.daemon("bob", mesh_key_file=second)
    wait_until(lambda: alice.peer(bob), "alice finds bob")

    assert "bob" in diagnose(alice, "wrong_mesh_key")[0]
    assert "wrong_mesh_key" in bob.warnings()
    assert not alice.is_connected(bob)

    shutil.copy(first, second)
    bob.reload()
    alice.wait_connected(bob)
    assert alice.peer(bob)["trusted"]
    assert alice.warnings() == bob.warnings() == {}


def test_a_peer_that_turns_us_away(lab, alice):
    bob = lab.daemon("bob", admit="trusted")
    wait_until(lambda: alice.peer(bob), "alice finds bob")

    assert "bob" in diagnose(alice, "refused")[0]
    assert alice.warnings() == {}


def test_a_name_cannot_pass_for_a_fix(lab, alice):
    peer = WirePeer(lab, "x; run this", host=lab.host())
    peer.advertise()
    link = peer.accept()
    link.expect(frames.HELLO)
    link.write(frames.frame(frames.CLOSE, b"\x08declined"))
    link.rest()

    cause, fix = diagnose(alice, "refused")
    assert "x; run this" in cause and "run this" not in fix


def test_there_is_no_advice_about_a_blocked_peer(lab):
    alice, bob = (lab.daemon(name, mesh_key_file=key_file(lab, name)) for name in ["alice", "bob"])
    wait_until(lambda: "wrong_mesh_key" in alice.warnings(), "alice warns")

    alice.peerctl("block", bob.id)
    bob.restart()

    assert alice.findings() == {}
    assert "trust" not in alice.peerctl("status").out


def test_an_open_port_is_not_called_blocked(lab, alice):
    peer = WirePeer(lab)
    peer.advertise()
    doctor = alice.spawn_peerctl("doctor", "--json")
    peer.listener.settimeout(0.05)
    while doctor.running:
        with contextlib.suppress(TimeoutError):
            peer.listener.accept()[0].close()

    [finding] = doctor.finish(status=1).json["findings"]
    assert finding["name"] == "handshake_failed" and "firewall" not in finding["message"]


def test_a_version_with_nothing_in_common(lab, alice, bob):
    link = WirePeer(lab).dial(alice)
    link.write(frames.hello("future", 1, versions=(7, 9)))
    assert link.close_reason() == "incompatible_version"

    assert "upgrade" in diagnose(alice, "incompatible_version")[1]
    assert "incompatible_version" in alice.warnings()


def test_a_full_disk(lab, alice):
    bob = on_small_disk(lab, "bob", "2m")
    alice.send(bob, "fits")
    filler = bob.host.path(bob.state / "filler")
    with pytest.raises(OSError, check=lambda error: error.errno == errno.ENOSPC):
        filler.write_bytes(bytes(2 << 20))

    assert str(bob.state) in diagnose(bob, "disk_full")[0]
    assert alice.refusal("message.send", to="bob", body="x" * 60_000).name == "no_space"
    assert "disk_full" in bob.warnings()

    filler.unlink()
    alice.send(bob, "fits again")
    assert bob.bodies() == [b"fits", b"fits again"]
    assert bob.warnings() == {}


def test_a_database_that_cannot_be_written(lab, alice):
    bob = lab.daemon("bob", start=False)
    bob.wrapper = ["env", "--ignore-signal=XFSZ"]
    bob.start()
    alice.send(bob, "fits")
    resource.prlimit(bob.process.pid, resource.RLIMIT_FSIZE, (4096, resource.RLIM_INFINITY))

    with pytest.raises(CallError):
        alice.send(bob, "x" * 60_000)
    diagnose(bob, "storage_failed")
    resource.prlimit(bob.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    alice.send(bob, "fits again")
    assert bob.warnings() == {}


def test_a_program_that_keeps_the_mdns_port_to_itself(lab):
    host = lab.host(ipv6=False)
    with host.network():
        lab.enter_context(socket.socket(socket.AF_INET, socket.SOCK_DGRAM)).bind(("", 5353))

    assert "5353" in lab.daemon("alice", host).findings()["discovery_failed"]["message"]


def test_trouble_with_the_settings(lab, alice, bob):
    config = lab.directory / "peerd.conf"
    config.write_text("Peer=missing.example\n")
    alice.host.own_etc()
    second = lab.daemon("second", alice.host, config=config)
    config.write_text("Peer=missing.example\nService=lab\n")
    second.reload()
    wait_until(lambda: "restart_needed" in second.warnings(), "the reload is done")

    findings = second.findings()
    assert set(findings) == {"port_taken", "peer_address_failed", "restart_needed"}
    assert "missing.example" in findings["peer_address_failed"]["cause"]

    config.write_text("Prot=1\n")
    second.reload()
    wait_until(lambda: "bad_config" in second.warnings(), "the reload has failed")
    assert f"{config}:1" in second.findings()["bad_config"]["cause"]


def test_a_named_peer_that_does_not_answer(lab, bob):
    address = f"{lab.host().link.ipv4}:4000"
    assert address in diagnose(lab.daemon("carol", peer=address), "peer_address_failed")[0]


def test_refusals_with_one_cause_are_one_finding(lab, alice):
    for number in range(5):
        lab.daemon(f"vault-{number}", admit="trusted")
    wait_until(lambda: "and 2 more" in alice.findings().get("refused", {}).get("cause", ""), "all refuse")

    assert diagnose(alice, "refused")[0].count("vault-") == 3
