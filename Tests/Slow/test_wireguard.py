"""Two sites joined by WireGuard, set up as the manual says.

office ── gateway ══ the internet ══ gateway ── lobby, gate
192.0.2.0/24                              198.51.100.0/24
"""

import pytest

from harness import sandbox, wait_until
from harness.fleets import token, wait_members
from harness.messaging import numbered, send_all
from harness.pages import blocks, section
from harness.shares import noise, slides, tree, versions
from harness.transfers import partials
from harness.trees import write
from harness.values import put, wait_known

PAGE = ("docs/guides/networks.md", "Join sites over WireGuard")


class Gateway:
    def __init__(self, lab, lan, internet):
        self.host = lab.host("gateway", plugged=False)
        self.inside, self.outside = lan.plug(self.host, ipv6=False), internet.plug(self.host, ipv6=False)
        self.host.sysctl("net.ipv4.ip_forward", 1)
        self.key = write(self.host.directory / "key", self.host.run("wg", "genkey").raw, mode=0o600)
        self.public_key = self.host.run("wg", "pubkey", input=self.key.read_bytes()).out.strip()

    def start(self, far):
        self.tunnel = self.host.spawn("wireguard-go", "--foreground", "wg0")
        wait_until(self.host.path("/run/wireguard/wg0.sock").exists, "wireguard-go starts")
        subnet = f"{far.inside.lan.subnet}.0/24"
        self.host.run(
            *["wg", "set", "wg0", "listen-port", 51820, "private-key", self.key, "peer", far.public_key],
            *["endpoint", f"{far.outside.ipv4}:51820", "allowed-ips", subnet],
        )
        self.host.ip("link set wg0 up", f"route add {subnet} dev wg0 src {self.inside.ipv4}")
        assert "mtu 1420" in self.host.run("ip", "link", "show", "wg0").out

    def stop(self):
        self.tunnel.popen.terminate()
        self.tunnel.finish()

    def add_host(self, lab, name):
        host = lab.host(name, plugged=False)
        self.inside.lan.plug(host)
        host.ip(f"route add default via {self.inside.ipv4}")
        return host


@pytest.mark.parametrize("icmp", ["passes", "is dropped"])
@pytest.mark.parametrize("office_is", ["behind its gateway", "the gateway"])
def test_a_fleet_spans_two_sites_and_survives_the_tunnels_restart(lab, office_is, icmp):
    far_lan, internet = lab.add_lan(), lab.add_lan()
    near = Gateway(lab, lab.lan, internet) if office_is == "the gateway" else None
    office_host = near.host if near else lab.host("office")
    near = near or Gateway(lab, lab.lan, internet)
    far = Gateway(lab, far_lan, internet)
    if office_host is not near.host:
        office_host.ip(f"route add default via {near.inside.ipv4}")
    for gateway, other in [(near, far), (far, near)]:
        gateway.start(other)
        if icmp == "is dropped":
            gateway.host.firewall(outgoing="meta l4proto icmp drop")
    [recipe] = blocks(section((sandbox.PROJECT / PAGE[0]).read_text(), PAGE[1]), "ini")
    config = write(lab.directory / "sites.conf", recipe.encode())
    office = lab.daemon("office", office_host, config=config)
    office.call("fleet.create", name="shops")
    office.call("fleet.rules", rules="Allow=role:admin all *\nAllow=member all *\n")
    lobby, gate = (lab.daemon(name, far.add_host(lab, name), config=config) for name in ["lobby", "gate"])
    for kiosk in [lobby, gate]:
        kiosk.peerctl("fleet", "join", token(office, "kiosk"), timeout=60)
    wait_members(office, lobby, gate)
    wait_members(lobby, gate)
    events = lobby.subscribe(types="message")

    def exchange(version):
        for sender, recipient in [(office, lobby), (gate, office)]:
            send_all(sender, recipient, numbered(50, 3000), timeout=60)
        office.send(lobby, "x" * 1100, delivery="unreliable")
        events.next_event("message", delivery="unreliable")
        put(office, "config", f"{version}" * 5000)
        wait_known(gate, {("office", "config"): f"{version}" * 5000}, keys="config")
        source = slides(lab.directory / "slides", version, size=200_000)
        office.peerctl("share", "slides", source)
        for kiosk in [lobby, gate]:
            wait_until(lambda: versions(kiosk) == [version], "it is known")
            kiosk.peerctl("mirror", "slides", "slides", timeout=60)
            assert tree(kiosk.host.directory / "slides") == tree(source)

    exchange(1)
    assert ("mtu_black_hole" in gate.findings()) == (icmp == "is dropped" and office_is != "the gateway")

    # The tunnel goes down while a file is on its way, and for longer than a link lasts.
    far.host.slow_down("8mbit")
    file = write(lab.directory / "film", noise(8 << 20))
    sending = office.spawn_peerctl("send-file", "lobby", file, "--timeout=120")
    wait_until(lambda: any(each.stat().st_size for each in partials(lobby)), "it has begun")
    near.stop()
    far.stop()
    waiting = gate.spawn_peerctl("send", "office", "meanwhile", "--timeout=120")
    wait_until(lambda: not office.is_connected(lobby), "the office notices", 60)
    far.host.speed_up()
    near.start(far)
    far.start(near)

    sending.finish(timeout=120)
    waiting.finish(timeout=120)
    exchange(2)
    assert [path.read_bytes() for path in lobby.state.glob("received/*/film")] == [file.read_bytes()]
    numbers = [body.encode() for body in numbered(50, 3000)]
    assert office.bodies() == [*numbers, b"meanwhile", *numbers]
    assert lobby.bodies() == [*numbers, b"film", *numbers]
