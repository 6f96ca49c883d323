"""A fast batch grader: cases in, verdicts and a hashed audit log out."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

# Each name loads on first use, so that a command pays only for the libraries that it needs.
_HOMES = {
    "RegradeError": "core.errors",
    "Result": "core.result",
    "Run": "engine.runs",
    "Summary": "engine.summary",
    "Verdict": "core.result",
    "export": "present.exports",
    "label": "engine.labels",
    "undo_label": "engine.labels",
    "open_run": "engine.runs",
    "forecast": "engine.planning",
    "merge": "engine.merging",
    "rescore": "engine.rescoring",
    "run": "engine.running",
    "run_async": "engine.running",
    "verify": "audit.verify",
}
__all__ = [*_HOMES]

if TYPE_CHECKING:
    from regrade.audit.verify import verify as verify
    from regrade.core.errors import RegradeError as RegradeError
    from regrade.core.result import Result as Result
    from regrade.core.result import Verdict as Verdict
    from regrade.engine.labels import label as label
    from regrade.engine.labels import undo_label as undo_label
    from regrade.engine.merging import merge as merge
    from regrade.engine.planning import forecast as forecast
    from regrade.engine.rescoring import rescore as rescore
    from regrade.engine.running import run as run
    from regrade.engine.running import run_async as run_async
    from regrade.engine.runs import Run as Run
    from regrade.engine.runs import open_run as open_run
    from regrade.engine.summary import Summary as Summary
    from regrade.present.exports import export as export
else:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'regrade' has no attribute {name!r}")
        return getattr(import_module(f"regrade.{_HOMES[name]}"), name)
