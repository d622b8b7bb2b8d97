"""Upstream bugs on real releases, before and after their fixes: `make fixed-versions`.

Each old release gets a virtual environment under build/; the release after is the one installed beside the suite.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from tests.helpers import ROOT, ids, make_environment, run

#: Requirements, the Python that they need, and each target's witnesses.
OLD = {
    "jax-0.4.13": (
        ["jax==0.4.13", "jaxlib==0.4.13", "numpy<2", "scipy<1.12"],
        "3.9",
        {"jax:cpu": "lstsq/zero/2x1/float32/cutoff:default"},
    ),
    "tensorflow-2.21": (
        ["tensorflow==2.21.*"],
        "{}.{}".format(*sys.version_info),
        {
            "tf:cpu": "det/integer-rank-one/2x2/float64/derivative:reverse",
            "tf:cpu+xla": "eigvalsh/huge/2x2/float32",
        },
    ),
}


def main():
    wrong = 0
    for name, (requirements, version, witnesses) in OLD.items():
        python = ROOT / "build" / name / "bin" / "python"
        if not python.exists() and not make_environment(python.parents[1], version):
            sys.exit(f"{name} needs python{version}")
        subprocess.run([python, "-m", "pip", "install", "--quiet", *requirements], check=True)
        for target, case in witnesses.items():
            with tempfile.TemporaryDirectory() as folder:
                runs = [
                    run(Path(folder), "--target", target, *ids(case), "--python", exe)
                    for exe in (python, sys.executable)
                ]
            verdicts = [done.results[case]["verdict"] for done in runs]
            stacks = [done.stderr.split("; ")[1].split(" on ")[0] for done in runs]
            print(f"{target} {case}: {verdicts[0]} on {stacks[0]}, {verdicts[1]} on {stacks[1]}")
            wrong += verdicts != ["xfail", "pass"]
    sys.exit(wrong > 0)


if __name__ == "__main__":
    main()
