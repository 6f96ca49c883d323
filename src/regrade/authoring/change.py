"""One case from a code change: its diff, its task, its spec and its test results."""

import codecs
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from regrade.authoring.decoding import diff_as_text
from regrade.authoring.git import CodeChange, change_in, file_at
from regrade.authoring.junit import checks_from
from regrade.core.canonical import sha256
from regrade.core.diff import files_in
from regrade.core.diff_files import read_diff
from regrade.core.errors import RegradeError
from regrade.core.unreadable import is_a_pointer, is_readable


def change(
    revisions: str | None = None,
    *,
    diff: str | Path | None = None,
    task: str | None = None,
    spec: str | Path | None = None,
    conventions: str | Path | None = None,
    rules_from: str | None = None,
    junit: str | Path | Iterable[str | Path] = (),
    id: str | None = None,
    repo: str | Path = ".",
) -> dict[str, Any]:
    """Return one case for a code change, ready for `run`.

    Args:
        revisions: A commit, or a range such as "main..HEAD".
        diff: A file that holds the diff, in place of `revisions`. "-" is standard input.
        task: What was asked for, as text. By default it is the commit messages.
        spec: A file. Each of its acceptance criteria becomes a question.
        conventions: A file with the rules that the code must follow.
        rules_from: A git revision to read the spec and the conventions from, so that a change
            cannot weaken its own check.
        junit: JUnit XML reports. Each becomes a check.
        id: The case's id. By default it is made from the commits or from the diff.
        repo: The repository's folder. Every file above is relative to it.

    Returns:
        The case, as a dict.

    Raises:
        RegradeError: The change is empty or is not named, git fails, a file cannot be read,
            `junit` is an empty list, or the spec has a title for criteria and none under it.

    Example:
        case = regrade.change("main..HEAD", spec="spec.md", junit="tests.xml")
        print(regrade.run("code-change.toml", [case]).summary.exit_status)
    """
    folder = Path(repo)
    if revisions and diff is None:
        found = change_in(revisions, folder)
    elif diff is not None and not revisions:
        found = _change_from_file(diff, folder)
    else:
        raise RegradeError("Name the change once: a commit, a range (main..HEAD) or --diff FILE.")
    if not found.diff:
        raise RegradeError(f"{revisions}: no file changes. A range is written BASE..HEAD.")

    state = {"diff": found.diff, "task": task or found.messages}
    for field, path in {"spec": spec, "conventions": conventions}.items():
        if path is not None:
            state[field] = _document(Path(path), rules_from, folder)
    reports = [junit] if isinstance(junit, str | Path) else list(junit)
    if not reports and junit != ():
        raise RegradeError("junit names no report. Did the tests write one? If not, leave it out.")
    tests = checks_from({Path(report).as_posix(): folder / report for report in reports})
    case = {
        "id": id or found.id,
        "state": {field: text for field, text in state.items() if text},
        "questions": {} if spec is None else _questions(state["spec"], spec),
        "checks": tests.checks,
        "check_details": tests.details,
    }
    return {key: value for key, value in case.items() if value}


def _questions(spec: str, path: str | Path) -> dict[str, Any]:
    from regrade.authoring import criteria  # The Markdown parser is slow to load.

    questions = criteria.questions_from(spec)
    if not questions and criteria.has_a_title_for_criteria(spec):
        raise RegradeError(
            f"{path}: speaks of acceptance criteria, but none can be found."
            ' List them under the heading "## Acceptance criteria".'
        )
    return questions


def _change_from_file(path: str | Path, folder: Path) -> CodeChange:
    piped = str(path) == "-"
    data = _read(0 if piped else folder / path)
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):  # As PowerShell's `>` writes.
        text = diff_as_text(data.decode("utf-16", errors="replace"))
    else:
        text = diff_as_text(data.decode("utf-8-sig", errors="surrogateescape"))
    text = _with_hashes(text, folder)
    if not read_diff(text).paths:
        raise RegradeError(
            f"{'stdin' if piped else path}: holds no diff that names its files. "
            "Write one with `git diff --no-color --output=FILE` or `diff -u`."
        )
    return CodeChange(f"diff-{sha256(data)[:12]}", text, "")


def _with_hashes(diff: str, folder: Path) -> str:
    """Add a hash of each file that `diff -r` only names, to tie a release to its content."""
    lead, files = files_in(diff)
    unread, texts = read_diff(diff).unread, [lead]
    for file in files:
        notice, _, rest = file.text.partition("\n")
        texts.append(file.text)
        if notice.startswith(("Binary files ", "Only in ")) and file.paths[-1] in unread:
            path = folder / file.paths[-1]
            with suppress(OSError, ValueError):  # With no hash, its release is not reused.
                if path.is_file() and path.resolve().is_relative_to(folder.resolve()):
                    texts[-1] = f"{notice}\nindex 0..{sha256(path.read_bytes())[:16]}\n{rest}"
    return "".join(texts)


def _document(path: Path, revision: str | None, folder: Path) -> str:
    data = _read(folder / path) if revision is None else file_at(revision, path, folder)
    try:
        text = data.decode("utf-8-sig").replace("\r\n", "\n")
    except UnicodeDecodeError:
        raise RegradeError(f"{path}: not UTF-8 text. Save it as plain text in UTF-8.") from None
    if not is_readable(text) or is_a_pointer(text):
        raise RegradeError(
            f"{path}: holds binary data or a Git LFS pointer, not the document."
            " Commit it as plain text in UTF-8."
        )
    if not text.strip():
        raise RegradeError(f"{path}: the file is empty. Fill it in, or leave its option out.")
    return text


def _read(source: Path | int) -> bytes:
    try:
        with open(source, "rb", closefd=source != 0) as file:
            return file.read()
    except OSError as error:
        name = source or "stdin"
        raise RegradeError(f"{name}: cannot be read ({error.strerror}). Check the path.") from None
