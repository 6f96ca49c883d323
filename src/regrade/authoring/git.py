"""A change as git has it, whatever the user's settings or the change's own attributes say."""

import io
import os
import re
import subprocess
from pathlib import Path
from typing import NamedTuple

from regrade.authoring.decoding import diff_as_text, escape_undecoded, may_not_be_plain
from regrade.core.errors import RegradeError
from regrade.core.unreadable import BLOBS

# `diff-tree` ignores the settings for colour, prefixes, external tools, textconv and `relative`.
# These options fix the rest. `--text` is there because .gitattributes can mark any file as binary.
_SETTINGS = ("core.quotePath=false", "diff.suppressBlankEmpty=false", "diff.indentHeuristic=true")
_DIFF = ("diff-tree", "-p", "-M", "-l1000", "--abbrev=12", "--text", "--ignore-submodules=none")
_LOG = ("log", "-z", "--reverse", "--format=%B", "--encoding=UTF-8", "--no-show-signature")
_FETCH = "In a shallow clone, fetch the history first (on GitHub Actions, `fetch-depth: 0`)."


class CodeChange(NamedTuple):
    id: str
    diff: str
    messages: str


def change_in(revisions: str, repo: Path) -> CodeChange:
    """Return what one commit changed, or what a range changed since its ends diverged."""
    # In a subfolder, git would leave out the files above it.
    repo /= _git(repo, "rev-parse", "--show-cdup").strip()
    *left, right = re.split(r"\.{2,3}", revisions, maxsplit=1)
    head = _commit(right or "HEAD", repo)
    if left:
        # Comparing the two ends directly would show the base's later commits as undone.
        other = _commit(left[0] or "HEAD", repo)
        error_message = f"{revisions}: the two ends have no commit in common. {_FETCH}"
        base = _git(repo, "merge-base", other, head, error_message=error_message).strip()
        name, since = f"{base[:12]}..{head[:12]}", [f"^{other}"]
    else:
        # Asked for the parent, git makes the edge of a shallow clone look like a first commit.
        parent = re.match(r"tree \w+\nparent (\w+)", _git(repo, "cat-file", "commit", head))
        if parent:
            base = _commit(parent[1], repo)
        else:
            base = _git(repo, "hash-object", "-t", "tree", "--stdin").strip()
        name, since = head[:12], [f"^{base}"] if parent else []
    messages = _git(repo, *_LOG, head, *since, "--").split("\0")
    diff = _git(repo, *_DIFF, base, head, "--")
    return CodeChange(
        name,
        diff_as_text(diff, _unusual_blobs(diff, repo)),
        escape_undecoded("\n\n".join(message.strip() for message in messages if message.strip())),
    )


def file_at(revision: str, path: Path, repo: Path) -> bytes:
    """Return a file's content in a revision. A link is followed inside that revision."""
    inside = Path(os.path.relpath(repo / path, repo)).as_posix()
    name = f"{_commit(revision, repo)}:./{inside}\n"
    found = _git(repo, "cat-file", "--batch=%(objecttype)", "--follow-symlinks", stdin=name)
    kind, _, content = found.partition("\n")
    if kind != "blob":
        is_a_link = kind.startswith(("symlink ", "dangling ", "loop "))
        fault = "it is a link that leads to no file" if is_a_link else "there is no such file"
        raise RegradeError(f"{path}: {fault} in {revision}. Name a file that is committed there.")
    return content.removesuffix("\n").encode(errors="surrogateescape")


def _unusual_blobs(diff: str, repo: Path) -> dict[str, str]:
    """Return, by hash, each side of a changed file that may not be plain text."""
    names = [name for sides in BLOBS.findall(diff) for name in sides]
    found = _git(repo, "cat-file", "--batch=%(objectsize)", stdin="".join(f"{n}\n" for n in names))
    stream, blobs = io.BytesIO(found.encode(errors="surrogateescape")), {}
    for name in names:
        size = stream.readline().strip()
        if size.isdigit():  # Otherwise there is no such side, or it is a submodule's commit.
            content = stream.read(int(size) + 1)[:-1].decode(errors="surrogateescape")
            if may_not_be_plain(content):
                blobs[name] = content
    return blobs


def _commit(revision: str, repo: Path) -> str:
    error_message = f'"{revision}": git knows no such commit. {_FETCH}'
    if revision.startswith(("-", "^")):
        raise RegradeError(f'"{revision}": not a commit. Give one such as HEAD, or main..HEAD.')
    return _git(
        repo, "rev-parse", "--verify", f"{revision}^{{commit}}", error_message=error_message
    ).strip()


def _git(repo: Path, *arguments: str, stdin: str = "", error_message: str | None = None) -> str:
    settings = [word for setting in _SETTINGS for word in ("-c", setting)]
    environment = {key: value for key, value in os.environ.items() if key != "GIT_DIFF_OPTS"}
    try:
        done = subprocess.run(
            ["git", "--no-replace-objects", "-C", str(repo), *settings, *arguments],
            input=os.fsencode(stdin),
            capture_output=True,
            env=environment,
        )
    except OSError as error:
        raise RegradeError(
            f"git cannot be run ({error.strerror}). Install it, or give --diff FILE."
        ) from None
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip().removeprefix("fatal: ")
        raise RegradeError(error_message or f"git: {said}")
    return done.stdout.decode(errors="surrogateescape")
