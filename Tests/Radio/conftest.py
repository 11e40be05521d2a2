from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness")

from bluetooth_rig import Bluetooth, Cable  # noqa: E402
from machine import RadioLab  # noqa: E402

pytest_plugins = ["harness.plugin"]


def pytest_configure():
    if not Path("/job/init").exists():
        raise pytest.UsageError("these tests load kernel modules, so run them with `make test-radio`")


@pytest.fixture
def lab_class():
    """The black-box tests' lab, with `lab.machine` as one more host."""
    return RadioLab


@pytest.fixture
def bluetooth(lab):
    return Bluetooth(lab.machine)


@pytest.fixture
def cable(lab):
    """Unplugged at first. Give one daemon `interface="cable0"`, and the other `interface="cable1"`."""
    cable = Cable(lab.machine)
    yield cable
    cable.unplug()
