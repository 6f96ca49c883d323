"""A run's totals after labels, and its exit status."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any

import msgspec

from regrade.core.cause import BAD_INPUT, Cause
from regrade.core.reasons import describe, heading
from regrade.core.result import Result
from regrade.core.verdict import SEVERITY, Verdict
from regrade.store.reader import AuditLog
from regrade.store.records import Seal
from regrade.store.samples import SampleSummary, passes_needed, sample_summary
from regrade.store.trial_summary import TrialSummary, trial_notes
from regrade.suite.policy import Policy

_SHOWN = 10
_PASS, _FAIL, _UNGRADED = (SEVERITY[v] for v in (Verdict.PASS, Verdict.FAIL, Verdict.UNGRADED))
_OPTIONAL_FIELDS = (
    *("calibrated_for", "sample", "trials", "pass_at_k", "pass_all_k"),
    *("pass_at_k_interval", "pass_all_k_interval"),
)
NO_SEAL = Seal(finished=False, stopped="The run is still going, or was killed.")


@dataclass(frozen=True)
class WorstCase:
    """A case that did not pass, at its worst repeat and after labels."""

    case: str
    verdict: Verdict
    composite: float | None
    reasons: list[str]
    source: str = ""
    """The case's file and line."""


@dataclass(frozen=True)
class ErrorGroup:
    """The cases that could not be read, or lack an answer, for one cause."""

    cause: str
    cases: int
    example: str
    bad_input: bool
    """True if the rows could not be read. They must be corrected before they can be graded."""


@dataclass(frozen=True)
class Summary:
    """A run's totals. Each case counts once, at its worst repeat and after labels."""

    run: str
    """The run's folder."""
    suite: str
    """The suite's name."""
    exit_status: int
    """0: passed. 1: failed. 3: a case needs review. 4: incomplete."""
    cases: int
    verdicts: dict[str, int]
    """The number of cases with each verdict."""
    unanswered: int
    """The ungraded cases, and those that need review and also lack an answer."""
    settled_by_labels: int
    disputed: int
    """The cases on which reviewers disagree."""
    disputes: dict[str, list[str]]
    """The first few of them by id, with what each reviewer says."""
    reviewers: dict[str, int]
    """The number of cases that each reviewer has labelled, the highest first."""
    repeats: int
    unstable: int
    """The cases whose repeats got different verdicts."""
    unstable_cases: list[str]
    """The first few of them."""
    requests: int
    """The requests that were answered. This and the costs cover the whole run, resumes included."""
    failed_attempts: int
    reused_replies: int
    input_tokens: int
    """All tokens that may have been billed."""
    unconfirmed_tokens: int
    """The share of `input_tokens` that is an estimate for requests with no usable reply."""
    cost_usd: float | None
    """None if the price is unknown."""
    provider: str
    """A value of `judge.provider`, or "function"."""
    models: list[str]
    """The one model that answered, or none."""
    finished: bool
    stopped: str | None
    """Why the run did not finish."""
    advisory: bool
    shard: str | None
    """Set, as "I/N", if this is only one part of a run."""
    min_pass_rate: float | None
    worst: list[WorstCase]
    errors: list[ErrorGroup]
    notes: list[str]
    pace: str
    """What limited the run's speed."""
    head: str | None
    """The log's head hash. Keep it elsewhere, for `verify`."""
    calibrated_for: str | None = None
    """Set if this is a replay, and its verdicts come from thresholds for this other model."""
    sample: SampleSummary | None = None
    """Set if grading stopped after a random sample. The counts above are then of that part."""
    trials: TrialSummary | None = None
    """This and the rest are set if the suite has `[fields] trial`."""
    pass_at_k: dict[int, float] | None = None
    """For k = 1, 2, ..., the chance that at least one of k trials of a task passes."""
    pass_all_k: dict[int, float] | None = None
    """The chance that all k pass, which is written pass^k."""
    pass_at_k_interval: dict[int, tuple[float, float]] | None = None
    """The 95% interval of each rate."""
    pass_all_k_interval: dict[int, tuple[float, float]] | None = None

    def to_dict(self) -> dict[str, Any]:
        """The object that `--json` prints."""
        fields = asdict(self)
        for name in _OPTIONAL_FIELDS:
            if (value := fields.pop(name)) is not None:
                fields[name] = msgspec.json.decode(msgspec.json.encode(value))  # Keys become text.
        return fields

    def __getitem__(self, key: str) -> Any:
        return self.to_dict()[key]


def summarise(log: AuditLog) -> Summary:
    totals, start, policy = log.totals.with_in_flight_billed(), log.start, log.suite.policy
    seal, query = totals.seal or NO_SEAL, log.index.query
    cases, (disputes, reviewers) = log.index.count_cases(), _tabulate_cases(log)

    def count(condition: str) -> int:
        return int(query(f"SELECT count(*) FROM cases WHERE {condition}").fetchone()[0])

    def first(condition: str, order: str) -> list[str]:
        rows = query(f"SELECT id FROM cases WHERE {condition} ORDER BY {order} LIMIT {_SHOWN}")
        return [case for (case,) in rows]

    counts = dict(query("SELECT settled, count(*) FROM cases WHERE settled > 0 GROUP BY settled"))
    counts[_PASS] = cases - sum(counts.values())
    verdicts = {verdict.value: counts.get(rank, 0) for verdict, rank in SEVERITY.items()}
    unanswered = count(f"error IS NOT NULL AND settled NOT IN ({_PASS}, {_FAIL})")
    worst = first(
        f"settled NOT IN ({_PASS}, {_UNGRADED})", "settled DESC, ifnull(composite, 0), position"
    )
    sample = sample_summary(log)
    notes, about_trials = list(totals.notes), dict[str, Any]()
    if log.suite.fields.trial and cases:
        from regrade.store.trials import trial_fields  # NumPy and SciPy are slow to load.

        not_passed = query(f"SELECT id FROM cases WHERE settled != {_PASS}")
        about_trials = trial_fields(log, {case for (case,) in not_passed})
        notes += trial_notes(about_trials["trials"], is_sample=sample is not None)
    status = _exit_status(verdicts, unanswered, policy, seal, sample, advisory=start.advisory)
    if status != 4 and (uncounted := uncounted_row(log)):
        status = 4
        notes.append(f"{uncounted} may stand for many cases, so the run is incomplete.")
    # A replay applies the thresholds to any model in order to compare, which is no reason to pass.
    is_uncalibrated = start.replayed and policy.calibrated_for not in (None, totals.model)
    return Summary(
        run=str(log.path.parent),
        suite=log.suite.name,
        exit_status=3 if is_uncalibrated and status == 0 and not start.advisory else status,
        calibrated_for=policy.calibrated_for if is_uncalibrated else None,
        cases=cases,
        verdicts=verdicts,
        unanswered=unanswered,
        settled_by_labels=count("settled != worst"),
        disputed=len(disputes),
        disputes={case: log.results_of(case)[0].review.who_said_what for case in disputes[:_SHOWN]},
        reviewers=dict(reviewers.most_common()),
        repeats=start.repeats,
        unstable=count("worst != best"),
        unstable_cases=first("worst != best", "id"),
        requests=totals.requests,
        failed_attempts=totals.failed_attempts,
        reused_replies=totals.reused_replies,
        input_tokens=totals.input_tokens,
        unconfirmed_tokens=totals.unconfirmed_tokens,
        cost_usd=totals.known_cost_usd,
        provider=log.provider,
        models=[totals.model] if totals.model else [],
        finished=seal.finished,
        stopped=seal.stopped,
        advisory=start.advisory,
        shard=start.shard,
        min_pass_rate=policy.min_pass_rate,
        worst=[worst_case(worst_of(log.results_of(case))) for case in worst],
        errors=_errors(log),
        notes=notes,
        pace=seal.pace,
        head=log.index.end.head,
        sample=sample,
        **about_trials,
    )


def worst_of(repeats: Iterable[Result]) -> Result:
    return max(repeats, key=lambda result: (SEVERITY[result.settled], -(result.composite or 0)))


def worst_case(result: Result) -> WorstCase:
    return WorstCase(
        result.case, result.settled, result.composite, result.explanation, result.source
    )


def _tabulate_cases(log: AuditLog) -> tuple[list[str], Counter[str]]:
    """Make the table `cases`, of those that did not pass or have labels.

    Returns the disputed cases, and the number of cases that each reviewer labelled.
    """
    query, disputes, reviewers = log.index.query, [], Counter[str]()
    query("DROP TABLE IF EXISTS temp.cases")
    query(
        "CREATE TEMP TABLE cases (id TEXT PRIMARY KEY, position, settled, worst, best, composite,"
        " error) WITHOUT ROWID"
    )
    query(
        "INSERT INTO cases SELECT id, position, max(severity), max(severity), min(severity),"
        " min(composite), max(error) FROM results GROUP BY id"
        " HAVING max(severity) > 0 OR id IN (SELECT id FROM labels)"
    )
    for case in log.index.labelled_cases():
        result = worst_of(log.results_of(case))
        query("UPDATE cases SET settled = ? WHERE id = ?", SEVERITY[result.settled], case)
        if result.review.disputed:
            disputes.append(case)
        reviewers.update([each.name for each in result.review.reviewers])
    return disputes, reviewers


def _exit_status(
    verdicts: dict[str, int],
    unanswered: int,
    policy: Policy,
    seal: Seal,
    sample: SampleSummary | None,
    *,
    advisory: bool,
) -> int:
    cases, passed = sum(verdicts.values()), verdicts[Verdict.PASS]

    def too_many(ungraded: int) -> bool:
        return ungraded > policy.max_ungraded or 0 < ungraded == cases

    conclusion = sample.conclusion if sample else None
    if not (seal.finished or conclusion) or too_many(verdicts[Verdict.UNGRADED]):
        return 4
    if policy.min_pass_rate is not None and not advisory:
        if conclusion is None:
            conclusion = "pass" if passed >= passes_needed(policy.min_pass_rate, cases) else "fail"
        if conclusion == "fail":
            return 1
    elif passed < cases and not advisory:
        return 1 if verdicts[Verdict.FAIL] else 3
    # Nobody has to look at the cases that need review, so a lost answer must not hide among them.
    return 4 if too_many(unanswered) else 0


def uncounted_row(log: AuditLog) -> str | None:
    """A pass rate and `max_ungraded` count cases, so neither can allow for a row like this."""
    errors = log.index.query("SELECT id, error FROM results WHERE error IS NOT NULL").fetchall()
    rows = (case for case, error in errors if msgspec.json.decode(error, type=Cause).uncounted)
    return next((c for c in rows if worst_of(log.results_of(c)).settled is not Verdict.PASS), None)


def _errors(log: AuditLog) -> list[ErrorGroup]:
    counts: Counter[str] = Counter()
    examples: dict[str, tuple[str, Cause]] = {}
    for error, cases, example in log.index.query(
        "SELECT error, count(*), min(id) FROM cases WHERE error IS NOT NULL"
        f" AND (settled = worst OR settled NOT IN ({_PASS}, {_FAIL})) GROUP BY error ORDER BY 3"
    ):
        cause = msgspec.json.decode(error, type=Cause)
        counts[heading(cause)] += cases
        examples.setdefault(heading(cause), (example, cause))
    return [
        ErrorGroup(kind, cases, _example(log, *examples[kind]), examples[kind][1].code in BAD_INPUT)
        for kind, cases in counts.most_common(_SHOWN)
    ]


def _example(log: AuditLog, case: str, cause: Cause) -> str:
    source = log.results_of(case)[0].source
    where = source if case == source else f"{case} ({source})"
    return where if describe(cause) == heading(cause) else f"{where}: {describe(cause)}"
