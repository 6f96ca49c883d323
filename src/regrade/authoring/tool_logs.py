"""The settings that read other tools' logs. Each sends only what the model was given and wrote."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from regrade.authoring.answer_keys import without_answer_keys
from regrade.authoring.guess import Guess, columns_of
from regrade.core.json_text import json_inside
from regrade.suite.expressions import ExpressionError, expression, quoted

_Rows = list[dict[str, Any]]
_LM_EVAL_FIELDS = ("doc_id", "doc_hash", "doc", "target", "arguments", "resps")
_PLAIN_MESSAGE = "{role: role || type, content: content}"
_MESSAGE_WITH_CALLS = "{role: role || type, content: content, tool_calls: tool_calls}"


def guess_for_tool(rows: _Rows) -> Guess | None:
    """Return the settings for these rows if a known tool wrote them."""
    names = columns_of(rows).keys()
    for tool, (marks, settings) in _TOOLS.items():
        if any(names >= each for each in marks) and (guess := settings(rows)):
            sent = {name for text in guess.state.values() for name in expression(text).names}
            if "rows" not in guess.fields:
                guess.left_out |= {name: quoted(name) for name in names if name not in sent}
            guess.for_shipped_suites = guess.state | guess.for_shipped_suites
            guess.notes.insert(0, f"Read as {tool}.")
            return guess
    return None


def _found(text: str, rows: _Rows) -> list[Any]:
    find, values = expression(text), []
    for row in rows:
        with suppress(ExpressionError):  # The run will name a row that is not in the tool's form.
            values.append(find(row))
    return [value for value in values if value not in (None, "", [])]


def _count_distinct(text: str, rows: _Rows) -> int:
    return len(set(map(str, _found(text, rows))))


def _cleaned(place: str, rows: _Rows, guess: Guess, *, is_input: bool = True) -> str:
    """Return an expression for what is at a place, without the answer keys in it."""
    return without_answer_keys(place, _found(place, rows), guess, is_input=is_input) or "`null`"


def _inspect(rows: _Rows) -> Guess:
    # When a server refuses a prompt, Inspect records its error as a reply that used no tokens.
    refused = "contains(['model_length', 'content_filter'], output.choices[0].stop_reason)"
    error = f"error || output.error || ({refused} && output.usage == `null`)"
    guess = Guess(fields={"id": "id", "trial": "epoch", "error": error})
    request, trace = _cleaned("input", rows, guess), _cleaned("messages", rows, guess)
    guess.for_shipped_suites = {"trace": trace, "task": request}
    # A solver may add a system message, or put the input into a template.
    prompt = "messages[?role != 'assistant' || source == 'input']"
    if _found(f"({prompt}.content != (input[*].content || [input])) || `null`", rows):
        request = f"{prompt}.{{role: role, content: content}} || {request}"
    response = "output.completion || output.choices[0].message.content"
    if _found("output.choices[1]", rows):
        response = "output.choices[*].message.content"
    guess.for_shipped_suites |= {"request": request, "response": response}
    second_reply = "messages[?role == 'assistant' && source != 'input'] | [1]"
    use_of_a_tool = "messages[?role == 'tool' || tool_calls || content[?type == 'tool_use']]"
    if _found(use_of_a_tool, rows) or _found(second_reply, rows):
        guess.state = {"trace": trace}
    elif _found("choices", rows):
        guess.state = {"request": request, "choices": "choices", "response": response}
        guess.optional = {"choices"}
    else:
        guess.state = {"request": request, "response": response}
    return guess


def _promptfoo(rows: _Rows) -> Guess | None:
    if not _found("prompt.raw", rows):
        return None
    # `error` also holds the message of a failed assertion, and such a row has an output.
    fields = {
        "error": "response.error || (response.output == `null` && error)",
        "tags": "{prompt: prompt.label || prompt.display, provider: provider.label || provider.id}",
    }
    # Its own ids are new in each run. These stay the same, so that two runs can be compared.
    id_ = "join('', ['test-', to_string(testIdx), '-prompt-', to_string(promptIdx)])"
    if _count_distinct(id_, rows) == len(_found("testIdx", rows)) == len(rows):
        fields = {"id": id_, "group": "testIdx"} | fields
    return Guess(state={"request": "prompt.raw", "response": "response.output"}, fields=fields)


def _lm_eval(rows: _Rows) -> Guess:
    # It writes a sample once for each filter. Without what a filter changes, the copies are equal.
    same = [name for name in _LM_EVAL_FIELDS if _found(name, rows)]
    with_hash = "join('-', [to_string(doc_id), doc_hash])"
    key = with_hash if "doc_hash" in same else "doc_id"
    is_one_task = _count_distinct("doc_id", rows) == _count_distinct(key, rows)
    only_those = "[{" + ", ".join(f"{name}: {name}" for name in same) + "}]"
    guess = Guess(fields={"rows": only_those, "join": key, "id": "doc_id" if is_one_task else key})
    guess.state["request"] = "arguments.gen_args_0.arg_0 || arguments[0][0]"
    # A multiple-choice task records the likelihood of each choice, and no text.
    texts = "resps[0][?type(@) == 'string']"
    # A perplexity task records one likelihood as a string, and has no second argument.
    samples = _found(texts, rows)
    is_generated = _found("arguments.gen_args_0 | keys(@ || `{}`)[1]", rows) or _found(
        "arguments[0][1]", rows
    )
    guess.has_output = bool(samples and is_generated)
    if guess.has_output:
        guess.state["response"] = texts if max(map(len, samples)) > 1 else f"{texts} | [0]"
    guess.left_out = {name: name for name in ("doc", "target") if name in same}
    return guess


def _openai_batch(rows: _Rows) -> Guess | None:
    if not _found("body || response.body || response.choices || error.code", rows):
        return None
    guess = Guess(fields={"id": "custom_id", "join": "custom_id"})
    if _found("body.instructions", rows):
        guess.state["instructions"] = "body.instructions"
        guess.optional.add("instructions")
    guess.state["request"] = "body.messages || body.input || body.prompt"
    guess.has_output = any("response" in row for row in rows)
    if not _found("body", rows):
        guess.optional.add("request")
        guess.notes.append("To send each request with its reply, add the batch's input to `cases`.")
    if guess.has_output:
        # A request that has no line in the output has no status either.
        has_status = _found("response.status_code", rows)
        failed = "response.status_code != `200`" if has_status else "response == `null`"
        body = "response" if _found("response.choices", rows) else "response.body"
        guess.fields["error"] = f"error || {body}.error || {failed}"
        guess.state["response"] = _reply_in(body, rows)
    return guess


def _reply_in(body: str, rows: _Rows) -> str:
    """Return where the reply is in the body of a response, whichever endpoint wrote it."""
    has_several = _found(f"{body}.choices[1]", rows)
    choice = f"{body}.choices[{'*' if has_several else 0}]"
    message = f"{choice}.message"
    if _found(f"{body}.choices[?message.tool_calls || message.function_call]", rows):
        return message
    if _found(f"{body}.output", rows):
        return f"{body}.output[?type != 'reasoning']"  # Reasoning may be long, encrypted text.
    if _found(f"{body}.choices[0].text", rows):
        return f"{choice}.text"
    return message if has_several else f"{message}.content || {message}.refusal"


def _langfuse(rows: _Rows) -> Guess | None:
    within = "trace." if "observations" in rows[0] and "trace" in rows[0] else ""
    if within and not _found("trace.id", rows):
        return None
    guess = Guess(fields={"id": f"{within}id"})
    for session in (f"{within}sessionId", f"{within}session_id"):
        if _found(session, rows):
            guess.fields["group"] = session
    guess.fields["error"] = "level == 'ERROR'"
    if within or _found("observations[0].level", rows):
        # A step that failed does not matter if the trace went on to an output.
        failed = "observations[?level == 'ERROR'"
        guess.fields["error"] = (
            f"{failed} && !parentObservationId] || (!({within}output) && {failed}])"
        )
    request, response = f"{within}input", f"{within}output"
    if _all_are_messages(request, rows):
        request += f".messages[*].{_fields_of_messages(request, rows)}"
    else:
        request = _cleaned(request, rows, guess)
    if _all_have_messages(response, rows):
        guess.for_shipped_suites["trace"] = f"{response}.messages[*].{_MESSAGE_WITH_CALLS}"
    if _all_are_messages(response, rows):
        # Its role shows whether it is a reply.
        response += f".messages[-1].{_fields_of_messages(response, rows)}"
    else:
        response = _cleaned(response, rows, guess, is_input=False)
    guess.state = {"request": request, "response": response}
    guess.for_shipped_suites["task"] = request
    return guess


def _all_have_messages(place: str, rows: _Rows) -> bool:
    return 0 < len(_found(f"{place}.messages[0]", rows)) == len(_found(place, rows))


def _all_are_messages(place: str, rows: _Rows) -> bool:
    """Return true if there are messages at this place, and no other field such as a context."""
    values = map(json_inside, _found(place, rows))
    return _all_have_messages(place, rows) and all(len(value) == 1 for value in values)


def _fields_of_messages(place: str, rows: _Rows) -> str:
    has_calls = _found(f"{place}.messages[?tool_calls]", rows)
    return _MESSAGE_WITH_CALLS if has_calls else _PLAIN_MESSAGE


_TOOLS: dict[str, tuple[list[set[str]], Callable[[_Rows], Guess | None]]] = {
    "an Inspect log": ([{"id", "epoch", "input", "target", "output"}], _inspect),
    "promptfoo's results": (
        [{"prompt", "success", key} for key in ("provider", "vars")],
        _promptfoo,
    ),
    "lm-evaluation-harness samples": ([{"doc_id", "arguments", "resps"}], _lm_eval),
    "an OpenAI batch": (
        [{"custom_id", "response"}, {"custom_id", "url", "body"}],
        _openai_batch,
    ),
    "a Langfuse export": (
        [
            {"trace", "observations"},
            *({"id", "input", "output", key} for key in ("projectId", "project_id", "traceId")),
            {"id", "input", "output", "sessionId", "userId"},
        ],
        _langfuse,
    ),
}
"""Each tool's sets of fields, any of which marks its rows, and the function for its settings."""
