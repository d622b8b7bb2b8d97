"""Runs the reproducer of each gap that was observed on these targets, or of those named.

    python -m tests.witnesses [--shrink] TARGET... [GAP_ID]...

The scripts are made from the registry alone, and each must end with its gap's own symptom. One that looks at the
wrong elements is made again after a run. With --shrink it runs none, and prints each witness that could be smaller.
"""

import contextlib
import dataclasses
import itertools
import os
import resource
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil

from conformance.case.catalog import Catalog
from conformance.registry.load import load_registry
from conformance.run.job import jobs_for
from conformance.run.session import open_targets
from conformance.triage.repro.evidence import Evidence, observed
from conformance.triage.repro.numbers import save
from conformance.triage.repro.script import script
from conformance.triage.shrink import Shrinker
from conformance.worker.host import usable_cores


class Memory:
    """Lets scripts run side by side while their arrays fit. One that needs more than there is runs alone."""

    def __init__(self, size):
        self.size, self.free, self.changed = size, size, threading.Condition()

    @contextlib.contextmanager
    def reserved(self, wanted):
        wanted = min(wanted, self.size)
        with self.changed:
            self.changed.wait_for(lambda: self.free >= wanted)
            self.free -= wanted
        try:
            yield
        finally:
            with self.changed:
                self.free += wanted
                self.changed.notify_all()


def script_of(catalog, gap, target):
    """The script, and the memory that it needs."""
    case = catalog.case(gap.witness)
    jobs = jobs_for(case, catalog.reference(case.op))
    return script(catalog, case, target, Evidence.of_any(jobs, gap)), jobs[0].request.memory


def ending(done):
    said = (done.stderr.strip() if done.returncode == 1 else "") or done.stdout.strip()
    if done.returncode != 1:
        return ("pass" if done.returncode == 0 else "cannot run"), said.partition("\n")[2]
    if wrong := done.stderr.partition("wrong: ")[2]:
        return "wrong", wrong
    if "Timeout (" in done.stderr:
        return "timeout", "no answer in time"
    if "Traceback" in done.stderr:
        return "broken", said
    error = done.stdout.strip().partition("\n")[2]
    return ("error", error) if error else ("crash", said)


def standing(gap, outcome):
    """A call that is only slow may end, or fail in another gap's way."""
    if gap.action == "skip" and gap.kind == "limit" and outcome != "broken":
        return "shown" if outcome == "timeout" else "slow"
    if outcome == "pass":
        return "not this time" if gap.intermittent else "MISSING"
    return "shown" if outcome in (gap.outcome or ["timeout"]) else "OTHER"


def chosen_gaps(registry, found, chosen):
    """Each gap once, with the first target on which it is open and was observed."""
    pairs = {}
    for target, stack in found.items():
        for gap in registry.rules(stack).open:
            if gap.evidence_on(stack.platform) == "observed" and gap.witness and (gap.id in chosen or not chosen):
                pairs.setdefault(gap.id, (gap, target))
    if missing := chosen - set(pairs):
        sys.exit(f"not open and observed on these targets: {', '.join(sorted(missing))}")
    return list(pairs.values())


def shrink_all(session, registry, pairs):
    """An oversized witness stands at its limit already, and one that fails only at times cannot be shrunk."""

    for gap, target in pairs:
        case = session.catalog.case(gap.witness)
        if case.is_oversized or gap.action == "skip" or gap.intermittent:
            continue
        rules = registry.rules(session.found[target])
        shrunk = Shrinker(session, target.name, rules, 20, within_gap=True).shrink(case)
        if not shrunk or shrunk.case.id != case.id:
            print(gap.id, case.id, shrunk.case.id if shrunk else "PASSES", flush=True)


def run_script(made):
    with tempfile.TemporaryDirectory() as folder:
        text = made.text(save(made.arrays, made.subject, Path(folder)) if made.arrays else None)
        return ending(subprocess.run([sys.executable, "-"], input=text, capture_output=True, text=True))


def after_a_run(session, gap, target):
    """The script that looks where the case has just failed."""
    catalog, case = session.catalog, session.catalog.case(gap.witness)
    alone = dataclasses.replace(session, found={target: session.found[target]})
    return script(catalog, case, target, observed(alone, jobs_for(case, catalog.reference(case.op)), case, [gap]))


def run_all(session, pairs):
    catalog, found, targets = session.catalog, session.found, {gap.id: target for gap, target in pairs}
    # Some witnesses ask for more memory than the host has. Under this limit they get an error, and the host lives.
    host = psutil.virtual_memory().available * 3 // 4
    jobs = sorted(((gap, *script_of(catalog, gap, target)) for gap, target in pairs), key=lambda job: job[2])
    resource.setrlimit(resource.RLIMIT_DATA, (host, host))
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    memory = Memory(min([host, *(stack.memory * 3 // 4 for stack in found.values() if stack.memory)]))

    one_at_a_time = threading.Lock()

    def try_out(job):
        gap, made, needed = job
        with memory.reserved(needed):
            started = time.monotonic()
            outcome, said = run_script(made)
            if standing(gap, outcome) == "MISSING":
                with one_at_a_time:
                    made = after_a_run(session, gap, targets[gap.id])
                outcome, said = run_script(made)
                said += " (after a run)"
        word, said = standing(gap, outcome), " ".join(said.split())[-120:]
        print(f"{word:13} {time.monotonic() - started:5.1f} s  {gap.id}: {outcome}, {said}", flush=True)
        return word

    # The largest take longest, so they start at once, in a pool where waiting for memory holds up no small script.
    huge = [job for job in jobs if job[2] > memory.size // 16][::-1]
    half = max(usable_cores() // 2, 1)
    with ThreadPoolExecutor(half) as first, ThreadPoolExecutor(half) as second:
        words = list(itertools.chain(first.map(try_out, huge), second.map(try_out, jobs[: len(jobs) - len(huge)])))
    print(", ".join(f"{words.count(word)} {word}" for word in sorted(set(words))))
    sys.exit(not words or any(word.isupper() for word in words))


def main(*arguments):
    catalog, names = Catalog(), [word for word in arguments if ":" in word]
    registry = load_registry(catalog)
    with open_targets(catalog, names) as session:
        pairs = chosen_gaps(registry, session.found, set(arguments) - {*names, "--shrink"})
        return shrink_all(session, registry, pairs) if "--shrink" in arguments else run_all(session, pairs)


if __name__ == "__main__":
    main(*sys.argv[1:] or sys.exit(__doc__))
