"""Shares: at each limit that a test can reach, far past it, and at ten times the usual load."""

import os

import pytest
from caps import sparse

from harness import wait_until
from harness.messaging import MIB
from harness.shares import noise, publish_file, room_taken, slides, tree, versions
from harness.trees import write
from harness.usage import cpu_seconds

GIB = 1 << 30


def shares(daemon):
    found, page = [], {"more": True, "next": None}
    while page["more"]:
        page = daemon.call("share.list", after=page["next"])
        found += page["shares"]
    return found


def copy_of(control, name):
    control.call("share.open", name=name)
    entries = control.call("share.entries")["entries"]
    assert control.call("share.entries")["entries"] == []
    control.call("share.confirm")
    return entries


def test_a_machine_may_publish_or_mirror_256_shares(capped, lab):
    office, kiosk = capped.keyed("office"), capped.keyed("kiosk")
    publisher, mirror = office.control(), kiosk.control()
    file = lab.directory / "source/file"
    for number in range(256):
        publish_file(publisher, f"share{number}", write(file, noise(1000 + number)))
    wait_until(lambda: len(shares(kiosk)) == 256, "the kiosk hears of them")
    for number in range(256):
        assert copy_of(mirror, f"share{number}")[0]["size"] == 1000 + number

    for number in range(256, 2560):
        error = publisher.refusal("share.begin", name=f"share{number}")
        assert error.name == "no_space" and "256 shares" in error.message
    capped.restart(office)
    assert len(shares(office)) == 256
    capped.peerctl(office, "unshare", "share0")
    capped.peerctl(office, "share", "another", file.parent)


def test_a_share_that_is_published_100_times_keeps_only_its_last_versions(capped, lab):
    office, kiosk = capped.keyed("office"), capped.keyed("kiosk")
    source, copy = lab.directory / "source", lab.directory / "copy"
    for version in range(1, 101):
        office.peerctl("share", "slides", slides(source, version, size=50_000))
        if version == 1:
            kiosk.spawn_peerctl("mirror", "slides", copy, "--follow")

    capped.peerctl(office, "share", "slides", source, "--wait", "--all")

    assert tree(copy) == tree(source) and len(versions(kiosk)) == 1
    for daemon in [office, kiosk]:
        wait_until(lambda: room_taken(daemon.state) < 16 * MIB, "the old versions are freed")


@pytest.mark.parametrize(
    ("count", "size"), [(1, 8192 * GIB), (200, 100 * GIB)], ids=["a file of 8 TiB", "20 TiB in all"]
)
def test_a_folder_that_is_far_too_large_is_refused_unread(capped, lab, count, size):
    office = capped.daemon("office")
    source = slides(lab.directory / "source", 1)
    capped.peerctl(office, "share", "slides", source)
    before = versions(office)
    for number in range(count):
        sparse(source / f"huge{number}", size)

    assert capped.refused(office, "share", "slides", source)[0] == "too_large"
    assert versions(office) == before


def test_the_daemon_stops_cleanly_while_it_reads_a_huge_file(capped, lab):
    office = capped.daemon("office")
    file = sparse(lab.directory / "source/huge", 100 * GIB)
    for _ in range(100):
        before = cpu_seconds(office.process)
        office.spawn_peerctl("share", "huge", file.parent)
        wait_until(lambda: cpu_seconds(office.process) > before + 0.03, "it is reading")
        capped.restart(office)


def test_a_path_may_have_128_levels(capped, lab):
    office = capped.daemon("office")
    source, copy = lab.directory / "source", lab.directory / "copy"
    deepest = write(source.joinpath(*["d"] * 127, "file"))
    capped.peerctl(office, "share", "deep", source)

    write(deepest.parent.joinpath(*["d"] * 600, "file"))
    name, message = capped.refused(office, "share", "deep", source)

    assert name == "too_large" and "128 deep" in message
    capped.peerctl(office, "mirror", "deep", copy)
    assert (copy / deepest.relative_to(source)).read_bytes() == deepest.read_bytes()


def test_a_share_may_have_a_million_files(capped, lab):
    office = capped.daemon("office")
    source = lab.directory / "source"
    for outer in range(1000):
        folder = os.fspath(write(source / str(outer) / "0", b"").parent)
        # Links to one file cost the least memory.
        for inner in range(1, 1000):
            os.link(f"{folder}/0", f"{folder}/{inner}")
    extra = write(source / "extra")

    name, message = capped.refused(office, "share", "many", source, timeout=60, holding=160_000_000)
    assert name == "too_large" and "1000000 files" in message
    extra.unlink()
    capped.peerctl(office, "share", "many", source, timeout=240, holding=160_000_000)

    assert [each["files"] for each in shares(office)] == [1_000_000]
