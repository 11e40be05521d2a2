"""Peers that the tests play against a fleet, as docs/internals/wire-protocol.md describes it."""

import base64
import hashlib
import hmac
from types import SimpleNamespace

import pytest
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, utils
from cryptography.hazmat.primitives.serialization import load_der_public_key

from harness import frames, wait_until
from harness.fleets import enrolled, founded, members, set_rules, token
from harness.identity import Identity, id_bytes
from harness.records import parcel, public_key_of, record
from harness.wire import WirePeer

ENROLMENT, FLEET_RECORDS = 14, 13
FLEET, RECORD, HAS_KEY, JOINING = range(23, 27)
P256_ORDER = 0xFFFFFFFF00000000FFFFFFFFFFFFFFFFBCE6FAADA7179E84F3B9CAC2FC632551


@pytest.fixture
def admin(lab):
    return founded(lab)


def read_token(word):
    data = base64.b32decode(word.upper() + "====")
    return SimpleNamespace(id=data[:5], fleet=data[5:37], secret=data[37:53])


def statement(purpose, fleet, link):
    return b"peerd " + purpose + b"\0" + fleet + link.ids + link.secret


def token_proof(parts, link):
    proof = hmac.digest(parts.secret + parts.fleet, statement(b"join token", parts.fleet, link), "sha256")
    return frames.frame(ENROLMENT, b"\2\5" + parts.id + proof)


def ask(peer, admin, fleet):
    """A link on which the administrator has shown the fleet's key, and the payload by which it did."""
    link = peer.dial(admin)
    link.greet(extra=[(JOINING, fleet)])
    payload = link.expect(ENROLMENT)
    key, signature = payload[2 : 2 + payload[1]], payload[2 + payload[1] :]
    assert payload[0] == 1 and hashlib.sha256(key).digest() == fleet
    load_der_public_key(key).verify(
        signature, statement(b"fleet key", fleet, link), ec.ECDSA(hashes.SHA256())
    )
    return link, payload


def join(peer, admin, word):
    """The fleet's ID and key, and the records that a new member gets."""
    parts = read_token(word)
    link, proof = ask(peer, admin, parts.fleet)
    link.write(token_proof(parts, link))
    _, rules, own, *_ = (payload[1:] for payload in iter(lambda: link.expect(ENROLMENT), b"\5"))
    link.tcp.close()
    return SimpleNamespace(fleet=parts.fleet, key=proof[2 : 2 + proof[1]], rules=rules, record=own)


def show(peer, daemon, fleet, own):
    link = peer.dial(daemon)
    link.greet(extra=[(FLEET, fleet), (RECORD, own)])
    link.choose()
    return link


def give(link, key, *records):
    """Gives records of the fleet, and then says that it has no others."""
    summary = b"\1" + (8).to_bytes(4) + bytes(8)
    done = b"\5" + bytes(4)
    link.write(frames.open_channel(link.channel, FLEET_RECORDS))
    link.write(frames.data(link.channel, (parcel(key, *records) if records else b"") + summary))
    while not link.expect(frames.DATA).startswith(link.channel.to_bytes(4)):
        pass
    link.write(frames.data(link.channel, done))
    link.channel += 2


def respelt(encoded):
    """The same record under the other valid signature."""
    r, s = utils.decode_dss_signature(encoded[1 : 1 + encoded[0]])
    signature = utils.encode_dss_signature(r, P256_ORDER - s)
    return bytes([len(signature)]) + signature + encoded[1 + encoded[0] :]


def test_a_record_admits_only_its_own_key_and_never_after_a_removal(lab, admin):
    [kiosk] = enrolled(lab, admin, "kiosk")
    kiosk.stop()
    stolen, thief = WirePeer(lab), WirePeer(lab)
    got = join(stolen, admin, token(admin, "kiosk"))
    admin.stop()
    kiosk.start()

    with pytest.raises(EOFError, match="not_trusted"):
        show(thief, kiosk, got.fleet, got.record)
    forged = record(thief.identity, f"*member/{thief.id}", frames.fields((1, "thief"), (2, "admin")))
    with pytest.raises(EOFError, match="not_trusted"):
        show(thief, kiosk, got.fleet, forged)
    link = show(stolen, kiosk, got.fleet, respelt(got.record))
    assert members(kiosk)[stolen.id] == ("wire", ["kiosk"])

    admin.start()
    admin.call("fleet.remove", peer=stolen.id)

    assert link.close_reason() == "removed"
    for own in [got.record, respelt(got.record), b""]:
        for daemon in [admin, kiosk]:
            with pytest.raises(EOFError, match="removed"):
                show(stolen, daemon, got.fleet, own)


def test_a_new_member_knows_the_removals_before_it_has_had_any_session(lab, admin):
    stolen = WirePeer(lab)
    got = join(stolen, admin, token(admin, "admin"))
    admin.call("fleet.remove", peer=stolen.id)
    parts = read_token(token(admin))
    link, _ = ask(WirePeer(lab), admin, parts.fleet)

    link.write(token_proof(parts, link))

    welcome = list(iter(lambda: link.expect(ENROLMENT), b"\5"))
    assert any(f"*removed/{stolen.id}/".encode() in each for each in welcome)
    [kiosk] = enrolled(lab, admin, "kiosk")
    with pytest.raises(EOFError, match="removed"):
        show(stolen, kiosk, got.fleet, got.record)


def test_a_removal_ends_a_session_that_is_between_links(lab, admin):
    def state():
        [peer] = admin.call("peer.list", all=True)["peers"]
        return peer["state"]

    stolen = WirePeer(lab)
    got = join(stolen, admin, token(admin))
    show(stolen, admin, got.fleet, got.record).tcp.close()
    wait_until(lambda: state() == "connecting", "the link is lost")

    admin.call("fleet.remove", peer=stolen.id)

    wait_until(lambda: state() == "disconnected", "the session ends")


def test_old_rules_and_an_old_role_cannot_be_replayed(lab, admin):
    [kiosk] = enrolled(lab, admin, "kiosk")
    set_rules(admin, "Allow=member all *\n", kiosk)
    member = WirePeer(lab)
    got = join(member, admin, token(admin, "admin"))
    admin.call("fleet.role", peer=member.id, roles=["kiosk"])
    set_rules(admin, "", kiosk)

    link = show(member, kiosk, got.fleet, got.record)
    forged = record(member.identity, "*rules", b"Allow=member all *\n", version=2**50)
    give(link, got.key, got.rules, respelt(got.rules), got.record, forged)
    link.write(frames.open_channel(link.channel), frames.data(link.channel, frames.message(1, b"reboot")))

    while not (payload := link.expect(frames.DATA)).startswith(link.channel.to_bytes(4)):
        pass
    assert frames.parse_reason(payload[8:]) == "not_allowed"
    assert kiosk.call("fleet.rules") == admin.call("fleet.rules")
    assert members(kiosk)[member.id] == ("wire", ["kiosk"])


def test_nothing_from_a_member_is_acted_on_before_it_has_told_what_it_knows(lab, admin):
    member = WirePeer(lab)
    got = join(member, admin, token(admin))
    link = show(member, admin, got.fleet, got.record)

    link.write(frames.open_channel(link.channel), frames.data(link.channel, frames.message(1, b"early")))
    link.channel += 2
    link.sync()
    lab.daemon("later").call("fleet.join", token=token(admin))
    assert admin.inbox() == []

    give(link, got.key)
    wait_until(lambda: admin.bodies() == [b"early"], "the message is taken")


def test_a_machine_in_the_middle_gets_no_use_of_a_token(lab, admin):
    word = token(admin)
    parts = read_token(word)
    middle = WirePeer(lab)
    to_admin, fleet_proof = ask(middle, admin, parts.fleet)
    kiosk = lab.daemon("kiosk", advertise="no", browse="no")
    joining = kiosk.spawn_peerctl("fleet", "join", word, "--timeout", "15")

    def is_asking():
        with_kiosk.append(middle.dial(kiosk))
        return JOINING in with_kiosk[-1].greet(extra=[(FLEET, parts.fleet), (HAS_KEY, 1)])

    with_kiosk = []
    wait_until(is_asking, "it asks to join")
    with_kiosk[-1].write(frames.frame(ENROLMENT, fleet_proof))
    assert ENROLMENT not in [type for type, _ in with_kiosk[-1].rest()]

    # Even a true proof is of no use on another link.
    to_admin.write(token_proof(parts, with_kiosk[-1]))
    assert to_admin.close_reason() == "token_unknown"
    assert len(members(admin)) == 1 and joining.running


def test_a_false_fleet_enrols_nobody_and_ends_no_attempt(lab, admin):
    file = lab.directory / "token"
    file.write_text(word := token(admin))
    admin.stop()
    kiosk = lab.daemon("kiosk", join_token_file=file)
    fleet, false_key = read_token(word).fleet, Identity()
    key = public_key_of(false_key)

    for is_refusing in [True, False]:
        link = WirePeer(lab).dial(kiosk)
        assert link.greet(extra=[(FLEET, fleet), (HAS_KEY, 1)])[JOINING] == fleet
        signature = false_key.key.sign(statement(b"fleet key", fleet, link), ec.ECDSA(hashes.SHA256()))
        link.write(
            frames.frame(frames.CLOSE, b"\x0dtoken_expired")
            if is_refusing
            else frames.frame(ENROLMENT, bytes([1, len(key)]) + key + signature)
        )
        assert ENROLMENT not in [type for type, _ in link.rest()]

    assert "fleet" not in kiosk.status()
    [warning] = kiosk.warnings().values()
    assert "no machine with the fleet's signing key is in reach" in warning["message"]
    admin.start()
    wait_until(lambda: kiosk.status().get("fleet"), "it joins the true one")
    assert id_bytes(kiosk.status()["fleet"]["id"]) == fleet
