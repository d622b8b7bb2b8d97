"""One suite: a folder with `cases/` and `reference/`, imported as a package with a name of its own."""

from __future__ import annotations

import hashlib
import importlib
import re
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from types import ModuleType
from typing import Any

from conformance.case.model import RESERVED, Op
from conformance.case.params import COMMON_PARAMS
from conformance.errors import UsageError, explain

PACKAGE_DIR = Path(__file__).resolve().parent.parent
#: A wheel carries the built-in suite inside the package; a checkout has it beside the package.
BUILTIN_DIR = PACKAGE_DIR / "builtin" if (PACKAGE_DIR / "builtin" / "cases").is_dir() else PACKAGE_DIR.parent


class Suite:
    """Ops are in `cases/NAME.py` or `cases/GROUP/NAME.py`, and each has its namesake under `reference/`.

    `conftest.py` and names that begin with `_` are not ops. A suite may also be one file, whose `OP` comes from
    `declare`. That file then stands for the `folder`.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()
        self.cases = self.folder / "cases"
        self.is_one_file = self.folder.suffix == ".py" and self.folder.is_file()
        if not (self.is_one_file or self.cases.is_dir()):
            advice = "Name the folder that holds cases/, or a Python file that declares an op."
            raise UsageError(f"{folder} is not a suite: it has no cases/ folder. {advice}")
        self._root = self.folder.parent if self.is_one_file else self.folder
        if (old := self.cases / "_implied.py").is_file():
            raise UsageError(f"{old} is no longer read; give each op its function as Op(..., implied=...)")
        self.package = "conformance_suite_" + hashlib.sha256(bytes(self.folder)).hexdigest()[:12]
        if self.package not in sys.modules:
            root = sys.modules[self.package] = ModuleType(self.package)
            root.__path__ = [str(self._root)]

    def op_files(self) -> list[Path]:
        if self.is_one_file:
            return [self.folder]
        groups = [self.cases / path.name for path in sorted(self.folder.glob("reference/[!_.]*")) if path.is_dir()]
        files = (path for folder in (self.cases, *groups) for path in sorted(folder.glob("[!_.]*.py")))
        return [path for path in files if path.name != "conftest.py"]

    def backend_folders(self) -> list[Path]:
        """Whatever has source in `cases/backends/`, unless that is a family of ops."""
        if (self.folder / "reference" / "backends").is_dir():
            return []
        return [
            path
            for path in sorted(self.cases.glob("backends/[!_.]*"))
            if path.suffix == ".py" or any(path.glob("*.py"))
        ]

    def module_of(self, path: Path) -> str:
        return ".".join([self.package, *path.relative_to(self._root).with_suffix("").parts]).removesuffix(".__init__")

    def ops_in(self, path: Path) -> Iterator[Op]:
        """A file defines `OP`, named like itself, or a table `OPS`."""
        module = self.load(path)
        ops: list[Any] = module.OPS if hasattr(module, "OPS") else [getattr(module, "OP", None)]
        if isinstance(ops[0] if ops else None, Op) and ops[0].reference and not hasattr(module, "OPS"):
            if not re.fullmatch("[a-z][a-z0-9_]*", path.stem):
                raise UsageError(f"{path} gives its op its name; use lower-case letters, digits and _ alone")
            ops = [replace(ops[0], name=path.stem)]
        elif self.is_one_file:
            raise UsageError(f"{path} must define OP, as in OP = declare(reference, shapes=...)")
        if not all(isinstance(op, Op) and (op.name == path.stem or hasattr(module, "OPS")) for op in ops):
            raise UsageError(
                f"{path} must define OP, an Op named {path.stem!r} like its file; or begin its name with _"
            )
        for op in ops:
            for name in {*op.params, *op.traits}.intersection((*RESERVED, *COMMON_PARAMS)):
                raise UsageError(f"{path}: every case has a {name!r} already; give the parameter another name")
            yield op if self.is_one_file or path.parent == self.cases else replace(op, group=path.parent.name)

    def reference_file(self, op_file: Path) -> Path:
        return self.folder / "reference" / op_file.relative_to(self.cases)

    def load(self, path: Path) -> ModuleType:
        if not path.is_file():
            raise UsageError(f"{path} is missing; every op needs a module in cases/ and one in reference/")
        if self.is_one_file and str(self._root) not in sys.path:
            sys.path.append(str(self._root))  # Its reference may be in a file beside it.
        try:
            return importlib.import_module(self.module_of(path))
        except Exception as error:
            raise UsageError(explain(error, path)) from error

    def table(self, name: str) -> Any:
        """`VARIANTS` from `cases/_variants.py`, for one. Empty if there is no such file."""
        path = self.cases / f"_{name.lower()}.py"
        if path.is_file() and not hasattr(self.load(path), name):
            raise UsageError(f"{path} must define {name}")
        return getattr(self.load(path), name) if path.is_file() else {}
