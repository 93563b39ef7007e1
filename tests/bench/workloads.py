"""Races everyday JAX programs against jitted XLA, with their answers checked."""

import argparse
import contextlib
import os
import statistics
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import jax

from tests.bench import chart
from tests.bench.contenders import Contender, process
from tests.bench.timing import alternate, median_milliseconds, median_ratio, on_cores
from tests.support.programs import BUILD
from tests.workloads import SUITES
from tests.workloads.workload import Prepared, Workload

GOALS = "The goals are a geometric mean of at most 0.8, and no ratio above 3"


@dataclass(frozen=True)
class Result:
    ours: float  # in milliseconds
    xla: float
    ratio: float
    two_threads: float  # over the time of one


@contextlib.contextmanager
def started(prepared: Prepared, threads: int) -> Iterator[Contender]:
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as running:
        arguments = ["best", "f32", *prepared.save(Path(folder))]
        with on_cores(threads):
            engine = running.enter_context(
                process([BUILD / "tests/bench/engine"], threads, arguments)
            )
        prepared.check(engine.answers)
        yield engine


def runs_in(seconds: float, milliseconds: float) -> int:
    return max(3, round(1000 * seconds / milliseconds))


def race(workload: Workload, options: argparse.Namespace) -> Result:
    prepared = workload.prepare()
    with started(prepared, 1) as one, started(prepared, 2) as two, on_cores(1):
        os.sched_setaffinity(two.pid, os.sched_getaffinity(0))  # its first thread, as cores differ
        count = runs_in(options.seconds, one.measure(1))
        xla_count = runs_in(options.seconds, median_milliseconds(prepared.run, 1))
        measures = {
            "xla": partial(median_milliseconds, prepared.run, xla_count),
            "one": partial(one.measure, count),
            "two": partial(two.measure, count),
        }
        times = alternate(measures, options.rounds)
    return Result(
        statistics.median(times["one"]),
        statistics.median(times["xla"]),
        median_ratio(times["one"], times["xla"]),
        median_ratio(times["two"], times["one"]),
    )


def race_all(workloads: dict[str, Workload], options: argparse.Namespace) -> dict[str, float]:
    print(f"{'':26}{'tensord, ms':>12}{'XLA, ms':>10}{'Ratio':>8}{'Two threads':>13}")
    ratios = {}
    for name, workload in workloads.items():
        r = race(workload, options)
        ratios[name] = r.ratio
        print(
            f"{name:26}{r.ours:12.3f}{r.xla:10.3f}{r.ratio:8.2f}{r.two_threads:13.2f}", flush=True
        )
    worst = max(ratios, key=lambda name: ratios[name])
    mean = statistics.geometric_mean(ratios.values())
    print(f"The geometric mean is {mean:.2f}, and the worst is {worst} at {ratios[worst]:.2f}")
    return ratios


def grow(workload: Workload, options: argparse.Namespace) -> tuple[float, float, float]:
    """Our time, XLA's and our memory for ten times the input, over those for the usual one."""
    small, large = workload.prepare(), workload.prepare(10)
    with started(small, 1) as usual, started(large, 1) as tenfold, on_cores(1):
        timers: dict[str, Callable[[int], float]] = {
            "small": usual.measure,
            "large": tenfold.measure,
            "xla small": partial(median_milliseconds, small.run),
            "xla large": partial(median_milliseconds, large.run),
        }
        measures = {
            name: partial(timer, runs_in(options.seconds, timer(1)))
            for name, timer in timers.items()
        }
        times = alternate(measures, options.rounds)
        return (
            median_ratio(times["large"], times["small"]),
            median_ratio(times["xla large"], times["xla small"]),
            tenfold.peak_bytes() / usual.peak_bytes(),
        )


def grow_all(workloads: dict[str, Workload], options: argparse.Namespace) -> None:
    print(f"{'Ten times the input':26}{'Work':>8}{'Time':>8}{'XLA':>8}{'Memory':>8}")
    for name, workload in workloads.items():
        figures = (workload.growth, *grow(workload, options))
        print(f"{name:26}" + "".join(f"{figure:8.1f}" for figure in figures), flush=True)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    add = parser.add_argument
    add("--suites", nargs="+", choices=SUITES, default=list(SUITES), help="which to run")
    add("--workloads", nargs="+", help="only these of them")
    add("--growth", action="store_true", help="compare with ten times the input, not with XLA")
    add("--rounds", type=int, default=7, help="turns that each contender gets")
    add("--seconds", type=float, default=0.04, help="of running, in one turn")
    add("--chart", type=Path, help="an SVG file, for the first suite")
    return parser.parse_args()


def main() -> None:
    options = parse_options()
    with on_cores(1):  # XLA sizes its pool as it starts
        jax.devices()
    for suite in options.suites:
        chosen = {
            name: workload
            for name, workload in SUITES[suite].items()
            if not options.workloads or name in options.workloads
        }
        if not chosen:
            continue
        print(f"\n{suite}")
        if options.growth:
            grow_all(chosen, options)
            continue
        ratios = race_all(chosen, options)
        if options.chart:
            options.chart.write_text(chart.draw_one(ratios, "XLA"))
            options.chart = None
    if not options.growth:
        print(GOALS)


if __name__ == "__main__":
    main()
