"""What a peer says about itself, changed at run time, and whom it connects to by itself."""

import pytest

from harness import stays_true, wait_until
from harness.capture import Capture

TERMINAL_STEERING = ["\x1b", "\x07", "\r", "\x9b", "\u202e"]


@pytest.fixture(params=["connected", "only nearby"])
def pair_of_peers(request, lab):
    """A change reaches the first by the session, and the second by mDNS alone."""
    auto_connect = "yes" if request.param == "connected" else "no"
    alice, bob = (lab.daemon(name, auto_connect=auto_connect) for name in ["alice", "bob"])
    wait_until(lambda: bob.peer(alice), "bob finds alice")
    if request.param == "connected":
        bob.wait_connected(alice)
    return alice, bob


def test_advertising_is_turned_off_and_on(lab):
    alice, bob = (lab.daemon(name, auto_connect="no") for name in ["alice", "bob"])
    events = bob.subscribe()
    events.next_event("peer.found", id=alice.id)

    alice.peerctl("advertise", "off")
    events.next_event("peer.lost", id=alice.id)
    assert (alice.status()["advertising"], alice.status()["browsing"]) == (False, True)
    assert alice.peer(bob)["nearby"]

    assert alice.call("daemon.advertise", on=True) == {"advertising": True, "browsing": True}
    events.next_event("peer.found", id=alice.id)


def test_a_peer_that_does_not_advertise_keeps_its_id_out_of_its_queries(lab, alice):
    hidden = lab.daemon("hidden", advertise="no", start=False)
    with Capture(hidden.host.link) as capture:
        hidden.start()
        hidden.wait_connected(alice)

        def queries():
            packets = [packet.payload for packet in capture.packets("udp") if packet.source_port == 5353]
            return [packet for packet in packets if not packet[2] & 0x80]

        wait_until(lambda: any(alice.id.encode() in query for query in queries()), "a known answer is given")

    assert not any(hidden.id.encode() in frame for frame in capture.frames)


def test_browsing_is_turned_off_and_on(lab):
    alice, bob = (lab.daemon(name, auto_connect="no") for name in ["alice", "bob"])
    events = alice.subscribe()
    events.next_event("peer.found", id=bob.id)

    alice.peerctl("browse", "off")
    events.next_event("peer.lost", id=bob.id)
    carol = lab.daemon("carol", auto_connect="no")
    wait_until(lambda: carol.peer(alice) and bob.peer(carol), "the others find alice and carol")
    assert alice.peers() == []

    assert alice.call("daemon.browse", on=True) == {"advertising": True, "browsing": True}
    wait_until(lambda: alice.peer(bob) and alice.peer(carol), "alice finds both")


def test_a_session_outlasts_discovery_and_a_restart_brings_discovery_back(alice, bob):
    events = alice.subscribe()
    alice.peerctl("advertise", "off")
    alice.peerctl("browse", "off")
    wait_until(lambda: not bob.peer(alice)["nearby"], "bob hears the goodbye")
    bob.send(alice, "still here")
    assert len(events.events_so_far("peer.state")) == 1

    alice.restart()
    assert (alice.status()["advertising"], alice.status()["browsing"]) == (True, True)


def test_new_info_replaces_the_old_for_others(pair_of_peers):
    alice, bob = pair_of_peers
    events = bob.subscribe()

    alice.peerctl("info", "room=lab", "role=a=b")
    events.next_event("peer.changed", info={"room": "lab", "role": "a=b"})
    alice.call("daemon.info", info={"room": "hall"})
    events.next_event("peer.changed", info={"room": "hall"})
    assert alice.call("daemon.info") == {"info": {"room": "hall"}}
    alice.peerctl("info", "--clear")
    events.next_event("peer.changed", info={})


def test_a_rename_keeps_the_id(pair_of_peers):
    alice, bob = pair_of_peers
    events = bob.subscribe()

    assert alice.peerctl("rename", "Café door", "--json").json == {"id": alice.id, "name": "Café door"}

    events.next_event("peer.changed", id=alice.id, name="Café door")
    bob.peerctl("send", "café door", "hello")
    assert alice.bodies() == [b"hello"]
    assert events.events_so_far("peer.lost") == []


def test_a_name_and_info_last_until_the_configured_ones_change(lab):
    alice = lab.daemon("alice", info="room=lab")
    alice.call("daemon.rename", name="door")
    alice.call("daemon.info", info={"room": "hall"})

    def profile():
        return alice.status()["name"], alice.call("daemon.info")["info"]

    alice.kill()
    alice.start()
    assert profile() == ("door", {"room": "hall"})
    alice.restart(name="gate")
    assert profile() == ("gate", {"room": "hall"})
    alice.restart(name="alice", info="room=yard")
    assert profile() == ("alice", {"room": "yard"})


def test_a_reload_undoes_only_what_it_changes(lab):
    config = lab.directory / "peerd.conf"
    config.write_text("Info=room=lab\n")
    alice = lab.daemon("alice", config=config)
    alice.call("daemon.rename", name="door")
    alice.call("daemon.info", info={"room": "hall"})
    alice.call("daemon.advertise", on=False)

    config.write_text("Info=room=yard\n")
    alice.reload()

    wait_until(lambda: alice.call("daemon.info")["info"] == {"room": "yard"}, "the new info applies")
    assert (alice.status()["name"], alice.status()["advertising"]) == ("door", False)


def test_bad_info_and_names_are_refused_and_the_old_ones_stay(lab):
    alice = lab.daemon("alice", info="room=lab")
    for method, params, name, hint in [
        ("daemon.info", {"info": {"k": "x" * 254}}, "too_large", "255"),
        ("daemon.info", {"info": dict.fromkeys("abcd", "x" * 250)}, "too_large", "900"),
        ("daemon.info", {"info": {"_n": "bob"}}, "invalid_params", "_n"),
        ("daemon.info", {"info": {"a=b": "c"}}, "invalid_params", "a=b"),
        ("daemon.info", {"info": {"\x1b[2J": "x"}}, "invalid_params", "ASCII"),
        ("daemon.rename", {"name": "é" * 32}, "invalid_params", "63"),
        ("daemon.rename", {"name": ""}, "invalid_params", "63"),
        ("daemon.rename", {"name": "red\x1b[31m"}, "invalid_params", "control character"),
    ]:
        error = alice.refusal(method, **params)
        assert error.name == name and hint in error.message and "\x1b" not in error.message, params

    [seen] = wait_until(lab.daemon("bob", auto_connect="no").peers, "bob finds alice")
    assert (seen["name"], seen["info"]) == ("alice", {"room": "lab"})


def test_names_and_info_cannot_steer_a_terminal(alice, bob):
    name, value = "gpj.\u202eexe", "\x1b]0;title\x07\r\x9b2J\nsecond line"
    watch = bob.spawn_peerctl("watch", "--type", "peer.*")
    watch.wait_for_output("alice")
    alice.call("daemon.info", info={"note": value})
    renamed = alice.peerctl("rename", name).out
    watch.wait_for_output("exe")

    listing, info = bob.peerctl("list").out, alice.peerctl("info").out
    assert "\\u202e" in listing and len(listing.splitlines()) == 2
    assert "\\x1b" in info and len(info.splitlines()) == 1
    status, logs = alice.peerctl("status").out, alice.process.err + bob.process.err
    for text in [renamed, listing, info, status, watch.out, logs]:
        assert not any(raw in text for raw in TERMINAL_STEERING), text
    [exact] = bob.peerctl("list", "--json").json["peers"]
    assert (exact["name"], exact["info"]) == (name, {"note": value})


def test_match_chooses_whom_to_connect_to_and_to_list(lab):
    alice = lab.daemon("alice", match=["role=camera", "room=lab"])
    near = lab.daemon("near", auto_connect="no", info=["role=camera", "room=hall"])
    exact = lab.daemon("exact", auto_connect="no", info=["role=camera", "room=lab", "more=1"])
    wait_until(lambda: alice.peer(near), "alice finds the near miss")
    alice.wait_connected(exact)
    stays_true(lambda: alice.peer(near)["state"] == "disconnected", "the near miss is left alone", 0.3)

    assert [peer["name"] for peer in alice.peers(match={"role": "camera"})] == ["exact", "near"]
    listed = alice.peerctl("list", "--match", "role=camera", "--match", "room=hall", "--json").json
    assert [peer["name"] for peer in listed["peers"]] == ["near"]

    near.peerctl("info", "role=camera", "room=lab")
    alice.wait_connected(near)


def test_auto_connect_can_be_kept_to_trusted_peers(lab):
    alice = lab.daemon("alice", auto_connect="trusted")
    friend, stranger = (lab.daemon(name, auto_connect="no") for name in ["friend", "stranger"])
    wait_until(lambda: alice.peer(stranger), "alice finds the stranger")

    alice.trust(friend)
    alice.wait_connected(friend)
    stays_true(lambda: alice.peer(stranger)["state"] == "disconnected", "the stranger is left alone", 0.3)
    alice.send(stranger, "a send connects anyway")
