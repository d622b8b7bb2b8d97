"""The commands that end in verdicts: `run`, `gate` and `report`."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from conformance.cli import options as o
from conformance.errors import UsageError
from conformance.files import check_outputs, replace_file

if TYPE_CHECKING:
    from conformance.gate.judgement import Judgement


def run(
    targets: o.Targets = None,
    tier: o.Tier = "standard",
    where: o.Where = None,
    python: o.Python = None,
    suites: o.Suites = None,
    shard: o.Shard = "1/1",
    resume: Annotated[bool, Option("--resume", help="Finish the run that --out holds.")] = False,
    timeout: Annotated[float | None, Option(metavar="S", help="Seconds a case may take. Default: by size.")] = None,
    max_memory: Annotated[str | None, Option(metavar="SIZE", help="Skip cases that need more, as in 8GB.")] = None,
    jobs: Annotated[int | None, Option(metavar="N", min=1, help="CPU processes. Default: the usable cores.")] = None,
    out: Annotated[Path, Option(metavar="RESULTS", help="The results file; gzip if it ends in .gz.")] = Path(
        "conformance-results.jsonl"
    ),
    html: o.Html = None,
    junit: o.Junit = None,
    registries: o.Registries = None,
    no_builtin: o.NoBuiltin = False,
    strict: o.Strict = False,
    max_skipped: o.MaxSkipped = None,
) -> None:
    """Run cases on targets, store the results and gate on them.

    With no --target: every installed framework, on its GPU if it has one.
    """
    from conformance.case.selection import parse_shard, parse_tier
    from conformance.case.suite import Catalog
    from conformance.cli.progress import ProgressDisplay
    from conformance.gate.judgement import judge_runs
    from conformance.registry.load import load_registry
    from conformance.run import runner
    from conformance.run.plan import RunOptions
    from conformance.sizes import parse_size

    memory = None if max_memory is None else parse_size(max_memory)
    wanted = RunOptions(
        targets or (), parse_tier(tier), where or (), suites or (), python, parse_shard(shard), timeout, memory, jobs
    )
    catalog = Catalog(wanted.suites)
    registry = load_registry(catalog, registries or (), not no_builtin)
    check_outputs([out, html, junit], registries or ())
    with ProgressDisplay() as display:
        finished = runner.run(wanted, catalog, registry, out, resume, display)
    _conclude(judge_runs([finished], registry, strict, max_skipped, whole=False), html, junit, out)


def gate(
    files: o.ResultFiles,
    registries: o.Registries = None,
    no_builtin: o.NoBuiltin = False,
    strict: o.Strict = False,
    max_skipped: o.MaxSkipped = None,
    suites: o.Suites = None,
    html: o.Html = None,
    junit: o.Junit = None,
) -> None:
    """Judge stored results against the registry, without running anything."""
    check_outputs([html, junit], [*files, *(registries or ())])
    _conclude(judge_files(files, suites, registries, no_builtin, strict, max_skipped), html, junit)


def report(
    files: o.ResultFiles,
    html: o.Html = None,
    junit: o.Junit = None,
    registries: o.Registries = None,
    no_builtin: o.NoBuiltin = False,
    strict: o.Strict = False,
    max_skipped: o.MaxSkipped = None,
    suites: o.Suites = None,
) -> None:
    """Write the compatibility report. Failures in it do not fail this command; missing results do."""
    from conformance.errors import CannotJudge

    if not (html or junit):
        raise UsageError("say where the report goes, as in --html report.html")
    check_outputs([html, junit], [*files, *(registries or ())])
    judgement = judge_files(files, suites, registries, no_builtin, strict, max_skipped)
    _write_reports(judgement, html, junit)
    if judgement.problems:
        raise CannotJudge(f"the report is not the whole picture: {'; '.join(judgement.problems)}")


def judge_files(
    files: Sequence[Path],
    suites: Sequence[Path] | None,
    registries: Sequence[Path] | None,
    no_builtin: bool,
    strict: bool = False,
    max_skipped: int | None = None,
) -> Judgement:
    from conformance.case.suite import Catalog
    from conformance.gate.judgement import judge_runs
    from conformance.registry.load import load_registry
    from conformance.results.reader import read_run

    runs = [read_run(path) for path in {path.resolve(): path for path in files}.values()]
    registry = load_registry(Catalog(suites or ()), registries or (), not no_builtin, runs)
    return judge_runs(runs, registry, strict, max_skipped)


def _conclude(judgement: Judgement, html: Path | None, junit: Path | None, results: Path | None = None) -> None:
    from rich.console import Console

    from conformance.gate.summary import print_summary

    print_summary(Console(), judgement)
    if results:
        print(f"Results: {results}")
    _write_reports(judgement, html, junit)
    raise Exit(judgement.status)


def _write_reports(judgement: Judgement, html: Path | None, junit: Path | None) -> None:
    if junit:
        from conformance.reports.junit import junit_xml

        replace_file(junit, junit_xml(judgement))
        print(f"JUnit XML: {junit}")
    if html:
        from conformance.reports.html import html_page

        replace_file(html, html_page(judgement).encode())
        print(f"Report: {html.resolve()}")
