"""Interface= bounds discovery, listening and dialling.

near --- eth0 [hub] eth1 --- far
"""

import pytest

from harness import wait_until
from harness.capture import Capture


@pytest.fixture
def hub(lab):
    """Not started yet."""
    hub = lab.daemon("hub", start=False)
    lab.add_lan().plug(hub.host)
    return hub


@pytest.fixture
def near(lab):
    return lab.daemon("near")


@pytest.fixture
def far(lab, hub):
    host = lab.host(plugged=False)
    hub.host.links[1].lan.plug(host)
    return lab.daemon("far", host)


@pytest.mark.parametrize(
    ("patterns", "used"),
    [(["eth0"], {"eth0"}), (["e*", "!eth1"], {"eth0"}), (["!eth1"], {"lo", "eth0"})],
    ids=["name", "glob", "exclusion"],
)
def test_discovery_stays_on_the_chosen_interfaces(hub, near, far, patterns, used):
    with Capture(far.host.link) as capture:
        hub.start(interface=patterns)
        hub.wait_connected(near)

    assert set(hub.status()["interfaces"]) == used
    assert hub.id.encode() not in b"".join(capture.frames)
    assert [peer["id"] for peer in hub.peers()] == [near.id]
    assert far.peers() == []


def test_no_link_is_accepted_on_another_interface(hub, near, far):
    hub.start(interface="eth0")
    allowed, other = hub.host.links
    # Linux answers for any of its addresses on any interface.
    far.host.ip(f"route add {allowed.ipv4} via {other.ipv4}")

    for address in [other.ipv4, f"[{other.ipv6}%eth0]:21421", allowed.ipv4]:
        far.peerctl("connect", address, status=1)
    near.peerctl("connect", allowed.ipv4)
    assert hub.peer(far) is None


def test_no_link_is_dialled_on_another_interface(hub, near, far):
    link = far.host.link
    with Capture(link) as capture:
        hub.start(interface="eth0", peer=link.ipv4)
        for address in [link.ipv4, f"[{link.ipv6}%eth1]:21421", far.call("daemon.ticket")["ticket"]]:
            assert "Interface=" in hub.peerctl("connect", address, status=1).err
        hub.peerctl("connect", near.host.link.ipv4)

    assert capture.packets("tcp") == []


def test_a_reload_moves_it_to_another_interface(lab, hub, near, far):
    config = lab.directory / "peerd.conf"
    config.write_text("Interface=eth0\n")
    hub.start(config=config)
    hub.wait_connected(near)

    config.write_text("Interface=eth1\n")
    hub.reload()
    hub.wait_connected(far)
    wait_until(lambda: not hub.is_connected(near), "the link on eth0 is closed")
    assert hub.status()["interfaces"] == ["eth1"]


def test_an_interface_that_cannot_multicast_still_carries_links(hub, far):
    hub.host.ip("link set eth1 multicast off")
    hub.start()

    assert set(hub.status()["interfaces"]) == {"lo", "eth0"}
    hub.peerctl("connect", far.host.link.ipv4)
    hub.send(far, "as over WireGuard")
