"""Holds one session with a peerd. Sends each line of standard input as a stored message, prints
what happens as JSON lines, and leaves once the input has ended and every message has its receipt.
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

from . import discovery, identity, messages
from .codec import ProtocolError
from .link import Link
from .session import Aborted, Closed, Session


def report(event, **details):
    print(json.dumps({"event": event, **details}), flush=True)


def dial(me, key):
    advertised, address = discovery.find(me.service)
    link = Link(socket.create_connection(address), key, dialled=True)
    if link.peer_id != advertised:
        raise ProtocolError(f"the key at {address[0]} is not that of {identity.id_text(advertised)}")
    return link


def converse(link, me, port, options):
    recipient = messages.Recipient(report)
    session = Session(link, me, port, {messages.KIND: recipient.read}, report)
    sender = messages.Sender(session, me.run, report, options.repeat)
    sources, partial_line = [link, sys.stdin], b""
    while sys.stdin in sources or sender.unconfirmed:
        if link.has_buffered or link in select.select(sources, [], [])[0]:
            session.step()
        elif data := os.read(sys.stdin.fileno(), 65_536):
            *lines, partial_line = (partial_line + data).split(b"\n")
            for line in lines:
                sender.send(options.topic, line)
        else:
            sources.remove(sys.stdin)
    link.close("stopping")


def main():
    parser = argparse.ArgumentParser(prog="page_peer", description=__doc__)
    parser.add_argument("role", choices=["dial", "listen"], help="find a peer, or advertise and wait")
    parser.add_argument("--service", default="peerd")
    parser.add_argument("--name", default="page")
    parser.add_argument("--topic", default="")
    parser.add_argument("--key", type=Path, help="a P-256 key in PEM (default: a new one)")
    parser.add_argument("--repeat", action="store_true", help="disregard the first receipt, and send again")
    options = parser.parse_args()

    key = load_pem_private_key(options.key.read_bytes(), None) if options.key else identity.new_key()
    me = identity.Me(identity.id_of(key.public_key()), options.name, options.service, secrets.randbits(64))
    report("started", id=identity.id_text(me.id))
    if options.role == "dial":
        converse(dial(me, key), me, 0, options)
    else:
        with socket.create_server(("", 0)) as listener:
            port = listener.getsockname()[1]
            with discovery.advertising(me, port):
                converse(Link(listener.accept()[0], key, dialled=False), me, port, options)


try:
    main()
except (Aborted, Closed, ProtocolError, SSL.Error, messages.Refused) as error:
    sys.exit(f"page_peer: {type(error).__name__}: {error}")
