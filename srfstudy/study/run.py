"""A notebook's handle on its run: computing, saving and showing."""

import io
import json
import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from html import escape
from importlib.util import find_spec
from itertools import cycle
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from srfstudy.paths import write_files
from srfstudy.settings import RECORD, Settings
from srfstudy.study.backends import RunError
from srfstudy.study.tasks import Row, Task, run_tasks
from srfstudy.study.verification import Replay, as_record

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PREVIEW = (
    "<b>Preview.</b> This notebook's defaults are small, so that it runs in seconds and its "
    "intervals are wide. <code>srfstudy reproduce --profile paper</code> runs the full size."
)


@dataclass(frozen=True)
class Markup:
    """A table cell that is already HTML. All other text is escaped.

    It is no subclass of `str`, which pandas would turn into plain text.
    """

    html: str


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
        """The tasks' rows with their labels, from the cache where it has them."""
        if self.settings.sample:
            self._replay = self._replay or Replay(self.name, self.settings)
            results = self._replay.answer(tasks)
            self.record(replay=self._replay.findings)
        else:
            results = self._run(tasks)
        pairs = zip(tasks, results, strict=True)
        return pd.DataFrame([task.labels | row for task, rows in pairs for row in rows])

    def _run(self, tasks: Sequence[Task]) -> list[list[Row]]:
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

    def save(self, frame: pd.DataFrame, name: str) -> None:
        """Write ``<name>.csv`` to the results folder, with eight digits and no index."""
        self.write(frame.to_csv(index=False, float_format="%.8g"), f"{name}.csv")

    def write(self, text: str, file_name: str) -> None:
        """Write a text file to the results folder."""
        self._write(text.encode(), file_name)

    def record(self, **facts: Any) -> None:
        """Add facts to this notebook's entry in the manifest. Dictionaries are merged."""
        for key, value in facts.items():
            merged = isinstance(value, dict)
            self.provenance[key] = self.provenance.get(key, {}) | value if merged else value
        self.write(json.dumps(self.provenance, indent=1), f"{self.name}.provenance.json")

    def not_run(self, what: str, reason: str) -> None:
        """Report something as not run, with the reason and remedy; a strict run fails instead."""
        if self.settings.strict:
            raise RunError(f"{what} was not run, and this run is strict. {reason}")
        if what not in self.provenance.get("not_run", {}):
            self.record(not_run={what: reason})
            self.note(Markup(f"<b>{escape(what)}: not run.</b> {escape(reason)}"))

    def can_run(self, what: str, package: str, extra: str = "peers") -> bool:
        """Whether an optional `package` is installed. If not, `what` is reported as not run."""
        if not (found := find_spec(package) is not None):
            self.not_run(what, f"It needs {package}: install srfstudy with its `{extra}` extra.")
        return found

    def note(self, text: str | Markup) -> None:
        """Show a boxed note."""
        _show("HTML", f'<div class="note tex2jax_ignore">{_as_html(text)}</div>')

    def say(self, markdown: str) -> None:
        """Show prose that was computed from this run's numbers."""
        _show("Markdown", markdown)

    def table(self, frame: pd.DataFrame, caption: str) -> None:
        """Show a table. Floats get three significant digits; a plain row count is hidden."""
        _show("HTML", table_html(frame, caption))

    def figure(self, figure: "Figure", caption: str, *, save_as: str = "") -> None:
        """Show a figure above its caption; `save_as` also names a PNG in the results folder."""
        png = io.BytesIO()
        figure.savefig(png, format="png", metadata={"Software": None})
        if save_as:
            self._write(png.getvalue(), save_as)
        _show("Image", png.getvalue(), alt=caption)
        _show("HTML", f'<p class="caption tex2jax_ignore">{escape(caption)}</p>')

    def _write(self, content: bytes, file_name: str) -> None:
        try:
            write_files(self.folder, {file_name: content})
        except OSError as error:
            raise RunError(f"Cannot write {self.folder / file_name}: {error.strerror}.") from None


def _show(kind: str, content: str | bytes, **options: str) -> None:
    from IPython import display  # Here, since workers import this module and show nothing.

    display.display(getattr(display, kind)(content, **options))


def number(value: float) -> str:
    """Three significant digits, with trailing zeros, and no exponent from 0.0001 to a million."""
    if pd.isna(value):
        return "\N{EN DASH}"
    if 999.5 <= abs(value) < 1e6:
        return f"{value:,.0f}"
    return "0" if value == 0 else f"{value:#.3g}".removesuffix(".")


def span(low: float, high: float) -> str:
    """An interval, which does not break across lines; empty if it has no finite end."""
    if math.isinf(low) and math.isinf(high):
        return ""
    return f"[{number(low)},\N{NO-BREAK SPACE}{number(high)}]"


def listing(items: Iterable[str], empty: str = "none") -> str:
    """Words joined as in prose: "a, b and c"."""
    *others, last = list(items) or [empty]
    return f"{', '.join(others)} and {last}" if others else last


def table_html(frame: pd.DataFrame, caption: str) -> str:
    """A captioned HTML table, in which only `Markup` is not escaped."""
    cells = frame.astype(object).map(lambda v: number(v) if isinstance(v, float) else _as_html(v))
    counted = isinstance(frame.index, pd.RangeIndex) and frame.index.name is None
    cells = cells.rename(index=_as_html, columns=_as_html).rename_axis(
        index=[name and _as_html(name) for name in frame.index.names],
        columns=[None] * frame.columns.nlevels,
    )
    if not counted and frame.columns.nlevels == 1 and frame.index.nlevels == 1:
        cells = cells.rename_axis(index=None, columns=cells.index.name)  # One header row, not two.
    with pd.option_context("display.max_colwidth", None):
        table = cells.to_html(escape=False, border=0, index=not counted, justify="unset")
    table = table.replace(' style="text-align: unset;"', "")
    if 'class="verdict' in table:  # On a phone its rows become cards, and each cell needs its name.
        names = cycle(", ".join(name) if isinstance(name, tuple) else name for name in cells)
        table = re.sub("<td>", lambda _: f'<td data-label="{_plain(next(names))}">', table)
    return (
        f'<figure class="table"><figcaption class="tex2jax_ignore">{_as_html(caption)}'
        f'</figcaption><div class="tex2jax_ignore">{table}</div></figure>'
    )


def _plain(html: str) -> str:
    return re.sub(r'<[^>]*>|"', " ", html)


def _as_html(value: Any) -> str:
    return value.html if isinstance(value, Markup) else "" if value is None else escape(str(value))
