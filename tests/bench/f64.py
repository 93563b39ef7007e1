"""A product of two f64 matrices, both known only at run time, beside NumPy's on one thread."""

import argparse
import os
import tempfile
from pathlib import Path

# OpenBLAS reads this as NumPy loads it.
os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np

from tests.bench import timing
from tests.bench.contenders import process
from tests.support.programs import BUILD

GOAL = 1.3


def program(side: int) -> str:
    return f"""\
!matrix = tensor<{side}x{side}xf64>
func.func @main(%a: !matrix, %b: !matrix) -> !matrix {{
  %c = stablehlo.dot_general %a, %b, contracting_dims = [1] x [0] : (!matrix, !matrix) -> !matrix
  return %c : !matrix
}}
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--side", type=int, default=512)
    parser.add_argument("--isa", default="best")
    parser.add_argument("--rounds", type=int, default=40)
    options = parser.parse_args()
    a, b = np.random.default_rng(0).standard_normal((2, options.side, options.side))
    with tempfile.TemporaryDirectory() as folder, timing.on_cores(1):
        files = [Path(folder, name) for name in ("product.mlir", "a.npy", "b.npy")]
        files[0].write_text(program(options.side))
        np.save(files[1], a)
        np.save(files[2], b)
        with process([BUILD / "tests/bench/engine"], 1, [options.isa, "f32", *files]) as tensord:
            np.testing.assert_allclose(tensord.answer, a @ b, rtol=0, atol=1e-11)
            measures = {
                "tensord": lambda: tensord.measure(9),
                "NumPy": lambda: timing.median_milliseconds(lambda: a @ b, 9),
            }
            times = timing.alternate(measures, options.rounds)
    for name, rounds in times.items():
        best = min(rounds)
        print(f"{name:8} {best:6.2f} ms at best, {2e-6 * options.side**3 / best:.0f} GFLOP/s")
    ratio = timing.median_ratio(times["tensord"], times["NumPy"])
    print(f"tensord takes {ratio:.2f} of NumPy's time; the goal is at most {GOAL}")


if __name__ == "__main__":
    main()
