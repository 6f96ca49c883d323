"""What is asked of the judge."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from regrade.core.canonical import digest, sha256, to_bytes

Combine = Literal["all", "any", "requirement"]
"""How the answers on the parts of split evidence are combined."""

PartCheck = Literal["no_conflict", "enough", "unrelated"]
"""What else each part of split evidence is asked about a requirement."""

_SUFFIXES: dict[PartCheck, str] = {
    "no_conflict": " (no conflict)",
    "enough": " (enough)",
    "unrelated": " (unrelated)",
}
"""Each such question's id is the requirement's, with this ending."""
_SUBSETS_KEPT = 32
CRITERION_LEAD = "The diff meets this acceptance criterion: "
"""Begins a question whose other words are a spec's, and so are not the suite's to rewrite."""


def part_check_id(name: str, check: PartCheck) -> str:
    """Return the id of one of the questions that a part is also asked about this requirement."""
    return name + _SUFFIXES[check]


def part_check_of(name: str) -> PartCheck | None:
    """Return which of a part's added questions has this id, or None for any other question."""
    return next((check for check, suffix in _SUFFIXES.items() if name.endswith(suffix)), None)


def requirement_of(name: str) -> str:
    """Return the id of the requirement that a part's added question is about. Others are kept."""
    check = part_check_of(name)
    return name.removesuffix(_SUFFIXES[check]) if check else name


@dataclass(frozen=True)
class Question:
    """A yes/no question (a Noul), a Score or a Choice. Only the first three fields are sent."""

    type: Literal["noul", "score", "choice"]
    instructions: Any = None
    criteria: Any = None
    evidence: tuple[str, ...] = ()
    paths: tuple[str, ...] = ()
    combine: Combine | None = None
    when: str | None = None

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> "Question":
        """Return the question that has this `definition`."""
        lists = {key: tuple(fields.get(key, ())) for key in ("evidence", "paths")}
        return cls(**{**fields, **lists})

    @cached_property
    def wire(self) -> dict[str, Any]:
        """The fields that are sent to the judge."""
        fields = {"type": self.type, "instructions": self.instructions, "criteria": self.criteria}
        return {key: value for key, value in fields.items() if value is not None}

    @cached_property
    def wire_sha256(self) -> str:
        """Equal for any two questions that the judge cannot tell apart."""
        return digest(self.wire)

    @cached_property
    def routed_sha256(self) -> str:
        """Equal for any two that are also asked of the same cases, on the same evidence."""
        return digest((self.wire, self.evidence, self.paths, self.when))

    @cached_property
    def definition(self) -> dict[str, Any]:
        """The question as a suite would spell it."""
        unsent = {key: getattr(self, key) for key in ("evidence", "paths", "combine", "when")}
        return self.wire | {key: value for key, value in unsent.items() if value}

    @cached_property
    def sha256(self) -> str:
        """The hash of `definition`."""
        return digest(self.definition)

    @cached_property
    def text(self) -> str:
        """The question's wording, as a reason quotes it."""
        wording = self.criteria if self.instructions is None else self.instructions
        return wording if isinstance(wording, str) else to_bytes(wording).decode()

    @cached_property
    def outcomes(self) -> tuple[str, ...]:
        """The keys of an answer's `probabilities`: level numbers, or options."""
        if self.type == "score":
            return tuple(str(level) for level in range(len(self.criteria)))
        return tuple(self.criteria) if self.type == "choice" else ()

    @cached_property
    def part_checks(self) -> dict[PartCheck, "Question"]:
        """For a requirement: what each part of split evidence is also asked."""

        def about_a_part(statement: str, note: str, combine: Combine) -> Question:
            wording = f"{statement}: {self.text}\nThis is only one part of the evidence{note}"
            return Question("noul", wording, None, self.evidence, self.paths, combine, self.when)

        return {
            "no_conflict": about_a_part(
                "Nothing here goes against", ", so what it leaves out does not count.", "all"
            ),
            "enough": about_a_part(
                "What is here does all the work that this asks for",
                ". It does not do all the work if it has none of it, or if work is asked for each"
                " thing of a kind, of which other parts may have more.",
                "any",
            ),
            "unrelated": about_a_part(
                "Nothing here has anything to do with",
                ". It has to do with it if it holds any of the work that is asked for, or anything"
                " for which that work is asked.",
                "all",
            ),
        }


class Questions(dict[str, Question]):
    """Questions by id. Never change one: most cases share the same object and its cached bytes."""

    @cached_property
    def wire_bytes(self) -> bytes:
        """The questions as the JSON that is sent to the judge."""
        return to_bytes({name: question.wire for name, question in self.items()})

    @cached_property
    def definition(self) -> dict[str, str]:
        """Each question's hash, by id."""
        return {name: question.sha256 for name, question in self.items()}

    @cached_property
    def sha256(self) -> str:
        """The hash of `definition`."""
        return sha256(to_bytes(self.definition))

    @cached_property
    def by_wire(self) -> dict[str, str]:
        """Each question's id, by the hash of what is sent. An id never changes an answer."""
        return {question.wire_sha256: name for name, question in self.items()}

    @cached_property
    def shape(self) -> tuple[tuple[str, str, tuple[str, ...]], ...]:
        """Each id with its type and outcomes. A policy's rules depend on nothing else."""
        return tuple((name, question.type, question.outcomes) for name, question in self.items())

    @cached_property
    def types(self) -> dict[str, str]:
        """Each question's type, by id."""
        return {name: question.type for name, question in self.items()}

    @cached_property
    def for_parts(self) -> "Questions":
        """What each part of split evidence is asked: these, and the checks of each requirement."""
        added = {
            part_check_id(name, check): added_question
            for name, question in self.items()
            if self.is_a_requirement(name)
            for check, added_question in question.part_checks.items()
        }
        return Questions(self | added) if added else self

    def is_a_requirement(self, name: str) -> bool:
        """Return true if one part of split evidence may meet this question, and another break it.

        Suites copied from 0.1.0 have `combine = "any"` on their acceptance criteria.
        """
        question = self[name]
        if question.combine == "any" and question.type == "noul":
            return name.startswith("criterion_") and not part_check_of(name)
        return question.combine == "requirement"

    @cached_property
    def selective(self) -> bool:
        """Whether any question is for only some cases, or for only some of the evidence."""
        return any(q.when or q.evidence or q.paths for q in self.values())

    def only(self, names: Iterable[str]) -> "Questions":
        """Return the questions that have these ids."""
        ids = tuple(dict.fromkeys(names))
        if len(ids) == len(self):
            return self
        if (chosen := self._subsets.get(ids)) is None:
            chosen = Questions({name: self[name] for name in ids})
            if len(self._subsets) < _SUBSETS_KEPT:
                self._subsets[ids] = chosen
        return chosen

    @cached_property
    def _subsets(self) -> dict[tuple[str, ...], "Questions"]:
        """Many cases leave out the same questions, so they can share the rest's bytes and hash."""
        return {}
