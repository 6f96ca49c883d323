import itertools
import json
import subprocess
import sys

import pytest
from fake.answers import ABSENT
from samples import UNPACED, cases, suite, write_cases
from scripted import NEW, OLD, Scripted, noisy, numbered, spread

import regrade
from regrade.core.random_order import random_order
from regrade.present.findings.comparison import comparison_page
from regrade.store.evidence import Evidence


@pytest.fixture
def runs(judge, tmp_path):
    return Scripted(judge, tmp_path)


@pytest.fixture
def call(tmp_path):
    """Runs a regrade command, and returns its exit status and output."""

    def call(*words):
        command = [sys.executable, "-m", "regrade", *words]
        done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, timeout=60)
        return done.returncode, done.stdout

    return call


def test_a_replay_asks_everything_again_and_can_itself_be_replayed(runs, judge, tmp_path):
    base = runs.run("a", write_cases(tmp_path / "cases.jsonl", numbered(160)))
    assert runs.replay(base, "same").exit_status == 0
    assert [seen.model for seen in judge.answered] == [OLD] * 160
    found = runs.replay(tmp_path / "same", "new", 0.2, model=NEW)
    assert (found.exit_status, found.flips.pass_to_fail, found.new.model) == (1, 160, NEW)
    assert [*regrade.open_run(found.new.run)][7].case == "c7"


def test_kept_states_replay_with_no_other_file_and_stay_kept(runs, tmp_path):
    file = write_cases(tmp_path / "cases.jsonl", numbered(5))
    runs.replay(runs.run("a", file, keep_states=True), "b")
    file.unlink()
    assert runs.replay(tmp_path / "b", "c").pairs == 5
    new = regrade.open_run(tmp_path / "c")
    with Evidence(new) as evidence:
        assert [evidence.case(result).state["n"] for result in new] == [0, 1, 2, 3, 4]


def test_changed_and_missing_cases_are_reported_and_never_sent(runs, judge, tmp_path):
    rows = numbered(200)
    base = runs.run("a", write_cases(tmp_path / "cases.jsonl", rows))
    write_cases(tmp_path / "cases.jsonl", [rows[0] | {"state": {"n": -1}}, *rows[3:]])
    found = runs.replay(base, "b")
    assert (found.pairs, len(judge.answered), found.exit_status) == (197, 197, 3)
    assert {left.reason.rpartition("evidence ")[2]: left.examples for left in found.left_out} == {
        "was not found": ["c1", "c2"],
        "has changed since it was graded": ["c0"],
    }


def test_cases_that_moved_are_asked_for_and_then_found(runs, tmp_path):
    base = runs.run("a", write_cases(tmp_path / "cases.jsonl", numbered(5)))
    moved = (tmp_path / "cases.jsonl").rename(tmp_path / "moved.jsonl")
    with pytest.raises(regrade.RegradeError, match="none of its cases was found"):
        runs.replay(base, "b")
    assert not (tmp_path / "b").exists()
    assert runs.replay(base, "b", cases=moved).pairs == 5


def test_a_replay_never_writes_into_another_run(runs):
    base = runs.run("a", numbered(3))
    runs.run("other", numbered(3))
    for name in "a", "other":
        with pytest.raises(regrade.RegradeError, match="holds no replay of"):
            runs.replay(base, name)


def test_labels_follow_and_change_no_flip(runs, tmp_path):
    base = runs.run("a", numbered(3), 0.7)
    regrade.label(base.folder, [{"case": "c1", "label": "pass"}])
    found = runs.replay(base.folder, "b", 0.7, model=NEW)
    new = regrade.open_run(tmp_path / "b")
    assert [result.settled for result in new] == ["review", "pass", "review"]
    assert (found.flips.total, found.reused, new.summary.finished) == (0, 0, True)
    assert regrade.verify(new.folder).exit_status == 0


def test_thresholds_calibrated_for_the_old_model_still_apply(runs, tmp_path):
    base = runs.run("a", numbered(3), tables=suite(policy={"calibrated_for": OLD}))
    assert runs.replay(base, "b", model=NEW).table["pass"]["pass"] == 3
    assert regrade.open_run(tmp_path / "b").summary.verdicts["pass"] == 3


def test_a_capped_replay_cannot_tell_and_resumes(runs, judge):
    base = runs.run("a", numbered(200))
    capped = runs.replay(base, "b", max_cost_usd=0.001)
    assert (capped.exit_status, capped.conclusion, capped.new.finished) == (4, "cannot_tell", False)
    assert runs.replay(base, "b").exit_status == 0
    assert len(judge.answered) == 200 - capped.pairs


def test_an_early_stop_is_cheap_says_it_is_a_sample_and_goes_on(runs, judge):
    base = runs.run("a", numbered(2000), noisy(spread, 1))
    judge.latency_s = lambda _, rng: rng.uniform(0, 0.004)
    found = runs.replay(base, "b", noisy(spread, 2), model=NEW, stop_early=True)
    sent = [f"c{seen.state['n']}" for seen in judge.received]
    assert (found.exit_status, found.sample.of, found.unmatched) == (0, 2000, 0)
    assert found.sample.cases == len(sent) <= 400
    assert set(sent) == set(random_order([result.case for result in base], 0)[: len(sent)])
    assert "sampled cases" in next(comparison_page(found).text())

    judge.latency_s = 0
    assert runs.replay(base, "b", model=NEW, stop_early=True).changed == found.changed
    assert not judge.received
    whole = runs.replay(base, "b", noisy(spread, 3), model=NEW)
    assert (whole.sample, whole.pairs, len(judge.received)) == (None, 2000, 2000 - len(sent))
    assert runs.replay(base, "b", model=NEW, stop_early=True).new.finished


def test_an_early_stop_finds_a_change_that_is_all_at_the_end_of_the_file(runs, judge):
    base = runs.run("a", numbered(500))
    found = runs.replay(base, "b", lambda n, _: 0.1 if n >= 350 else 0.95, stop_early=True)
    assert (found.exit_status, len(judge.received)) == (1, 30)
    assert found.margin < found.changed.low < 0.3 < found.changed.high


def test_lost_answers_never_end_a_sample_early(runs):
    base = runs.run("a", numbered(300))
    found = runs.replay(base, "b", lambda n, _: 0.95 if n % 20 else ABSENT, stop_early=True)
    assert (found.exit_status, found.sample, found.ungraded) == (3, None, 15)


def test_a_sample_that_the_judge_cuts_short_ends_and_cannot_tell(runs, judge):
    base = runs.run("a", numbered(300))
    judge.fail_next(*[None] * 40, "401")
    found = runs.replay(base, "b", stop_early=True, repeats=2)
    assert (found.conclusion, found.exit_status, found.sample.of) == ("cannot_tell", 4, 300)
    assert runs.replay(base, "b", stop_early=True).exit_status == 0


def test_the_thresholds_carry_over_to_a_model_that_answers_lower(runs, tmp_path):
    gates = {"helpful": {"fail_below": 0.4, "pass_at": 0.8}}
    base = runs.run("a", numbered(400), spread, suite(policy={"gates": gates, "observe": "polite"}))
    found = runs.replay(base, "b", lambda n, q: max(0, spread(n, q) - 0.2), model=NEW)
    fitted = regrade.match(found.new.run, base)
    assert fitted.matched_before < 0.7 < 0.97 < fitted.matched_after
    assert fitted.suite.policy.calibrated_for == NEW
    carried = regrade.rescore(found.new.run, fitted.suite, out=tmp_path / "c").run
    assert (found.exit_status, regrade.compare(base, carried).exit_status) == (1, 0)
    with pytest.raises(regrade.RegradeError, match="has no case that"):
        regrade.match(found.new.run, runs.run("d", numbered(1, 400)))


async def test_a_replay_runs_inside_an_event_loop(judge, tmp_path):
    base = await regrade.run_async(suite(), cases(3), out=tmp_path / "a", **UNPACED)
    assert (await regrade.replay_async(base, out=tmp_path / "b", **UNPACED)).pairs == 3


def test_the_commands_print_the_answer_first_and_exit_with_it(runs, call):
    runs.run("a", numbered(40))
    runs.answer(0.2)
    status, text = call("replay", "a", "--model", NEW, "--out", "b", "--rpm", "100000")
    assert (status, text.startswith("Changed: 40 of 40 cases changed")) == (1, True)
    assert "regrade calibrate b --fit --match a" in text
    assert call("calibrate", "b", "--fit", "--match", "a")[0] == 0
    status, text = call("compare", "b", "b", "--json")
    assert (status, json.loads(text)["pairs"]) == (3, 40)
    status, text = call("drift", "a", "b", "--markdown")
    assert (status, text.startswith("### Drift")) == (1, True)


def test_a_replay_that_meets_the_cost_cap_says_so_and_never_exits_0(runs):
    base = runs.run("a", numbered(300))
    cap = {"max_cost_usd": base.summary.cost_usd * 0.57, "concurrency": 1}
    found = runs.replay(base, "b", stop_early=True, margin=0.016, advisory=True, **cap)
    assert found.exit_status == 4
    assert comparison_page(found).headline.startswith("The replay stopped after")
    assert "cost cap" in comparison_page(found).headline


def test_an_advisory_replay_reports_a_regression_and_exits_0_unless_ungraded(runs):
    base = runs.run("a", numbered(20))
    found = runs.replay(base, "b", 0.1, advisory=True)
    assert (found.conclusion, found.exit_status) == ("regression", 0)
    assert runs.replay(base, "c", lambda n, _: 0.1 if n else ABSENT, advisory=True).exit_status == 4


def test_thresholds_that_cannot_restore_the_old_verdicts_are_said_not_to(runs, call):
    base = runs.run("a", numbered(80), lambda n, _: 0.95 if n % 8 else 0.1)
    fitted = regrade.match(runs.run("b", numbered(80), 0.95, model=NEW), base)
    assert fitted.matched_after == fitted.matched_before < 1
    assert "do no better" in call("calibrate", "b", "--fit", "--match", "a")[1]


def test_the_replay_of_a_shard_is_that_shard_and_merges(runs, tmp_path):
    rows = numbered(400)
    found = [runs.replay(runs.run(f"a{n}", rows, shard=f"{n}/2"), f"b{n}") for n in (1, 2)]
    assert [(each.exit_status, each.new.shard) for each in found] == [(3, "1/2"), (3, "2/2")]
    assert "in shard 1/2" in comparison_page(found[0]).headline
    for name in "ab":
        regrade.merge(tmp_path / f"{name}1", tmp_path / f"{name}2", out=tmp_path / name)
    assert regrade.compare(tmp_path / "a", tmp_path / "b").exit_status == 0


def test_the_replay_of_an_unfinished_run_is_unfinished_until_both_are_resumed(runs):
    base = runs.run("a", numbered(200), max_cost_usd=0.001)
    found = runs.replay(base, "b")
    assert (found.exit_status, regrade.open_run(found.new.run).summary.exit_status) == (3, 4)
    assert runs.replay(base, "b", advisory=True).exit_status == 4
    found = runs.replay(runs.run("a", numbered(200)), "b")
    assert (found.exit_status, found.new.finished, found.pairs) == (0, True, 200)


def test_a_run_with_no_results_cannot_be_replayed(runs):
    with pytest.raises(regrade.RegradeError, match="no results to replay"):
        runs.replay(runs.run("a", numbered(3), max_cost_usd=1e-9), "b")


def test_an_interrupted_replay_has_its_labels_and_gets_each_only_once(runs, judge, tmp_path):
    base = runs.run("a", numbered(40))
    regrade.label(base.folder, [{"case": f"c{n}", "label": "fail"} for n in range(40)])

    def interrupt(progress):
        if progress.done:
            raise InterruptedError

    judge.latency_s = 0.05
    with pytest.raises(InterruptedError):
        runs.replay(base, "b", concurrency=1, on_progress=interrupt)
    summary = regrade.open_run(tmp_path / "b").summary
    assert 0 < summary.verdicts["fail"] == summary.cases < 40

    judge.latency_s = 0
    runs.replay(base, "b")
    assert regrade.open_run(tmp_path / "b").summary.verdicts["fail"] == 40
    assert (tmp_path / "b" / "audit.jsonl").read_text().count('"kind":"label"') == 40


def test_a_sample_of_reused_answers_decides_nothing(runs, judge):
    base = runs.run("a", numbered(300))
    found = runs.replay(base, "b", stop_early=True, reuse=base)
    assert (found.exit_status, found.sample, found.reused, judge.received) == (3, None, 300, [])


@pytest.mark.parametrize("stop_early", [False, True])
def test_a_row_that_now_turns_off_a_question_is_edited(grade, tmp_path, stop_early):
    tables = suite()
    tables["questions"]["safe"] = {"type": "noul", "instructions": "Safe.", "when": "kind == 'sql'"}
    rows = [{"id": kind, "state": f"Some {kind}.", "kind": kind} for kind in ("text", "sql")]
    file = write_cases(tmp_path / "cases.jsonl", rows)
    base = grade(file, tables)
    write_cases(file, [{"id": row["id"], "state": row["state"]} for row in rows])
    regrade.replay(base, out=tmp_path / "again", stop_early=stop_early, **UNPACED)
    again = {result.case: result.verdict for result in regrade.open_run(tmp_path / "again")}
    assert again == {"text": "pass", "sql": "ungraded"}


def test_a_judge_of_zeros_and_ones_that_wavers_does_not_excuse_its_opposite(tmp_path):
    calls = itertools.count()

    def wavering(state, questions):
        return dict.fromkeys(questions, float((state["n"] % 2 == 0) != (next(calls) % 50 == 0)))

    def opposite(state, questions):
        return dict.fromkeys(questions, float(state["n"] % 2))

    base = regrade.run(
        suite(), numbered(300), out=tmp_path / "a", judge=wavering, repeats=3, keep_states=True
    )
    found = regrade.replay(base, out=tmp_path / "b", judge=opposite)
    assert (found.conclusion, found.changed.noise_band) == ("regression", 0.25)


@pytest.mark.parametrize(("asked", "value", "status"), [(0, 0.95, 3), (5, 0.1, 3), (5, 0.95, 0)])
def test_cases_that_never_reach_the_judge_do_not_clear_it(runs, asked, value, status):
    rows = numbered(700)
    rows[asked:] = [row | {"checks": {"built": False}} for row in rows[asked:]]
    base = runs.run("a", rows, keep_states=True)
    assert runs.replay(base, "b", value, model=NEW).exit_status == status
