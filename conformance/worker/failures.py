"""What an exception from a framework means."""

from __future__ import annotations

import re

from conformance.worker.messages import Reply

_OUT_OF_MEMORY = re.compile(
    r"out ?of ?memory|MemoryError|RESOURCE_?EXHAUSTED|can't allocate memory|_ALLOC_FAILED|status_memory_error"
    r"|OUT_OF_RESOURCES|std::bad_alloc|Dst tensor is not initialized|Failed to create cuFFT batched plan",
    re.I,
)
_REQUESTED = re.compile(r"allocat\w+ (?:request for )?([0-9][0-9,]*\.?[0-9]*) ?(bytes|[KMGTPE]iB)", re.I)
_DEVICE = re.compile(r"(CUDA|HIP)[ _]?error|illegal (memory|address|instruction)|device-side assert", re.I)
_LIBRARY = re.compile(r"(CU|HIP|ROC)(SOLVER|BLAS)_STATUS", re.I)
#: How frameworks say that an input has no right answer. A mistake in a program says no such thing, whatever its words,
#: and neither does a negative `info`, which stands for a bad argument.
_REFUSAL = re.compile(
    r"(?s)^(?!(Attribute|Name|UnboundLocal|Type|Import|ModuleNotFound|Key|Index|NotImplemented|Syntax)Error).*"
    r"(is (\w+ )?singular\b(?! val)|singular matri|not invertible|not positive[- ]definite|not have full rank"
    r"|(failed to|not) converge|contain\w* (an? )?(nan|inf|non-?finite)(s|inity)?\b|(must be|is not) finite"
    r"|decomposition was not successful|got info = [1-9]|LinAlgError: Error reported by(?!.*-\d))",
    re.I,
)
#: Stack frames and compiler options, which push the cause out of sight, and folders, which results should not publish.
_NOISE = re.compile(r'\n\s*File "[^\n]*|\[_XlaMustCompile[^\]]*\]|(?<![\w/])/\S{1,300}-packages/')
#: An allocation this many times what the whole case needs is the framework's fault, not the machine's.
_ABSURD = 64


def classify(error: Exception, needed: int) -> Reply:
    message = _NOISE.sub("", f"{type(error).__name__}: {error}").strip()
    if len(message) > 1200:
        message = f"{message[:600]} [...] {message[-600:]}"
    if _OUT_OF_MEMORY.search(message) and _requested_bytes(message) <= max(_ABSURD * needed, 1 << 30):
        return Reply("out-of-memory", message)
    device, library = bool(_DEVICE.search(message)), bool(_LIBRARY.search(message))
    refusal = bool(_REFUSAL.search(message)) and not device and not library
    return Reply("error", message, from_device=device and not library, refusal=refusal)


def _requested_bytes(message: str) -> float:
    match = _REQUESTED.search(message)
    if not match:
        return 0
    return float(match[1].replace(",", "")) * float(1024 ** "BKMGTPE".index(match[2][0].upper()))
