"""A quick model's latency beside slow ones, what turns cost a slow one, and how soon work ends.

The server has two threads, and shares two cores with its clients.
"""

import argparse
import contextlib
import statistics
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from tests.bench import timing
from tests.support import mlir, programs, serving, workloads

QUICK_MS, QUICK_SIZE = 1, 128
SLOW_MS, SLOW_SIZE = 300, 640
MANY = [f"slow{i}" for i in range(50)]
SECONDS = 5
ROUNDS = 15
ONE = serving.request([1], [])
ENDLESS = serving.count_to(workloads.FOREVER)


def on_square(size: int, operation: str) -> str:
    """The sum of one op on %a, a matrix of full rank."""
    square = mlir.tensor_type([size, size])
    return workloads.function(
        workloads.SCALAR,
        workloads.SCALAR,
        f"""%wide = stablehlo.broadcast_in_dim %x, dims = [] : (tensor<f32>) -> {square}
  %i = stablehlo.iota dim = 0 : {square}
  %j = stablehlo.iota dim = 1 : {square}
  %least = stablehlo.minimum %i, %j : {square}
  %a = stablehlo.add %wide, %least : {square}
  %b = {operation.replace("SQUARE", square)}
  %y = stablehlo.reduce(%b init: %zero) applies stablehlo.add
    across dimensions = [0, 1] : ({square}, tensor<f32>) -> tensor<f32>""",
    )


def serve(repository: Path, program: Path = programs.TENSORD) -> programs.Server:
    flags = ["--threads=2", "--request-timeout-secs=0"]
    return programs.Server(f"--model-repository={repository}", *flags, program=program)


def latencies_ms(server: programs.Server, model: str, seconds: float) -> list[float]:
    """Of one client that sends its next request as soon as it has an answer."""
    request, times = serving.encode(model, ONE), []

    def exchange() -> None:
        connection.sendall(request)
        assert serving.receive(connection).status == 200

    with serving.connect(server) as connection:
        end = time.perf_counter() + seconds
        while time.perf_counter() < end:
            times.append(timing.milliseconds(exchange))
    return times


def products_taking(milliseconds: int, size: int) -> str:
    """As many products as take so long on this machine, on a quiet server."""
    trial = 40
    with TemporaryDirectory() as folder:
        serving.add_model(Path(folder), "trial", workloads.products(trial, size))
        with serve(Path(folder)) as server:
            each_ms = statistics.median(latencies_ms(server, "trial", 0.5)) / trial
    return workloads.products(round(milliseconds / each_ms), size)


@contextlib.contextmanager
def kept_busy(server: programs.Server, models: Sequence[str]) -> Iterator[list[float]]:
    """Gives each model a client. Yields the times of their answers so far."""
    answered: list[float] = []
    is_over = threading.Event()

    def repeat(model: str) -> None:
        while not is_over.is_set():
            serving.output(server.post(f"/v2/models/{model}/infer", ONE))
            answered.append(time.perf_counter())

    with ThreadPoolExecutor(len(models)) as threads:
        running = threads.map(repeat, models)
        try:
            yield answered
        finally:
            is_over.set()
        list(running)


def report_quick(server: programs.Server, title: str, models: Sequence[str], loops: int) -> None:
    with contextlib.ExitStack() as stack:
        answered = stack.enter_context(kept_busy(server, models))
        for _ in range(loops):
            stack.enter_context(serving.send(server, "counter", ENDLESS))
        median, p99, worst = np.percentile(latencies_ms(server, "quick", SECONDS), [50, 99, 100])
        print(
            f"beside {title}: median {median:.1f} ms, p99 {p99:.1f} ms, worst {worst:.1f} ms; "
            f"they got {len(answered)} answers in {SECONDS} s"
        )


def report_cancelling(server: programs.Server, model: str, body: object) -> None:
    counter = ("nv_inference_request_failure", model, ',reason="CANCELED"')
    before = serving.metric(server, *counter)
    with serving.send(server, model, body):
        time.sleep(0.1)
    waited_ms = timing.milliseconds(
        lambda: programs.wait_until(lambda: serving.metric(server, *counter) > before)
    )
    print(f"a run of '{model}' ends within {waited_ms:.0f} ms of its client")


def report_alone(repository: Path, baseline: Path) -> None:
    with serve(repository) as ours, serve(repository, baseline) as theirs:
        for clients in (1, 4):

            def batch_ms(server: programs.Server, count: int = clients) -> float:
                path = "/v2/models/slow/infer"
                with ThreadPoolExecutor(count) as threads:
                    answers = threads.map(lambda _: server.post(path, ONE), range(count))
                    return timing.milliseconds(lambda: list(map(serving.output, answers)))

            measures = {"ours": lambda: batch_ms(ours), "theirs": lambda: batch_ms(theirs)}
            times = timing.alternate(measures, ROUNDS)
            ratio = timing.median_ratio(times["ours"], times["theirs"])
            print(f"alone with {clients} client(s), slow takes {ratio:.3f} of the baseline's time")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--baseline", type=Path, help="another tensord, to time the slow model on")
    baseline = parser.parse_args().baseline
    with timing.on_cores(2), TemporaryDirectory() as folder:
        repository, alone = Path(folder, "all"), Path(folder, "alone")
        slow = products_taking(SLOW_MS, SLOW_SIZE)
        serving.add_model(alone, "slow", slow)
        models = {
            "quick": products_taking(QUICK_MS, QUICK_SIZE),
            "counter": serving.COUNTER,
            "product": on_square(6000, "stablehlo.dot %a, %a : (SQUARE, SQUARE) -> SQUARE"),
            "cholesky": on_square(7000, "stablehlo.cholesky %a, lower = true : SQUARE"),
        }
        for name, program in (models | dict.fromkeys(["slow", *MANY], slow)).items():
            serving.add_model(repository, name, program)
        with serve(repository) as server:
            for name in ("quick", "slow", "product", "cholesky"):
                print(f"{name} alone: {statistics.median(latencies_ms(server, name, 1)):.1f} ms")
            report_quick(server, "4 clients of slow and 2 endless loops", ["slow"] * 4, 2)
            report_quick(server, f"{len(MANY)} slow models", MANY, 0)
            report_quick(server, "2 clients of one large product", ["product"] * 2, 0)
            report_quick(server, "2 clients of one large factorisation", ["cholesky"] * 2, 0)
            for name, body in (("counter", ENDLESS), ("product", ONE)):
                report_cancelling(server, name, body)
        if baseline:
            report_alone(alone, baseline)


if __name__ == "__main__":
    main()
