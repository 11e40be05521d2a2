"""The rows that the parts measure, how they are kept, and the table that shows them."""

import json
import math
import statistics
from dataclasses import asdict, dataclass, field

RATES = {"MB/s", "Mbit/s", "a second"}


@dataclass
class Row:
    """`samples` holds each tool's figure from each run, in `unit`.

    peerd is compared with the best of `rivals`. Its target is to be `factor` times as good as that, or
    to stay within `limit`, or there is none. The chart shows the rows that have a `caption`.
    """

    work: str
    unit: str
    samples: dict[str, list[float]]
    rivals: list[str] = field(default_factory=list)
    factor: float | None = None
    limit: float | None = None
    caption: str | None = None

    def median(self, tool):
        return statistics.median(self.samples[tool])

    @property
    def others(self):
        return [tool for tool in self.samples if tool != "peerd"]

    @property
    def more_is_better(self):
        return self.unit in RATES

    @property
    def ratio(self):
        """Above 1, peerd is ahead of its rivals, or within its limit. None unless all were measured."""
        if self.limit is not None:
            return self.limit / self.median("peerd")
        if not self.rivals or not set(self.rivals) <= self.samples.keys():
            return None
        ours, theirs = self.median("peerd"), [self.median(tool) for tool in self.rivals]
        return ours / max(theirs) if self.more_is_better else min(theirs) / ours

    @property
    def target(self):
        if self.limit is not None:
            return f"At most {self.limit:g} {self.unit}"
        if self.factor is None:
            return ""
        rival = self.rivals[0] if len(self.rivals) == 1 else "the best"
        return f"Level with {rival}" if self.factor == 1 else f"{self.factor:g} times {rival}"

    @property
    def verdict(self):
        if not self.target or self.ratio is None:
            return ""
        return "met" if self.ratio >= (self.factor or 1) else "missed"


def percentile(samples, percent):
    return sorted(samples)[math.ceil(percent / 100 * len(samples)) - 1]


def number(value):
    """To three significant digits."""
    if value == 0:
        return "0"
    decimals = 2 - math.floor(math.log10(abs(value)))
    return f"{round(value, decimals):,.{max(decimals, 0)}f}"


def spread(samples):
    """The median, and the range if there is one."""
    median = number(statistics.median(samples))
    return median if len(samples) == 1 else f"{median} ({number(min(samples))} to {number(max(samples))})"


def markdown(headings, lines):
    return "\n".join(f"| {' | '.join(cells)} |" for cells in [headings, ["---"] * len(headings), *lines])


def table(rows, has_targets=True):
    def cells(row):
        cells = [
            f"{row.work}, {row.unit}",
            spread(row.samples["peerd"]),
            "; ".join(f"{tool} {spread(row.samples[tool])}" for tool in row.others),
            row.target,
            # Rounded down, so that a near miss does not read as the target.
            "" if row.ratio is None else f"{math.floor(100 * row.ratio) / 100:.2f}",
            row.verdict,
        ]
        return cells if has_targets else [*cells[:3], cells[4] if row.rivals else ""]

    headings = ["Target", "Ratio", "Result"] if has_targets else ["Ratio"]
    return markdown(["Work", "peerd", "Beside", *headings], map(cells, rows))


def save(path, rows, changed_sizes):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps({"changed_sizes": changed_sizes, "rows": list(map(asdict, rows))}, indent=1))


def load(path):
    """The rows, and the sizes that were not the default when they were measured."""
    saved = json.loads(path.read_text())
    return [Row(**row) for row in saved["rows"]], saved["changed_sizes"]
