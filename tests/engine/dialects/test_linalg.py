"""linalg and the dialects around it, served and compared with NumPy. Load errors are in
programs/linalg_errors.mlir, and real exports in tests/frameworks/test_torch_mlir_exports.py."""

import os
import re

import pytest

from tests.engine.dialects import linalg_cases
from tests.engine.dialects.linalg_cases import CASES, generic
from tests.support import mlir, steps
from tests.support.programs import ROOT, Server

FORMS = {
    "custom": {name: case.program() for name, case in CASES.items()},
    "open": {name: case.program(is_open=True) for name, case in CASES.items() if case.may_be_open},
    "generic": linalg_cases.recorded_programs(),
}


def ops_in(text):
    return set(
        re.findall(
            r"(?<![\w.])(?:linalg|tm_tensor|tensor|arith|math|complex|scf|affine|shape)\.\w+", text
        )
    )


def test_every_op_of_the_table_has_a_case():
    table = ops_in((ROOT / "docs/ops.md").read_text())
    assert len(table) > 250
    assert table - ops_in("".join(FORMS["custom"].values())) == set()


def assert_all_answer(repository, programs, cases):
    for name, text in programs.items():
        mlir.write_model(repository, name, text)
    failures = []
    with Server(f"--model-repository={repository}") as server:
        for name in programs:
            try:
                linalg_cases.assert_answers(server, name, cases[name])
            except Exception as error:
                failures.append(f"{programs[name]}{error}")
    assert not failures, "\n".join(failures)


@pytest.mark.parametrize("form", FORMS)
def test_every_case_gives_what_numpy_does(repository, form):
    assert_all_answer(repository, FORMS[form], CASES)


def test_random_nests_give_what_their_loops_do(repository):
    seeds = range(int(os.environ.get("TENSORD_RANDOM_NESTS", "150")))
    cases = {case.name: case for case in map(generic.random_nest, seeds)}
    assert_all_answer(repository, {name: case.program() for name, case in cases.items()}, cases)


@pytest.mark.parametrize(
    ("name", "wanted"),
    [
        ("generic_matmul", "gemm"),
        ("generic_shifted_window", "conv"),
        ("depthwise_conv_2d_nchw_chw", "depthwise"),
        ("pooling_nchw_max", "pool"),
        ("generic_maxnumf", "map_rows"),
        ("generic_all_pairs", "map_rows"),
        ("generic_search_ogt_maximumf", "map_rows"),
        ("generic_add_to_overlapping", "scatter"),
        ("generic_lookup", "gather"),
        ("head_of_sort_2", "top_k"),
        ("generic_horner", "while"),
    ],
)
def test_an_op_is_raised_to_its_kernel(repository, name, wanted):
    found = steps.count_kernels(mlir.write_model(repository, name, FORMS["custom"][name]))
    assert any(kernel.startswith(wanted) for kernel in found), found
    assert set(found) & {"while", "sort"} <= {wanted}
