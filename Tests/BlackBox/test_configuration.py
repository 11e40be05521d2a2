"""Configuration files: what they mean, their mistakes, and reloading them."""

import codecs

import pytest

from harness import wait_until
from harness.host import NOBODY
from harness.sandbox import PROJECT

SHIPPED = PROJECT / "config/peerd.conf"
CLEAN = (
    "Name=Front door\nService=lab\nInfo=room=hall\nInfo=Role=camera\nBrowse=no\nInboxSize=64M\nPort=4000\n"
)


def each_line(form):
    return "".join(form(*line.split("=", 1)) + "\n" for line in CLEAN.splitlines())


SAVED_FORMS = {
    "clean": CLEAN.encode(),
    "CRLF": CLEAN.replace("\n", "\r\n").encode(),
    "BOM": codecs.BOM_UTF8 + CLEAN.encode(),
    "spaces": each_line(lambda key, value: f"  {key} =\t{value} ").encode(),
    "double quotes": each_line(lambda key, value: f'{key}="{value}"').encode(),
    "single quotes": each_line(lambda key, value: f"{key}='{value}'").encode(),
    "lower case": each_line(lambda key, value: f"{key.lower()}={value}").encode(),
    "upper case": each_line(lambda key, value: f"{key.upper()}={value}").replace("=no", "=NO").encode(),
    "UTF-16": CLEAN.encode("utf-16"),
    "section": b"[Peerd]\n" + CLEAN.encode(),
    "no last newline": CLEAN.rstrip().encode(),
    "comments": each_line(lambda key, value: f"# Name=a\n\n{key}={value}\n  ; Port=1").encode(),
    "all at once": codecs.BOM_UTF8
    + ("[peerd]\n" + each_line(lambda key, value: f'{key.lower()} = "{value}"'))
    .replace("\n", "\r\n")[:-2]
    .encode(),
}


@pytest.fixture
def daemon(lab):
    """Not started yet. It has no --name, and its `folder` is its host's /etc/peerd."""
    daemon = lab.daemon("daemon", start=False)
    daemon.settings["name"] = None
    daemon.folder = daemon.host.own_etc() / "peerd"
    return daemon


def write(daemon, text, file="peerd.conf"):
    (daemon.folder / file).write_text(text)


def info_seen_by(watcher, daemon):
    return (watcher.peer(daemon) or {}).get("info")


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_every_saved_form_means_the_same(lab, daemon, form):
    (daemon.folder / "peerd.conf").write_bytes(SAVED_FORMS[form])
    daemon.start()

    status = daemon.status()
    assert (status["name"], status["service"], status["port"]) == ("Front door", "lab", 4000)
    assert (status["browsing"], status["inbox"]["limit"]) == (False, 64 << 20)
    watcher = lab.daemon("watcher", service="lab")
    info = wait_until(lambda: info_seen_by(watcher, daemon), "the info is seen")
    assert {key.lower(): value for key, value in info.items()} == {"room": "hall", "role": "camera"}


def test_a_comment_after_a_value_is_not_part_of_it(daemon, alice):
    write(daemon, "Name=Front door  # checked\n")
    check = daemon.host.run("peerd", "--check-config", status=None)
    if check.status == 0:
        daemon.start()
        assert daemon.status()["name"] == "Front door"
        daemon.stop()
    else:
        assert "peerd.conf:1: " in check.err and "comment" in check.err

    write(daemon, 'Name="Room #4"\nInfo=colour=#fff\n')
    daemon.start()
    assert daemon.status()["name"] == "Room #4"
    wait_until(lambda: info_seen_by(alice, daemon) == {"colour": "#fff"}, "the info is seen")


def test_drop_ins_are_read_after_the_main_file_in_name_order(daemon, alice):
    write(daemon, "Name=main\nPort=4000\nInfo=main=1\nInboxSize=1M\n")
    write(daemon, "Name=last\nInfo=last=1\nInboxSize=\n", "peerd.conf.d/20-b.conf")
    write(daemon, "Name=first\nInfo=\nInfo=first=1\n", "peerd.conf.d/10-a.conf")
    write(daemon, "Name=backup\n", "peerd.conf.d/30-c.conf.bak")
    daemon.start()

    status = daemon.status()
    assert (status["name"], status["port"], status["inbox"]["limit"]) == ("last", 4000, 256 << 20)
    assert wait_until(lambda: info_seen_by(alice, daemon), "the info is seen") == {"first": "1", "last": "1"}


def test_flags_win_even_after_a_reload(daemon, alice):
    write(daemon, "Name=file\nPort=4000\nInfo=file=1\n")
    daemon.settings.update(name="flag", info="flag=1")
    daemon.start()
    assert (daemon.status()["name"], daemon.port) == ("flag", 4000)

    write(daemon, "Name=other\nPort=4000\nInfo=other=1\nInboxSize=1M\n")
    daemon.reload()
    wait_until(lambda: daemon.status()["inbox"]["limit"] == 1 << 20, "the reload is done")
    assert daemon.status()["name"] == "flag"
    assert wait_until(lambda: info_seen_by(alice, daemon), "the info is seen") == {"flag": "1"}


def test_a_file_named_by_a_flag_is_read_alone(daemon):
    write(daemon, "Port=4000\n")
    write(daemon, "Service=lab\n", "peerd.conf.d/a.conf")
    write(daemon, "Name=chosen\n", "other.conf")
    daemon.start(config="/etc/peerd/other.conf")

    status = daemon.status()
    assert (status["name"], status["port"], status["service"]) == ("chosen", 21421, "peerd")


@pytest.mark.needs_root
def test_a_user_has_files_of_their_own(daemon):
    write(daemon, "SystemOnly=1\n")
    home = daemon.host.folder_of(NOBODY)
    for folder, env in [(home / ".config", {}), (home / "xdg", {"XDG_CONFIG_HOME": str(home / "xdg")})]:
        (folder / "peerd").mkdir(parents=True)
        (folder / "peerd/peerd.conf").write_text("Port=high\n")
        env = {"HOME": str(home), "XDG_RUNTIME_DIR": str(home), **env}
        error = daemon.host.run("peerd", "--check-config", user=NOBODY, env=env, status=2).err

        assert f"{folder}/peerd/peerd.conf:1:" in error
        assert "SystemOnly" not in error


def test_every_mistake_is_named_with_its_file_line_and_cause(daemon):
    mistakes = [
        ("LinkTimout=3s", '"LinkTimeout"'),
        ("Interfaces=eth0", '"Interface"'),
        ("AutoConnect=trustd", 'mean "trusted"'),
        ("Advertise=maybe", '"maybe"'),
        ("Port=65536", "65535"),
        ("MaxSessions=-1", "not a count"),
        ("LinkTimeout=1s", "2 s"),
        ("Grace=soon", '"soon"'),
        ("Peer=host:http", '"host:http"'),
        ("Name alice", "Key=Value"),
        ("Name=red\x1b[31m", "control character"),
    ]
    write(daemon, "# A comment\r\n\r\n" + "".join(line + "\r\n" for line, _ in mistakes))
    write(daemon, "Name=fine\nNmae=x", "peerd.conf.d/a.conf")
    expected = [(f"/etc/peerd/peerd.conf:{n}: ", cause) for n, (_, cause) in enumerate(mistakes, 3)]
    expected.append(("/etc/peerd/peerd.conf.d/a.conf:2: ", '"Name"'))

    for command in ["peerd", "--check-config"], daemon.command():
        error = daemon.host.run(*command, status=2).err
        assert "\x1b" not in error
        for line, (place, cause) in zip(error.splitlines(), expected, strict=True):
            assert cause in line.partition(place)[2]
    assert not daemon.state.exists()


def test_a_file_that_cannot_be_used_is_named(daemon):
    (daemon.folder / "junk").write_bytes(bytes(range(256)) * 4)
    for path in ["/etc/peerd/missing", "/etc/peerd/junk", "/etc/peerd/peerd.conf.d", "/dev/zero"]:
        error = daemon.host.run("peerd", "--check-config", "--config", path, status=2).err
        assert path in error
        assert "\x1b" not in error


def test_checking_starts_nothing(daemon):
    for text in [None, "", CLEAN, SHIPPED.read_text()]:
        if text is not None:
            write(daemon, text)
        assert len(daemon.host.run(*daemon.command(), "--check-config").out.splitlines()) == 1
    assert not daemon.state.exists() and not daemon.socket.exists()


def test_a_reload_applies_changes_and_keeps_the_link(daemon, alice):
    write(daemon, "Name=before\n")
    daemon.start()
    alice.send(daemon, "one")
    wait_until(lambda: len(alice.host.tcp_connections()) == 1, "spare links close")
    connections, events = alice.host.tcp_connections(), alice.subscribe()

    write(daemon, "Name=after\nInfo=room=lab\nInboxSize=1M\nLinkTimeout=9s\n")
    daemon.reload()
    events.next_event("peer.changed", name="after", info={"room": "lab"})
    alice.send(daemon, "two")

    assert daemon.status()["inbox"]["limit"] == 1 << 20
    assert daemon.bodies() == [b"one", b"two"]
    assert alice.host.tcp_connections() == connections
    assert [event["peer"]["state"] for event in events.events_so_far("peer.state")] == ["connected"]


@pytest.mark.parametrize(
    ("mistake", "place"),
    [("Prot=1\n", ":3"), ("".join(f"Info=k{n}={'v' * 250}\n" for n in range(4)), ":6")],
    ids=["unknown key", "too much info"],
)
def test_a_bad_reload_changes_nothing_and_warns_until_it_is_mended(daemon, alice, mistake, place):
    write(daemon, "Name=before\nInfo=room=lab\n")
    daemon.start()
    events = daemon.subscribe(types=["warning"])

    write(daemon, "Name=after\nInfo=room=attic\n" + mistake)
    daemon.reload()
    assert f"/etc/peerd/peerd.conf{place}" in events.next_event("warning", name="bad_config")["message"]
    assert daemon.status()["name"] == "before"
    assert wait_until(lambda: info_seen_by(alice, daemon), "the info is seen") == {"room": "lab"}
    assert set(daemon.warnings()) == {"bad_config"}

    write(daemon, "Name=after\n")
    daemon.reload()
    wait_until(lambda: daemon.status()["name"] == "after", "the good file is used")
    assert daemon.warnings() == {}


def test_keys_that_need_a_restart_say_so(daemon, alice):
    daemon.start()
    write(daemon, "Port=4000\nService=lab\nName=after\n")
    daemon.reload()

    warning = wait_until(lambda: daemon.warnings().get("restart_needed"), "it warns")
    assert "Port" in warning["message"] and "Service" in warning["message"]
    status = daemon.status()
    assert (status["port"], status["service"], status["name"]) == (21421, "peerd", "after")
    alice.send(daemon, "still here")

    daemon.restart()
    assert (daemon.port, daemon.warnings()) == (4000, {})
