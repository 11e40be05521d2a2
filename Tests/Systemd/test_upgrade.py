"""A machine with a released package is upgraded by apt, while it works."""

import pytest

from harness import sandbox, wait_until
from test_examples import follow

RELEASES = [path.stem for path in (sandbox.PROJECT / "Tests/Upgrade/releases").glob("*.toml")]
# One note after another, until told to stop. The last number that it prints was delivered.
SENDER = """n=0; while [ ! -e /root/stop ]; do
    n=$((n + 1)); peerctl send --timeout 60 alice --topic note "note $n" || exit; echo $n; sleep 0.02
done"""


@pytest.mark.parametrize("commit", RELEASES)
def test_apt_upgrades_a_release_while_a_peer_sends_and_nothing_is_lost(boot, package, commit):
    [released] = (sandbox.PROJECT / f".build/released/{commit}/.build/deb").glob("peerd_*.deb")
    alice, bob, carol = machines = [boot(name) for name in ["alice", "bob", "carol"]]
    for machine in machines:
        machine.install(released)
    before = alice.status()
    for other in [bob, carol]:
        alice.peerctl("wait", other.host.name)
        alice.peerctl("trust", other.status()["id"])
        other.peerctl("trust", before["id"])
    follow(alice, "examples/README.md", "Notes", 0)
    watcher = alice.systemctl("show", "--property=MainPID", "notes.service").out
    carol.systemctl("stop", "peerd.socket", "peerd.service")
    alice.peerctl("send", "carol", "--queue", "queued")
    alice.peerctl("send-file", "carol", "--queue", "/etc/hostname")
    sender = bob.spawn("sh", "-c", SENDER)

    def wait_for_more_notes():
        count = len(sender.out.split())
        wait_until(lambda: len(sender.out.split()) > count + 20 or not sender.running, "notes go", 60)

    wait_for_more_notes()
    alice.path("/tmp.deb").write_bytes(package.read_bytes())
    alice.run("apt", "install", "--yes", "/tmp.deb")
    wait_for_more_notes()
    bob.write("/root/stop", "")
    notes = [f"note {number}" for number in sender.finish(timeout=60).out.split()]

    after = alice.status()
    assert (after["id"], after["version"]) == (before["id"], package.name.split("_")[1])
    assert after["version"] != before["version"]
    assert alice.bodies() == notes
    folder = alice.path("/var/lib/private/notes")
    wait_until((folder / f"{len(notes)}.txt").exists, "the watch service saves the last note", 60)
    assert [(folder / f"{seq + 1}.txt").read_text() for seq in range(len(notes))] == notes
    assert alice.systemctl("show", "--property=MainPID", "notes.service").out == watcher

    carol.systemctl("start", "peerd.service")
    wait_until(lambda: sorted(carol.bodies()) == ["hostname", "queued"], "the queues are delivered", 60)
    listed = alice.peerctl("list", "--json").json["peers"]
    assert [peer["version"] for peer in listed] == [before["version"]] * 2
