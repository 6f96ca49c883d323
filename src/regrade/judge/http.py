"""The hosted judge, or any server with the same endpoint."""

import asyncio

import aiohttp
import httpx2
import orjson
from httpx_aiohttp.httpx2 import AiohttpTransport

from regrade.core.request import Failure, Remedy, Reply, Request
from regrade.judge.endpoint import Endpoint
from regrade.judge.replies import read_error, read_reply

MAX_REPLY_BYTES = 16 * 2**20


class HttpJudge:
    """A Judge over HTTP. Arguments left as None come from the SDK's environment variables."""

    def __init__(
        self,
        base_url: str | None = None,
        api_key: str | None = None,
        *,
        transport: httpx2.AsyncBaseTransport | None = None,
    ) -> None:
        endpoint = Endpoint.resolve(base_url, api_key)
        self.base_url = endpoint.base_url
        self._url = endpoint.url
        self._key = endpoint.key.encode()
        self._headers = httpx2.Headers(
            {
                "content-type": "application/json",
                "accept": "application/json",
                "user-agent": "regrade",
            }
        )
        if endpoint.key:
            self._headers["authorization"] = f"Bearer {endpoint.key}"
        self._transport = transport or AiohttpTransport(
            limits=httpx2.Limits(max_connections=None, keepalive_expiry=30), proxy=endpoint.proxy
        )

    async def ask(self, request: Request, model: str) -> Reply | Failure:
        parts = (orjson.dumps(model), request.state, request.questions.wire_bytes)
        content = b'{"model":%b,"state":%b,"questions":%b}' % parts
        clock = asyncio.get_running_loop().time
        started_s = clock()
        try:
            response = await self._transport.handle_async_request(
                httpx2.Request("POST", self._url, headers=self._headers, content=content)
            )
            body = b""
            try:
                async for chunk in response.stream:
                    body += chunk
                    if len(body) > MAX_REPLY_BYTES:
                        return Failure(Remedy.RETRY, "the reply is too large")
            finally:
                await response.stream.aclose()
        except (httpx2.TransportError, aiohttp.ClientError, OSError):
            return Failure(Remedy.RETRY, "the connection failed")
        request_id = response.headers.get("x-typesafe-request-id")
        if response.status_code == 200:
            latency_ms = round((clock() - started_s) * 1000)
            return read_reply(body, request.questions, latency_ms, request_id)
        return read_error(response.status_code, response.headers, body, model, request_id)

    async def aclose(self) -> None:
        await self._transport.aclose()
