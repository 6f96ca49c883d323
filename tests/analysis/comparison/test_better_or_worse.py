"""The same grader on other outputs."""

import json
import shlex

import numpy as np
import pytest
import statsmodels.api as sm
from fake.answers import ABSENT
from samples import SUITE_TOML, UNPACED, suite, write_cases
from scripted import NEW, Scripted, numbered

import regrade
from regrade.cli.app import main
from regrade.present.findings.comparison import comparison_page

TRIALS = suite(fields={"trial": "trial"})


@pytest.fixture
def runs(judge, tmp_path):
    return Scripted(judge, tmp_path)


def rewritten(rows):
    return [row | {"state": row["state"] | {"night": 2}} for row in rows]


def failing(*numbers, value=0.1):
    return lambda n, question: value if n in numbers and question == "helpful" else 0.95


def nights(runs, rows, before, after, tables=None, later_rows=None, **options):
    base = runs.run("a", rows, before, tables, **options)
    new = runs.run("b", rewritten(later_rows or rows), after, tables, **options)
    return regrade.compare(base, new)


def printed(found):
    return "\n".join(comparison_page(found).text())


@pytest.mark.parametrize(
    ("before", "after", "conclusion", "status", "headline"),
    [
        (0.1, 0.95, "better", 0, "Better: passes went from 0.0% to 100.0% over 60 cases"),
        (0.95, 0.1, "worse", 1, "Worse: passes went from 100.0% to 0.0%"),
        (0.95, 0.95, "none", 0, "Not worse: passes stayed at 100.0% over 60 cases (no case got"),
        (failing(0), 0.95, "none", 0, "Not worse"),
        (failing(0), failing(1), "cannot_tell", 3, "Cannot tell: passes stayed at 98.3%"),
        (failing(0, value=0.7), failing(0), "cannot_tell", 3, "Cannot tell"),
    ],
)
def test_other_outputs_are_better_not_worse_or_worse(
    runs, before, after, conclusion, status, headline
):
    found = nights(runs, numbered(60), before, after)
    assert (found.differs, found.conclusion, found.exit_status) == ("outputs", conclusion, status)
    assert comparison_page(found).headline.startswith(headline)
    assert bool(found.doubts) == (status == 3)


def test_a_reused_answer_is_an_exact_pair(runs):
    rows = numbered(400)
    base = runs.run("a", rows)

    def after_editing(count, value):
        later = rewritten(rows[:count]) + rows[count:]
        return regrade.compare(base, runs.run(f"b{count}", later, value, reuse=base))

    harmless, one_loss, many = after_editing(10, 0.95), after_editing(1, 0.1), after_editing(40, 0)
    assert (harmless.exit_status, harmless.pass_rate.pairs, harmless.reused) == (0, 400, 390)
    assert (one_loss.conclusion, one_loss.bounds.got_worse) == ("none", 1)
    assert many.conclusion == "worse"


def test_a_sure_loss_within_the_margin_is_not_worse(runs):
    found = nights(runs, numbered(100), 0.95, failing(*range(8)))
    assert found.conclusion == "worse"
    found = regrade.compare(found.base.run, found.new.run, margin=0.2)
    assert (found.bounds.high < 0, found.conclusion) == (True, "none")


def test_the_number_of_cases_that_it_names_does_settle_it(runs):
    def swapping(name, count):
        rows = numbered(count)
        base = runs.run(f"{name}1", rows, lambda n, _: 0.1 if n % 20 == 0 else 0.95)
        new = runs.run(f"{name}2", rewritten(rows), lambda n, _: 0.1 if n % 20 == 1 else 0.95)
        return regrade.compare(base, new, margin=0.04)

    small = swapping("a", 40)
    needed = small.bounds.cases_needed
    assert f"About {needed} cases would settle it" in small.doubts[0]
    assert swapping("b", needed // 20 * 20 + 20).conclusion == "none"
    assert swapping("c", needed // 40 * 30).conclusion == "cannot_tell"


def test_ungraded_and_missing_cases_never_help(runs):
    rows = numbered(100)
    base = runs.run("a", rows, failing(0, 1, 2))
    for new in (
        runs.run("lost", rewritten(rows), failing(0, 1, 2, value=ABSENT)),
        runs.run("dropped", rewritten(rows[3:])),
        runs.run("added", rewritten(numbered(103)), failing(100, 101, 102, value=ABSENT)),
    ):
        found = regrade.compare(base, new)
        assert (found.bounds.unknown, found.bounds.got_worse, found.exit_status) == (3, 0, 3)
        assert "Ungraded or missing: 3" in found.doubts[0]
    assert regrade.compare(base, runs.run("more", rewritten(numbered(110)))).exit_status == 0


def test_unknown_cases_do_not_make_a_run_worse_either(runs):
    rows = numbered(60)
    found = nights(runs, rows, 0.95, failing(*range(8)), later_rows=rows[:50])
    assert (found.pass_rate.high < 0 < found.bounds.high, found.exit_status) == (True, 3)


def test_outputs_that_all_lost_their_answers_are_still_other_outputs(runs):
    rows = numbered(30)
    base = runs.run("a", rows)
    found = regrade.compare(base, runs.run("b", rewritten(rows[:2]) + rows[2:], ABSENT, reuse=base))
    assert (found.differs, found.bounds.unknown, found.exit_status) == ("outputs", 2, 3)
    assert [(case.case, case.after) for case in found.moved] == [
        ("c0", "ungraded"),
        ("c1", "ungraded"),
    ]


def test_part_of_a_run_is_never_better(runs):
    found = nights(runs, numbered(60), 0.1, 0.95, shard="1/2")
    assert (found.bounds.low > 0, found.exit_status) == (True, 3)
    assert "shard 1/2" in found.doubts[0]


def test_a_loss_in_one_group_is_one_loss(runs, tmp_path):
    losing = failing(*range(10))
    assert nights(runs, numbered(200), 0.95, losing).conclusion == "worse"
    runs.folder = tmp_path / "grouped"
    found = nights(runs, numbered(200, group=lambda n: f"g{n // 10}"), 0.95, losing)
    assert (found.conclusion, found.pass_rate.groups) == ("cannot_tell", 20)
    for change in found.pass_rate, found.composite, found.questions[0]:
        assert (change.low < 0 < change.high, change.p_value > 0.3) == (True, True)


def test_the_interval_of_many_groups_is_the_cluster_robust_one(runs):
    rng = np.random.default_rng(0)
    group = np.arange(300) // 2
    before = rng.uniform(0.45, 0.55, 300).round(2)
    after = (before + rng.uniform(-0.35, 0.3, 150)[group] + rng.uniform(-0.1, 0.1, 300)).round(2)
    rows = numbered(300, group=lambda n: f"g{group[n]}")
    found = nights(runs, rows, lambda n, _: before.item(n), lambda n, _: after.item(n)).composite
    model = sm.OLS(after - before, np.ones(300))
    fit = model.fit(cov_type="cluster", cov_kwds={"groups": group}, use_t=True)
    expected = fit.params[0], *fit.conf_int()[0]
    assert (found.change, found.low, found.high) == pytest.approx(expected, abs=1e-3)


def test_one_refusal_for_every_task_is_not_one_group(runs):
    rows = numbered(40)
    refusals = [row | {"state": {"n": -1}} for row in rows]
    found = regrade.compare(runs.run("a", rows), runs.run("b", refusals, 0.1))
    assert (found.conclusion, found.pass_rate.groups) == ("worse", 40)


def test_one_group_is_named_with_its_count(runs):
    found = nights(runs, numbered(40, group="all"), 0.95, 0.1)
    assert (found.exit_status, found.bounds.cases_needed) == (3, None)
    assert "All 40 cases are in one group" in found.doubts[0]


def test_one_case_decides_nothing(runs):
    assert "only one pair" in nights(runs, numbered(1), 0.95, 0.1).doubts[0]


def test_the_report_gives_the_same_answer_and_names_no_folder(runs, tmp_path):
    found = nights(runs, trials(20, 3), 0.1, 0.95, TRIALS, trials(20, 3)[1:])
    page = regrade.report(found.base.run, found.new.run, out=tmp_path / "r.html").read_text()
    assert '<h1 class="sign pass">Better: passes went from 0.0% to 100.0%' in page
    assert "The trials are uneven" in page
    assert str(tmp_path) not in page


def test_generated_ids_that_pair_with_nothing_say_to_set_the_id(runs):
    rows = [{"state": row["state"]} for row in numbered(7)]
    found = nights(runs, rows, 0.95, 0.95, later_rows=rows[:5])
    assert found.exit_status == 3
    assert f"{found.base.run} has 7, and {found.new.run} has 5" in found.doubts[0]
    assert "generated" in found.doubts[0]
    assert "`[fields] id`" in found.doubts[0]
    partly = regrade.compare(found.base.run, runs.run("c", rows[:4] + rewritten(rows[4:])))
    assert "6 cases are in only one of the runs. The ids were generated" in partly.doubts[0]


def trials(tasks, each, name=str):
    return numbered(tasks * each, id=lambda n: f"t{n // each}", trial=lambda n: name(n % each))


def test_trials_are_averaged_within_their_task_whatever_their_names(runs):
    later = trials(30, 4, lambda trial: f"seed-{trial}")
    found = nights(
        runs,
        trials(30, 4),
        lambda n, _: 0.1 if n % 4 == 0 else 0.95,
        lambda n, _: 0.1 if n % 4 == 3 else 0.95,
        TRIALS,
        later,
    )
    rate = found.pass_rate
    assert (rate.pairs, rate.before, rate.after, rate.losses) == (30, 0.75, 0.75, 0)
    assert (found.conclusion, found.composite.change) == ("none", 0)
    assert "over 30 tasks" in comparison_page(found).headline
    assert "Left out" not in printed(found)


def test_uneven_trials_are_counted_and_a_dropped_trial_does_not_help(runs, tmp_path):
    rows, weak = trials(20, 3), failing(0, 3, 6, 9)
    kept = [row for row in rows if row["state"]["n"] not in (0, 3, 6, 9)]
    found = nights(runs, rows, weak, weak, TRIALS, kept)
    assert (found.bounds.unknown, found.exit_status) == (4, 3)
    assert "lacks 4 of the cases" in found.doubts[1]
    assert "has 20 tasks with 3." in found.notes[0]
    assert "has 16 tasks with 3, 4 with 2." in found.notes[0]
    fewer = runs.run("c", rewritten([row for row in rows if row["trial"] != "2"]), tables=TRIALS)
    assert regrade.compare(found.base.run, fewer).bounds.unknown == 0


def test_repeats_are_averaged_and_a_case_has_its_worst_verdict(runs):
    base = runs.run("a", numbered(3), repeats=2)
    values = iter([0.95, 0.95, 0.1, 0.1] + [0.95] * 8)
    new = runs.run("b", rewritten(numbered(3)), lambda *_: next(values), repeats=2, concurrency=1)
    found = regrade.compare(base, new)
    assert (found.pass_rate.pairs, found.pass_rate.after) == (3, pytest.approx(5 / 6))
    assert [(case.case, case.after) for case in found.moved] == [("c0", "fail")]


def test_every_moved_case_and_each_slice_has_its_losses_and_gains(runs):
    rows = numbered(100, tags=lambda n: {"team": "web" if n >= 40 else "api"})
    found = nights(runs, rows, failing(*range(88, 100)), failing(*range(30)))
    data = json.loads(json.dumps(found.to_dict(), allow_nan=False))
    assert {case["case"] for case in data["moved"]} == {
        f"c{n}" for n in (*range(30), *range(88, 100))
    }
    assert data["moved"][0] == {
        "case": "c0",
        "before": "pass",
        "after": "fail",
        "changed": True,
        "question": "helpful",
        "value_before": 0.95,
        "value_after": 0.1,
        "composite_before": 0.95,
        "composite_after": 0.1,
        "paired_with": None,
    }
    assert data["composite"].keys() == data["pass_rate"].keys()
    assert (found.composite.losses, found.composite.gains) == (30, 12)
    api, web = found.slices
    assert (api.value, api.pass_rate.losses, api.pass_rate.high < 0) == ("api", 30, True)
    assert (web.pass_rate.gains, web.composite.change) == (12, pytest.approx(0.17))
    assert [(each.name, each.gains) for each in web.questions] == [("helpful", 12), ("polite", 0)]
    for words in "Got worse (top 5 of 30)", "Got better (top 5 of 12)", "team=api", "composite":
        assert words in printed(found)


@pytest.mark.parametrize(
    ("old", "new", "command"),
    [
        ("[judge]", "[policy]\npass_at = 0.8\n[judge]", "rescore"),
        ("jev-1.14.0", NEW, "replay"),
        ("answers the request", "solves the problem", "run"),
    ],
)
@pytest.mark.parametrize("later_file", ["monday.jsonl", "tuesday.jsonl"])
def test_when_both_differ_the_commands_that_it_names_separate_them(
    runs, tmp_path, monkeypatch, old, new, command, later_file
):
    monkeypatch.chdir(tmp_path)
    rows, text = numbered(12), SUITE_TOML.partition("[questions.clear]")[0]
    (tmp_path / "old.toml").write_text(text)
    (tmp_path / "new.toml").write_text(text.replace(old, new))
    runs.fake.answer = lambda asked: 0.95 if "night" in asked.state else 0.1
    regrade.run("old.toml", write_cases("monday.jsonl", rows), out="a", **UNPACED)
    regrade.run("new.toml", write_cases(later_file, rewritten(rows)), out="b", **UNPACED)
    found = regrade.compare("a", "b")
    assert (found.differs, found.conclusion, found.exit_status) == ("both", "cannot_tell", 3)
    assert "both the outputs and the grader differ" in printed(found)
    (_, separate), (_, compare) = comparison_page(found).commands
    assert separate.startswith(f"regrade {command} ")
    monkeypatch.setattr("sys.argv", shlex.split(separate))
    with pytest.raises(SystemExit):
        main()
    assert regrade.compare(*shlex.split(compare)[2:]).conclusion == "better"


def test_a_few_other_outputs_do_not_hide_a_changed_grader(runs):
    rows = numbered(60)
    new = runs.run("b", rewritten(rows[:5]) + rows[5:], 0.1, model=NEW)
    found = regrade.compare(runs.run("a", rows), new)
    assert (found.differs, found.exit_status, found.changed.cases) == ("both", 1, 55)


@pytest.mark.parametrize(
    ("held_value", "added", "note"),
    [(0.7, 0, None), (0.1, 0, "Held cases that now fail: 50."), (0.7, 9, "do not pass: 9.")],
)
def test_a_note_counts_the_failures_that_not_worse_leaves_out(runs, held_value, added, note):
    before = failing(*range(150, 200), value=0.7)
    after = failing(*range(150, 209), value=held_value)
    found = nights(runs, numbered(200), before, after, later_rows=numbered(200 + added))
    assert found.conclusion == "none"
    assert note in printed(found) if note else found.notes == []


@pytest.mark.parametrize(("borderline", "conclusion"), [(0.95, "cannot_tell"), (0.4, "worse")])
def test_a_judge_that_grew_lenient_on_the_same_outputs_hides_no_loss(runs, borderline, conclusion):
    rows = numbered(300)
    base = runs.run("a", rows, lambda n, _: 0.4 if n < 60 else 0.95)
    later = rows[:270] + rewritten(rows[270:])
    new = runs.run("b", later, lambda n, _: borderline if n < 60 else 0.95 if n < 270 else 0.1)
    found = regrade.compare(base, new)
    assert found.conclusion == conclusion
    assert any("more lenient on 60" in doubt for doubt in found.doubts) == (borderline == 0.95)
