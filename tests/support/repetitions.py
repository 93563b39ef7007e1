"""Slow repetitions of a check run only under `make test-long`, which gives pytest --long."""

import os
from collections.abc import Collection, Iterable
from typing import TypeVar

import pytest

T = TypeVar("T")


def seeds(count: int) -> range:
    """A third of them under sanitizers, as seed_count() in seeded.h explains."""
    return range(count // 3 if "FEW_SEEDS" in os.environ else count)


def mostly_long(cases: Iterable[T], quick: Collection[T]) -> list[object]:
    """For parametrize: all the cases, of which only the quick ones run by default."""
    return [pytest.param(case, marks=() if case in quick else pytest.mark.long) for case in cases]
