"""Measures peerd beside the tools that it replaces. See docs/reference/performance.md."""

import argparse
import importlib
import os
import sys
import time
from pathlib import Path

import bad_links
import releases
import report

from harness import sandbox

RESULTS = sandbox.PROJECT / ".build/bench"
CHART = sandbox.PROJECT / "docs/reference/performance.svg"

# In the table's order: each part's module, and the function there that returns its rows.
COMPARISONS = {
    "file": ("transfers", "file"),
    "stream": ("transfers", "stream"),
    "folder": ("transfers", "folder"),
    "live": ("messages", "live"),
    "stored": ("messages", "stored"),
    "mixed": ("mixed_sends", "mixed"),
    "publish": ("publishing", "publish"),
    "python": ("python_clients", "python"),
    "set": ("shared_values", "change"),
    "catch-up": ("shared_values", "catch_up"),
    "spread": ("shared_values", "spread"),
    "share": ("shares", "share"),
    "share-crowded": ("shares", "share_crowded"),
    "swarm": ("shares", "swarm"),
    "compression": ("shares", "compression"),
    "request": ("round_trips", "request"),
    "start": ("membership", "start"),
    "send": ("commands", "send"),
    "cut": ("membership", "cut"),
    "memory": ("membership", "memory"),
    "file-disk": ("transfers", "file_on_disk"),
    "folder-disk": ("transfers", "folder_on_disk"),
    "stored-disk": ("messages", "stored_on_disk"),
    "ping": ("busy_link", "ping"),
}
PARTS = [*COMPARISONS, "scale", "bad-links"]
# What the first release cannot do.
UNRELEASED = {
    "python",
    "publish",
    "set",
    "catch-up",
    "spread",
    "share",
    "share-crowded",
    "swarm",
    "compression",
}
NEED_SSHD = {"file", "folder", "file-disk", "folder-disk", "share", "share-crowded", "swarm"}
SIZES = {
    "runs": (5, "runs of each tool"),
    "mib": (1024, "size of the file and the stream"),
    "files": (10_000, "files in the folder"),
    "swarm": (200, "MB that go to many machines"),
    "live": (500_000, "live messages in a run"),
    "stored": (100_000, "stored messages in a run"),
    "requests": (3000, "requests in a run"),
    "sends": (20, "commands in a run"),
    "pings": (200, "pings in a run"),
}


def positive(text):
    if int(text) < 1:
        raise argparse.ArgumentTypeError("it must be 1 or more")
    return int(text)


def parse_arguments():
    parser = argparse.ArgumentParser(description="Measures peerd beside other tools, on a private network.")
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)} (all)")
    for name, (default, meaning) in SIZES.items():
        parser.add_argument(
            f"--{name}", type=positive, default=default, metavar="N", help=f"{meaning} ({default})"
        )
    parser.add_argument("--only", choices=["peerd"], help="leave the other tools out, and save nothing")
    parser.add_argument(
        "--release",
        type=Path,
        metavar="FOLDER",
        help="compare only with the binaries there, and save nothing; bad-links adds them to its contenders",
    )
    parser.add_argument(
        "--remake", action="store_true", help="measure nothing: make the table and chart from saved results"
    )
    bad_links.options.add(parser, positive)
    arguments = parser.parse_intermixed_args()
    if arguments.only:
        arguments.contenders = arguments.contenders or ["peerd", *(["released"] if arguments.release else [])]
    if arguments.remake and arguments.parts == ["bad-links"]:
        return arguments
    if arguments.release:
        arguments.release = arguments.release.resolve()
        arguments.only = "peerd"
        arguments.parts = arguments.parts or [name for name in COMPARISONS if name not in UNRELEASED]
    if arguments.remake and (arguments.parts or arguments.only or changed_sizes(arguments)):
        parser.error("--remake takes no other arguments, or else the part bad-links")
    arguments.parts = arguments.parts or PARTS
    for name in arguments.parts:
        if name not in PARTS:
            parser.error(f"there is no part named {name!r}; choose from {', '.join(PARTS)}")
    if NEED_SSHD & set(arguments.parts) and os.geteuid() != 0 and not (arguments.only or arguments.remake):
        parser.error("the file and folder parts start an sshd, which needs root; or name other parts")
    if (
        "bad-links" in arguments.parts
        and not arguments.remake
        and (problem := bad_links.options.problem(arguments))
    ):
        parser.error(problem)
    return arguments


def changed_sizes(arguments):
    return {name: size for name in SIZES if (size := getattr(arguments, name)) != SIZES[name][0]}


def compare(name, arguments):
    began = time.monotonic()
    print(f"Measuring {name}", end="", file=sys.stderr, flush=True)
    module, function = COMPARISONS[name]
    part = getattr(importlib.import_module(module), function)
    rows = releases.beside_release(part, arguments) if arguments.release else part(arguments)
    print(f" took {time.monotonic() - began:.0f} s", file=sys.stderr)
    if not arguments.only:
        report.save(RESULTS / f"{name}.json", rows, changed_sizes(arguments))
    return rows


def saved_rows():
    """The latest rows of every part, and what keeps them from being a full result."""
    rows, flaws = [], []
    for name in COMPARISONS:
        if not (RESULTS / f"{name}.json").exists():
            flaws.append(f"`{name}` has not been run")
            continue
        saved, sizes = report.load(RESULTS / f"{name}.json")
        rows += saved
        if sizes:
            flaws.append(f"`{name}` was run with {' '.join(f'--{k} {v}' for k, v in sizes.items())}")
    return rows, flaws


def write_results(rows, publish):
    import chart

    (RESULTS / "table.md").write_text(report.table(rows, has_targets=False) + "\n")
    for path in [RESULTS / "chart.svg", *([CHART] if publish else [])]:
        path.write_text(chart.draw(rows))


def remake():
    rows, flaws = saved_rows()
    if not rows:
        sys.exit(f"there are no results in {RESULTS}; run `make bench` first")
    print(report.table(rows), flush=True)
    write_results(rows, publish=not flaws)
    if flaws:
        sys.exit(f"{CHART} is left as it was, since {'; '.join(flaws)}")


def measure(arguments):
    if "compression" in arguments.parts and not arguments.only:
        releases.build_first()
    try:
        sandbox.enter()
    except sandbox.Unavailable as error:
        sys.exit(str(error))
    names = [name for name in COMPARISONS if name in arguments.parts]
    rows = [row for name in names for row in compare(name, arguments)]
    if rows:
        print(f"\n{report.table(rows)}\n", flush=True)
    if rows and not arguments.only:
        is_full = len(names) == len(COMPARISONS) and not changed_sizes(arguments)
        write_results(saved_rows()[0], publish=is_full)
    if "scale" in arguments.parts:
        importlib.import_module("scale").run(arguments)
    if "bad-links" in arguments.parts:
        bad_links.run(arguments)


if __name__ == "__main__":
    given = parse_arguments()
    if not given.remake:
        measure(given)
    elif given.parts == ["bad-links"]:
        bad_links.remake(given.results)
    else:
        remake()
