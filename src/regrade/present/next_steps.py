"""What to run next. Each command whose output is for a person ends with this."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TYPE_CHECKING

from regrade.core.verdict import Verdict
from regrade.present.text import command, escape

if TYPE_CHECKING:  # These are slow to load, and `regrade --help` loads this module.
    from regrade.core.result import Result
    from regrade.store.run import Run

NextStep = tuple[str, str]
"""What a command is for, and the command."""


def step_lines(steps: Iterable[NextStep]) -> Iterator[str]:
    """Yield the steps for a terminal. Each command has its own line, so it is easy to copy."""
    for purpose, line in steps:
        yield f"\n{escape(purpose)}\n  {escape(line)}"


def after_summary(run: "Run", resume: str | None = None) -> Iterator[NextStep]:
    """Yield the steps for a run's exit status. `resume` is the command to finish it, if known."""
    summary, folder = run.summary, str(run.folder)
    review = command("review", folder)
    if summary.sample:
        if summary.worst:
            yield "To see the worst case in full:", _show(folder, summary.worst[0].case)
        purpose = "To grade the rest"
        if summary.sample.conclusion and summary.exit_status == 4:
            purpose = f"Fix the errors above, and take the sample again. Or {purpose.lower()}"
        if not (resume or run.start.rescored):
            purpose += " (leave out --sample and --stop-early)"
        yield grade_again(purpose, run, resume)
    elif not summary.finished and run.start.rescored:
        rescore = command("rescore", "BASE", "SUITE", "--out", folder)
        yield "If the rescore was stopped, finish it at no cost:", rescore
        yield grade_again("If its base was unfinished, grade the rest", run, resume)
    elif not summary.finished:
        yield grade_again("To resume the run", run, resume)
    elif summary.exit_status == 4:
        purpose = "To grade the cases that lack an answer"
        if any(error.bad_input for error in summary.errors):
            purpose = "First correct the rows that could not be read. Then, to grade what is left"
        yield grade_again(purpose, run, resume)
        yield "Or to decide them yourself:", review
    elif summary.exit_status == 3 and summary.calibrated_for:
        yield "To fit thresholds to the new model:", command("calibrate", folder, "--fit")
    elif summary.exit_status == 3:
        yield "To review them, and pass or fail each one:", review
    elif summary.exit_status == 1 and summary.worst:
        yield "To see the worst case in full:", _show(folder, summary.worst[0].case)
    elif summary.exit_status == 1:
        yield "To decide the ungraded cases yourself:", review
    elif summary.advisory and not summary.shard:
        if all(result.label is not None for result in islice(run, 20)):
            yield "To measure the grader against the labels:", command("calibrate", folder)
        else:
            yield "To measure the grader, label a random sample:", f"{review} --sample 100 --blind"
    elif not summary.shard:
        yield "To see every case on one page:", command("report", folder)
    if summary.shard:
        merge = command("merge", folder, "OTHER_SHARDS", "--out", "NEW")
        yield "To get the verdict on the whole run, once every shard is finished:", merge


def grade_again(purpose: str, run: "Run", resume: str | None = None) -> NextStep:
    """Return the step that asks the judge for what a run still lacks."""
    folder = str(run.folder)
    if resume:
        return f"{purpose}:", resume
    if run.start.rescored:
        return f"{purpose}:", command("run", "SUITE", "CASES", "--reuse", folder, "--out", "NEW")
    # A command that is ready to paste could leave out a flag that matters, such as --base-url.
    first = ("replay", "BASE") if run.start.replayed else ("run", "SUITE", "CASES")
    return f"{purpose}, with the flags that it had before:", command(*first, "--out", folder)


def after_case(folder: str, worst: "Result") -> NextStep:
    """Return the step that changes a case's verdict, given its worst repeat."""
    label = ("label", folder, f"--case={worst.case}", "--label")
    if worst.settled is Verdict.PASS:
        return "If it should not pass, record that:", command(*label, "fail", "--reason", "WHY")
    override = ["--override"] if worst.verdict is Verdict.FAIL or worst.review.disputed else []
    release = command(*label, "pass", *override, "--reason", "WHY")
    return "If you have checked it and it should pass, record that:", release


def after_fit(folder: str, written: str) -> NextStep:
    """Return the step that applies a fitted policy to the run that it was fitted on."""
    rescore = command("rescore", folder, written, "--out", "NEW")
    return "To see the verdicts under the new policy, at no cost:", rescore


def _show(folder: str, case: str) -> str:
    end_of_flags = ["--"] if case.startswith("-") else []
    return command("show", folder, *end_of_flags, case)
