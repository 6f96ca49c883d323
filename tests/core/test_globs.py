import pytest

from regrade.core.changed_files import PICTURES_AND_FONTS
from regrade.core.globs import is_exempt, matches, may_match

SENSITIVE = ("*.pem", "!public.pem", "secrets/", ".github/workflows/", "apps/*/keys/", "CODEOWNERS")


@pytest.mark.parametrize(
    "path",
    [
        *("Server.PEM", "codeowners", "x\\secrets\\a", "a\\.github\\workflows\\ci.yml"),
        *("/home/ci/repo/.github/workflows/ci.yml", "C:\\repo\\.github\\workflows\\ci.yml"),
        *("docs/../.github/workflows/ci.yml", "../repo/.github//workflows/ci.yml"),
        *("secrets", "lib/secrets", ".github", ".github/workflows", "apps/web/", "key.pem/"),
        *("key.pem    (working copy)", "repo/.github/workflows/a", "b/repo/apps/web/keys/a"),
        *("k.pem:12", "k.pem:12:3: found", "k.pem#L3-L9", "k.pem(12,3)", "k.pem::case", "`k.pem`"),
        *("HEAD:apps/web/keys/a", "k.pem?raw=1", "k.pem@1a2b3c", "[key](x/k.pem)", "Edited k.pem."),
        *("tmp/new/.github/workflows/a", "old/x/.github/workflows/a", "trunk/.github/workflows/a"),
    ],
)
def test_a_sensitive_path_is_found_under_any_spelling(path):
    assert may_match(path, SENSITIVE)


@pytest.mark.parametrize(
    "path",
    [
        *("public.pem", "secrets.py", "src\\a.py", "/home/ci/repo/a.py", "vendor/lib/"),
        *(
            "apps/Makefile",
            ".github/README.md",
            "docs/apps/web/keys/a",
            "k.pem.txt:3",
            "apps/web/docs/",
        ),
    ],
)
def test_other_paths_are_not_sensitive(path):
    assert not may_match(path, SENSITIVE)


def test_only_a_glob_with_capitals_depends_on_letter_case():
    assert matches("db\\DROP.SQL", ("db/*.sql",))
    assert not matches("Latest.java", ("*Test.java",))


def test_an_exemption_must_be_certain():
    globs = (*PICTURES_AND_FONTS, "assets/")
    exempt = ["Logo.PNG", "a\\b.woff2", "assets/x.bin"]
    others = ["x.png/run.exe", "a.png.exe", "assets/../run.exe", "assets"]
    assert [path for path in exempt + others if is_exempt(path, globs)] == exempt


@pytest.mark.parametrize("is_exact", [False, True])
def test_square_brackets_also_name_a_folder_that_has_them(is_exact):
    globs = ("app/auth/[...nextauth]/", "key[12].pem")
    for path in ("app/auth/[...nextauth]/route.ts", "key1.pem"):
        assert may_match(path, globs, is_exact=is_exact)
    assert not may_match("app/auth/[id]/route.ts", globs, is_exact=is_exact)


def test_a_path_above_the_top_may_be_anywhere_even_if_git_wrote_it():
    assert may_match("../repo/src/auth/a.py", ("/src/auth/",), is_exact=True)
