"""Runs the chunks of a sweep on a Dask cluster.

The program reaches each worker, present or future, once, as a plugin. A chart is a task that its
chunks depend on, and not scattered data: the scheduler keeps it, so it outlives any worker.
"""

import asyncio
import contextlib
import json
import os
import sys
import time
import uuid
from collections.abc import Iterable, Iterator
from typing import Any

import dask
import distributed

from . import _errors
from ._server import Packed, Pool, Reply
from ._version import __version__

# Threads sit idle for about half a chunk at the end of a sweep, which is then about 1/64 of its time.
_CHUNKS_PER_THREAD = 32
# No more charts are sent while this many chunks are waiting, so the scheduler holds few at a time.
_WAITING_PER_THREAD = 3
_RETRIES = 2
_POLL_SECONDS = 0.01
_WORKER_CHECK_SECONDS = 1


class Program(distributed.WorkerPlugin):
    """A compiled script on one worker, with the processes that run it."""

    def __init__(self, script: Packed) -> None:
        self.script = script

    def setup(self, worker: distributed.Worker) -> None:
        self.pool = Pool({"PINEFORGE_CACHE_DIR": os.path.join(worker.local_directory, "pineforge")})

    def teardown(self, worker: distributed.Worker) -> None:
        self.pool.close()


def chunk_count(client: Any) -> int:
    if not isinstance(client, distributed.Client) or client.asynchronous:
        raise TypeError("`client` must be a distributed.Client that is not asynchronous")
    return _CHUNKS_PER_THREAD * _thread_count(client)


def run_chunks(script: Packed, work: Iterable[tuple[Packed, list[dict[str, Any]]]], client: Any) -> list[Reply]:
    token, replies = uuid.uuid4().hex, {}
    waiting: dict[Any, Any] = {}
    finished: Any = distributed.as_completed(loop=client.loop)  # type: ignore[no-untyped-call]

    def collect(until: int) -> None:
        while len(waiting) > until:
            _wait_for_a_chunk(finished, client)
            batch = finished.next_batch()
            for future, reply in zip(batch, client.gather(batch), strict=True):
                replies[waiting.pop(future)] = reply
                future.release()

    with _install_program(script, f"pineforge-{token}", client) as name:
        try:
            for number, (chart, chunks) in enumerate(work):
                with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 PB"}):
                    held = client.submit(_identity, chart, key=f"pineforge-bars-{token}{number}")
                keys = [(f"pineforge-chunk-{token}{number}", place) for place in range(len(chunks))]
                # As bytes, since Dask searches containers for its own keys.
                requests = [json.dumps([name, chunk]).encode() for chunk in chunks]
                futures = client.map(_run, requests, [held] * len(chunks), key=keys, retries=_RETRIES)
                waiting.update((future, (number, place)) for place, future in enumerate(futures))
                finished.update(futures)
                collect(until=_WAITING_PER_THREAD * _thread_count(client))
            collect(until=0)
        finally:
            if client.status == "running":
                client.cancel(list(waiting))
    return [replies[place] for place in sorted(replies)]


def _wait_for_a_chunk(finished: Any, client: Any) -> None:
    """Says so whenever the cluster is left with no workers.

    That is no error: an adaptive cluster starts its first worker only once it has tasks.
    """
    had_workers, next_check = True, time.monotonic() + _WORKER_CHECK_SECONDS
    while not finished.has_ready():
        time.sleep(_POLL_SECONDS)
        if time.monotonic() >= next_check:
            has_workers = bool(client.nthreads())
            if had_workers and not has_workers:
                print("The Dask cluster has no workers, so the sweep is waiting for one.", file=sys.stderr, flush=True)
            had_workers, next_check = has_workers, time.monotonic() + _WORKER_CHECK_SECONDS


def _thread_count(client: Any) -> int:
    return max(1, int(sum(client.nthreads().values())))


@contextlib.contextmanager
def _install_program(script: Packed, name: str, client: Any) -> Iterator[str]:
    _raise_for_unfit_workers(client.run(_check_version, __version__, on_error="return"))
    try:
        client.register_plugin(Program(script), name=name)
        _raise_for_unfit_workers(client.run(_check_program, name, on_error="return"))
        yield name
    finally:
        # Unregistering fails if a worker has just died, but the other workers drop the plugin all the same.
        with contextlib.suppress(OSError, KeyError, ValueError):
            if client.status == "running":
                client.unregister_worker_plugin(name)


def _raise_for_unfit_workers(answers: dict[str, object]) -> None:
    faults: dict[str, list[str]] = {}
    for worker, answer in sorted(answers.items()):
        if "No module named" in str(answer):
            answer = f"{answer}\nhelp: install pineforge {__version__} there"
        # Dask itself deals with a worker that cannot be reached.
        if answer and not isinstance(answer, OSError):
            faults.setdefault(str(answer), []).append(worker)
    if faults:
        causes = [f"{', '.join(workers)}: {fault}" for fault, workers in faults.items()]
        raise _errors.error("worker_unfit", "\n".join(["some workers cannot run the script", *causes]))


# The rest runs on workers.


def _check_version(wanted: str) -> str | None:
    return None if wanted == __version__ else f"it has pineforge {__version__}, and the client {wanted}"


async def _check_program(name: str, dask_worker: Any) -> str | None:
    program = dask_worker.plugins[name]
    try:
        await asyncio.to_thread(program.pool.ask, {"try": {}}, [program.script.data])
    except _errors.PineforgeError as error:
        return str(error)
    return None


def _identity(chart: Packed) -> Packed:
    return chart


def _run(request: bytes, chart: Packed) -> Reply:
    name, chunk = json.loads(request)
    worker: Any = distributed.get_worker()
    program = worker.plugins[name]
    try:
        reply: Reply = program.pool.run_on_chart("chunk", program.script, chart, chunk, threads=1)
    except _errors.PineforgeError as error:
        error.args = (f"on the worker {worker.address}: {error}",)
        raise
    return reply
