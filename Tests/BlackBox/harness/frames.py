"""The frames of docs/internals/wire-protocol.md."""

import struct

HELLO, SELECT, SELECTED, ACK, PING, PONG, PROFILE, CLOSE, INVITATION, WAITING, PAIRING = range(1, 12)
BEAT = 15
NOTHING, OPEN, DATA, CREDIT, END, ABORT = range(128, 134)
STORED_MESSAGES = 1
MAX_PAYLOAD = 81_920
FIRST_CREDIT = 65_536


def frame(type, payload=b""):
    return bytes([type]) + len(payload).to_bytes(3) + payload


def u64(*numbers):
    return b"".join(number.to_bytes(8) for number in numbers)


def fields(*pairs):
    """Each pair is a tag and a number, text or bytes."""
    encoded = b""
    for tag, value in pairs:
        if not isinstance(value, bytes):
            value = value.encode() if isinstance(value, str) else u64(value)
        encoded += struct.pack("!BH", tag, len(value)) + value
    return encoded


def parse_fields(data):
    """The last value of each tag."""
    values = {}
    while data:
        tag, length = struct.unpack_from("!BH", data)
        values[tag], data = data[3 : 3 + length], data[3 + length :]
    return values


def parse_reason(data):
    return data[1 : 1 + data[0]].decode()


def hello(name, nonce, service="peerd", versions=(1, 1), port=0, extra=()):
    known = [(1, versions[0]), (2, versions[1]), (4, service), (5, nonce), (16, name), (17, port)]
    return frame(HELLO, fields(*known, *extra))


def invitation(context=b"", certificates=()):
    pieces = [(1, context[start : start + 40_000]) for start in range(0, len(context), 40_000)]
    return frame(INVITATION, fields(*pieces, *((2, der) for der in certificates)))


def open_channel(channel, kind=STORED_MESSAGES, header=b""):
    return frame(OPEN, struct.pack("!IH", channel, kind) + header)


def data(channel, payload):
    return frame(DATA, channel.to_bytes(4) + payload)


def message(order, body, run=1, topic="", length=None):
    """A stored message, to go in `data` frames. `length` overrides the body's true one."""
    header = fields((1, topic))
    length = len(body) if length is None else length
    return u64(run, order, order) + struct.pack("!HI", len(header), length) + header + body
