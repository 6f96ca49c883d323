"""Keeping the answers of different providers and prompts apart. A model's name cannot do that."""

from collections.abc import Sequence

from regrade.core.errors import RegradeError
from regrade.judge.endpoint import has_left_this_machine
from regrade.judge.provider import FUNCTION, Provider
from regrade.judge.versions import is_jev, is_same_model
from regrade.store.reader import AuditLog
from regrade.store.run import Run
from regrade.suite.loading import LoadedSuite
from regrade.suite.schema import Suite


def by_judge(runs: Sequence[AuditLog], provider: Provider) -> tuple[list[AuditLog], list[AuditLog]]:
    """Return the runs that were asked as this provider asks, and the others."""
    same = [run for run in runs if _is_same_judge(run, provider)]
    return same, [run for run in runs if run not in same]


def why_not_reused(run: AuditLog, provider: Provider) -> str:
    return f"No answer is reused from {run.path.parent}: it {_difference(run, provider)}."


def check_same_judge(log: AuditLog, provider: Provider) -> None:
    """Refuse to resume a run that holds the answers of another provider, prompt or function."""
    if log.totals.model and not _is_same_judge(log, provider):
        raise RegradeError(
            f"{log.path.parent} {_difference(log, provider)}, so it cannot be resumed."
            " Choose a new --out."
        )


def notes_on_other_functions(runs: Sequence[AuditLog], provider: Provider) -> list[str]:
    """Say which of these runs' answers may be taken only because two functions have one name."""
    return [
        f"{run.path.parent} {_difference(run, provider)}. Under one name they count as one judge,"
        " so give each its own if they answer differently."
        for run in runs
        if run.totals.model and run.start.prompt != provider.prompt()
    ]


def check_calibration(suite: Suite, provider: str, model: str) -> None:
    """Refuse a judge that would get another provider's thresholds by having its model's name."""
    table, calibrated_for = suite.judge, suite.policy.calibrated_for
    if provider == table.provider or calibrated_for is None:
        return
    # A suite that names no provider may have been written for a function.
    may_be_its_own = provider == FUNCTION and table.provider == "typesafe"
    is_the_suites = is_jev(model) or (model == table.model and not may_be_its_own)
    if is_the_suites and is_same_model(model, calibrated_for):
        other, fix = f'"{provider}"', "Take calibrated_for out, or set judge.provider"
        if provider == FUNCTION:
            other = "a function"
            fix = 'Give the function a name of its own, such as model="my-judge-1.0"'
        raise RegradeError(
            f"policy.calibrated_for: the thresholds were calibrated for {calibrated_for}, a model"
            f' of the provider "{table.provider}", and not for {other}. {fix}, and calibrate it.'
        )


def check_whose_answers(run: Run, loaded: LoadedSuite) -> list[str]:
    """Refuse to rescore under a suite that changes to a judge which did not give the answers.

    Returns notes on the differences that are allowed. One is a run that was itself made with
    another model than its suite's, as a replay is.
    """
    old, new, notes = run.suite.judge, loaded.suite.judge, []
    named, difference = new.answers_as or new.model, None
    # The run's own name was accepted, unless that was only through its `answers_as`.
    accepted = old.answers_as or run.start.model
    if run.model and named not in (None, accepted) and not is_same_model(named, run.model):
        says = f"names {named}, but these are answers of {run.model}."
        notes.append(f"The suite {says} `regrade replay` asks another model.")
        if named != (old.answers_as or old.model):
            difference = says
    if run.model and new.provider not in (old.provider, run.provider):
        difference = f'names the provider "{new.provider}", but "{run.provider}" gave the answers.'
    if run.provider == "openai-chat" and new.min_label_mass > old.min_label_mass:
        difference = "raises min_label_mass, so some of these answers may be none under it."
    if difference:
        raise RegradeError(
            f"{loaded.place}: [judge] {difference} To try its policy on them, leave [judge] as it"
            " was. To ask the new judge, use `regrade run` or `regrade replay`."
        )
    check_calibration(loaded.suite, run.provider, run.model or run.start.model)
    asking = {"provider", "long_context", "min_label_mass"}
    if new.model_dump(include=asking) != old.model_dump(include=asking):
        notes.append(
            f"[judge] has changed, but these are the answers that {run.provider} gave before."
            " `regrade run` asks again."
        )
    return notes


def _is_same_judge(run: AuditLog, provider: Provider) -> bool:
    if has_left_this_machine(run.start.base_url, provider.base_url()):
        return False  # A fake answers under the real model's name.
    # A name that the user gave a function identifies it. Jev's is only left over from the suite.
    is_named = provider.name == FUNCTION and not is_jev(run.start.model)
    return run.provider == provider.name and (is_named or run.start.prompt == provider.prompt())


def _difference(run: AuditLog, provider: Provider) -> str:
    if run.provider != provider.name:
        return f'was graded by the provider "{run.provider}", and this run uses "{provider.name}"'
    if has_left_this_machine(run.start.base_url, provider.base_url()):
        return "was graded by a server on loopback, such as the fake, and this run uses another"
    theirs, ours = (prompt or "the usual one" for prompt in (run.start.prompt, provider.prompt()))
    what = "function" if provider.name == FUNCTION else "prompt"
    return f"was graded with another {what} ({theirs}) than this run's ({ours})"
