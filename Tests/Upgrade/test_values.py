"""A released daemon in a mesh that uses values and publishing."""

from mixed_lab import RELEASED

from harness.values import hold, keyed, publish, put, round_trip, wait_known


def test_a_released_peer_is_left_out_and_doctor_says_so(lab):
    lab.released["old"] = RELEASED
    new, other, old = keyed(lab, "new", "other", "old")
    lab.assert_version(old)
    for daemon in [other, old]:
        daemon.subscribe(types="message")
    round_trip(new, other, old)

    put(new, "config", "1")
    hold(new, "alive", "yes")

    wait_known(other, {("new", "config"): "1", ("new", "alive"): "yes"})
    assert publish(new, "news") == ["other"]
    assert new.findings()["old_release"]["cause"].startswith("old ")
    new.send(old, "still reached by name")
    assert old.warnings() == {}
