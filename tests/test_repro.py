"""Reproducers exit 1 while the bug is there, 0 when it is not, and 2 when they cannot run."""

import contextlib
import io
import math
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import scipy
import torch

from conformance.case.catalog import Catalog
from conformance.case.target import FRAMEWORKS, parse_target
from conformance.dtypes import rounded
from conformance.errors import UsageError
from conformance.registry.load import load_registry
from conformance.run.job import jobs_for
from conformance.run.replies import from_checks
from conformance.triage.repro.evidence import Evidence, gather, known_gap
from conformance.triage.repro.inputs import input_lines, placements_of
from conformance.triage.repro.numbers import SAVED, Numbers, save
from conformance.triage.repro.script import script
from conformance.triage.repro.status import CHILD_CANNOT_RUN, CHILD_PASSES
from tests.helpers import conformance, ran, slow
from tests.kernels import kernel_with, suite_with
from tests.witnesses import script_of

CATALOG = Catalog()
REGISTRY = load_registry(CATALOG)
GAPS = REGISTRY.gaps
TORCH = parse_target("torch:cpu", CATALOG.variants)


class Faulty(torch.overrides.TorchFunctionMode):
    """A build whose every result is spoilt."""

    def __init__(self, fault):
        super().__init__()
        self.fault = fault

    def __torch_function__(self, function, types, arguments=(), keywords=None):
        result = function(*arguments, **(keywords or {}))
        return self.fault(result) if function is torch.Tensor.numpy else result


def all_off(y):
    return np.asarray(
        y * 1.25 + (not y.any()) if y.dtype.kind in "fc" else ~y if y.dtype.kind == "b" else y + 1, y.dtype
    )


def one_off(y):
    y = y.copy()
    y.flat[2 * y.size // 3] = np.nan if y.dtype.kind in "fc" else ~y.flat[2 * y.size // 3]
    return y


def status_of(made, fault=None):
    """Runs a script's child in this process, which spares an import of torch. Status 2 comes as what it printed."""
    with (
        tempfile.TemporaryDirectory() as folder,
        mock.patch("os.fork", return_value=0),
        mock.patch("faulthandler.dump_traceback_later"),
        Faulty(fault) if fault else contextlib.nullcontext(),
        contextlib.redirect_stdout(io.StringIO()) as said,
        np.errstate(all="ignore"),
    ):
        try:
            exec(made.text(save(made.arrays, made.subject, Path(folder)) if made.arrays else None), {})
        except SystemExit as end:
            if end.code in (2, CHILD_CANNOT_RUN):
                return said.getvalue()
            return 0 if end.code in (0, CHILD_PASSES) else 1
    return 0


def written(op, wanted):
    """The first ordinary case of this sort that torch has, and that no gap is about, with its job and script."""
    for case in CATALOG.cases(op, "standard"):
        ordinary = case.kind == op.kinds[0] and math.prod(case.shape) > 3 and not known_gap(case, TORCH, GAPS)
        if ordinary and wanted(case):
            job = jobs_for(case, CATALOG.reference(op))[0]
            with contextlib.suppress(UsageError):
                made = script(CATALOG, case, TORCH, Evidence(job))
                if "is for GPUs" not in made.text("arrays.npz" if made.arrays else None):
                    return case, job, made
    return None


SORTS = {
    "values": lambda case: case["derivative"] == "none" and not case.long_axis,
    "gradient": lambda case: case["derivative"] == "reverse" and not case.long_axis,
    "tangent": lambda case: case["derivative"] == "forward",
    "half": lambda case: case.dtype == "bfloat16" and not case.long_axis,
    "view": lambda case: case["layout"] != "contiguous" and not case.long_axis,
    "tiled": lambda case: case.long_axis and math.prod(case.shape) < 1 << 20,
}


@pytest.mark.parametrize("sort", ["values", "gradient", *map(slow, list(SORTS)[2:])])
def test_every_ops_script_fails_on_a_planted_fault_and_passes_without(sort):
    found = {name: one for name, op in CATALOG.ops.items() if (one := written(op, SORTS[sort]))}
    statuses = {case.id: (status_of(made), status_of(made, all_off)) for case, _, made in found.values()}
    assert len(found) > 10
    assert {case_id: pair for case_id, pair in statuses.items() if pair != (0, 1)} == {}


@pytest.mark.parametrize(
    ("case_id", "spoilt"),
    [
        ("layer_norm/normal/65537x4/float32/derivative:reverse", (65537, 4)),
        ("layer_norm/normal/65537x4/float32/derivative:reverse", (4,)),
        ("masked_fill/normal/65537x2/float32/derivative:reverse", ()),
        ("add_rms_norm/normal/65537x40/float32/derivative:reverse", (65537, 40)),
    ],
)
def test_an_offline_script_checks_every_gradient_of_a_tiled_case(case_id, spoilt):
    case = CATALOG.case(case_id)
    made = script(CATALOG, case, TORCH, gather(REGISTRY, case, TORCH, run=False))
    assert (status_of(made), status_of(made, lambda y: all_off(y) if y.shape == spoilt else y)) == (0, 1)


def test_an_output_that_gets_no_tangent_is_a_wrong_answer_and_no_broken_script():
    case = CATALOG.case("scatter_reduce/normal/1/float32/combine:prod/derivative:forward")
    job = jobs_for(case, CATALOG.reference(case.op))[0]
    assert status_of(script(CATALOG, case, TORCH, Evidence(job))) == 1


def test_a_script_looks_where_the_run_failed():
    statuses = {}
    for case, job, _ in filter(None, (written(op, SORTS["values"]) for op in CATALOG.ops.values())):
        right = job.expectation
        outputs = [one_off(rounded(y, right.dtypes[name])) for name, y in right.outputs.items()]
        made = script(CATALOG, case, TORCH, Evidence(job, None, from_checks(right.measure(outputs), 0), outputs))
        statuses[case.id] = status_of(made), status_of(made, one_off)
    assert len(statuses) > 30
    assert {case_id: pair for case_id, pair in statuses.items() if pair != (0, 1)} == {}


@pytest.mark.parametrize(
    ("case_id", "is_drawn"),
    [
        ("softmax/normal/40x333/float16/derivative:reverse", True),
        ("fft/normal/3x64/complex64", True),
        ("cumsum/normal/70001x4/float32", True),
        ("solve/geometric/2x20x20/float32", False),
        ("gammaln/huge/2x98x63/float32", False),
    ],
)
def test_a_script_draws_normal_numbers_and_loads_any_others(case_id, is_drawn):
    case = CATALOG.case(case_id)
    job, numbers = jobs_for(case, CATALOG.reference(case.op))[0], Numbers(200)
    space = {"np": np, SAVED: numbers.stored}
    exec("\n".join(input_lines(case, job, numbers)), space)
    assert ("rng" in space, not numbers.stored) == (is_drawn, is_drawn)
    for name, array in zip(placements_of(job), job.arrays, strict=True):
        np.testing.assert_array_equal(space[name][tuple(map(slice, array.shape))], array)


@pytest.mark.slow
def test_the_witnesses_scripts_are_short():
    scripts = {}
    for gap in (gap for gap in GAPS if gap.witness):
        device = "gpu" if "gpu" in FRAMEWORKS[gap.framework].device_names and gap.platform != ["cpu"] else "cpu"
        target = parse_target("+".join([f"{gap.framework}:{device}", *gap.variant[:1]]), CATALOG.variants)
        scripts[gap.id] = script_of(CATALOG, gap, target)[0].lines
    assert statistics.median(map(len, scripts.values())) <= 25
    for name, lines in scripts.items():
        parts = 1 + sum("the gradients in other operands" in line for line in lines)
        assert len(lines) <= 60 * parts and max(map(len, lines)) <= 120, name


def made(folder, case_id, *options):
    return conformance("repro", case_id, "--target", "scipy:cpu", "--suite", folder, *options, cwd=folder)


@pytest.mark.parametrize(
    ("fault", "shown"),
    [("y[17] *= 1.05", "wrong: got"), ("raise RuntimeError('the launch failed')", "RuntimeError: the launch failed")],
)
def test_a_users_op_needs_no_code_for_its_script(tmp_path, fault, shown):
    text = made(suite_with(tmp_path, fault), "row_sums/positive/100x9/float32").stdout
    assert "conformance" not in text and len(text.splitlines()) <= 20
    done = ran(text, tmp_path)
    assert done.returncode == 1 and shown in done.stdout + done.stderr and scipy.__version__ in done.stdout
    for other, status in [("pass", 0), ("raise MemoryError('something else')", 2)]:
        (tmp_path / "kernel.py").write_text(kernel_with(other))
        for cached in tmp_path.glob("__pycache__/kernel*"):
            cached.unlink()
        assert ran(text, tmp_path).returncode == status


def test_a_script_is_made_without_its_target_and_then_cannot_run(tmp_path):
    done = conformance("repro", "solve/normal/3x3/float32", "--target", "cupy:gpu")
    assert done.returncode == 0 and "cupy.linalg.solve" in done.stdout
    if subprocess.run([sys.executable, "-c", "import cupy; cupy.zeros(1)"], capture_output=True).returncode:
        assert ran(done.stdout, tmp_path).returncode == 2


def test_an_issue_keeps_an_errors_text_as_text(tmp_path):
    suite_with(tmp_path, "raise RuntimeError('``` <b>@someone</b>')")
    text = made(tmp_path, "row_sums/normal/2x8/float32", "--issue").stdout
    assert [line for line in text.splitlines() if line.startswith("## ")] == [
        f"## {name}" for name in ("Environment", "Script", "Expected", "Actual")
    ]
    assert text.startswith("# row\\_sums raises") and scipy.__version__ in text
    assert text.endswith("````text\nRuntimeError: ``` <b>@someone</b>\n````\n")


def test_a_case_that_the_target_lacks_is_refused():
    done = conformance("repro", "det/normal/3x3/float32/derivative:reverse", "--target", "scipy:cpu", "--offline")
    assert done.returncode == 2 and "has no derivatives" in done.stderr and not done.stdout
