"""What is swept, and the loop that sweeps it."""

from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

from harness import Lab
from harness.streams import noise
from harness.trees import write

from .injection import NO_FAULT, Fault
from .receiving import receive
from .sending import send
from .trial import NeverFired, Trial

# Threads can change a run's calls slightly, so a fault that did not fire gets this many runs in all.
_ATTEMPTS = 4


def _file(parent: Path) -> Path:
    # It crosses the network in one piece, so that every run makes the same number of writes.
    return write(parent / "report", noise(5000), mode=0o755)


def _folder(parent: Path) -> Path:
    write(parent / "photos/one", noise(1000))
    write(parent / "photos/inner/two", noise(2000), mode=0o755)
    return parent / "photos"


def _send(make: Callable[[Path], Path], trial: Trial, queue: bool = False) -> None:
    send(trial, make(trial.disk / "out"), queue)


def _receive_files(trial: Trial, overwrite: bool = False) -> None:
    _file(trial.disk / "out")
    write(trial.disk / "out/notes", b"the new notes")
    write(trial.disk / "in/notes", b"the user's own notes")
    receive(trial, trial.disk / "out", trial.disk / "in", overwrite)


def _receive_folder(trial: Trial, overwrite: bool = False) -> None:
    _folder(trial.disk / "out")
    if overwrite:
        write(trial.disk / "in/photos/older", b"the user's own photo")
    receive(trial, trial.disk / "out", trial.disk / "in", overwrite)


_SCENARIOS: dict[str, Callable[[Trial], None]] = {
    "send_file": partial(_send, _file),
    "send_folder": partial(_send, _folder),
    "queue_file": partial(_send, _file, queue=True),
    "queue_folder": partial(_send, _folder, queue=True),
    "receive_files": _receive_files,
    "receive_folder": _receive_folder,
    "receive_over_files": partial(_receive_files, overwrite=True),
    "receive_over_folder": partial(_receive_folder, overwrite=True),
}

# Each scenario, with each process that touches a file in it. A folder's sender only passes on a pipe's bytes.
SWEEPS = [
    (scenario, target)
    for scenario in _SCENARIOS
    for target in ["peerctl", "sender", "receiver"]
    if target != "sender" or not (scenario.startswith("receive") or scenario == "send_folder")
]


def clean_run(scenario: str, target: str, wrapper: Iterable[str] = ()) -> list[tuple[str, int]]:
    """The calls that the target makes without a fault, each as a function and a number."""
    with Lab() as lab:
        trial = Trial(lab, target, NO_FAULT, list(wrapper))
        _SCENARIOS[scenario](trial)
        return trial.injector.calls()


def discover(scenario: str, target: str) -> list[tuple[str, int]]:
    """The calls that two clean runs have in common, in a fixed order."""
    calls = sorted(set(clean_run(scenario, target)) & set(clean_run(scenario, target)))
    assert calls, f"the injector saw no call of the {target}"
    return calls


def sweep(scenario: str, target: str, faults: Iterable[Fault]) -> None:
    """Tries each fault in a run of its own, and then fails if any of them broke a promise."""
    failures = [failure for fault in faults if (failure := try_fault(scenario, target, fault))]
    assert not failures, "\n\n".join(failures)


def try_fault(scenario: str, target: str, fault: Fault) -> str | None:
    """Returns what went wrong, with the end of each log."""
    for _ in range(_ATTEMPTS):
        path, logs = None, []
        try:
            with Lab() as lab:
                trial = Trial(lab, target, fault, [])
                try:
                    _SCENARIOS[scenario](trial)
                finally:
                    path, logs = trial.injector.spoiled_path(), lab.logs()
            return None
        except NeverFired:
            continue
        except Exception as error:
            lines = [f"{fault}, on {path}: {error!r}", *getattr(error, "__notes__", [])]
            lines += [
                f"  {title.split('$')[0]}: {line}" for title, log in logs for line in log.splitlines()[-5:]
            ]
            return "\n".join(lines)
    return f"{fault} never fired"
