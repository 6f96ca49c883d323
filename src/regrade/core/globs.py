"""Matching a path against globs, which are written as in .gitignore.

One file can be spelled in many ways. Each function here says which way it leans when in doubt.
"""

import posixpath
import re
import unicodedata
from fnmatch import fnmatchcase
from functools import lru_cache
from itertools import groupby
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

_OUTSIDE_THE_REPOSITORY = re.compile(r"/|~|\.\./|\w+:/")
_SIDE_PREFIX = re.compile(r"[abciow12]/")
_FOLDER_OF_A_COPY = re.compile(r"(?:^|/)(?:old|new|before|after|trunk|branches)/|\borig/|^[ab]/")
_BEFORE_A_HIDDEN_FOLDER = re.compile(r"[/\\](?=\.\w[^/\\]*[/\\])")
_AROUND_A_NAME = re.compile(r"[:#?`<>*]|(?<=\w)@|\((?=\d)|\]\(")
"""What joins a name to a line, a test or a revision, as in `k.pem:12`, or marks it up."""
_NOTE_AFTER_A_NAME = re.compile(r"\s\s|\t| \(")  # A date, or "(working copy)".
_BRACKET = re.compile(r"(?<!\\)[\[\]]")
_WILDCARD = re.compile(r"[*?\[]")
_OTHER_SYNTAX = re.compile(r"(?<!\\)[,;|]|^\^|(?<!\\)\$$|\\[\w.]|^\s|/\.?/|/\.$")
_BETWEEN_PATHS = re.compile("[\\s,;|\0\ufeff]|\xef\xbb\xbf|\x1b\\[[\\d;]*m")
"""A separator, a colour code, or a byte order mark as UTF-8 or Windows-1252 reads it."""


@lru_cache(maxsize=1024)  # `touches` asks for every case.
def is_in_another_syntax(glob: str) -> bool:
    """Return true for the likes of `*.{pem,key}`, `a, b`, `^src/`, `src\\auth` and `src/.`.

    In .gitignore these name only files with that very punctuation, so they would guard nothing.
    """
    return bool(_OTHER_SYNTAX.search(glob))


@lru_cache(maxsize=16_384)
def matches(path: str, globs: tuple[str, ...]) -> bool:
    """Return true if the globs name the path under any of its spellings.

    A glob in lower case matches any letter case. One with capitals, such as `*Test.java`, needs
    them, so that it does not match `Latest.java`.
    """
    spec = _compiled(globs)
    return any(spec.match_file(name) or spec.match_file(name.lower()) for name in _spellings(path))


@lru_cache(maxsize=16_384)
def may_match(path: str, globs: tuple[str, ...], *, is_exact: bool = False) -> bool:
    """Return true if a change at this path could change anything that the globs name.

    Letter case is ignored. A link or a submodule can replace a folder, so the path also matches
    when it has the name of such a folder, or of one above it. A path that is known to be a link
    or a submodule ends with a slash. Any other path that `is_exact` is one ordinary file.
    """
    # A new file from `git diff --no-index` looks like any other. Only `.github/` and the like,
    # which belong at the top of a repository, show that the folders before them may be a prefix.
    names = [path, *(path[slash.end() :] for slash in _BEFORE_A_HIDDEN_FOLDER.finditer(path))]
    return any(_may_match_from_the_top(name, globs, is_exact) for name in names)


def _may_match_from_the_top(path: str, globs: tuple[str, ...], is_exact: bool) -> bool:
    folded = tuple(map(_folded, globs))
    may_be_another = path.endswith("/") or "\\" in path or "../" in path
    if is_exact and not (may_be_another or _FOLDER_OF_A_COPY.search(path)):
        return _compiled(globs).match_file(path) or _compiled(folded).match_file(_folded(path))
    if matches(path, globs):
        return True
    for name in _spellings(_folded(path)):
        if _compiled(folded).match_file(name) or _compiled(folded).match_file(f"{name}/"):
            return True
        if any(_is_above(name, glob, path.endswith("/")) for glob in folded):
            return True
    return False


def is_exempt(path: str, globs: tuple[str, ...]) -> bool:
    """Return true only if the globs certainly name the path. Letter case is ignored."""
    path = _folded(path)
    for name in (path, posixpath.normpath(path.replace("\\", "/"))):
        usable = tuple(glob for glob in map(_folded, globs) if _fits_the_file_name(glob, name))
        if not _compiled(usable).match_file(name):
            return False
    return True


def _fits_the_file_name(glob: str, path: str) -> bool:
    """In .gitignore, `*.png` also names all that is in a folder `x.png`. Here it must not."""
    ending = posixpath.basename(glob)
    if glob.startswith("!") or "*." not in ending:
        return True
    return fnmatchcase(posixpath.basename(path), ending)


def _is_above(path: str, glob: str, is_link: bool) -> bool:
    """Return true if the path is one of the folders on the way to what the glob names."""
    if glob.startswith("!"):
        return False
    folders = glob.strip("/").split("/")[:-1]
    for depth, folder in enumerate(folders, 1):
        # Any ordinary file in `src` fits the start of `src/*/keys`, and replaces no folder.
        if _WILDCARD.search(folder) and (not is_link or folders[:depth] == ["**"]):
            continue
        start = folders[:depth]
        # As a glob, the start also names all that is under it, so the depth must fit too.
        fits = "**" in start or path.count("/") + 1 == depth
        is_named = fnmatchcase(posixpath.basename(path), folder)
        if fits and is_named and _compiled(("/" + "/".join(start),)).match_file(path):
            return True
    return False


def _spellings(path: str) -> set[str]:
    """Return each path from the top of the repository that this one may stand for."""
    plain = _NOTE_AFTER_A_NAME.split(path.strip())[0].strip("\"'")
    # It may be several paths, or follow a status such as "M".
    words = [word.strip("\"'[]") for word in (*path.split(), *_BETWEEN_PATHS.split(path)) if word]
    words += [part for word in words for part in _AROUND_A_NAME.split(word) if part]
    words += [bare for word in words if (bare := word.lstrip("(").rstrip(").!"))]
    names = {name.replace("\\", "/") for name in (path, plain, *words)}
    names |= {posixpath.normpath(name) for name in names}
    for name in list(names):
        if _OUTSIDE_THE_REPOSITORY.match(name):  # Any of its folders may be the top.
            names.update(tails_of(name))
        elif copy := _FOLDER_OF_A_COPY.search(name):
            names.update(tails_of(name[copy.end() - 1 :]))
        if side := _SIDE_PREFIX.match(name):
            names.add(name[side.end() :])
    return names | {path}


def tails_of(path: str) -> list[str]:
    """Return what is left of the path after each of its folders."""
    return [path[slash.end() :] for slash in re.finditer("/(?=.)", path)]


def _folded(text: str) -> str:
    return unicodedata.normalize("NFC", text).lower()


@lru_cache(maxsize=1024)
def _compiled(globs: tuple[str, ...]) -> "GitIgnoreSpec":
    from pathspec import GitIgnoreSpec  # Most suites have no paths.

    # In .gitignore `[id]` is one of two letters, but Next.js and others name folders that way.
    spellings = (each for glob in globs for each in (glob, _BRACKET.sub(r"\\\g<0>", glob)))
    return GitIgnoreSpec.from_lines(each for each, _ in groupby(spellings))
