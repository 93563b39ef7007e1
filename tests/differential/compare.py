"""Compares tensord's optimised plans with its reference evaluator, or with XLA, on random programs.

python -m tests.differential.compare [--count N] [--first SEED] [--xla] [--print]
"""

import argparse
import math
import struct
import subprocess
import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from tests.differential.generate import generate
from tests.differential.program import DTYPES, Program, Value
from tests.support.programs import BUILD

RUNNER = BUILD / "tests/differential/runner"

# For each request, each of the program's outputs.
Outputs = list[list[np.ndarray]]


class DifferenceError(Exception):
    pass


@dataclass
class Report:
    # For nodes, kernels and so on, how many programs had each.
    counts: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    failures: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        lines = []
        for topic, counts in sorted(self.counts.items()):
            lines += [f"{topic}:", *(f"{n:8} {name}" for name, n in sorted(counts.items()))]
        return "\n".join(lines)

    def fail(self, message: str) -> None:
        self.failures.append(message)
        print(message, flush=True)


class Runner:
    """The C program that runs each engine. See runner.c for what the two say to each other."""

    def __init__(self, precision: str = "f32") -> None:
        command = [str(RUNNER), precision]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def close(self) -> int:
        self.process.communicate()
        return self.process.returncode

    def read(self, shape: Sequence[int], dtype: np.dtype) -> np.ndarray:
        assert self.process.stdout
        data = self.process.stdout.read(math.prod(shape) * dtype.itemsize)
        return np.frombuffer(data, dtype).reshape(shape)

    def run(self, p: Program, seen: set[tuple[str, str]]) -> dict[str, Outputs]:
        results = [(y.shape, np.dtype(DTYPES[y.dtype])) for y in p.outputs]
        return self.execute(p.text(), [array for _, array in p.inputs], p.requests, results, seen)

    def execute(
        self,
        program: str,
        inputs: Sequence[np.ndarray],
        requests: int,
        results: Sequence[tuple[Sequence[int], np.dtype]],
        seen: set[tuple[str, str]],
    ) -> dict[str, Outputs]:
        """Each input has a first axis of requests. The answer is each engine's outputs."""
        assert self.process.stdin
        assert self.process.stdout
        text, data = program.encode(), b"".join(array.tobytes() for array in inputs)
        self.process.stdin.write(struct.pack("3Q", len(text), len(data), requests) + text + data)
        self.process.stdin.flush()
        outputs: dict[str, Outputs] = {}
        while line := self.process.stdout.readline().decode().strip():
            topic, _, name = line.partition(" ")
            if topic == "done":
                return outputs
            if topic == "failed":
                raise DifferenceError(name)
            if topic == "engine":
                outputs[name] = [[self.read(*y) for y in results] for _ in range(requests)]
            seen.add((topic, name))
        raise DifferenceError(f"the runner ended with status {self.process.wait()}")


def check_output(value: Value, actual: np.ndarray, expected: np.ndarray) -> None:
    """Each side may be off by the value's error. NaNs are all alike, and so are zeros."""
    with np.errstate(invalid="ignore", over="ignore"):
        same = actual == expected
        if value.is_float:
            x, y = actual.astype(np.float64), expected.astype(np.float64)
            same |= (np.abs(x - y) <= 2 * value.range.error) | (np.isnan(x) & np.isnan(y))
    if not np.all(same):
        at = np.unravel_index(np.argmin(same), value.shape)
        raise DifferenceError(
            f"{value.name}{list(map(int, at))} of {value.type} is {actual[at]}, not {expected[at]} "
            f"within {2 * value.range.error:.2g} ({np.sum(~same)} elements differ)"
        )


def check_outputs(p: Program, outputs: dict[str, Outputs], oracle: str) -> None:
    for engine in [name for name in outputs if name != oracle]:
        for request in range(p.requests):
            for i, value in enumerate(p.outputs):
                try:
                    check_output(value, outputs[engine][request][i], outputs[oracle][request][i])
                except DifferenceError as difference:
                    raise DifferenceError(f"{engine} against {oracle}: {difference}") from None


def run_on_xla(p: Program) -> Outputs:
    from tests.differential import xla  # JAX is heavy, and only this mode needs it

    run = xla.compile_program(p.text())
    return [run([array[request] for _, array in p.inputs]) for request in range(p.requests)]


def strictness(value: Value) -> str:
    limit = next((n for n in (1e-4, 1e-3, 1e-2) if 2 * value.range.error <= n), 4e-2)
    return "exactly" if value.is_exact else f"within {limit}"


def compare(seeds: Iterable[int], with_xla: bool = False) -> Report:
    report, runner = Report(), Runner()
    for seed in seeds:
        p = generate(seed, is_portable=with_xla)
        seen: set[tuple[str, str]] = set()
        try:
            outputs = runner.run(p, seen)
            if with_xla:
                outputs["xla"] = run_on_xla(p)
            check_outputs(p, outputs, "xla" if with_xla else "reference")
        except DifferenceError as difference:
            report.fail(f"seed {seed}: {difference}")
        if runner.process.poll() is not None:
            runner.close()
            runner = Runner()
        for topic, name in seen:
            report.counts[topic][name] += 1
        report.counts["outputs compared"].update(map(strictness, p.outputs))
    if status := runner.close():
        report.fail(f"the runner ended with status {status}")
    return report


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--count", type=int, default=10_000)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--xla", action="store_true", help="take XLA as the oracle")
    parser.add_argument("--print", action="store_true", help="only print the first program")
    arguments = parser.parse_args()
    if arguments.print:
        print(generate(arguments.first, is_portable=arguments.xla).text())
        return 0
    report = compare(range(arguments.first, arguments.first + arguments.count), arguments.xla)
    print(f"{report}\n{len(report.failures)} of {arguments.count} programs differ")
    return 1 if report.failures else 0


if __name__ == "__main__":
    sys.exit(main())
