"""Shares of many files, and of one large one, in daemons that stay small."""

import subprocess

import pytest

from harness.messaging import MIB
from harness.shares import noise
from harness.values import keyed


def many_files(folder):
    for number in range(100_000):
        if number % 1000 == 0:
            (inner := folder / str(number // 1000)).mkdir()
        (inner / str(number)).write_bytes(noise(500, number))


def one_large_file(folder):
    piece = noise(64 * MIB)
    with (folder / "large").open("wb") as file:
        for number in range(80):
            # Each piece has other bytes throughout.
            file.write(piece.translate(bytes((byte + number) % 256 for byte in range(256))))


@pytest.mark.parametrize("fill", [many_files, one_large_file])
def test_each_daemon_stays_under_100_mb(disk, lab, fill):
    office, kiosk = (keyed(lab, name, state_directory=disk / name)[0] for name in ["office", "kiosk"])
    (disk / "source").mkdir()
    fill(disk / "source")

    office.peerctl("share", "large", disk / "source", timeout=600)
    kiosk.peerctl("mirror", "large", disk / "copy", timeout=600)

    subprocess.run(["diff", "--recursive", "--brief", disk / "source", disk / "copy"], check=True)
    peaks = [daemon.peak_memory() / 1e6 for daemon in [office, kiosk]]
    print(f"{fill.__name__}: the daemons' peaks are {peaks[0]:.0f} and {peaks[1]:.0f} MB")
    assert max(peaks) < 100
