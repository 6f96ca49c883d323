"""What one run or start knew is not lost in the next, nor by a merge or a rescore."""

import pytest
from fake import REFUSAL, Response
from samples import UNPACED, cases, suite

import regrade
from regrade.present.terminal import headline

FAILED, FIXED = {"checks": {"tests": False}}, {"checks": {"tests": True}}
NO_CALL = {"error": "timeout"}


@pytest.fixture
def in_shards(grade):
    def in_shards(rows, name, reuse=None):
        return [
            grade(rows, out=f"{name}{n}", shard=f"{n}/2", reuse=reuse[n - 1] if reuse else ())
            for n in (1, 2)
        ]

    return in_shards


@pytest.mark.parametrize("is_undone", [True, False])
@pytest.mark.parametrize("gap", ["absent", "other output", "failed call", "stopped", "rescored"])
def test_an_undo_outlasts_a_gap(judge, grade, tmp_path, gap, is_undone):
    judge.answer = lambda asked: 0.8 if asked.state == "doubtful" else 0.95
    held = {"id": "x", "state": "doubtful"}
    baseline = grade([held], out="baseline")
    regrade.label(baseline, case="x", label="pass")
    first = grade([held], out="first", reuse=baseline)
    if is_undone:
        regrade.undo_label(first, "x")
    stand_in = {"other output": [held | {"state": "other"}], "failed call": [held | NO_CALL]}
    cap = {"max_cost_usd": 1e-9} if gap == "stopped" else {}
    last = grade(cases(2) + stand_in.get(gap, []), out="gap", reuse=[first, baseline], **cap)
    if gap == "rescored":
        last = regrade.rescore(last, suite(), out=tmp_path / "rescored").run
    assert grade([held], reuse=[last, baseline]).summary.exit_status == (3 if is_undone else 0)


@pytest.mark.parametrize(
    "between", [{"sample": 40}, {"sample": 40, "seed": 1}, {"max_cost_usd": 1e-9}]
)
def test_a_seed_whose_failures_were_fixed_never_decides_the_pass_rate(judge, grade, between):
    judge.answer = lambda asked: 0.1 if "bad" in asked.state else 0.95
    tables = suite(policy={"min_pass_rate": 0.7})
    rows = [{"id": str(n), "state": f"good {n}" if n % 2 else f"bad {n}"} for n in range(200)]
    shown = {result.case for result in grade(rows, tables, sample=40)}
    rows = [row | {"state": "good"} if row["id"] in shown else row for row in rows]
    grade(rows, tables, **between)
    assert "another --seed" in grade(rows, tables, stop_early=True).summary.stopped
    assert grade(rows, tables, stop_early=True, seed=2).summary.exit_status == 1


def test_a_seed_decides_again_if_nothing_was_edited(judge, grade):
    judge.answer = lambda asked: 0.1 if asked.state == "bad" else 0.95
    tables = suite(policy={"min_pass_rate": 0.5})
    rows = [{"id": str(n), "state": "good" if n % 8 else "bad"} for n in range(200)]
    assert grade(rows, tables, sample=40).summary.verdicts["fail"]
    assert grade(rows, tables, stop_early=True).summary.exit_status == 0


@pytest.mark.parametrize(
    ("how", "status"), [("reused", 3), ("the same", 3), ("rescored", 3), ("asked again", 0)]
)
def test_merged_runs_are_known_to_share_answers(judge, in_shards, tmp_path, how, status):
    first = second = in_shards(cases(300), "a")
    if how == "rescored":
        second = [regrade.rescore(s, suite(), out=f"{s.folder}-rescored").run for s in first]
    elif how != "the same":
        second = in_shards(cases(300), "b", first if how == "reused" else None)
    base, new = (
        regrade.merge(*first, out=tmp_path / "a"),
        regrade.merge(*second, out=tmp_path / "b"),
    )
    assert regrade.compare(base, new).exit_status == status
    assert base.summary.requests == 300
    assert base.summary.cost_usd == pytest.approx(sum(s.summary.cost_usd for s in first))
    assert new.summary.requests == (0 if how in ("reused", "rescored") else 300)


@pytest.mark.parametrize("reply", "ABCD")
@pytest.mark.parametrize(("now", "status"), [({}, 4), (FIXED, 0)])
def test_a_shard_follows_a_failed_check_to_another_shard(in_shards, reply, now, status):
    others = [{"state": f"Reply {n}."} for n in range(6)]
    in_shards([*others, {"state": reply} | FAILED], "a")
    resumed = in_shards([*others, {"state": reply} | now], "a")
    assert max(shard.summary.exit_status for shard in resumed) == status


@pytest.mark.parametrize(("now", "status"), [({}, 4), (FIXED, 0)])
def test_a_generated_id_keeps_its_failed_check_across_a_failed_call(grade, now, status):
    grade([{"state": "x"} | FAILED])
    grade([{"state": "x"} | NO_CALL])
    assert grade([{"state": "x"} | now]).summary.exit_status == status


@pytest.mark.parametrize("row", [{"id": "x", "state": "x"}, {"state": "x"}])
@pytest.mark.parametrize("between", [NO_CALL, {}])
def test_a_rescore_does_not_make_a_resume_forget(grade, tmp_path, row, between):
    grade([row | FAILED])
    once = regrade.rescore(grade([row | between]), suite(), out=tmp_path / "once").run
    regrade.rescore(once, suite(), out=tmp_path / "twice")
    for out in ("once", "twice"):
        with pytest.raises(regrade.RegradeError, match="does not know what failed before"):
            grade([row], out=out)


def test_a_rescored_run_resumes_if_no_failure_is_hidden(grade, tmp_path):
    grade(cases(30), max_cost_usd=1e-4)
    regrade.rescore(grade(cases(30), max_cost_usd=1.1e-4), suite(), out=tmp_path / "capped")
    assert grade(cases(30), out="capped").summary.exit_status == 0
    grade([{"state": "x"} | FAILED], out="first")
    regrade.rescore(grade([{"state": "x"} | FIXED], out="first"), suite(), out=tmp_path / "fixed")
    assert grade([{"state": "x"} | FIXED], out="fixed").summary.exit_status == 0


def test_a_resume_keeps_its_price_until_another_is_given(grade):
    grade(cases(2), price_usd_per_mtok=10)
    kept = grade(cases(4)).summary
    assert kept.cost_usd == pytest.approx(kept.input_tokens * 10 / 1e6)
    assert grade(cases(6), price_usd_per_mtok=0).summary.cost_usd == kept.cost_usd


@pytest.mark.parametrize("fault", [{"state": "refuse"}, {"paths": None}, {"kind": "other"}])
def test_a_seed_never_decides_after_any_kind_of_fix(judge, grade, fault):
    judge.answer = lambda asked: REFUSAL if "refuse" in asked.state else 0.95
    tone = {"type": "noul", "instructions": "It is polite.", "when": "kind == 'chat'"}
    policy = {"min_pass_rate": 0.8, "sensitive_paths": ["*.pem"], "missing": {"tone": "review"}}
    tables = suite(questions={"tone": tone}, policy=policy)
    good = [{"id": str(n), "state": f"good {n}", "paths": [], "kind": "chat"} for n in range(200)]
    rows = [row if n % 2 else row | fault for n, row in enumerate(good)]
    shown = {result.case for result in grade(rows, tables, sample=60)}
    rows = [fixed if row["id"] in shown else row for row, fixed in zip(rows, good, strict=True)]
    assert "another --seed" in grade(rows, tables, stop_early=True).summary.stopped


CALIBRATED = suite(policy={"calibrated_for": "jev-1.14.0"})


def test_a_rescore_does_not_give_a_function_a_models_calibration(tmp_path):
    def function(state, questions):
        return dict.fromkeys(questions, 0.95)

    run = regrade.run(suite(), cases(2), out=tmp_path / "run", judge=function)
    with pytest.raises(regrade.RegradeError, match="not for a function"):
        regrade.rescore(run, CALIBRATED, out=tmp_path / "rescored")


def test_another_provider_does_not_get_the_calibration_by_the_models_name(tmp_path):
    table = {"provider": "openai-decisions", "model": "gpt-6-luna"}
    tables = suite(policy={"calibrated_for": "gpt-6-luna"}) | {"judge": table}
    with pytest.raises(regrade.RegradeError, match='not for "openai-chat"'):
        regrade.run(tables, cases(1), out=tmp_path, provider="openai-chat", model="gpt-6-luna")


@pytest.mark.parametrize(("model", "status"), [("jev-1.14.0", 0), ("jev-1.16.0", 3)])
def test_a_replay_passes_no_gate_under_another_models_thresholds(grade, tmp_path, model, status):
    shards = [tmp_path / "1", tmp_path / "2"]
    for n, out in enumerate(shards, 1):
        base = grade(cases(20), CALIBRATED, out=f"base{n}", shard=f"{n}/2")
        regrade.replay(base, model=model, out=out, **UNPACED)
    for run in (regrade.open_run(shards[0]), regrade.merge(*shards, out=tmp_path / "whole")):
        assert run.summary.exit_status == status
        assert ("this is a replay" in headline(run.summary)) == bool(status)
        assert (b"<error " in b"".join(regrade.export(run, format="junit"))) == bool(status)


def test_an_unusable_reply_costs_what_it_says(judge, grade):
    judge.fail_next(Response(200, b'{"answers": {}, "usage": {"input_tokens": 50000}}'))
    assert grade(cases(1)).summary.unconfirmed_tokens == 50_000


def test_answers_from_loopback_are_not_taken_for_another_hosts(grade, judge, tmp_path):
    run = regrade.rescore(grade(cases(2)), suite(), out=tmp_path / "rescored").run
    for url, requests in [
        (judge.url, 0),
        ("https://judge.invalid", 2),
    ]:  # A forecast sends nothing.
        assert regrade.forecast(suite(), cases(2), reuse=run, base_url=url).requests == requests
