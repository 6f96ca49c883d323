"""One exchange with a judge: a request, then a reply or a failure that says what to do."""

from collections.abc import Mapping
from enum import StrEnum
from typing import Any, NamedTuple

from regrade.core.question import Questions


class Request(NamedTuple):
    """What a judge is asked, in one exchange."""

    state: bytes
    """JSON, serialised once: these bytes are hashed, and these bytes are sent."""
    state_sha256: str
    questions: Questions
    tokens: int
    """An estimate, before any correction from what the judge reports."""
    repeat: int = 0


class Reply(NamedTuple):
    """What a judge answered. The engine checks every answer, so a judge need not."""

    model: str
    """The model that answered, which is not always the one that was asked for."""
    answers: Mapping[str, Any]
    """By question id: a NoulAnswer, ScoreAnswer or ChoiceAnswer, or the same as a dict."""
    faults: dict[str, str]
    """By question id: why the judge has no answer, if it knows."""
    input_tokens: int | None
    """None when the judge did not say."""
    latency_ms: int
    request_id: str | None = None


class Remedy(StrEnum):
    """What regrade should do about a failed attempt."""

    RETRY = "retry"
    """Send the request again after a growing delay. Use it for a temporary error."""
    WAIT = "wait"
    """Send the request again until the judge is ready. Use it for a model that is loading."""
    SLOW_DOWN = "slow_down"
    """Slow the whole run down, and send the request again. Use it for a rate limit."""
    SPLIT = "split"
    """The request is too long. Split it if the suite allows that, or leave the case ungraded."""
    GIVE_UP = "give_up"
    """Do not send the request again. Its case is ungraded, and the run continues."""
    STOP = "stop"
    """Stop the run, which can be resumed later. Use it for a rejected key, for example."""


class Failure(NamedTuple):
    """An attempt that brought no reply."""

    remedy: Remedy
    cause: str
    """A message, the same for all failures of one kind. It must not contain the key or state."""
    status: int | None = None
    retry_after_s: float | None = None
    request_id: str | None = None
    was_sent: bool = True
    """False only if no connection was made, so that the judge cannot have billed the request."""
    is_unknown_model: bool = False
    """True if the server has no model of the name that was asked for."""
    input_tokens: int | None = None
    """What the server says that it billed, if it sent a reply that cannot be used."""
