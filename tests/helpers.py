"""Running the product as a user does, and building small results by hand."""

import gzip
import json
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.forked import forked
from tests.warm import warm_python

ROOT = Path(__file__).parent.parent
DOUBLES = ROOT / "tests" / "doubles"
FAULTY = ROOT / "tests" / "suites" / "faulty"
COMMAND = [sys.executable, "-m", "conformance"]


def conformance(*arguments, cwd=ROOT, **options):
    """With other `options` for `subprocess.run` than `env`, the command starts in a new interpreter."""
    words = list(map(str, arguments))
    if options.keys() - {"env"}:
        done = subprocess.run([*COMMAND, *words], capture_output=True, text=True, cwd=cwd, **options)
    else:
        done = forked(words, cwd, **options)
    assert "Traceback" not in done.stderr or options.get("env") or "--debug" in words, done.stderr
    done.text = done.stdout + done.stderr
    return done


def lines_of(path):
    data = path.read_bytes()
    return [json.loads(line) for line in (gzip.decompress(data) if path.suffix == ".gz" else data).splitlines()]


def results_in(path):
    return {line["id"]: line for line in lines_of(path) if line["type"] == "case"}


def run(folder, *arguments, name="results.jsonl", **options):
    """The finished command, with its `results` by case id. Unless told, it has one job, and so imports only once."""
    done = conformance("run", "--jobs", "1", *arguments, "--out", folder / name, **options)
    done.path = folder / name
    done.results = results_in(done.path) if done.path.exists() else {}
    return done


def slow(*values):
    """One set of a test's parameters, left to `make oracle`."""
    return pytest.param(*values, marks=pytest.mark.slow)


def ids(*case_ids):
    return ["--where", "id=" + ",".join(case_ids)]


def wrapper(folder, before="", python=None, **environment):
    """A script to give to --python."""
    script = folder / "python-wrapper"
    exports = "".join(f"export {name}={shlex.quote(str(value))}\n" for name, value in environment.items())
    script.write_text(f'#!/bin/sh\n{exports}{before}\nexec {shlex.quote(str(python or warm_python()))} "$@"\n')
    script.chmod(0o755)
    return script


def ran(script, folder):
    """A reproducer's text, run as its user would."""
    return subprocess.run([warm_python(), "-B", "-c", script], cwd=folder, capture_output=True, text=True)


def write_files(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def make_environment(folder, version):
    """Whether a virtual environment of this Python version, from the PATH or pyenv, could be made."""
    candidates = [shutil.which(f"python{version}"), *Path.home().glob(f".pyenv/versions/{version}.*/bin/python")]
    made = (subprocess.run([base, "-m", "venv", folder], capture_output=True) for base in filter(None, candidates))
    return any(done.returncode == 0 for done in made)


def stored_run(path, cases, target="torch:gpu", complete=True, shard=(1, 1), **stack):
    """Write a results file. Each case is an id, or a dict of the fields that differ from a pass."""
    stack = {"framework": "torch", "platform": "cuda", "device": "A card", "versions": {"torch": "2.9.1"}, **stack}
    selection = {"tier": "standard", "where": [], "digest": "0", "shard": shard}
    header = {"type": "header", "schema": 1, "version": "0.1.0", "started": "2026-01-01T00:00:00+00:00"}
    lines = [{**header, "selection": selection, "targets": {target: stack}, "planned": {target: len(cases)}}]
    for case in cases:
        case = {"id": case} if isinstance(case, str) else case
        op, kind, shape, dtype = case["id"].split("/")[:4]
        params = {"kind": kind, "shape": shape, "dtype": dtype, "n": int(shape.split("x")[-1])}
        passing = {"outcome": "pass", "verdict": "pass", "checks": [], "message": "", "time": 0.001}
        lines.append({"type": "case", "op": op, "target": target, "params": params, **passing, **case})
    lines += [{"type": "end", "cases": len(cases), "seconds": 1}] * complete
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return path


def wrong(case_id, *checks, value=1e6, **fields):
    failed = [{"name": name, "state": "fail", "value": value, "limit": 30} for name in checks or ["residual"]]
    return {"id": case_id, "outcome": "wrong", "checks": failed, **fields}


def error(case_id, message="boom", **fields):
    return {"id": case_id, "outcome": "error", "message": message, **fields}


def gap_text(**fields):
    """A registry entry for `solve` raising "boom". A field given as None is left out."""
    usual = {"id": "g", "title": "t", "kind": "bug", "framework": "torch", "where": ["op=solve"], "outcome": "error"}

    def spelt(value):
        if isinstance(value, dict):
            return "{ " + ", ".join(f"{key} = {json.dumps(item)}" for key, item in value.items()) + " }"
        return json.dumps(value, ensure_ascii=False)

    fields = {**usual, "message": "boom", **fields}
    return "[[gap]]\n" + "".join(f"{key} = {spelt(value)}\n" for key, value in fields.items() if value is not None)
