from contextlib import nullcontext

import pytest
from samples import cases, exported, suite, verdicts

import regrade
from regrade.present.next_steps import after_summary

QUESTIONS = suite()["questions"]


@pytest.fixture
def base(judge, grade):
    """Three cases that pass, wait and fail."""
    judge.answer = lambda asked: (0.95, 0.8, 0.3)[int(asked.state["reply"][-2])]
    return grade(cases(3))


def test_another_policy_lists_what_changes_and_sends_nothing(judge, base, tmp_path):
    before = (base.folder / "audit.jsonl").read_bytes()
    rescored = regrade.rescore(base, suite(policy={"pass_at": 0.8}), out=tmp_path / "new")
    assert rescored.changes == [("c1", 0, "review", "pass")]
    assert (len(judge.received), rescored.run.summary.cost_usd) == (3, 0)
    assert regrade.verify(rescored.run).exit_status == 0
    assert (base.folder / "audit.jsonl").read_bytes() == before


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"model": "jev-1.16.0"}, "names jev-1.16.0, but these are answers of jev-1.14.0"),
        ({"model": "deployed", "answers_as": "jev-1.16.0"}, "names jev-1.16.0"),
        ({"provider": "local"}, 'names the provider "local"'),
    ],
)
def test_a_suite_that_changes_to_another_judge_is_refused(base, tmp_path, table, message):
    with pytest.raises(regrade.RegradeError, match=message):
        regrade.rescore(base, suite(judge=table), out=tmp_path / "new")
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize("model", ["jev-1.14.0", "jev-1.14", "jev-latest", None])
def test_a_suite_may_name_the_model_that_answered_in_any_way(base, tmp_path, model):
    assert not regrade.rescore(base, suite(model), out=tmp_path / "new").run.summary.notes


def test_a_run_that_overrode_its_suites_model_is_told_whose_answers_these_are(grade, tmp_path):
    run = grade(cases(1), model="jev-1.16.0")
    [note] = regrade.rescore(run, suite(), out=tmp_path / "new").run.summary.notes
    assert "names jev-1.14.0, but these are answers of jev-1.16.0" in note


def test_rescoring_gives_what_a_fresh_run_would_even_in_parts(judge, grade, tmp_path):
    judge.max_state_tokens = 600
    judge.answer = lambda asked: len(str(asked.state) + asked.id) % 10 / 10
    questions = {name: question | {"combine": "all"} for name, question in QUESTIONS.items()}
    rows = [
        *cases(2),
        {"id": "long", "state": "\n".join(f"Line {n} of many." for n in range(300))},
        {"id": "checked", "state": "x", "checks": {"built": False}},
        {"id": "guarded", "state": "y", "paths": ["auth/a.py"]},
        {"id": "empty", "state": ""},
    ]
    policy = {"weights": {"helpful": 2, "polite": 1}, "sensitive_paths": "auth/"}
    new = suite(questions=questions, policy=policy)
    rescored = regrade.rescore(grade(rows, suite(questions=questions)), new, out=tmp_path / "new")
    assert [r.decision for r in rescored.run] == [r.decision for r in grade(rows, new, "fresh")]


def test_a_reworded_question_is_named_as_unanswered_and_nothing_passes(base, tmp_path):
    reworded = QUESTIONS | {"polite": {"type": "noul", "instructions": "It is kind."}}
    rescored = regrade.rescore(base, suite(questions=reworded), out=tmp_path / "new")
    assert rescored.unanswered == {"polite": 3}
    assert [result.verdict for result in rescored.run] == ["ungraded", "ungraded", "fail"]


def test_a_renamed_question_keeps_its_answers(base, tmp_path):
    renamed = suite(questions={"useful": QUESTIONS["helpful"]})
    rescored = regrade.rescore(base, renamed, out=tmp_path / "new")
    assert [result.values for result in rescored.run] == [{"useful": v} for v in (0.95, 0.8, 0.3)]


@pytest.mark.parametrize(
    ("tables", "layer"),
    [
        ({"policy": {"pass_at": 0.8}}, "thresholds"),
        ({"policy": {"weights": {"*": 1}}}, "weights"),
        ({"policy": {"values": {"polite": {"harm": True}}}}, "transforms"),
        ({"questions": {"helpful": QUESTIONS["helpful"]}}, "questions"),
        ({"questions": {n: q | {"combine": "all"} for n, q in QUESTIONS.items()}}, "projection"),
    ],
)
def test_an_edit_moves_the_hash_of_its_own_layer_alone(base, tmp_path, tables, layer):
    new = regrade.rescore(base, suite(**tables), out=tmp_path / "new").run
    before, after = (exported(run)[0]["policy"]["layers"] for run in (base, new))
    assert [name for name in before if before[name] != after[name]] == [layer]
    assert before["model"] == "jev-1.14.0"


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ({"state": {"reply": "state.reply"}}, "--reuse"),
        ({"policy": {"weights": {"polit": 1}}}, 'Did you mean "polite"'),
    ],
)
def test_a_suite_that_the_stored_answers_cannot_serve_is_refused(base, tmp_path, tables, message):
    with pytest.raises(regrade.RegradeError, match=message):
        regrade.rescore(base, suite(**tables), out=tmp_path / "new")


def test_a_run_is_never_rescored_into_itself(base):
    with pytest.raises(regrade.RegradeError, match="new --out"):
        regrade.rescore(base, suite(), out=base.folder)


def test_an_unfinished_run_stays_unfinished(judge, grade, tmp_path):
    judge.fail_next(None, "401")
    stopped = grade(cases(3), concurrency=1)
    assert regrade.rescore(stopped, suite(), out=tmp_path / "new").run.summary.exit_status == 4


@pytest.mark.parametrize(
    ("policy", "status"),
    [
        ({"min_pass_rate": 0.5}, 4),
        ({"min_pass_rate": 0.5, "max_ungraded": 1}, 0),
        ({"min_pass_rate": 0.6, "max_ungraded": 1}, 1),
    ],
)
def test_a_nightly_rate_counts_the_ungraded_against_it(judge, grade, tmp_path, policy, status):
    judge.fail_next("firewall")
    run = regrade.rescore(grade(cases(2)), suite(policy=policy), out=tmp_path / "new").run
    assert run.summary.exit_status == status


def test_a_field_that_a_check_was_allowed_to_lack_stays_optional(grade, tmp_path):
    strict = suite(checks={"done": "status != 'failed'"})
    run = grade(cases(1), strict | {"fields": {"optional": ["status"]}})
    with pytest.raises(regrade.RegradeError, match=r"\[fields\] differs"):
        regrade.rescore(run, strict, out=tmp_path / "new")


def test_a_question_that_becomes_a_requirement_is_not_decided_by_its_best_part(grade, tmp_path):
    question = {"type": "noul", "instructions": "Met.", "combine": "any"}
    run = grade([{"state": "Some words.\n\n" * 40_000}], {"questions": {"met": question}})
    again = regrade.rescore(run, {"questions": {"criterion_1": question}}, out=tmp_path / "new")
    assert [each.verdict for each in (*run, *again.run)] == ["pass", "ungraded"]


def test_a_suite_that_no_longer_reads_the_error_cannot_be_rescored(grade, tmp_path):
    explained = {"type": "noul", "instructions": "It explains the error.", "when": "!!error"}
    tables = suite()
    reading = tables | {"questions": tables["questions"] | {"explained": explained}}
    run = grade([{"state": "It is", "error": "Timed out"}], reading)
    with pytest.raises(regrade.RegradeError, match='nothing reads "error" any more'):
        regrade.rescore(run, tables, out=tmp_path / "new")


def test_answers_of_another_version_do_not_pass_once_answers_as_is_removed(grade, tmp_path):
    run = grade(cases(2), suite("jev-1.16.0"), out="later")
    deployed = suite() | {"judge": {"model": "jev-1.14.0", "answers_as": "jev-1.16.0"}}
    run = grade(cases(2), deployed, model="jev-1.16.0", reuse=run)
    with pytest.raises(regrade.RegradeError, match=r"names jev-1\.14\.0"):
        regrade.rescore(run, suite(), out=tmp_path / "new")


@pytest.mark.parametrize(("mass", "is_refused"), [(0.1, False), (0.9, True)])
def test_answers_are_not_rescored_under_a_higher_min_label_mass(
    openai_server, grade, tmp_path, mass, is_refused
):
    chat = {"provider": "openai-chat", "model": "gpt-6-luna"}
    run = grade(cases(1), suite() | {"judge": chat})
    other = suite() | {"judge": chat | {"min_label_mass": mass}}
    with pytest.raises(regrade.RegradeError, match="raises") if is_refused else nullcontext():
        assert regrade.rescore(run, other, out=tmp_path / "new").run.summary.exit_status == 0


@pytest.fixture(params=[0, 1], ids=["after its reply", "before its reply"])
def killed(request, base, tmp_path):
    """A rescore that was killed before the result of its last case."""
    log = regrade.rescore(base, suite(), out=tmp_path / "whole").run.folder / "audit.jsonl"
    lines = log.read_bytes().splitlines(keepends=True)
    last_result = max(
        n for n, line in enumerate(lines) if b'"verdict":' in line and b'"case":' in line
    )
    (tmp_path / "killed").mkdir()
    (tmp_path / "killed" / "audit.jsonl").write_bytes(
        b"".join(lines[: last_result - request.param])
    )
    return tmp_path / "killed"


def test_a_killed_rescore_is_finished_by_another_which_counts_each_answer_once(base, killed):
    assert "regrade rescore" in next(after_summary(regrade.open_run(killed)))[1]
    run = regrade.rescore(base, suite(), out=killed).run
    assert (run.summary.reused_replies, verdicts(run)) == (3, verdicts(base))


def test_a_killed_rescore_cannot_be_finished_on_fewer_cases(killed, grade):
    assert grade(cases(2), out="killed").summary.exit_status == 4


def test_a_second_rescore_counts_an_answer_to_an_own_question_once(grade, tmp_path):
    own = {"kind": {"type": "noul", "instructions": "It is kind."}}
    first = grade([{"id": "a", "state": "A reply."}], out="first")
    base = grade([{"id": "a", "state": "A reply.", "questions": own}], reuse=first)
    counts = [
        regrade.rescore(base, suite(), out=tmp_path / "new").run.summary.reused_replies
        for _ in range(2)
    ]
    assert counts == [2, 2]
