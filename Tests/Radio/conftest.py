from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness")

from bluetooth_rig import Bluetooth, Cable  # noqa: E402
from machine import RadioLab  # noqa: E402

LAB = pytest.StashKey[RadioLab]()


def pytest_configure():
    if not Path("/job/init").exists():
        raise pytest.UsageError("these tests load kernel modules, so run them with `make test-radio`")


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    report = (yield).get_result()
    if report.failed and LAB in item.stash:
        report.sections += item.stash[LAB].logs()


@pytest.fixture
def lab(request):
    """The black-box tests' lab, with `lab.machine` as one more host."""
    with RadioLab() as lab:
        request.node.stash[LAB] = lab
        yield lab


@pytest.fixture
def bluetooth(lab):
    return Bluetooth(lab.machine)


@pytest.fixture
def cable(lab):
    """Unplugged at first. Give one daemon `interface="cable0"`, and the other `interface="cable1"`."""
    cable = Cable(lab.machine)
    yield cable
    cable.unplug()
