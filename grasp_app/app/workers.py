"""Spreads independent work over processes or a Dask cluster, and survives a worker's death."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor, as_completed
from typing import Any, TypeVar

import cv2

from grasp_app.errors import InputError

T = TypeVar("T")
R = TypeVar("R")

Spread = Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]]
"""A function like `map` that may work elsewhere, and give its results in any order."""
_MAX_DEATHS = 3  # Pools in a row that may die with nothing finished. One death may be chance.
_CONNECT_TIMEOUT = 10  # s to wait for a Dask scheduler, so that a wrong address is soon reported.


def in_parallel(work: Callable[[T], R], items: Iterable[T], jobs: int) -> Iterator[R]:
    """Runs `work` on each item in `jobs` processes, and yields the results as they finish.

    Each worker keeps to one thread, which is quicker than sharing them all.
    """
    os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1", LP_NUM_THREADS="0")
    waiting, deaths = dict(enumerate(items)), 0
    while waiting:
        before = set(multiprocessing.active_children())
        pool = ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn"), _start_worker)
        try:
            futures = {pool.submit(work, item): index for index, item in waiting.items()}
            for future in as_completed(futures):
                result, deaths = future.result(), 0
                del waiting[futures[future]]
                yield result
        except BrokenExecutor as error:
            if (deaths := deaths + 1) == _MAX_DEATHS:
                raise InputError(
                    "The worker processes keep dying. Is there enough memory? Try fewer --jobs."
                ) from error
        finally:
            for worker in set(multiprocessing.active_children()) - before if waiting else ():
                worker.kill()  # What they write appears whole or not at all.
            pool.shutdown(cancel_futures=True)


def _start_worker() -> None:
    cv2.setNumThreads(1)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle.

    def end_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=end_with_parent, daemon=True).start()


def on_cluster(work: Callable[[T], R], items: Iterable[T], address: str) -> Iterator[R]:
    """Runs `work` on each item on a Dask cluster, and yields the results as they finish.

    The scheduler gives a dead worker's items to another.
    """
    import distributed

    try:
        client = distributed.Client(address, timeout=_CONNECT_TIMEOUT)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address}: {error}") from error
    with client:
        if any(threads > 1 for threads in client.nthreads().values()):
            raise InputError(
                "Start each Dask worker with --nthreads 1: a process has room for one simulation."
            )
        for future in distributed.as_completed(client.map(work, list(items), pure=False)):
            yield future.result()
            future.release()
