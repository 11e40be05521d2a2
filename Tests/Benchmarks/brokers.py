"""NATS and Mosquitto in an arena, and as much of their protocols and of peerd's as the drivers need."""

import json
import socket
import struct

from arena import connect, read_until, wait_listening

from harness import wait_until
from harness.waiting import PATIENCE

NATS_PORT, ROUTE_PORT = 4222, 6222
JETSTREAM_PORT = 4223
MQTT_PORT, BRIDGE_PORT = 1883, 8883
TOPIC = b"bench"


def control_connection(daemon, method="daemon.id", **params):
    """A bare connection to peerd, on which that call has been answered."""
    connection = socket.socket(socket.AF_UNIX)
    connection.settimeout(PATIENCE)
    connection.connect(str(daemon.socket))
    connection.sendall(json.dumps({"id": 0, "method": method, "params": params}).encode() + b"\n")
    reply = json.loads(read_until(connection, b"\n"))
    assert "result" in reply, reply
    return connection


def start_nats(arena, host, port, settings):
    # With the default limit, a subscriber that falls 64 MiB behind is cut off.
    common = f"listen: 127.0.0.1:{port}\nmax_pending: 1GB\n"
    server = host.spawn("nats-server", "--config", arena.write(common + settings))
    server.wait_for_output("Server is ready")
    return server


def start_nats_cluster(arena, more_settings="", hosts=()):
    """A server on bob, on each of `hosts` and on alice. All but the first are given a route to bob."""
    key, certificate = arena.certificate(hosts)
    for host in dict.fromkeys([arena.bob, *hosts, arena.alice]):
        routes = "" if host is arena.bob else f"nats://{arena.bob.link.ipv4}:{ROUTE_PORT}"
        settings = f"""cluster {{
            name: bench
            listen: {host.link.ipv4}:{ROUTE_PORT}
            routes: [{routes}]
            tls {{ key_file: "{key}", cert_file: "{certificate}", ca_file: "{certificate}" }}
        }}"""
        server = start_nats(arena, host, NATS_PORT, more_settings + settings)
    server.wait_for_output("Route connection created")


def nats_client(host, subject=None, port=NATS_PORT):
    connection = connect(host, port)
    subscribe = b"SUB %s 1\r\n" % subject if subject else b""
    connection.sendall(b'CONNECT {"verbose":false}\r\n%sPING\r\n' % subscribe)
    read_until(connection, b"PONG\r\n")
    return connection


def nats_publish(subject, body, reply_to=None):
    return b"PUB %s %s%d\r\n%s\r\n" % (subject, reply_to + b" " if reply_to else b"", len(body), body)


def wait_for_nats_route(sender, subject, subscriber):
    """Returns once the sender's server has learned of the subscription, with no probe still on its way."""

    def probe_arrives():
        sender.sendall(nats_publish(subject, b"probe"))
        try:
            return read_until(subscriber, b"probe\r\n")
        except TimeoutError:
            return None

    subscriber.settimeout(0.1)
    wait_until(probe_arrives, "NATS routes the subject")
    subscriber.settimeout(PATIENCE)
    sender.sendall(nats_publish(subject, b"last"))
    read_until(subscriber, b"last\r\n")


def start_mosquitto_bridge(arena):
    """What is published at alice goes on to bob, at QoS 1 over TLS."""
    key, certificate = arena.certificate()
    listener = f"listener {BRIDGE_PORT} {arena.bob.link.ipv4}\nkeyfile {key}\ncertfile {certificate}"
    bridge = f"""connection bob
        address {arena.bob.link.ipv4}:{BRIDGE_PORT}
        bridge_cafile {certificate}
        topic {TOPIC.decode()} out 1"""
    servers = []
    for host, role in [(arena.bob, listener), (arena.alice, bridge)]:
        settings = f"""user root
            allow_anonymous true
            set_tcp_nodelay true
            max_inflight_messages 1000
            max_queued_messages 0
            persistence true
            persistence_location {arena.new_folder()}/
            listener {MQTT_PORT} 127.0.0.1
            {role}"""
        path = arena.write("".join(f"{line.strip()}\n" for line in settings.splitlines()))
        servers.append(host.spawn("mosquitto", "-c", path, env=arena.fast_openssl()))
        wait_listening(host, MQTT_PORT)
    servers[0].wait_for_output("New bridge connected")


def _mqtt_packet(first_byte, rest):
    assert len(rest) < 128, "a longer packet needs more than one byte for its length"
    return bytes([first_byte, len(rest)]) + rest


def _mqtt_string(text):
    return struct.pack(">H", len(text)) + text


def mqtt_client(host, subscribe=False):
    """MQTT 3.1.1 with a clean session. A subscriber takes QoS 0, and so has nothing to acknowledge."""
    connection = connect(host, MQTT_PORT)
    connection.sendall(_mqtt_packet(0x10, _mqtt_string(b"MQTT") + b"\x04\x02\xff\xff" + _mqtt_string(b"")))
    read_until(connection, b"\x20\x02\x00\x00")
    if subscribe:
        connection.sendall(_mqtt_packet(0x82, b"\x00\x01" + _mqtt_string(TOPIC) + b"\x00"))
        read_until(connection, b"\x90\x03\x00\x01\x00")
    return connection


def _mqtt_packet_id(number):
    return struct.pack(">H", number % 65535 + 1)


def mqtt_publish(number, body, retain=False):
    """At QoS 1."""
    return _mqtt_packet(0x32 | retain, _mqtt_string(TOPIC) + _mqtt_packet_id(number) + body)


def mqtt_acknowledgement(number):
    return _mqtt_packet(0x40, _mqtt_packet_id(number))
