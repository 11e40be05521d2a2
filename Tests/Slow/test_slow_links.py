"""A link so slow that one frame takes longer than a ping may."""

from harness import Lab
from harness.mesh import metric
from harness.messaging import KIB, befriend


def test_a_link_of_16_kilobits_is_kept_while_bytes_flow():
    with Lab() as lab:
        alice, bob = lab.daemon("alice"), lab.daemon("bob")
        befriend(alice, bob)
        alice.send(bob, "the links have settled")
        links = metric(alice, "links_total")
        alice.host.slow_down("16kbit", burst="2k", latency="2s")

        alice.peerctl("send", "--timeout", "400", "bob", "-", input="x" * 300 * KIB, timeout=410)

        assert len(bob.bodies()[1]) == 300 * KIB
        assert metric(alice, "links_total") == links
