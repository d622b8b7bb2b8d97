"""Elementwise functions in PyTorch."""

from __future__ import annotations

import torch
from torch.nn import functional

from conformance.worker.api import Tensor, call, calls, require

calls(
    negative=lambda x: torch.negative(x),
    abs=lambda x: torch.abs(x),
    reciprocal=lambda x: torch.reciprocal(x),
    sqrt=lambda x: torch.sqrt(x),
    exp=lambda x: torch.exp(x),
    expm1=lambda x: torch.expm1(x),
    log=lambda x: torch.log(x),
    log1p=lambda x: torch.log1p(x),
    sin=lambda x: torch.sin(x),
    cos=lambda x: torch.cos(x),
    tan=lambda x: torch.tan(x),
    sinh=lambda x: torch.sinh(x),
    cosh=lambda x: torch.cosh(x),
    tanh=lambda x: torch.tanh(x),
    asin=lambda x: torch.asin(x),
    acos=lambda x: torch.acos(x),
    atan=lambda x: torch.atan(x),
    asinh=lambda x: torch.asinh(x),
    acosh=lambda x: torch.acosh(x),
    atanh=lambda x: torch.atanh(x),
    round=lambda x: torch.round(x),
    rsqrt=lambda x: torch.rsqrt(x),
    exp2=lambda x: torch.exp2(x),
    log2=lambda x: torch.log2(x),
    relu=lambda x: torch.relu(x),
    sigmoid=lambda x: torch.sigmoid(x),
    silu=lambda x: functional.silu(x),
    softplus=lambda x: functional.softplus(x),
    hardswish=lambda x: functional.hardswish(x),
    erf=lambda x: torch.special.erf(x),
    erfc=lambda x: torch.special.erfc(x),
    erfcx=lambda x: torch.special.erfcx(x),
    erfinv=lambda x: torch.special.erfinv(x),
    gammaln=lambda x: torch.special.gammaln(x),
    digamma=lambda x: torch.special.digamma(x),
    ndtr=lambda x: torch.special.ndtr(x),
    ndtri=lambda x: torch.special.ndtri(x),
    log_ndtr=lambda x: torch.special.log_ndtr(x),
    logit=lambda x: torch.special.logit(x),
    i0=lambda x: torch.special.i0(x),
    i0e=lambda x: torch.special.i0e(x),
    i1=lambda x: torch.special.i1(x),
    i1e=lambda x: torch.special.i1e(x),
    gelu=lambda x, *, approximate: functional.gelu(x, approximate="tanh" if approximate else "none"),
    add=lambda a, b: torch.add(a, b),
    subtract=lambda a, b: torch.subtract(a, b),
    multiply=lambda a, b: torch.multiply(a, b),
    divide=lambda a, b: torch.divide(a, b),
    power=lambda a, b: torch.pow(a, b),
    remainder=lambda a, b: torch.remainder(a, b),
    floor_divide=lambda a, b: torch.floor_divide(a, b),
    maximum=lambda a, b: torch.maximum(a, b),
    minimum=lambda a, b: torch.minimum(a, b),
    copysign=lambda a, b: torch.copysign(a, b),
    atan2=lambda a, b: torch.atan2(a, b),
    hypot=lambda a, b: torch.hypot(a, b),
    logaddexp=lambda a, b: torch.logaddexp(a, b),
    xlogy=lambda a, b: torch.xlogy(a, b),
    gammainc=lambda a, b: torch.special.gammainc(a, b),
    addcmul=lambda a, b, c, *, value: torch.addcmul(a, b, c, value=value),
    addcdiv=lambda a, b, c, *, value: torch.addcdiv(a, b, c, value=value),
    clip=lambda x, low, high: torch.clip(x, low, high),
    compare=lambda a, b, *, relation: getattr(torch, "eq" if relation == "equal" else relation)(a, b),
)


@call
def lerp(a: Tensor, b: Tensor, weight: Tensor) -> Tensor:
    arrays = [b, weight] if isinstance(weight, torch.Tensor) and weight.ndim else [b]
    require(all(x.dtype == a.dtype for x in arrays), "lerp takes arrays of one dtype")
    return torch.lerp(a, b, weight)


def require_cast(dtype: str, to: str, overflow: str) -> None:
    require("float4" not in dtype + to, "torch converts nothing to or from float4")
    require(hasattr(torch, to), f"this release has no {to}")
    if overflow != "either":
        saturates = to == "float8_e4m3fn" and torch.__version__ >= "2.12.0a0"
        require(saturates == (overflow == "saturate"), "torch saturates in float8_e4m3fn alone, from release 2.12")


@call
def cast(x: Tensor, *, dtype: str, to: str, overflow: str) -> Tensor:
    require_cast(dtype, to, overflow)
    return x.to(getattr(torch, to))
