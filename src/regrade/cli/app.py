"""The `regrade` command."""

import atexit
import gc
import io
import os
import sys
from collections import Counter
from collections.abc import Callable, Iterable
from itertools import chain
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

import regrade
from regrade.cli import calibrate, change, grade, init, label, merge, read, report, review, upgrade
from regrade.cli.output import explained
from regrade.core.errors import RegradeError
from regrade.present.text import escape

_SECTIONS: dict[str, list[Callable[..., None]]] = {
    "Set up": [init.init, change.change],
    "Grade": [grade.plan, grade.run, grade.rescore, merge.merge],
    "Read a run": [read.status, read.show, report.report, read.export, read.verify],
    "Label and calibrate": [review.review, label.label, calibrate.calibrate],
    "Compare runs": [upgrade.replay, upgrade.compare, upgrade.drift],
}
_COMMANDS = {function.__name__: function for function in chain(*_SECTIONS.values())}
_LAST_ONE_COUNTS = {
    *("--rpm", "--tps", "--concurrency", "--timeout", "--max-cost", "--price", "--base-url"),
    *("--ray", "--workers", "--out", "--format", "--log-format", "--port", "--reviewer"),
}
"""A script may override these, since they choose neither what is judged nor how."""


class _CommandThatDropsNothing(TyperCommand):
    """Refuses a flag that is given twice. Otherwise only its last value would count."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for option, times in Counter[Any](given).items():
            flag = option.opts[0]
            if times > 1 and not (option.multiple or option.is_flag or flag in _LAST_ONE_COUNTS):
                raise RegradeError(
                    f"{flag} is given {times} times, and takes one value. Join the values or"
                    " files into one, or run the command once for each."
                )
        return super().parse_args(ctx, args)


class _CommandsInSections(TyperGroup):
    """Lists the commands under headings, each with the whole first paragraph of its docstring."""

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, _COMMANDS))
        for heading, functions in _SECTIONS.items():
            rows = [
                (f.__name__.ljust(width), (f.__doc__ or "").split("\n\n")[0]) for f in functions
            ]
            with formatter.section(heading):
                formatter.write_dl(rows)


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(f"regrade {regrade.__version__}")
        raise typer.Exit


def _regrade(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Grade cases with a judge model and your own policy, and keep an audit log of each run."""


def _app_with(commands: Iterable[str]) -> typer.Typer:
    made = typer.Typer(
        cls=_CommandsInSections,
        callback=_regrade,
        epilog="To begin, run `regrade init`. `regrade COMMAND --help` describes each flag.",
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,  # Rich would double the time that --help takes.
        pretty_exceptions_enable=False,  # Its tracebacks can show local variables, such as the key.
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    for name in commands:
        made.command(cls=_CommandThatDropsNothing)(_COMMANDS[name])
    return made


app = _app_with(_COMMANDS)


def _app_for(first_word: str) -> typer.Typer:
    """Typer parses the flags of all its commands as it starts, so it gets only what is needed."""
    if first_word in _COMMANDS:
        return _app_with([first_word])
    return _app_with([]) if first_word in ("", "-h", "--help", "--version") else app


def main() -> None:
    # A case makes hundreds of short-lived objects and no cycles, so collecting often finds nothing.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)  # This skips the last collection, which is of no use.
    # Otherwise NumPy's and SciPy's idle threads each keep a core busy for a tenth of a second.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
    # One thread of the HTTP client keeps up with the event loop. More only take its core.
    os.environ.setdefault("TOKIO_WORKER_THREADS", "1")
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:  # Closed, so the next file opened would take its place.
            setattr(sys, name, Path(os.devnull).open(mode))  # noqa: SIM115
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        _app_for("".join(sys.argv[1:2]))(prog_name="regrade")
    except Exception as error:  # Python's own exit status, 1, would say that a case failed.
        message, status = explained(error)
        for line in message.split("\n"):
            typer.echo(escape(line), err=True)
        sys.exit(status)
