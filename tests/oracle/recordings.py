"""The built-in registry and the workarounds, held against the recorded runs in reports/."""

import tempfile
from collections import Counter
from pathlib import Path

from conformance.cli.judging import judge_files
from conformance.registry.witnesses import select_with_witnesses
from conformance.results.schema import JUDGED
from tests.helpers import ROOT, conformance

REPORTS = ROOT / "reports"
#: A new wrong answer where such a pass is today could be excused. A gap with only an explanation does not count,
#: since it excuses only what its weaker model gives.
MOST_PASSES_IN_SCOPE = {"linalg and images": 99, "the other families": 406}


def files_of(stack):
    """A stack's recording is one file, or a folder with a file for each family."""
    return sorted({*REPORTS.glob(f"{stack}.jsonl.gz"), *REPORTS.glob(f"{stack}/*.jsonl.gz")})


def complaints():
    files = files_of("*")
    judgement = judge_files(files, None, None, False, strict=True)
    if judgement.status != 0:
        yield f"the recordings gate with status {judgement.status} under --strict"
    if judge_files(files, None, None, True).status != 1:
        yield "the recordings are not red without the registry"
    if (linted := conformance("gaps", "lint", *files)).returncode:
        yield linted.text
    yield from _workarounds_pass_their_scopes(judgement)
    yield from _workarounds_break_nothing(judgement)
    yield from _proposals_turn_a_run_green("cpu")
    plain = [c for c in judgement.columns if "H200" in c.environment.device and not c.environment.variants]
    counts = Counter(passes_in_scope(judgement.registry, plain))
    for part, most in MOST_PASSES_IN_SCOPE.items():
        text = f"in {part}, {counts[part]} passes of the H200's `standard` are in the scope of an open wrong-answer gap"
        print(f"recordings: {text}")
        if counts[part] > most:
            yield f"{text}, and at most {most} may"


def passes_in_scope(registry, columns):
    """For each, its key in `MOST_PASSES_IN_SCOPE`."""
    first, second = MOST_PASSES_IN_SCOPE
    standard = {case.id for case in select_with_witnesses(registry.catalog, "standard", [])}
    for column in columns:
        wrong = (gap for gap in registry.rules(column.environment).open if "wrong" in gap.outcome)
        gaps = [gap for gap in wrong if not gap.needs_no_scope]
        for r in column.results:
            if r.outcome == "pass" and r.id in standard and any(gap.covers(r.id, r.op, r.params) for gap in gaps):
                yield first if registry.catalog.ops[r.op].group in ("linalg", "images") else second


def _workarounds_pass_their_scopes(judgement):
    """What is left may be another gap's lost digits, which has a bound."""
    of_rounding = {gap.id for gap in judgement.registry.gaps if gap.within or gap.off_by or gap.explanation}
    fixed = [column for column in judgement.columns if "fixes" in column.environment.variants]
    for gap in judgement.registry.gaps:
        if gap.workaround and gap.evidence_on() == "observed":
            results = [r for column in fixed if gap.is_about(column.environment) for r in column.results]
            covered = (r for r in results if r.outcome in JUDGED and gap.covers(r.id, r.op, r.params))
            outcomes = {r.outcome for r in covered if not (r.verdict == "xfail" and r.gap in of_rounding)}
            if not outcomes:
                yield f"no recording has a case in the scope of {gap.id} under +fixes"
            elif outcomes != {"pass"}:
                yield f"in the scope of {gap.id}, its workaround has the outcomes {sorted(outcomes)}"


def _workarounds_break_nothing(judgement):
    fixed = [column for column in judgement.columns if column.target.endswith("+fixes")]
    if (count := len({column.target for column in fixed})) != 6:
        yield f"{count} targets are recorded with +fixes, not 6"
    for column in fixed:
        native = [r for c in judgement.columns if f"{c.target}+fixes" == column.target for r in c.results]
        passing = {result.id for result in native if result.outcome == "pass"}
        if not passing:
            yield f"{column.target} has no recording without +fixes to compare with"
        yield from (f"{column.target} breaks {r.id}" for r in column.results if r.id in passing and r.outcome != "pass")


def _proposals_turn_a_run_green(stack):
    with tempfile.TemporaryDirectory() as folder:
        drafts, arguments = Path(folder, "gaps.toml"), [*files_of(stack), "--no-builtin-registry"]
        conformance("gaps", "propose", *arguments, "--reason", "first run", "--out", drafts)
        if conformance("gate", *arguments, "--strict", "--registry", drafts).returncode:
            yield f"what `gaps propose` drafts does not turn the recording of {stack} green"
