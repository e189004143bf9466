"""Writing reports to the files that a user has named."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from perfcamp.inventory.errors import InputError
from perfcamp.inventory.names import LOCK_NAME, STORE_NAME
from perfcamp.orchestrator.errors import HostError, StoreError
from perfcamp.orchestrator.output import refuse_unless_ours, write_file, writing_to
from perfcamp.orchestrator.report.changes import Outcome
from perfcamp.orchestrator.report.junit import error_as_junit
from perfcamp.orchestrator.report.markdown import error_as_markdown
from perfcamp.orchestrator.report.outcomes import as_junit, as_markdown
from perfcamp.orchestrator.report.watching import while_running
from perfcamp.orchestrator.store.reader import StoreReader
from perfcamp.orchestrator.store.schema import MODEL_NAME
from perfcamp.orchestrator.wording import error_text

if TYPE_CHECKING:
    from perfcamp.orchestrator.report.template import Page

_PAGE_MARK, _PLOT_MARK = "<footer>Made by perfcamp ", "<!-- Made by perfcamp -->"
_LEAST_PAUSE = 3  # seconds between two reports on a running campaign
_REST = 4  # times as long as a report took, since it may take a core from the campaign's runs


def report_path(model: Path, output: Path | None) -> Path:
    if not output:
        output = Path(f"{model.resolve().stem}.html")
        refuse_unless_ours(output, _PAGE_MARK, "Give -o a name for the report.")
    own = (model, *(model / name for name in (STORE_NAME, LOCK_NAME, MODEL_NAME)))
    if output.resolve() in map(Path.resolve, own):
        raise InputError(output, "holds the results themselves", "Give -o another name, such as report.html.")
    return output


def write_page(page: "Page", output: Path, svg: Path | None = None) -> list[Path]:
    """Returns the files of its plots, if those go into the folder `svg` too."""
    files = {svg / f"{name}.svg": plot for name, plot in page.plots.items()} if svg else {}
    for file in files:
        refuse_unless_ours(file, _PLOT_MARK, "Move it away, or give --svg another folder.")
    write_file(output, "-o", page.html)
    for file, plot in files.items():
        with writing_to(file, "--svg"):
            file.parent.mkdir(parents=True, exist_ok=True)
        write_file(file, "--svg", f"{plot}{_PLOT_MARK}\n")
    return list(files)


def keep_current(folder: Path, output: Path, metric: str | None, where: Sequence[str]) -> None:
    """Rewrites the report as results come, until the campaign has stopped. Such a page reloads itself."""
    from perfcamp.orchestrator.report.page import make_page  # late, since plotting takes a second

    shown, due = None, 0.0
    for status in while_running(folder, 0.5):
        if status.runs != shown and (began := time.monotonic()) >= due:
            write_page(make_page(folder, metric, where, reloads=True), output)
            # The first report is slow only because it loads the libraries.
            rest = 0 if shown is None else _REST * (time.monotonic() - began)
            shown, due = status.runs, time.monotonic() + max(rest, _LEAST_PAUSE)


@contextmanager
def errors_written_to(files: Mapping[str, Path], command: str) -> Iterator[None]:
    """So that a CI job has a summary to show, and not that of an earlier run. The files are by their flag."""
    try:
        yield
    except (InputError, StoreError, HostError) as error:
        write_error(error, files, command)
        raise


def write_error(error: Exception, files: Mapping[str, Path], command: str) -> None:
    from perfcamp.orchestrator.report.template import filled_page

    message = error_text(error)
    texts = {
        "--markdown": error_as_markdown(message),
        "--junit": error_as_junit(command, message),
        "--html": filled_page("error.html", {"message": message}, {}, reloads=False).html,
    }
    for flag, path in files.items():
        with suppress(InputError):
            write_file(path, flag, texts[flag])


def write_comparison(folder: Path, files: Mapping[str, Path]) -> None:
    """The files are by their flag: --markdown, --junit or --html."""
    with StoreReader(folder) as store:
        outcome = Outcome.of(store)
        assert outcome
        for flag, path in files.items():
            if flag == "--html":
                from perfcamp.orchestrator.report.comparison import comparison_page

                write_file(path, flag, comparison_page(store, outcome).html)
            else:
                write_file(path, flag, as_junit(outcome) if flag == "--junit" else as_markdown(outcome))
