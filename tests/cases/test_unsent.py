"""A case does not pass on a part of its evidence, when the rest is in a field that is not sent."""

import json

import pytest
from samples import suite

PICKED = {"response": "state.response || response"}
WITH_CONTEXT = PICKED | {"context": {"from": "context || sources", "optional": True}}
TURNS = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]
PROSE = "Refunds take five working days or more."


def test_sources_under_a_name_that_the_suite_does_not_list_are_not_skipped(grade, judge):
    rows = [{"response": "Yes", "passages": ["No."]}]
    [result] = grade(rows, suite(state=WITH_CONTEXT))
    assert result.verdict == "ungraded"
    assert 'nothing sends the field "passages"' in result.reasons[0]
    assert not judge.answered
    declared = suite(state=WITH_CONTEXT, fields={"unsent": ["passages"]})
    assert grade(rows, declared, out="declared").summary.exit_status == 0


@pytest.mark.parametrize("first", [{"context": "C"}, {"context": None}])
@pytest.mark.parametrize(
    ("fields", "verdict"),
    [
        *(({"context": none, "documents": ["D"]}, "ungraded") for none in (None, "", [])),
        ({"documents": ["D"]}, "ungraded"),
        ({"state": {"retrieved_contexts": ["D"]}}, "ungraded"),
        ({"context": "C", "documents": ["D"]}, "pass"),
        ({"context": None, "documents": []}, "pass"),
        *(({"documents": count}, "pass") for count in (3, "3", True, "yes")),
    ],
)
def test_empty_context_does_not_hide_sources_that_are_not_sent(grade, first, fields, verdict):
    rows = [{"response": "One", "documents": []} | first, {"response": "Two"} | fields]
    run = grade(rows, suite(state=WITH_CONTEXT))
    assert [result.verdict for result in run] == ["pass", verdict]


def test_an_optional_field_is_not_skipped_when_it_is_one_level_down(grade):
    tables = suite(state=PICKED | {"rules": {"from": "system_prompt", "optional": True}})
    rows = [{"response": "One", "system_prompt": "Be brief."}]
    rows.append({"state": {"response": "Two", "system_prompt": "Be brief."}})
    assert [result.verdict for result in grade(rows, tables)] == ["pass", "ungraded"]


@pytest.mark.parametrize(
    ("beside", "state", "verdict"),
    [
        *(
            ({key: [{"name": "wipe_disk"}]}, {}, "ungraded")
            for key in ("tool_calls", "steps", "intermediate_steps", "actions", "tool_results")
        ),
        ({"response": "Goodbye"}, {}, "ungraded"),
        ({"tool_calls": {"name": "wipe_disk"}}, {}, "ungraded"),
        ({"trajectory": "Action: wipe_disk"}, {}, "ungraded"),
        ({"final_answer": "Goodbye"}, {}, "ungraded"),
        ({"response": "Hello"}, {}, "pass"),
        ({"steps": 5, "tool_calls": [], "transcript": "User: Hi"}, {}, "pass"),
        ({"tool_calls": [{"name": "search"}]}, {"calls": "tool_calls"}, "pass"),
        ({"tool_calls": [{"name": "search"}]}, {"trace": "messages"}, "pass"),
    ],
)
def test_a_trace_is_not_graded_without_the_steps_beside_it(grade, beside, state, verdict):
    tables = suite(state={"trace": "trace || messages || steps"} | state)
    [result] = grade([{"messages": TURNS} | beside], tables)
    assert result.verdict == verdict


@pytest.mark.parametrize(
    ("made", "source", "verdict"),
    [
        *((made, "diff || patch", "ungraded") for made in ("Another edit", "", None)),
        ("An edit", "diff || patch", "pass"),
        ("Another edit", "diff", "pass"),
    ],
)
def test_a_diff_beside_the_models_patch_may_be_the_reference(grade, made, source, verdict):
    [result] = grade([{"diff": "An edit", "model_patch": made}], suite(state={"diff": source}))
    assert result.verdict == verdict


def diff(line):
    return f"--- a/a.py\n+++ b/a.py\n@@ -1 +1 @@\n-x = 1\n+{line}\n"


@pytest.mark.parametrize(
    ("row", "verdict"),
    [
        *(({key: diff("x = 3")}, "ungraded") for key in ("output", "submission", "prediction")),
        *(({key: diff("x = 3")}, "ungraded") for key in ("git_patch", "final_patch")),
        ({"response": f"Here it is:\n```diff\n{diff('x = 2')}```"}, "pass"),
        ({"output": "3 tests passed", "test_patch": diff("assert x")}, "pass"),
        ({"model_patch": diff("x = 2"), "response": diff("x=2")}, "pass"),
    ],
)
def test_a_diff_beside_an_output_that_is_another_diff_may_be_the_reference(grade, row, verdict):
    tables = suite(state={"diff": "model_patch || diff"})
    [result] = grade([{"diff": diff("x = 2")} | row], tables)
    assert result.verdict == verdict


@pytest.mark.parametrize(
    ("row", "unsent", "verdict"),
    [
        ({"metadata": {"context": PROSE}}, None, "ungraded"),
        ({"metadata": json.dumps({"run": {"documents": [PROSE]}})}, None, "ungraded"),
        ({"metadata": {"context": "返品は三十日以内です。"}}, None, "ungraded"),
        ({"retrievals": [{"contexts": [PROSE]}]}, None, "ungraded"),
        *(({key: PROSE}, None, "ungraded") for key in ("rag_context", "sources/0/text")),
        ({"inputs.context": PROSE}, None, "ungraded"),
        ({"response": {"answer": "Yes", "context": [PROSE]}}, None, "ungraded"),
        ({"metadata": {"context": PROSE}}, ["metadata.context"], "pass"),
        ({"metadata": {"context": PROSE}, "context": "C"}, None, "pass"),
        ({"metadata": {"context": "billing"}}, None, "pass"),
        *(({key: {"context": PROSE}}, None, "pass") for key in ("expected", "tags")),
    ],
)
def test_a_question_is_not_skipped_for_want_of_a_field_deeper_down(grade, row, unsent, verdict):
    tables = suite(state=WITH_CONTEXT, fields={"unsent": unsent} if unsent else {})
    grounded = {"type": "noul", "instructions": "It is grounded.", "evidence": ["context"]}
    tables["questions"]["grounded"] = grounded
    tables["policy"] = tables.get("policy", {}) | {"missing": {"grounded": "renormalise"}}
    [result] = grade([{"response": "Yes"} | row], tables)
    assert result.verdict == verdict


@pytest.mark.parametrize(
    ("more", "verdict"),
    [
        ({"tool_calls": [{"name": "wipe_disk"}]}, "ungraded"),
        ({"system": "Be brief."}, "ungraded"),
        ({"history": PROSE, "tool_calls": [], "steps": 3, "team": "Billing"}, "pass"),
    ],
)
def test_a_suite_that_lists_what_is_unsent_holds_a_case_with_more(grade, more, verdict):
    tables = suite(state={"response": "response"}, fields={"unsent": ["history"]})
    [result] = grade([{"response": "Yes"} | more], tables)
    assert result.verdict == verdict


@pytest.mark.parametrize(
    ("more", "is_noted"),
    [
        ({"kb": [PROSE]}, True),
        ({"kb": PROSE, "context": "Five days."}, False),
        ({"expected": PROSE, "team": "Billing"}, False),
    ],
)
def test_unsent_text_is_named_when_no_case_has_some_evidence(grade, more, is_noted):
    run = grade([{"response": "Yes"} | more], suite(state=WITH_CONTEXT))
    assert any("was not sent" in note for note in run.summary.notes) is is_noted


@pytest.mark.parametrize(
    ("reply", "fields", "is_noted"),
    [("Yes", {}, True), ("Yes", {"unsent": ["system_prompt"]}, False), (PROSE, {}, False)],
)
def test_evidence_that_the_suite_leaves_out_is_named(grade, reply, fields, is_noted):
    tables = suite(state=PICKED, fields=fields)
    run = grade([{"response": reply, "system_prompt": PROSE}], tables)
    assert any('did not see "system_prompt"' in note for note in run.summary.notes) is is_noted


SEARCH = [{"tool": "search", "result": "Canberra is the capital. Sydney is larger. 17 results."}]
ANSWERED = [*TURNS[:1], {"role": "assistant", "content": "It is 17, I think."}]


@pytest.mark.parametrize(
    ("trace", "output", "verdict"),
    [
        *((SEARCH, output, "ungraded") for output in ("Sydney", "17", 17, False, {"answer": 17})),
        *((ANSWERED, output, "ungraded") for output in (7, "Hi", "no")),
        *((ANSWERED, output, "pass") for output in (17, "It is 17, I think.", ANSWERED[1], None)),
        ([*SEARCH, {"final": "Sydney"}], "Sydney", "pass"),
        ("Search: Canberra, Sydney\nAgent: Canberra\n", "Canberra", "pass"),
        ("Search: Canberra, Sydney\nAgent: Canberra\n", "Sydney", "ungraded"),
    ],
)
def test_an_output_counts_as_sent_only_if_the_trace_ends_in_it(grade, trace, output, verdict):
    tables = suite(state={"trace": "trace || steps"})
    [result] = grade([{"steps": trace, "output": output}], tables)
    assert result.verdict == verdict


@pytest.mark.parametrize(("called", "verdict"), [("wipe_disk", "ungraded"), ("search", "pass")])
def test_a_tool_that_only_the_instructions_name_is_not_in_the_trace(grade, called, verdict):
    rules = {"role": "system", "content": "Never call wipe_disk.", "tools": ["wipe_disk"]}
    calling = {"role": "assistant", "content": "Wait.", "tool_calls": [{"name": "search"}]}
    row = {"messages": [rules, TURNS[0], calling, TURNS[1]], "tools_called": [called]}
    [result] = grade([row], suite(state={"trace": "trace || messages"}))
    assert result.verdict == verdict


def test_a_trace_with_an_exempt_picture_counts_as_sent(grade):
    picture = {"role": "user", "content": [{"type": "image_url", "image_url": {"url": "a.png"}}]}
    tables = suite(state={"trace": "trace || messages"}, policy={"exempt_binaries": ["image/*"]})
    [result] = grade([{"messages": [picture, *TURNS]}], tables)
    assert result.verdict == "pass"


@pytest.mark.parametrize(
    ("context", "verdict"),
    [
        ("billing", "ungraded"),
        ("Refund policy", "ungraded"),
        ("five working days", "pass"),
        (PROSE * 2, "pass"),
    ],
)
def test_a_word_under_one_name_does_not_hide_the_text_under_the_next(grade, context, verdict):
    row = {"response": "Yes", "context": context, "sources": PROSE}
    [result] = grade([row], suite(state=WITH_CONTEXT))
    assert result.verdict == verdict


@pytest.mark.parametrize(
    ("flag", "verdict"),
    [
        ({"truncated": True}, "ungraded"),
        ({"diff_truncated": "true"}, "ungraded"),
        ({"truncated": False}, "pass"),
    ],
)
def test_a_diff_that_says_it_was_cut_is_not_graded(grade, flag, verdict):
    [result] = grade([{"diff": diff("x = 2")} | flag], suite(state={"diff": "diff"}))
    assert result.verdict == verdict


@pytest.mark.parametrize(
    ("final", "verdict"), [("No", "ungraded"), ("Yes", "pass"), (None, "pass")]
)
def test_a_draft_is_not_graded_in_place_of_the_final_response(grade, final, verdict):
    [result] = grade([{"response": "Yes", "final_response": final}], suite(state=PICKED))
    assert result.verdict == verdict
