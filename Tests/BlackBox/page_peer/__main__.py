"""Holds one session with a peerd. Sends each line of standard input as a stored message, prints
what happens as JSON lines, and leaves once the input has ended and every message has its receipt.

Some lines are commands. `/cut` loses all frames until `/redial` resumes the session on a new link.
`/within SECONDS TEXT` gives a message a deadline. The others are `/unreliable TEXT` and `/set KEY TEXT`.
"""

import argparse
import json
import os
import secrets
import select
import socket
import sys
from pathlib import Path

from cryptography.hazmat.primitives.serialization import load_pem_private_key
from OpenSSL import SSL

from . import discovery, identity, messages, values
from .codec import ProtocolError
from .datagrams import Datagrams
from .link import Link
from .session import Aborted, Closed, Session


def report(event, **details):
    print(json.dumps({"event": event, **details}), flush=True)


def dial(me, key, options):
    advertised, address = discovery.find(me.service)
    link = Link(socket.create_connection(address), key, dialled=True, ciphers=options.ciphers)
    if link.peer_id != advertised:
        raise ProtocolError(f"the key at {address[0]} is not that of {identity.id_text(advertised)}")
    return link


class Conversation:
    def __init__(self, link, me, key, port, options):
        self.me, self.key, self.options = me, key, options
        self.udp = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self.udp.bind(("", port))
        port = port or (self.udp.getsockname()[1] if options.udp else 0)
        readers = {messages.KIND: messages.Recipient(report).read, values.KIND: values.Taker(report).read}
        self.session = Session(link, me, port, options.feature, readers, report)
        self.sender = messages.Sender(self.session, me.run, report, options.repeat)
        self.datagrams = Datagrams(self.udp, self.session, report)
        self.giver = None

    def run(self):
        inputs, partial_line = [self.udp, sys.stdin], b""
        while sys.stdin in inputs or self.sender.unconfirmed:
            link = self.session.link
            links = [] if self.session.is_losing else [link]
            ready = links if links and link.has_buffered else select.select(links + inputs, [], [])[0]
            if link in ready:
                self.session.step()
            elif self.udp in ready:
                self.datagrams.receive()
            elif data := os.read(sys.stdin.fileno(), 65_536):
                *lines, partial_line = (partial_line + data).split(b"\n")
                for line in lines:
                    self.obey(line)
            else:
                inputs.remove(sys.stdin)
        self.session.link.close("stopping")

    def obey(self, line):
        session, topic = self.session, self.options.topic
        match line.split(b" ", 2):
            case [b"/cut"]:
                session.is_losing = True
                report("cut")
            case [b"/redial"]:
                session.link.drop()
                session.attach(dial(self.me, self.key, self.options))
                self.datagrams = Datagrams(self.udp, session, report)
            case [b"/within", seconds, body]:
                self.sender.send(topic, body, deadline=session.clock + int(seconds) * 10**6)
            case [b"/unreliable", body]:
                self.datagrams.send_message(self.me.run, topic, body)
            case [b"/set", key, body]:
                self.giver = self.giver or values.Giver(session, self.key, self.me.name)
                self.giver.set(key, body)
            case _:
                self.sender.send(topic, line)


def main():
    parser = argparse.ArgumentParser(prog="page_peer", description=__doc__)
    parser.add_argument("role", choices=["dial", "listen"], help="find a peer, or advertise and wait")
    parser.add_argument("--service", default="peerd")
    parser.add_argument("--name", default="page")
    parser.add_argument("--topic", default="")
    parser.add_argument("--key", type=Path, help="a P-256 key in PEM (default: a new one)")
    parser.add_argument("--repeat", action="store_true", help="disregard the first receipt, and send again")
    parser.add_argument("--feature", action="append", default=[], help="lanes, values or chacha-datagrams")
    parser.add_argument("--udp", action="store_true", help="take datagrams, although it only dials")
    parser.add_argument("--ciphers", help="those that TLS may use when it dials")
    options = parser.parse_args()

    key = load_pem_private_key(options.key.read_bytes(), None) if options.key else identity.new_key()
    me = identity.Me(identity.id_of(key.public_key()), options.name, options.service, secrets.randbits(64))
    report("started", id=identity.id_text(me.id))
    if options.role == "dial":
        Conversation(dial(me, key, options), me, key, 0, options).run()
    else:
        with socket.create_server(("", 0)) as listener:
            port = listener.getsockname()[1]
            with discovery.advertising(me, port):
                Conversation(Link(listener.accept()[0], key, dialled=False), me, key, port, options).run()


try:
    main()
except (Aborted, Closed, ProtocolError, SSL.Error, messages.Refused) as error:
    sys.exit(f"page_peer: {type(error).__name__}: {error}")
