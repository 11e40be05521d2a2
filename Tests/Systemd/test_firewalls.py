"""The ufw and firewalld profiles, in the real firewalls."""

import pytest

FIREWALLS = {
    "ufw": ("ufw --force enable", "ufw allow peerd"),
    "firewalld": ("systemctl start firewalld && firewall-cmd --reload", "firewall-cmd --add-service=peerd"),
}


@pytest.mark.parametrize("firewall", FIREWALLS)
def test_the_profile_lets_peers_in(lab, alice, firewall):
    turn_on, allow = FIREWALLS[firewall]
    # Otherwise she would dial out, which no firewall here stops.
    alice.write("/etc/peerd/peerd.conf", "AutoConnect=no")
    alice.systemctl("restart", "peerd")
    alice.run("sh", "-c", turn_on)
    blocked = lab.daemon("blocked")
    assert blocked.peerctl("connect", alice.host.link.ipv4, "--timeout=2", status=None).status in [1, 5]

    alice.run("sh", "-c", allow)

    lab.daemon("bob").peerctl("send", "alice", "hello")
    assert alice.bodies() == ["hello"]
