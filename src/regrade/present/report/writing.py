"""`regrade.report`: checks the logs of some runs, and writes one page about them."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from regrade.analysis.calibration.conclusion import check_target
from regrade.analysis.comparison.regression import check_margin
from regrade.analysis.comparison.run_order import series_order
from regrade.core.errors import DamagedLogError, RegradeError
from regrade.core.folder import Folder
from regrade.present import trials
from regrade.present.report import charts, first_screen, sections
from regrade.present.report.listing import CaseListing, case_marks
from regrade.present.report.privacy import folder_remover, paths_of, without_any_folder
from regrade.present.report.series import series_of
from regrade.present.terminal import headline, sample_totals
from regrade.present.web.document import render
from regrade.store.checked_run import open_checked
from regrade.store.columns import Columns
from regrade.store.evidence import Evidence
from regrade.store.reader import LOG_NAME
from regrade.store.run import Run


def report(
    *runs: Folder,
    out: Folder | None = None,
    evidence: bool = False,
    cases: Folder | Sequence[Folder] = (),
    variants: bool = False,
    by: str | None = None,
    baseline: str | None = None,
    margin: float | None = None,
    false_pass: float = 0.05,
) -> Path:
    """Write one HTML file about a run. It opens offline, and writing it sends no request.

    Args:
        *runs: The runs' folders, oldest first. With two, the page leads with their comparison, and
            with more, with their drift. The rest of it is about the last.
        out: The file to write, which must end in .html. By default it is report.html in the last
            run's folder.
        evidence: Include each case's evidence, and the names of its changed files and failing
            tests. These may hold secrets.
        cases: Where the last run's cases files are now, if they have moved. It needs `evidence`.
        variants: Compare each later run with the first and rank them, in place of the drift.
        by: A tag whose values mark the variants inside one run, as in `compare`.
        baseline: The value of `by` to compare the others with. By default, the first in the run.
        margin: The margin of `compare` or of `drift`. By default, it is that call's own.
        false_pass: The highest acceptable share of failures that pass, as in `calibrate`.

    Returns:
        The path of the file.

    Raises:
        RegradeError: A log was altered or cannot be read. An earlier report at the same path is
            then replaced by a page that says so. It is also raised if `evidence` is asked for and
            none is found, if the file cannot be written, or for any reason that `compare` and
            `drift` give.

    Example:
        path = regrade.report("runs/a", "runs/b", out="comparison.html")
    """
    if not runs:
        raise RegradeError("Name the run to report on.")
    if cases and not evidence:
        raise RegradeError("--cases says where the evidence is. Add --evidence to include it.")
    _check_comparison(len(runs), variants=variants, by=by, baseline=baseline, margin=margin)
    check_target(false_pass, "--false-pass")
    named = [path.parent if path.name == LOG_NAME else path for path in map(Path, runs)]
    folders = named if variants else series_order(named)
    path = Path(out or folders[-1] / "report.html")
    if path.suffix.lower() not in (".html", ".htm"):
        raise RegradeError(f"--out is {path}. Name a file that ends in .html.")

    figures: dict[str, Any] = {}

    def add_figures(run: Run, columns: Columns) -> None:
        figures.update(sections.labels_section(run, columns, false_pass), summary=run.summary)
        figures.update(sections.values_section(columns))

    with ExitStack() as opened:
        try:
            others, other_paths = list[Run](), list[str]()
            loaded: dict[Run, Columns] = {}
            for folder in folders[:-1]:
                other = open_checked(folder, opened, requests=False)
                if not others:  # A long series would not fit in memory.
                    loaded[other.run] = other.columns
                others.append(other.run)
                other_paths += paths_of(other.run, other.columns)
            checked = open_checked(folders[-1], opened, meanwhile=add_figures)
        except RegradeError as error:
            if not (isinstance(error, DamagedLogError) or path.is_file()):
                raise
            # An earlier report at this path would go on saying that all is well.
            text = folder_remover(map(str, [*map(Path.resolve, folders), *folders]))
            _write(path, "no_result", text, message=str(error))
            raise type(error)(f"{error}\n{path} says so, and shows no result.") from error

        run, verification, columns, histories = checked
        every_run, loaded[run] = [*others, run], columns
        text = folder_remover([*other_paths, *paths_of(run, columns, histories)], every_run)
        series = series_of(
            every_run, loaded, variants=variants, by=by, baseline=baseline, margin=margin
        )
        marks = case_marks(columns, series)
        states = opened.enter_context(Evidence(run, cases)) if evidence else None
        _write(
            path,
            "report",
            text,
            run=run,
            runs=every_run,
            reordered=folders != named,
            headline=without_any_folder(text(headline(run.summary))),
            run_notes=[without_any_folder(text(note)) for note in run.summary.notes],
            warnings=[*first_screen.run_warnings(checked)],
            first_screen=first_screen,
            sample_totals=sample_totals,
            trials=trials,
            verification=verification,
            evidence=evidence,
            marks=marks,
            table=CaseListing(run, series, marks, states, text).table(columns),
            **figures,
            **sections.requests_section(histories),
            **sections.series_section(series),
        )
    return path


def _check_comparison(
    runs: int, *, variants: bool, by: str | None, baseline: str | None, margin: float | None
) -> None:
    if by is not None and runs > 1:
        raise RegradeError("--by compares the variants inside one run. Name only that run.")
    if baseline is not None and by is None:
        raise RegradeError("--baseline names a value of the tag in --by. Add --by TAG.")
    if runs == 1 and by is None and (variants or margin is not None):
        flag = "--variants" if variants else "--margin"
        raise RegradeError(f"{flag} is for a comparison. Name a later run, or a tag with --by TAG.")
    if margin is not None:
        check_margin(margin)


def _write(path: Path, template: str, text: Callable[[str], str], **context: Any) -> None:
    page = render(
        f"present/report/{template}.html",
        "present/report/search.js",
        "present/report/report.js",
        text=text,
        charts=charts,
        max_charts=sections.MAX_CHARTS,
        without_any_folder=lambda note: without_any_folder(text(note)),
        **context,
    )
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(page.html, encoding="utf-8", errors="backslashreplace", newline="\n")
    except OSError as error:
        raise RegradeError(f"{path}: cannot write: {error.strerror}. Try another --out.") from error
