"""One self-contained JSON line for each case and repeat."""

from collections.abc import Iterable, Iterator
from typing import Any

from msgspec import Raw, Struct, json, to_builtins

from regrade.core.cause import Cause, CauseCode
from regrade.core.label import Label, Review
from regrade.core.question import Questions
from regrade.core.reasons import describe
from regrade.core.result import Part, Result, StoredReply
from regrade.core.verdict import Verdict
from regrade.decide.question_labels import question_labels_of
from regrade.decide.releases import causes_id
from regrade.decide.values import answers_by_question, deciding_answer
from regrade.present.policy import applied_rules, policy_fields
from regrade.store.blocks import map_blocks
from regrade.store.run import Run
from regrade.suite.rules import Rules

_encode, _encode_lines = json.Encoder().encode, json.Encoder().encode_lines
_split_answers = json.Decoder(dict[str, Raw]).decode
_REVIEW_KEYS = ("label", "override", "reason", "reviewer", "time", "sample", "labels", "outcome")
_REVIEWER_KEYS = (*_REVIEW_KEYS, "rating", "overruled", "blind_label")


class _JsonLine(Struct, gc=False, omit_defaults=True):
    """The keys of a line, in order. docs/commands.md describes them."""

    case: str
    repeat: int
    verdict: Verdict
    composite: float | None
    reasons: list[str]
    causes: list[CauseCode]
    answers: Raw | dict[str, Any]
    values: dict[str, float]
    unanswered: dict[str, Any]
    missing: list[str]
    policy: Raw
    label: Label | None
    labels: dict[str, Any]
    review: dict[str, Any] | None
    settled: Verdict
    checks: dict[str, bool]
    group: str | None
    tags: dict[str, str]
    state_sha256: str | None
    causes_id: str
    source: str
    shard: str | None = None
    sample: str | None = None


def jsonl(runs: Iterable[Run]) -> Iterator[bytes]:
    for run in runs:
        for lines in map_blocks(run, _block_of_lines):
            yield from lines


def _block_of_lines(run: Run, results: Iterable[Result]) -> list[bytes]:
    return list(json_lines(run, results))


def json_lines(run: Run, results: Iterable[Result]) -> Iterator[bytes]:
    """Yield a line for each of these results of the run."""
    suite, shard = run.suite, run.start.shard
    drawn = None if run.finished else run.summary.sample
    sample = f"{drawn.cases}/{drawn.of}" if drawn else None
    rules, splice = None, _AnswerSplicer()
    for result in results:
        measurement, decision, review = result.measurement, result.decision, result.review
        if (applied := applied_rules(result, suite)) is not rules:
            rules, policy = applied, Raw(_encode(policy_fields(applied) | {"layers": run.layers}))
        facts, parts, gaps = measurement.facts, measurement.parts, measurement.gaps
        answers: Raw | dict[str, Any]
        if len(parts) == 1 and not parts[0].name:
            answers = splice(measurement.questions, parts[0])
        else:
            answers = _answers_by_part(result, applied)
        line = _JsonLine(
            result.case,
            result.repeat,
            decision.verdict,
            decision.composite,
            result.reasons if decision.causes or result.recorded_reasons else [],
            [cause.code for cause in decision.causes],
            answers,
            decision.values,
            _unanswered(gaps) if gaps else {},
            decision.missing,
            policy,
            result.label,
            question_labels_of(result) if review.events else facts.labels,
            _review_fields(review) if review.events else None,
            result.settled,
            facts.checks,
            facts.group,
            facts.tags,
            result.state_sha256,
            causes_id(result, suite, result.label),
            result.source,
            shard,
            sample,
        )
        yield _encode_lines([line])


class _AnswerSplicer:
    """Gives what `_answers_by_part` would for a single reply, several times as fast.

    Each answer takes four pieces of JSON: its id, its own fields, its question's wording, and its
    reply's fields. The id and the wording are kept from one result to the next.
    """

    def __init__(self) -> None:
        self._questions, self._names = Questions(), list[str]()
        self._pieces: list[bytes] = []

    def __call__(self, questions: Questions, part: Part) -> Raw:
        answers = part.answers if part.ids else _split_answers(part.reply.answers_json)
        names = list(answers)
        if questions is not self._questions or names != self._names:
            self._questions, self._names, self._pieces = questions, names, []
            for name in names:
                comma = b"," if self._pieces else b""
                wording = b',"instructions":%b,' % _encode(questions[name].instructions)
                self._pieces += (b"%b%b:" % (comma, _encode(name)), b"", wording, b"")
        pieces = self._pieces
        # Both objects lose a brace, which joins them into one.
        pieces[1::4] = _encode_lines(answers.values()).split(b"}\n")[:-1]
        pieces[3::4] = [_encode(_reply_fields(part.reply))[1:]] * len(names)
        return Raw(b"".join([b"{", *pieces, b"}"]))


def _answers_by_part(result: Result, rules: Rules) -> dict[str, Any]:
    """Return each question's deciding answer, with the answer of each part if it was split."""
    measurement, answers = result.measurement, {}
    for name, found in answers_by_question(measurement).items():
        part, answer, _ = deciding_answer(name, found, measurement, rules)
        wording = {"instructions": measurement.questions[name].instructions}
        answers[name] = to_builtins(answer) | wording | _reply_fields(part.reply)
        if part.name:
            answers[name]["parts"] = [
                {"part": each.part.name, **to_builtins(each.answer)}
                | _reply_fields(each.part.reply)
                | ({each.check: True} if each.check else {})
                for each in found
            ]
    return answers


def _unanswered(gaps: dict[str, Cause]) -> dict[str, Any]:
    return {name: {"absence": gap.absence, "cause": describe(gap)} for name, gap in gaps.items()}


def _reply_fields(reply: StoredReply) -> dict[str, Any]:
    return {
        "model": reply.model,
        "state_sha256": reply.state_sha256,
        "latency_ms": reply.latency_ms,
    }


def _review_fields(review: Review) -> dict[str, Any]:
    votes = [{"reviewer": reviewer, "label": label} for reviewer, label in review.disputed]
    reviewers = [{key: getattr(each, key) for key in _REVIEWER_KEYS} for each in review.reviewers]
    combined = {key: getattr(review, key) for key in _REVIEW_KEYS}
    return combined | {"disputed": votes, "rating": review.rating, "reviewers": reviewers}
