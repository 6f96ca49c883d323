"""The decision. The first step that applies gives the verdict."""

from regrade.core.diff import matches
from regrade.core.result import SEVERITY, Absence, Decision, Measurement, Reason, Verdict
from regrade.decide.reasons import about, about_gaps, figure
from regrade.decide.values import DIGITS, ceilings, confidence_of, values_of
from regrade.suite.rules import Rules

_Outcome = tuple[Verdict, list[Reason]]


def decide(measurement: Measurement, rules: Rules, *, shadow: bool = False) -> Decision:
    """In `shadow`, lines that were calibrated for another model are applied as they stand."""
    if measurement.problem is not None:
        return Decision(Verdict.UNGRADED, None, [Reason(measurement.problem)], {}, [])
    checks = measurement.facts.checks
    if not all(checks.values()):
        failed = [Reason(f"Check {name} failed.") for name, held in checks.items() if not held]
        return Decision(Verdict.FAIL, None, failed, {}, [])

    values = values_of(measurement, rules)
    missing = [
        name
        for name in rules.missing
        if name not in values
        and (name not in measurement.gaps or measurement.gaps[name][0] is Absence.NOT_APPLICABLE)
    ]
    composite = (
        _composite(values, missing, rules)
        if rules.weights
        else _lowest_gate(measurement, rules, values)
    )
    verdict, reasons = (
        _failed_gates(measurement, rules, values)
        or _unanswered(measurement)
        or _held_regardless(measurement, rules, values)
        or _inapplicable(measurement, rules, missing)
        or _banded(measurement, rules, values, composite)
    )
    if verdict is Verdict.PASS and not shadow and (reasons := _uncalibrated(measurement, rules)):
        verdict = Verdict.REVIEW
    return Decision(verdict, composite, reasons, values, missing)


def _composite(values: dict[str, float], missing: list[str], rules: Rules) -> float | None:
    """None where a value that it needs is absent: absence never enters a sum."""
    weights = rules.weights
    if missing:
        choices = {name: rules.missing[name] for name in missing}
        dropped = {name for name, choice in choices.items() if choice.then == "renormalise"}
        weights = {name: weight for name, weight in weights.items() if name not in dropped}
        values = values | {name: c.impute for name, c in choices.items() if c.impute is not None}
    if not weights or not weights.keys() <= values.keys():
        return None
    if rules.policy.combiner == "minimum":
        return min(values[name] for name in weights)
    total = sum([weight * values[name] for name, weight in weights.items()])
    return round(total / sum(weights.values()), DIGITS)


def _lowest_gate(case: Measurement, rules: Rules, values: dict[str, float]) -> float | None:
    for name, gap in case.gaps.items():
        if name in rules.gates and gap.absence is not Absence.NOT_APPLICABLE:
            return None
    return min((values[name] for name in rules.gates if name in values), default=None)


def _failed_gates(case: Measurement, rules: Rules, values: dict[str, float]) -> _Outcome | None:
    if case.gaps and any(part.name for part in case.parts):
        values = values | ceilings(case, rules)
    failed = [name for name, lines in rules.gates.items() if values.get(name, 1) < lines[0]]
    return (Verdict.FAIL, about(failed, case, rules, values)) if failed else None


def _unanswered(case: Measurement) -> _Outcome | None:
    if not case.gaps:
        return None
    if reasons := about_gaps(case, Absence.NO_EVIDENCE):
        return Verdict.REVIEW, reasons + about_gaps(case, Absence.LOST)
    if reasons := about_gaps(case, Absence.LOST):
        return Verdict.UNGRADED, reasons
    return None


def _held_regardless(case: Measurement, rules: Rules, values: dict[str, float]) -> _Outcome | None:
    vetoed = [
        name
        for name, line in rules.vetoes.items()
        if name in values and round(1 - values[name], DIGITS) >= line
    ]
    reasons = about(vetoed, case, rules, values) if vetoed else []
    if globs := tuple(rules.policy.sensitive_paths):
        touched = [path for path in case.facts.paths if matches(path, globs)]
        reasons += [Reason(f"It touches a sensitive path: {path}") for path in touched]
    return (Verdict.REVIEW, reasons) if reasons else None


def _inapplicable(case: Measurement, rules: Rules, missing: list[str]) -> _Outcome | None:
    holding = {n: Verdict(rules.missing[n].then) for n in missing if rules.missing[n].holds}
    if not holding:
        return None
    reasons = [
        Reason(f"{name} is needed and does not apply: {_why(name, case)}. See policy.missing.")
        for name in holding
    ]
    return max(holding.values(), key=SEVERITY.__getitem__), reasons


def _banded(
    case: Measurement, rules: Rules, values: dict[str, float], composite: float | None
) -> _Outcome:
    policy = rules.policy
    if composite is None and (rules.weights or values.keys().isdisjoint(rules.vetoes)):
        return Verdict.UNSCORABLE, [
            Reason("No question that could decide this case applies to it.")
        ]

    undecided = [name for name, lines in rules.gates.items() if values.get(name, 1) < lines[1]]
    if rules.weights and composite is not None and composite < policy.pass_at:
        failed = composite < policy.fail_below
        side, line = ("fail", policy.fail_below) if failed else ("pass", policy.pass_at)
        shown = figure(composite) if round(composite, 3) < line else composite
        low = [name for name in rules.weights if name in values and values[name] < policy.pass_at]
        low.sort(key=lambda name: (values[name] - 1) * rules.weights[name])
        reasons = about([*dict.fromkeys(low[:3] + undecided)], case, rules, values)
        reasons += [
            Reason(f"{name} counts as {choice.impute:g}: {_why(name, case)}.")
            for name, choice in rules.missing.items()
            if choice.impute is not None and name not in values
        ]
        reasons.append(Reason(f"The composite, {shown}, is under the {side} line, {line}."))
        return Verdict.FAIL if failed else Verdict.REVIEW, reasons

    reasons = about(undecided, case, rules, values) if undecided else []
    for part in case.parts:
        for name, answer in part.answers.items():
            if name in rules.weights and (scale := rules.scales[name]).type == "score":
                confidence = confidence_of(answer, scale)
                if confidence < policy.min_confidence:
                    says = f"Score {name}: {figure(values[name])}, with confidence only"
                    where = part.name and f" in {part.name}"
                    reasons.append(Reason(f"{says} {figure(confidence)}{where}.", name))
    return Verdict.REVIEW if reasons else Verdict.PASS, reasons


def _uncalibrated(case: Measurement, rules: Rules) -> list[Reason]:
    wanted = rules.policy.calibrated_for
    if wanted is None:
        return []
    return [
        Reason(f"The policy was calibrated for {wanted}, and {model} answered. Calibrate it again.")
        for model in {part.reply.model for part in case.parts} - {wanted}
    ]


def _why(name: str, case: Measurement) -> str:
    return case.gaps[name].cause if name in case.gaps else "the case has no such question"
