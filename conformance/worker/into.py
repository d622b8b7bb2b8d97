"""An op's call as one that writes its result to a given array: with `out=`, or by the method that ends in `_`.

Both are made from the source of the plain call, so an op needs no code for them. Where that does not end in the
framework's own function, a table of `conformance.worker.api` gives the call, or the plain one takes `out` itself.
"""

from __future__ import annotations
import __future__

import ast
import copy
import inspect
import sys
from collections.abc import Callable
from functools import cache
from typing import Any

from conformance.worker import api
from conformance.worker.messages import RunOp

#: How Python and the frameworks say that a function has no such form.
NO_SUCH_FORM = (
    r"\w+\(\) got an unexpected keyword argument 'out'|\w+\(\) takes no keyword arguments"
    r"|\w+\(\) received an invalid combination of arguments|object has no attribute '\w+_'"
    r"|unsupported keyword arguments for mode '\w+': \{'out'\}|\w+\(\) missing \d required positional arguments"
    r"|Did not understand the following kwargs: \['out'\]"
)


def redirected(function: ast.FunctionDef, in_place: bool) -> ast.FunctionDef:
    """`return torch.add(a, b)` becomes `return a.add_(b)`, or `return torch.add(a, b, out=out)` for a keyword."""
    function = copy.deepcopy(function)
    function.decorator_list = []
    if not in_place:
        function.args.kwonlyargs.append(ast.arg("out"))
        function.args.kw_defaults.append(None)
    function.body = _Returns(function.args.args[0].arg if in_place else "").rewritten(function.body)
    return ast.fix_missing_locations(function)


class _Returns(ast.NodeTransformer):
    """`first` names the operand whose method is called. Without it, calls get `out`."""

    def __init__(self, first: str) -> None:
        self._first = first

    def rewritten(self, body: list[ast.stmt]) -> list[ast.stmt]:
        return [self.visit(statement) for statement in body]

    def visit_FunctionDef(self, inner: ast.FunctionDef) -> ast.stmt:
        return inner

    def visit_Return(self, statement: ast.Return) -> ast.stmt:
        if isinstance(call := statement.value, ast.IfExp):
            return ast.If(call.test, [self.visit(ast.Return(call.body))], [self.visit(ast.Return(call.orelse))])
        # A bare name is a helper of the suite's.
        if isinstance(call, ast.Call) and not isinstance(call.func, ast.Name):
            if not self._first:
                call.keywords.append(ast.keyword("out", ast.Name("out", ast.Load())))
                return statement
            if isinstance(call.func, ast.Attribute) and call.args and ast.unparse(call.args[0]) == self._first:
                call.func = ast.Attribute(call.args.pop(0), f"{call.func.attr}_", ast.Load())
                return statement
        reason = f"the call is not to one function that could {'work in place' if self._first else 'take `out`'}"
        return ast.parse(f"require(False, {reason!r})").body[0]


@cache
def _rewritten(call: Callable[..., Any], op: str, in_place: bool) -> Callable[..., Any]:
    module = sys.modules[call.__module__]
    source = module.__loader__.get_source(module.__name__)  # type: ignore[union-attr]
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.keyword) and node.arg == op and isinstance(row := node.value, ast.Lambda):
            node = ast.parse(f"def {op}({ast.unparse(row.args)}): return {ast.unparse(row.body)}").body[0]
        if isinstance(node, ast.FunctionDef) and node.name == op:
            tree, names = ast.Module([redirected(node, in_place)], []), dict[str, Any]()
            code = compile(tree, call.__code__.co_filename, "exec", __future__.annotations.compiler_flag)
            vars(module).setdefault("require", api.require)
            exec(code, vars(module), names)
            return names[op]  # type: ignore[no-any-return]
    raise api.Unsupported("the call's source is not in its file, so it cannot be given another form")


def form_of(call: Callable[..., Any], request: RunOp) -> Callable[..., Any]:
    """The call that the request asks for in place of this plain one. A table's row goes with its own suite's call."""
    in_place = request.into == "in-place"
    row = (api.IN_PLACE if in_place else api.WITH_OUT).get(request.op)
    if row and call is api.CALLS[request.op] and row.__module__.partition(".")[0] == call.__module__.partition(".")[0]:
        return row
    if not in_place and "out" in inspect.signature(call).parameters:
        return call
    return _rewritten(call, request.op, in_place)


def destined(call: Callable[..., Any], request: RunOp) -> Callable[..., Any]:
    """A function of all the request's operands, which gives what the call has left where it was to write."""
    results, count, takes_out = list(request.results), len(request.op_operands), request.into == "out"

    def writing(*operands: Any, **keywords: Any) -> list[Any]:
        # Views of the same memory, in case the call points its arrays elsewhere.
        views, outs = [operands[at][...] for at in results], tuple(operands[at] for at in results)
        if takes_out:
            keywords["out"] = outs if len(outs) > 1 else outs[0]
        call(*operands[:count], **keywords)
        return views

    return writing
