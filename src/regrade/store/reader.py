"""Reading a run's log."""

from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any, Self, TypeVar

import msgspec
from msgspec.structs import replace

from regrade.cases.generated_ids import fields_read_as_notes
from regrade.core.answer import Answer
from regrade.core.cause import UNREADABLE
from regrade.core.errors import RegradeError
from regrade.core.folder import Folder
from regrade.core.label import LabelEvent, Review
from regrade.core.question import Question, Questions
from regrade.core.request import Request
from regrade.core.result import Decision, Measurement, Part, Result, StoredReply
from regrade.core.trials import task_of, trial_id
from regrade.decide.releases import covered_by_a_pass, own_questions, settle
from regrade.decide.reviews import review_of
from regrade.judge.validation import validate
from regrade.store import cache, format_1
from regrade.store.chain import ChainEnd, decode_record, read_records
from regrade.store.index import Index, reply_key
from regrade.store.records import (
    DefinitionRecord,
    LabelRecord,
    OpaqueResultRecord,
    PartRecord,
    Record,
    ReplyRecord,
    ResultRecord,
    RunRecord,
    Start,
)
from regrade.suite.schema import Suite

LOG_NAME = "audit.jsonl"

_R = TypeVar("_R", bound=Record)
_SUITE_KEYS = (None,)
_decode_opaque = msgspec.json.Decoder(OpaqueResultRecord).decode
_decode_answers = msgspec.json.Decoder(dict[str, Answer]).decode


def log_path(run: Folder) -> Path:
    """The log of a run, which is named by its folder or by the log itself."""
    given = Path(run)
    path = given if given.name == LOG_NAME else given / LOG_NAME
    if not path.is_file():
        raise RegradeError(f"{given}: not a run. A run is a folder that holds {LOG_NAME}.")
    return path


class AuditLog:
    """A log as it stood when it was opened. Opening checks the chain, or an index made from it."""

    def __init__(self, path: Path, *, writable: bool = False, use_cache: bool = True) -> None:
        self.path, self.stamp = path, cache.stamp(path)
        # Replies and results are written in alternating batches, so each has its own buffer.
        self._file, self._reply_file = (path.open("rb", buffering=2**15) for _ in range(2))
        self.questions = lru_cache(maxsize=512)(self._read_questions)
        self._question = lru_cache(maxsize=4096)(self._read_question)
        self._suite: Suite | None = None
        published = Index.published(path, writable=writable) if use_cache else None
        self.index = published or Index.empty()
        self.totals = self.index.totals
        try:
            if published is None:
                self._rebuild_index(publish=not writable)
        except BaseException:
            AuditLog.close(self)
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        self._file.close()
        self._reply_file.close()
        self.index.close()

    @property
    def run(self) -> RunRecord:
        if self.totals.run is None:
            raise self._never_began()
        return self.totals.run

    @property
    def start(self) -> Start:
        """The settings of the latest time that grading began."""
        if self.totals.start is None:
            raise self._never_began()
        return self.totals.start

    @property
    def provider(self) -> str:
        return self.start.provider or self.suite.judge.provider

    @property
    def suite(self) -> Suite:
        if self._suite is None:
            self._suite = Suite.model_validate(self.definition(self.start.suite))
        return self._suite

    @property
    def not_in_ids(self) -> tuple[str, ...]:
        """The fields that the run's generated ids leave out."""
        return self.start.not_in_ids or fields_read_as_notes(self.suite.fields)

    def record(self, offset: int, kind: type[_R]) -> _R:
        record = decode_record(self._line(offset, kind))
        assert isinstance(record, kind), "an offset points at the kind of record that it names"
        return record

    def result_to_copy(self, offset: int) -> OpaqueResultRecord:
        return _decode_opaque(self._line(offset))

    def definition(self, sha256: str) -> Any:
        offset = self.index.definition(sha256)
        assert offset is not None, "a definition is written before the first record that names it"
        return self.record(offset, DefinitionRecord).value

    def reply(self, offset: int) -> StoredReply:
        record, run = self.record(offset, ReplyRecord), self.run
        questions, answers_json, answers = self.questions(record.questions), record.answers, None
        if run.format == 1:  # It may hold a custom judge's answers, unchecked.
            answers = _checked_answers(questions, answers_json)
            answers_json = msgspec.Raw(msgspec.json.encode(answers))
        return StoredReply(
            offset,
            record.first_recorded(run.id, offset),
            record.model,
            record.state_sha256,
            record.repeat,
            questions,
            answers_json,
            record.input_tokens,
            round(record.latency_ms),
            answers,
        )

    def parts(self, records: list[PartRecord]) -> list[Part]:
        """The parts of a result, each with its reply."""
        return [Part(part.name, self.reply(part.reply), part.ids) for part in records]

    def replies_for(self, request: Request) -> Iterator[StoredReply]:
        """The replies on this state and repeat that may answer some of these questions."""
        state_sha256, repeat = request.state_sha256, request.repeat
        for key in self._keys_for(request.questions):
            for offset in self.index.replies(reply_key(state_sha256, repeat, key)):
                reply = self.reply(offset)
                matches = reply.state_sha256 == state_sha256 and reply.repeat == repeat
                if matches and not (self.totals.windows and self.was_cut(reply)):
                    yield reply

    def was_cut(self, reply: StoredReply) -> bool:
        """True if the server was later found to have read only part of this reply's state."""
        windows = self.totals.windows
        if any(reply.input_tokens >= size and reply.offset < at for size, at in windows.items()):
            return True
        # A count can leave out what the server had cached. Another reply then shows the cut.
        is_low = reply.input_tokens < min(windows, default=0) / 2
        return is_low and reply.offset < (self.index.too_long(reply.state_sha256) or 0)

    def result(self, offset: int) -> Result:
        result = self._unlabelled_result(offset)
        if self.totals.labels and self.index.is_labelled(result.case):
            events = self.label_events(result.case, result.content_sha256)
            review = review_of(events, self.suite.fields.pass_at)
            settled = settle(result.measurement, result.decision, review)
            return replace(result, review=review, settled=settled)
        return result

    def results_of(self, case: str) -> list[Result]:
        return [self.result(offset) for offset in self.index.results_of(case)]

    def own_questions(self, questions: Questions) -> frozenset[str]:
        """The hashes of the questions that a case adds to those of the run's suite."""
        return frozenset(each.sha256 for each in own_questions(questions, self.suite).values())

    def labelled_contents(self) -> list[tuple[str, str]]:
        """Each id and content hash that has a label, whether or not the run still has that case."""
        offsets = self.index.query("SELECT offset FROM labels").fetchall()
        records = (self.record(offset, LabelRecord) for (offset,) in offsets)
        return list(dict.fromkeys((r.case, r.state_sha256) for r in records if r.state_sha256))

    def trials_of(self, task: str) -> list[str]:
        """The ids of a task's trials, in input order. There are none unless the run has trials."""
        if not self.suite.fields.trial:
            return []
        prefix = trial_id(task, "")
        found = self.index.query(
            "SELECT id FROM results WHERE id >= ? AND id < ? GROUP BY id ORDER BY position",
            prefix,
            f"{prefix}\U0010ffff",
        )
        return [case for (case,) in found if task_of(case) == task]

    def label_events(self, case: str, content_sha256: str | None) -> list[LabelEvent]:
        """What people said about this case while it had this content."""
        events, old_lines = [], []
        for offset in self.index.labels(case):
            record = self.record(offset, LabelRecord)
            if record.state_sha256 != content_sha256:
                continue
            if record.order is None:
                old_lines.append(self._line(offset))
            else:
                events.append(msgspec.convert(record, LabelEvent, from_attributes=True))
        if not old_lines:
            return events
        # A label in format 1 covers the causes that its own run had.
        results = map(self._unlabelled_result, self.index.format_1_results_of(case))
        seen = [result for result in results if result.state_sha256 == content_sha256]
        return [
            replace(event, covers=covered_by_a_pass(seen, override=event.override))
            for event in format_1.label_events(old_lines)
        ] + events

    def _unlabelled_result(self, offset: int) -> Result:
        record = self.record(offset, ResultRecord)
        questions, causes, reasons = self.questions(record.questions), record.causes, None
        parts = self.parts(record.parts)
        if record.margins is None:
            any_model = self.start.advisory or self.start.replayed is not None
            measurement, decision, reasons = format_1.read_result(
                record, questions, parts, self.suite, any_model=any_model
            )
        else:
            problem = causes[0] if causes and causes[0].code in UNREADABLE else None
            measurement = Measurement(questions, record.facts, parts, record.unanswered, problem)
            decision = Decision(
                record.verdict,
                record.composite,
                causes,
                record.values,
                record.missing,
                record.margins,
            )
        label = record.facts.label
        return Result(
            record.case,
            record.repeat,
            record.position,
            record.source,
            record.state_sha256,
            measurement,
            decision,
            record.verdict,
            label if label is None else self.suite.fields.meaning(label),
            Review(),
            reasons,
        )

    def _line(self, offset: int, kind: type[Record] = Record) -> bytes:
        file = self._reply_file if kind is ReplyRecord else self._file
        file.seek(offset)
        return file.readline()

    def _read_questions(self, sha256: str) -> Questions:
        if sha256 == self.suite.questions.sha256:
            return self.suite.questions
        return Questions({name: self._question(s) for name, s in self.definition(sha256).items()})

    def _read_question(self, sha256: str) -> Question:
        return Question.from_dict(self.definition(sha256))

    def _keys_for(self, questions: Questions) -> tuple[str | None, ...]:
        """The last argument of each `reply_key` under which answers to these are indexed."""
        suite = self.suite.questions
        if questions is suite or questions.sha256 == suite.sha256:
            return _SUITE_KEYS
        wires = (question.wire_sha256 for question in questions.values())
        keys = dict.fromkeys(None if wire in suite.by_wire else wire for wire in wires)
        return tuple(keys)

    def _add_to_index(self, offset: int, record: Record) -> None:
        if type(record) is ReplyRecord:
            self.index.add_reply(offset, record, self._keys_for(self.questions(record.questions)))
        elif isinstance(record, ResultRecord):
            self.index.add_result(offset, record)
        else:
            self.index.add(offset, record)

    def _rebuild_index(self, *, publish: bool) -> None:
        lines, last = 0, None
        for offset, record, head in read_records(self.path):
            self._add_to_index(offset, record)
            lines, last = lines + 1, (offset, head)
        if last:
            self.index.end = ChainEnd(last[0] + len(self._line(last[0])), lines, last[1])
        if publish:
            self.index.publish(self.path, self.stamp)

    def _never_began(self) -> RegradeError:
        return RegradeError(f"{self.path.parent}: this run stopped before it began. Run it again.")


def _checked_answers(questions: Questions, given: msgspec.Raw) -> dict[str, Answer]:
    """Only the answers that are valid, and only their known fields."""
    try:
        unchecked = _decode_answers(given)
    except msgspec.ValidationError:
        unchecked = msgspec.json.decode(given)
    return validate(questions, unchecked, stored=True)[0]
