"""A daemon that has been alone for long enough to have backed off."""

from harness import Lab, stays_true, wait_until


def test_an_interface_that_comes_a_minute_late_finds_peers_within_a_second():
    with Lab() as lab:
        alice, late = lab.daemon("alice"), lab.daemon("late", lab.host(plugged=False))
        stays_true(lambda: alice.peers() == late.peers() == [], "each is alone", 60)

        lab.lan.plug(late.host, ipv4=False, ipv6=False)
        late.host.ip("address add 192.0.2.200/24 dev eth0")

        wait_until(lambda: late.peer(alice) and alice.peer(late), "they find each other", timeout=1)
        late.send(alice, "here at last")
        wait_until(lambda: late.warnings() == {}, "the warning about interfaces ends")
