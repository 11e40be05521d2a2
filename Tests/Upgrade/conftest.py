import pytest

pytest.register_assert_rewrite("harness", "mixed_lab")

from mixed_lab import MixedLab  # noqa: E402

from harness.plugin import enter_sandbox  # noqa: E402

pytest_plugins = ["harness.plugin"]


def pytest_configure():
    enter_sandbox()


@pytest.fixture
def lab_class():
    return MixedLab
