"""Trust that two users give by comparing six digits."""

import hmac
import re
import secrets
import subprocess
from collections import namedtuple

import pytest

from harness import frames, wait_until
from harness.wire import WirePeer

COMMIT, REVEAL, CONFIRM, CANCEL = range(1, 5)

Side = namedtuple("Side", "daemon link control start")


def start_pairing(one, other):
    """Returns each side's control connection and the answer to its `pair.start`."""
    controls = [one.control(), other.control()]
    calls = [controls[0].submit("pair.start", peer=other.id), controls[1].submit("pair.start", peer=one.id)]
    return controls, [control.result(call) for control, call in zip(controls, calls, strict=True)]


def trust_between(one, other):
    return one.peer(other)["trusted"], other.peer(one)["trusted"]


@pytest.mark.parametrize("admit", ["anyone", "ask", "trusted"])
def test_two_users_who_confirm_the_code_trust_each_other_for_good(lab, admit):
    alice, bob = (lab.daemon(name, admit=admit) for name in ["alice", "bob"])
    wait_until(lambda: alice.peer(bob) and bob.peer(alice), "they find each other")

    (hers, his), (shown_to_her, shown_to_him) = start_pairing(alice, bob)

    assert re.fullmatch(r"\d{6}", shown_to_her["code"])
    assert shown_to_her == {"peer": bob.id, "name": "bob", "code": shown_to_him["code"]}
    first = hers.submit("pair.confirm", peer=bob.id, match=True)
    alice.call("peer.ping", peer=bob.id)
    assert trust_between(alice, bob) == (False, False)
    assert his.call("pair.confirm", peer=alice.id, match=True)["peer"]["trusted"] is True
    assert hers.result(first)["peer"]["trusted"] is True

    for daemon in [alice, bob]:
        daemon.kill()
        daemon.start()
    alice.wait_connected(bob)
    bob.wait_connected(alice)
    assert trust_between(alice, bob) == (True, True)


def test_the_other_side_is_told_and_may_start_later(alice, bob):
    events = bob.subscribe()
    hers = alice.spawn_peerctl("pair", "bob", stdin=subprocess.PIPE)
    hers.popen.stdin.write(b"y\n")
    hers.popen.stdin.close()
    assert events.next_event("pairing")["from"] == alice.id

    his = bob.peerctl("pair", "alice", input="y\n")

    codes = [re.search(r"\b\d{3} \d{3}\b", result.out + result.err)[0] for result in [hers.finish(), his]]
    assert codes[0] == codes[1]
    assert trust_between(alice, bob) == (True, True)


def test_a_peer_that_admits_only_the_trusted_can_start_second(lab, alice):
    vault = lab.daemon("vault", admit="trusted")
    hers = alice.control()
    start = hers.submit("pair.start", peer="vault")
    wait_until(lambda: "refused" in alice.findings(), "alice is turned away")

    code = vault.control().call("pair.start", peer="alice")["code"]

    assert hers.result(start)["code"] == code


@pytest.mark.parametrize("answer", ["says no", "leaves", "crashes"])
def test_nobody_is_trusted_unless_both_confirm(alice, bob, answer):
    (hers, his), _ = start_pairing(alice, bob)
    confirm = hers.submit("pair.confirm", peer=bob.id, match=True)

    if answer == "says no":
        assert his.refusal("pair.confirm", peer=alice.id, match=False).name == "declined"
    elif answer == "leaves":
        his.socket.close()
    else:
        bob.kill()
        bob.start()

    assert hers.reply(confirm)["error"]["data"]["name"] == "declined"
    alice.wait_connected(bob)
    bob.wait_connected(alice)
    assert trust_between(alice, bob) == (False, False)


def test_a_failed_pairing_leaves_a_stranger_outside(lab):
    alice, bob = (lab.daemon(name, admit="trusted") for name in ["alice", "bob"])
    (hers, _), _ = start_pairing(alice, bob)

    hers.refusal("pair.confirm", peer=bob.id, match=False)

    wait_until(lambda: not alice.is_connected(bob) and not bob.is_connected(alice), "the session ends")


def test_pairing_alone_times_out(alice, bob):
    assert alice.refusal("pair.start", peer="bob", timeout=0.3).name == "timeout"
    assert trust_between(alice, bob) == (False, False)


def test_only_the_client_that_saw_the_code_can_confirm_it(alice, bob):
    alice.refusal("pair.confirm", peer=bob.id, match=True)
    (hers, his), _ = start_pairing(alice, bob)
    confirm = his.submit("pair.confirm", peer=alice.id, match=True)

    alice.refusal("pair.confirm", peer=bob.id, match=True)

    assert trust_between(alice, bob) == (False, False)
    hers.call("pair.confirm", peer=bob.id, match=True)
    assert his.result(confirm)["peer"]["trusted"] is True


def test_each_attempt_has_a_new_code_and_the_sixth_in_a_minute_is_refused(alice, bob):
    codes = set()
    for _ in range(5):
        (hers, his), (shown, _) = start_pairing(alice, bob)
        codes.add(shown["code"])
        confirm = his.submit("pair.confirm", peer=alice.id, match=True)
        hers.refusal("pair.confirm", peer=bob.id, match=False)
        assert "error" in his.reply(confirm)

    # Two of five codes are alike once in 100,000 runs.
    assert len(codes) >= 4
    assert alice.refusal("pair.start", peer="bob").name == "busy"


def step(number, value=b""):
    return frames.frame(frames.PAIRING, bytes([number]) + value)


def expect_step(link, number):
    payload = link.expect(frames.PAIRING)
    assert payload[0] == number
    return payload[1:]


def commitment(link, nonce):
    """For a link that the test dialled, as is `code_of`."""
    return hmac.digest(nonce, b"peerd pairing commitment dialler\0" + link.secret, "sha256")


def code_of(link, ours, theirs):
    digest = hmac.digest(link.secret, b"peerd pairing code\0" + link.ids + ours + theirs, "sha256")
    return f"{int.from_bytes(digest[:8]) % 1_000_000:06}"


@pytest.fixture
def middle(lab):
    """Alice and bob, apart, who have each begun to pair with a wire peer that has the other's name."""
    sides = []
    for name, mask in [("alice", "bob"), ("bob", "alice")]:
        daemon = lab.daemon(name, advertise="no")
        link, control = WirePeer(lab, mask).connect(daemon), daemon.control()
        link.sync()
        sides.append(Side(daemon, link, control, control.submit("pair.start", peer=mask)))
    return sides


def test_with_someone_in_the_middle_the_codes_differ(middle):
    nonce, codes = secrets.token_bytes(32), []
    for daemon, link, control, start in middle:
        expect_step(link, COMMIT)
        link.write(step(COMMIT, commitment(link, nonce)))
        theirs = expect_step(link, REVEAL)
        link.write(step(REVEAL, nonce), step(CONFIRM))
        link.sync()
        codes.append(control.result(start)["code"])
        assert codes[-1] == code_of(link, nonce, theirs)
        assert daemon.peer(link.peer)["trusted"] is False
        # What one daemon revealed is the best that there is to show the other.
        nonce = theirs

    # By design, they are alike once in a million runs.
    assert codes[0] != codes[1]
    for daemon, link, control, _ in middle:
        assert control.refusal("pair.confirm", peer=link.peer.id, match=False).name == "declined"
        assert daemon.peer(link.peer)["trusted"] is False


@pytest.mark.parametrize("way", ["passed on", "sent back"])
def test_steps_that_are_only_copied_give_no_code(middle, way):
    links = [side.link for side in middle]
    for number in [COMMIT, REVEAL]:
        values = [expect_step(link, number) for link in links]
        for link, value in zip(links, values[::-1] if way == "passed on" else values, strict=True):
            link.write(step(number, value))

    for side in middle:
        assert "in the middle" in side.control.reply(side.start)["error"]["message"]


def test_a_nonce_cannot_be_chosen_after_seeing_the_other(middle):
    _, link, control, start = middle[0]
    expect_step(link, COMMIT)
    link.write(step(REVEAL, bytes(32)), frames.frame(frames.PING, frames.u64(7)))
    while (seen := link.read()) != (frames.PONG, frames.u64(7)):
        assert seen[0] != frames.PAIRING, "it revealed its nonce before it had a commitment"

    link.write(step(COMMIT, commitment(link, bytes(32))))
    link.write(step(REVEAL, expect_step(link, REVEAL)))

    assert control.reply(start)["error"]["data"]["name"] == "declined"
    expect_step(link, CANCEL)


def test_a_new_link_after_the_nonce_is_revealed_gives_no_second_guess(middle):
    daemon, link, control, start = middle[0]
    expect_step(link, COMMIT)
    link.write(step(COMMIT, commitment(link, bytes(32))))
    expect_step(link, REVEAL)

    second = link.peer.connect(daemon, held=link.session)

    expect_step(second, CANCEL)
    assert control.reply(start)["error"]["data"]["name"] == "declined"


def test_a_new_link_before_the_nonce_is_revealed_starts_the_exchange_again(middle):
    daemon, link, control, start = middle[0]
    expect_step(link, COMMIT)

    second, nonce = link.peer.connect(daemon, held=link.session), secrets.token_bytes(32)
    expect_step(second, COMMIT)
    second.write(step(COMMIT, commitment(second, nonce)))
    theirs = expect_step(second, REVEAL)
    second.write(step(REVEAL, nonce))

    assert control.result(start)["code"] == code_of(second, nonce, theirs)
