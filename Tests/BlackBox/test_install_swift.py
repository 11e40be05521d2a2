"""What `make` does about Swift, with stand-ins for the compiler and for apt."""

import shutil

import pytest

from harness import sandbox
from harness.host import NOBODY
from harness.trees import write


def attempt(lab, here, swiftc=None, offered=None, user=None):
    """The result, and what apt was told to install."""
    for tool in ["bash", "cat", "env", "sed", "sort", "grep", "dirname"]:
        (here / tool).symlink_to(shutil.which(tool))
    stand_ins = {"dpkg-query": "exit 1", "swiftc": swiftc}
    if offered is not None:
        stand_ins["apt-get"] = f'case "$*" in *install*) echo "$*" >>{here}/installed ;; esac'
        stand_ins["apt-cache"] = f"echo '  Candidate: {offered}'"
    for name, script in stand_ins.items():
        if script:
            write(here / name, f"#!/bin/sh\n{script}\n".encode(), mode=0o755)
    installed = write(here / "installed", b"")
    for script in ["install-swift.sh", "install-packages.sh"]:
        shutil.copy(sandbox.PROJECT / "scripts" / script, here)
    command = ["env", f"PATH={here}", "install-swift.sh"]
    return lab.host(plugged=False).run(*command, status=None, user=user), installed.read_text().split()[-1:]


@pytest.mark.parametrize("version", ["6.0", "6.0.3", "6.3.1", "10.1"])
def test_a_swift_that_is_new_enough_is_used(lab, here, version):
    result, installed = attempt(
        lab, here, swiftc=f"echo 'Swift version {version} (RELEASE)'", offered="6.0.3-2"
    )
    assert (result.status, installed) == (0, [])


def test_debians_is_installed_where_there_is_none(lab, here):
    result, installed = attempt(lab, here, offered="6.0.3-2")
    assert (result.status, installed) == (0, ["swiftlang"])


@pytest.mark.parametrize(
    ("machine", "cause"),
    [
        ({"offered": "5.6.5-2"}, "swiftlang is version 5.6.5-2"),
        ({"offered": "(none)"}, "swiftlang does not exist"),
        ({}, "there is none in PATH"),
        ({"swiftc": "echo 'Swift version 5.10.1'", "offered": "6.0.3-2"}, "swiftc is version 5.10.1"),
        ({"swiftc": "exit 127"}, "swiftc does not run"),
    ],
)
def test_otherwise_it_says_what_to_do(lab, here, machine, cause):
    result, installed = attempt(lab, here, **machine)
    assert (result.status, installed) == (1, [])
    assert cause in result.err and "swift.org/install" in result.err


@pytest.mark.needs_root
def test_a_user_without_sudo_is_told_what_root_must_install(lab, here):
    result, installed = attempt(lab, here, offered="6.0.3-2", user=NOBODY)
    assert (result.status, installed) == (1, [])
    assert "apt-get install --no-install-recommends swiftlang" in result.err
