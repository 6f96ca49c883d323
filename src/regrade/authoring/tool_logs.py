"""The settings that read other tools' logs. Each sends only what the model was given and wrote.

A suite outlives the file that it was made from. So each expression also covers what a later log
may have and this one lacks, such as a call of a tool.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from regrade.authoring.answer_keys import omitting, without_answer_keys
from regrade.authoring.guess import Guess, columns_of
from regrade.cases.roles import Role, names_an_error, names_sources, role_of
from regrade.core.json_text import json_inside
from regrade.suite.expressions import ExpressionError, expression, quoted

_Rows = list[dict[str, Any]]
_LM_EVAL_FIELDS = ("doc_id", "doc_hash", "doc", "target", "arguments", "resps")
_INSPECTS_CALLS = "events[?event == 'tool' && function != 'submit']"
_ONLY_IN_LANGFUSE = {"level", "observations", "htmlPath", "bookmarked"}
_LANGCHAIN_NOTES = ("id", "example", "response_metadata", "usage_metadata")
"""These keys of a message are not evidence, and most differ in each run."""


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


def _cleaned(place: str, rows: _Rows, guess: Guess, role: Role = Role.INPUT) -> str:
    """Return an expression for what is at a place, without the answer keys in it."""
    return without_answer_keys(place, _found(place, rows), guess, role) or "`null`"


def _inspect(rows: _Rows) -> Guess:
    # When a server refuses a prompt, Inspect records its error as a reply that used no tokens.
    stop = "output.choices[0].stop_reason"
    refused = f"{stop} == 'content_filter' || ({stop} == 'model_length' && output.usage == `null`)"
    error = f"error || output.error || invalidation || {refused}"
    guess = Guess(fields={"id": "id", "trial": "epoch", "error": error})
    task, messages = _cleaned("input", rows, guess), _cleaned("messages", rows, guess)
    # A solver may add a system message, or put the input into a template.
    prompt = "messages[?role != 'assistant' || source == 'input']"
    differs = f"messages && {prompt}.content != (input[*].content || [input])"
    request = f"({differs} && {prompt}.{{role: role, content: content}}) || {task}"
    second_reply = "(messages[?role == 'assistant' && source != 'input'] | [1])"
    use_of_a_tool = "messages[?role == 'tool' || tool_calls || content[?type == 'tool_use']]"
    has_steps = f"{use_of_a_tool} || {second_reply} || {_INSPECTS_CALLS}"
    ends_in_the_reply = "messages[-1].content == output.choices[0].message.content"
    earlier = f"({ends_in_the_reply} && {messages}[:-1]) || {messages}"
    before_the_reply = _with_inspects_calls(earlier)
    trace, response = _inspects_trace(messages), _inspects_response()
    guess.for_shipped_suites = {"trace": trace, "task": task, "response": response}
    guess.for_shipped_suites["request"] = f"(({has_steps}) && ({before_the_reply})) || {request}"
    if _found(has_steps, rows):
        guess.state = {"trace": trace}
        return guess
    guess.state = {"request": request}
    if _found("choices", rows):
        guess.state["choices"] = "choices"
    guess.state |= {
        "response": response,
        "steps": f"({has_steps}) && ({_with_inspects_calls(messages)})",
    }
    guess.optional = {"choices", "steps"}
    return guess


def _inspects_response() -> str:
    every_choice = "choices[1] && choices[*].message.content"
    reply = "choices[0].message"
    has_more = f"{reply}.tool_calls || {reply}.content[?type != 'text' && type != 'reasoning']"
    whole = f"({has_more}) && merge({reply}, {{completion: completion}})"
    return f"output | ({every_choice}) || ({whole}) || completion || {reply}.content"


def _inspects_trace(messages: str) -> str:
    """A solver may set the output without adding it to the messages."""
    text = """join(`"\\n"`, [?type == 'text'].text || [to_string(@)])"""
    is_new = f"(messages[?role == 'assistant'].content | [-1] | {text}) != output.completion"
    longer = f"[{messages}, {{role: 'assistant', content: output.completion}}][]"
    own = f"(messages && output.completion && {is_new} && {longer}) || {messages}"
    return _with_inspects_calls(own)


def _with_inspects_calls(trace: str) -> str:
    """A sub-agent's calls are only in the events."""
    step = "{function: function, arguments: arguments, result: result}"
    return _with_every_call(trace, "messages", _INSPECTS_CALLS, step)


def _with_every_call(trace: str, messages: str, calls: str, step: str) -> str:
    """Put a record of all calls before a trace, if there were more than its messages show."""
    shown = f"{messages}[?role == 'tool' || type == 'tool']"
    has_more = f"{messages} && {calls} && length({calls}) > length({shown})"
    record = f"{{role: 'tool', every_call: {calls}.{step}}}"
    return f"[({has_more} || `null`) && {record}, {trace}][] | [?@]"


def _promptfoo(rows: _Rows) -> Guess | None:
    if not _found("prompt.raw", rows):
        return None
    # `error` also holds the message of a failed assertion, and such a row has an output.
    call_failed = "(response.output == `null` || failureReason == `2`)"
    broke_off = "contains(['error', 'content_filter'], response.finishReason)"
    fields = {
        "error": f"response.error || ({call_failed} && error) || {broke_off}",
        "tags": "{prompt: prompt.label || prompt.display, provider: provider.label || provider.id}",
    }
    # Its own ids are new in each run. These stay the same, so that two runs can be compared.
    id_ = "join('', ['test-', to_string(testIdx), '-prompt-', to_string(promptIdx)])"
    if _count_distinct(id_, rows) == len(_found("testIdx", rows)) == len(rows):
        fields = {"id": id_, "group": "testIdx"} | fields
    more = {"images": "images", "audio": "audio", "attachments": "video"}
    more["tool_calls"] = "metadata.toolCalls"
    parts = ", ".join(f"{key}: {source}" for key, source in more.items())
    message = f"({' || '.join(more.values())}) && {{role: 'assistant', content: output, {parts}}}"
    response = f"response | ({message}) || output"
    guess = Guess(state={"request": "prompt.raw", "response": response}, fields=fields)
    variables = columns_of([each for each in _found("vars", rows) if type(each) is dict])
    sources = dict.fromkeys(["context", *filter(names_sources, variables)])
    guess.for_shipped_suites["context"] = " || ".join(f"vars.{quoted(name)}" for name in sources)
    return guess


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
    is_generated = _found("arguments.gen_args_0 | keys(@ || `{}`)[1]", rows) or _found(
        "arguments[0][1]", rows
    )
    guess.has_output = bool(_found(texts, rows) and is_generated)
    if guess.has_output:
        guess.state["response"] = f"(resps[0][1] && {texts}) || ({texts} | [0])"
    guess.left_out = {name: name for name in ("doc", "target") if name in same}
    return guess


def _openai_batch(rows: _Rows) -> Guess | None:
    if not _found("body || response.body || response.choices || error.code", rows):
        return None
    guess = Guess(fields={"id": "custom_id", "join": "custom_id"})
    if _found("body.input", rows):
        guess.state["instructions"] = "body.instructions"
        guess.optional.add("instructions")
    guess.state["request"] = "body.messages || body.input || body.prompt"
    guess.has_output = any("response" in row for row in rows)
    if _found("body", rows):
        guess.state |= {"tools": "body.tools", "format": "body.response_format || body.text"}
        guess.optional |= {"tools", "format"}
    else:
        guess.optional.add("request")
        guess.notes.append("To send each request with its reply, add the batch's input to `cases`.")
    if guess.has_output:
        # A request that has no line in the output has no status either.
        has_status = _found("response.status_code", rows)
        failed = "response.status_code != `200`" if has_status else "response == `null`"
        body = "response" if _found("response.choices", rows) else "response.body"
        broke_off = (
            f"{body}.choices[?error || contains(['error', 'content_filter'], finish_reason)]"
        )
        if _found(f"{body}.output", rows):
            at_the_limit = "incomplete_details.reason == 'max_output_tokens'"
            broke_off = f"({body} | status && status != 'completed' && !({at_the_limit}))"
        guess.fields["error"] = f"error || {body}.error || {broke_off} || {failed}"
        guess.state["response"] = _reply_in(body, rows)
    return guess


def _reply_in(body: str, rows: _Rows) -> str:
    """Return where the reply is in the body of a response, whichever endpoint wrote it."""
    if _found(f"{body}.output", rows):
        return f"{body}.output[?type != 'reasoning']"  # Reasoning may be long, encrypted text.
    choices = f"{body}.choices"
    if _found(f"{choices}[0].text", rows):
        return f"({choices}[1] && {choices}[*].text) || {choices}[0].text"
    more = "tool_calls || function_call || images || audio || (content && refusal)"
    is_more_than_text = f"[1] || [?message | {more}]"
    text = "[0].message.content || [0].message.refusal"
    return f"{choices} | (({is_more_than_text}) && [*].message) || {text}"


def _langfuse(rows: _Rows) -> Guess | None:
    within = "trace." if "observations" in rows[0] and "trace" in rows[0] else ""
    if within and not _found("trace.id", rows):
        return None
    names = columns_of(rows).keys()
    has_its_own_fields = any(role_of(n) or names_an_error(n) for n in names - {"input", "output"})
    if has_its_own_fields and names.isdisjoint(_ONLY_IN_LANGFUSE):
        return None  # Many an application's log has a project or a trace id too.
    guess = Guess(fields={"id": f"{within}id"})
    for session in (f"{within}sessionId", f"{within}session_id"):
        if _found(session, rows):
            guess.fields["group"] = session
    guess.fields["error"] = "error || level == 'ERROR'"
    if within or _found("observations[0].level", rows):
        # A step that failed does not matter if the trace went on to an output.
        failed = "observations[?level == 'ERROR'"
        guess.fields["error"] = (
            f"{failed} && !parentObservationId] || (!({within}output) && {failed}])"
        )
    given, output = f"{within}input", f"{within}output"
    request = _cleaned(given, rows, guess)
    response = _cleaned(output, rows, guess, Role.OUTPUT)
    if _all_are_messages(given, rows):
        request = _whole_or_messages(given, "messages")
    if _all_are_messages(output, rows):
        response = _whole_or_messages(output, "messages[-1]")
    guess.state = {"request": request, "response": response}
    guess.for_shipped_suites["task"] = request
    parts = ("type", "name", "input", "output", "level", "statusMessage")
    step = "{" + ", ".join(f"{part}: {part}" for part in parts) + "}"
    if _all_have_messages(output, rows):
        own, calls = _whole_or_messages(output, "messages"), "observations[?type == 'TOOL']"
        trace = _with_every_call(own, f"{output}.messages", calls, step)
        guess.for_shipped_suites["trace"] = trace
    else:
        steps = f"sort_by(observations, &to_string(startTime))[*].{step}"
        has_steps = "type(observations[0]) == 'object'"  # A list of traces has only their ids.
        trace = f"({has_steps} || `null`) && {{steps: {steps}, reply: {response}}}"
        guess.for_shipped_suites["trace"] = trace
    return guess


def _whole_or_messages(place: str, messages: str) -> str:
    """Return an expression for these messages, or for the whole object if it has other fields."""
    only_those = omitting(f"{place}.{messages}", _LANGCHAIN_NOTES)
    return f"({omitting(place, ['messages'])} && {place}) || {only_those}"


def _all_have_messages(place: str, rows: _Rows) -> bool:
    return 0 < len(_found(f"{place}.messages[0]", rows)) == len(_found(place, rows))


def _all_are_messages(place: str, rows: _Rows) -> bool:
    """Return true if there are messages at this place, and no other field such as a context."""
    values = map(json_inside, _found(place, rows))
    return _all_have_messages(place, rows) and all(len(value) == 1 for value in values)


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
