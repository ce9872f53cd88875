"""How soon `opmatrix --help` answers."""

import sys

from measure import OPMATRIX, best_costs, scratch, show


def main():
    with scratch() as folder:
        bare, ours = best_costs([[sys.executable, "-c", "pass"], [*OPMATRIX, "--help"]], folder, repeats=5)
    show("opmatrix --help", ours.seconds, bare.seconds, "an empty Python program")


if __name__ == "__main__":
    main()
