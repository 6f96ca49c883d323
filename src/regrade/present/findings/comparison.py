"""A comparison of two runs, for people."""

from collections.abc import Iterator

from regrade.analysis.comparison.attribution import RERUN
from regrade.analysis.comparison.findings import (
    AccuracyChange,
    ComparedRun,
    Comparison,
    PairedChange,
    PassRateBounds,
)
from regrade.present.findings.comparison_tables import (
    SHOWN,
    comparison_tables,
    got_worse,
    graded_moves,
    moves_by_way,
)
from regrade.present.findings.page import FindingsPage
from regrade.present.text import command, count, dollars, percents

_CONCLUSIONS = {
    "better": "Better",
    "none": "Not changed",
    "worse": "Worse",
    "regression": "Changed",
    "cannot_tell": "Cannot tell",
}
_ACCURACY = {
    "more": "It is more accurate",
    "less": "It is less accurate",
    "unclear": "It is not clearly more or less accurate",
}


def conclusion_name(found: Comparison) -> str:
    if found.unchanged:
        return "Nothing changed"
    if found.conclusion == "none" and found.differs == "outputs":
        return "Not worse"
    return _CONCLUSIONS[found.conclusion]


def headline(found: Comparison) -> str:
    """The conclusion in one sentence, and in a second what labels say of a new grader."""
    if found.stopped:
        return f"The replay stopped after {count(found.pairs, 'case')}: {found.stopped}"
    if not found.pass_rate:
        return "Cannot tell: there is nothing to compare."
    if found.unchanged:
        return (
            f"{conclusion_name(found)}: the base's {count(found.pairs, 'case')} kept the same"
            " output and grader, and every answer was reused."
        )
    if found.differs == "both" and found.conclusion == "cannot_tell":
        return "Cannot tell: both the outputs and the grader differ."
    said = _of_outputs(found, found.pass_rate, found.bounds) if found.bounds else _of_grader(found)
    accuracy = f" {_of_accuracy(found.accuracy)}" if found.accuracy else ""
    return f"{conclusion_name(found)}: {said}.{accuracy}"


def comparison_page(found: Comparison, rest: str | None = None) -> FindingsPage:
    """The comparison as a page, with the top few of each list.

    `rest` is the command that grades the rest of a sample, if it is known.
    """
    return FindingsPage(
        headline(found),
        found.exit_status,
        [*_facts(found)],
        [] if found.unchanged else [*comparison_tables(found)],
        [*_next_steps(found, rest)],
    )


def left_out_facts(found: Comparison) -> Iterator[tuple[str, str]]:
    for left in found.left_out[:SHOWN]:
        reason, examples = left.reason.rstrip("."), ", ".join(left.examples[:3])
        yield "Left out", f"{count(left.cases, 'case')} {reason} (such as {examples})"


def true_rate_facts(found: Comparison) -> Iterator[tuple[str, str]]:
    if (rate := found.true_pass_rate) is None:
        return
    chosen = "labels that are assumed to be random" if rate.assumed_random else "random labels"
    text = (
        f"The true pass rate went from {rate.before:.1%} to {rate.after:.1%}: {rate.change:+.1%}"
        f" ({rate.low:+.1%} to {rate.high:+.1%}), by {rate.labels_before:,} and"
        f" {rate.labels_after:,} {chosen}."
    )
    hidden_loss = rate.high < 0 and found.conclusion in ("better", "none")
    if hidden_loss or (rate.low > 0 and found.conclusion == "worse"):
        text += " This contradicts the grader, which alone decides the conclusion."
    yield "Labels", text


def _of_outputs(found: Comparison, rate: PairedChange, bounds: PassRateBounds) -> str:
    margin = f"{found.margin * 100:g}%"
    why = {
        "better": f"a gain of at least {bounds.low:.2%}",
        "none": f"a loss of at most {max(-bounds.low, 0):z.2%}, under the {margin} margin",
        "worse": f"a loss of at least {-bounds.high:.2%}",
        "cannot_tell": f"{bounds.low:+.2%} to {bounds.high:+.2%}, with a {margin} margin",
    }[found.conclusion]
    if found.conclusion == "none" and not bounds.got_worse and not bounds.unknown:
        why = "no task got worse on average" if found.flips.stricter else "no case got worse"
    passes = "went from {} to {}".format(*percents(rate.before, rate.after))
    if not rate.change:
        passes = f"stayed at {rate.after:.1%}"
    cases = count(rate.pairs, "case" if rate.pairs == found.pairs else "task")
    return f"passes {passes} over {cases}{_in_shard(found)} ({why})"


def _of_grader(found: Comparison) -> str:
    changed, margin = found.changed, f"{found.margin * 100:g}%"
    bounds = {
        "none": f"at most {changed.high:.2%}, under the {margin} margin",
        "regression": f"at least {changed.low:.2%}, over the {margin} margin",
        "cannot_tell": f"{changed.low:.2%} to {changed.high:.2%}, with a {margin} margin",
    }[found.conclusion]
    cases = count(found.pairs, "sampled case" if found.sample else "case") + _in_shard(found)
    same_output = " with the same output" if found.differs == "both" else ""
    return f"{changed.cases:,} of {cases} changed verdict{same_output} ({bounds})"


def _of_accuracy(found: AccuracyChange) -> str:
    if not found.toward_label and not found.away_from_label:
        return f"It is as accurate as before on {count(found.pairs, 'labelled case')}."
    return (
        f"{_ACCURACY[found.conclusion]}: {count(found.toward_label, 'verdict')} moved toward the"
        f" label, and {found.away_from_label:,} away."
    )


def _in_shard(found: Comparison) -> str:
    shard = found.base.shard
    return f" in shard {shard}" if shard and shard == found.new.shard else ""


def _facts(found: Comparison) -> Iterator[tuple[str, str]]:
    if not found.stopped:
        yield from (("Why", doubt) for doubt in found.doubts)
        if sample := found.sample:
            taken = f"{sample.cases:,} of {sample.of:,} cases"
            yield "Sample", f"{taken}, at random (seed {sample.seed})."
    if found.pairs and not found.unchanged:
        yield from _differences(found)
    if (rate := found.pass_rate) and 1 < rate.groups < rate.pairs:
        yield "Groups", f"{rate.groups:,}. The intervals take each as one unit."
    yield from true_rate_facts(found)
    yield from left_out_facts(found)
    yield "Base", _run_facts(found.base)
    yield "New", _run_facts(found.new)
    yield from (("Note", note) for note in found.notes)


def _differences(found: Comparison) -> Iterator[tuple[str, str]]:
    flips, band = found.flips, found.changed.noise_band
    outputs = f"The outputs, in {found.edited:,} of {count(found.pairs, 'case')}"
    if found.differs == "outputs":
        yield "Differs", f"{outputs}. The grader is the same."
        passes = f"{flips.lost_pass:,} lost a pass, and {flips.gained_pass:,} gained one"
        worse, better, held = map(len, moves_by_way(found).values())
        moves = f"{worse:,} got worse and {better:,} better"
        if held:
            moves += f", and {held:,} became held"
        each = (
            "Within the tasks, " if found.pass_rate and found.pass_rate.pairs < found.pairs else ""
        )
        yield "Moved", f"{each}{moves}; {passes}"
        return
    if found.differs == "both":
        layers = ", ".join(layer for layer in found.attribution.differing if layer != "cases")
        grader = f"the grader's {layers}" if layers else "the cases' own questions or checks"
        yield "Differs", f"{outputs}, and {grader}."
    if flips.total:
        ways = f"{flips.stricter:,} stricter, {flips.laxer:,} more lenient"
        if found.differs == "both":
            yield "Flips", ways
        elif band is None:
            yield "Flips", f"{ways}; the policies differ, so all count"
        else:
            noise = flips.total - found.changed.cases
            yield "Flips", f"{ways}; {noise:,} within the noise band of {band:.2g}"
    causes = [
        f"{' + '.join(cause.layers).replace(RERUN, 'asking again')} ({count(cause.flips, 'flip')})"
        for cause in found.attribution.causes
    ]
    yield "Cause", ", ".join(causes) or "no layer differs: the outputs and the grader are the same"


def _run_facts(run: ComparedRun) -> str:
    cost = "cost unknown" if run.cost_usd is None else f"{dollars(run.cost_usd)} spent"
    facts = [run.model or "no answers", cost]
    if run.latency_p50_ms is not None:
        facts += [
            f"{run.tokens_per_case:,.0f} tokens a case",
            f"median {run.latency_p50_ms:,.0f} ms",
        ]
    if run.noise:
        facts.append(f"{run.noise.flip_rate:.1%} flip between repeats")
    if run.shard:
        facts.insert(0, f"shard {run.shard}")
    return f"{run.run}: {', '.join(facts)}"


def _next_steps(found: Comparison, rest: str | None) -> Iterator[tuple[str, str]]:
    """What to run next. There is always something, unless the replay must first be resumed."""
    if found.stopped:
        return
    base, new, attribution = found.base.run, found.new.run, found.attribution
    if found.sample and rest:
        yield "To grade the rest:", rest
    elif found.sample:
        model = ["--model", found.new.model] if found.new.model else []
        purpose = "To grade the rest, with the flags that it had before except --stop-early:"
        yield purpose, command("replay", base, *model, "--out", new)
    if attribution.separating_run and attribution.separating_comparison:
        yield "To separate them, grade both outputs with one grader:", attribution.separating_run
        yield "Then compare only the outputs:", attribution.separating_comparison
    elif attribution.separating_run:
        first, together = attribution.inseparable[0], " and ".join(attribution.inseparable)
        why = f"The {together} changed at once, and cannot be told apart."
        yield f"{why} To change only the {first}:", attribution.separating_run
    elif attribution.differing == ["model"] and found.exit_status and found.flips.total:
        fit = ["calibrate", new, "--fit"]
        yield "To find thresholds that restore the old verdicts:", command(*fit, "--match", base)
        if found.labels:
            yield "Or those that best fit the labels:", command(*fit)
    elif not found.pass_rate:
        yield "To list the new run's cases and their ids:", command("export", new)
    elif found.flips.total:
        case = found.moved[0]
        if found.bounds:
            case = next(filter(got_worse, graded_moves(found)), case)
        yield "To see why a case flipped:", command("show", new, case.case)
    elif found.reused and found.conclusion == "cannot_tell" and found.differs != "outputs":
        yield "To ask the model again:", command("replay", base)
    elif not found.sample:
        yield "To see both runs in charts:", command("report", base, new)
