"""What an HTTP reply means: answers, or a failure that says what to do next.

A server's own words can echo the state or the key, and differ between requests, so they help to
choose a cause and are never part of one.
"""

import re
from collections.abc import Mapping
from typing import Any

import httpx2
import orjson
from typesafe_sdk import TypeSafeRateLimitError
from typesafe_sdk.constants import API_KEY_ENV, BASE_URL_ENV

from regrade.core.question import Questions
from regrade.core.request import Failure, Remedy, Reply
from regrade.judge.answers import fault

_CHECK_URL = f"Check --base-url or {BASE_URL_ENV}"
_UNKNOWN_MODEL = re.compile(r"^unknown model|is not a valid model|invalid model name", re.I)


def read_reply(
    body: bytes, questions: Questions, latency_ms: int, request_id: str | None
) -> Reply | Failure:
    """A 200's answers, each checked against its question."""
    document = _parse(body)
    given, model = document.get("answers"), document.get("model")
    if type(given) is not dict:
        return Failure(Remedy.RETRY, "the reply is not JSON with answers", 200, None, request_id)
    if type(model) is not str or not model:
        return Failure(Remedy.RETRY, "the reply names no model", 200, None, request_id)
    answers, faults = {}, {}
    for name, question in questions.items():
        answer = given.get(name)
        if problem := fault(question, answer):
            faults[name] = problem
        else:
            answers[name] = answer
    usage = document.get("usage")
    tokens = usage.get("input_tokens") if type(usage) is dict else None
    if type(tokens) is not int or tokens <= 0:
        tokens = None
    return Reply(model, answers, faults, tokens, latency_ms, request_id)


def read_error(
    status: int, headers: Mapping[str, str], body: bytes, model: str, request_id: str | None
) -> Failure:
    remedy, cause = _classify(status, _parse(body), model)
    wait_ms = TypeSafeRateLimitError(status, None, httpx2.Headers(headers)).retry_after_ms
    return Failure(remedy, cause, status, None if wait_ms is None else wait_ms / 1000, request_id)


def _classify(status: int, document: dict[str, Any], model: str) -> tuple[Remedy, str]:
    kind, message = _complaint(document)
    if status == 429:
        return Remedy.SLOW_DOWN, "over the quota (429)"
    if status == 529:
        return Remedy.RETRY, "the judge is overloaded (529)"
    if status in (408, 499) or status >= 500:
        return Remedy.RETRY, f"the judge is unavailable ({status})"
    if status == 401 or kind == "authentication_error":
        return Remedy.STOP, f"the key was rejected ({status}). Check {API_KEY_ENV}"
    if status == 402 or kind == "billing_error":
        return Remedy.STOP, f"the account has no credit ({status}). Add some"
    if status == 403:
        return Remedy.GIVE_UP, "the judge's firewall refused this content (403)"
    if status == 407:
        return Remedy.STOP, "the proxy wants a login (407). Put it in the proxy's URL"
    if _UNKNOWN_MODEL.search(message):
        return Remedy.STOP, f'the judge has no model "{model}". Check --model or judge.model'
    if 300 <= status < 400:
        return Remedy.STOP, f"the server redirects ({status}), which is not followed. {_CHECK_URL}"
    if status < 300 or status in (404, 405):
        return Remedy.STOP, f"no judge answers at this address ({status}). {_CHECK_URL}"
    if status == 413 or "max_tokens_exceeded" in (kind, message):
        return Remedy.SPLIT, "too long for the judge"
    return Remedy.GIVE_UP, f"the judge rejected the request as malformed ({status})"


def _complaint(document: dict[str, Any]) -> tuple[Any, str]:
    """An error's type and message. The vendor puts them in `detail`, gateways in `error`."""
    detail = document.get("detail") or document.get("error")
    if isinstance(detail, dict):
        return detail.get("error_type") or detail.get("type"), str(detail.get("message"))
    return None, detail if isinstance(detail, str) else ""


def _parse(body: bytes) -> dict[str, Any]:
    try:
        document = orjson.loads(body)
    except orjson.JSONDecodeError:
        return {}
    return document if type(document) is dict else {}
