"""Taking trust away, names pinned to keys, and who may do either."""

import json

import pytest

from harness import frames, wait_until
from harness.disks import on_small_disk
from harness.host import NOBODY
from harness.identity import id_bytes, leads
from harness.users import as_user
from harness.wire import WirePeer


def record(daemon, other):
    return next((peer for peer in daemon.peers(all=True) if peer["id"] == other.id), None)


def test_untrust_ends_a_session_that_needed_the_trust(lab, alice):
    vault = lab.daemon("vault", admit="trusted")
    vault.trust(alice)
    alice.send(vault, "while trusted")
    events = alice.subscribe()

    vault.peerctl("untrust", "alice")

    assert not vault.is_connected(alice)
    events.next_event("peer.state", state="disconnected")
    assert alice.refusal("message.send", to="vault", body="after").name == "not_trusted"
    assert vault.bodies() == [b"while trusted"]


def test_a_blocked_peer_is_cut_off_until_it_is_unblocked(alice, bob):
    alice.trust(bob)
    events = bob.subscribe()

    blocked = alice.peerctl("block", "bob", "--json").json["peer"]

    assert (blocked["blocked"], blocked["trusted"], blocked["state"]) == (True, False, "disconnected")
    events.next_event("peer.state", state="disconnected")
    alice.kill()
    alice.start()
    invitations = alice.subscribe(types=["invitation"])
    bob.call("daemon.rename", name="robert")
    assert bob.refusal("message.send", to=alice.id, body="blocked").name == "not_trusted"
    assert bob.refusal("peer.invite", peer=alice.id).name == "not_trusted"
    assert alice.refusal("message.send", to=bob.id, body="blocked").name == "declined"
    assert alice.peers() == [] and record(alice, bob)["blocked"] is True
    assert "blocked" in alice.peerctl("list", "--all").out
    assert invitations.events_so_far("invitation") == []

    alice.peerctl("unblock", bob.id)
    bob.send(alice, "back")
    assert [(message["body"], message["trusted"]) for message in alice.inbox()] == [("back", False)]


def test_a_block_outweighs_a_mesh_key(lab):
    key = lab.directory / "mesh.key"
    key.write_text(lab.host(plugged=False).run("peerctl", "mesh-key").out)
    alice, bob = (lab.daemon(name, mesh_key_file=key) for name in ["alice", "bob"])
    bob.send(alice, "before")

    assert "peerctl block" in alice.peerctl("untrust", "bob", status=6).err
    assert alice.call("peer.block", peer="bob")["peer"]["trusted"] is False

    wait_until(lambda: not bob.is_connected(alice), "the session ends")
    assert bob.refusal("message.send", to="alice", body="after").name == "not_trusted"


def test_a_block_ends_a_waiting_invitation(lab, alice):
    door = lab.daemon("door", admit="ask")
    invite = alice.spawn_peerctl("invite", "door")
    wait_until(door.pending, "the invitation arrives")

    door.call("peer.block", peer=alice.id)

    invite.finish(status=6)
    assert door.pending() == []


@pytest.mark.parametrize("deed", ["trust", "block"])
def test_forget_leaves_nothing_of_a_peer_but_its_messages(alice, bob, deed):
    bob.send(alice, "kept")
    wait_until(lambda: alice.peer(bob)["nearby"], "alice hears bob's advertisement")
    alice.peerctl(deed, bob.id)
    bob.stop()
    wait_until(lambda: not alice.peer(bob) and not record(alice, bob)["nearby"], "bob has gone")

    alice.peerctl("forget", "bob")

    assert alice.peers(all=True) == []
    alice.kill()
    alice.start()
    assert alice.peers(all=True) == []
    bob.start()
    bob.send(alice, "as a stranger")
    assert [message["trusted"] for message in alice.inbox()] == [False, False]


def test_forget_takes_trust_from_an_open_session(lab, alice):
    vault = lab.daemon("vault", admit="trusted")
    vault.trust(alice)
    alice.send(vault, "while trusted")

    vault.peerctl("forget", "alice")

    wait_until(lambda: not alice.is_connected(vault), "the session ends")
    assert alice.refusal("message.send", to="vault", body="after").name == "not_trusted"


@pytest.mark.parametrize("how", ["send", "ping", "invite", "trust"])
def test_a_new_key_under_a_pinned_name_receives_nothing(lab, alice, bob, how):
    alice.peerctl(*{"send": ["send", "bob", "hello"], "trust": ["trust", bob.id]}.get(how, [how, "bob"]))
    bob.stop()
    alice.restart()
    impostor = lab.daemon("bob")
    events = impostor.subscribe()
    alice.wait_connected(impostor)

    attempts = [
        alice.spawn_peerctl(*words, "--timeout", "1")
        for words in [
            ["send", "bob", "secret"],
            ["send", "BOB", "secret"],
            ["invite", "bob", "--context", "secret"],
        ]
    ]

    for attempt in attempts:
        error = attempt.finish(status=4).err
        assert impostor.id in error and f"peerctl forget {bob.id[:8]}" in error
    assert impostor.inbox() == [] and events.events_so_far("invitation") == []

    alice.peerctl("forget", bob.id[:8])
    alice.peerctl("send", "bob", "to the replacement")
    assert impostor.bodies() == [b"to the replacement"]


def test_a_pinned_name_stays_with_its_key_while_another_has_it_too(lab, alice, bob):
    alice.peerctl("ping", "bob")
    impostor = lab.daemon("bob")
    alice.wait_connected(impostor)

    alice.peerctl("send", "bob", "secret")
    bob.call("daemon.rename", name="robert")
    wait_until(lambda: alice.peer(bob)["name"] == "robert", "alice hears of the new name")

    assert alice.refusal("message.send", to="bob", body="secret", timeout=0.3).name == "peer_key_changed"
    assert (bob.bodies(), impostor.bodies()) == ([b"secret"], [])


def test_a_reset_identity_is_a_stranger_that_keeps_its_inbox_and_its_trust_in_others(alice, bob):
    alice.trust(bob)
    bob.trust(alice)
    alice.send(bob, "kept")
    old = bob.id

    result = bob.peerctl("reset-identity", "--json").json

    bob.wait_ready()
    assert result == {"id": bob.id, "old_id": old} and bob.id != old
    bob.send(alice, "from a stranger")
    assert (alice.inbox()[0]["from"], alice.inbox()[0]["trusted"]) == (bob.id, False)
    assert bob.bodies() == [b"kept"] and bob.peer(alice)["trusted"] is True
    wait_until(lambda: [peer["id"] for peer in alice.peers()] == [bob.id], "the old ID leaves the list")
    assert alice.refusal("message.send", to="bob", body="x", timeout=0.3).name == "peer_key_changed"
    bob.restart()
    assert bob.id == result["id"]
    assert (bob.state / "identity.pem").stat().st_mode & 0o777 == 0o600


def test_a_leader_that_resets_its_identity_follows_a_peer_whose_clock_is_behind(lab, alice):
    """A daemon's selects count from its uptime, and this peer's from 1."""
    wire = WirePeer(lab)
    while not 64 <= id_bytes(wire.id)[0] < 192:
        wire = WirePeer(lab, host=wire.host)
    for is_leader in [True, False]:
        while leads(alice.id, wire.id) != is_leader:
            alice.id = alice.call("daemon.reset_identity")["id"]
        wire.connect(alice).sync()
    assert alice.is_connected(wire)


def test_a_link_made_with_the_old_key_is_not_used_after_a_reset(lab, alice):
    door, control = lab.daemon("door", admit="ask"), alice.control()
    connect = control.submit("peer.connect", address=door.host.link.ipv4)
    [invitation] = wait_until(door.pending, "the door is asked")

    alice.call("daemon.reset_identity")
    door.call("pending.accept", id=invitation["id"])

    assert "identity was reset" in control.reply(connect)["error"]["message"]
    wait_until(lambda: not door.is_connected(alice), "the old key has no session")


def test_a_trust_that_cannot_be_stored_does_not_undo_a_later_block(lab):
    alice, bob = on_small_disk(lab, "alice", "1m"), WirePeer(lab)
    alice.host.run("dd", "if=/dev/zero", f"of={alice.state}/filler", status=1)
    control = alice.control()

    methods = ["peer.trust", "peer.block"]
    calls = [{"id": method, "method": method, "params": {"peer": bob.id}} for method in methods]
    control.write("".join(json.dumps(call) + "\n" for call in calls).encode())

    assert [control.reply(method)["error"]["data"]["name"] for method in methods] == ["no_space"] * 2
    assert (record(alice, bob)["trusted"], record(alice, bob)["blocked"]) == (False, True)


@pytest.mark.needs_root
def test_another_local_user_may_use_the_daemon_but_not_decide_who_it_is_or_trusts(alice, bob):
    alice.socket.chmod(0o666)
    alice.trust(bob)
    with as_user(NOBODY):
        control = alice.control()

    for method, params in [
        *((f"peer.{deed}", {"peer": bob.id}) for deed in ["trust", "untrust", "block", "unblock", "forget"]),
        ("pair.start", {"peer": bob.id}),
        ("pair.confirm", {"peer": bob.id, "match": True}),
        ("daemon.rename", {"name": "mine"}),
        ("daemon.reset_identity", {}),
    ]:
        assert control.refusal(method, **params).name == "permission_denied", method
    assert "root" in alice.peerctl("rename", "mine", user=NOBODY, status=6).err

    assert (alice.status()["id"], alice.status()["name"]) == (alice.id, "alice")
    assert alice.is_connected(bob) and alice.peer(bob)["trusted"] is True
    for words in [["info", "a=b"], ["browse", "on"], ["invite", "bob"], ["pending"], ["disconnect", "bob"]]:
        alice.peerctl(*words, user=NOBODY)


@pytest.mark.needs_root
def test_the_daemons_own_user_may_decide(lab):
    host = lab.host()
    home = host.folder_of(NOBODY)
    alice = lab.daemon("alice", host, start=False, state_directory=home / "state", socket=home / "control")
    alice.options = {"user": NOBODY}
    alice.start()

    alice.peerctl("rename", "mine", user=NOBODY)

    assert alice.status()["name"] == "mine"


@pytest.mark.parametrize("met", ["by its advertisement", "by being turned away"])
def test_a_trusted_peer_that_never_connected_keeps_its_name(lab, met):
    alice = lab.daemon("alice", admit="trusted", auto_connect="no")
    bob = lab.daemon("bob", **{"auto_connect" if met == "by its advertisement" else "advertise": "no"})
    wait_until(lambda: record(alice, bob), "alice knows of bob")
    bob.kill()

    alice.trust(bob)
    alice.restart()

    assert record(alice, bob)["name"] == "bob"
    alice.peerctl("send", "--queue", "bob", "for later")
    bob.start()
    wait_until(lambda: bob.bodies() == [b"for later"], "bob has the message")


def test_an_advertisement_gives_a_trusted_id_no_lasting_name(lab):
    alice, carol = lab.daemon("alice", auto_connect="no"), WirePeer(lab)
    alice.trust(carol)
    WirePeer(lab).advertise(id=carol.id, name="bob")
    wait_until(lambda: record(alice, carol)["name"] == "bob", "alice hears the forgery")

    assert alice.refusal("message.send", to="bob", body="secret", queue=True, timeout=0.5).name == "timeout"
    alice.restart()
    assert record(alice, carol)["name"] == ""


def test_trust_ends_the_pause_of_a_configured_address(lab):
    bob = lab.daemon("bob", advertise="no", browse="no")
    alice = lab.daemon("alice", admit="trusted", peer=bob.host.link.ipv4)
    wait_until(lambda: alice.status().get("turned_away"), "bob is turned away")

    alice.trust(bob)
    alice.peerctl("wait", "bob", "--timeout", "5")


def test_peers_that_were_turned_away_are_shown_with_the_command_that_lets_them_in(lab):
    alice = lab.daemon("alice", admit="trusted")
    bob, carol, hidden = lab.daemon("bob"), lab.daemon("carol"), lab.daemon("hidden", advertise="no")

    def turned_away():
        return {each["name"] for each in alice.status().get("turned_away", [])}

    wait_until(lambda: turned_away() == {"bob", "carol", "hidden"}, "all three are turned away")

    for command in [["list", "--all"], ["status"], ["doctor"]]:
        lines = alice.peerctl(*command).out.splitlines()
        assert "All is well." not in lines
        for other in [bob, carol, hidden]:
            assert any(other.name in line and f"sudo peerctl trust {other.id}" in line for line in lines)
    assert record(alice, hidden)["turned_away"]["reason"] == "not_trusted"

    alice.peerctl("trust", bob.id)
    alice.peerctl("block", carol.id)
    alice.wait_connected(bob)
    assert turned_away() == {"hidden"}


def test_only_the_latest_peers_that_were_turned_away_are_kept(lab):
    alice, host = lab.daemon("alice", admit="trusted"), lab.host()
    strangers = [WirePeer(lab, host=host) for _ in range(70)]
    for stranger in strangers:
        link = stranger.dial(alice)
        link.write(frames.hello(stranger.name, stranger.nonce))
        assert link.close_reason() == "not_trusted"

    latest = [stranger.id for stranger in reversed(strangers[-64:])]
    assert [each["id"] for each in alice.status()["turned_away"]] == latest
    assert {peer["id"] for peer in alice.peers(all=True)} == set(latest)


def test_only_a_trusted_peers_version_is_listed_and_it_is_remembered(alice, bob):
    def listed():
        return [peer.get("version") for peer in alice.peerctl("list", "--all", "--json").json["peers"]]

    version = bob.status()["version"]
    assert listed() == [None]

    alice.trust(bob)
    assert listed() == [version]

    bob.stop()
    alice.restart()
    assert listed() == [version]
