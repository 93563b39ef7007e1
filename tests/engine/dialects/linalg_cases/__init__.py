"""Cases for every op of linalg and of the dialects around it, with answers from NumPy."""

import re

import numpy as np

from tests.engine.dialects.linalg_cases import around, generic, named, parallel
from tests.engine.dialects.linalg_cases.case import Case
from tests.support import client
from tests.support.programs import ROOT, Server

CASES = {case.name: case for case in (*named.CASES, *generic.CASES, *around.CASES, *parallel.CASES)}

# The named ops as MLIR prints them in the generic form. tests/frameworks/test_linalg_forms.py
# writes it.
RECORDED = ROOT / "tests/engine/dialects/programs/linalg_generic_form.mlir"
SEPARATOR = "// -----\n"


def recorded_programs() -> dict[str, str]:
    modules = RECORDED.read_text().split(SEPARATOR)
    return {re.findall(r'sym_name = "(\w+)"', module)[0]: module for module in modules}


def on_the_wire(x: np.ndarray) -> np.ndarray:
    return np.stack([x.real, x.imag], -1) if np.iscomplexobj(x) else x


def assert_answers(server: Server, model: str, case: Case) -> None:
    status = server.get(f"/v2/models/{model}/ready").status
    assert status == 200, [line for line in server.log.splitlines() if f"/{model}/" in line]
    inputs = {f"input{i}": on_the_wire(x) for i, x in enumerate(case.inputs)}
    outputs = client.infer(server, model, inputs)
    for (name, actual), y in zip(outputs.items(), map(on_the_wire, case.expected), strict=True):
        if case.tolerance and y.dtype.kind == "f":
            np.testing.assert_allclose(
                actual, y, case.tolerance, case.tolerance, err_msg=name, strict=True
            )
        else:
            np.testing.assert_array_equal(actual, y, name, strict=True)
