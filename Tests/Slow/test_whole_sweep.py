"""Fails each file-system call of a transfer in turn, and kills its process at each."""

import re

import pytest

from harness import sandbox
from sweep.injection import KINDS, Fault
from sweep.scenarios import SWEEPS, clean_run, discover, sweep

# The functions that make a system call of another name.
FUNCTIONS = {
    "faccessat": {"realpath"},
    "faccessat2": {"faccessat", "realpath"},
    "fcntl": {"fdopendir"},
    "fstatfs": {"fstatvfs"},
    "getdents": {"readdir"},
    "newfstatat": {"fstatat", "fstat", "stat", "lstat", "fdopendir"},
    "openat": {"open", "opendir"},
    "readlink": {"realpath"},
    "statfs": {"statvfs"},
    "utimensat": {"futimens"},
}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("scenario", "target"), SWEEPS)
def test_every_fault_leaves_the_result_true(scenario, target, kind):
    calls = discover(scenario, target)
    print(f"{len(calls)} calls")
    sweep(scenario, target, [Fault(kind, *call) for call in calls])


@pytest.mark.parametrize(("scenario", "target"), SWEEPS)
def test_the_injector_misses_no_kind_of_system_call(tmp_path, scenario, target):
    trace = tmp_path / "trace"
    strace = ["strace", "--daemonize", "--follow-forks", "--decode-fds=path", "--string-limit=0"]
    wrapper = [*strace, "--trace=%file,%desc", "--output-append-mode", f"--output={trace}"]

    seen = {function.removesuffix("64") for function, _ in clean_run(scenario, target, wrapper)}

    # The injector opens its log before each call that counts, and succeeds only while it is armed.
    lines = trace.read_text().splitlines()
    armed = [number for number, line in enumerate(lines) if "/calls>" in line]
    on_disk = re.compile(rf"\d+ +(\w+)\((?!AT_FDCWD<[^>]*>, \"/proc).*{sandbox.SCRATCH}/\w+/disk")
    made = {match[1].removesuffix("64") for match in map(on_disk.match, lines[armed[0] : armed[-1]]) if match}
    assert made
    assert {call for call in made if not seen & {call, *FUNCTIONS.get(call, ())}} == set()
