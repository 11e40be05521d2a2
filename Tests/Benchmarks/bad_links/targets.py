"""What peerd must reach on a bad link, and whether it did."""

import math

from report import markdown, number

from .plan import BLACKOUT_SECONDS, WIFI

HARD = ["crowded", "edge"]
BLACKOUT_SLACK_MS = 100


def _lines(row, target, limit, reference):
    """One for each way of running peerd. `reference` gives a name and its figure, or a reason and None."""
    for ours in [name for name in row.samples if name.startswith("peerd")]:
        work = f"{row.work}{ours.replace('peerd', '').replace(' ', ', ')}, {row.unit}"
        if not row.samples[ours]:
            yield [work, "failed", "", target, "", "missed"]
            continue
        figure, (name, theirs) = row.median(ours), reference(ours)
        if theirs is None:
            yield [work, number(figure), name, target, "", "not judged"]
            continue
        ratio = figure / theirs if theirs else math.inf
        is_met = figure > 0 and (ratio >= limit if row.more_is_better else ratio <= limit)
        # Rounded against peerd, so that a near miss does not read as the target.
        rounding = math.floor if row.more_is_better else math.ceil
        shown = f"{rounding(100 * ratio) / 100:.2f}" if theirs else ""
        yield [work, number(figure), f"{name} {number(theirs)}", target, shown, "met" if is_met else "missed"]


def _best_of(row, names):
    if failed := [name for name in names if not row.samples[name]]:
        return f"{failed[0]} failed", None
    if not names:
        return "none was run", None
    best = (max if row.more_is_better else min)(names, key=row.median)
    return best, row.median(best)


def against_best(row, limit):
    rivals = [name for name in row.samples if not name.startswith(("peerd", "released"))]
    target = f"{limit:g} times the best, or {'more' if row.more_is_better else 'less'}"
    return _lines(row, target, limit, lambda _: _best_of(row, rivals))


def against_release(row, limit):
    def reference(ours):
        return _best_of(row, list({ours.replace("peerd", "released")} & row.samples.keys()))

    return _lines(row, f"{limit:g} times the release, or less", limit, reference)


def against_blackout(row, seconds):
    limit = 1000 * seconds + BLACKOUT_SLACK_MS
    return _lines(row, f"The blackout and {BLACKOUT_SLACK_MS} ms", 1, lambda _: ("the limit", limit))


def table(figures):
    groups = []
    for load, limit in [("idle", 0.6), ("busy", 0.6), ("requests", 0.7)]:
        groups += [against_best(figures.delay(load, link, "99th percentile"), limit) for link in HARD]
    for load in ["idle", "busy", "requests"]:
        groups += [against_best(figures.delay(load, link, "median"), 1.1) for link in WIFI]
    groups += [
        against_blackout(figures.blackout(link), seconds) for link, seconds in BLACKOUT_SECONDS.items()
    ]
    groups += [against_best(figures.speed(link), 2 if link in HARD else 1.2) for link in WIFI]
    groups += [against_release(figures.wire("edge"), 2.5), against_release(figures.wire("clean"), 1.05)]
    lines = [line for group in groups for line in group]
    return markdown(["Measure", "peerd", "Against", "Target", "Ratio", "Result"], lines)
