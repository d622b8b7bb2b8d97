"""The tree of commands. Each imports what it needs when it runs, so that `--help` is instant."""

from __future__ import annotations

from collections.abc import Callable
from typing import Annotated

import typer

from conformance import __version__
from conformance.cli import auditing, checking, gaps, inspecting, judging, triaging, watching

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
command: Callable[..., None]
for command in (judging.run, judging.gate, judging.report, judging.diff):
    app.command()(command)
for command in (
    checking.check,
    triaging.hunt,
    triaging.shrink,
    triaging.repro,
    inspecting.doctor,
    inspecting.describe,
    inspecting.calibrate,
):
    app.command()(command)
app.command("list")(inspecting.list_cases)
for command in (auditing.audit, watching.watch):
    app.command(context_settings={"allow_interspersed_args": False})(command)
app.add_typer(gaps.app, name="gaps")


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"gpu-conformance {__version__}")
        raise typer.Exit


@app.callback()
def _about(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Does this framework, on this GPU, compute the right answer?

    Exit status: 0 the gate passes; 1 it fails; 2 bad usage or input; 3 it could not judge.

    Any command takes --debug, which shows the traceback of a mistake in a suite.
    """
