"""What must hold of `send-file`, whatever the fault."""

import json
from pathlib import Path

from harness.process import Result
from harness.transfers import unfinished
from harness.trees import arrivals, names, write

from .trial import Trial


def send(trial: Trial, source: Path, queue: bool) -> None:
    """`source` is alone in its folder."""
    sender, receiver = trial.sender, trial.receiver
    place, spool = arrivals(receiver, sender), sender.state / "spool"
    whole = trial.contents(source.parent)
    options = ["--queue"] if queue else []
    later_files: list[str] = []

    result = trial.run(sender, "send-file", receiver.id, source, *options, is_over=lambda: not names(spool))

    report = _report(result)
    if report == "delivered":
        assert trial.contents(place) == whole, f"delivered, but not there whole: {names(place)}"

    def is_at_rest() -> bool:
        if unfinished(sender) or unfinished(receiver):
            return False
        return sorted(message["body"] for message in receiver.inbox()) == names(place)

    def check(when: str) -> bool:
        try:
            trial.settle(is_at_rest, "no transfer is left, and each file has its one message")
        except AssertionError as error:
            error.add_note(f"{report}; {when}: files {names(place)}, messages {receiver.bodies()}")
            raise
        arrived = {name: held for name, held in trial.contents(place).items() if name not in later_files}
        allowed = {"not_sent": [{}], "unknown": [{}, whole]}.get(report, [whole])
        is_whole = arrived == whole
        assert arrived in allowed, (
            f"{report}, but {when} there is {list(arrived)}, whole: {is_whole}; {result.err}"
        )
        return is_whole

    def send_another() -> None:
        """Shows that the daemons still work, and that they have dealt with what came before."""
        later_files.append(f"later{len(later_files)}")
        sender.peerctl("send-file", receiver.id, write(trial.disk / later_files[-1]), *options)

    was_there = check("once it has settled")
    # A later commit would hide what a failed one has left in SQLite's log, so EIO goes without this step.
    if trial.fault.kind == "ENOSPC":
        send_another()
        was_there = check("after another file")
    trial.crash_and_restart(sender, receiver)
    send_another()
    assert check("after a restart") or not was_there, "it arrived, and is gone after a restart"
    assert set(later_files) <= set(names(place)), "a later file did not arrive"
    trial.settle(lambda: not names(spool), "the spool is empty")
    assert trial.contents(source.parent) == whole, "the source has changed"


def _report(result: Result) -> str:
    """What a script would conclude: delivered, queued, not_sent or unknown."""
    if result.status < 0 or result.status == 3:
        return "unknown"
    last = json.loads(result.out.splitlines()[-1])
    if result.status == 0:
        [outcome] = last["results"]
        assert outcome["status"] in ("delivered", "queued"), f"exit 0 with {outcome}"
        return str(outcome["status"])
    [outcome] = last["error"]["data"].get("results", [{"status": "not_sent"}])
    assert outcome["status"] in ("not_sent", "unknown"), f"exit {result.status} with {outcome}"
    return str(outcome["status"])
