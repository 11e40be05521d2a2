"""Every load that one party can put on a daemon, all at once."""

import resource
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from subprocess import PIPE

import pytest

from harness import wait_until
from harness.loads import (
    LARGEST,
    OVERHEAD,
    UnfinishedLines,
    check_bystander,
    freeze,
    stall_streams,
    thaw,
    used,
)
from harness.messaging import KIB, MIB, befriend, numbered, send_all, switch_off, wait_drained


def send_and_leave(daemon, **params):
    """The send outlives its connection. The daemon may keep the line waiting, or drop it."""
    with daemon.control() as control, suppress(AssertionError, OSError):
        control.submit("message.send", **params)


@pytest.mark.parametrize("limit", [256 * MIB, 64 * MIB], ids=["256M", "64M"])
def test_memory_stays_within_the_limit_and_a_bystander_is_served(lab, disk, limit):
    resource.setrlimit(resource.RLIMIT_NOFILE, [resource.getrlimit(resource.RLIMIT_NOFILE)[1]] * 2)
    hub = lab.daemon("hub", memory_limit=limit, state_directory=disk / "hub", link_timeout="10m")
    bystander, loud, absent = (lab.daemon(name) for name in ["bystander", "loud", "absent"])
    for peer in bystander, loud, absent:
        befriend(hub, peer)
    switch_off(absent, hub)
    idle = hub.memory()[0]

    ends = stall_streams(loud, hub, 500)
    check_bystander(bystander, hub)
    for number in range(8):
        loud.spawn_peerctl("send-file", "hub", "-", "--name", f"quiet{number}", stdin=PIPE)
    for topic, count in [("large", 60), ("logs", 40)]:
        for _ in range(count):
            hub.subscribe(types="message", topics=[topic])
    logs = loud.control()
    for body in numbered(200, 60 * KIB):
        logs.submit("message.send", to=hub.id, body=body, topic="logs", delivery="live")
    large = loud.control()
    large.submit("message.send", to=hub.id, body=LARGEST, topic="large", timeout=60)
    frozen = freeze(lab, hub, 20)
    hub.call("message.send", to=[peer.id for peer in frozen], body=LARGEST, queue=True)
    with ThreadPoolExecutor(16) as pool:
        for _ in range(16):
            pool.submit(send_and_leave, hub, to=absent.id, body=LARGEST, timeout=40)
        check_bystander(bystander, hub)
    lines = UnfinishedLines(hub, 40, 23 * MIB)
    for _ in range(20):
        lines.push()
        check_bystander(bystander, hub)
        send_all(bystander, hub, numbered(100, 100))
        send_all(hub, bystander, numbered(100, 100))
    bystander.peerctl("send-file", "hub", "-", "--name", "small", input="hello")
    loaded = used(hub)

    thaw(frozen)
    for end in ends:
        end.close()
    hub.close_controls()
    loud.stop()
    wait_until(lambda: used(hub) < 24 * MIB, "the budget is free again", timeout=120)
    wait_drained(hub)
    assert all(peer.status()["inbox"]["last_seq"] == 1 for peer in frozen)
    wait_until(lambda: hub.memory()[0] < idle + 24 * MIB, "the memory has gone back", timeout=60)
    peak = hub.peak_memory()
    print(
        f"idle {idle / 1e6:.0f} MB, counted {loaded / 1e6:.0f} MB, peak {peak / 1e6:.0f} MB, "
        f"after {hub.memory()[0] / 1e6:.0f} MB"
    )
    assert peak < limit + OVERHEAD
