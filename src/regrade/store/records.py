"""The records of an audit log, one struct for each kind. docs/audit-log.md describes the fields."""

from typing import Any, Literal

from msgspec import Raw, Struct, field

from regrade.core.case import Facts
from regrade.core.cause import Cause
from regrade.core.label import Label, Sampling
from regrade.core.request import Remedy
from regrade.core.result import Margins
from regrade.core.verdict import Verdict

FORMAT = 2
"""The format that this version writes. store/format_1.py reads the one before it."""


class Record(Struct, tag_field="kind", kw_only=True, gc=False, omit_defaults=True):
    prev: str | None = None
    """The hash of the line before. The chain sets it."""


class RunRecord(Record, tag="run", kw_only=True, omit_defaults=False):
    format: int
    id: str
    time: str


class UpgradeRecord(Record, tag="upgrade", kw_only=True):
    """The records after this one are in a later format, which an earlier version must refuse."""

    format: int
    time: str


class DefinitionRecord(Record, tag="definition", kw_only=True):
    sha256: str
    value: Any


class RunLink(Struct, frozen=True, omit_defaults=True, kw_only=True):
    """Another run that this one was made from."""

    shard: str | None = None
    run: str
    """Its id."""
    folder: str | None = None
    head: str | None = None


class Start(Record, tag="start", kw_only=True):
    """The settings with which grading began, or was resumed."""

    time: str = ""
    regrade: str = ""
    """The version of regrade."""
    suite: str = ""
    """The suite's hash."""
    model: str
    """The model as it was asked for."""
    provider: str | None = None
    """None in a run of version 0.1.0, where it is the suite's."""
    prompt: str | None = None
    """A name for how the provider put the questions, if it has more than one way."""
    layers: dict[str, str] = {}
    repeats: int
    advisory: bool
    files: list[str]
    keep_states: bool
    price_usd_per_mtok: float | None
    """None if the price is unknown."""
    suite_file: str | None = None
    base_url: str | None = None
    rpm: float | None = None
    tps: float | None = None
    concurrency: int | None = None
    timeout_s: float | None = None
    max_cost_usd: float | None = None
    shard: str | None = None
    reuse: list[RunLink] = []
    rescored: RunLink | None = None
    replayed: RunLink | None = None
    merged: list[RunLink] = []
    sample_seed: int | None = None
    """The seed of the random order in which the cases are taken, if a sample was asked for."""
    not_in_ids: tuple[str, ...] | None = None
    """The fields that generated ids leave out. None in a run of version 0.1.0."""
    dropped_bytes: int = 0
    lacks_history: bool = False
    """True if it was rescored from a run whose earlier starts a resume would have to know."""


class AttemptRecord(Record, tag="attempt", kw_only=True):
    time: str
    state_sha256: str
    repeat: int
    remedy: Remedy
    cause: str
    status: int | None
    retry_after_s: float | None = None
    request_id: str | None = None
    input_tokens: int | None = None
    """Set if the request was answered and paid for, and the answer was not used."""
    unconfirmed_tokens: int = 0
    """An estimate of what the judge may have billed, though no usable reply arrived."""
    origin: str | None = None
    """The id of the run that it was copied from."""


class InFlightRecord(Record, tag="in_flight", kw_only=True):
    """The most tokens that can be in flight from here on. After a kill, they count as billed."""

    tokens: int
    worst_ratio: float = 0
    """Set when a bill was further over its estimate than any before: the bill divided by that."""


class InputRecord(Record, tag="input", kw_only=True):
    """How many cases the input has. An unfinished run cannot be resumed on fewer."""

    cases: int


class ReplyRecord(Record, tag="reply", kw_only=True):
    model: str
    state_sha256: str
    repeat: int
    questions: str
    answers: Raw
    """Left as JSON, since indexing and copying a reply do not need its answers."""
    input_tokens: int
    latency_ms: int | float
    time: str | None = None
    request_id: str | None = None
    tokens_estimated: bool = False
    faults: dict[str, str] = {}
    origin: str | None = None
    """`RUN_ID:OFFSET` of its first record, if it is a copy that cost this run nothing."""
    in_shard: str | None = None
    """The same, if a shard of this merged run paid for it."""

    def first_recorded(self, run_id: str, offset: int) -> str:
        """What every copy of the reply is known by, given where this record is."""
        return self.origin or self.in_shard or f"{run_id}:{offset}"


class PartRecord(Struct, gc=False, omit_defaults=True):
    reply: int
    """The offset of the reply's record."""
    name: str = ""
    ids: dict[str, str] | None = None


class Format1Reason(Struct, gc=False):
    says: str
    question: str | None


class Format1Gap(Struct, gc=False):
    absence: Literal["lost", "no_evidence", "not_applicable"]
    cause: str


class ResultRecord(Record, tag="result", kw_only=True):
    case: str
    repeat: int
    verdict: Verdict
    composite: float | None
    causes: list[Cause] = []
    values: dict[str, float]
    margins: Margins | None = None
    """None only in format 1, which has the last three fields in place of causes."""
    position: int
    source: str
    state_sha256: str | None
    fingerprint: str | None
    questions: str
    parts: list[PartRecord]
    unanswered: dict[str, Cause] = {}
    missing: list[str] = []
    facts: Facts = field(default_factory=Facts)
    reasons: list[Format1Reason] | None = None
    gaps: dict[str, Format1Gap] | None = None
    problem: str | None = None


class OpaqueResultRecord(ResultRecord, tag="result", kw_only=True):
    """A result that is only being copied. Its largest fields are left as JSON, to save time."""

    values: Raw  # type: ignore[assignment]
    margins: Raw  # type: ignore[assignment]
    facts: Raw  # type: ignore[assignment]


class RemovedRecord(Record, tag="removed", kw_only=True):
    case: str


class NoteRecord(Record, tag="note", kw_only=True):
    time: str
    text: str


class LabelRecord(Record, tag="label", kw_only=True):
    """A LabelEvent, with the case and the content that it is about."""

    time: str | None
    case: str
    state_sha256: str | None
    order: int | None = None
    """None only in format 1."""
    unread_time: str | None = None
    reviewer: str | None = None
    label: Label | None = None
    rating: float | None = None
    blind: bool = False
    override: bool = False
    reason: str | None = None
    sample: Sampling | None = None
    population: str | None = None
    labels: dict[str, Any] = {}
    outcome: Label | None = None
    covers: tuple[str, ...] = ()
    own_questions: tuple[str, ...] = ()
    settles: tuple[str, ...] = ()
    undoes: str | None = None
    replaces_all: bool = False
    origin: str | None = None


class WholeInput(Struct, frozen=True):
    """All the cases that a shard read, by which a merge knows the shards of one run."""

    cases: int
    sha256: str


class SampleRecord(Struct, frozen=True, omit_defaults=True):
    """Grading stopped after this many cases of the input, the first in a random order."""

    cases: int
    of: int
    decides_pass_rate: bool = False
    """True if it was taken to decide `min_pass_rate`, so that it may give exit status 0 or 1."""


class Seal(Record, tag="seal", kw_only=True):
    """How grading ended. Every command that appends to a log ends with one."""

    time: str = ""
    finished: bool
    stopped: str | None
    """Why it did not finish."""
    pace: str = ""
    input: WholeInput | None = None
    sample: SampleRecord | None = None
    sha256: str | None = None


AnyRecord = (
    RunRecord
    | UpgradeRecord
    | DefinitionRecord
    | Start
    | AttemptRecord
    | InFlightRecord
    | InputRecord
    | ReplyRecord
    | ResultRecord
    | RemovedRecord
    | NoteRecord
    | LabelRecord
    | Seal
)
