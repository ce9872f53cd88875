"""Zeros, and a result a quarter too large, would fail every shipped case. The bounds say so, and nothing is launched.

`--tier` and `--seed` work as in a run.
"""

from functools import cache, partial

import numpy as np
import pytest

from opmatrix.harness.casefile.selection import select_cases
from opmatrix.harness.judging.data_kinds import REAL, simple_kind
from opmatrix.harness.judging.folded_arena import arena_for
from opmatrix.harness.judging.outputs import Round
from opmatrix.harness.judging.teeth import data_with_teeth, lack_in_words
from opmatrix.harness.judging.trials import TrialCache, data_key
from opmatrix.harness.ops import OPS

UNDECLARED = frozenset()


@pytest.fixture(scope="module")
def cases(pytestconfig):
    """One of each set of cases that differ in strides alone."""
    chosen = select_cases([], pytestconfig.getoption("opmatrix_tier"), ["expect=happy"], "cpu")
    compared = (case for case in chosen if case.until == "run" and "empty_batch" not in case.graph.features)
    return {data_key(case.graph): case for case in compared}.values()


def teeth_on(case, trials, kind):
    return Round(case, arena_for(case), trials, kind, dump=False).teeth(UNDECLARED)


@pytest.mark.parametrize("op", [*OPS, "fusions"])
def test_no_case_is_unchecked_for_lack_of_teeth(pytestconfig, cases, op):
    trials, toothless = TrialCache(pytestconfig.getoption("opmatrix_seed") or 0), []
    own = [case for case in cases if (case.graph.op if case.graph.op in OPS else "fusions") == op]
    for case in own:
        usual = (simple_kind(case.graph, UNDECLARED), REAL)
        with np.errstate(all="ignore"):
            missed = data_with_teeth(case.graph, usual, cache(partial(teeth_on, case, trials))).missed
        if missed:
            toothless.append(f"{case.id}: {lack_in_words(case.graph, missed, UNDECLARED)}")
    assert own and not toothless, "\n".join(toothless)
