"""The cases as pytest items, one for each case and target, with the verdicts of `conformance run`.

In a checkout, `pytest cases --target T`. Once installed,
`pytest -p conformance.pytest_plugin --pyargs conformance.builtin.cases --target T`.
"""

from __future__ import annotations

import contextlib
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any

import msgspec
import pytest
from threadpoolctl import threadpool_limits

from conformance.case.model import Case
from conformance.case.selection import parse_shard, parse_tier, select, shard
from conformance.case.suite import Catalog
from conformance.errors import CannotJudge, ConformanceError
from conformance.files import check_outputs
from conformance.gate.causes import failure_text
from conformance.gate.judgement import judge_runs
from conformance.registry.load import load_registry
from conformance.results.reader import Run
from conformance.results.schema import RED, Result
from conformance.results.writer import ResultsWriter
from conformance.run.execute import Abandoned, Executor
from conformance.run.fleet import Fleet
from conformance.run.options import RunOptions
from conformance.run.plan import make_header
from conformance.run.runner import held_back
from conformance.run.targets import discover, require, start_targets
from conformance.sizes import parse_size


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("conformance", "gpu-conformance (see `conformance run --help`)").addoption
    add("--target", action="append", default=[], help="FRAMEWORK:DEVICE[:INDEX][+VARIANT]...; repeatable")
    add("--tier", default="standard", help="smoke, standard or full")
    add("--where", action="append", default=[], help="only cases that meet the condition; repeatable")
    add("--python", help="the Python, or wrapper script, that has the framework")
    add("--suite", action="append", default=[], type=Path, help="add your own suite; repeatable")
    add("--shard", default="1/1", help="only part I/N")
    add("--case-timeout", type=float, help="seconds that a case may take (--timeout is pytest-timeout's)")
    add("--max-memory", help="skip cases that need more, as in 8GB")
    add("--registry", action="append", default=[], type=Path, help="add a registry file or folder; repeatable")
    add("--no-builtin-registry", action="store_true", help="leave out the gaps that ship with the suite")
    add("--strict-gaps", action="store_true", help="fail if the witness of an open gap passes (--strict is pytest's)")
    add("--max-skipped", type=int, help="fail if more cases are skipped")
    add("--out", type=Path, help="write a results file, one for the whole run under pytest-xdist too")


def pytest_configure(config: pytest.Config) -> None:
    if not config.option.help:
        config.pluginmanager.register(_Gate(config), "conformance-gate")


@contextlib.contextmanager
def _as_exit_status() -> Iterator[None]:
    try:
        yield
    except ConformanceError as error:
        pytest.exit(str(error), returncode=error.status)


class _Gate:
    """Under pytest-xdist each process has its own workers, and results reach the controller on the test reports."""

    def __init__(self, config: pytest.Config) -> None:
        self.config, self.option = config, config.option
        self.strict = bool(self.option.strict_gaps)
        self.results: list[Result] = []
        self.expected = 0
        self.abandoned: dict[str, str] = {}
        self.closing: list[str] = []

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self) -> None:
        option = self.option
        with _as_exit_status():
            memory = parse_size(option.max_memory) if option.max_memory else None
            tier, part = parse_tier(option.tier), parse_shard(option.shard)
            wanted = RunOptions(
                option.target, tier, option.where, option.suite, option.python, part, option.case_timeout, memory
            )
            self.catalog = Catalog(wanted.suites)
            self.registry = load_registry(self.catalog, option.registry, not option.no_builtin_registry)
            check_outputs([option.out], option.registry)
            selected = select(self.catalog, tier, wanted.where)
            self.fleet = Fleet(self.catalog, wanted.python)
            self.config.add_cleanup(self.fleet.__exit__)
            targets = start_targets(wanted.targets, self.fleet)
            self.found, self.notes = (require(targets, self.fleet), []) if targets else discover(self.fleet)
        self.header = make_header(wanted, self.catalog, selected, self.found, {})
        self.rules = {name: self.registry.rules(stack) for name, stack in self.header.targets.items()}
        self.executor = Executor(self.catalog, wanted.timeout, memory)
        self.cases: dict[str, list[Case]] = {}
        for case in shard(selected, *part):
            self.cases.setdefault(case.op.name, []).append(case)
        self.files = {path for suite in self.catalog.suites for path in suite.op_files()}
        self.config.add_cleanup(threadpool_limits(1).restore_original_limits)

    def pytest_report_header(self) -> list[str]:
        return [*self.notes, *(f"{name}: {stack}" for name, stack in self.header.targets.items())]

    def pytest_collect_file(self, file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
        return _OpFile.from_parent(parent, path=file_path) if file_path.resolve() in self.files else None

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self.expected = sum(isinstance(item, _CaseItem) for item in session.items)

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: list[str]) -> None:
        self.expected = sum(node.endswith(tuple(f"[{name}]" for name in self.rules)) for node in ids)

    def judge(self, case: Case, target: str) -> Result:
        if target in self.abandoned:
            raise CannotJudge(self.abandoned[target])
        result = held_back(case, target, self.rules[target])
        if result is None:
            (found,) = self.executor.run({target: [case]}, self.fleet)
            if isinstance(found, Abandoned):
                self.abandoned[target] = f"{target} was given up: {found.reason}"
                raise CannotJudge(self.abandoned[target])
            (result,) = found
        self.rules[target].apply(result)
        return result

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, Any, Any]:
        report = yield
        if isinstance(item, _CaseItem) and item.result and report.when == "call":
            report.conformance_result = msgspec.json.encode(item.result).decode()
            if item.result.verdict == "xpass" and not self.strict:
                report.wasxfail = f"the witness of {item.result.gap} passes"
        return report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if text := getattr(report, "conformance_result", None):
            self.results.append(msgspec.json.decode(text, type=Result))

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if hasattr(self.config, "workerinput") or self.option.collectonly:
            return
        complete = len(self.results) == self.expected
        self.header.planned = {name: sum(result.target == name for result in self.results) for name in self.rules}
        if self.option.out and self.results:
            ResultsWriter(self.option.out, self.header, self.results).close(complete)
        stopped = "" if complete or session.shouldfail or session.shouldstop else "some cases have no result"
        run = Run(self.option.out or Path(), self.header, self.results, stopped)
        judgement = judge_runs([run], self.registry, self.strict, self.option.max_skipped, whole=False)
        self.closing = judgement.problems or judgement.reasons
        if judgement.status and session.exitstatus in (0, 1, pytest.ExitCode.NO_TESTS_COLLECTED):
            session.exitstatus = judgement.status

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        for line in self.closing:
            terminalreporter.write_line(f"conformance gate: {line}", red=True)


def _gate(config: pytest.Config) -> _Gate:
    gate = config.pluginmanager.get_plugin("conformance-gate")
    assert isinstance(gate, _Gate)
    return gate


class _OpFile(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        gate = _gate(self.config)
        for case in gate.cases.get(self.path.stem, ()):
            for target in gate.found:
                if target.runs(case.op.name):
                    yield _CaseItem.from_parent(self, name=f"{case.id}[{target.name}]", case=case, target=target.name)


class _CaseItem(pytest.Item):
    def __init__(self, *, case: Case, target: str, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.case, self.target = case, target
        self.result: Result | None = None

    def runtest(self) -> None:
        gate = _gate(self.config)
        result = self.result = gate.judge(self.case, self.target)
        if result.verdict in RED or result.outcome == "internal" or (result.verdict == "xpass" and gate.strict):
            pytest.fail(failure_text(result, gate.header.selection), pytrace=False)
        if result.verdict == "xfail":
            pytest.xfail(f"{result.gap}: {result.message}")
        if result.verdict == "skip":
            pytest.skip(f"{result.outcome}: {result.message}")

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        return str(excinfo.value) if isinstance(excinfo.value, CannotJudge) else super().repr_failure(excinfo, style)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name
