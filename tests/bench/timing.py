"""Timing on a machine whose speed drifts: contenders take turns, and only ratios are compared."""

import contextlib
import os
import resource
import statistics
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

CPU_FEATURES = ["avx2", "avx512f", "avx512_vnni", "avx512_bf16", "amx_bf16", "amx_int8"]


def cpu_field(name: str) -> str:
    """As Linux lists it for the first core; empty if it does not."""
    fields = (line.partition(":") for line in Path("/proc/cpuinfo").read_text().splitlines())
    return next((value.strip() for key, _, value in fields if key.strip() == name), "")


def cpu_name() -> str:
    """A virtual machine's model name is often vague, so the family and model follow it."""
    features = [flag for flag in CPU_FEATURES if flag in cpu_field("flags").split()]
    numbers = f"family {cpu_field('cpu family')}, model {cpu_field('model')}"
    return f"{cpu_field('model name')} ({numbers}), with {', '.join(features)}"


@contextlib.contextmanager
def on_cores(count: int) -> Iterator[None]:
    """Confines this thread, and the threads and processes that it starts, to count cores."""
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(allowed)[-count:])
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


def children_cpu_seconds() -> float:
    """Of all the child processes that have ended so far."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def milliseconds(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return 1000 * (time.perf_counter() - start)


def median_milliseconds(call: Callable[[], object], count: int) -> float:
    """Of count calls, after one that warms the caches."""
    call()
    return statistics.median(milliseconds(call) for _ in range(count))


def alternate(measures: Mapping[str, Callable[[], float]], rounds: int) -> dict[str, list[float]]:
    """Each contender's time in each round. Every other round runs them in reverse."""
    times: dict[str, list[float]] = {name: [] for name in measures}
    for round_ in range(rounds):
        for name in reversed(times) if round_ % 2 else times:
            times[name].append(measures[name]())
    return times


def median_ratio(times: list[float], baseline: list[float]) -> float:
    """Of the ratios within each round."""
    return statistics.median(ours / theirs for ours, theirs in zip(times, baseline, strict=True))
