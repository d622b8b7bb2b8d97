"""The calls of a network's layers. Images are batch x channels x the spatial axes, as in the ops."""

from collections.abc import Sequence
from typing import Any

from conformance.bindings.seen import Call, Seen, need

from ._ops import each

_BORDERS = {"constant": "zeros", "edge": "replicate", "wrap": "circular"}


def channels_first(x: Seen) -> Seen:
    return x.permuted([0, x.ndim - 1, *range(1, x.ndim - 1)])


def only_those_asked_for(call: Call, asked: Sequence[bool]) -> Call:
    """For a backward op whose other results may hold anything."""
    return call.giving(lambda *results: [y if is_asked else None for y, is_asked in zip(results, asked, strict=False)])


def linear(x: Seen, w: Seen, b: Seen | None) -> Call:
    is_plain = w.ndim == 2 and (b is None or b.shape == w.shape[:1])
    call = Call("linear", {"x": x, "w": w, "b": b}, {"columns": w.shape[0], "bias": b is not None})
    return call.without_case("a weight that is no matrix, or a bias that is no row", not is_plain)


def grouped_matmul(x: Seen, w: Seen, sizes: Seen) -> Call:
    need((x.ndim, w.ndim) == (2, 3), "groups other than of a matrix's rows")
    operands = {"x": x, "w": w, "sizes": Seen(sizes.shape, "int32", values=sizes.values)}
    return Call("grouped_matmul", operands, {"groups": w.shape[0], "columns": w.shape[2]})


def int_matmul(a: Seen, b: Seen) -> Call:
    """a b, added up in int32."""
    need(a.dtype == b.dtype == "int8" and a.ndim == b.ndim == 2, "a wider result of other than two int8 matrices")
    return Call("int_matmul", {"x": a, "w": b.swapped()}, {"columns": b.shape[1]})


def conv(x: Seen, w: Seen, b: Seen | None, stride: Any, padding: Any, dilation: Any) -> Call:
    """`padding` is `same`, `valid`, or for each axis a number or a pair."""
    x, rank = x.lifted(w.ndim), w.ndim - 2
    stride, dilation = each(stride, rank), each(dilation, rank)
    if isinstance(padding, str):
        axes = zip(x.shape[2:], w.shape[2:], stride, dilation, strict=True)
        totals = [
            max((-(-n // s) - 1) * s + (k - 1) * d + 1 - n, 0) * (padding.lower() != "valid") for n, k, s, d in axes
        ]
        padding = tuple((total // 2, total - total // 2) for total in totals)
    ends = [each(one, 2) for one in each(padding, rank)]
    params = {"kernel": w.shape[2:], "stride": stride, "pad": tuple(map(max, ends)), "dilation": dilation}
    sizes = {"filters": w.shape[0], "groups": x.shape[1] // w.shape[1], "bias": b is not None}
    call = Call("conv", {"x": x, "w": w, "b": b}, params | sizes)
    axes = zip(x.shape[2:], w.shape[2:], stride, dilation, strict=True)
    outputs = [(n + sum(pads) - (k - 1) * d - 1) // s + 1 for (n, k, s, d), pads in zip(axes, ends, strict=True)]
    call = call.with_options(steps=[stride, [before for before, _ in ends], dilation], outputs=outputs).like(x)
    return call.case_lacks("uneven padding", any(before != after for before, after in ends))


def conv_transpose(
    x: Seen, w: Seen, b: Seen | None, stride: Any, pad: Any, extra: Any, groups: int, dilation: Any
) -> Call:
    params = {"kernel": w.shape[2:], "stride": stride, "pad": pad, "dilation": dilation, "groups": groups}
    sizes = {"filters": w.shape[1] * groups, "extra": max(each(extra, 1)), "bias": b is not None}
    x = x.lifted(w.ndim)
    axes = zip(
        x.shape[2:], w.shape[2:], *(each(one, w.ndim - 2) for one in (stride, pad, dilation, extra)), strict=True
    )
    outputs = [(n - 1) * s + (k - 1) * d + 1 - 2 * p + more for n, k, s, p, d, more in axes]
    call = Call("conv_transpose", {"x": x, "w": w, "b": b}, params | sizes).with_options(outputs=outputs).like(x)
    return call.without_case("a padding of the output for each axis", len(set(each(extra, 1))) > 1)


def attention(q: Seen, k: Seen, v: Seen, mask: Seen | None, causal: bool, scale: float | None) -> Call:
    fewer, (q, k, v) = q.ndim < 4, (x.lifted(4) for x in (q, k, v))
    (*_, batch, heads, queries, size), keys = q.shape, k.shape[-2]
    params = {
        "keys": keys * (keys != queries),
        "sharing": max(heads // k.shape[-3], 1),
        "causal": bool(causal),
        "masked": "none" if mask is None else "boolean" if mask.dtype == "bool" else "additive",
        "scale": 0 if scale in (None, size**-0.5) else scale,
    }
    usual = {"v": k.shape, "mask": (batch, 1, queries, keys)}
    call = Call("attention", {"q": q, "k": k, "v": v, "mask": mask}, params, usual).with_options(factor=scale).like(q)
    call = call.without_case("keys or values that broadcast", k.shape[0] != batch or k.shape[:3] != v.shape[:3])
    return call.without_case("more than four axes", q.ndim > 4).case_lacks("fewer axes", fewer)


def normalization(op: str, x: Seen, w: Seen | None, b: Seen | None, eps: float, **params: Any) -> Call:
    """A case has a weight and a bias, or neither."""
    call = Call(
        op,
        {"x": x, "w": w, "b": w and (b or w) if op != "rms_norm" else None},
        {"eps": eps, "affine": bool(w), **params},
    )
    call = call.with_data(lambda: {"w": w, "b": b}).like(x)
    return call.case_lacks("a weight or a bias alone", op != "rms_norm" and bool(w) != bool(b))


def pool(op: str, x: Seen, kernel: Any, stride: Any, pad: Any, padding: str, **params: Any) -> Call:
    """`padding` is the op's word for what a `pad` other than 0 means."""
    if padding != "same":
        params |= {"pad": pad} if any(each(pad, 1)) else {}
        padding = padding if "pad" in params else "none"
    return Call(op, {"x": x}, {"kernel": kernel, "stride": stride or kernel, "padding": padding, **params}).like(x)


def pad(x: Seen, widths: Sequence[Sequence[int]], mode: str, value: Any = 0) -> Call | None:
    """`widths` are for the last axes. The op pads all but two, so a short array gains leading axes."""
    if not any(map(any, widths)):
        return None
    while not any(widths[0]):
        widths = widths[1:]
    x = x.lifted(len(widths) + 2)
    before, after = zip(*[(0, 0)] * (x.ndim - 2 - len(widths)), *widths, strict=True)
    params = {"border": _BORDERS.get(mode.lower(), mode.lower()), "before": before, "after": after}
    return (
        Call("pad", {"x": x}, params)
        .like(x)
        .but_for("a value other than 0", value)
        .problem_lacks("a negative width", min(*before, *after) < 0)
    )


def upsample(x: Seen, sizes: Sequence[int], method: str, centres: str) -> Call:
    need(method in ("nearest", "linear", "bilinear", "trilinear"), f"the method {method}")
    scale = sizes[0] / x.shape[2]
    is_scaled = scale * 2 % 1 == 0 and all(n * scale == size for n, size in zip(x.shape[2:], sizes, strict=True))
    params = {"scale": scale} if is_scaled else {"size": tuple(sizes)}
    return (
        Call("upsample_nearest" if method == "nearest" else "upsample_linear", {"x": x}, {"centres": centres, **params})
        .with_options(sizes=sizes)
        .like(x)
    )
