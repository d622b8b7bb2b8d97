"""A call with its keyword arguments written in, and the branches that they rule out removed."""

from __future__ import annotations

import ast
import contextlib
import copy
import re
from collections.abc import Mapping


def specialised(function: ast.FunctionDef, options: Mapping[str, str]) -> ast.FunctionDef:
    """`options` has the source of each value. An argument that the call rebinds stays one, with that as its default."""
    function = copy.deepcopy(function)
    inner = [node for statement in function.body for node in ast.walk(statement)]
    rebound = {node.id for node in inner if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    rebound |= {node.arg for node in inner if isinstance(node, ast.arg)}
    arguments = function.args
    constants = {one.arg: options[one.arg] for one in arguments.kwonlyargs if one.arg not in rebound}
    arguments.kwonlyargs = [one for one in arguments.kwonlyargs if one.arg in rebound]
    arguments.kw_defaults = [_parsed(options[one.arg]) for one in arguments.kwonlyargs]
    _Folder(constants).generic_visit(function)
    returns = [at for at, statement in enumerate(function.body) if isinstance(statement, ast.Return)]
    function.body = function.body[: returns[0] + 1] if returns else function.body
    return function


def _parsed(source: str) -> ast.expr:
    return ast.parse(source, mode="eval").body


class _Folder(ast.NodeTransformer):
    def __init__(self, constants: Mapping[str, str]) -> None:
        self._constants = constants

    def visit_Name(self, node: ast.Name) -> ast.AST:
        return _parsed(self._constants[node.id]) if node.id in self._constants else node

    def generic_visit(self, node: ast.AST) -> ast.AST:
        node = super().generic_visit(node)
        if getattr(node, "body", None) == []:
            node.body = [ast.Pass()]  # type: ignore[attr-defined]
        operation = isinstance(node, ast.Compare | ast.BoolOp | ast.UnaryOp | ast.Subscript | ast.Call)
        if operation and not any(isinstance(inner, ast.Name) for inner in ast.walk(node)):
            with contextlib.suppress(Exception):  # It may be in a branch that is never taken.
                value = eval(ast.unparse(node), {})
                return ast.Constant(value) if isinstance(value, bool | str) else node
        return node

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.AST:
        node.values = [self.visit(value) for value in node.values]
        while len(node.values) > 1 and isinstance(first := node.values[0], ast.Constant):
            if bool(first.value) == isinstance(node.op, ast.Or):
                return first
            del node.values[0]
        return node if len(node.values) > 1 else node.values[0]

    def visit_IfExp(self, node: ast.IfExp | ast.If) -> object:
        self.generic_visit(node)
        return (node.body if node.test.value else node.orelse) if isinstance(node.test, ast.Constant) else node

    visit_If = visit_IfExp

    def visit_Expr(self, node: ast.Expr | ast.Assign) -> ast.AST | None:
        self.generic_visit(node)
        return None if re.match(r"require\(True,|(\w+) = \1$", ast.unparse(node)) else node

    visit_Assign = visit_Expr
