"""Listing whatever advertises a service type, peerd or not."""

from zeroconf import IPVersion, ServiceInfo, Zeroconf

from harness import mdns, wait_until


def publisher(lab):
    """Returns a host, and a function that publishes one instance from it."""
    host = lab.host()
    with host.network():
        zeroconf = lab.enter_context(Zeroconf(ip_version=IPVersion.V4Only, interfaces=[host.link.ipv4]))

    def publish(instance, type, port, txt):
        type, addresses = f"{type}.local.", [host.link.ipv4]
        info = ServiceInfo(
            type, f"{instance}.{type}", port, 0, 0, txt, "pad.local.", parsed_addresses=addresses
        )
        zeroconf.register_service(info, cooperating_responders=True)

    return host, publish


def scan(daemon, **params):
    instances = daemon.call("discovery.scan", timeout=2, **params)["instances"]
    return {(each["instance"], each["type"]): each for each in instances}


def test_an_apple_advertiser_is_listed_by_its_display_name(lab):
    host, publish = publisher(lab)
    publish("2ed0w1kfz9b3x", "_photo-share._tcp", 49200, {"_d": "Kitchen iPad", "room": "4"})
    publish("Frame", "_photo-share._udp", 5000, {})
    publish("Printer", "_ipp._tcp", 631, {})
    alice = lab.daemon("alice")
    table = alice.spawn_peerctl("scan", "_photo-share._tcp", "--timeout", "2")

    found = scan(alice, service="photo-share")

    apple, other = (
        found.pop(("2ed0w1kfz9b3x", "_photo-share._tcp")),
        found.pop(("Frame", "_photo-share._udp")),
    )
    assert found == {}
    assert (apple["kind"], apple["name"], apple["port"]) == ("multipeer", "Kitchen iPad", 49200)
    assert (apple["host"].rstrip("."), apple["txt"]) == ("pad.local", {"_d": "Kitchen iPad", "room": "4"})
    assert [address.split(":")[0] for address in apple["addresses"]] == [host.link.ipv4]
    assert (other["kind"], other["name"]) == ("other", "Frame")
    assert "Kitchen iPad" in table.finish().out


def test_our_own_service_is_the_default_and_a_foreign_advertiser_is_no_peer(lab):
    _, publish = publisher(lab)
    publish("2ed0w1kfz9b3x", "_peerd._tcp", 49200, {"_d": "Kitchen iPad"})
    bob, alice = lab.daemon("bob", info="room=lab"), lab.daemon("alice")
    alice.wait_connected(bob)

    found = scan(alice)

    entry = found[bob.id, "_peerd._tcp"]
    assert (entry["kind"], entry["name"], entry["port"], entry["txt"]["room"]) == (
        "peerd",
        "bob",
        bob.port,
        "lab",
    )
    assert found["2ed0w1kfz9b3x", "_peerd._tcp"]["kind"] == "multipeer"
    assert [(peer["name"], peer["nearby"]) for peer in alice.peers()] == [("bob", True)]


def test_a_scan_works_without_browsing_and_finds_no_peers_by_it(lab):
    bob, alice = lab.daemon("bob", auto_connect="no"), lab.daemon("alice", browse="no")

    assert (bob.id, "_peerd._tcp") in scan(alice)
    assert alice.peers() == []


def test_what_a_scan_finds_cannot_steer_a_terminal(lab, alice):
    host, txt = lab.host(), ["_d=pad\x1b[2J\u202e\nforged", "note=\x07"]
    packet = mdns.response(mdns.advertisement("odd\x1b[31m", txt, host.link.ipv4, 9, service="odd"))
    scanning = alice.spawn_peerctl("scan", "odd", "--timeout", "1")

    wait_until(lambda: mdns.multicast(host, packet) or not scanning.running, "the scan ends")

    table = scanning.finish().out
    assert "pad" in table and not any(raw in table for raw in ["\x1b", "\x07", "\u202e", "\nforged"])


def test_a_bad_service_type_is_refused(alice):
    for service in ["photo_share", "sixteen-letters1", "_foo._sctp"]:
        assert alice.refusal("discovery.scan", service=service).name == "invalid_params", service
