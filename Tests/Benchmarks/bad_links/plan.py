"""Which cases a run needs, and which of them can run side by side."""

import math
from dataclasses import dataclass
from itertools import groupby

from harness.bad_link import PROFILES

# Each link's profile and further options. `roaming` has the blackouts of 2 s.
LINKS = {**{name: (name, "") for name in PROFILES}, "roaming-1s": ("roaming", "-b 1000,10000")}
BLACKOUT_SECONDS = {"roaming-1s": 1, "roaming": 2}
WIFI = ["good", "crowded", "edge", "roaming"]

OURS = ["peerd", "released"]
BROKERS = ["zenoh-tls", "zenoh-quic", "iroh", "nats"]
CONTENDERS = [*OURS, *BROKERS, "ssh"]
DELIVERIES = ["live", "stored"]


@dataclass(frozen=True)
class Load:
    """`order` is what the sender does 20 times a second, if anything."""

    order: str | None
    has_file: bool
    contenders: list[str]


LOADS = {
    "idle": Load("send", False, OURS + BROKERS),
    "requests": Load("ask", False, OURS + BROKERS),
    "busy": Load("send", True, OURS + BROKERS),
    "file": Load(None, True, CONTENDERS),
    "keys": Load("ask", True, [*OURS, "ssh"]),
}
# Each measure's load and links. Measures share the cases that they have in common.
MEASURES = {
    "idle": ("idle", WIFI),
    "busy": ("busy", WIFI),
    "requests": ("requests", WIFI),
    "blackout": ("idle", list(BLACKOUT_SECONDS)),
    "file": ("file", WIFI),
    "bytes": ("idle", ["edge", "clean"]),
    "keys": ("keys", ["crowded"]),
}
# The share of a core that a case is given. A fast link's delays are so short that any wait for a core shows.
SHARE, SHARE_IF_FAST, FILE_SHARE_PER_MBIT = 1 / 12, 1 / 6, 1 / 150
FAST_MBIT = 100
# Few cases on fast links fit side by side, so most of them are short. This is one round of `roaming`.
SHORT_SECONDS = 10


@dataclass(frozen=True)
class Case:
    load: str
    link: str
    seed: int
    contender: str
    delivery: str | None
    seconds: int

    @property
    def share(self):
        messages = SHARE_IF_FAST if mbit(self.link) >= FAST_MBIT else SHARE
        return messages + (FILE_SHARE_PER_MBIT * mbit(self.link) if LOADS[self.load].has_file else 0)


def mbit(link):
    words = PROFILES[LINKS[link][0]].split()
    return float(words[words.index("-r") + 1])


def length(load, link, wanted):
    if link in BLACKOUT_SECONDS:
        # Any less might end before the first blackout does.
        return max(wanted, SHORT_SECONDS) if load == "idle" else SHORT_SECONDS
    return min(wanted, SHORT_SECONDS) if link == "good" else wanted


def cases(arguments):
    found = set()
    for measure in arguments.measures or MEASURES:
        load, links = MEASURES[measure]
        # Unless it is asked for by name, the release runs only where a target needs it.
        usual = [name for name in CONTENDERS if name != "released"]
        if measure == "bytes":
            usual = OURS if arguments.release else ["peerd"]
        for link in set(links) & set(arguments.profiles or LINKS):
            seconds = length(load, link, arguments.seconds)
            for contender in set(arguments.contenders or usual) & set(LOADS[load].contenders):
                has_deliveries = contender in OURS and LOADS[load].order == "send"
                for delivery in (arguments.deliveries or DELIVERIES) if has_deliveries else [None]:
                    found |= {
                        Case(load, link, seed, contender, delivery, seconds) for seed in arguments.seeds
                    }
    return found


def batches(cases, cores):
    """Keeps files away from the cases that should have none. A row's contenders come one after another."""

    def kind(case):
        return LOADS[case.load].has_file, case.share, case.seconds

    def order(case):
        return kind(case), case.link, case.load, case.seed, case.contender, case.delivery

    found = []
    for _, group in groupby(sorted(cases, key=order), kind):
        alike = list(group)
        most = max(1, int(cores / alike[0].share))
        size = math.ceil(len(alike) / math.ceil(len(alike) / most))
        found += [alike[first : first + size] for first in range(0, len(alike), size)]
    return found
