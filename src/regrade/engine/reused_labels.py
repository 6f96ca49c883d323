"""Bringing labels along from the runs that a run reuses, and from before a resume."""

from collections.abc import Sequence

from regrade.core.case import Case
from regrade.core.diff_files import identified_files
from regrade.decide.releases import without_files
from regrade.store.failed_evidence import FailedEvidence
from regrade.store.reader import AuditLog
from regrade.store.writer import LogWriter


class ReusedLabels:
    """Labels follow a case's id. A person's fail also follows the same evidence to a new id."""

    def __init__(self, log: LogWriter, sources: Sequence[AuditLog]) -> None:
        self._log = log
        self.sources = [run for run in (log, *sources) if run.totals.labels]
        self._failed = FailedEvidence(self.sources, log.suite.fields.pass_at)
        # Now, so that a run which stops before it reaches a case does not lose that case's fail.
        self._failed.copy_to(log, except_for=self._failed.no_longer_failed())
        self._seen: set[str] = set()

    def copy_for(self, case: Case) -> None:
        content = case.problem.subject if case.problem else case.state_sha256
        if content is None:
            return
        for run in self.sources:
            if run is not self._log and run.index.is_labelled(case.id):
                events = run.label_events(case.id, content)
                # The same diff may now stand for another file, which nobody has seen.
                if unknown := _unidentified_files(case):
                    events = [without_files(event, unknown) for event in events]
                self._log.copy_labels(run, case.id, content, events)
        if content in self._failed:
            self._copy_fails(case, content, content, self._log.own_questions(case.questions))
        if (unsent := case.facts.unsent_state_sha256) and unsent in self._failed:
            self._copy_fails(case, unsent, content, None)

    def _copy_fails(
        self, case: Case, failed: str, content: str, own: frozenset[str] | None
    ) -> None:
        """Give the case, whose labels are tied to `content`, the fails of the hash `failed`."""
        if failed == content:
            self._seen.add(content)
        fails = list(self._failed.standing_fails(failed, own))
        # A case that had this evidence beside the failed one has not moved.
        beside = {
            fail.case
            for fail in fails
            for old in fail.run.results_of(case.id)
            if failed in (old.content_sha256, old.facts.unsent_state_sha256)
            if fail.case != case.id or old.content_sha256 == content
        }
        for fail in fails:
            if fail.case not in beside:
                self._log.copy_labels(fail.run, case.id, content, fail.events)

    def keep_other_fails(self) -> None:
        """Copy the fails of evidence that this run lacks, since a later run may have it again."""
        self._failed.copy_to(self._log, except_for=self._seen)

    def note_if_left_behind(self, case: Case) -> None:
        """Say so if an unreadable case has a label that does not record what the row held."""
        content = case.problem.subject if case.problem else None
        for run in self.sources:
            if run.label_events(case.id, None) and not self._log.label_events(case.id, content):
                self._log.add_note(
                    f"An earlier label on the unreadable case {case.id} no longer applies, because"
                    " it did not record the row's content. Label the case again."
                )


def _unidentified_files(case: Case) -> set[str]:
    unread = {*case.facts.unread_files, *(new for _, new in case.facts.renamed_files)}
    return unread - identified_files(case.state) if unread else unread
