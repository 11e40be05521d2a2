"""Values: at each limit, far past it, and at ten times the usual load."""

import hmac

import pytest
from caps import LEAST_LIMIT, MESH_KEY, call_all, names_of

from harness import frames, wait_until
from harness.identity import Identity
from harness.loads import used
from harness.messaging import KIB, MIB, befriend
from harness.records import parcel, record
from harness.usage import cpu_seconds
from harness.values import listed, put, put_all, wait_known
from harness.wire import WirePeer

LASTING_VALUES, MESH_KEY_PROOF = 10, 20
FULL = {f"key/{number}": "x" * 64 * KIB for number in range(256)}


def settings(values, **params):
    return ({"key": key, "body": body, **params} for key, body in values.items())


def wait_values(daemon, count):
    """Returns the writers and keys of the first `count` values that it has."""
    with daemon.subscribe(types="value") as events:
        seen = set()
        while len(seen) < count:
            event = events.next_event("value")
            seen.add((event["name"], event["key"]))
    return seen


def test_a_value_may_have_64_kib_and_a_key_255_bytes(capped):
    alice, bob = capped.keyed("alice"), capped.keyed("bob")
    key, body = "k" * 255, "x" * 64 * KIB
    capped.peerctl(alice, "set", key, "-", input=body)

    for command in ["set", "hold"]:
        name, message = capped.refused(alice, command, key, "-", input=body * 4096)
        assert name == "too_large" and "64 KiB" in message
    for params in [{}, {"held": True}, {"held": True, "guests": True}]:
        assert alice.refusal("value.set", key=key, body="x" * 16 * MIB, **params).name == "too_large"
    error = alice.refusal("value.set", key="k" * MIB, body="")
    assert "255" in error.message and len(error.message) < KIB
    wait_known(bob, {("alice", key): body})


@pytest.mark.parametrize("held", [False, True], ids=["lasting", "held"])
@pytest.mark.parametrize(("count", "size", "limit"), [(10_000, 1, "10000"), (256, 64 * KIB, "16 MiB")])
def test_a_writer_that_sets_ten_times_its_room_keeps_what_fitted(capped, held, count, size, limit):
    alice, bob = capped.keyed("alice"), capped.keyed("bob", memory_limit="256M")
    values = dict.fromkeys(map(str, range(10 * count)), "x" * size)

    errors = call_all(alice.control(), "value.set", settings(values, held=held))

    assert names_of(errors[:count]) == {None} and names_of(errors[count:]) == {"no_space"}
    assert limit in errors[-1]["message"]
    assert wait_values(bob, count) == {("alice", str(number)) for number in range(count)}
    assert len(listed(alice)) == count


def test_guests_get_64_values_of_4_kib_however_many_are_tried(capped):
    alice, bob = capped.daemon("alice"), capped.daemon("bob")
    values = dict.fromkeys(map(str, range(6400)), "x" * 4 * KIB)
    reader = bob.subscribe(types="value", guests=True)

    errors = call_all(alice.control(), "value.set", settings(values, held=True, guests=True))

    assert names_of(errors[:64]) == {None} and names_of(errors[64:]) == {"no_space"}
    assert {reader.next_event("value")["key"] for _ in range(64)} == set(map(str, range(64)))


def test_past_256_mib_of_lasting_values_there_is_a_warning_and_room_for_a_small_writer(capped, disk):
    hub = capped.daemon("hub", state_directory=disk / "hub")

    def visit(name, values, until):
        writer = capped.daemon(name)
        befriend(hub, writer)
        put_all(writer, values)
        wait_until(lambda: until(writer), f"the hub has dealt with {name}")
        capped.stop(writer)
        return writer

    def has_all(writer):
        return listed(hub, keys="key/255", **{"from": writer.id})

    def has_warned(writer):
        warnings = hub.status()["warnings"]
        return any(each["name"] == "values_full" and writer.name in each["cause"] for each in warnings)

    # A writer may take no more than it leaves free, so the fifteenth does not fit whole.
    early = [visit(f"early{number}", FULL, has_all) for number in range(14)]
    assert "values_full" not in hub.warnings()
    for number in range(10):
        visit(f"late{number}", FULL, has_warned)
    visit("small", {"key/255": "well"}, has_all)

    assert all(len(listed(hub, **{"from": writer.id})) == 256 for writer in early)
    assert sum(file.stat().st_size for file in hub.state.glob("*.db*")) < 320 * MIB


def test_of_32_768_writers_that_are_passed_on_16_384_are_kept(capped, lab):
    hub = capped.keyed("hub", link_timeout="10m")
    link = WirePeer(lab).dial(hub)
    proof = hmac.digest(MESH_KEY, b"peerd mesh key dialler peerd\0" + link.ids + link.secret, "sha256")
    link.greet(extra=[(MESH_KEY_PROOF, proof)])
    link.choose()
    link.write(frames.open_channel(link.channel, LASTING_VALUES))
    credit = frames.FIRST_CREDIT

    def give(writers):
        nonlocal credit
        for writer in writers:
            data = parcel(writer, record(writer, "status", b"well"))
            while credit < len(data):
                credit += int.from_bytes(link.expect(frames.CREDIT)[4:])
            link.write(frames.data(link.channel, data))
            credit -= len(data)

    give(Identity() for _ in range(16_384))
    wait_until(lambda: len(listed(hub)) == 16_384, "it has them all")
    filling = cpu_seconds(hub.process)
    assert "values_full" not in hub.warnings()
    kept = {each["from"] for each in listed(hub)}
    give(Identity() for _ in range(16_384))
    give([link.peer.identity])

    wait_until(lambda: listed(hub, **{"from": link.peer.id}), "a writer's own value is still taken")
    assert "values_full" in hub.warnings()
    assert {each["from"] for each in listed(hub)} == kept | {link.peer.id}
    print(f"taking them cost {filling:.1f} s, and refusing {cpu_seconds(hub.process) - filling:.1f} s")


def overfilled(capped):
    """A hub, and the connections that hold 15 MiB of values on each of ten friends of its."""
    hub = capped.daemon("hub")
    values = dict(list(FULL.items())[:240])
    holders = []
    for number in range(10):
        writer = capped.daemon(f"writer{number}")
        befriend(hub, writer)
        holders.append(writer.control())
        assert names_of(call_all(holders[-1], "value.set", settings(values, held=True))) == {None}
        if number == 0:
            # One writer may take half of the room that is left, so this much just fits.
            wait_values(hub, 240)
            assert "values_full" not in hub.warnings()
    wait_until(lambda: any("writer9" in each["cause"] for each in hub.status()["warnings"]), "it warns")
    return hub, holders


def test_others_held_values_take_only_half_of_the_memory(capped):
    hub, _ = overfilled(capped)

    assert "MemoryLimit=" in hub.warnings()["values_full"]["fix"]
    assert used(hub) < LEAST_LIMIT * 0.6
    assert len(listed(hub, **{"from": "writer0"})) == 240
    put(hub, "status", "well")


def test_held_values_that_found_no_room_come_once_there_is_some(capped):
    hub, holders = overfilled(capped)

    for holder in holders[:-1]:
        holder.socket.close()

    wait_until(lambda: used(hub) < 20 * MIB, "there is room")
    wait_until(lambda: len(listed(hub, **{"from": "writer9"})) == 240, "the last writer's values come")


def test_100_000_values_of_ten_writers_reach_a_newcomer_through_another(capped):
    hub = capped.keyed("hub")
    values = {f"sensor/{number}": "x" * 100 for number in range(10_000)}
    for number in range(10):
        writer = capped.keyed(f"writer{number}")
        put_all(writer, values)
        with hub.subscribe(types="value", **{"from": writer.id}) as events:
            for _ in values:
                events.next_event("value")
        capped.stop(writer)

    newcomer = capped.keyed("newcomer")

    assert len(wait_values(newcomer, 100_000)) == 100_000
    capped.restart(newcomer)
    listing = capped.peerctl(newcomer, "values", "--json", timeout=60, holding=2 * 20_000_000).out
    assert listing.count('"sensor/') == 100_000 and len(listing) >= 20_000_000


def test_peerctl_holds_the_values_that_it_lists_no_more_than_twice(capped):
    hub = capped.daemon("hub")
    for number in range(4):
        writer = capped.daemon(f"writer{number}")
        befriend(hub, writer)
        put_all(writer, FULL)
        wait_until(lambda: listed(hub, keys="key/255", **{"from": writer.id}), "the hub has them")
        capped.stop(writer)

    assert capped.peerctl(hub, "values", holding=2 * 64 * MIB).out.count("key/") == 1024
