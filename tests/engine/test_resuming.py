"""A case that did not pass may be edited before a resume, but not cut from the input."""

import pytest
from fake import ABSENT
from samples import cases, suite, write_cases

import regrade


@pytest.fixture(autouse=True)
def _bad_states_fail(judge, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    judge.answer = lambda asked: 0.1 if "bad" in str(asked.state) else 0.95


def unnamed(*states):
    return [{"state": state} for state in states]


def named(*states):
    return [{"id": state, "state": state} for state in states]


def files(**rows):
    return [write_cases(f"{name}.jsonl", each) for name, each in rows.items()]


def statuses(grade, *inputs, **options):
    return [grade(each, **options).summary.exit_status for each in inputs]


@pytest.mark.parametrize("rows", [named, unnamed])
@pytest.mark.parametrize("options", [{}, {"shard": "1/1"}])
def test_a_file_that_grows_does_not_make_up_for_one_that_vanished(grade, rows, options):
    assert statuses(grade, files(a=rows("p"), b=rows("bad")), **options) == [1]
    grown = files(a=rows("p", "q", "r"))
    assert statuses(grade, grown, grown, **options) == [4, 4]


@pytest.mark.parametrize("rows", [named, unnamed])
def test_a_file_that_grows_does_not_make_up_for_one_that_was_cut(grade, rows):
    grade(files(a=rows("p"), b=rows("q", "bad")))
    stopped = grade(files(a=rows("p", "r"), b=rows("q"))).summary.stopped
    assert "b.jsonl has shrunk from 2 cases to 1" in stopped
    assert statuses(grade, files(a=rows("p"), b=rows("q"), c=rows("s"))) == [4]
    assert statuses(grade, files(a=rows("p"), b=rows("q", "bad"))) == [1]


def test_a_resume_may_drop_passes_and_edit_a_failure(grade):
    fixed = [*named("q"), {"id": "bad", "state": "fixed"}]
    assert statuses(grade, named("p", "q", "bad"), fixed) == [1, 0]


def test_a_failure_may_get_another_id_and_then_be_fixed(grade):
    renamed, fixed = ([*named("p"), {"id": "new", "state": state}] for state in ("bad", "fixed"))
    assert statuses(grade, named("p", "bad"), renamed, fixed) == [1, 1, 0]


@pytest.mark.parametrize("others", [[], ["p"]])
def test_a_failure_may_be_replaced_by_a_case_with_a_new_id(grade, others):
    assert statuses(grade, named(*others, "bad"), named(*others, "fixed")) == [1, 0]


@pytest.mark.parametrize("name", ["b", "renamed"])
def test_a_failure_with_no_id_may_be_edited_and_moved_in_its_file(grade, name):
    grade(files(a=unnamed("p", "q"), b=unnamed("r", "bad")))
    assert statuses(grade, files(a=unnamed("p", "q"), **{name: unnamed("fixed", "r")})) == [0]


def test_an_edit_survives_a_resume_that_is_stopped(judge, grade):
    grade(unnamed("bad 1", "bad 2", "p"))
    edited = unnamed("fixed 1", "fixed 2", "p")
    judge.fail_next(None, "401")
    assert statuses(grade, edited, edited, concurrency=1) == [4, 0]


def test_an_edit_may_move_a_case_to_another_shard(grade):
    for word, status in [("bad", 1), ("fixed", 0)]:
        rows = unnamed(*(f"{word} {n}" for n in range(12)))
        shards = [grade(rows, out=f"s{n}", shard=f"{n}/3") for n in (1, 2, 3)]
        assert regrade.merge(*shards, out=word).summary.exit_status == status


@pytest.mark.parametrize(
    ("first", "second", "repaired", "status"),
    [
        ("good", "good", ["good"], 0),
        ("good", "bad", ["good"], 4),
        ("bad", "good", ["good"], 4),
        ("good", "other", ["good", "other"], 0),
    ],
)
def test_a_row_that_repeats_an_id_may_go_only_if_it_is_a_copy(
    grade, first, second, repaired, status
):
    twice = [*named("p"), {"id": "0", "state": first}, {"id": "0", "state": second}]
    once = [*named("p"), *({"id": str(n), "state": state} for n, state in enumerate(repaired))]
    assert statuses(grade, twice, once, once) == [4, status, status]


def test_a_row_that_lacked_its_trial_may_be_given_one(grade):
    rows = [{"id": "t", "epoch": 1, "state": "p"}, {"id": "t", "state": "q"}]
    repaired = [rows[0], rows[1] | {"epoch": 2}]
    assert statuses(grade, rows, repaired, tables=suite(fields={"trial": "epoch"})) == [4, 0]


def test_a_killed_stream_cannot_be_finished_on_fewer_cases_than_it_graded(grade):
    log = grade(iter(cases(30))).folder / "audit.jsonl"
    lines = log.read_bytes().splitlines(keepends=True)
    last = max(n for n, line in enumerate(lines) if b'"kind":"result"' in line)
    log.write_bytes(b"".join(lines[: last + 1]))
    assert statuses(grade, iter(cases(3)), iter(cases(3)), iter(cases(30))) == [4, 4, 0]


def test_a_joined_case_does_not_pass_by_losing_the_row_with_its_checks(grade):
    tables = suite(fields={"join": "id"})
    results = [{"id": name, "checks": {"unit": name == "p"}} for name in "pq"]
    outputs, whole, cut = files(a=named("p", "q"), b=results, c=results[:1])
    assert statuses(grade, [outputs, cut], tables=tables, out="fresh") == [4]
    assert statuses(grade, [outputs, whole], [outputs], tables=tables) == [1, 4]
    [tags] = files(d=[{"id": name, "tags": ["x"]} for name in "pq"])
    assert statuses(grade, [outputs, tags, cut], tables=tables, out="three") == [4]


def test_a_joined_case_does_not_pass_by_losing_the_row_with_its_error(grade):
    tables = suite(fields={"join": "id", "error": "error"})
    cut = files(a=named("p", "q"), b=[{"id": "p", "error": None}])
    assert [result.verdict for result in grade(cut, tables=tables)] == ["pass", "ungraded"]


def test_a_failure_may_be_fixed_to_a_reply_that_other_cases_have(grade):
    before = [{"id": name, "state": "bad" if name == "x" else "ok"} for name in "abx"]
    assert statuses(grade, before, [{"id": name, "state": "ok"} for name in "ax"]) == [1, 0]


BANNED = {"type": "noul", "instructions": "It is safe."}
GUARDED = suite(
    state={"reply": "reply", "context": {"from": "context", "optional": True}},
    fields={"optional": "kind"},
    policy={"sensitive_paths": ["auth/"]},
)
GUARDED["questions"] |= {
    "sql": BANNED | {"when": "kind == 'sql'"},
    "grounded": BANNED | {"evidence": ["reply", "context"]},
}


@pytest.mark.parametrize("name", [{"id": "x"}, {}], ids=["id", "no id"])
@pytest.mark.parametrize(
    ("blocker", "words"),
    [
        ({"checks": {"unit": False}}, 'its failed check "unit"'),
        ({"questions": {"own": BANNED}}, 'its question "own"'),
        ({"kind": "sql"}, 'its question "sql"'),
        ({"paths": ["auth/a.py"]}, 'its sensitive path "auth/a.py"'),
    ],
)
def test_a_case_does_not_pass_by_losing_what_blocked_it(judge, grade, name, blocker, words):
    judge.answer = {"own": 0.1, "sql": 0.1}
    row = {"reply": "The same.", "paths": []} | name
    assert statuses(grade, [row | blocker], tables=GUARDED) != [0]
    for _ in range(2):
        summary = grade([row], GUARDED).summary
        assert (summary.exit_status, words in summary.stopped) == (4, True)
    assert grade([row], GUARDED, out="on purpose", reuse="run").summary.exit_status == 0


@pytest.mark.parametrize(
    ("before", "after", "status"),
    [
        ({"checks": {"unit": False}}, {"checks": {"unit": True}}, 0),
        ({"checks": {"unit": False}}, {"reply": "New."}, 4),
        ({"checks": {"unit": False, "lint": True}}, {"checks": {"unit": True}}, 0),
        ({"context": "Unrelated."}, {"reply": "New."}, 4),
        ({"kind": "sql"}, {"reply": "No more SQL."}, 0),
        ({"paths": ["auth/a.py"]}, {"reply": "New."}, 0),
    ],
)
def test_a_case_may_be_fixed_and_the_summary_says_so(judge, grade, before, after, status):
    judge.answer = {"sql": 0.1, "grounded": 0.1}
    row = {"id": "x", "reply": "Old.", "paths": []}
    grade([row | before], GUARDED)
    summary = grade([row | after], GUARDED).summary
    assert summary.exit_status == status
    said = 'Edited since the last start, and now passing: 1 case that did not pass, such as "x".'
    assert (said in summary.notes) == (status == 0)


def test_a_released_case_may_lose_its_failed_check(grade):
    run = grade([{"id": "x", "state": "p", "checks": {"flaky": False}}])
    regrade.label(run, case="x", label="pass", override=True, reason="It is flaky.")
    assert statuses(grade, [{"id": "x", "state": "p"}]) == [0]


def test_the_summary_names_a_failure_that_was_replaced(grade):
    grade(named("p", "q", "bad"))
    [note] = grade(named("p", "r", "fixed")).summary.notes
    assert note.endswith('They include 1 case that did not pass, such as "bad".')


def test_a_question_that_got_no_answer_may_not_vanish(judge, grade):
    judge.answer = {"own": ABSENT}
    row = {"id": "x", "state": "p"}
    assert statuses(grade, [row | {"questions": {"own": BANNED}}], [row]) == [4, 4]
    judge.answer = {}
    summary = grade([row | {"questions": {"own": BANNED}}]).summary
    assert (summary.exit_status, summary.notes) == (0, [])


def test_the_summary_names_a_failed_call_that_now_passes(grade):
    tables = suite(fields={"error": "error"})
    grade([{"id": "x", "state": "p", "error": "Timed out."}], tables)
    [note] = grade([{"id": "x", "state": "p", "error": None}], tables).summary.notes
    assert note.startswith("Edited since the last start, and now passing: 1 case")


@pytest.mark.parametrize(
    ("wordings", "status"),
    [(["Met.", "Also met."], 4), (["Reworded.", "Met.", "Also met."], 0)],
    ids=["deleted", "reworded"],
)
def test_a_failed_question_is_not_lost_when_the_next_takes_its_number(
    judge, grade, wordings, status
):
    def case(*texts):
        own = {f"c{n}": BANNED | {"instructions": text} for n, text in enumerate(texts)}
        return [{"id": "x", "state": " ".join(texts), "questions": own}]

    judge.answer = lambda asked: 0.1 if asked.question["instructions"] == "Unmet." else 0.99
    assert statuses(grade, case("Unmet.", "Met.", "Also met."), case(*wordings)) == [1, status]


@pytest.mark.parametrize("between", [{"error": "Timed out"}, {"checks": {"lint": False}}])
@pytest.mark.parametrize(("last", "status"), [({}, 4), ({"context": "Related."}, 0)])
def test_a_start_that_examined_nothing_does_not_erase_what_blocked_a_case(
    judge, grade, between, last, status
):
    judge.answer = lambda asked: 0.1 if asked.state.get("context") == "Unrelated." else 0.99
    row = {"id": "x", "reply": "The same.", "paths": [], "checks": {"lint": True}}
    first = row | {"context": "Unrelated."}
    found = statuses(grade, [first], [first | between], [row | last], tables=GUARDED)
    assert (0 in found[:2], found[2]) == (False, status)


@pytest.mark.parametrize(("checks", "status"), [({}, 4), ({"checks": {"unit": True}}, 0)])
def test_equal_evidence_does_not_hide_a_lost_check_among_generated_ids(grade, checks, status):
    before = [{"state": "ok", "n": n, "checks": {"unit": n == 1}} for n in (1, 2)]
    after = [{"state": "ok", "n": n, "run": 2} | checks for n in (1, 2)]
    assert statuses(grade, before, after) == [1, status]
