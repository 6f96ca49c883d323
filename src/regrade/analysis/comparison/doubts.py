"""Why a comparison cannot tell, what it left out, and what else its reader should know."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np

from regrade.analysis.comparison.changes import PairOutcome
from regrade.analysis.comparison.figures import Tasks
from regrade.analysis.comparison.findings import (
    Comparison,
    LeftOutCases,
    PairedChange,
    PassRateBounds,
)
from regrade.analysis.comparison.pairing import Pairs
from regrade.analysis.comparison.regression import ONE_WAY_P, TAIL, whole_bounds
from regrade.analysis.comparison.run_order import in_number_order
from regrade.analysis.comparison.runs import (
    GENERATED_IDS,
    calibrated_for_another_model,
    has_generated_ids,
    why_partial,
)
from regrade.analysis.comparison.sides import Matching, Side
from regrade.core.cause import LOST, UNREADABLE
from regrade.core.reasons import describe
from regrade.stats.paired import sign_test
from regrade.store.column_types import Ints, Mask
from regrade.store.columns import PASS, UNGRADED

_EXAMPLES = 5


def left_out(base: Side, new: Side, matching: Matching) -> list[LeftOutCases]:
    """The cases that are in no graded pair, by reason, with the commonest reason first."""
    pairs, noun = matching.pairs, "variant" if base.tag else "run"
    found = [
        LeftOutCases(
            f"only in the {name} {noun}",
            len(rows),
            [side.columns.case[n] for n in rows[:_EXAMPLES]],
        )
        for name, side, rows in (
            ("base", base, matching.only_base),
            ("new", new, matching.only_new),
        )
        if len(rows)
    ]
    ungraded = defaultdict(list)
    for row in np.flatnonzero(~pairs.graded):
        name, columns = ("base", pairs.old) if pairs.before[row] == UNGRADED else ("new", pairs.new)
        result = columns.result(row)
        cause = next(c for c in result.causes if c.code in LOST or c.code in UNREADABLE)
        without_details = describe(cause).partition(" (")[0]
        ungraded[f"ungraded in the {name} {noun}: {without_details}"].append(result.case)
    found += [LeftOutCases(why, len(ids), ids[:_EXAMPLES]) for why, ids in ungraded.items()]
    return sorted(found, key=lambda group: -group.cases)


def about_leniency(pairs: Pairs, outcomes: Ints, edited: Mask) -> str | None:
    """Say so if the judge has grown lenient on unchanged outputs, which would hide a loss."""
    changed = (outcomes == PairOutcome.CHANGED) & ~edited
    laxer = int(np.count_nonzero(changed & (pairs.after < pairs.before)))
    stricter = int(changed.sum()) - laxer
    if laxer <= stricter or sign_test(stricter, laxer) > ONE_WAY_P:
        return None
    return (
        f"The judge became more lenient on {laxer:,} cases that did not change, so a gain may be"
        " its own. Replay the base run, and compare with that."
    )


def about_unasked(pairs: Pairs, outcomes: Ints, margin: float) -> str | None:
    """Say so if the judge only seems steady because most cases never reached it."""
    asked = (pairs.old.replies.sizes > 0) | (pairs.new.replies.sizes > 0)
    if asked.all() or not pairs.graded.any():
        return None
    if not asked.any():
        return "The judge was asked about no case, so nothing shows whether it changed."
    if whole_bounds(outcomes[asked], 0).low <= margin:
        return None
    changed = np.count_nonzero(outcomes[asked] == PairOutcome.CHANGED)
    return f"Only {asked.sum():,} cases reached the judge, and {changed:,} of those changed."


def why_no_pairs(found: Comparison, base: Side, new: Side) -> str:
    if found.ungraded:
        return f"Each case that is in common ({found.ungraded:,}) is ungraded on one side or both."
    sizes = f"{base.name} has {len(base.task.keys):,}, and {new.name} has {len(new.task.keys):,}"
    if base.tag:
        return f"No group is in common: {sizes}. Variants are paired by `[fields] group`."
    if has_generated_ids(base.columns) or has_generated_ids(new.columns):
        return f"No case is in common: {sizes}. {GENERATED_IDS}"
    return (
        f"No case is in common: {sizes}. Cases are paired by id, so set `[fields] id` to a field"
        " that stays the same from run to run."
    )


def why_change_is_unclear(found: Comparison, outcomes: Ints) -> Iterator[str]:
    """Why it cannot tell whether the grader changed."""
    flips, groups = found.flips, found.pass_rate.groups if found.pass_rate else 0
    if flips.direction_p_value <= ONE_WAY_P:
        yield f"The flips lean one way: {flips.stricter:,} stricter, {flips.laxer:,} more lenient."
    if found.unchanged:
        yield (
            "A reused answer is no evidence that the model is stable, so the exit status is 3."
            " `regrade replay` asks it again."
        )
    if found.unchanged or found.changed.high < found.margin:
        return
    if shared := np.count_nonzero(outcomes == PairOutcome.SHARED):
        yield (
            f"The runs share the answers of {shared:,} of their cases, which is no evidence"
            " that the model is stable, or that it changed. `regrade replay` asks it again."
        )
    if missing := found.ungraded + found.unmatched:
        yield f"Any case that is left out may have changed, and there are {missing:,}."
    fewest = math.ceil(math.log(TAIL) / math.log1p(-found.margin))
    if found.sample:
        yield "The sample is too small to decide."
    elif groups < min(found.pairs, fewest):
        yield f"Even with no change, this margin needs {fewest:,} groups, not {groups:,}."
    elif len(outcomes) < fewest:
        yield f"Even with no change, this margin needs {fewest:,} cases."
    elif not shared and not missing:
        yield "The margin lies between the bounds. More cases would narrow them."


def why_direction_is_unclear(
    bounds: PassRateBounds, rate: PairedChange, tasks: Tasks
) -> Iterator[str]:
    """Why it cannot tell whether the outputs got worse."""
    if bounds.unknown:
        of_groups = " of the groups, in whole or in part" if tasks.base.tag else ""
        yield (
            f"Ungraded or missing: {bounds.unknown:,}{of_groups}. Each counts as a loss in the"
            " lower bound, and as a gain in the upper one."
        )
        yield from _how_to_know(tasks)
    if rate.pairs == 1:
        yield "There is only one pair, and an interval needs at least two."
    if bounds.cases_needed and bounds.cases_needed > max(tasks.count, rate.pairs + bounds.unknown):
        in_groups = ", in groups of the same size" if rate.groups < rate.pairs else ""
        yield (
            f"About {bounds.cases_needed:,} cases would settle it, if the others are like these"
            f" {rate.pairs:,}{in_groups}."
        )


def _how_to_know(tasks: Tasks) -> Iterator[str]:
    """What to do about the unknown cases. An unfinished run or a shard has advice of its own."""
    base, new = tasks.base, tasks.new
    if (missing := int(tasks.missing.sum())) and not why_partial(new.run):
        advice = "Add them and run it again, or take a base that does not have them."
        if base.tag:
            advice = (
                "If that is by chance, the change and its interval hold. For a conclusion, grade"
                " the same number of cases from each variant in every group."
            )
        yield f"The input of {new.name} lacks {missing:,} of the cases of {base.name}. {advice}"
    for side in base, new:
        if ungraded := side.columns.count_cases(side.columns.verdict == UNGRADED):
            yield f"{side.name} has {ungraded:,} ungraded. `regrade status` says why."


def about_own_graders(base: Side, other_grader: Mask) -> str:
    return (
        "The own questions differ, a question no longer applies, or a check or optional evidence is"
        " gone, in"
        f" {_listed(base, other_grader)}. That is another grader."
        " Give both sides the same questions, checks and fields, and grade them again."
    )


def about_dropped_trials(whole_base: Side, base: Side, new: Side) -> Iterator[str]:
    before, kept = (len(side.columns.case.keys) for side in (whole_base, base))
    if kept < before:
        yield (
            f"Every task of {new.name} has stopped the same trials, so those are left out of"
            f" {base.name} too: {before - kept:,} of its {before:,}."
        )


def about_pairing(found: Comparison, base: Side, new: Side) -> Iterator[str]:
    """What may be wrong with the ids or the groups. It explains a doubt, if there is one."""
    if (rate := found.pass_rate) is None:
        return
    if rate.groups == 1 and (cases := max(rate.pairs, found.pairs)) > 1:
        yield (
            f"All {cases:,} cases are in one group, and an interval needs at least two. Set"
            " `[fields] group` to something that only related cases share."
        )
    if found.unmatched and not base.tag and has_generated_ids(base.columns):
        yield f"{found.unmatched:,} cases are in only one of the runs. {GENERATED_IDS}"


def about_what_is_not_tested(found: Comparison, new: Side, matching: Matching) -> Iterator[str]:
    """The bad news that a conclusion about the paired pass rate leaves out."""
    if found.conclusion not in ("better", "none"):
        return
    now_failed = found.table["review"]["fail"] + found.table["unscorable"]["fail"]
    if now_failed and found.differs == "outputs":
        yield (
            f"Held cases that now fail: {now_failed:,}. The conclusion is about passes only, so"
            " it does not count them."
        )
    if added := np.count_nonzero(new.columns.threshold_verdict[matching.only_new] != PASS):
        yield (
            f"Cases that only {new.name} has, and that do not pass: {added:,}. They have nothing"
            " to be compared with. `regrade status` counts them."
        )


def about_trials(tasks: Tasks, found: Comparison) -> Iterator[str]:
    """Says so if the tasks have uneven trials, or got worse in trials that pair with none."""
    if found.bounds and found.bounds.got_worse and not found.flips.stricter:
        yield f"No pair got worse, but the mean did in {_listed(tasks.base, tasks.got_worse)}."
    paired = tasks.trials[1] > 0
    before, after = (trials[paired] for trials in tasks.trials)
    if not paired.any() or np.ptp([before, after]) == 0:
        return
    unit, row = ("group", "case") if tasks.base.tag else ("task", "trial")
    yield (
        f"The {row}s are uneven. {tasks.base.name} has {_tally(before, unit)}."
        f" {tasks.new.name} has {_tally(after, unit)}. Each {unit} counts once, at its mean."
    )


def about_runs(found: Comparison, base: Side, new: Side, *, same_suite: bool) -> Iterator[str]:
    named = [base.run.folder, new.run.folder]
    if new.run.created < base.run.created and in_number_order(named) != named:
        yield (
            f"The base, {base.name}, is the later run, so a gain here is a loss over time. A shell"
            " sorts 10 before 9: name the earlier run first."
        )
    if found.reused and not same_suite:
        yield "Shared answers compare the suites exactly, and say nothing of the model."
    if found.edited and found.differs == "grader":
        yield f"The cases' own questions differ in {found.edited:,} of the pairs."
    if found.differs == "grader" and [*base.run.suite.state.items()] != [
        *new.run.suite.state.items()
    ]:
        yield "`[state]` differs, so the logs cannot show whether the outputs differ too."
    for run in filter(calibrated_for_another_model, dict.fromkeys((base.run, new.run))):
        yield (
            f"The policy of {run.folder} was calibrated for {run.suite.policy.calibrated_for}."
            " Its thresholds apply here anyway, while `regrade run` holds every pass for review."
        )


def _listed(base: Side, tasks: Mask) -> str:
    """Such as "60 of 200 ids (such as a, b, c)"."""
    examples = ", ".join(base.task.keys[n] for n in np.flatnonzero(tasks)[:3])
    return (
        f"{tasks.sum():,} of {len(tasks):,} {'groups' if base.tag else 'ids'} (such as {examples})"
    )


def _tally(sizes: Ints, unit: str) -> str:
    """Such as "48 tasks with 4, 2 with 3"."""
    (size, count), *others = Counter(sizes.tolist()).most_common()
    parts = [f"{count:,} {unit if count == 1 else unit + 's'} with {size:,}"]
    parts += [f"{count:,} with {size:,}" for size, count in others[:_EXAMPLES]]
    if rest := sum(count for _, count in others[_EXAMPLES:]):
        parts.append(f"{rest:,} with other numbers")
    return ", ".join(parts)
