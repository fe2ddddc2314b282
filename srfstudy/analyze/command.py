"""The commands ``srfstudy analyze`` and ``srfstudy predict``."""

from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from srfstudy.analyze.request import TASKS, Request, TableError
from srfstudy.settings import Settings

_COUNT = click.IntRange(min=0)

jobs_option = click.option(
    "--jobs",
    type=int,
    default=Settings.jobs,
    envvar="SRFSTUDY_JOBS",
    metavar="N",
    help="Local worker processes.  [default: one a core]",
)


def _file_options(command: Callable[..., None]) -> Callable[..., None]:
    option = click.option
    options = [
        option("--sep", default="", help="The separator, or 'tab'.  [default: detected]"),
        option("--decimal", default="", help="The decimal mark.  [default: detected]"),
        option("--thousands", default="", help="The mark between thousands, if there is one."),
        option("--encoding", default="", help="Such as cp1252.  [default: UTF-8]"),
        option("--skip-rows", type=_COUNT, default=0, metavar="N", help="Rows above the header."),
        option("--skip-footer", type=_COUNT, default=0, metavar="N", help="Rows below the data."),
        option("--na", multiple=True, metavar="TEXT", help="Also means missing. Repeatable."),
        option("--not-na", multiple=True, metavar="TEXT", help="Is a label, as NA may be."),
        option("--date-format", multiple=True, metavar="FORMAT", help="Such as %d/%m/%Y."),
        option("--sheet", default="", metavar="NAME", help="A workbook's sheet."),
    ]
    for add in reversed(options):
        command = add(command)
    return command


def _only_one(context: click.Context, option: click.Parameter, values: tuple[str, ...]) -> str:
    if len(set(values)) > 1:  # click would take the last, and the others would become inputs.
        raise click.ClickException(
            "--target is given more than once. Analyse one target a run, and --drop the others."
        )
    return values[0]


@click.command("analyze")
@click.argument("file")
@click.option(
    "--target",
    required=True,
    multiple=True,
    callback=_only_one,
    metavar="COLUMN",
    help="The column to predict.",
)
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    help="The output folder.  [default: reports/NAME, for NAME.csv]",
)
@click.option("--predict", default="", metavar="FILE", help="New rows, for predictions.csv.")
@click.option(
    "--task",
    type=click.Choice(TASKS),
    default="auto",
    help="By default, a text target means classification.",
)
@click.option("--group", default="", metavar="COLUMN", help="Score and predict new groups.")
@click.option("--time", default="", metavar="COLUMN", help="Score forecasts, forward in it.")
@click.option("--weight", default="", metavar="COLUMN", help="The rows' weights.")
@click.option("--exposure", default="", metavar="COLUMN", help="The target is a count over it.")
@click.option("--drop", multiple=True, metavar="COLUMN", help="Leave it out. Repeatable.")
@click.option(
    "--categorical", multiple=True, metavar="COLUMN", help="Read it as labels. Repeatable."
)
@click.option("--sensitivity", is_flag=True, help="Add Sobol' and Shapley indices.")
@click.option("--inputs", default="", metavar="FILE", help="Their input distributions, in TOML.")
@click.option("--check", is_flag=True, help="Only show how the table is read.")
@_file_options
@click.option("--predict-sheet", default="", metavar="NAME", help="--sheet, for the new rows.")
@click.option(
    "--predict-skip-rows",
    type=_COUNT,
    default=0,
    metavar="N",
    help="--skip-rows, for the new rows.",
)
@click.option(
    "--max-rows",
    type=click.IntRange(min=50),
    default=Request.max_rows,
    show_default=True,
    help="Analyse a random sample of a longer table.",
)
@click.option(
    "--seed", type=click.IntRange(0, 2**32 - 1), default=Request.seed, metavar="N", help="The seed."
)
@jobs_option
def analyze(out: Path | None, check: bool, jobs: int, **options: Any) -> None:
    """Run the study on your own CSV, TSV, xlsx or Parquet table, and write a report."""
    from srfstudy.analyze.folder import check_folder, write_analysis
    from srfstudy.analyze.preparation import prepare
    from srfstudy.runner.errors import RequestError

    if jobs < 1 and jobs != -1:
        raise click.ClickException("--jobs must be 1 or more, or -1 for one a core.")
    if not options["file"]:  # In the notebook, this stands for the demonstration table.
        raise click.ClickException("The file's name is empty.")
    out = out or Path("reports", Path(options["file"]).stem)
    try:
        options["encoding"] = options["encoding"] or Request.encoding
        request = Request(**options)
        prepared = prepare(request)
        if not check:
            check_folder(out, map(Path, filter(None, [request.file, request.predict])))
    except (TableError, RequestError) as error:
        raise click.ClickException(str(error)) from error

    table = prepared.table
    click.echo(table.summary)
    for note in table.notes + prepared.warnings * check:
        click.echo(f"- {note}")
    if check:
        click.echo(table.columns.to_string(index=False))
        return
    parameters = {
        name: list(value) if isinstance(value, tuple) else value
        for name, value in asdict(request).items()
    }
    entry = write_analysis(parameters, out, jobs)
    click.echo("\n".join([entry["findings"], *entry.get("prediction_notes", [])]))
    click.echo(f"Report: {out / 'index.html'}")


@click.command("predict")
@click.argument("folder", metavar="DIR")
@click.argument("file")
@click.option(
    "--out",
    required=True,
    type=click.Path(dir_okay=False, path_type=Path),
    help="The CSV file to write.",
)
@_file_options
def predict(folder: str, file: str, out: Path, **options: Any) -> None:
    """Predict the rows of FILE with the model that `analyze` saved in DIR.

    FILE is read as the training file was, unless an option says otherwise.
    """
    from srfstudy.analyze import spreadsheet
    from srfstudy.analyze.folder import check_predictions_file, write_predictions
    from srfstudy.analyze.reading.new_rows import read_new_rows
    from srfstudy.analyze.saving import load_model

    try:
        check_predictions_file(out, Path(file))
        model = load_model(folder)
        new = read_new_rows(file, model.reading, **options)
        table = model.predict_rows(new)
        write_predictions(out, spreadsheet.to_csv(table))
    except TableError as error:
        raise click.ClickException(str(error)) from error
    for note in [*model.remarks(new, table), *(f"From the report: {c}" for c in model.cautions)]:
        click.echo(f"- {note}")
    click.echo(f"Predictions: {out}. Rows: {len(table):,}.")
