"""The quick tier on `cpu`, beside that of another checkout, such as the last release's.

Set OPMATRIX_BASELINE to that checkout, in which `make run` has made a .venv.
"""

import os
import resource
import sys
from pathlib import Path

from measure import OPMATRIX, cost, scratch, show


def cpu_seconds_so_far():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def seconds(command):
    """By the clock, and of CPU time, which other work on the machine changes less."""
    before = cpu_seconds_so_far()
    with scratch() as folder:
        clock = cost([*command, "run", "--backend=cpu"], folder).seconds
    return clock, cpu_seconds_so_far() - before


def main():
    if "OPMATRIX_BASELINE" not in os.environ:
        print("The quick tier: not measured, since OPMATRIX_BASELINE names no checkout to compare with")
        return
    baseline = Path(os.environ["OPMATRIX_BASELINE"], ".venv/bin/opmatrix").absolute()
    if not baseline.exists():
        sys.exit(f"{baseline} does not exist; run `make run` in that checkout")
    ours, theirs = seconds(OPMATRIX), seconds([str(baseline)])
    show("The quick tier", ours[0], theirs[0], "the baseline's")
    show("Its CPU time", ours[1], theirs[1], "the baseline's")


if __name__ == "__main__":
    main()
