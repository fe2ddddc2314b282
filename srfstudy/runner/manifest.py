"""The manifest of an output folder, and the index page that is drawn from it."""

import json
from pathlib import Path
from typing import Any

from srfstudy.paths import write_files
from srfstudy.runner.errors import RequestError
from srfstudy.runner.render import render_folder, render_index
from srfstudy.runner.report import now

FORMAT_VERSION = 1


def read_manifest(out: Path) -> dict[str, Any]:
    """The folder's manifest, or an empty one. A file that is not ours is never overwritten."""
    path = out / "manifest.json"
    if not path.exists():
        return {"format_version": FORMAT_VERSION, "notebooks": {}, "failures": {}}
    try:
        manifest = json.loads(path.read_bytes())
    except ValueError:
        manifest = None
    match manifest:
        case {"format_version": version, "notebooks": dict(), "failures": dict()} if (
            version == FORMAT_VERSION
        ):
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


def record_failure(out: Path, name: str, message: str) -> None:
    """Note that the notebook's latest run did not finish. An earlier entry stays."""
    manifest = read_manifest(out)
    manifest["failures"][name] = {"message": message, "time": now()}
    _save(out, manifest)


def render_again(out: Path) -> None:
    """Render the folder's executed notebooks and its index anew, linked to each other."""
    write_files(out, render_folder(read_manifest(out), out))


def _save(out: Path, manifest: dict[str, Any]) -> None:
    files = {
        "manifest.json": json.dumps(manifest, indent=1) + "\n",
        "index.html": render_index(manifest, out),
    }
    write_files(out, {name: text.encode() for name, text in files.items()})
