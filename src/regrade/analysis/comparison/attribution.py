"""Which layers differ between two runs, and which of them each flip is due to."""

import shlex
from collections import Counter
from collections.abc import Iterable
from itertools import combinations

import numpy as np
from pydantic import ValidationError

from regrade.analysis.comparison.findings import FlipAttribution, FlipCause
from regrade.analysis.comparison.other_policy import verdicts_under
from regrade.analysis.comparison.pairing import Pairs, same_key, same_keys, shared_keys
from regrade.analysis.comparison.runs import changed_layers
from regrade.core.question import Questions
from regrade.decide.lost_causes import is_lost_gap, lost_cause
from regrade.decide.releases import own_questions
from regrade.store.column_types import Ints, Mask
from regrade.store.columns import PASS, Columns
from regrade.store.run import Run
from regrade.suite.schema import POLICY_LAYERS

MEASURED = ("cases", "model", "questions", "projection")
"""The layers that change the answers. Their effect cannot be tried without asking the judge."""
RERUN = "rerun"
"""The cause when none of those differs: the judge was asked again, and gave other answers."""
_ORDER = (*MEASURED, RERUN, *POLICY_LAYERS)
_ANSWERS = "answers"
_BITS = {factor: 1 << place for place, factor in enumerate((_ANSWERS, *POLICY_LAYERS))}
"""One bit for each factor: the answers, or a layer of the policy.

Each factor can be switched from old to new by itself. A set of factors is stored as one integer, in
which the bit of each member is 1.
"""


def edited_outputs(pairs: Pairs) -> Mask:
    """True where the evidence or the checks differ, as far as a log that has only hashes shows."""
    old, new = pairs.old, pairs.new
    edited = np.zeros(len(pairs), dtype=bool)
    if old.suite.checks == new.suite.checks:
        edited |= ~same_key(old.checks, new.checks)
    if [*old.suite.state.items()] == [*new.suite.state.items()]:
        edited |= ~pairs.same_state | ~same_key(old.paths, new.paths)
    return edited & ~old.unreadable & ~new.unreadable


def edited_cases(pairs: Pairs) -> Mask:
    """True where the case itself differs: its output, or its own questions."""
    edited = edited_outputs(pairs)
    return edited | _own_questions_differ(pairs, ~edited & pairs.graded)


def edited_graders(pairs: Pairs) -> Mask:
    """True where a case has other questions of its own, or has lost a check, question or path.

    A new check is left to count as output, since it can only make a verdict worse.
    """
    old, new = (
        side.checks.expanded(lambda checks: [name for name, _ in checks])
        for side in (pairs.old, pairs.new)
    )
    lost_check = pairs.graded & (shared_keys(old, new) < old.sizes)
    # With the same evidence, only a change in what a `when` reads can make a question not apply.
    is_skipped = pairs.graded & pairs.same_state & (pairs.new.gaps.sizes > pairs.old.gaps.sizes)
    is_skipped |= pairs.graded & (_lost_questions(pairs) | _lost_paths(pairs))
    is_skipped &= pairs.new.verdict == PASS
    return lost_check | is_skipped | _own_questions_differ(pairs, pairs.graded)


def _lost_questions(pairs: Pairs) -> Mask:
    """True where a case passes, and has lost what made a deciding question apply."""
    suite, lost = pairs.new.suite, np.zeros(len(pairs), dtype=bool)
    rules = suite.rules(suite.questions)
    for name in pairs.new.gaps.keys:
        question = suite.questions.get(name)
        if question and not (name in rules.gates or name in rules.vetoes or name in rules.weights):
            continue
        unasked = pairs.new.gaps.has(name) & pairs.old.values.has(name)
        unasked &= (pairs.new.verdict == PASS) & ~lost
        if question and not (question.when or question.paths):
            lost |= unasked  # It has no other way not to apply, so no result need be read.
            continue
        for row in np.flatnonzero(unasked):
            gap = pairs.new.result(row).measurement.gaps[name]
            lost[row] = is_lost_gap(gap, has_new_evidence=not pairs.same_state[row])
    return lost


def _lost_paths(pairs: Pairs) -> Mask:
    """True where the same evidence now passes, and no longer names the file that blocked it."""
    old, new = pairs.old, pairs.new
    lost = pairs.same_state & ~same_key(old.paths, new.paths)
    lost &= (old.verdict != PASS) & (new.verdict == PASS)
    for row in np.flatnonzero(lost):
        now = new.result(row)
        lost[row] = bool(lost_cause(old.result(row), now.measurement, now.state_sha256))
    return lost


def _own_questions_differ(pairs: Pairs, rows: Mask) -> Mask:
    def differ(before: Questions, after: Questions) -> bool:
        own_before = own_questions(before, pairs.old.suite)
        return own_before.definition != own_questions(after, pairs.new.suite).definition

    return pairs.questions_differ(rows, differ)


def attribute(
    base: Run, new: Run, pairs: Pairs, edited: Mask, *, other_cases: bool, both: bool
) -> FlipAttribution:
    """The causes of the flips.

    `other_cases` says that one run has cases that the other lacks, and `both` that the outputs and
    the grader differ.
    """
    layers = changed_layers(base, new)
    flips = _flips_by_cause(pairs.flips, edited[pairs.flipped], layers)
    measured = [layer for layer in MEASURED if layer in layers]
    if edited.any():
        measured.insert(0, "cases")
    differing = {*layers, *measured}
    if other_cases:
        differing.add("cases")
    causes = [FlipCause(_ordered(cause), count) for cause, count in flips.most_common()]
    causes += [FlipCause([layer], 0) for layer in _ordered(differing.difference(*flips))]
    inseparable = sorted(measured, key=lambda layer: layer != "model") if len(measured) > 1 else []
    commands: tuple[str | None, str | None] = None, None
    if both and layers:
        commands = _one_grader(base, new, layers)
    elif inseparable:
        commands = _separating_run(base, new, inseparable[0]), None
    return FlipAttribution(_ordered(differing), causes, inseparable, *commands)


def _flips_by_cause(flips: Pairs, edited: Mask, layers: list[str]) -> Counter[frozenset[str]]:
    measured = {layer for layer in layers if layer in MEASURED}
    policy = [layer for layer in POLICY_LAYERS if layer in layers]
    same_answers = np.zeros(len(flips), dtype=bool)
    if policy and not measured:
        same_answers = ~edited & _have_same_answers(flips)
    factor_sets = np.zeros(len(flips), dtype=np.int64)
    for rows, factors in ((same_answers, policy), (~same_answers, [_ANSWERS, *policy])):
        factor_sets[rows] = _fewest_factors(flips, np.flatnonzero(rows), factors)

    counts: Counter[frozenset[str]] = Counter()
    kinds = Counter(zip(factor_sets.tolist(), edited.tolist(), strict=True))
    for (bits, is_edited), count in kinds.items():
        cause = {layer for layer in policy if bits & _BITS[layer]}
        if bits & _BITS[_ANSWERS]:
            behind_answers = measured | {"cases"} if is_edited else measured
            cause |= behind_answers or {RERUN}
        counts[frozenset(cause)] += count
    return counts


def _have_same_answers(pairs: Pairs) -> Mask:
    old, new, shared = pairs.old, pairs.new, pairs.shared_replies
    all_shared: Mask = (shared == old.replies.sizes) & (shared == new.replies.sizes)
    return all_shared & same_keys(old.gaps, new.gaps)


def _fewest_factors(flips: Pairs, rows: Ints, factors: list[str]) -> Ints:
    """For each of these flips, the fewest factors that give its new verdict.

    If several sets of that size do, it takes them all, so that no order of factors is favoured.
    """
    found = np.zeros(len(rows), dtype=np.int64)
    for size in range(1, len(factors)):
        unexplained = np.flatnonzero(found == 0)
        pairs = flips.take(rows[unexplained])
        for chosen in combinations(factors, size):
            # If both sides have the same answers, the side with the chosen transforms has values
            # that need not be worked out again.
            deciding = _ANSWERS if _ANSWERS in factors else "transforms"
            answers = pairs.new if deciding in chosen else pairs.old
            found[unexplained[_gives_new_verdict(pairs, answers, chosen)]] |= _bits(chosen)
    return np.where(found == 0, _bits(factors), found)


def _gives_new_verdict(pairs: Pairs, answers: Columns, chosen: tuple[str, ...]) -> Mask:
    """True where these answers get the new verdict if only the chosen policy layers are new."""
    old, new = (side.suite.policy.model_dump() for side in (pairs.old, pairs.new))
    taken = {key: new[key] for layer in chosen for key in POLICY_LAYERS.get(layer, ())}
    try:
        suite = answers.suite.edited(policy=old | taken)
    except ValidationError:  # Such as a new Choice, under a policy with no values for it.
        return np.zeros(len(pairs), dtype=bool)
    same: Mask = verdicts_under(answers, suite) == pairs.after
    return same


def _separating_run(base: Run, new: Run, layer: str) -> str:
    """The command that makes a run which differs from the base in only this layer."""
    before, after = base.start, new.start
    if layer == "model":
        model = after.model if after.model != before.model else str(new.model)
        words = ["replay", str(base.folder), *_provider_flag(new, base), "--model", model]
    else:
        if layer == "cases":
            inputs = ["OLD_SUITE", *(after.files or ["NEW_CASES"])]
        else:
            inputs = ["OLD_SUITE_WITH_NEW_QUESTIONS", *(before.files or ["OLD_CASES"])]
        words = ["run", *inputs, *_reusing(base)]
    return shlex.join(["regrade", *words, "--out", f"{base.folder}-{layer}"])


def _one_grader(base: Run, new: Run, layers: list[str]) -> tuple[str, str]:
    """The command that gives both runs' outputs one grader, and the comparison that follows it."""
    before, after = base.start, new.start
    if POLICY_LAYERS.keys() >= {*layers}:
        run, words = base, ["rescore", str(base.folder), after.suite_file or "NEW_SUITE"]
    elif layers == ["model"]:
        # A nightly job often writes over its file of cases, and the old outputs are then gone.
        overwritten = not before.keep_states and not {*before.files}.isdisjoint(after.files)
        run, other = (new, base) if overwritten else (base, new)
        model = other.start.model if before.model != after.model else str(other.model)
        words = ["replay", str(run.folder), *_provider_flag(other, run), "--model", model]
    else:
        suite = before.suite_file if before.suite_file != after.suite_file else None
        inputs = [suite or "OLD_SUITE", *(after.files or ["NEW_CASES"])]
        run, words = new, ["run", *inputs, *_reusing(base)]
    out = f"{run.folder}-regraded"
    sides = [out if each is run else str(each.folder) for each in (base, new)]
    return shlex.join(["regrade", *words, "--out", out]), shlex.join(["regrade", "compare", *sides])


def _provider_flag(wanted: Run, replayed: Run) -> list[str]:
    return [] if wanted.provider == replayed.provider else ["--provider", wanted.provider]


def _reusing(base: Run) -> list[str]:
    """The flags with which a run of the base's suite asks its judge, and takes its answers."""
    provider = [] if base.provider == base.suite.judge.provider else ["--provider", base.provider]
    return [*provider, "--model", base.start.model, "--reuse", str(base.folder)]


def _bits(factors: Iterable[str]) -> int:
    return sum(_BITS[factor] for factor in factors)


def _ordered(layers: Iterable[str]) -> list[str]:
    return sorted(layers, key=_ORDER.index)
