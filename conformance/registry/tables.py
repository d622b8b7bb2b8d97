"""The `[[gap]]` or `[[cause]]` tables of a file, as people save it."""

from __future__ import annotations

import sys
from collections.abc import Collection, Mapping
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, TypeVar, get_args, get_origin

import msgspec

from conformance.errors import UsageError, unknown
from conformance.files import read_text

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

SCHEMA = 1
MAX_BYTES = 4 << 20
_Entry = TypeVar("_Entry", bound=msgspec.Struct)
#: A run reads the built-in files twice, for their witnesses and for their gaps.
_parsed = lru_cache(maxsize=256)(tomllib.loads)


def read_tables(path: Path, name: str = "gap") -> list[dict[str, Any]]:
    text = read_text(path, MAX_BYTES)
    try:
        document = {key.lower(): value for key, value in _parsed(text).items()}
        for key in document.keys() - {name, "schema"}:
            raise UsageError(f"{unknown('table or key', key, [name, 'schema'])} Each entry begins with [[{name}]].")
        if document.get("schema", SCHEMA) != SCHEMA:
            raise UsageError(f"schema {document['schema']!r} is not one that this release reads; upgrade it")
        tables = document.get(name, [])
        if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
            raise UsageError(f"begin each entry with [[{name}]], in double brackets")
    except (UsageError, ValueError) as error:
        raise UsageError(f"{path}: {error}") from None
    except RecursionError:
        raise UsageError(f"{path}: values are nested too deeply; a {name} needs only flat lists and tables") from None
    return tables


def as_entry(table: Mapping[str, Any], entry: type[_Entry], keywords: Mapping[str, Collection[str]]) -> _Entry:
    """The table as this struct. One string may stand for a list, and letter case is free in names and `keywords`.

    `keywords` has the words that each such field allows, or none if it allows any.
    """

    def fitted(name: str, value: Any, wanted: Any) -> Any:
        if get_origin(wanted) is list:
            items = value if isinstance(value, list) else [value]
            return [fitted(name, item, get_args(wanted)[0]) for item in items]
        if isinstance(value, dict):
            return {key.lower(): fitted(name, item, str) for key, item in value.items()}
        if name not in keywords or not isinstance(value, str):
            return value
        word = value.strip().lower()
        if keywords[name] and word not in keywords[name]:
            raise unknown(name, word, keywords[name])
        return word

    fields, types = {}, _field_types(entry)
    for written, value in table.items():
        name = written.lower().replace("-", "_")
        if name not in types:
            raise unknown("field", written, types)
        if name in fields:
            raise UsageError(f"{name} is given twice")
        fields[name] = fitted(name, value, types[name])
    try:
        return msgspec.convert(fields, entry)
    except msgspec.ValidationError as error:
        message = str(error).replace("`$.", "`")
        if "at `versions" in message or "at `fixed_in" in message:
            message += '; write a table of quoted versions, like { torch = "2.10.0" }'
        raise UsageError(message) from None


@cache
def _field_types(entry: type[msgspec.Struct]) -> dict[str, Any]:
    return {field.name: field.type for field in msgspec.structs.fields(entry)}
