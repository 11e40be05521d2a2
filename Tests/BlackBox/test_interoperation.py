"""Other mDNS implementations resolve a peerd, and share port 5353 with it."""

import pytest
from zeroconf import IPVersion, ServiceBrowser, ServiceInfo, Zeroconf

from harness import mdns, wait_until
from harness.avahi import Avahi
from harness.capture import Capture
from harness.resolved import Resolved

SERVICE = "_peerd._tcp.local."


def zeroconf_on(lab, host):
    with host.network():
        return lab.enter_context(Zeroconf(ip_version=IPVersion.V4Only, interfaces=[host.link.ipv4]))


@pytest.mark.parametrize("where", ["another host", "same host, first", "same host, second"])
def test_avahi_resolves_a_peerd(lab, where):
    alice = lab.daemon("alice", start=False, info="room=lab")
    if where == "same host, first":
        avahi = Avahi(alice.host)
        alice.start()
    else:
        alice.start()
        avahi = Avahi(lab.host() if where == "another host" else alice.host)

    found = avahi.resolve("_peerd._tcp", alice.id)

    assert found.address in [alice.host.link.ipv4, alice.host.link.ipv6]
    assert found.port == alice.port
    assert found.target == f"{alice.id}.local"
    assert set(found.txt.split()) >= {'"_v=1"', '"_n=alice"', '"room=lab"'}
    alice.wait_connected(lab.daemon("bob"))


def test_avahi_resolves_a_peerd_over_ipv6_alone(lab):
    alice = lab.daemon("alice", lab.host(ipv4=False))
    found = Avahi(lab.host(ipv4=False)).resolve("_peerd._tcp", alice.id, family="IPv6")

    assert (found.address, found.port) == (alice.host.link.ipv6, alice.port)


def test_avahi_goes_on_publishing_beside_a_peerd(lab, alice):
    Avahi(alice.host).publish("Printer", "_ipp._tcp", 631)
    info = zeroconf_on(lab, lab.host()).get_service_info(
        "_ipp._tcp.local.", "Printer._ipp._tcp.local.", 10_000
    )

    assert info.port == 631


@pytest.mark.needs_root
@pytest.mark.parametrize("resolved_is_first", [True, False], ids=["resolved first", "peerd first"])
def test_systemd_resolved_and_a_peerd_share_the_port(lab, resolved_is_first):
    alice = lab.daemon("alice", start=not resolved_is_first)
    resolved = Resolved(alice.host)
    if resolved_is_first:
        alice.start()
    bob = lab.daemon("bob")

    wait_until(
        lambda: all((a.peer(b) or {}).get("nearby") for a, b in [(alice, bob), (bob, alice)]), "both hear"
    )
    wait_until(lambda: bob.host.link.ipv4 in resolved.lookup(f"{bob.id}.local"), "it resolves bob's name")
    with Capture(bob.host.link) as capture:
        query = mdns.query("alice.local", mdns.A)
        wait_until(
            lambda: mdns.multicast(bob.host, query) or answers_for("alice.local", capture), "it answers"
        )
    assert alice.warnings() == {}


def answers_for(name, capture):
    return [
        each for each in capture.packets("udp") if each.payload[2] & 0x80 and mdns.name(name) in each.payload
    ]


@pytest.mark.parametrize("where", ["another host", "same host"])
def test_zeroconf_finds_resolves_and_loses_a_peerd(lab, where):
    alice = lab.daemon("alice", info="room=lab")
    zeroconf = zeroconf_on(lab, alice.host if where == "same host" else lab.host())
    instance, changes = f"{alice.id}.{SERVICE}", []
    ServiceBrowser(
        zeroconf, SERVICE, [lambda name, state_change, **_: changes.append((name, state_change.name))]
    )

    wait_until(lambda: (instance, "Added") in changes, "zeroconf finds alice")
    info = zeroconf.get_service_info(SERVICE, instance, 10_000)
    assert info.port == alice.port
    assert {alice.host.link.ipv4, alice.host.link.ipv6} & set(info.parsed_addresses())
    assert info.properties.pop(b"_r")
    assert info.properties == {b"_v": b"1", b"_n": b"alice", b"room": b"lab"}

    alice.stop()
    wait_until(lambda: (instance, "Removed") in changes, "zeroconf hears the goodbye")


def test_a_peerd_resolves_what_zeroconf_publishes(lab):
    host, id = lab.host(), "z" * 51 + "a"
    properties = {"_v": "1", "_n": "python", "room": "lab"}
    zeroconf_on(lab, host).register_service(
        ServiceInfo(
            SERVICE, f"{id}.{SERVICE}", 4000, 0, 0, properties, "py.local.", parsed_addresses=[host.link.ipv4]
        ),
        cooperating_responders=True,
    )
    alice = lab.daemon("alice", auto_connect="no")

    [peer] = wait_until(alice.peers, "alice finds it")
    assert (peer["id"], peer["name"], peer["info"]) == (id, "python", {"room": "lab"})
    assert peer["addresses"] == [f"{host.link.ipv4}:4000"]
