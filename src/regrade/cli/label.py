"""The command that records people's labels on cases."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

import regrade
from regrade.cli.flags import Json, RunFolder
from regrade.cli.output import print_json, print_lines
from regrade.core.errors import RegradeError
from regrade.present.next_steps import step_lines
from regrade.present.text import command, count, escape

if TYPE_CHECKING:
    from regrade.store.labelling import Labelled


def label(
    run: RunFolder,
    labels: Annotated[
        Path | None,
        Argument(metavar="LABELS", help="JSONL or CSV of case, label, reviewer, reason and time."),
    ] = None,
    case: Annotated[str | None, Option(metavar="ID", help="Label this one case.")] = None,
    label: Annotated[
        str | None, Option(metavar="pass|fail|N", help="The case's label, or its rating.")
    ] = None,
    question: Annotated[str | None, Option(metavar="ID", help="Label this one question.")] = None,
    value: Annotated[
        str | None, Option(metavar="V", help="Its answer: true or false, a level, or an option.")
    ] = None,
    outcome: Annotated[
        str | None, Option(metavar="pass|fail", help="What later happened in the real world.")
    ] = None,
    reason: Annotated[str | None, Option(metavar="TEXT", help="The reason for the label.")] = None,
    reviewer: Annotated[str | None, Option(metavar="NAME", help="Who gives the label.")] = None,
    sample: Annotated[
        Literal["queue", "random"] | None, Option(help="How these cases were chosen.")
    ] = None,
    override: Annotated[
        bool, Option("--override", help="Overturn a fail, or settle a dispute. Needs a reason.")
    ] = False,
    undo: Annotated[bool, Option("--undo", help="Take back the latest entry on --case.")] = False,
    json: Json = False,
) -> None:
    """Record people's labels. A label passes or fails a case that needs review."""
    said: dict[str, Any] = {
        "label": label,
        "question": question,
        "value": value,
        "outcome": outcome,
    }
    if undo:
        if case is None or labels or any(said.values()):
            raise RegradeError("--undo needs --case ID, and cannot be given with a label.")
        done = regrade.undo_label(run, case, reviewer=reviewer)
    else:
        about: dict[str, Any] = {"case": case, "reason": reason, "reviewer": reviewer}
        done = regrade.label(run, labels, sample=sample, override=override, **about, **said)
    if json:
        print_json(done.to_dict())
        return
    did = f"Recorded labels for {count(done.recorded, 'case')}."
    if undo and case:
        did = f"Took back the latest entry on {escape(case)}."
    step = "To see the verdicts after labels:", command("status", str(run))
    print_lines([did, *_remarks(done), f"Head hash: {done.head}", *step_lines([step])])


def _remarks(done: "Labelled") -> Iterator[str]:
    if done.still_stands:
        yield f"This still stands: {escape(done.still_stands)}. Use --undo again to go back."
    if done.unchanged:
        yield f"{count(done.unchanged, 'case')} had these labels already."
    if done.replaced:
        yield f"Replaced {count(done.replaced, 'earlier label')} that said the opposite."
    if done.blank_rows:
        yield f"Skipped {count(done.blank_rows, 'row')} with no label."
    if done.ignored_columns:
        yield (
            f"Columns that were not read: {escape(', '.join(done.ignored_columns))}. If one says"
            ' who gave the label or why, head it "reviewer" or "reason".'
        )
    if done.unread_times:
        yield (
            f"Counted as given now: {count(done.unread_times, 'row')} whose time is not a past"
            " time in ISO 8601, such as 2026-03-01T14:30Z."
        )
    if done.superseded:
        yield (
            f"Left as it was: {count(done.superseded, 'case')} whose reviewer has since changed or"
            " taken back what the file says. To replace one, label it with --case."
        )
    if done.disputed:
        yield (
            f"Reviewers disagree on {count(done.disputed, 'case')}. A disputed case does not pass"
            " until a label with --override and a reason settles it."
        )
    if done.out_of_date:
        yield (
            f"Not released: {count(done.out_of_date, 'case')} whose rows do not show all that"
            " blocks them now, repeat an earlier pass, were exported with the label pass, or are"
            " cases with their evidence. The label counts in calibration. To release one, read it"
            " with `regrade show`, and label it with --case, or in a new export."
        )
    if done.exported_rows:
        yield (
            f"Skipped: {count(done.exported_rows, 'row')} with the label that the export wrote."
            " To give that label yourself, label the case with --case."
        )
    if done.still_failed:
        yield (
            f"The grader's fail stands on {count(done.still_failed, 'case')} labelled pass. The"
            " label counts in calibration. To overturn the fail, add --override and a reason."
        )
