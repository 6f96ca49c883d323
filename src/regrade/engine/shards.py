"""One of N parts of a run. Each part reads the whole input, and grades only its own cases."""

import hashlib
import re
import zlib
from collections.abc import AsyncIterator, Iterator
from itertools import accumulate, pairwise
from pathlib import Path
from typing import NamedTuple

from regrade.audit.chain import Record
from regrade.core.canonical import to_bytes
from regrade.core.case import Case
from regrade.core.errors import RegradeError

SHARDS_NAME = "ray-shards"
"""The folder, inside a run on Ray, that holds its shards."""


class Shard(NamedTuple):
    number: int
    """From 1."""
    of: int

    @classmethod
    def parse(cls, text: str) -> "Shard":
        found = re.fullmatch(r"(\d{1,6})/(\d{1,6})", str(text).strip())
        if not found or not 1 <= int(found[1]) <= int(found[2]):
            raise RegradeError(f"--shard is {text}. Give I/N with I from 1 to N, such as 1/4.")
        return cls(int(found[1]), int(found[2]))

    def __str__(self) -> str:
        return f"{self.number}/{self.of}"

    def owns(self, case: Case) -> bool:
        if case.problem and case.id.rstrip("+") == case.source:
            return self.number == 1  # A bad line's id is its path, which differs between machines.
        # The largest shard sets the time. A CRC deals numbered ids to 2, 4 or 8 shards almost
        # evenly, where SHA-256 leaves it to chance.
        return zlib.crc32(case.id.encode()) % self.of == self.number - 1

    def share(self, tally: Iterator[int]) -> Iterator[int]:
        """About how many of the counted cases are this shard's."""
        counted = pairwise(accumulate(tally, initial=0))
        return (after // self.of - before // self.of for before, after in counted)


def check_same_shard(folder: Path, start: Record | None, shard: str | None) -> None:
    """Resuming as another shard would drop every case that the folder holds."""
    if start and (was := start.get("shard")) != shard:
        holds = f"shard {was}. Resume it with --shard {was}" if was else "a whole run. Drop --shard"
        raise RegradeError(f"{folder} holds {holds}, or choose a new --out with --reuse {folder}.")


class Selection:
    """A shard's cases, and what the whole input was, by which a merge knows its siblings."""

    def __init__(self, shard: Shard) -> None:
        self._shard = shard
        self._content = hashlib.sha256()
        self._cases = 0

    async def cases(self, every: AsyncIterator[Case]) -> AsyncIterator[Case]:
        async for case in every:
            self._cases += 1
            self._content.update(to_bytes(case.row))
            if self._shard.owns(case):
                yield case

    @property
    def input(self) -> dict[str, int | str]:
        return {"cases": self._cases, "sha256": self._content.hexdigest()}
