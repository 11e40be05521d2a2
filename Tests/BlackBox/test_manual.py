"""Types the console blocks of the README and of the guides, and compares what the terminals show.

A command ends before the next begins, unless its comment is "waits for ..." or "runs until Ctrl-C". Those
end with their paragraph, and one that "exits after one message" once the next has published that. A `bash`
block is saved under the name that starts its second line, and an `ini` block under that of its first.
"""

import re
import time
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from harness import sandbox, wait_until
from harness.fleets import wait_members
from harness.messaging import befriend
from harness.pages import blocks
from harness.screen import ENTER, Screen, ctrl
from harness.ssh import SSHServer
from harness.trees import write
from harness.values import known

PAGES = ["README.md", "docs/guides/getting-started.md"]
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
NOT_READY = "no daemon is running"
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
        self.subscribes = line.endswith("# exits after one message")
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
            if command.runs_on or command.waits or command.subscribes:
                self.start(command)
                left.append(command)
                if command.waits or shown.startswith("peerctl: listening"):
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
            if not command.runs_on:
                self.check(command)

    def start(self, command):
        self.before(command)
        # A person's terminal stays open, and so does not hang up on a ProxyCommand that outlives its ssh.
        line = command.line + (" 2>&1 | cat" if "ProxyCommand" in command.line else "")
        screen = Screen(command.machine, "bash", "-c", PRELUDE + line, columns=160)
        command.screen = self.enter_context(screen)

    def attempt(self, command, left):
        """False if it came too soon. A person is slower than a listener or a daemon takes to start."""
        self.start(command)
        everyone = [*left, command]
        command.screen.wait_until(lambda: [each.has_ended() for each in everyone][-1], "the command ends")
        if any(each.subscribes and not each.has_ended() for each in left):
            # What is published again has no reader, or else the key of the first.
            time.sleep(0.1)
            return False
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


def follow_guide(name, alice, bob):
    text = (sandbox.PROJECT / f"docs/guides/{name}.md").read_text()
    for settings in blocks(text, "ini"):
        (bob.host.directory / settings.split()[1]).write_text(settings)
    paragraphs = [each for block in blocks(text, "console") for each in block.split("\n\n")]
    assert paragraphs

    def settle(command):
        """A person is slower than a share's version takes to arrive."""
        if "peerctl mirror" in command.line:
            [version] = (share["version"] for share in alice.call("share.list")["shares"])
            wait_until(
                lambda: [share["version"] for share in bob.call("share.list")["shares"]] == [version],
                "bob knows of the version",
            )

    with Reader({"alice": alice, "bob": bob}, IDS, before=settle) as reader:
        for paragraph in paragraphs:
            reader.follow(paragraph)


@pytest.mark.parametrize("name", ["publish-subscribe", "folders"])
def test_a_guide_for_friends_shows_what_happens(alice, bob, name):
    befriend(alice, bob)
    follow_guide(name, alice, bob)


@pytest.mark.needs_root
def test_the_guide_to_streams_shows_what_happens(alice, friend):
    write(alice.host.directory / "photos/door.jpg", b"door")
    options = SSHServer(friend.host).client()[3:]
    etc = alice.host.own_etc()
    write(etc / "ssh/ssh_config", "".join(f"{option[2:]}\n" for option in options).encode())
    (etc / "hosts").write_text("127.0.0.1 localhost\n")
    follow_guide("streams", alice, friend)


def test_the_guide_to_trouble_shows_what_happens(lab):
    hosts = [lab.host(name) for name in IDS]
    hosts[1].link.drop_mdns()
    follow_guide("troubleshooting", *(lab.daemon(host.name, host) for host in hosts))


def test_the_generated_pages_are_current(lab):
    script = sandbox.PROJECT / "scripts/make-reference.py"
    lab.host(plugged=False).run(script, "--check", env={"PEERD_BIN": str(sandbox.SCRATCH / "bin")})


def test_the_fleets_guide_shows_what_happens(lab):
    text = (sandbox.PROJECT / "docs/guides/fleet.md").read_text()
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
