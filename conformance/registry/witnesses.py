"""The built-in gaps' witnesses are cases too. The cheap ones join `smoke`, so that even the shortest run meets them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from conformance.case.catalog import Catalog
from conformance.case.model import Case, Op, op_in
from conformance.case.selection import select
from conformance.case.suite import BUILTIN_DIR
from conformance.registry.tables import read_tables

#: The most elements of a cheap case. One with a long axis is tiled, so only its device sees them all.
_MOST_ELEMENTS, _MOST_IF_TILED, _LONG = 1 << 17, 1 << 23, 1 << 15
#: A case may be small in its first operand, but not in the second.
_TOO_MANY_COLUMNS = 100_000


class _Witness(NamedTuple):
    id: str
    #: It hangs or is too slow somewhere.
    is_skipped: bool
    #: Those whose gaps name it.
    frameworks: frozenset[str]


@cache
def _by_op() -> dict[str, list[_Witness]]:
    files = sorted((BUILTIN_DIR / "cases" / "gaps").rglob("*.toml"))
    gaps = [gap for path in files for gap in read_tables(path) if "witness" in gap]
    skipped = {gap["witness"] for gap in gaps if gap.get("action") == "skip"}
    frameworks: dict[str, set[str]] = {}
    for gap in gaps:
        frameworks.setdefault(gap["witness"], set()).add(gap["framework"])
    found: dict[str, list[_Witness]] = {}
    for case_id, owners in frameworks.items():
        witness = _Witness(case_id, case_id in skipped, frozenset(owners))
        found.setdefault(op_in(case_id), []).append(witness)
    return found


def _is_cheap(witness: _Witness, case: Case) -> bool:
    # A long one is not worth it for the control alone.
    is_long = witness.frameworks != {"scipy"} and max(case.shape, default=0) >= _LONG
    is_small = math.prod(case.shape) <= (_MOST_IF_TILED if is_long else _MOST_ELEMENTS)
    return is_small and not (_is_larger_than_its_shape(case) or witness.is_skipped)


def _is_larger_than_its_shape(case: Case) -> bool:
    """By a parameter that is a length, by the products of a real layer, or by a layout."""
    axis = case.long_axis
    if axis and isinstance(axis.size, str) and math.prod(case.shape) * axis.length(case) > _MOST_IF_TILED:
        return True
    return case.get("rhs", 0) >= _TOO_MANY_COLUMNS or bool(axis and axis.together) or case.has_far_view


def cases_with_witnesses(catalog: Catalog, op: Op, tier: str, for_compilers: bool = False) -> list[Case]:
    """The op's cases up to `tier`, and then those of its witnesses that no grid has."""
    found = {case.id: case for case in catalog.cases(op, tier, for_compilers)}
    for witness in () if op.name in catalog.hidden else _by_op().get(op.name, ()):
        case = catalog.case(witness.id)
        if tier == "full" or _is_cheap(witness, case):
            found.setdefault(case.id, case)
    return list(found.values())


def without_foreign_witnesses(catalog: Catalog, cases: Sequence[Case], framework: str) -> list[Case]:
    """Of `smoke`'s cases, those of its grids and the witnesses of the framework's own gaps."""
    foreign: set[str] = set()
    for op in {case.op for case in cases}:
        of_others = {witness.id for witness in _by_op().get(op.name, ()) if framework not in witness.frameworks}
        foreign |= of_others - {case.id for case in catalog.cases(op, "smoke", for_compilers=True)}
    return [case for case in cases if case.id not in foreign]


def select_with_witnesses(
    catalog: Catalog, tier: str, where: Sequence[str], listed: Sequence[Case] | None = None, for_compilers: bool = False
) -> list[Case]:
    """What a run of this tier plans."""
    return select(catalog, tier, where, listed, for_compilers, cases_with_witnesses)
