"""The ``srfstudy analyze`` command."""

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
@click.option("--group", default="", metavar="COLUMN", help="Keep its equal values in one fold.")
@click.option("--drop", multiple=True, metavar="COLUMN", help="Leave it out. Repeatable.")
@click.option(
    "--categorical", multiple=True, metavar="COLUMN", help="Read it as labels. Repeatable."
)
@click.option("--sensitivity", is_flag=True, help="Add Sobol' and Shapley indices.")
@click.option("--check", is_flag=True, help="Only show how the table is read.")
@click.option("--sep", default="", help="The separator, or 'tab'.  [default: detected]")
@click.option("--decimal", default="", help="The decimal mark.  [default: detected]")
@click.option("--thousands", default="", help="The mark between thousands, if there is one.")
@click.option("--encoding", default=Request.encoding, help="Such as cp1252.  [default: UTF-8]")
@click.option("--skip-rows", type=_COUNT, default=0, metavar="N", help="Rows above the header.")
@click.option("--skip-footer", type=_COUNT, default=0, metavar="N", help="Rows below the data.")
@click.option("--na", multiple=True, metavar="TEXT", help="Also means missing. Repeatable.")
@click.option("--not-na", multiple=True, metavar="TEXT", help="Is a label, as NA may be.")
@click.option("--date-format", multiple=True, metavar="FORMAT", help="Such as %d/%m/%Y.")
@click.option("--sheet", default="", metavar="NAME", help="A workbook's sheet.")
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
    from srfstudy.analyze.reading.table import load_new_rows, load_table
    from srfstudy.runner.errors import RequestError

    if jobs < 1 and jobs != -1:
        raise click.ClickException("--jobs must be 1 or more, or -1 for one a core.")
    if not options["file"]:  # In the notebook, this stands for the demonstration table.
        raise click.ClickException("The file's name is empty.")
    out = out or Path("reports", Path(options["file"]).stem)
    try:
        request = Request(**options)
        table = load_table(request)
        if request.predict:
            load_new_rows(request, table)
        if not check:
            check_folder(out, [Path(name) for name in (request.file, request.predict) if name])
    except (TableError, RequestError) as error:
        raise click.ClickException(str(error)) from error

    click.echo(table.summary)
    for note in table.notes:
        click.echo(f"- {note}")
    if check:
        click.echo(table.columns.to_string(index=False))
        return
    parameters = {
        name: list(value) if isinstance(value, tuple) else value
        for name, value in asdict(request).items()
    }
    click.echo(write_analysis(parameters, out, jobs)["findings"])
    click.echo(f"Report: {out / 'index.html'}")
