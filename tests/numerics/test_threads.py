from concurrent.futures import ThreadPoolExecutor

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from srfstudy._numerics.threads import one_blas_thread, threads_for


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


@pytest.fixture
def two_blas_threads():
    """Set by a thread that ends, as if by the environment: no living thread owns the limit."""

    def set_to(count):
        with ThreadPoolExecutor(1) as thread:
            thread.submit(threadpool_limits, count, "blas").result()

    set_to(2)
    yield
    set_to(1)


@pytest.mark.parametrize("leaving", [(0, 1), (1, 0)])
def test_overlapping_threads_restore_the_limit_in_either_order(two_blas_threads, leaving):
    blocks = [one_blas_thread(), one_blas_thread()]
    with ThreadPoolExecutor(1) as first, ThreadPoolExecutor(1) as second:
        threads = [first, second]
        for thread, block in zip(threads, blocks, strict=True):
            thread.submit(block.__enter__).result()
        assert blas_threads() == {1}
        for i in leaving:
            threads[i].submit(blocks[i].__exit__, None, None, None).result()
        assert blas_threads() == {2}
        with one_blas_thread():  # The threads that still live have let go of the limit.
            assert blas_threads() == {1}


def test_only_large_work_gets_the_threads_back(two_blas_threads):
    with one_blas_thread():
        for size, expected in [(5000, {2}), (50, {1})]:
            with threads_for(size):
                assert blas_threads() == expected
        assert blas_threads() == {1}
    assert blas_threads() == {2}
