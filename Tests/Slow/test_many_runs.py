"""A queue that has been filled across more restarts than the first release remembered."""

import resource

from harness import wait_until
from harness.messaging import befriend, numbered, numbers, switch_off, wait_drained


def test_messages_queued_across_300_restarts_arrive_once_though_their_receipts_are_lost(lab):
    alice, bob = lab.daemon("alice"), lab.daemon("bob")
    befriend(alice, bob)
    switch_off(bob, seen_by=alice)
    for body in numbered(300):
        alice.send(bob, body, queue=True)
        alice.restart()
    # She can commit nothing, and so keeps what has been delivered.
    resource.prlimit(alice.process.pid, resource.RLIMIT_FSIZE, (1, resource.RLIM_INFINITY))
    bob.start()
    wait_until(lambda: bob.status()["inbox"]["last_seq"] > 0, "the first batch has arrived")
    alice.kill()

    alice.start()
    wait_drained(alice)
    assert numbers(bob.inbox()) == list(range(300))
