"""Turning a worker's reply into an attempt."""

from __future__ import annotations

from collections.abc import Sequence

from conformance.case.model import Array
from conformance.checks.expectation import DEVICE, DTYPE, SHAPE, UNCHANGED
from conformance.inputs.precision import dtype_like
from conformance.results.schema import Attempt, Measurement, attempt
from conformance.run.trial import Trial
from conformance.sizes import show_size
from conformance.worker.protocol import Header


def without_values(trial: Trial, reply: Header) -> Attempt | None:
    """The attempt, if the reply settles it before any value is looked at."""
    status, seconds = reply["status"], reply.get("seconds", 0)
    needed = f"needs {show_size(trial.request['memory'])} of memory"
    if status == "no-room":
        return attempt("skipped", f"{needed}, and {show_size(reply['free'])} is free")
    if status == "out-of-memory":
        return attempt("skipped", f"{needed} by estimate, and ran out: {reply['message'][:300]}", time=seconds)
    if status == "error" and reply["refusal"] and trial.expectation.may_refuse:
        return attempt("pass", f"refused input that has no right answer: {reply['message'][:80]}", time=seconds)
    if status != "ok":
        return attempt(status, reply["message"], time=seconds)

    right, outputs = trial.expectation.outputs, reply["outputs"]
    shapes, dtypes, devices = [], [], []
    if len(outputs) != len(right):
        shapes.append(f"{len(outputs)} outputs came back in place of {', '.join(right)}")
    for (name, model), shape, got in zip(right.items(), trial.shapes, outputs, strict=False):
        dtype = dtype_like(model, trial.case.dtype)
        if tuple(got["shape"]) != shape:
            shapes.append(f"{name} has shape {tuple(got['shape'])}, not {shape}")
        if not (got["dtype"] == dtype or ("int" in dtype and "int" in got["dtype"])):
            dtypes.append(f"{name} is {got['dtype']}, not {dtype}")
        if got["elsewhere"]:
            devices.append(f"{name} is on {got['elsewhere']}")
    overwritten = [f"the input {name} was overwritten" for name in reply["modified"]]
    faults = {SHAPE: shapes, DTYPE: dtypes, UNCHANGED: overwritten, DEVICE: devices}
    checks = tuple(check(len(found)).worst() for check, found in faults.items() if found)
    if not checks:
        return None
    message = "; ".join(text for found in faults.values() for text in found)
    return attempt("wrong" if shapes or dtypes or overwritten else "fallback", message, checks, seconds)


def judge(trial: Trial, reply: Header, arrays: Sequence[Array]) -> Attempt:
    """`arrays` holds each distinct set of outputs that a repeated call gave. The first to fail is reported."""
    settled = without_values(trial, reply)
    if settled and settled.outcome != "fallback":
        return settled
    width = len(trial.shapes)
    for start in range(0, len(arrays), width):
        found = from_checks(trial.expectation.measure(arrays[start : start + width]), reply["seconds"])
        if found.outcome != "pass":
            return found
    return settled or found


def from_checks(checks: Sequence[Measurement], seconds: float) -> Attempt:
    failed = [str(check) for check in checks if check.state == "fail"]
    return attempt("wrong" if failed else "pass", "; ".join(failed), tuple(checks), seconds)
