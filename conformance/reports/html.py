"""The report: one self-contained page.

The verdict is plain HTML. The rest travels compressed, and the scripts in templates/js draw it.
"""

from __future__ import annotations

import base64
import hashlib
import json
import shlex
from collections import Counter
from typing import Any
from urllib.parse import urlencode

import msgspec

from conformance.dtypes import ALL_DTYPES
from conformance.gate.judgement import Judgement
from conformance.reports.gap_status import by_op
from conformance.reports.packing import compressed, packed
from conformance.reports.page_changes import changes_data
from conformance.reports.page_gaps import gaps_data
from conformance.reports.page_results import column_data, failure_data, group_numbers, new_failures, ops_data
from conformance.reports.remedies import REPRO, registry_options
from conformance.reports.states import NOT_MEASURED, STATES
from conformance.reports.summary import coverage_lost, drawn_values, replaced, unconfirmed
from conformance.reports.templating import TEMPLATES, rendered
from conformance.triage.diff import Diff, between_releases

#: They are joined into one module, in this order.
_SCRIPTS = (
    *("dom", "data", "results", "controls", "grid", "plots", "heat", "search", "gaps", "causes"),
    *("versions", "outlook", "calls", "stackform", "stack"),
    *("summary", "matrix", "cases", "case", "op", "changes", "environments", "router"),
)


def html_page(judgement: Judgement, diff: Diff | None = None) -> str:
    """With `diff`, the page leads with that comparison and not with the gate's verdict."""
    columns = [by_op(column) for column in judgement.columns]
    failures = [] if diff else new_failures(judgement)
    comparisons = diff.comparisons if diff else between_releases(judgement)
    data: dict[str, Any] = {
        "states": {state.name: state._asdict() for state in (*STATES.values(), NOT_MEASURED)},
        "columns": [column_data(column, judgement) for column in judgement.columns],
        "ops": ops_data(columns, judgement),
        "failures": [failure_data(cause, judgement) for cause in failures],
        "changes": changes_data(comparisons, judgement),
        "dtypes": ALL_DTYPES,
        "options": shlex.join(registry_options(judgement.registry)),
        "reproLabel": REPRO,
        "home": "changes" if diff else "summary",
        **gaps_data(judgement),
    }
    groups = group_numbers(failures, judgement)
    blocks = {op: packed([ops.get(op, ()) for ops in columns], groups) for op in sorted(set().union(*columns))}
    script = "\n".join((TEMPLATES / "js" / f"{name}.js").read_text("utf-8") for name in _SCRIPTS)
    # Not msgspec's encoder, which refuses a path that is not UTF-8.
    index = json.dumps(data, separators=(",", ":"), default=msgspec.to_builtins)
    worst = failures[0] if failures else None
    return rendered(
        "report.html",
        judgement=judgement,
        diff=diff,
        verdict=diff or judgement,
        worst=worst,
        worst_data=data["failures"][0] if worst else None,
        totals=sum((Counter(column["counts"]) for column in data["columns"]), Counter[str]()),
        lost=coverage_lost(judgement),
        skipping=sum("skipped" in column["counts"] for column in data["columns"]),
        unconfirmed=unconfirmed(judgement),
        drawn=drawn_values(judgement),
        all_listed=all(column.selection.cases for column in judgement.columns),
        own_calls=replaced(judgement),
        has_changes=bool(comparisons),
        rocm_measured=any(column.environment.platform == "rocm" for column in judgement.columns),
        rocm_gaps=sum("rocm" in gap["platforms"] for gap in data["gaps"]),
        payload={"index": compressed(index.encode()), "ops": blocks},
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        link=lambda view, **parts: f"#{view}?{urlencode(parts)}",
    )
