"""The hosted judge, or any server with the same endpoint."""

import asyncio

import orjson
from yarl import URL

from regrade.core.request import Failure, Reply, Request
from regrade.judge.connection import Connections, Transport
from regrade.judge.endpoint import Endpoint
from regrade.judge.replies import read_response


class HttpJudge:
    """A Judge over HTTP. Arguments left as None come from the SDK's environment variables."""

    def __init__(
        self,
        base_url: str | None = None,
        api_key: str | None = None,
        *,
        transport: Transport | None = None,
    ) -> None:
        endpoint = Endpoint.resolve(base_url, api_key)
        self.base_url = endpoint.base_url
        self._url, self._key = URL(str(endpoint.url), encoded=True), endpoint.key
        self._headers = {
            "Content-Type": "application/json",
            "Accept-Encoding": "identity",
            "User-Agent": "regrade",
        }
        if endpoint.key:
            self._headers["Authorization"] = f"Bearer {endpoint.key}"
        self._transport = transport or Connections(endpoint)

    async def ask(self, request: Request, model: str) -> Reply | Failure:
        parts = (orjson.dumps(model), request.state, request.questions.wire_bytes)
        body = b'{"model":%b,"state":%b,"questions":%b}' % parts
        clock = asyncio.get_running_loop().time
        started_s = clock()
        response = await self._transport.post(self._url, self._headers, body)
        if isinstance(response, Failure):
            return response
        latency_ms = round((clock() - started_s) * 1000)
        return read_response(response, request.questions, model, latency_ms, self._key)

    async def aclose(self) -> None:
        await self._transport.aclose()
