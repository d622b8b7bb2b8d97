"""Pieces of transformers."""

import math

import numpy as np

from conformance import Array, Precision

from ._formula import formula
from ._layers import causal, gelu, halves, logsumexp, rms_normed, rotated, silu, softmax, standardized
from ._values import Value, overlaid


def add_rms_norm(x: Value, residual: Value, w: Value, *, eps: float) -> dict[str, Value]:
    total = x + residual
    return {"y": rms_normed(total, eps) * w, "total": total}


def add_layer_norm(x: Value, residual: Value, bias: Value, w: Value, b: Value, *, eps: float) -> Value:
    return standardized(x + bias + residual, eps) * w + b


def embed_norm(x: Value, ids: Array, table: Value, projection: Value, w: Value, *, eps: float) -> Value:
    total = table.rows(ids[:, 0]) + table.rows(ids[:, 1]) + x @ projection
    return rms_normed(total, eps) * w


def rope(x: Value, cos: Value, sin: Value, *, interleaved: bool) -> Value:
    cos, sin = cos[:, None], sin[:, None]
    if not interleaved:
        return rotated(x, cos, sin)
    even, odd = np.s_[..., 0::2], np.s_[..., 1::2]
    a, b = x[even], x[odd]
    return overlaid([(a * cos - b * sin).placed(even, x.shape), (b * cos + a * sin).placed(odd, x.shape)])


def qk_norm(x: Value, wq: Value, wk: Value, cos: Value, sin: Value, *, eps: float) -> dict[str, Value]:
    """The last head is the key that the others share."""
    q, k, cos, sin = x[:, :-1], x[:, -1:], cos[:, None], sin[:, None]
    return {"q": rotated(rms_normed(q, eps) * wq, cos, sin), "k": rotated(rms_normed(k, eps) * wk, cos, sin)}


def query_temperature(x: Value, positions: Array, precision: Precision, *, period: int, scale: float) -> Value:
    """A division by a number may be a product with its rounded inverse, which can fall short of a whole quotient."""
    count, rest = np.divmod(positions[:, None] + 1, period)
    may_fall_short = (rest == 0) & (period.bit_count() > 1)
    periods = Value.constant(count, precision)
    periods = Value(periods.kept.widened(may_fall_short * 2 / precision.limit), rounds=False)
    return x * ((periods + 1).log() * scale + 1)


def plain_attention(q: Value, k: Value, v: Value, *, temperature: float) -> Value:
    scores = q @ k.mT / (temperature * math.sqrt(q.shape[-1]))
    return softmax(scores.where(causal(q.shape[-2]), -np.inf)) @ v


def gated_mlp(x: Value, w_in: Value, w_out: Value, *, activation: str) -> Value:
    gate, up = halves(x @ w_in)
    return ({"silu": silu, "gelu": gelu}[activation](gate) * up) @ w_out


def clamped_swiglu(x: Value, *, limit: float) -> Value:
    gate, up = halves(x)
    gate, up = gate.at_most(limit), -(-up.at_most(limit)).at_most(limit)
    return gate * (1.702 * gate).sigmoid() * (up + 1)


def capped_loss(x: Value, target: Array, *, cap: float) -> Value:
    """A row whose target is negative has no loss."""
    logits = cap * (x / cap).tanh()
    right = logits[np.arange(len(target)), target.clip(0)]
    return logsumexp(logits - right[:, None])[:, 0].where(target >= 0)


def cache_update(k: Value, cos: Value, sin: Value, slots: Array, cache: Value) -> dict[str, Value]:
    """No slot is named twice."""
    is_kept = ~np.isin(np.arange(cache.shape[0]), slots)[:, None, None]
    new = rotated(k, cos[:, None], sin[:, None]).placed(slots, cache.shape)
    return {"new_cache": overlaid([cache.where(is_kept), new])}


REFERENCES = {
    "add_rms_norm": formula(add_rms_norm, rows="x residual"),
    "add_layer_norm": formula(add_layer_norm, rows="x residual"),
    "embed_norm": formula(embed_norm, rows="x ids", products=True),
    "rope": formula(rope, rows="x cos sin"),
    "qk_norm": formula(qk_norm, rows="x cos sin"),
    "query_temperature": formula(query_temperature, rows="x positions"),
    "plain_attention": formula(plain_attention, rows="q k v", axis=1, products=True),
    "gated_mlp": formula(gated_mlp, rows="x", products=True),
    "clamped_swiglu": formula(clamped_swiglu, rows="x"),
    "capped_loss": formula(capped_loss, rows="x target"),
    "cache_update": formula(cache_update),
}
