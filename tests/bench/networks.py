"""Times tensord beside its peers, on the same networks, weights, inputs and cores."""

import argparse
import contextlib
import os
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from tests.bench import chart
from tests.bench.contenders import CONTENDERS, Contender
from tests.bench.timing import alternate, cpu_field, cpu_name, median_ratio, on_cores
from tests.networks import cache
from tests.support.programs import BUILD, run

IMAGES = ["resnet50", "mobilenet_v2", "efficientnet_b0", "convnext_tiny", "vit_small"]
NINE = [*IMAGES, "minilm", "bert_base", "whisper_tiny_encoder", "mlp"]

# Whisper's activations have outliers, which ruin its answer in int8.
QUANTISABLE = [name for name in NINE if name != "whisper_tiny_encoder"]

SPINNING_SECONDS = 0.15

FAST_PEERS = ["onnxruntime", "openvino"]
# Around a file's int8 products, OpenVINO and tensord compute in f32 or in bf16. tensord-int8 is
# given the f32 network, and quantises that itself.
INT8_PEERS = [*FAST_PEERS, "openvino-bf16"]

# Networks and contenders. Ratios are to the fastest peer on each network.
SUITES = {
    "peers": (NINE, [*FAST_PEERS, "xla", "iree", "tensord"]),
    "http": (["resnet50", "minilm"], [*FAST_PEERS, "tensord", "tensord-http"]),
    "batch": ([f"{name}_batch16" for name in NINE], [*FAST_PEERS, "tensord"]),
    "avx2": (NINE, ["onnxruntime-avx2", "openvino-avx2", "tensord-avx2"]),
    "bf16": (NINE, ["openvino-bf16", "tensord-bf16", "tensord"]),
    "int8": (
        ["resnet50_int8", "minilm_int8"],
        [*INT8_PEERS, "tensord", "tensord-bf16", "tensord-int8"],
    ),
    "precisions": (QUANTISABLE, ["tensord", "tensord-bf16", "tensord-int8"]),
    "others": (["unet", "lstm", "gru", "detector"], [*FAST_PEERS, "tensord"]),
}


@dataclass(frozen=True)
class Result:
    milliseconds: float
    ratio: float
    share_of_peak: float
    error: float
    megabytes: float
    first_answer_seconds: float


Results = dict[str, Result]  # by contender

# Each is a table, with a row for each network and a column for each contender.
VIEWS: dict[str, Callable[[Result], str]] = {
    "Median milliseconds (over the fastest peer's)": lambda r: (
        f"{r.milliseconds:.2f} ({r.ratio:.2f})"
    ),
    "Share of the f32 FMA peak": lambda r: f"{r.share_of_peak:.0%}",
    "Error, as a share of the largest output": lambda r: f"{r.error:.1e}",
    "Peak megabytes (seconds to the first answer)": lambda r: (
        f"{r.megabytes:.0f} ({r.first_answer_seconds:.2f})"
    ),
}


def fma_peak() -> float:
    return float(run(BUILD / "tests/bench/fma_peak").stdout)


def checked_error(name: str, answer: np.ndarray, network: cache.Network) -> float:
    error = cache.relative_error(answer, network.expected)
    is_narrow = name.endswith(("bf16", "int8"))
    if error > (cache.NARROW_TOLERANCE if is_narrow else network.tolerance):
        sys.exit(f"{name} gets {network.name} wrong, by {error:.1e} of the largest output")
    return error


def take_turn(contender: Contender, threads: int, count: int) -> float:
    """ONNX Runtime's idle threads spin for a while, on a core that the next contender needs."""
    time.sleep(SPINNING_SECONDS if threads > 1 else 0)
    return contender.measure(count)


def fastest_peer(times: dict[str, list[float]]) -> str:
    """Or the first contender, if all are tensord."""
    peers = [name for name in times if not name.startswith("tensord")] or list(times)[:1]
    return min(peers, key=lambda name: median_ratio(times[name], times[peers[0]]))


def compare(
    network: cache.Network, names: list[str], threads: int, options: argparse.Namespace
) -> Results:
    with on_cores(threads), contextlib.ExitStack() as running:
        started = {n: running.enter_context(CONTENDERS[n](network, threads)) for n in names}
        errors = {name: checked_error(name, each.answer, network) for name, each in started.items()}
        measures = {
            name: partial(
                take_turn, each, threads, max(1, round(1000 * options.seconds / each.measure(1)))
            )
            for name, each in started.items()
        }
        times = alternate({**measures, "peak": fma_peak}, options.rounds)
        flops = max(each.flops for each in started.values())
        at_peak = [flops / 1e6 / gigaflops / threads for gigaflops in times.pop("peak")]
        baseline = times[fastest_peer(times)]
        return {
            name: Result(
                statistics.median(times[name]),
                median_ratio(times[name], baseline),
                median_ratio(at_peak, times[name]),
                errors[name],
                each.peak_bytes() / 1e6,
                each.first_answer_seconds,
            )
            for name, each in started.items()
        }


def print_row(label: str, cells: list[str]) -> None:
    print(f"{label:30}" + "".join(f"{cell:>19}" for cell in cells), flush=True)


def run_suite(
    networks: list[str], names: list[str], threads: int, options: argparse.Namespace
) -> dict[str, Results]:
    (heading, cell), *later_views = VIEWS.items()
    print(f"\n{heading}, at {threads} thread{'s' * (threads > 1)}")
    print_row("", names)
    table = {}
    for network in networks:
        table[network] = compare(cache.load(network), names, threads, options)
        print_row(network, list(map(cell, table[network].values())))
    means = (statistics.geometric_mean(row[n].ratio for row in table.values()) for n in names)
    print_row("geometric mean", [f"({mean:.2f})" for mean in means])
    for heading, cell in later_views:
        print(heading)
        for network, row in table.items():
            print_row(network, list(map(cell, row.values())))
    return table


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    add = parser.add_argument
    add("--suites", nargs="+", choices=SUITES, default=list(SUITES), help="which to run")
    add("--networks", nargs="+", help="of the catalogue, instead of each suite's")
    add("--contenders", nargs="+", choices=CONTENDERS, help="instead of each suite's")
    add("--threads", nargs="+", type=int, default=[1, 2], help="and as many cores")
    add("--rounds", type=int, default=5, help="turns that each contender gets")
    add("--seconds", type=float, default=0.2, help="of running, in one turn")
    add("--chart", type=Path, help="an SVG file, for the first table")
    options = parser.parse_args()
    cores = len(os.sched_getaffinity(0))
    if not all(1 <= threads <= cores for threads in options.threads):
        parser.error(f"--threads must be from 1 to this machine's {cores}")
    return options


def main() -> None:
    options = parse_options()
    print(cpu_name())
    print(f"One core's f32 FMA peak is {max(fma_peak() for _ in range(5)):.0f} GFLOP/s")
    for suite in options.suites:
        networks, names = SUITES[suite]
        if suite == "bf16" and "avx512_bf16" not in cpu_field("flags"):
            print("\nThis CPU has no arithmetic in bf16")
            continue
        for threads in options.threads:
            table = run_suite(
                options.networks or networks, options.contenders or names, threads, options
            )
            if options.chart:
                ratios = {n: {c: r.ratio for c, r in row.items()} for n, row in table.items()}
                options.chart.write_text(chart.draw(ratios, "the fastest peer"))
                options.chart = None


if __name__ == "__main__":
    main()
