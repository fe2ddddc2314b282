"""BLAS threads, spent only where they pay.

numpy and scipy each bring a BLAS whose idle threads spin. Alternating small calls to the two is
then several times slower on many threads than on one.
"""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any

import scipy.linalg  # noqa: F401  Loads scipy's BLAS, so that the controller finds it.
from threadpoolctl import ThreadpoolController

from srfstudy._numerics.arrays import chunks

SMALLEST_THREADED_SIZE = 800
MOST_POOL_THREADS = 8  # Each holds a result in memory.

_lock = threading.Lock()
_users = 0  # The limit is process-wide, so the last of several Python threads restores it.
_allowed: list[int] = []


@cache
def _libraries() -> list:
    return ThreadpoolController().select(user_api="blas").lib_controllers


def _set_threads(*, one: bool) -> None:
    for library, allowed in zip(_libraries(), _allowed, strict=True):
        library.set_num_threads(1 if one else allowed)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Keep BLAS on one thread, as a ``with`` block or as the decorator ``@one_blas_thread()``."""
    global _users
    with _lock:
        if _users == 0:
            _allowed[:] = [library.num_threads for library in _libraries()]
            _set_threads(one=True)
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if _users == 0:
                _set_threads(one=False)


@contextmanager
def threads_for(size: int) -> Iterator[None]:
    """Inside `one_blas_thread`, give the user's threads to work on a large square matrix."""
    with _lock:
        lifted = size >= SMALLEST_THREADED_SIZE and _users == 1
        if lifted:
            _set_threads(one=False)
    try:
        yield
    finally:
        if lifted:
            _set_threads(one=True)


def map_on_threads(function: Callable[[Any], Any], items: Sequence, *, size: int) -> Iterator[Any]:
    """Inside `one_blas_thread`, `map` on the user's threads if each item has a large `size`.

    Results come in waves, so the pool is idle while the caller gives those threads to BLAS.
    """
    with _lock:
        shared = size >= SMALLEST_THREADED_SIZE and _users == 1
        n_threads = min(len(items), MOST_POOL_THREADS, *_allowed) if shared else 1
    if n_threads == 1:
        yield from map(function, items)
        return
    with ThreadPoolExecutor(n_threads) as pool:
        for wave in chunks(len(items), n_threads):
            yield from list(pool.map(function, items[wave]))
