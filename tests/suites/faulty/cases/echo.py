"""An op that returns its input, unless the case's kind tells the call to misbehave."""

from conformance import Axis, Inputs, Op, Param, grid
from conformance.inputs.build import gaussian

KINDS = ["fine", "segfault", "hang", "deaf-hang", "garbage", "poison", "exit", "kill-worker", "flaky", "raise", "slow"]
KINDS += ["out-of-memory", "absurd-allocation", "launch-error", "bad-reference", "killed", "declined-after-a-fault"]
MANY = {"fine": 200, "segfault": 120, "exit": 40, "kill-worker": 10, "hang": 30}


def inputs(case, rng):
    return Inputs({"x": gaussian(rng, case.shape)}, {"kind": case.kind})


def grids():
    yield grid("smoke", "healthy", kind="fine", shape=[str(n) for n in range(1, 41)], dtype="float32")
    yield grid("standard", "slow", kind="slow", shape=[str(n) for n in range(1, 400)], dtype="float32")
    for kind, count in MANY.items():
        yield grid(
            "full", "a storm", kind=kind, shape=[str(1 + n * 200 // count) for n in range(count)], dtype="float64"
        )


OP = Op(
    "echo", "x", KINDS, inputs, grids, {"tag": Param(0)}, axes=lambda case: [Axis("x", 0, {"x": 0}, 0)], matrices=False
)
