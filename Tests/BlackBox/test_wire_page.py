"""peerd against `page_peer`, which knows only what docs/internals/wire-protocol.md says."""

import json
import re
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from harness.values import counted, put, wait_known
from harness.waiting import wait_until
from page_peer import codec, discovery, identity
from page_peer.link import Link

HERE = Path(__file__).parent
PAGE = (HERE.parents[1] / "docs/internals/wire-protocol.md").read_text()


class PagePeer:
    """The program on a host of its own. Given `leads`, its ID is on that side of the daemon's."""

    name = "page"

    def __init__(self, lab, daemon, role, *options, leads=None):
        host = lab.host("page")
        if leads is not None:
            pem = key_for(daemon, leads).private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
            (host.directory / "key.pem").write_bytes(pem)
            options += ("--key", host.directory / "key.pem")
        command = [sys.executable, "-B", "-m", "page_peer", role, *options]
        self.process = host.spawn(*command, env={"PYTHONPATH": str(HERE)}, stdin=subprocess.PIPE)
        self.input = lab.enter_context(self.process.popen.stdin)
        self.id = self.wait_for("started")[0]["id"]

    def events(self, name):
        events = [json.loads(line) for line in self.process.out.split("\n")[:-1]]
        return [event for event in events if event.pop("event") == name]

    def wait_for(self, name, count=1):
        def enough():
            running = self.process.running
            found = len(self.events(name)) >= count
            assert found or running, f"the page peer stopped:\n{self.process.err}"
            return found

        wait_until(enough, f"the page peer has reported {name} {count} times")
        return self.events(name)

    def send(self, text):
        self.input.write(text.encode() + b"\n")
        self.input.flush()

    def leave(self):
        self.input.close()
        self.process.finish(status=0)


def key_for(daemon, leads):
    key = identity.new_key()
    while (identity.id_of(key.public_key()) < identity.parse_id(daemon.id)) != leads:
        key = identity.new_key()
    return key


@pytest.mark.parametrize("leads", [True, False], ids=["leading", "following"])
@pytest.mark.parametrize("role", ["dial", "listen"])
def test_a_session_from_discovery_to_leaving(lab, role, leads):
    alice = lab.daemon("alice", service="photo-share")
    peer = PagePeer(lab, alice, role, "--service", "photo-share", "--topic", "greeting", leads=leads)
    assert peer.wait_for("connected") == [{"name": "alice", "leads": leads}]
    alice.wait_connected(peer)
    assert (alice.peer(peer)["name"], alice.peer(peer)["nearby"]) == ("page", role == "listen")

    peer.send("héllo")
    peer.wait_for("delivered")
    assert [(it["from"], it["topic"], it["body"]) for it in alice.inbox()] == [(peer.id, "greeting", "héllo")]

    alice.peerctl("send", "--topic", "answer", "page", "wélcome")
    assert peer.events("message") == [{"topic": "answer", "body": "wélcome"}]

    # The heartbeat that starts a link is answered, and so is a later one.
    assert alice.peer(peer)["rtt"] is not None
    alice.peerctl("ping", "page")
    peer.wait_for("pinged", 2)

    peer.leave()
    wait_until(lambda: alice.peer(peer) is None, "alice has let the page peer go")
    assert f"page ({peer.id[:8]}) is stopping" in alice.process.err


def test_an_advertisement_alone_makes_a_peer_nearby(lab):
    alice = lab.daemon("alice", auto_connect="no")
    peer = PagePeer(lab, alice, "listen")

    listed = wait_until(lambda: alice.peer(peer), "alice sees the page peer")
    assert (listed["name"], listed["nearby"], listed["state"]) == ("page", True, "disconnected")

    alice.peerctl("invite", "page")
    peer.wait_for("connected")


def test_a_key_that_is_not_the_advertised_one_gets_no_hello(lab):
    alice = lab.daemon("alice", advertise="no", browse="no")
    other = identity.Me(identity.id_of(identity.new_key().public_key()), "other", "peerd", run=1)
    with alice.host.network():
        lab.enter_context(discovery.advertising(other, alice.port))

    peer = PagePeer(lab, alice, "dial")

    assert f"is not that of {identity.id_text(other.id)}" in peer.process.finish(status=1).err
    assert alice.peers() == []


def test_messages_larger_than_a_frame_pass_both_ways(lab, alice):
    # More than peerd sends without an `ack`, and many times the first credit.
    text = "".join(f"{number:08}" for number in range(600_000))
    peer = PagePeer(lab, alice, "dial")
    alice.wait_connected(peer)
    alice.trust(peer)

    peer.send(text)
    peer.wait_for("delivered")
    alice.peerctl("send", "page", "-", input=text)

    assert alice.bodies() == [text.encode()]
    assert peer.events("message") == [{"topic": "", "body": text}]


def test_a_guest_may_send_64_kib_and_no_more(lab, alice):
    peer = PagePeer(lab, alice, "dial")
    peer.send("x" * 65_536)
    peer.wait_for("delivered")
    peer.send("y" * 65_537)

    assert "Refused: too_large" in peer.process.finish(status=1).err
    assert alice.bodies() == [b"x" * 65_536]


def test_a_repeat_has_a_receipt_and_is_stored_once(lab, alice):
    peer = PagePeer(lab, alice, "dial", "--repeat")
    peer.send("once")
    peer.wait_for("repeated")
    peer.wait_for("delivered")
    peer.send("next")
    peer.leave()

    assert alice.bodies() == [b"once", b"next"]


@pytest.mark.parametrize("leads", [True, False], ids=["leading", "following"])
def test_a_session_resumes_and_each_side_replays_what_the_other_lacks(lab, alice, leads):
    peer = PagePeer(lab, alice, "dial", leads=leads)
    peer.send("before")
    peer.wait_for("delivered")
    peer.send("/cut\nlost on the way")
    peer.wait_for("cut")
    control, sent = alice.control(), counted(alice, "link_sent_bytes")
    call = control.submit("message.send", to=peer.id, body="unread" * 100)
    wait_until(lambda: counted(alice, "link_sent_bytes") > sent + 600, "alice has sent hers")

    peer.send("/redial")

    control.result(call)
    peer.wait_for("delivered", 2)
    assert alice.bodies() == [b"before", b"lost on the way"]
    assert [each["body"] for each in peer.events("message")] == ["unread" * 100]
    assert counted(alice, "links_total") == 2


def test_on_a_lane_a_late_message_is_refused_and_the_next_passes(lab, alice):
    peer = PagePeer(lab, alice, "dial", "--feature=lanes")
    peer.send("/within -5 late\n/within 60 in time")

    peer.wait_for("delivered")
    assert (peer.events("refused"), alice.bodies()) == ([{"reason": "timeout"}], [b"in time"])
    alice.send(peer, "direct", ttl=60)
    alice.send(peer, "queued", queue=True)
    direct, queued = peer.wait_for("lane", 2)
    assert direct["number"] > 0 and direct["has_deadline"] and queued["number"] == 0


@pytest.mark.parametrize("features", [[], ["--feature=chacha-datagrams"]], ids=["plain", "with the feature"])
@pytest.mark.parametrize("cipher", ["TLS_AES_128_GCM_SHA256", "TLS_CHACHA20_POLY1305_SHA256"])
def test_unreliable_messages_pass_as_datagrams_both_ways(lab, alice, cipher, features):
    events = alice.subscribe(types="message")
    peer = PagePeer(lab, alice, "dial", "--udp", "--topic=pose", f"--ciphers={cipher}", *features)
    alice.wait_connected(peer)
    alice.call("peer.ping", peer=peer.id)

    peer.send("/unreliable there")
    assert events.next_event("message", delivery="unreliable", topic="pose")["body"] == "there"
    # One that waits too long for the answer to a probe takes the link.
    wait_until(
        lambda: alice.send(peer, "back", delivery="unreliable") and peer.events("datagram"), "one comes"
    )
    assert peer.events("datagram")[0] == {"body": "back"}


def test_values_are_compared_fetched_and_given(lab, alice):
    put(alice, "old", "from before")
    peer = PagePeer(lab, alice, "dial", "--feature=values")
    alice.wait_connected(peer)
    alice.trust(peer)

    assert peer.wait_for("value") == [{"writer": "alice", "key": "old", "body": "from before"}]
    put(alice, "new", "unasked")
    assert peer.wait_for("value", 2)[1] == {"writer": "alice", "key": "new", "body": "unasked"}
    peer.send("/set status fine")
    wait_known(alice, {("page", "status"): "fine"}, keys="status")


def test_the_example_id_is_that_of_its_key():
    key = ec.derive_private_key(1, ec.SECP256R1())
    assert f"`{identity.id_text(identity.id_of(key.public_key()))}`" in PAGE


def example_frames():
    """The direction and the hexadecimal digits of each frame in the page's example."""
    block = PAGE.split("## An example")[1].split("```")[1]
    frames = re.findall(r"([<>])([^<>]*)", re.sub("#.*", "", block))
    return [(direction, "".join(digits.split())) for direction, digits in frames]


def test_the_example_is_what_peerd_hears_and_says(alice):
    with alice.host.network(), socket.create_connection(("127.0.0.1", alice.port)) as connection:
        connection.setblocking(True)
        link = Link(connection, key_for(alice, leads=True), dialled=True)
        for direction, digits in example_frames():
            if direction == ">":
                frame = bytes.fromhex(digits)
                assert codec.frame(frame[0], frame[4:]) == frame
                link.send(frame[0], frame[4:])
            else:
                assert re.fullmatch(digits, codec.frame(*link.receive()).hex())
        wait_until(lambda: "is stopping" in alice.process.err, "alice has read the close")

    assert [(it["name"], it["topic"], it["body"]) for it in alice.inbox()] == [("bob", "chat", "hi")]
