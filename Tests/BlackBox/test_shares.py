"""Shares: what a mirror gets, from whom, and at what cost."""

import os
import shutil

import pytest

from harness import wait_until
from harness.fleets import enrolled, founded, set_rules
from harness.messaging import KIB, MIB, befriend, switch_off
from harness.shares import mirrors, noise, received_bytes, room_taken, slides, tree, versions
from harness.tracer import Tracer
from harness.trees import ODD_NAMES, named, write
from harness.values import counted, keyed


@pytest.fixture
def pair(lab):
    return keyed(lab, "office", "kiosk")


@pytest.fixture
def source(lab):
    return lab.directory / "source"


@pytest.fixture
def copy(lab):
    return lab.directory / "srv/copy"


def update(office, kiosk, source, copy, *options):
    """Publishes and mirrors, and returns how many bytes the kiosk received."""
    before = received_bytes(kiosk)
    version = office.peerctl("share", "slides", source, "--json", *options).json["share"]["version"]
    wait_until(lambda: versions(kiosk) == [version], "the kiosk knows of it")
    kiosk.peerctl("mirror", "slides", copy)
    assert tree(copy) == tree(source)
    return received_bytes(kiosk) - before


def test_a_mirror_has_all_that_the_folder_has(pair, source, copy):
    office, kiosk = pair
    for name in ODD_NAMES:
        write(named(source / "odd", name), name)
    write(source / "empty", b"")
    write(source / "bin/run", b"#!/bin/sh\n", mode=0o755)
    write(source / "old", time_ns=-1_500_000_000)
    for name in ["large", "twin"]:
        write(source / name, noise(5 * MIB))
    (source / "hard").hardlink_to(source / "old")
    (source / "bare").mkdir()
    (source / "bin/up").symlink_to("../odd")
    (source / "broken").symlink_to("nowhere")
    with (source / "sparse").open("wb") as file:
        file.seek(64 * MIB)
        file.write(b"end")

    # The large file once, and one block of zeros.
    assert update(office, kiosk, source, copy) < 5.6 * MIB

    assert (copy / "sparse").stat().st_blocks * 512 < 64 * KIB
    assert room_taken(kiosk.state / "shares") < 6 * MIB
    assert "is already version 1 of slides: 14 files" in kiosk.peerctl("mirror", "slides", copy).out
    assert office.peerctl("share", "slides", source).out.startswith("nothing has changed since version 1")
    wait_until(lambda: mirrors(office, "slides") == {"kiosk": 1}, "the office knows what the kiosk has")


def test_only_what_has_changed_is_read_sent_and_written(pair, source, copy):
    office, kiosk = pair
    large = write(source / "videos/large", noise(30 * MIB))
    slides(source, 1, count=100, size=20 * KIB)
    update(office, kiosk, source, copy)
    inode = (copy / "deck1/1").stat().st_ino

    large.write_bytes(noise(1000, seed=1) + large.read_bytes())
    reads = Tracer(office.host, office.process.pid, "pread64")
    assert update(office, kiosk, source, copy) < 0.02 * 30 * MIB
    assert "videos/large" in reads.log and "source/deck" not in reads.log
    (source / "videos").rename(source / "films")
    (source / "deck1").rename(source / "moved")
    assert update(office, kiosk, source, copy) < 0.001 * 30 * MIB
    assert (copy / "moved/1").stat().st_ino == inode

    status = (source / "deck0/0").stat()
    write(source / "deck0/0", b"?" * status.st_size, time_ns=status.st_mtime_ns)
    assert not office.peerctl("share", "slides", source, "--json").json["new"]
    update(office, kiosk, source, copy, "--check-all")


def test_kiosks_that_were_off_or_are_new_get_the_newest_from_another(lab, source, copy):
    office, kiosk, other = keyed(lab, "office", "kiosk", "other")
    show = ["sh", "-c", 'echo "$PEERD_SHARE $PEERD_VERSION $PEERD_NAME $(head -1 "$PEERD_FILE/deck0/0")" >&2']
    following = kiosk.spawn_peerctl("mirror", "slides", copy, "--follow", "--", *show)
    other.spawn_peerctl("mirror", "slides", lab.directory / "other", "--follow")
    office.peerctl("share", "slides", slides(source, 1, size=100 * KIB), "--wait", "--all")
    following.wait_for_output("slides 1 office 1")
    kiosk.stop()
    for version in [2, 3, 4]:
        office.peerctl("share", "slides", slides(source, version, size=100 * KIB), "--wait", "--to=other")
    rows = [line.split()[:6] for line in office.peerctl("shares", "slides").out.splitlines()]
    assert [row[1:2] + row[3:] for row in rows[1:]] == [
        ["office", "publisher", "4", "20"],
        ["kiosk", "behind,", "away", "1"],
        ["other", "current", "4", "-"],
    ]
    assert (
        "kiosk"
        in office.peerctl("share", "slides", source, "--wait", "--to=kiosk", "--timeout=100ms", status=5).err
    )
    office.stop()

    kiosk.start()
    [new] = keyed(lab, "new")
    new.spawn_peerctl("mirror", "slides", lab.directory / "new", "--follow")

    following.wait_for_output("slides 4 office 4")
    wait_until(lambda: mirrors(other, "slides") == {"kiosk": 4, "new": 4, "other": 4}, "all have it")
    assert tree(copy) == tree(lab.directory / "new") == tree(source)
    assert received_bytes(kiosk) < 1.2 * 20 * 100 * KIB
    assert [line.split()[1] for line in following.err.splitlines() if line.startswith("slides")] == ["1", "4"]


def test_a_cut_at_half_way_costs_little(pair, source, copy):
    office, kiosk = pair
    size = 24 * MIB
    write(source / "large", noise(size))
    office.peerctl("share", "slides", source)
    office.host.slow_down("100mbit")
    following = kiosk.spawn_peerctl("mirror", "slides", copy, "--follow")
    wait_until(lambda: received_bytes(kiosk) > size / 2, "half has come")

    kiosk.kill()
    kiosk.start()

    following.wait_for_output("is now version 1")
    assert tree(copy) == tree(source)
    assert counted(office, "link_sent_bytes") < 1.05 * size


def test_slow_mirrors_do_not_keep_a_fast_one_idle(lab, source, copy):
    office, fast, *slow = keyed(lab, "office", "fast", "slow1", "slow2", "slow3", "slow4")
    size = 24 * MIB
    write(source / "large", noise(size))
    for number, mirror in enumerate([fast, *slow]):
        update(office, mirror, source, lab.directory / f"mirror{number}")
    office.stop()
    for mirror in slow:
        mirror.host.slow_down("2mbit")
    [kiosk] = keyed(lab, "kiosk")
    wait_until(lambda: all(map(kiosk.is_connected, [fast, *slow])), "the kiosk has met them all")
    before = counted(fast, "link_sent_bytes")

    kiosk.peerctl("mirror", "slides", copy)

    assert tree(copy) == tree(source)
    assert counted(fast, "link_sent_bytes") - before > 0.8 * size


def test_old_versions_are_freed_and_unshare_frees_the_rest(pair, source, copy):
    office, kiosk = pair
    folders = [office.state / "shares", kiosk.state / "shares", copy.parent]
    kiosk.spawn_peerctl("mirror", "slides", copy, "--follow")

    def publish(version):
        office.peerctl("share", "slides", slides(source, version, count=6), "--wait", "--to=kiosk")

    def is_swept():
        return all(len(list(folder.glob("*/*.table"))) == 1 for folder in folders[:2])

    def sizes():
        wait_until(is_swept, "the last version has been freed")
        return [room_taken(folder) for folder in folders]

    for version in [1, 2]:
        publish(version)
    after_two = sizes()
    for version in range(3, 101):
        publish(version)
    assert all(now <= then for now, then in zip(sizes(), after_two, strict=True))

    office.peerctl("unshare", "slides")

    wait_until(lambda: not any(os.listdir(folder) for folder in folders[:2]), "both stores are empty")
    assert tree(copy) == tree(source)
    assert kiosk.peerctl("shares", "--json").json == {"shares": []}
    office.peerctl("unshare", "slides", status=1)


def test_a_damaged_store_is_fetched_again(pair, source, copy, lab):
    office, kiosk = pair
    write(source / "file", noise(MIB))
    update(office, kiosk, source, copy)
    [stored] = (path for path in kiosk.state.glob("shares/*/contents/*") if path.stat().st_size == MIB)
    with stored.open("r+b") as file:
        file.write(b"rot")

    kiosk.peerctl("mirror", "slides", lab.directory / "second")

    assert tree(lab.directory / "second") == tree(source)


def test_a_wrong_block_is_fetched_elsewhere_or_named(lab, source, copy):
    office, rotten, kiosk = keyed(lab, "office", "rotten", "kiosk")
    write(source / "file", noise(MIB))
    update(office, rotten, source, lab.directory / "rotten")
    [stored] = (path for path in rotten.state.glob("shares/*/contents/*") if path.stat().st_size == MIB)
    stored.write_bytes(noise(MIB, seed=1))
    wait_until(lambda: versions(kiosk) == [1], "the kiosk knows of it")
    office.stop()

    assert "rotten" in kiosk.peerctl("mirror", "slides", copy, "--timeout=1", status=5).err
    assert not copy.exists()
    office.start()
    kiosk.peerctl("mirror", "slides", copy)
    assert tree(copy) == tree(source)


def test_rules_say_who_may_publish_and_who_may_read(lab, source, copy):
    office = founded(lab)
    one, other = enrolled(lab, office, "one", "other")
    set_rules(office, "Allow=member read public/*\nAllow=member set * at admin\n", one, other)
    for name in ["secret", "public/slides"]:
        office.peerctl("share", name, slides(source, 1))
    one.peerctl("share", "public/slides", slides(lab.directory / "forged", 2))

    other.peerctl("mirror", "public/slides", copy)

    assert tree(copy) == tree(source)
    assert [(each["name"], each["peer_name"]) for each in other.call("share.list")["shares"]] == [
        ("public/slides", "office")
    ]
    assert (
        "no share"
        in other.peerctl("mirror", "secret", lab.directory / "secret", "--timeout=300ms", status=1).err
    )
    one.peerctl("mirror", "public/slides", lab.directory / "chosen", "--from=office")
    assert tree(lab.directory / "chosen") == tree(source)


def test_guests_get_nothing_and_trust_by_id_passes_nothing_on(lab, alice, bob, source, copy):
    alice.peerctl("share", "slides", slides(source, 1))
    bob.peerctl("mirror", "slides", copy, "--timeout=300ms", status=1)
    carol = lab.daemon("carol")
    for pair in [(alice, bob), (alice, carol), (bob, carol)]:
        befriend(*pair)
    bob.peerctl("mirror", "slides", copy)
    wait_until(lambda: versions(carol) == [1], "carol knows of it")
    alice.stop()

    assert (
        "no peer in reach offers"
        in carol.peerctl("mirror", "slides", lab.directory / "c", "--timeout=1", status=5).err
    )


@pytest.mark.parametrize("target", ["/etc/passwd", "../outside", "deck0/../../outside", "deck0/../deck1"])
def test_a_link_that_may_lead_out_is_refused_or_left_out(alice, source, copy, target):
    (slides(source, 1) / "link").symlink_to(target)
    os.mkfifo(source / "pipe")

    error = alice.peerctl("share", "slides", source, status=1).err

    assert '/link" is a link that may lead out' in error and '/pipe" is a special file' in error
    assert "left out" in alice.peerctl("share", "slides", source, "--skip-links").err
    alice.peerctl("mirror", "slides", copy)
    assert sorted(os.listdir(copy)) == ["deck0", "deck1", "deck2"]


def test_an_empty_folder_and_a_folder_with_wrong_sizes_can_be_shared(alice, source, copy):
    source.mkdir()
    alice.peerctl("share", "slides", source)
    alice.peerctl("mirror", "slides", copy)
    assert os.listdir(copy) == []
    shutil.rmtree(source)
    assert "cannot be shared" in alice.peerctl("share", "slides", source, status=1).err

    alice.peerctl("share", "slides", "/proc/sys/kernel/random")
    alice.peerctl("mirror", "slides", copy)
    assert len((copy / "boot_id").read_text()) == 37


def test_a_text_file_is_sent_compressed_and_noise_is_not_enlarged(pair, lab):
    office, kiosk = pair
    log = b"".join(b"%08d INFO motor %d is at %d rpm\n" % (n, n % 4, n * 7 % 3000) for n in range(60_000))
    office.host.slow_down("100mbit")
    for content, most in [(log, len(log) / 3), (noise(2 * MIB), 2.02 * MIB), (bytes(200 * MIB), MIB)]:
        before = received_bytes(kiosk)
        office.peerctl("send-file", "kiosk", write(lab.directory / "file", content))
        assert received_bytes(kiosk) - before < most
        kiosk.peerctl("receive", lab.directory / "got", "--overwrite")
        assert (lab.directory / "got/file").read_bytes() == content
    assert kiosk.peak_memory() < 60 * MIB


def test_a_wait_that_times_out_tells_a_mirror_that_is_off_from_none(lab, source, copy):
    office, kiosk, bare = keyed(lab, "office", "kiosk", "bare")
    kiosk.spawn_peerctl("mirror", "slides", copy, "--follow")
    office.peerctl("share", "slides", slides(source, 1), "--wait", "--to=kiosk")
    switch_off(kiosk, seen_by=office)
    slides(source, 2)

    def complaint(name):
        return office.peerctl("share", "slides", source, "--wait", "--to", name, "--timeout=2", status=5).err

    assert complaint("kiosk").endswith(f"kiosk ({kiosk.id[:8]}) is away, at version 1\n")
    assert f"({bare.id[:8]}) has reported no version; check that `peerctl mirror" in complaint("bare")


def test_members_and_mirrors_are_listed_in_the_order_of_their_numbers(lab, source):
    office = founded(lab)
    names = ["kiosk", "kiosk-2", "kiosk-19"]
    for kiosk in enrolled(lab, office, *names):
        kiosk.spawn_peerctl("mirror", "slides", lab.directory / f"copy-{kiosk.name}", "--follow")
    office.peerctl("share", "slides", slides(source, 1), "--wait", "--role=kiosk")

    assert list(mirrors(office, "slides")) == names
    assert [each["name"] for each in office.call("fleet.list")["members"]] == [*names, "office"]
