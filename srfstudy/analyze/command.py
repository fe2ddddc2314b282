"""The commands ``srfstudy analyze`` and ``srfstudy predict``."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import click

from srfstudy.analyze.request import Request, TableError, as_flag
from srfstudy.settings import Settings

jobs_option = click.option(
    "--jobs",
    type=int,
    default=Settings.jobs,
    envvar="SRFSTUDY_JOBS",
    metavar="N",
    help="Local worker processes.  [default: one a core]",
)


def _options(*, for_files: bool) -> Callable[[Any], Any]:
    """Add the fields of `Request` to a command: all, or those that say how to read a file."""

    def add(command: Any) -> Any:
        for each in reversed(fields(Request)[2:]):
            about, is_list = each.metadata, each.type == Sequence[str]
            if about.get("for_files") or not for_files:
                usual = f"  [default: {each.default}]" if each.default and not for_files else ""
                command = click.option(
                    as_flag(each.name),
                    type=each.type if each.type in {int, bool} else str,
                    is_flag=each.type is bool,
                    multiple=is_list,
                    nargs=len(about["metavar"].split()) or 1,
                    metavar=about["metavar"],
                    help=about["help"] + " Repeatable." * is_list + usual,
                )(command)
        return command

    return add


def _given(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value not in (None, "")}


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
@click.option("--check", is_flag=True, help="Only show how the table is read.")
@_options(for_files=False)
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
        request = Request(**_given(options))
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
@_options(for_files=True)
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
