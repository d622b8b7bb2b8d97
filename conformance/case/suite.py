"""Loading suites: a folder with `cases/` and `reference/`, imported as a package with a name of its own."""

from __future__ import annotations

import hashlib
import importlib
import re
import sys
import traceback
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from types import ModuleType

from conformance.case.conditions import merge_vocabularies
from conformance.case.model import ITEM_BYTES, TIERS, Case, Op
from conformance.case.target import BACKEND_VARIANTS, Variant
from conformance.errors import UsageError, unknown

PACKAGE_DIR = Path(__file__).resolve().parent.parent
#: A wheel carries the built-in suite inside the package; a checkout has it beside the package.
BUILTIN_DIR = PACKAGE_DIR / "builtin" if (PACKAGE_DIR / "builtin" / "cases").is_dir() else PACKAGE_DIR.parent


_CHECK = re.compile(r"""\bCheck\(\s*(?:name=)?["']([\w-]+)""")


class Suite:
    """One folder. Every `cases/NAME.py` defines `OP`, but for `conftest.py` and names that begin with `_`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()
        if not (self.folder / "cases").is_dir():
            raise UsageError(f"{folder} is not a suite: it has no cases/ folder. Name the folder that holds cases/.")
        self.package = "conformance_suite_" + hashlib.sha256(bytes(self.folder)).hexdigest()[:12]
        if self.package not in sys.modules:
            root = sys.modules[self.package] = ModuleType(self.package)
            root.__path__ = [str(self.folder)]

    def op_files(self) -> list[Path]:
        return [path for path in sorted(self.folder.glob("cases/[!_.]*.py")) if path.name != "conftest.py"]

    def load(self, part: str, name: str, *required: str) -> ModuleType:
        path = self.folder / part / f"{name}.py"
        if not path.is_file():
            raise UsageError(f"{path} is missing; every op needs a module in cases/ and one in reference/")
        try:
            module = importlib.import_module(f"{self.package}.{part}.{name}")
        except Exception as error:
            lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)]
            place = f"{path}, line {lines[-1]}" if lines else path
            raise UsageError(f"{place}: {type(error).__name__}: {error}") from None
        for attribute in required:
            if not hasattr(module, attribute):
                raise UsageError(f"{path} must define {attribute}")
        return module

    def variants(self) -> list[Variant]:
        declared = (self.folder / "cases" / "_variants.py").is_file()
        return list(self.load("cases", "_variants", "VARIANTS").VARIANTS) if declared else []


class Catalog:
    """The built-in suite and the user's, as one set of ops. A `deferred` one has only its variants until `load_ops`."""

    def __init__(self, folders: Sequence[Path] = (), deferred: bool = False) -> None:
        self.suites = list({suite.folder: suite for suite in map(Suite, (BUILTIN_DIR, *folders))}.values())
        self.ops: dict[str, Op] = {}
        self._homes: dict[str, Suite] = {}
        self._references: dict[str, ModuleType] = {}
        if not deferred:
            self.load_ops()

    def load_ops(self) -> None:
        for suite in self.suites:
            for path in suite.op_files():
                op = suite.load("cases", path.stem, "OP").OP
                if not isinstance(op, Op) or op.name != path.stem:
                    raise UsageError(f"{path}: OP must be an Op named {path.stem!r}, like its file")
                if op.name in self.ops:
                    raise UsageError(f"{path}: {self._homes[op.name].folder} has an op {op.name!r} too; rename yours")
                self.ops[op.name], self._homes[op.name] = op, suite

    def reference(self, op: Op) -> ModuleType:
        if op.name not in self._references:
            self._references[op.name] = self._homes[op.name].load("reference", op.name, "reference", "checks")
        return self._references[op.name]

    @cached_property
    def variants(self) -> list[Variant]:
        return [*BACKEND_VARIANTS, *(variant for suite in self.suites for variant in suite.variants())]

    @cached_property
    def vocabulary(self) -> dict[str, list[str]]:
        common = {"id": (), "shape": (), "ndim": (), "elements": (), "dtype": tuple(ITEM_BYTES)}
        return merge_vocabularies(
            {
                **common,
                "oversized": ("false", "true"),
                "op": (op.name,),
                "kind": op.kinds,
                **{name: param.choices for name, param in op.all_params.items()},
                **{name: trait.choices for name, trait in op.traits.items()},
            }
            for op in self.ops.values()
        )

    def cases(self, op: Op, tier: str) -> Iterator[Case]:
        """The op's cases up to `tier`. Grids may overlap; a case belongs to the lowest tier that has it."""
        seen: set[str] = set()
        higher = TIERS[TIERS.index(tier) + 1 :]
        try:
            for grid in op.grids():
                for point in () if grid.tier in higher else grid:
                    case = op.case(**point)
                    if case.id not in seen:
                        seen.add(case.id)
                        yield case
        except Exception as error:
            raise UsageError(f"{self._homes[op.name].folder / 'cases' / op.name}.py: {error}") from None

    def case(self, case_id: str) -> Case:
        """The case that an id spells, whether or not a grid holds it."""
        parts = case_id.strip().lower().split("/")
        try:
            if len(parts) < 4 or not all(part.count(":") == 1 for part in parts[4:]):
                raise UsageError("write OP/KIND/SHAPE/DTYPE[/NAME:VALUE]..., as in lstsq/normal/3x8/float32")
            if parts[0] not in self.ops:
                raise unknown("op", parts[0], self.ops)
            op, named = self.ops[parts[0]], dict(part.split(":") for part in parts[4:])
            for name in named.keys() - op.all_params.keys():
                raise unknown(f"parameter of {op.name}", name, op.all_params)
            return op.case(parts[1], parts[2], parts[3], **named)
        except UsageError as error:
            raise UsageError(f"in the case id {case_id!r}: {error}") from None

    @cached_property
    def check_names(self) -> list[str]:
        """Every check's name, read from the source: importing the references would cost the gate a second."""
        files = [*PACKAGE_DIR.glob("checks/*.py"), *(f for s in self.suites for f in s.folder.glob("reference/*.py"))]
        return sorted({name for file in files for name in _CHECK.findall(file.read_text("utf-8"))})
