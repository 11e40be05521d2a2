"""The Swift library, as a package outside the checkout gets it from a git URL.

scripts/build-outside.sh builds the programs. The cases are in Tests/Library.
"""

import re
import signal
import subprocess

import pytest

from harness import sandbox, wait_until
from harness.imitation import CIRCULAR_FILE_PAGES, imitate

PROGRAMS = sandbox.PROJECT / ".build/outside"
SOURCES = {path.stem: path.read_text() for path in (sandbox.PROJECT / "Tests/Library").glob("*.swift")}
CASES = sorted(
    f"{suite}/{name}" for suite, text in SOURCES.items() for name in re.findall(r"@Test func (\w+)", text)
)


def program(name):
    assert (PROGRAMS / name).exists(), "run `make outside` first"
    return PROGRAMS / name


def arrange(step, daemon, lab, here):
    match step:
        case "restart":
            daemon.restart()
        case "kill":
            daemon.kill()
        case "freeze":
            daemon.process.signal(signal.SIGSTOP)
        case "thaw":
            daemon.process.signal(signal.SIGCONT)
        case "ask":
            daemon.restart(admit="ask")
        case "slow":
            daemon.host.slow_down("1mbit")
        case "hasten":
            daemon.host.speed_up()
        case "mount":
            daemon.host.run("mount", "--no-mtab", "-t", "tmpfs", "added", here / "copy/added")
        case "circle":
            imitate(lab, here / "imitation", {"file.list": CIRCULAR_FILE_PAGES})
        case "imitate":
            daemon.host.spawn(
                "socat", f"UNIX-LISTEN:{here}/imitation", f"SYSTEM:cat {here}/lines; cat >/dev/null"
            )
            wait_until(lambda: "imitation" in daemon.host.run("ss", "-xl").out, "socat listens")
        case _:
            pytest.fail(f"there is no step {step!r}")


@pytest.mark.parametrize("case", CASES)
def test_case(lab, alice, friend, here, case):
    alice.trust(friend)
    daemons = {"alice": alice, "bob": friend}
    places = {"ALICE": alice.socket, "BOB": friend.socket, "HERE": here}
    run = alice.host.spawn(
        *[program("library-tests"), "--testing-library", "swift-testing", "--filter", case + r"\("],
        env=places,
        stdin=subprocess.PIPE,
        bufsize=0,
    )
    done = 0

    def is_over():
        nonlocal done
        for step, name in re.findall(r"^arrange: (\w+) (\w+)\n", run.out, re.MULTILINE)[done:]:
            arrange(step, daemons[name], lab, here)
            run.popen.stdin.write(b"\n")
            done += 1
        return not run.running

    with run.popen.stdin:
        wait_until(is_over, f"{case} ends", timeout=60)
    result = run.finish(status=None)
    assert result.status == 0, result.out + result.err
    assert "Test run with 1 test" in result.out + result.err


def test_no_case_is_overlooked():
    assert len(CASES) == sum(text.count("@Test") for text in SOURCES.values()) > 0


def test_the_library_links_none_of_the_daemons_libraries(lab):
    loaded = lab.host().run("ldd", program("thermostat")).out
    assert "libswiftCore" in loaded
    assert not re.search("libssl|libcrypto|sqlite|libsystemd|xxhash", loaded)


def thermostat(daemon, *words):
    return daemon.host.spawn(program("thermostat"), *words, env={"PEERD_SOCKET": daemon.socket})


def test_the_example_exchanges_values_also_with_a_hub_that_starts_late(alice, friend):
    alice.send(friend, "not JSON", topic="reading")
    cold = thermostat(alice, "report", "bob", "kit\x1bchen", "17.5")
    wait_until(lambda: len(friend.inbox()) == 2, "the reading is stored")
    hub = thermostat(friend, "serve")
    assert cold.finish().out == "heating on\n"
    assert thermostat(alice, "report", "bob", "attic", "25").finish().out == "heating off\n"
    assert hub.out == '"kit\\u{1B}chen" is at 17.5 °C\n"attic" is at 25.0 °C\n'
    assert "skipping a message" in hub.err


def test_the_example_says_why_it_failed(alice):
    alice.stop()
    assert "no daemon is running" in thermostat(alice, "report", "bob", "attic", "25").finish(status=1).err
