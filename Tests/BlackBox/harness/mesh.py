"""Daemons that share a LAN only with their neighbours."""

import secrets

from .waiting import wait_until


class Mesh:
    """`Mesh(lab, "ab bc")` is a chain of a, b and c. All relay and, if `keyed`, hold one mesh key.

    `settings` holds those of single daemons: `b={"relay": "no"}`.
    """

    def __init__(self, lab, pairs, keyed=True, **settings):
        self.lab = lab
        self.links = {}
        self.hosts = {name: lab.host(name, plugged=False) for name in sorted(set(pairs) - {" "})}
        for pair in pairs.split():
            self.join(pair)
        key = lab.directory / "mesh.key"
        key.write_text(secrets.token_hex(32))
        common = {"relay": "yes", "mesh_key_file": key if keyed else None}
        self.daemons = {
            name: lab.daemon(name, host, start=False, **{**common, **settings.get(name, {})})
            for name, host in self.hosts.items()
        }
        lab.start_together(self.daemons.values())

    def __iter__(self):
        return iter(self.daemons.values())

    def join(self, pair):
        lan = self.lab.add_lan()
        self.links[pair], _ = (lan.plug(self.hosts[name]) for name in pair)

    def path(self, source, target):
        """The names of the relays in use, or None while there is no link."""
        peer = source.peer(target)
        if not peer or peer["state"] != "connected":
            return None
        names = {daemon.id: name for name, daemon in self.daemons.items()}
        return "".join(names[relay] for relay in peer["via"])

    def wait_path(self, source, target, relays):
        what = f"{source.name} reaches {target.name} through {relays!r}"
        wait_until(lambda: self.path(source, target) == relays, what)


def metric(daemon, name):
    lines = daemon.peerctl("metrics").out.splitlines()
    return sum(int(line.split()[-1]) for line in lines if line.startswith(f"peerd_{name}"))
