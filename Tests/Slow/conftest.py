import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness")

from harness import Lab, sandbox  # noqa: E402


def pytest_configure():
    try:
        sandbox.enter()
    except sandbox.Unavailable as error:
        raise pytest.UsageError(str(error)) from None


@pytest.fixture
def disk():
    """A folder on the disk that holds the project, since the sandbox's own files are in memory."""
    with tempfile.TemporaryDirectory(prefix="slow-", dir=sandbox.PROJECT / ".build") as folder:
        yield Path(folder)


@pytest.fixture
def pair(disk):
    """alice and bob, with their state on disk. He trusts her."""
    with Lab() as lab:
        alice, bob = (lab.daemon(name, state_directory=disk / name) for name in ["alice", "bob"])
        bob.trust(alice)
        alice.wait_connected(bob)
        yield alice, bob
