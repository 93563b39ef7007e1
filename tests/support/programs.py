"""Runs the built programs, for tests and benchmarks. TENSORD_BUILD names the build folder."""

import http.client
import json
import os
import re
import ssl
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self, TypeVar

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("TENSORD_BUILD", "build")
TENSORD = BUILD / "tensord"
TENSORCTL = BUILD / "tensorctl"

# Only a hang should reach this, however busy the machine is.
PATIENCE_SECONDS = 120

# What the sanitizers' reports contain. A test that expects a failure must not pass on one.
SANITIZER_REPORT = re.compile(r"Sanitizer:|runtime error:")

T = TypeVar("T")


def wait_until(condition: Callable[[], T | None], what: str = "the condition") -> T:
    """Returns the first true value of condition()."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {PATIENCE_SECONDS} s for {what}")
        time.sleep(0.005)
    return value


def has_sanitizer() -> bool:
    """Whether the programs were built with one. They are then slow, and keep freed memory."""
    return bool(re.search(rb"__[at]san_init", TENSORD.read_bytes()))


def run(
    program: Path, *arguments: object, check: bool = True, **options: Any
) -> subprocess.CompletedProcess[str]:
    """Runs a program to its end. A crash is an error even without check."""
    command = [str(word) for word in (program, *arguments)]
    options.setdefault("timeout", PATIENCE_SECONDS)
    result = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    crashed = result.returncode < 0 or SANITIZER_REPORT.search(result.stderr)
    if crashed or (check and result.returncode != 0):
        output = result.stdout + result.stderr
        raise RuntimeError(f"{' '.join(command)} ended with {result.returncode}:\n{output}")
    return result


@dataclass(frozen=True)
class Response:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    def json(self) -> Any:
        return json.loads(self.body)


class Server:
    """A tensord process on a free loopback port.

    It is ready on return, or with ready=False only listening. launcher is a command to start it
    under, such as taskset. Leaving a `with` block stops it, and fails unless it ends with
    exit_status and without a sanitizer's report.
    """

    def __init__(
        self,
        *arguments: object,
        ready: bool = True,
        env: Mapping[str, str] | None = None,
        launcher: Sequence[str] = (),
        tls: ssl.SSLContext | None = None,
        program: Path = TENSORD,
        exit_status: int = 0,
    ) -> None:
        self._tls, self._exit_status = tls, exit_status
        self._folder = tempfile.TemporaryDirectory(prefix="tensord-")
        self._log_path = Path(self._folder.name, "log")
        with self._log_path.open("wb") as log:
            self.process = subprocess.Popen(
                [*launcher, str(program), "--http-port=0", *map(str, arguments)],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env={**os.environ, **(env or {})},
            )
        try:
            found = self.wait_for_log(r"(https?)://([\w.]+|\[[\w:]+\]):(\d+)\D")
            self.host, self.port = found[2].strip("[]"), int(found[3])
            self.address = f"{found[2]}:{self.port}"
            self.url = f"{found[1]}://{self.address}"
            if ready:
                wait_until(lambda: self.get("/v2/health/ready").status == 200, "readiness")
        except BaseException:
            self.process.kill()
            self.process.wait()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        with self._folder:
            status = self.stop()
            if status != self._exit_status or SANITIZER_REPORT.search(self.log):
                raise RuntimeError(f"tensord ended with {status}:\n{self.log}")

    def stop(self) -> int:
        """Sends SIGTERM, and returns the exit status."""
        self.process.terminate()
        try:
            return self.process.wait(PATIENCE_SECONDS)
        except subprocess.TimeoutExpired:
            self.process.kill()
            return self.process.wait()

    @property
    def log(self) -> str:
        return self._log_path.read_text(errors="replace")

    def wait_for_log(self, pattern: str) -> re.Match[str]:
        def search() -> re.Match[str] | None:
            ended = self.process.poll() is not None
            found = re.search(pattern, self.log)
            if ended and not found:
                raise RuntimeError(f"tensord ended with {self.process.returncode}:\n{self.log}")
            return found

        return wait_until(search, f"{pattern!r} in the log")

    def resident_bytes(self) -> int:
        pages = Path(f"/proc/{self.process.pid}/statm").read_text().split()[1]
        return int(pages) * os.sysconf("SC_PAGE_SIZE")

    def peak_resident_bytes(self) -> int:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return 1024 * int(status.partition("VmHWM:")[2].split()[0])

    def connect(self) -> http.client.HTTPConnection:
        if self._tls:
            return http.client.HTTPSConnection(
                self.host, self.port, timeout=PATIENCE_SECONDS, context=self._tls
            )
        return http.client.HTTPConnection(self.host, self.port, timeout=PATIENCE_SECONDS)

    def request(
        self, method: str, path: str, body: Any = None, headers: Mapping[str, str] | None = None
    ) -> Response:
        """Makes one request on a new connection. A dict is sent as JSON."""
        connection = self.connect()
        try:
            sent = json.dumps(body) if isinstance(body, dict) else body
            connection.request(method, path, sent, dict(headers or {}))
            response = connection.getresponse()
            return Response(response.status, response.headers, response.read())
        finally:
            connection.close()

    def get(self, path: str, headers: Mapping[str, str] | None = None) -> Response:
        return self.request("GET", path, None, headers)

    def post(
        self, path: str, body: Any = b"", headers: Mapping[str, str] | None = None
    ) -> Response:
        return self.request("POST", path, body, headers)
