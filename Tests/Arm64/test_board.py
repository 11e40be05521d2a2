"""The package on arm64, under emulation."""

import re

from board import ADDRESS

from harness import wait_until
from harness.shares import noise
from harness.trees import write
from harness.values import put


def test_the_package_runs_in_its_sandbox_and_works_with_an_amd64_peer(lab, pi, package):
    assert pi.run("sh", "-c", "uname -m; getconf PAGESIZE").out.split() == ["aarch64", "16384"]
    pc = lab.daemon("pc", log_level="debug")
    pi.copy_in(package, "/tmp/peerd.deb")

    pi.run("apt", "install", "--yes", "/tmp/peerd.deb")

    status = pi.peerctl("status", "--json").json
    assert status["warnings"] == []
    process = pi.run("sh", "-c", "cat /proc/$(systemctl show --value -p MainPID peerd)/status").out
    assert re.search(r"Seccomp:\s2", process) and re.search(r"CapEff:\s0+\n", process)
    wait_until(
        lambda: any(peer["nearby"] for peer in pi.peerctl("list", "--json").json["peers"]),
        "it finds the pc",
        60,
    )
    pi.peerctl("wait", "pc")
    [seen] = wait_until(lambda: [peer for peer in pc.peers() if peer["nearby"]], "mDNS shows it", 60)
    assert (seen["id"], seen["name"]) == (status["id"], "pi") and f"{ADDRESS}:21421" in seen["addresses"]
    pi.peerctl("trust", pc.id)
    pc.peerctl("trust", status["id"])

    pi.peerctl("send", "pc", "from the pi")
    pc.peerctl("send", "pi", "from the pc")
    assert pc.bodies() == [b"from the pi"]
    assert [each["body"] for each in pi.peerctl("inbox", "--json").json["messages"]] == ["from the pc"]

    content = noise(3 << 20) + bytes(1 << 20) + b"text " * 100_000
    file = write(lab.directory / "folder/file", content)
    pc.peerctl("send-file", "pi", file, timeout=120)
    pi.peerctl("receive", "/root/in")
    pi.peerctl("send-file", "pc", "/root/in/file")
    [arrived] = (pc.state / "received").glob("*/file")
    assert arrived.read_bytes() == content

    put(pc, "config", "dark")
    pi.peerctl("set", "model", "pi")
    assert pi.peerctl("get", "config", "--wait").out.strip() == "dark"
    assert pc.peerctl("get", "model", "--wait").out.strip() == "pi"

    pc.peerctl("share", "slides", file.parent)
    pi.peerctl("mirror", "slides", "/root/slides")
    assert pi.run("cat", "/root/slides/file").raw == content

    # Every processor that qemu emulates has AES instructions, so OpenSSL is told to see a Pi 4's.
    assert "TLS_AES_128_GCM_SHA256" in pc.process.err and "CHACHA20" not in pc.process.err
    pi.run("sh", "-ec", "systemctl set-environment OPENSSL_armcap=0x1; systemctl restart peerd")
    pi.peerctl("send", "pc", "without AES")
    assert "TLS_CHACHA20_POLY1305_SHA256" in pc.process.err
    assert pi.peerctl("doctor", "--json").json["findings"] == []


def test_the_programs_load_with_pages_of_any_size_and_lintian_finds_nothing_wrong(lab, package):
    host = lab.host(plugged=False)
    host.run("dpkg-deb", "--extract", package, "root")
    segments = host.run("readelf", "--segments", "--wide", "root/usr/bin/peerd", "root/usr/bin/peerctl").out

    assert set(re.findall(r"(?m)^ +LOAD .* (0x\w+)$", segments)) == {"0x10000"}
    host.run("lintian", "--fail-on", "error,warning", package, timeout=200)
