"""A seeded sample of the sweep of file-system faults. Tests/Slow/test_whole_sweep.py tries them all."""

import os
import random

import pytest

from sweep.injection import KINDS, Fault
from sweep.scenarios import SWEEPS, discover, sweep

SEED = os.environ.get("PEERD_SWEEP_SEED", "1")


@pytest.mark.parametrize(("scenario", "target"), SWEEPS)
def test_a_fault_of_each_kind_leaves_the_result_true(scenario, target):
    calls = discover(scenario, target)
    chance = random.Random(f"{SEED} {scenario} {target}")
    sweep(scenario, target, [Fault(kind, *chance.choice(calls)) for kind in KINDS])
