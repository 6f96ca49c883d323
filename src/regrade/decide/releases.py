"""What a pass label releases: the causes that blocked the case when it was given, and no other.

A label keeps each cause as a short key. The key names a question by the hash of its wording and
evidence, so a renamed question is the same cause and a reworded one is a new cause.
"""

import re
from collections.abc import Container, Iterable
from hashlib import sha256
from typing import NamedTuple

from msgspec.structs import replace

from regrade.core.case import Facts
from regrade.core.cause import UNREADABLE, VERDICTS, Absence, Cause, CauseCode
from regrade.core.label import Label, LabelEvent, Review
from regrade.core.question import Questions
from regrade.core.result import Decision, Measurement, Result
from regrade.core.verdict import Verdict
from regrade.decide.thresholds import misses
from regrade.suite.rules import Scale
from regrade.suite.schema import Suite
from regrade.suite.table import KeyedError

_MILDER = {
    CauseCode.GATE_FAILED: CauseCode.GATE_LOW,
    CauseCode.COMPOSITE_FAILED: CauseCode.COMPOSITE_LOW,
}
"""Whoever releases a value under a fail threshold also releases it under the pass threshold."""
_HIDING = UNREADABLE | {CauseCode.CHECK_FAILED, CauseCode.UNKNOWN_PATHS}
"""The causes that keep part of the suite from being applied, as an absent answer does."""
_ABOUT_A_VALUE = {*_MILDER, CauseCode.GATE_LOW, CauseCode.WEIGHTED_LOW, CauseCode.VETO}
_HASH_LENGTH = 16
_KEY_OF_A_QUESTION = re.compile(rf"\w+ ([0-9a-f]{{{_HASH_LENGTH}}})")
_ANY_FAILURE = "*"
_RELEASES_NOTHING = "none"


class _Use(NamedTuple):
    """The kinds of rule that a policy has for a question, and how its answer becomes a value."""

    rules: frozenset[str]
    scale: Scale | None


_UNUSED = _Use(frozenset(), None)


def settle(measurement: Measurement, decision: Decision, review: Review) -> Verdict:
    """The verdict after labels."""
    verdict = decision.verdict
    if review.disputed:
        return verdict if verdict is Verdict.FAIL else Verdict.REVIEW
    if review.label == "fail":
        return Verdict.FAIL
    if review.label is None or (verdict is Verdict.FAIL and not review.override):
        return verdict
    for cause in _blocking(measurement, decision):
        key = _key(cause, measurement.questions)
        needed = [f"{key} {failure}" for failure in _failures_within(cause, measurement.facts)]
        if f"{key} {_ANY_FAILURE}" not in review.covers and not review.covers >= {key, *needed}:
            return verdict
    return Verdict.PASS


def covered_by_a_pass(repeats: Iterable[Result], *, override: bool) -> tuple[str, ...]:
    """The keys of the causes that a pass on these results releases."""
    keys: set[str] = set()
    for result in repeats:
        causes = _blocking(result.measurement, result.decision)
        if result.verdict is Verdict.FAIL and not override:
            causes = [cause for cause in causes if VERDICTS[cause.code] is not Verdict.FAIL]
        elif not override:  # A row that cannot be graded may have failed a check too.
            causes = [cause for cause in causes if cause.code is not CauseCode.CHECK_FAILED]
        causes += [Cause(_MILDER[c.code], c.question) for c in causes if c.code in _MILDER]
        causes += _other_low_values(causes, result.values)
        keys.update(_keys(causes, result))
    return tuple(sorted(keys))


def without_files(event: LabelEvent, paths: Iterable[str]) -> LabelEvent:
    """The same label, except that it does not release these files for being unread."""
    keys = {_key(Cause(CauseCode.UNREAD_FILE, subject=path), Questions()) for path in paths}
    return replace(event, covers=tuple(key for key in event.covers if key not in keys))


def own_questions(questions: Questions, suite: Suite) -> Questions:
    """The questions that a case brought itself."""
    return questions.only(name for name in questions if name not in suite.questions)


def under_another_suite(
    event: LabelEvent, questions: Questions, old: Suite, new: Suite
) -> LabelEvent:
    """The same label, without the releases that mean something else under the new suite.

    `questions` are those that its case had under the old one. A check that was rewritten is another
    check, and a value that had no weight was no cause. Where a row could not be graded, lacked
    evidence or had unknown paths, the release does not extend to what the new suite would look for.
    """
    if old.sha256 == new.sha256 or not event.covers:
        return event
    own = own_questions(questions, old)
    questions = Questions(own | old.questions)
    before, after = _uses(old, questions), _uses(new, Questions(own | new.questions))
    checks = old.checks.keys() | new.checks.keys()
    rewritten = [name for name in checks if old.checks.get(name) != new.checks.get(name)]
    ended = {_key(Cause(CauseCode.CHECK_FAILED, subject=name), Questions()) for name in rewritten}
    ended |= {f"{key} {_ANY_FAILURE}" for key in ended}
    for name, question in questions.items():
        had, has = (uses.get(question.routed_sha256, _UNUSED) for uses in (before, after))
        codes = set() if "weight" in had.rules else {CauseCode.WEIGHTED_LOW}
        if has.rules - had.rules:  # Nobody saw the answer that now decides.
            codes |= {CauseCode.CHECK_FAILED, CauseCode.NO_ANSWER, CauseCode.EMPTY_FIELD}
        if has.scale != had.scale:  # The same answer now has another value.
            codes |= _ABOUT_A_VALUE
        ended |= {_key(Cause(code, name), questions) for code in codes}
    if old.policy != new.policy:
        # The case may have had other questions when it was labelled, whose rules are unknown.
        known = {question[:_HASH_LENGTH] for question in before}
        named = filter(None, map(_KEY_OF_A_QUESTION.fullmatch, event.covers))
        ended |= {key[0] for key in named if key[1] not in known}
    if not {*new.policy.sensitive_paths} <= {*old.policy.sensitive_paths}:
        ended.add(CauseCode.UNKNOWN_PATHS)
    if not _demands(new, after) <= _demands(old, before):
        ended.update(key for key in event.covers if key.partition(" ")[0] in UNREADABLE)
    if not {*new.required_fields} <= {*old.required_fields}:
        ended.update(key for key in event.covers if key.partition(" ")[0] == Absence.NO_EVIDENCE)
    return replace(event, covers=tuple(key for key in event.covers if key not in ended))


def _uses(suite: Suite, questions: Questions) -> dict[str, _Use]:
    """What the policy does with each question, by the question's hash."""
    try:
        rules = suite.rules(questions)
    except KeyedError:  # The case's own questions do not fit, so it is ungraded.
        questions, rules = suite.questions, suite.rules(suite.questions)
    kinds: dict[str, Container[str]] = {
        "gate": rules.gates,
        "veto": rules.vetoes,
        "weight": rules.weights,
    }
    return {
        question.routed_sha256: _Use(
            frozenset(kind for kind, ruled in kinds.items() if name in ruled),
            rules.scales.get(name),
        )
        for name, question in questions.items()
    }


def _demands(suite: Suite, uses: dict[str, _Use]) -> set[str]:
    """What the suite examines in a case: its questions, which of them decide, checks and paths."""
    deciding = (f"{question} decides" for question, use in uses.items() if use.rules)
    return {*uses, *deciding, *suite.checks.values(), *suite.policy.sensitive_paths}


def causes_id(result: Result, suite: Suite, shown_label: Label | None = None) -> str:
    """A short name for what blocks a result. A pass in an exported row releases only that.

    `shown_label` is the label that the row is exported with. The name ends with it, which tells
    that label from one that a person enters later.
    """
    ending = f"-{shown_label}" if shown_label else ""
    if not result.causes:
        return _RELEASES_NOTHING + ending
    keys = sorted(_keys(_blocking(result.measurement, result.decision), result))
    if any(cause.absence or cause.code in _HIDING for cause in result.causes):
        uses = _uses(suite, result.measurement.questions)
        keys += sorted(_demands(suite, uses)) + sorted(suite.required_fields)
        keys += [" ".join(sorted(uses[question].rules)) for question in sorted(uses)]
    # The letter keeps a spreadsheet from reading it as a number.
    return "c" + sha256("\n".join(keys).encode()).hexdigest()[:15] + ending


def _other_low_values(causes: list[Cause], values: dict[str, float]) -> list[Cause]:
    """A low composite names only its lowest few values. Its release covers all that were low."""
    pass_at = next((c.threshold for c in causes if c.code is CauseCode.WEIGHTED_LOW), None)
    if pass_at is None:
        return []
    return [Cause(CauseCode.WEIGHTED_LOW, name) for name in values if misses(values[name], pass_at)]


def _keys(causes: list[Cause], result: Result) -> set[str]:
    keys, questions = set(), result.measurement.questions
    for cause in causes:
        keys.add(key := _key(cause, questions))
        if cause.code is CauseCode.CHECK_FAILED:
            failures = _failures_within(cause, result.facts)
            if failures and result.recorded_reasons is not None:  # Format 1 kept no such details.
                failures = [_ANY_FAILURE]
            keys.update(f"{key} {failure}" for failure in failures)
    return keys


def _blocking(measurement: Measurement, decision: Decision) -> list[Cause]:
    """The decision's causes, and the questions that a failed check kept from being asked."""
    causes = list(decision.causes)
    if causes and causes[0].code is CauseCode.CHECK_FAILED:
        causes += [Cause(CauseCode.CHECK_FAILED, name) for name in measurement.questions]
    return causes


def _failures_within(cause: Cause, facts: Facts) -> list[str]:
    """What failed in a check. Another failing test in the same check is a new cause."""
    if cause.code is not CauseCode.CHECK_FAILED or cause.subject is None:
        return []
    failures = [f"({name})" for name in facts.check_details.get(cause.subject, ("no details",))]
    if cause.subject in facts.check_inputs:
        failures.append(facts.check_inputs[cause.subject])
    return failures


def _key(cause: Cause, questions: Questions) -> str:
    words: list[str | None] = [cause.absence or cause.code, cause.subject, cause.question]
    if cause.question is not None and cause.question in questions:
        words[-1] = questions[cause.question].routed_sha256[:_HASH_LENGTH]
    return " ".join(filter(None, words))
