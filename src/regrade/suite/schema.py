"""The suite: what is sent, what is asked, and the policy that gives a verdict."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from regrade.core.canonical import digest
from regrade.core.changed_files import PICTURES_AND_FONTS
from regrade.core.errors import suggestion
from regrade.core.label import Label, label_of_rating, number_in
from regrade.core.question import Questions
from regrade.suite.policy import Policy
from regrade.suite.questions import MAX_QUESTIONS, QuestionTable
from regrade.suite.rules import Rules, resolve
from regrade.suite.table import KeyedError, Names, Query, SuiteTable, short_form

ProviderName = Literal["typesafe", "openai-chat", "openai-decisions", "local"]
MIN_LABEL_MASS = 0.25

POLICY_LAYERS = {
    "transforms": {"values", "missing", "combiner", "observe"},
    "weights": {"weights"},
    "thresholds": {
        *("pass_at", "fail_below", "min_confidence", "gates", "vetoes"),
        *("sensitive_paths", "exempt_binaries", "calibrated_for"),
    },
}
"""The keys of a policy that can move a verdict, by layer."""

_USUAL_WORDS: dict[Label, list[Any]] = {
    "pass": ["passed", "true", "yes", 1],
    "fail": ["failed", "false", "no", 0],
}


class JudgeTable(SuiteTable):
    """Which model answers. A suite holds no address, so it cannot send the key elsewhere."""

    provider: ProviderName = Field(
        default="typesafe",
        description="TypeSafe's Jev, a chat model, OpenAI's Decisions API, or a local model.",
    )
    model: str | None = Field(
        default=None, description="Name an exact version, since thresholds fit only one model."
    )
    # These keys are left out when they are not set, so that stored suites keep their hashes.
    answers_as: str | None = Field(
        default=None,
        exclude_if=lambda name: name is None,
        description="The model that the server's replies name, if `model` is a deployment's name.",
    )
    window_tokens: int | None = Field(
        default=None,
        ge=512,
        exclude_if=lambda tokens: tokens is None,
        description="The most tokens that the model reads. Longer evidence is split beforehand.",
    )
    long_context: bool = Field(
        default=False,
        exclude_if=lambda is_on: not is_on,
        description="For typesafe: send up to 262,144 tokens whole. It is less accurate.",
    )
    min_label_mass: float = Field(
        default=MIN_LABEL_MASS,
        gt=0,
        le=1,
        exclude_if=lambda mass: mass == MIN_LABEL_MASS,
        description="For openai-chat: a reply with less probability on the labels is no answer.",
    )


def _new_query(description: str) -> Any:
    """A key that is left out while it is unset, so that stored suites keep their hashes."""
    return Field(default=None, exclude_if=lambda query: query is None, description=description)


class Fields(SuiteTable):
    """Where a case keeps its id, labels, group and tags, and which labels mean pass and fail."""

    rows: Query | None = _new_query("JMESPath to the cases in a document that holds many.")
    join: Query | None = _new_query("JMESPath to a key. Rows that share it become one case.")
    error: Query | None = _new_query(
        "JMESPath to a sign that its call failed. It is then ungraded."
    )
    id: Query = Field(default="id", description="JMESPath to the case's id.")
    trial: Query | None = _new_query(
        "JMESPath to its trial. Rows that share an id are then trials of one task."
    )
    label: Query = Field(default="label", description="JMESPath to its ground truth.")
    labels: Query = Field(
        default="labels", description="JMESPath to the truth for single questions."
    )
    group: Query = Field(default="group", description="JMESPath to the name of its group.")
    tags: Query = Field(default="tags", description="JMESPath to the tags that reports slice by.")
    pass_words: list[Any] = Field(
        default=[], alias="pass", description="The labels that mean pass."
    )
    fail_words: list[Any] = Field(
        default=[], alias="fail", description="The labels that mean fail."
    )
    pass_at: float | None = Field(
        default=None,
        allow_inf_nan=False,
        exclude_if=lambda rating: rating is None,
        description="The label is a rating, and this or more passes.",
    )
    optional: Names = Field(
        default=[],
        exclude_if=lambda names: not names,  # So that stored suites keep their hashes.
        description="Fields that are spelt correctly, although many or all cases may lack them.",
    )
    unsent: Names | None = Field(
        default=None,
        exclude_if=lambda names: names is None,
        description="All the evidence that [state] leaves out. A case with other such is ungraded.",
    )

    @field_validator("pass_words", "fail_words", mode="before", json_schema_input_type=Any)
    @classmethod
    def _listed(cls, words: Any) -> Any:
        return words if isinstance(words, list) else [words]

    @model_validator(mode="after")
    def _one_meaning_each(self) -> Self:
        if both := set(map(folded, self.pass_words)) & set(map(folded, self.fail_words)):
            raise KeyedError("fail", f'"{min(both)}" is listed under pass too')
        listed = [*self.pass_words, *self.fail_words]
        if self.pass_at is not None and any(number_in(word) is not None for word in listed):
            raise KeyedError("pass_at", "it decides every number, so list none under pass or fail")
        return self

    @cached_property
    def _meanings(self) -> dict[str, Label]:
        given: dict[Label, list[Any]] = {"pass": self.pass_words, "fail": self.fail_words}
        words = given if any(given.values()) else _USUAL_WORDS
        return {
            folded(word): label
            for label in words
            for word in (label, *words[label])
            if self.rating(word) is None
        }

    def meaning(self, word: Any) -> Label | None:
        """Return pass or fail, or None for no label or a word that the suite does not know."""
        if self.pass_at is not None and (rating := number_in(word)) is not None:
            return label_of_rating(rating, self.pass_at)
        return None if word is None else self._meanings.get(folded(word))

    def rating(self, word: Any) -> float | None:
        """Return the rating that a label spells, or None if it or the suite has no ratings."""
        return None if self.pass_at is None else number_in(word)

    def missing_pass_at(self, word: Any) -> str | None:
        """Return a message if this label is a rating that the suite gives no meaning, or None."""
        if self.meaning(word) or (number := number_in(word)) is None:
            return None
        if number in (0, 1) and not str(word).startswith("["):
            return None
        return (
            f'"{word}" is a rating, and the suite does not say which ratings pass. Under [fields],'
            " set pass_at to the lowest that does, or list every value in pass and fail."
        )


class StateField(SuiteTable):
    """One field of the evidence."""

    model_config = short_form({"type": "string"})

    source: Query = Field(alias="from", description="JMESPath into the case.")
    optional: bool = Field(default=False, description="Whether a case may lack it.")

    @model_validator(mode="before")
    @classmethod
    def _from_short_form(cls, given: Any) -> Any:
        return {"from": given} if isinstance(given, str) else given


class Suite(SuiteTable):
    """A regrade suite: the evidence to send, the questions to ask, and the policy."""

    name: str = Field(default="", description="Shown in summaries and reports.")
    cases: Names = Field(
        default=[],
        description="The files to grade if the command names none. Relative to this file.",
    )
    judge: JudgeTable = Field(default_factory=JudgeTable, description="Which model answers.")
    fields: Fields = Field(
        default_factory=Fields, description="Where to find a case's id, labels, group and tags."
    )
    state: dict[str, StateField] = Field(
        default={}, description="What is sent. By default, the case's state."
    )
    checks: dict[str, Query] = Field(
        default={}, description="JMESPath conditions. A false one fails the case, with no request."
    )
    question_tables: dict[str, QuestionTable] = Field(
        default={},
        alias="questions",
        max_length=MAX_QUESTIONS,
        description="Asked of every case, by id.",
    )
    policy: Policy = Field(default_factory=Policy, description="How answers become a verdict.")

    @model_validator(mode="after")
    def _check_own_questions(self) -> Self:
        self.check(self.questions)
        return self

    @cached_property
    def questions(self) -> Questions:
        """The suite's questions, by id."""
        return Questions({name: table.question() for name, table in self.question_tables.items()})

    @cached_property
    def required_fields(self) -> list[str]:
        """The names in [state] that are not optional."""
        return [name for name, field in self.state.items() if not field.optional]

    @property
    def conditions(self) -> list[str]:
        """The expressions of the checks, and of each question's `when`."""
        return [*self.checks.values(), *(q.when for q in self.questions.values() if q.when)]

    @cached_property
    def rules(self) -> Callable[[Questions], Rules]:
        """A function that returns the policy's rules for a case's questions."""
        policy, own = self.policy, self.questions
        own_rules = resolve(policy, own)
        known: dict[object, Rules] = {}

        def rules(questions: Questions) -> Rules:
            if questions is own:  # Most cases have only these, and hashing a shape is slow.
                return own_rules
            found = known.get(questions.shape)
            if found is None:
                if len(known) >= 1024:
                    known.clear()
                found = known[questions.shape] = resolve(policy, questions)
            return found

        return rules

    def check(self, questions: Questions) -> None:
        """Raise KeyedError unless this suite can ask these questions and weigh the answers."""
        self.rules(questions)
        for name, question in questions.items():
            for field in question.evidence:
                if self.state and field not in self.state:
                    hint = suggestion(field, self.state) or " Add it there."
                    raise KeyedError(
                        f"questions.{name}.evidence", f'[state] has no field "{field}".{hint}'
                    )

    def edited(self, **tables: Any) -> "Suite":
        """Return a copy with some top-level keys replaced, checked like any suite."""
        return Suite.model_validate(self.model_dump() | tables)

    @cached_property
    def definition(self) -> dict[str, Any]:
        """The suite as a dict, with every default filled in so that later versions agree."""
        return self.model_dump(exclude={"cases"})

    @cached_property
    def sha256(self) -> str:
        """The hash of `definition`."""
        return digest(self.definition)

    @cached_property
    def layers(self) -> dict[str, str]:
        """A hash for each layer: questions, projection, transforms, weights and thresholds."""
        tables = self.definition
        policy = dict(tables["policy"])
        if policy["exempt_binaries"] == list(PICTURES_AND_FONTS):
            del policy["exempt_binaries"]  # So that stored runs keep their hashes.
        routes = {
            name: route
            for name, question in self.questions.items()
            if (route := {k: v for k, v in question.definition.items() if k not in question.wire})
        }
        layers = {
            "questions": sorted((name, q.wire_sha256) for name, q in self.questions.items()),
            "projection": [tables["state"], tables["checks"], sorted(routes.items())],
        } | {
            layer: {key: policy[key] for key in sorted(keys) if key in policy}
            for layer, keys in POLICY_LAYERS.items()
        }
        return {layer: digest(content) for layer, content in layers.items()}


def folded(word: Any) -> str:
    """Return a label as plain text, in which `True` equals "TRUE" and `1.0` equals "1"."""
    return str(word).strip().casefold().removesuffix(".0")
