"""A fast batch grader: cases in, verdicts and a hashed audit log out."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from regrade.core.version import VERSION

__version__ = VERSION

# Each name loads on first use, so that a command pays only for the libraries that it needs.
_HOMES = {
    "Comparison": "analysis.comparison",
    "Drift": "analysis.drift",
    "RegradeError": "core.errors",
    "Result": "core.result",
    "Run": "engine.runs",
    "Summary": "engine.summary",
    "Verdict": "core.result",
    "change": "cases.change",
    "init": "cases.starter",
    "compare": "analysis.compare",
    "drift": "analysis.drift",
    "export": "present.exports",
    "calibrate": "analysis.calibration",
    "fit": "analysis.fitting",
    "guard": "analysis.guard",
    "label": "engine.labels",
    "undo_label": "engine.labels",
    "open_run": "engine.runs",
    "forecast": "engine.planning",
    "match": "analysis.matching",
    "merge": "engine.merging",
    "replay": "analysis.replay",
    "replay_async": "analysis.replay",
    "report": "present.report.writing",
    "review": "present.review.server",
    "rescore": "engine.rescoring",
    "run": "engine.running",
    "run_async": "engine.running",
    "verify": "audit.verify",
}
__all__ = [*_HOMES]

if TYPE_CHECKING:
    from regrade.analysis.calibration import calibrate as calibrate
    from regrade.analysis.compare import compare as compare
    from regrade.analysis.comparison import Comparison as Comparison
    from regrade.analysis.drift import Drift as Drift
    from regrade.analysis.drift import drift as drift
    from regrade.analysis.fitting import fit as fit
    from regrade.analysis.guard import guard as guard
    from regrade.analysis.matching import match as match
    from regrade.analysis.replay import replay as replay
    from regrade.analysis.replay import replay_async as replay_async
    from regrade.audit.verify import verify as verify
    from regrade.cases.change import change as change
    from regrade.cases.starter import init as init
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
    from regrade.present.report.writing import report as report
    from regrade.present.review.server import review as review
else:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'regrade' has no attribute {name!r}")
        return getattr(import_module(f"regrade.{_HOMES[name]}"), name)
