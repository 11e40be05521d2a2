"""Waiting for conditions."""

import time

# How long anything that should happen may take. Generous, since only a failing test waits it out.
PATIENCE = 20


def wait_until(condition, what, timeout=PATIENCE):
    """Returns the first true value of `condition()`."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {timeout} s in vain until {what}")
        time.sleep(0.01)
    return value


def stays_true(condition, what, seconds):
    """For showing that something does not happen, where no later event can show it."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        assert condition(), f"it is no longer true that {what}"
        time.sleep(0.02)
