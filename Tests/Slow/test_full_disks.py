"""Inboxes that have filled a disk of over 100 MB."""

import pytest

from harness import wait_until
from harness.disks import fill_disk, fill_inbox
from harness.file_systems import Drive
from harness.messaging import MIB, befriend


@pytest.mark.parametrize("shared", [False, True], ids=["alone", "shared"])
@pytest.mark.parametrize("size", [1000, 4 * MIB])
@pytest.mark.parametrize(("kind", "options"), [("ext4", None), ("tmpfs", "size=100m")])
def test_lowering_the_inboxs_size_recovers(lab, kind, options, size, shared):
    alice, bob = lab.daemon("alice"), lab.daemon("bob", start=False)
    drive = Drive(lab, bob.host, kind, options)
    bob.start(state_directory=drive.path / "state")
    befriend(alice, bob)
    count = fill_inbox(alice, bob, size)
    assert "disk_full" in bob.findings()
    if shared:
        fill_disk(bob.host, drive.path)

    bob.restart(inbox_size="10M")

    wait_until(lambda: bob.status()["inbox"]["bytes"] <= 10 * MIB, "the inbox shrinks", 60)
    alice.send(bob, "fits again".ljust(size))
    assert bob.status()["inbox"]["last_seq"] == count + 1
    assert "disk_full" not in bob.findings()
