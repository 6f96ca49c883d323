"""Appending to a run's log. There is one writer at a time, and it ends with a seal."""

import sqlite3
import uuid
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from msgspec import Raw, convert, json
from msgspec.structs import asdict, replace

from regrade.core.answer import Answer
from regrade.core.case import Case
from regrade.core.errors import RegradeError
from regrade.core.label import LabelEvent
from regrade.core.question import Questions
from regrade.core.request import Failure, Reply, Request
from regrade.core.result import Result, StoredReply
from regrade.core.verdict import Verdict
from regrade.core.version import VERSION
from regrade.decide.releases import under_another_suite
from regrade.store import cache
from regrade.store.chain import ChainWriter, now, write_failure
from regrade.store.copies import ResultCopy, copied_reply_record, result_record
from regrade.store.index import reply_key
from regrade.store.lock import locked, unwritable
from regrade.store.reader import LOG_NAME, AuditLog
from regrade.store.records import (
    FORMAT,
    AttemptRecord,
    DefinitionRecord,
    InFlightRecord,
    InputRecord,
    LabelRecord,
    NoteRecord,
    Record,
    RemovedRecord,
    ReplyRecord,
    RunRecord,
    SampleRecord,
    Seal,
    Start,
    UpgradeRecord,
    WholeInput,
)
from regrade.suite.schema import Suite

INTERRUPTED = "The run was interrupted."
_encode = json.Encoder().encode


class LogWriter(AuditLog):
    """Leaving the `with` block seals the log, whatever the reason for leaving."""

    def __init__(self, folder: Path, *, for_labels: bool = False) -> None:
        path = folder / LOG_NAME
        with ExitStack() as opened:
            opened.enter_context(locked(folder, for_labels=for_labels))
            try:
                self.chain = opened.enter_context(closing(ChainWriter(path)))
                super().__init__(path, writable=True)
                opened.callback(super().close)
                self.chain.continue_from(self.index.end)
            except OSError as error:
                raise unwritable(folder, error) from error
            self._opened = opened.pop_all()
        self.was_resumed = self.index.has_rows("results")
        """True if the log held results when it was opened."""
        self._index_is_current = True
        self._sealed_size = self.index.end.size
        self._last_defined: str | None = None
        self._seal = self.totals.seal or Seal(finished=False, stopped=INTERRUPTED)

    def close(self) -> None:
        with self._opened:
            appended = self.chain.size > self._sealed_size
            if appended and self._index_is_current and not self.chain.failure:
                self.append(replace(self._seal, time=now()))
                self.chain.flush()
                self.chain.sync()
                self.index.end = self.chain.end
                self.index.publish(self.path, cache.stamp(self.path))

    def append(self, record: Record) -> int:
        """Returns the record's offset."""
        if self.totals.format == 1 and not isinstance(record, UpgradeRecord):
            self.append(UpgradeRecord(format=FORMAT, time=now()))
        self._index_is_current = False  # So that no seal follows an interrupted append.
        offset = self.chain.append(record)
        try:
            self._add_to_index(offset, record)
        except sqlite3.OperationalError as error:
            self.chain.failure = write_failure(Path("the temporary folder"), error)
            raise self.chain.failure from error
        self._index_is_current = True
        return offset

    def begin(self, suite: Suite, start: Start) -> None:
        """Start grading, or resume it. A run can be resumed only with its own suite and model."""
        if self.totals.run is None:
            self.append(RunRecord(format=FORMAT, id=uuid.uuid4().hex, time=now()))
        before, folder = self.totals.start, self.path.parent
        # Until some model has answered, a wrong name can be corrected.
        other_model = before is not None and self.totals.model and before.model != start.model
        if before and (other_model or self.suite.sha256 != suite.sha256):
            other = f"model, {before.model}" if other_model else "suite"
            raise RegradeError(
                f"{folder} was made with another {other}, so it cannot be resumed. Choose a new"
                f" --out, and add --reuse {folder} to keep the answers that are still valid."
            )
        self._suite = suite
        self._define(suite.sha256, suite.definition)
        start = replace(start, time=now(), regrade=VERSION, suite=suite.sha256, layers=suite.layers)
        self.append(replace(start, dropped_bytes=self.chain.torn_bytes))
        self._seal = Seal(finished=False, stopped=INTERRUPTED)
        if self.chain.torn_bytes:
            self.add_note("The log ended in a half-written line, which was dropped.")
        self.chain.flush()

    def end(self, stopped: str | None, *, pace: str = "", input: WholeInput | None = None) -> None:
        """Set what the seal will say. `stopped` is why grading did not finish, or None."""
        self._seal = Seal(finished=stopped is None, stopped=stopped, pace=pace, input=input)

    def end_as_sample(self, sample: SampleRecord, *, pace: str = "") -> None:
        """Set the seal to say that grading stopped, as planned, after a random sample."""
        stopped = f"This is a random sample: {sample.cases:,} of {sample.of:,} cases."
        self._seal = Seal(finished=False, stopped=stopped, pace=pace, sample=sample)

    def add_note(self, text: str) -> None:
        if text not in self.totals.notes:
            self.append(NoteRecord(time=now(), text=text))

    def add_attempt(
        self,
        request: Request,
        failure: Failure,
        *,
        paid_tokens: int | None = None,
        unconfirmed_tokens: int = 0,
    ) -> None:
        self.append(
            AttemptRecord(
                time=now(),
                state_sha256=request.state_sha256,
                repeat=request.repeat,
                input_tokens=paid_tokens,
                unconfirmed_tokens=unconfirmed_tokens,
                remedy=failure.remedy,
                cause=failure.cause,
                status=failure.status,
                retry_after_s=failure.retry_after_s,
                request_id=failure.request_id,
            )
        )

    def add_input_size(self, cases: int) -> None:
        self.append(InputRecord(cases=cases))

    def set_in_flight(self, tokens: int) -> None:
        """Record the most tokens that a kill could leave billed and unrecorded."""
        if tokens != self.totals.in_flight_tokens:
            self.append(InFlightRecord(tokens=tokens))
            self.chain.flush()

    def add_worst_ratio(self, ratio: float) -> None:
        """Record that a bill was this many times its estimate, so that a resume allows for it."""
        self.append(InFlightRecord(tokens=self.totals.in_flight_tokens, worst_ratio=ratio))

    def add_reply(
        self, request: Request, reply: Reply, answers: dict[str, Answer], faults: dict[str, str]
    ) -> StoredReply:
        """Record a reply with its validated answers. It survives a kill after the next flush."""
        questions, tokens = request.questions, reply.input_tokens
        self._define_questions(questions)
        record = ReplyRecord(
            model=reply.model,
            state_sha256=request.state_sha256,
            repeat=request.repeat,
            questions=questions.sha256,
            answers=Raw(_encode(answers)),
            input_tokens=request.tokens if tokens is None else tokens,
            latency_ms=reply.latency_ms,
            time=now(),
            request_id=reply.request_id,
            tokens_estimated=tokens is None,
            faults=faults,
        )
        offset = self.append(record)
        return StoredReply(
            offset,
            f"{self.run.id}:{offset}",
            reply.model,
            request.state_sha256,
            request.repeat,
            questions,
            record.answers,
            record.input_tokens,
            reply.latency_ms,
            answers,
        )

    def copy_reply(self, reply: StoredReply) -> StoredReply:
        """Copy another run's reply, so that this log stands alone."""
        self._define_questions(reply.questions)
        return replace(reply, offset=self.append(copied_reply_record(reply)))

    def copy_too_long(self, source: AuditLog) -> None:
        """Copy the records of states that the judge found too long, so that none is sent whole."""
        for state_sha256, offset in source.index.query("SELECT * FROM too_long").fetchall():
            if self.index.too_long(state_sha256) is None:
                self.append(replace(source.record(offset, AttemptRecord), origin=source.run.id))

    def copy_unchanged(self, source: AuditLog, offset: int, case: Case) -> Verdict:
        """Copy a result and its replies as they are, for a case whose fingerprint is the same."""
        record = source.result_to_copy(offset)
        record.position, record.source = case.position, case.source
        for part in record.parts:
            reply = source.record(part.reply, ReplyRecord)
            reply.origin = reply.first_recorded(source.run.id, part.reply)
            reply.time = reply.request_id = reply.in_shard = None
            self._define_questions(source.questions(reply.questions))
            part.reply = self.append(reply)
        self._define_questions(case.questions)
        self.append(record)
        return record.verdict

    def add_result(self, result: Result, fingerprint: str | None = None) -> None:
        self._define_questions(result.measurement.questions)
        self.append(result_record(result, fingerprint))

    def add_copy(self, copy: ResultCopy, questions: Questions, source: AuditLog) -> None:
        """Record a result that was made from another run's replies, with those and its labels."""
        record = copy.record
        for part, reply in zip(record.parts, copy.replies, strict=True):
            self._define_questions(source.questions(reply.questions))
            part.reply = self._copied_before(reply) or self.append(reply)
        self._define_questions(questions)
        self.append(record)
        if source.index.is_labelled(record.case):
            self.copy_labels(source, record.case, copy.content_sha256)

    def _copied_before(self, reply: ReplyRecord) -> int | None:
        """The offset of this reply if an earlier start copied it, so that it counts only once."""
        if self.totals.starts == 1:
            return None
        key = self._keys_for(self.questions(reply.questions))[0]
        offsets = self.index.replies(reply_key(reply.state_sha256, reply.repeat, key))
        same = (at for at in offsets if self.record(at, ReplyRecord).origin == reply.origin)
        return next(same, None)

    def remove(self, case: str) -> None:
        self.append(RemovedRecord(case=case))

    def add_label(
        self, case: str, content_sha256: str | None, event: LabelEvent, origin: str | None = None
    ) -> None:
        fields = asdict(event) | {"case": case, "state_sha256": content_sha256, "origin": origin}
        if origin is None and event.may_count_against and (results := self.results_of(case)):
            fields["own_questions"] = sorted(self.own_questions(results[0].measurement.questions))
        self.append(convert(fields, LabelRecord))  # A wrong type would damage the log.

    def copy_labels(
        self,
        source: AuditLog,
        case: str,
        content_sha256: str | None,
        events: list[LabelEvent] | None = None,
    ) -> None:
        """Copy the label events that this run lacks: those of the same id, unless given."""
        if theirs := events or source.label_events(case, content_sha256):
            ours = self.label_events(case, content_sha256)
            results = source.results_of(case) if source.suite.sha256 != self.suite.sha256 else []
            questions = results[0].measurement.questions if results else source.suite.questions
            for each in theirs:
                event = under_another_suite(each, questions, source.suite, self.suite)
                if event not in ours:
                    self.add_label(case, content_sha256, event, source.run.id)

    def _line(self, offset: int, kind: type[Record] = Record) -> bytes:
        self.chain.flush()
        return super()._line(offset, kind)

    def _define(self, sha256: str, value: Any) -> None:
        if self.index.definition(sha256) is None:
            self.append(DefinitionRecord(sha256=sha256, value=value))

    def _define_questions(self, questions: Questions) -> None:
        if questions.sha256 == self._last_defined:
            return
        if self.index.definition(questions.sha256) is None:
            for question in questions.values():
                self._define(question.sha256, question.definition)
            self._define(questions.sha256, questions.definition)
        self._last_defined = questions.sha256
