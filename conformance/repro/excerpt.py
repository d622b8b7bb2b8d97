"""Cutting definitions out of the suite's and the engine's source, with all that they need, into one flat module."""

from __future__ import annotations

import ast
from collections.abc import Collection, Mapping
from pathlib import Path

from conformance.case.suite import PACKAGE_DIR
from conformance.repro.specialise import specialised

#: What the public API is replaced by.
STAND_INS = Path(__file__).resolve().with_name("stand_ins.py")


class _Module:
    """A file's top-level names: each is a definition, an outside import, or a name in (or alias of) another file."""

    def __init__(self, path: Path) -> None:
        self.defined: dict[str, ast.stmt] = {}
        self.imports: dict[str, str] = {}
        self.links: dict[str, tuple[Path, str | None]] = {}
        tree = ast.parse(path.read_text("utf-8"))
        for node in tree.body:
            if isinstance(node, ast.FunctionDef | ast.ClassDef):
                self.defined[node.name] = node
            elif isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
                target = node.targets[0] if isinstance(node, ast.Assign) else node.target
                for name, value in zip(getattr(target, "elts", [target]), _parts(target, node.value), strict=True):
                    self.defined[ast.unparse(name)] = ast.Assign([name], value, lineno=node.lineno)
        for inner in ast.walk(tree):
            if isinstance(inner, ast.Import):
                for alias in inner.names:
                    name = alias.asname or alias.name.split(".")[0]
                    self.imports[name] = f"{self.imports.get(name, '')}\nimport {ast.unparse(alias)}".strip()
            elif isinstance(inner, ast.ImportFrom):
                for alias in inner.names:
                    self._add_from(path, inner, alias)

    def _add_from(self, path: Path, node: ast.ImportFrom, alias: ast.alias) -> None:
        name, parts = alias.asname or alias.name, node.module.split(".") if node.module else []
        if not node.level and parts[0] != "conformance":
            self.imports[name] = f"from {node.module} import {ast.unparse(alias)}"
            return
        home = path.parent.joinpath(*parts) if node.level else PACKAGE_DIR.joinpath(*parts[1:])
        if (home / f"{alias.name}.py").is_file():
            self.links[name] = (home / f"{alias.name}.py", None)
        else:
            public = home in (PACKAGE_DIR, PACKAGE_DIR / "worker" / "api")
            self.links[name] = (STAND_INS if public else home.with_suffix(".py"), alias.name)


def _parts(target: ast.expr, value: ast.expr) -> list[ast.expr]:
    if not isinstance(target, ast.Tuple):
        return [value]
    return getattr(value, "elts", None) or [ast.Subscript(value, ast.Constant(at)) for at in range(len(target.elts))]


class Excerpt:
    def __init__(self) -> None:
        self.imports: set[str] = set()
        self._modules: dict[Path, _Module] = {}
        self._names: dict[tuple[Path, str], ast.Name] = {}
        self._definitions: list[tuple[ast.Name, ast.stmt]] = []
        self.locals: set[str] = set()
        #: What the definitions and their imports are called, once `sources` has settled that.
        self.names: set[str] = set()

    def module(self, path: Path) -> _Module:
        if path not in self._modules:
            self._modules[path] = _Module(path)
        return self._modules[path]

    def take(self, path: Path, name: str) -> ast.Name | None:
        """The name that this will have, settled by `sources`. None if it is not ours."""
        module = self.module(path)
        if name in module.links and (theirs := module.links[name][1]):
            return self.take(module.links[name][0], theirs)
        if name in module.imports:
            self.imports.update(module.imports[name].split("\n"))
        if name in module.defined and (path, name) not in self._names:
            flat = self._names[path, name] = ast.Name(name)
            self._definitions.append((flat, _Cutter(self, path, module.defined[name]).cut()))
        return self._names.get((path, name))

    def take_call(self, path: Path, node: ast.FunctionDef, options: Mapping[str, str], name: str) -> ast.Name:
        """A copy of a call under `name`, with the source in `options` in place of its keyword arguments."""
        flat = ast.Name(name)
        self._definitions.append((flat, _Cutter(self, path, specialised(node, options)).cut()))
        return flat

    def sources(self, reserved: Collection[str]) -> list[str]:
        """Each definition, after those that it needs, renamed where two would clash."""
        self.names = {line.split()[-1].split(".")[0] for line in self.imports}
        for flat, node in self._definitions:
            while flat.id in {*reserved, *self.locals, *self.names}:
                flat.id += "_"
            self.names.add(flat.id)
            if isinstance(node, ast.Assign):
                node.targets = [flat]
            elif isinstance(node, ast.FunctionDef | ast.ClassDef):
                node.name = flat.id
        return [ast.unparse(ast.fix_missing_locations(node)).replace("\n\n", "\n") for _, node in self._definitions]


class _Cutter(ast.NodeTransformer):
    """Drops annotations and docstrings, and points global names at their flat ones."""

    def __init__(self, excerpt: Excerpt, path: Path, node: ast.stmt) -> None:
        self.excerpt, self.path, self.node, self.module = excerpt, path, node, excerpt.module(path)
        inner = list(ast.walk(node.value if isinstance(node, ast.Assign) else node))
        self.locals = {n.arg for n in inner if isinstance(n, ast.arg)}
        self.locals |= {n.id for n in inner if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
        self.locals |= {n.name for n in inner if isinstance(n, ast.FunctionDef) and isinstance(node, ast.FunctionDef)}
        self.locals.discard(getattr(node, "name", ""))
        excerpt.locals |= self.locals

    def cut(self) -> ast.stmt:
        if isinstance(self.node, ast.Assign):
            self.node.value = self.visit(self.node.value)
            return self.node
        cut: ast.stmt = self.visit(self.node)
        return cut

    def visit_ClassDef(self, node: ast.ClassDef) -> ast.AST:
        node.body = _without_asides(node.body)
        return self.generic_visit(node)

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        node.returns, node.body = None, _without_asides(node.body)
        node.decorator_list = [d for d in node.decorator_list if ast.unparse(d) not in ("call", "fixed", "invariant")]
        return self.generic_visit(node)

    def visit_arg(self, node: ast.arg) -> ast.AST:
        return ast.arg(node.arg)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST:
        node.annotation = ast.Name("object")
        return self.generic_visit(ast.Assign([node.target], node.value, lineno=node.lineno) if node.value else node)

    def visit_Name(self, node: ast.Name) -> ast.AST:
        return (node.id not in self.locals and self.excerpt.take(self.path, node.id)) or node

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        alias = node.value.id if isinstance(node.value, ast.Name) and node.value.id not in self.locals else ""
        if alias in self.module.links and self.module.links[alias][1] is None:
            return self.excerpt.take(self.module.links[alias][0], node.attr) or ast.Name(node.attr)
        return self.generic_visit(node)


def _without_asides(body: list[ast.stmt]) -> list[ast.stmt]:
    """Docstrings, and imports, which move to the top."""
    texts = [node for node in body if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)]
    return [node for node in body if node not in texts and not isinstance(node, ast.ImportFrom)] or [ast.Pass()]
