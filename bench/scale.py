"""Time and memory of 100,000 cases, beside a tenth as many."""

from pathlib import Path

from measure import OPMATRIX, cost, scratch, show
from small_cases import LAYOUTS, TYPES, geometries, write_cases


def main():
    with scratch() as folder:
        costs = []
        for shapes in (1667, 16670):
            write_cases(Path(folder, "cases.yaml"), geometries(shapes), dtype=TYPES, layout=LAYOUTS)
            costs.append(cost([*OPMATRIX, "run", "cases.yaml", "--backend=cpu"], folder, watch_memory=True))
    few, many = costs
    show("100,020 cases", many.seconds, few.seconds, "10,002 cases")
    print(f"Peak memory, worker included: {many.peak_bytes / 1e6:.0f} MB, beside {few.peak_bytes / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
