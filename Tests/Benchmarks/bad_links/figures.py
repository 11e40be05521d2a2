"""Turns raw results into rows, with one sample for each seed."""

import statistics
from functools import partial

from report import Row, percentile

from .plan import BLACKOUT_SECONDS, CONTENDERS, LINKS, MEASURES

NAMES = {"zenoh-tls": "Zenoh, TLS", "zenoh-quic": "Zenoh, QUIC", "nats": "NATS"}
WORKS = {
    "idle": "Message",
    "busy": "Message during a file",
    "requests": "Request",
    "keys": "ssh echo during a file",
}
STATISTICS = {"median": statistics.median, "99th percentile": partial(percentile, percent=99), "worst": max}
# For a 99th percentile. If a seed has fewer, it is taken over all the seeds together.
ENOUGH_SAMPLES = 600


def name_of(result):
    if result["contender"] == "ssh":
        return "scp" if result["load"] == "file" else "ssh"
    return " ".join(filter(None, [NAMES.get(result["contender"], result["contender"]), result["delivery"]]))


class Figures:
    """A row has no samples for a contender that was not run, and an empty list for one that failed."""

    def __init__(self, results):
        self.results = sorted(
            results, key=lambda r: (CONTENDERS.index(r["contender"]), name_of(r), r["seed"])
        )

    def row(self, work, unit, load, link, figure):
        results = [result for result in self.results if (result["load"], result["link"]) == (load, link)]
        failed = {name_of(result) for result in results if "error" in result}
        samples = {name_of(result): [] for result in results}
        for result in results:
            if name_of(result) not in failed:
                samples[name_of(result)].append(figure(result))
        return Row(work, unit, samples)

    def delay(self, load, link, statistic):
        work = f"{WORKS[load]}, {link}, {statistic}"
        row = self.row(work, "ms", load, link, lambda result: result["delays_ms"])
        for name, seeds in row.samples.items():
            if statistic == "99th percentile" and seeds and len(seeds[0]) < ENOUGH_SAMPLES:
                seeds = [[delay for delays in seeds for delay in delays]]
            row.samples[name] = [STATISTICS[statistic](delays) for delays in seeds]
        return row

    def blackout(self, link):
        work = f"Worst across a blackout of {BLACKOUT_SECONDS[link]} s"
        return self.row(work, "ms", "idle", link, lambda result: max(result["delays_ms"]))

    def speed(self, link, load="file"):
        work = f"A file, {link}" if load == "file" else f"The file beside those, {link}"
        return self.row(work, "Mbit/s", load, link, lambda r: 8e-6 * r["file_bytes"] / r["file_seconds"])

    def wire(self, link):
        def figure(result):
            return sum(way["bytes"] for way in result["wire"]) / len(result["delays_ms"])

        return self.row(f"On the wire both ways, {link}", "bytes a message", "idle", link, figure)

    def all_rows(self):
        rows = []
        for load in WORKS:
            for link in LINKS:
                rows += [self.delay(load, link, statistic) for statistic in STATISTICS]
                if load in ["busy", "keys"]:
                    rows.append(self.speed(link, load))
        rows += [self.speed(link) for link in MEASURES["file"][1]]
        rows += [self.wire(link) for link in MEASURES["bytes"][1]]
        return [row for row in rows if row.samples]

    def chart_rows(self):
        links = ["crowded", "edge"]
        rows = [
            self.delay(load, link, "99th percentile")
            for load in ["idle", "busy", "requests"]
            for link in links
        ]
        rows += [self.speed(link) for link in links]
        rows += [self.blackout("roaming"), self.delay("keys", "crowded", "99th percentile")]
        for row in rows:
            row.caption = row.work.replace("99th percentile", "p99")
            shown = [name for name in row.samples if row.samples[name] and not name.startswith("released")]
            row.samples = {name: row.samples[name] for name in shown}
        return [row for row in rows if row.samples]
