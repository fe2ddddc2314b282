"""Check a finished run: replay each notebook, and compare the tables that it saves."""

import csv
import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from srfstudy.runner.catalog import Notebook, find_notebooks
from srfstudy.runner.errors import NotebookFailed
from srfstudy.runner.execute import execute, side_by_side, take_facts
from srfstudy.runner.provenance import made_elsewhere
from srfstudy.runner.scrub import is_labelled
from srfstudy.settings import MEASURED, RECORD, Sample, Settings

# A run with no record of its replications is recomputed whole, if they took at most this long.
WHOLE_SECONDS = 120

Entry = Mapping[str, Any]


@dataclass
class Findings:
    """What checking one notebook found."""

    differences: list[str] = field(default_factory=list)
    unchecked: list[str] = field(default_factory=list)
    recomputed: int = 0  # Replications.
    agreeing: int = 0  # Files.


def verify(
    out: Path, entries: Mapping[str, Entry], sample: Sample, jobs: int
) -> Iterator[tuple[str, Findings]]:
    """The findings on each notebook of a manifest's `entries`, as they arrive."""
    notebooks = {notebook.name: notebook for notebook in find_notebooks()}

    def check(name: str, jobs: int) -> Findings:
        if name not in notebooks:
            return Findings(unchecked=["there is no such notebook here"])
        own = sample._replace(elsewhere=made_elsewhere(entries[name]))
        return _check(notebooks[name], entries[name], out, own, jobs)

    longest_first = sorted(entries, key=lambda name: -entries[name].get("seconds", 0))
    return side_by_side(check, longest_first, jobs)


def _check(notebook: Notebook, entry: Entry, out: Path, sample: Sample, jobs: int) -> Findings:
    tables = [out / file for file in entry["files"] if file.endswith(".csv")]
    has_record = any(file.endswith(RECORD) for file in entry["files"])
    if reason := notebook.options.get("not_verifiable"):
        return Findings(unchecked=[reason])
    if files := [value for value in entry["parameters"].values() if is_labelled(value)]:
        return Findings(unchecked=[f"the run does not say where {files[0]} is"])
    if not has_record and entry.get("compute_seconds", 0) > WHOLE_SECONDS:
        return Findings(unchecked=["this run kept no record of its replications; run it again"])
    with TemporaryDirectory(prefix="srfstudy-") as folder:
        saved, crash = Path(folder), ""
        replay = json.dumps(sample) if has_record else ""
        earlier = str(out / "results")
        settings = Settings(entry["profile"], folder, earlier, jobs, fresh=True, sample=replay)
        try:
            execute(notebook, entry["parameters"], settings)
        except NotebookFailed as failure:
            crash = str(failure)
        recorded = take_facts(saved)
        replayed = recorded.get("replay", {"recomputed": recorded.get("computed_tasks", 0)})
        unknown = replayed.pop("unknown", None)
        found = Findings(**replayed)

        # With other data or packages at hand than the run had, only a part can be repeated.
        absent, lacked = (facts.get("not_run", {}) for facts in (recorded, entry))
        data, had = (facts.get("data_checksums", {}) for facts in (recorded, entry))
        is_part = set(absent) != set(lacked) or set(data) != set(had)
        found.unchecked += [f"{what}: {why}" for what, why in absent.items() if what not in lacked]
        found.differences += [
            f"{name} is not the data that the run had"
            for name in data
            if had.get(name, data[name]) != data[name]
        ]
        if unknown is not None:
            notes = found.unchecked if is_part else found.differences
            notes.append(f"the run lacks replications that the notebook asks for, as ({unknown})")
        if crash:
            for_want_of_rows = is_part and unknown is not None
            (found.unchecked if for_want_of_rows else found.differences).append(crash)
        rounds = sample.elsewhere and notebook.options.get("magnifies_rounding", False)
        for table in tables:
            _compare(table, saved / table.name, sample, found, is_part=is_part, rounds=rounds)
    return found


def _compare(
    table: Path, saved: Path, sample: Sample, found: Findings, *, is_part: bool, rounds: bool
) -> None:
    """Add to `found` how the stored `table` compares with the one that was `saved` now."""
    try:
        stored = _read(table)
    except (OSError, ValueError, csv.Error) as error:
        found.differences.append(f"{table.name} cannot be read ({type(error).__name__})")
        return
    if not saved.exists():
        (found.unchecked if is_part else found.differences).append(f"{table.name} was not saved")
        return
    fresh = _read(saved)
    if not (changes := list(_changes(stored, fresh, sample))):
        found.agreeing += 1
    elif rounds:
        found.unchecked.append(f"{table.name}: rounding could hide a change of 30%")
    elif not is_part:
        found.differences += [f"{table.name}, {change}" for change in changes]
    elif not (fresh and {"replication", "seed"} & set(fresh[0])):
        found.unchecked.append(f"{table.name}: it summarises rows that could not be repeated")
    else:  # The rows that could be repeated must all be there, in their order.
        remaining = iter(stored)
        for row in fresh:
            if not any(not _changed_cells(old, row, sample) for old in remaining):
                found.differences.append(f"{table.name} lacks the row {_named(row, row)}")
                return
        found.unchecked.append(f"{len(stored) - len(fresh):,} rows of {table.name}")


def _read(file: Path) -> list[dict[str, str]]:
    with file.open(encoding="utf-8-sig", newline="") as lines:
        return list(csv.DictReader(lines))


def _changes(stored: list[dict], fresh: list[dict], sample: Sample) -> Iterator[str]:
    if len(stored) != len(fresh):
        yield f"{len(stored):,} rows, and {len(fresh):,} were recomputed"
    elif stored and set(stored[0]) != set(fresh[0]):
        yield f"columns on one side only: {sorted(map(str, set(stored[0]) ^ set(fresh[0])))}"
    else:
        for number, (old, new) in enumerate(zip(stored, fresh, strict=True), start=1):
            if names := _changed_cells(old, new, sample):
                method = f" ({old['method']})" if "method" in old else ""
                yield f"row {number}{method}: {_named(old, names)}; recomputed {_named(new, names)}"


def _changed_cells(old: dict, new: dict, sample: Sample) -> list[str]:
    fixed = (name for name in new if not MEASURED.search(name))
    return [name for name in fixed if not sample.agree(old.get(name), new[name])]


def _named(row: dict, names: Iterable[str]) -> str:
    return ", ".join(f"{name}={row[name]}" for name in names)
