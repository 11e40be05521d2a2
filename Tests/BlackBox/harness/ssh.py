"""A private sshd, with its own keys, settings and accounts."""

import shutil

from . import sandbox

# sshd insists on a user of its name, and takes root's home and shell from here.
# The whole host sees this file, and an rsync daemon there needs nobody.
_ACCOUNTS = """\
root:x:0:0::{home}:/bin/sh
sshd:x:65534:65534::/run/sshd:/bin/false
nobody:x:65534:65534::/nonexistent:/bin/false
"""


class SSHServer:
    """Lets root in at 127.0.0.1:22 of `host`, until that is taken down. It needs real root."""

    def __init__(self, host):
        self.folder = folder = host.directory / "ssh"
        folder.mkdir()
        for key in ["host", "user"]:
            host.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / key)
        (folder / "known_hosts").write_text(f"{host.name} {(folder / 'host.pub').read_text()}")
        (folder / "passwd").write_text(_ACCOUNTS.format(home=folder))
        # Since OpenSSH 9.8 it has helpers, which are not where it looks.
        helpers = (sandbox.SCRATCH / "unpacked").glob("usr/lib/openssh/sshd-*")
        paths = "\n".join(f"{path.name.replace('-', '')}Path {path}" for path in helpers)
        (folder / "sshd_config").write_text(f"""
            {paths}
            ListenAddress 127.0.0.1:22
            HostKey {folder}/host
            AuthorizedKeysFile {folder}/user.pub
            AuthenticationMethods publickey
            PidFile none
            StrictModes no
        """)
        host.run("mount", "--no-mtab", "--bind", folder / "passwd", "/etc/passwd")
        host.run("mkdir", "-m", "755", "/run/sshd")
        self.process = host.spawn(shutil.which("sshd"), "-D", "-e", "-f", folder / "sshd_config")
        self.process.wait_for_output("Server listening")

    def client(self, **options):
        """The start of an ssh command that knows this server's key, and that the server lets in."""
        options = {
            "User": "root",
            "IdentityFile": self.folder / "user",
            "IdentitiesOnly": "yes",
            "UserKnownHostsFile": self.folder / "known_hosts",
            "BatchMode": "yes",
            **options,
        }
        return ["ssh", "-F", "none", *(f"-o{key}={value}" for key, value in options.items())]
