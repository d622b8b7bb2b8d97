"""The script of `conformance repro`."""

from __future__ import annotations

import ast
import inspect
import re
import textwrap
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from conformance.case.model import Array, Case
from conformance.case.suite import PACKAGE_DIR, Catalog
from conformance.case.target import Target
from conformance.checks.derivatives import DERIVATIVE
from conformance.errors import UsageError
from conformance.inputs.build import seed_of
from conformance.inputs.precision import dtype_like, epsilon
from conformance.repro.excerpt import Excerpt, Lines, recording
from conformance.repro.plumbing import BFLOAT16, MODULES, VIEWS, plumbing
from conformance.run.process import is_call_file
from conformance.run.trial import Trial, prepare
from conformance.worker.failures import REFUSAL

#: Inputs with up to this many numbers are written out. Larger ones are made again from their seed.
_MOST_LITERAL = 640
_TEMPLATE = Path(__file__).with_name("script.py.jinja")


def script(catalog: Catalog, case: Case, target: Target) -> str:
    lines, derivative = plumbing(target), case["derivative"] != "none"
    strided = target.framework in ("torch", "cupy", "scipy")
    if (
        not target.runs(case.op.name)
        or (derivative and not lines.reverse)
        or (case["layout"] != "contiguous" and not strided)
        or (case["threads"] and target.framework != "torch")
        or (case.dtype == "bfloat16" and target.framework not in BFLOAT16)
    ):
        raise UsageError(f"{target.name} does not run {case.id}")
    if "fixes" in target.variant_names:
        raise UsageError("a script shows the framework's own behaviour; leave out +fixes")

    reference = catalog.reference(case.op)
    ran: Lines = {}
    with recording(ran):
        trial = prepare(case, reference, short=True)[0]
        right = list(trial.expectation.outputs.values())
        for outputs in (right, [np.nan * y if y.dtype.kind in "fc" else y for y in right]):
            trial.expectation.measure(outputs)

    excerpt = Excerpt(ran)
    call, keywords = _call(excerpt, catalog, trial, target, "call")
    if call is None:
        raise UsageError(f"{target.framework} has no {case.op.name}")
    invariant, extra = _call(excerpt, catalog, trial, target, "invariant") if derivative else (None, "")
    literal = sum(array.size for array in trial.arrays) <= _MOST_LITERAL
    stored_answer = derivative and case.op.matrices
    wanted = () if stored_answer else ("gradient",) if derivative else ("reference", "checks")
    names = {name: excerpt.take(_file_of(reference), name) for name in wanted}
    if not literal:
        names["inputs"] = excerpt.take(_file_of(case.op.inputs), case.op.inputs.__name__)
        names["gaussian"] = excerpt.take(PACKAGE_DIR / "inputs" / "build.py", "gaussian") if derivative else None
    template = _TEMPLATE.read_text("utf-8")
    definitions = excerpt.sources({*re.findall(r"^ *(?:def |for )?(\w+)(?:\(| =|,| in)", template, re.M), "sum"})

    module = MODULES.get(target.framework, target.framework)
    host, view = VIEWS.get(case["layout"], ("", ""))
    return _compiled(template).render(
        case=case,
        small=trial.tiling.small(case) if trial.tiling else case,
        target=target,
        trial=trial,
        eps=epsilon(case.dtype),
        forms=_forms(trial),
        arrays=_arrays(trial),
        seed=seed_of(case, trial.tiling),
        tiles=_tiles(trial),
        plumbing=lines,
        module=module,
        upload=BFLOAT16[target.framework].format(lines.upload) if case.dtype == "bfloat16" else lines.upload,
        host=host,
        view=view.format(module="np" if module == "scipy" else module),
        imports=sorted(excerpt.imports - {*lines.setup, *template.splitlines()}),
        definitions=definitions,
        names={name: flat.id for name, flat in {**names, "call": call, "invariant": invariant}.items() if flat},
        keywords=keywords,
        extra=extra,
        literal=literal,
        stored_answer=stored_answer,
        limit=DERIVATIVE.limit,
        refusal=REFUSAL.pattern,
    )


@cache
def _compiled(template: str) -> jinja2.Template:
    environment = jinja2.Environment(trim_blocks=True, lstrip_blocks=True, keep_trailing_newline=True)
    environment.filters.update(repr=_repr, array=_array)
    return environment.from_string(template)


def _file_of(thing: Any) -> Path:
    return Path(inspect.getfile(thing)).resolve()


def _call(excerpt: Excerpt, catalog: Catalog, trial: Trial, target: Target, mark: str) -> tuple[ast.Name | None, str]:
    """The op's function with this decorator, and its keyword arguments. A later suite's wins, as in a worker."""
    options = {**trial.inputs.options, "variants": tuple(target.variant_names)}
    files = [path for suite in catalog.suites for path in sorted(suite.folder.glob("cases/calls/[!.]*.py"))]
    for path in reversed([path for path in files if is_call_file(path, target.framework)]):
        node = excerpt.module(path).defined.get(trial.case.op.name)
        if isinstance(node, ast.FunctionDef) and mark in map(ast.unparse, node.decorator_list):
            keywords = "".join(f", {argument.arg}={_repr(options[argument.arg])}" for argument in node.args.kwonlyargs)
            return excerpt.take(path, node.name), keywords
    return None, ""


def _arrays(trial: Trial) -> list[dict[str, Any]]:
    """Each array that is sent, with the shape that it has in the small problem."""
    described = []
    for spec, array in zip(trial.request["arrays"], trial.arrays, strict=True):
        shape = list(array.shape)
        if trial.tiling and "tile" in spec:
            axis, length = spec["tile"]
            shape[axis] = length - (trial.tiling.tiles - 1) * array.shape[axis]
        described.append({**spec, "array": array, "shape": tuple(shape)})
    return described


def _forms(trial: Trial) -> list[tuple[tuple[int, ...], str]]:
    """The shape and dtype of each output once it is on the host."""
    dtypes = [dtype_like(array, trial.case.dtype) for array in trial.expectation.outputs.values()]
    on_host = {"int32": "int64", "bfloat16": "float32"}
    return [(shape, on_host.get(dtype, dtype)) for shape, dtype in zip(trial.shapes, dtypes, strict=True)]


def _tiles(trial: Trial) -> dict[str, Any] | None:
    if not trial.tiling:
        return None
    tiling, of_output = trial.tiling, trial.case["derivative"] != "reverse"
    axes = [tiling.position(name, array, of_output) for name, array in trial.expectation.outputs.items()]
    return {"axes": axes, "head": tiling.head(of_output), "period": tiling.period(of_output), "count": tiling.tiles}


def _repr(value: object) -> str:
    return re.sub(r"(?<![\w'-])(-?)(inf|nan)\b(?!')", r"\1np.\2", repr(value))


def _array(array: Array) -> str:
    """Exactly: each number is the shortest that reads back to the same bits."""

    def spelt(part: Any) -> str:
        if np.ndim(part):
            return f"[{', '.join(map(spelt, part))}]"
        if np.iscomplexobj(part) and not np.isfinite(part):
            return f"complex({spelt(part.real)}, {spelt(part.imag)})"
        return re.sub("(inf|nan)", r"np.\1", str(part))

    array = np.asarray(array)
    text = f"np.array({spelt(array)}, {str(array.dtype)!r})" + f".reshape({array.shape})" * (not array.size)
    return textwrap.fill(text, 116, subsequent_indent="    ", break_on_hyphens=False, break_long_words=False)
