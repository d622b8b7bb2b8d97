"""A script's statements as lines of text: one to a line if there is room, and closer together if there is not."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from conformance.triage.repro.numbers import FILE
from conformance.triage.repro.text import wrapped

#: Lines are wider only if a script does not fit otherwise.
_WIDTH, _WIDER = 120, (140, 160, 200)
_COMPOUND = ("if ", "elif ", "else:", "for ", "while ", "with ", "try:", "except", "finally:", "def ", "class ", "@")


def laid_out(statements: Sequence[str], most: int, may_join: bool) -> list[str]:
    """The plainest layout that fits, or else the shortest. Only with `may_join` does a line get several statements."""
    lines = [line for line in "\n".join(statements).split("\n") if line]
    for layout in _layouts(lines, may_join):
        if len(layout) <= most:
            break
    return layout


def _layouts(lines: Sequence[str], may_join: bool) -> Iterator[list[str]]:
    yield _wrapped(lines, _WIDTH)
    yield _wrapped(_with_short_blocks_folded(lines, _WIDTH), _WIDTH)
    if may_join:
        for width in (_WIDTH, *_WIDER):
            yield _wrapped(_with_short_blocks_folded(_joined(lines, width), width), width)


def _wrapped(lines: Sequence[str], width: int) -> list[str]:
    return [part for line in lines for part in wrapped(line, width)]


def _depth(line: str) -> int:
    return len(line) - len(line.lstrip())


def _is_simple(line: str) -> bool:
    return not line.lstrip().startswith(("#", *_COMPOUND))


def _joined(lines: Sequence[str], width: int) -> list[str]:
    """With semicolons between neighbouring simple statements."""
    joined = [lines[0]]
    for line in lines[1:]:
        last = joined[-1]
        both = f"{last}; {line.lstrip()}"
        are_simple = _is_simple(last) and _is_simple(line) and "#" not in last and FILE not in both
        if are_simple and _depth(last) == _depth(line) and len(both) <= width:
            joined[-1] = both
        else:
            joined.append(line)
    return joined


def _with_short_blocks_folded(lines: Sequence[str], width: int) -> list[str]:
    """A block of one simple line goes after its colon."""
    folded = [lines[0]]
    for line, following in zip(lines[1:], [*lines[2:], ""], strict=True):
        head = folded[-1]
        both = f"{head} {line.lstrip()}"
        is_alone = head.endswith(":") and "#" not in head and _depth(following) < _depth(line) > _depth(head)
        if is_alone and _is_simple(line) and len(both) <= width:
            folded[-1] = both
        else:
            folded.append(line)
    return folded
