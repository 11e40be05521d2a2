"""What must hold of `receive`, whatever the fault."""

import json
from pathlib import Path

from harness.trees import arrivals, names

from .trial import Trial


def receive(trial: Trial, sources: Path, destination: Path, overwrite: bool) -> None:
    """Moves all that is in `sources`. What `destination` holds already is replaced only with `overwrite`."""
    sender, receiver = trial.sender, trial.receiver
    place = arrivals(receiver, sender)
    for name in names(sources):
        sender.peerctl("send-file", receiver.id, sources / name)
    whole, before = trial.contents(sources), trial.contents(destination)
    new_names = {name: f"{name} (2)" if name in before and not overwrite else name for name in whole}
    after = before | {new_names[name]: held for name, held in whole.items()}
    command = ["receive", destination, *(["--overwrite"] if overwrite else [])]

    result = trial.run(receiver, *command)

    moved, left = trial.contents(destination), trial.contents(place)
    lines = [json.loads(line) for line in result.out.splitlines()]
    printed = [Path(line["file"]).name for line in lines if "error" not in line]
    for name, held in whole.items():
        assert held in (moved.get(new_names[name]), left.get(name)), f"no whole copy of {name} is left"
        assert left.get(name, held) == held, f"the daemon offers a part of {name}"
    for name in {*after, *moved}:
        if not name.startswith(".peerctl-"):
            allowed = [after.get(name)] if name in printed else [after.get(name), before.get(name)]
            assert moved.get(name) in allowed, f"the destination's {name} is missing, partial or surplus"
    if result.status == 0:
        assert sorted(printed) == sorted(new_names.values()), f"exit 0, having moved only {printed}"

    def check_next_run(when: str) -> None:
        receiver.peerctl(*command)
        assert names(destination) == sorted(after), f"{when}, there is {names(destination)}; {result.err}"
        assert trial.contents(destination) == after, f"{when}, a file is not whole"
        assert names(place) == [], f"{when}, the daemon still has {names(place)}"
        assert [message["body"] for message in receiver.inbox()] == names(sources), (
            f"{when}, the inbox differs"
        )

    check_next_run("after a second receive")
    trial.crash_and_restart(receiver)
    check_next_run("after a restart and a third receive")
