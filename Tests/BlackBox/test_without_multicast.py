"""Meeting by Peer=, by ticket, by address and by memory."""

import re

import pytest

from harness import stays_true, wait_until


def isolated(lab, name, **settings):
    host = lab.host(name)
    host.link.drop_mdns()
    return lab.daemon(name, host, **settings)


@pytest.fixture
def alice(lab):
    return isolated(lab, "alice")


@pytest.fixture
def bob(lab):
    """He and alice cannot find each other."""
    return isolated(lab, "bob")


def ticket_of(daemon):
    return daemon.peerctl("ticket").out.removesuffix("\n")


FORMS = {
    "IPv4": lambda daemon: daemon.host.link.ipv4,
    "IPv4 and port": lambda daemon: f"{daemon.host.link.ipv4}:{daemon.port}",
    "link-local": lambda daemon: f"[{daemon.host.link.ipv6}%eth0]:{daemon.port}",
    "name": lambda daemon: "target.example",
    "ticket": ticket_of,
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("way", ["setting", "command"])
def test_each_form_of_address_connects(lab, way, form):
    bob = isolated(lab, "bob", port=21421 if form in ["IPv4", "name"] else 4000)
    alice, address = isolated(lab, "alice", start=False), FORMS[form](bob)
    (alice.host.own_etc() / "hosts").write_text(f"{bob.host.link.ipv4} target.example\n")
    if way == "setting":
        alice.start(peer=address)
        alice.wait_connected(bob)
    else:
        alice.start()
        assert alice.peerctl("connect", address).out == f"connected to bob ({bob.id[:8]})\n"

    alice.peerctl("send", "bob", "there")
    bob.peerctl("send", "alice", "back")
    assert (alice.peer(bob)["nearby"], alice.peer(bob)["trusted"]) == (False, False)


def test_a_named_peer_is_dialled_until_it_is_there_and_again_after_a_crash(lab):
    bob = isolated(lab, "bob", start=False)
    alice = isolated(lab, "alice", peer=bob.host.link.ipv4, auto_connect="no")
    bob.start()
    alice.wait_connected(bob)
    bob.kill()
    bob.start()
    bob.wait_connected(alice)


def test_a_name_is_looked_up_again_when_its_peer_moves(lab, bob):
    alice = isolated(lab, "alice", start=False)
    hosts = alice.host.own_etc() / "hosts"
    hosts.write_text(f"{bob.host.link.ipv4} bob.example\n")
    alice.start(peer="bob.example")
    alice.wait_connected(bob)

    bob.stop()
    moved = isolated(lab, "moved", state_directory=bob.state, auto_connect="no")
    hosts.write_text(f"{moved.host.link.ipv4} bob.example\n")
    moved.wait_connected(alice)


def test_one_list_of_peers_serves_a_whole_fleet(lab):
    fleet = [isolated(lab, f"peer{n}", start=False) for n in range(3)]
    for daemon in fleet:
        daemon.start(peer=[each.host.link.ipv4 for each in fleet])

    for daemon in fleet:
        daemon.wait_connected(*(other for other in fleet if other is not daemon))
    assert [len(daemon.peers()) for daemon in fleet] == [2] * 3
    assert not {"duplicate_identity", "peer_address_failed"} & set(fleet[0].findings())


def test_a_reload_adds_a_peer(lab, bob):
    config = lab.directory / "peerd.conf"
    config.touch()
    alice = isolated(lab, "alice", config=config)
    stays_true(lambda: alice.peers() == [], "alice finds nobody", 0.5)

    config.write_text(f"Peer={bob.host.link.ipv4}\n")
    alice.reload()
    alice.wait_connected(bob)


def test_a_ticket_is_one_word_and_admits_only_its_own_key(lab, alice, bob):
    ticket = ticket_of(bob)
    assert re.fullmatch("peerd:[a-z2-7]+", ticket)
    assert bob.peerctl("ticket", "--json").json == {"ticket": ticket}
    bob.stop()
    lab.daemon("bob", bob.host)

    result = alice.peerctl("connect", ticket, "--json", status=4)
    assert result.json["error"]["data"]["name"] == "peer_key_changed"
    assert [peer for peer in alice.peers() if peer["state"] == "connected"] == []


def test_a_ticket_with_only_a_link_local_address_is_tried_on_each_interface(lab, alice):
    far_lan, host = lab.add_lan(), lab.host(plugged=False)
    far_lan.plug(alice.host, ipv4=False)
    far_lan.plug(host, ipv4=False).drop_mdns()
    far = lab.daemon("far", host)

    peer = alice.peerctl("connect", ticket_of(far), "--json").json["peer"]
    assert peer["addresses"][0] == f"[{host.link.ipv6}%eth1]:21421"


def test_a_failure_to_connect_names_its_cause(lab, alice, bob):
    alice.host.own_etc()
    ticket, address = ticket_of(bob), bob.host.link.ipv4
    strict, foreign = isolated(lab, "strict", admit="trusted"), isolated(lab, "foreign", service="other")
    for target, status, cause in [
        (ticket[:-9], 2, "ticket"),
        (ticket[:20] + ("b" if ticket[20] == "a" else "a") + ticket[21:], 2, "ticket"),
        (f"{address}:65536", 2, "65536"),
        ("[fe80::1", 2, "[fe80::1"),
        ("two words", 2, "two words"),
        (f"{address}:4000", 1, "refused"),
        ("missing.example", 1, "missing.example"),
        (foreign.host.link.ipv4, 6, "service"),
        (strict.host.link.ipv4, 6, "trust"),
    ]:
        assert cause in alice.peerctl("connect", target, status=status).err.lower(), target

    bob.host.link.cut()
    assert address in alice.peerctl("connect", address, "--timeout", "500ms", status=5).err


@pytest.mark.parametrize("dialler", ["caller", "called"])
def test_both_sides_remember_the_address_across_restarts(alice, bob, dialler):
    alice.peerctl("connect", bob.host.link.ipv4)
    bob.wait_connected(alice)
    for daemon in alice, bob:
        daemon.stop()
    (alice if dialler == "caller" else bob).host.firewall(incoming="tcp dport 21421 drop")
    for daemon in alice, bob:
        daemon.start()

    alice.wait_connected(bob)


@pytest.mark.parametrize("trusted", [True, False], ids=["trusted", "guest"])
def test_a_peer_once_found_is_reached_after_multicast_stops(lab, trusted):
    alice, bob = lab.daemon("alice"), lab.daemon("bob")
    alice.send(bob, "before")
    if trusted:
        alice.trust(bob)
    alice.stop()
    alice.host.link.drop_mdns()
    bob.restart()
    alice.start()

    if trusted:
        alice.wait_connected(bob)
    else:
        stays_true(lambda: alice.host.tcp_connections() == [], "a guest is not dialled unasked", 1)
    alice.peerctl("send", "bob", "after")
    assert bob.bodies() == [b"before", b"after"]


@pytest.mark.parametrize("deaf", [min, max], ids=["lower ID", "higher ID"])
def test_multicast_in_one_direction_is_enough(lab, deaf):
    alice, bob = pair = [lab.daemon(name) for name in ["alice", "bob"]]
    for daemon in pair:
        daemon.stop()
    deaf(pair, key=lambda daemon: daemon.id).host.link.drop_mdns(sent=False)
    lab.start_together(pair)

    wait_until(lambda: alice.is_connected(bob) and bob.is_connected(alice), "both list each other")
    assert sorted([alice.peer(bob)["nearby"], bob.peer(alice)["nearby"]]) == [False, True]
