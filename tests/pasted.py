"""Runs the workarounds and the scripts that a report prints for these targets, as it prints them.

    python -m tests.pasted PAGE TARGET...

A workaround must pass the case that it names. A script must show the failure that the run saw.
"""

import base64
import contextlib
import gzip
import json
import os
import re
import subprocess
import sys
import tempfile
import textwrap
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from conformance.case.catalog import Catalog
from conformance.run.session import open_targets
from tests.witnesses import ending

MOST_BYTES = 12 << 30


def data_of(page):
    payload = re.search(r'<script type="application/json" id="data">(.*?)</script>', Path(page).read_text(), re.S)[1]
    return json.loads(gzip.decompress(base64.b64decode(json.loads(payload)["index"])))


def operands_and_case(workaround):
    return re.search(r"^# On the device, with the inputs \((.*)\) of (\S+):$", workaround, re.M).groups()


def attempts(workarounds, target, catalog):
    """Each text becomes the body of a function in the current folder, which is judged as a user's own."""
    for number, text in enumerate(workarounds):
        body = textwrap.indent(f"{text}\nreturn result\n", "    ")
        Path(f"pasted_{number}.py").write_text(f"def call({operands_and_case(text)[0]}):\n{body}")
    with open_targets(catalog, [target], max_memory=MOST_BYTES) as session:
        for number, text in enumerate(workarounds):
            jobs = session.prepare(catalog.case(operands_and_case(text)[1]))
            for job in jobs if isinstance(jobs, list) else ():
                job.request.use = f"pasted_{number}:call"
            yield session.attempt(jobs, target)


def is_right(workaround, attempt):
    """A matrix with Inf has no exponential, so there it is enough that the call ends."""
    has_no_answer = operands_and_case(workaround)[1].startswith("expm/inf/")
    return attempt.outcome == "pass" or (has_no_answer and attempt.outcome == "unjudged")


def workarounds_fail(data, target):
    gaps = [gap for gap in data["gaps"] if gap["workaround"] and gap["framework"] == target.partition(":")[0]]
    found = attempts([gap["workaround"] for gap in gaps], target, Catalog())
    for gap, attempt in zip(gaps, found, strict=True):
        print(f"workaround of {gap['id']}: {attempt.outcome} {attempt.message}", flush=True)
        yield attempt.outcome != "skipped" and not is_right(gap["workaround"], attempt)


def script_fails(cause):
    done = subprocess.run([sys.executable, "-"], input=cause["examples"][0]["script"], capture_output=True, text=True)
    outcome, said = ending(done)
    said = said or f"status {done.returncode} {done.stdout} {done.stderr}"
    print(f"script of {cause['id']}: {outcome} {' '.join(said.split())[:200]}", flush=True)
    return outcome in ("pass", "cannot run", "broken")


def main(page, *targets):
    data = data_of(page)
    scripted = [cause for cause in data["causes"] if any(one.get("script") for one in cause["examples"])]
    plain_targets = [column["target"].partition("+")[0] for column in data["columns"]]
    own = [cause for cause in scripted if plain_targets[cause["examples"][0]["column"]] in targets]
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
        stack.callback(os.chdir, Path.cwd())
        os.chdir(folder)
        scripts = stack.enter_context(ThreadPoolExecutor(1)).map(script_fails, own)
        failed = [*(one for target in targets for one in workarounds_fail(data, target)), *scripts]
    print(f"{sum(failed)} of {len(failed)} failed")
    sys.exit(not failed or any(failed))


if __name__ == "__main__":
    main(*sys.argv[1:] or sys.exit(__doc__))
