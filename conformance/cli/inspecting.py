"""The commands that look without judging: `list`, `doctor` and `repro`."""

from __future__ import annotations

from typing import Annotated

from typer import Argument, Exit, Option

from conformance.cli import options as o


def list_cases(
    tier: o.Tier = "standard",
    where: o.Where = None,
    suites: o.Suites = None,
    shard: o.Shard = "1/1",
    ops: Annotated[bool, Option("--ops", help="Show each op with its number of cases, and the variants.")] = False,
    keys: Annotated[bool, Option("--keys", help="Show the keys and values that conditions can use.")] = False,
) -> None:
    """Print the ids of the selected cases, one on a line."""
    from collections import Counter

    from conformance.case import selection
    from conformance.case.conditions import FREE_TEXT
    from conformance.case.suite import Catalog
    from conformance.errors import CannotJudge

    catalog = Catalog(suites or ())
    if keys:
        for key, values in sorted(catalog.vocabulary.items()):
            print(f"{key:12} {', '.join(values) or (f'like {FREE_TEXT[key][1]}' if key in FREE_TEXT else 'a number')}")
        return
    cases = selection.select(catalog, selection.parse_tier(tier), where or ())
    cases = selection.shard(cases, *selection.parse_shard(shard))
    if not cases:
        raise CannotJudge(f"no case of the {tier} tier is selected")
    if not ops:
        print("\n".join(case.id for case in cases))
        return
    for op, count in Counter(case.op for case in cases).items():
        print(f"{op.name:20} {count:7,}  {op.summary}")
    print(f"{'all':20} {len(cases):7,}  in {len(set(map(selection.signature, cases))):,} signatures\n")
    for variant in catalog.variants:
        print(f"{variant.framework + ' +' + variant.name:29} {variant.summary}")


def doctor(targets: o.Targets = None, python: o.Python = None, suites: o.Suites = None) -> None:
    """Show the frameworks and devices that are found, and why a GPU is not usable.

    Exits 3 if a --target is not there.
    """
    from conformance.case.suite import Catalog
    from conformance.reports.doctor import diagnosis
    from conformance.run.fleet import Fleet
    from conformance.run.lease import Lease
    from conformance.run.targets import probe_all, start_targets, survey

    catalog = Catalog(suites or ())
    with Fleet(catalog, python) as fleet:
        named = start_targets(targets or (), fleet)
        found, missing = probe_all(named, fleet) if named else survey(fleet)
        kernels = {}
        for target in found:
            with Lease(fleet, target.name, 0) as lease:
                kernels[target] = lease.ask({"do": "kernels"})[0].get("kernels", {})
    print("\n".join(diagnosis(found, missing, kernels)))
    raise Exit(3 if named and missing else 0)


def repro(
    case_id: Annotated[str, Argument(metavar="CASE_ID")],
    target: Annotated[str, Option(metavar="T", help="The target to write the script for.")],
    suites: o.Suites = None,
) -> None:
    """Print a script that shows one case with only the framework, NumPy and SciPy, and exits 1 while it fails."""
    from conformance.case.suite import Catalog
    from conformance.case.target import parse_target
    from conformance.repro.script import script

    catalog = Catalog(suites or ())
    print(script(catalog, catalog.case(case_id), parse_target(target, catalog.variants)), end="")
