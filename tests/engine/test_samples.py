"""`--sample` and `--stop-early`."""

import csv
import json
import shlex
import subprocess
import sys

import pytest
from fake.answers import ABSENT
from samples import SUITE_TOML, suite, write_cases
from scripted import Scripted, numbered

import regrade
from regrade import RegradeError
from regrade.core.random_order import random_order
from regrade.present.terminal import headline

GATED = suite(policy={"min_pass_rate": 0.9})


@pytest.fixture
def runs(judge, tmp_path):
    return Scripted(judge, tmp_path)


def failing_from(first):
    return lambda n, _: 0.1 if n >= first else 0.95


def order(count, seed=0):
    """The cases' numbers, in the order that they are drawn."""
    return [int(case[1:]) for case in random_order((f"c{n}" for n in range(count)), seed)]


def sent(judge):
    return sorted(seen.state["n"] for seen in judge.received)


def test_a_sample_is_random_unfinished_and_continues_without_the_flag(runs, judge, tmp_path):
    file = write_cases(tmp_path / "cases.jsonl", numbered(200))
    summary = runs.run("a", file, tables=GATED, sample=150, seed=3).summary
    assert sent(judge) == sorted(order(200, seed=3)[:150])
    assert (summary.exit_status, summary.finished, summary.cases) == (4, False, 150)
    assert (summary.sample.of, summary.sample.conclusion) == (200, None)
    assert runs.run("a", file, tables=GATED, sample=160, seed=3).summary.cases == 160
    assert len(judge.received) == 10
    whole = runs.run("a", file, tables=GATED)
    assert (whole.summary.exit_status, whole.summary.sample, len(judge.received)) == (0, None, 40)
    assert [result.case for result in whole] == [f"c{n}" for n in range(200)]


def test_a_sample_of_every_case_is_a_whole_run_with_the_same_results(runs):
    own = {"q": {"type": "noul", "instructions": "Its own."}}
    rows = [*numbered(3, questions=own), *numbered(1), *[{"state": {"n": 10**30}}] * 2, ["no case"]]
    whole, sampled = runs.run("a", rows), runs.run("b", rows, sample=7)
    assert (sampled.finished, sampled.summary.sample) == (True, None)
    assert [(r.case, r.state_sha256, r.values, r.reasons) for r in sampled] == [
        (r.case, r.state_sha256, r.values, r.reasons) for r in whole
    ]


@pytest.mark.parametrize(("passing", "status"), [(4850, 0), (4000, 1)])
def test_a_clear_pass_rate_is_decided_by_few_requests(runs, judge, passing, status):
    """Every failure is at the end of the input, and the answers arrive out of order."""
    rows = numbered(5000, group=lambda n: n // 50)
    judge.latency_s = lambda _, rng: rng.uniform(0, 0.004)
    summary = runs.run("a", rows, failing_from(passing), GATED, stop_early=True).summary
    assert (summary.exit_status, summary.finished) == (status, False)
    assert sent(judge) == sorted(order(5000)[: summary.sample.cases])
    assert len(judge.received) == summary.cases <= 500
    low, high = summary.sample.pass_rate_interval
    assert low < passing / 5000 < high
    assert not low < 0.9 <= high
    assert regrade.open_run(summary.run).summary == summary
    assert runs.run("a", rows, tables=GATED, stop_early=True).summary.sample == summary.sample
    assert not judge.received


def test_a_rate_at_the_threshold_is_graded_to_the_end(runs):
    run = runs.run("a", numbered(200), failing_from(180), GATED, stop_early=True)
    assert (run.finished, run.summary.exit_status, run.summary.sample) == (True, 0, None)


def test_results_from_before_a_resume_count_only_where_the_order_reaches_them(runs):
    rows, values = numbered(1000), failing_from(600)
    fresh = runs.run("fresh", rows, values, GATED, stop_early=True).summary
    capped = runs.run("a", rows, values, GATED, max_cost_usd=fresh.cost_usd * 8, concurrency=4)
    assert capped.summary.verdicts["pass"] == capped.summary.cases > 150
    resumed = runs.run("a", rows, values, GATED, stop_early=True).summary
    assert (resumed.exit_status, resumed.sample) == (1, fresh.sample)
    assert "is under the 90.0%" in headline(resumed)


def test_a_case_counts_at_its_worst_repeat(runs, judge, grade):
    judge.answer = lambda asked: 0.1 if asked.occurrence and asked.state["n"] % 2 else 0.95
    summary = grade(numbered(1000), GATED, stop_early=True, repeats=2).summary
    assert (summary.exit_status, len(judge.received)) == (1, 2 * summary.sample.cases)


def test_lost_answers_decide_nothing_in_either_direction(runs):
    tolerant = suite(policy={"min_pass_rate": 0.9, "max_ungraded": 200})
    lossy = runs.run(
        "a", numbered(200), lambda n, _: 0.95 if n % 3 else ABSENT, tolerant, stop_early=True
    )
    assert (lossy.finished, lossy.summary.exit_status) == (True, 1)


def test_a_lost_answer_keeps_a_sample_from_exit_0_until_it_is_graded(runs):
    rows, lost = numbered(1000), {order(1000)[place] for place in (0, 1, 2, 100)}
    values = lambda n, _: ABSENT if n in lost else 0.95  # noqa: E731
    summary = runs.run("a", rows, values, GATED, stop_early=True).summary
    assert (summary.sample.conclusion, summary.exit_status, summary.unanswered) == ("pass", 4, 4)
    again = runs.run("a", rows, tables=GATED, stop_early=True).summary
    assert (again.exit_status, again.sample.cases, again.verdicts["ungraded"]) == (0, 90, 0)


def test_an_unreadable_row_outside_the_sample_is_not_missed(runs):
    rows = numbered(1000)
    rows[order(1000)[-1]]["checks"] = "not an object"
    summary = runs.run("a", rows, tables=GATED, stop_early=True).summary
    assert (summary.exit_status, summary.errors[0].bad_input) == (4, True)
    assert "1 cannot be read" in runs.run("b", rows, sample=5).summary.notes[0]


def test_a_sample_that_is_cut_short_gives_no_verdict(runs, judge):
    judge.fail_next(*[None] * 40, "401")
    summary = runs.run("a", numbered(1000), tables=GATED, stop_early=True).summary
    assert (summary.exit_status, summary.sample) == (4, None)
    assert runs.run("a", numbered(1000), tables=GATED, stop_early=True).summary.exit_status == 0


def test_releasing_the_held_cases_of_a_sample_does_not_pass_the_rest(runs):
    rows, values = numbered(1000), lambda n, _: 0.95 if n % 5 else 0.7
    run = runs.run("a", rows, values, GATED, stop_early=True)
    assert run.summary.exit_status == 1
    regrade.label(run, [{"case": r.case, "label": "pass"} for r in run if r.verdict == "review"])
    summary = regrade.open_run(run).summary
    assert (summary.sample.pass_rate, summary.exit_status) == (1, 4)
    assert runs.run("a", rows, values, GATED, stop_early=True).summary.exit_status == 1


def test_a_rescore_decides_the_sample_again_under_its_own_policy(runs, tmp_path):
    run = runs.run("a", numbered(1000), tables=GATED, stop_early=True)
    policies = [
        {"min_pass_rate": 0.8},
        {"min_pass_rate": 0.9, "pass_at": 0.99},
        {"min_pass_rate": 0.99},
        {},
    ]
    made = [
        regrade.rescore(run, suite(policy=policy), out=tmp_path / f"r{n}").run.summary
        for n, policy in enumerate(policies)
    ]
    assert [each.exit_status for each in made] == [0, 1, 4, 4]
    assert all(each.sample.of == 1000 and not each.finished for each in made)


def test_a_sample_follows_an_edited_input_and_refuses_a_shrunken_one(runs):
    runs.run("a", [{"state": {"n": n}} for n in range(50)], sample=10)
    edited = [{"state": {"n": n, "edited": True}} for n in range(50)]
    assert runs.run("a", edited, sample=10).summary.cases == 10
    runs.run("b", numbered(1000), failing_from(500), GATED, stop_early=True)
    cut = runs.run("b", numbered(500), tables=GATED, stop_early=True).summary
    assert (cut.exit_status, "has shrunk" in cut.stopped) == (4, True)


def test_cases_without_ids_keep_theirs_from_a_sample_to_the_whole_run(runs, judge):
    rows = [{"state": {"n": n}, "label": "pass", "group": "a"} for n in range(20)]
    sampled = {result.case for result in runs.run("a", rows, sample=5)}
    whole = runs.run("a", rows)
    assert sampled < {result.case for result in whole}
    assert (len(judge.received), whole.summary.notes) == (15, [])


def test_a_finished_run_stays_finished(runs):
    rows = numbered(100)
    runs.run("a", rows, tables=GATED)
    assert runs.run("a", rows, tables=GATED, stop_early=True).finished
    with pytest.raises(RegradeError, match="holds a finished run"):
        runs.run("a", rows, tables=GATED, sample=5)
    assert runs.run("a", rows, tables=GATED, sample=100).finished


@pytest.mark.parametrize(
    ("rows", "options", "said"),
    [
        (iter(numbered(5)), {"sample": 2}, "cannot be shuffled"),
        (numbered(5), {"sample": 0}, "1 or more"),
        (numbered(5), {"stop_early": True}, "min_pass_rate"),
        (numbered(5), {"sample": 2, "shard": "1/2"}, "Drop --shard"),
        (numbered(5), {"stop_early": True, "ray": "local", "workers": 2}, "Drop --shard and --ray"),
    ],
)
def test_what_cannot_be_sampled_is_refused_with_nothing_done(runs, tmp_path, rows, options, said):
    with pytest.raises(RegradeError, match=said):
        runs.run("a", rows, **options)
    assert not (tmp_path / "a").exists()


def test_nothing_that_reads_a_sample_takes_it_for_a_whole_run(runs, tmp_path):
    run = runs.run("a", numbered(1000), tables=GATED, stop_early=True)
    formats = ("markdown", "junit", "csv", "jsonl")
    markdown, junit, table, lines = (
        b"".join(regrade.export(run, format=f)).decode() for f in formats
    )
    for page in (markdown, junit, regrade.report(run).read_text()):
        assert "a random sample of 90 of 1,000 cases" in page
    assert {row["run_finished"] for row in csv.DictReader(table.lstrip("\ufeff").splitlines())} == {
        "False"
    }
    assert {json.loads(line)["sample"] for line in lines.splitlines()} == {"90/1000"}
    assert regrade.verify(run).state == "unfinished"
    whole = runs.run("whole", numbered(1000), tables=GATED)
    for found in (regrade.compare(run, whole), regrade.compare(whole, run)):
        assert (found.exit_status, "only a sample: 90 of 1,000" in found.doubts[0]) == (3, True)
    with pytest.raises(RegradeError, match="not a shard"):
        regrade.merge(run, out=tmp_path / "merged")


def test_the_command_refuses_a_pipe_and_prints_the_command_for_the_rest(judge, tmp_path):
    def call(line, **given):
        command = [sys.executable, "-m", *shlex.split(line)]
        return subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, **given)

    (tmp_path / "suite.toml").write_text(SUITE_TOML)
    file = write_cases(tmp_path / "cases.jsonl", numbered(9))
    piped = call("regrade run suite.toml - --sample 3", input=file.read_text())
    assert (piped.returncode, "a pipe" in piped.stderr, judge.received) == (2, True, [])
    tried = call("regrade run suite.toml cases.jsonl --sample 3 --seed=1")
    assert (tried.returncode, "sample of 3 of 9 cases" in tried.stdout) == (4, True)
    assert (call(tried.stdout.splitlines()[-1]).returncode, len(judge.received)) == (0, 9)


@pytest.mark.parametrize("has_ids", [True, False])
def test_fixing_only_the_drawn_failures_does_not_pass_the_rate(judge, grade, has_ids):
    def rows(fixed=()):
        states = [f"{'fixed' if n in fixed else 'ok' if n % 5 else 'bad'} {n}" for n in range(1000)]
        return [{"state": s} | ({"id": n} if has_ids else {}) for n, s in enumerate(states)]

    judge.answer = lambda asked: 0.1 if "bad" in asked.state else 0.95
    assert grade(rows(), GATED, sample=150).summary.exit_status == 4
    shown = {int(seen.state.split()[1]) for seen in judge.received if "bad" in seen.state}
    for _ in range(2):
        summary = grade(rows(shown), GATED, stop_early=True).summary
        assert (summary.exit_status, "--seed" in summary.stopped) == (4, True)
    assert grade(rows(shown), GATED, stop_early=True, seed=1).summary.exit_status == 1
