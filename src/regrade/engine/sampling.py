"""Grading a random sample of an input, for `--sample` and `--stop-early`."""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from itertools import islice

from regrade.cases.shuffled import ShuffledCases
from regrade.core.case import Case
from regrade.store.reader import AuditLog
from regrade.store.records import SampleRecord
from regrade.store.samples import SampleOutcomes
from regrade.store.writer import LogWriter

_SMALLEST_ROUND = 30


class Sampler(ABC):
    """Gives cases in a random order, a round at a time, until a round decides the question.

    A round ends with its last answer. So the order in which answers arrive cannot bias the test,
    and no later case has been sent when the run stops, however fast the judge is. Each case is
    drawn alone from a known input, so the test holds however alike the cases of a group are.
    """

    decides_pass_rate = False
    """True if the sample can give the run its exit status."""

    def __init__(
        self, seed: int, size: int, *, unreadable: int = 0, limit: int | None = None
    ) -> None:
        self.seed, self.size, self.unreadable = seed, size, unreadable
        self._limit = min(limit or size, size)
        self.drawn = 0
        self.decided = False
        """True once the sample has decided the question, with cases still to go."""

    @abstractmethod
    def ids(self) -> Iterator[str]:
        """Yield the id of each case of the input, in the random order."""

    @abstractmethod
    def case(self, name: str) -> Case: ...

    @abstractmethod
    def decides(self, log: AuditLog, latest: list[str]) -> bool:
        """Take in the results of the latest round. True if the rounds so far are enough."""

    def record(self) -> SampleRecord | None:
        """What the log says of this sample. None if it took in the whole input."""
        return SampleRecord(self.drawn, self.size) if self.drawn < self.size else None

    async def cases(
        self, log: LogWriter, all_recorded: Callable[[], Awaitable[None]]
    ) -> AsyncIterator[Case]:
        """Yield the cases. `all_recorded` returns when the log has the results of those so far."""
        log.add_input_size(self.size)
        for name in self.ids() if log.was_resumed else ():
            log.index.mark_present(name)  # A case that is not drawn keeps its earlier result.
        order = islice(self.ids(), self._limit)
        while not self.decided and (latest := list(islice(order, self._round_size()))):
            for name in latest:
                yield self.case(name)
            await all_recorded()
            self.drawn += len(latest)
            self.decided = self.drawn < self.size and self.decides(log, latest)

    def _round_size(self) -> int:
        return max(_SMALLEST_ROUND, self.drawn // 10)


class InputSampler(Sampler):
    """Samples a user's cases. It can stop once they decide the policy's `min_pass_rate`."""

    def __init__(self, shuffled: ShuffledCases, *, stop_early: bool) -> None:
        super().__init__(
            shuffled.seed, shuffled.size, unreadable=shuffled.unreadable, limit=shuffled.limit
        )
        self._shuffled, self.decides_pass_rate = shuffled, stop_early
        self._outcomes = SampleOutcomes(shuffled.size)

    def ids(self) -> Iterator[str]:
        return self._shuffled.ids()

    def case(self, name: str) -> Case:
        return self._shuffled.case(name)

    def decides(self, log: AuditLog, latest: list[str]) -> bool:
        if not self.decides_pass_rate:
            return False
        self._outcomes.add(log, latest)
        return self._outcomes.conclusion(log.suite.policy.min_pass_rate) is not None

    def record(self) -> SampleRecord | None:
        if self.drawn == self.size:
            return None
        return SampleRecord(self.drawn, self.size, decides_pass_rate=self.decides_pass_rate)

    async def cases(
        self, log: LogWriter, all_recorded: Callable[[], Awaitable[None]]
    ) -> AsyncIterator[Case]:
        async for case in super().cases(log, all_recorded):
            yield case
        if self.decided:
            for name in self._known_to_be_ungraded(log):
                yield self.case(name)
        elif self.unreadable and self.drawn < self.size:
            log.add_note(
                f"Of all {self.size:,} rows, {self.unreadable:,} cannot be read."
                " `regrade plan` lists them."
            )

    def _round_size(self) -> int:
        return super()._round_size() if self.decides_pass_rate else self._limit

    def _known_to_be_ungraded(self, log: AuditLog) -> list[str]:
        """The cases outside the sample that count against `max_ungraded`, as in a whole run.

        An unreadable row must not go unseen, and an answer that was lost before gets another try.
        """
        lost = log.index.query("SELECT DISTINCT id FROM results WHERE error IS NOT NULL")
        found = {name for (name,) in lost if self._shuffled.is_kept(name)}
        found.update(self._shuffled.unreadable_ids())
        return sorted(found.difference(islice(self.ids(), self.drawn)))
