"""Two Zenoh peers over TLS or QUIC. All is reliable, messages are express, and a file comes last."""

import json

import zenoh
from driver import arrived, chunks, open_copy, serve

PATIENCE_SECONDS = 3600
PROMPT = {
    "congestion_control": zenoh.CongestionControl.BLOCK,
    "priority": zenoh.Priority.REAL_TIME,
    "express": True,
}
BULK = {"congestion_control": zenoh.CongestionControl.BLOCK, "priority": zenoh.Priority.BACKGROUND}
# A link for each range of priorities, so that no message waits in a socket behind the file.
LINKS = {7447: "?prio=0-6", 7448: "?prio=7-7"}
# Zenoh closes a session that nothing refers to.
_sessions = []


def open_session(settings):
    endpoints = [f"{settings.protocol}/{settings.bob}:{port}{ranges}" for port, ranges in LINKS.items()]
    is_sender = settings.role == "sender"
    config = zenoh.Config()
    for key, value in {
        "mode": "peer",
        "listen/endpoints": [] if is_sender else endpoints,
        "connect/endpoints": endpoints if is_sender else [],
        "scouting/multicast/enabled": False,
        "scouting/gossip/enabled": False,
        # The hosts share /dev/shm, through which large bodies would go round the link.
        "transport/shared_memory/enabled": False,
        "transport/unicast/max_links": len(LINKS),
        # By default it closes a link that is blocked for 5 s or silent for 10, and loses what was on it.
        "transport/link/tx/queue/congestion_control/block/wait_before_close": PATIENCE_SECONDS * 10**6,
        "transport/link/tx/lease": 60_000,
        "transport/link/tls/root_ca_certificate": settings.certificate,
        "transport/link/tls/listen_certificate": settings.certificate,
        "transport/link/tls/listen_private_key": settings.key,
    }.items():
        config.insert_json5(key, json.dumps(value))
    _sessions.append(zenoh.open(config))
    return _sessions[-1]


def directly(handle):
    """Otherwise each call is handed to another thread first."""
    return zenoh.handlers.Callback(handle, indirect=False)


class Sender:
    def __init__(self, settings):
        session = open_session(settings)
        reliable = {"reliability": zenoh.Reliability.RELIABLE}
        self.send = session.declare_publisher("message", **PROMPT, **reliable).put
        self._file = session.declare_publisher("chunk", **BULK, **reliable)
        self._querier = session.declare_querier(
            "request", consolidation=zenoh.ConsolidationMode.NONE, timeout=PATIENCE_SECONDS, **PROMPT
        )

    def ask(self, body):
        self._querier.get(directly(lambda reply: arrived(reply.ok.payload.to_bytes())), payload=body)

    def send_file(self, path):
        for chunk in chunks(path):
            self._file.put(chunk)


def receive(settings):
    session, copy = open_session(settings), open_copy(settings)

    def echo(query):
        # A reply takes its query's priority.
        with query:
            query.reply("request", query.payload, express=True)

    session.declare_subscriber("chunk", directly(lambda sample: copy.write(sample.payload.to_bytes())))
    session.declare_subscriber("message", directly(lambda sample: arrived(sample.payload.to_bytes())))
    session.declare_queryable("request", directly(echo))


serve(Sender, receive)
