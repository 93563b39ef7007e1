"""Runs `tensorctl check` over the public test suites, and gives counts and each failure's cause.

    python -m tests.conformance.run CORPUS [--reference]

It fails if a set has a failure that KNOWN_FAILURES does not explain, or if no set is found.
"""

import argparse
import fnmatch
import itertools
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from tests.support.programs import PATIENCE_SECONDS, TENSORCTL

# Folders of the corpus.
SETS = [
    "stablehlo/testdata",
    "stablehlo/interpret",
    "iree-stablehlo-ops",
    "iree-linalg",
    "iree-regression",
]

# Starting tensorctl takes longer than checking most files.
BATCH = 20

IREE_SUMS = "it expects the rounding of IREE's own order of summation"

# Patterns for the lines of `tensorctl check`, and why those functions cannot pass.
KNOWN_FAILURES = {
    "*/conv_general_dilated_float32_2_3_9_float32_12_1_3.mlir:* -2.49965358, not -2.49965262 *": (
        "fused multiply-adds end 4 ULPs from sums that round each product; --isa=portable passes"
    ),
    "*/iree-stablehlo-ops/rng_*.mlir:* check failed: *": "it expects IREE's own random numbers",
    "*/iree-stablehlo-ops/shape_assertion.mlir:* Shape assertion failed*": (
        "its assertion is false, which IREE ignores"
    ),
    "*/iree-linalg/large_linalg_matmul.mlir:* check failed: *": IREE_SUMS,
    "*/iree-regression/* check failed: * (in @check_reordering)": IREE_SUMS,
}


@dataclass(frozen=True)
class Outcome:
    """Of one run of tensorctl."""

    files: int
    passed: int
    failures: list[str]


def check(paths: list[Path], flags: list[str]) -> Outcome:
    command = [str(TENSORCTL), "check", "--threads=1", *flags, *map(str, paths)]
    path = paths[0]
    try:
        result = subprocess.run(
            command, capture_output=True, text=True, errors="replace", timeout=PATIENCE_SECONDS
        )
    except subprocess.TimeoutExpired:
        return Outcome(1, 0, [f"{path}: tensorctl did not end"])
    summary = re.search(r"^(\d+) of \d+ functions", result.stdout, re.MULTILINE)
    failures = re.findall(r"^FAIL (.*)", result.stdout, re.MULTILINE)
    if not summary or result.stderr or result.returncode != bool(failures):
        return Outcome(1, 0, [f"{path}: tensorctl ended with {result.returncode}: {result.stderr}"])
    return Outcome(len(paths), int(summary[1]), failures)


def check_batch(paths: list[Path], flags: list[str]) -> list[Outcome]:
    """After any failure each file is checked alone, so that a crash names its file."""
    together = check(paths, flags)
    if not together.failures:
        return [together]
    alone = [check([path], flags) for path in paths]
    if any(outcome.failures for outcome in alone):
        return alone
    return [*alone, Outcome(0, 0, [f"only in a batch: {line}" for line in together.failures])]


def check_set(paths: list[Path], flags: list[str]) -> list[Outcome]:
    batches = [paths[first : first + BATCH] for first in range(0, len(paths), BATCH)]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as threads:
        outcomes = threads.map(lambda batch: check_batch(batch, flags), batches)
        return list(itertools.chain.from_iterable(outcomes))


def known_cause(failure: str) -> str | None:
    causes = (why for pattern, why in KNOWN_FAILURES.items() if fnmatch.fnmatch(failure, pattern))
    return next(causes, None)


def report(name: str, outcomes: list[Outcome], corpus: Path) -> int:
    """Prints a set's results, and returns how many of its failures are unexplained."""
    failures = [failure for outcome in outcomes for failure in outcome.failures]
    passed = sum(outcome.passed for outcome in outcomes)
    files = sum(outcome.files for outcome in outcomes)
    clean = sum(outcome.files for outcome in outcomes if not outcome.failures)
    print(f"{name}: {clean} of {files} files, {passed} of {passed + len(failures)} functions")
    for failure in failures:
        cause = known_cause(failure)
        print(
            f"  {failure.removeprefix(f'{corpus}/')}" + (f"\n    known: {cause}" if cause else "")
        )
    return sum(not known_cause(failure) for failure in failures)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("corpus", type=Path)
    arguments, flags = parser.parse_known_args()
    corpus = arguments.corpus.resolve()
    if (corpus / "conformance").is_dir():
        corpus /= "conformance"
    files = {name: sorted((corpus / name).rglob("*.mlir")) for name in SETS}
    if not any(files.values()):
        sys.exit(f"{corpus} has no .mlir file in any of {', '.join(SETS)}")
    unexplained = sum(
        report(name, check_set(paths, flags), corpus) for name, paths in files.items() if paths
    )
    print(f"{unexplained} unexplained failures")
    return 1 if unexplained else 0


if __name__ == "__main__":
    sys.exit(main())
