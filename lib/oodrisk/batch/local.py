"""Execute runs in worker processes on this machine."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Generator, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from itertools import islice
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from joblib import cpu_count

from oodrisk.batch.resources import allowed_threads
from oodrisk.batch.run import Batch, execute_run, write_run
from oodrisk.batch.startup import skip_iri_grammar
lazy from oodrisk.batch.launch import stop_kernels


def _start_worker(batch: Batch, lifeline: Connection) -> None:
    """Make this worker and its kernel end when the coordinator hangs up, which kill -9 also does."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    skip_iri_grammar()

    def watch() -> None:
        lifeline.poll(None)
        stop_kernels(batch.name)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _work(batch: Batch, folder: Path, parameters: dict[str, Any], threads: int) -> Path:
    write_run(folder, execute_run(batch, parameters, threads))
    return folder


def run_locally(batch: Batch, runs: Iterable[tuple[Path, dict[str, Any]]], jobs: int) -> Generator[Path]:
    """Write each run into its folder, `jobs` at a time, and yield the folders as they are finished."""
    # A spawned worker inherits no end of the pipe but its own.
    context = multiprocessing.get_context("spawn")
    lifeline, our_end = context.Pipe(duplex=False)
    pool = ProcessPoolExecutor(jobs, context, _start_worker, (batch, lifeline))
    waiting, threads = iter(runs), allowed_threads(cpu_count() // jobs)
    started: set[Future[Path]] = set()
    try:
        while True:
            started |= {
                pool.submit(_work, batch, *run, threads) for run in islice(waiting, 2 * jobs - len(started))
            }
            if not started:
                return
            finished, started = wait(started, return_when=FIRST_COMPLETED)
            yield from (future.result() for future in finished)
    except BrokenProcessPool:
        raise OSError("a worker process was killed, perhaps for lack of memory") from None
    finally:
        our_end.close()
        # Let each worker stop its kernel first: the pool kills the rest as soon as one has gone.
        for worker in multiprocessing.active_children():
            worker.join(10)
        pool.shutdown(cancel_futures=True)
