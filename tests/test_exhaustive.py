"""`--exhaustive`: every float32 number through a function."""

import subprocess

import numpy as np
import pytest

from conformance.inputs.build import problem_of
from conformance.inputs.exhaustive import PART_SIZE, every_float32, part_of, parts_of
from conformance.inputs.sweeps import BANDS, band_limits
from tests.helpers import conformance, run, write_files
from tests.oracle.bench import CATALOG
from tests.warm import warm_python

WRONG_ONCE = """
import numpy as np

def tanh(x):
    return np.where(x == np.float32(-0.0009775161743164062), 0, np.tanh(x))
"""


def test_the_parts_hold_every_bit_pattern():
    """Each part is one or two unbroken runs of sizes, with both signs, and the runs join up."""
    cases, runs = list(every_float32(CATALOG.op("exp"))), []
    for band in BANDS:
        count = parts_of(band, PART_SIZE)
        assert [case["part"] for case in cases if case.kind == band] == list(range(1, count + 1))
        first, second, last = (part_of(band, part, PART_SIZE).view(np.uint32) for part in (1, 2, count))
        both = np.concatenate([first, second])
        assert (np.diff(both[::2]) == 1).all()
        assert (both[1::2] == both[::2] + 2**31).all()
        assert last[0] == (int(first[0]) + (count - 1) * PART_SIZE // 2) % 2**31
        runs.append((int(first[0]), int(first[0]) + (count - 1) * PART_SIZE // 2 + len(set(last[::2]) - set(both))))
        if band != "special":
            low, high = band_limits(band, "float32")
            sizes = abs(np.concatenate([first, last]).view(np.float32))
            assert low <= sizes.min() <= sizes.max() < high
    starts, ends = zip(*sorted(runs), strict=True)
    assert (*starts, 2**31 + 1) == (1, *ends)  # The pattern after the last is that of zero.


def test_a_signalling_nan_is_sent_as_it_is():
    case = CATALOG.case("exp/special/4/float32/part:1")
    x = problem_of(case, CATALOG.reference(case.op)).operands["x"]
    assert x.view(np.uint32).tolist() == [0x7F800000, 0xFF800000, 0x7F800001, 0xFF800001]


def test_one_wrong_value_is_found_named_and_reproduced(tmp_path):
    write_files(tmp_path, {"mine.py": WRONG_ONCE})
    own = ["--target", "scipy:cpu", "--use", "tanh=mine:tanh"]
    done = run(tmp_path, *own, "--exhaustive", "tanh", "--where", "part<=2", cwd=tmp_path)
    failing = [name for name, result in done.results.items() if result["outcome"] != "pass"]
    assert (done.returncode, len(done.results), failing) == (1, 10, [f"tanh/middle/{PART_SIZE}/float32/part:1"])
    assert "where x = -0.0009775162; 1 failing" in done.text
    script = conformance("repro", *failing, *own, cwd=tmp_path).stdout
    write_files(tmp_path, {"bug.py": script})
    assert subprocess.run([warm_python(), "bug.py"], cwd=tmp_path).returncode == 1
    assert len(script) < 3000


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--exhaustive", "add"], "of one operand"),
        (["--exhaustive", "expp"], "exp"),
        (["--exhaustive", "exp", "--cases", "README.md"], "give one of them"),
        (["--where", "id=exp/middle/8/float64/part:1"], "a sweep of float32"),
        (["--where", "id=exp/middle/262144/float32/part:961"], "a part from 1 to 960"),
    ],
)
def test_what_cannot_be_swept_is_refused(tmp_path, options, message):
    done = run(tmp_path, "--target", "scipy:cpu", *options)
    assert done.returncode == 2
    assert message in done.text
