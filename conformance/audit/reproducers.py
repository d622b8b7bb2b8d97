"""Saving a function's wrong call: its arguments, and a script that makes the call again and judges it."""

from __future__ import annotations

import ast
import inspect
import io
import linecache
import pickle
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from types import FunctionType, MethodType, ModuleType
from typing import Any

from conformance.audit.judging import Judged, State
from conformance.audit.snapshot import unwrapped

Arguments = tuple[Sequence[Any], Mapping[str, Any]]
#: In the place of `fast`, for a function that is judged against itself.
COMPILED = object()
_SCRIPT = ("__main__", "__mp_main__")
_END = """
fast = {fast}
slow = {slow}
for args, kwargs in saved["calls"]:  # The last was the wrong one.
    own_args, own_kwargs = {own}
    assert_correct(slow, *args, got=fast(*own_args, **own_kwargs), gradients={gradients}, **kwargs)
print("right")
"""


def saving(judged: Judged, fast: Any, slow: Any, calls: Sequence[Arguments], is_pure: bool) -> Judged:
    """Adds to what the verdict saves. Unless the function `is_pure`, it gets copies of its arguments."""
    if judged.state is not State.WRONG:
        return judged

    def save(folder: Path) -> Path:
        if judged.save:
            judged.save(folder)
        script, is_a_gradient = _Script(), ".grad" in judged.worst
        reference = script.name_for(slow)
        own = f"torch.compile({reference})" if fast is COMPILED else script.name_for(fast)
        if fast is COMPILED:
            script.imports["import torch"] = None
        if fast is COMPILED and is_a_gradient:  # Its backward pass is to run twice.
            script.imports["import torch._functorch.config"] = None
            script.definitions.append("torch._functorch.config.donated_buffer = False")
        script.values["calls"] = list(calls)
        (folder / "operands.pickle").write_bytes(script.pickled())
        end = _END.format(
            gradients=is_a_gradient,
            fast=own,
            slow=reference,
            own="args, kwargs" if is_pure else "copy.deepcopy((args, kwargs))",
        )
        (folder / "reproduce.py").write_text(script.text() + end, "utf-8")
        return folder / "reproduce.py"

    return replace(judged, save=save)


class _Script:
    """What can be imported is. What the program's script defines is copied, since importing that would run it."""

    def __init__(self) -> None:
        self.imports: dict[str, None] = {}
        self.definitions: list[str] = []
        self.values: dict[str, Any] = {}
        self._globals: list[str] = []
        self._names: dict[int, str] = {}

    def name_for(self, value: Any) -> str:
        """An expression for a function, a class or a module."""
        while (inner := unwrapped(value)) is not value:
            value = inner
        if isinstance(value, MethodType) and not isinstance(value.__self__, type):
            name = "__call__" if value.__name__.endswith("call_impl") else value.__name__
            return f"{self._saved(value.__self__)}.{name}".removesuffix(".__call__")
        if isinstance(value, MethodType):
            return f"{self.name_for(value.__self__)}.{value.__name__}"
        module, path = getattr(value, "__module__", None), getattr(value, "__qualname__", None)
        if module and path and module not in _SCRIPT and "<" not in path:
            self.imports[f"import {module}"] = None
            return f'getattr({module}.{path}, "_torchdynamo_orig_callable", {module}.{path})'
        return self._defined(value) if _source_of(value) else self._saved(value)

    def _saved(self, value: Any) -> str:
        name = f"value{len(self.values)}"
        self.values[name] = value
        return f"saved[{name!r}]"

    def _defined(self, value: Any) -> str:
        if id(value) not in self._names:
            source = _source_of(value)
            is_named = source.__name__ != "<lambda>"
            name = self._names[id(value)] = source.__name__ if is_named else f"function{len(self._names)}"
            members = vars(source).values() if isinstance(source, type) else [source]
            for function in filter(None, map(_source_of, members)):
                self._take_in_what_it_names(function)
            node = _node_of(source)
            for used in _globals_in(node):
                if used in (scope := vars(sys.modules[source.__module__])):
                    self._take_in(used, scope[used])
            self.definitions.append(ast.unparse(node) if is_named else f"{name} = {ast.unparse(node)}")
        return self._names[id(value)]

    def _take_in_what_it_names(self, function: Any) -> None:
        if isinstance(function, FunctionType):
            cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
            for name, cell in cells:
                if name != "__class__":
                    self._take_in(name, cell.cell_contents)

    def _take_in(self, name: str, value: Any) -> None:
        if name in self._globals or id(unwrapped(value)) in self._names:
            return
        if isinstance(value, ModuleType):
            self.imports[f"import {value.__name__}" + f" as {name}" * (name != value.__name__)] = None
        elif type(value) in (bool, int, str):
            self.definitions.append(f"{name} = {value!r}")
        elif _source_of(unwrapped(value)):
            if (expression := self.name_for(value)) != name:
                self.definitions.append(f"{name} = {expression}")
        else:
            self._globals.append(name)
            self.values[name] = value

    def pickled(self) -> bytes:
        """An object's class may bring more definitions, and so more values."""
        script = self

        class Pickler(pickle.Pickler):
            def reducer_override(self, value: Any) -> Any:
                if isinstance(value, type | FunctionType) and value.__module__ in _SCRIPT:
                    script.name_for(value)
                return NotImplemented

        while True:
            values, file = dict(self.values), io.BytesIO()
            Pickler(file).dump(values)
            if len(values) == len(self.values):
                return file.getvalue()

    def text(self) -> str:
        head = [
            '"""A call that `conformance audit` found wrong. This unpickles the file beside it."""',
            "\nimport copy\nimport pathlib\nimport pickle\nimport sys\n",
            f"sys.path.insert(0, {str(Path(sys.path[0]).absolute())!r})",
            *(
                ['sys.modules["__mp_main__"] = sys.modules["__main__"]']
                if sys.modules["__main__"].__name__ != "__main__"
                else []
            ),
            *self.imports,
            "from conformance.testing import assert_correct",
        ]
        loading = [
            'saved = pickle.loads(pathlib.Path(__file__).with_name("operands.pickle").read_bytes())',
            *(f"{name} = saved[{name!r}]" for name in self._globals),
        ]
        return "\n\n\n".join(["\n".join(head), *self.definitions, "\n".join(loading)])


def _source_of(value: Any) -> Any:
    """The Python function or class that it is, or that it wraps as a Triton kernel or a jitted function does."""
    for name in ("__func__", "__wrapped__", "fn"):
        if not isinstance(value, type) and isinstance(getattr(value, name, None), FunctionType):
            return _source_of(getattr(value, name))
    return value if isinstance(value, type | FunctionType) else None


def _globals_in(node: ast.AST) -> list[str]:
    """The names that it reads, but for those that it also binds."""
    names = [one for one in ast.walk(node) if isinstance(one, ast.Name)]
    bound = {one.id for one in names if isinstance(one.ctx, ast.Store)}
    bound |= {one.arg for one in ast.walk(node) if isinstance(one, ast.arg)}
    return [one.id for one in names if one.id not in bound]


def _node_of(source: Any) -> ast.AST:
    """Without a decorator that compiles it."""
    file = source.__code__.co_filename if isinstance(source, FunctionType) else inspect.getfile(source)
    for node in ast.walk(ast.parse("".join(linecache.getlines(file)))):
        if isinstance(node, ast.Lambda) and source.__name__ == "<lambda>":
            if node.lineno == source.__code__.co_firstlineno:
                return node
        elif isinstance(node, ast.FunctionDef | ast.ClassDef) and node.name == source.__name__:
            first = min(one.lineno for one in (node, *node.decorator_list))
            if isinstance(source, type) or first == source.__code__.co_firstlineno:
                node.decorator_list = [one for one in node.decorator_list if "compile" not in ast.unparse(one)]
                return node
    raise LookupError(f"the source of {source.__name__} cannot be read")
