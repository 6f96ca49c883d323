"""What a field's name says about its part in a case. A name that is not here says nothing."""

import re
from enum import Enum, auto
from functools import lru_cache
from typing import Any

from regrade.core.json_text import json_inside

OWN_KEYS = ("state", "questions", "checks", "check_details", "paths")
"""The keys that are read in every case, whatever the suite says."""


class Role(Enum):
    INPUT = auto()
    """What the system under test was given."""
    CONTEXT = auto()
    OUTPUT = auto()
    """What it produced, or any text that is itself to be graded."""
    TRACE = auto()
    """A conversation or a run of an agent, which holds both."""
    OUTPUT_OR_REFERENCE = auto()
    """Some data sets keep the output under this name, and others the correct answer."""


EVIDENCE = (Role.INPUT, Role.CONTEXT, Role.OUTPUT, Role.TRACE)
REPLIERS = frozenset({"assistant", "ai", "gpt", "model"})
"""The names that chat formats give to the model."""

_GIVEN = r"(?:(?:user|customer|system|original|full|raw|input|source|task|bug)_)*"
_MADE = (
    r"(?:model|actual|generated|llm|ai|assistant|bot|agent|candidate|predicted|pred|machine|student"
    r"|rag|system)_"
)
_SUFFIX = r"(?:_(?:text|str|content|body|[abxy]|\d))?"
_SOURCES = (
    r"(?:(?:retrieved|retrieval|source|supporting|relevant|context|rag)_)?(?:contexts?|knowledge"
    r"|passages?|documents?|docs|chunks|article|evidence|background|sources|search_results|ctxs"
    rf"|source_nodes){_SUFFIX}"
)
_PATTERNS = {
    Role.OUTPUT: rf"(?:{_MADE}|final_|raw_)*(?:outputs?|responses?|completions?|predictions?"
    rf"|generations?|reply|hypothesis|diff){_SUFFIX}"
    rf"|(?:{_MADE})+(?:answers?|text|summary|translation|patch|solution|code|message|sql){_SUFFIX}"
    r"|(?:git|output|submitted|proposed)_(?:patch|diff)"
    r"|generated|candidate|submission|text|content|claim|preds?|resps",
    Role.INPUT: rf"{_GIVEN}(?:inputs?|question|prompt|query|request|instructions?|task|goal|message"
    rf"|problem|problem_statement|report|issue|ticket|spec|specification|vars|premise|utterance){_SUFFIX}"
    r"|acceptance_criteria|requirements|developer_message"
    r"|system|user|source_text|title|subject|description|choices|options",
    Role.CONTEXT: rf"{_SOURCES}"
    r"|policy|tools|tool_definitions|conventions|(?:chat_|conversation_)?history",
    Role.TRACE: r"(?:agent_|chat_)?(?:messages|trace|trajectory|traj|transcript|conversations?"
    r"|dialog|dialogue|turns|(?:intermediate_)?steps|(?:tool|function)_calls|tool_uses|tools_called"
    r"|tool_(?:results|outputs)|observations|spans)",
    Role.OUTPUT_OR_REFERENCE: rf"(?:final_)?(?:answers?|patch|summary|translation){_SUFFIX}",
}
# Each is matched against a whole name in snake case.
LABEL_NAME = re.compile(
    r"(.+_)?(labels?|verdict|reward|passed|resolved|(is_)?correct)|pass|success"
)
_TRUTH = re.compile(
    r"(.+_)?(labels?|verdict|reward|expect(ed|ations?)?|ideal|gold(en)?|truths?|correct)(_.+)?"
)
_ANSWER = re.compile(
    r"(.+_)?(targets?|references?|solutions?|scores?|grades?|ratings?|judge?ments?|annotations?)"
    r"|(reference|ref|human|true|grading)_.+|(target|best)_(answer|output|text)|answer_key|gt"
    r"|assert(s|ions?)?|outcome|critique|rationale|explanation|reason|(fail|pass)_to_pass"
)
_CALLS_ERROR = re.compile(
    r"(?:(?:api|call|generation|inference|llm|provider|request|run|model|agent|http|client|server"
    r"|runtime|execution|exec|response|prediction|gen"
    r"|openai|anthropic|is|has|last|task|job)_)?(?:err|error|exception|traceback|stack_?trace)"
    r"(?:_(?:message|msg|code|text|str|reason|details?|info|traceback))?(?:_[xy])?"
    r"|exception_type|exc_info|errored"
)
"""`errors` and `error_type` are not here, since they are usual names for what a person marked."""


@lru_cache(maxsize=4096)
def role_of(name: str) -> Role | None:
    word = snake_case(name)
    return next((role for role, pattern in _PATTERNS.items() if re.fullmatch(pattern, word)), None)


@lru_cache(maxsize=4096)
def is_an_answer_key(name: str) -> bool:
    """Return true for a name that suggests the correct answer or an earlier grade."""
    return any(pattern.fullmatch(snake_case(name)) for pattern in (LABEL_NAME, _TRUTH, _ANSWER))


@lru_cache(maxsize=4096)
def names_an_error(name: str) -> bool:
    """Return true for a name under which a harness says why a call failed."""
    return bool(_CALLS_ERROR.fullmatch(snake_case(name)))


@lru_cache(maxsize=4096)
def names_sources(name: str) -> bool:
    """Return true for a name of the texts that a reply should rest on."""
    return bool(re.fullmatch(_SOURCES, snake_case(name)))


def names_another_thing(name: str, than: str) -> bool:
    """Return true if a similar name has its own meaning, as `content` and `context_id` have."""
    role, other_role = role_of(name), role_of(than)
    is_about_it = bool(re.search(r"_(?:ids?|count|length|type)$", snake_case(name)))
    return is_about_it or (None not in (role, other_role) and role is not other_role)


def names_a_model(name: str) -> bool:
    """Return true for an output whose name says that a model made it."""
    is_named_so = re.match(rf"(?!system_message){_MADE}|predict|generat", snake_case(name))
    return bool(is_named_so) and role_of(name) is Role.OUTPUT


def snake_case(name: str) -> str:
    return re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", "_", name).strip("_").lower()


def speakers_in(value: Any) -> set[str]:
    """Return who speaks in a list of chat messages, or nothing if the value is not one."""
    items = json_inside(value)
    if type(items) is not list or not all(type(item) is dict for item in items):
        return set()
    names = [item.get("role") or item.get("from") or item.get("type") for item in items]
    speakers = {name.lower() for name in names if type(name) is str}
    return speakers if speakers & {"user", "human", "assistant", "ai", "system", "gpt"} else set()
