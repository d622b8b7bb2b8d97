"""The gate's summary and the changes between runs in Markdown, for a CI job's page."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import groupby
from operator import attrgetter

from conformance.gate.judgement import Judgement
from conformance.reports.failure_words import what_came
from conformance.reports.page_results import new_failures
from conformance.reports.remedies import commands
from conformance.reports.summary import (
    HEADINGS,
    UNCONFIRMED,
    coverage_lost,
    drawn_values,
    replaced,
    table_counts,
    unconfirmed,
)
from conformance.triage.diff import Comparison, Diff, between_releases
from conformance.triage.repro.reported import Reported
from conformance.words import counted

_MOST_CAUSES, _MOST_CHANGES = 20, 10


def _code(text: object) -> str:
    """A code span that nothing in `text` can end. Inside one, no link, mention or HTML takes effect."""
    line = " ".join(re.sub(r"[\x00-\x1f\x7f]", " ", str(text)).split())
    fence = "`" * (1 + max(map(len, re.findall("`+", line)), default=0))
    return f"{fence} {line} {fence}"


def markdown_summary(judgement: Judgement) -> str:
    lines = [f"## gpu-conformance: {judgement.headline.lower()}", ""]
    if judgement.known:
        lines += [f"{judgement.known}.", ""]
    notes = [*judgement.problems, *judgement.reasons]
    notes += [*drawn_values(judgement), *coverage_lost(judgement), *replaced(judgement)]
    lines += [f"- {_code(text)}" for text in notes]
    lines += ["", f"| target | environment | {' | '.join(HEADINGS)} |", "|---|---|" + "--:|" * len(HEADINGS)]
    for column in judgement.columns:
        names = [_code(text).replace("|", "\\|") for text in (column.label, column.environment)]
        lines.append(f"| {' | '.join([*names, *(f'{count:,}' for count in table_counts(column))])} |")
    lines += _failure_lines(judgement)
    for comparison in between_releases(judgement):
        lines += _change_lines(comparison, _MOST_CHANGES)
    if found_here := unconfirmed(judgement):
        lines += ["", f"### {UNCONFIRMED}", "", *(f"- {_code(line)}" for line in found_here)]
    return "\n".join(lines) + "\n"


def markdown_diff(diff: Diff, most: int) -> str:
    """`most` is how many groups each list names."""
    names_conditions = diff.comparisons and diff.status == 3
    lines = [f"## gpu-conformance: {'no case was judged in both runs' if names_conditions else diff.headline.lower()}"]
    if diff.pairing.left_out_in_words:
        lines += ["", f"Left out: {_code(diff.pairing.left_out_in_words)}."]
    if diff.pairing.suggestion:
        lines += ["", f"To compare targets of other names, add {_code(diff.pairing.suggestion)}."]
    if diff.where:
        lines += ["", f"Only the cases that meet {_code(' '.join(diff.where))}."]
    for comparison in diff.comparisons:
        lines += _change_lines(comparison, most)
    return "\n".join(lines) + "\n"


def _failure_lines(judgement: Judgement) -> Iterator[str]:
    """Wrong answers and the rest have a list each, so that neither pushes the other out."""
    found = new_failures(judgement)
    if found:
        yield from ["", "### New failures", ""]
    for is_wrong, words in ((True, "silent wrong answers"), (False, "other failures")):
        groups = [cause for cause in found if (cause.smallest.outcome == "wrong") == is_wrong]
        for cause in groups[:_MOST_CAUSES]:
            example = cause.smallest
            subject = " on ".join(filter(None, [cause.column.environment.calls.get(example.op), cause.column.label]))
            yield f"- {_code(subject)}: {len(cause.results):,} {example.verdict}, {_code(cause.summary)}"
            if is_wrong:
                yield f"  - {_code(what_came(cause.results))}"
            yield f"  - all have {_code(' '.join(map(str, cause.scope)))}"
            for label, command in commands(example.id, cause.column, judgement, Reported.of(example)).items():
                yield f"  - {label}: {_code(command)}"
        if rest := groups[_MOST_CAUSES:]:
            yield f"- and {len(rest):,} more groups of {words}, in the HTML report"


def _change_lines(comparison: Comparison, most: int) -> Iterator[str]:
    yield from ["", f"### {_code(comparison.title)}", ""]
    yield from (f"- {_code(line)}" for line in comparison.environment)
    unchanged = "" if comparison.changes else ", and no result changed"
    yield f"- {counted(comparison.common, 'case')} judged in both{unchanged}"
    if comparison.apart:
        yield f"- {comparison.apart:,} left out, which only one of the runs has"
    for kind, some in groupby(comparison.groups(), attrgetter("kind")):
        groups = list(some)
        yield from ["", f"#### {kind.value}: {len(comparison.changes[kind]):,}", ""]
        for group in groups[:most]:
            example = group.changes[0]
            gap = f", gap {_code(group.gap)}" if group.gap else ""
            yield f"- {_code(group.op)}: {len(group.changes):,}{gap}"
            yield f"  - {_code(example.result.id)}: {_code(example.detail)}"
        if rest := groups[most:]:
            yield f"- and {sum(len(group.changes) for group in rest):,} more, of {len({g.op for g in rest}):,} ops"
