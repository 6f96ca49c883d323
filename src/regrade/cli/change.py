"""`regrade change`."""

from pathlib import Path
from typing import Annotated

import typer

import regrade
from regrade.cli.output import print_json
from regrade.present.text import escape


def change(
    revisions: Annotated[
        str | None, typer.Argument(help="A commit, or a range such as main..HEAD.")
    ] = None,
    diff: Annotated[
        str | None, typer.Option(metavar="FILE", help="A unified diff instead; - reads stdin.")
    ] = None,
    task: Annotated[
        str | None, typer.Option(help="What was asked for. By default, the commit messages.")
    ] = None,
    spec: Annotated[
        Path | None, typer.Option(help="Each of its acceptance criteria becomes a question.")
    ] = None,
    conventions: Annotated[Path | None, typer.Option(help="The code's style rules.")] = None,
    rules_from: Annotated[
        str | None,
        typer.Option(metavar="REV", help="Read the spec and conventions from this git revision."),
    ] = None,
    junit: Annotated[
        list[Path] | None, typer.Option(help="A JUnit report, as a check. Repeatable.")
    ] = None,
    id: Annotated[
        str | None, typer.Option(help="By default, made from the commits or the diff.")
    ] = None,
) -> None:
    """Print a code change as one case, to pipe into `regrade run SUITE -`."""
    case = regrade.change(
        revisions,
        diff=diff,
        task=task,
        spec=spec,
        conventions=conventions,
        rules_from=rules_from,
        junit=junit or (),
        id=id,
    )
    from regrade.core.reasons import first_few

    failures = case.get("check_details", {})
    notes = [f"{name} failed: {first_few(names)}" for name, names in failures.items()]
    if spec and "questions" not in case:
        notes.append(f'{spec}: no criteria found. List them under a heading "Acceptance criteria".')
    for note in notes:
        typer.echo(escape(note), err=True)
    print_json(case)
