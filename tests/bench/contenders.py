"""The ways to run a network that the benchmark compares.

Each is a process of its own, so that its memory can be told apart. It prints a line when it has
started. For each byte that it is then sent, it runs the network and prints the milliseconds that
took. The first time includes loading, and leaves the outputs in a file, as one .npy
after another. After the milliseconds may
come the run's floating-point operations.
"""

import contextlib
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from tests.bench.peers import PEERS
from tests.bench.timing import median_milliseconds
from tests.networks.cache import Network, load, serving
from tests.support import client, mlir
from tests.support.programs import BUILD, ROOT


@dataclass(frozen=True)
class Contender:
    answers: list[np.ndarray]  # to the network's sample
    first_answer_seconds: float
    measure: Callable[[int], float]  # the median milliseconds of so many runs
    peak_bytes: Callable[[], int]
    pid: int
    flops: float = 0  # of one run, if it can tell

    @property
    def answer(self) -> np.ndarray:
        return self.answers[0]


def memory(pid: int, field: str) -> int:
    words = Path(f"/proc/{pid}/status").read_text().split()
    return 1024 * int(words[words.index(f"{field}:") + 1])


def load_all(path: Path) -> list[np.ndarray]:
    arrays = []
    with path.open("rb") as file:
        while file.peek(1):
            arrays.append(np.load(file))
    return arrays


@contextlib.contextmanager
def process(
    program: Sequence[object], threads: int, arguments: Sequence[object], **environment: str
) -> Iterator[Contender]:
    """Its peak leaves out what it held before loading: Python, and the engine's libraries."""
    with (
        tempfile.NamedTemporaryFile(suffix=".npy") as answer,
        subprocess.Popen(
            [str(word) for word in (*program, answer.name, threads, *arguments)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
            cwd=ROOT,
            env=os.environ | environment,
        ) as child,
    ):

        def ask(request: bytes = b".") -> list[float]:
            assert child.stdin
            assert child.stdout
            child.stdin.write(request)
            if reply := child.stdout.readline():
                return list(map(float, reply.split()))
            raise RuntimeError(f"{' '.join(map(str, arguments))} failed")

        def measure(count: int) -> float:
            """One of several runs has cold caches, which the median hides."""
            return statistics.median(ask()[0] for _ in range(count))

        ask(b"")
        at_start = memory(child.pid, "VmRSS")
        milliseconds, *flops = ask()
        yield Contender(
            load_all(Path(answer.name)),
            milliseconds / 1000,
            measure,
            lambda: memory(child.pid, "VmHWM") - at_start,
            child.pid,
            *flops,
        )


Started = contextlib.AbstractContextManager[Contender]


def peer(name: str, network: Network, threads: int, **environment: str) -> Started:
    program = [sys.executable, "-m", "tests.bench.peers"]
    return process(program, threads, [name, network.name], **environment)


def engine(network: Network, threads: int, isa: str = "best", precision: str = "f32") -> Started:
    files = [network.bytecode, *network.input_files.values()]
    return process([BUILD / "tests/bench/engine"], threads, [isa, precision, *files])


def quantising_engine(network: Network, threads: int) -> Started:
    """It starts from the f32 form, also of a network that has one in int8."""
    return engine(load(network.name.removesuffix("_int8")), threads, precision="int8")


def echo_program(network: Network) -> str:
    """Takes and returns as many bytes as the network does, but computes nothing."""
    arguments = ", ".join(
        f'%{name}: {mlir.tensor_type(array.shape, array.dtype)} loc("{name}")'
        for name, array in network.inputs.items()
    )
    result = mlir.tensor_type(network.expected.shape, network.expected.dtype)
    return f"""\
func.func public @main({arguments}) -> {result} {{
  %zeros = {mlir.constant(np.zeros_like(network.expected))}
  return %zeros : {result}
}}
"""


@contextlib.contextmanager
def over_http(network: Network, threads: int) -> Iterator[Contender]:
    """Triton's client sends binary tensors. An echo model's round trip is taken off its time."""
    inputs = client.as_inputs(network.inputs)
    start = time.perf_counter()
    with (
        serving([network], f"--threads={threads}", echo=echo_program(network)) as server,
        client.connect(server) as connection,
    ):

        def round_trip(model: str, count: int) -> float:
            return median_milliseconds(lambda: connection.infer(model, inputs), count)

        (answer,) = client.infer(server, network.name, network.inputs).values()
        yield Contender(
            [answer],
            time.perf_counter() - start,
            lambda count: round_trip(network.name, count) - round_trip("echo", 20),
            partial(memory, server.process.pid, "VmHWM"),
            server.process.pid,
        )


HIDE_AVX512 = str(BUILD / "tests/bench/hide_avx512.so")

CONTENDERS: dict[str, Callable[[Network, int], Started]] = {
    **{name: partial(peer, name) for name in PEERS},
    "onnxruntime-avx2": partial(peer, "onnxruntime", LD_PRELOAD=HIDE_AVX512),
    "openvino-avx2": partial(peer, "openvino", ONEDNN_MAX_CPU_ISA="AVX2", LD_PRELOAD=HIDE_AVX512),
    "tensord": engine,
    "tensord-avx2": partial(engine, isa="avx2"),
    "tensord-bf16": partial(engine, precision="bf16"),
    "tensord-int8": quantising_engine,
    "tensord-http": over_http,
}
