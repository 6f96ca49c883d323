"""The seam between the engine and whatever answers questions."""

from typing import Protocol

from regrade.core.request import Failure, Reply, Request


class Judge(Protocol):
    async def ask(self, request: Request, model: str) -> Reply | Failure:
        """Make one attempt. Pacing, deadlines and retries belong to the scheduler."""

    async def aclose(self) -> None: ...
