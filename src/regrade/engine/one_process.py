"""Making a run in this process: opening the judge and the log, and grading into it."""

from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import AsyncExitStack, closing, nullcontext
from dataclasses import asdict
from pathlib import Path
from typing import Any

from regrade.cases.inputs import CaseSource, Inputs
from regrade.cases.preflight import preflight
from regrade.core.case import Case
from regrade.engine.cut_results import GRADED_ON_CUT_EVIDENCE
from regrade.engine.earlier_ids import fields_not_in_ids
from regrade.engine.grading import Grading
from regrade.engine.options import Options
from regrade.engine.resuming import Resume
from regrade.engine.same_judge import (
    by_judge,
    check_same_judge,
    notes_on_other_functions,
    why_not_reused,
)
from regrade.engine.sample_options import SampleOptions
from regrade.engine.sampling import Sampler
from regrade.engine.settings import Settings
from regrade.engine.shards import Selection, check_same_shard
from regrade.engine.stored_answers import opened_for_reuse
from regrade.store.reader import LOG_NAME, AuditLog
from regrade.store.records import RunLink, Start, WholeInput
from regrade.store.run import Run, log_of, open_run
from regrade.store.states import StateKeeper
from regrade.store.writer import LogWriter
from regrade.suite.loading import SuiteSource, load_suite
from regrade.suite.schema import Suite


async def run_here(
    suite: SuiteSource,
    cases: CaseSource,
    folder: Path,
    options: Options,
    note: str | None = None,
    sample: SampleOptions | None = None,
    *,
    advise: bool = True,
) -> Run:
    """Grade a user's cases, once the suite is known to fit them."""
    loaded = load_suite(suite)
    settings = Settings.of(loaded.suite, options, folder)
    inputs = Inputs(cases, loaded, fields_not_in_ids(folder, settings.reuse))
    if sample:
        sample.check(loaded, inputs)

    async def grade_inputs(*, advise: bool = False) -> Run:
        checked = await preflight(inputs, loaded)
        if advise:
            checked.log_advice()
        sampling = sample.sampler(checked, loaded.suite, folder) if sample else nullcontext()
        async with sampling as sampler:
            return await grade(
                loaded.suite,
                sampler or checked,
                folder,
                settings,
                files=inputs.files,
                counting=None if sampler else inputs.tally(),
                not_in_ids=inputs.not_in_ids,
                note=note,
                closing_notes=checked.notes,
                suite_file=loaded.path and str(loaded.path.resolve()),
            )

    run = await grade_inputs(advise=advise)
    seal = log_of(run).totals.seal
    if seal and seal.stopped == GRADED_ON_CUT_EVIDENCE and not inputs.may_block:
        run.close()
        return await grade_inputs()  # These cases can be read again, so resume for the user.
    return run


async def grade(
    suite: Suite,
    cases: AsyncIterator[Case] | Sampler,
    folder: Path,
    settings: Settings,
    *,
    files: list[str],
    counting: Iterator[int] | None = None,
    any_model: bool = False,
    why_partial: str | None = None,
    note: str | None = None,
    labels_from: Sequence[AuditLog] = (),
    whole_input: WholeInput | None = None,
    closing_notes: Callable[[], list[str]] = list,
    **details: Any,
) -> Run:
    """Grade any stream of cases, or a random sample of some.

    `files` can give the cases again. `counting` counts them in steps, for the progress display.
    The runs in `labels_from` give their labels, and no answers. `whole_input` is for cases that are
    one shard already. `details` are further fields of the `Start` that is recorded.
    `why_partial` leaves the run unfinished, for cases that are not a whole input.
    `closing_notes` is called once every case has been read.
    """
    keep_states = settings.options.get("keep_states")
    keep_states = not files if keep_states is None else keep_states
    shard, selection = settings.shard, None
    if shard:
        selection, details["shard"] = Selection(shard, suite), str(shard)
    sampler = cases if isinstance(cases, Sampler) else None
    async with AsyncExitStack() as opened:
        reuse = opened.enter_context(opened_for_reuse(settings.reuse, folder))
        provider = settings.provider
        # A new run's folder is made only once its judge is open, so a missing key leaves none.
        earlier = opened.enter_context(LogWriter(folder)) if (folder / LOG_NAME).exists() else None
        judge = provider.open(settings.model, has_answered=bool(earlier and earlier.totals.model))
        opened.push_async_callback(judge.aclose)
        log = earlier or opened.enter_context(LogWriter(folder))
        deciding_seed = sampler.seed if sampler and sampler.decides_pass_rate else None
        before, resume = log.totals.start, Resume(log, deciding_seed, shard)
        check_same_shard(folder, before, details.get("shard"))
        check_same_judge(log, provider)
        reuse, other_judges = by_judge(reuse, provider)
        same_name = [run for run in (log, *reuse) if run.totals.model == settings.model]
        notes = [note, *notes_on_other_functions(same_name, provider)]
        start = Start(
            model=settings.model,
            provider=provider.name,
            prompt=provider.prompt(),
            # Never fewer than before: dropping a repeat could drop a case's worst verdict.
            repeats=max(settings.repeats, before.repeats if before else 1),
            advisory=settings.advisory,
            files=files,
            keep_states=keep_states,
            reuse=[
                RunLink(run=run.run.id, folder=str(run.path.parent))
                for run in (*reuse, *other_judges)
            ],
            base_url=getattr(judge, "base_url", None),
            sample_seed=sampler.seed if sampler else None,
            **asdict(settings.limits),
            **details,
        )
        log.begin(suite, start)
        for text in filter(
            None, [*notes, *(why_not_reused(run, provider) for run in other_judges)]
        ):
            log.add_note(text)
        keeper = opened.enter_context(closing(StateKeeper(folder))) if keep_states else None
        any_model = any_model or settings.advisory
        grading = Grading(
            log,
            judge,
            settings,
            reuse,
            keeper,
            resume,
            any_model=any_model,
            labels_from=[*other_judges, *labels_from],
        )
        if isinstance(cases, Sampler):
            cases = cases.cases(log, grading.all_recorded)
        cases = resume.watch(cases)
        if selection:
            cases = selection.cases(cases)
        stopped = await grading.grade(cases, counting) or why_partial
        log.chain.flush()  # If a write has failed, this raises the cause, which no seal can hold.
        if stopped is None:
            size = grading.cases_read
            if sampler:
                size = sampler.size
            elif selection:
                size = selection.input.cases
            stopped = resume.drop_absent_cases(size, has_every_case=size == grading.cases_read)
        for text in closing_notes() if stopped is None else ():
            log.add_note(text)
        whole_input = selection.input if selection else whole_input
        if stopped is None and sampler and (sample := sampler.record()):
            log.end_as_sample(sample, pace=grading.pace)
        else:
            log.end(stopped, pace=grading.pace, input=whole_input if stopped is None else None)
    return open_run(folder)
