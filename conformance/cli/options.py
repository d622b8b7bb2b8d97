"""Options that several commands share."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Targets = Annotated[
    list[str] | None,
    Option("--target", metavar="T", help="FRAMEWORK:DEVICE[:INDEX][+VARIANT]..., as in torch:gpu+magma. Repeatable."),
]
Tier = Annotated[str, Option(metavar="smoke|standard|full", help="How much to cover.")]
Where = Annotated[
    list[str] | None,
    Option(metavar="COND", help="Only cases that meet it: op=lstsq, 'batch>65535', id=ID. Repeatable."),
]
Python = Annotated[str | None, Option(metavar="EXE", help="The Python, or wrapper script, that has the framework.")]
Suites = Annotated[
    list[Path] | None, Option("--suite", metavar="PATH", help="Add your own suite or declared op. Repeatable.")
]
Uses = Annotated[
    list[str] | None,
    Option("--use", metavar="OP=MODULE:FUNCTION", help="Put the op's cases through your own function. Repeatable."),
]
Shard = Annotated[str, Option(metavar="I/N", help="Only part I of N, counting from 1.")]
Timeout = Annotated[float | None, Option(metavar="S", help="Seconds a case may take. Default: by size.")]
MaxMemory = Annotated[str | None, Option(metavar="SIZE", help="Skip cases that need more, as in 8GB.")]
Jobs = Annotated[int | None, Option(metavar="N", min=1, help="CPU processes. Default: the usable cores.")]
Out = Annotated[Path, Option(metavar="RESULTS", help="The results file; gzip if it ends in .gz.")]

ResultFiles = Annotated[list[Path], Argument(metavar="RESULTS...", help="Results files, or all shards of a run.")]
Registries = Annotated[
    list[Path] | None, Option("--registry", metavar="PATH", help="Add a registry file or folder. Repeatable.")
]
NoBuiltin = Annotated[bool, Option("--no-builtin-registry", help="Leave out the gaps that ship with the suite.")]
Strict = Annotated[bool, Option("--strict", help="Fail if the witness of an open gap passes.")]
MaxSkipped = Annotated[int | None, Option(metavar="N", min=0, help="Fail if more than N cases are skipped.")]

Html = Annotated[Path | None, Option(metavar="PAGE", help="Write the HTML report here.")]
Markdown = Annotated[Path | None, Option(metavar="FILE", help="Write a Markdown summary here.")]
Junit = Annotated[Path | None, Option(metavar="XML", help="Write JUnit XML here.")]
Json = Annotated[bool, Option("--json", help="Print JSON in place of text.")]
