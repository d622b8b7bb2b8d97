"""y = P v, where P = softmax(q kᵀ scale + mask). A row that sees no key has no right answer: zeros or NaN will do."""

import numpy as np

from conformance import Accumulated, Answer, Array, Precision, Terms
from conformance.checks import numerics as nm


def _for(q: Array, k: Array) -> Array:
    """Keys or values, for each head of q."""
    return k.repeat(q.shape[1] // k.shape[1], 1)


def _weights(q: Array, k: Array, mask: Array | None, factor: float, causal: bool) -> Array:
    logits = factor * q @ nm.adjoint(_for(q, k))
    mask = np.tri(*logits.shape[2:], dtype=bool) if causal else mask
    if mask is not None:
        logits = np.where(mask, logits, -np.inf) if mask.dtype == bool else logits + mask
    top = logits.max(-1, keepdims=True)
    p = np.exp(logits - np.where(top > -np.inf, top, 0))
    return nm.ratio(p, p.sum(-1, keepdims=True))


def reference(q: Array, k: Array, v: Array, mask: Array | None = None, *, factor: float, causal: bool) -> Answer:
    p = _weights(q, k, mask, factor, causal)
    return Answer({"y": p @ _for(q, v)}, may_signal=~p.any(-1), p=p)


def terms(q: Array, k: Array, v: Array, want: Answer, precision: Precision, *, factor: float) -> Terms:
    """A logit's absolute error is its weight's relative one. Fused kernels store weights, some as subnormals."""
    found, v = Terms.of(np.matmul, want.p, _for(q, v)), _for(q, v)
    logits = (factor * abs(q) @ nm.adjoint(abs(_for(q, k)))).max(-1, keepdims=True)
    lost = precision.tiny * np.linalg.norm(v, axis=2, keepdims=True)
    return Terms(found.one_norm, found.two_norm + lost, found.one_norm * (1 + logits))


def gain(q: Array, k: Array, v: Array, mask: Array | None = None, *, factor: float, causal: bool) -> dict[str, float]:
    """The logits' gradient sums to 0 along a row, so what all keys or all values have in common cancels."""
    p, values = _weights(q, k, mask, factor, causal), float(np.linalg.norm(v, axis=-1).max(initial=0))
    keys, queries = (
        float(np.sqrt(weights**2 @ x**2).max(initial=0)) for weights, x in ((p, _for(q, k)), (nm.adjoint(p), q))
    )
    outputs = float(np.linalg.norm(p @ _for(q, v), axis=-1).max(initial=0))
    # A fused kernel takes each row's sum from the stored output, whose rounding all its keys then share.
    shared = outputs * float(abs(p @ _for(q, k)).max(initial=0)) / 2
    heaviest = float(p.max(initial=0)) * values / 2
    moved = factor * heaviest * float(np.linalg.norm(k, axis=-1).max(initial=0)) / v.shape[-1] ** 0.5
    return {
        "q": factor * (values * keys / 2 + shared),
        "k": factor * values * queries / 2,
        "mask": heaviest,
        "y": moved,
    }


def tangent(
    q: Array,
    k: Array,
    v: Array,
    dq: Array,
    dk: Array,
    dv: Array,
    mask: Array | None = None,
    dmask: Array | None = None,
    *,
    factor: float,
    causal: bool,
) -> Array:
    p = _weights(q, k, mask, factor, causal)
    change = factor * (dq @ nm.adjoint(_for(q, k)) + q @ nm.adjoint(_for(q, dk))) + (0 if dmask is None else dmask)
    return np.asarray(p * (change - (p * change).sum(-1, keepdims=True)) @ _for(q, v) + p @ _for(q, dv))


def gradient(
    q: Array, k: Array, v: Array, dy: Array, mask: Array | None = None, *, factor: float, causal: bool
) -> dict[str, Array]:
    p, dp = _weights(q, k, mask, factor, causal), dy @ nm.adjoint(_for(q, v))
    dlogits = p * (dp - (p * dp).sum(-1, keepdims=True))
    dk, dv = (
        x.reshape(*k.shape[:2], q.shape[1] // k.shape[1], *x.shape[2:]).sum(2)
        for x in (factor * nm.adjoint(dlogits) @ q, nm.adjoint(p) @ dy)
    )
    return {
        "q": factor * dlogits @ _for(q, k),
        "k": dk,
        "v": dv,
        "mask": nm.summed_to(dlogits, () if mask is None else mask.shape),
    }


MODEL = Accumulated(terms)
