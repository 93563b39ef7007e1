"""Mixed models, good and bad requests, slow models and peers, reloads and profiling, all at once,
for a long time and in too little memory for all of it.

Every answer is checked. Memory and descriptors must end where they were after warming up.
"""

import argparse
import collections
import gzip
import json
import os
import shutil
import signal
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from tests.support import mlir, peers, serving, versions, workloads
from tests.support.peers import MIB
from tests.support.programs import ROOT, Server, has_sanitizer

LAYERS = [64, 512, 512, 10]
WEIGHTS = serving.perceptron_weights(LAYERS)
SEVEN = (ROOT / "examples/digits/seven.json").read_bytes()
PRODUCTS = 40, 256  # how many, and of what size
BUDGET_MIB = 96
LARGE_MODELS = [f"large{i}" for i in range(4)]
ROUNDS = 5  # after each, the server is measured at rest
REST_SECONDS = 8  # long enough for idle memory to go
LARGEST_GROWTH = {"held MiB": 1, "uncounted MiB": 6, "descriptors": 4}

# The server's log goes through a process that can be stopped.
THROUGH_A_PIPE = ["bash", "-c", 'exec "$@" 2> >(exec cat)', "bash"]


class Traffic:
    """Each method is one exchange, and fails unless it goes as it should."""

    def __init__(self, server: Server, repository: Path) -> None:
        self.server, self.repository = server, repository
        self.newest = 1
        self.round_over = threading.Event()

    def perceptron(self, random: np.random.Generator) -> None:
        x = random.standard_normal((1, LAYERS[0]), np.float32)
        body = gzip.compress(json.dumps(serving.request(x.tolist(), x.shape)).encode())
        answer = self.server.post("/v2/models/perceptron/infer", body, {"Content-Encoding": "gzip"})
        for weights in WEIGHTS:
            x = np.tanh(x @ weights.astype(float))
        np.testing.assert_allclose(serving.output(answer), x[0], atol=1e-4)

    def new_shape(self, random: np.random.Generator) -> None:
        data = random.integers(-(2**63), 2**63, random.integers(5000)).tolist()
        answer = self.server.post(
            "/v2/models/echo/infer", serving.request(data, [len(data)], "INT64")
        )
        assert serving.output(answer) == data

    def loop(self, random: np.random.Generator) -> None:
        limit = int(random.integers(20_000))
        answer = self.server.post("/v2/models/counter/infer", serving.count_to(limit))
        assert serving.output(answer) == [limit]

    def digit(self, _: np.random.Generator) -> None:
        assert serving.output(self.server.post("/v2/models/digits/infer", SEVEN)) == [7]

    def changing_model(self, _: np.random.Generator) -> None:
        answer = versions.ask(self.server, "adder")
        assert answer
        assert answer[0] == answer[1]

    def bad_request(self, random: np.random.Generator) -> None:
        cut = SEVEN.rstrip()[: random.integers(len(SEVEN.rstrip()))]
        serving.refusal(self.server.post("/v2/models/digits/infer", cut), 400)
        serving.refusal(
            self.server.post("/v2/models/perceptron/infer", serving.request([1, 2])), 400
        )
        serving.refusal(self.server.post("/v2/models/absent/infer", SEVEN), 404)

    def vanishing_client(self, random: np.random.Generator) -> None:
        whole = serving.encode("counter", serving.count_to(10_000))
        with serving.connect(self.server) as connection:
            connection.sendall(whole[: random.integers(2 * len(whole))])

    def slow_model(self, random: np.random.Generator) -> None:
        x = int(random.integers(100))
        answer = self.server.post("/v2/models/slow/infer", serving.request([x], []))
        assert serving.output(answer) == workloads.products_answer(*PRODUCTS, x)

    def abandoned_loop(self, random: np.random.Generator) -> None:
        with serving.send(self.server, "endless", serving.count_to(workloads.FOREVER)):
            time.sleep(random.exponential(0.3))

    def large_plan(self, random: np.random.Generator) -> None:
        x = random.integers(9, size=(random.integers(500, 1200), 16))
        answer = self.server.post(
            "/v2/models/smoothing/infer", serving.request(x.tolist(), x.shape)
        )
        expected = workloads.smoothing_answer(x).ravel()
        np.testing.assert_allclose(serving.output(answer), expected, 1e-5)

    def large_workspace(self, random: np.random.Generator) -> None:
        model, limit = random.choice(LARGE_MODELS), int(random.integers(20_000))
        answer = self.server.post(f"/v2/models/{model}/infer", serving.count_to(limit))
        assert serving.output(answer) == [limit]

    def large_upload(self, random: np.random.Generator) -> None:
        x = random.standard_normal(random.integers(2 * MIB), np.float32)
        forms = [form for form in ("expect", "chunked") if random.integers(2)]
        answer = peers.infer(self.server, peers.upload("floats", x, *forms))
        assert np.array_equal(peers.answer(answer), x)

    def stalled_clients(self, random: np.random.Generator) -> None:
        request = peers.upload("floats", np.zeros(2 * MIB, np.float32))
        with peers.Crowd(self.server) as crowd:
            for _ in range(4):
                crowd.stall_upload(request, int(random.integers(len(request.body))))
                crowd.stall_download(request)
                crowd.stall_opening(peers.HALF_THE_HEADERS)
            time.sleep(random.uniform(1, 6))

    def stalled_log_reader(self, random: np.random.Generator) -> None:
        pid = self.server.process.pid
        reader = int(Path(f"/proc/{pid}/task/{pid}/children").read_text())
        os.kill(reader, signal.SIGSTOP)
        try:
            self.round_over.wait(random.exponential(30))
        finally:
            os.kill(reader, signal.SIGCONT)
        time.sleep(1)

    def load_that_hardly_fits(self, _: np.random.Generator) -> None:
        answer = self.server.post("/v2/repository/models/tables/load", {})
        assert answer.status == 200 or b"--memory-budget" in answer.body, answer.body
        assert self.server.post("/v2/repository/models/tables/unload", {}).status == 200
        time.sleep(1)

    def reload(self, _: np.random.Generator) -> None:
        """Every third version is broken at first."""
        version = self.newest = self.newest + 1
        if version % 3 == 0:
            mlir.write_model(self.repository, "adder", "func.func @main(", version)
            versions.wait_for_reason(self.server, "adder", version, "model.mlir")
        mlir.write_model(self.repository, "adder", versions.adder(version), version)
        versions.wait_for_answer(self.server, "adder", (version, version))
        shutil.rmtree(self.repository / "adder" / str(version - 1))
        assert self.server.post("/v2/repository/models/perceptron/load", {}).status == 200

    def monitoring(self, _: np.random.Generator) -> None:
        for path in ["/metrics", "/v2/models/stats", "/v2/models/echo/profile", "/ui"]:
            page = self.server.get(path)
            assert page.status == 200, (path, page.body)
        profile = self.server.post("/v2/models/digits/profile", {"frame_count": 50})
        assert profile.status == 200, profile.body
        time.sleep(0.2)


def run_round(traffic: Traffic, number: int, seconds: float) -> collections.Counter[str]:
    """Returns how often each exchange was made."""
    exchanges: list[Callable[[np.random.Generator], None]] = [
        *[traffic.perceptron, traffic.changing_model, traffic.large_workspace] * 2,
        *(traffic.new_shape, traffic.loop, traffic.digit, traffic.bad_request),
        *(traffic.vanishing_client, traffic.reload, traffic.monitoring),
        *(traffic.slow_model, traffic.abandoned_loop, traffic.large_plan, traffic.large_upload),
        *(traffic.stalled_clients, traffic.stalled_log_reader, traffic.load_that_hardly_fits),
    ]

    def repeat(index: int) -> list[str]:
        random, made = np.random.default_rng([number, index]), []
        try:
            while not traffic.round_over.wait(random.exponential(0.02)):
                exchanges[index](random)
                made.append(exchanges[index].__name__)
        finally:
            traffic.round_over.set()
        return made

    traffic.round_over.clear()
    with ThreadPoolExecutor(len(exchanges)) as threads:
        running = threads.map(repeat, range(len(exchanges)))
        traffic.round_over.wait(seconds)
        traffic.round_over.set()
        return collections.Counter(name for made in running for name in made)


def measure_at_rest(server: Server) -> dict[str, float]:
    """Held memory is what cannot be evicted. Uncounted memory is resident, outside the budget."""
    time.sleep(REST_SECONDS)
    in_use = serving.metric(server, "tensord_memory_in_use_bytes")
    available = serving.metric(server, "tensord_memory_available_bytes")
    return {
        "held MiB": BUDGET_MIB - available / MIB,
        "uncounted MiB": 0 if has_sanitizer() else (server.resident_bytes() - in_use) / MIB,
        "descriptors": len(list(Path(f"/proc/{server.process.pid}/fd").iterdir())),
    }


def write_models(repository: Path) -> None:
    shutil.copytree(ROOT / "examples/models", repository)
    programs = {
        "perceptron": serving.perceptron(LAYERS),
        "echo": mlir.echo_program("tensor<?xi64>"),
        "floats": mlir.echo_program("tensor<?xf32>"),
        "counter": serving.COUNTER,
        "endless": serving.COUNTER,
        "adder": versions.adder(1),
        "slow": workloads.products(*PRODUCTS),
        "smoothing": workloads.SMOOTHING,
        **dict.fromkeys(LARGE_MODELS, workloads.large_workspace(BUDGET_MIB * MIB // 3)),
    }
    for name, program in programs.items():
        serving.add_model(repository, name, program)
    workloads.add_tables(repository, "tables", BUDGET_MIB * 3 // 4)


def soak(repository: Path, seconds: float) -> list[dict[str, float]]:
    flags = ["--threads=2", f"--memory-budget={BUDGET_MIB}MiB", "--access-log"]
    counts: collections.Counter[str] = collections.Counter()
    measures = []
    one_heap = {"MALLOC_ARENA_MAX": "1"}  # each further heap's free end would hide a small leak
    with Server(
        f"--model-repository={repository}", *flags, launcher=THROUGH_A_PIPE, env=one_heap
    ) as server:
        assert server.post("/v2/repository/models/tables/unload", {}).status == 200
        traffic = Traffic(server, repository)
        for number in range(ROUNDS):
            counts += run_round(traffic, number, seconds / ROUNDS)
            measures.append(measure_at_rest(server))
        print(", ".join(f"{name}: {count}" for name, count in counts.items()))
        for line in server.get("/metrics").body.decode().splitlines():
            if line.startswith(("tensord_evictions", "tensord_log", "tensord_model_load")):
                print(line)
    return measures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=20)
    minutes = parser.parse_args().minutes
    with tempfile.TemporaryDirectory() as folder:
        write_models(Path(folder, "models"))
        measures = soak(Path(folder, "models"), 60 * minutes)
    for name in LARGEST_GROWTH:
        print(f"{name}:", *(f"{each[name]:.1f}" for each in measures))
    warm, last = measures[1], measures[-1]
    if any(last[name] > warm[name] + growth for name, growth in LARGEST_GROWTH.items()):
        sys.exit("The server grew.")


if __name__ == "__main__":
    main()
