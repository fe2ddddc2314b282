"""One job, two jobs, a killed run and a real Dask cluster must all give the same numbers."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress

import pandas as pd
import pytest
from distributed import Client

from srfstudy.paths import cache_folder
from srfstudy.settings import Settings
from srfstudy.study import backends
from srfstudy.study.tasks import Task, run_tasks

STUDY = """
from srfstudy.study.paper.evaluation import available_datasets, evaluate, splits_of
from srfstudy.study.run import Run
run = Run("study", globals().get("settings"))
problems = splits_of(available_datasets(run, ["mpg"]), max_rows=150)
methods = ["SRF-II", "Random Forest"]
run.save(evaluate(run, problems, methods=methods, replications=8, seed=0, n_directions=50), "study")
"""
N_TASKS = 16
NESTED = """
import os, joblib
JOBS = 2
def inner_work():
    processes = joblib.Parallel(JOBS)(joblib.delayed(os.getpid)() for _ in range(JOBS))
    backend = joblib.parallel.get_active_backend()[0]
    return {"processes": processes, "backend": type(backend).__name__}
"""


@contextmanager
def process(*arguments, folder, **settings):
    folder.mkdir(exist_ok=True)
    env = os.environ | {f"SRFSTUDY_{key.upper()}": str(value) for key, value in settings.items()}
    child = subprocess.Popen([sys.executable, *arguments], cwd=folder, env=env, process_group=0)
    try:
        yield child
    finally:
        with suppress(ProcessLookupError):
            os.killpg(child.pid, signal.SIGKILL)
        child.wait()


def study(folder, **settings):
    exec(STUDY, {"settings": Settings(results=str(folder / "results"), **settings)})
    return pd.read_csv(folder / "results" / "study.csv").drop(columns="seconds")


def wait_until(condition):
    deadline = time.monotonic() + 180
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def n_stored(cache):
    return len(list(cache.rglob("*.json")))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@pytest.fixture(scope="module")
def one_job(tmp_path_factory):
    folder = tmp_path_factory.mktemp("one_job")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SRFSTUDY_CACHE", str(folder / "cache"))
        return study(folder, jobs=1)


def test_two_jobs_killed_and_resumed(one_job, tmp_path):
    with process("-c", STUDY, folder=tmp_path, jobs=2):
        wait_until(lambda: n_stored(cache_folder()) >= 3)
    stored = n_stored(cache_folder())
    assert stored < N_TASKS
    pd.testing.assert_frame_equal(study(tmp_path, jobs=2), one_job, rtol=1e-6)
    provenance = json.loads((tmp_path / "results" / "study.provenance.json").read_bytes())
    assert (provenance["cached_tasks"], provenance["computed_tasks"]) == (stored, N_TASKS - stored)


def test_a_cluster_that_loses_a_worker(one_job, tmp_path, monkeypatch):
    port = free_port()
    address = f"tcp://127.0.0.1:{port}"
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    with ExitStack() as stack:

        def dask(name, *arguments):
            folder = tmp_path / name
            started = process("-m", "dask", *arguments, *local, folder=folder, cache=folder / "own")
            return stack.enter_context(started)

        dask("scheduler", "scheduler", "--port", str(port))
        client = stack.enter_context(Client(address, timeout=120, set_as_default=False))
        monkeypatch.setattr(backends, "WORKER_SECONDS", 0.2)
        with pytest.raises(ConnectionError, match="has no workers"):
            backends.connect(address).__enter__()

        options = ["--no-nanny", "--nthreads", "1"]
        workers = [dask(name, "worker", address, *options) for name in ("one", "two")]
        client.wait_for_workers(2, timeout=120)
        running = stack.enter_context(ThreadPoolExecutor()).submit(
            study, tmp_path / "notebook", scheduler=address
        )
        wait_until(lambda: n_stored(cache_folder()) >= 3 or running.done())
        workers[0].kill()
        assert n_stored(cache_folder()) < N_TASKS
        pd.testing.assert_frame_equal(running.result(), one_job, rtol=1e-6)
        assert n_stored(cache_folder()) == N_TASKS
        assert not list(tmp_path.glob("*/own"))

        # A notebook's code arrives whole, and its own joblib calls stay in the worker.
        names = {"__name__": "__main__"}
        exec(NESTED, names)
        (outcome,) = run_tasks([Task(names["inner_work"], {})], Settings(scheduler=address))
        assert outcome.rows == [{"processes": [workers[1].pid] * 2, "backend": "SequentialBackend"}]

        sleep = backends.map_unordered(time.sleep, [(60,)], 1, address)
        running = stack.enter_context(ThreadPoolExecutor()).submit(list, sleep)
        wait_until(lambda: any(client.processing().values()))
        workers[1].kill()
        with pytest.raises(backends.RunError, match=r"workers at .* have died"):
            running.result(timeout=60)


@pytest.mark.parametrize("address", ["tcp://127.0.0.1:{port}", "nonsense://127.0.0.1"])
def test_an_unreachable_scheduler_is_named(address, monkeypatch):
    monkeypatch.setattr(backends, "CONNECT_SECONDS", 0.5)
    with pytest.raises(ConnectionError, match="No Dask scheduler answered at"):
        backends.connect(address.format(port=free_port())).__enter__()
