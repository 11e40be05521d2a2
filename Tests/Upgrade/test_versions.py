"""What today's programs say of a released one, and how they talk to it without AES instructions."""

from mixed_lab import RELEASED

from harness import wait_until
from harness.messaging import NO_AES, befriend


def test_a_released_peer_is_listed_with_its_version(lab):
    lab.released["old"] = RELEASED
    old, new = lab.daemon("old"), lab.daemon("new")
    befriend(old, new)

    assert new.peer(old)["version"] == old.status()["version"] != new.status()["version"]


def test_status_says_that_the_daemon_is_older_until_it_is_restarted(lab):
    lab.released["alice"] = ("peerd",)
    alice = lab.daemon("alice")
    assert f"the running daemon is version {alice.status()['version']}, but" in alice.peerctl("status").out

    alice.stop()
    lab.upgrade(alice.host)
    alice.start()

    assert "Warning" not in alice.peerctl("status").out


def test_datagrams_reach_a_released_peer_on_a_link_with_chacha20(lab):
    lab.released["old"] = RELEASED
    old, new = (
        lab.daemon("old", link_timeout="60s"),
        lab.daemon("new", start=False, link_timeout="60s", log_level="debug"),
    )
    new.options = {"env": NO_AES}
    new.start()
    befriend(old, new)
    events = old.subscribe(types="message")

    old.host.firewall("meta l4proto tcp drop")

    wait_until(
        lambda: new.send(old, "x", delivery="unreliable") and events.events_so_far("message"), "one arrives"
    )
    assert "uses TLS_CHACHA20_POLY1305_SHA256" in new.process.err
    old.host.firewall()
