"""Where searches run: in local processes, or on a Dask cluster. Both are `concurrent.futures` executors."""

import contextlib
import multiprocessing
import os
import signal
import threading
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import BrokenExecutor, CancelledError, Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from typing import Protocol

import trio

from verus_agent.curriculum.attempt import Files, Job, attempt, refusal, versions
from verus_agent.curriculum.record import Outcome
from verus_agent.verus_adapter.errors import ToolError

_DEATHS = 3  # after which the task is taken for the cause
_DIED = Outcome(error="each worker that took it died"), dict[str, bytes]()


class Workers(Protocol):
    async def run(self, job: Callable[[], Job]) -> tuple[Outcome, Files]:
        """Waits for a turn, and only then makes the job. One whose worker dies goes to another."""


async def _result[T](submit: Callable[[], Future[T]]) -> T:
    future, done, token = submit(), trio.Event(), trio.lowlevel.current_trio_token()

    def wake(_: object) -> None:
        with contextlib.suppress(trio.RunFinishedError):
            token.run_sync_soon(done.set)

    future.add_done_callback(wake)
    await done.wait()
    return future.result()


def _follow_parent() -> None:
    """A worker goes when the run does, however that ends. The terminal's interrupt is the run's to handle."""

    def wait() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os.kill(os.getpid(), signal.SIGKILL)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.environ["OMP_NUM_THREADS"] = "1"  # each worker has one core
    threading.Thread(target=wait, daemon=True).start()


class _Local:
    """Each process is a pool of its own, since one death breaks a whole pool."""

    def __init__(self, count: int) -> None:
        self._turns, self.idle = trio.CapacityLimiter(count), list[Executor]()

    async def run(self, job: Callable[[], Job]) -> tuple[Outcome, Files]:
        async with self._turns:
            for _ in range(_DEATHS):
                spawning = multiprocessing.get_context("spawn")
                pool = self.idle.pop() if self.idle else ProcessPoolExecutor(1, spawning, _follow_parent)
                with contextlib.suppress(BrokenExecutor):
                    result = await _result(partial(pool.submit, attempt, job()))
                    self.idle.append(pool)
                    return result
        return _DIED


@contextlib.contextmanager
def local(count: int) -> Iterator[Workers]:
    """No process starts before it has a job."""
    others, workers = multiprocessing.active_children(), _Local(count)
    try:
        yield workers
    finally:
        for process in multiprocessing.active_children():
            if process not in others:
                process.kill()
        for pool in workers.idle:
            pool.shutdown()


class _Cluster:
    def __init__(self, executor: Executor, turns: int) -> None:
        self._executor, self._turns = executor, trio.CapacityLimiter(turns)

    async def run(self, job: Callable[[], Job]) -> tuple[Outcome, Files]:
        from distributed import KilledWorker

        async with self._turns:
            try:
                return await _result(partial(self._executor.submit, attempt, job()))
            except KilledWorker:  # the scheduler has already tried others
                return _DIED
            except (OSError, CancelledError) as error:
                raise ToolError(f"a search on the cluster was lost: {error}") from None


def _own_versions() -> str:
    """Dask calls it on a worker's event loop."""
    with ThreadPoolExecutor(1) as thread:
        try:
            return thread.submit(versions).result()
        except ToolError as error:
            return f"no Verus that works ({error})"


@contextlib.asynccontextmanager
async def cluster(address: str, ours: str, say: Callable[[str], None]) -> AsyncIterator[Workers]:
    """Workers that join later are checked with each job."""
    from distributed import Client

    blocking = partial(trio.to_thread.run_sync, abandon_on_cancel=True)
    try:
        client = await blocking(partial(Client, address, set_as_default=False))
    except (OSError, ValueError) as error:
        raise ToolError(f"cannot reach a scheduler at {address}: {error}") from None
    with client:
        say(f"waiting for a worker at {address}")
        await blocking(client.wait_for_workers, 1)
        for worker, theirs in (await blocking(client.run, _own_versions)).items():
            if theirs != ours:
                raise refusal(f"the worker at {worker}", theirs, ours)
        threads = sum((await blocking(client.nthreads)).values())
        executor = client.get_executor(pure=False)  # type: ignore[no-untyped-call]
        yield _Cluster(executor, max(4 * threads, 64))
