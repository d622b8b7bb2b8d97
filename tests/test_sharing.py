"""Several workers on one card."""

import ctypes
import subprocess
from types import SimpleNamespace
from unittest import mock

import psutil
import pytest

from conformance.case.selection import select
from conformance.case.target import parse_target
from conformance.run import pool as pools
from conformance.run.order import chunked
from conformance.run.session import Session
from conformance.run.targets import find_targets, start_targets
from conformance.run.worker import Worker
from conformance.worker import cuda_driver
from conformance.worker.messages import Describe, Release, Reply, Retire
from conformance.worker.server import Server
from tests.helpers import DOUBLES, ROOT, results_in, wrapper
from tests.oracle.bench import CATALOG
from tests.warm import warm_python

GIB = 1 << 30


@pytest.fixture
def pool():
    """For a card with 100 GiB free, with no process behind its workers."""
    with mock.patch.object(pools, "WorkerProcess"):
        made = pools.WorkerPool(CATALOG, None, cores=16)
        made.targets["gpu"] = pools._OfTarget(parse_target("torch:gpu", CATALOG.variants), b"", most=6, free=100 * GIB)
        yield made


def test_large_cases_run_side_by_side_only_while_they_fit(pool):
    first, second = (pool.offer("gpu", 40 * GIB, None) for _ in range(2))
    assert first.slot != second.slot
    assert pool.offer("gpu", 40 * GIB, None) is None
    pool.release(first)
    assert pool.offer("gpu", 40 * GIB, None)


def test_a_second_try_for_memory_has_the_card_to_itself(pool):
    cramped, small = (pool.offer("gpu", GIB // 8, None) for _ in range(2))
    pool.release(cramped)
    assert pool.offer("gpu", pools.WHOLE_DEVICE, cramped.slot) is None
    pool.release(small)
    assert pool.offer("gpu", pools.WHOLE_DEVICE, cramped.slot)
    assert pool.offer("gpu", GIB // 8, None) is None


@pytest.mark.parametrize(
    ("free", "cores", "workers"), [(100, 8, 6), (100, 2, 2), (9, 16, 2), (3, 16, 1), (100, 64, 12)]
)
def test_a_card_gets_the_workers_that_its_memory_and_the_cores_allow(pool, free, cores, workers):
    pool.targets["gpu"].most = pools.worker_limit(free * GIB, cores)
    assert len(list(iter(lambda: pool.offer("gpu", 1000, None), None))) == workers


def test_a_spare_worker_starts_no_server_until_it_is_used():
    with pools.WorkerPool(CATALOG, None, cores=16) as pool:
        (target,) = start_targets(["scipy:cpu"], pool)
        pool.start_spares(target, 1)
        find_targets([target], pool)
        pool.targets[target.name].most = 2
        with Worker(pool, target.name, 0, slot=1) as spare, Worker(pool, target.name, 0, slot=0) as first:
            supervisor = psutil.Process(pool._processes[spare.slot][0]._process.pid)
            spare._start()
            first.ask(Retire())
            first.ask(Describe())  # By now a server that had been forked at once would be there.
            assert supervisor.children() == []
            assert spare.ask(Describe())[0].status == "ok"
            assert len(supervisor.children()) == 1


@pytest.mark.parametrize(("tier", "cores"), [("smoke", 1), ("smoke", 16), ("standard", 16)])
def test_chunks_hold_each_targets_cases_once_with_the_ops_in_turn(tier, cores):
    cases = select(CATALOG, tier, [])
    work = {"all": cases, "some": cases[::3]}
    chunks = chunked(work, cores)
    for target, mine in work.items():
        assert sorted(case.id for chunk in chunks for case in chunk.get(target, ())) == sorted(c.id for c in mine)
    assert len(chunks) >= 6 * cores
    assert {chunk["all"][0].op.name for chunk in chunks[: len(CATALOG.ops) + 1]} == set(CATALOG.ops)


STALLS_UNTIL_ANOTHER_WORKER_COMES = """
import os, pathlib, time
from conformance.worker.api import CALLS

def after_meeting(native):
    def call(*operands, **options):
        folder = pathlib.Path(os.environ["MEETING"])
        (folder / str(os.getpid())).touch()
        while len(list(folder.iterdir())) < 2:
            time.sleep(0.01)
        return native(*operands, **options)
    return call

CALLS.update({op: after_meeting(CALLS[op]) for op in ("inv", "det")})
"""


def test_a_run_goes_on_while_a_worker_is_stalled(tmp_path):
    calls, meeting, out = tmp_path / "cases" / "calls", tmp_path / "meeting", tmp_path / "r.jsonl"
    calls.mkdir(parents=True)
    meeting.mkdir()
    (calls / "torch.py").write_text(STALLS_UNTIL_ANOTHER_WORKER_COMES)
    python = wrapper(tmp_path, f'set -- "{DOUBLES / "rocm_on_cpu_torch.py"}" "$@"', MEETING=meeting)
    options = ["--target", "torch:rocm", "--python", python, "--suite", tmp_path, "--jobs", "2", "--out", out]
    cases = ["--where", "id=inv/even/3x3/float32,det/even/3x3/float32"]
    subprocess.run([warm_python(), "-m", "conformance", "run", *options, *cases], cwd=ROOT, check=True)
    assert [result["outcome"] for result in results_in(out).values()] == ["pass", "pass"]
    assert len(list(meeting.iterdir())) == 2


@pytest.mark.parametrize(("cached", "releases"), [(GIB // 8, 0), (17 * GIB, 1)])
def test_a_huge_workspace_is_handed_back_after_a_small_case(cached, releases):
    backend = mock.Mock(**{"cached_bytes.return_value": cached})
    Server(backend).handle(Release(memory=1000), [])
    assert backend.release.call_count == releases


@pytest.mark.parametrize(("status", "expected"), [(0, 5 * GIB), (201, None)])
def test_the_drivers_free_memory_is_used_only_if_it_answers(status, expected):
    def get_info(free, total):
        ctypes.cast(free, ctypes.POINTER(ctypes.c_size_t))[0] = 5 * GIB
        return status

    popped = mock.Mock()
    library = SimpleNamespace(cuCtxPushCurrent_v2=lambda _: 0, cuMemGetInfo_v2=get_info, cuCtxPopCurrent_v2=popped)
    with mock.patch.multiple(cuda_driver, _library=lambda: library, _context=lambda index: ctypes.c_void_p(1)):
        assert cuda_driver.free_bytes(0) == expected
    popped.assert_called_once()


@pytest.mark.parametrize(
    ("target", "timeout", "seconds"),
    [
        ("torch:gpu", None, 60),
        ("jax:gpu", None, 300),
        ("cupy:gpu", None, 300),
        ("torch:gpu+compile", None, 300),
        ("jax:gpu", 5, 5),
    ],
)
def test_a_case_has_time_to_be_compiled_unless_the_user_sets_a_limit(target, timeout, seconds):
    session, worker = Session(CATALOG, None, timeout), mock.Mock(target=target)
    worker.ask.return_value = Reply(), []
    jobs = session.prepare(CATALOG.case("exp/normal/3x33/float32/earlier:values"))
    for _ in range(2):  # The jobs serve every target and every try.
        session.send(jobs, worker)
    assert [round(call.args[0].timeout) for call in worker.ask.call_args_list] == [seconds] * 4
