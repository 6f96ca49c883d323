"""The judge writes no rationale, so a reason is a question's type, id, value and text."""

from regrade.core.result import Absence, Measurement, Reason
from regrade.decide.values import deciding_part
from regrade.suite.rules import Rules


def about(
    names: list[str], measurement: Measurement, rules: Rules, values: dict[str, float]
) -> list[Reason]:
    reasons = []
    for name in names:
        scale = rules.scales[name]
        # Beside the text of a harmful statement, only its own probability reads right.
        shown = 1 - values[name] if scale.harm else values[name]
        where = ""
        if len(measurement.parts) > 1:
            parts = [part for part in measurement.parts if name in part.answers]
            if len(parts) > 1:
                where = f" in {deciding_part(name, parts, measurement, rules).name}"
        reasons.append(Reason(f"{scale.type.title()} {name}: {figure(shown)}{where}.", name))
    return reasons


def about_gaps(measurement: Measurement, absence: Absence) -> list[Reason]:
    """One reason for each cause, naming the questions unless it befell them all."""
    by_cause: dict[str, list[str]] = {}
    for name, gap in measurement.gaps.items():
        if gap.absence is absence:
            by_cause.setdefault(gap.cause, []).append(name)
    return [
        Reason(
            cause if len(names) == len(measurement.questions) else f"{cause} ({', '.join(names)})"
        )
        for cause, names in by_cause.items()
    ]


def figure(value: float) -> str:
    """Two decimals, or three where two would hide which side of a line it is on."""
    return f"{value:.3f}".removesuffix("0")
