"""Another engine as a contender in the benchmark of networks. contenders.py has the protocol.

    python -m tests.bench.peers ANSWER.npy THREADS PEER NETWORK

Each is set up for latency as its own manual advises, and computes in the file's types unless its
name gives a precision. Libraries are imported before the clock starts, and only in the process that
uses them.
"""

import importlib
import os
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from tests.bench.timing import milliseconds
from tests.networks import cache

Run = Callable[[], np.ndarray]


def onnx_runtime(ort: Any, network: cache.Network, threads: int) -> Run:
    options = ort.SessionOptions()
    options.intra_op_num_threads = threads
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
    session = ort.InferenceSession(network.onnx, options, providers=["CPUExecutionProvider"])
    inputs = network.onnx_inputs
    return lambda: session.run(None, inputs)[0]


def open_vino(openvino: Any, network: cache.Network, threads: int, precision: str = "f32") -> Run:
    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_PRECISION_HINT": precision,
        "INFERENCE_NUM_THREADS": threads,
    }
    model = openvino.Core().compile_model(network.for_openvino, "CPU", settings)
    request = model.create_infer_request()
    inputs = network.onnx_inputs
    return lambda: request.infer(inputs, share_inputs=True, share_outputs=True)[0]


def xla(backend: Any, network: cache.Network, threads: int) -> Run:
    """It has no setting for threads, but sizes its pool by the process's cores."""
    assert len(os.sched_getaffinity(0)) == threads
    client = backend.get_backend("cpu")
    program = client.compile_and_load(network.program.read_text(), client.devices())
    inputs = sys.modules["jax"].device_put(list(network.inputs.values()))
    return lambda: np.asarray(program.execute(inputs)[0])


IREE_FLAGS = [
    "--iree-hal-target-device=local",
    "--iree-hal-local-target-device-backends=llvm-cpu",
    "--iree-llvmcpu-target-cpu=host",
    "--iree-opt-level=O3",
    "--iree-opt-data-tiling",
    "--iree-llvmcpu-fail-on-out-of-bounds-stack-allocation=false",
]


def iree(runtime: Any, network: cache.Network, threads: int) -> Run:
    """It compiles ahead of time, for minutes. The result is kept, for this CPU."""
    compiled = network.folder / "model.vmfb"
    if not compiled.exists():
        compiler = importlib.import_module("iree.compiler")
        compiled.write_bytes(compiler.compile_file(str(network.program), extra_args=IREE_FLAGS))
    runtime.flags.parse_flags(f"--task_topology_group_count={threads}")
    driver = "local-task" if threads > 1 else "local-sync"
    module = runtime.load_vm_flatbuffer_file(str(compiled), driver=driver)
    inputs = network.inputs.values()
    return lambda: module.main(*inputs).to_host()


# The library that each takes, and how it starts.
PEERS: dict[str, tuple[str, Callable[[Any, cache.Network, int], Run]]] = {
    "onnxruntime": ("onnxruntime", onnx_runtime),
    "openvino": ("openvino", open_vino),
    "openvino-bf16": ("openvino", partial(open_vino, precision="bf16")),
    "xla": ("jax.extend.backend", xla),
    "iree": ("iree.runtime", iree),
}


def reply_and_wait(number: float) -> bool:
    print(number, flush=True)
    return bool(sys.stdin.buffer.read(1))


def main() -> None:
    answer, threads, peer, name = sys.argv[1:]
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]  # so nothing is reported
    module, start = PEERS[peer]
    library = importlib.import_module(module)
    network = cache.load(name)
    started: list[Run] = []

    def answer_first() -> None:
        started.append(start(library, network, int(threads)))
        np.save(answer, started[0]())

    reply_and_wait(0)
    elapsed = milliseconds(answer_first)
    while reply_and_wait(elapsed):
        elapsed = milliseconds(started[0])


if __name__ == "__main__":
    main()
