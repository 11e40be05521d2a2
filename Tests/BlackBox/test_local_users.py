"""Two users of one daemon, each held to a prefix."""

import json
import os
import socket

import pytest

from harness import wait_until
from harness.messaging import befriend
from harness.shares import publish_file
from harness.streams import by_descriptor
from harness.transfers import Sending, submit, transfers
from harness.trees import snapshot, write
from harness.users import control_of
from harness.values import known, put

pytestmark = pytest.mark.needs_root

TILL, SIGN, OTHER = 2001, 2002, 2003
RULES = f"Allow=user:{TILL} all till/*\nAllow=user:{SIGN} all sign/*\n"
AWAY = "a" * 52


@pytest.fixture
def config(lab):
    (lab.directory / "peerd.conf").write_text(RULES)
    return lab.directory / "peerd.conf"


@pytest.fixture
def shop(lab, config):
    """Its folders are open to everyone, as the service's are to its group."""
    shop = lab.daemon("shop", config=config, receive_directory=lab.directory / "received")
    shop.socket.chmod(0o666)
    return shop


@pytest.fixture
def office(lab, shop):
    office = lab.daemon("office")
    befriend(shop, office)
    return office


class Belongings:
    """One of everything, of the till's. Whatever is named has `till/` or `secret` in its name."""

    def __init__(self, lab, shop, office):
        self.control = till = control_of(TILL, shop)
        file = write(lab.directory / "file")
        shop.call("peer.trust", peer=AWAY)
        till.call("event.subscribe", types="message", cursor="secret")
        office.send(shop, "secret", topic="till/order")
        Sending(office, file, to="shop", name="secret", topic="till/prices").result()
        till.call("value.set", key="till/total", body="secret")
        till.call("value.set", key="till/open", body="secret", held=True)
        self.message = till.call(
            "message.send", to=AWAY, topic="till/sale", body="x", queue=True, key="secret"
        )["id"]
        self.transfer = till.result(submit(till, file, to=AWAY, name="secret", topic="till/day", queue=True))[
            "id"
        ]
        publish_file(till, "till/menu", file)
        till.call("request.listen", topic="till/*")
        office.control().submit("request.send", to="shop", topic="till/ask", body="secret", timeout=60)
        self.request = till.next_event("request")["id"]
        till.call("stream.listen", name="till/pipe")
        self.ends = socket.socketpair()
        submit(office.control(), self.ends[1], "stream.open", peer="shop", name="till/pipe", timeout=60)
        self.stream = till.next_event("stream.incoming")["id"]
        guest = lab.daemon("guest")
        guest.wait_connected(shop)
        Sending(guest, file, to="shop", name="secret", topic="till/offer")
        self.offer = wait_until(shop.pending, "the offer waits")[0]["id"]

    def seen_by_root(self, shop):
        lists = ["message.list", "cursor.list", "file.list", "value.list", "outbox.list", "transfer.list"]
        return [shop.call(method) for method in [*lists, "pending.list", "share.list"]]


def attempts(has, office):
    """For each method that goes by topic, what the other user tries, and the error that it meets."""
    file = {"from": office.id, "name": "secret"}
    stream = {"id": has.stream}
    return {
        "message.send": [({"to": "office", "topic": "till/sale", "body": "x"}, "not_allowed")],
        "message.list": [
            ({}, None),
            ({"topic": "*/order", "last": 5}, None),
            ({"topic": "till/*"}, "not_allowed"),
        ],
        "event.subscribe": [
            ({"after": 0}, None),
            ({"types": "value"}, None),
            ({"topics": "till/*"}, "not_allowed"),
            ({"cursor": "secret"}, "not_allowed"),
        ],
        "outbox.list": [({}, None)],
        "outbox.cancel": [({"id": has.message}, "not_found")],
        "cursor.list": [({}, None)],
        "cursor.ack": [({"name": "secret", "seq": 1}, "not_found")],
        "cursor.delete": [({"name": "secret"}, "not_found")],
        "value.set": [
            ({"key": "till/total", "body": "0", "held": held}, "not_allowed") for held in [False, True]
        ],
        "value.unset": [({"key": "till/total"}, "not_allowed")],
        "value.list": [({}, None), ({"keys": "till/total"}, "not_allowed")],
        **{f"share.{verb}": [({"name": "till/menu"}, "not_allowed")] for verb in ["begin", "open", "remove"]},
        **{f"share.{verb}": [({}, "not_found")] for verb in ["commit", "entries", "confirm"]},
        **{f"share.{verb}": [({"index": 0}, "not_found")] for verb in ["put", "get"]},
        "share.add": [({"entries": []}, "not_found")],
        "share.wait": [({"name": "till/menu", "all": True}, "not_allowed")],
        "share.list": [({}, None), ({"name": "till/menu"}, "not_allowed")],
        "request.send": [({"to": "office", "topic": "till/ask", "body": ""}, "not_allowed")],
        "request.listen": [({"topic": "*"}, None), ({"topic": "till/ask"}, "not_allowed")],
        "request.reply": [({"id": has.request, "body": "no"}, "not_found")],
        "stream.open": [({"peer": "office", "name": "till/pipe"}, "not_allowed")],
        "stream.listen": [({"name": "till/other"}, "not_allowed")],
        "stream.accept": [(stream, "not_found")],
        "stream.decline": [(stream, None)],
        "stream.abort": [(stream, None)],
        "stream.end": [({**stream, "failed": True}, "not_found")],
        "stream.wait": [(stream, "not_found")],
        "file.send": [({"to": "office", "name": "x", "topic": "till/day"}, "not_allowed")],
        "file.end": [({}, None)],
        "file.list": [({}, None), (file, None), ({"topic": "till/*"}, "not_allowed")],
        "file.open": [(file, "not_found")],
        "file.remove": [(file, "not_found")],
        "transfer.list": [({}, None)],
        "transfer.cancel": [({"id": each}, "not_found") for each in [has.transfer, has.offer]],
        "pending.list": [({}, None)],
        "pending.accept": [({"id": has.offer}, "not_found")],
        "pending.decline": [({"id": has.offer}, "not_found")],
    }


def open_calls():
    """The same, for each method that is open to anyone."""
    plain = ["rpc.discover", "daemon.status", "daemon.id", "daemon.doctor", "daemon.metrics", "daemon.ticket"]
    return {
        **{name: [({}, None)] for name in [*plain, "peer.list"]},
        "daemon.info": [({}, None), ({"info": {"a": "b"}}, "not_allowed")],
        "discovery.scan": [({"timeout": 0.1}, None)],
        "peer.wait": [({"count": 1}, None)],
        "peer.ping": [({"peer": "office"}, None)],
        "fleet.list": [({}, "no_fleet")],
        "fleet.rules": [({}, "no_fleet"), ({"rules": "Allow=member all *"}, "permission_denied")],
        "rule.check": [({"who": "office", "action": "send", "topic": "x"}, None)],
    }


def test_no_method_lets_one_user_see_or_disturb_what_is_anothers(lab, shop, office, contract):
    has = Belongings(lab, shop, office)
    before = has.seen_by_root(shop)
    sign = control_of(SIGN, shop)
    tries = {"by_topic": attempts(has, office), "anyone": open_calls()}
    refusals = {"whole_machine": "not_allowed", "privileged": "permission_denied"}

    for name, method in contract.methods.items():
        access = method["x-access"]
        assert access in refusals or name in tries[access], f"say what {name} does for a user whom rules name"
        for params, error in [({}, refusals[access])] if access in refusals else tries[access][name]:
            with socket.socketpair()[0] as end:
                request = (
                    submit(sign, end, name, **params) if name == "file.open" else sign.submit(name, **params)
                )
            reply = sign.reply(request)
            assert reply.get("error", {}).get("data", {}).get("name") == error, (name, params)
            if name != "rpc.discover":
                assert not any(word in json.dumps(reply.get("result")) for word in ["till/", "secret"]), name

    assert has.seen_by_root(shop) == before
    office.send(shop, "secret", topic="till/order", delivery="live")
    Sending(office, lab.directory / "file", to="shop", name="secret", topic="till/prices").result()
    has.control.call("value.set", key="till/total", body="secret")
    office.control().submit("request.send", to="shop", topic="till/ask", body="secret")
    has.control.next_event("request")
    office.send(shop, "mine", topic="sign/text")
    assert sign.next_event("message")["body"] == "mine"
    assert "till/" not in json.dumps(sign.events) and "secret" not in json.dumps(sign.events)
    has.control.call("request.reply", id=has.request, body="yes")
    by_descriptor(has.control, "stream.accept", id=has.stream)[1].close()


def test_each_user_can_take_only_its_own_files(lab, shop, office):
    folder = write(lab.directory / "prices/list").parent
    office.peerctl("send-file", "shop", "--topic", "till/prices", folder, folder / "list")
    office.peerctl("send-file", "shop", "--topic", "sign/slide", write(lab.directory / "slide"))
    received = lab.directory / "received"
    home = shop.host.folder_of(TILL)

    # Users of the service's socket are in the daemon's group.
    shop.peerctl("receive", home, user=TILL, group=os.getgid())

    assert sorted(os.listdir(home)) == ["list", "prices"]
    assert snapshot(home / "prices") == snapshot(folder)
    assert [each["name"] for each in shop.call("file.list")["files"]] == ["slide"]
    assert [path.stat().st_mode & 0o077 for path in [received, received / office.id]] == [0, 0]


def test_the_receive_directory_opens_again_with_the_last_rule(lab, shop, office, config):
    Sending(office, write(lab.directory / "file"), to="shop").result()
    config.write_text("")
    shop.reload()

    folders = [lab.directory / "received", lab.directory / "received" / office.id]
    wait_until(
        lambda: [path.stat().st_mode & 0o7777 for path in folders] == [0o750] * 2, "the group may read"
    )


def test_a_cursor_holds_back_only_its_users_messages_and_a_key_only_its_users_repeats(shop, office):
    till, sign = control_of(TILL, shop), control_of(SIGN, shop)
    till.call("event.subscribe", cursor="reader")
    assert shop.call("cursor.list")["cursors"][0]["topics"] == ["till/*"]

    for control, topic in [(sign, "sign/a"), (till, "till/a"), (till, "till/a")]:
        control.call("message.send", to="office", topic=topic, body="x", key="1")

    assert [each["topic"] for each in office.inbox()] == ["sign/a", "till/a"]


def test_pipelined_sends_are_each_checked(shop, office):
    till = control_of(TILL, shop)
    topics = ["till/a", "till/b"] * 20 + ["sign/a"] + ["till/a"] * 5
    lines = [
        {"id": n, "method": "message.send", "params": {"to": "office", "topic": each, "body": "x"}}
        for n, each in enumerate(topics)
    ]

    till.write("".join(json.dumps(line) + "\n" for line in lines).encode())

    assert [n for n in range(len(topics)) if "error" in till.reply(n)] == [40]


def test_a_new_rule_holds_at_once_for_what_a_user_has_open(lab, shop, office, config):
    listener = office.control()
    listener.call("stream.listen", name="pipe")
    watcher, holder, opener, bystander = (control_of(OTHER, shop) for _ in range(4))
    watcher.call("event.subscribe")
    holder.call("value.set", key="alive", body="yes", held=True)
    bystander.call("value.set", key="other/alive", body="yes", held=True)
    ends = [lab.enter_context(end) for _ in range(3) for end in socket.socketpair()]
    opened = submit(opener, ends[0], "stream.open", peer="office", name="pipe")
    submit(listener, ends[2], "stream.accept", id=listener.next_event("stream.incoming")["id"])
    opener.result(opened)
    sending = submit(opener, ends[4], to="office", name="endless")
    ends[5].sendall(b"the start")
    wait_until(lambda: transfers(office, "running"), "the file moves")

    config.write_text(f"{RULES}Allow=user:{OTHER} all other/*\n")
    shop.reload()

    assert opener.next_event("stream.broken")["error"]["name"] == "not_allowed"
    assert opener.reply(sending)["error"]["data"]["name"] == "not_allowed"
    for control in [watcher, holder]:
        with pytest.raises((EOFError, ConnectionError)):
            control.next_reply()
    assert known(shop) == {("shop", "other/alive"): "yes"}
    bystander.call("daemon.id")


def test_a_rule_may_name_a_group_and_never_limits_root(lab, config):
    config.write_text(f"Allow=unix-group:{TILL} set till/*\nAllow=user:root read nothing\n")
    shop = lab.daemon("shop", config=config)
    shop.socket.chmod(0o666)

    shop.peerctl("set", "till/total", "1", user=TILL)
    assert "Allow=" in shop.peerctl("set", "sign/text", "1", user=TILL, status=6).err
    shop.peerctl("get", "till/total", user=TILL, status=6)
    shop.peerctl("set", "sign/text", "1", user=SIGN)
    put(shop, "anything", "1")
    shop.peerctl("allowed", f"unix-group:{TILL}", "set", "sign/text", status=6)

    config.write_text("Allow=user:no-such-user all *\n")
    assert "names nobody" in shop.host.run(*shop.command(), "--check-config", status=2).err
