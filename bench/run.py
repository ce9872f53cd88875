"""Runs the benchmarks that are named, or all of them. Each prints its figures beside its baseline."""

import compileall
import subprocess
import sys
from pathlib import Path

BENCHMARKS = (
    "startup",
    "quick_tier",
    "small_cases",
    "references",
    "resnet_matrix",
    "scale",
    "working_ahead",
    "crashes",
    "report_page",
    "large_cases",
    "gpu_tier",
)

if __name__ == "__main__":
    # An installed package has its bytecode, as the baselines' packages do.
    for package in ("backends", "harness", "reports"):
        compileall.compile_dir(Path(__file__).parent.parent / package, quiet=1)
    for name in sys.argv[1:] or BENCHMARKS:
        subprocess.run([sys.executable, Path(__file__).with_name(f"{name}.py")], check=True)
