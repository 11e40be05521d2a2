"""The part's own options."""

import argparse
import os
from pathlib import Path

from . import plan
from .contenders import LIBRARIES_PYTHON, NEED_LIBRARIES

SEEDS, SECONDS = [1, 2, 3], 30
CHOICES = {
    "measures": plan.MEASURES,
    "profiles": plan.LINKS,
    "contenders": plan.CONTENDERS,
    "deliveries": plan.DELIVERIES,
}


def _some_of(choices):
    def parse(text):
        if not set(text.split(",")) <= set(choices):
            raise argparse.ArgumentTypeError(f"choose from {', '.join(choices)}")
        return text.split(",")

    return parse


def add(parser, positive):
    def seeds(text):
        return sorted(set(map(positive, text.split(","))))

    group = parser.add_argument_group("bad-links")
    for name, choices in CHOICES.items():
        group.add_argument(f"--{name}", type=_some_of(choices), metavar="A,B", help=", ".join(choices))
    group.add_argument("--seeds", type=seeds, default=SEEDS, metavar="N,M", help="of the link (1,2,3)")
    group.add_argument(
        "--seconds", type=positive, default=SECONDS, metavar="N", help=f"of a case ({SECONDS})"
    )
    group.add_argument("--results", type=Path, metavar="FILE", help="the JSON to write, or to remake from")


def is_full(arguments):
    chosen = any(getattr(arguments, name) for name in CHOICES)
    return not chosen and (arguments.seeds, arguments.seconds) == (SEEDS, SECONDS)


def problem(arguments):
    """Why the run cannot start, if it cannot."""
    contenders = {case.contender for case in plan.cases(arguments)}
    if not contenders:
        return "those measures, profiles and contenders have no case in common"
    if "released" in contenders and not (arguments.release and (arguments.release / "peerd").exists()):
        return "the contender `released` needs --release FOLDER, with a peerd in it"
    if contenders & NEED_LIBRARIES and not LIBRARIES_PYTHON.exists():
        return "Zenoh and iroh are not installed; run this with `make bench`"
    if os.geteuid() != 0 and any(
        case.contender == "ssh" or case.load == "keys" for case in plan.cases(arguments)
    ):
        return "the measure `keys` and the contender `ssh` start an sshd, which needs root; or name others"
    return None
