"""Run notebooks into one folder, with its manifest and index. One that fails stops no other."""

import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from srfstudy.paths import write_files
from srfstudy.runner.catalog import RUNS_LAST, Plan, find_notebooks
from srfstudy.runner.errors import NotebookFailed, RequestError
from srfstudy.runner.execute import side_by_side
from srfstudy.runner.render import duration, render_folder, render_index
from srfstudy.runner.report import make_report, now, prepare_folder
from srfstudy.runner.scrub import Scrubber
from srfstudy.settings import Settings

FORMAT_VERSION = 1


def reproduce(plan: Plan, out: Path, settings: Settings, timeout: int) -> list[NotebookFailed]:
    """Carry out a plan, keep the index and the manifest current, and return the failures."""
    _refuse_to_overwrite(out, plan)
    prepare_folder(out)
    # Written first, so that even a run ended by SIGKILL leaves an index that says what is missing.
    unfinished = "has not finished: the run was stopped or is going on"
    record_failures(out, {name: f"{name} {unfinished}" for name in plan})
    order = [name for stage in _stages(plan) for name in stage]

    def report(name: str, jobs: int) -> dict[str, Any] | NotebookFailed:
        click.echo(f"[{order.index(name) + 1}/{len(plan)}] {name}", err=True)
        page, own = out / f"{name}.html", replace(settings, jobs=jobs)
        try:
            return make_report(name, plan[name], page, settings=own, timeout=timeout, in_index=True)
        except NotebookFailed as failure:
            return failure

    failures = []
    for stage in _stages(plan):
        for name, result in side_by_side(report, stage, settings.jobs):
            if isinstance(result, NotebookFailed):
                click.echo(f"{result.details}\n{result}".strip(), err=True)
                scrub = Scrubber({out: "[out]"}, plan[name].values())
                record_failures(out, {name: scrub(str(result))})
                failures.append(result)
            else:
                record_success(out, name, result)
                click.echo(f"{name} took {duration(result['seconds'])}", err=True)
    render_again(out)  # Only now is it known which reports there are to link to.
    return failures


def _stages(plan: Plan) -> list[list[str]]:
    """The notebooks that run at once: those at their small defaults, unless they measure time."""
    alone = {each.name for each in find_notebooks(list(plan)) if each.options.get("runs_alone")}
    together = [name for name in plan if not (plan[name] or name in {*alone, RUNS_LAST})]
    return [together, *([name] for name in plan if name not in together)]


def _refuse_to_overwrite(out: Path, names: Iterable[str]) -> None:
    """Only what the manifest accounts for may be replaced: not an analysis, nor a user's file."""
    manifest = read_manifest(out)
    new = [name for name in names if name not in manifest["notebooks"] | manifest["failures"]]
    paths = [out / f"{name}{suffix}" for name in new for suffix in (".html", ".ipynb")]
    if not (out / "manifest.json").exists():
        paths += [out / "index.html", *(out / "results").glob("*")]
    for path in paths:
        if path.exists():
            raise RequestError(f"{path} is not from a run, and could be lost. Give another --out.")


def read_manifest(out: Path) -> dict[str, Any]:
    """The folder's manifest, or an empty one. A file that is not ours is never overwritten."""
    path = out / "manifest.json"
    if not path.exists():
        return {"format_version": FORMAT_VERSION, "notebooks": {}, "failures": {}}
    with suppress(ValueError):
        match manifest := json.loads(path.read_bytes()):
            case {"format_version": version, "notebooks": dict(), "failures": dict()}:
                if version == FORMAT_VERSION:
                    return manifest
    raise RequestError(
        f"{path} is not a srfstudy manifest of format {FORMAT_VERSION}. "
        "Move it away, or choose another folder with --out."
    )


def record_success(out: Path, name: str, entry: dict[str, Any]) -> None:
    """Replace the notebook's entry, and delete the results that only its earlier run wrote."""
    manifest = read_manifest(out)
    earlier = manifest["notebooks"].get(name, {}).get("files", [])
    manifest["notebooks"][name] = entry
    manifest["failures"].pop(name, None)
    current = {file for other in manifest["notebooks"].values() for file in other["files"]}
    for path in list((out / "results").rglob("*")):
        file = path.relative_to(out).as_posix()
        if file in earlier and file not in current:
            path.unlink()
    _save(out, manifest)


def record_failures(out: Path, messages: dict[str, str]) -> None:
    """Note that the latest run of these notebooks did not finish. Earlier entries stay."""
    manifest = read_manifest(out)
    for name, message in messages.items():
        manifest["failures"][name] = {"message": message, "time": now()}
    _save(out, manifest)


def render_again(out: Path) -> None:
    """Render the folder's executed notebooks and its index anew, linked to each other."""
    write_files(out, render_folder(read_manifest(out), out))


def _save(out: Path, manifest: dict[str, Any]) -> None:
    text, index = json.dumps(manifest, indent=1) + "\n", render_index(manifest, out)
    write_files(out, {"manifest.json": text.encode(), "index.html": index.encode()})
