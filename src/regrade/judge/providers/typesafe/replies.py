"""What a response from Jev means: answers, or a failure that says what to do next."""

from typing import Any

import msgspec

from regrade.core.answer import Answer
from regrade.core.request import Failure, Remedy, Reply
from regrade.judge.error_replies import read_failure
from regrade.judge.providers.typesafe.service import SERVICE
from regrade.judge.responses import KeyFilter, Response, is_name, json_object, token_count

_REQUEST_ID_HEADERS = ("x-typesafe-request-id", "x-generation-id", "x-litellm-call-id")


class _WellFormedReply(msgspec.Struct, gc=False):
    """The usual reply, in which every answer has the fields of its type."""

    answers: dict[str, Answer]
    model: Any = None
    usage: Any = None


_decode_well_formed = msgspec.json.Decoder(_WellFormedReply).decode


def read_response(
    response: Response, model: str, latency_ms: int, key_filter: KeyFilter, sent: bytes = b""
) -> Reply | Failure:
    """Returns the reply or the failure that a response stands for. Neither holds the key."""
    status, headers = response.status, response.headers
    document = _parse(key_filter.clean_json(response.body), status)
    request_id = key_filter.request_id(headers, _REQUEST_ID_HEADERS)
    answers, served_model = document.get("answers"), document.get("model")
    tokens = token_count(document.get("usage"), "input_tokens")
    if status != 200 or type(answers) is not dict:
        failure = read_failure(
            response, document, sent=sent, model=model, service=SERVICE, request_id=request_id
        )
    elif not is_name(served_model):
        failure = Failure(Remedy.RETRY, "the reply names no model", status, None, request_id)
    else:
        return Reply(served_model, answers, {}, tokens, latency_ms, request_id)
    return failure._replace(input_tokens=tokens)


def _parse(body: bytes, status: int) -> dict[str, Any]:
    """Returns the JSON object in a body, or an empty one if there is none.

    If any answer is malformed, all are left as plain data. Validation then keeps the good ones.
    """
    if status == 200:
        try:
            return msgspec.structs.asdict(_decode_well_formed(body))
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            pass
    return json_object(body)
