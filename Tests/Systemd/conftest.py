import os
import subprocess
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness", "machine")

from machine import Machine  # noqa: E402

from harness import sandbox  # noqa: E402
from harness.plugin import enter_sandbox  # noqa: E402

pytest_plugins = ["harness.plugin"]


def pytest_configure():
    if os.geteuid() != 0:
        raise pytest.UsageError("these tests boot containers, so run them as root")
    if "PEERD_TEST_IMAGE" not in os.environ:
        # Building it needs the network, which the sandbox has not.
        image = subprocess.check_output([sandbox.PROJECT / "scripts/systemd-image.sh"], text=True)
        os.environ["PEERD_TEST_IMAGE"] = image.strip()
    enter_sandbox()


@pytest.fixture(scope="session")
def package():
    packages = list((sandbox.PROJECT / ".build/deb").glob("peerd_*.deb"))
    assert len(packages) == 1, "run `make deb` first"
    return packages[0]


@pytest.fixture
def boot(lab):
    """Boots a fresh machine on the LAN."""
    return lambda name: lab.enter_context(Machine(lab.host(name), Path(os.environ["PEERD_TEST_IMAGE"])))


@pytest.fixture
def alice(boot, package):
    """A machine on which the package has been installed, and nothing else done."""
    alice = boot("alice")
    alice.install(package)
    return alice


@pytest.fixture
def bob(boot, package, alice):
    """A second one, which has connected to alice by itself."""
    bob = boot("bob")
    bob.install(package)
    alice.peerctl("wait", "bob")
    bob.peerctl("wait", "alice")
    return bob
