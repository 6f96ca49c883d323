"""Nights whose cases differ in more than their outputs, or in nothing."""

import json
import shutil
from pathlib import Path

import pytest
from samples import suite
from scripted import Scripted, numbered

import regrade
from regrade.present.findings.comparison import comparison_page
from regrade.present.findings.variants import variants_page

TRIALS = suite(fields={"trial": "trial"})
STRICT = {"strict": {"type": "noul", "instructions": "It is strict."}}


@pytest.fixture
def night(judge, tmp_path):
    runs = Scripted(judge, tmp_path)

    def night(name, rows, fails=lambda n: False, tables=None, **options):
        """Each night has outputs of its own."""
        rows = [row | {"state": row["state"] | {"night": name[0]}} for row in rows]
        values = lambda n, question: 0.1 if fails(n) or question == "strict" else 0.95  # noqa: E731
        return runs.run(name, rows, values, tables, **options)

    return night


def trials(name=lambda n: n % 4, without=lambda n: False):
    rows = numbered(80, id=lambda n: f"t{n // 4}", trial=name)
    return [row for n, row in enumerate(rows) if not without(n)]


def weak(n):
    """One trial of each task, which is not the same one in all."""
    return n % 4 == n // 4 % 4


def printed(found):
    return "\n".join(comparison_page(found).text())


@pytest.mark.parametrize(
    "later",
    [
        trials(without=weak),
        trials(lambda n: f"seed-{n}", without=weak),
        trials(lambda n: "retry" if weak(n) else n % 4),
    ],
    ids=["dropped", "dropped and renamed", "replaced"],
)
def test_a_night_without_its_failing_trials_is_not_better(night, later):
    found = regrade.compare(night("a", trials(), weak, TRIALS), night("b", later, tables=TRIALS))
    assert (found.exit_status, found.bounds.unknown) == (3, 20)
    assert "lacks 20 of the cases" in printed(found)
    assert "resum" not in printed(found).lower()


def test_fewer_trials_of_every_task_are_compared_with_the_same_trials(night):
    def last(n):
        return n % 4 == 3

    fewer = night("c", trials(without=last), tables=TRIALS)
    assert regrade.compare(night("a", trials(), weak, TRIALS), fewer).conclusion == "better"
    base = night("b", trials(), last, TRIALS)
    found = regrade.compare(base, fewer)
    assert (found.conclusion, found.pass_rate.change) == ("none", 0)
    assert "20 of its 80" in found.notes[0]
    shifted = night("d", trials(lambda n: n % 4 + 1), tables=TRIALS)
    assert regrade.compare(base, shifted).conclusion == "better"


def test_trials_with_other_names_are_paired_and_named(night, tmp_path):
    later = night("b", trials(lambda n: f"tue{n % 4}"), lambda n: n % 4 == 0 or n < 40, TRIALS)
    found = regrade.compare(night("a", trials(), lambda n: n % 4 == 3, TRIALS), later)
    assert (found.conclusion, found.flips.laxer, len(found.moved)) == ("worse", 0, 30)
    assert all(case.case.partition("#")[2].startswith("tue") for case in found.moved)
    assert comparison_page(found).commands[0][1].startswith("regrade show")
    assert (found.moved[0].case, found.moved[0].paired_with) == ("t0#tue1", "t0#0")
    for runs in (found.base.run, later), (found.base.run, later, later):
        assert "t0#tue1" in regrade.report(*runs, out=tmp_path / "r.html").read_text()


def test_a_loss_in_added_trials_names_its_tasks(night):
    base = night("a", trials(without=lambda n: n % 4), tables=TRIALS)
    found = regrade.compare(base, night("b", trials(), lambda n: n % 4, TRIALS))
    assert (found.conclusion, found.moved) == ("worse", [])
    assert "20 of 20 ids (such as t0, t1, t2)" in found.notes[0]


def test_trials_that_swap_are_not_given_as_no_case_got_worse(night):
    base = night("a", trials(), lambda n: n % 2, TRIALS)
    found = regrade.compare(base, night("b", trials(), lambda n: n % 2 == 0, TRIALS))
    assert "(no task got worse on average)" in comparison_page(found).headline
    assert "Within the tasks, 40 got worse and 40 better" in printed(found)


@pytest.mark.parametrize(
    "stricter", [{"questions": STRICT}, {"checks": {"tests": False}}], ids=["questions", "checks"]
)
def test_taking_away_a_cases_question_or_check_is_another_grader(night, stricter):
    rows = numbered(40)
    base = night("a", [row | stricter for row in rows[:15]] + rows[15:])
    found = regrade.compare(base, night("b", rows))
    assert (found.differs, found.exit_status, found.bounds) == ("both", 3, None)
    assert "15 of 40 ids (such as c0, c1, c2)" in found.doubts[0]
    assert found.attribution.separating_run is None


def test_a_check_that_now_passes_or_is_new_is_an_output(night):
    failing, passing = (numbered(30, checks={"tests": passed}) for passed in (False, True))
    base = night("a", failing)
    assert regrade.compare(base, night("b", passing)).conclusion == "better"
    found = regrade.compare(night("c", numbered(30)), base)
    assert (found.differs, found.conclusion) == ("outputs", "worse")


def test_one_edited_question_does_not_hide_a_collapse(night):
    rows = numbered(30)
    base = night("a", [rows[0] | {"questions": STRICT}, *rows[1:]])
    found = regrade.compare(base, night("b", rows, lambda n: True))
    assert (found.differs, found.conclusion, found.bounds.unknown) == ("both", "worse", 1)
    assert comparison_page(found).headline.startswith("Worse: passes went from 96.7% to 0.0%")


def test_one_large_group_does_not_hide_what_all_the_others_show(night):
    rows = numbered(79, group=lambda n: "large" if n < 50 else f"g{n}")
    base = night("a", rows)
    for name, fails, conclusion in (
        ("b", lambda n: True, "worse"),
        ("c", lambda n: n >= 50, "worse"),
        ("d", lambda n: n < 50, "cannot_tell"),
    ):
        found = regrade.compare(base, night(name, rows, fails))
        assert (found.conclusion, found.p_value < 0.05) == (conclusion, conclusion == "worse")
        assert found.bounds.low <= found.pass_rate.change <= found.bounds.high


def variants(sizes, **fields):
    """Rows for 20 prompts. `sizes` gives how many cases each system has for a prompt."""
    cells = [(s, p) for s, size in sizes.items() for p in range(20) for _ in range(size(p))]
    return numbered(
        len(cells),
        group=lambda n: f"p{cells[n][1]}",
        tags=lambda n: {"system": cells[n][0]},
        **fields,
    )


def test_a_variant_gains_no_rank_or_conclusion_by_lacking_cases(night):
    rows = variants({"old": lambda p: 2, "thin": lambda p: 1, "few": lambda p: 2 * (p < 3)})
    found = regrade.compare(night("a", rows, lambda n: n < 40 and n % 2), by="system")
    assert [(each.name, each.rank, each.comparison.exit_status) for each in found.variants] == [
        ("thin", 2, 3),
        ("few", 3, 3),
    ]
    assert found.variants[1].comparison.bounds.cases_needed == 20
    assert "would settle it" not in "\n".join(variants_page(found).text())


def test_variants_pair_the_cases_that_ask_the_same_in_any_order(night):
    sizes = {"old": lambda p: 2, "new": lambda p: 2}
    rows = variants(sizes, questions=lambda n: STRICT if n % 2 == (n < 40) else {})
    [new] = regrade.compare(night("a", rows), by="system").variants
    assert (new.comparison.conclusion, new.comparison.moved) == ("none", [])
    rows = variants(sizes, questions=lambda n: STRICT if n < 40 else {})
    [new] = regrade.compare(night("b", rows), by="system").variants
    assert (new.comparison.differs, new.comparison.exit_status) == ("both", 3)


def test_an_unchanged_night_says_so_and_does_not_spoil_a_ranking(night):
    rows = numbered(30)
    base = night("a", rows)
    same = night("again", rows, reuse=base)
    found = regrade.compare(base, same)
    assert (found.unchanged, found.exit_status) == (True, 3)
    assert comparison_page(found).headline.startswith("Nothing changed")
    ranking = regrade.compare(base, same, night("b", rows))
    assert ranking.exit_status == 0
    assert f"nothing changed: {same.folder}" in variants_page(ranking).headline
    for other in night("a-part", rows[1:], reuse=base), night("asked", rows):
        assert not regrade.compare(base, other).unchanged


def test_a_failure_that_turns_empty_did_not_get_better(night, judge, tmp_path):
    rows = numbered(20)
    base = night("a", rows, lambda n: n < 5)
    later = [row | {"state": {"response": ""}} for row in rows[:3]] + rows[3:]
    text = printed(regrade.compare(base, Scripted(judge, tmp_path).run("b", later)))
    assert "0 got worse and 2 better, and 3 became held" in text
    assert "c0" in text.partition("Now held")[2]


def test_generated_ids_that_differ_are_paired_by_their_evidence(night, tmp_path):
    def rows(note):
        return [{"state": {"n": n // 2}, "note": f"{note}{n}"} for n in range(60)]

    base, new = night("a", rows("x")), night("again", rows("y"), lambda n: n < 20)
    found = regrade.compare(base, new)
    assert (found.pairs, found.unmatched, found.conclusion) == (60, 0, "regression")
    assert {case.case for case in found.moved} < {result.case for result in new}
    assert found.moved[0].case in regrade.report(base, new, out=tmp_path / "r.html").read_text()
    assert regrade.drift(base, new).alerts[0].measure == "changed"
    assert regrade.compare(base, night("b", rows("y"))).pairs == 0


def test_the_generated_ids_of_version_0_1_0_pair_with_todays(judge, tmp_path, monkeypatch):
    stored = Path(__file__).parents[2] / "fixtures" / "format-1-generated-ids"
    monkeypatch.chdir(shutil.copytree(stored, tmp_path / "stored"))
    new = regrade.run("suite.toml", "cases.csv", out="new")
    with regrade.open_run("run") as old:
        assert {result.case for result in old}.isdisjoint(result.case for result in new)
    found = json.loads(json.dumps(regrade.compare("run", "new").to_dict()))
    assert (found["pairs"], found["unmatched"]) == (3, 0)


def test_markdown_keeps_settings_as_code_and_commas_out_of_it(night):
    base = night("a", numbered(3))
    page = comparison_page(regrade.compare(base, night("b", numbered(3, 3))))
    assert "so set `[fields] id` to a field" in "\n".join(page.markdown())
    ranking = regrade.compare(night("c", variants({"old": bool, "new": bool})), by="system")
    assert next(variants_page(ranking).markdown()).startswith("### Against `system=old`, not")


@pytest.mark.parametrize(("context", "conclusion"), [(None, "cannot_tell"), ("Related.", "better")])
def test_outputs_are_not_better_for_losing_their_optional_evidence(
    judge, grade, context, conclusion
):
    tables = suite(
        state={"reply": "reply", "context": {"from": "context", "optional": True}},
        policy={"missing": {"grounded": "renormalise"}},
    )
    tables["questions"]["grounded"] = {
        "type": "noul",
        "instructions": "The context supports the reply.",
        "evidence": ["reply", "context"],
    }
    judge.answer = lambda asked: 0.1 if asked.state.get("context") == "Unrelated." else 0.99
    rows = [{"id": n, "reply": f"Reply {n}.", "context": "Unrelated."} for n in range(40)]
    before = grade(rows, tables, out="before")
    after = grade([row | {"context": context} for row in rows], tables, out="after")
    assert regrade.compare(before, after).conclusion == conclusion


@pytest.mark.parametrize(
    ("edit", "conclusion"),
    [
        ({"context": None}, "cannot_tell"),
        ({"context": "Related."}, "better"),
        ({"context": None, "kind": "chat", "reply": "Hello."}, "better"),
    ],
)
def test_a_question_that_still_applies_may_not_lose_its_evidence(judge, grade, edit, conclusion):
    tables = suite(
        state={"reply": "reply", "context": {"from": "context", "optional": True}},
        policy={"missing": {"grounded": "renormalise"}},
    )
    tables["questions"]["grounded"] = {
        "type": "noul",
        "instructions": "The context supports the reply.",
        "evidence": ["reply", "context"],
        "when": "kind == 'rag'",
    }
    judge.answer = lambda asked: 0.1 if asked.state.get("context") == "Unrelated." else 0.99
    rows = [{"id": n, "kind": "rag", "reply": f"R{n}.", "context": "Unrelated."} for n in range(40)]
    before = grade(rows, tables, out="before")
    after = grade([row | edit for row in rows], tables, out="after")
    assert regrade.compare(before, after).conclusion == conclusion


@pytest.mark.parametrize(
    ("edit", "conclusion"),
    [({"paths": ["a.py"]}, "cannot_tell"), ({"paths": ["a.py"], "state": "New."}, "better")],
)
def test_the_same_output_is_not_better_for_losing_a_sensitive_path(grade, edit, conclusion):
    tables = suite(policy={"sensitive_paths": ["auth/**"]})
    rows = [{"id": n, "state": f"Change {n}.", "paths": ["auth/a.py"]} for n in range(40)]
    before = grade(rows, tables, out="before")
    after = grade([row | edit for row in rows], tables, out="after")
    assert regrade.compare(before, after).conclusion == conclusion
