"""The `cpu` backend with one thing changed at a time, for `opmatrix selftest`."""

import importlib
import pkgutil

from opmatrix.backends.cpu.selftest.field.reporting import REPORTS
from opmatrix.backends.cpu.selftest.planting import CORRECT, FAULTS, with_final_ops
from opmatrix.harness.selftest.specimen import Catalog

# Each module adds its specimens as it is imported.
for _module in pkgutil.walk_packages(__path__, f"{__name__}."):
    importlib.import_module(_module.name)

_faults, _correct = with_final_ops(FAULTS), with_final_ops(CORRECT)
_plain = next(specimen for specimen in _correct if specimen.name == "plain")
_reports = tuple(sorted(REPORTS, key=lambda report: (report.sample, report.name)))
CATALOG = Catalog("cpu", _plain, sorted(_faults, key=lambda fault: fault.name), _correct, _reports)
