"""Numbers and long lines, as a script writes them."""

from __future__ import annotations

import ast
import math
import re
import textwrap
from collections.abc import Iterable

import numpy as np

from conformance.dtypes import Array

#: A string, a `space` at which a line may break, or any other character.
_TOKEN = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|(?P<space>, | (?=[-+*/@] |else |for |in ))|.""")


def number(value: complex, digits: int = 17) -> str:
    """The shortest text that keeps this many digits."""
    if isinstance(value, complex):
        parts = number(value.real, digits), number(value.imag, digits)
        if "np." in "".join(parts):
            return f"complex({', '.join(parts)})"
        sign = "+" if value.imag > 0 else ""
        return f"{parts[0]}{sign}{parts[1]}j" if value.imag else parts[0]
    if isinstance(value, int):
        return str(value)
    if not math.isfinite(value):
        name = "np.nan" if math.isnan(value) else "np.inf"
        return f"-{name}" if math.copysign(1, value) < 0 else name
    text = repr(float(f"{value:.{digits}g}"))
    return text.removesuffix(".0") if text != "-0.0" else text


def nested(array: Array, digits: int = 17) -> str:
    """Nested lists. A float32 gets the fewest digits that give it back."""
    if array.ndim:
        return f"[{', '.join(nested(np.asarray(part), digits) for part in array)}]"
    if array.dtype.kind == "c":
        return number(complex(float(str(array.real)), float(str(array.imag))), digits)
    return number(math.copysign(float(str(array)), array.item()) if array.dtype.kind == "f" else array.item(), digits)


def upward(bound: Array) -> Array:
    """Rounded up to three digits."""
    with np.errstate(all="ignore"):
        return np.reshape([float(f"{value * 1.005:.3g}") for value in np.ravel(bound)], np.shape(bound))


def indented(lines: Iterable[str]) -> list[str]:
    return [textwrap.indent(line, "    ") for line in lines]


def wrapped(line: str, width: int) -> list[str]:
    """A comment is broken between words, and code after a comma or before an operator that lies within brackets."""
    indent = line[: len(line) - len(line.lstrip())]
    if line.lstrip().startswith("#"):
        return textwrap.wrap(line, width, subsequent_indent=f"{indent}# ", break_on_hyphens=False)
    lines, start, lead, depth, last = [], 0, "", 0, None
    for token in _TOKEN.finditer(line):
        if len(lead) + token.end() - start - token[0].endswith(" ") > width and last is not None:
            lines.append(lead + line[start:last].rstrip())
            start, lead, last = last, indent + "    ", None
        depth += (token[0] in ("(", "[", "{")) - (token[0] in (")", "]", "}"))
        if depth and token["space"]:
            last = token.end()
    return [*lines, lead + line[start:]]


def names_in(lines: Iterable[str]) -> set[str]:
    """All that the statements name, with and without its attributes: `np`, `np.linalg` and `np.linalg.norm`."""
    return set(map(_dotted, ast.walk(ast.parse("\n".join(lines)))))


def _dotted(node: ast.AST) -> str:
    if isinstance(node, ast.Attribute):
        return f"{_dotted(node.value)}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else ""


def wrong_if(condition: str, message: str) -> str:
    """`message` may have fields, as an f-string does."""
    prefix = "f" if "{" in message else ""
    return f"if {condition}:\n    sys.exit({prefix}'wrong: {message}')"
