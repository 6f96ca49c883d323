"""The labelled cases of many runs, as one cases file to calibrate on."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from msgspec.structs import replace

from regrade.core.canonical import digest, to_bytes
from regrade.core.case import Case
from regrade.core.changed_files import changed_files
from regrade.core.errors import RegradeError
from regrade.core.label import DRAWN_TAG, OUTCOME_TAG, SAMPLE_TAG, Label, LabelEvent, Review
from regrade.core.reasons import describe
from regrade.core.result import Result
from regrade.core.trials import trial_of
from regrade.decide.question_labels import question_labels_of
from regrade.decide.releases import own_questions
from regrade.decide.reviews import review_of
from regrade.store.evidence import Evidence
from regrade.store.run import Run, label_events_of
from regrade.suite.expressions import expression
from regrade.suite.schema import Suite

_PLAIN_PATH = re.compile(r'(\w+|"[^".\\]+")(\.(\w+|"[^".\\]+"))*')

_Identity = tuple[str, str]
"""The hashes of a case's state and of its own questions."""


class EvidenceMissingError(RegradeError):
    """The cases that could be found were written, and others were not."""

    exit_status = 4


class _Occurrence(NamedTuple):
    """A labelled case in one run. Of those with one identity, the greatest is written."""

    last_labelled: int
    run_number: int
    case: str
    has_question_labels: bool
    pass_at: float | None


class _Chosen(NamedTuple):
    """A case to write, with what was said of it in all of the runs."""

    run_number: int
    case: str
    review: Review
    truth: Label | None


def labelled_cases(runs: Iterable[Run]) -> Iterator[bytes]:
    """Yield one line for each distinct labelled case. It loops over `runs` twice."""
    chosen = _choose(runs)
    if not chosen:
        raise RegradeError(
            "No case here has a label that reviewers agree on. Add labels with `regrade review RUN`"
            " or `regrade label RUN`."
        )
    uses, lost = Counter(each.case for each in chosen), list[str]()
    by_run = defaultdict(list)
    for each in chosen:
        by_run[each.run_number].append(each)
    for number, run in enumerate(runs):
        if number not in by_run:
            continue
        suite = run.suite
        in_state = {n for field in suite.state.values() for n in expression(field.source).names}
        with Evidence(run) as evidence:
            for each in by_run[number]:
                result = replace(run.results(each.case)[0], review=each.review, truth=each.truth)
                case = evidence.case(result)
                if case.problem is None:
                    row = _row_as_graded(case, suite, in_state)
                    row = _with_notes(row, result, suite, id_is_shared=uses[case.id] > 1)
                    yield to_bytes(row) + b"\n"
                else:
                    lost.append(f'{run.folder}: case "{case.id}": {describe(case.problem)}')
    if lost:
        raise EvidenceMissingError(
            f"{lost[0]}.\n{len(lost):,} of {len(chosen):,} labelled cases are left out for such"
            " reasons. Put their files back as they were, or grade with --keep-states."
        )


def _choose(runs: Iterable[Run]) -> list[_Chosen]:
    """Combine each case's labels from all runs, so that an undo or a dispute in any run counts."""
    latest: dict[_Identity, _Occurrence] = {}
    events: dict[_Identity, list[LabelEvent]] = {}
    truths: dict[_Identity, Label] = {}
    for number, run in enumerate(runs):
        for result in run:
            labelled = result.review.events or result.truth or result.facts.labels
            if not labelled or result.state_sha256 is None:
                continue
            key, last_labelled = _identity(result, run.suite), 0
            if result.review.events:
                found, known = label_events_of(run, result), events.setdefault(key, [])
                known += [event for event in found if event not in known]
                last_labelled = max(event.order for event in found)
            if result.truth:
                truths[key] = result.truth
            on_questions, pass_at = bool(result.facts.labels), run.suite.fields.pass_at
            here = _Occurrence(last_labelled, number, result.case, on_questions, pass_at)
            latest[key] = max(here, latest.get(key, here))

    chosen, no_review = [], Review()
    for key, occurrence in latest.items():
        review = review_of(events[key], occurrence.pass_at) if key in events else no_review
        truth = None if review.disputed else truths.get(key)
        on_questions = bool(review.labels) or occurrence.has_question_labels
        if review.label or truth or on_questions or review.outcome:
            chosen.append(_Chosen(occurrence.run_number, occurrence.case, review, truth))
    return chosen


def _identity(result: Result, suite: Suite) -> _Identity:
    return str(result.state_sha256), own_questions(result.measurement.questions, suite).sha256


def _row_as_graded(case: Case, suite: Suite, in_state: set[str]) -> dict[str, Any]:
    """Return the user's row, with the stored facts that decide its verdict.

    The row may have been edited since it was graded. Only the keys `in_state` are known to be
    unchanged, and they are left alone so that the same suite finds the same state.
    """
    facts = case.facts
    own = own_questions(case.questions, suite)
    stored: dict[str, Any] = {
        "questions": {name: question.definition for name, question in own.items()},
        "checks": facts.checks,
        "check_details": facts.check_details,
    }
    if facts.paths and facts.paths != changed_files(case.state, None).paths:
        stored["paths"] = facts.paths
    stored = {key: value for key, value in stored.items() if key not in in_state}
    return {key: value for key, value in (case.row | stored).items() if value or key not in stored}


def _with_notes(
    row: dict[str, Any], result: Result, suite: Suite, *, id_is_shared: bool
) -> dict[str, Any]:
    """Return the row with its id, labels, group and tags where the suite looks for them."""
    facts, review = result.facts, result.review
    key, name, group = "id", result.case, facts.group
    if suite.fields.trial:  # The row keeps its task's id.
        key, name = "trial", trial_of(result.case)
    old_name = name
    if id_is_shared:  # Two pushes of one pull request are two cases, and far from independent.
        name, group = f"{name}@{digest(_identity(result, suite))[:8]}", group or name
    tags = {SAMPLE_TAG: review.sample, OUTCOME_TAG: review.outcome}
    if review.draws and review.draws[-1][1] != review.truth:
        tags[DRAWN_TAG] = review.draws[-1][1]
    in_file: Label | float | None = suite.fields.meaning(facts.label)
    if (rating := suite.fields.rating(facts.label)) is not None:
        in_file = rating
    before_and_after = {
        key: (old_name, name),
        "label": (in_file, _label_or_rating(result, suite)),
        "labels": (facts.labels, question_labels_of(result)),
        "group": (facts.group, group),
        "tags": (facts.tags, facts.tags | {tag: word for tag, word in tags.items() if word}),
    }
    for field, (before, after) in before_and_after.items():
        place = getattr(suite.fields, field)
        if (before or after or after == 0) and _PLAIN_PATH.fullmatch(place):
            row = _with(row, place.replace('"', "").split("."), after)
        elif after != before:
            raise RegradeError(
                f"fields.{field}: {place} is computed, so a cases file cannot be given a new value"
                " for it. Name a plain field there."
            )
    return row


def _label_or_rating(result: Result, suite: Suite) -> Label | float | None:
    """Return the case's rating if that is what gives its label, and otherwise the label."""
    review, fields = result.review, suite.fields
    rating = review.rating if review.label else fields.rating(result.facts.label)
    if rating is None or fields.pass_at is None or fields.meaning(rating) != result.label:
        return result.label
    return rating


def _with(row: Any, path: list[str], value: Any) -> dict[str, Any]:
    table = row if isinstance(row, dict) else {}
    return table | {path[0]: _with(table.get(path[0]), path[1:], value) if path[1:] else value}
