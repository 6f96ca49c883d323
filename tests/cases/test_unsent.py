"""A case does not pass on a part of its evidence, when the rest is in a field that is not sent."""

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
    declared = suite(state=WITH_CONTEXT, fields={"optional": ["passages"]})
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
            for key in ("tool_calls", "steps", "intermediate_steps")
        ),
        ({"response": "Goodbye"}, {}, "ungraded"),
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
    ("reply", "optional", "is_noted"),
    [("Yes", [], True), ("Yes", ["system_prompt"], False), (f"As asked: {PROSE}", [], False)],
)
def test_evidence_that_the_suite_leaves_out_is_named(grade, reply, optional, is_noted):
    tables = suite(state=PICKED, fields={"optional": optional})
    run = grade([{"response": reply, "system_prompt": PROSE}], tables)
    assert any('did not see "system_prompt"' in note for note in run.summary.notes) is is_noted
