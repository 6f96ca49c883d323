"""The decision: find every cause that keeps a case from passing. The first gives the verdict."""

from collections.abc import Iterator
from fnmatch import fnmatch
from operator import mul

from msgspec.structs import replace

from regrade.core.answer import ScoreAnswer
from regrade.core.case import Facts
from regrade.core.cause import ORDER, VERDICTS, Absence, Cause, CauseCode
from regrade.core.globs import is_exempt, may_match
from regrade.core.reasons import describe, first_few
from regrade.core.result import Decision, Margins, Measurement
from regrade.core.verdict import Verdict
from regrade.decide.thresholds import misses, narrower, veto_fires, veto_margin
from regrade.decide.values import (
    answers_by_question,
    best_possible_values,
    confidence_of,
    deciding_answer,
    rounded,
    values_of,
)
from regrade.suite.policy import Policy
from regrade.suite.rules import Rules

_WEIGHTED_NAMED = 3
_MISSING_CODES = {
    "fail": CauseCode.MISSING_FAILS,
    "unscorable": CauseCode.MISSING_UNSCORABLE,
    "review": CauseCode.MISSING_NEEDS_REVIEW,
}
_NO_ANSWER = Cause(CauseCode.NO_ANSWER, detail="the judge gave no usable answer")
_NO_MARGINS = Margins()


def decide(measurement: Measurement, rules: Rules, *, any_model: bool = False) -> Decision:
    """With `any_model`, the thresholds apply even if they were calibrated for another model."""
    facts, policy = measurement.facts, rules.policy
    if measurement.problem is not None:
        causes = [measurement.problem, *_failed_checks(facts), *_sensitive_paths(facts, policy)]
        return Decision(Verdict.UNGRADED, None, causes, {}, [], _NO_MARGINS)
    has_files = policy.sensitive_paths or facts.unread_files or facts.renamed_files or facts.media
    causes = list(_from_files(facts, policy)) if has_files else []
    if not all(facts.checks.values()):
        return Decision(Verdict.FAIL, None, [*_failed_checks(facts), *causes], {}, [], _NO_MARGINS)

    values = values_of(measurement, rules)
    unanswered = _unanswered(measurement, rules, values)
    causes += unanswered.values()
    missing = []
    if not rules.missing.keys() <= values.keys():
        missing = [name for name in rules.missing if name not in values and name not in unanswered]
    for name in missing:
        if (choice := rules.missing[name]).holds:
            causes.append(Cause(_MISSING_CODES[choice.then], name, detail=_why(name, measurement)))

    composite = composite_of(values, missing, unanswered, rules)
    only_vetoes_decide = not rules.weights and not values.keys().isdisjoint(rules.vetoes)
    explained = unanswered or (missing and any(rules.missing[name].holds for name in missing))
    if composite is None and not only_vetoes_decide and not explained:
        causes.append(Cause(CauseCode.NOTHING_APPLIES))
    margins = _ThresholdChecks(measurement, rules, values, causes).check_all(composite, missing)
    if policy.calibrated_for is not None and not any_model:
        for model in {part.reply.model for part in measurement.parts} - {policy.calibrated_for}:
            causes.append(Cause(CauseCode.OTHER_MODEL, subject=model, detail=policy.calibrated_for))

    if not causes:
        return Decision(Verdict.PASS, composite, causes, values, missing, margins)
    causes.sort(key=lambda cause: ORDER[cause.code])
    return Decision(VERDICTS[causes[0].code], composite, causes, values, missing, margins)


def check_thresholds(
    measurement: Measurement, rules: Rules, values: dict[str, float], composite: float | None
) -> tuple[list[Cause], Margins]:
    """The causes and margins of a case that only its values and confidences can block."""
    causes: list[Cause] = []
    margins = _ThresholdChecks(measurement, rules, values, causes).check_all(composite, [])
    causes.sort(key=lambda cause: ORDER[cause.code])
    return causes, margins


def _failed_checks(facts: Facts) -> Iterator[Cause]:
    for name, passed in facts.checks.items():
        if not passed:
            detail = first_few(facts.check_details.get(name, ()))
            yield Cause(CauseCode.CHECK_FAILED, subject=name, detail=detail)


def _sensitive_paths(facts: Facts, policy: Policy) -> Iterator[Cause]:
    sensitive = tuple(policy.sensitive_paths)
    for path in facts.paths if sensitive else ():
        if may_match(path, sensitive, is_exact=facts.paths_exact):
            yield Cause(CauseCode.SENSITIVE_PATH, subject=path)


def _from_files(facts: Facts, policy: Policy) -> Iterator[Cause]:
    yield from _sensitive_paths(facts, policy)
    if policy.sensitive_paths and not facts.paths_known:
        yield Cause(CauseCode.UNKNOWN_PATHS)
    exempt = tuple(policy.exempt_binaries)
    # Nobody may ever have read an exempt file, so under a name that is not exempt it is new.
    once_exempt = [new for old, new in facts.renamed_files if is_exempt(old, exempt)]
    for path in dict.fromkeys([*facts.unread_files, *once_exempt]):
        if not is_exempt(path, exempt):
            yield Cause(CauseCode.UNREAD_FILE, subject=path)
    for media_type in facts.media:
        if not any(fnmatch(media_type, kind) for kind in policy.exempt_binaries if "/" in kind):
            yield Cause(CauseCode.UNREAD_MEDIA, subject=media_type)


def _unanswered(
    measurement: Measurement, rules: Rules, values: dict[str, float]
) -> dict[str, Cause]:
    """The questions that apply and have no value. One with no stated reason counts as lost."""
    gaps = measurement.gaps
    if not gaps and len(values) == len(rules.scales):
        return {}
    unexplained = {name: _NO_ANSWER for name in rules.scales if name not in values}
    return {
        name: replace(gap, question=name)
        for name, gap in (unexplained | gaps).items()
        if gap.absence is not Absence.NOT_APPLICABLE
    }


def composite_of(
    values: dict[str, float], missing: list[str], unanswered: dict[str, Cause], rules: Rules
) -> float | None:
    """None if a value that it needs is absent. With no weights, it is the lowest gate's value."""
    weights = rules.weights
    if not weights:
        if unanswered and not unanswered.keys().isdisjoint(rules.gates):
            return None
        return min([values[name] for name in rules.gates if name in values], default=None)
    if missing:
        choices = {name: rules.missing[name] for name in missing}
        dropped = {name for name, choice in choices.items() if choice.then == "renormalise"}
        weights = {name: weight for name, weight in weights.items() if name not in dropped}
        values = values | {name: c.impute for name, c in choices.items() if c.impute is not None}
    if not weights or not weights.keys() <= values.keys():
        return None
    weighted = map(values.__getitem__, weights)
    if rules.policy.combiner == "minimum":
        return min(weighted)
    return rounded(sum(map(mul, weights.values(), weighted)) / sum(weights.values()))


def _why(name: str, measurement: Measurement) -> str:
    gap = measurement.gaps.get(name)
    return describe(gap) if gap else "the case has no such question"


class _ThresholdChecks:
    """Compares one case's values with each threshold, and adds a cause for each one missed."""

    __slots__ = ("_causes", "_measurement", "_rules", "_values")

    def __init__(
        self, measurement: Measurement, rules: Rules, values: dict[str, float], causes: list[Cause]
    ) -> None:
        if measurement.gaps and any(part.name for part in measurement.parts):
            values = values | best_possible_values(measurement, rules)
        self._measurement, self._rules = measurement, rules
        self._values, self._causes = values, causes

    def check_all(self, composite: float | None, missing: list[str]) -> Margins:
        rules = self._rules
        veto = self._vetoes() if rules.vetoes else None
        held_earlier = bool(self._causes)
        policy_pass, policy_fail, gate_pass, gate_fail = self._gates()
        if rules.weights and composite is not None:
            self._composite(composite)
            policy_pass = narrower(policy_pass, composite, rules.policy.pass_at)
            if not held_earlier:
                policy_fail = narrower(policy_fail, composite, rules.policy.fail_below)
        elif rules.weights and held_earlier:
            # A release of the missing answers must not also release low ones among the rest.
            best_values = dict.fromkeys(rules.weights, 1.0) | self._values
            at_best = composite_of(best_values, missing, {}, rules)
            if at_best is not None:
                self._composite(at_best, detail="at best")
        confidence = self._confidence() if rules.weighted_scores else None
        return Margins(policy_pass, policy_fail, gate_pass, gate_fail, veto, confidence)

    def _vetoes(self) -> float | None:
        margins = []
        for name, review_at in self._rules.vetoes.items():
            if (value := self._values.get(name)) is not None:
                margins.append(veto_margin(value, review_at))
                if veto_fires(value, review_at):
                    self._add(CauseCode.VETO, name, rounded(1 - value), review_at)
        return min(margins, default=None)

    def _gates(self) -> tuple[float | None, float | None, float | None, float | None]:
        values, policy = self._values, self._rules.policy
        policy_pass = policy_fail = gate_pass = gate_fail = None
        for names, (fail_below, pass_at), states_fail, states_pass in self._rules.gate_groups:
            if not (present := [values[name] for name in names if name in values]):
                continue
            lowest = min(present)
            if states_pass:
                gate_pass = narrower(gate_pass, lowest, pass_at)
            else:
                policy_pass = narrower(policy_pass, lowest, policy.pass_at)
            if states_fail:
                gate_fail = narrower(gate_fail, lowest, fail_below)
            else:
                policy_fail = narrower(policy_fail, lowest, policy.fail_below)
            if misses(lowest, pass_at):
                for name in names:
                    if name in values and misses(values[name], fail_below):
                        self._add(CauseCode.GATE_FAILED, name, values[name], fail_below)
                    elif name in values and misses(values[name], pass_at):
                        self._add(CauseCode.GATE_LOW, name, values[name], pass_at)
        return policy_pass, policy_fail, gate_pass, gate_fail

    def _composite(self, composite: float, detail: str = "") -> None:
        values, rules, policy = self._values, self._rules, self._rules.policy
        if not misses(composite, policy.pass_at):
            return
        if misses(composite, policy.fail_below):
            code, threshold = CauseCode.COMPOSITE_FAILED, policy.fail_below
        else:
            code, threshold = CauseCode.COMPOSITE_LOW, policy.pass_at
        self._causes.append(Cause(code, value=composite, threshold=threshold, detail=detail))
        losses = [
            ((values[name] - 1) * weight, name)
            for name, weight in rules.weights.items()
            if name in values
        ]
        for rank, (_, name) in enumerate(sorted(losses)):
            # A release covers what is named, so a light answer that collapses must be named too.
            is_named = rank < _WEIGHTED_NAMED or values[name] < composite / 2
            if is_named and misses(values[name], policy.pass_at):
                self._add(CauseCode.WEIGHTED_LOW, name, values[name], policy.pass_at)
        if len(losses) < len(rules.weights):
            for name, choice in rules.missing.items():
                if choice.impute is not None and name not in values:
                    why = _why(name, self._measurement)
                    cause = Cause(CauseCode.IMPUTED, name, value=choice.impute, detail=why)
                    self._causes.append(cause)

    def _confidence(self) -> float | None:
        needed, lowest = self._rules.policy.min_confidence, None
        for part in self._measurement.parts:
            answers = part.answers
            for name in self._rules.weighted_scores:
                if isinstance(answer := answers.get(name), ScoreAnswer):
                    confidence = confidence_of(answer)
                    if lowest is None or confidence < lowest:
                        lowest = confidence
                    if misses(confidence, needed):
                        self._causes.append(
                            Cause(
                                CauseCode.LOW_CONFIDENCE,
                                name,
                                value=confidence,
                                threshold=needed,
                                part=part.name,
                            )
                        )
        return None if lowest is None else lowest - needed

    def _add(self, code: CauseCode, name: str, value: float, threshold: float) -> None:
        measurement, part = self._measurement, ""
        if len(measurement.parts) > 1:
            found = answers_by_question(measurement)[name]
            if len(found) > 1:
                part = deciding_answer(name, found, measurement, self._rules).part.name
        harm = self._rules.scales[name].harm
        self._causes.append(Cause(code, name, None, value, threshold, harm, part))
