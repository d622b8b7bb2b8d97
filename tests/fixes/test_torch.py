"""`conformance.fixes.torch` against torch."""

import contextlib
import itertools
import math
from functools import partial
from unittest import mock

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from .common import (
    BATCHES,
    DTYPES,
    ORDERS,
    RNGS,
    SCALES,
    as_on_a_gpu,
    assert_near,
    assert_same_error,
    conditioned,
    normal,
    one_of,
    parameters,
    power,
    seeded,
)

torch = pytest.importorskip("torch")
fixes = pytest.importorskip("conformance.fixes.torch")
_torch_lstsq = pytest.importorskip("conformance.fixes._torch_lstsq")
functional = torch.nn.functional

pytestmark = pytest.mark.filterwarnings("ignore:There is a performance drop", "ignore:An output with one or more")
GPU = "cuda" if torch.cuda.is_available() else "cpu"
#: A valid call of each function: the shapes of its tensors, and its other arguments.
CALLS = {
    "lstsq": ([(3, 4, 3), (3, 4, 2)], {}),
    "lu": ([(3, 4, 4)], {}),
    "lu_factor_ex": ([(3, 4, 4)], {}),
    "eigh": ([(3, 4, 4)], {}),
    "eigvalsh": ([(3, 4, 4)], {}),
    "solve_triangular": ([(3, 2, 2), (3, 2, 20)], {"upper": True}),
    "matrix_exp": ([(3, 4, 4)], {}),
    "interpolate": ([(3, 2, 4, 5)], {"scale_factor": 2}),
    "avg_pool1d": ([(3, 2, 7)], {"kernel_size": 3, "padding": 1}),
    "avg_pool2d": ([(3, 2, 6, 7)], {"kernel_size": 3, "padding": 1}),
}


@pytest.fixture(params=["cpu", "gpu"])
def device(request):
    """`gpu` takes the GPU's branches, on the CPU if there is none, with limits that small inputs pass."""
    if request.param == "cpu":
        yield "cpu"
        return
    # As on a GPU, torch's only driver is then `gels`.
    native = torch.linalg.lstsq
    only_gels = mock.patch("torch.linalg.lstsq", lambda *a, driver=None, **k: native(*a, driver=driver or "gels", **k))
    with as_on_a_gpu(GRID=2, _EIGH_BATCH=2), only_gels if GPU == "cpu" else contextlib.nullcontext():
        yield GPU


def pair(name):
    return getattr(fixes, name), getattr(torch.linalg if hasattr(torch.linalg, name) else functional, name)


def tensor(x, device):
    return torch.from_numpy(np.array(x)).to(device)


def parts(result):
    return [result] if torch.is_tensor(result) else list(result)


def assert_same(got, want, roundings=200):
    assert type(got).__name__.removesuffix("_out") == type(want).__name__
    for ours, theirs in zip(parts(got), parts(want), strict=True):
        assert ours.device == theirs.device
        assert_near(ours.numpy(force=True), theirs.numpy(force=True), roundings)


def assert_same_layout(got, want):
    assert [s for s, n in zip(got.stride(), got.shape, strict=True) if n > 1] == [
        s for s, n in zip(want.stride(), want.shape, strict=True) if n > 1
    ]


def operands(name, device, batch=()):
    """With the channels last, which is where pooling needs its repair."""
    rng = np.random.default_rng(0)
    arrays = [conditioned(rng, (*batch, *shape), "float64") for shape in CALLS[name][0]]
    return [tensor(x, device).movedim(len(batch) + 1, -1).contiguous().movedim(-1, len(batch) + 1) for x in arrays]


@pytest.mark.parametrize("name", CALLS)
def test_every_keyword_that_torch_takes_for_a_tensor_is_taken(name, device):
    (ours, native), tensors, options = pair(name), operands(name, device), CALLS[name][1]
    want, accepted = native(*tensors, **options), 0
    for names in itertools.product(*[["input", "A", "a", "x", "x1", "self"], ["b", "B", "other"]][: len(tensors)]):
        named = dict(zip(names, tensors, strict=True))
        try:
            native(**named, **options)
        except TypeError:
            # torch's documentation calls the matrices A and B, so those are taken even where torch refuses them.
            if "self" in names or "other" in names:
                assert_same_error(ours, native, **named, **options)
            continue
        accepted += 1
        assert_same(ours(**named, **options), want)
    assert accepted
    assert_same_error(ours, native, **dict(zip(["input", "a"], tensors * 2, strict=False)), **options)
    if hasattr(torch.linalg, name):
        assert_same(ours(**dict(zip("AB", tensors, strict=False)), **options), want)


@pytest.mark.parametrize("name", ["lstsq", "lu", "lu_factor_ex", "eigh", "eigvalsh", "solve_triangular", "avg_pool2d"])
def test_out_is_filled_and_checked(name, device):
    (ours, native), tensors, options = pair(name), operands(name, device), CALLS[name][1]
    want = native(*tensors, **options)

    def out(make):
        return make(want) if torch.is_tensor(want) else tuple(map(make, want))

    for targets in out(lambda x: x.new_empty(0)), out(torch.zeros_like):
        got = ours(*tensors, **options, out=targets)
        assert all(x is y for x, y in zip(parts(got), parts(targets), strict=True))
        assert_same(got, want)
    assert_same_error(ours, native, *tensors, **options, out=out(lambda x: x.new_empty(0, dtype=torch.bool)))
    assert_same_error(ours, native, *tensors, **options, out=(torch.empty(0),) * 5)
    tensors[0].requires_grad_()
    assert_same_error(ours, native, *tensors, **options, out=out(lambda x: x.new_empty(0)))


@pytest.mark.parametrize("transform", ["vmap", "vmap-first", "grad", "jvp", "vmap-grad", "grad-vmap"])
@pytest.mark.parametrize("name", CALLS)
def test_transforms_give_what_they_give_for_torch(name, transform, device):
    tensors = operands(name, device, (2,) if "vmap" in transform else ())
    func, every = torch.func, tuple(range(len(tensors)))

    def results(function):
        def call(*tensors):
            return parts(function(*tensors, **CALLS[name][1]))[int(name == "lu")]

        def loss(*tensors):
            return call(*tensors).sin().sum()

        if transform == "vmap-first":
            return func.vmap(lambda first: call(first, *(x[0] for x in tensors[1:])))(tensors[0])
        return {
            "vmap": func.vmap(partial(function, **CALLS[name][1])),
            "grad": func.grad(loss, every),
            "jvp": lambda *tensors: func.jvp(call, tensors, tuple(x.cos() for x in tensors)),
            "vmap-grad": func.vmap(func.grad(loss, every)),
            "grad-vmap": func.grad(lambda *tensors: func.vmap(loss)(*tensors).sum(), every),
        }[transform](*tensors)

    ours, native = pair(name)
    if name.startswith("avg_pool"):  # The GPU's own gradient is the fault.
        return assert_same(results(ours), results(lambda x, **options: pair(name)[1](x.cpu(), **options).to(device)))
    return assert_same(results(ours), results(native), 2000)


SPOILERS = {
    "list": lambda x: x.tolist(),
    "vector": lambda x: x.flatten(),
    "scalar": lambda x: x.sum(),
    "bool": lambda x: x > 0,
}


@pytest.mark.parametrize("spoil", SPOILERS.values(), ids=SPOILERS)
@pytest.mark.parametrize("name", CALLS)
def test_a_bad_tensor_raises_torchs_error(name, spoil, device):
    tensors = operands(name, device)
    for i, x in enumerate(tensors):
        if (name, i, spoil) == ("solve_triangular", 1, SPOILERS["bool"]):
            continue  # torch casts the right-hand sides.
        assert_same_error(*pair(name), *tensors[:i], spoil(x), *tensors[i + 1 :], **CALLS[name][1])


@pytest.mark.parametrize(
    ("name", "shapes", "options"),
    [
        ("lstsq", [(4, 3), (5, 2)], {}),
        ("lstsq", [(2, 4, 3), (3, 4, 2)], {}),
        ("lstsq", [(4, 3), (4, 2)], {"driver": "qr"}),
        ("lstsq", [(4, 3), (4, 2)], {"rcond": "small"}),
        ("eigh", [(3, 4, 3)], {}),
        ("eigvalsh", [(3, 4, 4)], {"UPLO": "X"}),
        ("matrix_exp", [(4, 3)], {}),
        ("solve_triangular", [(2, 2), (3, 20)], {"upper": True}),
        ("avg_pool1d", [(3, 2, 7)], {"kernel_size": 3, "stride": 0}),
        ("avg_pool2d", [(3, 2, 7, 7)], {"kernel_size": 3, "stride": 0}),
        *(
            ("interpolate", [(3, 2, 4, 5)], options)
            for options in [
                {},
                {"size": 0},
                {"size": (4.5, 4)},
                {"size": (4,)},
                {"size": 4, "scale_factor": 2},
                {"scale_factor": -1.0},
                {"scale_factor": (2, 2, 2)},
                {"size": 4, "recompute_scale_factor": True},
                {"size": 4, "align_corners": False},
                {"size": 4, "antialias": True},
            ]
        ),
        ("interpolate", [(3, 0, 4, 5)], {"size": 4}),
        ("interpolate", [(3, 1, 2, 2, 2, 2)], {"size": 4}),
    ],
)
def test_bad_shapes_and_options_raise_torchs_error(name, shapes, options, device):
    assert_same_error(*pair(name), *(torch.ones(shape, device=device) for shape in shapes), **options)


@seeded(150)
@given(RNGS, DTYPES, BATCHES, ORDERS, ORDERS, SCALES, st.data())
def test_lstsq(device, rng, dtype, batch, m, n, scale, data):
    gpu = _torch_lstsq.on_gpu(torch.empty(0))
    driver = data.draw(one_of([None, "gels", "GELS"] if gpu else [None, "gels", "gelsy", "gelsd", "gelss"]))
    columns = data.draw(one_of([(2,), (), (1,), (4,), (0,)]))
    a_batch, b_batch = data.draw(one_of([(batch, batch), ((1,) * len(batch), batch), (batch, (1,) * len(batch))]))
    a = conditioned(rng, (*a_batch, m, n), dtype)
    b = normal(rng, (*(b_batch if columns else a_batch), m, *columns), dtype)
    assume(b.size or driver not in ("gelsd", "gelss"))  # torch fails an internal assertion.
    options = {"rcond": data.draw(one_of([None, 1e-3, -1.0])), "driver": driver}

    want = torch.linalg.lstsq(tensor(a, device), tensor(b, device), **options)
    got = fixes.lstsq(tensor(a, device), tensor(b, device), **options)
    assert [(x.shape, x.dtype) for x in got] == [(x.shape, x.dtype) for x in want]
    if not b.size:  # LAPACK returns at once, and torch's rank is then whatever was in memory.
        want.rank.fill_(min(m, n))
    if not n and want.residuals.numel():  # With nothing to fit, all of b is left. LAPACK's early return clears it.
        want.residuals.copy_(tensor(b if columns else b[..., None], device).abs().square().sum(-2))
    size = float(abs(b).max(initial=0))
    eps = 200 * np.finfo(dtype).eps
    for ours, theirs, limit in zip(got, want, [eps * size, eps * size**2, 0, eps], strict=True):
        np.testing.assert_allclose(ours.numpy(force=True), theirs.numpy(force=True), rtol=0, atol=limit)
    for a_scale, b_scale in [(scale, scale), (scale, 0), (0, scale)]:
        a_scale, b_scale = power(a_scale, dtype), power(b_scale, dtype)
        x = fixes.lstsq(tensor(a * a_scale, device), tensor(b * b_scale, device), **options).solution
        x = x.numpy(force=True) * (a_scale / b_scale)
        np.testing.assert_allclose(x, want.solution.numpy(force=True), rtol=0, atol=eps * size)


@pytest.mark.parametrize("size", [3e38, 1e-38])
def test_lstsq_at_the_ends_of_the_range(size, device):
    a = torch.tensor([[size, 0], [0, size], [0, 0]], device=device)
    assert_same(fixes.lstsq(a, a, driver="gels").solution, torch.eye(2, device=device))


@pytest.mark.parametrize("mapped", [False, True])
def test_lstsq_solves_each_system_whatever_its_neighbours_hold(mapped, device):
    a, b = operands("lstsq", device)
    a[1, :, 2] = a[1, :, 0]
    want, solve = torch.linalg.pinv(a, rtol=1e-10) @ b, torch.vmap(fixes.lstsq) if mapped else fixes.lstsq
    assert_same(solve(a, b).solution, want)
    b[0, 0, 1] = want[0, :, 1] = math.nan
    assert_same(solve(a, b).solution, want)
    a[2, 0, 0] = want[2] = math.nan
    assert_same(solve(a, b).solution, want)


def test_lstsq_with_no_right_hand_sides_works_where_gelsd_fails():
    got = fixes.lstsq(torch.eye(3, 2), torch.empty(3, 0), driver="gelsd")
    assert [x.tolist() for x in got] == [[[], []], [], 2, [1, 1]]


def test_lstsq_with_gels_broadcasts_over_missing_axes(device):
    a, b = operands("lstsq", device)
    assert_same(fixes.lstsq(a[0], b, driver="gels").solution, torch.linalg.pinv(a[0]) @ b)
    assert_same(fixes.lstsq(a, b[0, :, 0], driver="gels").solution, torch.linalg.pinv(a) @ b[0, :, 0])


def test_lstsq_keeps_its_precision_under_autocast(device):
    a, b = (x.float() for x in operands("lstsq", device))
    a[1, :, 2] = 0
    want = fixes.lstsq(a, b, driver="gels")
    with torch.autocast(device):
        assert_same(fixes.lstsq(a, b, driver="gels"), want)


@seeded(40)
@given(RNGS, BATCHES, ORDERS, ORDERS, one_of([(), (2,), (0,)]))
def test_lstsq_keeps_clear_of_the_native_call_on_rocm(rng, batch, m, n, columns):
    a, b = conditioned(rng, (*batch, m, n), "float64"), normal(rng, (*batch, m, *columns), "float64")
    a, b = torch.from_numpy(a).requires_grad_(), torch.from_numpy(b)
    want = torch.linalg.lstsq(a, b, driver="gels")
    refusing = mock.patch("torch.linalg.lstsq", side_effect=RuntimeError("only overdetermined systems"))
    with refusing, mock.patch("torch.version.hip", "6.4"):
        got = fixes.lstsq(a, b, driver="gels")
    assert [x.shape for x in got] == [x.shape for x in want]
    assert_same(got.solution, want.solution, 2000)
    assert_same(*(torch.autograd.grad(x.solution.sum(), a) for x in (got, want)), 2000)


@pytest.mark.parametrize("tier", ["smoke", pytest.param("standard", marks=pytest.mark.slow)])
def test_the_pseudoinverse_route_of_lstsq_passes_the_suite(tmp_path, tier):
    """It is the route on a GPU, and on the CPU for the driver `gels`."""
    pytest.importorskip("conformance.cli")
    from tests.helpers import run

    (tmp_path / "cases" / "calls").mkdir(parents=True)
    (tmp_path / "cases" / "calls" / "torch.py").write_text(
        "from conformance.fixes import torch as fixes\nfrom conformance.worker.api import call\n\n"
        "@call\ndef lstsq(a, b, *, rcond):\n"
        "    b = b[None] if b.ndim == 2 and a.shape[:-1] == b.shape else b  # Else torch takes it for vectors.\n"
        "    return fixes.lstsq(a, b, rcond, driver='gels').solution\n"
    )
    cases = ["--tier", tier, "--where", "op=lstsq"]
    done = run(tmp_path, "--target", "torch:cpu", "--suite", tmp_path, *cases, "--no-builtin-registry")
    # The derivative of torch's pinv takes a dropped singular value as 0, and so is off by about its share.
    failed = {name: result for name, result in done.results.items() if result["verdict"] == "fail"}
    assert list(failed) == ["lstsq/one-small/3x2/float32/cutoff:tenth/derivative:reverse"], done.text
    assert all(symptom["off"] < 1e-3 for result in failed.values() for symptom in result["symptoms"])


@seeded(60)
@given(one_of(["lu", "lu_factor_ex"]), RNGS, DTYPES, BATCHES, ORDERS, ORDERS, one_of([0, -0.3, 0.3]), st.booleans())
def test_lu(device, name, rng, dtype, batch, m, n, scale, singular):
    a = normal(rng, (*batch, m, n), dtype) * power(scale, dtype)
    ours, native = pair(name)
    want, first = native(tensor(a, device)), (0,) * len(batch)
    if singular and a.size:  # Only the CPU is right for such a matrix.
        a[first][:, 0] = 0
        for part, right in zip(want, native(tensor(a[first], "cpu")), strict=True):
            part[first] = right.to(device)
    assert_same(ours(tensor(a, device)), want)


@pytest.mark.parametrize("mapped", [False, True])
def test_lu_replaces_the_factors_that_a_gpu_spoils(mapped):
    (a,) = operands("lu", "cpu")
    a[1, :, 0] = 0
    want = torch.linalg.lu_factor_ex(a)

    def spoiling(x, native=torch.linalg.lu_factor_ex, **options):
        """Only the workaround's first call, to the GPU, has options."""
        packed, pivots, info = native(x)
        return type(want)((packed + (info[..., None, None] if options else 0), pivots, info))

    with as_on_a_gpu(), mock.patch("torch.linalg.lu_factor_ex", spoiling):
        assert_same((torch.vmap(fixes.lu_factor_ex) if mapped else fixes.lu_factor_ex)(a), want)


@seeded(50)
@given(RNGS, DTYPES, BATCHES, ORDERS, one_of([0, -0.3, 0.3]), one_of("LUlu"))
def test_eigh(device, rng, dtype, batch, n, scale, triangle):
    a = tensor(normal(rng, (*batch, n, n), dtype) * power(scale, dtype), device)
    assert_same(fixes.eigvalsh(a, UPLO=triangle), torch.linalg.eigvalsh(a, UPLO=triangle))
    # An eigenvector's phase is free, so the matrices that they rebuild are compared.
    results = fixes.eigh(a, triangle), torch.linalg.eigh(a, triangle)
    assert_same(results[0].eigenvalues, results[1].eigenvalues)
    assert_same(*(v * w[..., None, :] @ v.mH for w, v in results))


@seeded(60)
@given(RNGS, DTYPES, BATCHES, ORDERS, one_of([17, 25, 1, 0]), one_of([0, -0.3, 0.3]), st.data())
def test_solve_triangular(device, rng, dtype, batch, n, k, scale, data):
    options = {name: data.draw(st.booleans()) for name in ("upper", "left", "unitriangular")}
    a_batch, b_batch = data.draw(one_of([(batch, batch), ((), batch), (batch, ())]))
    a = tensor(normal(rng, (*a_batch, n, n), dtype) / 4 + 2 * np.eye(n, dtype=dtype), device)
    b = tensor(normal(rng, (*b_batch, *((n, k) if options["left"] else (k, n))), dtype) * power(scale, dtype), device)
    assert_same(fixes.solve_triangular(a, b, **options), torch.linalg.solve_triangular(a, b, **options))


@seeded(50)
@given(RNGS, DTYPES, BATCHES, ORDERS, one_of([1, 3, 1e-30, 0]))
def test_matrix_exp(device, rng, dtype, batch, n, scale):
    a = tensor(conditioned(rng, (*batch, n, n), dtype) * scale, device)
    assert_same(fixes.matrix_exp(a), torch.linalg.matrix_exp(a))


@pytest.mark.parametrize("dtype", ["float64", "float16", "bfloat16"])
@pytest.mark.parametrize("t", [0.04, 1])
def test_matrix_exp_of_one_matrix_is_accurate(dtype, t, device):
    a = torch.tensor([[0, t], [t, 0]], dtype=getattr(torch, dtype), device=device)
    got, t = fixes.matrix_exp(a), a[0, 1].item()
    want = [[math.cosh(t), math.sinh(t)], [math.sinh(t), math.cosh(t)]]
    assert got.dtype == a.dtype
    np.testing.assert_allclose(got.tolist(), want, rtol=8 * torch.finfo(a.dtype).eps)


@pytest.mark.parametrize("device", ["gpu"], indirect=True)
def test_matrix_exp_gives_nan_for_inf_unless_the_matrix_is_a_number(device):
    (a,) = operands("matrix_exp", device)
    want = torch.linalg.matrix_exp(a)
    a[1, 0, 0], want[1] = -math.inf, math.nan
    assert_same(fixes.matrix_exp(a), want)
    assert_same(torch.vmap(fixes.matrix_exp)(a), want)
    assert fixes.matrix_exp(a[1, :1, :1]).item() == 0


@st.composite
def images(draw, rank, dtypes, lengths):
    """On the CPU, in the order of axes in memory that is drawn, and perhaps with gaps."""
    shape = [draw(one_of([3, 1, 0])), draw(one_of([3, 1, 5])), *(draw(lengths) for _ in range(rank))]
    axes = range(rank + 2)
    order = draw(one_of([list(axes), [0, *axes[2:], 1]]) | st.permutations(axes))
    step = draw(one_of([1, 1, 2]))
    stored = [shape[axis] for axis in order]
    x = torch.from_numpy(draw(RNGS).uniform(0, 255, [*stored[:-1], stored[-1] * step])).to(getattr(torch, draw(dtypes)))
    return lambda device: x.to(device, copy=True)[..., ::step].permute(*np.argsort(order).tolist())


FLOATS = ["float32", "float64", "float16", "bfloat16"]


@seeded(250)
@given(st.integers(1, 3), one_of(["nearest", "nearest-exact"]), st.data())
@pytest.mark.parametrize("device", ["gpu"], indirect=True)
def test_interpolate_selects_what_torch_does(device, rank, mode, data):
    x = data.draw(images(rank, one_of([*FLOATS, "uint8"]), one_of([3, 7, 14, 26, 1, *[50, 110] * (rank < 3)])))(device)
    name, values = data.draw(
        one_of([("scale_factor", [1.1, 2.1, 1.3, 1.7, 2, 1.0]), ("size", [1, 22, 23, 46, *[82, 141] * (rank < 3)])])
    )
    options = {name: data.draw(one_of(values) | st.tuples(*[one_of(values)] * rank)), "mode": mode}
    if name == "scale_factor":
        options["recompute_scale_factor"] = data.draw(one_of([None, False, True]))
    got, want = fixes.interpolate(x, **options), functional.interpolate(x, **options)
    assert got.dtype == want.dtype
    assert torch.equal(got, want)
    if want.numel():
        assert_same_layout(got, want)


@pytest.mark.parametrize("shape", [(65536, 2, 2, 40), (1, 2, 2, 70_000)])
def test_interpolate_picks_the_same_pixels_past_the_real_limits(shape):
    row = torch.arange(float(shape[-1]), device=GPU)
    with as_on_a_gpu():
        got = fixes.interpolate(row.expand(shape).contiguous(memory_format=torch.channels_last), scale_factor=1.1)
    assert (got == functional.interpolate(row.expand(1, 1, 2, -1), scale_factor=1.1)).all()
    assert got.is_contiguous(memory_format=torch.channels_last)
    assert parameters(fixes.interpolate) == parameters(functional.interpolate)


def test_interpolate_is_exact_past_float32s_coordinates():
    x = torch.arange(2.0**23 + 8, device=GPU)[None, None]
    assert torch.equal(fixes.interpolate(x, scale_factor=2).view(-1, 2), x.view(-1, 1).expand(-1, 2))


@seeded(40)
@given(st.integers(10, 200), st.integers(2, 40), st.booleans(), st.booleans())
def test_interpolate_on_a_long_axis_follows_the_formula(old, tenths, centred, by_factor):
    new, mode = int(old * (tenths / 10)), "nearest-exact" if centred else "nearest"
    options, ratio = ({"scale_factor": tenths / 10}, (10, tenths)) if by_factor else ({"size": new}, (old, new))
    with as_on_a_gpu(_FLOAT32_AXIS=8):
        got = fixes.interpolate(torch.arange(float(old), device=GPU)[None, None], mode=mode, **options)
    assert got.flatten().tolist() == [(2 * i + centred) * ratio[0] // (2 * ratio[1]) for i in range(new)]


@seeded(100)
@given(st.integers(1, 2), st.data())
@pytest.mark.parametrize("device", ["gpu"], indirect=True)
def test_avg_pool(device, rank, data):
    make = data.draw(images(rank, one_of(FLOATS[:2]), st.integers(3, 8)))
    choices = {"kernel_size": [2, 3, (3,) * rank], "stride": [None, 1, 2, ()], "padding": [1, 0, (1,) * rank]}
    choices |= {"ceil_mode": [False, True], "count_include_pad": [False, True]}
    choices |= {"divisor_override": [None, 5]} if rank == 2 else {}
    options = {name: data.draw(one_of(values)) for name, values in choices.items()}
    (ours, native), x, reference = pair(f"avg_pool{rank}d"), make(device).requires_grad_(), make("cpu").requires_grad_()
    with mock.patch.object(functional, native.__name__, wraps=native) as spy:
        got = ours(x, **options)
    want = native(x, **options)
    assert_same(got, want)
    if want.numel():
        assert_same_layout(got, want)
    if options["padding"] and want.numel():  # The kernel that ran is not the one for channels-last.
        assert native(spy.call_args.args[0], **options).is_contiguous()
    (gradient,) = torch.autograd.grad(got.square().sum(), x)
    assert_same(gradient.cpu(), torch.autograd.grad(native(reference, **options).square().sum(), reference)[0])
