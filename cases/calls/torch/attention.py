"""Attention in PyTorch: of a batch, of sequences of several lengths, and to a cache in pages."""

from __future__ import annotations

import inspect
from collections.abc import Sequence
from importlib.util import find_spec

import torch
from torch.nn import functional

from conformance.worker.api import Tensor, call, require

from .._shapes import in_reach

_DECLINED = "the kernel declines these inputs"
_DECLINED_ON_ROCM = f"{_DECLINED}; on most Radeons it takes none without TORCH_ROCM_AOTRITON_ENABLE_EXPERIMENTAL=1"
_NO_CAP = "only flex_attention has a soft cap"


def _kernel_takes(kernel: str, arguments: Sequence[object]) -> bool:
    cuda = torch.backends.cuda
    return bool(getattr(cuda, f"can_use_{kernel}_attention")(cuda.SDPAParams(*arguments)))


def _require_kernel(kernel: str, q: Tensor, k: Tensor, v: Tensor, mask: Tensor, causal: bool, sharing: int) -> None:
    require(
        _kernel_takes(kernel, (q, k, v, mask, 0.0, causal, sharing > 1)),
        _DECLINED_ON_ROCM if torch.version.hip else _DECLINED,
    )


def _as_batch(x: Tensor) -> Tensor:
    """Tokens x heads x size, as a batch of one."""
    return x.transpose(0, 1)[None]


def _capped(score: Tensor, softcap: float) -> Tensor:
    return softcap * torch.tanh(score / softcap) if softcap else score


def _blocks(sees: object, batch: int | None, queries: int, keys: int, like: Tensor) -> object:
    from torch.nn.attention.flex_attention import create_block_mask

    return create_block_mask(sees, batch, None, queries, keys, like.device)


def _flex(q: Tensor, k: Tensor, v: Tensor, change: object, blocks: object, factor: float) -> Tensor:
    from torch.nn.attention.flex_attention import flex_attention

    compiled = torch.compile(flex_attention, fullgraph=True, dynamic=False)
    return compiled(q, k, v, change, blocks, factor, enable_gqa=q.shape[1] != k.shape[1])


def _require_flex(q: Tensor, dtype: str, derivative: str) -> None:
    require(q.shape[-1] >= 16 and dtype != "float64", "flex_attention takes heads of size 16 or more, and no float64")
    require(derivative in ("none", "reverse"), "flex_attention has no forward mode or second derivative")


def _batch_by_flex(
    q: Tensor, k: Tensor, v: Tensor, mask: Tensor, masked: str, causal: bool, window: int, softcap: float, factor: float
) -> Tensor:
    if masked == "additive":
        added = mask.expand(*q.shape[:3], k.shape[2])
        return _flex(q, k, v, lambda score, b, h, i, j: _capped(score, softcap) + added[b, h, i, j], None, factor)
    blocks = None
    if masked != "none":
        require(mask.ndim < 3 or mask.shape[-3] == 1, "the block mask is one for all heads")
        seen = mask.expand(q.shape[0], 1, q.shape[2], k.shape[2])
        blocks = _blocks(lambda b, h, i, j: seen[b, 0, i, j], q.shape[0], q.shape[2], k.shape[2], q)
    elif causal or window:
        blocks = _blocks(lambda b, h, i, j: in_reach(j - i, causal, window), None, q.shape[2], k.shape[2], q)
    return _flex(q, k, v, lambda score, *_: _capped(score, softcap), blocks, factor)


def window_mask(q: Tensor, k: Tensor, causal: bool, window: int) -> Tensor:
    ahead = torch.arange(k.shape[2], device=q.device) - torch.arange(q.shape[2], device=q.device)[:, None]
    return in_reach(ahead, causal, window)


@call
def attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    mask: Tensor = None,
    *,
    causal: bool,
    window: int,
    softcap: float,
    scale: float,
    factor: float,
    sharing: int,
    masked: str,
    dtype: str,
    derivative: str,
    variants: Sequence[str],
) -> Tensor:
    """Outside flex_attention, a window is a mask."""
    if "flex" in variants:
        _require_flex(q, dtype, derivative)
        return _batch_by_flex(q, k, v, mask, masked, causal, window, softcap, factor)
    require(not softcap, _NO_CAP)
    if window:
        mask = window_mask(q, k, causal, window)
        causal = False
    fused = [name for name in variants if name in ("flash", "efficient", "cudnn")]
    if fused:
        _require_kernel(fused[0], q, k, v, mask, causal, sharing)
    if sharing > 1:
        return functional.scaled_dot_product_attention(
            q, k, v, mask, is_causal=causal, scale=scale or None, enable_gqa=True
        )
    return functional.scaled_dot_product_attention(q, k, v, mask, is_causal=causal, scale=scale or None)


def _sequence_of(x: Tensor, starts: Tensor) -> Tensor:
    """For each token. An unused one is in a sequence after the last."""
    return torch.bucketize(torch.arange(x.shape[0], device=x.device), starts[1:], right=True)


def _packed_by_flex(q: Tensor, k: Tensor, v: Tensor, sees: object, softcap: float, factor: float) -> Tensor:
    blocks = _blocks(sees, None, q.shape[0], k.shape[0], q)
    y = _flex(_as_batch(q), _as_batch(k), _as_batch(v), lambda score, *_: _capped(score, softcap), blocks, factor)
    return y[0].transpose(0, 1)


def _nested(x: Tensor, starts: Tensor, longest: int) -> Tensor:
    return torch.nested.nested_tensor_from_jagged(x, starts.long(), max_seqlen=longest).transpose(1, 2)


def _varlen_attn_takes(argument: str) -> bool:
    if not find_spec("torch.nn.attention") or not find_spec("torch.nn.attention.varlen"):
        return False
    from torch.nn.attention.varlen import varlen_attn

    return argument in inspect.signature(varlen_attn).parameters


def _sides(causal: bool, window: int) -> tuple[int, int]:
    return window - 1, 0 if causal else window - 1


@call
def varlen_attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    q_starts: Tensor,
    k_starts: Tensor,
    *,
    max_queries: int,
    max_keys: int,
    causal: bool,
    window: int,
    softcap: float,
    factor: float,
    sharing: int,
    keys: int,
    unused: int,
    dtype: str,
    derivative: str,
    variants: Sequence[str],
) -> Tensor:
    """By varlen_attn in half precision, and else by nested tensors. A kernel's own op is what libraries call."""
    if "flex" in variants:
        _require_flex(q, dtype, derivative)
        of_query, of_key = _sequence_of(q, q_starts), _sequence_of(k, k_starts)
        place = torch.arange(q.shape[0], device=q.device) + (k_starts - q_starts).roll(-1)[of_query]
        return _packed_by_flex(
            q,
            k,
            v,
            lambda b, h, i, j: (of_query[i] == of_key[j]) & in_reach(j - place[i], causal, window),
            softcap,
            factor,
        )
    require(not softcap, _NO_CAP)
    require(derivative in ("none", "reverse"), "these functions have no forward mode or second derivative")
    fused = [name for name in variants if name in ("flash", "efficient", "cudnn")]
    if not fused and ("math" in variants or "16" not in dtype):
        require(
            not (causal or window or unused) and sharing == 1, "nested tensors take no options, and no unused tokens"
        )
        require(q.is_contiguous() and k.is_contiguous() and v.is_contiguous(), "nested tensors are contiguous")
        nested = _nested(q, q_starts, max_queries), _nested(k, k_starts, max_keys), _nested(v, k_starts, max_keys)
        return functional.scaled_dot_product_attention(*nested, scale=factor).transpose(1, 2).values()

    aten = torch.ops.aten
    lengths = q_starts, k_starts, max_queries, max_keys
    require(q.device.type != "cpu", "varlen_attn is for GPUs")
    require(q.shape[2] % 8 == 0, "the kernels take heads whose size is a multiple of 8")
    _require_kernel((*fused, "flash")[0], _as_batch(q), _as_batch(k), _as_batch(v), None, False, sharing)
    if "efficient" in variants:
        require(causal or not window, "the memory-efficient kernel has only causal windows")
        return aten._efficient_attention_forward(
            q[None], k[None], v[None], None, *lengths, 0.0, 2 * causal, True, scale=factor, window_size=window or None
        )[0][0]
    if "cudnn" in variants:
        require(not (window or (causal and keys)), "cuDNN has no window, and aligns the first query with the first key")
        return aten._cudnn_attention_forward(q, k, v, None, *lengths, True, 0.0, causal, scale=factor)[0]
    sides = _sides(causal, window)
    if "flash" in variants:
        window_size = {"window_size_left": sides[0], "window_size_right": sides[1]} if window else {}
        return aten._flash_attention_forward(q, k, v, *lengths, 0.0, causal, False, scale=factor, **window_size)[0]
    require(_varlen_attn_takes("window_size"), "this release has no varlen_attn with a window")
    from torch.nn.attention.varlen import varlen_attn

    grouped = {"enable_gqa": True} if sharing > 1 and _varlen_attn_takes("enable_gqa") else {}
    return varlen_attn(q, k, v, *lengths, scale=factor, window_size=sides, **grouped)


def _places_of_slots(k: Tensor, table: Tensor, lengths: Tensor) -> Tensor:
    """For each sequence and each slot of the cache, which of its keys is there; or −1."""
    places = torch.arange(table.shape[1] * k.shape[1], device=k.device).expand(table.shape[0], -1)
    slots = table.repeat_interleave(k.shape[1], 1) * k.shape[1] + places % k.shape[1]
    found = places.new_full((table.shape[0], k.shape[0] * k.shape[1]), -1)
    return found.scatter_reduce(1, slots, torch.where(places < lengths[:, None], places, -1), "amax").int()


@call
def paged_attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    table: Tensor,
    lengths: Tensor,
    q_starts: Tensor = None,
    *,
    max_queries: int,
    max_keys: int,
    window: int,
    softcap: float,
    factor: float,
    sequences: int,
    dtype: str,
    variants: Sequence[str],
) -> Tensor:
    starts = q_starts if sequences else torch.arange(q.shape[0] + 1, dtype=torch.int32, device=q.device)
    if "flex" in variants:
        _require_flex(q, dtype, "none")
        require(bool(table.sort(1).values.diff(dim=1).all()), "a block mask shows a sequence each page once")
        own, places = _sequence_of(q, starts), _places_of_slots(k, table, lengths)
        place = torch.arange(q.shape[0], device=q.device) + (lengths - starts[1:])[own]
        return _packed_by_flex(
            q,
            k.flatten(0, 1),
            v.flatten(0, 1),
            lambda b, h, i, j: (places[own[i], j] >= 0) & in_reach(places[own[i], j] - place[i], True, window),
            softcap,
            factor,
        )
    require(not softcap, _NO_CAP)
    require(q.device.type != "cpu", "varlen_attn is for GPUs")
    require(_varlen_attn_takes("block_table"), "this release has no varlen_attn with a block table")
    require("16" in dtype and q.shape[2] % 8 == 0, "flash attention takes half precision, and sizes in eights")
    require(k.shape[1] % 256 == 0, "flash attention takes pages whose size is a multiple of 256")
    _require_kernel(
        "flash", _as_batch(q), k[:1].transpose(1, 2), v[:1].transpose(1, 2), None, False, q.shape[1] // k.shape[2]
    )
    from torch.nn.attention.varlen import varlen_attn

    paging = {"seqused_k": lengths, "block_table": table, "enable_gqa": True}
    return varlen_attn(
        q, k, v, starts, None, max_queries, max_keys, scale=factor, window_size=_sides(True, window), **paging
    )
