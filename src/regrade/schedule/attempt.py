"""One try at sending a request, and how that request has failed before."""

import asyncio
import math

from msgspec import Struct


class PastFailures(Struct, gc=False):
    errors: int = 0
    """Failures other than a 429. Timeouts are included."""
    timeouts: int = 0
    probes: int = 0
    """Timeouts that only tested a silent judge. They do not lengthen the next deadline."""
    has_hung: bool = False
    """True if it once timed out while a later request was answered."""
    refusals: int = 0
    """Replies with the status 429."""
    first_refused_at: float = math.inf
    penalty: int = 0
    """How much of the failures is blamed on the request, and not on the judge."""


class Dispatch(Struct, eq=False, gc=False):
    """One attempt, from when it joins the queue. Times are on the event loop's clock."""

    estimate: int
    """The request's tokens, as estimated by the plan."""
    past: PastFailures
    at: float
    """When it joined the queue, and later when it was sent."""
    tokens: float = 0.0
    """What it counts against the quota: the corrected estimate, and later what was reported."""
    turn: asyncio.Future[None] | None = None
    """Set while it waits in the queue."""
    admitted: bool = False
    in_last_second: bool = False
    refused: bool = False
    timed_out: bool = False
