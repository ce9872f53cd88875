"""The `cpu` backend with one thing changed at a time, for `opmatrix selftest`."""

import importlib
import pkgutil

from opmatrix.backends.cpu.selftest.planting import CORRECT, FAULTS
from opmatrix.harness.selftest.specimen import Catalog

# Each module adds its specimens as it is imported.
for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")

_plain = next(specimen for specimen in CORRECT if specimen.name == "plain")
CATALOG = Catalog("cpu", _plain, sorted(FAULTS, key=lambda fault: fault.name), CORRECT)
