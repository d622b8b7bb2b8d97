"""Describing a stack that is not at hand: `torch=2.9 rocm=6.4 gpu=gfx942 magma=false`."""

from __future__ import annotations

from collections.abc import Sequence

import msgspec

from conformance.case.target import FRAMEWORKS, PLATFORMS, parse_framework
from conformance.errors import UsageError, unknown
from conformance.registry.versions import COMPONENTS, parse_version
from conformance.results.schema import Environment


def parse_stack(words: Sequence[str]) -> Environment:
    """A name may stand alone where its version is unknown. Of two values for one name, the later holds."""
    facts = {}
    for word in " ".join(words).lower().replace(",", " ").split():
        name, _, value = word.replace("==", "=").partition("=")
        name = parse_framework(name) if name in ("tf", "pytorch") else name
        if name not in (*COMPONENTS, "cpu", "gpu", "variant"):
            advice = unknown("part of a stack", word, (*COMPONENTS, "cpu", "gpu", "variant"))
            raise UsageError(f"{advice} Write it like torch=2.9 rocm=6.4")
        if name in COMPONENTS and value not in ("", "true", "false") and parse_version(value) is None:
            raise UsageError(f"{word!r} has no version; write it like {name}=2.9")
        facts[name] = value
    frameworks, platforms = ([name for name in names if name in facts] for names in (FRAMEWORKS, PLATFORMS))
    if not frameworks or len(platforms) != 1 or len(set(frameworks) - {"scipy"}) > 1:
        raise UsageError("name one framework and one of cuda, rocm and cpu, as in: torch=2.9 rocm=6.4")
    described = {
        "framework": frameworks[0],
        "platform": platforms[0],
        "device": facts.get("gpu", ""),
        "versions": {name: value for name, value in facts.items() if name in COMPONENTS and parse_version(value)},
        "variants": facts["variant"].split("+") if "variant" in facts else [],
        "capabilities": {"magma": facts["magma"] != "false"} if "magma" in facts else {},
    }
    return msgspec.convert(described, Environment)
