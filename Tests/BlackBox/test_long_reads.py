"""A long read of the database goes in steps, between which commits go on."""

import select
import sqlite3
from contextlib import closing

import pytest

from harness.messaging import befriend

ROW_BYTES = 140


def fill_inbox(daemon, count):
    """Makes `count` copies of its one message, on the topics t/0 to t/29 in turn."""
    daemon.stop()
    with closing(sqlite3.connect(daemon.host.path(daemon.state / "peerd.db"))) as database, database:
        columns = [row[1] for row in database.execute("PRAGMA table_info(inbox)")]
        changed = {"seq": "n", "topic": "'t/' || (n % 30)", "size": str(ROW_BYTES)}
        database.execute(
            f"""WITH RECURSIVE numbers(n) AS (SELECT 2 UNION ALL SELECT n + 1 FROM numbers WHERE n <= {count})
            INSERT INTO inbox SELECT {", ".join(changed.get(name, name) for name in columns)}
            FROM numbers, (SELECT * FROM inbox WHERE seq = 1)"""
        )
        database.execute(
            "UPDATE inbox_state SET last_seq = ?, trusted_bytes = trusted_bytes + ?",
            (count + 1, count * ROW_BYTES),
        )
    daemon.start()


@pytest.fixture
def full(alice, bob):
    """bob, with a message on the topic "first" and 45,000 after it."""
    befriend(alice, bob)
    alice.send(bob, "x", topic="first")
    fill_inbox(bob, 45_000)
    alice.wait_connected(bob)
    return bob


def commits_until_answered(daemon, readers):
    """How many commits, one after another, are made before all the readers have been answered."""
    control, count = daemon.control(), 0
    while len(select.select([reader.socket for reader in readers], [], [], 0)[0]) < len(readers):
        control.call("cursor.ack", name="pacer", seq=1)
        count += 1
    return count


def add_cursor(daemon, name, *topics):
    with daemon.control() as control:
        control.call("event.subscribe", types=["message"], cursor=name, topics=list(topics))


def test_commits_go_on_while_backlogs_are_counted(full):
    add_cursor(full, "pacer", "first")
    for number in range(30):
        add_cursor(full, f"c{number:02}", f"t/{number}")
    reader = full.control()
    request = reader.submit("cursor.list")

    assert commits_until_answered(full, [reader]) >= 10
    assert [each["behind"] for each in reader.result(request)["cursors"][:30]] == [1500] * 30


@pytest.mark.parametrize("search", [{}, {"last": 1}], ids=["forward", "backward"])
@pytest.mark.parametrize("others", [0, 5000], ids=["one filter", "many filters"])
def test_commits_go_on_during_a_search_for_a_rare_message(full, search, others):
    add_cursor(full, "pacer", "first")
    reader = full.control()
    topics = ["first"] + [f"t/{number}/*" for number in range(others)]
    request = reader.submit("message.list", topic=topics, **search)

    assert commits_until_answered(full, [reader]) >= 8
    page = reader.result(request)
    assert [each["seq"] for each in page["messages"]] == [1] and not page["more"]


def test_a_commit_does_not_wait_behind_every_reader(full):
    add_cursor(full, "pacer", "first")
    readers = [full.control() for _ in range(20)]
    for reader in readers:
        reader.submit("message.list", topic=["none"])

    # Each reader takes about 25 steps.
    assert commits_until_answered(full, readers) >= 60


def test_a_page_is_filled_from_several_steps(full):
    page = full.call("message.list", topic=["t/7"], limit=1000)
    assert [each["seq"] for each in page["messages"]] == list(range(7, 30_000, 30)) and page["more"]
    assert len(full.inbox(topic=["t/7"])) == 1500


def test_an_outbox_page_is_shorter_where_messages_have_many_recipients(lab, alice):
    peers = [lab.daemon(f"peer{number}") for number in range(6)]
    for peer in peers:
        befriend(alice, peer)
        peer.stop()
    control = alice.control()
    for _ in range(500):
        control.submit("message.send", to=[peer.id for peer in peers], body="x", queue=True)
    ids = [control.next_reply()["result"]["id"] for _ in range(500)]

    first = alice.call("outbox.list")
    rest = alice.call("outbox.list", after=first["next"])
    assert first["more"] and not rest["more"]
    assert sorted(each["id"] for each in first["messages"] + rest["messages"]) == sorted(ids)
