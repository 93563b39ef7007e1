"""MLIR itself verifies the linalg cases and writes them in each form, which must give the same
answers. For the quick tests' copy of the generic form:

    python -m tests.frameworks.test_linalg_forms
"""

import contextlib
import io
import subprocess
import sys
from pathlib import Path

import pytest
from torch_mlir import ir

from tests.engine.dialects import length_cases, linalg_cases
from tests.engine.dialects.linalg_cases import CASES, named, parallel
from tests.support import forms


def as_bytecode(operation):
    file = io.BytesIO()
    operation.write_bytecode(file)
    return file.getvalue()


FORMS = {
    "custom": lambda operation: operation.get_asm().encode(),
    "generic": lambda operation: operation.get_asm(print_generic_op_form=True).encode(),
    "bytecode": as_bytecode,
}


def written(cases, form):
    """Without the cases whose spellings are older or newer than this version of MLIR."""
    programs = {}
    for case in cases:
        with ir.Context(), contextlib.suppress(ir.MLIRError):
            module = ir.Module.parse(case.program())
            programs[case.name] = FORMS[form](module.operation)
    return programs


@pytest.mark.parametrize("form", FORMS)
def test_the_cases_as_mlir_writes_them(serve, repository, form):
    programs = written(CASES.values(), form)
    assert len(programs) > 0.9 * len(CASES)
    assert {case.name for case in parallel.CASES} <= programs.keys()
    forms.write_models(repository, {f"{name}/model.mlir": file for name, file in programs.items()})
    server = serve(f"--model-repository={repository}")
    for name in programs:
        linalg_cases.assert_answers(server, name, CASES[name])


@pytest.mark.parametrize("flag", ["--mlir-print-op-generic", "--emit-bytecode"])
def test_sizes_from_data_as_mlir_writes_them(serve, repository, flag):
    """Unlike its Python module, torch-mlir's tool has StableHLO and tm_tensor. It lacks shape."""
    tool = Path(sys.executable).with_name("torch-mlir-opt")
    programs = {
        name: subprocess.check_output([tool, flag], input=case.program().encode())
        for name, case in length_cases.CASES.items()
        if " shape." not in case.text
    }
    forms.write_models(repository, {f"{name}/model.mlir": file for name, file in programs.items()})
    server = serve(f"--model-repository={repository}")
    for name in programs:
        for n, m in length_cases.CASES[name].sizes:
            length_cases.assert_answer(server, name, n, m)


if __name__ == "__main__":
    modules = map(bytes.decode, written(named.CASES, "generic").values())
    linalg_cases.RECORDED.write_text(linalg_cases.SEPARATOR.join(modules))
