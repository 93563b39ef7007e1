"""Whether ten times the models, weights or body cost the server ten times as much.

It reports CPU time from the server's start to its end, so other work disturbs it little.
"""

import tempfile
from collections.abc import Callable
from pathlib import Path

from tests.bench.timing import children_cpu_seconds
from tests.support import mlir, programs, serving


def cpu_seconds_to_serve(program: str, elements: int, copies: int = 1) -> float:
    """Loads the copies, sends the first a row as JSON, reads the metrics, and stops."""
    body = serving.request([0.5] * elements, [1, elements])
    with tempfile.TemporaryDirectory() as folder:
        for index in range(copies):
            mlir.write_model(Path(folder), f"m{index}", program)
        before = children_cpu_seconds()
        with programs.Server(f"--model-repository={folder}") as server:
            for response in server.post("/v2/models/m0/infer", body), server.get("/metrics"):
                if response.status != 200:
                    raise RuntimeError(response.body.decode())
    return children_cpu_seconds() - before


def echo(elements: int) -> str:
    return mlir.echo_program(mlir.tensor_type([1, elements]))


# What grows, how many there are at first, and the cost of so many.
CASES: list[tuple[str, int, Callable[[int], float]]] = [
    ("models", 1000, lambda n: cpu_seconds_to_serve(echo(1), 1, copies=n)),
    ("weights", 10**7, lambda n: cpu_seconds_to_serve(serving.perceptron([1000, n // 1000]), 1000)),
    ("numbers in a body", 10**6, lambda n: cpu_seconds_to_serve(echo(n), n)),
]


def main() -> None:
    for name, count, cost in CASES:
        few, many = (min(cost(size) for _ in range(3)) for size in (count, 10 * count))
        print(f"{count:,} {name}: {few:.2f} s; ten times: {many:.2f} s, {many / few:.0f} times")


if __name__ == "__main__":
    main()
