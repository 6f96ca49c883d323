"""The fake with no socket. It keeps the event loop's time, so a virtual clock works."""

import asyncio

from fake.judge import FakeJudge
from regrade.core.request import Failure, Remedy
from regrade.judge.replies import Response


class FakeTransport:
    def __init__(self, judge: FakeJudge):
        self._judge = judge

    async def post(self, url, headers, body):
        loop = asyncio.get_running_loop()
        lowered = {name.lower(): value for name, value in headers.items()}
        response = self._judge.respond(url.path, lowered, body, loop.time())
        await asyncio.sleep(response.delay_s)
        if response.delivery in ("hang", "drip"):
            await loop.create_future()
        if response.delivery != "whole":
            return Failure(Remedy.RETRY, "the connection broke")
        return Response(response.status, response.headers, response.body)

    async def aclose(self):
        pass
