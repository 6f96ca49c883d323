"""Every way in which the service is known to fail, by name."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

import orjson

JSON = {"content-type": "application/json"}
HTML = {"content-type": "text/html"}


class Response(NamedTuple):
    status: int
    body: bytes = b""
    headers: Mapping[str, str] = JSON
    delivery: Literal["whole", "reset", "hang", "cut", "drip", "endless", "garbled"] = "whole"
    delay_s: float = 0.0


def error(status: int, detail: Any, **headers: str) -> Response:
    named = {name.replace("_", "-"): value for name, value in headers.items()}
    return Response(status, orjson.dumps({"detail": detail}), JSON | named)


def typed_error(status: int, error_type: str, message: str, **headers: str) -> Response:
    return error(status, {"error_type": error_type, "message": message}, **headers)


def rate_limited(**headers: str) -> Response:
    return typed_error(429, "rate_limit_error", "Too many requests.", **headers)


def unknown_model(model: str) -> Response:
    return typed_error(400, "api_usage_error", f"Unknown model: {model}")


def invalid(field: str, echo: Any) -> Response:
    problem = {"type": "missing", "loc": ["body", field], "msg": "Field required", "input": echo}
    return error(422, [problem])


_HALF_A_REPLY = b'{"model":"jev-1.14.0","answers":{"'

FAULTS: dict[str, Response] = {
    "429": rate_limited(),
    "529": typed_error(529, "system_overloaded", "The system is overloaded."),
    "503": typed_error(503, "model_unavailable", "The model is unavailable."),
    "500": error(500, "Internal Server Error"),
    **{
        str(status): Response(status, b"<html>Gateway trouble</html>", HTML)
        for status in (408, 499, 502, 504, 524)
    },
    "401": typed_error(401, "authentication_error", "The key is not valid."),
    "403": typed_error(403, "authentication_error", "No key was given."),
    "402": typed_error(402, "billing_error", "No credit is left."),
    "404": error(404, "Not Found"),
    "unknown_model": unknown_model("jev-0.0.1"),
    "too_long": error(400, {"error_type": "max_tokens_exceeded"}),
    "413": Response(413, b"<html>Too large</html>", HTML),
    "firewall": Response(403, b"<!DOCTYPE html><html>Blocked</html>", HTML),
    "422": invalid("model", None),
    "400": error(400, "The request cannot be read."),
    "415": error(415, "Unsupported Media Type"),
    "not_json": Response(200, b"<html>Sign in to this network</html>", HTML),
    **{
        delivery: Response(200, _HALF_A_REPLY, delivery=delivery)
        for delivery in ("reset", "hang", "cut", "drip", "endless", "garbled")
    },
}
