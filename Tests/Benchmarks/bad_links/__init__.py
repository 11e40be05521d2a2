"""The part `bad-links`: peerd beside Zenoh, iroh, NATS and OpenSSH, on emulated Wi-Fi."""

import json
import math
import os
import sys
import time

import chart
from transfers import write_noise

from harness import sandbox

from . import options, plan, tables
from .batch import run_batch
from .figures import Figures
from .trial import LEAD_SECONDS, LONGEST_WAIT_SECONDS

FULL = sandbox.PROJECT / ".build/bench/bad-links.json"
SUBSET = FULL.with_stem("bad-links-subset")
CHART = sandbox.PROJECT / "docs/reference/bad-links.svg"


def _source(cases):
    """A file that no link can carry in its case's time."""
    extra = LEAD_SECONDS + LONGEST_WAIT_SECONDS
    sizes = [plan.mbit(c.link) / 8 * (c.seconds + extra) for c in cases if plan.LOADS[c.load].has_file]
    return write_noise(sandbox.SCRATCH / "bad-links-source", math.ceil(max(sizes, default=0)))


def run(arguments):
    cases = plan.cases(arguments)
    batches = plan.batches(cases, len(os.sched_getaffinity(0)))
    path = arguments.results or (FULL if options.is_full(arguments) else SUBSET)
    path.parent.mkdir(parents=True, exist_ok=True)
    source, results, began = _source(cases), [], time.monotonic()
    for number, batch in enumerate(batches, 1):
        results += (new := run_batch(batch, source, arguments.release))
        # After each batch, so that an interrupted run keeps what it has.
        is_full = options.is_full(arguments) and number == len(batches)
        path.write_text(json.dumps({"is_full": is_full, "results": results}))
        print(
            *(result["error"] for result in new if "error" in result),
            f"bad-links: batch {number} of {len(batches)}, with {len(batch)} cases, used"
            f" {new[0]['own_use']:.0%} of the processors, and other programs {new[0]['other_use']:.0%};"
            f" {time.monotonic() - began:.0f} s so far",
            sep="\n",
            file=sys.stderr,
        )
    source.unlink()
    remake(path)


def remake(path=None):
    """Prints the tables, and writes them and the chart beside the results. Exits if a case had failed."""
    path = path or FULL
    if not path.exists():
        sys.exit(f"there are no results in {path}; run the part `bad-links` first, or give --results")
    saved = json.loads(path.read_text())
    figures = Figures(saved["results"])
    text, drawing = tables.text(figures), chart.draw(figures.chart_rows(), "on bad links")
    print(f"\n{text}", flush=True)
    path.with_suffix(".md").write_text(text)
    path.with_suffix(".svg").write_text(drawing)
    if failures := sum("error" in result for result in saved["results"]):
        sys.exit(f"{failures} of the cases failed; {path} has their logs")
    if saved["is_full"]:
        CHART.write_text(drawing)
