"""What OpenAI's two APIs share: the address, the key, the envelope of a reply, and plain text."""

from dataclasses import replace
from typing import Any, NamedTuple

from pydantic_core import from_json

from regrade.core.canonical import to_bytes
from regrade.core.question import Question
from regrade.core.request import Failure, Remedy
from regrade.judge.endpoint import Service
from regrade.judge.error_replies import read_failure
from regrade.judge.http import ServerJudge
from regrade.judge.provider import Address, Provider
from regrade.judge.responses import is_name, json_object, token_count

CHAT = Service(
    default_base_url="https://api.openai.com/v1",
    path="/chat/completions",
    base_url_variable="OPENAI_BASE_URL",
    key_variable="OPENAI_API_KEY",
)
DECISIONS = replace(CHAT, path="/decisions")
WINDOW_TOKENS = 128_000
"""A model's own window is not known. If it is smaller, the server says so and the case is split."""

SAMPLE_QUESTIONS = (
    Question("noul", "It is.", {"true": "Yes.", "false": "No."}),
    Question("noul", "Is it?"),
    Question("score", {"rate": "it"}, ["low", "high"]),
    Question("choice", None, {"one": "This.", "other": None}),
)
"""A prompt is named by a hash of how it puts these, so that new wording gets a new name."""

_REQUEST_ID_HEADERS = ("x-request-id", "x-generation-id", "x-litellm-call-id")


class Exchange(NamedTuple):
    """A response that was read as far as both APIs agree."""

    document: dict[str, Any]
    input_tokens: int | None
    latency_ms: int
    request_id: str | None
    failure: Failure | None
    """None if the document names its model and has results."""


class OpenAIJudge(ServerJudge):
    def __init__(self, service: Service, address: Address) -> None:
        super().__init__(service.endpoint(*address))
        self._service = service

    async def _exchange(self, body: bytes, model: str, results_field: str) -> Exchange:
        """Post a request, whose reply should have a list in `results_field`."""
        response, latency_ms = await self._post(body)
        if isinstance(response, Failure):
            return Exchange({}, None, latency_ms, None, response)
        document = json_object(self._key_filter.clean_json(response.body))
        request_id = self._key_filter.request_id(response.headers, _REQUEST_ID_HEADERS)
        results, failure = document.get(results_field), None
        if response.status != 200 or type(results) is not list or not results:
            failure = read_failure(
                response,
                document,
                sent=body,
                model=model,
                service=self._service,
                request_id=request_id,
            )
            if response.status == 404 and not (failure.is_unknown_model or "/v1" in self.base_url):
                failure = failure._replace(cause=f"{failure.cause}. It usually ends in /v1")
        elif not is_name(document.get("model")):
            failure = Failure(Remedy.RETRY, "the reply names no model", 200, None, request_id)
        usage = document.get("usage")
        tokens = token_count(usage, "prompt_tokens") or token_count(usage, "input_tokens")
        failure = failure and failure._replace(input_tokens=tokens)
        return Exchange(document, tokens, latency_ms, request_id, failure)


class OpenAIProvider(Provider):
    service: Service

    def limits(self) -> dict[str, float | None]:
        # Quotas differ by account, and prices by model and server.
        return {"rpm": None, "tps": None, "price_usd_per_mtok": None}

    def base_url(self) -> str:
        return self.service.choose_base_url(self.address.base_url)

    def resolved_address(self) -> Address:
        return Address(*self.service.resolve(*self.address))


def state_text(state: bytes) -> str:
    """Returns a state that is text as it is, and any other as the JSON that was hashed."""
    return str(from_json(state)) if state.startswith(b'"') else state.decode()


def as_text(value: Any) -> str:
    """Returns a part of a question as text. It is empty if the question lacks that part."""
    if value is None or isinstance(value, str):
        return value or ""
    return to_bytes(value).decode()


def statement_of(question: Question) -> str:
    """Returns a yes/no question's instructions, and then its criteria, a line each."""
    lines = [as_text(question.instructions)]
    for side, criterion in (question.criteria or {}).items():
        if text := as_text(criterion):
            lines.append(f"It is {side} if: {text}")
    return "\n".join(filter(None, lines))
