"""Summaries, forecasts and single cases, for a person at a terminal."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from msgspec import to_builtins
from typer import style

from regrade.core.label import UNNAMED
from regrade.core.reasons import describe, figure
from regrade.core.result import Result
from regrade.core.verdict import Verdict
from regrade.decide.values import answers_by_question
from regrade.present.counterfactuals import counterfactual_sentences
from regrade.present.policy import applied_rules
from regrade.present.text import (
    aligned,
    case_name,
    clipped,
    count,
    dollars,
    duration,
    escape,
    percentage,
    percents,
)
from regrade.present.trials import TRIAL_COLUMNS, TRIALS_EXPLAINED, trial_rows, trial_totals
from regrade.store.samples import SampleSummary
from regrade.store.summary import Summary
from regrade.suite.rules import Rules
from regrade.suite.schema import Suite

if TYPE_CHECKING:
    from regrade.engine.forecasting import Forecast
    from regrade.engine.rescoring import Rescored

_COLOURS = {"pass": "green", "fail": "red", "ungraded": "magenta"}
# However large a run is, its summary should fit on one screen.
_MAX_CASES, _MAX_REASONS, _MAX_ERRORS, _MAX_NOTES, _MAX_CHANGES = 5, 10, 3, 5, 10
_MAX_LINE_CHARS = 400
_CHECK_WORDS = {
    None: "",
    "no_conflict": "nothing goes against it: ",
    "enough": "enough alone: ",
    "unrelated": "unrelated: ",
}
_ANSWER_WORDS = {
    "noul": "probability",
    "score": "score",
    "choice": "choice",
    "confidence": "confidence",
}
"""The fields of an answer that are shown, each with the word that is printed before it."""


def headline(summary: Summary) -> str:
    """Return what the exit status means for this run, in a sentence or two."""
    if summary.shard:
        return f"{_outcome(summary)} This is only part of a run: shard {summary.shard}."
    return _outcome(summary)


def _outcome(summary: Summary) -> str:
    verdicts, status = summary.verdicts, summary.exit_status
    if summary.sample:
        return _sample_outcome(summary, summary.sample)
    if not summary.finished:
        return f"Incomplete: {summary.stopped}".rstrip(".") + "."
    if status == 4:
        return _answers_missing(summary)
    if not summary.cases:
        return "No case belongs to this shard."
    if summary.advisory:
        return "Advisory: the verdicts block nothing."
    if summary.calibrated_for and status == 3:
        return f"Held: this is a replay, under thresholds calibrated for {summary.calibrated_for}."
    if summary.min_pass_rate is not None:
        rate, wanted = percents(verdicts["pass"] / summary.cases, summary.min_pass_rate)
        return (
            f"{'Failed' if status else 'Passed'}: the pass rate is {rate},"
            f" and the policy asks for {wanted}."
        )
    if status == 1:
        return f"Failed: {count(verdicts['fail'], 'case')} failed."
    if status == 3:
        return f"Held: {count(summary.cases - verdicts['pass'], 'case')} for a person to review."
    return "Passed: every case passed."


def _answers_missing(summary: Summary) -> str:
    ungraded = summary.verdicts["ungraded"]
    if summary.unanswered > ungraded:
        return f"Incomplete: an answer is missing for {count(summary.unanswered, 'case')}."
    return f"Incomplete: {count(ungraded, 'case')} could not be graded."


def _sample_outcome(summary: Summary, sample: SampleSummary) -> str:
    size = f"a random sample of {sample.cases:,} of {sample.of:,} cases"
    if sample.conclusion is None:
        return f"Incomplete: this is {size}, and no verdict on the whole."
    if summary.exit_status == 4:
        return f"{_answers_missing(summary)} This is {size}."
    if summary.advisory:
        return f"Advisory: the verdicts block nothing. This is {size}."
    word, side = ("Failed", "is under") if summary.exit_status else ("Passed", "reaches")
    return (
        f"{word}: {size} shows that the pass rate {side} the"
        f" {percentage(summary.min_pass_rate or 0)} that the policy asks for."
    )


def sample_totals(sample: SampleSummary) -> str:
    """Return what a sample says about the pass rate, in two sentences."""
    low, high = sample.pass_rate_interval
    return (
        f"{sample.pass_rate:.1%} of {count(sample.cases, 'random case')} passed (seed"
        f" {sample.seed}). Of all {sample.of:,}, {low:.1%} to {high:.1%} would, at 95% confidence."
    )


def summary_lines(summary: Summary) -> Iterator[str]:
    """Yield the worst cases, the errors, the totals and the headline."""
    yield from problem_lines(summary)
    if summary.worst or summary.errors:
        yield ""
    trial_table = aligned([TRIAL_COLUMNS, *trial_rows(summary)])
    yield from (_row(name, text) for name, text in total_facts(summary, trial_table))
    colour = {0: "green", 3: "yellow"}.get(summary.exit_status, "red")
    yield "\n" + style(escape(headline(summary)), fg=colour, bold=True)


def problem_lines(summary: Summary) -> Iterator[str]:
    """Yield the worst cases with their reasons, and then the errors."""
    yield from _worst_lines(summary)
    yield from _error_lines(summary)


def total_facts(summary: Summary, trial_table: Iterable[str] = ()) -> Iterator[tuple[str, str]]:
    """Yield each total as its name and its text, which is escaped and may be coloured."""
    yield from _case_totals(summary)
    if summary.sample:
        yield "Sample", sample_totals(summary.sample)
    if summary.trials:
        yield "Trials", trial_totals(summary.trials)
        yield from (("", line) for line in (*trial_table, TRIALS_EXPLAINED))
    yield from _cost_totals(summary)
    if summary.models:
        provider = "" if summary.provider == "typesafe" else f" ({summary.provider})"
        yield "Model", escape(summary.models[0] + provider)
    if summary.pace:
        yield "Pace", escape(summary.pace)
    yield from (("Note", escape(note)) for note in summary.notes[-_MAX_NOTES:])
    if earlier := len(summary.notes[:-_MAX_NOTES]):
        yield "Note", f"--json has {count(earlier, 'earlier note')}."
    yield "Run", escape(summary.run)
    yield "Head hash", str(summary.head)


def _worst_lines(summary: Summary) -> Iterator[str]:
    shown = summary.worst[:_MAX_CASES]
    if not shown:
        return
    total = summary.cases - summary.verdicts["pass"] - summary.verdicts["ungraded"]
    which = f" ({len(shown)} of {total:,})" if total > len(shown) else ""
    yield style(f"Worst cases{which}", bold=True)
    reasons_each = _MAX_REASONS // len(shown)
    for case in shown:
        name = style(escape(case_name(case.case, case.source)), bold=True)
        composite = "" if case.composite is None else f"  {figure(case.composite)}"
        reasons = case.reasons[:reasons_each]
        title = f"  {_verdict(case.verdict)}  {name}{composite}"
        if reasons != case.reasons:
            title += f"  ({len(reasons)} of {len(case.reasons)} reasons)"
        yield title
        yield from (f"      {escape(clipped(reason, _MAX_LINE_CHARS))}" for reason in reasons)


def _error_lines(summary: Summary) -> Iterator[str]:
    if summary.errors:
        yield style("Errors", bold=True)
    for error in summary.errors[:_MAX_ERRORS]:
        yield f"  {count(error.cases, 'case')}: {escape(error.cause)}"
        example = escape(clipped(error.example, _MAX_LINE_CHARS))
        yield f"      {'at' if error.cases == 1 else 'such as'} {example}"
    if summary.errors[_MAX_ERRORS:]:
        yield "  There are other kinds of error too. --json lists more."


def _case_totals(summary: Summary) -> Iterator[tuple[str, str]]:
    counts = [f"{n:,} {_verdict(name)}" for name, n in summary.verdicts.items() if n]
    repeats = f" x {summary.repeats} repeats" if summary.repeats > 1 else ""
    yield "Cases", f"{summary.cases:,}{repeats}: {', '.join(counts) or 'none finished'}"
    if summary.unanswered > summary.verdicts["ungraded"]:
        yield "Answers", f"{count(summary.unanswered, 'case')} with an answer missing"
    if summary.settled_by_labels:
        yield "Labels", f"{count(summary.settled_by_labels, 'case')} settled by a label"
    if summary.reviewers.keys() - {UNNAMED}:
        names = [f"{name} ({cases:,})" for name, cases in summary.reviewers.items()]
        yield "Reviewers", escape(clipped(", ".join(names), _MAX_LINE_CHARS))
    if summary.disputed:
        yield "Disputed", f"{count(summary.disputed, 'case')} on which reviewers disagree"
        listed = {case.case for case in summary.worst[:_MAX_CASES]}
        for case, said in list(summary.disputes.items())[:_MAX_CASES]:
            if case not in listed:
                yield "", escape(clipped(f"{case}: {'; '.join(said)}", _MAX_LINE_CHARS))
    if summary.repeats > 1:
        named = escape(", ".join(summary.unstable_cases[:_MAX_CASES]))
        examples = f", such as {named}" if named else ""
        yield "Unstable", f"{count(summary.unstable, 'case')}{examples}"


def _cost_totals(summary: Summary) -> Iterator[tuple[str, str]]:
    spent = [count(summary.requests, "request"), count(summary.input_tokens, "token")]
    if summary.failed_attempts:
        spent.append(count(summary.failed_attempts, "failed attempt"))
    if summary.reused_replies:
        spent.append(f"{count(summary.reused_replies, 'answer')} reused at no cost")
    yield "Cost", f"{dollars(summary.cost_usd)}: {', '.join(spent)}"
    if summary.unconfirmed_tokens:
        tokens = count(summary.unconfirmed_tokens, "token")
        yield "", f"This includes about {tokens} that may have been billed with no reply."


def change_lines(rescored: "Rescored") -> Iterator[str]:
    """Yield the verdicts that a rescore changed."""
    changes = rescored.changes
    kinds = Counter(f"{change.before} to {change.after}" for change in changes)
    tally = ", ".join(f"{number:,} {kind}" for kind, number in kinds.most_common())
    title = f"{count(len(changes), 'verdict')} changed"
    yield style(f"{title}: {tally}" if tally else title, bold=True)
    for case, repeat, before, after in changes[:_MAX_CHANGES]:
        name = escape(case_name(case, rescored.run.results(case)[0].source))
        which = f" (repeat {repeat})" if repeat else ""
        yield f"  {_verdict(before)} -> {_verdict(after)}  {name}{which}"
    if more := len(changes[_MAX_CHANGES:]):
        yield f"  and {more:,} more: --json lists them all."
    yield ""


def forecast_lines(forecast: "Forecast") -> Iterator[str]:
    """Yield what a run would send, cost and take."""
    kinds = {
        "failing a check": forecast.failed_checks,
        "without evidence": forecast.without_evidence,
        "in several requests": forecast.split,
        "too long": forecast.oversize,
        "unreadable": forecast.bad_lines,
    }
    detail = ", ".join(f"{number:,} {kind}" for kind, number in kinds.items() if number)
    yield _row("Cases", f"{forecast.cases:,}: {detail}" if detail else f"{forecast.cases:,}")
    yield _row("Requests", f"{forecast.requests:,}")
    if forecast.reused:
        yield _row("Reused", f"{count(forecast.reused, 'answer')} at no cost")
    yield _row("Tokens", f"about {forecast.input_tokens:,}")
    if forecast.cost_usd is None:
        yield _row("Cost", "unknown: add --price, with the dollars for a million input tokens")
    else:
        yield _row("Cost", f"about {dollars(forecast.cost_usd)}")
    if forecast.duration_s is not None:
        yield _row("Time", f"{duration(forecast.duration_s)}, limited by {forecast.bound_by}")
    yield from (_row("Problem", escape(problem)) for problem in forecast.problems)
    yield from (_row("Warning", escape(warning)) for warning in forecast.warnings)


def result_lines(result: Result, suite: Suite) -> Iterator[str]:
    """Yield one result in full: its reasons, then each question with its answers."""
    rules = applied_rules(result, suite)
    measurement, review = result.measurement, result.review
    composite = "" if result.composite is None else f"  composite {figure(result.composite)}"
    name = style(escape(result.case), bold=True)
    yield f"{_verdict(result.verdict)}  {name}  repeat {result.repeat}{composite}"
    yield from (f"  {escape(reason)}" for reason in result.explanation)
    yield from (f"  {escape(change)}" for change in counterfactual_sentences(result, suite))
    yield ""
    parts = answers_by_question(measurement)
    for key, question in measurement.questions.items():
        value = figure(result.values[key]) if key in result.values else "none"
        role = "no rule applied" if measurement.problem else role_of(key, rules)
        yield f"  {value:<5} {question.type.title()} {escape(key)}  ({role})"
        yield f"        {escape(question.text)}"
        if key in measurement.gaps:
            yield f"        No value: {escape(describe(measurement.gaps[key]))}"
        for part, answer, kind in parts.get(key, ()):
            fields = to_builtins(answer)
            said = ", ".join(
                f"{word} {fields[field]}"
                for field, word in _ANSWER_WORDS.items()
                if field in fields
            )
            if part.name:
                said += f" in {part.name}"
            yield f"        {_CHECK_WORDS[kind]}{escape(said)}"
    yield ""
    for check, passed in result.facts.checks.items():
        yield _row("Check", f"{escape(check)} {'passed' if passed else 'failed'}")
    if result.facts.label:
        yield _row("Truth", escape(result.facts.label))
    for each in review.reviewers:
        told = [each.label and each.says, each.reviewer, each.time, each.reason]
        yield _row("Label", escape(", ".join(filter(None, told))))
        if each.answers_in_words:
            yield _row("", escape(each.answers_in_words))
    if review.rating is not None and len(review.reviewers) > 1:
        yield _row("Rating", f"{review.rating:.2f} on average")
    if measurement.parts:
        yield _row("Model", escape(measurement.parts[0].reply.model))
    yield _row("Source", escape(result.source))
    yield _row("State", result.state_sha256 or "unreadable")


def role_of(name: str, rules: Rules) -> str:
    """Return the part that a question plays in the policy, in words."""
    roles = []
    if gate := rules.gates.get(name):
        roles.append(f"gate: fail below {gate.fail_below:g}, pass at {gate.pass_at:g}")
    if name in rules.vetoes:
        roles.append(f"veto at {rules.vetoes[name]:g}")
    if name in rules.weights:
        roles.append(f"weight {rules.weights[name]:.2f}")
    return "; ".join(roles) or "observed"


def _verdict(verdict: Verdict | str) -> str:
    return style(verdict, fg=_COLOURS.get(verdict, "yellow"))


def _row(name: str, text: str) -> str:
    return f"{style(f'{name:<11}', dim=True)}{text}"
