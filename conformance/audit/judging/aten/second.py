"""A second opinion: the same op on the CPU in double precision, with a bound that is measured by moving it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch._decomp import decomposition_table
from torch.utils._pytree import tree_leaves, tree_map_only

from conformance.audit.judging.aten.calls import LiveCall
from conformance.audit.judging.aten.samples import Sample
from conformance.audit.judging.evidence import Posed
from conformance.checks.formats import DOUBLE, TF32, format_of, has_format
from conformance.checks.functions import OwnFunction, output_names
from conformance.checks.measured import Measured
from conformance.checks.models import Exact
from conformance.checks.precision import Precision
from conformance.checks.problem import Problem, Reference
from conformance.checks.recorded import recorded
from conformance.errors import CannotJudge
from conformance.replay.torch.player import widened
from conformance.replay.torch.recorder import Recorder
from conformance.replay.torch.recording import TorchRecording, as_array, is_inexact, tensors_in
from conformance.replay.torch.steps import Sort, name_of, plain_name, sort_of
from conformance.testing.arrays import as_given

#: How the names begin of ops whose right answers differ by more than rounding: in ties, signs or rounded coordinates.
_SEVERAL_ANSWERS = (
    *("topk", "sort", "kthvalue", "mode", "median", "nanmedian", "unique", "histogram"),
    *("linalg_e", "linalg_l", "linalg_qr", "linalg_s", "linalg_inv", "linalg_cholesky", "linalg_pinv", "geqrf"),
    *("upsample_bi", "upsample_tri", "upsample_linear", "upsample_lanczos", "grid_sampler", "ctc_loss_backward"),
)
#: Their other outputs are workspaces, which each device fills in its own way.
_ONLY_THE_FIRST = ("embedding_bag", "embedding_bag_forward_only", "log_sigmoid_forward", "ctc_loss")
#: On whole numbers, these give the same if they get doubles, though they do more than move them.
_AS_WITH_DOUBLES = ("isin", "index_put", "isnan", "all", "any")
#: No kernel of torch's for other dtypes does what these do.
_ON_BITS = {
    "bitwise_and": np.bitwise_and,
    "bitwise_or": np.bitwise_or,
    "bitwise_xor": np.bitwise_xor,
    "bitwise_not": np.invert,
}
#: Arguments that say which values an op takes.
_CHOOSING = ("index", "indices", "mask", "condition")


def _require_one_right_answer(sample: Sample) -> None:
    name = plain_name(sample.call.op)
    may_not_fit = name in ("to_copy", "copy") and not is_inexact(sample.outputs[0])
    may_lie_on_an_edge = name == "histc" and bool((sample.call.arguments["self"] % 1).any())
    if name.startswith(_SEVERAL_ANSWERS) or may_not_fit or may_lie_on_an_edge:
        raise CannotJudge("it has several right answers, of which a second opinion gives only one")
    if "attention" in name:
        raise CannotJudge("fused attention has no second opinion")


def second_opinion(sample: Sample, ran_on_the_cpu: bool, cuts_to_tf32: bool) -> Posed:
    """For a sample on the host. The step is written down from it, so the op itself runs only in double precision."""
    _require_one_right_answer(sample)
    op, outputs = sample.call.op, sample.outputs
    if ran_on_the_cpu and all(widened(x.dtype) == x.dtype for x in tensors_in([sample.call.operands, list(outputs)])):
        return _of_whole_numbers(sample)

    def as_one_step(recorder: Recorder, arguments: dict[str, Any]) -> list[Any]:
        outs = {name: outputs[at].clone() for at, name in enumerate(sample.call.out_names)}
        written = [*outs.values(), *LiveCall(op, arguments).overwritten]
        results = [y if y is None else y.clone() for y in outputs[: len(outputs) - len(written)]]
        cut_to = TF32 if cuts_to_tf32 and sort_of(op) is Sort.PRODUCT else None
        recorder.write_down(op, {**arguments, **outs}, results, cut_to)
        return [*results, *written]

    return _posed(sample, as_one_step)


def _of_whole_numbers(sample: Sample) -> Posed:
    arrays = [y.numpy() for y in sample.outputs]
    found = _by_another_kernel(sample.call, all(y.dtype == bool for y in arrays))
    rights = {
        name: y.to(came.dtype).numpy()
        for name, y, came in zip(output_names(len(found)), found, sample.outputs, strict=True)
    }
    return Posed(Problem(Reference(lambda: rights, Exact()), {}, {}, Precision.of([DOUBLE.name])), arrays, arrays)


def _by_another_kernel(call: LiveCall, gives_booleans: bool) -> list[Any]:
    """The CPU has one for an op that only moves or compares whole numbers, if they are given as doubles."""
    name = plain_name(call.op)
    if name in _ON_BITS:
        return [torch.as_tensor(_ON_BITS[name](*map(np.asarray, call.operands.values())))]
    values = {key: value for key, value in call.operands.items() if key not in _CHOOSING}
    whole = [x for x in tensors_in(values) if not is_inexact(x)]
    fits = all(x.double().abs().lt(2**53).all() for x in whole) and all(
        x % 1 == 0 for x in values.values() if type(x) is float
    )
    is_logic = gives_booleans and name in ("add", "mul")
    if (
        not (whole and fits and (sort_of(call.op) is Sort.EXACT or name in _AS_WITH_DOUBLES or is_logic))
        or call.out_names
    ):
        raise CannotJudge("a second opinion would come from the very same kernel")
    doubles = LiveCall(call.op, {**call.operands, **tree_map_only(torch.Tensor, lambda x: x.double().clone(), values)})
    return doubles.outputs(call.op(**doubles.arguments))


def by_its_formula(sample: Sample) -> Posed | None:
    """The same from the steps that torch itself writes the op in, if it does.

    Terms may cancel between them, as in 1 − sigmoid(x), and no move of the operands shows that.
    """
    call = sample.call
    formula = decomposition_table.get(call.op)
    if call.op._schema.is_mutable or getattr(formula, "__module__", "") != "torch._decomp.decompositions":
        return None

    def as_its_steps(recorder: Recorder, arguments: dict[str, Any]) -> list[Any]:
        ordered, named = LiveCall(call.op, arguments).as_given()
        with recorder:
            return list(tree_leaves(formula(*ordered, **named)))

    try:
        return _posed(sample, as_its_steps)
    except (CannotJudge, RuntimeError, ValueError, AssertionError):  # It does not take all that the op does.
        return None


def _posed(sample: Sample, record: Callable[[Recorder, dict[str, Any]], list[Any]]) -> Posed:
    """`record` gets copies of the arguments, and gives the tensors that stand for the outputs in its steps."""
    arguments, recorder = tree_map_only(torch.Tensor, lambda x: x.clone(), sample.call.operands), Recorder()
    operands = {f"operand {at + 1}": x for at, x in enumerate(tensors_in(arguments))}
    places = {name: recorder.operand(x) for name, x in operands.items()}
    is_first_alone = plain_name(sample.call.op) in _ONLY_THE_FIRST
    outputs = [None if at and is_first_alone else y for at, y in enumerate(sample.outputs)]
    judged = [own for own, y in zip(record(recorder, arguments), outputs, strict=True) if y is not None]
    recording = TorchRecording(recorder, places, dict(zip(output_names(len(judged)), judged, strict=True)), [], True)
    dtypes = [name_of(y.dtype) for y in judged if has_format(name_of(y.dtype))]
    problem = Problem(
        OwnFunction(sample.call.op, Measured()),
        {name: as_array(x) for name, x in operands.items()},
        {name: name_of(x.dtype) for name, x in operands.items()},
        Precision.of(sorted(dtypes, key=lambda dtype: format_of(dtype).u)[-1:]),
    )
    rights = list(recording.exactly(problem.operands).values())
    arrays = [None if y is None else as_given(y, "a result").array for y in outputs]
    came = [y for y in arrays if y is not None]
    # An output after the first that has another shape on the CPU is a workspace.
    kept = [y if at == 0 or y.shape == rights[at].shape else None for at, y in enumerate(came)]
    return Posed(recorded(lambda problem, gradient: recording, problem), kept, arrays)


def require_single_writes(call: LiveCall) -> None:
    """Raises `CannotJudge` if the call writes an element twice, since either value may then stay."""
    name, a = plain_name(call.op), call.arguments
    if name.endswith(("index_put", "index_put_impl")) and not a.get("accumulate"):
        writes = torch.ops.aten.index_put(torch.zeros(a["self"].shape), a["indices"], torch.ones(()), True)
    elif name == "scatter" and "src" in a and "reduce" not in a:
        writes = torch.zeros(a["self"].shape).scatter_add(a["dim"], a["index"], torch.ones(a["index"].shape))
    elif name == "index_copy" or (name == "put" and not a.get("accumulate")):
        writes = a["index"].unique(return_counts=True)[1]
    else:
        return
    if (writes > 1).any():
        raise CannotJudge("it writes an element twice, and either value may stay")
