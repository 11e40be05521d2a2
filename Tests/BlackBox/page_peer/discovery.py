"""Finding a peer by mDNS, and being found."""

import queue
from contextlib import contextmanager

import ifaddr
from zeroconf import ServiceBrowser, ServiceInfo, ServiceStateChange, Zeroconf

from .identity import id_text, parse_id


def find(service):
    """The ID and the IPv4 address and port of the first peer to be seen."""
    kind, names = f"_{service}._tcp.local.", queue.Queue()

    def changed(name, state_change, **_):
        if state_change is not ServiceStateChange.Removed:
            names.put(name)

    with Zeroconf() as mdns, ServiceBrowser(mdns, kind, handlers=[changed]):
        while True:
            info = mdns.get_service_info(kind, names.get())
            if info and info.addresses:
                return parse_id(info.get_name()), (info.parsed_addresses()[0], info.port)


@contextmanager
def advertising(me, port):
    kind, label = f"_{me.service}._tcp.local.", id_text(me.id)
    addresses = [ip.ip for adapter in ifaddr.get_adapters() for ip in adapter.ips if ip.is_IPv4]
    info = ServiceInfo(
        kind,
        f"{label}.{kind}",
        port,
        server=f"{label}.local.",
        parsed_addresses=[address for address in addresses if not address.startswith("127.")],
        properties={"_v": "1", "_n": me.name, "_r": f"{me.run:016x}"},
    )
    # Closing sends the goodbye.
    with Zeroconf() as mdns:
        mdns.register_service(info)
        yield
