"""A second opinion: the same op on the CPU in double precision, with a bound that is measured by moving it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch.utils._pytree import tree_map_only

from conformance.audit.judging.aten.calls import LiveCall, tensors_in
from conformance.checks.formats import TF32, format_of, has_format
from conformance.checks.functions import OwnFunction, output_names
from conformance.checks.measured import Measured
from conformance.checks.precision import Precision
from conformance.checks.problem import Problem
from conformance.checks.recorded import recorded
from conformance.replay.torch.recorder import Recorder
from conformance.replay.torch.recording import TorchRecording, as_array
from conformance.replay.torch.steps import name_of


def second_opinion(call: LiveCall, outputs: Sequence[Any], cuts_to_tf32: bool) -> Problem:
    """For a call and its outputs on the CPU. The problem has those outputs that are not None.

    The step is written down from them, so the op itself runs only in double precision.
    """
    arguments = tree_map_only(torch.Tensor, lambda x: x.clone(), dict(call.arguments))
    operands = {f"operand {at + 1}": x for at, x in enumerate(tensors_in(arguments))}
    recorder = Recorder()
    places = {name: recorder.operand(x) for name, x in operands.items()}
    own = LiveCall(call.op, arguments)
    written = [*own.overwritten, *tensors_in([arguments[name] for name in own.out_names])]
    results = [y if y is None else y.clone() for y in outputs[: len(outputs) - len(written)]]
    recorder.write_down(call.op, arguments, results, TF32 if cuts_to_tf32 else None)
    judged = [mine for mine, y in zip([*results, *written], outputs, strict=True) if y is not None]
    recording = TorchRecording(recorder, places, dict(zip(output_names(len(judged)), judged, strict=True)), [], True)
    dtypes = [name_of(y.dtype) for y in judged if has_format(name_of(y.dtype))]
    problem = Problem(
        OwnFunction(call.op, Measured()),
        {name: as_array(x) for name, x in operands.items()},
        {name: name_of(x.dtype) for name, x in operands.items()},
        Precision.of(sorted(dtypes, key=lambda dtype: format_of(dtype).u)[-1:]),
    )
    return recorded(lambda problem, gradient: recording, problem)
