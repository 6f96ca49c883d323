"""What matters about whole runs when they are set side by side."""

from regrade.core.generated_id import GENERATED_ID
from regrade.core.shard import Shard
from regrade.store.columns import Columns
from regrade.store.run import Run, log_of
from regrade.store.summary import uncounted_row
from regrade.suite.schema import Suite

GENERATED_IDS = (
    "The ids were generated from each case's content, so they change with the output. Set"
    " `[fields] id` to a field that names the input."
)
_IDS_TO_CHECK = 100


def has_generated_ids(columns: Columns) -> bool:
    """True if the first cases include one that had no id of its own."""
    return any(map(GENERATED_ID.fullmatch, columns.task.keys[:_IDS_TO_CHECK]))


def changed_layers(old: Run, new: Run) -> list[str]:
    """The layers that differ: the model that answered, and those of the suite."""
    layers = changed_suite_layers(old.suite, new.suite)
    judges = {(run.provider, run.start.prompt, run.model) for run in (old, new)}
    if old.model and new.model and len(judges) > 1:
        return ["model", *layers]
    return layers


def changed_suite_layers(old: Suite, new: Suite) -> list[str]:
    """The layers that differ. `calibrated_for` does not count, since comparisons ignore it."""
    policy = new.policy.model_dump() | {"calibrated_for": old.policy.calibrated_for}
    after = new.edited(policy=policy).layers
    return [layer for layer, content in old.layers.items() if after[layer] != content]


def calibrated_for_another_model(run: Run) -> bool:
    """True if the policy's `calibrated_for` names a model other than the one that answered."""
    return run.suite.policy.calibrated_for not in (None, run.model)


def why_partial(run: Run, *, is_sample: bool = False) -> list[str]:
    """Sentences that say why the run lacks some of its cases. There are none for a whole run.

    A random sample is unfinished on purpose, and its bounds allow for that.
    """
    reasons = []
    if not run.finished and not is_sample:
        reason = f"{run.folder} is unfinished. Resume it."
        if sample := run.summary.sample:
            size = f"{sample.cases:,} of {sample.of:,} cases"
            reason = f"{run.folder} is only a sample: {size}. Grade the rest."
        reasons.append(reason)
    if row := uncounted_row(log_of(run)):
        reasons.append(f"In {run.folder}, {row} may stand for many cases. Mend that row.")
    if (shard := run.start.shard) and Shard.parse(shard).of > 1:
        reasons.append(
            f"{run.folder} is shard {shard}, which is only part of a run."
            " Join the shards with `regrade merge`."
        )
    return reasons
