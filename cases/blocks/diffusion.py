"""Pieces of diffusion models."""

from conformance import Param

from .._tensors import has_groups
from ._block import EPS, block
from ._operands import KINDS, activations, between, gains, normal

_TOKENS = activations("batch tokens width")

OPS = [
    block(
        "modulated_norm",
        "two layer norms in a row, each scaled and shifted by slices of one table, as in diffusion transformers",
        {"x": _TOKENS, "table": normal("1 4 width", spread=0.3)},
        small="2x5x24",
        real="1x8192x768",
        larger=["2x4096x1536", "1x4100x5120"],
        rows="tokens",
        params=EPS,
        kinds=KINDS,
    ),
    block(
        "group_norm_silu",
        "a time embedding is added to each channel before a group norm and SiLU, as in a U-Net",
        {
            "x": activations("batch channels height width"),
            "time": activations("batch channels"),
            "w": gains("channels"),
            "b": normal("channels"),
        },
        small="2x6x3x5",
        real={"shape": "1x320x24x24", "groups": 32},
        larger=[{"shape": "2x320x64x64", "groups": 32}],
        params={**EPS, "groups": Param(2)},
        requires=has_groups,
    ),
    block(
        "timestep_embedding",
        "the cosines and sines of each time step at `frequencies` from 1 down to 1 / period",
        {"t": between("rows", 0, 1000, follows_kind=True)},
        small="29",
        real={"shape": "4096", "frequencies": 384},
        rows="rows",
        params={"frequencies": Param(10), "period": Param(10000.0)},
        dtypes=["float32", "float64"],
    ),
    block(
        "guidance_batch",
        "a batch is doubled and scaled, and its level of noise, one element of a schedule, is expanded to match",
        {"x": _TOKENS, "sigma": between("", 0.1, 15)},
        small="2x5x8",
        real="1x4096x64",
        options=[{"sigma.offset": 3}],
        fused_points=[{"sigma.offset": 3, "earlier": "size"}],
    ),
    block(
        "guided_step",
        "Euler's step along a prediction with classifier-free guidance",
        {"x": _TOKENS, "predicted": activations("2*batch tokens width")},
        small="2x5x8",
        real="2x4096x64",
        larger=["1x75600x64"],
        rows="tokens",
        params={"guidance": Param(7.5), "step": Param(0.04)},
    ),
]
