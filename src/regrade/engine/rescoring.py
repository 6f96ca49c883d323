"""Another policy on stored answers. Nothing is sent."""

import shutil
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from regrade.audit.states import STATES_NAME
from regrade.audit.writer import LogWriter
from regrade.cases.preflight import names_any, no_such_question, open_keys
from regrade.core.errors import RegradeError
from regrade.core.question import Questions
from regrade.core.result import Absence, Gap, Measurement, Part, Result, Verdict
from regrade.decide.verdict import decide
from regrade.engine.answers import part_of
from regrade.engine.runs import Run, open_run
from regrade.engine.settings import Folder
from regrade.suite.loading import LoadedSuite, SuiteSource, load_suite
from regrade.suite.schema import Suite
from regrade.suite.table import KeyedError


class Change(NamedTuple):
    case: str
    repeat: int
    before: Verdict
    after: Verdict


@dataclass(frozen=True)
class Rescored:
    run: Run
    changes: list[Change]
    unanswered: dict[str, int]
    """The questions that the run has no answer for, with how many results lack each."""


_UNASKED = "the run has no answer to this question. `regrade run --reuse` asks only what is new"


def rescore(run: Folder, suite: SuiteSource, *, out: Folder, advisory: bool = False) -> Rescored:
    """Decide a run's cases again under another suite, into a new run."""
    base, loaded, folder = open_run(run), load_suite(suite), Path(out)
    check_rescorable(base, loaded)
    redecide = redecider(base.suite, loaded.suite, shadow=advisory)
    changes: list[Change] = []
    unanswered: Counter[str] = Counter()
    with LogWriter(folder) as log:
        start = base.log.start
        if log.tally.start and log.start.get("rescored", {}).get("head") != base.summary.head:
            raise RegradeError(f"{folder} holds another run. Choose a new --out.")
        log.begin(
            loaded.suite,
            start["model"],
            **{
                key: start[key] for key in ("repeats", "files", "keep_states", "price_usd_per_mtok")
            },
            advisory=advisory,
            suite_file=loaded.path and str(loaded.path.resolve()),
            rescored={"run": base.log.run_id, "head": base.summary.head},
        )
        if (base.folder / STATES_NAME).exists():
            shutil.copyfile(base.folder / STATES_NAME, folder / STATES_NAME)
        for old in base:
            new = redecide(old)
            log.adopt_result(new, base.log.run_id)
            if new.verdict is not old.verdict:
                changes.append(Change(old.case, old.repeat, old.verdict, new.verdict))
            if gaps := new.measurement.gaps:
                unanswered.update(name for name, gap in gaps.items() if gap.cause == _UNASKED)
        if base.model and loaded.suite.judge.model not in (None, start["model"], base.model):
            log.add_note(
                f"The suite names {loaded.suite.judge.model}, but these are answers of"
                f" {base.model}. `regrade replay` asks another model."
            )
        if unanswered:
            log.add_note(f"{base.folder} has no answer for: {', '.join(unanswered)}.")
        log.ending = {"finished": base.summary.finished, "stopped": base.summary.stopped}
    return Rescored(open_run(folder), changes, dict(unanswered))


def check_rescorable(run: Run, loaded: LoadedSuite) -> None:
    """Refuse a suite that would need the states, or that names a question no case has."""
    suite, old = loaded.suite, run.suite
    places = ("id", "label", "labels", "group", "tags")
    for table, same in {
        "state": [*suite.state.items()] == [*old.state.items()],
        "checks": suite.checks == old.checks,
        "fields": all(getattr(suite.fields, key) == getattr(old.fields, key) for key in places),
    }.items():
        if not same:
            raise RegradeError(
                f"{loaded.place}: [{table}] differs from the run's, and a run's log holds no cases"
                f" to apply it to. Use `regrade run --reuse {run.folder}`."
            )
    unmatched, known = open_keys(suite), set(suite.questions)
    for result in run if unmatched else ():
        own = own_questions(result.measurement.questions, old)
        known.update(own)
        if not (unmatched := {p: key for p, key in unmatched.items() if not names_any(key, own)}):
            break
    for place, key in unmatched.items():
        raise RegradeError(f"{loaded.place}: {place}: {no_such_question(key, known)}")


def redecider(old: Suite, new: Suite, *, shadow: bool = False) -> Callable[[Result], Result]:
    """A function from a result under `old` to the one that its answers give under `new`."""
    same_questions = old.questions.sha256 == new.questions.sha256

    def redecide(result: Result) -> Result:
        measurement = result.measurement
        if not same_questions and measurement.problem is None:
            measurement = _for_questions(measurement, old, new)
        try:
            rules = new.rules(measurement.questions)
        except KeyedError as error:
            measurement = measurement._replace(problem=f"{error.key}: {error}")
            rules = new.rules(new.questions)
        return result._replace(
            measurement=measurement,
            decision=decide(measurement, rules, shadow=shadow),
            truth=new.fields.meaning(measurement.facts.label),
        )

    return redecide


def own_questions(questions: Questions, suite: Suite) -> Questions:
    return questions.only(name for name in questions if name not in suite.questions)


def _for_questions(measurement: Measurement, old: Suite, new: Suite) -> Measurement:
    """A question keeps its answers under a new id, and loses them with a new text or evidence."""
    before = measurement.questions
    own = own_questions(before, old)
    if clash := own.keys() & new.questions.keys():
        problem = f"a case's own question cannot replace one of the suite's (rename {min(clash)})"
        return measurement._replace(problem=problem)
    questions = Questions(new.questions | own) if own else new.questions
    was = {q.routed_sha256: name for name, q in before.items()}
    sources = {n: was[q.routed_sha256] for n, q in questions.items() if q.routed_sha256 in was}

    gaps = {n: measurement.gaps[s] for n, s in sources.items() if s in measurement.gaps}
    if all(measurement.facts.checks.values()):
        gaps |= {n: Gap(Absence.LOST, _UNASKED) for n in questions if n not in sources}
    parts: list[Part] = []
    answered: Counter[str] = Counter()
    for name, reply, ids in measurement.parts:
        there = ids or {key: key for key in reply.answers}
        if taken := {n: there[s] for n, s in sources.items() if s in there}:
            parts.append(part_of(name, reply, taken))
            answered.update(taken.keys())
    for name, count in answered.items():
        if count > 1 and questions[name].combine is None:
            gaps[name] = Gap(Absence.LOST, "it was judged in parts, and now has no `combine`")
    return Measurement(questions, measurement.facts, parts, gaps)
