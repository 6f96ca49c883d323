"""Writing a suite to start from."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import tomlkit

from regrade.authoring.file_settings import settings_for
from regrade.authoring.guess import Guess
from regrade.cases.case_rows import matching_files
from regrade.cases.unsent import UnsentFields
from regrade.core.errors import RegradeError
from regrade.suite.expressions import ExpressionError, expression, quoted
from regrade.suite.schema import Suite

SHIPPED = ("code-change", "response-quality", "agent-trace")
_NAMES_SHOWN = 20

_OWN_SUITE = """\
name = ""
cases = ""

[judge]
model = ""

[fields]
# Where each case keeps its id and its label. These are never sent.

[state]
# All that the judge sees: a name, and a JMESPath into the case.

[questions.done_well]
# Replace this with small statements about your own evidence, one fact in each.
type = "noul"
instructions = "The request is answered correctly and completely."

[policy]
claim = "A reviewer would accept the case as it is."
pass_at = 0.9
fail_below = 0.5
"""


class InitResult(NamedTuple):
    """What `init` did."""

    files: list[Path]
    """What was written, the suite first."""
    notes: list[str]
    """What was guessed, for a person to check."""


def init(
    cases: str | Path | Sequence[str | Path] | None = None,
    *,
    suite: str | None = None,
    rows: str | None = None,
    local: bool = False,
    out: str | Path | None = None,
) -> InitResult:
    """Write a suite to start from.

    Args:
        cases: A file of cases, a pattern, or several. The suite's `[state]` and `[fields]` are
            guessed from their fields.
        suite: The name of a shipped suite to copy: "code-change", "response-quality" or
            "agent-trace". With neither this nor `cases`, a small example is written.
        rows: Where a document keeps its cases, or a workbook's sheet, if that is not clear.
        local: Use the judge that runs on this machine and needs no key.
        out: Where to write the suite. No file is ever overwritten.

    Returns:
        The files that were written, and the notes.

    Raises:
        RegradeError: The suite's name is unknown, no case can be read, it is not clear where a
            document keeps its cases, or a file already exists.

    Example:
        print(regrade.init("cases.jsonl", out="first.toml").notes)
    """
    if suite not in (None, *SHIPPED):
        raise RegradeError(f'--suite: no suite is named "{suite}". There are {", ".join(SHIPPED)}.')
    path = Path(out or f"{suite or 'suite'}.toml")
    files, notes = {path: ""}, []
    if not isinstance(cases, str | Path | Sequence | None):
        raise RegradeError("A suite names its cases, so save them to a file first.")
    given = [
        os.fspath(each) for each in ([cases] if isinstance(cases, str | Path) else cases or ())
    ]
    own = bool(given) and suite is None
    document: Any = tomlkit.parse(_OWN_SUITE if own else _shipped(f"{suite or 'quickstart'}.toml"))
    judge = tomlkit.parse(_shipped("quickstart.toml" if local else "response-quality.toml"))
    document["judge"].pop("provider", None)
    document["judge"].update(judge.unwrap()["judge"])
    if given:
        notes = _fit_to_cases(document, given, rows, own)
        names = [
            each if Path(each).is_absolute() else os.path.relpath(each, path.parent)
            for each in given
        ]
        names = [Path(name).as_posix() for name in names]
        document["cases"] = names if len(names) > 1 else names[0]
    elif suite is None:
        document["cases"] = "cases.jsonl"
        files[path.with_name("cases.jsonl")] = _shipped("quickstart.jsonl")
    # Comments that point into this repository would point nowhere in the user's.
    text = re.sub(r"(?m)^#(:schema| .* (scripts|docs)/).*\n", "", tomlkit.dumps(document))
    files[path] = text
    _write_new(files)
    return InitResult(list(files), notes)


def _fit_to_cases(document: Any, given: list[str], place: str | None, own: bool) -> list[str]:
    if "-" in given:
        raise RegradeError("A suite names its cases, so save them to a file first.")
    try:
        expression(place or "@")
    except ExpressionError:  # It is a plain name, such as that of a sheet.
        place = quoted(place or "")
    paths = matching_files(given)
    guess = settings_for(paths, place)
    document.setdefault("fields", tomlkit.table()).update(guess.fields)
    notes = _write_state(document["state"], guess) if own else []
    if own:
        document["name"] = Path(paths[0]).name.partition(".")[0]
        if guess.state:
            _list_unsent(document, guess.rows)
    else:
        for name in document["state"].keys() & guess.for_shipped_suites.keys():
            is_optional = name in guess.optional or not isinstance(document["state"][name], str)
            document["state"][name] = _state_entry(guess.for_shipped_suites[name], is_optional)
        if guess.for_shipped_suites and (inner := [n for n in guess.left_out if "." in n]):
            notes.append(f"Not sent, since they may be answer keys: {_listed(inner)}.")
    if guess.state and not guess.has_output:
        notes.append(
            "No output was found: these cases seem to hold only inputs. Run your system on them"
            " and add its outputs, or name the output under [state]."
        )
    return guess.notes + notes


def _list_unsent(document: Any, rows: list[dict[str, Any]]) -> None:
    """Name the evidence that these rows do not send, so that a later case with more is held."""
    finder = UnsentFields(Suite.model_validate(document.unwrap()))
    unsent = tomlkit.item(sorted({place for row in rows for place in finder.places_in(row)}))
    document["fields"]["unsent"] = unsent
    unsent.comment("A case with other evidence that is not sent is ungraded.")


def _write_state(table: Any, guess: Guess) -> list[str]:
    """Fill in [state], with what is left out as comments. Return the notes on both."""
    for name, source in guess.state.items():
        table[name] = _state_entry(source, name in guess.optional)
    in_fields = guess.fields.values()
    left_out = {name: source for name, source in guess.left_out.items() if source not in in_fields}
    if guess.state and not guess.has_output:
        table.add(tomlkit.comment("No output was found, so the judge sees only the input."))
    if left_out:
        table.add(tomlkit.comment("Not sent. Add what the judge needs, but never an answer key:"))
    for name, source in left_out.items():
        table.add(tomlkit.comment(tomlkit.dumps({name: source}).strip()))
    if not guess.state:
        return [
            "No field was recognised as an input, an output or context, so you must choose. Nothing"
            f" is sent until you uncomment some under [state]: {_listed(list(left_out.values()))}."
        ]
    notes = [f"Sent to the judge: {_listed(list(guess.state))}."]
    if left_out:
        notes.append(f"Left out, as comments: {_listed(list(left_out.values()))}.")
    return [*notes, "This is a guess from the fields' names: check [state]."]


def _listed(names: list[str]) -> str:
    more = f", and {len(names) - _NAMES_SHOWN:,} more" if len(names) > _NAMES_SHOWN else ""
    return ", ".join(names[:_NAMES_SHOWN]) + more


def _state_entry(source: str, is_optional: bool) -> Any:
    if not is_optional:
        return source
    table = tomlkit.inline_table()
    table.update({"from": source, "optional": True})
    return table


def _shipped(name: str) -> str:
    package = Path(__file__).parents[1]
    # A wheel carries configs/ inside the package. A checkout has it at the top.
    folder = package / "configs" if (package / "configs").is_dir() else package / "../../configs"
    return (folder / name).read_text(encoding="utf-8")


def _write_new(files: dict[Path, str]) -> None:
    for path in files:
        if os.path.lexists(path):
            raise RegradeError(f"{path}: already exists. Move it, or give --out FOLDER/suite.toml.")
    for path, text in files.items():
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("x", encoding="utf-8") as file:
                file.write(text)
        except OSError as error:
            raise RegradeError(f"{path}: cannot be written ({error.strerror}).") from None
