"""Who finds whom, and the events that say so."""

import random
import time

from harness import mdns, stays_true, wait_until

STRANGER = "s" * 51 + "a"


def advertise(host, *txt, id=STRANGER, ttl=120):
    mdns.multicast(host, mdns.response(mdns.advertisement(id, txt, host.link.ipv4, 4000, ttl=ttl)))


def ids(daemon, **params):
    return {peer["id"] for peer in daemon.peers(**params)}


def test_a_peer_is_found_and_lost(lab, alice):
    events = alice.subscribe()
    bob = lab.daemon("bob", info=["room=lab", "role=arm"])

    assert events.next_event("peer.found", id=bob.id)["peer"]["name"] == "bob"
    wait_until(lambda: alice.peer(bob)["nearby"], "bob is nearby")
    assert alice.peer(bob)["info"] == {"room": "lab", "role": "arm"}
    bob.stop()
    events.next_event("peer.lost", id=bob.id)
    assert len(events.events_so_far("peer.found")) == 1


def test_a_new_advertisement_is_a_change_and_a_goodbye_is_a_loss(lab):
    alice, host = lab.daemon("alice", auto_connect="no"), lab.host()
    events = alice.subscribe()

    advertise(host, "_v=1", "_n=robot", "battery=90")
    events.next_event("peer.found", id=STRANGER, name="robot", info={"battery": "90"}, nearby=True)
    advertise(host, "_v=1", "_n=rover", "battery=80")
    events.next_event("peer.changed", id=STRANGER, name="rover", info={"battery": "80"})
    advertise(host, "_v=1", "_n=rover", "battery=80", ttl=0)
    events.next_event("peer.lost", id=STRANGER)
    assert alice.peers() == []


def test_a_peer_that_comes_back_from_a_crash_shows_its_new_name_and_info(alice, bob):
    bob.kill()
    bob.start(name="robert", info="room=attic")

    alice.wait_connected(bob)
    wait_until(lambda: alice.peer(bob)["info"] == {"room": "attic"}, "alice sees the new info")
    assert [peer["name"] for peer in alice.peers()] == ["robert"]


def test_a_stopped_peer_is_gone_from_the_list_within_two_seconds(alice, bob):
    alice.send(bob, "now we know each other")
    start = time.monotonic()
    bob.stop()
    wait_until(lambda: alice.peers() == [], "bob is gone")

    assert time.monotonic() - start < 2
    assert "bob" not in alice.peerctl("list").out
    [away] = alice.peers(all=True)
    assert (away["id"], away["state"], away["nearby"]) == (bob.id, "disconnected", False)


def test_a_peer_finds_neither_itself_nor_another_service(lab):
    first = [lab.daemon(name, service="Red-Team") for name in ["red1", "red2"]]
    second = [lab.daemon("blue1", first[0].host), lab.daemon("blue2")]
    first.append(lab.daemon("red3", service="red-team"))

    for mesh in first, second:
        for daemon in mesh:
            daemon.wait_connected(*(other for other in mesh if other is not daemon))
    for mesh in first, second:
        for daemon in mesh:
            assert ids(daemon, all=True) == {other.id for other in mesh} - {daemon.id}


def test_an_instance_without_a_version_or_a_valid_id_is_not_a_peer(lab):
    alice, host = lab.daemon("alice", auto_connect="no"), lab.host()
    advertise(host, "_n=printer", id="p" * 51 + "a")
    advertise(host, "_v=1", "_n=short", id="short")
    advertise(host, "_v=1", "_n=real")

    assert wait_until(lambda: ids(alice), "the last one is found") == {STRANGER}


def test_a_peer_that_does_not_advertise_is_unseen_but_can_call(lab):
    alice = lab.daemon("alice")
    hidden = lab.daemon("hidden", advertise="no", auto_connect="no")
    wait_until(lambda: hidden.peer(alice), "hidden finds alice")
    stays_true(lambda: alice.peers() == [], "alice sees nobody", 0.5)

    hidden.send(alice, "boo")
    assert alice.peer(hidden)["nearby"] is False


def test_a_peer_that_does_not_browse_finds_nobody_but_can_be_called(lab):
    blind = lab.daemon("blind", browse="no")
    alice = lab.daemon("alice", auto_connect="no")
    wait_until(lambda: alice.peer(blind), "alice finds blind")
    stays_true(lambda: blind.peers() == [], "blind sees nobody", 0.5)

    alice.send(blind, "hello")
    assert blind.bodies() == [b"hello"]


def test_each_interface_gets_only_its_own_addresses(lab):
    hub = lab.host("hub")
    far_lan = lab.add_lan()
    far_lan.plug(hub)
    far_host = lab.host(plugged=False)
    far_lan.plug(far_host)
    middle = lab.daemon("middle", hub)
    near, far = lab.daemon("near", auto_connect="no"), lab.daemon("far", far_host, auto_connect="no")

    middle.wait_connected(near, far)
    assert set(middle.call("daemon.status")["interfaces"]) == {"lo", "eth0", "eth1"}
    for daemon, link in zip([near, far], hub.links, strict=True):
        expected = {f"{link.ipv4}:21421", f"[{link.ipv6}%eth0]:21421"}
        wait_until(
            lambda: [set(p["addresses"]) for p in daemon.peers()] == [expected],
            f"{daemon.name} knows the hub, and only at {expected}",
        )


def test_link_local_peers_are_dialled_on_the_right_interface(lab):
    hub, far_host, far_lan = lab.host(ipv4=False), lab.host(plugged=False), lab.add_lan()
    far_lan.plug(hub, ipv4=False)
    far_lan.plug(far_host, ipv4=False)
    near = lab.daemon("near", lab.host(ipv4=False), auto_connect="no")
    far = lab.daemon("far", far_host, auto_connect="no")
    middle = lab.daemon("middle", hub)

    middle.wait_connected(near, far)
    assert middle.peer(near)["addresses"][0] == f"[{near.host.link.ipv6}%eth0]:21421"
    assert middle.peer(far)["addresses"][0] == f"[{far.host.link.ipv6}%eth1]:21421"


def test_an_interface_that_appears_later_is_used(lab, alice):
    late = lab.daemon("late", lab.host(plugged=False))
    lab.lan.plug(late.host)
    late.wait_connected(alice)


def test_a_broken_record_costs_only_itself(lab):
    alice, host = lab.daemon("alice", auto_connect="no"), lab.host()
    broken = [mdns.record("x.local", mdns.A, b"\1\2\3"), mdns.record("x.local", mdns.TXT, b"\x7fshort")]
    good = mdns.advertisement(STRANGER, ["_v=1", "_n=robot"], host.link.ipv4, 4000)
    mdns.multicast(host, mdns.response(broken + good))

    assert wait_until(lambda: ids(alice), "the good records are used") == {STRANGER}


def test_malformed_packets_leave_it_working_and_quiet(lab, alice):
    host, log = lab.host(), alice.process.err
    good = mdns.response(mdns.advertisement(STRANGER, ["_n=robot"], host.link.ipv4, 4000))
    header = good[:12]
    packets = [b"", header, header + b"\xc0\x0c" * 20, header + b"\x3fa" * 700, b"\xff" * 8000]
    packets += [good[:length] for length in range(0, len(good), 3)]
    generator = random.Random(1)
    for original in [good, mdns.query("_peerd._tcp.local", mdns.PTR)] * 100:
        packet = bytearray(original)
        for _ in range(3):
            packet[generator.randrange(len(packet))] = generator.randrange(256)
        packets.append(packet)

    for start in range(0, len(packets), 25):
        mdns.multicast(host, *packets[start : start + 25])
        alice.call("daemon.id")  # Paces them, so that the socket's buffer drops none.

    assert alice.process.err == log
    alice.wait_connected(lab.daemon("bob", browse="no"))


def test_a_legacy_query_gets_a_unicast_reply(lab, alice):
    with mdns.multicast_socket(lab.host(), port=0) as asker:
        asker.settimeout(10)
        asker.sendto(mdns.query("_peerd._tcp.local", mdns.PTR, id=0x1234), mdns.GROUP)
        reply = asker.recv(9000)

    assert reply[:2] == b"\x12\x34"
    assert alice.id.encode() in reply
