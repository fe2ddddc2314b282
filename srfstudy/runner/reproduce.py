"""Run several notebooks into one folder. One that fails does not stop the others."""

from collections.abc import Callable
from pathlib import Path

from srfstudy.runner.errors import NotebookFailed
from srfstudy.runner.manifest import read_manifest, record_failure, record_success, render_again
from srfstudy.runner.parameters import Plan
from srfstudy.runner.render import duration
from srfstudy.runner.report import make_report, prepare_folder
from srfstudy.runner.scrub import Scrubber
from srfstudy.settings import Settings


def reproduce(
    plan: Plan, out: Path, *, settings: Settings, timeout: int, tell: Callable[[str], None]
) -> list[NotebookFailed]:
    """Carry out a plan, keep the index and the manifest current, and return the failures."""
    read_manifest(out)
    prepare_folder(out)
    # Written first, so that even a run ended by SIGKILL leaves an index that says what is missing.
    for name in plan:
        record_failure(out, name, f"{name} has not finished: the run was stopped or is going on")
    failures = []
    for position, (name, parameters) in enumerate(plan.items(), start=1):
        tell(f"[{position}/{len(plan)}] {name}")
        page = out / f"{name}.html"
        try:
            entry = make_report(
                name, parameters, page, settings=settings, timeout=timeout, in_index=True
            )
        except NotebookFailed as failure:
            tell(f"{failure.details}\n{failure}".strip())
            scrub = Scrubber({out: "[out]"}, parameters.values())
            record_failure(out, name, scrub(str(failure)))
            failures.append(failure)
        else:
            record_success(out, name, entry)
            tell(f"{name} took {duration(entry['seconds'])}")
    render_again(out)  # Only now is it known which reports there are to link to.
    return failures
