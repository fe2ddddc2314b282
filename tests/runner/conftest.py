import json
import os
from unittest import mock

import nbformat
import pytest
from click.testing import CliRunner
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from srfstudy import paths
from srfstudy.cli import main
from srfstudy.runner import NotebookFailed

# Gives each test notebook `save(name, text)`, which writes a result file.
PREAMBLE = """
import json, os, pathlib, sys
def save(name, text):
    pathlib.Path(os.environ["SRFSTUDY_RESULTS"], name).write_text(text)
"""


class Study:
    """A folder of tiny notebooks in place of the real ones, and the command that runs them."""

    def __init__(self, notebooks, out):
        self.notebooks, self.out = notebooks, out

    def add(self, stem, *code, parameters="", text="What it asks."):
        """The cells of `code` are numbered from 4."""
        cells = [
            new_markdown_cell(f"# Title of {stem}\n\n{text}"),
            new_code_cell(parameters, metadata={"tags": ["parameters"]}),
            *map(new_code_cell, [PREAMBLE, *code]),
        ]
        nbformat.write(new_notebook(cells=cells), self.notebooks / f"{stem}.ipynb")

    def reproduce(self, *arguments):
        return CliRunner().invoke(main, ["reproduce", *arguments], catch_exceptions=False)

    def read(self, name):
        return (self.out / name).read_text(encoding="utf-8")

    @property
    def manifest(self):
        return json.loads(self.read("manifest.json"))


@pytest.fixture
def study(tmp_path, monkeypatch):
    # Every test runs away from the checkout, in folders whose names papermill takes for templates.
    notebooks = tmp_path / "a {clone}" / "notebooks"
    work = tmp_path / "my {work} & $HOME é"
    notebooks.mkdir(parents=True)
    work.mkdir()
    (notebooks / "profiles.toml").touch()
    monkeypatch.setattr(paths, "NOTEBOOKS", notebooks)
    monkeypatch.chdir(work)
    for name in [name for name in os.environ if name.startswith("SRFSTUDY_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("SRFSTUDY_OFFLINE", "1")
    monkeypatch.setenv("SRFSTUDY_CACHE", str(tmp_path / "cache"))
    return Study(notebooks, work / "reports" / "quick")


@pytest.fixture
def in_this_process(monkeypatch):
    """Run notebooks without a kernel, which takes seconds to start."""

    def execute(notebook, parameters, settings, timeout=None):
        source, names = nbformat.read(notebook.path, as_version=4), notebook.defaults | parameters
        with mock.patch.dict(os.environ, settings.to_environment() | {"SRFSTUDY_JOBS": "1"}):
            try:
                exec("\n".join(cell.source for cell in source.cells[2:]), names)
            except Exception as error:
                raise NotebookFailed(notebook.name, "in a cell", repr(error)) from error
        return source

    monkeypatch.setattr("srfstudy.runner.report.execute", execute)
    monkeypatch.setattr("srfstudy.runner.verify.execute", execute)


@pytest.fixture
def no_kernel(monkeypatch):
    def fail(*arguments):
        pytest.fail("a kernel was started")

    monkeypatch.setattr("srfstudy.runner.execute.running_kernel", fail)
