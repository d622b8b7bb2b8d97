"""Imports some modules, and forks a process for each client. It ends when its standard input does."""

import contextlib
import gc
import importlib
import marshal
import os
import runpy
import select
import signal
import socket
import sys
import traceback

ROOT = os.path.abspath(f"{__file__}/../../..")
#: The variables that Python or a framework reads as it starts.
READ_EARLY = ("PYTHON", "LANG", "LC_", "OMP_", "MKL_", "OPENBLAS_", "TF_", "XLA_FLAGS", "TORCHDYNAMO_")
#: A worker has these unless the user says otherwise.
DEFAULTS = {"OMP_NUM_THREADS": "1"}
#: Importing JAX sets this one, after the servers have started.
IGNORED = "TF_CPP_MIN_LOG_LEVEL"


def read_early(environment):
    merged = {**DEFAULTS, **environment}
    return {name: value for name, value in merged.items() if name.startswith(READ_EARLY) and name != IGNORED}


def start(words, source):
    """What `python WORDS` does."""
    if words[0] == "-B":
        sys.dont_write_bytecode, words = True, words[1:]
    if words[0] == "-m":
        sys.argv[:], sys.path[:1] = words[1:], [os.getcwd(), ROOT]
        runpy.run_module(words[1], run_name="__main__", alter_sys=True)
        return
    is_file = words[0] not in ("-", "-c")
    sys.argv[:] = ["-c", *words[2:]] if words[0] == "-c" else words
    sys.path[0] = os.path.dirname(os.path.abspath(words[0])) if is_file else ""
    exec(compile(source, words[0] if is_file else "<string>", "exec"), {"__name__": "__main__"})


def run(words, source):
    """The exit status."""
    try:
        start(words, source)
    except SystemExit as end:
        if end.code is None or isinstance(end.code, int):
            return end.code or 0
        print(end.code, file=sys.stderr)
        return 1
    except BaseException:
        traceback.print_exc()
        return 1
    return 0


def answer(line, streams, words, source, folder, environment):
    """The program's exit status."""
    if not (program := os.fork()):
        os.setsid()
        line.close()
        for number, stream in enumerate(streams):
            os.dup2(stream, number)
            os.close(stream)
        sys.stdin = sys.__stdin__ = os.fdopen(0, closefd=False)
        sys.stdout = sys.__stdout__ = os.fdopen(1, "w", 1, closefd=False)
        sys.stderr = sys.__stderr__ = os.fdopen(2, "w", 1, errors="backslashreplace", closefd=False)
        os.chdir(folder)
        os.environ.clear()
        os.environ.update(environment)
        sys.executable = environment["TESTS_WARM_PYTHON"]
        status = run(words, source)
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(status)
    if line in select.select([line, os.pidfd_open(program)], [], [])[0]:
        os.killpg(program, signal.SIGKILL)
    return os.waitstatus_to_exitcode(os.waitpid(program, 0)[1])


def serve(line, modules, settings):
    """A client whose environment needs a new interpreter gets None."""
    streams = socket.recv_fds(line, 1, 3)[1]
    try:
        request = marshal.load(line.makefile("rb"))
        if read_early(request[-1]) != settings:
            line.sendall(marshal.dumps(None))
            return
        with contextlib.suppress(Exception):  # The program then meets the error itself.
            for name in modules:
                importlib.import_module(name)
        gc.freeze()
        if not os.fork():
            try:
                signal.signal(signal.SIGINT, signal.default_int_handler)
                line.sendall(marshal.dumps(answer(line, streams, *request)))
            finally:
                os._exit(0)
    finally:
        for stream in streams:
            os.close(stream)


def main(descriptor, *modules):
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for pytest, which then closes the input.
    sys.path[0] = ROOT
    os.environ.update({**DEFAULTS, **os.environ})
    listening, settings = socket.socket(fileno=int(descriptor)), read_early(os.environ)
    while sys.stdin not in select.select([sys.stdin, listening], [], [])[0]:
        with contextlib.suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
        with listening.accept()[0] as line, contextlib.suppress(OSError, EOFError):  # A client may be killed.
            serve(line, modules, settings)
    os._exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
