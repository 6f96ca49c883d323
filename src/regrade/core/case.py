"""One thing to grade."""

from typing import Any, NamedTuple

from regrade.core.question import Questions


class Facts(NamedTuple):
    """What is known of a case without a judge. Results keep it, since they do not keep states."""

    checks: dict[str, bool]
    paths: tuple[str, ...]
    """The files that the case touches."""
    label: str | None
    """Ground truth, in the file's own word."""
    labels: dict[str, Any]
    """Ground truth for single questions."""
    group: str | None
    tags: dict[str, str]


NO_FACTS = Facts({}, (), None, {}, None, {})


class Case(NamedTuple):
    id: str
    position: int
    """Its place in the input, from 0."""
    source: str
    """Where a person finds it, such as `cases.jsonl:418`."""
    row: dict[str, Any]
    """The line as the user wrote it."""
    state: Any
    state_bytes: bytes
    state_sha256: str | None
    questions: Questions
    """The suite's, then the case's own."""
    facts: Facts
    problem: str | None = None
    """Why the case cannot be graded at all. A detail in brackets is left out when grouping."""

    @classmethod
    def unreadable(cls, id: str, position: int, source: str, problem: str) -> "Case":
        return cls(id, position, source, {}, None, b"", None, Questions(), NO_FACTS, problem)


def is_empty(evidence: Any) -> bool:
    """Whether there is nothing to read. Zero and false are something."""
    if isinstance(evidence, str):
        return not evidence or evidence.isspace()
    if isinstance(evidence, dict):
        return all(map(is_empty, evidence.values()))
    if isinstance(evidence, list):
        return all(map(is_empty, evidence))
    return evidence is None
