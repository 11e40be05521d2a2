import pytest

pytest.register_assert_rewrite("harness")

from harness import Lab, sandbox  # noqa: E402
from harness.contract import Contract  # noqa: E402
from harness.control import Control  # noqa: E402
from harness.messaging import befriend, switch_off  # noqa: E402
from harness.plugin import enter_sandbox  # noqa: E402

pytest_plugins = ["harness.plugin"]


def pytest_configure():
    enter_sandbox()


def pytest_runtest_setup(item):
    if item.get_closest_marker("needs_root") and not sandbox.has_other_users():
        pytest.skip("acts as a second user, which needs real root")


@pytest.fixture(scope="session")
def document():
    """From a daemon of its own, so that no test meets a call that it did not make."""
    with Lab() as lab:
        return lab.daemon("describer").call("rpc.discover")


@pytest.fixture(scope="session")
def _compiled_contract(document):
    return Contract(document)


@pytest.fixture(autouse=True)
def contract(_compiled_contract):
    """The test fails if it has read a reply or an event that does not fit the OpenRPC document."""
    contract = Control.contract = _compiled_contract
    contract.misfits.clear()
    contract.invented_errors.clear()
    yield contract
    if contract.misfits:
        lines = [f"{misfit} ({count} in all)" for misfit, count in contract.misfits.most_common(20)]
        pytest.fail("\n".join(["these do not fit the OpenRPC document:", *lines]), pytrace=False)


@pytest.fixture
def alice(lab):
    """A running daemon on a host of its own."""
    return lab.daemon("alice")


@pytest.fixture
def bob(lab, alice):
    """A second one, connected to alice. Each is the other's guest."""
    bob = lab.daemon("bob")
    alice.wait_connected(bob)
    bob.wait_connected(alice)
    return bob


@pytest.fixture
def friend(alice, bob):
    """bob, trusting alice."""
    bob.trust(alice)
    return bob


@pytest.fixture
def away(alice, bob):
    """bob, whom alice trusts and who trusts her, switched off."""
    befriend(alice, bob)
    switch_off(bob, seen_by=alice)
    return bob


@pytest.fixture
def here(lab):
    """An empty folder."""
    (lab.directory / "here").mkdir()
    return lab.directory / "here"
