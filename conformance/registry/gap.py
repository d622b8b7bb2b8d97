"""One registry entry, and what it matches. docs/registry.md describes the fields."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Literal, get_args

from msgspec import Struct

from conformance.case.conditions import Condition, admit_op, all_hold
from conformance.case.params import Value
from conformance.case.target import PLATFORMS
from conformance.checks.failures import VALUES, Symptom, with_stray_zeros_as_numbers
from conformance.registry.cards import names_card
from conformance.registry.versions import parse_range, parse_version
from conformance.results.schema import Attempt, Environment, Failure

#: Strongest first.
Evidence = Literal["observed", "inspected", "reported", "inferred"]
EVIDENCE: tuple[Evidence, ...] = get_args(Evidence)
#: Worst first.
RANKS: Mapping[str, str] = {
    "silent": "Silent wrong answers on ordinary input",
    "special": "Silent faults on special input, or of little harm",
    "oversized": "Wrong answers on very large arrays",
    "precision": "Silent loss of precision",
    "crash": "Crashes and hangs",
    "error": "Errors on valid input",
    "limit": "Limits and missing features",
    "documented": "Documented behaviour",
    "extreme": "Extreme or non-finite input",
    "rounding": "Rounding-level matters",
}
#: The keys of `off_by` and `within`, where they have a figure for each precision.
PRECISIONS = {
    **dict.fromkeys(("float16", "bfloat16"), "half"),
    **dict.fromkeys(("float32", "complex64"), "single"),
    **dict.fromkeys(("float64", "complex128"), "double"),
}
#: The symptom of a fault that gives arbitrary values, as a read of the wrong memory does.
ANYTHING = "anything"
SYMPTOMS = (
    *(f"{came} for {right}" for came in VALUES for right in VALUES if (came, right) != ("nan", "nan")),
    ANYTHING,
)
#: The symptoms that have a size.
SIZED = ("number for number", "number for zero")
#: The checks that look at no value of an output.
OF_FORM = frozenset(("shape", "dtype", "device", "input-unchanged", "in-bounds"))


class Entry(Struct, forbid_unknown_fields=True, kw_only=True, omit_defaults=True):
    """A `[[gap]]` table, as written."""

    id: str
    title: str
    kind: Literal["bug", "limit", "documented"]
    rank: str = ""
    library: str = ""
    framework: str
    function: str = ""
    platform: list[str] = []
    versions: dict[str, str] = {}
    variant: list[str] = []
    not_variant: list[str] = []
    gpu: list[str] = []
    capabilities: dict[str, bool] = {}
    where: list[str] = []
    unless: list[list[str]] = []
    outcome: list[Failure] = []
    message: list[str] = []
    whole_message: bool = False
    check: list[str] = []
    symptom: list[str] = []
    off_by: float | dict[str, float] | None = None
    explanation: list[str] = []
    within: float | dict[str, float] | None = None
    share: float | None = None
    intermittent: bool = False
    witness: str = ""
    evidence: Evidence | dict[str, Evidence] = "observed"
    upstream: list[str] = []
    fixed_in: dict[str, str] = {}
    workaround: str = ""
    way_out: str = ""
    action: Literal["xfail", "skip"] = "xfail"
    reason: str = ""
    note: str = ""
    draft: bool = False


class Gap(Entry, kw_only=True):
    """An entry with its conditions parsed, and the file that it came from."""

    conditions: tuple[Condition, ...]
    exceptions: tuple[tuple[Condition, ...], ...]
    source: str

    def concerns(self, environment: Environment) -> bool:
        """Whether the gap bears on this target. One with a workaround excuses nothing where that is in use."""
        return self.is_about(environment) and not (self.workaround and environment.uses_fixes)

    def is_about(self, environment: Environment) -> bool:
        """Whether the gap is about this stack. What the stack does not say about itself rules nothing out."""
        card = (environment.device, environment.architecture)
        known = {name: parse_version(environment.versions.get(name, "")) for name in self.versions}
        return (
            self.framework == environment.framework
            and (not self.function or self.function in environment.calls.values())
            and (not self.platform or environment.platform in self.platform)
            and (not self.variant or any(name in environment.variants for name in self.variant))
            and not any(name in environment.variants for name in self.not_variant)
            and (not self.gpu or any(names_card(name, *card) for name in self.gpu))
            and all(environment.capabilities.get(name, has) == has for name, has in self.capabilities.items())
            and all(
                version is None or parse_range(self.versions[name]).contains(version.base_version, prereleases=True)
                for name, version in known.items()
            )
        )

    def evidence_on(self, platform: str | None = None) -> Evidence:
        """How the gap is known on this platform; with none, where it is known best."""
        if isinstance(self.evidence, str):
            # A gap that names no platform was not found on a device that it knows nothing of.
            return self.evidence if not platform or platform in (*PLATFORMS, *self.platform) else "inferred"
        known = [self.evidence.get(platform, "inferred")] if platform else self.evidence.values()
        return min(known, key=EVIDENCE.index, default="inferred")

    @property
    def evidence_text(self) -> str:
        if isinstance(self.evidence, str):
            return self.evidence
        return ", ".join(f"{evidence} on {platform}" for platform, evidence in self.evidence.items())

    def is_fixed(self, environment: Environment) -> bool:
        """Whether every version in `fixed_in` is known to be reached. A pre-release does not reach its release."""
        return bool(self.fixed_in) and not self.fixes_not_reached(environment)

    def fixes_not_reached(self, environment: Environment) -> list[str]:
        """The names in `fixed_in` whose version is earlier, or is not known."""
        # ROCm's version is at least that of its HIP.
        versions = {"rocm": environment.versions.get("hip", ""), **environment.versions}
        pairs = {name: (parse_version(versions.get(name, "")), parse_version(v)) for name, v in self.fixed_in.items()}
        return [name for name, (have, need) in pairs.items() if not (have and need and have >= need)]

    def may_cover(self, op: str) -> bool:
        return admit_op(self.conditions, op)

    def is_of_call(self, op: str, environment: Environment) -> bool:
        """A framework's gaps say nothing of a user's function, nor that function's gaps of anything else."""
        return self.function == environment.own_function(op)

    def covers(self, case_id: str, op: str, facts: Mapping[str, Value]) -> bool:
        return all_hold(self.conditions, case_id, op, facts) and not any(
            all_hold(conditions, case_id, op, facts) for conditions in self.exceptions
        )

    def describes(self, failure: Attempt, dtype: str) -> bool:
        """Whether this is the gap's own symptom. A wrong answer may fail only checks that the gap names."""
        if failure.outcome not in self.outcome:
            return False
        if (most := _for_dtype(self.within, dtype)) and failure.excess > most:
            return False
        if failure.outcome == "wrong" and not self.looks_like(failure.symptoms, failure.explanations, dtype):
            return False
        if failure.outcome == "wrong" and self.check:
            return set(failure.failed_checks) <= set(self.check)
        if failure.outcome == "wrong" and self.is_of_values:
            return OF_FORM.isdisjoint(failure.failed_checks)
        # A message about an overwritten input, say, does not describe wrong values beside it.
        values = [str(check) for check in failure.checks if check.state == "fail" and check.name not in OF_FORM]
        if values and not OF_FORM.isdisjoint(failure.failed_checks) and not self.quotes("; ".join(values)):
            return False
        return self.quotes(failure.message)

    @property
    def says_what_comes(self) -> bool:
        return bool(self.symptom or self.explanation)

    @property
    def is_of_values(self) -> bool:
        """Whether its wrong answers have the right shape and dtype, and leave the input alone."""
        return self.says_what_comes and not (self.message and self.outcome == ["wrong"])

    @property
    def needs_no_scope(self) -> bool:
        """Whether it excuses only what a weaker model gives. A symptom beside the explanation excuses more."""
        return bool(self.explanation) and not self.symptom

    def looks_like(self, symptoms: Sequence[Symptom], explanations: Sequence[str], dtype: str) -> bool:
        """Whether the gap names one of these explanations, or else all of these symptoms.

        A failure of form has no symptoms, and nor has one that was stored before results had them.
        """
        if not (self.says_what_comes and symptoms) or ANYTHING in self.symptom:
            return True
        if not set(self.explanation).isdisjoint(explanations):
            return True
        most = _for_dtype(self.off_by, dtype) or math.inf
        if "zero for number" not in self.symptom:
            symptoms = with_stray_zeros_as_numbers(symptoms)
        return all(one.name in self.symptom and one.off <= most for one in symptoms)

    def quotes(self, message: str) -> bool:
        """Whether this is the message that the gap pins. A gap that pins none takes any."""
        text, *parts = (" ".join(part.lower().split()) for part in (message, *self.message))
        return not parts or any(part == text if self.whole_message else part in text for part in parts)


def _for_dtype(bound: float | Mapping[str, float] | None, dtype: str) -> float | None:
    return bound.get(PRECISIONS.get(dtype, "")) if isinstance(bound, Mapping) else bound
