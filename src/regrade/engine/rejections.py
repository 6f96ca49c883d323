"""Telling a row of bad cases from an error that every request gets, whatever that error says.

After enough rejections in a row, a request that ought to succeed is sent as a control. Counting
alone would not do: bad cases can lie together, and a resumed run sends little else. A reply with
no usable answer counts as a rejection.
"""

from regrade.core.canonical import sha256, to_bytes
from regrade.core.question import Question, Questions
from regrade.core.request import Failure, Remedy, Request
from regrade.plan.tokens import request_tokens

FIRST_CONTROL_AFTER = 12
TOO_LONG_CONTROL_AFTER = 64
"""Long cases are refused many times before their parts fit, so this takes more to be suspect."""
MOST_WITH_NO_CONTROL = 24
"""A function that has answered nothing has no control, so its failures are only counted."""

_HARMLESS_STATE = to_bytes("Hello.")
_HARMLESS_QUESTIONS = Questions(greets=Question("noul", "It is a greeting."))


class Rejections:
    def __init__(self, *, is_server: bool, answered_before: bool, is_resumed: bool) -> None:
        self.in_a_row = 0
        self.answered: Request | None = None
        """The latest request that got a usable answer."""
        self._is_server, self._answered_before = is_server, answered_before
        self._is_resumed = is_resumed
        self._control_after = FIRST_CONTROL_AFTER
        self._too_long = 0
        self._shared: Questions | None = None
        """The questions of the rejected requests, if they all have the same."""

    def add(self, request: Request, failure: Failure) -> Request | None:
        """Count a rejection, and return the control if it is time to send one."""
        if failure.remedy is Remedy.SPLIT:
            self._too_long += 1
            is_due = self._too_long == TOO_LONG_CONTROL_AFTER and self._is_server
            return harmless_request() if is_due and not self.answered else None
        if self.in_a_row == 0:
            self._shared = request.questions
        elif self._shared and self._shared.sha256 != request.questions.sha256:
            self._shared = None
        self.in_a_row += 1
        if self.in_a_row < self._control_after:
            return None
        self._control_after *= 2
        if self.answered or not self._is_server:  # A user's function expects the user's states.
            return self.answered
        # Questions that were never answered may be what the judge rejects.
        questions = self._shared if self._shared and not self._answered_before else None
        return harmless_request(questions or _HARMLESS_QUESTIONS)

    def reason_to_stop_untested(self, failure: Failure) -> str | None:
        """A resumed run never stops for this, or bad cases at its start would block it for good."""
        has_control = self._is_server or self.answered
        if has_control or self._is_resumed or self.in_a_row < MOST_WITH_NO_CONTROL:
            return None
        return (
            f"None of the first {MOST_WITH_NO_CONTROL} requests got an answer ({failure.cause})."
            " Fix the judge, and then resume. A resumed run tries every case."
        )

    def reason_to_stop(self, control: Request, failure: Failure) -> str:
        if control.state is _HARMLESS_STATE:
            what = "a test request with a harmless state"
            check = "the key's limits, the model, the suite's questions and the server's log"
        else:
            what = "one that the judge had answered before"
            check = "the key's limits and the judge's own log"
        return (
            f"Many requests in a row failed, and so did {what} ({failure.cause}). So the cases are"
            f" not the cause. Check {check}, and then resume."
        )


def harmless_request(questions: Questions = _HARMLESS_QUESTIONS) -> Request:
    """A request that a working server has no reason to refuse."""
    tokens = request_tokens(_HARMLESS_STATE, questions)
    return Request(_HARMLESS_STATE, sha256(_HARMLESS_STATE), questions, tokens)
