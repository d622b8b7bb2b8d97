"""What an audit was asked for, and the folder through which each of the program's processes learns it."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Iterable
from functools import cache
from pathlib import Path

import msgspec

from conformance.audit import startup
from conformance.errors import UsageError
from conformance.files import writing

_FILE = "settings.json"
_NAME = r"[^\W\d]\w*(?:\.[^\W\d]\w*)*"


class Pair(msgspec.Struct, frozen=True):
    """A function or a module class, and its plain twin. Each is given as MODULE:NAME."""

    fast: str
    slow: str

    def __str__(self) -> str:
        return f"{self.fast}={self.slow}"


class Settings(msgspec.Struct, frozen=True):
    """`save` is an absolute path, or empty. `functions` has the names of the bound functions, by framework."""

    pairs: tuple[Pair, ...]
    poison: bool
    save: str
    functions: dict[str, list[str]]
    modules: list[str]


def settings_for(against: Iterable[str], poison: bool, save: str | os.PathLike[str] | None) -> Settings:
    pairs = tuple(dict.fromkeys(map(_pair, against)))
    for pair in pairs:
        if sum(other.fast == pair.fast for other in pairs) > 1:
            raise UsageError(f"{pair.fast} is given two twins; keep one")
    if save is not None:
        _check_folder(Path(save))
    return Settings(pairs, poison, "" if save is None else os.path.abspath(save), *_bound_functions())


def _pair(text: str) -> Pair:
    found = isinstance(text, str) and re.fullmatch(f"({_NAME}:{_NAME})=({_NAME}:{_NAME})", text)
    if not found:
        raise UsageError(f"{text!r} is no pair; write MODULE:FAST=MODULE:SLOW, as in kernels:rms_norm=model:rms_norm")
    if found[1] == found[2]:
        raise UsageError(f"{text} has one name on both sides; name the plain twin after the =")
    return Pair(found[1], found[2])


def _check_folder(folder: Path) -> None:
    """It is made only when there is something to save."""
    with writing(folder):
        nearest = next(one for one in (folder, *folder.absolute().parents) if one.exists())
        if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
            raise UsageError(f"cannot save in {folder}: {nearest} is no folder that can be written to")
        if nearest is folder and any(folder.iterdir()):
            raise UsageError(f"{folder} has files in it; save in a new or an empty folder")


@cache
def _bound_functions() -> tuple[dict[str, list[str]], list[str]]:
    from conformance.case.catalog import Catalog
    from conformance.watch.program import modules_of
    from conformance.watch.translate import Tables

    names = Tables(Catalog()).names
    functions = {framework: list(table["functions"]) for framework, table in names.items() if framework != "torch"}
    return functions, sorted({*modules_of(names), startup.TRITON})


def import_groups(settings: Settings) -> list[list[str]]:
    """The modules to wait for. Within a group, only the end of the outermost import counts."""
    return [settings.modules, *([name] for name in {pair.fast.partition(":")[0] for pair in settings.pairs})]


def install(folder: Path, settings: Settings) -> dict[str, str]:
    """Fills the folder, and gives the environment in which a Python is audited."""
    from conformance.watch import program

    (folder / _FILE).write_bytes(msgspec.json.encode(settings))
    (folder / startup.PACKAGE).write_bytes(bytes(Path(__file__).parents[1]))
    (folder / startup.MODULES).write_text("\n".join(map(" ".join, import_groups(settings))), "utf-8")
    shutil.copyfile(startup.__file__, folder / "_conformance_audit.py")
    return program.install(folder)


def read_settings(folder: Path) -> Settings:
    return msgspec.json.decode((folder / _FILE).read_bytes(), type=Settings)
