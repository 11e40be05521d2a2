"""What the pytest suites share. The radio tests load it into Debian 12's pytest, which is version 7."""

import pytest

from . import sandbox
from .lab import Lab

_LAB = pytest.StashKey[Lab]()


def enter_sandbox():
    try:
        sandbox.enter()
    except sandbox.Unavailable as error:
        raise pytest.UsageError(str(error)) from None


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    report = (yield).get_result()
    if report.failed and _LAB in item.stash:
        report.sections += item.stash[_LAB].logs()


@pytest.fixture
def lab_class():
    return Lab


@pytest.fixture
def lab(request, lab_class):
    """An empty network. The test fails if a daemon on it crashes or does not stop cleanly."""
    with lab_class() as lab:
        request.node.stash[_LAB] = lab
        yield lab
