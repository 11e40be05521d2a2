#!/usr/bin/env python3
"""Checks what the compiler does not of the layers in docs/internals/architecture.md.

SwiftPM lets a target import any module that happens to be built, and knows nothing of folders.
"""

import json
import re
import subprocess
import sys
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from pathlib import Path

SOURCES = Path(__file__).resolve().parent.parent / "Sources"
# The daemon's targets that may know of JSON and of peerctl.
MAY_SPEAK = {"ControlServer", "Daemon"}

_COMMENT_OR_TEXT = re.compile(r'//.*|"(?:[^"\\\n]|\\[^(])*"')
_TYPE = re.compile(
    r"^(?:(?:package|final|indirect) )*(?:class|struct|enum|protocol|typealias) (\w+)", re.MULTILINE
)
_NESTED_TYPE = re.compile(r"^ +(?:\w+ )*(?:class|struct|enum|typealias) (\w+)", re.MULTILINE)
_NAME = re.compile(r"(?<![.\w])[A-Z]\w*")


def dependencies() -> dict[str, set[str]]:
    command = ["swift", "package", "--package-path", str(SOURCES.parent), "dump-package"]
    package = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    return {
        target["name"]: {entry["byName"][0] for entry in target["dependencies"]}
        for target in package["targets"]
    }


def undeclared_imports(target: Path, declared: dict[str, set[str]]) -> Iterator[str]:
    for file in target.rglob("*.swift"):
        for module in re.findall(r"^import (\w+)", file.read_text(), re.MULTILINE):
            if module in declared and module not in declared[target.name]:
                yield f"{file} imports {module}, which Package.swift does not give {target.name}"


def wording(target: Path) -> Iterator[str]:
    for file in target.rglob("*.swift"):
        if word := re.search(r"\bJSON|peerctl", file.read_text()):
            yield f"{file} speaks of {word[0]}, which belongs in ControlServer"


def folder_cycle(target: Path) -> Iterator[str]:
    """A folder uses another if it names a type that the other declares."""
    code = {file: _COMMENT_OR_TEXT.sub("", file.read_text()) for file in target.rglob("*.swift")}
    homes = {name: file.parent for file, text in code.items() for name in _TYPE.findall(text)}
    uses: dict[Path, dict[Path, str]] = {}
    for file, text in code.items():
        for name in set(_NAME.findall(text)) - set(_NESTED_TYPE.findall(text)):
            if homes.get(name, file.parent) != file.parent:
                uses.setdefault(file.parent, {})[homes[name]] = f"{file.relative_to(SOURCES)} uses {name}"
    try:
        TopologicalSorter(uses).prepare()
    except CycleError as error:
        cycle = error.args[1]
        steps = [uses[user][used] for used, user in pairwise(cycle)]
        yield f"the folders of {target.name} form a cycle: {'; '.join(steps)}"


def problems() -> Iterator[str]:
    declared = dependencies()
    for target in sorted(SOURCES.iterdir()):
        yield from undeclared_imports(target, declared)
        # The daemon's layers are the targets that have an overview.
        if (target / "README.md").exists():
            yield from folder_cycle(target)
            if target.name not in MAY_SPEAK:
                yield from wording(target)


if __name__ == "__main__":
    sys.exit("\n".join(problems()) or None)
