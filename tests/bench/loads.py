"""Whether a load or an unload by request costs the same however many models there are."""

import argparse
import contextlib
import tempfile
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.support import mlir, serving
from tests.support.programs import Server

PROGRAM = mlir.echo_program(mlir.tensor_type([1, 4]))
CLIENTS = 8
COLUMNS = ("load", "unload", f"load, {CLIENTS} at once", "start, all loaded", "load after a copy")


def cpu_seconds(server: Server) -> float:
    """Of all its threads. /metrics has this too, but costs more than the loads do."""
    clock = ~server.process.pid << 3 | 2  # as clock_getcpuclockid makes it
    return time.clock_gettime(clock)


def command_each(server: Server, action: str, names: Sequence[str]) -> None:
    with contextlib.closing(server.connect()) as connection:
        for name in names:
            connection.request("POST", f"/v2/repository/models/{name}/{action}")
            response = connection.getresponse()
            body = response.read()
            if response.status != 200:
                raise RuntimeError(body.decode())


def time_commands(
    server: Server, action: str, names: Sequence[str], clients: int = 1
) -> tuple[float, float]:
    start, cpu_before = time.perf_counter(), cpu_seconds(server)
    with ThreadPoolExecutor(clients) as pool:
        list(pool.map(lambda i: command_each(server, action, names[i::clients]), range(clients)))
    return time.perf_counter() - start, cpu_seconds(server) - cpu_before


def time_copies(names: Sequence[str], mode: str) -> tuple[float, float]:
    """Each model is written just before its load. The writing is not timed."""
    with (
        tempfile.TemporaryDirectory() as folder,
        Server(f"--model-repository={folder}", f"--model-control-mode={mode}") as server,
    ):
        seconds, cpu_before = 0.0, cpu_seconds(server)
        for name in names:
            serving.add_model(Path(folder), name, PROGRAM)
            start = time.perf_counter()
            command_each(server, "load", [name])
            seconds += time.perf_counter() - start
        return seconds, cpu_seconds(server) - cpu_before


def measure(count: int, mode: str) -> Iterator[tuple[float, float]]:
    """The seconds, and the server's CPU seconds, of each column."""
    names = [f"m{index}" for index in range(count)]
    with tempfile.TemporaryDirectory() as folder:
        for name in names:
            serving.add_model(Path(folder), name, PROGRAM)
        repository = f"--model-repository={folder}"
        with Server(repository, f"--model-control-mode={mode}") as server:
            if mode == "poll":
                command_each(server, "unload", names)
            yield time_commands(server, "load", names)
            yield time_commands(server, "unload", names)
            yield time_commands(server, "load", names, CLIENTS)
        start = time.perf_counter()
        with Server(repository) as server:
            yield time.perf_counter() - start, cpu_seconds(server)
    yield time_copies(names, mode)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("counts", nargs="*", type=int, default=[250, 500, 1000, 2000])
    parser.add_argument("--mode", choices=["explicit", "poll"], default="explicit")
    arguments = parser.parse_args()
    print("Milliseconds for each model, and in brackets those of the server's CPU time")
    print("models", *(f"{column:>18}" for column in COLUMNS))
    for count in arguments.counts:
        cells = (
            f"{1e3 * seconds / count:.3f} ({1e3 * cpu / count:.3f})"
            for seconds, cpu in measure(count, arguments.mode)
        )
        print(f"{count:6}", *(f"{cell:>18}" for cell in cells), flush=True)


if __name__ == "__main__":
    main()
