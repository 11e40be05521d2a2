"""Hand-made mDNS packets, for saying what no honest responder would."""

import socket
import struct

GROUP = ("224.0.0.251", 5353)
A, PTR, TXT, SRV = 1, 12, 16, 33


def name(text):
    return b"".join(bytes([len(label)]) + label for label in text.encode().split(b".")) + b"\0"


def record(owner, type, data, ttl=120):
    cache_flush = 0 if type == PTR else 0x8000
    return name(owner) + struct.pack("!HHIH", type, cache_flush | 1, ttl, len(data)) + data


def response(records):
    return struct.pack("!6H", 0, 0x8400, 0, len(records), 0, 0) + b"".join(records)


def query(owner, type, id=0):
    return struct.pack("!6H", id, 0, 1, 0, 0, 0) + name(owner) + struct.pack("!HH", type, 1)


def advertisement(id, txt, address, port, service="peerd", ttl=120):
    """The records of one instance. `txt` is a list such as `["_v=1", "_n=bob"]`."""
    instance, target = f"{id}._{service}._tcp.local", f"{id}.local"
    strings = b"".join(bytes([len(each)]) + each for each in map(str.encode, txt))
    return [
        record(f"_{service}._tcp.local", PTR, name(instance), ttl),
        record(instance, SRV, struct.pack("!3H", 0, 0, port) + name(target), ttl),
        record(instance, TXT, strings, ttl),
        record(target, A, socket.inet_aton(address), ttl),
    ]


def multicast_socket(host, port=5353):
    """Sends on the host's first link. Only packets from port 5353 count as responses (RFC 6762 §6)."""
    with host.network():
        sender = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    sender.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    sender.setsockopt(socket.IPPROTO_IP, socket.IP_MULTICAST_IF, socket.inet_aton(host.link.ipv4))
    sender.setsockopt(socket.IPPROTO_IP, socket.IP_MULTICAST_TTL, 255)
    sender.bind((host.link.ipv4, port))
    return sender


def multicast(host, *packets):
    with multicast_socket(host) as sender:
        for packet in packets:
            sender.sendto(packet, GROUP)
