"""Frames and the values inside them."""

import struct

HELLO, SELECT, SELECTED, ACK, PING, PONG, PROFILE, CLOSE = range(1, 9)
PROBE_ANSWER, CLOCK = 12, 13
NOTHING, OPEN, DATA, CREDIT, END, ABORT = range(128, 134)
FIRST_NUMBERED = 128
MAX_PAYLOAD_BYTES = 81_920


class ProtocolError(Exception):
    """The other side did something that the page does not allow."""


def frame(kind, payload):
    return bytes([kind]) + len(payload).to_bytes(3) + payload


def number(value):
    return value.to_bytes((value.bit_length() + 7) // 8)


def fields(*pairs):
    return b"".join(struct.pack(">BH", tag, len(value)) + value for tag, value in pairs)


def parse_fields(data):
    """The first value of each tag."""
    values = {}
    while data:
        tag, length = struct.unpack_from(">BH", data)
        values.setdefault(tag, data[3 : 3 + length])
        data = data[3 + length :]
    return values


def repeated(data, wanted):
    """Every value of one tag."""
    while data:
        tag, length = struct.unpack_from(">BH", data)
        if tag == wanted:
            yield data[3 : 3 + length]
        data = data[3 + length :]


def reason(name):
    return bytes([len(name)]) + name.encode()


def parse_reason(data):
    return data[1 : 1 + data[0]].decode()
