import json
from textwrap import indent

import pytest

from regrade.core.changed_files import UNKNOWN_FORM, changed_files
from regrade.core.diff_files import UNNAMED_FILE, read_diff, select

HUNK = "@@ -5 +5 @@\n-old\n+new\n"
LFS = f"@@ -0,0 +1,3 @@\n+version https://git-lfs.github.com/spec/v1\n+oid sha256:{'a' * 64}\n"
LFS += "+size 9\n"
WIDE = "@@ -0,0 +1 @@\n+" + "\0".join("password=hunter2") + "\n"


def header(path, *lines):
    return "".join(f"{line}\n" for line in (f"diff --git a/{path} b/{path}", *lines))


def git(path, hunks=HUNK):
    return header(path, "index 1..2 100644", f"--- a/{path}", f"+++ b/{path}") + hunks


BINARY = header("x", "index 1..2 100644", "Binary files a/x and b/x differ")
FORMATS = {
    "coloured": "".join(f"\x1b[1m{line}\x1b[m\n" for line in git("k/x").splitlines()),
    "indented": indent(git("k/x"), "    "),
    "indented by one": indent(git("k/x"), " "),
    "quoted in mail": indent(git("k/x"), "> "),
    "context": "*** a/k/x\tMon\n--- b/k/x\n***************\n*** 1 ****\n! a\n--- 1 ----\n! b\n",
    "normal": "diff k/x k/x\n1c1\n< a\n---\n> b\n",
    "apply_patch": "*** Begin Patch\n*** Update File: k/x\n@@ def f\n-a\n+b\n*** End Patch\n",
    "no hunk heading": "--- a/k/x\n+++ b/k/x\n-a\n+b\n",
    "half a header": "+++ b/k/x\n" + HUNK,
    "windows": git("k/x").replace("\n", "\r\n"),
}


@pytest.mark.parametrize("diff", FORMATS.values(), ids=FORMATS)
def test_paths_are_read_in_any_format_alone_or_beside_another(diff):
    assert changed_files({"diff": diff}, None)[:3] == (("k/x",), True, ())
    assert changed_files({"diff": git("a") + diff}, None)[:3] == (("a", "k/x"), True, ())
    assert changed_files([diff + git("a")], None)[:3] == (("k/x", "a"), True, ())


def test_a_diff_in_the_content_of_a_file_is_not_a_change():
    quoted = indent(git("k/x") + BINARY, "     ")
    length = quoted.count("\n")
    diff = git("a.md", f"@@ -1,{length} +1,{length + 1} @@\n{quoted}+new\n")
    assert changed_files({"diff": diff}, None)[:3] == (("a.md",), True, ())


@pytest.mark.parametrize(
    "state",
    [
        "No diff.",
        HUNK,
        {"diff": HUNK + git("a")},
        {"diff": git("a") + HUNK},
        {"diff": git("a") + "File k/x:\n" + HUNK.replace("5", "9")},
        {"files": [git("a"), HUNK]},
        {"path": "repo", "diff": HUNK},
        {"diff": git("a"), "files": [{"name": "k/x", "patch": HUNK}]},
        {"diff": "old   |   new\n", "task": "Like this:\n" + git("a")},
    ],
)
def test_a_change_with_no_file_is_unknown_unless_paths_are_listed(state):
    assert not changed_files(state, None).known
    assert changed_files(state, ["b"]).known


def test_an_empty_list_of_paths_is_believed_only_without_hunks():
    assert changed_files("No diff.", []).known
    assert not changed_files(HUNK, []).known


@pytest.mark.parametrize(
    "diff",
    [
        BINARY,
        indent(BINARY, "  "),
        header("x", "index 1..2", "GIT binary patch", "literal 3", "abc"),
        header("x", "index 1..2 100644", "Bin\xe4rdateien a/x und b/x sind verschieden."),
        header("x", "new file mode 100644", "index 0000000..abcdef0"),
        git("x", "Binary files differ\n"),
        header("x", "new file mode 100644", "index 0..abc", "--- /dev/null", "+++ b/x"),
        git("x", ""),
        git("x", "-- \n2.39.5\n"),
        "--- a/x\n+++ b/x\n",
        "Index: x\n=======\nKann nicht anzeigen.\n",
        "Index: x\n=======\n",
        "Binary files a/x and b/x differ\n",
        "Files a/x and b/x differ\n",
        "diff -r 1 x\nBinary file x has changed\n",
        "Index: x\n=======\nCannot display: file marked as a binary type.\n",
        "Submodule x 1234567..89abcde:\n",
        git("x", f"@@ -1 +1 @@\n-Subproject commit {'1' * 40}\n+Subproject commit {'2' * 40}\n"),
        git("x", LFS),
        git("x", WIDE),
        git("x", "@@ -0,0 +1,400 @@\n+a\n+b\n"),
        git("x", "@@ -0,0 +1,3 @@\n+a\n+b\n...\n"),
        git("x", HUNK + "[diff truncated]\n"),
    ],
)
def test_a_file_whose_content_is_not_shown_is_unread(diff):
    unread = changed_files({"diff": git("a") + diff + git("b")}, None).unread
    assert unread in [("x",), ("x", UNKNOWN_FORM)]
    assert changed_files(diff, None).unread in [("x",), ("x", UNNAMED_FILE)]


@pytest.mark.parametrize(
    "diff",
    [
        header("x", "deleted file mode 100644", "Binary files a/x and /dev/null differ"),
        header("x", "deleted file mode 100644", "GIT binary patch", "literal 0"),
        "diff --git a/x b/y\nsimilarity index 100%\nrename from x\nrename to y\n",
        header("x", "old mode 100644", "new mode 100755"),
        header("x", "new file mode 100644", "index 0000000..e69de29"),
        header("x", "new file mode 100644", "index 0..e69de29", "--- /dev/null", "+++ b/x"),
        header("x", "deleted file mode 100644", "--- a/x", "+++ /dev/null", "Binary files differ"),
        "*** Begin Patch\n*** Delete File: x\n*** Update File: y\n*** Move to: z\n@@\n-a\n+b\n",
        "Index: x\n====\n--- x\t(revision 1)\n+++ x\t(working copy)\n\nProperty changes on: x\n",
        git("x", LFS.replace("\n+", "\n-")),
        git("x", "@@ -0,0 +1 @@\n+password = 'hunter2'  # " + "\0" * 20 + "\n"),
        git("x", "@@ -1,7 +1,8 @@\n a\n+b\n"),
        git("x", "@@ -1,3 +1,4 @@\n+# The rest is omitted.\n ...\n"),
        "Move a/x to b/x\n\n" + git("x"),
        "Only in America: a short history",
    ],
)
def test_what_adds_nothing_unseen_is_not_unread(diff):
    assert changed_files(diff, None).unread == ()


def test_a_file_in_only_one_folder_is_unread_if_it_is_new():
    diff = f"Only in v1: gone\nOnly in v2/s: new\n--- v1/a\t2024\n+++ v2/a\t2024\n{HUNK}"
    assert changed_files({"diff": diff}, None).unread == ("v2/s/new",)


@pytest.mark.parametrize(
    "notice",
    [
        "Bin\xe4rdateien v1/k/x.key und v2/k/x.key sind verschieden.\n",
        "Les fichiers binaires v1/k/x.key et v2/k/x.key sont diff\xe9rents\n",
        "Nur in v2/k: x.key.\n",
    ],
)
def test_a_notice_of_diff_is_read_in_any_language(notice):
    shown = f"diff -ru v1/a v2/a\n--- v1/a\n+++ v2/a\n{HUNK}"
    for diff in (notice + shown, shown + notice):
        changed = changed_files({"diff": diff}, None)
        assert "k/x.key" in changed.paths
        assert changed.unread == ("v2/k/x.key",)
    assert changed_files({"diff": f"Fix the sum.\n\n{shown}"}, None).unread == ()


def test_an_unread_hunk_with_no_header_takes_the_listed_paths():
    assert changed_files(WIDE, None).unread == (UNNAMED_FILE,)
    assert changed_files(WIDE, ["a.ps1"]).unread == ("a.ps1",)


@pytest.mark.parametrize(
    "quote",
    [
        {"spec": f"It printed:\n{BINARY}"},
        {"task": f"Something like\n```\n{HUNK}```"},
        {"log": [{"role": "user", "content": HUNK}, {"role": "tool", "content": BINARY}]},
        {"log": f"User: look\nTool:\n{BINARY}"},
        {"reply": "Mail a@@b.c, or run diff --help."},
    ],
)
def test_a_quoted_diff_holds_nothing(quote):
    assert changed_files({"diff": git("a")} | quote, None)[1:3] == (True, ())


def test_a_link_is_marked_as_a_possible_folder():
    assert changed_files(header("k", "new file mode 120000") + HUNK, None).paths == ("k/",)


def test_files_are_not_selected_when_that_could_drop_one():
    assert select(git("k/a") + git("b") + FORMATS["indented"], ("k/",)) == ""


def stat(*names):
    return "".join(f" {name}  | 2 +-\n" for name in names) + " 2 files changed, 2 insertions(+)\n"


@pytest.mark.parametrize("sides", ["--- /dev/null\n+++ {}\n", "--- {}\n+++ /dev/null\n"])
def test_any_folder_of_a_name_with_no_second_name_may_be_a_prefix(sides):
    def paths(diff):
        return changed_files({"diff": diff + HUNK}, None).paths

    assert paths(sides.format("repo/k/x")) == ("k/x", "x", "repo/k/x")
    assert paths(sides.format("b/k/x")) == ("k/x",)
    assert paths(header("repo/k/x") + sides.format("repo/k/x")) == ("repo/k/x",)


@pytest.mark.parametrize("notice", ["* Unmerged path k/x\n", stat("a", "k/x")])
def test_a_file_that_only_a_notice_names_is_changed_and_unread(notice):
    for diff in (notice + git("a"), git("a") + notice):
        assert changed_files({"diff": diff}, None)[:3] == (("a", "k/x"), True, ("k/x",))
    assert changed_files({"diff": notice + git("a") + git("k/x")}, None)[:3] == (
        ("a", "k/x"),
        True,
        (),
    )


@pytest.mark.parametrize("name", [".../k/x", "s/{j => k}/x", "y => s/k/x", "s/k/{j => }/x"])
def test_a_shortened_name_is_known_only_if_the_diff_shows_its_file(name):
    assert changed_files({"diff": stat(name) + git("s/k/x")}, None)[:3] == (("s/k/x",), True, ())
    assert not changed_files({"diff": stat(name) + git("a")}, None).known


def test_a_notice_in_the_content_of_a_file_names_nothing():
    diff = git("a", "@@ -1,2 +1,3 @@\n" + stat("k/x") + "+* Unmerged path k/x\n")
    assert changed_files({"diff": diff}, None)[:3] == (("a",), True, ())


def test_githubs_list_of_files_is_read_by_its_names():
    hunk = "@@ -1 +1 @@\n-a\n+b\n"
    records = [
        {"filename": "k", "previous_filename": "secrets/k", "status": "renamed", "patch": hunk},
        {"filename": "run.exe", "status": "added", "changes": 0},
        {"filename": "old.exe", "status": "removed"},
    ]
    for state in ({"diff": records}, {"files": records}):
        assert changed_files(state, ["k"])[:3] == (
            ("secrets/k", "k", "run.exe", "old.exe"),
            True,
            ("run.exe",),
        )


RENAME = header("y", "similarity index 100%", "rename from x", "rename to y")


@pytest.mark.parametrize(
    "notice",
    [
        "... 14 more files not shown",
        "(und 14 weitere)",
        "<snip>",
        "=== skipped ===",
        "1000000 bytes dropped",
        "+14 more files",
        "```\nEtc.",
    ],
)
@pytest.mark.parametrize("diff", [git("a"), git("a", "@@ -1,3 +1,3 @@\n-a\n+b\n"), RENAME])
def test_unknown_text_after_a_diff_makes_its_paths_unknown(diff, notice):
    if "@@ -1,3" in diff and notice.startswith("+"):
        notice = f"[{notice}]"  # In a hunk that is too short, it would be a line of code.
    assert not changed_files({"diff": f"{diff}{notice}\n"}, None).known
    assert not changed_files({"diff": f"{diff}{notice}\n{git('b')}"}, None).known
    assert changed_files({"trace": f"[tool] git diff\n{git('a')}{notice}\n"}, None).known


@pytest.mark.parametrize(
    "ending",
    [
        "\n\n",
        "```\n",
        "\\ No newline at end of file\n",
        "-- \n2.39.5 (Apple Git-154)\n\n",
        f"\ncommit {'a' * 40}\nAuthor: reviewer-a\n\n    Tidy up\n\n{git('b')}",
    ],
)
@pytest.mark.parametrize("diff", [git("a"), RENAME])
def test_what_git_writes_after_a_diff_is_harmless(diff, ending):
    assert changed_files({"diff": diff + ending}, None).known


@pytest.mark.parametrize(("length", "known"), [(4, True), (18, False)])
def test_a_diff_that_stops_inside_a_hunk_may_have_lost_files(length, known):
    diff = git("a", f"@@ -1,3 +1,{length} @@\n a\n+passw")
    assert changed_files({"diff": diff}, None).known is known


def test_a_diff_beside_gits_graph_is_not_taken_as_read():
    newer, older = git("k.pem").replace("\n", "\n| "), git("a").replace("\n", "\n  ")
    changed = changed_files({"diff": f"* commit 2\n| {newer}\n* commit 1\n  {older}"}, None)
    assert changed.unread
    assert not changed.known


def test_a_file_whose_diff_is_missing_is_not_hidden_by_the_others():
    large = {"new_path": "k.pem", "old_path": "k.pem", "diff": "", "too_large": True}
    renamed = {"new_path": "k", "old_path": "secrets/k", "diff": "", "renamed_file": True}
    renamed |= {"too_large": False, "collapsed": False}
    changed = changed_files({"changes": [{"new_path": "a", "diff": HUNK}, large, renamed]}, None)
    assert changed[:3] == (("a", "k.pem", "secrets/k", "k"), True, ("k.pem",))
    assert changed_files({"diff": {"a": git("a"), "secrets/k": None}}, None).unread == (
        "secrets/k",
    )
    assert not changed_files({"diff": [git("a"), None]}, None).known


@pytest.mark.parametrize(
    "start",
    ["[output truncated]", "(die ersten 14 fehlen)", "...", "\\ 3 files skipped", "+rest\n of it"],
)
def test_unknown_text_before_a_diff_makes_its_paths_unknown(start):
    assert not changed_files({"diff": f"{start}\n{git('a')}"}, None).known


def test_a_notice_of_a_cut_at_the_start_holds_the_change_in_any_field():
    text = f"[first 3 files omitted]\n{git('a')}"
    for state in (text, {"diff": text}, {"change": text}):
        assert changed_files(state, None).unread == (UNNAMED_FILE,)
    assert changed_files({"trace": text}, None).unread == ()


@pytest.mark.parametrize(
    "start",
    [
        "\n```diff\n",
        stat("a") + " create mode 100644 a\n\n",
        "1\t1\ta\n\n",
        f"{'a' * 40}\n",
        f"commit {'a' * 40}\nAuthor: reviewer-a\n\n    Mend truncated lines\n\n",
        "abc1234 Mend truncated lines\n",
        f"From {'a' * 40} Mon\nSubject: [PATCH] Mend\n\nLines were truncated.\n---\n",
    ],
)
def test_what_git_writes_before_a_diff_is_harmless(start):
    assert changed_files({"diff": start + git("a")}, None)[:3] == (("a",), True, ())


@pytest.mark.parametrize("notice", ["\\ diff too large", "\\n[14 others]", "[gek\xfcrzt]"])
@pytest.mark.parametrize("hunks", [HUNK + "{}\n", "@@ -1,3 +1,3 @@\n a\n{}\n-b\n+c\n"])
def test_unknown_text_inside_a_hunk_makes_the_paths_unknown(hunks, notice):
    assert not changed_files({"diff": git("a", hunks.format(notice)) + git("b")}, None).known


@pytest.mark.parametrize(
    "middle", ["\n[... 90 lines omitted ...]\n", "\n\\ truncated\n", "...[900 chars truncated]..."]
)
def test_a_hunk_whose_middle_was_cut_out_is_unread(middle):
    hunk = f"@@ -1,6 +1,7 @@\n a\n+pass{middle} of another file\n b\n"
    assert changed_files({"diff": git("a", hunk)}, None).unread[0] == "a"


def test_code_may_speak_of_a_cut_and_diff_may_translate_its_mark():
    code = git("a", '@@ -1 +1 @@\n-a\n+print("[output truncated]")\n')
    german = f"--- a\t2024\n+++ a\t2025\n{HUNK}\\ Kein Zeilenumbruch am Dateiende.\n"
    for diff in (code, german):
        assert changed_files({"diff": diff}, None)[:3] == (("a",), True, ())


@pytest.mark.parametrize(
    "diff",
    [
        git("a", HUNK + "@@ -9,..."),
        git("a", HUNK.rstrip() + "... [output truncated]"),
        git("a", "@@ -1,3 +1,3 @@\n"),
        git("a", "@@ -1,3 +1,4 @@\n a\n+passw..."),
        git("a", "@@ -1,9 +1,2 @@\n a\n-b... [truncated] of another file\n c\n"),
        header("a", "index 1..2 100644", "<snip>", "--- a/b", "+++ b/b") + HUNK,
        header("a", "index 1..2... [truncated]", "--- a/b", "+++ b/b") + HUNK,
    ],
)
def test_a_cut_by_characters_is_seen_wherever_it_falls(diff):
    changed = changed_files({"diff": diff}, None)
    assert changed.unread or not changed.known


def test_in_a_diff_of_two_folders_any_folder_may_be_the_top():
    edited = f"diff --git a/v1/x b/v2/x\nindex 1..2 100644\n--- a/v1/x\n+++ b/v2/x\n{HUNK}"
    assert ".github/a.yml" in read_diff(edited + git("v2/.github/a.yml")).paths
    moved = edited.replace("index", "rename from v1/x\nrename to v2/x\nindex")
    assert read_diff(moved + git("v2/a.yml")).paths == ("v1/x", "v2/x", "v2/a.yml")


@pytest.mark.parametrize("field", ["diff", "files", "data"])
@pytest.mark.parametrize("stored", [list, json.dumps, repr])
@pytest.mark.parametrize(
    "record",
    [
        {"filename": "k/x", "patch": None},
        {"filename": "k/x", "additions": 0},
        {"path": "k/x", "diff": None},
        {"file": "k/x", "diff": "Too large."},
        {"filename": "k/x", "previous_filename": "y", "status": "renamed", "changes": 0},
        {"new_path": "k/x", "old_path": "y", "diff": "", "renamed_file": True},
    ],
)
def test_a_record_with_no_diff_is_changed_and_unread(record, stored, field):
    shown = {"filename": "a", "patch": HUNK}
    assert changed_files({field: stored([shown])}, None)[:3] == (("a",), True, ())
    changed = changed_files({field: stored([shown, record])}, None)
    assert "k/x" in changed.paths
    assert changed.unread == ("k/x",)


@pytest.mark.parametrize(
    "diff",
    [
        f"==== //depot/a#2 (text) ====\n{HUNK}==== //depot/x#2 (binary) ====\n",
        "fatal: bad revision",
        git("a") + "(14 others)\n",
        [git("a"), None],
        [git("a"), {"name": "x", "size": 3}],
        {"a.py": HUNK, "x": "Not shown."},
        {"a.py": HUNK, "CODEOWNERS": None},
        {"Makefile": git("Makefile"), "CODEOWNERS": None},
        {"error": "Too large."},
        " M x\n",
        "Binary files differ\n",
        git("a") + "Binary files differ\n",
        git("a") + "--- x\n+++ x\n",
        git("a") + "diff -u v1/x v2/x\n",
        git("a") + "--- x\t2024-01-01\n+++ x\t2025-01-01\n",
    ],
)
def test_a_diff_field_of_unknown_form_is_unread(diff):
    assert changed_files({"diff": diff}, None).unread
    assert changed_files({"change": {"unified_diff": diff}}, ["a", "x"]).unread


@pytest.mark.parametrize(
    "state",
    [
        {"diff": HUNK},
        {"diff": "-a\n+b"},
        {"diff": {"a.py": HUNK}},
        {"diff": {"text": git("a"), "note": None}},
        {"diff": git("a"), "test_patch": "", "version": {"minor": 1, "patch": 2}},
        {"files": [{"path": "a", "content": "x = 1"}]},
        {"actions": [{"path": "a", "patch": HUNK}, {"path": "b", "tool": "read"}]},
    ],
)
def test_a_change_that_is_all_shown_is_not_unread(state):
    assert changed_files(state, None).unread == ()


def test_listed_paths_say_which_files_unknown_text_stands_for():
    state = {"diff": git("a") + "That is all.\n"}
    assert changed_files(state, ["a"])[:3] == (("a",), True, ())
    assert changed_files(state, ["a", "x"]).unread == ("x",)


@pytest.mark.parametrize(
    ("old", "new", "known"),
    [
        ("before", "after", False),
        ("/dev/fd/63", "/dev/fd/62", False),
        ("/dev/null", "/tmp/tmpab12", False),
        ("a/tmp/tmpab12", "b/tmp/tmpcd34", False),
        ("SRC:CODEOWNERS", "DST:CODEOWNERS", False),
        ("k/x.py.orig", "k/x.py", True),
        ("v1/Makefile", "v2/Makefile", True),
    ],
)
def test_a_path_is_known_only_if_both_sides_name_one_file(old, new, known):
    assert read_diff(f"--- {old}\n+++ {new}\n{HUNK}").known is known


def test_what_is_in_only_one_folder_may_itself_be_a_folder():
    assert not read_diff(f"--- v1/a\n+++ v2/a\n{HUNK}Only in v1: deploy\n").known


def test_a_file_that_only_numstat_names_is_changed_and_unread():
    assert read_diff("1\t1\ta\n2\t0\tk/x\n\n" + git("a"))[:3] == (("a", "k/x"), True, ("k/x",))


def test_jgits_notice_holds_only_its_own_file():
    diff = git("x.png", "Binary files differ\n")
    assert changed_files({"diff": diff}, None)[:3] == (("x.png",), True, ("x.png",))


def test_a_prefix_needs_no_slash():
    assert (
        ".github/a.yml" in read_diff(f"--- SRC:.github/a.yml\n+++ DST:.github/a.yml\n{HUNK}").paths
    )


@pytest.mark.parametrize(
    "change", ["def f():\n    return 1\n", "+ x = 1\nIt is set.", [{"op": "add", "value": 1}]]
)
def test_a_change_that_is_no_diff_is_read_as_text_and_has_no_known_paths(change):
    assert changed_files({"diff": change}, None)[:3] == ((), False, ())


@pytest.mark.parametrize(
    "notice",
    [
        *("404: Not Found", "Diff not available", "Bin 0 -> 1024 bytes", "None"),
        '{"message": "API rate limit exceeded"}',
        {"overflow": True, "changes": [{"new_path": "a", "diff": HUNK}]},
    ],
)
def test_a_notice_in_place_of_a_diff_is_unread(notice):
    assert changed_files({"diff": notice}, None).unread


@pytest.mark.parametrize(
    "change",
    [
        '+ logger.error("x")',
        git("README.md", "@@ -1 +1 @@\n-a\n+Other options (omitted for brevity)\n"),
        [{"path": "a.py", "content": "x = 1"}],
        {"file": "a.py", "before": "x = 1", "after": "x = 2"},
    ],
)
def test_a_change_that_is_all_there_is_not_unread(change):
    assert changed_files({"diff": change}, None).unread == ()


def test_a_rename_that_has_lost_its_first_line_is_still_a_change():
    rename = "similarity index 100%\nrename from secrets/k\nrename to k\n"
    plain = f"--- a/a.py\n+++ b/a.py\n{HUNK}"
    assert "secrets/k" in read_diff(rename + plain).paths
    assert "secrets/k" in read_diff(plain + rename).paths


def test_an_unread_file_goes_by_its_new_name_under_any_prefix():
    moved = "rename from a.png\nrename to a.exe\nindex 1..2 100644\n"
    binary = f"diff --git old/a.png new/a.exe\n{moved}Binary files old/a.png and new/a.exe differ\n"
    other = f"diff --git old/t new/t\n--- old/t\n+++ new/t\n{HUNK}"
    assert read_diff(binary + other).unread == ("new/a.exe",)


@pytest.mark.parametrize("task", [BINARY, json.dumps({"diff": BINARY})])
def test_a_plain_diff_does_not_hide_another_in_the_prose_beside_it(task):
    assert changed_files({"diff": git("a"), "task": task}, None).paths == ("a", "x")
    assert changed_files({"diff": git("a"), "task": "Fix it."}, None).paths == ("a",)
