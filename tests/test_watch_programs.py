"""Real frameworks under `watch`: they behave as they do unwatched, and their calls become the right cases."""

import subprocess
import sys

import pytest

from conformance.case.catalog import Catalog
from conformance.case.listed import read_cases
from tests.forked import forked
from tests.helpers import conformance, run

TORCH = """
import copy, pickle, threading, warnings
import torch
from torch import nn
from torch.nn import functional as F

torch.manual_seed(0)
torch.linalg.lstsq(torch.rand(1, 4, 9), torch.rand(2, 4, 5))  # underdetermined
image = torch.randn(2, 3, 8, 8).to(memory_format=torch.channels_last)
conv = nn.Conv2d(3, 4, 3, stride=2, padding=1, bias=False)
conv(image).sum().backward()
with torch.no_grad():
    nn.Conv2d(3, 5, 1)(image.contiguous())
with torch.autocast("cpu"):
    F.linear(torch.randn(3, 4), torch.randn(6, 4))
    torch.prod(torch.ones(3, 2).bfloat16(), 0)
    torch.ones(7).bfloat16() + torch.ones(7)
wide = torch.full((4, 40), 0.123456)
wide[:, 1:34].softmax(1), 1 - wide, wide @ wide.T, wide.half(), wide.cpu().float()[0], torch.fmod(wide, 0.5)
wide.clamp(min=1e-12), wide.bfloat16() * torch.tensor(2.0), wide.long() * 0.5, wide.requires_grad_().int()
wide = wide.detach()
F.scaled_dot_product_attention(*[torch.randn(1, 2, 3, 8)] * 3, dropout_p=0.5)
for step in range(30):
    wide[step % 4] * ((33 + step) / 128)

class Twice(torch.autograd.Function):
    forward = staticmethod(lambda context, x: x.clone())
    backward = staticmethod(lambda context, dy: dy.erfc())

Twice.apply(torch.ones(5, requires_grad=True)).backward(torch.ones(5))
thread = threading.Thread(target=lambda: torch.ones(11).cosh())
thread.start(), thread.join()
with torch.device("meta"):
    torch.ones(13).sinh()

encoder = nn.TransformerEncoder(nn.TransformerEncoderLayer(8, 2, 16, 0.0, batch_first=True), 1)
tokens, padding = torch.randn(1, 3, 8), torch.tensor([[False, False, True]])
encoder(tokens)
with torch.no_grad():
    print(encoder.eval()(tokens, src_key_padding_mask=padding).tolist())
print(torch.jit.script(encoder.layers[0].self_attn)(tokens, tokens, tokens)[0].sum().item())
print(pickle.loads(pickle.dumps(torch.exp)) is torch.exp, copy.deepcopy(conv).weight.grad is None, wide == None)
print(torch.vmap(torch.func.grad(torch.sin))(torch.ones(2)), torch.fx.symbolic_trace(nn.Linear(1, 1)).code)
torch.ones(1).std()
F.softmax(wide)
wide @ wide
"""
COMPILED = """
import contextlib, torch
from torch.overrides import has_torch_function
torch.manual_seed(0)
layer, x = torch.nn.TransformerEncoderLayer(8, 2, 16, 0.0, batch_first=True), torch.randn(1, 3, 8)
def backend(graph, inputs):
    print([node.name for node in graph.graph.nodes])
    return graph
def compiled(function):
    for _ in range(2):
        print(torch.compile(function, backend=backend, fullgraph=True)(x).tolist())
compiled(layer)
compiled(layer.eval())
compiled(lambda x: x.unflatten(-1, (2, 4)) + has_torch_function((x,)))
with torch.no_grad(), torch.device("cpu"):
    compiled(layer)
    torch.ones(5).tan()
with torch.no_grad():
    for strict in (False, True):
        exported = torch.export.export(layer, (x,), strict=strict)
        print([node.name for node in exported.graph.nodes], exported.module()(x).tolist())
    print(torch.jit.script(layer)(x).tolist(), torch.jit.trace(layer, x).inlined_graph.findAllNodes("aten::linear"))
try:
    torch.compile(lambda x: x @ x, backend=backend)(x)
except RuntimeError:
    torch.ones(3).tan()
layer.compile(backend=backend, fullgraph=True)
with contextlib.suppress(RuntimeError):  # Some releases find nothing to compile, and raise.
    layer(x)
torch.ones(7).tan()
"""
JAX = """
import jax, jax.numpy as jnp
from jax.scipy import linalg

a = jnp.eye(3)
print(jax.grad(jax.jit(lambda a: jnp.tanh(a @ a).sum()))(a), jax.jit(jnp.linalg.inv)(a), linalg.expm(a))
print(jnp.add.reduce(a), jnp.sum.__name__, a[0], jax.nn.softmax(a))
print(a.at[jnp.array([0, 0])].add(jnp.ones((2, 3))), jax.random.normal(jax.random.key(0), [2]))
"""
TENSORFLOW = """
import tensorflow as tf

w = tf.Variable(tf.ones([3, 2]))

@tf.function
def step(x):
    with tf.GradientTape() as tape:
        y = tf.nn.relu(x @ w)
    return tape.gradient(y, w)

print(step(tf.ones([4, 3])), tf.linalg.det(tf.eye(3)), tf.matmul is tf.linalg.matmul)
print(tf.nn.max_pool(tf.ones([1, 4, 6, 2]), 2, 2, "VALID").shape)
"""


def watched(folder, source):
    """The two runs go side by side, since each waits long for its imports."""
    (folder / "program.py").write_text(source)
    command = [sys.executable, "program.py"]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as plain:
        done = forked(["watch", "--", *command], folder)
        done.plain = subprocess.CompletedProcess(command, None, *plain.communicate())
    done.plain.returncode, done.path = plain.returncode, folder / "calls.txt"
    done.calls = {one.case.id: one.comment for one in read_cases(done.path, Catalog())}
    return done


@pytest.fixture(scope="module")
def torch_run(tmp_path_factory):
    return watched(tmp_path_factory.mktemp("torch"), TORCH)


def line_of(text):
    return next(number for number, line in enumerate(TORCH.splitlines(), 1) if text in line)


def test_results_warnings_traceback_and_status_are_the_programs_own(torch_run):
    plain = torch_run.plain
    assert "degrees of freedom" in plain.stderr and "cannot be multiplied" in plain.stderr
    assert (torch_run.returncode, torch_run.stdout) == (1, plain.stdout)
    own = torch_run.stderr.partition("conformance: ")[0]
    assert own == plain.stderr or sys.version_info < (3, 11)
    assert "cannot record" not in torch_run.stderr


@pytest.mark.parametrize(
    ("case", "text"),
    [
        (
            "conv/normal/2x3x8x8/float32/bias:false/derivative:reverse/filters:4/layout:channels-last/pad:1/stride:2/w.layout:contiguous",
            "conv(image)",
        ),
        ("conv/normal/2x3x8x8/float32/filters:5/kernel:1", "nn.Conv2d(3, 5, 1)"),
        ("linear/normal/3x4/bfloat16/bias:false/columns:6", "F.linear"),
        ("prod/normal/3x2/float32/axis:0/keepdims:false", "torch.prod"),
        ("add/normal/7/bfloat16/b.dtype:float32", "ones(7)"),
        ("softmax/normal/4x33/float32/x.offset:1/x.strides:40x1", "1:34"),
        ("subtract/normal/4x40/float32/a.value:1", "1:34"),
        ("matmul/normal/4x40/float32/b.layout:transposed/rhs:4", "1:34"),
        ("cast/normal/4x40/float32", "1:34"),
        ("erfc/normal/5/float32", "erfc"),
        ("cosh/normal/11/float32", "cosh"),
        ("linear/normal/3x1x8/float32/columns:24/derivative:reverse", "encoder(tokens)"),
    ],
)
def test_a_torch_call_becomes_its_case(torch_run, case, text):
    assert torch_run.calls[case] == f"1 call from program.py:{line_of(text)}"


def test_what_has_no_case_is_said_and_what_computes_nothing_is_not(torch_run):
    text, calls = torch_run.path.read_text(), torch_run.calls
    assert f"#   torch.fmod (no op): 1 distinct, 1 call from program.py:{line_of('fmod')}\n" in text
    assert calls["attention/normal/1x2x3x8/float32"].startswith("1 call (but for dropout) from")
    assert "conv/normal/2x3x8x8/float32/derivative:reverse/filters:5/kernel:1" not in calls
    assert not any(word in text for word in ("sinh", "0.123", "getitem", "cpu", "clone"))


def test_a_number_that_changes_with_every_step_makes_few_cases(torch_run):
    counts = [
        int(comment.split()[0]) for case, comment in torch_run.calls.items() if case.startswith("multiply/normal/40/")
    ]
    assert (len(counts), sum(counts)) == (1, 30)


def test_the_calls_lead_to_the_gap_and_the_line(torch_run):
    said = conformance("gaps", "for", "torch=2.9", "rocm=6.4", "--cases", torch_run.path).stdout
    certain = said.partition("== Depends on the data")[0].partition("torch-rocm-lstsq-underdetermined")[2]
    assert "conformance.fixes.torch.lstsq" in certain and f"program.py:{line_of('underdetermined')}" in certain


def test_the_cases_run(torch_run, tmp_path):
    done = run(tmp_path, "--target", "torch:cpu", "--cases", torch_run.path)
    assert {case: result["outcome"] for case, result in done.results.items()} == dict.fromkeys(torch_run.calls, "pass")


def with_gradients(*cases):
    return {one for case in map(Catalog().case, cases) for one in (case.id, case.but(derivative="reverse").id)}


@pytest.mark.parametrize(
    ("source", "plain", "differentiated"),
    [
        pytest.param(
            JAX,
            "expm/normal/3x3/float32 inv/normal/3x3/float32 softmax/normal/3x3/float32/axis:-1 "
            "scatter_add/normal/3x3/float32/count:2/index.dtype:int32/per:slices",
            "matmul/normal/3x3/float32/rhs:3 tanh/normal/3x3/float32 sum/normal/3x3/float32/axis:0x1/keepdims:false",
            id="jax",
        ),
        pytest.param(
            TENSORFLOW,
            "det/normal/3x3/float32 max_pool/normal/1x2x4x6/float32/kernel:2",
            "matmul/normal/4x3/float32 relu/normal/4x2/float32",
            id="tensorflow",
            marks=pytest.mark.slow,
        ),
    ],
)
def test_other_frameworks(tmp_path, source, plain, differentiated):
    done = watched(tmp_path, source)
    assert (done.returncode, done.stdout) == (0, done.plain.stdout)
    assert done.calls.keys() == {*plain.split(), *with_gradients(*differentiated.split())}
    assert all(comment.startswith("1 call from program.py:") for comment in done.calls.values())


@pytest.mark.slow
def test_compiling_is_not_disturbed(tmp_path):
    done = watched(tmp_path, COMPILED)
    assert (done.returncode, done.stdout) == (0, done.plain.stdout)
    assert {f"tan/normal/{length}/float32" for length in (3, 5, 7)} <= done.calls.keys()
