import difflib
import os
import random

from regrade.core.diff_files import read_any_diff
from regrade.core.plain_diff import plain_diff

CODE = ["a = 1", "", "b()", "-- a/x", "++ b/x", "@@ -1 +1 @@", "caf\xe9\r", "... 3 more files"]
ODD_LINES = [
    *("", "...", "[truncated]", "\\ cut", "\\ No newline at end of file", "@@ -1 +1 @@", "@@"),
    *("--- a/k", "+++ b/k", "+++ /dev/null", "--- /dev/null", "+++ b/./k", "--- a/k\t2024"),
    *(
        " diff --git a/k b/k",
        "+a\0\0\0\0b\1\2",
        "+\udc80" * 20,
        "+\x1b[1m",
        "+a\r+b",
        "\r",
        "+a (omitted)",
    ),
    *("+oid sha256:ab", "+Subproject commit ab", "+.git/annex/objects/k", "index 1..2 120000"),
    *("new file mode 120000", "Binary files a/k and b/k differ", " k | 2 +-", " 1 file changed"),
]


def made_up_diff(rng):
    lines = []
    for path in rng.sample(["a.py", "src/b.py", ".env", "a b"], rng.randint(1, 2)):
        old = rng.choices(CODE, [9, 2, 9, 0.2, 0.2, 1, 1, 1], k=rng.randint(0, 20))
        new = [rng.choice(CODE) if rng.random() < 0.1 else line for line in old] + ["end"]
        if rng.random() < 0.5:
            lines += [f"diff --git a/{path} b/{path}", "index 1..2 100644"]
        before = f"a/{path}" if old else "/dev/null"
        lines += difflib.unified_diff(old, new, before, f"b/{path}", lineterm="")
    for _ in range(rng.randint(0, 2)):
        place = rng.randrange(len(lines))
        lines[place : place + rng.randint(0, 1)] = rng.sample(ODD_LINES, rng.randint(0, 1))
    return "\n".join(lines) + rng.choice(["\n", "\n", ""])


def test_the_full_reader_finds_nothing_more_in_a_plain_diff():
    rng, accepted = random.Random(0), 0
    for _ in range(int(os.environ.get("REGRADE_FUZZ", "2000"))):
        diff = made_up_diff(rng)
        if plain := plain_diff(diff):
            accepted += 1
            assert read_any_diff(diff, in_prose=False)[:3] == (plain.paths, True, ()), diff
    assert accepted > 200
