import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from regrade.core.diff import files_in
from regrade.core.diff_files import read_diff, select
from regrade.core.globs import matches

HUNK = "@@ -1 +1 @@\n-old\n+new\n"


def plain(path, hunks=HUNK):
    return f"--- a/{path}\n+++ b/{path}\n{hunks}"


def git(path, hunks=HUNK):
    return f"diff --git a/{path} b/{path}\nindex 1..2 100644\n{plain(path, hunks)}"


FORMS = {
    "two files": (git("a.py") + git("b/c.py"), ("a.py", "b/c.py")),
    "no git header": (plain("a.py") + plain("b.py"), ("a.py", "b.py")),
    "deletion": ("--- a/auth/x.py\n+++ /dev/null\n@@ -1 +0,0 @@\n-x\n", ("auth/x.py",)),
    "rename": (
        "diff --git a/auth/my a.py b/b.py\nrename from auth/my a.py\nrename to b.py\n",
        ("auth/my a.py", "b.py"),
    ),
    "mode": ("diff --git a/x b/y z b/x b/y z\nold mode 100644\nnew mode 100755\n", ("x b/y z",)),
    "binary": (
        "diff --git a/k.p12 b/k.p12\nBinary files /dev/null and b/k.p12 differ\n" + git("a"),
        ("k.p12", "a"),
    ),
    "quoted": ('diff --git "a/\\303\\251 \\".py" "b/\\303\\251 \\".py"\n', ('é ".py',)),
    "no prefix": ("diff --git a/x a/x\n--- a/x\n+++ a/x\n" + HUNK, ("a/x",)),
    "mnemonic prefix": ("diff --git i/x w/x\n--- i/x\n+++ w/x\n" + HUNK, ("x",)),
    "crlf": ((git("a.py") + plain("b.py")).replace("\n", "\r\n"), ("a.py", "b.py")),
    "bom": ("\ufeff" + plain("a.py"), ("a.py",)),
    "mail": ("Subject: fix\n\n---\n a | 1 +\n\n" + git("a") + "-- \n2.40\n", ("a",)),
    "merge": ("diff --cc x\n--- a/x\n+++ b/x\n@@@ -1 -1 +1 @@@\n++y\n", ("x",)),
    "subversion": ("Index: k.bin\n=======\nCannot display\n", ("k.bin",)),
    "folders": (
        "diff -ru v1/s/x v2/s/x\n--- v1/s/x\t2024-01-01\n+++ v2/s/x\t2024-01-02\n"
        + HUNK
        + "Only in v2/s: new.py\n",
        ("s/x", "x", "v1/s/x", "v2/s/x", "s/new.py", "new.py", "v2/s/new.py"),
    ),
    "counts too high": (plain("a", "@@ -1,9 +1,9 @@\n-x\n+y\n") + plain("b"), ("a", "b")),
    "counts one too high": (plain("a", "@@ -1,2 +1,2 @@\n-x\n+y\n") + plain("b"), ("a", "b")),
    "counts too low": (plain("a", HUNK + " z\n z\n") + plain("b"), ("a", "b")),
    "content like a header": (plain("q.sql", "@@ -1 +1 @@\n--- x\n+++ y\n" + HUNK), ("q.sql",)),
    "a diff of a diff": (git("p", "@@ -1,2 +1,2 @@\n--- x\n+++ y\n diff --git a/z b/z\n"), ("p",)),
}


@pytest.mark.parametrize(("text", "paths"), FORMS.values(), ids=FORMS)
def test_every_touched_path_is_found(text, paths):
    assert read_diff(text).paths == paths


@pytest.mark.parametrize("text", ["", "a@b.c + 1\n--- \nrename from x\n", "+++ x\n@@ y", "diff it"])
def test_other_text_has_no_paths(text):
    assert read_diff(text).paths == ()


@settings(derandomize=True, database=None, deadline=None)
@given(st.lists(st.sampled_from([n for t, _ in FORMS.values() for n in t.splitlines(True)])))
def test_the_slices_of_any_jumble_join_to_it(lines):
    lead, files = files_in("".join(lines))
    assert lead + "".join(file.text for file in files) == "".join(lines)


def test_globs_read_as_in_gitignore():
    globs = ("auth/", "*.pem", "/top.txt", "!public.pem")
    paths = ["src/auth/a.py", "k/x.pem", "top.txt", "sub/top.txt", "public.pem", "author.py"]
    assert [path for path in paths if matches(path, globs)] == paths[:3]


def test_select_keeps_whole_files_under_either_name():
    renamed = FORMS["rename"][0]
    text = git("a.py") + renamed + git("auth/c.py")
    assert select(text, ("auth/**",)) == renamed + git("auth/c.py")
    assert select(text, ("*.md",)) == ""
