"""The totals over a log's records."""

from msgspec import Struct
from msgspec.structs import replace

from regrade.store.records import (
    AttemptRecord,
    InFlightRecord,
    InputRecord,
    LabelRecord,
    NoteRecord,
    Record,
    ReplyRecord,
    RunRecord,
    Seal,
    Start,
    UpgradeRecord,
)


class Totals(Struct):
    run: RunRecord | None = None
    format: int | None = None
    """The format of the latest records."""
    start: Start | None = None
    """The latest time that grading began."""
    starts: int = 0
    """How many times it began."""
    seal: Seal | None = None
    """The latest seal since then."""
    notes: tuple[str, ...] = ()
    model: str | None = None
    """The one model that answered."""
    requests: int = 0
    """Those that were answered."""
    input_tokens: int = 0
    """All that may have been billed, including the unconfirmed tokens."""
    unconfirmed_tokens: int = 0
    in_flight_tokens: int = 0
    """Not yet in the other totals. If the run was killed, the next start adds them."""
    worst_ratio: float = 0
    """The highest ratio of a bill to its estimate that was recorded. A low one never is."""
    cost_usd: float = 0
    """Of the tokens that have a price."""
    unpriced_tokens: int = 0
    """Those bought while the price was unknown. The next start that has a price bills them."""
    failed_attempts: int = 0
    reused_replies: int = 0
    reused_tokens: int = 0
    windows: dict[int, int] = {}
    """Each count of tokens at which the server cut a state, with the offset where it first did."""
    labels: int = 0
    expected_cases: int = 0
    """The size of the largest input that grading began on since it last finished."""

    @property
    def known_cost_usd(self) -> float | None:
        """The whole cost, or None if any tokens were bought at an unknown price."""
        return None if self.unpriced_tokens else round(self.cost_usd, 12)

    def add_reply(self, reply: ReplyRecord) -> None:
        self.model = reply.model
        if reply.origin is None:
            self.requests += 1
            self._bill(reply.input_tokens)
        else:
            self.reused_replies += 1
            self.reused_tokens += reply.input_tokens

    def add(self, record: Record) -> None:
        """Count any record other than a reply."""
        match record:
            case AttemptRecord(origin=None, input_tokens=int(tokens)):
                self.requests += 1
                self._bill(tokens)
            case AttemptRecord(origin=None):
                self.failed_attempts += 1
                self._bill_unconfirmed(record.unconfirmed_tokens)
            case InFlightRecord():
                self.in_flight_tokens = record.tokens
                self.worst_ratio = max(self.worst_ratio, record.worst_ratio)
            case InputRecord():
                self.expected_cases = max(self.expected_cases, record.cases)
            case LabelRecord():
                self.labels += 1
            case NoteRecord():
                self.notes = (*self.notes, record.text)
            case Start():
                self._bill_in_flight()
                self.starts += 1
                self.start, self.seal, self.notes = record, None, ()
                unpriced, self.unpriced_tokens = self.unpriced_tokens, 0
                self.input_tokens -= unpriced
                self._bill(unpriced)
            case Seal():
                # In format 1, the seal after a label does not repeat the input.
                earlier = self.seal.input if self.seal else None
                self.seal = replace(record, input=record.input or earlier)
                if record.finished:
                    self.expected_cases = 0
            case RunRecord():
                self.run, self.format = record, record.format
            case UpgradeRecord():
                self.format = record.format

    def with_in_flight_billed(self) -> "Totals":
        """A copy that counts what was in flight, as it must if the run was killed."""
        totals = replace(self)
        totals._bill_in_flight()
        return totals

    def _bill_in_flight(self) -> None:
        if self.in_flight_tokens:
            self._bill_unconfirmed(self.in_flight_tokens)
            self.in_flight_tokens = 0

    def _bill_unconfirmed(self, tokens: int) -> None:
        self.unconfirmed_tokens += tokens
        self._bill(tokens)

    def _bill(self, tokens: int) -> None:
        assert self.start is not None, "a start is written before any request"
        self.input_tokens += tokens
        if self.start.price_usd_per_mtok is None:
            self.unpriced_tokens += tokens
        else:
            self.cost_usd += tokens * self.start.price_usd_per_mtok / 1e6
