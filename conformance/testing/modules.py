"""A torch module and its twin, as functions whose operands include their parameters."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import torch
from numpy.random import Generator

from conformance.declared.declaration import Declaration
from conformance.dtypes import Array
from conformance.errors import UsageError


def with_parameters(kernel: Any, declaration: Declaration, device: str) -> tuple[Any, Declaration]:
    """Both then get the same parameters, in each dtype and on the device, and those get gradients too.

    The values are the reference's, with noise added: a weight that is all ones would hide its own absence.
    """
    reference = declaration.reference
    if not (isinstance(kernel, torch.nn.Module) and isinstance(reference, torch.nn.Module)):
        return kernel, declaration
    own, theirs = _parameters(kernel), _parameters(reference)
    for name in own.keys() | theirs.keys():
        if name not in own or name not in theirs or own[name][1].shape != theirs[name][1].shape:
            raise UsageError(f"the two modules differ in the parameter {name}; give functions that call them instead")
    names = {f"parameter_{name.replace('.', '_')}": name for name in theirs}
    values = {key: theirs[name][1].detach().cpu().double().numpy() for key, name in names.items()}
    frozen = [key for key, name in names.items() if not own[name][1].requires_grad]

    def as_a_function(module: Any, role: str, parameters: Mapping[str, tuple[str, Any]]) -> Callable[..., Any]:
        def functional(*operands: Any, **_: Any) -> Any:
            count = len(declaration.shapes)
            state = {name: buffer.to(device, copy=True) for name, buffer in module.named_buffers()}
            state.update({parameters[name][0]: x for name, x in zip(names.values(), operands[count:], strict=True)})
            return torch.func.functional_call(module, state, *arguments(operands[:count]))

        arguments = declaration.arranged_for(module, role, may_rename=role == "reference")
        functional.__name__ = type(getattr(module, "_orig_mod", module)).__name__
        return functional

    return as_a_function(kernel, "kernel", own), replace(
        declaration,
        reference=as_a_function(reference, "reference", theirs),
        shapes={**declaration.shapes, **{key: " ".join(map(str, x.shape)) for key, x in values.items()}},
        build={**{key: _near(x) for key, x in values.items()}, **declaration.build},
        constant=[*declaration.constant, *frozen],
    )


def _parameters(module: Any) -> dict[str, tuple[str, Any]]:
    """By their names in the plain module: the name in this one, which may be compiled, and the tensor."""
    return {name.replace("_orig_mod.", ""): (name, x) for name, x in module.named_parameters()}


def _near(values: Array) -> Callable[[Generator], Array]:
    spread = (values.std() if values.size else 0) or 1
    return lambda rng: values + spread / 4 * rng.standard_normal(values.shape)
