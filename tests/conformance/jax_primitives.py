"""Writes JAX's own test cases for its primitives as self-checking programs, with XLA's results.

    python -m tests.conformance.jax_primitives FOLDER [--per-primitive N] [PRIMITIVE...]

StableHLO's testdata came from the same cases, so these reach the element types, attributes and
primitives that a copy of that suite leaves out, as today's JAX spells them.
"""

import argparse
import os
import random
from collections import defaultdict
from pathlib import Path
from typing import Any

# Otherwise XLA keeps bf16 intermediates in f32, which the specification does not.
os.environ["XLA_FLAGS"] = "--xla_allow_excess_precision=false --xla_backend_optimization_level=0"
os.environ["JAX_ENABLE_X64"] = "1"

import ml_dtypes
import numpy as np
from jax._src.internal_test_util import test_harnesses

from tests.conformance.exported import self_checking
from tests.support.checks import INTEGERS

LEFT_OUT = {
    "eig": "vectors are unique only up to their signs; see test_jax_library.py",
    "eigh": "likewise",
    "svd": "likewise",
}
MOST_ELEMENTS = 100_000


def tolerance(expected: np.ndarray) -> tuple[float, float]:
    """Two roundings of a 16-bit type and 64 of a wider one, of the largest result."""
    if expected.dtype == bool or expected.dtype in INTEGERS.values():
        return 0, 0
    roundings = 2 if expected.dtype.itemsize <= 2 else 64
    sizes = np.abs(expected.astype(np.complex128))
    largest = sizes[np.isfinite(sizes)].max(initial=0)
    return roundings * float(ml_dtypes.finfo(expected.dtype).eps) * largest, 0


def may_swap_ties(case: Any) -> bool:
    """The order of equal keys is open in these, and thousands of 16-bit floats have equal ones."""
    if case.group_name == "approx_top_k":
        return np.dtype(case.dtype).itemsize == 2
    return case.group_name == "sort" and not case.params["is_stable"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("primitives", nargs="*")
    parser.add_argument("--per-primitive", type=int, default=12)
    arguments = parser.parse_intermixed_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)

    groups = defaultdict(list)
    for case in test_harnesses.all_harnesses:
        if case.filter("cpu") and case.group_name not in LEFT_OUT and not may_swap_ties(case):
            groups[case.group_name].append(case)
    for name in arguments.primitives or groups:
        cases = random.Random(0).sample(groups[name], len(groups[name]))
        for index, case in enumerate(cases[: arguments.per_primitive]):
            inputs = [np.asarray(x) for x in case.dyn_args_maker(np.random.RandomState(0))]
            if sum(x.size for x in inputs) <= MOST_ELEMENTS:
                text = self_checking(case.dyn_fun, inputs, [x.shape for x in inputs], tolerance)
                path = arguments.folder / f"{name}_{index}.mlir"
                path.write_text(f"// {case.fullname}\n{text}")


if __name__ == "__main__":
    main()
