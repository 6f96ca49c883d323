"""One sentence on what bound a run, and which flag would speed it up."""

from operator import itemgetter

from regrade.schedule.gate import HIDDEN_QUOTA, JUDGE, Gate
from regrade.schedule.limits import Limits

WORTH_SAYING_S = 1.0


def advise(gate: Gate, limits: Limits) -> str:
    bound_by, waited_s = max(gate.waited_s.items(), key=itemgetter(1))
    pace = gate.pace
    if waited_s < WORTH_SAYING_S:
        return ""
    if bound_by == HIDDEN_QUOTA:
        return "The judge's quota bound this run: only a higher quota would speed it up."
    if bound_by == JUDGE:
        if limits.concurrency and gate.window.size >= limits.concurrency:
            return f"--concurrency {limits.concurrency} bound this run: raise it, or leave it out."
        return ""
    flag, ceiling = (
        ("--rpm", limits.rpm) if bound_by == pace.requests.name else ("--tps", limits.tps)
    )
    return (
        f"The ceiling of {flag} {ceiling:.10g} bound this run: "
        f"if your quota is higher, raise it or pass {flag} auto."
    )
