"""Members, roles, records, tokens and rules: at each limit, and far past it."""

import base64
import hashlib

from caps import call_all, names_of, sparse

from harness import wait_until
from harness.fleets import ADMINISTRATORS, members, set_rules, token, wait_members
from harness.messaging import KIB
from harness.usage import cpu_seconds
from harness.values import counted, put_all


def key(number):
    return base64.b32encode(hashlib.sha256(b"%d" % number).digest()).decode().lower().rstrip("=")


def fleet(capped):
    admin = capped.daemon("office")
    admin.call("fleet.create", name="shops")
    return admin


def join(capped, admin, name, *roles):
    daemon = capped.daemon(name)
    daemon.call("fleet.join", token=token(admin, *roles))
    wait_members(daemon, admin)
    wait_members(admin, daemon)
    return daemon


def in_tenths(admin, method, calls):
    """They must all succeed. It prints what each tenth costs, which shows how that grows."""
    step = -(-len(calls) // 10)
    with admin.control() as control:
        for start in range(0, len(calls), step):
            before = cpu_seconds(admin.process)
            assert names_of(call_all(control, method, calls[start : start + step])) == {None}
            print(f"{method} from {start}: {cpu_seconds(admin.process) - before:.1f} s", flush=True)


def test_a_fleet_of_10_000_reaches_a_newcomer_and_takes_no_more(capped):
    admin = fleet(capped)
    spare = token(admin)
    roles = [f"role{number}" for number in range(16)]
    in_tenths(admin, "fleet.add", [{"peer": key(number), "roles": roles} for number in range(9998)])
    last = join(capped, admin, "last")
    wait_until(lambda: counted(last, "fleet_members") == 10_000, "it knows them all", timeout=60)

    errors = call_all(admin.control(), "fleet.add", ({"peer": key(-n)} for n in range(1, 20_000)))
    assert names_of(errors) == {"fleet_full"} and "10000" in errors[0]["message"]
    late = capped.daemon("late")
    assert capped.refused(late, "fleet join", spare)[0] == "fleet_full"

    capped.restart(admin)
    assert members(admin) == members(last)
    assert len(capped.peerctl(last, "fleet", "list").out.splitlines()) > 10_000
    assert len(capped.peerctl(last, "fleet", "list", "--json").json["members"]) == 10_000
    admin.call("fleet.remove", peer=key(0))
    late.call("fleet.join", token=spare)


def test_a_message_is_queued_for_a_role_of_5000_members_that_are_away(capped):
    admin = fleet(capped)
    calls = ({"peer": key(number), "roles": "kiosk"} for number in range(5000))
    assert names_of(call_all(admin.control(), "fleet.add", calls)) == {None}

    result = capped.peerctl(admin, "send", "--role=kiosk", "--queue", "--json", "hello").json

    assert len(result["results"]) == 5000
    capped.restart(admin)
    assert [len(each["to"]) for each in admin.call("outbox.list")["messages"]] == [5000]


def test_a_member_may_have_16_roles(capped):
    admin = fleet(capped)
    roles = [f"{number:02}".ljust(63, "r") for number in range(16)]
    kiosk = join(capped, admin, "kiosk", *roles)

    for count in [17, 60_000]:
        many = [f"role{number}" for number in range(count)]
        for method, params in [("add", {"peer": key(0)}), ("role", {"peer": "kiosk"}), ("token", {})]:
            error = admin.refusal(f"fleet.{method}", roles=many, **params)
            assert error.name == "too_large" and "16 roles" in error.message
    assert kiosk.status()["fleet"]["roles"] == members(admin)[kiosk.id][1] == roles


def test_a_token_may_last_ten_years_and_huge_input_is_refused(capped):
    admin, kiosk = fleet(capped), capped.daemon("kiosk")
    word = token(admin, uses=2**31 - 1, ttl=3650 * 86400)

    for params in [{"uses": 10**30}, {"ttl": 10**30}]:
        assert admin.refusal("fleet.token", **params).name == "invalid_params"
    assert capped.refused(kiosk, "fleet join", "-", input=word * 1_000_000)[0] == "too_large"
    capped.peerctl(kiosk, "fleet", "join", word)


def test_100_000_records_leave_room_only_for_removals(capped):
    admin = fleet(capped)
    admin.call("fleet.add", peer=key(0))
    # The fleet's name, its rules and its two members are records too.
    in_tenths(admin, "fleet.token", [{}] * (100_000 - 4))

    for method, params in [("fleet.token", {}), ("fleet.add", {"peer": key(1)})]:
        error = admin.refusal(method, **params)
        assert error.name == "fleet_full" and "records" in error.message
    admin.call("fleet.remove", peer=key(0))
    signing = admin.peak_memory()
    capped.restart(admin)
    print(f"the peak is {signing / 1e6:.0f} MB while signing, and {admin.peak_memory() / 1e6:.0f} at a start")
    assert members(admin)[key(0)][1] is None
    assert len(capped.peerctl(admin, "fleet", "token", "--list").out.splitlines()) >= 100_000 - 4


def test_a_newcomer_learns_of_10_000_removals(capped):
    admin = fleet(capped)
    in_tenths(admin, "fleet.remove", [{"peer": key(number)} for number in range(10_000)])

    kiosk = join(capped, admin, "kiosk")

    wait_until(lambda: len(members(kiosk)) == 10_002, "it knows them all", timeout=60)


def test_there_may_be_1000_rules_in_128_kib(capped):
    admin = fleet(capped)
    kiosk = join(capped, admin, "kiosk")
    lines = "".join(f"Allow=member send {number}/".ljust(130, "x") + "\n" for number in range(999))
    lines += "#" * (128 * KIB - len(ADMINISTRATORS + lines) - 1) + "\n"
    set_rules(admin, lines, kiosk)

    for text, cause in [
        (lines + "#\n", "128 KiB"),
        (lines * 100, "128 KiB"),
        ("Allow=member send a\n" * 1000, "1000 rules"),
        ("Allow=member send a\n" * 10_000, "1000 rules"),
    ]:
        error = admin.refusal("fleet.rules", rules=ADMINISTRATORS + text)
        assert error.name == "too_large" and cause in error.message
    newcomer = join(capped, admin, "newcomer")
    assert capped.peerctl(newcomer, "fleet", "rules").out == ADMINISTRATORS + lines


def test_a_huge_file_of_rules_is_refused_as_too_large(capped, lab):
    admin = fleet(capped)

    for file in [sparse(lab.directory / "rules", 1 << 40), "/dev/zero"]:
        name, message = capped.refused(admin, "fleet rules", file)
        assert name == "too_large" and "128 KiB" in message, message


def test_1000_rules_with_10_000_filters_sort_messages_and_values(capped):
    admin = fleet(capped)
    kiosk = join(capped, admin, "kiosk", "kiosk")
    filters = (",".join(f"{rule}/*/{number}" for number in range(10)) for rule in range(999))
    set_rules(admin, "".join(f"Allow=member all {each}\n" for each in filters), kiosk)
    topics = [f"{number % 999}/x/{number % 20}" for number in range(20_000)]
    allowed = [topic for number, topic in enumerate(topics) if number % 20 < 10]
    reader = admin.subscribe(types="value")

    calls = ({"to": admin.id, "topic": topic, "body": ""} for topic in topics)
    errors = call_all(kiosk.control(), "message.send", calls)
    put_all(kiosk, dict.fromkeys(allowed[:5000], "x"))

    assert names_of(errors) == {None, "not_allowed"}
    assert [message["topic"] for message in admin.inbox()] == allowed
    assert {reader.next_event("value")["key"] for _ in range(5000)} == set(allowed[:5000])


def test_a_machine_may_have_1000_rules_of_its_own(capped):
    rules = [f"trusted send topic/{number}" for number in range(10_000)]
    alice = capped.daemon("alice", allow=rules[:1000])

    capped.peerctl(alice, "allowed", "trusted", "send", "topic/999")
    result = alice.host.run(*alice.command(allow=rules), status=None)
    assert result.status > 0 and "1000 rules" in result.err
