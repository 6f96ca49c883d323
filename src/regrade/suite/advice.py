"""What a reviewer of a suite would point out."""

import re

from regrade.core.question import Questions
from regrade.suite.schema import Suite

_MUST_HOLD = re.compile(
    r"correct|criteri|acceptance|secur|secret|password|credential|inject|vulnerab|unsafe|leak",
    re.IGNORECASE,
)


def ungated(suite: Suite, questions: Questions) -> list[str]:
    """The weighted questions that speak of correctness or security, and have no gate or veto."""
    rules = suite.rules(questions)
    return [
        name
        for name, question in questions.items()
        if name in rules.weights
        and name not in rules.gates
        and name not in rules.vetoes
        and _MUST_HOLD.search(f"{name} {question.text}")
    ]
