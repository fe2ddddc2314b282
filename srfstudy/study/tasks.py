"""Cached, parallel execution of independent replications."""

import hashlib
import json
import sys
import time
import uuid
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from srfstudy.paths import cache_folder
from srfstudy.settings import Settings
from srfstudy.study.backends import RunError, backend
from srfstudy.study.fingerprint import code_of, describe

Row = dict[str, Any]
Code = tuple[str, dict[str, str]]  # A digest of our code, and the versions of packages.
# Imported with a worker's first task. Later, loky would take their size for a leak.
HEAVY = ("torch",)


@dataclass(frozen=True)
class Task:
    """One replication: ``function(**arguments)`` returns a row or a list of rows.

    The result is cached by the arguments and by the code behind them and the function. Code that
    is defined in a notebook has no file to watch, so it is never cached. `labels` are added to
    each row, and do not affect the cache.
    """

    function: Callable[..., Row | list[Row]]
    arguments: dict[str, Any]
    labels: dict[str, Any] = field(default_factory=dict)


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
    outcomes: dict[int, Outcome] = {}
    files: dict[int, Path] = {}
    pending = []
    codes: dict[frozenset[str], Code] = {}
    for index, task in enumerate(tasks):
        found: set[str] = set()
        description = describe([task.function, task.arguments], found)
        modules = frozenset(found - {"__main__"})
        if modules not in codes:
            codes[modules] = code_of(modules)
        if "__main__" not in found:
            key = hashlib.sha256(json.dumps([description, codes[modules]]).encode()).hexdigest()
            files[index] = cache_folder() / "replications" / key[:2] / f"{key}.json"
            if not settings.fresh and (stored := _load(files[index])):
                outcomes[index] = stored
                continue
        pending.append((index, task, modules, codes[modules]))

    if pending:
        heavy = [name for name in HEAVY if any(name in code[1] for *_, code in pending)]
        # Bound, not passed: joblib would scatter arrays, which then die with their Dask worker.
        calls = [delayed(partial(_execute, *call, heavy))() for call in pending]
        bar = tqdm(total=len(tasks), initial=len(outcomes), desc=title, file=sys.stderr)
        with bar, backend(settings.jobs, settings.scheduler):
            for index, text in Parallel(return_as="generator_unordered", batch_size=1)(calls):
                if index in files:
                    _store(files[index], text)
                outcomes[index] = Outcome(**json.loads(text), cached=False)
                bar.update()
    return [outcomes[index] for index in range(len(tasks))]


def compute_now(task: Task) -> list[Row]:
    """The task's rows, computed in this process. The cache is neither read nor written."""
    return json.loads(_call(task))["rows"]


def _execute(
    index: int, task: Task, modules: frozenset[str], code: Code, heavy: Sequence[str] = ()
) -> tuple[int, str]:
    (digest, versions), (own_digest, own_versions) = code, code_of(modules)
    for package, version in versions.items():
        if (own := own_versions.get(package, "none")) != version:
            raise RunError(
                f"A worker has {package} {own}, and the notebook {version}. Install the same "
                "versions on every worker, and restart them."
            )
    if own_digest != digest:
        raise RunError(
            "A worker has other code than the notebook. Install the same version of srfstudy "
            "on every worker, and restart them."
        )
    for name in heavy:
        import_module(name)
    return index, _call(task)


def _call(task: Task) -> str:
    with threadpool_limits(1):
        start = time.thread_time()
        rows = task.function(**task.arguments)
        seconds = time.thread_time() - start
    result = {"rows": [rows] if isinstance(rows, dict) else rows, "seconds": seconds}
    return json.dumps(result, default=lambda value: value.tolist())


def _load(file: Path) -> Outcome | None:
    try:
        return Outcome(**json.loads(file.read_bytes()), cached=True)
    except (OSError, ValueError, TypeError):  # Absent or damaged: compute it again.
        return None


def _store(file: Path, text: str) -> None:
    draft = file.with_suffix(f".{uuid.uuid4().hex}.part")
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        draft.write_text(text, encoding="utf-8")
        draft.replace(file)
    except OSError as error:
        with suppress(OSError):
            draft.unlink()
        raise RunError(
            f"Cannot write to the cache in {cache_folder()}: {error.strerror}. "
            "SRFSTUDY_CACHE can name another folder."
        ) from None
