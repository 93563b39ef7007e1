"""Clients that are slow, or that stall at some point of a request."""

import contextlib
import gzip
import json
import socket
import ssl
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from tests.support import serving
from tests.support.programs import Response, Server

KIB, MIB = 1 << 10, 1 << 20
CONTINUE = b"HTTP/1.1 100 Continue\r\n\r\n"
HALF_A_HANDSHAKE = b"\x16\x03\x01\x02\x00\x01"
HALF_THE_HEADERS = b"POST /v2/models/m/infer HTTP/1.1\r\nHost: loc"
DRIP_SECONDS = 0.05


@dataclass(frozen=True)
class Upload:
    """An HTTP request as it is sent."""

    head: bytes
    body: bytes

    @property
    def expects_continue(self) -> bool:
        return b"Expect:" in self.head


def upload(model: str, x: np.ndarray, *forms: str) -> Upload:
    """An inference on x0, a vector of f32, with a binary answer.

    forms may have "json", "gzip", "chunked" and "expect"."""
    headers = ["Host: localhost"]
    message = serving.request(None, x.shape, parameters={"binary_data_output": True})
    if "json" in forms:
        message["inputs"][0]["data"] = x.tolist()
        body = json.dumps(message).encode()
    else:
        del message["inputs"][0]["data"]
        message["inputs"][0]["parameters"] = {"binary_data_size": x.nbytes}
        text = json.dumps(message).encode()
        headers.append(f"{serving.JSON_SIZE}: {len(text)}")
        body = text + x.tobytes()
    if "gzip" in forms:
        headers.append("Content-Encoding: gzip")
        body = gzip.compress(body, 1)
    if "chunked" in forms:
        headers.append("Transfer-Encoding: chunked")
        chunks = [body[at : at + MIB] for at in range(0, len(body), MIB)]
        body = b"".join(b"%x\r\n%b\r\n" % (len(chunk), chunk) for chunk in [*chunks, b""])
    else:
        headers.append(f"Content-Length: {len(body)}")
    if "expect" in forms:
        headers.append("Expect: 100-continue")
    lines = [f"POST /v2/models/{model}/infer HTTP/1.1", *headers, "", ""]
    return Upload("\r\n".join(lines).encode(), body)


def answer(response: Response) -> np.ndarray:
    """The vector in a successful response to an upload."""
    assert response.status == 200, response.body
    return np.frombuffer(response.body, np.float32, offset=int(response.headers[serving.JSON_SIZE]))


def connect(server: Server, tls: ssl.SSLContext | None = None) -> socket.socket:
    connection = serving.connect(server)
    return tls.wrap_socket(connection, server_hostname=server.host) if tls else connection


def read_exactly(connection: socket.socket, size: int) -> bytes:
    received = bytearray()
    while len(received) < size:
        part = connection.recv(size - len(received))
        if not part:
            raise ConnectionResetError("the server closed the connection")
        received += part
    return bytes(received)


def announce(connection: socket.socket, request: Upload) -> bool:
    """Sends the headers, and returns whether the body is wanted. A refusal is left unread, except
    under TLS, where it cannot be peeked at."""
    connection.sendall(request.head)
    if not request.expects_continue:
        return True
    is_plain = not isinstance(connection, ssl.SSLSocket)
    if is_plain and connection.recv(len(CONTINUE), socket.MSG_PEEK) != CONTINUE:
        return False
    return read_exactly(connection, len(CONTINUE)) == CONTINUE


def send_slowly(connection: socket.socket, body: bytes, seconds: float) -> None:
    step = len(body) // 20 + 1
    for at in range(0, len(body), step):
        connection.sendall(body[at : at + step])
        time.sleep(seconds / 20)


def infer(
    server: Server, request: Upload, tls: ssl.SSLContext | None = None, seconds: float = 0
) -> Response:
    """An honest client, which takes that many seconds to send its body."""
    with connect(server, tls) as connection:
        if announce(connection, request):
            send_slowly(connection, request.body, seconds)
        return serving.receive(connection)


class Crowd:
    """Clients that stall, each on a thread, until the `with` block ends.

    With reconnects, a client starts again whenever the server closes its connection."""

    def __init__(
        self, server: Server, tls: ssl.SSLContext | None = None, reconnects: bool = False
    ) -> None:
        self._server, self._tls, self._reconnects = server, tls, reconnects
        self._ending = threading.Event()
        self._lock = threading.Lock()
        self._threads: list[threading.Thread] = []
        self._open: set[socket.socket] = set()
        self.stalls = 0  # how often a client has reached the point at which it stalls

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._ending.set()
            for connection in self._open:
                with contextlib.suppress(OSError):
                    socket.socket.shutdown(connection, socket.SHUT_RDWR)
        for thread in self._threads:
            thread.join()

    def stall_opening(self, sent: bytes) -> None:
        """Sends these bytes in place of a handshake or of headers."""

        def act(connection: socket.socket) -> None:
            connection.sendall(sent)
            self._count_stall()
            self._wait_for_close(connection)

        self._start(act)

    def stall_upload(self, request: Upload, sent: int, drips: bool = False) -> None:
        """Sends that much of the body, and then nothing or a byte now and then."""

        def act(connection: socket.socket) -> None:
            if not announce(connection, request):
                return
            connection.sendall(memoryview(request.body)[:sent])
            self._count_stall()
            for at in range(sent, len(request.body) - 1 if drips else 0):
                if self._ending.wait(DRIP_SECONDS):
                    return
                connection.sendall(request.body[at : at + 1])
            self._wait_for_close(connection)

        self._start(act)

    def stall_download(self, request: Upload, drips: bool = False) -> None:
        """Sends a request, and reads the answer's first byte, or a byte now and then."""

        def act(connection: socket.socket) -> None:
            if announce(connection, request):
                connection.sendall(request.body)
            read_exactly(connection, 1)
            self._count_stall()
            while not self._ending.wait(DRIP_SECONDS):
                if connection.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR):
                    return
                if drips:
                    read_exactly(connection, 1)

        self._start(act)

    def _count_stall(self) -> None:
        with self._lock:
            self.stalls += 1

    @staticmethod
    def _wait_for_close(connection: socket.socket) -> None:
        while connection.recv(64 * KIB):
            pass

    def _start(self, act: Callable[[socket.socket], None]) -> None:
        thread = threading.Thread(target=self._run, args=[act], daemon=True)
        self._threads.append(thread)
        thread.start()

    def _run(self, act: Callable[[socket.socket], None]) -> None:
        while True:
            with contextlib.suppress(OSError), connect(self._server, self._tls) as connection:
                self._act_on(connection, act)
            if not self._reconnects or self._ending.wait(0.001):
                return

    def _act_on(self, connection: socket.socket, act: Callable[[socket.socket], None]) -> None:
        with self._lock:
            if self._ending.is_set():
                return
            self._open.add(connection)
        try:
            act(connection)
        finally:
            with self._lock:
                self._open.remove(connection)
