"""The list of released tests that may fail. release.py fails the run if one of them passes."""

import subprocess
import sys

import release


def test_each_entry_names_a_released_test_and_gives_a_reason():
    command = [sys.executable, "-m", "pytest", "--collect-only", "--quiet", "Tests/BlackBox"]
    listing = subprocess.run(command, cwd=release.CHECKOUT, capture_output=True, text=True, check=True)

    assert set(release.EXPECTED_FAILURES) - set(listing.stdout.splitlines()) == set()
    assert [test for test, reason in release.EXPECTED_FAILURES.items() if not reason.strip()] == []
