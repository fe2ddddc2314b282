"""A notebook's handle on its run: computing, saving and showing."""

import io
import json
from collections.abc import Sequence
from html import escape
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from srfstudy.paths import write_files
from srfstudy.settings import ANSWER, RECORD, Settings
from srfstudy.study.backends import RunError
from srfstudy.study.narrow import narrow_png
from srfstudy.study.pictures import with_palette
from srfstudy.study.prose import Markup, as_html, table_html
from srfstudy.study.tasks import Row, Task, run_tasks
from srfstudy.study.verification import Replay, as_record

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PREVIEW = (
    "<b>Preview.</b> This notebook's defaults are small, so that it runs in seconds and its "
    "intervals are wide. <code>srfstudy reproduce --profile paper</code> runs the full size."
)


class Run:
    """The run of one notebook.

    Parameters
    ----------
    name : str
        The notebook's bare name.
    settings : Settings, optional
        By default, those in the environment.
    banner : bool, default=True
        Say so if this is a preview.

    Attributes
    ----------
    folder : Path
        Where the results are written.
    provenance : dict
        What has been recorded for the manifest.
    """

    def __init__(self, name: str, settings: Settings | None = None, *, banner: bool = True) -> None:
        self.name = name
        self.settings = settings or Settings.from_environment()
        self.folder = Path(self.settings.results)
        self.provenance: dict[str, Any] = {}
        self._record = b""
        self._replay: Replay | None = None
        if banner and self.settings.profile == "quick":
            self.note(Markup(PREVIEW))

    def compute(self, tasks: Sequence[Task]) -> pd.DataFrame:
        """Run tasks in parallel, or take their results from the cache.

        Parameters
        ----------
        tasks : sequence of Task
            Independent of each other.

        Returns
        -------
        DataFrame
            Each task's rows with its labels, in the order of `tasks`.
        """
        results = self._replayed(tasks) if self.settings.sample else self._computed(tasks)
        pairs = zip(tasks, results, strict=True)
        return pd.DataFrame([task.labels | row for task, rows in pairs for row in rows])

    def _computed(self, tasks: Sequence[Task]) -> list[list[Row]]:
        outcomes = run_tasks(tasks, self.settings, title=self.name)
        totals = {
            "compute_seconds": sum(outcome.seconds for outcome in outcomes),
            "cached_tasks": sum(outcome.cached for outcome in outcomes),
            "computed_tasks": sum(not outcome.cached for outcome in outcomes),
        }
        self.record(**{key: round(self.provenance.get(key, 0) + v, 1) for key, v in totals.items()})
        results = [outcome.rows for outcome in outcomes]
        self._record += as_record(tasks, results)
        self._write(self._record, self.name + RECORD)
        return results

    def _replayed(self, tasks: Sequence[Task]) -> list[list[Row]]:
        """Under ``srfstudy verify``, the rows come from the record of the run that it checks."""
        self._replay = self._replay or Replay(self.name, self.settings)
        results = self._replay.answer(tasks)
        self.record(replay=self._replay.findings)
        return results

    def save(self, frame: pd.DataFrame, name: str) -> None:
        """Write a table to the results folder, as CSV with eight digits.

        Parameters
        ----------
        frame : DataFrame
            Its index is left out.
        name : str
            The file's name, without ".csv".
        """
        self.write(frame.to_csv(index=False, float_format="%.8g"), f"{name}.csv")

    def write(self, text: str, file_name: str) -> None:
        """Write a text file to the results folder.

        Parameters
        ----------
        text : str
            Its content, which is saved as UTF-8.
        file_name : str
            With its suffix.
        """
        self._write(text.encode(), file_name)

    def record(self, **facts: Any) -> None:
        """Add facts to this notebook's entry in the manifest.

        Parameters
        ----------
        **facts
            Values that JSON can hold. A dictionary is merged with the earlier one of its name.
        """
        for key, value in facts.items():
            merged = isinstance(value, dict)
            self.provenance[key] = self.provenance.get(key, {}) | value if merged else value
        self.write(json.dumps(self.provenance, indent=1), f"{self.name}.provenance.json")

    def not_run(self, what: str, reason: str) -> None:
        """Say in the report and the manifest that something was left out. A strict run fails.

        Parameters
        ----------
        what : str
            A method or a data set.
        reason : str
            Why, and the remedy, in whole sentences.
        """
        if self.settings.strict:
            raise RunError(f"{what} was not run, and this run is strict. {reason}")
        if what not in self.provenance.get("not_run", {}):
            self.record(not_run={what: reason})
            self.note(Markup(f"<b>{escape(what)}: not run.</b> {escape(reason)}"))

    def can_run(self, what: str, package: str, extra: str = "peers") -> bool:
        """Import an optional package, or else report what needs it as not run.

        Parameters
        ----------
        what : str
            The method or experiment that needs the package.
        package : str
            The name by which it is imported.
        extra : str, default="peers"
            The extra of srfstudy that installs it.

        Returns
        -------
        bool
            Whether the package is installed and can be loaded.
        """
        try:
            import_module(package)
        except Exception as error:  # Such as LightGBM's OSError on a Mac that lacks libomp.
            if isinstance(error, ModuleNotFoundError) and error.name == package:
                reason = f"It needs {package}: install srfstudy with its `{extra}` extra."
            else:
                cause = str(error).partition("\n")[0]
                reason = f"{package} is installed, but cannot be loaded: {cause}"
            self.not_run(what, reason)
            return False
        return True

    def note(self, text: str | Markup) -> None:
        """Show a boxed note.

        Parameters
        ----------
        text : str or Markup
            Plain text, or HTML.
        """
        _show("HTML", f'<div class="note tex2jax_ignore">{as_html(text)}</div>')

    def say(self, markdown: str) -> None:
        """Show prose that was computed from this run's numbers.

        Parameters
        ----------
        markdown : str
            In a report, its dollars and tags stay text.
        """
        _show("Markdown", markdown)

    def answer(self, markdown: str) -> None:
        """Show the notebook's answer. Its report has it at the top, under the question.

        Parameters
        ----------
        markdown : str
            A few plain sentences, computed from this run's numbers.
        """
        _show("Markdown", markdown, metadata={ANSWER: True})

    def table(self, frame: pd.DataFrame, caption: str) -> None:
        """Show a table.

        Parameters
        ----------
        frame : DataFrame
            Floats get three significant digits. An index that only counts the rows is hidden.
        caption : str
            Stands above the table.
        """
        _show("HTML", table_html(frame, caption))

    def figure(self, figure: "Figure", caption: str, *, save_as: str = "") -> None:
        """Show a figure.

        Parameters
        ----------
        figure : matplotlib.figure.Figure
            As `style.figure` makes them.
        caption : str
            Stands below the figure, and is also its alt text.
        save_as : str, optional
            The name of a PNG file in the results folder, which then gets the figure too.
        """
        if self.settings.sample:  # `srfstudy verify` compares no picture.
            return
        png = io.BytesIO()
        figure.savefig(png, format="png", metadata={"Software": None})
        if save_as:
            self._write(png.getvalue(), save_as)
        shown = with_palette(png.getvalue())
        metadata = {"narrow": narrow_png(figure), "saved_as": save_as}
        _show("Image", shown, alt=caption, metadata=metadata)
        _show("HTML", f'<p class="caption tex2jax_ignore">{escape(caption)}</p>')

    def _write(self, content: bytes, file_name: str) -> None:
        try:
            write_files(self.folder, {file_name: content})
        except OSError as error:
            raise RunError(f"Cannot write {self.folder / file_name}: {error.strerror}.") from None


def _show(kind: str, content: str | bytes, **options: Any) -> None:
    from IPython import display  # Here, since workers import this module and show nothing.

    display.display(getattr(display, kind)(content, **options))
