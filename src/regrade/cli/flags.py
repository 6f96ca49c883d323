"""The arguments and flags that several commands share."""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, BadParameter, Option

SuiteFile = Annotated[Path, Argument(metavar="SUITE", help="The suite's TOML file.")]
CaseFiles = Annotated[
    list[str] | None,
    Argument(metavar="CASES", help="Files of cases, or - for standard input."),
]
RunFolder = Annotated[Path, Argument(metavar="RUN", help="A run's folder.")]
RunFolders = Annotated[list[Path], Argument(metavar="RUN", help="Runs' folders.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object.")]
Advisory = Annotated[bool, Option("--advisory", help="Exit 0 unless a case is ungraded.")]
LogFormat = Annotated[
    Literal["text", "json"], Option(help="The form of progress on standard error.")
]


def _rate(text: str) -> float | str:
    try:
        return "auto" if text.lower() == "auto" else float(text)
    except ValueError:
        raise BadParameter(f"{text} is neither a number nor auto.") from None


_RUN_FLAGS: dict[str, tuple[Any, Any]] = {
    "model": (str, Option(metavar="M", help="Ask this model, not the suite's.")),
    "base_url": (str, Option(metavar="URL", help="Another server with the same endpoint.")),
    "rpm": (str, Option(metavar="N|auto", parser=_rate, help="Requests a minute. [1200]")),
    "tps": (str, Option(metavar="N|auto", parser=_rate, help="Tokens a second. [250000]")),
    "concurrency": (int, Option(metavar="N", help="The most requests in flight.")),
    "timeout_s": (float, Option("--timeout", metavar="SECONDS", help="Each attempt's deadline.")),
    "repeats": (int, Option(metavar="N", help="Grade each case N times.")),
    "reuse": (list[Path], Option(metavar="RUN", help="Take answers that still hold. Repeatable.")),
    "max_cost_usd": (float, Option("--max-cost", metavar="USD", help="Stop before this cost.")),
    "price_usd_per_mtok": (
        float,
        Option("--price", metavar="USD", help="Of a million input tokens. [0.042]"),
    ),
    "advisory": (bool, Option("--advisory", help="Exit 0 unless a case is ungraded.")),
    "keep_states": (
        bool,
        Option("--keep-states/--no-keep-states", help="Copy the cases into the run's folder."),
    ),
    "shard": (str, Option(metavar="I/N", help="Take part I of N, with 1/N of each limit.")),
}


def with_run_flags(*, without: tuple[str, ...] = ()) -> Callable[[Any], Any]:
    """Give a command the flags of `run`. It receives those that were set as `**options`."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        own = [*inspect.signature(command).parameters.values()][:-1]
        flags = [
            inspect.Parameter(
                name,
                inspect.Parameter.KEYWORD_ONLY,
                default=None,
                annotation=Annotated[kind | None, option],
            )
            for name, (kind, option) in _RUN_FLAGS.items()
            if name not in without
        ]

        @wraps(command)
        def with_flags(**given: Any) -> None:
            command(**{key: value for key, value in given.items() if value is not None})

        with_flags.__signature__ = inspect.Signature([*own, *flags])  # type: ignore[attr-defined]
        with_flags.__annotations__ = {p.name: p.annotation for p in [*own, *flags]}
        return with_flags

    return decorate
