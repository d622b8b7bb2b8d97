"""Each workaround's cost beside the native call, copies included: where it has nothing to repair, and where it has.

python -m bench.workarounds TARGET...
"""

from __future__ import annotations

import sys

from conformance.case.suite import Catalog
from conformance.run.execute import launch
from conformance.run.fleet import Fleet
from conformance.run.lease import Lease
from conformance.run.targets import require, start_targets
from conformance.run.trial import prepare

CASES = [
    "lstsq/even/9x70x40/float32",
    "lstsq/rank-deficient/9x40x70/float32",
    "lu/normal/9x16x16/float64",
    "lu/zero-middle-column/9x16x16/float64",
    "eigh/even/65535x3x3/float32",
    "eigh/even/65537x3x3/float32",
    "solve_triangular/even/2x2x2/float32/rhs:524281",
    "upsample_nearest/normal/1x1x32768x256/float32",
    "upsample_nearest/normal/33554432x1x1/float32",
    "solve/even/9x16x16/float32",
    "expm/normal/33x33/float64/norm:10",
    "avg_pool/normal/3x17x15x13/float32/derivative:reverse/layout:channels-last/padding:counted",
    "cholesky_solve/even/9x16x16/float32",
    "det/even/1000x3x3/float64",
]


def main(*names: str) -> None:
    catalog = Catalog()
    for name in names:
        with Fleet(catalog, None) as fleet:
            native, fixed = require(start_targets([name, f"{name}+fixes"], catalog, fleet), fleet)
            for case in (case for case in map(catalog.case, CASES) if fixed.runs(case.op.name)):
                trials, cells = prepare(case, catalog.reference(case.op)), []
                for target in (native, fixed):
                    with Lease(fleet, target.name, 0) as lease:
                        best = min((launch(trials, lease).finish() for _ in range(5)), key=lambda found: found.time)
                    cells.append(f"{1000 * best.time:.3g} ms ({best.outcome})")
                print(f"| `{name}` | `{case.id}` | {' | '.join(cells)} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
