"""From a notebook to its finished files. Nothing is written to the output unless all is well."""

import time
from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import nbformat

from srfstudy.paths import write_files
from srfstudy.runner.catalog import DEFAULT_TIMEOUT, Notebook, check_names, find_notebooks
from srfstudy.runner.errors import NotebookFailed, RequestError
from srfstudy.runner.execute import execute, take_facts
from srfstudy.runner.markdown import PageText
from srfstudy.runner.provenance import describe_installation
from srfstudy.runner.render import render_report
from srfstudy.runner.scrub import Scrubber
from srfstudy.settings import Settings


def make_report(
    name: str,
    parameters: Mapping[str, Any],
    page: Path,
    *,
    settings: Settings | None = None,
    timeout: int = DEFAULT_TIMEOUT,
    in_index: bool = False,
    results_folder: str = "results",
) -> dict[str, Any]:
    """Execute one notebook and render it to the HTML file `page`.

    Parameters
    ----------
    name : str
        The notebook's bare name.
    parameters : mapping
        Python values that replace defaults. They arrive as they are: text stays text.
        The kernel runs in the current folder, so a relative path keeps its meaning.
    page : Path
        Its folder is made if need be, and gets the executed notebook too.
    settings : Settings, optional
        By default those of the environment. The two results folders are set here.
    timeout : int
        Seconds that one cell may take.
    in_index : bool
        Link the page to ``index.html``.
    results_folder : str
        Where the result files go, from the page's folder.

    Returns
    -------
    dict
        The notebook's entry for the manifest.

    Raises
    ------
    RequestError
        Before a kernel starts, for an unknown name or a folder that cannot be written.
    NotebookFailed
        With a one-line message. Earlier files are then as they were.
    """
    (notebook,) = find_notebooks([name])
    check_names(parameters, [notebook])
    _check_formulas(notebook)
    out = page.absolute().parent
    prepare_folder(out)
    settings = settings or Settings.from_environment()
    values = {**notebook.defaults, **parameters}
    installation = describe_installation()
    started = time.perf_counter()
    with TemporaryDirectory(prefix="srfstudy-") as folder:
        staging = Path(folder)
        scrub = Scrubber({staging: results_folder or ".", out: "[out]"}, values.values())
        settings = replace(
            settings, results=str(staging), earlier_results=str(out / results_folder)
        )
        executed = execute(notebook, parameters, settings, timeout)
        recorded = take_facts(staging)
        files = {
            Path(results_folder, path.relative_to(staging)).as_posix(): scrub.file(path)
            for path in sorted(staging.rglob("*"))
            if path.is_file()
        }
    executed = scrub.notebook(executed)
    files[f"{page.stem}.ipynb"] = nbformat.writes(executed).encode()
    entry = scrub(
        {
            **recorded,
            "title": notebook.title,
            "question": notebook.question,
            "profile": settings.profile,
            "strict": settings.strict,
            "parameters": values,
            **installation,
            "seconds": round(time.perf_counter() - started, 1),
            "finished": now(),
            "files": [*files, page.name],
        }
    )
    run = {page.stem: entry} if in_index else {}
    files[page.name] = render_report(executed, page.stem, entry, run).encode()
    try:
        write_files(out, files)
    except OSError as error:
        raise NotebookFailed(name, "while its files were saved", str(error)) from error
    return entry


def now() -> str:
    """The time in UTC, as text that sorts."""
    return datetime.now(UTC).isoformat(timespec="milliseconds")


def prepare_folder(out: Path) -> None:
    """Find out before a long run, not after it, that its files cannot be written."""
    try:
        out.mkdir(parents=True, exist_ok=True)
        TemporaryDirectory(dir=out).cleanup()
    except OSError as error:
        raise RequestError(f"Cannot write to {out}: {error.strerror}.") from error


def _check_formulas(notebook: Notebook) -> None:
    for number, cell in enumerate(nbformat.read(notebook.path, as_version=4).cells, start=1):
        try:
            if cell.cell_type == "markdown":
                PageText().prose(cell.source)
        except ValueError as error:
            raise NotebookFailed(notebook.name, f"in cell {number}", str(error)) from error
