"""Running independent pieces of work side by side: on threads, or on a Dask cluster."""

import operator
import os
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from functools import cache, partial
from typing import Any, TypeVar

import joblib
from threadpoolctl import ThreadpoolController

from steadfit.errors import InputError
from steadfit.lazy import require

Item = TypeVar("Item")
Result = TypeVar("Result")

_SHARE: ContextVar[int | None] = ContextVar("share", default=None)
"""Inside a piece of work, the number of cores that it may use."""
_LIMIT: ContextVar[int | None] = ContextVar("limit", default=None)


def cores(n_jobs: int | None = None) -> int:
    """Return how many threads the calling code may use.

    Parameters
    ----------
    n_jobs : int, optional
        ``None`` and -1 mean every core (at most ``OMP_NUM_THREADS``), -2 all but one, and so on.
        Inside :func:`run_all` the answer is at most that piece of work's share.
    """
    if n_jobs == 0:
        raise InputError("n_jobs must be a number of threads, or -1 for every core, but it is 0.")
    wanted = n_jobs if n_jobs and n_jobs > 0 else max(1, _machine_cores() + 1 + (n_jobs or -1))
    return min(wanted, _SHARE.get() or wanted, _LIMIT.get() or wanted)


def blocks(rows: int, size: int) -> list[slice]:
    """Cut rows into runs of ``size``. No rows make one empty run, so results keep their shape."""
    return [slice(at, at + size) for at in range(0, max(rows, 1), size)]


def run_all(
    function: Callable[[Item], Result], items: Iterable[Item], n_jobs: int | None = None
) -> list[Result]:
    """Return ``[function(item) for item in items]``, computed side by side.

    The work runs on threads, or on the workers of :func:`cluster` or of any other joblib backend
    that the caller has chosen. For those, the function and the items must pickle, and changes that
    the function makes to its arguments are lost. The cores are divided among the pieces that run
    at once, so nested calls, and libraries that are given :func:`cores`, do not oversubscribe.
    """
    items, budget = list(items), cores(n_jobs)
    if len(items) == 1:
        # It runs here, so that any pieces of its own can go to the threads or the cluster.
        token = _LIMIT.set(budget)
        try:
            return [function(items[0])]
        finally:
            _LIMIT.reset(token)
    if items and _SHARE.get() is None and _backend_is_remote():
        # joblib would move a large argument to one Dask worker, and lose it if that worker died.
        # What is bound into the function stays with the scheduler, which can send it again.
        calls = (joblib.delayed(partial(_run, function, item, 1))() for item in items)
        return list(joblib.Parallel(n_jobs=-1, batch_size=1, pre_dispatch="all")(calls))
    workers = max(1, min(budget, len(items)))
    share = budget // workers
    if workers == 1:
        return [_run(function, item, share) for item in items]
    calls = (joblib.delayed(_run)(function, item, share) for item in items)
    with _blas.limited(share) if _SHARE.get() is None else nullcontext():
        return list(joblib.Parallel(n_jobs=workers, backend="threading")(calls))


def side_by_side(
    first: Callable[[], Item], second: Callable[[], Result], n_jobs: int | None, when: bool = True
) -> tuple[Item, Result]:
    """Call two functions on this machine, at once and with half of the cores each.

    The first stays on the calling thread, where Ctrl-C reaches it. They take turns unless
    ``when``, and on a cluster, so that their own pieces can go there.
    """
    share = cores(n_jobs) // 2
    if not (when and share) or _backend_is_remote():
        return first(), second()
    with ThreadPoolExecutor(1) as pool:
        other = pool.submit(_run, operator.call, second, share)
        return _run(operator.call, first, share), other.result()


@contextmanager
def small_matrices() -> Iterator[None]:
    """Hold BLAS to one thread: on small matrices its idle threads only slow LightGBM's down."""
    with _blas.limited(1):
        yield


@contextmanager
def limited(n_jobs: int | None) -> Iterator[None]:
    """Hold :func:`cores`, and so all work inside, to ``n_jobs`` threads on this machine."""
    if n_jobs is None:
        yield
        return
    token = _LIMIT.set(cores(n_jobs))
    try:
        with _blas.limited(cores(n_jobs)):
            yield
    finally:
        _LIMIT.reset(token)


@contextmanager
def cluster(address: str | None) -> Iterator[None]:
    """Send the work of :func:`run_all` to the Dask scheduler at ``address``.

    With ``None`` the work stays on this machine. Every worker needs the same version of steadfit.
    """
    if address is None:
        yield
        return
    distributed = require("distributed", extra="dask", purpose="Running on a cluster")
    try:
        client = distributed.Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answered at {address!r}. Give the address that the scheduler "
            "printed when it started, such as tcp://HOST:8786."
        ) from error
    with client, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        with joblib.parallel_config(backend="dask", client=client):
            yield


def _run(function: Callable[[Item], Result], item: Item, share: int) -> Result:
    token = _SHARE.set(share)
    try:
        return function(item)
    finally:
        _SHARE.reset(token)


def _backend_is_remote() -> bool:
    backend = joblib.parallel.get_active_backend(prefer="threads")[0]
    return not getattr(backend, "supports_sharedmem", False)


@cache
def _machine_cores() -> int:
    # joblib's own worker processes announce their share of the machine in this variable.
    allowed = os.environ.get("OMP_NUM_THREADS", "")
    found = int(joblib.cpu_count())
    return max(1, min(found, int(allowed))) if allowed.isdigit() else found


class _BlasLimit:
    """BLAS has one thread count for the process: the lowest that any caller now asks for."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.asked: list[int] = []
        self.pools: Any = None
        self.limit: Any = None

    @contextmanager
    def limited(self, threads: int) -> Iterator[None]:
        self._change(self.asked.append, threads)
        try:
            yield
        finally:
            self._change(self.asked.remove, threads)

    def _change(self, edit: Callable[[int], None], threads: int) -> None:
        with self.lock:
            before = min(self.asked, default=None)
            edit(threads)
            if (now := min(self.asked, default=None)) == before:
                return
            if before is not None:
                self.limit.restore_original_limits()
            if now is not None:
                self.pools = self.pools or ThreadpoolController().select(user_api="blas")
                self.limit = self.pools.limit(limits=now)


_blas = _BlasLimit()
