"""A mistake in a suite is refused with its place and its fix, before anything is sent."""

import tomllib

import pytest

from regrade import RegradeError
from regrade.suite.schema import Suite

SOUND = """
[questions.grounding]
type = "noul"
instructions = "It holds."
"""
CASE = {"state": {"text": "Evidence."}, "output": "A reply."}
SCORE = '[questions.s]\ntype = "score"\ninstructions = "How?"\ncriteria = '
VETOED = SCORE + '["a", "b"]\n[policy.vetoes]\ns = { review_at = 0.3 }\n[policy.values]\n'
CHOICE = '[questions.c]\ntype = "choice"\ninstructions = "?"\ncriteria = { yes = "", no = "" }\n'


@pytest.mark.parametrize(
    ("addition", "place", "fix"),
    [
        ("[policy.weights]\ngroundng = 1", "policy.weights.groundng", 'mean "grounding"'),
        ("[policy.gates]\ngroundng = {}", "policy.gates.groundng", 'mean "grounding"'),
        ('[policy]\nobserve = ["groundng"]', "policy.observe.groundng", 'mean "grounding"'),
        ('[policy.missing]\ngroundng = "fail"', "policy.missing.groundng", 'mean "grounding"'),
        ('[policy.weights]\n"criterion_*" = 1', "policy.weights.criterion_*", "[policy.missing]"),
        ('[policy.gates]\n"*" = {}\n"ground*" = {}', "policy.gates.ground*", "pattern first"),
        ("[polcy]", "polcy", 'mean "policy"'),
        ("[policy]\npass_above = 1", "policy.pass_above", 'mean "pass_at"'),
        ('combin = "all"', "questions.grounding.combin", 'mean "combine"'),
        ('combine = "max"', "questions.grounding.combine", "'any' or 'requirement'"),
        ('[judge]\nbase_url = "x"', "judge.base_url", "provider, model"),
        ('[state]\nreply = "outpt"', "state.reply", 'mean "output"'),
        ('[state]\nreply = "state.txt"', "state.reply", 'mean "state.text"'),
        ('[state]\nreply = "my reply"', "state.reply.from", "double quotes"),
        ('[state]\nreply = { form = "output" }', "state.reply.form", 'mean "from"'),
        ('evidence = "rply"\n[state]\nreply = "output"', "grounding.evidence", 'mean "reply"'),
        ('evidence = "txt"', "questions.grounding.evidence.txt", 'mean "state.text"'),
        ('when = "lenght(output)"', "questions.grounding.when", 'mean "length"'),
        ('paths = ["./src"]', "questions.grounding.paths", ".gitignore"),
        ('[policy]\nsensitive_paths = ["!"]', "policy.sensitive_paths", ".gitignore"),
        ("[policy.weights]\ngrounding = 0", "policy.weights", "above 0"),
        ("[policy.weights]\ngrounding = -1", "policy.weights.grounding", "or equal to 0"),
        ("[policy.weights]\ngrounding = nan", "policy.weights.grounding", "finite"),
        ("[policy]\npass_at = 90", "policy.pass_at", "or equal to 1"),
        ("[policy]\npass_at = 0.4", "policy.fail_below", "raise pass_at"),
        (
            "[policy.gates]\ngrounding = { fail_below = 0.8, pass_at = 0.6 }",
            "policy.gates.grounding.fail_below",
            "Lower it",
        ),
        ("[policy.vetoes]\ngrounding = 0.3", "policy.vetoes.grounding", "{ review_at = ... }"),
        ("[policy.missing]\ngrounding = 0", "policy.missing.grounding", "{ impute = 0 }"),
        ("[policy.missing]\ngrounding = { imput = 0 }", "grounding.imput", 'mean "impute"'),
        (SCORE + '["only"]', "questions.s.criteria", "2 to 10 levels"),
        (SCORE + '["a", "b"]\n[policy.values]\ns = { levels = [1] }', "values.s", "2 values"),
        (VETOED + "s = { levels = [0, 0.8] }", "policy.values.s.levels", "as in [1, 0.2]"),
        (VETOED + '"s*" = { levels = [0, 1] }', "values.s*.levels", "pass_at = 0.7 }"),
        (CHOICE, "policy.values.c", 'accept = ["yes"]'),
        (CHOICE + '[policy.values]\nc = { accept = "yess" }', "policy.values.c", 'mean "yes"'),
        ("[questions.grounding]", "not valid TOML", "line 5"),
    ],
)
def test_a_mistake_names_its_place_and_its_fix(judge, grade, tmp_path, addition, place, fix):
    file = tmp_path / "suite.toml"
    file.write_text(SOUND + addition + "\n", encoding="utf-8")
    with pytest.raises(RegradeError) as raised:
        grade([CASE], file)
    message = str(raised.value)
    assert message.startswith(f"{file}: ")
    assert f"{place}: " in message
    assert fix in message
    assert judge.received == []
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(("level", "verdict"), [(0.0, "pass"), (1.0, "review")])
def test_a_veto_with_falling_levels_holds_the_top_level(judge, grade, level, verdict):
    judge.answer = {"s": level}
    [result] = grade([CASE], tomllib.loads(SOUND + VETOED + "s = { levels = [1, 0] }"))
    assert result.verdict == verdict


def test_a_stored_suite_with_rising_levels_under_a_veto_still_opens():
    stored = Suite.model_validate(tomllib.loads(VETOED + "s = { levels = [0, 1] }"))
    assert stored.policy.values["s"].levels == [0, 1]


def test_a_case_with_a_misspelt_field_is_held_and_not_sent_without_it(judge, grade):
    suite = {
        "state": {"request": "input", "reply": "output"},
        "questions": {"a": {"type": "noul", "instructions": "It holds."}},
    }
    sound, misspelt = grade([{"input": "a", "output": "b"}, {"input": "c", "outpt": "d"}], suite)
    assert (sound.verdict, misspelt.verdict) == ("pass", "review")
    assert misspelt.reasons == ["Evidence is missing or empty: reply."]
    assert len(judge.received) == 1


@pytest.mark.parametrize("when", ["tags.risky", "touches(change.diff, ['*.sql'])", "length(`1`)"])
def test_a_condition_that_cannot_be_told_never_skips_a_gate(grade, when):
    noul = {"type": "noul", "instructions": "It holds."}
    [result] = grade([CASE], {"questions": {"a": noul, "b": noul | {"when": when}}})
    assert result.verdict == "ungraded"
    assert when in result.reasons[0]


def guarding(path):
    questions = {"a": {"type": "noul", "instructions": "It holds."}}
    return {"questions": questions, "policy": {"sensitive_paths": [path]}}


@pytest.mark.parametrize(
    "path",
    [
        "*.{pem,key}",
        "auth/, db/",
        "auth;db",
        "auth|db",
        "^src/",
        r".*\.pem",
        r"src\auth",
        " db/",
        "db//",
        "db/.",
    ],
)
def test_a_path_in_another_syntax_is_refused_but_a_stored_suite_with_one_opens(grade, path):
    with pytest.raises(RegradeError, match=r"not written as in \.gitignore"):
        grade([CASE], guarding(path))
    assert Suite.model_validate(guarding(path)).policy.sensitive_paths == [path]


@pytest.mark.parametrize("path", [r"a\,b", "{{project}}/", "My Files/", "$route/", r"\[id\]/"])
def test_a_path_may_have_the_punctuation_of_real_names(grade, path):
    [result] = grade([CASE | {"paths": ["docs/a.md"]}], guarding(path))
    assert result.verdict == "pass"


@pytest.mark.parametrize(
    "item",
    [
        "\ufeff.env",
        "\xef\xbb\xbf.env",
        "a.py,.env",
        '["a.py",".env"]',
        "a\0.env",
        "\x1b[31m.env\x1b[m",
    ],
)
def test_a_sensitive_path_is_found_in_a_badly_read_list(grade, item):
    [result] = grade([CASE | {"paths": [item]}], guarding(".env"))
    assert result.verdict == "review"


def test_only_source_may_be_one_letter_from_a_later_alternative(grade):
    context = {"from": "context || sources || retrieved_contexts", "optional": True}
    suite = guarding("a") | {"policy": {}, "state": {"reply": "output", "context": context}}
    with pytest.raises(RegradeError, match='Did you mean "retrieved_context"'):
        grade([{"output": "A reply.", "retrieved_context": "A page."}], suite)
    assert [r.verdict for r in grade([{"output": "A reply.", "source": "web"}], suite)] == ["pass"]
