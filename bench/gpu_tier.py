"""The standard tier on the machine's GPU library with every engine, beside the same cases on `cpu`."""

import os
import time
from pathlib import Path

from measure import OPMATRIX, cost, scratch, show

from opmatrix import reports
from opmatrix.harness.registry import BUILT_IN, default_backends


def main():
    if BUILT_IN in default_backends():
        print("The standard tier on a GPU: not run, as no GPU library is installed beside its GPU")
        return
    kept = Path("reports/runs", time.strftime("gpu-tier-%Y%m%d-%H%M%S")).absolute()
    print(f"The GPU's run goes to {kept}", flush=True)
    with scratch() as folder:
        # Kernels compiled by an earlier run would flatter this one.
        os.environ |= {"CUDA_CACHE_PATH": f"{folder}/cuda", "MIOPEN_CUSTOM_CACHE_DIR": f"{folder}/miopen"}
        command = [*OPMATRIX, "run", "--tier=standard", "-n", "8"]
        ours = cost([*command, "--engines=all", f"--report-dir={kept}"], folder)
        baseline = cost([*command, "--backend=cpu"], folder)
    rows = reports.load(kept)
    show(f"The standard tier on {', '.join(default_backends())}", ours.seconds, baseline.seconds, "cpu")
    print(f"{len(rows):,} verdicts, {len(rows) / ours.seconds:.0f} a second. Each op's share of the time:")
    shares = rows.groupby("op", observed=True)["seconds"].sum() / rows["seconds"].sum()
    print(shares.nlargest(16).to_string(float_format="{:.1%}".format))


if __name__ == "__main__":
    main()
