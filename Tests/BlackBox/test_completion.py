"""Tab completion, typed into real shells."""

import signal

import pytest

from harness import wait_until
from harness.terminal import PseudoTerminal

START = {
    "bash": ("bash --norc -i", "source <(peerctl completion bash)"),
    "zsh": ("zsh -fi", "autoload compinit; compinit -uD; source <(peerctl completion zsh)"),
    "zsh-fpath": ("zsh -fi", "peerctl completion zsh >_peerctl; fpath+=~; autoload compinit; compinit -uD"),
    "fish": ("fish --no-config -i", "peerctl completion fish | source"),
}
NAMES = [
    "a b  c",
    "b$(touch ran)`touch ran`",
    "c'; touch ran; 'x'",
    'd"; touch ran; "x"',
    "e*?[x]{1,2}|&<>#!!\\",
    "f:g=h@i/j,k%s",
    "g café 厨房 '\u0301",
    "=ls",
]


class Shell(PseudoTerminal):
    """Runs no command that it completes: on Enter, a stand-in writes the words to a file."""

    def __init__(self, name, daemon):
        self.folder = daemon.host.directory
        self._name = name
        command, setup = START[name]
        env = {"TERM": "vt100", "PEERD_SOCKET": str(daemon.socket)}
        super().__init__(daemon.host, command.split(), env, columns=0, rows=0)
        record = "printf '%s\\n' $argv >new; mv new words"
        stand_in = f"function peerctl; {record}; end"
        if name != "fish":
            stand_in = "peerctl() { " + record.replace("$argv", '"$@"') + "; }"
        self.words(f"{setup}; {stand_in}; peerctl")

    def words(self, keys):
        """The arguments that peerctl gets after these keys and Enter."""
        file = self.folder / "words"
        file.unlink(missing_ok=True)
        self.type(keys, "\r")

        def has_run():
            self._read()
            return file.exists()

        try:
            wait_until(has_run, f"{self._name} runs {keys!r}")
        finally:
            print(repr(self.output[-500:]))
        return file.read_text().splitlines()


@pytest.fixture(params=START)
def shell(request, alice):
    with Shell(request.param, alice) as shell:
        yield shell


def test_commands_options_and_their_values(shell, bob):
    (shell.folder / "some.sock").touch()
    for keys, words in {
        "peerctl unt\t": "untrust",
        "peerctl --json inbox --lim\t": "--json inbox --limit",
        "peerctl help pin\t": "help ping",
        "peerctl completion fi\t": "completion fish",
        "peerctl send --topic door b\t": "send --topic door bob",
        "peerctl send bob b\t": "send bob b",
        "peerctl watch --from b\t": "watch --from bob",
        "peerctl respond t --from b\t": "respond t --from bob",
        "peerctl listen t --from b\t": "listen t --from bob",
        "peerctl stream bob t --unt\t": "stream bob t --until-closed",
        "peerctl watch --from=b\t": "watch --from=bob",
        "peerctl watch --type peer.fo\t": "watch --type peer.found",
        "peerctl --socket some\t": "--socket some.sock",
        "peerctl --socket=some\t": "--socket=some.sock",
    }.items():
        assert shell.words(keys) == words.split(), keys


def test_a_name_stays_one_word_of_text(lab, alice, shell):
    host = lab.host()
    peers = [lab.daemon(name, host, start=False, port=0) for name in NAMES]
    lab.start_together(peers)
    alice.wait_connected(*peers)

    for name in NAMES:
        for opening in ["", "'", '"'] if name[0].isalpha() else ["\\"]:
            assert shell.words(f"peerctl ping {opening}{name[0]}\t") == ["ping", name], opening
    assert shell.words("peerctl ping a\\ b\t") == ["ping", NAMES[0]]
    assert shell.words("peerctl ping f:g=\t") == ["ping", NAMES[5]]
    assert not (shell.folder / "ran").exists()


def test_a_name_that_starts_with_a_quote_does_not_close_the_users(lab, alice, shell):
    peer = lab.daemon("'; touch ran; '")
    alice.wait_connected(peer)
    assert shell.words("peerctl ping '\t") == ["ping", peer.name]


def test_a_frozen_daemon_does_not_hang_the_prompt(alice, bob, shell):
    alice.process.signal(signal.SIGSTOP)
    assert shell.words("peerctl ping b\t") == ["ping", "b"]


def test_an_unknown_shell_is_told_the_known_ones(lab):
    assert "bash, zsh or fish" in lab.host().run("peerctl", "completion", "csh", status=2).err
