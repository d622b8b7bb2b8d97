"""A gap's workaround as lines to paste. They are written from the call that `+fixes` runs, as a reproducer's are."""

from __future__ import annotations

import ast
import contextlib
import re

from conformance.case.calls import calls_of
from conformance.case.catalog import Catalog
from conformance.case.model import Case
from conformance.registry.gap import Gap
from conformance.triage.repro import calls
from conformance.triage.repro.text import names_in

#: A function of `conformance.fixes`, as a file of calls names it.
_FIX = re.compile(r"\bfixes\.(\w+)")


def workaround_text(gap: Gap, catalog: Catalog, case_id: str = "") -> str:
    """The import of a function, and for a built-in one its call on the operands of this case, or else of the witness.

    Anything that is no function's name stays as it was written.
    """
    named = re.fullmatch(r"(\w+(?:\.\w+)*)\.(\w+)", gap.workaround)
    if not named:
        return gap.workaround
    module, name = named.groups()
    if module == f"conformance.fixes.{gap.framework}" and (case_id or gap.witness):
        with contextlib.suppress(Exception):  # A stored case may be one that no suite at hand can make.
            if lines := _lines(gap, catalog, catalog.case(case_id or gap.witness)):
                return "\n".join(lines)
    return f"from {module} import {name}"


def _lines(gap: Gap, catalog: Catalog, case: Case) -> list[str]:
    """There are none if the gap's function is not among those that `+fixes` has for its ops."""
    module, _, name = gap.workaround.rpartition(".")
    files = list(calls_of(catalog.target(f"{gap.framework}:gpu+fixes"), catalog).values())
    own_files = [path for path in files if path.stem == "fixes"]
    covered = [calls.find(own_files, op, "fixed", {}) for op in catalog.ops if gap.may_cover(op)]
    offered = {fix for function in covered if function for fix in _FIX.findall(ast.unparse(function.node))}
    shapes, options = _call_of(catalog, case)
    function = calls.find(own_files, case.op.name, "fixed", options)
    if not function or name not in offered:
        return []

    writer = calls.Writer(shapes)
    *first, last = map(ast.unparse, writer.body(function, list(shapes)))
    body = "\n".join([*writer.helpers.values(), *first, f"result = {last.removeprefix('return ')}"])
    used = set(_FIX.findall(body))
    if not used:
        return []
    body = _FIX.sub(r"\1", body)
    imports = sorted({line for line in writer.imports if line.split()[-1] in names_in([body])})
    lines = [f"from {module} import {', '.join(sorted(used))}", *imports, ""]
    lines += [f"# On the device, with the inputs ({', '.join(shapes)}) of {case.id}:", body]
    if others := sorted(offered - used):
        lines.append(f"# For other cases of this gap, the module has {', '.join(others)}.")
    return lines


def _call_of(catalog: Catalog, case: Case) -> tuple[dict[str, tuple[int, ...]], dict[str, object]]:
    """The shapes of the operands, and the options. Unlike `jobs_for`, it does not work out the answer."""
    import numpy as np  # Only now: these load SciPy.

    from conformance.inputs.build import as_problem, build, generator
    from conformance.inputs.tiling import tilings

    tiling = next(iter(tilings(case)), None)
    with np.errstate(all="ignore"):
        problem = as_problem(build(case, generator(case, tiling), tiling), catalog.reference(case.op))
    shapes = {name: tiling.full_shape(name, x, False) if tiling else x.shape for name, x in problem.operands.items()}
    return shapes, dict(problem.params)
