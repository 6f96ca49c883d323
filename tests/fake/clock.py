"""A virtual clock, on which an hour of waiting takes no time."""

import asyncio

import looptime

TICK_S = 1e-6


class VirtualLoop(looptime.LoopTimeEventLoop, asyncio.SelectorEventLoop):
    def call_at(self, when, callback, *args, context=None):
        # aiolimiter can wait for a float's residue, which a clock that moves in ticks never passes.
        return super().call_at(max(when, self.time()) + TICK_S, callback, *args, context=context)


def run_virtual(coro):
    """Run a coroutine from time zero. Threads and sockets do not keep to this clock."""
    with asyncio.Runner(loop_factory=lambda: VirtualLoop(noop_cycles=0)) as runner:
        return runner.run(coro)
