"""The release under test, as scripts/test-upgrade.sh names it.

This is also a plugin for that release's own black-box tests, so it must not import today's harness.
"""

import os
import tomllib
from pathlib import Path

import pytest

CHECKOUT = Path(os.environ["PEERD_RELEASED_CHECKOUT"])
BINARIES = Path(os.environ["PEERD_RELEASED_BIN"])
EXPECTED_FAILURES: dict[str, str] = tomllib.loads(
    (Path(__file__).with_name("releases") / f"{CHECKOUT.name}.toml").read_text()
)


def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    for item in items:
        if reason := EXPECTED_FAILURES.get(item.nodeid):
            item.add_marker(pytest.mark.xfail(reason=reason, strict=not reason.startswith("Sometimes: ")))
