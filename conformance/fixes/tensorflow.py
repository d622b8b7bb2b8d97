"""Workarounds for TensorFlow. They work eagerly, in `tf.function` and under gradient tapes."""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable
from typing import Any

import tensorflow as tf
from tensorflow.python.framework import kernels

#: Up to this 1-norm, TensorFlow's Padé approximants are accurate in either precision.
_SAFE_NORM = 3.9


class CpuFallbackWarning(UserWarning):
    """An op ran on the CPU, because this build has no GPU kernel for it."""


def solve(matrix: Any, rhs: Any, adjoint: bool = False, name: str | None = None) -> Any:
    """`tf.linalg.solve`, on the CPU, with a warning, in a build whose GPU has no MatrixSolve."""
    return _where_solve_runs(lambda a, b: tf.linalg.solve(a, b, adjoint, name), matrix, rhs)


def expm(input: Any, name: str | None = None) -> Any:
    """`tf.linalg.expm`, which needs MatrixSolve, takes too few squarings, and lets one NaN spoil a whole batch."""
    a = tf.convert_to_tensor(input)
    if a.shape.num_elements() == 0:
        return tf.identity(a, name)
    norms = tf.reduce_max(tf.reduce_sum(tf.abs(tf.stop_gradient(a)), -2, keepdims=True), -1, keepdims=True)
    finite = tf.math.is_finite(norms)
    squarings = tf.where(finite, tf.maximum(tf.math.ceil(tf.math.log(norms / _SAFE_NORM) / math.log(2)), 0), 0)
    scaled = tf.where(finite, a, tf.zeros_like(a)) * tf.cast(tf.pow(tf.ones_like(norms) / 2, squarings), a.dtype)

    def square(step: Any, x: Any) -> tuple[Any, Any]:
        live = tf.where(step < squarings, x, tf.zeros_like(x))
        return step + 1, tf.where(step < squarings, live @ live, x)

    start = (tf.zeros([], norms.dtype), _where_solve_runs(tf.linalg.expm, scaled))
    _, x = tf.while_loop(lambda step, x: step < tf.reduce_max(squarings), square, start, maximum_iterations=1100)
    return tf.where(finite, x, tf.constant(math.nan, a.dtype), name)


def _gpu_lacks_solve(dtype: Any) -> bool:
    if not tf.config.list_logical_devices("GPU"):
        return False
    found = [k for k in kernels.get_registered_kernels_for_op("MatrixSolve").kernel if k.device_type == "GPU"]
    return not any(all(dtype.as_datatype_enum in c.allowed_values.list.type for c in k.constraint) for k in found)


def _where_solve_runs(function: Callable[..., Any], *operands: Any) -> Any:
    tensors = [tf.convert_to_tensor(operand) for operand in operands]
    if not _gpu_lacks_solve(tensors[0].dtype):
        return function(*tensors)
    message = f"this TensorFlow has no GPU kernel for MatrixSolve in {tensors[0].dtype.name}, so the CPU is used"
    warnings.warn(message, CpuFallbackWarning, stacklevel=3)

    # A gradient runs in the device scope of whoever asks for it, so it has to be sent to the CPU as well.
    def on_cpu(*inputs: Any) -> tuple[Any, Callable[[Any], Any]]:
        with tf.device("/CPU:0"), tf.GradientTape(persistent=True) as tape:
            tape.watch(inputs)
            result = function(*inputs)

        def gradient(upstream: Any) -> Any:
            with tf.device("/CPU:0"):
                gradients = tape.gradient(result, inputs, upstream)
            return [_here(part) for part in gradients]

        return _here(result), gradient

    return tf.custom_gradient(on_cpu)(*tensors)


def _here(tensor: Any) -> Any:
    """A copy on the device of the current scope."""
    return tensor * tf.ones([], tensor.dtype)
