"""An emulated arm64 machine with Debian 13, whose only cable goes to the lab's LAN."""

import shlex

from harness import wait_until

ADDRESS = "192.0.2.200"
SLOW = 300


class Board:
    """Runs until the lab is taken down. Its disk forgets all changes."""

    def __init__(self, lab, image):
        lab.lan.switch.ip("tuntap add dev board mode tap", f"link set board up master {lab.lan.bridge}")
        self.qemu = lab.lan.switch.spawn(
            *["qemu-system-aarch64", "-machine", "virt", "-cpu", "cortex-a76", "-smp", 2, "-m", 3072],
            *["-nodefaults", "-display", "none", "-no-reboot", "-serial", "file:/dev/stderr"],
            *["-kernel", image / "kernel", "-initrd", image / "initrd"],
            *["-append", "root=/dev/vda rw quiet panic=-1 mitigations=off cryptomgr.notests"],
            *["-drive", f"if=virtio,format=raw,snapshot=on,file={image}/disk"],
            *["-netdev", "tap,id=lan,ifname=board,script=no,downscript=no"],
            *["-device", "virtio-net-pci,netdev=lan,romfile="],
        )
        self._console = lab.host("console")
        options = {
            "IdentityFile": image / "key",
            "BatchMode": "yes",
            "StrictHostKeyChecking": "no",
            "UserKnownHostsFile": lab.directory / "known_hosts",
            "LogLevel": "error",
            "ControlPath": lab.directory / "ssh",
        }
        self._ssh = ["ssh", "-F", "none", *(f"-o{key}={value}" for key, value in options.items())]
        self._ssh.append(f"root@{ADDRESS}")

        def answers():
            assert self.qemu.running, self.qemu.err
            return self.run("true", status=None).status == 0

        wait_until(answers, "the machine has booted", SLOW)
        # Later commands share this connection, since a login is slow to emulate.
        self._console.spawn(*self._ssh, "-M", "-N")
        wait_until(options["ControlPath"].exists, "ssh has logged in", SLOW)

    def run(self, *command, timeout=SLOW, **options):
        """Takes the options of `Host.run`."""
        return self._console.run(*self._ssh, shlex.join(map(str, command)), timeout=timeout, **options)

    def peerctl(self, *arguments, **options):
        return self.run("peerctl", "--timeout=60", *arguments, **options)

    def copy_in(self, source, path):
        self.run("install", "-D", "/dev/stdin", path, input=source.read_bytes())
