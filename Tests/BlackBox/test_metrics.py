"""peerctl metrics, as Prometheus's own parser reads it."""

import re

from prometheus_client.parser import text_string_to_metric_families

from harness import wait_until
from harness.sandbox import PROJECT


def families(daemon):
    return list(text_string_to_metric_families(daemon.peerctl("metrics").out))


def samples(daemon):
    return [sample for family in families(daemon) for sample in family.samples]


def value(daemon, metric, /, **labels):
    [found] = [each for each in samples(daemon) if (each.name, each.labels) == (f"peerd_{metric}", labels)]
    return found.value


def test_each_metric_is_typed_explained_and_documented(alice, bob):
    alice.call("peer.ping", peer=bob.id)
    for family in families(alice):
        assert family.type in ["counter", "gauge"] and family.documentation and family.samples

    documented = re.findall(r"^- `(peerd_\w+)`", (PROJECT / "docs/reference/metrics.md").read_text(), re.M)
    assert {sample.name for sample in samples(alice)} == set(documented)
    assert alice.peerctl("metrics", "--json").json["text"].startswith("# HELP peerd_")


def test_the_figures_follow_what_happens(lab, alice, bob):
    for _ in range(3):
        alice.send(bob, "x" * 10_000)
    assert value(alice, "messages_sent_total", status="delivered") == 3
    assert value(bob, "messages_received_total") == 3
    assert value(alice, "link_sent_bytes_total") > 30_000 > value(alice, "link_received_bytes_total")
    assert value(bob, "inbox_bytes") == bob.status()["inbox"]["bytes"] >= 30_000
    assert value(alice, "peers", state="connected") == 1

    bob.stop()
    wait_until(lambda: value(alice, "peers", state="connected") == 0, "bob is no longer counted")
    assert value(alice, "warnings", name="port_taken") == 0
    assert value(lab.daemon("second", alice.host), "warnings", name="port_taken") == 1


def test_names_cannot_break_out_of_a_label(lab):
    names = ['a"} 1 # {b="', "back\\slash\\n\\", "é, 中 ", "twin", "twin"]
    first, *others = daemons = [lab.daemon(name) for name in names]
    for daemon in others:
        first.wait_connected(daemon)
        first.call("peer.ping", peer=daemon.id)

    labels = [sample.labels for sample in samples(first) if sample.labels.keys() & {"id", "peer"}]
    assert {each.get("id") or each["peer"]: each["name"] for each in labels} == {
        daemon.id: daemon.name for daemon in daemons
    }
