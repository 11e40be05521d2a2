"""The Python package, on real daemons."""

import ast
import asyncio
import contextlib
import dataclasses
import os
import pydoc
import re
import shutil
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import sandbox, wait_until
from harness.fleets import enrolled, founded
from harness.imitation import imitate
from harness.messaging import MIB
from harness.pages import blocks
from harness.shares import noise, slides, tree
from harness.trees import write
from harness.values import keyed, known, listed, put, wait_known
from harness.waiting import PATIENCE

PACKAGE = sandbox.PROJECT / "clients/python"
sys.path.insert(0, str(PACKAGE))

import peerd  # noqa: E402
from peerd import errors  # noqa: E402
from peerd._client import _Runner  # noqa: E402
from peerd._connection import Connection  # noqa: E402

PAGE = blocks((sandbox.PROJECT / "docs/guides/python.md").read_text(), "python")


@pytest.fixture
def pair(lab):
    return keyed(lab, "alice", "bob")


@pytest.fixture
def hers(pair, monkeypatch):
    monkeypatch.setenv("PATH", sandbox.PATH)
    with peerd.Client(pair[0].socket) as client:
        yield client


@pytest.fixture
def his(pair):
    with peerd.Client(pair[1].socket) as client:
        yield client


@pytest.fixture(params=["blocking", "asyncio"])
def either(request, pair, monkeypatch):
    """Starts a method of a connected client of alice's, and returns a future. Its patience is 1 s."""
    monkeypatch.setenv("PATH", sandbox.PATH)
    if request.param == "blocking":
        with ThreadPoolExecutor() as threads, peerd.Client(pair[0].socket, patience=1) as client:
            client.id()
            yield lambda name, *words, **options: threads.submit(getattr(client, name), *words, **options)
        return
    runner, client = _Runner(), peerd.AsyncClient(pair[0].socket, patience=1)
    runner.run(client.id())
    yield lambda name, *words, **options: runner.start(getattr(client, name)(*words, **options))
    runner.run(client.close())
    runner.stop()


def run_python(daemon, program):
    environment = {"PEERD_SOCKET": str(daemon.socket), "PYTHONPATH": str(PACKAGE)}
    return daemon.host.spawn(sys.executable, "-BSuc", program, env=environment)


def test_it_has_each_error_and_uses_only_methods_that_the_daemon_has(contract):
    names = {name for each in contract.methods.values() for name in each["x-errors"]} | set(
        contract.document["x-errors"]
    )
    for name in names:
        error = errors.from_json({"message": "why", "data": {"name": name}})
        assert type(error) is not peerd.PeerdError and error.name == type(error).name == name
    texts = {
        node.value
        for path in PACKAGE.glob("peerd/*.py")
        for node in ast.walk(ast.parse(path.read_text(), feature_version=(3, 9)))
        if isinstance(node, ast.Constant) and isinstance(node.value, str)
    }
    used = {text for text in texts if re.fullmatch(r"[a-z]+\.[a-z_]+", text)}
    assert len(used) > 20 and used <= {*contract.methods, *contract.events}
    public = [{name for name in dir(kind) if name[0] != "_"} for kind in [peerd.AsyncClient, peerd.Client]]
    assert public[0] - public[1] == {"post_lines"} and public[1] <= public[0]


def test_messages_cursors_and_errors(pair, hers, his):
    assert [peer.name for peer in hers.list()] == ["bob"] and hers.ping("bob") > 0
    for body in ["one", b"\xff two"]:
        assert hers.send("bob", body, topic="orders/1").outcomes[0].status == "delivered"
    with his.messages("orders/*", cursor="till") as messages:
        first = messages.next()
        assert (first.sender.name, first.sender.trusted, first.text) == ("alice", True, "one")
        first.ack()
    assert his.messages("orders/*", cursor="till").next().body == b"\xff two"
    assert [each.seq for each in his.inbox(last=1)] == [2]

    with pytest.raises(errors.PeerNotFound, match="did you mean") as caught:
        hers.send("bbo", "hi", timeout=0.1)
    assert not caught.value.may_have_happened
    with pytest.raises(errors.TooLarge):
        hers.send("bob", bytes(20 * MIB))
    with pytest.raises(errors.Timeout):
        his.messages("quiet").next(timeout=0.05)
    with pytest.raises(peerd.NoDaemon), peerd.Client("/run/none") as absent:
        absent.id()


@pytest.mark.parametrize(
    ("call", "method", "key", "places"),
    [
        ("inbox", "message.list", "messages", [0]),
        ("values", "value.list", "values", [2, 1]),
        ("shares", "share.list", "shares", ["a"]),
    ],
    ids=["inbox", "values", "shares"],
)
def test_pages_that_do_not_advance_are_an_error(lab, call, method, key, places):
    pages = [{key: [], "more": True, "next": place} for place in places]
    socket = imitate(lab, lab.directory / "imitation", {method: pages})
    with peerd.Client(socket) as client, pytest.raises(errors.ProtocolError, match="do not advance"):
        getattr(client, call)()


def test_a_value_that_changes_between_pages_is_listed_once(lab, alice):
    put(alice, "mode", "old")
    [old] = listed(alice)
    put(alice, "mode", "new")
    [new] = listed(alice)
    held = {**old, "held": True, "body": "held"}
    pages = [{"values": [old, held], "more": True, "next": 1}, {"values": [new], "more": False, "next": 2}]

    with peerd.Client(imitate(lab, lab.directory / "imitation", {"value.list": pages})) as client:
        assert [each.text for each in client.values()] == ["new", "held"]
        assert client.get("mode").text == "new"


def test_many_threads_share_one_client(hers, his):
    with ThreadPoolExecutor(20) as threads:
        receipts = list(threads.map(lambda number: hers.send("bob", str(number)), range(500)))
    assert len({each.id for each in receipts}) == 500
    assert sorted(int(each.text) for each in his.inbox()) == list(range(500))


def test_what_is_posted_arrives_in_order_and_before_a_later_call(hers, his):
    messages = his.messages("pose")
    hers.ping("bob")

    def post():
        for number in range(20_000):
            hers.post("pose", str(number) if number % 2 else b"%d" % number)
        hers.publish("pose", "20000")

    with ThreadPoolExecutor() as threads:
        posting = threads.submit(post)
        assert [int(messages.next(timeout=20).text) for _ in range(20_001)] == list(range(20_001))
        posting.result()
    hers.post("pose", "alone")
    assert messages.next(timeout=20).text == "alone"


def test_what_lasts_outlives_a_restart(pair, hers, his):
    alice, bob = pair
    messages, changes = his.messages("news"), his.value_changes("config/*")
    hold = his.hold("alive", "yes")
    his.respond("double", lambda request: request.body * 2)
    for key in ["config/same", "config/gone"]:
        hers.set(key, "1")
        assert changes.next(timeout=20).key == key
    hers.send("bob", "before", topic="news")
    assert messages.next().text == "before"

    bob.kill()
    hold.update("still")
    hers.unset("config/gone")
    hers.send("bob", "meanwhile", topic="news", queue=True)
    bob.start()

    assert messages.next(timeout=20).text == "meanwhile"
    change = changes.next(timeout=20)
    assert (change.key, change.gone) == ("config/gone", True)
    assert hers.get("alive", wait=True, timeout=20).text == "still"
    wait_until(lambda: hers.request_each(["bob"], "double", "x")[0].body == b"xx", "it answers again")
    hold.close()
    wait_known(alice, {("alice", "config/same"): "1"})


def test_a_call_that_the_daemon_dies_on_says_that_its_outcome_is_unknown(pair, hers):
    alice, _ = pair
    hers.id()
    alice.process.signal(signal.SIGSTOP)
    with ThreadPoolExecutor() as threads:
        sending = threads.submit(hers.send, "bob", "hi")
        wait_until(lambda: has_unread(alice), "it is written")
        alice.kill()
        with pytest.raises(peerd.OutcomeUnknown) as caught:
            sending.result()
    assert caught.value.may_have_happened
    alice.start()
    assert hers.id() == alice.id


def has_unread(daemon):
    """A Unix connection is listed in its client's network namespace."""
    lines = subprocess.run(
        ["ss", "-xH", "src", daemon.socket], capture_output=True, text=True, check=True
    ).stdout
    return any(line.split()[2] != "0" for line in lines.splitlines())


def test_a_responder_answers_100_at_once_and_tells_of_its_failures(hers, his):
    together = threading.Barrier(100, timeout=20)
    his.respond("meet", lambda request: (together.wait(), request.body)[1])
    his.respond("fail", lambda request: 1 / 0)
    with ThreadPoolExecutor(100) as threads:
        answers = list(threads.map(lambda number: hers.request("bob", "meet", str(number)).text, range(100)))
    assert answers == list(map(str, range(100)))
    failed = hers.request("bob", "fail")
    assert failed.exit_status == 1 and b"ZeroDivisionError" in failed.error_output
    assert isinstance(hers.request_each(peerd.ALL, "nothing")[0].error, errors.NoListener)


def test_a_guest_is_not_told_why_a_responder_failed(alice, bob, caplog):
    """The blocking client answers through the one for asyncio, so this covers both."""
    with peerd.Client(alice.socket) as guest, peerd.Client(bob.socket) as host:
        host.respond("fail", lambda request: 1 / 0, guests=True)
        failed = guest.request("bob", "fail")
    assert (failed.exit_status, failed.body, failed.error_output) == (1, b"", b"")
    assert "ZeroDivisionError" in caplog.text


def test_a_progress_callback_that_fails_is_logged_and_stops_nothing(lab, hers, caplog):
    hers.send_file("bob", write(lab.directory / "file", noise(MIB)), progress=lambda done, size: 1 / 0)
    assert "ZeroDivisionError" in caplog.text


def test_files_streams_and_shares(lab, hers, his):
    seen, source = [], slides(lab.directory / "source", 1)
    file = write(lab.directory / os.fsdecode(b"-odd \xff"), noise(3 * MIB))
    hers.send_file("bob", file, progress=lambda done, size: seen.append((done, size)))
    hers.send_file("bob", source)
    assert seen[-1] == (3 * MIB, 3 * MIB)
    got = his.receive(lab.directory / "got")
    assert [os.path.basename(each) for each in got] == [file.name, "source"]
    assert (lab.directory / "got" / file.name).read_bytes() == file.read_bytes()

    def echo(streams):
        with streams.next() as stream:
            stream.write(stream.read_all().upper())
        streams.next().close()

    with ThreadPoolExecutor() as threads, his.listen("echo") as streams:
        serving = threads.submit(echo, streams)
        with hers.stream("bob", "echo") as stream:
            stream.write(b"a" * MIB)
            stream.finish_writing()
            assert stream.read_all() == b"A" * MIB
        with pytest.raises(errors.StreamBroken), hers.stream("bob", "echo") as stream:
            stream.read()
        serving.result()

    assert hers.share("slides", source).version == 1
    assert his.mirror("slides", lab.directory / "copy").changed
    assert tree(lab.directory / "copy") == tree(source)
    wait_until(lambda: [each.name for each in hers.shares()[0].mirrors] == ["bob"], "the mirror is listed")
    with pytest.raises(errors.Declined):
        his.mirror("slides", source)
    hers.unshare("slides")


def test_a_mirror_logs_where_it_kept_what_it_could_not_move(alice, here):
    def mirror(version):
        alice.peerctl("share", "slides", slides(here / "source", version))
        program = f"import peerd\nwith peerd.Client() as client: client.mirror('slides', '{here}/copy')"
        return run_python(alice, program).finish().err

    assert "kept" not in mirror(1)
    # A mount point cannot be moved, even by root.
    (here / "copy/added").mkdir()
    alice.host.run("mount", "--no-mtab", "-t", "tmpfs", "added", here / "copy/added")
    assert ".copy.peerd/kept" in mirror(2)


def test_the_async_client_serves_many_tasks(pair):
    async def main():
        async with peerd.AsyncClient(pair[0].socket) as hers, peerd.AsyncClient(pair[1].socket) as his:
            arrived, everyone = [], asyncio.Event()

            async def meet(request):
                arrived.append(request)
                if len(arrived) == 100:
                    everyone.set()
                await everyone.wait()
                return request.body

            await his.respond("meet", meet)
            messages = await his.messages("pose")
            answers = await asyncio.gather(*(hers.request("bob", "meet", str(n)) for n in range(100)))
            assert [each.text for each in answers] == list(map(str, range(100)))
            for number in range(2000):
                await hers.post("pose", str(number))
            assert [int((await anext(messages)).text) for _ in range(2000)] == list(range(2000))

    asyncio.run(asyncio.wait_for(main(), 30))


def test_timeouts_are_caught_where_asyncio_has_its_own_error(hers, monkeypatch):
    """As it has before Python 3.11."""
    own = type("TimeoutError", (Exception,), {})
    monkeypatch.setattr(asyncio, "TimeoutError", own)

    async def wait_for(work, _):
        work.close()
        raise own

    monkeypatch.setattr(asyncio, "wait_for", wait_for)
    with pytest.raises(errors.Timeout):
        hers.messages("quiet").next(timeout=0.01)
    with pytest.raises(errors.Timeout):
        hers.get("absent", wait=True, timeout=0.01)


def test_a_reader_that_polls_goes_on_after_a_restart(pair, hers, his):
    messages = his.messages("news")

    def poll():
        try:
            return messages.next(timeout=0).text == "after"
        except errors.Timeout:
            return False

    pair[1].restart()
    hers.send("bob", "after", topic="news", queue=True)
    wait_until(poll, "it comes")


def test_a_hold_that_is_updated_while_it_is_being_held_again_has_the_update(pair, monkeypatch):
    call = Connection.call

    async def main():
        async with peerd.AsyncClient(pair[0].socket) as hers:
            hold, updated = await hers.hold("alive", "old"), asyncio.Event()

            async def call_and_update(connection, method, params=None):
                reply = await call(connection, method, params)
                if params.get("body") == "old":
                    await hold.update("new")
                    updated.set()
                return reply

            monkeypatch.setattr(Connection, "call", call_and_update)
            await asyncio.to_thread(pair[0].restart)
            await updated.wait()
            async for value in hers.value_changes("alive"):
                if value.text == "new":
                    break

    asyncio.run(asyncio.wait_for(main(), 20))


def test_closing_a_stream_wakes_its_reader(pair):
    async def main():
        async with peerd.AsyncClient(pair[0].socket) as hers, peerd.AsyncClient(pair[1].socket) as his:
            streams = await his.listen("quiet")
            stream, other = await asyncio.gather(hers.stream("bob", "quiet"), anext(streams))
            reading = asyncio.ensure_future(stream.read())
            await asyncio.sleep(0)
            stream.close()
            with pytest.raises(errors.StreamBroken):
                await reading
            other.close()

    asyncio.run(asyncio.wait_for(main(), 20))


def test_large_posts_wait_for_the_daemon_and_too_large_ones_are_refused(pair, hers):
    with pytest.raises(errors.TooLarge):
        hers.post("frames", bytes(20 * MIB))
    hers.id()
    with ThreadPoolExecutor() as threads:
        pair[0].process.signal(signal.SIGSTOP)
        try:
            posting = threads.submit(lambda: [hers.post("frames", bytes(MIB)) for _ in range(10)])
            with pytest.raises(TimeoutError):
                posting.result(timeout=0.5)
        finally:
            pair[0].process.signal(signal.SIGCONT)
        posting.result()


def test_posts_are_dropped_while_the_daemon_is_away(pair, either, caplog):
    pair[0].stop()
    for body in ["lost", bytes(MIB)] * 30:
        either("post", "pose", body).result(PATIENCE)
    assert caplog.text.count("dropping posts") == 1

    pair[0].start()
    with peerd.Client(pair[0].socket) as reader, reader.messages("pose") as messages:
        either("post", "pose", "fresh").result(PATIENCE)
        assert messages.next(PATIENCE).text == "fresh"
    pair[0].stop()
    either("post", "pose", "lost").result(PATIENCE)
    either("close").result(PATIENCE)


def test_a_new_call_waits_once_for_a_daemon_that_is_away(lab, pair, either):
    pair[0].stop()
    folder = lab.directory / "folder"
    for words in [["id"], ["receive", folder], ["share", "slides", folder], ["mirror", "slides", folder]]:
        either("post", "pose", "lost").result(PATIENCE)
        start = time.monotonic()
        with pytest.raises(peerd.NoDaemon):
            either(*words).result(PATIENCE)
        assert 1 <= time.monotonic() - start < 2, words


def is_worked_on(folder):
    """Whether a process has it as an argument."""
    for path in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if bytes(folder) in (path / "cmdline").read_bytes().split(b"\0"):
                return True
    return False


@pytest.mark.parametrize(
    "call",
    ["peerd.Client().receive({})", "asyncio.run(peerd.AsyncClient().receive({}))"],
    ids=["blocking", "asyncio"],
)
@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT])
def test_peerctl_ends_with_the_program(lab, alice, call, number):
    folder = lab.directory / "got"
    program = run_python(alice, "import asyncio, peerd\n" + call.format(f"'{folder}', wait=True"))
    wait_until(folder.exists, "peerctl waits")
    assert is_worked_on(folder)
    program.signal(number)
    assert "Exception ignored" not in program.finish(status=None).err
    wait_until(lambda: not is_worked_on(folder), "peerctl ends")


@pytest.mark.parametrize("end", ["task.cancel()", "await client.close()"])
def test_a_fork_does_not_keep_peerctl_running(lab, alice, end):
    folder = lab.directory / "got"
    program = f"""
import asyncio, multiprocessing, os, signal, peerd
async def main():
    client = peerd.AsyncClient()
    task = asyncio.create_task(client.receive("{folder}", wait=True))
    while not os.path.exists("{folder}"):
        await asyncio.sleep(0.01)
    multiprocessing.get_context("fork").Process(target=signal.pause, daemon=True).start()
    {end}
    await asyncio.gather(task, return_exceptions=True)
asyncio.run(main())
"""
    run_python(alice, program).finish(status=0)
    assert not is_worked_on(folder)


def test_peerctl_ends_with_its_client(lab, either):
    folder = lab.directory / "got"
    receiving = either("receive", folder, wait=True)
    wait_until(folder.exists, "peerctl waits")
    either("close").result(PATIENCE)
    with pytest.raises(errors.Closed):
        receiving.result(PATIENCE)
    assert not is_worked_on(folder)


@pytest.mark.parametrize("end", ["stop", "kill"])
def test_calls_that_wait_outlive_a_restart(lab, pair, either, his, end):
    alice, bob = pair
    folder, copy, source = (lab.directory / name for name in ["got", "copy", "source"])
    his.share("slides", slides(source, 1))
    wait_until(lambda: alice.call("share.list")["shares"], "alice knows of the share")
    bob.stop()
    calls = [
        either("wait", "bob", timeout=60),
        either("get", "config", wait=True),
        either("mirror", "slides", copy),
        either("receive", folder, wait=True),
    ]
    wait_until(lambda: folder.exists() and is_worked_on(copy), "they wait")

    getattr(alice, end)()
    with pytest.raises(peerd.NoDaemon):
        either("id").result(PATIENCE)
    alice.start()
    bob.start()
    his.set("config", "dark")
    his.send_file("alice", write(lab.directory / "file"))

    peer, value, share, paths = (each.result(PATIENCE) for each in calls)
    assert (peer.name, value.text, share.changed, paths) == ("bob", "dark", True, [str(folder / "file")])
    assert tree(copy) == tree(source)


def test_a_timeout_runs_on_while_the_daemon_is_away(lab, pair, either):
    folder = lab.directory / "got"
    receiving = either("receive", folder, wait=True, timeout=3)
    wait_until(folder.exists, "peerctl waits")
    pair[0].kill()
    with pytest.raises(errors.Timeout, match="went away"):
        receiving.result(PATIENCE)


def test_files_that_were_moved_before_the_daemon_went_are_returned(lab, hers, monkeypatch):
    lines = '{"file":"got/first"}\n{"error":{"message":"gone","data":{"name":"no_daemon"}}}'
    write(lab.directory / "bin/peerctl", f"#!/bin/sh\necho '{lines}'\nexit 3\n".encode()).chmod(0o755)
    monkeypatch.setenv("PATH", f"{lab.directory}/bin:{sandbox.PATH}")
    assert hers.receive("got", wait=True) == ["got/first"]


def test_get_and_listen_go_on_if_the_daemon_stops_during_their_own_calls(pair, hers, his, monkeypatch):
    call, failing = Connection.call, {"value.list", "stream.accept"}

    async def fail_once(connection, method, *rest):
        if method in failing:
            failing.remove(method)
            raise errors.Stopping("the daemon is stopping")
        return await call(connection, method, *rest)

    monkeypatch.setattr(Connection, "call", fail_once)
    his.set("config", "dark")
    assert his.get("config", wait=True, timeout=PATIENCE).text == "dark"
    with ThreadPoolExecutor() as threads, his.listen("echo") as streams:
        accepting = threads.submit(streams.next, PATIENCE)
        with pytest.raises(errors.Timeout):
            hers.stream("bob", "echo", timeout=1)
        assert not failing
        pair[1].restart()
        wait_until(lambda: threads.submit(hers.stream, "bob", "echo").exception() is None, "it listens again")
        assert accepting.result().peer == pair[0].id


def test_publish_takes_a_key_and_post_a_time_to_live(pair, either, his):
    messages = his.messages("news")
    his.ping("alice")
    for body in ["first", "again"]:
        either("publish", "news", body, delivery="stored", key="17").result(PATIENCE)
    assert messages.next(PATIENCE).text == "first" and len(his.inbox()) == 1
    either("post", "news", "fresh", delivery="unreliable", ttl=PATIENCE).result(PATIENCE)
    assert messages.next(PATIENCE).text == "fresh"

    pair[1].host.link.cut()
    either("post", "news", "stale", ttl=0.05).result(PATIENCE)
    with pytest.raises(errors.PeerdError):
        either("ping", "bob", timeout=0.5).result(PATIENCE)
    pair[1].host.link.mend()
    either("post", "news", "later").result(PATIENCE)
    assert messages.next(PATIENCE).text == "later"


def test_a_bad_delivery_or_time_to_live_is_refused_with_no_daemon():
    with peerd.Client("/run/none") as client:
        for method in [client.post, client.publish, client.send]:
            with pytest.raises(errors.InvalidParams, match="unrelaible"):
                method("pose", "x", delivery="unrelaible")
        for ttl in [0, -1, float("nan"), float("inf")]:
            with pytest.raises(errors.InvalidParams, match="ttl"):
                client.post("pose", "x", ttl=ttl)


def test_help_shows_every_field(hers, his):
    messages = his.messages("news")
    for delivery in ["stored", "live"]:
        hers.send("bob", "hi", topic="news", delivery=delivery)
        message = messages.next(PATIENCE)
        assert message.delivery == delivery
    assert his.inbox()[0].delivery == "stored"

    names = [name for name in dir(message) if name[0] != "_"]
    fields = {peerd.Message: names, peerd.AsyncMessage: names}
    for kind in filter(dataclasses.is_dataclass, vars(peerd).values()):
        if isinstance(kind, type):
            fields[kind] = [each.name for each in dataclasses.fields(kind)]
    for kind, names in fields.items():
        text = pydoc.plain(pydoc.render_doc(kind))
        assert [name for name in names if not re.search(rf"(?m)\b{name}(: |\(|$)", text)] == [], kind


def test_a_failed_send_has_each_recipients_outcome(lab, pair, hers):
    for send, what in [(hers.send, "hi"), (hers.send_file, write(lab.directory / "file"))]:
        with pytest.raises(errors.PeerNotFound) as caught:
            send(["bob", "carol"], what)
        assert caught.value.outcomes == [
            peerd.Outcome(pair[1].id, "bob", "delivered"),
            peerd.Outcome(None, "carol", "not_sent"),
        ]
    assert peerd.NoDaemon("gone").outcomes == []


def test_the_pages_robot_survives_a_restart(pair, hers):
    alice, bob = pair
    [program] = (each for each in PAGE if each.startswith("# robot.py"))
    assert len(program.splitlines()) <= 20
    robot = run_python(bob, program)
    for word in ["left", "right"]:
        wait_until(lambda: ("bob", "alive") in known(alice), "the robot is up")
        with ThreadPoolExecutor(100) as threads:
            wait_until(lambda: hers.request_each("bob", "battery")[0].error is None, "it answers")
            assert set(threads.map(lambda _: hers.request("bob", "battery").text, range(100))) == {"87"}
        with hers.messages("robots/*") as news:
            hers.ping("bob")
            hers.send("bob", word, topic="drive")
            assert news.next(timeout=20).text == word
        bob.restart()
    assert robot.running


def test_the_pages_emergency_stop_names_the_robot_that_it_missed(lab):
    [program] = (each for each in PAGE if each.startswith("# stop.py"))
    office = founded(lab)
    near, away = enrolled(lab, office, "near", "away", role="robot")
    away.stop()
    with peerd.Client(near.socket) as robot, robot.messages("stop") as stops:
        assert run_python(office, program).finish().out.endswith("['away']\n")
        assert stops.next(PATIENCE).text == "stop"


@pytest.mark.parametrize(
    "program", [each for each in PAGE if not each.startswith(("# robot.py", "# stop.py"))]
)
def test_the_pages_other_examples_run(lab, pair, his, program):
    slides(pair[0].host.directory / "slides", 1)
    write(pair[0].host.directory / "report.pdf")
    his.respond("battery", lambda request: "87")
    his.set("config", "dark")
    his.join("robots")
    wait_until(lambda: pair[0].peer(pair[1])["groups"], "alice knows bob's group")

    run_python(pair[0], program).finish()


def test_it_installs_from_a_wheel_and_from_git(tmp_path):
    repository = tmp_path / "repository"
    shutil.copytree(PACKAGE, repository / "clients/python", ignore=shutil.ignore_patterns("__pycache__"))
    git = ["git", "-C", repository, "-c", "user.name=test", "-c", "user.email=test@localhost"]
    for words in [["init", "--quiet"], ["add", "--all"], ["commit", "--quiet", "--message=peerd"]]:
        subprocess.run([*git, *words], check=True)
    subprocess.run(["/usr/bin/python3", "-m", "venv", tmp_path / "venv"], check=True)

    def pip(*words):
        subprocess.run([tmp_path / "venv/bin/pip", "--quiet", *words, "--no-index"], check=True, cwd=tmp_path)

    pip("wheel", repository / "clients/python")
    for source in [*tmp_path.glob("*.whl"), f"git+file://{repository}#subdirectory=clients/python"]:
        pip("install", "--force-reinstall", source)
        check = "import peerd, pathlib; assert pathlib.Path(peerd.__file__).with_name('py.typed').exists()"
        subprocess.run([tmp_path / "venv/bin/python", "-Ic", check], check=True)
        subprocess.run([tmp_path / "venv/bin/pip", "--quiet", "uninstall", "--yes", "peerd"], check=True)
