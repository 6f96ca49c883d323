"""Applying another policy to stored answers. Nothing is sent."""

import shutil
from collections import Counter
from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from regrade.core.cause import CauseCode
from regrade.core.errors import RegradeError
from regrade.core.folder import Folder
from regrade.core.result import Result
from regrade.core.verdict import Verdict
from regrade.decide.redecide import redecider
from regrade.engine.cut_results import without_cut_results
from regrade.engine.same_judge import check_whose_answers
from regrade.store.blocks import map_blocks
from regrade.store.copies import ResultCopies
from regrade.store.failed_evidence import FailedEvidence
from regrade.store.records import RunLink, Start
from regrade.store.replaced_results import resume_needs_history
from regrade.store.rescorable import check_rescorable
from regrade.store.run import Run, log_of, open_run
from regrade.store.states import STATES_NAME
from regrade.store.writer import LogWriter
from regrade.suite.loading import LoadedSuite, SuiteSource, load_suite
from regrade.suite.schema import Suite


class VerdictChange(NamedTuple):
    """A case and repeat whose verdict differs under the new suite."""

    case: str
    repeat: int
    before: Verdict
    after: Verdict


@dataclass(frozen=True)
class Rescored:
    """What `rescore` made."""

    run: Run
    """The new run."""
    changes: list[VerdictChange]
    unanswered: dict[str, int]
    """The questions that have no stored answer, with the number of results that lack each."""


def rescore(run: Folder, suite: SuiteSource, *, out: Folder, advisory: bool = False) -> Rescored:
    """Decide a run's cases again under another suite, from the stored answers.

    It sends nothing. A renamed question keeps its answers. A new or reworded one has none, so its
    cases are ungraded: use `run` with `reuse` for that.

    Args:
        run: The folder of the run that holds the answers.
        suite: The path of the new suite, or its content as a dict.
        out: The folder for the new run, which gets copies of the answers and labels.
        advisory: Exit 0 whatever the verdicts are. Missing answers still give exit 4.

    Returns:
        The new run, the verdicts that changed, and the questions that have no answers.

    Raises:
        RegradeError: The suite is wrong, changes [state], [checks] or [fields], or changes to a
            model or provider that did not give the answers. Or `out` holds another run.

    Example:
        print(regrade.rescore("runs/a", "suite.toml", out="runs/rescored").changes)
    """
    loaded, folder = load_suite(suite), Path(out)
    with open_run(run) as base:
        notes = check_rescorable(base, loaded) + check_whose_answers(base, loaded)
        with LogWriter(folder) as log:
            changes, unanswered = _rescore(base, loaded, log, notes, advisory=advisory)
    return Rescored(open_run(folder), changes, unanswered)


def _rescore(
    base: Run, loaded: LoadedSuite, log: LogWriter, notes: list[str], *, advisory: bool
) -> tuple[list[VerdictChange], dict[str, int]]:
    folder, link, source = log.path.parent, RunLink(run=base.id, head=base.head), log_of(base)
    if log.totals.start and log.start.rescored != link:
        raise RegradeError(f"{folder} holds another run. Choose a new --out.")
    start = Start(
        model=base.start.model,
        provider=base.provider,
        prompt=base.start.prompt,
        base_url=base.start.base_url,
        repeats=base.start.repeats,
        files=base.start.files,
        keep_states=base.start.keep_states,
        price_usd_per_mtok=base.start.price_usd_per_mtok,
        shard=base.start.shard,
        advisory=advisory,
        suite_file=str(loaded.path.resolve()) if loaded.path else None,
        rescored=link,
        not_in_ids=log_of(base).not_in_ids,
        sample_seed=base.start.sample_seed,
        lacks_history=resume_needs_history(source),
    )
    log.begin(loaded.suite, start)
    log.add_input_size(max(source.totals.expected_cases, source.index.count_cases()))
    if (base.folder / STATES_NAME).exists():
        shutil.copyfile(base.folder / STATES_NAME, folder / STATES_NAME)
    log.copy_too_long(source)
    FailedEvidence([source], loaded.suite.fields.pass_at).copy_to(log)

    changes: list[VerdictChange] = []
    unanswered: Counter[str] = Counter()
    with closing(map_blocks(base, _Rescorer(loaded.suite, advisory=advisory))) as blocks:
        for block in blocks:
            for copy in block.results:
                new, before = copy.record, copy.old_verdict
                questions = block.questions.get(new.questions, loaded.suite.questions)
                log.add_copy(copy, questions, source)
                if new.verdict is not before:
                    changes.append(VerdictChange(new.case, new.repeat, before, new.verdict))
                if gaps := new.unanswered:
                    unanswered.update(n for n in gaps if gaps[n].code is CauseCode.NEVER_ASKED)

    for note in notes:
        log.add_note(note)
    if unanswered:
        log.add_note(f"{base.folder} has no answer for: {', '.join(unanswered)}.")
    seal = source.totals.seal
    if seal and seal.finished:
        log.end(None, input=seal.input)
    elif seal and seal.sample:
        log.end_as_sample(seal.sample)
    else:
        log.end(base.stopped)
    return changes, dict(unanswered)


class _Rescorer:
    """Decides a block of results again, in whichever process it is called."""

    def __init__(self, suite: Suite, *, advisory: bool) -> None:
        self._definition, self._advisory = suite.definition, advisory  # A Suite cannot be pickled.

    def __call__(self, base: Run, results: Iterable[Result]) -> ResultCopies:
        redecide = redecider(base.suite, self._suite, any_model=self._advisory)
        block, questions = ResultCopies(), self._suite.questions
        # One step for all results in a row is faster, as its code stays in the CPU's caches.
        olds = list(without_cut_results(log_of(base), results))
        for old, new in zip(olds, list(map(redecide, olds)), strict=True):
            block.add(new, old.verdict, questions)
        return block

    @cached_property
    def _suite(self) -> Suite:
        return Suite.model_validate(self._definition)
