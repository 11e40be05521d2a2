"""Both programs get exactly the arguments that they were started with."""

import pytest

from harness.preload import compiled

SHIM = """
#include <stdlib.h>

__attribute__((constructor)) static void start(void) { setenv("ADDED_AT_LOAD", "1", 1); }
"""


@pytest.fixture
def preload():
    """Words before a command, which make a library move `environ` ahead of its `main`."""
    return ["env", f"LD_PRELOAD={compiled(SHIM)}"]


@pytest.mark.parametrize("program", ["peerd", "peerctl"])
def test_arguments_survive_a_library_that_calls_setenv(lab, preload, program):
    host = lab.host()
    assert host.run(*preload, program, "--version").out == host.run(program, "--version").out


def test_empty_and_binary_arguments_survive_it_too(alice, bob, preload):
    line = rf""" "$@" peerctl --socket {alice.socket} send bob '' "$(printf '\377')" """
    alice.host.run("sh", "-c", line, "sh", *preload)
    assert bob.bodies() == [b" \xff"]


def test_peerd_refuses_an_argument_that_is_not_utf8(lab, here):
    line = rf"""peerd --check-config --state-directory "$(printf '{here}/caf\351')" """
    result = lab.host().run("sh", "-c", line, status=2)
    assert r'caf\xe9" is not UTF-8' in result.err
