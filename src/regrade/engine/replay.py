"""`regrade.replay`: grade a stored run's cases again, and compare."""

from collections.abc import AsyncIterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Unpack

from anyio import to_thread

from regrade.analysis.comparison.compare import compare
from regrade.analysis.comparison.findings import Comparison
from regrade.analysis.comparison.regression import MARGIN, check_margin
from regrade.core.case import Case
from regrade.core.errors import RegradeError
from regrade.core.folder import Folder
from regrade.engine.early_stop import ReplaySampler
from regrade.engine.event_loop import run_blocking
from regrade.engine.one_process import grade
from regrade.engine.options import Options, documents_options
from regrade.engine.progress import with_notebook_bar
from regrade.engine.settings import Settings, new_run_folder
from regrade.judge.provider import FUNCTION
from regrade.judge.providers.function import identity_of, name_of
from regrade.store.evidence import Evidence
from regrade.store.reader import LOG_NAME
from regrade.store.records import RunLink, Start
from regrade.store.run import Run, log_of, open_run
from regrade.store.summary import uncounted_row

_UNFINISHED = "{} is unfinished. Resume it, and then this replay."


@documents_options
def replay(
    base: Folder,
    cases: Folder | Sequence[Folder] = (),
    *,
    out: Folder | None = None,
    margin: float = MARGIN,
    stop_early: bool = False,
    seed: int = 0,
    **options: Unpack[Options],
) -> Comparison:
    """Grade a run's cases again with its own suite, and compare the new run with it.

    Give `model`, `provider` or `judge` to try another judge. Labels follow their cases. The replay
    of a shard is the same shard, and the replay of an unfinished run is unfinished. It takes no
    `shard` of its own.

    Args:
        base: The folder of the run to replay.
        cases: The files that hold its cases, if they have moved.
        out: The new run's folder. Name it again to resume. By default, a new one under runs/.
        margin: The share of cases that may change.
        stop_early: Take the cases in a random order, and stop once they decide the comparison.
        seed: The seed of that order.
        **options

    Returns:
        The comparison, as `compare` gives it. `exit_status` is 4 if the replay was stopped, such as
        by the cost cap. With `advisory` it is 0, or 4 if the new run is incomplete.

    Raises:
        RegradeError: `base` holds no run, none of its cases is found, `out` holds another run, an
            option is wrong, or there is no key.

    Example:
        found = regrade.replay("runs/a", model="jev-1.16.0", out="runs/next", stop_early=True)
        print(found.conclusion, found.exit_status)
    """
    return run_blocking(
        lambda: replay_async(
            base, cases, out=out, margin=margin, stop_early=stop_early, seed=seed, **options
        )
    )


@documents_options
@with_notebook_bar
async def replay_async(
    base: Folder,
    cases: Folder | Sequence[Folder] = (),
    *,
    out: Folder | None = None,
    margin: float = MARGIN,
    stop_early: bool = False,
    seed: int = 0,
    **options: Unpack[Options],
) -> Comparison:
    """`replay`, on the caller's own event loop. Cancelling it leaves a replay that can be resumed.

    Args:
        base: The folder of the run to replay.
        cases: The files that hold its cases, if they have moved.
        out: The new run's folder. Name it again to resume. By default, a new one under runs/.
        margin: The share of cases that may change.
        stop_early: Take the cases in a random order, and stop once they decide the comparison.
        seed: The seed of that order.
        **options

    Returns:
        The comparison, as `replay` does.

    Raises:
        RegradeError: As `replay` does.
    """
    check_margin(margin)
    if options.get("shard"):
        raise RegradeError("A replay takes no shard, since it is compared whole. Leave it out.")
    folder = new_run_folder() if out is None else Path(out)
    with open_run(base) as old, Evidence(old, cases) as evidence:
        _check_cases_found(old, evidence)
        earlier, finished = _earlier_replay(folder, old)
        _choose_judge(old, earlier, options)
        sampler = None
        if stop_early and not finished:
            sampler = ReplaySampler(old, evidence, margin, seed)
        # Version 0.1.0 recorded the replay of a shard as a whole run, and that can be resumed.
        shard = (earlier or old.start).shard
        with await _grade(old, evidence, folder, sampler, shard, options) as new:
            summary = new.summary
        ended_as_planned = (
            summary.finished
            or (sampler is not None and sampler.decided)
            or (not old.finished and summary.cases == old.summary.cases)
        )
        too_many_lost = summary.unanswered > old.suite.policy.max_ungraded
        too_many_lost |= uncounted_row(log_of(old)) is not None
    compared = partial(compare, base, folder, margin=margin)
    found = await to_thread.run_sync(compared, abandon_on_cancel=True)  # It can take seconds.
    if not ended_as_planned:
        return replace(found, exit_status=4, stopped=summary.stopped)
    if options.get("advisory"):
        incomplete = too_many_lost or not found.pairs or not found.base.finished
        return replace(found, exit_status=4 if incomplete else 0)
    return found


def _check_cases_found(base: Run, evidence: Evidence) -> None:
    if next(iter(base), None) is None:
        raise RegradeError(f"{base.folder} has no results to replay. Resume it first.")
    if all(evidence.case_to_grade(result).problem for result in base):
        raise RegradeError(
            f"{base.folder}: none of its cases was found as it was graded. Name the files that"
            " hold them now, after the run. A run made with --keep-states needs none."
        )


def _earlier_replay(folder: Path, base: Run) -> tuple[Start | None, bool]:
    """How the replay in this folder last began, and whether it finished. Refuses any other run."""
    if not (folder / LOG_NAME).is_file():
        return None, False
    with open_run(folder) as run:
        start = log_of(run).totals.start
        if start and (start.replayed is None or start.replayed.run != base.id):
            raise RegradeError(f"{folder} holds no replay of {base.folder}. Choose a new --out.")
        return start, run.finished


async def _grade(
    base: Run,
    evidence: Evidence,
    folder: Path,
    sampler: ReplaySampler | None,
    shard: str | None,
    options: Options,
) -> Run:
    start, log = base.start, log_of(base)
    if options.get("keep_states") is None:
        options["keep_states"] = start.keep_states
    # If a flag named the base's model, the suite's `answers_as` is about that one and no other.
    judge = base.suite.judge
    asked = judge.model_copy(update={"model": start.model})
    is_unnamed = judge.answers_as and not judge.model
    as_run = base.suite.edited(judge=asked.model_dump()) if is_unnamed else base.suite
    return await grade(
        base.suite,
        sampler or _cases(base, evidence),
        folder,
        Settings.of(as_run, options, folder),
        files=evidence.files,
        counting=iter([log.index.count_cases()]),
        any_model=True,
        why_partial=None if base.finished else _UNFINISHED.format(base.folder),
        labels_from=[log],
        not_in_ids=log.not_in_ids,
        whole_input=log.totals.seal.input if log.totals.seal else None,
        shard=shard,
        suite_file=start.suite_file,
        replayed=RunLink(run=base.id, head=base.head),
    )


def _choose_judge(base: Run, earlier: Start | None, options: Options) -> None:
    """Ask the base's provider and model, unless the options or a replay that is resumed differ."""
    if (function := options.get("judge")) is not None:
        # The suite's model names the base's judge, and so cannot name a different one.
        is_same = (base.provider, base.start.prompt) == (FUNCTION, identity_of(function))
        name = base.start.model if is_same else name_of(function)
        options["model"] = options.get("model") or name
        return
    began_with = earlier.provider if earlier else None
    provider = options["provider"] = options.get("provider") or began_with or base.provider
    if provider == FUNCTION:
        raise RegradeError(
            "This run was graded by a Python function. Pass a function to regrade.replay as"
            " `judge`, or give --provider and --model."
        )
    if provider == base.provider:
        options["model"] = options.get("model") or base.start.model
    elif base.provider == FUNCTION and not options.get("model"):
        # The suite's model may be the function's name.
        raise RegradeError(f"{base.folder} was graded by a Python function. Give --model too.")


async def _cases(base: Run, evidence: Evidence) -> AsyncIterator[Case]:
    for result in base:
        if result.repeat == 0:
            yield evidence.case_to_grade(result)
