import asyncio
import math
from dataclasses import replace
from random import Random

import pytest
from fake.clock import run_virtual
from fake.simulation import (
    AUTO,
    BROKEN,
    DEFAULTS,
    HANG,
    REFUSED,
    RESET,
    UNREACHABLE,
    Run,
    SimulatedJudge,
    now,
    request,
    requests,
    simulate,
)

from regrade.core.errors import RegradeError
from regrade.core.request import Failure, Remedy
from regrade.schedule.budget import Budget
from regrade.schedule.limits import Limits


@pytest.mark.parametrize("value", [-1, math.nan])
@pytest.mark.parametrize(
    ("field", "flag"),
    [
        ("rpm", "--rpm"),
        ("tps", "--tps"),
        ("concurrency", "--concurrency"),
        ("timeout_s", "--timeout"),
        ("max_cost_usd", "--max-cost"),
        ("price_usd_per_mtok", "--price"),
    ],
)
def test_an_impossible_limit_is_refused_by_its_flag(field, flag, value):
    with pytest.raises(RegradeError, match=f"^{flag} is"):
        Limits(**{field: value})


def test_the_cost_follows_the_published_price():
    assert DEFAULTS.cost_usd(8480) == pytest.approx(0.000356, abs=5e-7)


def test_shards_divide_the_ceilings_and_the_cap():
    assert Limits(1200, None, 2, 9, 10).shared_by(4) == Limits(300, None, 1, 9, 2.5)


def capped(limits, tokens):
    return replace(limits, max_cost_usd=limits.cost_usd(tokens))


@pytest.mark.parametrize("limits", [DEFAULTS, AUTO], ids=["paced", "auto"])
@pytest.mark.parametrize("cap", [100_000, 1_000_000])
@pytest.mark.parametrize(("bias", "spread"), [(1, 2), (0.5, 1), (2, 1), (0.3, 1)])
def test_the_cost_cap_is_never_passed_and_mostly_used(limits, cap, bias, spread):
    random, judge = Random(cap), SimulatedJudge()
    sizes = [random.randint(1000, 5000) for _ in range(1000)]
    batch = requests(sizes, lambda: bias * spread ** random.uniform(-1, 1))
    run = simulate(judge, batch, capped(limits, cap))
    assert 0.8 * cap <= sum(tokens for _, tokens in judge.admitted) <= cap
    assert set(run.counts) == {"reply", Remedy.STOP}
    assert "--max-cost" in run.scheduler.stopped


@pytest.mark.parametrize("cap", range(2500, 9000, 700))
@pytest.mark.parametrize("first_bad", range(8))
def test_a_cap_worth_a_few_requests_holds_whenever_estimates_turn_bad(cap, first_bad):
    judge = SimulatedJudge()
    batch = [request(n, 1000 if n < first_bad else 2000, 1000) for n in range(12)]
    simulate(judge, batch, capped(DEFAULTS, cap))
    assert cap - 2500 <= sum(tokens for _, tokens in judge.admitted) <= cap


def test_what_a_resumed_run_has_paid_counts_against_the_cap():
    judge = SimulatedJudge()
    simulate(judge, requests([1000] * 9), capped(DEFAULTS, 50_000), spent_tokens=49_500)
    assert judge.sent == []


@pytest.mark.parametrize(
    "options",
    [
        {"reports_usage": False},
        {"fault": lambda n, _: RESET if n % 20 == 10 and now() < 3 else None},
    ],
    ids=["no usage", "lost replies"],
)
def test_the_cap_counts_what_the_judge_did_not_report(options):
    judge = SimulatedJudge(**options)
    simulate(judge, requests([1000] * 200), capped(DEFAULTS, 100_000))
    assert 80 <= len(judge.admitted) <= 100


def test_refused_connections_do_not_use_up_the_cap():
    judge = SimulatedJudge(fault=lambda *_: UNREACHABLE if 1 < now() < 30 else None)
    run = simulate(judge, requests([1000] * 100), capped(DEFAULTS, 110_000))
    assert run.counts == {"reply": 100}


@pytest.mark.parametrize(
    ("fault", "billed_tokens"),
    [
        (HANG, 700),
        (RESET, 700),
        (Failure(Remedy.RETRY, "the reply is not JSON", 200), 700),
        (UNREACHABLE, 0),
        (BROKEN, 0),
        (REFUSED, 0),
    ],
    ids=["timeout", "reset", "unusable", "never sent", "500", "429"],
)
def test_each_failed_attempt_reports_what_it_may_have_been_billed(fault, billed_tokens):
    judge = SimulatedJudge(fault=lambda *_: fault if len(judge.sent) <= 3 else None)
    run = simulate(judge, requests([700]), Limits(timeout_s=1))
    assert run.billed_tokens == [billed_tokens] * 3


def test_a_cancelled_attempt_is_billed_only_if_it_was_sent():
    async def cancel_both():
        run = Run(SimulatedJudge(fault=lambda *_: HANG), Limits(concurrency=1))
        tasks = [asyncio.create_task(run.scheduler.send(each)) for each in requests([700, 900])]
        await asyncio.sleep(1)
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
        return run

    run = run_virtual(cancel_both())
    assert run.failures == [Failure(Remedy.STOP, "the run was interrupted")]
    assert run.billed_tokens == [700]


def test_a_resumed_run_allows_for_worse_estimates_until_its_first_reply():
    budget = Budget(replace(DEFAULTS, max_cost_usd=DEFAULTS.cost_usd(1400)), spent_tokens=1000)
    assert not budget.allows(150)
    budget.pay(50, 50)
    assert budget.allows(150)
