"""The command line's entry point: how signals and errors become messages and exit statuses."""

from __future__ import annotations

import os
import signal
import sys
from types import FrameType

from conformance.cli.streams import guard
from conformance.errors import DEBUG, ConformanceError


class _Stopped(BaseException):
    """Not a KeyboardInterrupt, which Typer would turn into an exit status of its own."""

    obeyed = False

    def __del__(self) -> None:
        """Python drops an exception that is raised in a finaliser or a hook. The stop then comes again."""
        if not self.obeyed:
            number = signal.Signals[self.args[0]]
            signal.signal(signal.SIGALRM, lambda _, frame: _stop(number, frame))
            signal.setitimer(signal.ITIMER_REAL, 0.01)


def _stop(number: int, frame: FrameType | None) -> None:
    for other in (signal.SIGINT, signal.SIGTERM):
        signal.signal(other, signal.SIG_IGN)  # A second signal must not cut the clean-up short.
    raise _Stopped(signal.Signals(number).name)


def main() -> None:
    output, _ = guard("stdout"), guard("stderr")
    try:
        _command()
    finally:
        if output:
            sys.stdout.flush()
            if output.failure:
                print(f"conformance: cannot write to standard output: {output.failure.strerror}", file=sys.stderr)
                sys.exit(2)


def _command() -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _stop)
    sys.unraisablehook = lambda dropped: None if dropped.exc_type is _Stopped else sys.__unraisablehook__(dropped)
    # Any command takes --debug, anywhere among its own arguments.
    own = sys.argv[: sys.argv.index("--")] if "--" in sys.argv else sys.argv
    if "--debug" in own:
        sys.argv.remove("--debug")
        os.environ[DEBUG] = "1"
    try:
        from conformance.cli.commands import app  # Only now, so that a stop during the import is a clean one too.

        app(prog_name="conformance")
    except ConformanceError as error:
        print(f"conformance: {error}", file=sys.stderr)
        sys.exit(error.status)
    except _Stopped as stopped:
        stopped.obeyed = True
        advice = "; it goes on with --resume" if "run" in own else ""
        print(f"conformance: stopped by {stopped}{advice}", file=sys.stderr)
        sys.exit(3)
    except Exception:
        # Python's own status for this is 1, which would read as a verdict on the target.
        sys.excepthook(*sys.exc_info())
        print("conformance: this is a fault in gpu-conformance itself, so nothing was judged", file=sys.stderr)
        sys.exit(3)
