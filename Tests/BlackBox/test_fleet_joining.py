"""Making a fleet, and getting machines into it."""

import secrets

import pytest

from harness import stays_true, wait_until
from harness.dates import daemon_in, set_year
from harness.fast_clock import FastClock
from harness.fleets import enrolled, founded, members, set_rules, token, wait_agreed, wait_members
from harness.mesh import Mesh


@pytest.fixture
def admin(lab):
    return founded(lab)


def test_a_machine_joins_with_a_token_and_then_turns_strangers_away(lab, alice):
    assert "with the role admin" in alice.peerctl("fleet", "create", "shops").out
    word = alice.peerctl("fleet", "token", "--role", "kiosk", "--role", "screen").out
    bob = lab.daemon("bob")

    joined = bob.peerctl("fleet", "join", "-", input=f"\ufeff  {word.strip().upper()} \r\n")

    assert "bob joined the fleet shops" in joined.out and "kiosk, screen" in joined.out
    wait_members(alice, bob)
    assert (alice.peer(bob)["roles"], alice.peer(bob)["trusted"]) == (["kiosk", "screen"], True)
    assert [line.split()[:4] for line in bob.peerctl("fleet", "list").out.splitlines()[-2:]] == [
        ["alice", alice.id[:8], "admin", "connected"],
        ["bob", bob.id[:8], "kiosk,screen", "connected"],
    ]
    stranger = lab.daemon("stranger")
    assert stranger.refusal("message.send", to="bob", body="hi").name == "not_trusted"
    bob.restart()
    assert bob.status()["fleet"]["roles"] == ["kiosk", "screen"]
    alice.send(bob, "hello")


def test_thirty_machines_from_one_image_join_an_administrator_that_comes_up_after_them(lab):
    admin = daemon_in(1970, lab, "office")
    admin.call("fleet.create", name="shops")
    file = lab.directory / "token"
    file.write_text(token(admin, "kiosk", uses=30))
    admin.stop()
    kiosks = [daemon_in(1970, lab, "kiosk", start=False, join_token_file=file) for _ in range(30)]
    lab.start_together(kiosks)

    admin.start()

    wait_until(lambda: len(members(admin)) == 31, "all have joined", timeout=60)
    names = {"kiosk"} | {f"kiosk-{number}" for number in range(2, 31)}
    assert {name for name, roles in members(admin).values() if roles == ["kiosk"]} == names
    wait_agreed(admin, *kiosks)
    wait_until(lambda: {kiosk.status()["name"] for kiosk in kiosks} == names, "each has its name")
    results = admin.call("message.send", role="kiosk", body="hello")["results"]
    assert {each["name"] for each in results} == names


def test_each_bad_token_says_what_is_wrong_and_is_in_no_log(lab):
    admin = lab.daemon("office", start=False, log_level="debug")
    clock = FastClock(admin)
    admin.start()
    admin.call("fleet.create", name="shops")
    used, expired, withdrawn, good = token(admin), token(admin, ttl=1), token(admin), token(admin)
    lab.daemon("first").call("fleet.join", token=used)
    admin.peerctl("fleet", "token", "--withdraw", withdrawn[:8])
    clock.skip(2)
    kiosk = lab.daemon("kiosk", log_level="debug")
    mistyped = good[:50] + ("a" if good[50] != "a" else "b") + good[51:]
    said = ""

    for word, status, cause in [
        (mistyped, 2, "mistyped"),
        (good[:-1], 2, "mistyped: it has 91 characters"),
        (used, 6, "used up"),
        (expired, 6, "has expired"),
        (withdrawn, 6, "withdrawn"),
    ]:
        said += (error := kiosk.peerctl("fleet", "join", word, status=status).err)
        assert cause in error

    assert "fleet" not in kiosk.status()
    states = {each["id"]: each["state"] for each in admin.call("fleet.tokens")["tokens"]}
    assert states == {
        used[:8]: "used_up",
        expired[:8]: "expired",
        withdrawn[:8]: "withdrawn",
        good[:8]: "open",
    }
    kiosk.peerctl("fleet", "join", good[:40], good[40:])
    key = admin.call("fleet.export")["key"].splitlines()[2]
    said += admin.process.err + kiosk.process.err + admin.peerctl("fleet", "token", "--list").out
    for secret in [used[60:85], expired[60:85], withdrawn[60:85], good[60:85], key]:
        assert secret not in said


def test_a_token_for_another_fleet_says_so(lab, admin):
    other = founded(lab, "elsewhere")
    word = token(other)
    other.stop()
    [member] = enrolled(lab, admin, "member")

    assert "another fleet" in member.peerctl("fleet", "join", word, status=6).err
    assert "another fleet" in lab.daemon("new").peerctl("fleet", "join", word, status=6).err


def test_with_no_administrator_in_reach_it_times_out_and_nothing_is_left(lab, admin):
    word = token(admin)
    admin.stop()
    kiosk = lab.daemon("kiosk")

    assert "signing key is in reach" in kiosk.peerctl("fleet", "join", word, "--timeout", "1", status=5).err

    admin.start()
    wait_until(lambda: admin.status().get("turned_away"), "they have met")
    assert len(members(admin)) == 1


def test_a_tokens_life_is_not_moved_by_the_date(lab):
    admin = daemon_in(1970, lab, "office")
    admin.call("fleet.create", name="shops")
    word = token(admin, ttl=600)
    set_year(admin, 2040)
    admin.restart()

    daemon_in(1970, lab, "kiosk").call("fleet.join", token=word)


def test_a_token_file_that_fails_is_a_warning(lab, admin):
    file = lab.directory / "token"
    kiosk = lab.daemon("kiosk", join_token_file=file)
    assert "does not exist" in kiosk.warnings()["join_failed"]["cause"]

    word = token(admin)
    admin.call("fleet.withdraw", id=word[:8])
    file.write_text(word)
    kiosk.reload()
    wait_until(lambda: "withdrawn" in kiosk.warnings().get("join_failed", {}).get("cause", ""), "it says why")

    file.write_bytes(f"# for the image\r\n {token(admin)}\r\n".encode("utf-16"))
    kiosk.reload()
    wait_members(admin, kiosk)
    assert "join_failed" not in kiosk.warnings()
    assert "join again" in kiosk.peerctl("fleet", "leave", status=6).err
    file.unlink()
    kiosk.restart()
    assert kiosk.status()["fleet"]["member"] and not kiosk.warnings()


def test_the_token_may_be_a_credential(lab, admin, here):
    (here / "join-token").write_text(token(admin, "kiosk") + "\n")
    kiosk = lab.daemon("kiosk", start=False)
    kiosk.options = {"env": {"CREDENTIALS_DIRECTORY": str(here)}}
    kiosk.start()

    wait_members(admin, kiosk)


def test_a_machine_that_is_not_discovered_joins_by_its_address(lab):
    admin = founded(lab, advertise="no", browse="no")
    kiosk = lab.daemon("kiosk", advertise="no", browse="no", peer=admin.host.link.ipv4)

    kiosk.call("fleet.join", token=token(admin), timeout=15)

    wait_members(kiosk, admin)


def test_a_key_that_was_added_joins_by_the_fleets_id(lab, admin):
    fleet = admin.status()["fleet"]["id"]
    kiosk = lab.daemon("kiosk")
    assert kiosk.refusal("fleet.join", token=fleet).name == "not_trusted"

    assert f"fleet join {fleet}" in admin.peerctl("fleet", "add", kiosk.id, "--role", "kiosk").out
    kiosk.peerctl("fleet", "join", fleet)

    assert members(admin)[kiosk.id] == ("kiosk", ["kiosk"])
    assert admin.refusal("fleet.add", peer=kiosk.id).name == "declined"


def test_a_members_name_is_the_fleets_and_nobody_elses(lab):
    admin = founded(lab, admit="anyone")
    lobby, door = enrolled(lab, admin, "lobby", "door")
    assert lobby.refusal("daemon.rename", name="door").name == "declined"
    assert admin.refusal("fleet.rename", peer="lobby", name="DOOR").name == "declined"
    renamed = admin.peerctl("fleet", "rename", lobby.id[:8], "hall").out
    assert renamed == f"renamed lobby ({lobby.id[:8]}) to hall\n"
    wait_until(lambda: lobby.status()["name"] == "hall", "it has its new name")
    door.stop()
    pretender = lab.daemon("door")
    admin.trust(pretender)
    admin.wait_connected(pretender)

    result = admin.call("message.send", to="door", body="for the member", queue=True)

    assert result["results"][0]["peer"] == door.id


def test_leaving_forgets_the_fleet_but_never_the_key_by_accident(lab, admin):
    [kiosk] = enrolled(lab, admin, "kiosk")
    admin.call("value.set", key="config", body="1")
    wait_until(lambda: kiosk.call("value.list")["values"], "it has the value")

    kiosk.peerctl("fleet", "leave")

    assert kiosk.refusal("fleet.list").name == "no_fleet"
    assert kiosk.call("value.list")["values"] == []
    kiosk.restart()
    assert "fleet" not in kiosk.status()
    assert "fleet export" in admin.peerctl("fleet", "leave", status=6).err
    admin.peerctl("fleet", "leave", "--discard-key")
    assert not list(admin.state.glob("fleet*"))


def test_records_and_values_pass_through_a_relay(lab):
    mesh = Mesh(lab, "ab bc", keyed=False)
    a, b, c = mesh
    b.call("fleet.create", name="shops")
    a.call("fleet.join", token=token(b, "admin"))
    c.call("fleet.join", token=token(b, "kiosk"))
    a.call("fleet.import", key=b.call("fleet.export")["key"])
    mesh.wait_path(a, c, "b")

    a.call("fleet.role", peer="c", roles=["screen"])

    wait_agreed(a, b, c)
    assert a.call("message.send", role="screen", body="hello")["results"][0]["peer"] == c.id


def test_moving_from_a_mesh_key_loses_no_message(lab):
    key, config = lab.directory / "mesh.key", lab.directory / "peerd.conf"
    key.write_text(secrets.token_hex(32))
    config.write_text(f"MeshKeyFile={key}\n")
    admin, one, other = machines = [lab.daemon(name, config=config) for name in ["office", "one", "other"]]
    admin.wait_connected(one, other)
    one.wait_connected(other)
    stream = other.subscribe(types="message")
    admin.call("fleet.create", name="shops")
    set_rules(admin, "Allow=member all *\n")
    sent = []

    def talk():
        for sender in [admin, one]:
            sent.append(str(len(sent)))
            sender.send(other, sent[-1])
        other.send(admin, "reply")

    for machine in [one, other]:
        joining = machine.spawn_peerctl("fleet", "join", token(admin))
        wait_until(lambda: talk() or not joining.running, "it has joined")
        joining.finish()
    wait_agreed(*machines)
    config.write_text("")
    for machine in machines:
        machine.reload()
        wait_until(lambda: talk() or machine.status()["mesh_keys"] == 0, "it has dropped the key")
    stays_true(lambda: not talk(), "they talk", 0.3)

    assert other.bodies() == [each.encode() for each in sent]
    assert all(each["trusted"] for each in stream.events_so_far("message"))


def test_a_session_from_before_the_join_goes_on_after_a_change_of_link(lab):
    office, lobby = founded(lab, admit="anyone"), lab.daemon("lobby", admit="anyone")
    gate = lab.daemon("gate", admit="anyone")
    gate.wait_connected(lobby)
    for daemon in [lobby, gate]:
        daemon.call("fleet.join", token=token(office, "admin"))
    wait_members(gate, lobby, office)
    lobby.send(gate, "before")

    gate.host.reset_tcp_connections()

    lobby.peerctl("send-file", "gate", "--name=after", "-", input="x")
    assert gate.bodies() == [b"before", b"after"]


def test_a_clone_that_waits_to_join_says_that_and_nothing_of_trust(lab, admin, here):
    kiosks = enrolled(lab, admin, "one", "other")
    (here / "token").write_text(token(admin, "kiosk"))
    admin.stop()
    clone = lab.daemon("clone", admit="trusted", join_token_file=here / "token")
    for kiosk in kiosks:
        wait_until(lambda: clone.peer(kiosk), "the clone finds the kiosk")
    wait_until(lambda: any("turned_away" in each for each in clone.peers(all=True)), "it turns one away")

    report = clone.peerctl("doctor", status=1).out

    assert report.startswith("join_failed\n") and "refused" not in report
    assert next(iter(clone.warnings())) == "join_failed"
    for text in [report, clone.peerctl("status").out, clone.peerctl("list", "--all").out]:
        assert "peerctl trust" not in text


def test_a_member_says_once_that_strangers_need_a_token(lab, admin):
    strangers = [lab.daemon(f"stranger-{number}") for number in range(5)]
    wait_until(lambda: len(admin.status().get("turned_away", [])) == 5, "all are turned away")

    for command in [["status"], ["doctor"], ["list", "--all"]]:
        [line] = [line for line in admin.peerctl(*command).out.splitlines() if "Turned away" in line]
        assert "and 2 more" in line and "fleet token" in line and "peerctl trust" not in line
    assert "fleet token" in admin.peerctl("send", strangers[0].id, "hello", status=6).err


def test_the_administrator_says_why_it_refused_an_enrolment(lab, admin, here):
    word = token(admin)
    admin.call("fleet.withdraw", id=word[:8])
    (here / "token").write_text(word)
    clone = lab.daemon("clone", admit="trusted", join_token_file=here / "token")
    wait_until(lambda: "withdrawn" in clone.warnings().get("join_failed", {}).get("cause", ""), "it is told")

    report = admin.peerctl("doctor", status=1).out

    assert f"refused to enrol clone ({clone.id[:8]}): the token has been withdrawn" in report
    assert "peerctl trust" not in report
    (here / "token").write_text(token(admin))
    clone.reload()
    wait_members(admin, clone)
    assert "refused" not in admin.findings()


@pytest.mark.parametrize("ttl, shown", [("7d", "7d"), ("36h", "1d12h"), ("90m", "1h30m")])
def test_a_tokens_life_is_listed_in_large_units(admin, ttl, shown):
    admin.peerctl("fleet", "token", "--ttl", ttl)

    assert admin.peerctl("fleet", "token", "--list").out.split()[-1] == shown
