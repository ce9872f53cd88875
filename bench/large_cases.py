"""Large cases on the machine's GPU library, or a product alone on `torch`. docs/large-cases.md has the figures.

large_cases.py [BACKEND]               one product, and two cases of 2.2 billion elements
large_cases.py BACKEND tier [FLAG ...] the whole full tier; the flags go to `opmatrix run`
large_cases.py BACKEND profile ID      where one case's time goes, with the library in this process
"""

import cProfile
import pstats
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from measure import OPMATRIX, best_seconds, scratch, show

from opmatrix import reports
from opmatrix.harness.casefile.selection import select_cases
from opmatrix.harness.claims.claims import Claims
from opmatrix.harness.judging.judge import Judge
from opmatrix.harness.judging.rounds import JudgeOptions
from opmatrix.harness.judging.trials import TrialCache
from opmatrix.harness.registry import BUILT_IN, backend_class, default_backends
from opmatrix.harness.worker.in_process import InProcess

PRODUCT = "large/production.yaml::gemm[plain]"
HUGE = ("large/past_2_31.yaml::images[nhwc-conv_fprop]", "large/past_2_31.yaml::rows[pointwise]")
HUGE_ELEMENTS, PIECE = 520 * 2**22, 2**24


def run(backend, folder, *arguments):
    """The rows, and the seconds of the whole command. A library's failures do not spoil a timing."""
    started = time.perf_counter()
    subprocess.run([*OPMATRIX, "run", "--tier=full", f"--backend={backend}", f"--report-dir={folder}", *arguments])
    return reports.load(folder), time.perf_counter() - started


def single_cases(backend, on_gpu):
    a, b, piece = np.ones((4096, 8192)), np.ones((8192, 4096)), np.ones(PIECE, np.float16)
    product = best_seconds(np.matmul, a, b, repeats=1), "one float64 product in NumPy"
    one_pass = best_seconds(piece.astype, np.float64) * HUGE_ELEMENTS / PIECE, "converting its input to float64"
    baselines = {PRODUCT: product} | dict.fromkeys(HUGE if on_gpu else (), one_pass)
    with scratch() as folder:
        rows, _ = run(backend, Path(folder, "run"), *baselines)
    for row in rows.itertuples():
        show(f"{row.id} on {backend}, {row.outcome}/{row.reason}", row.seconds, *baselines[row.id])


def whole_tier(backend, flags):
    kept = Path("reports/runs", time.strftime("full-tier-%Y%m%d-%H%M%S")).absolute()
    rows, seconds = run(backend, kept, *(flags or ["-n", "8"]))
    by_tier = rows.groupby(rows["tier"] == "full")["seconds"].sum()
    print(f"The full tier on {backend}: {len(rows):,} verdicts in {seconds:.0f} s, kept in {kept}")
    show("Its own cases, over all workers", by_tier.get(True, 0.0), by_tier.get(False, np.nan), "the lower tiers'")
    print(rows.nlargest(20, "seconds")[["seconds", "reason", "id"]].to_string(index=False))


def profile(backend, case_id):
    (case,) = select_cases([case_id], "full", [], backend)
    judge = Judge(InProcess(backend_class(backend)()), Claims(), JudgeOptions(TrialCache(0), backend))
    with cProfile.Profile() as profiler:
        print(*(f"{each.outcome}/{each.reason} {each.message}" for each in judge.verdicts(case)))
    pstats.Stats(profiler).sort_stats("cumulative").print_stats(45)


def main(backend=None, what="", *arguments):
    on_gpu = BUILT_IN not in default_backends()
    backend = backend or (next(iter(default_backends())) if on_gpu else "torch")
    if what == "tier":
        whole_tier(backend, arguments)
    elif what == "profile":
        profile(backend, *arguments)
    else:
        single_cases(backend, on_gpu)


if __name__ == "__main__":
    main(*sys.argv[1:])
