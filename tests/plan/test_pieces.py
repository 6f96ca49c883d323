from collections import Counter
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from regrade.core.canonical import to_bytes
from regrade.core.diff import files_in
from regrade.core.diff_files import read_diff
from regrade.plan.pieces import cut


def file(path, hunks=1, lines=2):
    return f"--- a/{path}\n+++ b/{path}\n" + "".join(
        f"@@ -{h}00,0 +{h}00,{lines} @@ def f():\n"
        + "".join(f"+{path} {h} {n}\n" for n in range(lines))
        for h in range(1, hunks + 1)
    )


def names(value, count=2):
    return [piece.name for piece in cut(value, count)]


def atoms(value):
    pieces = cut(value, 3)
    assert all(len(to_bytes(piece.value)) < len(to_bytes(value)) for piece in pieces)
    return [atom for piece in pieces for atom in atoms(piece.value)] if pieces else [value]


def test_a_diff_is_cut_by_file_then_hunk_then_line():
    assert names("".join(map(file, "abcd"))) == ["a to b", "c to d"]
    assert names(file("a", hunks=4)) == ["a, hunks 1-2", "a, hunks 3-4"]
    assert cut(file("a", lines=4), 2)[1] == (
        "a, lines 102-103",
        "--- a/a\n+++ b/a\n@@ -100,0 +102,2 @@ def f():\n+a 1 2\n+a 1 3\n",
    )


@pytest.mark.parametrize("locks", [1, 30])
@pytest.mark.parametrize("form", ["".join, list, lambda files: dict(enumerate(files))])
def test_large_files_never_separate_files_that_fit_together(form, locks):
    small = [file("a", lines=20), file("z", lines=25)]
    files = form([small[0], *(file(f"m{n}", lines=40) for n in range(locks)), small[1]])
    if isinstance(files, dict):
        files = {f"f{number}": text for number, text in files.items()}
    first = cut({"diff": files}, 2 + locks, lambda state: len(to_bytes(state)) < 600)[0]
    assert b"+a 1 19" in to_bytes(first.value)
    assert b"+z 1 24" in to_bytes(first.value)
    assert b"+m" not in to_bytes(first.value)


def test_a_large_hunk_does_not_separate_small_ones():
    text = file("a", hunks=3).replace("+a 2 1\n", "+a 2 1\n" * 50)
    assert names(text) == ["a, hunks 1, 3", "a, hunk 2"]


def test_every_line_of_a_diff_survives_under_its_own_file():
    diff = "Subject: fix\n\n" + file("a", 3, 5) + file("b", 1, 40)
    pieces = atoms(diff)
    lines = [files_in(piece)[1][0].hunks[0].splitlines()[1] for piece in pieces]
    assert set(lines) == {line for line in diff.splitlines() if line[:2] in ("+a", "+b")}
    assert [read_diff(piece).paths for piece in pieces] == [(line[1],) for line in lines]
    assert pieces[0].startswith("Subject: fix")


def test_a_minified_line_is_cut_and_stays_an_addition():
    head = "--- a/m.js\n+++ b/m.js\n@@ -0,0 +1 @@\n+"
    pieces = cut(head + "x=1;" * 1000 + "\n", 4)
    assert [piece.value for piece in pieces] == [
        head + ("x=1;" * 1000)[max(0, start - 250) : start + 1000] + "\n"
        for start in range(0, 4000, 1000)
    ]


@pytest.mark.parametrize(
    ("start", "between"),
    [
        ("", " "),
        ("", "\n"),
        (file("a", lines=0) + "+", "\n+"),
        (file("a", lines=0) + "+", ";"),
    ],
)
def test_neighbours_on_a_cut_are_read_together(start, between):
    words = [f"word{number:04}" for number in range(900)]
    pieces = cut(start + between.join(words), 4)
    assert len(pieces) == 4
    for pair in map(between.join, pairwise(words)):
        assert any(pair in piece.value for piece in pieces)


def test_overlapping_lines_keep_their_numbers():
    for piece in cut(file("a", lines=90), 3):
        heading, first, *others = files_in(piece.value)[1][0].hunks[0].splitlines()
        assert f"+{100 + int(first.split()[-1])},{1 + len(others)} @@" in heading


@pytest.mark.parametrize(("other", "many", "lines"), [("{}/yarn.lock", 8, 30), ("{}.json", 90, 2)])
@pytest.mark.parametrize(
    "form", [lambda files: "".join(files.values()), lambda files: [*files.values()], dict]
)
def test_smaller_files_of_another_type_do_not_separate_code(form, other, many, lines):
    files = {"a.py": file("a.py", lines=90)}
    files |= {name: file(name, lines=lines) for name in map(other.format, range(many))}
    files["z.ts"] = file("z.ts", lines=95)
    pieces = cut({"diff": form(files)}, 4, lambda state: len(to_bytes(state)) < 3000)
    texts = [to_bytes(piece.value) for piece in pieces]
    assert any(b"+a.py 1 89" in text and b"+z.ts 1 94" in text for text in texts)


def test_the_other_fields_are_repeated_in_their_order():
    turns = [{"role": "user", "content": f"turn {n}"} for n in range(6)]
    name, state = cut({"goal": "Do it. Now.", "trace": turns, "n": 1}, 3)[1]
    assert name == "trace: turns 3-4"
    assert list(state.items()) == [("goal", "Do it. Now."), ("trace", turns[2:4]), ("n", 1)]


def test_one_long_message_is_cut_inside():
    pieces = cut([{"role": "tool", "content": "first long line\nsecond long line"}], 2)
    assert pieces[1].value == [{"role": "tool", "content": "second long line"}]


def test_a_smaller_field_is_cut_only_when_that_helps():
    assert cut({"blob": "x" * 1000, "task": "One. Two."}, 2) == []
    assert len(cut({"blob": "x" * 1000, "task": "One. Two. " * 50}, 2)) == 2


def test_a_collection_is_cut_by_its_entries():
    files = dict.fromkeys("abcd", "some text " * 20)
    assert names({"task": "t", "files": files}) == ["files: a to b", "files: c to d"]


@pytest.mark.parametrize(
    ("text", "unit"),
    [
        ("[user] a\n\nb\n[assistant] c\n\nd", "turn"),
        ("User: a\nAssistant: look\n" + file("a"), "turn"),
        ("a\nb\r\n\r\nc\nd", "paragraph"),
        ("a. b\nc. d", "line"),
        ("a b. c d.", "sentence"),
        ("你好。再见。", "sentence"),
    ],
)
def test_text_is_cut_at_its_coarsest_boundary(text, unit):
    assert names(text) == [f"{unit} 1", f"{unit} 2"]


@pytest.mark.parametrize("value", ["", "word", " \n\n word \n", 3, None, [], {}, [[]], {"a": 1}])
def test_what_has_no_boundary_has_no_pieces(value):
    assert cut(value, 2) == []


@settings(derandomize=True, database=None, deadline=None)
@given(st.text("ab .\n\r", min_size=1))
def test_text_pieces_cover_the_text_and_none_is_blank(text):
    numbers = iter(range(len(text)))
    text = "".join(chr(0x4E00 + next(numbers)) if letter in "ab" else letter for letter in text)
    pieces = atoms(text)
    assert all(piece in text for piece in pieces)
    assert Counter("".join(pieces)) >= Counter(text)
    assert text.isspace() or not any(piece.isspace() for piece in pieces)


LINES = [
    "diff --git a/x b/x\n",
    "--- a/x\n+++ b/x\n@@ -1 +1 @@\n",
    "@@\n",
    "+",
    "-",
    " ",
    "\\ ",
    "",
]


@settings(derandomize=True, database=None, deadline=None)
@given(st.lists(st.sampled_from(LINES), min_size=1, max_size=30))
def test_no_cut_of_a_malformed_diff_loses_a_line(starts):
    marks = [f"<{number}>" for number in range(len(starts))]
    text = "".join(f"{start}{mark}\n" for start, mark in zip(starts, marks, strict=True))
    pieces = "".join(piece.value for piece in cut(text, 3)) or text
    assert [mark for mark in marks if mark not in pieces] == []
