"""The gradients that a torch result carries, beside those of its reference."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch._functorch import config

from conformance.checks.recorded import Gradient, recorded
from conformance.dtypes import rounded
from conformance.errors import CannotJudge
from conformance.inputs.build import gaussian
from conformance.replay.rules import NeedsNumPy
from conformance.replay.torch.recording import as_tensor, is_inexact
from conformance.testing.arrays import as_given
from conformance.testing.named import Subject
from conformance.testing.own import OwnCall, name_of

#: What autograd says of a graph that an earlier backward pass has used up.
_USED_UP = "a second time"


def gradient_subject(
    function: Callable[..., Any], arguments: Sequence[Any], keywords: Mapping[str, Any], results: Sequence[Any]
) -> Subject | None:
    """For seeded cotangents. None if the results carry no gradient, or the reference is not written in torch."""
    call = OwnCall.of(function, arguments, keywords)
    parameters = dict(function.named_parameters()) if isinstance(function, torch.nn.Module) else {}
    results = [y for y in results if isinstance(y, torch.Tensor) and is_inexact(y)]
    leaves = _independent({**parameters, **call.arrays})
    if not leaves or not any(y.requires_grad for y in results):
        return None
    problem, rng = call.problem([]), np.random.default_rng(0)  # Now, since a backward kernel may write to an operand.
    drawn = [
        rounded(gaussian(rng, tuple(y.shape), y.is_complex()), _as_coarse(y, problem.precision.storage))
        for y in results
    ]
    seeds = [seed if y.requires_grad else None for y, seed in zip(results, drawn, strict=True)]
    came = _taken(results, seeds, leaves)
    if not came:
        return None
    try:
        problem = recorded(call.record(parameters), problem, Gradient(list(came), seeds))
    except NeedsNumPy:
        return None
    return Subject(
        f"the gradient of {name_of(function)}", "", problem, [as_given(y, "a gradient") for y in came.values()]
    )


def _as_coarse(y: Any, storage: str) -> str:
    """A cotangent must be exact both in its output's dtype and in the one that the reference may give that."""
    own = as_given(y.new_empty(0), "got").dtype
    return own if y.is_complex() or storage.startswith("complex") or y.itemsize <= 2 else storage


def _taken(results: Sequence[Any], seeds: Sequence[Any], leaves: Mapping[str, Any]) -> dict[str, Any]:
    live = [(y, as_tensor(seed, y.dtype, y.device)) for y, seed in zip(results, seeds, strict=True) if seed is not None]
    outputs, cotangents = zip(*live, strict=True)
    reached = {node for y in outputs for node in _nodes_behind(y)}
    try:
        with _keeping_what_is_saved({*reached, *(y.grad_fn for y in outputs)}):
            found = torch.autograd.grad(
                outputs, list(leaves.values()), cotangents, retain_graph=True, allow_unused=True
            )
    except NotImplementedError:
        return {}
    except RuntimeError as error:
        if _USED_UP in str(error):
            return {}
        raise CannotJudge(
            f"the backward pass of `got` fails: {error}\nGive gradients=False to leave it out."
        ) from error
    # An operand that the backward pass passes over has a gradient of 0, if the result came of it at all.
    return {
        name: torch.zeros_like(x) if one is None else one.to_dense()
        for (name, x), one in zip(leaves.items(), found, strict=True)
        if one is not None or _node_of(x) in reached
    }


@contextlib.contextmanager
def _keeping_what_is_saved(nodes: Iterable[Any]) -> Iterator[None]:
    """A backward kernel may work in the tensors that were saved for it, as compiled ones do. Those are put back."""
    saved = [x for node in nodes for x in getattr(node, "saved_tensors", ()) if x is not None]
    dense = [x for x in saved if type(x) in (torch.Tensor, torch.nn.Parameter) and x.layout == torch.strided]
    copies = [(x.untyped_storage(), x.untyped_storage().clone()) for x in dense]
    with contextlib.ExitStack() as stack:
        if hasattr(config, "donated_buffer"):  # With it, torch refuses to keep the graph.
            stack.enter_context(config.patch(donated_buffer=False))
        for x in dense:
            stack.enter_context(torch.autograd._unsafe_preserve_version_counter(x))
        try:
            yield
        finally:
            for storage, copy in copies:
                storage.copy_(copy)


def _independent(arrays: Mapping[str, Any]) -> dict[str, Any]:
    """Those that require gradients, but for any that another came of: autograd would count that way too."""
    tracked = {name: x for name, x in arrays.items() if isinstance(x, torch.Tensor) and x.requires_grad}
    behind = {node for x in tracked.values() for node in _nodes_behind(x)}
    return {name: x for name, x in tracked.items() if _node_of(x) not in behind}


def _node_of(tensor: Any) -> Any:
    return torch.autograd.graph.get_gradient_edge(tensor).node


def _nodes_behind(tensor: Any) -> Iterator[Any]:
    seen, waiting = set(), [tensor.grad_fn] if tensor.grad_fn else []
    while waiting:
        for node, _ in waiting.pop().next_functions:
            if node is not None and node not in seen:
                seen.add(node)
                waiting.append(node)
                yield node
