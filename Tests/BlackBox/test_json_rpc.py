"""What JSON-RPC 2.0 says of IDs and notifications."""

import re
import socket

import pytest

from harness.streams import exchange
from harness.waiting import PATIENCE

IDS = [
    "9223372036854775807",
    "9223372036854775808",
    "18446744073709551617",
    "-9223372036854775809",
    "1.0",
    "0.10",
    "0.1234567890123456789012345",
    "1E+2",
    "1e999",
    "-0",
    "9" * 1024,
]


def replies(daemon, lines):
    """As text, since a JSON parser would round the numbers itself."""
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(PATIENCE)
        connection.connect(str(daemon.socket))
        return exchange(connection, "".join(line + "\n" for line in lines).encode()).decode().splitlines()


def ids(lines):
    return [re.match(r'{"jsonrpc":"2.0","id":([^,]+),', line)[1] for line in lines]


@pytest.mark.parametrize("rest", ['"method":"daemon.id"', '"method":"no.such"', '"method":7'])
def test_a_number_as_an_id_comes_back_as_it_was_written(alice, rest):
    assert ids(replies(alice, [f'{{"id": {id} ,{rest}}}' for id in IDS])) == IDS


def test_pipelined_sends_keep_their_ids(alice, friend):
    wanted = IDS * 20
    send = '"method":"message.send","params":{"to":"bob","body":"x"}'
    alice.peerctl("send", "bob", "first")
    answers = replies(alice, [f'{{"id":{id},{send}}}' for id in [*wanted, "9" * 1025]])
    assert ids(line for line in answers if '"delivered"' in line) == wanted
    [refusal] = [line for line in answers if '"error"' in line]
    assert ids([refusal]) == ["null"] and "over the limit" in refusal


def test_a_notification_gets_no_reply_whatever_is_wrong_with_it(alice):
    notifications = [
        '{"jsonrpc":"2.0","method":"daemon.id","params":[1,2]}',
        '{"jsonrpc":"2.0","method":"no.such","params":["x"]}',
        '{"jsonrpc":"2.0","method":"no.such"}',
        '{"jsonrpc":"2.0","method":"daemon.id","params":{"unknown":1}}',
        '{"jsonrpc":"2.0","method":"peer.trust","params":{"peer":1}}',
    ]
    assert ids(replies(alice, [*notifications, '{"id":1,"method":"daemon.id"}'])) == ["1"]


def test_a_null_id_and_a_line_that_is_no_request_are_answered(alice):
    lines = ['{"id":null,"method":"daemon.id","params":[1]}', '{"jsonrpc":"2.0","method":1,"params":"bar"}']
    first, second = answers = replies(alice, lines)
    assert ids(answers) == ["null", "null"]
    assert '"code":-32602' in first and '"code":-32600' in second


@pytest.mark.parametrize("params", ['"bar"', "7", "true"])
def test_parameters_that_are_no_structure_make_an_invalid_request(alice, params):
    answers = replies(alice, [f'{{{id}"method":"daemon.id","params":{params}}}' for id in ['"id":1,', ""]])
    assert ids(answers) == ["1", "null"]
    assert all('"code":-32600' in answer for answer in answers)


def test_pipelined_sends_without_an_id_get_no_reply(alice, friend):
    send = '"method":"message.send","params":{"to":"bob","body":"x"}'
    alice.peerctl("send", "bob", "first")
    lines = [f'{{"id":1,{send}}}', *[f"{{{send}}}"] * 50, f'{{"id":2,{send}}}']
    assert ids(replies(alice, lines)) == ["1", "2"]
    assert len(friend.inbox()) == 53
