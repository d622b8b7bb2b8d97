"""Real frameworks on the CPU, and doubles that report ROCm."""

import importlib
import json
from functools import partial
from types import SimpleNamespace

import pytest

from conformance.registry.load import load_registry
from conformance.results.schema import Environment
from conformance.worker import api
from conformance.worker.failures import classify
from tests.helpers import DOUBLES, conformance, ids, lines_of, run, slow, wrapper
from tests.oracle.bench import CATALOG, attempt_at, cases_of, framework_of, jobs_of

WIDE, TALL = "lstsq/normal/3x8/float32", "lstsq/even/8x3/float32"
REFUSAL = "torch.linalg.lstsq: only overdetermined systems (input.size(-2) >= input.size(-1)) are allowed on CUDA"
GRADIENT = "expm/normal/5x5/float64/derivative:reverse"
NO_KERNEL = "No registered 'MatrixSolve' OpKernel for 'GPU' devices compatible with node"


def smoke(tmp_path, target, *options):
    """How many cases were judged, once the run has proved green and mostly passing."""
    done = run(tmp_path, "--target", target, "--tier", "smoke", *options)
    assert done.returncode == 0, done.text
    judged = [result["verdict"] for result in done.results.values() if result["verdict"] != "skip"]
    assert judged.count("pass") > 0.7 * len(judged)
    return len(judged)


@pytest.mark.parametrize("target", ["torch:cpu", "scipy:cpu", *(slow(name) for name in ("jax:cpu", "tf:cpu"))])
def test_the_smoke_tier_is_green(tmp_path, target):
    assert smoke(tmp_path, target) > 250


@pytest.mark.slow
@pytest.mark.parametrize("target", ["jax:cpu+jit", "tf:cpu+graph", "tf:cpu+xla"])
def test_a_compiled_variant_is_green(tmp_path, target):
    assert smoke(tmp_path, target, "--where", "op=cholesky,solve_triangular,matmul,softmax,pad") > 30


@pytest.mark.parametrize("target", ["jax:cpu", "jax:cpu+jit", "tf:cpu", "tf:cpu+xla", slow("tf:cpu+graph")])
def test_values_and_derivatives_pass_in_a_compiling_framework(tmp_path, target):
    cases = ["cholesky/even/3x3/float64/derivative:reverse", "softmax/normal/2x33x5/bfloat16"]
    cases += ["matmul/normal/3x4x5/complex64/derivative:forward", "sum/normal/65537x4/float32"]
    done = run(tmp_path, "--target", target, *ids(*cases))
    assert [result["outcome"] for result in done.results.values()] == ["pass"] * 4, done.text


def rocm_torch(tmp_path, version, symptom, target="torch:rocm"):
    python = wrapper(tmp_path, PYTHONPATH=DOUBLES / "rocm_torch", DOUBLE_VERSION=version, DOUBLE_SYMPTOM=symptom)
    return run(tmp_path, "--target", target, "--python", python, *ids(WIDE, TALL))


@pytest.mark.parametrize(
    ("version", "symptom", "verdict", "status"),
    [
        ("2.9.1+rocm6.4", REFUSAL, "xfail", 0),
        ("2.10.0+rocm7.0", REFUSAL, "regression", 1),
        ("2.9.1+rocm6.4", "something else", "fail", 1),
        ("2.9.1+rocm6.4", "zeros", "fail", 1),
        ("2.9.1+rocm6.4", "none", "xpass", 0),
        ("2.10.0+rocm7.0", "none", "pass", 0),
    ],
)
def test_underdetermined_lstsq_on_rocm(tmp_path, version, symptom, verdict, status):
    done = rocm_torch(tmp_path, version, symptom)
    assert (done.results[WIDE]["verdict"], done.results[TALL]["verdict"], done.returncode) == (verdict, "pass", status)
    stack = lines_of(done.path)[0]["targets"]["torch:gpu"]
    assert (stack["platform"], stack["architecture"], stack["settings"]["tf32"]) == ("rocm", "gfx942", False)


def test_a_rocm_run_lists_what_it_confirms_and_shows_as_measured(tmp_path):
    done = rocm_torch(tmp_path, "2.9.1+rocm6.4", REFUSAL)
    assert f"torch-rocm-lstsq-underdetermined (reported) excuses 1, such as {WIDE}" in done.stdout
    conformance("report", done.path, "--html", tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert ("ROCm is not measured" in page, "1 result</a> with an error" in page) == (False, True)


def test_a_rocm_run_records_whether_a_radeon_may_use_the_fused_attention_kernels(tmp_path, monkeypatch):
    monkeypatch.setenv("TORCH_ROCM_AOTRITON_ENABLE_EXPERIMENTAL", "1")
    stack = lines_of(rocm_torch(tmp_path, "2.10.0+rocm7.0", "none").path)[0]["targets"]["torch:gpu"]
    assert stack["settings"]["TORCH_ROCM_AOTRITON_ENABLE_EXPERIMENTAL"] == "1"


def test_jaxs_cudnn_attention_is_unsupported_on_rocm(monkeypatch):
    jax = pytest.importorskip("jax")
    for table in ("CALLS", "WIDENING"):
        monkeypatch.setattr(api, table, getattr(api, table).copy())
    attention = importlib.import_module("cases.calls.jax.attention").attention
    q = jax.numpy.ones((1, 1, 8, 8), "bfloat16")
    monkeypatch.setattr(
        jax, "devices", lambda: [SimpleNamespace(client=SimpleNamespace(platform_version="rocm 70200"))]
    )
    options = {"causal": False, "scale": 0, "masked": "none", "dtype": "bfloat16", "derivative": "none"}
    with pytest.raises(api.Unsupported, match="ROCm has no cuDNN"):
        attention(q, q, q, **options, window=0, softcap=0, variants=["cudnn"])


def test_a_rocm_worker_writes_no_core_file_and_jax_takes_the_users_memory_fraction(tmp_path):
    python = wrapper(
        tmp_path, f"echo $HSA_DISABLE_COREDUMP_ON_EXCEPTION > {tmp_path}/seen", XLA_CLIENT_MEM_FRACTION=0.5
    )
    done = run(tmp_path, "--target", "jax:cpu", "--python", python, *ids(TALL))
    assert (done.returncode, (tmp_path / "seen").read_text()) == (0, "1\n")


@pytest.mark.parametrize(
    "message",
    [
        "CUDA error: HIPBLAS_STATUS_ALLOC_FAILED when calling hipblasCreate",
        "cuFFT error: CUFFT_ALLOC_FAILED",
        "INTERNAL: RET_CHECK failure fft_plan != nullptr Failed to create cuFFT batched plan with scratch allocator",
        "rocblas_status_memory_error",
        "HSA_STATUS_ERROR_OUT_OF_RESOURCES",
        "std::bad_alloc",
        "Dst tensor is not initialized.",
    ],
)
def test_every_library_s_words_for_running_out_of_memory(message):
    assert classify(RuntimeError(message), 1 << 33).status == "out-of-memory"


@pytest.mark.parametrize(
    ("target", "words"),
    [
        ("torch:cuda", "cuda was asked for, but this is rocm"),
        ("torch:gpu+magma", "without MAGMA"),
        ("torch:gpu:2", "index 2"),
    ],
)
def test_a_target_asserts_what_it_names(tmp_path, target, words):
    done = rocm_torch(tmp_path, "2.10.0", "none", target)
    assert (done.returncode, words in done.stderr) == (3, True)


def logical_gpu(tmp_path, symptoms, cases, target="tf:gpu", **environment):
    script = DOUBLES / "logical_gpu_tf.py"
    environment.update(CUDA_VISIBLE_DEVICES="", DOUBLE_SYMPTOM=json.dumps(symptoms))
    python = wrapper(tmp_path, f'set -- "{script}" "$@"', **environment)
    return run(tmp_path, "--target", target, "--python", python, *ids(*cases))


@pytest.mark.parametrize(("version", "verdict"), [("2.5.0", "xfail"), slow("2.7.0", "regression")])
def test_the_gradient_of_expm_on_rocm(tmp_path, version, verdict):
    other = "expm/normal/4x4/float64/derivative:reverse"
    done = logical_gpu(
        tmp_path, {5: NO_KERNEL, 4: "something else"}, [GRADIENT, other], "tf:rocm", DOUBLE_VERSION=version
    )
    assert (done.results[GRADIENT]["verdict"], done.results[other]["verdict"]) == (verdict, "fail")


def test_tensorflow_placement_is_strict_and_a_fallback_is_seen(tmp_path):
    cases = [f"solve/even/{n}x{n}/float32" for n in (2, 3, 4)]
    done = logical_gpu(tmp_path, {3: "/CPU:0", 4: "/GPU:0"}, cases)
    assert [done.results[case]["outcome"] for case in cases] == ["pass", "fallback", "error"]
    assert done.results[cases[1]]["message"] == "x is on CPU:0"
    assert lines_of(done.path)[0]["targets"]["tensorflow:gpu"]["settings"]["soft_placement"] is False


ROCM_WORKAROUNDS = {
    gap.workaround: gap for gap in load_registry(CATALOG).gaps if gap.platform == ["rocm"] and gap.workaround
}
#: Faults of the framework's derivatives, which those workarounds have too.
INHERITED = {"tensorflow-expm-forward-twice", "torch-lstsq-derivative-ignores-cutoff"}


@pytest.mark.slow
@pytest.mark.parametrize("gap", ROCM_WORKAROUNDS.values(), ids=ROCM_WORKAROUNDS)
def test_a_workaround_for_rocm_passes_every_case_of_its_ops(tmp_path, gap):
    script = DOUBLES / {"torch": "rocm_on_cpu_torch.py", "tensorflow": "logical_gpu_tf.py"}[gap.framework]
    old_build = {"DOUBLE_VERSION": "2.5.0", "DOUBLE_SYMPTOM": json.dumps({"any": NO_KERNEL})}
    python = wrapper(tmp_path, f'set -- "{script}" "$@"', CUDA_VISIBLE_DEVICES="", **old_build)
    native = run(tmp_path, "--target", f"{gap.framework}:rocm", "--python", python, *ids(gap.witness))
    assert native.results[gap.witness]["gap"] == gap.id
    fixed = run(tmp_path, "--target", f"{gap.framework}:rocm+fixes", "--python", python, "--where", gap.where[0])
    own = [one for one in fixed.results.values() if one["verdict"] != "xfail" or one["gap"] not in INHERITED]
    assert {result["outcome"] for result in own} - {"unsupported", "unjudged"} == {"pass"}, fixed.text


def test_a_workaround_for_rocm_passes_its_witness(tmp_path):
    gap = ROCM_WORKAROUNDS["conformance.fixes.torch.lstsq"]
    python = wrapper(tmp_path, f'set -- "{DOUBLES / "rocm_on_cpu_torch.py"}" "$@"')
    done = run(
        tmp_path, "--target", "torch:rocm", "--target", "torch:rocm+fixes", "--python", python, *ids(gap.witness)
    )
    found = {line["target"]: (line["outcome"], line.get("gap")) for line in lines_of(done.path)[1:-1]}
    assert found == {"torch:gpu": ("error", gap.id), "torch:gpu+fixes": ("pass", None)}


def test_all_stands_for_every_card(tmp_path):
    done = rocm_torch(tmp_path, "2.10.0", "none", "torch:gpu:all")
    assert (done.returncode, lines_of(done.path)[0]["planned"]) == (0, {"torch:gpu:0": 2, "torch:gpu:1": 2})


@pytest.mark.slow
def test_tensorflows_kernels_match_the_calls_and_the_registry():
    import tensorflow as tf

    backend, calls = framework_of("tensorflow")
    if not tf.test.is_built_with_cuda():
        pytest.skip("needs the CUDA wheel")
    assert {op for op in calls if CATALOG.ops[op].group == "linalg"} <= set(api.KERNELS) <= set(calls)
    stack = Environment("tensorflow", "cuda", "", {"tensorflow": tf.__version__})
    gaps = [
        gap for gap in load_registry(CATALOG).rules(stack).open if gap.evidence == "inspected" and "-gpu-no-" in gap.id
    ]
    for op, kernels in api.KERNELS.items():
        cases = [case for case in cases_of(op) if case["derivative"] == "none" and case.facts["ndim"] in (3, 4)]
        first = next(
            case for case in cases if case.facts["elements"] > 20 and (case.op.matrices or case.facts["ndim"] == 4)
        )
        (job,) = jobs_of(first)
        function = partial(calls[op], **api.keywords_for(calls[op], {**job.request.options, "variants": ()}))
        graph = tf.function(function, autograph=False).get_concrete_function(*map(tf.constant, job.arrays)).graph
        assert all(f'op: "{kernel}' in str(graph.as_graph_def()) for kernel in kernels), op
        # For a long batch, TensorFlow may choose another kernel than those that the call lists.
        ordinary = [case for case in cases if op != "norm" and case.op.matrices and not case.facts["oversized"]]
        for case in {case.dtype: case for case in ordinary}.values():
            if attempt_at(case, None, "tensorflow").outcome != "unsupported":
                missing = any(case.dtype not in backend.gpu_dtypes(kernel) for kernel in kernels)
                assert missing == any(gap.covers(case.id, op, case.facts) for gap in gaps), case.id


@pytest.mark.slow
def test_doctor_lists_tensorflows_kernels_without_a_gpu():
    rows = [line.split() for line in conformance("doctor", "--target", "tf:cpu").stdout.splitlines()]
    assert ["eig", "no", "no", "no", "no", "Eig"] in rows
