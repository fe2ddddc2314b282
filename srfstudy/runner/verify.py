"""Check a finished run: replay each notebook, and compare the tables that it saves.

The replay takes its replications from the run's record, and `srfstudy.study.verification` checks
that record from inside the kernel. Here are the tables, and what the manifest says of them.
"""

import csv
import gzip
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from srfstudy.runner.catalog import Notebook, find_notebooks
from srfstudy.runner.errors import NotebookFailed, RequestError
from srfstudy.runner.execute import execute, take_facts
from srfstudy.runner.kernels import side_by_side
from srfstudy.runner.manifest import listed_files
from srfstudy.runner.provenance import made_elsewhere
from srfstudy.runner.scrub import is_labelled
from srfstudy.settings import MEASURED, RECORD, Sample, Settings

# A run with no record of its replications is recomputed whole, if they took at most this long.
WHOLE_SECONDS = 120

Entry = Mapping[str, Any]  # What the manifest says of one notebook.
Rows = list[dict[str, str]]  # A CSV file.


@dataclass
class Findings:
    """What checking one notebook found."""

    differences: list[str] = field(default_factory=list)
    unchecked: list[str] = field(default_factory=list)
    n_recomputed: int = 0
    n_replications: int = 0
    n_agreeing_tables: int = 0

    def add(self, text: str, *, is_excused: bool) -> None:
        """Note a mismatch: as a difference, or as not checked if it has an innocent cause."""
        (self.unchecked if is_excused else self.differences).append(text)


def unlisted_results(out: Path, entries: Mapping[str, Entry]) -> list[str]:
    """The tables and records in a run that no notebook answers for, and so none would check."""
    found = [*(out / "results").rglob("*.csv"), *(out / "results").glob(f"*{RECORD}")]
    files = {path.relative_to(out).as_posix() for path in found}
    return sorted(files - set(listed_files(entries)))


def verify(
    out: Path, entries: Mapping[str, Entry], sample: Sample, jobs: int, own: Sequence[str] = ()
) -> Iterator[tuple[str, Findings]]:
    """The findings on each notebook of a manifest's `entries`, as they arrive.

    A reader's notebook is replayed only if its path is in `own`: the run may be a stranger's, so
    nothing that it holds or names is executed.
    """
    given = find_notebooks(own) if own else []
    for notebook in given:
        if notebook.name not in entries:
            raise RequestError(f"{notebook.path.name} is not one of the notebooks of this run.")
    notebooks = {notebook.name: notebook for notebook in [*find_notebooks(), *given]}

    def check(name: str, jobs: int) -> Findings:
        entry = entries[name]
        found = Findings(n_replications=_count_replications(entry, out))
        if reason := _why_not_replayed(notebooks.get(name), entry):
            found.unchecked.append(reason)
        else:
            size_label = notebooks[name].options.get("size_label", "")
            own_sample = sample._replace(elsewhere=made_elsewhere(entry), size_label=size_label)
            _replay(notebooks[name], entry, out, own_sample, jobs, found)
        return found

    longest_first = sorted(entries, key=lambda name: -entries[name].get("seconds", 0))
    return side_by_side(check, longest_first, jobs)


def _records(entry: Entry) -> list[str]:
    return [file for file in entry["files"] if file.endswith(RECORD)]


def _count_replications(entry: Entry, out: Path) -> int:
    if not _records(entry):
        return entry.get("cached_tasks", 0) + entry.get("computed_tasks", 0)
    count = 0
    for file in _records(entry):
        # The replay reports a record that is lost or damaged.
        with suppress(EOFError, OSError), gzip.open(out / file) as lines:
            count += sum(1 for _ in lines)
    return count


def _why_not_replayed(notebook: Notebook | None, entry: Entry) -> str:
    if notebook is None and "own_notebook" in entry:
        return f"it is not one of the study's; give --notebook the path of {entry['own_notebook']}"
    if notebook is None:
        return "there is no such notebook here"
    if reason := notebook.options.get("not_verifiable"):
        return reason
    if files := [value for value in entry["parameters"].values() if is_labelled(value)]:
        return f"the run does not say where {files[0]} is"
    if not _records(entry) and entry.get("compute_seconds", 0) > WHOLE_SECONDS:
        return "this run kept no record of its replications; run it again"
    return ""


def _replay(
    notebook: Notebook, entry: Entry, out: Path, sample: Sample, jobs: int, found: Findings
) -> None:
    """Execute the notebook into a folder of its own, and add to `found` how that compares."""
    with TemporaryDirectory(prefix="srfstudy-") as folder:
        settings = Settings(
            profile=entry["profile"],
            results=folder,
            earlier_results=str(out / "results"),
            jobs=jobs,
            fresh=True,
            sample=json.dumps(sample) if _records(entry) else "",
        )
        crash = ""
        try:
            execute(notebook, entry["parameters"], settings)
        except NotebookFailed as failure:
            crash = str(failure)
        facts = take_facts(Path(folder))
        saved = {
            f"results/{path.relative_to(folder).as_posix()}": _read(path)
            for path in sorted(Path(folder).rglob("*.csv"))
        }

    # With other data or packages at hand than the run had, only a part can be repeated.
    is_part = any(
        set(facts.get(key, ())) != set(entry.get(key, ())) for key in ("not_run", "data_checksums")
    )
    _compare_facts(facts, entry, crash, is_part, found)
    rounds = sample.elsewhere and notebook.options.get("magnifies_rounding", False)
    for file in entry["files"]:
        if file.endswith(".csv"):
            _compare_table(out / file, saved.get(file), sample, found, is_part, rounds)
    for file in saved:
        if file not in entry["files"]:  # A run with less data at hand may never have had it.
            is_excused = is_part and not (out / file).exists()
            found.add(f"the notebook saves {file}, which its entry lacks", is_excused=is_excused)


def _compare_facts(facts: Entry, entry: Entry, crash: str, is_part: bool, found: Findings) -> None:
    """Add what the replay recorded: its sample's findings, its data, and what it could not run."""
    replay = facts.get("replay", {})
    found.differences += replay.get("differences", [])
    found.unchecked += replay.get("unchecked", [])
    found.n_recomputed = replay.get("recomputed", facts.get("computed_tasks", 0))
    for what, why in facts.get("not_run", {}).items():
        if what not in entry.get("not_run", {}):
            found.unchecked.append(f"{what}: {why}")
    for name, checksum in facts.get("data_checksums", {}).items():
        if entry.get("data_checksums", {}).get(name, checksum) != checksum:
            found.differences.append(f"{name} is not the data that the run had")
    lacks_rows = "unknown" in replay
    if lacks_rows:
        text = f"the run lacks replications that the notebook asks for, as ({replay['unknown']})"
        found.add(text, is_excused=is_part)
    if crash:
        found.add(crash, is_excused=is_part and lacks_rows)


def _compare_table(
    table: Path, fresh: Rows | None, sample: Sample, found: Findings, is_part: bool, rounds: bool
) -> None:
    """Add to `found` how the stored `table` compares with the rows that were saved now.

    If the notebook `rounds`, it ran a method that magnifies rounding outside any task.
    """
    try:
        stored = _read(table)
    except (OSError, ValueError, csv.Error) as error:
        found.differences.append(f"{table.name} cannot be read ({type(error).__name__})")
        return
    if fresh is None:
        found.add(f"{table.name} was not saved", is_excused=is_part)
    elif not (changes := list(_changes(stored, fresh, sample))):
        found.n_agreeing_tables += 1
    elif rounds:
        found.unchecked.append(f"{table.name}: rounding could hide a change of 30%")
    elif not is_part:
        found.differences += [f"{table.name}, {change}" for change in changes]
    elif not (fresh and {"replication", "seed"} & set(fresh[0])):
        found.unchecked.append(f"{table.name}: it summarises rows that could not be repeated")
    elif row := _first_missing(stored, fresh, sample):
        found.differences.append(f"{table.name} lacks the row {_named(row, row)}")
    else:
        found.unchecked.append(f"{len(stored) - len(fresh):,} rows of {table.name}")


def _read(file: Path) -> Rows:
    with file.open(encoding="utf-8-sig", newline="") as lines:
        return list(csv.DictReader(lines))


def _changes(stored: Rows, fresh: Rows, sample: Sample) -> Iterator[str]:
    if len(stored) != len(fresh):
        yield f"{len(stored):,} rows, and {len(fresh):,} were recomputed"
    elif stored and set(stored[0]) != set(fresh[0]):
        yield f"columns on one side only: {sorted(map(str, set(stored[0]) ^ set(fresh[0])))}"
    else:
        for number, (old, new) in enumerate(zip(stored, fresh, strict=True), start=1):
            if names := _changed_cells(old, new, sample):
                method = f" ({old['method']})" if "method" in old else ""
                yield f"row {number}{method}: {_named(old, names)}; recomputed {_named(new, names)}"


def _first_missing(stored: Rows, fresh: Rows, sample: Sample) -> dict[str, str] | None:
    """The rows that could be repeated must all be among the stored ones, in their order."""
    # One iterator serves all the rows, so each is looked for only after the last one's match.
    remaining = iter(stored)
    for row in fresh:
        if all(_changed_cells(old, row, sample) for old in remaining):
            return row
    return None


def _changed_cells(old: dict, new: dict, sample: Sample) -> list[str]:
    fixed = (name for name in new if not MEASURED.search(name))
    return [name for name in fixed if not sample.agree(old.get(name), new[name])]


def _named(row: dict, names: Iterable[str]) -> str:
    return ", ".join(f"{name}={row[name]}" for name in names)
