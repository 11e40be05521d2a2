"""The examples' units, installed from the package by the commands of the pages that it ships."""

import shutil

import pytest

import test_links
from harness import sandbox, wait_until
from harness.pages import blocks, section

SHIPPED = "/usr/share/doc/peerd"
# It notes what it finds at each start, as a user that has no special rights.
VIEWER = """[Service]
DynamicUser=yes
ExecStart=sh -c 'cat /var/lib/peerd-mirror/slides/page; exec sleep infinity'
[Install]
WantedBy=multi-user.target"""
KIOSK = "examples/kiosk/README.md"
ROBOTS = "examples/robots/README.md"
CLONING = ("docs/guides/fleet.md", "Make a disk image")


def commands_of(machine, page, heading, block):
    return blocks(section(machine.path(f"{SHIPPED}/{page}").read_text(), heading), "sh")[block]


def type_in(machine, page, commands):
    return machine.run("sh", "-ec", f'sudo() {{ "$@"; }}; cd "$(dirname {SHIPPED}/{page})"\n{commands}')


def follow(machine, page, heading, block=0):
    return type_in(machine, page, commands_of(machine, page, heading, block))


def said(machine, unit):
    return [entry["MESSAGE"] for entry in machine.journal(f"_SYSTEMD_UNIT={unit}")]


def test_the_package_has_every_page_and_example_and_their_links_work(package, lab):
    lab.host(plugged=False).run("dpkg-deb", "--extract", package, lab.directory / "unpacked")
    shipped = lab.directory / f"unpacked{SHIPPED}"

    examples = list(sandbox.PROJECT.glob("examples/*/[a-zA-Z]*.*"))
    assert examples and test_links.PAGES
    for path in [*test_links.PAGES, *examples]:
        assert (shipped / path.relative_to(sandbox.PROJECT)).is_file()
    for page in shipped.rglob("*.md"):
        test_links.test_the_links_resolve(page)


def test_the_notes_unit_saves_notes_from_boot_onwards(alice, bob):
    bob.peerctl("trust", alice.status()["id"])
    notes = bob.path("/var/lib/private/notes")

    follow(bob, "examples/README.md", "Notes", 0)
    follow(alice, "examples/README.md", "Notes", 1)
    wait_until((notes / "1.txt").exists, "the note is saved")
    bob.reboot()
    alice.peerctl("send", "bob", "--topic=note", "after")
    wait_until((notes / "2.txt").exists, "the second is saved")

    assert bob.run("cat", "/var/lib/notes/1.txt", "/var/lib/notes/2.txt").out == "buy milkafter"
    assert (notes / "2.txt").stat().st_uid != 0


@pytest.fixture
def kiosk(alice, bob):
    """bob, as a kiosk whose office is alice."""
    alice.peerctl("fleet", "create", "shops")
    bob.write("/root/token", alice.peerctl("fleet", "token", "--role=kiosk", "--uses=2").out)
    bob.peerctl("fleet", "join", bob.path("/root/token").read_text())
    bob.write("/etc/systemd/system/kiosk-viewer.service", VIEWER)
    bob.systemctl("enable", "--now", "kiosk-viewer")
    for block in [0, 1]:
        follow(bob, KIOSK, "Setting up", block)
    return bob


def publish(office, text):
    """From a folder that the daemon cannot open."""
    office.write("/root/slides/page", text, mode=0o600)
    follow(office, KIOSK, "Publishing")


def status(office):
    rows = follow(office, KIOSK, "Which kiosk shows what").out.splitlines()[2:]
    return sorted((row.split()[1], row.split()[3]) for row in rows)


def test_a_clone_joins_by_the_images_token_and_gets_content(alice, kiosk):
    publish(alice, "one")
    *preparing, last = commands_of(kiosk, *CLONING, 0).splitlines()
    assert last == "sudo systemctl poweroff"
    wait_until(lambda: status(alice) == [("bob", "current")], "the master has it")

    type_in(kiosk, KIOSK, "\n".join(["cd /root", *preparing]))
    kiosk.peerctl("id", status=3)
    kiosk.reboot()
    publish(alice, "two")

    wait_until(lambda: status(alice) == [("bob", "behind,"), ("bob-2", "current")], "the clone has it")


def test_a_kiosk_reloads_on_each_version_also_one_made_while_it_was_off(alice, bob, kiosk):
    def wait_shown(text):
        wait_until(lambda: said(bob, "kiosk-viewer.service")[-1:] == [text], f"the viewer shows {text}")

    for text in ["one", "two"]:
        publish(alice, text)
        wait_shown(text)

    bob.host.link.cut()
    for text in ["three", "four"]:
        publish(alice, text)
    bob.reboot()
    wait_shown("two")
    bob.host.link.mend()

    wait_shown("four")
    wait_until(lambda: status(alice) == [("bob", "current")], "the office sees that")
    assert bob.systemctl("list-units", "--failed", "--no-legend", "kiosk*", "peerd*").out == ""


def test_a_kiosk_applies_the_offices_config_and_runs_its_scripts(alice, kiosk):
    alice.peerctl("fleet", "rename", "alice", "office")
    follow(kiosk, KIOSK, "Commands and config")

    alice.peerctl("set", "config", "volume=3")

    assert alice.peerctl("get", "status/config", "--wait").out.strip() == "volume=3"
    wait_until(lambda: said(kiosk, "kiosk-run.service"), "the responder listens")
    assert alice.peerctl("request", "bob", "run", "cat /var/lib/kiosk/config").out.strip() == "volume=3"


def test_a_robot_publishes_answers_and_obeys_once_across_a_reboot(alice, bob):
    def wait_said(count):
        wait_until(lambda: len(said(bob, "robot-commands.service")) >= count, f"the robot logs {count} lines")
        return said(bob, "robot-commands.service")

    def check_poses_and_battery():
        reader = alice.spawn("sh", "-c", "exec " + commands_of(alice, ROBOTS, "Poses", 0))
        reader.wait_for_output(bob.status()["id"])
        wait_until(
            lambda: follow(alice, ROBOTS, "The fleet at a glance").out.split()[-2:] == ["yes", "87%"],
            "the robot is alive and has told its charge",
        )

    bob.peerctl("rename", "robot-1")
    follow(alice, ROBOTS, "Setting up", 0)
    for name in ["/root/mesh.key", "/root/robot.env"]:
        shutil.copy(alice.path(name), bob.path(name))
    follow(bob, ROBOTS, "Setting up", 1)
    check_poses_and_battery()
    follow(alice, ROBOTS, "Settings")
    wait_until(lambda: said(bob, "robot-speed.service") == ["keeping under 0.5"], "the robot has the limit")
    follow(alice, ROBOTS, "Commands")
    assert wait_said(2) == ["going to 3 4", "stopping"]

    hardware = bob.path("/usr/local/bin/robot-hardware.sh").read_text()
    endless = hardware.replace('"going to $2 $3"', '"going to $2 $3"; sleep infinity')
    bob.path("/usr/local/bin/robot-hardware.sh").unlink()
    bob.write("/usr/local/bin/robot-hardware.sh", endless, mode=0o755)
    type_in(alice, ROBOTS, "./robot-command.sh 'goto 5 6'")
    wait_said(3)
    bob.reboot()
    type_in(alice, ROBOTS, "./robot-command.sh stop")

    wait_until(lambda: said(bob, "robot-commands.service")[-1] == "stopping", "the next is obeyed")
    log = said(bob, "robot-commands.service")
    assert log.count("going to 5 6") == 1 and log[-2].endswith("it was begun before")
    check_poses_and_battery()
    assert bob.systemctl("list-units", "--failed", "--no-legend", "robot*").out == ""
