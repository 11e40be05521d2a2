"""LANs, and the cables that join hosts to them."""

import json

from .waiting import wait_until

# RFC 5737's ranges for documentation. Further LANs take RFC 2544's, for testing.
_SUBNETS = ["192.0.2", "198.51.100", "203.0.113"]


class Lan:
    """A bridge in the namespace of `switch`."""

    def __init__(self, switch, index):
        self.switch = switch
        self.index = index
        self.bridge = f"lan{index}"
        self.subnet = _SUBNETS[index] if index < len(_SUBNETS) else f"198.18.{index}"
        self._ports = 0
        switch.ip(f"link add name {self.bridge} up type bridge mcast_snooping 0")

    def plug(self, host, ipv4=True, ipv6=True):
        """Gives `host` its next interface: eth0, eth1 and so on. Its IPv6 address is link-local."""
        self._ports += 1
        link = Link(self, host, self._ports, ipv4, ipv6)
        host.links.append(link)
        return link


class Link:
    def __init__(self, lan, host, number, ipv4, ipv6):
        self.lan = lan
        self.host = host
        self.interface = f"eth{len(host.links)}"
        self.port = f"{lan.bridge}p{number}"
        self.ipv4 = f"{lan.subnet}.{number}" if ipv4 else None
        self.ipv6 = f"fe80::{lan.index + 1}:{number}" if ipv6 else None

        # The kernel reports carrier up to a second late if both ends of a veth have the same index.
        lan.switch.ip(
            f"link add name {self.port} index {1000 * (lan.index + 1) + number} up master {lan.bridge}"
            f" type veth peer name {self.interface} netns {host.pid}"
        )
        commands = [f"link set {self.interface} addrgenmode none", f"link set {self.interface} up"]
        if ipv4:
            commands.append(f"address add {self.ipv4}/24 dev {self.interface}")
        if ipv6:
            commands.append(f"address add {self.ipv6}/64 dev {self.interface} nodad")
        else:
            host.sysctl(f"net.ipv6.conf.{self.interface}.disable_ipv6", 1)
        host.ip(*commands)
        wait_until(self._is_forwarding, f"{host.name}'s {self.interface} is up")

    def cut(self):
        """Drops everything at the switch. The host sees no change."""
        self.lan.switch.ip(f"link set {self.port} nomaster")

    def unplug(self):
        """The host sees its carrier go."""
        self.lan.switch.ip(f"link set {self.port} down")

    def mend(self):
        """Undoes `cut` and `unplug`."""
        self.lan.switch.ip(f"link set {self.port} up master {self.lan.bridge}")
        wait_until(self._is_forwarding, f"{self.host.name}'s {self.interface} is up")

    def lose(self, percent):
        """Drops this share of the packets in each direction, at the switch. 0 ends the loss."""
        drop = f"numgen random mod 1000 < {min(round(percent * 10), 999)} drop"
        self.lan.switch.nft(f"""
            add table bridge {self.port}
            delete table bridge {self.port}
            table bridge {self.port} {{
                chain loss {{
                    type filter hook forward priority 0
                    iifname {self.port} {drop}
                    oifname {self.port} {drop}
                }}
            }}""")

    def drop_large(self, limit):
        """Has the switch drop, in silence, the host's IP packets of over `limit` bytes. None ends that."""
        # Otherwise the switch would see many segments as one packet. Only later connections heed it.
        self.host.ip(f"link set {self.interface} gso_max_segs 1")
        rule = f"iifname {self.port} meta length > {limit} drop" if limit else ""
        table = f"table bridge large_{self.port}"
        self.lan.switch.nft(f"""
            add {table}
            delete {table}
            {table} {{
                chain large {{ type filter hook forward priority 0; {rule}
                }}
            }}""")

    def drop_mdns(self, sent=True, received=True):
        """Has the switch drop the multicast DNS that the host sends, that it would receive, or neither."""
        sides = [side for side, wanted in [("iifname", sent), ("oifname", received)] if wanted]
        rules = "".join(f"{side} {self.port} udp dport 5353 drop; " for side in sides)
        table = f"table bridge mdns_{self.port}"
        self.lan.switch.nft(f"""
            add {table}
            delete {table}
            {table} {{
                chain mdns {{ type filter hook forward priority 0; {rules}
                }}
            }}""")

    def _is_forwarding(self):
        [port] = json.loads(self.lan.switch.run("ip", "-json", "-details", "link", "show", self.port).out)
        return port["linkinfo"]["info_slave_data"]["state"] == "forwarding"
