"""Collecting the cases as pytest items, and running them.

Under pytest-xdist each process has workers of its own, and results reach the controller on the test reports.
"""

from __future__ import annotations

import contextlib
import os
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any

import msgspec
import pytest
from threadpoolctl import threadpool_limits

from conformance.case.catalog import Catalog
from conformance.case.model import Case
from conformance.case.selection import parse_shard, parse_tier
from conformance.errors import CannotJudge
from conformance.files import check_outputs, reserved
from conformance.pytest_plugin.record import Recorder, as_exit_status
from conformance.registry.load import load_registry
from conformance.results.schema import RED, Result
from conformance.run.plan import RunOptions, make_header, selected_cases, work_of
from conformance.run.runner import held_back, settle
from conformance.run.session import open_targets
from conformance.run.worker import TargetUnavailable
from conformance.sizes import parse_size
from conformance.triage.causes import failure_text


class Cases:
    """The plugin that is registered once a run has asked for the cases."""

    def __init__(self, config: pytest.Config) -> None:
        self.config, self.option = config, config.option
        self.strict = bool(self.option.strict_gaps)
        self.abandoned: dict[str, str] = {}
        self.resources = contextlib.ExitStack()
        config.add_cleanup(self.resources.close)

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self) -> None:
        option = self.option
        records = not (hasattr(self.config, "workerinput") or option.collectonly or option.setuponly)
        with as_exit_status():
            memory = parse_size(option.max_memory) if option.max_memory else None
            tier, part = parse_tier(option.tier), parse_shard(option.shard)
            wanted = RunOptions(
                option.target, tier, option.where, option.suite, option.python, part, option.case_timeout, memory
            )
            catalog = Catalog(wanted.suites, uses=option.use)
            registry = load_registry(catalog, option.registry, not option.no_builtin_registry)
            if records:
                self._claim_outputs()
            selected = selected_cases(wanted, catalog)
            opening = open_targets(catalog, wanted.targets, wanted.python, wanted.timeout, memory)
            self.session = self.resources.enter_context(opening)
            found = self.session.found
            self.header = make_header(wanted, catalog, selected, found, {})
        self.gate_options = [*registry.options, "--strict"] if self.strict else registry.options
        self.rules = {name: registry.rules(stack) for name, stack in self.header.targets.items()}
        #: For each file of ops, the case and target of each item's name.
        self.by_file: dict[Path, dict[str, tuple[Case, str]]] = {path: {} for _, path in catalog.homes.values()}
        work = {one.name: set(work_of(wanted, catalog, one, selected, self.rules[one.name])) for one in found}
        for case in selected:
            items = {f"{case.id}[{target}]": (case, target) for target, mine in work.items() if case in mine}
            self.by_file[catalog.homes[case.op.name][1]].update(items)
        self.resources.callback(threadpool_limits(1).restore_original_limits)
        if records:
            whole = {name: target for items in self.by_file.values() for name, (_, target) in items.items()}
            self.config.pluginmanager.register(Recorder(self.config, self.header, registry, whole))

    def _claim_outputs(self) -> None:
        junit = self.config.getoption("xmlpath", None)
        reports = [Path(os.path.expandvars(junit)).expanduser()] if junit else []
        check_outputs(reports, self.option.registry, self.option.out)
        if self.option.out:
            self.resources.enter_context(reserved(self.option.out))

    def pytest_report_header(self) -> list[str]:
        return [*self.session.notes, *(f"{name}: {stack}" for name, stack in self.header.targets.items())]

    def pytest_collect_file(self, file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
        return _OpFile.from_parent(parent, path=file_path, cases=self) if file_path.resolve() in self.by_file else None

    def judge(self, case: Case, target: str) -> Result:
        if target in self.abandoned:
            raise CannotJudge(self.abandoned[target])
        result = held_back(case, target, self.rules[target])
        if result is None:
            try:
                result = self.session.run(case, target)
            except TargetUnavailable as error:
                self.abandoned[target] = f"{target} was given up: {error}"
                raise CannotJudge(self.abandoned[target]) from None
        settle(result, self.rules[target])
        return result

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, Any, Any]:
        report = yield
        if isinstance(item, _CaseItem) and item.result and report.when == "call":
            report.conformance_result = msgspec.json.encode(item.result).decode()
            if item.result.verdict == "xpass" and not self.strict:
                report.wasxfail = f"the witness of {item.result.gap} passes"
        return report


class _OpFile(pytest.File):
    def __init__(self, *, cases: Cases, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.cases = cases

    def collect(self) -> Iterator[pytest.Item]:
        for name, (case, target) in self.cases.by_file[self.path.resolve()].items():
            # Left to make the id itself, pytest 9.2 does not know the item again for --lf, because of the brackets.
            nodeid = f"{self.nodeid}::{name}"
            yield _CaseItem.from_parent(self, name=name, nodeid=nodeid, cases=self.cases, case=case, target=target)


class _CaseItem(pytest.Item):
    def __init__(self, *, cases: Cases, case: Case, target: str, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.cases, self.case, self.target = cases, case, target
        self.result: Result | None = None

    def runtest(self) -> None:
        result = self.result = self.cases.judge(self.case, self.target)
        if result.verdict in RED or result.outcome == "internal" or (result.verdict == "xpass" and self.cases.strict):
            pytest.fail(failure_text(result, self.cases.header.selection, self.cases.gate_options), pytrace=False)
        if result.verdict == "xfail":
            pytest.xfail(f"{result.gap}: {result.message}")
        if result.verdict == "unjudged":
            pytest.skip(f"not judged: {result.message or 'no check applied'}")
        if result.verdict == "skip":
            pytest.skip(f"{result.outcome}: {result.message}")

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        return str(excinfo.value) if isinstance(excinfo.value, CannotJudge) else super().repr_failure(excinfo, style)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name
