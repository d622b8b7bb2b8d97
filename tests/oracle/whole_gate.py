"""The proof through the whole gate: with the built-in registry on, a planted wrong answer in any op turns smoke red."""

from conformance.results.schema import RED
from tests.helpers import DOUBLES, ROOT, run, wrapper
from tests.oracle.bench import CATALOG

#: `torch:rocm` is torch's CPU build presenting itself as an AMD card, so that ROCm's gaps are the ones in force.
TARGETS = ("scipy:cpu", "torch:cpu", "jax:cpu", "tensorflow:cpu", "torch:rocm")


def ops_left_green(folder, target):
    """The ops that the target ran, and of which no wrong answer was red. Small cases settle nearly all of them."""
    small = _planted(folder, target, "elements<4000")
    assert small.returncode == 1, small.text
    assert {result["op"] for result in small.results.values()} == set(CATALOG.ops)
    green = _left_green(small)
    return _left_green(_planted(folder, target, f"op={','.join(green)}")) if green else []


def _planted(folder, target, condition):
    options = ["--tier", "smoke", "--target", target, "--suite", ROOT / "tests" / "suites" / "planted"]
    options += ["--where", "oversized=false", "--where", condition, "--where", "derivative=none"]
    if target == "torch:rocm":
        options += ["--python", wrapper(folder, f'set -- "{DOUBLES / "rocm_on_cpu_torch.py"}" "$@"', DOUBLE_HEALTHY=1)]
    done = run(folder, *options)
    assert done.returncode in (0, 1), done.text
    return done


def _left_green(done):
    results = done.results.values()
    offered = {result["op"] for result in results if result["outcome"] != "unsupported"}
    red = {result["op"] for result in results if result["outcome"] == "wrong" and result["verdict"] in RED}
    return sorted(offered - red)
