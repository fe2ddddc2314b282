"""Cached, parallel execution of independent replications."""

import io
import json
import pickle
import sys
import time
import warnings
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar

from joblib import effective_n_jobs, parallel_config
from threadpoolctl import ThreadpoolController
from tqdm import tqdm

from srfstudy.hardware import processor
from srfstudy.paths import cache_folder, write_files
from srfstudy.settings import Settings
from srfstudy.study.backends import RunError, map_unordered
from srfstudy.study.fingerprint import Fingerprint, Pickler, code_of

Row = dict[str, Any]
Method = TypeVar("Method")
_compiled_as: dict[Any, str] = {}  # The digest of each numba function when it was first sent.


@dataclass(frozen=True)
class Task:
    """One replication, which `Run.compute` caches and may send to another process.

    Parameters
    ----------
    function : callable
        Returns a row, which is a dictionary, or a list of rows. It may be defined in a notebook:
        the result is cached by its code, and by the functions, classes and globals that it uses.
    arguments : dict
        Its keyword arguments, which are part of the cache's key.
    labels : dict, optional
        Columns to add to each row. They do not affect the cache.
    """

    function: Callable[..., Row | list[Row]]
    arguments: dict[str, Any]
    labels: dict[str, Any] = field(default_factory=dict)


def magnifies_rounding(method: Method) -> Method:
    """Declare that another processor's rounding can move a single result of `method` visibly.

    That is so of searches, trees, ranks and networks. ``srfstudy verify`` then judges the sample
    of its results as a whole. A class can also say ``magnifies_rounding = True`` in its body.

    Parameters
    ----------
    method : estimator, class or function
        An estimator, a problem, a probe or the function of a `Task`.

    Returns
    -------
    estimator, class or function
        `method` itself, so that this serves as a decorator.
    """
    method.magnifies_rounding = True  # type: ignore[attr-defined]
    return method


@dataclass(frozen=True)
class Outcome:
    """A task's rows, the processor seconds that they once took, and whether they were cached."""

    rows: list[Row]
    seconds: float
    cached: bool


def run_tasks(tasks: Sequence[Task], settings: Settings, *, title: str = "") -> list[Outcome]:
    """The outcomes in the order of `tasks`.

    This process stores each result as it arrives, so a killed run resumes and workers need no
    shared disk.
    """
    contents = dict(_fingerprints(tasks))
    folder = cache(_cache_folder)
    files = {i: folder(*sorted(c.modules)) / f"{c.digest}.json" for i, c in contents.items()}
    stored = {} if settings.fresh else {index: _load(file) for index, file in files.items()}
    outcomes = {index: outcome for index, outcome in stored.items() if outcome}
    if pending := {index: task for index, task in enumerate(tasks) if index not in outcomes}:
        with tqdm(total=len(tasks), initial=len(outcomes), desc=title, file=sys.stderr) as bar:
            for index, text in _compute(pending, contents.values(), settings):
                if index in files:
                    _store(files[index], text)
                outcomes[index] = Outcome(**json.loads(text), cached=False)
                bar.update()
    return [outcomes[index] for index in range(len(tasks))]


def _fingerprints(tasks: Sequence[Task]) -> Iterator[tuple[int, Fingerprint]]:
    tables: dict[int, Any] = {}
    for index, task in enumerate(tasks):
        try:
            yield index, Fingerprint((task.function, task.arguments), tables)
        except (TypeError, ValueError, RecursionError, pickle.PicklingError) as error:
            warnings.warn(f"A task cannot be cached: {error}.", stacklevel=4)


def _cache_folder(*modules: str) -> Path:
    # A report names one processor, and `verify` holds it to that processor's rounding.
    made_with = code_of(modules) | processor()
    return cache_folder() / "replications" / Fingerprint(made_with).digest[:16]


def _compute(
    tasks: dict[int, Task], contents: Collection[Fingerprint], settings: Settings
) -> Iterator[tuple[int, str]]:
    here = not settings.scheduler and effective_n_jobs(settings.jobs) == 1
    for function in dict.fromkeys(each for content in contents for each in content.memoised):
        _refresh(function, here)
    if here:
        return ((index, _call(task)) for index, task in tasks.items())
    modules = {module for content in contents for module in content.modules}
    versions = code_of(modules)
    calls = ((index, _pack(task), modules, versions) for index, task in tasks.items())
    return map_unordered(_work, calls, settings.jobs, settings.scheduler)


def _refresh(function: Any, here: bool) -> None:
    """Make a memoised function forget the globals that it read, which may have been edited."""
    if hasattr(function, "cache_clear"):
        function.cache_clear()
    elif here:
        function.recompile()
    else:  # A worker keeps the copy of a numba function that it got first.
        digest = Fingerprint(function).digest
        if _compiled_as.setdefault(function, digest) != digest:
            raise RunError(
                f"numba compiled {function.__name__} before a global that it reads was "
                "edited. Run the cell that defines it again."
            )


def _pack(task: Task) -> bytes:
    """Pickled here, so that a worker compares its code with ours before it loads the task."""
    with io.BytesIO() as file:
        Pickler(file).dump(task)
        return file.getvalue()


def _work(index: int, task: bytes, modules: set[str], versions: dict[str, str]) -> tuple[int, str]:
    # A package that the worker lacks may not be needed. If it is, its import says so.
    for package, own in code_of(modules).items():
        if own != versions.get(package, own):
            raise RunError(
                f"A worker has {package} {own}, and the notebook {versions[package]}. Install the "
                "same versions on every worker, and restart them."
            )
        if package == "torch":  # Loaded after a worker's first task, loky would take it for a leak.
            import_module(package)
    return index, _call(pickle.loads(task))


@cache
def _thread_pools(n_modules: int) -> ThreadpoolController:
    """Finding them takes longer than a small task, and only an import can add one."""
    return ThreadpoolController()


def _call(task: Task) -> str:
    # A task has one thread, so that its inner work stays in its worker and is timed.
    with _thread_pools(len(sys.modules)).limit(limits=1), parallel_config(backend="sequential"):
        start = time.thread_time()
        rows = task.function(**task.arguments)
        seconds = time.thread_time() - start
    result = {"rows": [rows] if isinstance(rows, dict) else rows, "seconds": seconds}
    return json.dumps(result, default=_as_json)


def _as_json(value: Any) -> Any:
    if not hasattr(value, "tolist"):
        raise TypeError(f"A task's rows hold numbers, text and lists, not {type(value).__name__}.")
    return value.tolist()


def _load(file: Path) -> Outcome | None:
    try:
        return Outcome(**json.loads(file.read_bytes()), cached=True)
    except (OSError, ValueError, TypeError):  # Absent or damaged: compute it again.
        return None


def _store(file: Path, text: str) -> None:
    try:
        write_files(file.parent, {file.name: text.encode()})
    except OSError as error:
        raise RunError(
            f"Cannot write to the cache in {cache_folder()}: {error.strerror}. "
            "SRFSTUDY_CACHE can name another folder."
        ) from None
