"""The hosted judge, or any server with the same endpoint."""

import asyncio
import os
import ssl
from typing import cast

import aiohttp
import httpx2
import orjson
from httpx_aiohttp.httpx2 import AiohttpTransport

from regrade.core.errors import RegradeError
from regrade.core.request import Failure, Remedy, Reply, Request
from regrade.judge.endpoint import Endpoint
from regrade.judge.replies import read_response

MAX_REPLY_BYTES = 16 * 2**20

# The transport lets aiohttp's own errors through for a garbled reply, and fails to encode a
# status line that is not UTF-8.
_BROKEN = (httpx2.TransportError, aiohttp.ClientError, OSError, UnicodeError)


class HttpJudge:
    """A Judge over HTTP. Arguments left as None come from the SDK's environment variables."""

    def __init__(
        self,
        base_url: str | None = None,
        api_key: str | None = None,
        *,
        transport: httpx2.AsyncBaseTransport | None = None,
    ) -> None:
        self._endpoint = Endpoint.resolve(base_url, api_key)
        self.base_url = self._endpoint.base_url
        headers = {
            "content-type": "application/json",
            "accept-encoding": "identity",
            "user-agent": "regrade",
        }
        if self._endpoint.key:
            headers["authorization"] = f"Bearer {self._endpoint.key}"
        self._headers = httpx2.Headers(headers, encoding="ascii")
        self._transport = transport or AiohttpTransport(
            verify=_trust(self._endpoint),
            proxy=self._endpoint.proxy,
            # The scheduler bounds what is in flight. A second bound would be a hidden queue.
            limits=httpx2.Limits(max_connections=None, keepalive_expiry=30),
        )

    async def ask(self, request: Request, model: str) -> Reply | Failure:
        parts = (orjson.dumps(model), request.state, request.questions.wire_bytes)
        clock = asyncio.get_running_loop().time
        started_s = clock()
        try:
            response = await self._transport.handle_async_request(
                self._post(b'{"model":%b,"state":%b,"questions":%b}' % parts)
            )
            body = await _read(cast(httpx2.AsyncByteStream, response.stream))
        except _BROKEN as error:
            original = error.__cause__ if isinstance(error, httpx2.TransportError) else error
            return _connection_failure(original, self._endpoint.url.host)
        if body is None:
            cause = f"the reply is over {MAX_REPLY_BYTES // 2**20} MB"
            return Failure(Remedy.RETRY, cause, response.status_code)
        latency_ms = round((clock() - started_s) * 1000)
        return read_response(
            response, body, request.questions, model, latency_ms, self._endpoint.key
        )

    async def aclose(self) -> None:
        await self._transport.aclose()

    def _post(self, body: bytes) -> httpx2.Request:
        # `content=` and `headers=` would rebuild the same headers each time, at five times the
        # cost. aiohttp adds Host and Content-Length itself.
        post = httpx2.Request("POST", self._endpoint.url, stream=httpx2.ByteStream(body))
        post.headers = self._headers
        post.read()
        return post


async def _read(stream: httpx2.AsyncByteStream) -> bytes | None:
    """The whole body, or None once it passes the limit."""
    body = bytearray()
    try:
        async for chunk in stream:
            body += chunk
            if len(body) > MAX_REPLY_BYTES:
                return None
    finally:
        await stream.aclose()
    return bytes(body)


def _trust(endpoint: Endpoint) -> ssl.SSLContext:
    if endpoint.url.scheme == "http" and not endpoint.proxy:
        return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # Unused, so skip loading authorities.
    try:
        return httpx2.create_ssl_context()
    except OSError as error:
        raise RegradeError(
            f"SSL_CERT_FILE: {error.strerror}. Point it at a PEM file of certificate authorities."
        ) from None


def _connection_failure(error: BaseException | None, host: str) -> Failure:
    """An error's own text is left out: it can quote the reply, the URL or the headers."""
    match error:
        case aiohttp.ClientConnectorCertificateError():
            reason = getattr(error.certificate_error, "verify_message", "not valid")
            return Failure(
                Remedy.STOP,
                f"the certificate of {error.host} is not trusted ({reason}). "
                "For a private authority, set SSL_CERT_FILE to its PEM file",
            )
        case aiohttp.ClientHttpProxyError(status=status) if status in (403, 407):
            return Failure(
                Remedy.STOP,
                f"the proxy refuses to connect to {host} ({status}). "
                "Check the address and login in HTTPS_PROXY, or add the host to NO_PROXY",
            )
        case aiohttp.ClientHttpProxyError(status=status):
            cause = f"the proxy cannot reach {host} ({status})"
        case aiohttp.ClientConnectorDNSError():
            cause = f"cannot find the host {error.host}"
        case aiohttp.ClientSSLError():
            cause = f"the TLS handshake with {error.host} failed"
        case aiohttp.ClientConnectorError():
            reason = f" ({os.strerror(error.errno)})" if error.errno else ""
            cause = f"cannot connect to {error.host}:{error.port}{reason}"
        case aiohttp.ClientResponseError() | UnicodeError():
            cause = "the reply is not HTTP"
        case _:
            cause = "the connection broke"
    return Failure(Remedy.RETRY, cause)
