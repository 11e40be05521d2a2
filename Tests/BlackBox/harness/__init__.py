"""Runs real peerd binaries on private networks. docs/internals/testing.md shows how to write a test."""

from .control import CallError, body_of
from .lab import Lab
from .waiting import stays_true, wait_until

__all__ = ["CallError", "Lab", "body_of", "stays_true", "wait_until"]
