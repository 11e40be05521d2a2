"""Pipelined 100-byte messages over 100 topics, published to subscribers on one or eight other hosts."""

import secrets
import subprocess
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import brokers
from arena import Arena, each
from bad_links.contenders import LIBRARIES_PYTHON
from brokers import control_connection, nats_client, nats_publish
from load import Reader, numbered_bodies, pump
from report import Row

TOPICS = [b"sensors/%d/temp" % number for number in range(100)]
FILTER = b"sensors/*/temp"


def peerd(bodies, hosts, arena):
    key = arena.write(secrets.token_hex(32))
    publisher, *others = (arena.peerd(host, mesh_key_file=key) for host in [arena.alice, *hosts])
    publisher.wait_connected(*others)
    call = b'{"method":"message.send","params":{"subscribers":true,"topic":"%s","body":"%s"}}\n'
    data = b"".join(call % (TOPICS[number % 100], body) for number, body in enumerate(bodies))

    def run():
        with ExitStack() as stack:
            readers = []
            for other in others:
                connection = control_connection(
                    other, "event.subscribe", types="message", topics=FILTER.decode()
                )
                readers.append(Reader(stack.enter_context(connection), len(bodies)))
                publisher.call("peer.ping", peer=other.id)
            seconds = pump(stack.enter_context(control_connection(publisher)), data, readers)
        for reader in readers:
            reader.check_bodies(bodies)
        return seconds

    return run


def nats(bodies, hosts, arena):
    brokers.start_nats_cluster(arena, hosts=hosts)
    subjects = [topic.replace(b"/", b".") for topic in TOPICS]
    data = b"".join(nats_publish(subjects[number % 100], body) for number, body in enumerate(bodies))

    def run():
        with ExitStack() as stack:
            sender, readers = stack.enter_context(nats_client(arena.alice)), []
            for number, host in enumerate(hosts):
                subscriber = stack.enter_context(nats_client(host))
                subscriber.sendall(b"SUB sensors.*.temp 2\r\nSUB ready%d 3\r\n" % number)
                brokers.wait_for_nats_route(sender, b"ready%d" % number, subscriber)
                readers.append(Reader(subscriber, len(bodies)))
            seconds = pump(sender, data, readers)
        for reader in readers:
            reader.check_bodies(bodies)
        return seconds

    return run


def zenoh(bodies, hosts, arena):
    key, certificate = arena.certificate(hosts)
    script = Path(__file__).with_name("zenoh_topics.py")

    def start(host, *words, **options):
        return host.spawn(LIBRARIES_PYTHON, "-u", script, key, certificate, len(bodies), *words, **options)

    def run():
        subscribers = [start(host, "subscribe", host.link.ipv4) for host in hosts]
        publisher = start(arena.alice, "publish", *(host.link.ipv4 for host in hosts), stdin=subprocess.PIPE)
        for subscriber in subscribers:
            subscriber.wait_for_output("ready")
        with publisher.popen.stdin as go_ahead:
            go_ahead.write(b"\n")
        ends = [float(subscriber.finish(timeout=300).out.split()[-1]) for subscriber in subscribers]
        publisher.kill()
        return max(ends) - float(publisher.out)

    return run


def rates(arguments, count, subscribers):
    bodies = numbered_bodies(count)
    with Arena() as arena:
        hosts = [arena.bob, *(arena.host(f"peer{number}", ipv6=False) for number in range(1, subscribers))]
        tools = {"peerd": peerd, "NATS": nats, "Zenoh": zenoh}
        seconds = arena.race(arguments, {name: partial(tool, bodies, hosts) for name, tool in tools.items()})
    return each(seconds, lambda sample: count / sample)


def publish(arguments):
    return [
        Row(work, "a second", rates(arguments, count, subscribers), ["NATS", "Zenoh"], factor=1)
        for work, count, subscribers in [
            ("Published messages over 100 topics, to one subscriber", arguments.live, 1),
            ("The same, to eight peers", max(1, arguments.live // 5), 8),
        ]
    ]
