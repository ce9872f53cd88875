"""The standard tier on the machine's GPU library with every engine, beside the same cases on `cpu`."""

from pathlib import Path

from measure import OPMATRIX, cost, scratch, show

from opmatrix import reports
from opmatrix.harness.registry import BUILT_IN, default_backends


def main():
    if BUILT_IN in default_backends():
        print("The standard tier on a GPU: not run, as no GPU library is installed beside its GPU")
        return
    with scratch() as folder:
        command = [*OPMATRIX, "run", "--tier=standard", "-n", "8"]
        ours = cost([*command, "--engines=all", "--report-dir=gpu"], folder)
        baseline = cost([*command, "--backend=cpu"], folder)
        rows = reports.load(Path(folder, "gpu"))
    show(f"The standard tier on {', '.join(default_backends())}", ours.seconds, baseline.seconds, "cpu")
    print(f"{len(rows):,} verdicts, {len(rows) / ours.seconds:.0f} a second. The workers' seconds:")
    print(rows.groupby(["op", "reason"], observed=True)["seconds"].sum().nlargest(10).round().to_string())


if __name__ == "__main__":
    main()
