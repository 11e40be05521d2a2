"""Installing, upgrading and removing."""

import re
import shutil

from harness import sandbox


def test_two_fresh_machines_connect_and_the_group_may_send(alice, bob):
    swift = alice.run("sh", "-c", "find / -xdev -iname 'libswift*' -o -name swift").out
    assert swift.split() == ["/usr/share/doc/peerd/examples/swift"]
    alice.run("useradd", "--groups", "peerd", "member")
    alice.run("useradd", "outsider")

    alice.peerctl("send", "bob", "hello", user="member")
    refusal = alice.peerctl("send", "bob", "intruding", user="outsider", status=6)

    assert "usermod -aG peerd" in refusal.err
    assert bob.bodies() == ["hello"]
    assert alice.peerctl("doctor", "--json").json["findings"] == []


def test_the_id_and_inbox_survive_a_reboot(alice, bob):
    bob.peerctl("send", "alice", "before")
    identity = alice.status()["id"]

    alice.reboot()

    assert alice.service("ActiveState") == "active"
    bob.peerctl("send", "alice", "after")
    assert (alice.status()["id"], alice.bodies()) == (identity, ["before", "after"])


def test_an_upgrade_restarts_the_daemon_and_keeps_all_else(lab, package, alice, bob):
    unpacked, newer = lab.directory / "unpacked", lab.directory / "newer.deb"
    alice.host.run("dpkg-deb", "--raw-extract", package, unpacked)
    control = unpacked / "DEBIAN/control"
    control.write_text(re.sub(r"(?m)^Version: .*", r"\g<0>+next", control.read_text()))
    alice.host.run("dpkg-deb", "-Znone", "--build", unpacked, newer)
    bob.peerctl("send", "alice", "before")
    alice.write("/etc/peerd/peerd.conf", "Name=edited")
    identity, process = alice.status()["id"], alice.service("MainPID")
    socket = alice.systemctl("show", "--property=InvocationID", "peerd.socket").out

    alice.install(newer)

    assert alice.service("MainPID") not in [process, "0"]
    assert alice.systemctl("show", "--property=InvocationID", "peerd.socket").out == socket
    assert alice.status()["name"] == "edited"
    bob.peerctl("send", identity, "after")
    assert alice.bodies() == ["before", "after"]


def test_removing_and_purging_keep_the_id_and_inbox(package, alice, bob):
    bob.peerctl("send", "alice", "kept")
    identity = alice.status()["id"]

    for action in ["--remove", "--purge"]:
        alice.run("dpkg", action, "peerd")
        assert alice.service("ActiveState") == "inactive"
        alice.run("test", "!", "-e", "/run/peerd/peerd.sock")

        alice.install(package)
        assert (alice.service("ActiveState"), alice.service("UnitFileState")) == ("active", "enabled")
        assert (alice.status()["id"], alice.bodies()) == (identity, ["kept"])


def test_lintian_finds_nothing_wrong(lab, package):
    lab.host(plugged=False).run("lintian", "--fail-on", "error,warning", package, timeout=200)


def test_installing_from_source_gives_a_working_service(boot, alice):
    carol = boot("carol")
    for folder in ["config", "docs", "scripts", "systemd"]:
        shutil.copytree(sandbox.PROJECT / folder, carol.path(f"/src/{folder}"))
    for program in ["peerd", "peerctl"]:
        shutil.copy(sandbox.SCRATCH / "bin" / program, carol.path("/src"))
    script = ["env", "PEERD_BIN=/src", "STRIP=true", "/src/scripts/install.sh"]

    carol.run(*script, "install")
    carol.systemctl("enable", "--now", "peerd")

    assert "/usr/local/bin/peerd" in carol.service("ExecStart")
    carol.peerctl("wait", "alice")
    carol.peerctl("send", "alice", "hello")

    carol.run(*script, "uninstall")
    assert (carol.service("ActiveState"), carol.service("LoadState")) == ("inactive", "not-found")
    assert carol.path("/var/lib/peerd/identity.pem").exists()


def test_the_python_package_is_sound_and_puts_the_library_where_python_looks(lab, package):
    [library] = package.parent.glob("python3-peerd_*.deb")
    host = lab.host(plugged=False)
    host.run("lintian", "--fail-on", "error,warning", library, timeout=200)
    host.run("dpkg", "--extract", library, lab.directory / "root")
    path = lab.directory / "root/usr/lib/python3/dist-packages"
    host.run("/usr/bin/python3", "-c", "from peerd import Client", env={"PYTHONPATH": str(path)})
