"""The ``srfstudy`` command."""

import gc
import signal
import sys
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from srfstudy import __version__
from srfstudy.analyze.command import analyze, jobs_option, predict
from srfstudy.paths import COMMITTED_RESULTS
from srfstudy.runner import catalog, parameters
from srfstudy.runner.errors import NotebookFailed, RequestError
from srfstudy.settings import OBJECTS_PER_COLLECTION, Sample, Settings

if TYPE_CHECKING:
    from srfstudy.runner.verify import Findings

MOST_LINES = 20  # Of differences, for one notebook.


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        """Give every command one-line errors, and the clean-up of Ctrl-C on SIGTERM too."""
        previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
        try:
            return super().invoke(ctx)
        except RequestError as error:
            raise click.UsageError(str(error)) from error
        except BrokenPipeError:
            raise  # click ends quietly.
        except (NotebookFailed, OSError) as error:  # Such as a full disk, or a silent scheduler.
            raise click.ClickException(str(error)) from error
        except KeyboardInterrupt:
            click.echo("\nStopped. The same command resumes from the cache.", err=True)
            ctx.exit(130)
        finally:
            signal.signal(signal.SIGTERM, previous)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="srfstudy")
def main() -> None:
    """Reproduce the study of supervised random features, or run it on your own table."""
    gc.set_threshold(OBJECTS_PER_COLLECTION)
    # With JupyterLab installed, jsonschema spends a second importing this optional grammar. No
    # notebook's schema uses it, and None makes the import fail at once.
    sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]


main.add_command(analyze)
main.add_command(predict)


@main.command("reproduce")
@click.argument("notebooks", nargs=-1, metavar="[NOTEBOOK]...")
@click.option(
    "--profile",
    type=click.Choice(parameters.PROFILES),
    default="quick",
    show_default=True,
    help="A preview in minutes, or the paper's sizes.",
)
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    help="The output folder.  [default: reports/PROFILE]",
)
@click.option(
    "-p",
    "--parameter",
    "given",
    type=(str, str),
    multiple=True,
    metavar="NAME VALUE",
    help="Set a parameter in each chosen notebook that has it. Repeatable.",
)
@jobs_option
@click.option(
    "--scheduler",
    default="",
    envvar="SRFSTUDY_SCHEDULER",
    metavar="ADDRESS",
    help="Send replications to this Dask scheduler, such as tcp://127.0.0.1:8786.",
)
@click.option(
    "--strict",
    is_flag=True,
    envvar="SRFSTUDY_STRICT",
    help="Fail where a method or data set would be reported as not run.",
)
@click.option("--fresh", is_flag=True, envvar="SRFSTUDY_FRESH", help="Ignore cached replications.")
@click.option(
    "--timeout",
    type=click.IntRange(min=1),
    default=catalog.DEFAULT_TIMEOUT,
    show_default=True,
    metavar="SECONDS",
    help="Fail a notebook if one cell takes longer.",
)
def reproduce_command(
    notebooks: tuple[str, ...],
    out: Path | None,
    given: tuple[tuple[str, str], ...],
    timeout: int,
    **options: Any,
) -> None:
    """Execute notebooks and render them as HTML reports.

    A NOTEBOOK is a name that `srfstudy list` shows, or the path of an .ipynb file of your own.
    With none, the whole study runs.
    """
    settings = Settings(**options)
    _check_jobs(settings.jobs)
    plan = parameters.plan_run(notebooks, settings.profile, dict(given))
    if settings.scheduler:
        from srfstudy.study.backends import connect

        with connect(settings.scheduler):
            pass
    # Jupyter takes seconds to import, so help and refusals come before it.
    from srfstudy.runner.reproduce import reproduce

    out = (out or Path("reports", settings.profile)).absolute()
    failures = reproduce(plan, out, settings, timeout)
    click.echo(out / "index.html")
    if failures:
        lines = "".join(f"\n  {failure}" for failure in failures)
        raise click.ClickException(f"{len(failures)} of {len(plan)} notebooks failed.{lines}")


def _check_jobs(jobs: int) -> None:
    if jobs < 1 and jobs != -1:
        raise click.BadParameter("give 1 or more, or -1 for one a core.", param_hint="--jobs")


run_folder = click.argument(
    "folder",
    metavar="[DIR]",
    default=COMMITTED_RESULTS.parent,
    type=click.Path(exists=True, file_okay=False, path_type=Path),
)


def _manifest(folder: Path) -> dict[str, Any]:
    from srfstudy.runner.manifest import read_manifest

    if not (manifest := read_manifest(folder))["notebooks"]:
        raise RequestError(f"{folder} has no manifest.json that lists a finished notebook.")
    return manifest


@main.command("render")
@run_folder
def render_command(folder: Path) -> None:
    """Render the run in DIR again, by default the committed run. Nothing is executed."""
    from srfstudy.runner.reproduce import render_again

    _manifest(folder)
    render_again(folder)
    click.echo(folder.absolute() / "index.html")


@main.command("verify")
@run_folder
@click.option(
    "--rows",
    type=click.IntRange(min=1),
    default=1,
    show_default=True,
    help="Replications to recompute of each method on each problem.",
)
@click.option(
    "--seed", type=click.IntRange(min=0), default=0, show_default=True, help="Of the sample."
)
@click.option(
    "--tolerance",
    type=click.FloatRange(min=0),
    default=1e-3,
    show_default=True,
    help="The largest relative difference that counts as agreement.",
)
@click.option(
    "--notebook",
    "own",
    multiple=True,
    metavar="PATH",
    help="A notebook of your own that is in the run, to replay it too. Repeatable.",
)
@jobs_option
def verify_command(folder: Path, jobs: int, own: tuple[str, ...], **sample: Any) -> None:
    """Check the tables of the run in DIR, by default the committed run, against the code."""
    _check_jobs(jobs)
    manifest = _manifest(folder)
    from srfstudy.runner.verify import unlisted_results, verify

    out = folder.absolute()
    entries = manifest["notebooks"]
    faults = [failure["message"] for failure in manifest["failures"].values()]
    faults += [f"the manifest does not list {file}" for file in unlisted_results(out, entries)]
    for fault in faults:
        click.echo(f"DIFFERS: {fault}")
    findings = []
    for name, found in verify(out, entries, Sample(**sample), jobs, own):
        _echo_findings(name, found)
        findings.append(found)

    click.echo(
        f"Recomputed {sum(found.n_recomputed for found in findings):,} of the run's "
        f"{sum(found.n_replications for found in findings):,} replications. "
        "Never checked: columns of time and memory, and files other than CSV."
    )
    if n_differences := len(faults) + sum(len(found.differences) for found in findings):
        raise click.ClickException(f"Differences: {n_differences}.")
    if not any(found.n_agreeing_tables for found in findings):
        raise click.ClickException("No table could be checked in full.")
    n_unchecked = sum(len(set(found.unchecked)) for found in findings)
    click.echo(f"No difference in what was checked. Listed above as not checked: {n_unchecked}.")


def _echo_findings(name: str, found: "Findings") -> None:
    click.echo(
        f"{name}: tables saved alike {found.n_agreeing_tables}, replications recomputed "
        f"{found.n_recomputed:,} of {found.n_replications:,}, differences {len(found.differences)}"
    )
    for line in found.differences[:MOST_LINES]:
        click.echo(f"  DIFFERS: {line}")
    for line in dict.fromkeys(found.unchecked):
        click.echo(f"  Not checked: {line}")


@main.command("list")
def list_command() -> None:
    """Show the notebooks, what each reproduces, and their parameters."""
    for notebook in catalog.find_notebooks():
        click.echo(f"{click.style(notebook.name, bold=True)}: {notebook.title}")
        click.echo(textwrap.indent(textwrap.fill(notebook.question, 98), "  "))
        paper = parameters.profile_parameters(notebook, "paper")
        for name, default in notebook.defaults.items():
            line = f"    {name} = {default!r}"
            if paper.get(name, default) != default:
                line += f"  (paper: {paper[name]!r})"
            if comment := notebook.comments[name]:
                line += click.style(f"  # {comment}", dim=True)
            click.echo(line)
        click.echo()


@main.command("data")
def data_command() -> None:
    """Fetch the five real data sets; say where each came from, or why it is missing."""
    from srfstudy.datasets import DATASETS, DatasetUnavailable, load_dataset

    missing = []
    for name in DATASETS:
        try:
            dataset = load_dataset(name)
        except DatasetUnavailable as error:
            missing.append(name)
            click.echo(f"{name}: missing. {error}")
        else:
            rows, inputs = dataset.X.shape
            click.echo(f"{name}: {rows:,} rows, {inputs} inputs. Source: {dataset.source}")
    if missing:
        raise click.ClickException(f"Missing: {', '.join(missing)}.")
