"""The examples' units, installed from the package by the commands of examples/README.md."""

from harness import sandbox, wait_until
from harness.pages import blocks, section

SHIPPED = "/usr/share/doc/peerd"
# It notes what it finds at each start, as a user that has no special rights.
VIEWER = """[Service]
DynamicUser=yes
ExecStart=sh -c 'cat /var/lib/kiosk/current/page; exec sleep infinity'
[Install]
WantedBy=multi-user.target"""


def follow_readme(machine, heading, block):
    commands = blocks(section(machine.path(f"{SHIPPED}/examples/README.md").read_text(), heading), "sh")
    machine.run("sh", "-ec", f'sudo() {{ "$@"; }}; cd {SHIPPED}/examples\n{commands[block]}')


def said(machine, unit):
    return [entry["MESSAGE"] for entry in machine.journal(f"_SYSTEMD_UNIT={unit}")]


def test_the_package_has_every_page_and_example(package, lab):
    listing = lab.host(plugged=False).run("dpkg-deb", "--contents", package).out
    shipped = {line.split()[-1].removesuffix(".gz") for line in listing.splitlines()}

    pages = [f".{SHIPPED}/{page.name}" for page in sandbox.PROJECT.glob("docs/*.md")]
    examples = [path.relative_to(sandbox.PROJECT) for path in sandbox.PROJECT.glob("examples/*/[a-zA-Z]*.*")]
    assert pages and examples
    assert {*pages, *(f".{SHIPPED}/{path}" for path in examples)} - shipped == set()


def test_the_notes_unit_saves_notes_from_boot_onwards(alice, bob):
    bob.peerctl("trust", alice.status()["id"])
    notes = bob.path("/var/lib/private/notes")

    follow_readme(bob, "Notes", 0)
    follow_readme(alice, "Notes", 1)
    wait_until((notes / "1.txt").exists, "the note is saved")
    bob.reboot()
    alice.peerctl("send", "bob", "--topic=note", "after")
    wait_until((notes / "2.txt").exists, "the second is saved")

    assert bob.run("cat", "/var/lib/notes/1.txt", "/var/lib/notes/2.txt").out == "buy milkafter"
    assert (notes / "2.txt").stat().st_uid != 0


def test_a_kiosk_reloads_on_each_push_also_one_made_while_it_was_off(alice, bob):
    def push(text):
        alice.write("/root/slides/page", text, mode=0o600)
        follow_readme(alice, "Kiosk", 1)

    def wait_shown(text):
        wait_until(lambda: said(bob, "kiosk-viewer.service")[-1:] == [text], f"the viewer shows {text}")

    alice.peerctl("trust", bob.status()["id"])
    bob.peerctl("trust", alice.status()["id"])
    bob.write("/etc/systemd/system/kiosk-viewer.service", VIEWER)
    bob.systemctl("enable", "--now", "kiosk-viewer")
    follow_readme(bob, "Kiosk", 0)

    push("one")
    wait_shown("one")
    # This one comes while kiosk-reload.service is still running.
    push("two")
    wait_shown("two")

    bob.host.link.cut()
    push("three")
    push("four")
    bob.reboot()
    wait_shown("two")
    bob.host.link.mend()
    wait_shown("four")

    wait_until(lambda: not bob.peerctl("call", "file.list").json["files"], "the daemon's copies are gone")
    assert len(list(bob.path("/var/lib/kiosk").glob("copy.*"))) == 2
    assert bob.systemctl("list-units", "--failed", "--no-legend", "kiosk*").out == ""
