"""Types the console blocks of the README and of the guides, and compares what the terminals show.

A command ends before the next begins, unless its comment is "waits for ..." or "runs until Ctrl-C". Those
end with their paragraph. A `bash` block is saved under the name that starts its second line.
"""

import re
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from harness import sandbox, wait_until
from harness.fleets import wait_members
from harness.pages import blocks
from harness.screen import ENTER, Screen, ctrl
from harness.values import known

PAGES = ["README.md", "docs/getting-started.md"]
IDS = {"alice": "yuffgtmm", "bob": "4yvdls6o"}
FLEET_IDS = {"office": "yuffgtmm", "lobby": "4yvdls6o", "gate": "m2kd5rwa"}
VARYING = {
    "TIME": r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d",
    "ADDRESS": r"(192\.0\.2\.\d+|\[fe80::[\d:]+%eth0\]):21421",
    "DURATION": r"\b[\d.]+ (ms|µs|s)\b",
    "CODE": r"\b\d{3} \d{3}\b",
    "FLEET": r"(?<=the fleet shops \()\w{8}",
    "TOKEN": r"(?<=withdrew its token )\w{8}",
}
NOT_READY = "no daemon is running|run `peerctl (respond|listen)` there"
# The tests are root already.
PRELUDE = 'sudo() { "$@"; }; set -o pipefail; '


def steady(text, ids):
    """Leaves out what differs from run to run, and the widths of columns, which follow from that."""
    for name, pattern in VARYING.items():
        text = re.sub(pattern, name, text)
    for name, identity in ids.items():
        text = text.replace(identity[:8], f"<{name}>")
    return re.sub(" {2,}", "  ", text).strip()


class Command:
    def __init__(self, machine, line, shown):
        self.machine, self.line, self.shown = machine, line, shown
        self.runs_on = line.endswith("# runs until Ctrl-C")
        self.waits = "# waits for " in line
        self.answers = re.findall(r"(?m)\[y/n\] (\w)$", shown)
        self.screen = None

    def has_ended(self):
        if self.answers and self.screen.text.endswith("[y/n]"):
            self.screen.type(self.answers.pop(0), ENTER)
        return not self.screen.process.running

    def has_caught_up(self):
        return all(cursor["behind"] == 0 for cursor in self.machine.call("cursor.list")["cursors"])


class Reader(ExitStack):
    def __init__(self, machines, shown_ids, before=lambda command: None):
        super().__init__()
        self.machines = machines
        self.shown_ids = shown_ids
        self.before = before
        self.ids = {name: machines[name].id for name in shown_ids}

    def follow(self, paragraph):
        before, *parts = re.split(r"(?m)^(\w+)\$ (.*)\n?", paragraph)
        assert before == "" and parts, f"this does not start with a prompt: {paragraph}"
        left = []
        for name, line, shown in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
            command = Command(self.machines[name], line, shown)
            if command.runs_on or command.waits:
                self.start(command)
                left.append(command)
                if command.waits:
                    command.screen.wait_for(shown.splitlines()[0])
            else:
                wait_until(lambda: self.attempt(command, left), f"`{line}` finds the others ready")
                self.check(command)
        for command in left:
            if command.runs_on:
                command.screen.wait_until(lambda: self.matches(command), f"it shows {command.shown!r}")
                assert not command.has_ended(), command.screen.text
                if "--cursor" in command.line:
                    # Its output comes before the cursor moves. Interrupted in between, it would repeat.
                    wait_until(command.has_caught_up, f"the cursor of `{command.line}` moves")
                command.screen.type(ctrl("c"))
            command.screen.wait_until(command.has_ended, f"`{command.line}` ends")
            if command.waits:
                self.check(command)

    def start(self, command):
        self.before(command)
        screen = Screen(command.machine, "bash", "-c", PRELUDE + command.line, columns=120)
        command.screen = self.enter_context(screen)

    def attempt(self, command, left):
        """False if it came too soon. A person is slower than a listener or a daemon takes to start."""
        self.start(command)
        everyone = [*left, command]
        command.screen.wait_until(lambda: [each.has_ended() for each in everyone][-1], "the command ends")
        return not (left and re.search(NOT_READY, command.screen.text))

    def matches(self, command):
        return steady(command.screen.text, self.ids) == steady(command.shown, self.shown_ids)

    def check(self, command):
        assert steady(command.screen.text, self.ids) == steady(command.shown, self.shown_ids), command.line
        assert command.screen.process.popen.returncode == 0, command.line


@pytest.mark.parametrize("page", PAGES)
def test_the_page_shows_what_happens(lab, alice, bob, page):
    text = (sandbox.PROJECT / page).read_text()
    home = alice.host.directory
    (home / "photos").mkdir()
    for photo in ["photo.jpg", "photos/door.jpg"]:
        (home / photo).write_bytes(bytes(2_400_000))
    for script in blocks(text, "bash"):
        (home / script.splitlines()[1].split()[1]).write_text(script)
    laptop = SimpleNamespace(host=lab.host("laptop"), socket="")
    paragraphs = [each for block in blocks(text, "console") for each in block.split("\n\n")]
    assert len(paragraphs) > 3

    with Reader({"alice": alice, "bob": bob, "laptop": laptop}, IDS) as reader:
        for paragraph in paragraphs:
            reader.follow(paragraph)


def test_the_fleets_guide_shows_what_happens(lab):
    text = (sandbox.PROJECT / "docs/fleet.md").read_text()
    office, lobby, gate = machines = [lab.daemon(name) for name in FLEET_IDS]
    (lobby.host.directory / "signage.log").write_text(
        "".join(f"slide {number} shown\n" for number in range(9))
    )
    for kiosk in [lobby, gate]:
        (kiosk.host.directory / "token").symlink_to(office.host.directory / "token")
    paragraphs = blocks(text, "console")
    assert len(paragraphs) > 5

    def settle(command):
        """A person is slower than members take to meet, or a value to arrive."""
        if "fleet list" in command.line:
            wait_members(office, lobby, gate)
        if "--value" in command.line:
            wait_until(lambda: len(known(office)) == 2, "the office has both values")

    with Reader(dict(zip(FLEET_IDS, machines, strict=True)), FLEET_IDS, before=settle) as reader:
        for paragraph in paragraphs:
            reader.follow(paragraph)


@pytest.mark.parametrize("page", PAGES)
def test_the_blocks_that_are_not_run_only_install(page):
    text = (sandbox.PROJECT / page).read_text()

    assert set(re.findall(r"(?m)^```(\w+)", text)) <= {"sh", "bash", "console"}
    assert text.count("```") == 2 * len(re.findall(r"```\w", text)), "a block has no language"
    for line in "".join(blocks(text, "sh")).splitlines():
        assert line.startswith(("make ", "sudo apt ", "sudo usermod "))
