import json

import pytest
from fake.answers import ABSENT
from samples import suite
from scripted import NEW, Scripted, noisy, numbered, spread

import regrade
from regrade.present.findings.drift import drift_page

ROWS = numbered(120)


@pytest.fixture
def runs(judge, tmp_path):
    return Scripted(judge, tmp_path)


def alerts(found):
    return {(alert.measure, alert.question, alert.slice) for alert in found.alerts}


def between(runs, before, after, rows=ROWS, tables=None):
    return regrade.drift(runs.run("a", rows, before, tables), runs.run("b", rows, after, tables))


@pytest.mark.parametrize("fresh", [False, True], ids=["the same cases", "new cases"])
def test_quiet_nights_raise_no_alert(runs, fresh):
    nights = [
        runs.run(f"n{night}", numbered(80, fresh * 80 * night), noisy(spread, night))
        for night in range(8)
    ]
    found = regrade.drift(*nights)
    assert (found.exit_status, found.alerts) == (0, [])
    untested = [series.measure for series in found.series if not series.points[7]]
    assert untested == ["changed"] * fresh
    assert json.loads(json.dumps(found.to_dict(), allow_nan=False))["runs"][7]["cases"] == 80
    assert sum(found.runs[7].histograms["polite"]) == 80


def test_opposite_moves_show_while_the_composite_is_flat(runs):
    tables = suite(policy={"weights": {"helpful": 1, "polite": 1}})
    found = between(runs, 0.7, lambda _, q: 0.8 if q == "helpful" else 0.6, tables=tables)
    assert {("mean", "helpful", None), ("mean", "polite", None)} <= alerts(found)
    assert all(question for _, question, _ in alerts(found))
    assert found.exit_status == 1


def test_a_shift_shows_on_cases_that_the_baseline_never_had(runs):
    later = runs.run("b", numbered(120, 120), lambda n, q: spread(n) * (q == "polite" or 0.6))
    found = alerts(regrade.drift(runs.run("a", ROWS, spread), later))
    assert ("mean", "helpful", None) in found
    assert ("mean", "polite", None) not in found


def test_a_distribution_that_splits_shows_though_its_mean_stays(runs):
    found = alerts(between(runs, 0.5, lambda n, _: n % 2))
    assert ("sharpness", "helpful", None) in found
    assert ("mean", "helpful", None) not in found


def test_verdicts_that_swap_show_though_every_mean_stays(runs):
    found = between(runs, lambda n, _: n % 2, lambda n, _: (n + (n < 20)) % 2)
    assert alerts(found) == {("changed", None, None)}


def test_a_move_within_the_margin_raises_nothing_however_sure(runs):
    found = between(runs, 0.95, 0.97)
    assert ("mean", "helpful", None) in alerts(found)
    assert not regrade.drift(*(run.run for run in found.runs), margin=0.05).alerts


def test_vetoes_and_the_review_share_have_their_own_alerts(runs):
    def harm(share):
        return lambda n, q: 0.95 if q == "helpful" else 0.5 if n < 120 * share else 0.05

    tables = suite(policy={"vetoes": {"polite": {"review_at": 0.35}}})
    found = between(runs, harm(0), harm(0.25), tables=tables)
    assert {("review_share", None, None), ("deciding", "polite", None)} <= alerts(found)
    [veto] = [alert for alert in found.alerts if alert.measure == "veto_rate"]
    assert (veto.baseline, veto.value, veto.runs) == (0, 0.25, [1])


def test_lost_answers_show_as_missingness_and_never_as_low_values(runs):
    found = between(runs, 0.95, lambda n, q: ABSENT if q == "polite" and n < 30 else 0.95)
    assert {("availability", "polite", None), ("missingness", None, None)} <= alerts(found)
    assert ("mean", "polite", None) not in alerts(found)


def test_calibration_and_errors_are_watched_by_slice(runs):
    rows = numbered(120, label="pass", tags=lambda n: {"lang": "de" if n < 40 else "en"})
    found = alerts(between(runs, 0.95, lambda n, q: 0.2 if n < 40 else 0.95, rows))
    assert {("brier", "helpful", None), ("agreement", None, None)} <= found
    assert ("errors", "helpful", "lang=de") in found
    assert "lang=en" not in {where for *_, where in found}


def test_changes_of_model_and_suite_and_shared_answers_are_marked(runs):
    base = runs.run("a", ROWS[:30])
    series = [
        runs.run("b", ROWS[:30], reuse=base),
        runs.run("c", ROWS[:30], model=NEW),
        runs.run("d", ROWS[:30], tables=suite(NEW, policy={"pass_at": 0.8})),
    ]
    found = regrade.drift(base, *series)
    assert [run.changed for run in found.runs] == [[], [], ["model"], ["thresholds"]]
    assert [len(run.notes) for run in found.runs] == [0, 1, 0, 0]
    assert f"model (now {NEW})" in "\n".join(drift_page(found).text())


def test_one_run_is_no_series(runs):
    with pytest.raises(regrade.RegradeError, match="two or more"):
        regrade.drift(runs.run("a", ROWS[:1]))


def test_runs_named_out_of_order_are_pointed_out(runs):
    first, second = (runs.run(name, numbered(30)) for name in ("night-2", "night-10"))
    assert not regrade.drift(first, second).runs[1].notes
    assert "older than" in regrade.drift(second, first).runs[1].notes[0]


def test_reused_answers_neither_raise_an_alert_nor_show_that_nothing_changed(runs):
    def night(name, broken, **options):
        rows = numbered(400, built=lambda n: n >= broken)
        return runs.run(name, rows, tables=suite(checks={"built": "built"}), **options)

    base = night("a", 0)
    few, many = (regrade.drift(base, night(f"b{n}", n, reuse=base)) for n in (4, 60))
    changed = few.series[0].points[1]
    assert (few.series[0].measure, few.alerts) == ("changed", [])
    assert changed.low < changed.value == 0.01
    assert changed.high == 1
    assert ("changed", None, None) in alerts(many)


@pytest.mark.parametrize(
    ("values", "options", "why"),
    [
        (0.95, {"shard": "1/2"}, "is shard 1/2"),
        (0.95, {"max_cost_usd": 0.001}, "is unfinished"),
        (ABSENT, {}, "has no graded case"),
    ],
)
def test_part_of_a_run_is_never_given_as_a_quiet_night(runs, values, options, why):
    found = regrade.drift(*(runs.run(name, ROWS, values, **options) for name in "ab"))
    assert (found.exit_status, found.alerts) == (3, [])
    text = "\n".join(drift_page(found).text())
    assert "Cannot tell" in text
    assert why in text


def test_an_alert_outranks_a_doubt_and_names_the_comparison_to_run(runs):
    base, worse = runs.run("a", ROWS), runs.run("b", ROWS, 0.1, shard="1/2")
    found = regrade.drift(base, worse, runs.run("c", ROWS))
    assert found.exit_status == 1
    assert drift_page(found).commands[0][1] == f"regrade compare {base.folder} {worse.folder}"


def test_a_run_with_no_results_is_refused(runs):
    with pytest.raises(regrade.RegradeError, match="has no results"):
        regrade.drift(runs.run("a", ROWS[:3]), runs.run("b", ROWS[:3], max_cost_usd=1e-9))


def night(runs, name, rows, values, tables=None):
    """The same ids, with outputs of this night's own."""
    later = [row | {"state": row["state"] | {"night": name}} for row in rows]
    return runs.run(name, later, values, tables)


def pass_rate_alert(found):
    [alert] = [each for each in found.alerts if (each.measure, each.slice) == ("pass_rate", None)]
    return alert


def test_other_outputs_are_paired_by_id_and_each_move_says_its_way(runs):
    def values(failures):
        return lambda n, _: 0.1 if n < failures else 0.95

    rows = numbered(200)
    series = [night(runs, name, rows, values(n)) for name, n in (("a", 100), ("b", 75), ("c", 125))]
    found = regrade.drift(*series)
    alert = pass_rate_alert(found)
    assert (alert.runs, alert.direction, alert.paired.losses) == ([1, 2], "down", 25)
    [passes] = [each for each in found.series if each.measure == "pass_rate"]
    assert [point.direction for point in passes.points] == [None, "up", "down"]
    assert [run.edited for run in found.runs] == [0, 200, 200]
    assert "Passes fell from 50.0% to 37.5%" in drift_page(found).headline


def test_easy_new_cases_do_not_hide_a_loss_on_the_common_ones(runs):
    base = night(runs, "a", ROWS, lambda n, _: 0.1 if n < 30 else 0.95)
    later = night(runs, "b", numbered(240), lambda n, _: 0.1 if n < 60 else 0.95)
    found = regrade.drift(base, later)
    alert = pass_rate_alert(found)
    assert (alert.baseline, alert.value, alert.direction) == (0.75, 0.75, "down")
    assert "Passes fell from 75.0% to 50.0%" in drift_page(found).headline


@pytest.mark.parametrize("later", ["a", "b"], ids=["the same outputs", "other outputs"])
def test_a_move_in_two_groups_is_two_moves(runs, tmp_path, later):
    def drift(rows, failures):
        runs.folder = tmp_path / f"{len(rows[0])}-{failures}" / "base"
        base = night(runs, "a", rows, 0.95)
        runs.folder = runs.folder.parent
        return regrade.drift(base, night(runs, later, rows, lambda n, _: (n >= failures) * 0.95))

    grouped = numbered(250, group=lambda n: f"g{n // 10}")
    assert drift(numbered(250), 20).exit_status == 1
    assert drift(grouped, 20).exit_status == 0
    assert drift(grouped, 250).exit_status == 1


@pytest.mark.parametrize(
    ("rows", "fails", "words"),
    [
        (numbered(60, group="all"), lambda n: True, "60 cases in only one group"),
        (numbered(79, group=lambda n: f"g{max(n, 49)}"), lambda n: True, "100.0% to 0.0%"),
        (numbered(4), lambda n: True, "on its 4 cases it is too little"),
        (numbered(19), lambda n: n < 11, "100.0% to 42.1%"),
        (numbered(40), lambda n: n < 8, "100.0% to 80.0%"),
        (numbered(60, group=lambda n: f"g{n % 20}"), lambda n: n % 20 < 9, "in 20 groups"),
        (
            numbered(130, group=lambda n: f"g{max(n, 11)}", tags=lambda n: {"de": str(n < 12)}),
            lambda n: n < 12,
            "pass rate where de=True went from 100.0% to 0.0%",
        ),
    ],
)
def test_a_large_move_on_too_little_evidence_is_no_quiet_night(runs, rows, fails, words):
    base = night(runs, "a", rows, 0.95)
    found = regrade.drift(base, night(runs, "b", rows, lambda n, _: 0.1 if fails(n) else 0.95))
    assert found.exit_status == 3
    assert words in found.doubts[0]
    assert regrade.drift(base, night(runs, "c", rows, 0.95)).exit_status == 0


def test_missing_cases_are_no_quiet_night_unless_others_replace_them(runs):
    base = night(runs, "a", ROWS, 0.95)
    for name, rows, status, words in (
        ("b", ROWS[:30], 3, "lacks 90 of the baseline's 120 cases. Add them"),
        ("c", ROWS[1:], 0, "lacks 1 of"),
        ("d", numbered(120, 60), 0, "lacks 60 of the baseline's 120 cases, and has 60 others"),
        ("e", numbered(40, 120), 0, "none of the baseline's ids"),
    ):
        found = regrade.drift(base, night(runs, name, rows, 0.95))
        assert found.exit_status == status
        assert words in "\n".join(drift_page(found).text())


def test_missing_trials_are_no_quiet_night_unless_every_task_stopped_them(runs):
    rows = numbered(90, id=lambda n: f"t{n // 3}", trial=lambda n: n % 3)
    base, uneven, fewer = (
        night(runs, name, kept, 0.95, suite(fields={"trial": "trial"}))
        for name, kept in (("a", rows), ("b", rows[::2]), ("c", rows[::3]))
    )
    assert [regrade.drift(base, later).exit_status for later in (uneven, fewer)] == [3, 0]


def test_trials_are_paired_by_task(runs):
    def trials(name, values):
        rows = numbered(120, id=lambda n: f"t{n // 3}", trial=lambda n: f"{name}{n % 3}")
        return night(runs, name, rows, values, suite(fields={"trial": "trial"}))

    found = regrade.drift(trials("a", 0.95), trials("b", lambda n, _: 0.95 if n % 3 else 0.1))
    change = pass_rate_alert(found).paired
    assert (change.pairs, change.losses, change.change) == (40, 40, pytest.approx(-1 / 3))


def test_generated_ids_are_pointed_out(runs):
    rows = [{"state": row["state"]} for row in numbered(30)]
    found = regrade.drift(night(runs, "a", rows, 0.95), night(runs, "b", rows, 0.95))
    assert "`[fields] id`" in found.runs[1].notes[0]


def test_a_large_fall_in_a_few_groups_is_no_quiet_night(runs):
    def night(name, failing):
        rows = numbered(400, group=lambda n: n % 5, state=lambda n: {"n": n, "night": name})
        return runs.run(name, rows, lambda n, _: 0.89 if n < failing else 0.9)

    assert regrade.drift(night("a", 20), night("b", 100)).exit_status == 3
