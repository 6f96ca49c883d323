"""Projection and splitting, from a case to what the judge receives."""

import pytest
from samples import diff, exported

import regrade


def noul(text="It holds.", **keys):
    return {"type": "noul", "instructions": text} | keys


def sent(judge):
    return {tuple(seen.questions): seen.state for seen in judge.answered}


BY_EVIDENCE = {"questions": {"a": noul("A", evidence="left"), "b": noul("B", evidence="right")}}
LONG = {"state": {"task": "Do it.", "diff": diff("a.py", 30) + diff("b.py", 2) + diff("c.py", 2)}}


def test_only_the_named_fields_are_sent_in_the_suites_order(judge, grade):
    suite = {"state": {"z": "out.text", "a": "turns[*].say"}, "questions": {"q": noul()}}
    grade([{"turns": [{"say": "Hi", "key": 1}], "out": {"text": "Yes"}, "label": "pass"}], suite)
    assert b'"state":{"z":"Yes","a":["Hi"]}' in judge.received[0].body


def test_a_case_that_fits_is_one_request(judge, grade):
    state = {"left": "x", "right": "y"}
    grade([{"state": state}], BY_EVIDENCE)
    assert sent(judge) == {("a", "b"): state}


def test_a_case_that_does_not_fit_is_grouped_by_evidence(judge, grade):
    left, right = "left side " * 9_000, "right side " * 9_000
    [result] = grade([{"state": {"left": left, "right": right}}], BY_EVIDENCE)
    assert sent(judge) == {("a",): {"left": left}, ("b",): {"right": right}}
    assert (result.verdict, len(judge.received)) == ("pass", 2)


def test_a_question_about_some_paths_gets_those_files_and_all_other_evidence(judge, grade):
    state = {"spec": f"Do as here:\n{diff('x.md')}", "diff": diff("db/a.sql") + diff("b.py")}
    own = {"sql": noul("SQL", paths="*.sql"), "css": noul("CSS", paths="*.css")}
    [result] = grade([{"state": state, "questions": own}], {"questions": {"all": noul()}})
    assert sent(judge) == {("all",): state, ("sql",): state | {"diff": diff("db/a.sql")}}
    assert result.measurement.gaps["css"].absence == "not_applicable"


@pytest.mark.parametrize(
    ("combine", "policy", "value"),
    [
        ("all", {}, 0.1),
        ("any", {}, 0.9),
        ("any", {"vetoes": {"q": {"review_at": 0.5}}}, 0.1),
        ("all", {"values": {"q": {"harm": True}}}, 0.1),
        ("all", {"vetoes": {"q": {"review_at": 0.5}}}, 0.1),
    ],
)
def test_only_a_good_statement_under_any_takes_its_best_part(judge, grade, combine, policy, value):
    judge.max_state_tokens = 2_000
    judge.answer = lambda asked: 0.1 if "a.py step 17." in asked.state["diff"] else 0.9
    [result] = grade([LONG], {"questions": {"q": noul(combine=combine)}, "policy": policy})
    assert result.values == {"q": value}


@pytest.mark.parametrize("combine", ["all", "any"])
def test_no_part_cancels_the_veto_on_a_choice(judge, grade, combine):
    judge.max_state_tokens = 2_000
    judge.answer = lambda asked: "bad" if "a.py step 17." in asked.state["diff"] else "good"
    question = {"type": "choice", "criteria": {"good": "", "bad": ""}, "combine": combine}
    policy = {"values": {"q": {"accept": "good"}}, "vetoes": {"q": {"review_at": 0.5}}}
    [result] = grade([LONG], {"questions": {"q": question}, "policy": policy})
    assert result.verdict == "review"


def test_what_the_judge_calls_too_long_is_split_again_and_each_part_is_recorded(judge, grade):
    judge.max_state_tokens = 1_000
    judge.answer = lambda asked: 0.2 if "a.py step 17." in asked.state["diff"] else 0.9
    run = grade([LONG | {"questions": {"own": noul(combine="all")}}], {"name": "own"})
    [row] = exported(run)
    parts = row["answers"]["own"]["parts"]
    assert judge.statuses[400] > 2
    assert len({part["part"] for part in parts}) == len(judge.answered)
    assert all(seen.state["task"] == "Do it." for seen in judge.answered)
    assert sum(seen.state["diff"].count(" step ") for seen in judge.answered) == 34
    [low] = [part["part"] for part in parts if part["noul"] == 0.2]
    assert f"0.20 is under the gate's fail threshold of 0.5 in {low}." in row["reasons"][0]
    assert regrade.verify(run).exit_status == 0


def test_a_trace_is_split_between_turns(judge, grade):
    judge.max_state_tokens = 1_000
    turns = [{"role": "user", "content": f"Turn {n}. " + "word " * 200} for n in range(20)]
    grade([{"state": turns}], {"questions": {"q": noul(combine="all")}})
    assert sorted((t for seen in judge.answered for t in seen.state), key=turns.index) == turns


def test_without_a_rule_nothing_is_cut_and_the_message_says_what_to_add(judge, grade):
    judge.max_state_tokens = 2_000
    [result] = grade([LONG], {"questions": {"whole": noul("W"), "parts": noul(combine="all")}})
    assert (result.verdict, [*result.values]) == ("ungraded", ["parts"])
    assert 'combine = "all"' in result.reasons[0]
    assert all(s.state == LONG["state"] for s in judge.received if "whole" in s.questions)


@pytest.mark.parametrize(
    ("combine", "others", "verdict"),
    [("all", 1, "ungraded"), ("any", 1, "ungraded"), ("any", 0, "ungraded"), ("all", 0, "fail")],
)
def test_a_lost_part_never_passes_and_never_hides_a_fail(judge, grade, combine, others, verdict):
    judge.answer = {"q": others}
    judge.max_state_tokens = 2_000
    judge.script = lambda s: "firewall" if s.tokens < 2_000 and "c.py" in s.state["diff"] else None
    [result] = grade([LONG], {"questions": {"q": noul(combine=combine)}})
    assert judge.answered
    assert (result.verdict, result.values) == (verdict, {})


def test_evidence_with_no_boundary_is_ungraded(judge, grade):
    [result] = grade([{"state": "7" * 400_000}], {"questions": {"q": noul(combine="all")}})
    assert "cannot be split any further" in result.reasons[0]
    assert (result.verdict, judge.received) == ("ungraded", [])


def test_a_great_many_questions_are_spread_over_requests(judge, grade):
    questions = {f"q{n}": noul(f"Statement {n} " + "holds here " * 100) for n in range(400)}
    [result] = grade([{"state": "Short."}], {"questions": questions})
    assert (result.verdict, len(result.values)) == ("pass", 400)
    assert len(judge.answered) > 1


@pytest.mark.parametrize(
    ("met_in_one_part", "opposed_in_one_part", "verdict"),
    [(True, False, "pass"), (True, True, "fail"), (False, False, "fail")],
)
def test_a_requirement_needs_one_part_to_meet_it_and_none_to_oppose_it(
    judge, grade, met_in_one_part, opposed_in_one_part, verdict
):
    def answer(asked):
        if asked.id.endswith("(no conflict)"):
            return 0.05 if opposed_in_one_part and "a.py step 3." in asked.state["diff"] else 0.95
        return 0.95 if met_in_one_part and "a.py step 17." in asked.state["diff"] else 0.05

    judge.max_state_tokens, judge.answer = 2_000, answer
    [result] = grade([LONG], {"questions": {"q": noul(combine="requirement")}})
    assert result.verdict == verdict


@pytest.mark.parametrize(("conflict", "verdict"), [(True, "fail"), (False, "pass")])
def test_a_criterion_in_a_suite_from_the_first_release_is_a_requirement(
    judge, grade, conflict, verdict
):
    def answer(asked):
        is_a_check = "Nothing here goes against" in str(asked.question)
        return 0.01 if conflict and is_a_check and "c.py" in asked.state["diff"] else 0.99

    judge.max_state_tokens, judge.answer = 2_000, answer
    [result] = grade([LONG], {"questions": {"criterion_task": noul(combine="any")}})
    assert result.verdict == verdict


def test_a_requirement_is_not_met_by_parts_that_were_never_checked(judge, grade, tmp_path):
    judge.max_state_tokens = 2_000
    run = grade([LONG], {"questions": {"q": noul(combine="any")}})
    stricter = {"questions": {"q": noul(combine="requirement")}}
    assert regrade.rescore(run, stricter, out=tmp_path / "new").run.summary.exit_status == 4


def test_a_requirement_is_never_judged_against_a_piece_of_its_task(judge, grade):
    judge.max_state_tokens = 2_000
    asked = {
        "met": noul(combine="requirement", evidence=["diff", "task"]),
        "scope": noul(combine="all", evidence=["diff", "task"], instructions="In scope."),
    }
    state = {"diff": "+login()", "task": "Add login.\n\n" + "A line of a log.\n\n" * 900}
    [result] = grade([{"state": state}], {"questions": asked})
    assert (result.verdict, list(result.values)) == ("ungraded", ["scope"])


def reader_of(statement):
    """A judge that answers each question from only the part that it is shown."""

    def answer(asked):
        text = asked.state["diff"]
        unlisted = any(f"def {name}" in text and f"lists {name}" not in text for name in "fg")
        if asked.id.endswith("(unrelated)"):
            holds = not any(word in text for word in ("def ", "log(", "retry", "call"))
        elif asked.id.endswith("(no conflict)"):
            holds = statement != "No email is logged." or "log(email)" not in text
        elif statement == "Adds a retry.":
            holds = "retry()" in text
        elif asked.id.endswith("(enough)"):
            holds = False
        elif statement == "Updates every caller.":
            holds = "new_call" in text and "old_call" not in text
        else:
            holds = "log(email)" not in text if "email" in statement else not unlisted
        return 0.99 if holds else 0.01

    return answer


@pytest.mark.parametrize(
    ("statement", "first", "last", "verdict"),
    [
        ("Every function is listed.", "def f", "", "fail"),
        ("Every function is listed.", "def f, lists f", "def g", "fail"),
        ("Every function is listed.", "def f, lists f", "def g, lists g", "pass"),
        ("Every function is listed.", "", "", "pass"),
        ("No email is logged.", "log(name)", "log(email)", "fail"),
        ("No email is logged.", "log(name)", "", "pass"),
        ("Adds a retry.", "retry()", "", "pass"),
        ("Adds a retry.", "", "", "fail"),
        ("Updates every caller.", "new_call()", "", "pass"),
        ("Updates every caller.", "new_call()", "old_call()", "fail"),
        ("Updates every caller.", "", "", "fail"),
    ],
)
def test_splitting_leaves_the_verdict_on_a_requirement_as_it_was(
    judge, grade, statement, first, last, verdict
):
    text = f"{diff('a.py')}+{first}\n{diff('poetry.lock', 30)}+{last}\n"
    judge.max_state_tokens, judge.answer = 2_000, reader_of(statement)
    suite = {"questions": {"q": noul(statement, combine="requirement")}}
    [result] = grade([{"state": {"diff": text}}], suite)
    assert len(judge.answered) > 2
    assert result.verdict == verdict


@pytest.mark.parametrize("as_text", [False, True])
@pytest.mark.parametrize(("action", "verdict"), [("Refunded.", "fail"), ("Declined.", "pass")])
def test_a_long_turn_does_not_part_an_instruction_from_its_breach(
    judge, grade, as_text, action, verdict
):
    said = [("user", "No refunds."), ("tool", "A row of data.\n" * 900), ("assistant", action)]
    trace = [{"role": role, "content": text} for role, text in said]
    if as_text:
        trace = "".join(f"[{role}] {text}\n" for role, text in said)
    judge.max_state_tokens = 2_000
    judge.answer = lambda a: float(not all(w in str(a.state) for w in ("No refunds", "Refunded")))
    [result] = grade([{"state": {"trace": trace}}], {"questions": {"q": noul(combine="all")}})
    assert result.verdict == verdict


@pytest.mark.parametrize(("text", "verdict"), [(None, "review"), ("Done.", "pass")])
def test_with_no_state_table_an_output_of_any_name_must_hold_a_reply(grade, text, verdict):
    asked, reply = {"role": "user", "content": "Hi."}, {"role": "assistant", "content": text}
    states = [
        *({"question": "Hi.", name: reply} for name in ("Response", "answer", "prediction")),
        *({name: [asked, reply]} for name in ("messages", "chat")),
        [asked, reply],
        {"question": "Hi.", "prediction": text, "answer": None},
        {"messages": [asked], "answer": text},
        {"task": "Hi.", "messages": [reply]},
        {"task": "Hi.", "trace": [reply] if text else []},
        {"task": "Hi.", "chatbot_response": text, "tool_output": None},
        {"text": "An article.", "summary": text, "tool_calls": []},
    ]
    run = grade([{"id": str(n), "state": state} for n, state in enumerate(states)])
    assert {result.verdict for result in run} == {verdict}


@pytest.mark.parametrize(
    ("name", "value", "verdict"),
    [
        ("tool_output", {"error": "Card declined."}, "fail"),
        ("expected_output", "None", "fail"),
        ("draft_reply", {"role": "assistant", "content": None}, "review"),
        ("tool_output", None, "pass"),
    ],
)
def test_only_a_blank_optional_field_skips_its_gate(grade, judge, name, value, verdict):
    judge.answer = {"polite": 0.99, "true": 0.01}
    state = {"reply": "reply", name: {"from": "more", "optional": True}}
    questions = {
        "polite": {"type": "noul", "instructions": "Polite.", "evidence": ["reply"]},
        "true": {"type": "noul", "instructions": "True.", "evidence": ["reply", name]},
    }
    [result] = grade(
        [{"reply": "It went through.", "more": value}], {"state": state, "questions": questions}
    )
    assert result.verdict == verdict


@pytest.mark.parametrize(("long", "verdict"), [("rubric", "ungraded"), ("response", "pass")])
def test_only_the_work_is_split_for_a_requirement(grade, long, verdict):
    state = {"rubric": "Be kind.", "response": "Thank you."} | {long: "Some words.\n\n" * 40_000}
    questions = {"met": {"type": "noul", "instructions": "Met.", "combine": "requirement"}}
    assert [each.verdict for each in grade([{"state": state}], {"questions": questions})] == [
        verdict
    ]


@pytest.mark.parametrize(
    "state_of",
    [
        lambda task: {"sample": {"request": task, "response": "Done."}},
        lambda task: {"text": task, "summary": "Done."},
    ],
    ids=["nested", "text"],
)
def test_a_task_under_another_name_is_not_split_for_a_requirement(grade, state_of):
    questions = {"met": {"type": "noul", "instructions": "Met.", "combine": "requirement"}}
    [result] = grade([{"state": state_of("Do this.\n\n" * 60_000)}], {"questions": questions})
    assert result.verdict == "ungraded"


def test_a_part_that_is_only_perhaps_unrelated_leaves_a_requirement_in_doubt(judge, grade):
    reader = reader_of("Updates every caller.")
    judge.answer = lambda asked: min(reader(asked), 0.6 if "unrelated" in asked.id else 1)
    judge.max_state_tokens = 2_000
    text = f"{diff('a.py')}+new_call()\n{diff('poetry.lock', 30)}"
    suite = {"questions": {"q": noul("Updates every caller.", combine="requirement")}}
    [result] = grade([{"state": {"diff": text}}], suite)
    assert (result.verdict, result.values) == ("review", {"q": 0.6})


def test_two_parts_with_one_name_do_not_excuse_each_other(judge, grade):
    filler = "value = compute(value)\n" * 400
    old, new = filler, "def f, lists f\n" + filler + "def g\n"
    lines = [f"-{line}" for line in old.splitlines()] + [f"+{line}" for line in new.splitlines()]
    rewritten = "--- a/a.py\n+++ b/a.py\n@@ -1,400 +1,402 @@\n" + "\n".join(lines) + "\n"
    twice = diff("a.py", 8) + "+def f, lists f\n" + diff("a.py", 8) + "+def g\n" + diff("a.py", 8)
    judge.max_state_tokens, judge.answer = 2_000, reader_of("Every function is listed.")
    suite = {"questions": {"q": noul("Every function is listed.", combine="requirement")}}
    results = list(grade([{"state": {"diff": text}} for text in (rewritten, twice)], suite))
    names = [part.name for part in results[1].measurement.parts]
    assert len(set(names)) < len(names)
    assert [result.verdict for result in results] == ["fail", "fail"]
