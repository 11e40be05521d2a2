import subprocess
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness", "caps")

from caps import Capped  # noqa: E402

from harness import sandbox  # noqa: E402
from harness.plugin import enter_sandbox  # noqa: E402

pytest_plugins = ["harness.plugin"]


def pytest_configure():
    enter_sandbox()


@pytest.fixture
def disk():
    """A folder on the disk that holds the project, since the sandbox's own files are in memory."""
    with tempfile.TemporaryDirectory(prefix="slow-", dir=sandbox.PROJECT / ".build") as folder:
        yield Path(folder)
        # Where the file system waits to discard each file's blocks, one `rm` would take a quarter of an hour.
        subprocess.run(
            ["sh", "-c", 'find "$0" -type f -print0 | xargs -0 -P 32 -n 500 rm -f', folder], check=True
        )


@pytest.fixture
def pair(disk, lab):
    """alice and bob, with their state on disk. He trusts her."""
    alice, bob = (lab.daemon(name, state_directory=disk / name) for name in ["alice", "bob"])
    bob.trust(alice)
    alice.wait_connected(bob)
    return alice, bob


@pytest.fixture
def capped(lab):
    """The test fails if a daemon or a command that it runs through this passes the cap on memory."""
    capped = Capped(lab)
    yield capped
    capped.check()
