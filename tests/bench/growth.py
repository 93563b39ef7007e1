"""Whether ten times the models, weights or body cost the server ten times as much.

It reports CPU time from the server's start to its end, so other work disturbs it little.
"""

import resource
import tempfile
from collections.abc import Callable
from pathlib import Path

from tests.support import mlir, programs


def cpu_seconds_to_serve(programs_by_name: dict[str, str], elements: int) -> float:
    """Loads the programs, sends the first a JSON tensor, reads the metrics, and stops."""
    tensor = {"name": "input0", "datatype": "FP32", "shape": [elements], "data": [0.5] * elements}
    with tempfile.TemporaryDirectory() as folder:
        for name, text in programs_by_name.items():
            mlir.write_model(Path(folder), name, text)
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        with programs.Server(f"--model-repository={folder}") as server:
            path = f"/v2/models/{next(iter(programs_by_name))}/infer"
            for response in server.post(path, {"inputs": [tensor]}), server.get("/metrics"):
                if response.status != 200:
                    raise RuntimeError(response.body.decode())
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def negation(elements: int) -> str:
    return f"""func.func @main(%x: tensor<{elements}xf32>) -> tensor<{elements}xf32> {{
        %y = stablehlo.negate %x : tensor<{elements}xf32>
        return %y : tensor<{elements}xf32>
    }}"""


def product(rows: int, columns: int) -> str:
    x, w, y = (f"tensor<{shape}xf32>" for shape in (rows, f"{rows}x{columns}", columns))
    return f"""func.func @main(%x: {x}) -> {y} {{
        %w = stablehlo.constant dense<"0x{"0000803F00000040" * (rows * columns // 2)}"> : {w}
        %y = stablehlo.dot %x, %w : ({x}, {w}) -> {y}
        return %y : {y}
    }}"""


# What grows, how many there are at first, and the cost of so many.
CASES: list[tuple[str, int, Callable[[int], float]]] = [
    ("models", 1000, lambda n: cpu_seconds_to_serve({f"m{i}": negation(1) for i in range(n)}, 1)),
    ("weights", 10**7, lambda n: cpu_seconds_to_serve({"m": product(1000, n // 1000)}, 1000)),
    ("numbers in a body", 10**6, lambda n: cpu_seconds_to_serve({"m": negation(n)}, n)),
]


def main() -> None:
    for name, count, cost in CASES:
        few, many = (min(cost(size) for _ in range(3)) for size in (count, 10 * count))
        print(f"{count:,} {name}: {few:.2f} s; ten times: {many:.2f} s, {many / few:.0f} times")


if __name__ == "__main__":
    main()
