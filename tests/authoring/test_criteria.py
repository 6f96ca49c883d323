import pytest

from regrade.authoring.criteria import criteria_in, questions_from

SPECS = {
    "heading": "# T\n- aside\n## 3. Acceptance Criteria\nAll of:\n1. One\n2. Two\n## Notes\n- no",
    "subheadings": "## Acceptance criteria\n### API\n- One\n### UI\n- Two\n# Later\n- no",
    "label": "Intro.\n**Acceptance criteria:**\n* One\n* Two\n\nOut of scope:\n* no",
    "grouped": "Acceptance criteria:\n- One\n\nScheduled tasks:\n- Two\n\nTest plan:\n- no",
    "underlined": "Done when\r\n---------\r\n\r\n- [x] One\r\n- [ ] Two\r\n- [ ]\r\n",
    "paragraphs": "## Acceptance criteria\n\nOne\n\n<!-- hint -->\n\nTwo\n",
    "under a label": "Intro.\nAcceptance criteria:\nOne\n\nTwo\n",
    "table": "## Acceptance criteria\n| criterion |\n|---|\n| One |\n| Two |\n",
    "pasted bullets": "Acceptance criteria\n\u2022 One\n\u2022 Two\n",
    "check boxes": "Intro.\n\n- aside\n- [ ] One\n- [x] Two\n\n```\n- [ ] code\n```\n",
    "prose after a list": "## Acceptance criteria\n- One\n\nTwo\n",
    "grouped by labels": "Done when:\n- One\n\n**API**\n- Two\n\nNotes:\n- no\n",
    "headings alone": "## Acceptance criteria\n### One\n### Two\n",
    "two titles": "## Acceptance criteria - API\n- One\n## Security criteria\n- Two\n",
    "on the title's line": "Intro.\n\n**Acceptance criteria:** One\n\nTwo\n",
    "html": "## Acceptance criteria\n- One\n\n<p>Two</p>\n",
    "jira": "Intro.\nh2. Acceptance Criteria\n* One\n* Two\nh2. Notes\n* no",
    "jira, numbered": "h2. Acceptance Criteria\n# One\n# Two\nh2. Notes\n# no",
    "bare list": "# Tokens\n- One\n- Two\n",
}


@pytest.mark.parametrize("spec", SPECS.values(), ids=SPECS)
def test_criteria_are_found_however_the_spec_sets_them_out(spec):
    assert [criterion.split()[-1] for criterion in criteria_in(spec)] == ["One", "Two"]


def test_a_criterion_keeps_its_wrapped_lines_and_its_own_list():
    spec = "## Acceptance criteria\n- Returns\n  `a_b`:\n  - 401\n- Logs it\n"
    assert criteria_in(spec) == ["Returns\n`a_b`:\n- 401", "Logs it"]


def test_prose_with_an_ordinary_list_has_no_criteria():
    assert criteria_in("We tried these on three\ncriteria.\n- caching\n- batching\n") == []


@pytest.mark.parametrize(
    ("section", "criteria"),
    [
        ("- a\n- b", ["a", "b"]),
        ("### Must\n- a\n### Must not\n- b", ["Must: a", "Must not: b"]),
        (
            "### Bad\n#### API\n- a\n#### UI\nb\n### Good\nc",
            ["Bad: API: a", "Bad: UI: b", "Good: c"],
        ),
        ("Mask them in the following:\n- logs", ["Mask them in the following: logs"]),
        ("It must not:\n\n- a\n\n* b\n\nc", ["It must not: a", "It must not: b", "c"]),
        ("Never\n- a", ["Never: a"]),
        ("Must:\n- a\nMust not:\n- b", ["Must: a", "Must not: b"]),
        ("**Bad**\n\na\n\nIn UI:\n- b\n\n**Good**\n- c", ["Bad: a", "Bad: In UI: b", "Good: c"]),
        ("Bad:\n\nAPI:\n- a\n\nUI:\n- b", ["Bad: API: a", "Bad: UI: b"]),
        ("It is fast.\n\n- a", ["It is fast.", "It is fast. a"]),
        ("None of these may happen.\n- a", ["None of these may happen. a"]),
        (
            "| Must | Must not |\n|-|-|\n| a | b |\n| | c |",
            ["Must: a | Must not: b", "Must not: c"],
        ),
        ("<details><summary>Must not</summary>\n\n- a\n\n</details>", ["Must not: a"]),
        ("### It is fast\n<!-- say how -->\n### UI\n- a", ["It is fast", "UI: a"]),
    ],
)
def test_a_criterion_carries_the_words_that_govern_it(section, criteria):
    assert criteria_in(f"# Receipts\n## Acceptance criteria\n{section}\n") == criteria


@pytest.mark.parametrize(
    ("spec", "criteria"),
    [
        ("## Rejection criteria\n- a", ["Rejection criteria: a"]),
        ("## Guests\n### Done when\n- a\n## Admins\nDone when:\n- b", ["Guests: a", "Admins: b"]),
        ("# Must not\n- a", ["Must not: a"]),
        ("Check that it never:\n- [ ] a", ["Check that it never: a"]),
        ("**Done when**\n- a\n\n### Security\n- b\n\n### Notes\n- c", ["a", "Security: b"]),
        ("Done when:\n- a\n\nScope and role checks:\n- b", ["a", "Scope and role checks: b"]),
    ],
)
def test_a_title_or_a_heading_beside_it_loses_nothing(spec, criteria):
    assert criteria_in(spec) == criteria


def test_every_criterion_is_a_requirement_however_it_is_worded():
    questions = questions_from("- Returns 401\n- Do not log email addresses\n")
    assert [question["combine"] for question in questions.values()] == ["requirement"] * 2


@pytest.mark.parametrize("before", ["Users log in.", "## Done when\n- Users log in.\n## Notes"])
@pytest.mark.parametrize(
    "title",
    [
        "## Security & privacy acceptance criteria",
        "## Acceptance criteria and constraints",
        "## Story 12: Acceptance criteria",
        "## Acceptance Criteria / Definition of Done",
        "## Acceptance criteria v2 #1 {#ac}",
        "## Acceptance\u00a0criteria",
        "## **Acceptance**&nbsp;criteria",
        "## AC",
        "## Story 12 is done when",
        "<h2>Acceptance criteria</h2>",
        "<details><summary>Acceptance criteria</summary>",
        "> **Acceptance criteria**",
        "* Acceptance criteria:",
        "The acceptance criteria for this story are as follows:",
        "The acceptance criteria are listed below.",
    ],
)
def test_any_title_with_the_words_counts(before, title):
    found = criteria_in(f"# Login\n{before}\n\n{title}\n\n- One\n- Two\n\n## Later\n- no\n")
    assert [each.split()[-1] for each in found if "log in" not in each] == ["One", "Two"]


def test_an_item_with_a_list_under_it_may_be_a_title():
    spec = "## Done when\n- One\n## More\n- Security & privacy acceptance criteria\n  - Two\n"
    assert [criterion.split()[-1] for criterion in criteria_in(spec)] == ["One", "Two"]


def test_a_passing_mention_is_not_a_title():
    intro = "We agreed on the acceptance criteria.\n\nHard.\n\n- Write acceptance criteria up\n"
    assert criteria_in(f"{intro}\n<!-- Acceptance criteria: -->\n## Done when\n- One\n") == ["One"]


def test_a_less_than_sign_in_html_is_text():
    spec = "## Acceptance criteria\n<ul><li>Saved in < 5 ms, and hashed</li></ul>"
    assert criteria_in(spec) == ["Saved in < 5 ms, and hashed"]
