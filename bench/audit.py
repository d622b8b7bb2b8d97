"""What `audit` costs: SmolLM2-135M on the CPU, and GPT-2 on a GPU if there is one.

It needs torch and transformers. SmolLM2 is downloaded, and GPT-2 has random weights.
"""

from __future__ import annotations

import argparse
import importlib.util
import json
import os
import statistics
import subprocess
import sys
import time
from typing import Any

import psutil

SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"


def smollm() -> dict[str, Any]:
    """Twelve tokens, and then two AdamW steps on them."""
    torch, library = map(importlib.import_module, ("torch", "transformers"))
    model = library.AutoModelForCausalLM.from_pretrained(SMOLLM, dtype=torch.float32)
    prompt = library.AutoTokenizer.from_pretrained(SMOLLM)("The capital of France is", return_tensors="pt")
    tokens = model.generate(**prompt, min_new_tokens=12, max_new_tokens=12, do_sample=False)
    optimizer = torch.optim.AdamW(model.train().parameters(), 1e-5)
    for _ in range(2):
        optimizer.zero_grad()
        model(tokens, labels=tokens).loss.backward()
        optimizer.step()
    return {}


def gpt2(length: int, is_cast: bool, steps: int) -> dict[str, Any]:
    """AdamW steps at a batch of 32, each on new tokens. Gives each step's seconds, and the memory in use after it."""
    torch, library = map(importlib.import_module, ("torch", "transformers"))
    torch.manual_seed(0)
    with torch.device("cuda"):
        model = library.GPT2LMHeadModel(library.GPT2Config()).train()
    optimizer, seconds, host = torch.optim.AdamW(model.parameters(), 1e-4), [], []
    for _ in range(steps + 1):
        started, tokens = time.perf_counter(), torch.randint(50257, [32, length], device="cuda")
        optimizer.zero_grad()
        with torch.autocast("cuda", torch.bfloat16, is_cast):
            loss = model(tokens, labels=tokens).loss
        loss.backward()
        optimizer.step()
        torch.cuda.synchronize()
        seconds.append(time.perf_counter() - started)
        host.append(psutil.Process().memory_info().rss)
    return {
        "seconds": seconds,
        "host": host,
        "peak": torch.cuda.max_memory_allocated(),
        "card": torch.cuda.get_device_name(),
    }


def measured(arguments: list[str], is_audited: bool) -> dict[str, Any]:
    """What the program gave, with its seconds on the clock and on the CPU."""
    audit = [sys.executable, "-m", "conformance", "audit", "--"] if is_audited else []
    started, before = time.monotonic(), os.times()
    done = subprocess.run([*audit, sys.executable, "-m", "bench.audit", *arguments, "--serve"], stdout=subprocess.PIPE)
    if not done.stdout:
        sys.exit("The program failed, as its messages say.")
    cpu = sum(os.times()[2:4]) - sum(before[2:4])
    return {**json.loads(done.stdout), "clock": time.monotonic() - started, "cpu": cpu}


def compare(arguments: list[str]) -> None:
    plain, audited = measured(arguments, False), measured(arguments, True)
    if "seconds" not in plain:
        clock, cpu = (f"{plain[key]:.1f} s, audited {audited[key]:.1f} s" for key in ("clock", "cpu"))
        print(f"SmolLM2-135M, twelve tokens and two steps: {clock}; of CPU time {cpu}")
        return
    print(f"GPT-2 {' '.join(arguments[1:])}, on {plain['card']}")
    for name, run in (("plain", plain), ("audited", audited)):
        first, *later = run["seconds"]
        growth = (run["host"][-1] - run["host"][len(later) // 2]) / 1e6
        print(
            f"  {name}: {first:.1f} s the first time, then a mean of {statistics.mean(later) * 1000:.0f} ms, "
            f"a median of {statistics.median(later) * 1000:.0f} ms and at most {max(later) * 1000:.0f} ms; "
            f"{run['peak'] / 1e9:.1f} GB on the GPU; {growth:.0f} MB more on the host in the second half",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", choices=("smollm", "gpt2"), help="by default, all that can be run")
    parser.add_argument("--length", type=int, default=128, help="GPT-2's tokens in a row")
    parser.add_argument("--autocast", action="store_true", help="run GPT-2 in bfloat16")
    parser.add_argument("--steps", type=int, default=60, help="GPT-2's steps after the first")
    parser.add_argument("--serve", action="store_true", help=argparse.SUPPRESS)
    given = parser.parse_args()
    if importlib.util.find_spec("transformers") is None:
        print("Not measured: the cost of `audit`, whose models need `pip install transformers`")
    elif given.serve:
        print(json.dumps(smollm() if given.model == "smollm" else gpt2(given.length, given.autocast, given.steps)))
    else:
        if given.model != "gpt2":
            compare(["smollm"])
        if given.model == "gpt2" or (not given.model and importlib.import_module("torch").cuda.is_available()):
            compare(["gpt2", f"--length={given.length}", f"--steps={given.steps}", *["--autocast"] * given.autocast])


if __name__ == "__main__":
    main()
