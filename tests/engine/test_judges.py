"""No judge, and no model other than the pinned one, can give a pass that was not measured."""

import pytest
from fake import REFUSAL
from samples import cases, suite

from regrade.judge.versions import is_same_model


@pytest.mark.parametrize(
    ("pinned", "served", "same"),
    [
        ("jev-1.14.0", "jev-1.14.0", True),
        ("jev-1.14.0", "typesafe-ai/jev-1.14.0", True),
        ("jev-1.14.0", "typesafe/jev-1.14-20261014", True),
        ("jev-1.14.0", "typesafe.jev-1.14.0", True),
        ("jev-1.14", "jev-1.14.2", True),
        ("typesafe/jev-1.14-20261014", "typesafe/jev-1.14-20261014", True),
        ("typesafe/jev-1.14-20261014", "typesafe/jev-1.14-20261201", False),
        ("jev-1.14.0", "jev-1.16.0", False),
        ("jev-1.14.0", "jev-1.14.1", False),
        ("jev-1.1", "jev-1.14.0", False),
        ("jev-1.14.0", "jev-1.14.0-mini", False),
        ("jev-1.14.0", "jev-mini-1.14.0", False),
        ("jev-1.14.0", "typesafe-ai/jev", False),
    ],
)
def test_a_longer_name_is_the_same_version_and_nothing_else_is(pinned, served, same):
    assert is_same_model(pinned, served) is same


def test_a_server_that_ignores_the_pin_stops_the_run(judge, grade):
    judge.aliases["jev-1.14.0"] = "jev-1.16.0"
    summary = grade(cases(50)).summary
    assert (summary.exit_status, summary.cases, summary.models) == (4, 0, [])
    assert "answers as jev-1.16.0" in summary.stopped
    assert summary.requests == len(judge.answered) < 50


@pytest.mark.parametrize(
    ("table", "exit_status"),
    [
        ({"model": "jev-latest"}, 0),
        ({"model": "our-judge"}, 0),
        ({"model": "our-judge", "answers_as": "clef"}, 4),
        ({"model": "acme/judge-1.0"}, 4),
        ({"model": "acme/judge"}, 4),
        ({"model": "judge-eu-2"}, 4),
        ({"model": "judge-eu-2", "answers_as": "other/judge-1.0"}, 0),
    ],
)
def test_only_a_name_of_plain_words_leaves_the_model_to_the_server(
    judge, grade, table, exit_status
):
    judge.aliases[table["model"]] = "other/judge-1.0"
    assert grade(cases(1), suite(judge=table)).summary.exit_status == exit_status


def test_a_gateways_name_for_the_pinned_version_is_accepted_and_reused(judge, grade):
    judge.aliases["jev-1.14.0"] = "typesafe/jev-1.14-20261014"
    first = grade(cases(5), out="first")
    again = grade(cases(5), reuse=first).summary
    assert (first.summary.exit_status, again.exit_status, again.reused_replies) == (0, 0, 5)


def test_learning_an_aliases_version_never_replaces_a_stored_answer(judge, grade):
    runs = []
    for number, value in enumerate([0.7, 0.95, 0.95]):
        judge.answer = {"helpful": value}
        runs.append(grade(cases(1), suite("jev-latest"), out=f"r{number}", reuse=runs[-1:]))
    assert [run.summary.exit_status for run in runs] == [3, 3, 3]
    assert [run.summary.requests for run in runs] == [1, 1, 1]


@pytest.mark.parametrize("count", [1, 5])
@pytest.mark.parametrize("fault", ["firewall", "422", "ollama_too_long"])
def test_a_stored_answer_stands_when_the_request_for_the_version_is_refused(
    judge, grade, count, fault
):
    first = grade(cases(count), suite("jev-latest"), out="first")
    judge.script = lambda seen: fault if seen.state == cases(1)[0]["state"] else None
    again = grade(cases(count), suite("jev-latest"), out="again", reuse=first).summary
    assert (again.exit_status, again.reused_replies, again.requests) == (0, count, 1)
    judge.aliases["jev-latest"] = "jev-1.16.0"
    moved = grade(cases(count), suite("jev-latest"), out="moved", reuse=first).summary
    assert (moved.verdicts["ungraded"], moved.reused_replies) == (1, 0)


def test_learning_the_version_keeps_stored_answers_beside_a_new_question(judge, grade):
    judge.answer = {"helpful": 0.7}
    first, more = grade(cases(1), suite("jev-latest"), out="first"), suite("jev-latest")
    more["questions"]["brief"] = {"type": "noul", "instructions": "It is brief."}
    judge.answer = {}
    second = grade(cases(1), more, out="second", reuse=first)
    for run in (second, grade(cases(1), more, reuse=second)):
        assert next(iter(run)).values == {"helpful": 0.7, "polite": 0.95, "brief": 0.95}
        assert run.summary.requests == 1


@pytest.mark.parametrize(
    ("policy", "options"), [({}, {"advisory": True}), ({"min_pass_rate": 0}, {})]
)
@pytest.mark.parametrize(("answer", "exit_status"), [(REFUSAL, 4), (0.95, 0)])
def test_a_refusal_does_not_hide_behind_review(judge, grade, policy, options, answer, exit_status):
    tables = suite(policy=policy)
    tables["questions"]["polite"]["evidence"] = ["tone"]
    judge.answer = {"helpful": answer}
    summary = grade([{"state": {"reply": "Yes.", "tone": ""}}], tables, **options).summary
    assert (summary.verdicts["review"], summary.exit_status) == (1, exit_status)


def test_learning_the_version_keeps_the_answers_of_a_case_that_was_split(judge, grade):
    question = {"type": "noul", "instructions": "It is fine.", "combine": "all"}
    tables = suite("jev-latest", questions={"a": question})
    rows = [{"state": "A line of the log.\n" * 1000}]
    judge.script = lambda seen: "ollama_too_long" if seen.tokens > 2048 else None
    judge.answer = {"a": 0.7}
    first = grade(rows, tables, out="first")
    judge.script, judge.answer = lambda seen: None, {"a": 0.95}
    again = grade(rows, tables, reuse=first)
    assert (first.summary.exit_status, again.summary.exit_status) == (3, 3)
    assert again.summary.requests == 1
