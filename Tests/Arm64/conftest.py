import os
import subprocess
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness", "board")

from board import Board  # noqa: E402

from harness import sandbox  # noqa: E402
from harness.plugin import enter_sandbox  # noqa: E402

pytest_plugins = ["harness.plugin"]


def pytest_configure():
    if os.geteuid() != 0:
        raise pytest.UsageError("these tests make a disk image and a tap device, so run them as root")
    # Building it needs the network, which the sandbox has not.
    image = subprocess.check_output([sandbox.PROJECT / "scripts/arm64-image.sh"], text=True)
    os.environ["PEERD_TEST_IMAGE"] = image.strip()
    enter_sandbox()


@pytest.fixture
def package():
    [package] = (sandbox.PROJECT / ".build/deb-arm64").glob("peerd_*_arm64.deb")
    return package


@pytest.fixture
def pi(lab):
    """A fresh arm64 machine on the LAN."""
    return Board(lab, Path(os.environ["PEERD_TEST_IMAGE"]))
