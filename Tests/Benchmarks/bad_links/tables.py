"""A run's figures, targets and caveats, in Markdown."""

from collections import Counter

from report import markdown, spread

from . import targets
from .figures import ENOUGH_SAMPLES, name_of


def _figures(rows):
    """A table for each set of contenders."""
    tables = {}
    for row in rows:
        cells = [spread(samples) if samples else "failed" for samples in row.samples.values()]
        tables.setdefault(tuple(row.samples), []).append([f"{row.work}, {row.unit}", *cells])
    return [markdown(["Measure", *names], lines) for names, lines in tables.items()]


def _caveats(results):
    missing, samples = Counter(), Counter()
    for result in results:
        where = f"{name_of(result)}, {result['load']}, {result['link']}"
        missing[where] += result.get("missing", 0)
        samples[where] += len(result.get("delays_ms", []))
        if "error" in result:
            yield f"{where}, seed {result['seed']} failed: {result['error'].splitlines()[0]}"
    for where, count in (+missing).items():
        yield f"{where}: {count} had not arrived when the wait ended, and count as arriving then."
    if (fewest := min((+samples).values(), default=ENOUGH_SAMPLES)) < ENOUGH_SAMPLES:
        yield f"A 99th percentile of only {fewest} samples is rough."
    own, other = (max(result[use] for result in results) for use in ["own_use", "other_use"])
    yield f"A batch used at most {own:.0%} of the processors, and other programs at most {other:.0%}."


def text(figures):
    caveats = "\n".join(f"- {line}" for line in _caveats(figures.results))
    return "\n\n".join([*_figures(figures.all_rows()), targets.table(figures), caveats]) + "\n"
