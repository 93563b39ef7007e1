"""Throughput at ten times capacity, and beside idle connections and a stalled TLS handshake."""

import contextlib
import selectors
import socket
import statistics
import time
from dataclasses import dataclass, field
from pathlib import Path

from tests.bench import load, timing
from tests.support import programs, serving

ROUNDS = 7
SECONDS = 2
FILLING_SECONDS = 0.5  # for the queue, before counting begins
CONNECTIONS = 1500  # more than the default queue holds
IDLE_CONNECTIONS = 5000
HIDDEN_LAYERS = {"mlp-35M": [2048] * 9, "mlp-12M": [2304] * 3, "mlp-9M": [2048] * 3}
HEALTH_CHECK = b"GET /v2/health/ready HTTP/1.1\r\nHost: localhost\r\n\r\n"


@dataclass
class Flood:
    offered: int = 0
    served: int = 0
    resident_bytes: int = 0
    health_ms: list[float] = field(default_factory=list)


def flood(server: programs.Server, model: str, rate: float) -> Flood:
    """Sends at a fixed rate whatever the answers are, and checks health ten times a second."""
    request = serving.encode(model, load.MLP_REQUEST)
    result = Flood()
    with contextlib.ExitStack() as stack, selectors.DefaultSelector() as selector:
        health, *idle = (stack.enter_context(serving.connect(server)) for _ in range(CONNECTIONS))
        for connection in idle:
            selector.register(connection, selectors.EVENT_READ)
        start, sent = time.perf_counter(), 0
        while (now := time.perf_counter() - start) < FILLING_SECONDS + SECONDS:
            counts = now >= FILLING_SECONDS
            while idle and sent < now * rate:
                idle.pop().sendall(request)
                sent += 1
                result.offered += counts
            for key, _ in selector.select(0.001):
                assert isinstance(key.fileobj, socket.socket)
                status = key.fileobj.recv(1 << 16)[:12]  # a response comes in one piece
                assert status in (b"HTTP/1.1 200", b"HTTP/1.1 503"), status
                result.served += counts and status.endswith(b"200")
                idle.append(key.fileobj)
            if now > len(result.health_ms) / 10:
                result.health_ms.append(timing.milliseconds(lambda: check_health(health)))
        result.resident_bytes = server.resident_bytes()
    serving.wait_for_queue(server, model, 0)
    return result


def check_health(connection: socket.socket) -> None:
    connection.sendall(HEALTH_CHECK)
    assert connection.recv(1 << 16).startswith(b"HTTP/1.1 200")


def overload(server: programs.Server, model: str) -> None:
    peaks, floods = [], []
    for _ in range(ROUNDS):
        peaks.append(load.measure(server.url, model, load.MLP_REQUEST, 32)())
        floods.append(flood(server, model, 10 * peaks[-1]))
    offered = timing.median_ratio([result.offered / SECONDS for result in floods], peaks)
    served = timing.median_ratio([result.served / SECONDS for result in floods], peaks)
    peak = statistics.median(peaks)
    health = [ms for result in floods for ms in result.health_ms]
    print(
        f"{model}: peak {peak:.0f} requests/s, or {1000 / peak:.1f} ms each; "
        f"at {offered:.1f} times that, it serves {served:.0%} of it\n"
        f"  health checks: median {statistics.median(health):.2f} ms, worst {max(health):.1f} ms; "
        f"resident: {floods[0].resident_bytes >> 20} MiB in the first round, "
        f"{floods[-1].resident_bytes >> 20} MiB in the last"
    )


def bystanders(server: programs.Server, title: str, count: int, sent: bytes) -> None:
    alone = load.measure(server.url, "tiny", serving.request([1] * 4, [1, 4]), 32)

    def crowded() -> float:
        with contextlib.ExitStack() as stack:
            for _ in range(count):
                stack.enter_context(serving.connect(server)).sendall(sent)
            return alone()

    rates = timing.alternate({"alone": alone, "crowded": crowded}, ROUNDS)
    ratio = timing.median_ratio(rates["crowded"], rates["alone"])
    print(f"beside {title}, a tiny model serves {ratio:.0%} of what it does alone")


def write_models(repository: Path) -> None:
    """Unbatched, so that ten times their capacity is a rate that one client can offer."""
    single = {"max_requests": 1}
    for name, layers in HIDDEN_LAYERS.items():
        sizes = load.MLP_SIZES[:1] + layers + load.MLP_SIZES[-1:]
        serving.add_model(repository, name, serving.perceptron(sizes), dynamic_batching=single)


def main() -> None:
    with load.scratch() as folder:
        write_models(folder / "heavy")
        with load.tensord(folder / "heavy") as server:
            for name in HIDDEN_LAYERS:
                overload(server, name)
        serving.add_model(folder / "light", "tiny", serving.perceptron([4, 4]))
        with load.tensord(folder / "light") as server:
            bystanders(server, f"{IDLE_CONNECTIONS} idle connections", IDLE_CONNECTIONS, b"")
        flags, context = serving.make_certificate(folder)
        with load.tensord(folder / "light", *flags, tls=context) as server:
            bystanders(server, "a stalled TLS handshake", 1, b"\x16\x03\x01\x02\x00\x01")


if __name__ == "__main__":
    main()
