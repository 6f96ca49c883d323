"""Whether a stored run holds all that another suite needs."""

from regrade.cases.failed_calls import errors_read
from regrade.cases.policy_keys import PolicyKeys
from regrade.cases.spelling import Mismatch
from regrade.core.errors import RegradeError
from regrade.decide.releases import own_questions
from regrade.store.run import Run
from regrade.suite.loading import LoadedSuite

_APPLIED_AGAIN = {"pass_words", "fail_words", "pass_at", "optional"}
"""The keys of [fields] that need no case. Any other must stay as it was, and `optional` may only
grow, since a check may have passed because of it."""


def check_rescorable(run: Run, loaded: LoadedSuite) -> list[str]:
    """Refuse a suite that would need the states, or that names a question which no case has.

    Returns notes on the rules that may match nothing, and did.
    """
    suite, old = loaded.suite, run.suite
    places = type(suite.fields).model_fields.keys() - _APPLIED_AGAIN
    for table, same in {
        "state": [*suite.state.items()] == [*old.state.items()],
        "checks": suite.checks == old.checks,
        "fields": all(getattr(suite.fields, key) == getattr(old.fields, key) for key in places)
        and {*old.fields.optional} <= {*suite.fields.optional},
    }.items():
        if not same:
            raise RegradeError(
                f"{loaded.place}: [{table}] differs from the run's, and a run's log holds no cases"
                f" to apply it to. Use `regrade run --reuse {run.folder}`."
            )
    if not suite.fields.error and (unread := errors_read(old) - errors_read(suite)):
        raise RegradeError(
            f'{loaded.place}: nothing reads "{min(unread)}" any more, so a case that has it would'
            f" be ungraded, and a run's log holds no cases. Use `regrade run --reuse {run.folder}`."
        )
    keys = PolicyKeys(suite)
    doubts: dict[str, Mismatch] = {}
    for result in run if keys.unseen else ():
        own = own_questions(result.measurement.questions, old)
        for found in keys.mismatches((*suite.questions, *own)):
            if found.place not in doubts or found.blames_case:
                doubts[found.place] = found
        if not keys.unseen:
            break
    mistakes = keys.hidden_patterns()
    mistakes += [f"{m.place}: {m.message}" for m in doubts.values() if m.name in keys.unseen]
    if mistakes:
        raise RegradeError("\n".join(f"{loaded.place}: {mistake}" for mistake in mistakes))
    return keys.notes()
