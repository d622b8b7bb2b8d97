"""Runs the reproducer of each gap that was observed on these targets: `python -m tests.witnesses TARGET...`.

Exit 1 is not enough, since a broken script gives that too. A script must end with its gap's own symptom.
"""

import resource
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import psutil

from conformance.case.suite import Catalog
from conformance.registry.load import load_registry
from conformance.repro.script import script
from conformance.results.schema import Attempt
from conformance.run.fleet import Fleet
from conformance.run.machine import usable_cores
from conformance.run.targets import require, start_targets

#: A script holds its arrays on the host, so those with more elements than this run one at a time.
SMALL = 2**26


def ending(done):
    last = (done.stderr if done.returncode else done.stdout).strip().rpartition("\n")[2]
    if done.returncode == 0:
        return "pass", last
    if done.returncode < 0:
        return "crash", f"signal {-done.returncode}"
    if "Timeout (" in done.stderr:
        return "timeout", "no answer in time"
    if last.startswith(("wrong ", "AssertionError: wrong shape", "AssertionError: an input changed")):
        return "wrong", last
    return "error", done.stderr.rpartition("Traceback")[2]


def attempt_of(text):
    started = time.monotonic()
    outcome, message = ending(subprocess.run([sys.executable, "-"], input=text, capture_output=True, text=True))
    return Attempt(outcome=outcome, checks=(), message=message, time=time.monotonic() - started)


def standing(gap, attempt):
    if attempt.outcome == "pass":
        slow = gap.action == "skip" and gap.kind == "limit"
        return "slow" if slow else "not this time" if gap.intermittent else "MISSING"
    if not gap.outcome:
        return "fails"  # A skip gap need not state its symptom, so this one is for the reader to judge.
    # Only an error's text is the framework's own.
    same = gap.describes(attempt) if attempt.outcome == "error" else attempt.outcome in gap.outcome
    return "shown" if same else "OTHER"


def main(*names):
    catalog = Catalog()
    with Fleet(catalog, None) as fleet:
        found = require(start_targets(names, fleet), fleet)
    registry, jobs = load_registry(catalog), {}
    for target, stack in found.items():
        for gap in registry.rules(stack).open:
            if gap.evidence == "observed" and gap.witness and gap.id not in jobs:
                case = catalog.case(gap.witness)
                jobs[gap.id] = (gap, case.facts["elements"] <= SMALL, script(catalog, case, target))

    # Some witnesses ask for more memory than the host has. Under this limit they get an error, and the host lives.
    resource.setrlimit(resource.RLIMIT_DATA, (psutil.virtual_memory().available * 3 // 4,) * 2)

    def try_out(job):
        gap, _, text = job
        attempt = attempt_of(text)
        word = standing(gap, attempt)
        said = " ".join(attempt.message.split())[-120:]
        print(f"{word:13} {attempt.time:5.1f} s  {gap.id}: {attempt.outcome}, {said}", flush=True)
        return word

    with ThreadPoolExecutor(min(usable_cores(), 8)) as threads:
        words = list(threads.map(try_out, [job for job in jobs.values() if job[1]]))
    words += [try_out(job) for job in jobs.values() if not job[1]]
    print(", ".join(f"{words.count(word)} {word}" for word in sorted(set(words))))
    sys.exit(not words or any(word.isupper() for word in words))


if __name__ == "__main__":
    main(*sys.argv[1:] or sys.exit(__doc__))
