"""The fake as an httpx2 transport. It keeps the event loop's time, so a virtual clock works."""

import asyncio

import httpx2

from fake.judge import FakeJudge


class FakeTransport(httpx2.AsyncBaseTransport):
    def __init__(self, judge: FakeJudge):
        self._judge = judge

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        loop = asyncio.get_running_loop()
        headers = dict(request.headers.items())
        response = self._judge.respond(request.url.path, headers, request.content, loop.time())
        await asyncio.sleep(response.delay_s)
        if response.delivery in ("hang", "drip"):
            await loop.create_future()
        if response.delivery != "whole":
            raise httpx2.ReadError(response.delivery)
        stream = httpx2.ByteStream(response.body)
        return httpx2.Response(response.status, headers=response.headers, stream=stream)
