"""What `conformance gaps` prints of a gap and of a stack, as text and as JSON."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby

import msgspec
from rich.console import Console

from conformance.case.listed import Listed
from conformance.registry.causes import Cause
from conformance.registry.gap import Entry, Gap
from conformance.registry.outlook import BY_RUNS, unsettled
from conformance.registry.releases import (
    NOT_CHECKED,
    Sighting,
    not_on_record,
    presence,
    shipped_table,
    sightings_of,
    was_run,
)
from conformance.registry.rules import Registry
from conformance.registry.words import what_comes
from conformance.reports.summary import say
from conformance.results.schema import Environment
from conformance.watch.exposure import call_fields, call_lines, sections_met
from conformance.words import counted

#: `stack`, and `upgraded` if there is one.
Stacks = Mapping[str, Environment]
Sections = Mapping[str, Sequence[Gap]]

#: The sections of `gaps for`, by their keys in JSON.
_HEADINGS = {
    "fixed_later": "Open here, and fixed in a later release",
    "no_fix": "Open, with no fix known",
    "ends": "The upgrade ends",
    "brings": "The upgrade brings",
    "stays": "Open before and after",
    "may_end": "Not there after the upgrade, and not checked before it",
    "may_bring": "Not there before the upgrade, and not checked after it",
    "not_there": "Not there, as a run of the witness showed",
    "depends_on_data": "Depends on the data, which a list of calls does not hold",
}
_PRESENCE_KEYS = {"stack": "presence", "upgraded": "presence_upgraded"}
_UNSETTLED_KEYS = {"stack": "only_if", "upgraded": "only_if_upgraded"}
_NO_RECORD = "observed, release not on record"


def fields(gap: Gap, stacks: Stacks | None = None, cause: Cause | None = None) -> dict[str, object]:
    """Every field of the entry, those at their defaults too, and what runs have shown."""
    return {
        **{name: getattr(gap, name) for name in Entry.__struct_fields__},
        "releases": sightings_of(gap),
        "release_not_on_record": not_on_record(gap),
        **{_PRESENCE_KEYS[key]: presence(gap, stack) for key, stack in (stacks or {}).items()},
        **{_UNSETTLED_KEYS[key]: unsettled(gap, stack) for key, stack in (stacks or {}).items()},
        **({"cause": {**vars(cause), "gaps": [one.id for one in cause.gaps]}} if cause else {}),
    }


def print_json(value: object) -> None:
    print(msgspec.json.format(msgspec.json.encode(value)).decode())


def print_gaps(gaps: Iterable[Gap], stacks: Stacks | None = None) -> None:
    console = Console()
    for gap in gaps:
        symptom = "not run" if gap.action == "skip" else "/".join(gap.outcome)
        fix = " with ".join(f"{name} {version}" for name, version in gap.fixed_in.items())
        notes = [symptom, gap.kind, gap.evidence_text, f"fixed in {fix}" if fix else "no fix known"]
        if gap.workaround:
            notes.append(f"until then call {gap.workaround}")
        lines = [gap.id, gap.title, "; ".join(notes), *_detail_lines(gap, stacks or {})]
        say(console, "\n    ".join([*lines, *_presence_lines(gap, stacks or {})]))


def release_comments(gap: Gap) -> str:
    """To follow the entry, which stays valid TOML."""
    lines = [f"{platform}: {text}" for platform, text in _history(gap)]
    lines.append(f"{'any other' if lines else 'any'} release: {NOT_CHECKED}")
    return "".join(f"# {line}\n" for line in lines)


def to_paste(gap: Gap, registry: Registry) -> dict[str, str]:
    """By their keys in JSON. Both are for the witness."""
    from conformance.reports.remedies import REPRO, witness_commands
    from conformance.reports.workarounds import workaround_text

    return {
        "repro_command": witness_commands(gap, registry)[REPRO] if gap.witness else "",
        "workaround_code": workaround_text(gap, registry.catalog),
    }


def to_paste_comments(texts: Mapping[str, str]) -> str:
    lines = []
    for key, heading in (
        ("repro_command", "To print a script that reproduces it:"),
        ("workaround_code", "Workaround:"),
    ):
        if texts[key]:
            lines += [heading, *(f"    {line}" for line in texts[key].splitlines() if line)]
    return "".join(f"# {''.join(c if c.isprintable() else ' ' for c in line)}\n" for line in lines)


def print_sections(sections: Sections, stacks: Stacks, notes: Sequence[str], as_json: bool) -> None:
    if as_json:
        listed = {key: [fields(gap, stacks) for gap in gaps] for key, gaps in sections.items()}
        print_json({**_preamble(stacks, notes), **listed})
        return
    for note in (*notes, *_unchecked(stacks)):
        print(note)
    for key, gaps in sections.items():
        _print_heading(key, gaps, stacks)
        print_gaps(gaps, stacks)


def print_met(calls: list[Listed], sections: Sections, stacks: Stacks, notes: Sequence[str], as_json: bool) -> None:
    """The sections of `gaps for`, cut down to what these calls meet. Gaps that depend on the data come last."""
    met = sections_met({key: gaps for key, gaps in sections.items() if key != "not_there"}, calls)
    if as_json:
        listed = {
            key: [{**fields(one.gap, stacks), "section": one.section, "calls": call_fields(one)} for one in found]
            for key, found in met.items()
        }
        print_json({**_preamble(stacks, notes), "cases": len(calls), **listed})
        return
    console = Console()
    print(*notes, *_unchecked(stacks), f"{counted(len(calls), 'case')} listed", sep="\n")
    for key, found in met.items():
        _print_heading(key, [one.gap for one in found], stacks)
        for one in found:
            print_gaps([one.gap], stacks)
            if "upgraded" in stacks and one.section != key:
                print(f"    {_HEADINGS[one.section].lower()}")
            say(console, "\n".join(call_lines(one)))


def _preamble(stacks: Stacks, notes: Sequence[str]) -> dict[str, object]:
    return {**stacks, "notes": notes, "was_run": {key: was_run(stack) for key, stack in stacks.items()}}


def _unchecked(stacks: Stacks) -> Iterable[str]:
    """For each stack that no run speaks for, the runs that come nearest."""
    for key, stack in stacks.items():
        if not was_run(stack):
            kind = (stack.framework, stack.platform, set(stack.variants))
            runs = shipped_table().stacks.items()
            near = [name for name, run in runs if (run.framework, run.platform, set(run.variants)) == kind]
            which = "this stack" if len(stacks) == 1 else f"the stack {'before' if key == 'stack' else 'after'}"
            others = f" There are runs of: {'; '.join(near)}." if near else ""
            yield f"No witness was run on {which}, so a gap that is open there may not be present.{others}"


def _print_heading(key: str, gaps: Sequence[Gap], stacks: Stacks) -> None:
    if gaps or key not in BY_RUNS:
        print(f"\n== {_HEADINGS[key]}: {len(gaps)}")
    if gaps and key in ("fixed_later", "no_fix", "stays"):
        seen = Counter(all(presence(gap, stack) == "seen" for stack in stacks.values()) for gap in gaps)
        words = ("seen", NOT_CHECKED) if len(stacks) == 1 else ("seen on both", "not checked on one or both")
        print(f"   {seen[True]} {words[0]}, {seen[False]} {words[1]}")


def _detail_lines(gap: Gap, stacks: Stacks) -> Iterable[str]:
    if gap.variant:
        yield f"only with {' or '.join(f'variant={name}' for name in gap.variant)}"
    conditions = {key: "; and ".join(unsettled(gap, stack)) for key, stack in stacks.items()}
    if len(set(conditions.values())) > 1:
        sides = {"stack": "before", "upgraded": "after"}
        yield from (f"{sides[key]}: only if {text}" for key, text in conditions.items() if text)
    elif conditions.get("stack"):
        yield f"only if {conditions['stack']}"
    if gap.says_what_comes:
        yield f"symptom: {what_comes(gap)}"
    if gap.way_out:
        yield f"way out: {gap.way_out}"


def _presence_lines(gap: Gap, stacks: Stacks) -> Iterable[str]:
    """What is known of the platform follows, if a stack was not checked or some release is without the gap."""
    answers = [presence(gap, stack) for stack in stacks.values()]
    if answers:
        yield answers[0] if len(answers) == 1 else f"before: {answers[0]}; after: {answers[1]}"
    is_telling = NOT_CHECKED in answers or any(one.state == "not there" for one in sightings_of(gap))
    platforms = {stack.platform for stack in stacks.values() if is_telling}
    yield from (f"{platform}: {text}" for platform, text in _history(gap) if platform in platforms)


def _history(gap: Gap) -> Iterable[tuple[str, str]]:
    """Each platform, with the releases that were run on it, in order."""
    for platform, sightings in groupby(sightings_of(gap), lambda one: one.platform):
        alike = groupby(sightings, lambda one: one.state)
        yield platform, "; ".join(f"{state} on {', '.join(map(_release, some))}" for state, some in alike)
    yield from ((platform, _NO_RECORD) for platform in not_on_record(gap))


def _release(sighting: Sighting) -> str:
    return f"{sighting.version} ({sighting.card})" if sighting.card else sighting.version
