"""Small frames also go as datagrams when the link is in trouble, and only then."""

import json
import re

import pytest

from harness import wait_until
from harness.bad_link import BadLink
from harness.messaging import befriend, numbered, numbers, send_all
from harness.streams import listening

NO_TCP = "meta l4proto tcp drop"
DATAGRAMS = "udp dport 21421"


@pytest.fixture
def alice(lab):
    return lab.daemon("alice", link_timeout="60s")


@pytest.fixture
def bob(lab, alice):
    bob = lab.daemon("bob", link_timeout="60s")
    befriend(alice, bob)
    return bob


def counted(host):
    """How many packets the firewall's one counter has seen."""
    return int(re.search(r"counter packets (\d+)", host.run("nft", "list", "ruleset").out)[1])


def on_edge(lab):
    hosts = [lab.host(name, plugged=False) for name in ["alice", "bob"]]
    link = BadLink(lab, *hosts, "edge", warm_up=True)
    alice, bob = (lab.daemon(host.name, host=host) for host in hosts)
    befriend(alice, bob)
    return alice, bob, link


def test_everything_small_passes_a_link_that_has_stalled(alice, bob):
    reader = bob.subscribe(types=["message"])
    bob.spawn_peerctl("respond", "echo", "--", "cat").wait_for_output("peerctl: ")
    listening(bob, "listen", "echo", "--", "cat")
    connections = alice.host.tcp_connections()
    bob.host.firewall(incoming=NO_TCP)

    alice.send(bob, "stored")
    alice.send(bob, "live", delivery="live")
    assert alice.peerctl("request", "bob", "echo", "asked").out.strip() == "asked"
    assert alice.peerctl("stream", "bob", "echo", input="typed").out == "typed"
    alice.peerctl("ping", "bob")

    bob.host.firewall()
    alice.send(bob, "x" * 100_000)
    assert [event["body"][:6] for event in reader.events_so_far("message")] == ["stored", "live", "xxxxxx"]
    assert alice.host.tcp_connections() == connections


def test_a_clean_idle_link_sends_no_copy(alice, bob):
    bob.host.firewall(incoming=f"{DATAGRAMS} counter")
    control = alice.control()
    for body in numbered(200):
        control.call("message.send", to=bob.id, body=body)
    alice.peerctl("ping", "bob")
    assert counted(bob.host) == 0


@pytest.mark.parametrize("blocked", [[], ["alice"], ["bob"], ["alice", "bob"]], ids=str)
def test_messages_keep_their_order_on_a_lossy_link_whichever_way_udp_is_blocked(lab, blocked):
    alice, bob, link = on_edge(lab)
    for daemon in alice, bob:
        if daemon.name in blocked:
            daemon.host.firewall(incoming=f"{DATAGRAMS} drop")
    link.start_faults()

    for start in range(0, 40, 5):
        send_all(alice, bob, numbered(40, 100)[start : start + 5])

    assert numbers(bob.inbox()) == list(range(40))


def test_ping_and_the_metrics_show_a_links_loss(lab):
    alice, bob, link = on_edge(lab)
    assert "loss" not in alice.peerctl("ping", "bob").out
    link.start_faults()
    pings = alice.control()

    def loss():
        for id in [pings.submit("peer.ping", peer=bob.id, timeout=20) for _ in range(5)]:
            reply = pings.result(id)
        return reply["loss"]

    wait_until(lambda: 0.08 < loss() < 0.4, "the loss shows")
    assert re.search(r"\d+% loss", alice.peerctl("ping", "bob").out)
    assert json.loads(alice.peerctl("ping", "bob", "--json").out)["rtt"] >= 0.04
    [ratio] = re.findall(r'peerd_peer_loss_ratio\{.*name="bob"\} (\S+)', alice.peerctl("metrics").out)
    assert 0 < float(ratio) < 1


def test_doctor_names_a_link_that_keeps_dropping(alice, bob):
    for drops in range(4):
        assert "unstable_link" not in alice.findings()
        alice.host.reset_tcp_connections()
        alice.send(bob, str(drops))

    assert "bob" in alice.findings()["unstable_link"]["cause"]
    assert re.search(r'peerd_peer_links_lost_total\{.*name="bob"\} 4', alice.peerctl("metrics").out)


@pytest.mark.parametrize(
    ("setting", "used"), [(None, "bbr"), ("reno", "reno"), ("system", "cubic"), ("unheard_of", "cubic")]
)
def test_both_ends_of_a_link_ask_for_the_congestion_control(lab, setting, used):
    hosts = [lab.host(name, plugged=False) for name in ["alice", "bob"]]
    with open("/proc/sys/net/ipv4/tcp_allowed_congestion_control") as allowed:
        if used == "bbr" and "bbr" not in allowed.read():
            pytest.skip("this kernel has not loaded BBR")
    BadLink(lab, *hosts)
    settings = {"congestion_control": setting} if setting else {}
    alice, bob = (lab.daemon(host.name, host=host, **settings) for host in hosts)
    befriend(alice, bob)

    for host in hosts:
        assert used in host.run("ss", "-Htni", "state", "established").out.split()
    assert ("congestion_control" in alice.findings()) == (setting == "unheard_of")
