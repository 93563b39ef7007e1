"""A quick share of `make differential-xla` and `make accuracy`."""

from tests.differential import accuracy
from tests.differential.compare import compare


def test_tensord_agrees_with_xla(is_long):
    report = compare(range(100 if is_long else 50), with_xla=True)
    assert not report.failures


def test_long_sums_err_no_more_than_under_xla(is_long):
    report = accuracy.measure(range(100, 190 if is_long else 130), elements=200_000, with_xla=True)
    assert not report.failures
