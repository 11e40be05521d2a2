"""`make install` and `make uninstall`, into a DESTDIR. Tests/Systemd runs what they install."""

import re

import pytest

from harness import sandbox


class Installation:
    def __init__(self, host):
        self.host = host
        self.root = host.directory / "a root"

    def make(self, *arguments, status=0):
        variables = [f"PEERD_BIN={sandbox.SCRATCH}/bin", f"DESTDIR={self.root}"]
        return self.host.run("make", "-C", sandbox.PROJECT, *variables, *arguments, status=status)

    def files(self):
        return {str(path.relative_to(self.root)) for path in self.root.rglob("*") if path.is_file()}

    def manual(self, page):
        result = self.host.run("man", "--warnings", "--manpath", self.root / "usr/local/share/man", page)
        assert result.err == ""
        return result.out


@pytest.fixture
def installation(lab):
    return Installation(lab.host(plugged=False))


@pytest.mark.parametrize(
    ("arguments", "prefix"), [([], "/usr/local"), (["PREFIX=/usr"], "/usr"), (["PREFIX=/opt/p/"], "/opt/p")]
)
def test_the_units_run_the_installed_daemon(installation, arguments, prefix):
    installation.make("install", *arguments)

    assert all(f"/{file}".startswith((f"{prefix}/", "/etc/")) for file in installation.files())
    units = list(installation.root.rglob("peerd.service"))
    assert len(units) == 2
    for unit in units:
        assert re.findall(r"[= ](\S*)/bin/peerd\b", unit.read_text()) == [prefix, prefix]
    for program in ["peerd", "peerctl"]:
        version = installation.host.run(f"{installation.root}{prefix}/bin/{program}", "--version")
        assert version.out.startswith(f"{program} ")

    installation.make("uninstall", *arguments)
    assert installation.files() == set()


def test_edited_settings_are_neither_overwritten_nor_removed(installation):
    installation.make("install")
    settings = installation.root / "etc/peerd/peerd.conf"
    assert settings.read_text() == (sandbox.PROJECT / "config/peerd.conf").read_text()
    settings.write_text("Name=mine\n")

    installation.make("install")
    installation.make("uninstall")

    assert installation.files() == {"etc/peerd/peerd.conf"}
    assert settings.read_text() == "Name=mine\n"


@pytest.mark.parametrize("prefix", ["relative", "/with space", "/100%"])
def test_a_prefix_that_a_unit_could_not_name_is_refused(installation, prefix):
    assert "PREFIX must be" in installation.make("install", f"PREFIX={prefix}", status=2).err
    assert installation.files() == set()


def test_the_man_pages_have_every_command_option_and_key(installation):
    installation.make("install")

    def found(pattern, text):
        matches = set(re.findall(pattern, text, re.MULTILINE))
        assert len(matches) > 10
        return matches

    commands = found(r"^  ([a-z][a-z-]*)  ", installation.host.run("peerctl", "help").out)
    assert commands == found(r"^   ([a-z-]+)$", installation.manual("peerctl"))
    options = found(r"^  (--[a-z-]+)", installation.host.run("peerd", "--help").out)
    assert options == found(r"^ {7}(--[a-z-]+)", installation.manual("peerd"))
    keys = found(r"^#(\w+)=", (sandbox.PROJECT / "config/peerd.conf").read_text())
    assert keys == found(r"^ {7}(\w+)=", installation.manual("peerd.conf"))
