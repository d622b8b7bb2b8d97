"""Tests marked `slow` run only when `-m` asks for them, as `make oracle` does."""

import contextlib
import gc
import os
import sys

import pytest

from tests import warm


def pytest_configure(config):
    # Each core has a test of its own, so a thread that spins while it waits only holds another test up.
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Importing a framework, and tracing in one, makes millions of objects and little garbage.
    gc.set_threshold(100_000)
    if warm.warm_python() == sys.executable:  # Otherwise the pytest that started this one has the servers.
        stack = contextlib.ExitStack()
        config.add_cleanup(stack.close)
        stack.enter_context(warm.servers())


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    os.environ["CONFORMANCE_CACHE"] = str(tmp_path_factory.mktemp("kernels"))


@pytest.fixture(scope="session", autouse=True)
def _jax_compiles_once(pytestconfig):
    """For the tests that call JAX in this process. It keeps each program by its text, its options and its release."""
    if (jax := sys.modules.get("jax")) and hasattr(pytestconfig, "cache"):
        jax.config.update("jax_compilation_cache_dir", str(pytestconfig.cache.mkdir("jax")))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)


def pytest_collection_modifyitems(config, items):
    gc.freeze()
    slow = [item for item in items if item.get_closest_marker("slow")]
    if slow and not config.option.markexpr:
        config.hook.pytest_deselected(items=slow)
        items[:] = [item for item in items if item not in slow]
