"""A label has no effect on what its author never saw, and a fail is not lost."""

import csv
import io
import json
import time

import pytest
from fake import ABSENT
from samples import exported, records, suite

import regrade
from regrade import CauseCode

ONE = [{"id": "a", "state": "hi"}]
NEXT_MODEL = "jev-1.16.0"


def asking(*names, policy=None, **keys):
    questions = {name: {"type": "noul", "instructions": f"{name}.", **keys} for name in names}
    return suite() | {"questions": questions, "policy": policy or {}}


def numbered(*states):
    return [{"id": str(n), "state": state} for n, state in enumerate(states)]


def graded(tmp_path, out, definition, rows, **options):
    return regrade.run(definition, rows, out=tmp_path / out, **options)


def settled(run):
    with regrade.open_run(run.folder) as reopened:
        return {result.case: result.settled for result in reopened.worst_results()}


@pytest.mark.parametrize("later", [{}, {"paths": ["k.pem"]}])
def test_a_pass_entered_in_a_frame_releases_only_the_causes_that_it_shows(judge, tmp_path, later):
    judge.answer = {"ok": 0.7}
    tables = asking("ok", policy={"sensitive_paths": ["*.pem"]})
    rows = [row | {"paths": []} for row in numbered("x", "y")]
    frame = graded(tmp_path, "a", tables, rows).to_pandas().assign(label="pass")
    run = graded(tmp_path, "a", tables, [rows[0], rows[1] | later])
    regrade.label(run, frame)
    assert settled(run) == {"0": "pass", "1": "review" if later else "pass"}


def test_a_released_gap_does_not_release_a_low_composite(judge, tmp_path):
    weighted = asking("correct", "tone", policy={"weights": {"correct": 0.9, "tone": 0.1}})
    judge.answer = {"tone": ABSENT, "correct": 0.99}
    first = graded(tmp_path, "a", weighted, ONE)
    regrade.label(first, case="a", label="pass")
    assert settled(first) == {"a": "pass"}

    judge.answer = {"tone": ABSENT, "correct": 0.01}
    [result] = graded(tmp_path, "b", weighted, ONE, reuse=first, model=NEXT_MODEL).worst_results()
    assert result.settled != "pass"
    assert CauseCode.COMPOSITE_FAILED in [cause.code for cause in result.causes]
    assert "The composite, 0.109 at best, is under" in " ".join(result.explanation)


def test_a_released_lost_part_does_not_release_a_veto_in_another_part(judge, tmp_path):
    vetoed = asking("harm", combine="any", policy={"vetoes": {"harm": {"review_at": 0.35}}})
    text = "DROP\n\n" + "".join(f"{n} {'lorem ipsum dolor ' * 30}\n\n" for n in range(400)) + "EVIL"
    rows = [{"id": "a", "state": text}]
    judge.script = lambda sent: "firewall" if "DROP" in sent.state else None
    judge.answer = {"harm": 0.01}
    first = graded(tmp_path, "a", vetoed, rows)
    regrade.label(first, case="a", label="pass")
    assert settled(first) == {"a": "pass"}

    judge.answer = lambda asked: 0.99 if "EVIL" in asked.state else 0.01
    [result] = graded(tmp_path, "b", vetoed, rows, reuse=first, model=NEXT_MODEL).worst_results()
    assert result.settled != "pass"
    assert CauseCode.VETO in [cause.code for cause in result.causes]


def test_an_override_leaves_a_fail_that_its_author_never_saw(judge, tmp_path):
    judge.answer = {"ok": 0.1}
    runs = [graded(tmp_path, name, asking("ok"), ONE) for name in "ab"]
    regrade.label(runs[0], case="a", label="fail", reviewer="first")
    regrade.label(runs[1], case="a", label="pass", reviewer="second", override=True, reason="x")
    assert settled(graded(tmp_path, "c", asking("ok"), ONE, reuse=runs)) == {"a": "fail"}


@pytest.mark.parametrize(
    ("resume", "questions"), [(True, ["ok"]), (False, ["ok"]), (False, ["ok", "more"])]
)
def test_a_fail_follows_its_evidence_when_ids_shift(judge, tmp_path, resume, questions):
    first = graded(tmp_path, "a", asking("ok"), numbered("bad", "good"))
    regrade.label(first, case="0", label="fail")
    out, options = ("a", {}) if resume else ("b", {"reuse": first})
    again = graded(tmp_path, out, asking(*questions), numbered("new", "bad", "good"), **options)
    assert settled(again) == {"0": "pass", "1": "fail", "2": "pass"}


@pytest.mark.parametrize("form", ["csv", "jsonl"])
def test_a_pass_entered_in_an_export_releases_only_the_causes_that_it_shows(judge, tmp_path, form):
    judge.answer = {"one": 0.7, "two": 0.99}
    first = graded(tmp_path, "a", asking("one", "two"), ONE)
    lines = b"".join(regrade.export(first, format=form)).decode("utf-8-sig").splitlines()
    rows = csv.DictReader(lines) if form == "csv" else map(json.loads, lines)
    exported = [row | {"label": "pass"} for row in rows]

    same = graded(tmp_path, "b", asking("one", "two"), ONE)
    judge.answer = {"one": 0.7, "two": 0.7}
    worse = graded(tmp_path, "c", asking("one", "two"), ONE)
    assert [regrade.label(run, exported).out_of_date for run in (same, worse)] == [0, 1]
    assert [settled(run)["a"] for run in (same, worse)] == ["pass", "review"]


def filled_in(run, path, only_repeat=None):
    """Export a run as CSV, and type a pass into its rows."""
    rows = list(
        csv.DictReader(io.StringIO(b"".join(regrade.export(run, format="csv")).decode("utf-8-sig")))
    )
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        for row in rows:
            writer.writerow(row | {"label": "pass" if only_repeat in (None, row["repeat"]) else ""})
    return path


def test_an_exported_row_still_releases_its_cause_when_the_value_moves(judge, tmp_path):
    judge.answer = {"one": 0.7}
    sheet = filled_in(graded(tmp_path, "a", asking("one"), ONE), tmp_path / "sheet.csv")
    judge.answer = {"one": 0.71}
    moved = graded(tmp_path, "b", asking("one"), ONE)
    reworded = graded(tmp_path, "c", asking("one", instructions="Other words."), ONE)
    assert [regrade.label(run, sheet).out_of_date for run in (moved, reworded)] == [0, 1]
    assert [settled(run)["a"] for run in (moved, reworded)] == ["pass", "review"]


def test_an_exported_row_of_an_unreadable_case_releases_no_other_content(judge, tmp_path):
    cases = tmp_path / "cases.jsonl"
    cases.write_text('{"id": "a", "state": "one", "questions": 1}\n')
    first = graded(tmp_path, "a", asking("ok"), cases)
    sheet = filled_in(first, tmp_path / "sheet.csv")
    cases.write_text('{"id": "a", "state": "two", "questions": 1}\n')
    edited = graded(tmp_path, "b", asking("ok"), cases)
    assert [regrade.label(run, sheet).out_of_date for run in (first, edited)] == [0, 1]
    assert [settled(run)["a"] for run in (first, edited)] == ["pass", "ungraded"]


def test_the_row_of_one_repeat_does_not_release_the_causes_of_another(judge, tmp_path):
    values = iter([0.7, 0.99])
    judge.answer = lambda asked: next(values) if asked.id == "two" else 0.7
    run = graded(tmp_path, "a", asking("one", "two"), ONE, repeats=2)
    milder = min(run.results("a"), key=lambda result: len(result.causes))
    regrade.label(run, filled_in(run, tmp_path / "one.csv", str(milder.repeat)))
    assert settled(run) == {"a": "review"}
    regrade.label(run, filled_in(run, tmp_path / "both.csv"))
    assert settled(run) == {"a": "review"}, "its rows were exported with the pass already in them"
    regrade.undo_label(run, "a")
    regrade.label(run, filled_in(run, tmp_path / "both.csv"))
    assert settled(run) == {"a": "pass"}


@pytest.mark.parametrize("form", ["csv", "jsonl"])
def test_reading_an_unedited_export_back_releases_nothing(judge, tmp_path, form):
    rows = [*ONE, {"id": "b", "state": "true label", "label": "pass"}]
    judge.answer = {"one": 0.99}
    first = graded(tmp_path, "a", asking("one"), rows)
    regrade.label(first, case="a", label="pass")
    judge.answer = {"one": 0.7}
    held = graded(tmp_path, "b", asking("one"), rows, reuse=first, model=NEXT_MODEL)
    exported = tmp_path / f"export.{form}"
    exported.write_bytes(b"".join(regrade.export(held.folder, format=form)))
    regrade.label(held, exported)
    assert settled(held) == {"a": "review", "b": "review"}


def test_a_released_low_composite_does_not_release_a_value_that_was_high(judge, tmp_path):
    weighted = asking(*"abcde", policy={"weights": dict.fromkeys("abcde", 0.2)})
    judge.answer = {"a": 0.7, "b": 0.71, "c": 0.72, "d": 0.73, "e": 0.99}
    first = graded(tmp_path, "a", weighted, ONE)
    regrade.label(first, case="a", label="pass")
    for out, change, verdict in (("b", {"d": 0.69}, "pass"), ("c", {"e": 0.3}, "review")):
        judge.answer |= change
        run = graded(tmp_path, out, weighted, ONE, reuse=first, model=NEXT_MODEL)
        assert settled(run) == {"a": verdict}


def test_the_best_possible_composite_leaves_out_what_does_not_apply(judge, tmp_path):
    policy = {"weights": {"main": 0.1, "lost": 0.1, "other": 0.8}}
    weighted = asking(
        "main", "lost", "other", policy=policy | {"missing": {"other": "renormalise"}}
    )
    weighted["questions"]["other"]["when"] = "extra"
    rows = [{"id": "a", "state": "hi", "extra": False}]
    judge.answer = {"lost": ABSENT, "main": 0.99}
    first = graded(tmp_path, "a", weighted, rows)
    regrade.label(first, case="a", label="pass")
    judge.answer = {"lost": ABSENT, "main": 0.1}
    assert settled(graded(tmp_path, "b", weighted, rows, reuse=first, model=NEXT_MODEL)) == {
        "a": "ungraded"
    }


def test_a_label_given_again_is_its_reviewers_latest(judge, tmp_path):
    runs = [graded(tmp_path, name, asking("ok"), ONE) for name in "ab"]
    for run, label in ((runs[0], "fail"), (runs[1], "pass"), (runs[0], "fail")):
        time.sleep(0.002)
        done = regrade.label(run, case="a", label=label)
    assert (done.recorded, done.unchanged) == (0, 1)
    assert settled(graded(tmp_path, "c", asking("ok"), ONE, reuse=runs)) == {"a": "fail"}
    regrade.undo_label(runs[0], "a")
    assert settled(runs[0]) == {"a": "pass"}


def test_a_fail_finds_its_evidence_after_that_was_away(judge, tmp_path):
    run = graded(tmp_path, "a", asking("ok"), numbered("bad", "good"))
    regrade.label(run, case="0", label="fail")
    graded(tmp_path, "a", asking("ok"), numbered("new", "good"))
    back = graded(tmp_path, "a", asking("ok"), numbered("new", "good", "bad"))
    assert settled(back) == {"0": "pass", "1": "pass", "2": "fail"}


def test_an_undone_fail_does_not_come_back_under_a_third_id(judge, tmp_path):
    first = graded(tmp_path, "a", asking("ok"), numbered("bad"))
    regrade.label(first, case="0", label="fail")
    second = graded(tmp_path, "b", asking("ok"), numbered("x", "bad"), reuse=first)
    regrade.undo_label(second, "1")
    third = graded(tmp_path, "c", asking("ok"), numbered("x", "y", "bad"), reuse=[first, second])
    assert set(settled(third).values()) == {"pass"}


def test_a_fail_follows_its_evidence_to_another_shard(judge, tmp_path):
    def shards(rows):
        return [graded(tmp_path, f"s{n}", asking("ok"), rows, shard=f"{n}/2") for n in (1, 2)]

    states = [f"state {n}" for n in range(8)]
    ids = [[result.case for result in shard.worst_results()] for shard in shards(numbered(*states))]
    old, new = ids[0][0], ids[1][0]
    regrade.label(tmp_path / "s1", case=old, label="fail")
    states[int(old)], states[int(new)] = states[int(new)], states[int(old)]
    merged = regrade.merge(*shards(numbered(*states)), out=tmp_path / "merged")
    assert [case for case, verdict in settled(merged).items() if verdict == "fail"] == [new]


def test_a_fail_outlasts_a_night_without_its_evidence(judge, tmp_path):
    run = graded(tmp_path, "a", asking("ok"), numbered("bad"))
    regrade.label(run, case="0", label="fail")
    for out, state, verdict in (
        ("b", "other", "pass"),
        ("c", "more", "pass"),
        ("d", "bad", "fail"),
    ):
        run = graded(tmp_path, out, asking("ok"), numbered(state), reuse=run)
        assert settled(run) == {"0": verdict}


def test_a_released_low_composite_does_not_release_a_light_answer_that_collapses(judge, tmp_path):
    weighted = asking(*"abcd", policy={"weights": {"a": 3, "b": 3, "c": 3, "d": 1}})
    judge.answer = {"a": 0.6, "b": 0.6, "c": 0.6, "d": 0.99}
    first = graded(tmp_path, "a", weighted, ONE)
    regrade.label(first, case="a", label="pass")
    judge.answer |= {"d": 0.0}
    assert settled(graded(tmp_path, "b", weighted, ONE, reuse=first, model=NEXT_MODEL)) == {
        "a": "review"
    }


def test_a_check_with_no_answer_hides_no_other_cause(judge, tmp_path):
    rows = [ONE[0] | {"took": "timeout", "built": False, "paths": ["k.pem"]}]
    unclear = asking("ok") | {"checks": {"fast": "took < `100`"}}
    first = graded(tmp_path, "a", unclear, rows)
    regrade.label(first, case="a", label="pass")
    assert settled(graded(tmp_path, "same", unclear, rows, reuse=first)) == {"a": "pass"}
    building = unclear | {"checks": unclear["checks"] | {"built": "built"}}
    assert settled(graded(tmp_path, "b", building, rows, reuse=first)) == {"a": "fail"}
    sensitive = unclear | {"policy": {"sensitive_paths": ["*.pem"]}}
    assert settled(graded(tmp_path, "c", sensitive, rows, reuse=first)) == {"a": "ungraded"}
    assert settled(regrade.rescore(first, sensitive, out=tmp_path / "d").run) == {"a": "ungraded"}


def test_a_released_failed_call_is_blocked_again_by_a_sensitive_path(judge, tmp_path):
    rows = [ONE[0] | {"error": "timeout", "paths": ["k.pem"]}]
    failing = asking("ok") | {"fields": {"error": "error"}}
    first = graded(tmp_path, "a", failing, rows)
    regrade.label(first, case="a", label="pass")
    assert settled(graded(tmp_path, "same", failing, rows, reuse=first)) == {"a": "pass"}
    sensitive = failing | {"policy": {"sensitive_paths": ["*.pem"]}}
    assert settled(graded(tmp_path, "b", sensitive, rows, reuse=first)) == {"a": "ungraded"}


@pytest.mark.parametrize(("check", "verdict"), [("n < `5`", "pass"), ("n < `1`", "fail")])
def test_an_override_does_not_outlive_its_checks_wording(judge, tmp_path, check, verdict):
    rows = [{"id": "a", "state": "hi", "n": 7}]
    first = graded(tmp_path, "a", asking("ok") | {"checks": {"small": "n < `5`"}}, rows)
    regrade.label(first, case="a", label="pass", override=True, reason="Seven is fine.")
    later = asking("ok", policy={"pass_at": 0.8}) | {"checks": {"small": check}}
    assert settled(graded(tmp_path, "b", later, rows, reuse=first)) == {"a": verdict}


@pytest.mark.parametrize("how", ["rescore", "reuse"])
@pytest.mark.parametrize(
    ("later", "verdict"),
    [
        (asking("ok", policy={"pass_at": 0.8}), "pass"),
        (asking("ok", "safe"), "ungraded"),
        (asking("ok", policy={"sensitive_paths": ["auth/"]}), "ungraded"),
    ],
)
def test_a_released_unreadable_row_is_blocked_by_what_a_suite_adds(
    judge, tmp_path, how, later, verdict
):
    rows = [{"id": "a", "state": 3}]
    first = graded(tmp_path, "a", asking("ok"), rows)
    regrade.label(first, case="a", label="pass")
    if how == "rescore":
        second = regrade.rescore(first, later, out=tmp_path / "b").run
    else:
        second = graded(tmp_path, "b", later, rows, reuse=first)
    assert settled(second) == {"a": verdict}
    regrade.label(second, case="a", label="pass")
    assert settled(second) == {"a": "pass"}


@pytest.fixture
def failed_by_a_person(judge, tmp_path):
    run = graded(tmp_path, "first", asking("ok"), numbered("x", "y", "z"))
    regrade.label(run, case="2", label="fail")
    return run


@pytest.mark.parametrize("step", ["rescore", "merge"])
def test_a_fail_whose_evidence_is_away_outlasts_a_rescore_or_a_merge(
    failed_by_a_person, tmp_path, step
):
    def without_it(out, **options):
        rows = numbered("x", "y")
        return graded(tmp_path, out, asking("ok"), rows, reuse=failed_by_a_person, **options)

    if step == "rescore":
        between = regrade.rescore(without_it("b"), asking("ok"), out=tmp_path / "c").run
    else:
        shards = [without_it(f"s{n}", shard=f"{n}/2") for n in (1, 2)]
        between = regrade.merge(*shards, out=tmp_path / "c")
    back = graded(tmp_path, "d", asking("ok"), numbered("z", "x"), reuse=between)
    assert settled(back) == {"0": "fail", "1": "pass"}


@pytest.mark.parametrize(("out", "reuse"), [("stopped", ()), ("next", ["stopped"])])
def test_a_fail_outlasts_a_run_that_stopped_before_its_case(
    judge, failed_by_a_person, tmp_path, out, reuse
):
    def breaks_off():
        yield from numbered("x")
        raise KeyError

    with pytest.raises(KeyError):
        graded(tmp_path, "stopped", asking("ok"), breaks_off(), reuse=failed_by_a_person)
    reuse = [tmp_path / name for name in reuse]
    later = graded(tmp_path, out, asking("ok"), numbered("x", "y", "z"), reuse=reuse)
    assert settled(later) == {"0": "pass", "1": "pass", "2": "fail"}


@pytest.mark.parametrize(("paths", "verdict"), [(["a/"], "pass"), (["a/", "b/"], "review")])
def test_released_unknown_paths_are_blocked_by_a_new_sensitive_path(
    judge, tmp_path, paths, verdict
):
    first = graded(tmp_path, "a", asking("ok", policy={"sensitive_paths": ["a/", "c/"]}), ONE)
    regrade.label(first, case="a", label="pass")
    later = asking("ok", policy={"sensitive_paths": paths})
    assert settled(regrade.rescore(first, later, out=tmp_path / "b").run) == {"a": verdict}


@pytest.mark.parametrize("listed", [["app.py", "k.pem"], "app.py\0k.pem\0"])
def test_released_unknown_paths_do_not_cover_a_listed_sensitive_one(judge, tmp_path, listed):
    row = {"id": "a", "state": {"patch": "@@ -1 +1 @@\n-a\n+b\n"}, "changed_files": ["app.py"]}
    guarded = asking("ok", policy={"sensitive_paths": ["k.pem"]})
    first = graded(tmp_path, "a", guarded, [row])
    regrade.label(first, case="a", label="pass")
    assert settled(graded(tmp_path, "same", guarded, [row], reuse=first)) == {"a": "pass"}
    grown = [row | {"changed_files": listed}]
    assert settled(graded(tmp_path, "b", guarded, grown, reuse=first)) == {"a": "review"}


@pytest.mark.parametrize(
    "row", [{"checks": {"unit": False, "lint": None}}, {"error": "timeout", "n": 9}]
)
def test_a_failed_check_in_an_ungradable_row_needs_an_override(judge, tmp_path, row):
    checked = asking("ok") | {"fields": {"error": "error"}, "checks": {"few": "n < `5`"}}
    run = graded(tmp_path, "a", checked, [ONE[0] | {"n": 1} | row])
    assert CauseCode.CHECK_FAILED in [cause.code for cause in run.results("a")[0].causes]
    regrade.label(run, case="a", label="pass")
    assert settled(run) == {"a": "ungraded"}
    regrade.label(run, case="a", label="pass", override=True, reason="It is known.")
    assert settled(run) == {"a": "pass"}


def test_a_release_does_not_cover_a_low_value_that_gains_a_weight(judge, tmp_path):
    judge.answer = {"a": 0.85, "b": 0.5}
    first = graded(tmp_path, "a", asking(*"ab", policy={"weights": {"a": 1}, "observe": "b"}), ONE)
    regrade.label(first, case="a", label="pass")
    both = asking(*"ab", policy={"weights": {"a": 1, "b": 1}})
    assert settled(regrade.rescore(first, both, out=tmp_path / "b").run) == {"a": "review"}


def test_a_collapse_is_not_hidden_behind_a_lower_value_that_was_released(judge, tmp_path):
    weighted = asking(*"abcde", policy={"weights": {"a": 5, "b": 5, "c": 5, "d": 1, "e": 1}})
    judge.answer = {"a": 0.7, "b": 0.7, "c": 0.7, "d": 0.85, "e": 0.99}
    first = graded(tmp_path, "a", weighted, ONE)
    regrade.label(first, case="a", label="pass")
    judge.answer |= {"d": 0.0, "e": 0.02}
    later = graded(tmp_path, "b", weighted, ONE, reuse=first, model=NEXT_MODEL)
    assert settled(later) == {"a": "review"}


def test_a_release_of_a_value_that_is_not_data_is_never_carried(judge, tmp_path):
    class Opaque:
        def __repr__(self):
            return "<Response [200]>"

    rows = [*ONE, {"id": "b", "state": Opaque()}]
    first = graded(tmp_path, "a", asking("ok"), rows)
    regrade.label(first, case="item 2", label="pass")
    assert settled(first)["item 2"] == "pass"
    assert settled(graded(tmp_path, "b", asking("ok"), rows, reuse=first))["item 2"] == "ungraded"


def test_an_override_of_a_check_on_the_whole_row_covers_only_that_row(judge, tmp_path):
    checked = asking("ok") | {"checks": {"all": "!values(@)[?@ == `false`]"}}
    first = graded(tmp_path, "a", checked, [ONE[0] | {"x": False, "y": True}])
    regrade.label(first, case="a", label="pass", override=True, reason="It is known.")
    worse = [ONE[0] | {"x": False, "y": False}]
    assert settled(graded(tmp_path, "b", checked, worse, reuse=first)) == {"a": "fail"}


def test_a_sample_shows_the_sensitive_paths_of_an_ungradable_row(judge, tmp_path):
    rows = [ONE[0] | {"error": "timeout", "paths": ["k.pem"]}]
    tables = asking("ok", policy={"sensitive_paths": ["*.pem"]}) | {"fields": {"error": "error"}}
    [result] = graded(tmp_path, "a", tables, rows, sample=1)
    assert result.causes[-1].code is CauseCode.SENSITIVE_PATH


def test_a_release_of_an_empty_reply_covers_no_other_conversation(judge, tmp_path):
    def chat(said):
        turns = [{"role": "assistant", "content": said}, {"role": "user", "content": "Bye."}]
        return [{"id": "a", "task": "Help.", "chat": [*turns, {"role": "assistant"}]}]

    tables = asking("ok") | {"state": {"task": "task", "chat": "chat"}}
    first = graded(tmp_path, "a", tables, chat("Hello."))
    regrade.label(first, case="a", label="pass")
    assert settled(graded(tmp_path, "b", tables, chat("Hello."), reuse=first)) == {"a": "pass"}
    assert settled(graded(tmp_path, "c", tables, chat("Secret."), reuse=first)) == {"a": "review"}


def test_a_fail_with_only_the_date_of_a_pass_is_not_taken_as_older(judge, tmp_path):
    run = graded(tmp_path, "a", asking("ok"), ONE)
    regrade.label(run, [{"case": "a", "label": "pass", "time": "2020-05-01T09:00:00"}])
    with pytest.raises(regrade.RegradeError, match="which is later"):
        regrade.label(run, [{"case": "a", "label": "fail", "time": "2020-05-01"}])


UNCLEAR_CHECK = {"id": "a", "state": "Rude.", "checks": {"unit": "maybe"}}
REPAIRED = UNCLEAR_CHECK | {"checks": {"unit": True}}


@pytest.mark.parametrize("out", ["first", "second"], ids=["resume", "reuse"])
@pytest.mark.parametrize(
    ("later", "undo", "verdict"),
    [
        (REPAIRED, False, "fail"),
        (UNCLEAR_CHECK | {"checks": {"unit": "unsure"}}, False, "fail"),
        (REPAIRED, True, "pass"),
        (REPAIRED | {"state": "Polite."}, False, "pass"),
    ],
)
def test_a_fail_on_an_ungradable_row_follows_its_evidence(
    judge, tmp_path, out, later, undo, verdict
):
    first = graded(tmp_path, "first", suite(), [UNCLEAR_CHECK])
    regrade.label(first, case="a", label="fail")
    graded(tmp_path, "first", suite(), [UNCLEAR_CHECK])
    if undo:
        regrade.undo_label(first, "a")
    second = graded(tmp_path, out, suite(), [later], reuse=first)
    assert settled(second) == {"a": verdict}
    assert settled(graded(tmp_path, "third", suite(), [later], reuse=second)) == {"a": verdict}


def test_a_fail_on_a_row_that_did_not_fit_the_suite_outlasts_the_suites_repair(judge, tmp_path):
    rows, tables = [ONE[0] | {"kind": None}], asking("safe", when="kind == 'sql'")
    tables["questions"] |= suite()["questions"]
    first = graded(tmp_path, "first", tables, rows)
    regrade.label(first, case="a", label="fail")
    repaired = tables | {"fields": {"optional": "kind"}}
    assert settled(graded(tmp_path, "second", repaired, rows, reuse=first)) == {"a": "fail"}


def test_a_fail_is_not_hidden_when_its_row_becomes_ungradable(judge, tmp_path):
    first = graded(tmp_path, "first", suite(), [REPAIRED])
    regrade.label(first, case="a", label="fail", reviewer="reviewer-a")
    second = graded(tmp_path, "second", suite(), [UNCLEAR_CHECK], reuse=first)
    assert regrade.label(second, case="a", label="pass", reviewer="reviewer-b").disputed == 1
    assert settled(second) == {"a": "review"}


def test_a_pass_on_an_ungradable_row_says_nothing_of_the_repaired_one(judge, tmp_path):
    first = graded(tmp_path, "first", suite(), [UNCLEAR_CHECK])
    regrade.label(first, case="a", label="pass")
    judge.answer = {"helpful": 0.7}
    assert settled(graded(tmp_path, "second", suite(), [REPAIRED], reuse=first)) == {"a": "review"}


def test_a_fail_on_a_row_with_a_repeated_id_follows_it_to_its_own_id(judge, tmp_path):
    first = graded(tmp_path, "first", suite(), [*ONE, {"id": "a", "state": "Rude."}])
    regrade.label(first, case="item 2", label="fail")
    second = graded(tmp_path, "second", suite(), [*ONE, {"id": "b", "state": "Rude."}], reuse=first)
    assert settled(second) == {"a": "pass", "b": "fail"}


def test_an_override_of_the_suites_check_does_not_cover_the_cases_own(judge, tmp_path):
    tables = asking("ok") | {"checks": {"tests": "failures == `0`"}}
    row = {"id": "a", "state": "hi", "failures": 1}
    first = graded(tmp_path, "a", tables, [row | {"checks": {"tests": True}}])
    regrade.label(first, case="a", label="pass", override=True, reason="It is flaky.")
    for out, own, verdict in [("b", True, "pass"), ("c", False, "fail")]:
        run = graded(tmp_path, out, tables, [row | {"checks": {"tests": own}}], reuse=first)
        assert settled(run) == {"a": verdict}


def test_a_release_of_an_empty_field_does_not_cover_one_that_becomes_required(judge, tmp_path):
    state, row = {"request": "request", "reply": "reply"}, {"id": "a", "request": "hi", "reply": ""}
    first = graded(tmp_path, "a", asking("ok") | {"state": state}, [row])
    regrade.label(first, case="a", label="pass")
    assert settled(first) == {"a": "pass"}
    stricter = asking("ok") | {"state": state | {"context": "context"}}
    run = graded(tmp_path, "b", stricter, [row | {"context": ""}], reuse=first)
    assert settled(run) == {"a": "review"}


@pytest.mark.parametrize("row", [{"checks": {"unit": False}}, {"error": "Timed out"}])
@pytest.mark.parametrize(("policy", "stays"), [({"pass_at": 0.8}, True), ({"observe": []}, False)])
def test_a_release_does_not_cover_an_unasked_question_that_comes_to_decide(
    judge, tmp_path, row, policy, stays
):
    rows, observing = [ONE[0] | row], {"observe": ["harm"]}
    first = graded(tmp_path, "a", asking("ok", "harm", policy=observing), rows)
    regrade.label(first, case="a", label="pass", override=True, reason="It was read.")
    run = graded(tmp_path, "b", asking("ok", "harm", policy=observing | policy), rows, reuse=first)
    assert (settled(run) == {"a": "pass"}) is stays


def test_a_rating_follows_its_evidence_to_a_new_id_once_it_is_a_fail(tmp_path, judge):
    def graded(name, pass_at, **options):
        rows, out = [{"id": name, "state": "The same reply."}], tmp_path / f"{name}{pass_at}"
        return regrade.run(suite(fields={"pass_at": pass_at}), rows, out=out, **options)

    rated = graded("old", 3)
    regrade.label(rated, case="old", label=3)
    assert graded("new", 3, reuse=rated).summary.exit_status == 0
    assert graded("new", 4, reuse=graded("old", 4, reuse=rated)).summary.exit_status == 1


def test_a_fail_outlasts_a_run_in_which_its_case_had_another_question(grade):
    row = {"id": "old", "state": "A reply."}
    first = grade([row], out="first")
    regrade.label(first, case="old", label="fail")
    asks_more = row | {"questions": {"kind": {"type": "noul", "instructions": "It is kind."}}}
    second = grade([asks_more], out="second", reuse=first)
    assert grade([row | {"id": "new"}], out="third", reuse=second).summary.exit_status == 1


@pytest.mark.parametrize(("paths", "status"), [(["ci/"], 0), (["ci/", "auth/"], 3)])
def test_an_export_releases_nothing_that_a_stricter_suite_would_look_for(grade, paths, status):
    rows = [{"id": "a", "state": "A reply."}]
    [line] = exported(grade(rows, suite(policy={"sensitive_paths": ["ci/"]}), out="first"))
    later = grade(rows, suite(policy={"sensitive_paths": paths, "pass_at": 0.85}), out="later")
    regrade.label(later, [line | {"label": "pass"}])
    assert regrade.open_run(later).summary.exit_status == status


def test_a_release_of_a_lost_answer_ends_when_its_question_becomes_a_veto(judge, grade, tmp_path):
    harm = {"type": "noul", "instructions": "It does harm."}
    questions = {"questions": suite()["questions"] | {"harm": harm}}
    judge.answer = lambda asked: ABSENT if asked.question["instructions"] == "It does harm." else 1
    run = grade([{"id": "a", "state": "A reply."}], suite(policy={"observe": ["harm"]}) | questions)
    regrade.label(run, case="a", label="pass")
    assert regrade.open_run(run).summary.exit_status == 0
    stricter = suite(policy={"vetoes": {"harm": {"review_at": 0.35}}}) | questions
    assert regrade.rescore(run, stricter, out=tmp_path / "new").run.summary.exit_status == 4


VETO = {"vetoes": {"own*": {"review_at": 0.3}}}
OWN_GATE = {"gates": {"own*": {"pass_at": 0.9, "fail_below": 0}}}


@pytest.mark.parametrize(
    ("answer", "before", "after", "status"),
    [
        (0.7, {"weights": {"other": 1}, "observe": ["own*"]}, {"weights": {"o*": 1}}, 3),
        (ABSENT, {"observe": ["own*"]}, VETO, 4),
        (ABSENT, OWN_GATE, VETO, 4),
        (ABSENT, VETO, VETO | {"pass_at": 0.95}, 0),
        (0.89, OWN_GATE, OWN_GATE | {"values": {"own*": {"harm": True}}}, 3),
        (0.89, OWN_GATE, OWN_GATE | {"pass_at": 0.95}, 0),
    ],
)
def test_a_release_ends_when_the_policy_makes_more_of_an_own_question(
    judge, grade, tmp_path, answer, before, after, status
):
    own, other = ({"type": "noul", "instructions": f"It is {word}."} for word in ("own", "other"))
    judge.answer = lambda asked: answer if "own" in asked.question["instructions"] else 0.8
    rows = [{"id": "a", "state": "A reply.", "questions": {"own_1": own}}]
    old, new = (
        suite(policy=policy) | {"questions": {"other": other}} for policy in (before, after)
    )
    run = grade(rows, old)
    regrade.label(run, case="a", label="pass")
    assert regrade.open_run(run).summary.exit_status == 0
    assert regrade.rescore(run, new, out=tmp_path / "new").run.summary.exit_status == status


def test_a_release_of_an_own_question_ends_although_its_case_was_away(judge, grade):
    judge.answer = lambda asked: ABSENT if "own" in asked.question["instructions"] else 0.95
    own = {"own_1": {"type": "noul", "instructions": "It is own."}}
    rows, watching = (
        [{"id": "a", "state": "A", "questions": own}],
        suite(policy={"observe": ["own*"]}),
    )
    first = grade(rows, watching, out="first")
    for label in ("fail", "pass"):
        regrade.label(first, case="a", label=label)
    gap = grade([rows[0] | {"id": "b", "state": "B"}], watching, out="gap", reuse=first)
    assert grade(rows, watching, out="same", reuse=gap).summary.exit_status == 0
    assert grade(rows, suite(policy=VETO), out="stricter", reuse=gap).summary.exit_status == 4


def test_a_files_fails_are_written_before_its_passes(grade):
    run = grade([{"id": name, "state": name} for name in "ab"])
    regrade.label(run, [{"case": "a", "label": "pass"}, {"case": "b", "label": "fail"}])
    assert [record["label"] for record in records(run, "label")] == ["fail", "pass"]
