"""What every later release must honour. The files in fixtures/schema-1 are never to be regenerated."""

import json

import numpy as np
import pytest

from conformance.cli.judging import judge_files
from conformance.inputs.build import build, generator
from conformance.inputs.precision import epsilon
from tests.helpers import ROOT, results_in
from tests.oracle.bench import CATALOG

FIXTURES = ROOT / "tests" / "fixtures" / "schema-1"
INPUTS = json.loads((FIXTURES / "inputs.json").read_text())


def test_stored_results_and_a_stored_registry_give_the_stored_verdicts():
    judgement = judge_files([FIXTURES / "results.jsonl"], None, [FIXTURES / "gaps.toml"], True, strict=True)
    stored = {
        case_id: (line["verdict"], line.get("gap")) for case_id, line in results_in(FIXTURES / "results.jsonl").items()
    }
    assert {result.id: (result.verdict, result.gap) for result in judgement.columns[0].results} == stored
    assert {verdict for verdict, _ in stored.values()} == {"pass", "xfail", "skip"}


@pytest.mark.parametrize("case_id", INPUTS)
def test_an_id_keeps_its_input(case_id):
    case = CATALOG.case(case_id)
    operands = build(case, generator(case)).operands
    assert (case.id, list(operands)) == (case_id, list(INPUTS[case_id]))
    for name, stored in INPUTS[case_id].items():
        first = operands[name].ravel()[:6]
        assert np.allclose(first, np.array(stored) @ [1, 1j], 0, 200 * epsilon(case.dtype) * abs(operands[name]).max())
