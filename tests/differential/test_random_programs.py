"""A quick share of `make differential`."""

import re

import numpy as np
import pytest

from tests.differential import accuracy, long_sums
from tests.differential.compare import DifferenceError, check_output, compare
from tests.differential.program import Range, Value
from tests.support.programs import ROOT
from tests.support.repetitions import seeds


def test_optimised_plans_agree_with_the_reference_evaluator():
    report = compare(seeds(300))
    assert not report.failures
    kinds = re.findall(r'X\([A-Z_]+, "(\w+)"\)', (ROOT / "engine/graph/graph.h").read_text())
    assert set(report.counts["node"]) == set(kinds)
    assert set(report.counts["batch"]) == {"2", "3", "4"}


def test_the_comparison_allows_no_more_than_the_bound():
    one = np.ones(1, np.float32)
    exact, uncertain = Value("%x", (1,), "f32"), Value("%x", (1,), "f32", Range(1, 0, 1e-4))
    check_output(uncertain, one + 1e-4, one)
    for value, wrong in [
        (exact, np.nextafter(one, 2)),
        (uncertain, one + 3e-4),
        (exact, one * np.nan),
    ]:
        with pytest.raises(DifferenceError):
            check_output(value, wrong, one)


def test_long_sums_keep_their_accuracy():
    report = accuracy.measure(range(60), elements=50_000)
    assert not report.failures
    products = {"gemm", "gemm_thin", "conv", "conv_thin", "depthwise", "winograd"}
    assert {*products, "pool", "scan"} <= set(report.counts["kernel"])


def test_the_measure_of_accuracy_sees_a_running_total_and_a_stray_nan():
    x = np.full((1, 10**5), 0.1, np.float32)
    expected = np.cumsum(x, 1, np.float64)
    case = long_sums.Case("scan", None, True, expected, expected, np.zeros(x.shape, bool))
    right = expected.astype(np.float32)
    assert accuracy.error_of(case, right) < 1
    assert accuracy.error_of(case, np.cumsum(x, 1)) > 100
    right[0, 5] = np.nan
    assert accuracy.error_of(case, right) == np.inf
