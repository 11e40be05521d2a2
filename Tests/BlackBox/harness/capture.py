"""What crosses a cable."""

import socket
import struct
import threading
from dataclasses import dataclass

_ETH_P_ALL = 3
_SOL_PACKET, _PACKET_STATISTICS = 263, 6
_SO_RCVBUFFORCE = 33


@dataclass
class Packet:
    protocol: str
    source_port: int
    destination_port: int
    payload: bytes


class Capture:
    """Records both directions of a link during a `with` block."""

    def __init__(self, link):
        self.frames = []
        with link.host.network():
            self._socket = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, 0)
            self._socket.bind((link.interface, _ETH_P_ALL))
        try:
            self._socket.setsockopt(socket.SOL_SOCKET, _SO_RCVBUFFORCE, 16 << 20)
        except PermissionError:
            self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 16 << 20)
        self._socket.settimeout(0.05)
        self._stopping = False
        self._thread = threading.Thread(target=self._record, daemon=True)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stopping = True
        self._thread.join()
        with self._socket:
            _, dropped = struct.unpack("II", self._socket.getsockopt(_SOL_PACKET, _PACKET_STATISTICS, 8))
        assert dropped == 0, "the capture is incomplete"

    def packets(self, protocol):
        """The `tcp` or the `udp` packets."""
        return [packet for packet in map(_parse, list(self.frames)) if packet and packet.protocol == protocol]

    def _record(self):
        while True:
            try:
                self.frames.append(self._socket.recv(1 << 17))
            except TimeoutError:
                if self._stopping:
                    return


def _parse(frame):
    ethertype, packet = frame[12:14], frame[14:]
    if ethertype == b"\x08\x00":
        protocol, segment = packet[9], packet[4 * (packet[0] & 15) :]
    elif ethertype == b"\x86\xdd":
        protocol, segment = packet[6], packet[40:]
    else:
        return None
    if protocol == socket.IPPROTO_TCP:
        return Packet("tcp", *struct.unpack_from("!HH", segment), segment[4 * (segment[12] >> 4) :])
    if protocol == socket.IPPROTO_UDP:
        return Packet("udp", *struct.unpack_from("!HH", segment), segment[8:])
    return None
