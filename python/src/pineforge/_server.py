"""Live `pineforge serve` processes. `src/python` describes the messages."""

import atexit
import contextlib
import json
import os
import signal
import subprocess
import sys
import threading
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import IO, Any, cast

from . import _binary, _errors
from ._version import __version__

PROTOCOL = 5
Part = bytes | memoryview


@dataclass(frozen=True)
class Packed:
    """A compiled script or a loaded chart, as bytes that any server can load."""

    key: str
    data: bytes = field(repr=False)

    def __sizeof__(self) -> int:
        """Dask weighs transfers by this."""
        return len(self.data)


class Reply:
    """A server's answer: a JSON header and binary parts."""

    def __init__(self, body: bytes) -> None:
        self._body = body
        view, pieces, at = memoryview(body), [], 0
        while at < len(body):
            end = at + 8 + int.from_bytes(view[at : at + 8], "little")
            pieces.append(view[at + 8 : end])
            at = end
        self.header: dict[str, Any] = json.loads(bytes(pieces[0]))
        self.parts = pieces[1:]

    def __reduce__(self) -> tuple[Any, ...]:
        return Reply, (self._body,)

    def __sizeof__(self) -> int:
        return len(self._body)

    def packed(self) -> Packed:
        return Packed(self.header["key"], bytes(self.parts[0]))


class ServerDied(_errors.PineforgeError):
    """A server ended without an answer."""


class Server:
    """One process, which answers one request at a time."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        binary, pipe = _binary.path(), subprocess.PIPE
        try:
            # In a group of its own, so that Ctrl-C reaches only Python, which then decides.
            self._process = subprocess.Popen(
                [binary, "serve"],
                bufsize=0,
                stdin=pipe,
                stdout=pipe,
                stderr=pipe,
                env={**environment, **os.environ},
                start_new_session=True,
                creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
            )
        except OSError as cause:
            raise _errors.error("binary_unusable", f"cannot start {binary}: {cause}") from None
        self._pipes = [
            cast(IO[bytes], pipe) for pipe in (self._process.stdin, self._process.stdout, self._process.stderr)
        ]
        try:
            hello = self._receive().header
            if (hello["protocol"], hello["version"]) != (PROTOCOL, __version__):
                theirs = f"{hello['version']} (protocol {hello['protocol']})"
                message = f"{binary} is pineforge {theirs}, but the package is {__version__} (protocol {PROTOCOL})"
                raise _errors.error("version_mismatch", message)
        except BaseException as cause:
            self.close()
            if isinstance(cause, ServerDied):
                raise _errors.error("binary_unusable", f"{binary} cannot serve the package: {cause}") from None
            raise

    def send(self, request: Mapping[str, Any], parts: Sequence[Part] = ()) -> None:
        pieces = [json.dumps(request).encode(), *parts]
        lengths = [len(piece).to_bytes(8, "little") for piece in pieces]
        total = sum(8 + len(piece) for piece in pieces).to_bytes(8, "little")
        try:
            self._write(b"".join([total, lengths[0], pieces[0]]))
            for length, part in zip(lengths[1:], parts, strict=True):
                self._write(length)
                self._write(part)
        except OSError:
            raise self._death_error() from None

    def reply(self) -> Reply:
        while "note" in (reply := self._receive()).header:
            print(reply.header["note"], file=sys.stderr)
        return reply

    def kill(self) -> None:
        """Ends the server and every process that it started. Any thread may call this."""
        if self._process.returncode is None:
            with contextlib.suppress(OSError):
                if sys.platform == "win32":
                    self._process.kill()
                else:
                    os.killpg(self._process.pid, signal.SIGKILL)

    def shut_down(self) -> None:
        """Lets an idle server end its programs, which a container with no init would keep as zombies."""
        self._pipes[0].close()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(2)

    def close(self) -> None:
        self.kill()
        self._process.wait()
        self.close_pipes()

    def close_pipes(self) -> None:
        """Closes our ends of the pipes. After a fork, the server goes on serving the parent."""
        for pipe in self._pipes:
            pipe.close()
        self._process.poll()

    def _write(self, data: Part) -> None:
        unwritten = memoryview(data)
        while unwritten:
            unwritten = unwritten[self._pipes[0].write(unwritten) :]

    def _receive(self) -> Reply:
        return Reply(self._read(int.from_bytes(self._read(8), "little")))

    def _read(self, size: int) -> bytes:
        pieces = []
        while size:
            pieces.append(self._pipes[1].read(min(size, 1 << 16)))
            if not pieces[-1]:
                raise self._death_error()
            size -= len(pieces[-1])
        return b"".join(pieces)

    def _death_error(self) -> ServerDied:
        self.kill()
        stderr = self._pipes[2].read().decode(errors="replace")
        return ServerDied(f"the pineforge process ended with status {self._process.wait()}\n{stderr}".strip())


class Pool:
    """As many servers as there have been threads at work. `environment` gives defaults for variables."""

    def __init__(self, environment: Mapping[str, str] | None = None) -> None:
        self._environment = environment or {}
        self._lock = threading.Lock()
        self._idle: list[Server] = []
        self._all: set[Server] = set()
        self._is_closed = False
        _pools.add(self)

    def ask(self, request: Mapping[str, Any], parts: Sequence[Part] = ()) -> Reply:
        """Sends a request that carries all that it needs."""

        def exchange(server: Server) -> Reply:
            server.send(request, parts)
            return server.reply()

        return self._with_server(exchange)

    def run_on_chart(
        self,
        kind: str,
        script: Packed,
        chart: Packed,
        request: Mapping[str, Any],
        threads: int | None = None,
        while_waiting: Callable[[], object] | None = None,
    ) -> Reply:
        """Runs a script on a chart, and sends them only if the server lacks them."""
        message = {kind: [{"script": script.key, "chart": chart.key, "threads": threads}, request]}

        def exchange(server: Server) -> Reply:
            server.send(message)
            if while_waiting:
                while_waiting()
            if "send_packed" not in (reply := server.reply()).header:
                return reply
            server.send(message, [script.data, chart.data])
            return server.reply()

        return self._with_server(exchange)

    def close(self) -> None:
        """Ends every server, and so every request that is under way."""
        with self._lock:
            self._is_closed = True
            idle, self._idle, busy = self._idle, [], self._all.difference(self._idle)
        for server in busy:
            server.kill()
        for server in idle:
            server.shut_down()
            self._discard(server)

    def _with_server(self, exchange: Callable[[Server], Reply]) -> Reply:
        try:
            with self._server(reuse=True) as server:
                reply = exchange(server)
        except ServerDied:
            # The server may have been killed while it was idle. It held no state, so a new one can stand in.
            with self._server(reuse=False) as server:
                reply = exchange(server)
        if "error" in reply.header:
            raise _errors.from_json(reply.header["error"])
        return reply

    @contextlib.contextmanager
    def _server(self, reuse: bool) -> Iterator[Server]:
        with self._lock:
            server = self._idle.pop() if reuse and self._idle else None
        server = server or Server(self._environment)
        try:
            with self._lock:
                self._all.add(server)
                if self._is_closed:
                    raise _errors.error("cancelled", "the run was cancelled")
            yield server
        except BaseException:
            # After Ctrl-C the server may stay busy for a long time, so it cannot be reused.
            self._discard(server)
            raise
        with self._lock:
            if not self._is_closed:
                self._idle.append(server)
                return
        self._discard(server)

    def _discard(self, server: Server) -> None:
        server.close()
        with self._lock:
            self._all.discard(server)

    def _forget_servers(self) -> None:
        for server in self._all:
            server.close_pipes()
        self._lock, self._idle, self._all = threading.Lock(), [], set()


_pools: weakref.WeakSet[Pool] = weakref.WeakSet()
pool = Pool()


def _after_fork() -> None:
    for each in _pools:
        each._forget_servers()


atexit.register(pool.close)
if sys.platform != "win32":
    os.register_at_fork(after_in_child=_after_fork)
