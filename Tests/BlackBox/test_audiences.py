"""`respond` and `listen` with `--from`."""

import pytest

from harness.messaging import befriend, switch_off
from harness.streams import listening


@pytest.fixture(params=[("respond", "request"), ("listen", "stream")], ids=lambda pair: pair[0])
def commands(request):
    return request.param


@pytest.fixture
def serve(friend, commands):
    """Has bob tell each peer that he serves its own ID."""
    return lambda *options: listening(friend, commands[0], "t", *options, "--", "printenv", "PEERD_FROM")


@pytest.fixture
def refusal(bob, commands):
    """The name of the error with which bob turns a peer away, or None if he serves it."""

    def ask(peer):
        result = peer.peerctl(commands[1], bob.id, "t", status=None)
        if result.status == 0:
            assert result.out == peer.id + "\n"
            return None
        again = peer.peerctl(commands[1], bob.id, "t", "--json", status=6)
        return "declined" if '"declined"' in again.out and "--from" in result.err else "not_trusted"

    return ask


def test_only_the_named_peers_are_served(lab, alice, bob, serve, refusal):
    carol, dave = lab.daemon("carol"), lab.daemon("dave")
    befriend(bob, carol)
    befriend(bob, dave)
    serve("--from", "alice", "--from", carol.id[:8])
    assert [refusal(peer) for peer in [alice, carol, dave]] == [None, None, "declined"]


def test_a_named_guest_still_needs_guests(alice, bob, serve, refusal):
    bob.peerctl("untrust", "alice")
    strict = serve("--from", "alice")
    assert refusal(alice) == "not_trusted"
    strict.kill()
    serve("--from", "alice", "--guests")
    assert refusal(alice) is None


def test_a_name_stays_with_its_key_when_another_peer_takes_it(lab, alice, bob, serve, refusal):
    server = serve("--from", "alice")
    switch_off(alice, seen_by=bob)
    bob.peerctl("forget", alice.id)
    namesake = lab.daemon("second")
    namesake.restart(name="alice")
    befriend(bob, namesake)
    assert refusal(namesake) == "declined"

    bob.restart()
    server.wait_for_output("the daemon is back")
    namesake.wait_connected(bob)
    bob.wait_connected(namesake)
    assert refusal(namesake) == "declined"
    alice.start()
    befriend(bob, alice)
    assert refusal(alice) is None


def test_a_name_that_fits_nobody_is_an_error(alice, commands):
    result = alice.peerctl(commands[0], "t", "--from", "nobody", "--", "true", status=4)
    assert "listening" not in result.err


def test_each_request_goes_to_a_responder_that_serves_its_sender(lab, alice, friend):
    carol = lab.daemon("carol")
    befriend(friend, carol)
    for name in "alice", "carol":
        listening(friend, "respond", "t", "--from", name, "--", "echo", "for", name)
    for peer in alice, carol:
        assert peer.peerctl("request", "bob", "t").out == f"for {peer.name}\n"


@pytest.mark.parametrize(
    ("method", "params"), [("request.listen", {"topic": "t"}), ("stream.listen", {"name": "t"})]
)
def test_the_call_gives_the_keys_and_takes_no_empty_list(alice, bob, method, params):
    unseen = "a" * 52
    for peers in [], [unseen] * 257:
        assert bob.refusal(method, **params, **{"from": peers}).name == "invalid_params"
    assert bob.call(method, **params, **{"from": ["alice", unseen]}) == {"from": [alice.id, unseen]}
