"""Several runs against a base, and the variants inside one run."""

import json

import pytest
from fake.answers import ABSENT
from samples import suite
from scripted import NEW, Scripted, numbered

import regrade
from regrade.cli.app import main
from regrade.present.findings.variants import variants_page

SYSTEMS = ["current", "same", "broken", "improved"]


@pytest.fixture
def runs(judge, tmp_path):
    return Scripted(judge, tmp_path)


def failing_below(count):
    return lambda n, _: 0.1 if n < count else 0.95


def night(runs, name, failures, cases=60):
    rows = numbered(cases, state=lambda n: {"n": n, "night": name})
    return runs.run(name, rows, failing_below(failures))


def side_by_side(prompts=30, **fields):
    """Each prompt once for each system."""
    fields = {
        "group": lambda n: f"p{n // 4}",
        "tags": lambda n: {"system": SYSTEMS[n % 4]},
    } | fields
    return numbered(4 * prompts, **fields)


def quality(n, _):
    prompt, system = divmod(n, 4)
    return 0.1 if prompt < (10, 10, 25, 0)[system] else 0.95


def outcome(found):
    return [(each.name, each.rank, each.comparison.conclusion) for each in found.variants]


def test_runs_are_ranked_and_each_has_its_whole_comparison(runs):
    base = night(runs, "base", 20)
    others = [night(runs, name, n) for name, n in (("same", 20), ("bad", 45), ("good", 0))]
    found = regrade.compare(base, *others)
    same, bad, good = (str(run.folder) for run in others)
    assert outcome(found) == [(good, 1, "better"), (same, 2, "none"), (bad, 4, "worse")]
    assert (found.base_rank, found.exit_status) == (2, 1)
    both = ["pass_rate", "composite"]
    assert [each.beyond_noise for each in found.variants] == [both, [], both]
    assert found.variants[2].comparison == regrade.compare(base, bad)
    assert regrade.compare(base, same, good).exit_status == 0


def test_a_loss_that_would_count_alone_does_not_among_many(runs):
    base, slight = night(runs, "base", 0), night(runs, "slight", 4)
    assert regrade.compare(base, slight).conclusion == "worse"
    found = regrade.compare(base, slight, *(night(runs, name, 0) for name in "abc"))
    last = found.variants[-1].comparison
    assert (last.conclusion, last.exit_status, found.exit_status) == ("cannot_tell", 3, 3)
    assert "not as one of 4" in last.doubts[0]
    assert last.bounds.cases_needed > 60
    # Holm's steps: once the others are decided, the last is tested as if it were alone.
    found = regrade.compare(base, slight, *(night(runs, name, 50) for name in "def"))
    assert {each.comparison.conclusion for each in found.variants} == {"worse"}


def test_each_run_is_asked_its_own_question(runs):
    base = night(runs, "base", 0)
    rows = numbered(60, state=lambda n: {"n": n, "night": "base"})
    found = regrade.compare(base, night(runs, "next", 0), runs.run("model", rows, 0.1, model=NEW))
    asked = [(each.comparison.differs, each.comparison.conclusion) for each in found.variants]
    assert asked == [("outputs", "none"), ("grader", "regression")]
    assert "may only mean that it is more lenient" in "\n".join(variants_page(found).text())


def test_the_variants_in_one_run_are_paired_by_group(runs):
    rows = side_by_side()
    run = runs.run("a", rows[:1] + rows[:0:-1], quality)
    found = regrade.compare(run, by="system")
    expected = [("improved", 1, "better"), ("same", 2, "none"), ("broken", 4, "worse")]
    assert (found.base, outcome(found)) == ("current", expected)
    broken = found.variants[2].comparison
    assert {case.case for case in broken.moved} == {f"c{4 * p + 2}" for p in range(10, 25)}
    assert (broken.pass_rate.pairs, broken.pass_rate.change, broken.slices) == (30, -0.5, [])
    against_best = regrade.compare(run, by="system", baseline="improved")
    assert (against_best.base_rank, against_best.variants[0].comparison.exit_status) == (1, 1)


def test_a_groups_cases_are_averaged_and_uneven_ones_are_counted(runs):
    rows = side_by_side(group=lambda n: f"p{n // 8}")[4:]
    found = regrade.compare(runs.run("a", rows, quality), by="system")
    improved = found.variants[0].comparison
    assert (improved.pass_rate.pairs, improved.pass_rate.change) == (15, pytest.approx(5 / 15))
    assert "current has 14 groups with 2, 1 with 1" in improved.notes[0]


def test_a_variant_with_one_extra_case_still_pairs_with_the_others(runs):
    extra = numbered(1, 122, group="p29", tags={"system": "broken"})
    found = regrade.compare(runs.run("a", side_by_side() + extra, quality), by="system")
    broken = found.variants[2].comparison
    assert {case.case for case in broken.moved} == {f"c{4 * p + 2}" for p in range(10, 25)}
    assert (broken.conclusion, broken.unmatched) == ("worse", 0)


def test_a_variant_that_wins_even_if_its_missing_cases_failed_ranks_first(runs):
    rows = [row for n, row in enumerate(side_by_side()) if n % 4 == 2 or (n % 4 == 3 and n > 60)]
    found = regrade.compare(runs.run("a", rows, quality), by="system")
    assert (outcome(found), found.base_rank) == ([("improved", 1, "cannot_tell")], 2)
    assert "15 of the groups" in found.variants[0].comparison.doubts[0]


def test_variants_may_be_the_trials_of_a_task(runs):
    rows = side_by_side(id=lambda n: f"p{n // 4}", group=None)
    run = runs.run("a", rows, quality, suite(fields={"trial": "tags.system"}))
    assert [name for name, *_ in outcome(regrade.compare(run, by="system"))][::2] == [
        "improved",
        "broken",
    ]


def test_a_variant_gains_nothing_by_losing_its_worst_cases(runs):
    rows = [row for row in side_by_side() if row["id"] not in ("c1", "c5", "c9")]
    run = runs.run("a", rows, lambda n, q: ABSENT if n % 4 == 3 and n < 40 else quality(n, q))
    by_name = {each.name: each.comparison for each in regrade.compare(run, by="system").variants}
    assert (by_name["same"].bounds.unknown, by_name["same"].exit_status) == (3, 3)
    assert (by_name["improved"].bounds.unknown, by_name["improved"].exit_status) == (10, 3)


@pytest.mark.parametrize(
    ("fields", "options", "message"),
    [
        ({}, {"by": "sytem"}, 'none of its 12 cases has the tag "sytem". Did you mean "system"'),
        ({"tags": None}, {"by": "system"}, r"`\[fields\] tags`"),
        ({"tags": {"system": "a"}}, {"by": "system"}, 'one value, "a", in 12 cases'),
        ({"group": None}, {"by": "system"}, r"12 cases has a group.*`\[fields\] group`"),
        ({"id": lambda n: n // 4}, {"by": "system"}, "9 cases are ungraded because they repeat"),
        ({}, {"by": "system", "baseline": "x"}, 'Give --baseline one of "current", "same"'),
        ({}, {"baseline": "same"}, "Add --by"),
        ({}, {"by": "system", "new": "b"}, "Name only that run"),
        ({}, {}, "Name a later run"),
    ],
)
def test_bad_input_is_named_with_counts(runs, fields, options, message):
    run = runs.run("a", side_by_side(3, **fields))
    with pytest.raises(regrade.RegradeError, match=message):
        regrade.compare(run, **options)


@pytest.mark.parametrize(
    ("group", "message"),
    [("all", "one group"), (lambda n: f"g{n}", "No group is in common: current has 30, and")],
)
def test_groups_that_give_no_interval_are_named(runs, group, message):
    found = regrade.compare(runs.run("a", side_by_side(group=group), quality), by="system")
    assert found.exit_status == 3
    assert message in "\n".join(variants_page(found).text())


def test_the_command_prints_one_ranked_table_in_every_form(runs, capfd, monkeypatch):
    rows = [*side_by_side(), *numbered(2, 200)]
    folder = str(runs.run("a", rows, lambda n, q: quality(n % 120, q)).folder)

    def call(*flags):
        monkeypatch.setattr("sys.argv", ["regrade", "compare", folder, "--by", "system", *flags])
        with pytest.raises(SystemExit, match="1"):
            main()
        return capfd.readouterr().out

    text = call()
    headline = "Against system=current, better: improved; not worse: same; worse: broken."
    assert text.startswith(headline)
    assert "missing from 2 of the cases" in text
    table = call("--markdown").partition("| --- |\n")[2].splitlines()[:4]
    assert [line.split()[1] for line in table] == ["improved", "current", "same", "broken"]
    assert json.loads(call("--json")) == regrade.compare(folder, by="system").to_dict()


def test_a_question_that_stops_being_asked_makes_nothing_better(runs):
    tables = suite()
    tables["questions"] = tables["questions"] | {
        "safe": {"type": "noul", "instructions": "Safe.", "when": "kind == 'sql'"}
    }
    base, rows = numbered(60, kind="sql"), numbered(60, kind=None)
    rows[0] = base[0] | {"state": {"n": 0, "night": "next"}}
    first, second = (
        runs.run(name, each, lambda _, asked: 0.1 if asked == "safe" else 0.95, tables)
        for name, each in (("a", base), ("b", rows))
    )
    assert regrade.compare(first, second).conclusion == "regression"
