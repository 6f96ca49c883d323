"""What people say about a case."""

import re
from typing import Any, Literal

from msgspec import Struct

from regrade.core.canonical import digest

Label = Literal["pass", "fail"]
QuestionLabel = bool | int | float | str
"""Whether a Noul's statement holds, a Score's level from 0 (or a mean), or a Choice's option."""
Sampling = Literal["queue", "random"]
"""How a case was chosen for labelling: because it was held, or at random."""

UNNAMED = "unnamed"
"""How the reviewer of labels with no name is shown."""
SAMPLE_TAG = "label_sample"
"""The tag under which a cases file keeps how its label was chosen."""
DRAWN_TAG = "label_when_drawn"
"""The tag under which it keeps the label given in a random sample, if the label is now another."""
OUTCOME_TAG = "label_outcome"
"""The tag under which a cases file keeps what later happened in the real world."""

# A comma before exactly three digits may separate thousands.
_NUMBER = re.compile(r"[+-]?(\d{1,15}(\.\d*|,(?!\d{3}$)\d+)?|\.\d+)([eE][+-]?\d\d?)?", re.ASCII)


class LabelEvent(Struct, frozen=True, kw_only=True):
    """One action of one reviewer on one case. What it leaves as None stays as it was."""

    order: int
    """Milliseconds since 1970, raised if need be to follow the case's earlier events."""
    time: str | None = None
    unread_time: str | None = None
    """The time that its row gave, if that could not be read or had not yet come."""
    reviewer: str | None = None
    label: Label | None = None
    rating: float | None = None
    """The number that `label` was read from, if the reviewer gave a rating."""
    blind: bool = False
    """True if `label` was given before its author had seen the grader's answer."""
    override: bool = False
    reason: str | None = None
    sample: Sampling | None = None
    population: str | None = None
    """For a random sample, a hash of all the cases that it was drawn from. Format 1 has none."""
    labels: dict[str, Any] = {}
    outcome: Label | None = None
    covers: tuple[str, ...] = ()
    """The causes that a pass releases, as decide/releases.py names them."""
    own_questions: tuple[str, ...] = ()
    """For a fail or a rating, the hashes of the questions that its case added to the suite's."""
    settles: tuple[str, ...] = ()
    """For an override, the `id` of each event that the case had when it was given."""
    undoes: str | None = None
    """The `id` of the event that this one takes back."""
    replaces_all: bool = False
    """True if it replaces every earlier event, whoever made it, as labels in format 1 do."""

    @property
    def may_count_against(self) -> bool:
        """True for a fail, and for any rating, which may be a fail under another `pass_at`."""
        return self.label == "fail" or self.rating is not None

    @property
    def id(self) -> str:
        """A hash of who said what, and when. In runs that are combined, `order` is not unique."""
        said = self.label if self.rating is None else float(self.rating)
        answers = sorted(self.labels.items())
        return digest([self.order, self.reviewer, said, self.reason, answers, self.outcome])[:16]


class ReviewerLabel(Struct, frozen=True):
    """What one reviewer says about a case now."""

    reviewer: str | None = None
    """Their name. All labels with no name count as one reviewer's."""
    label: Label | None = None
    """None if they only answered single questions, or gave an outcome."""
    rating: float | None = None
    reason: str | None = None
    time: str | None = None
    """When they gave `label`, in ISO 8601. With no label, when they last said anything."""
    override: bool = False
    overruled: bool = False
    """True if an override settled the case against this label."""
    sample: Sampling | None = None
    """How the case came to them. A case that was drawn at random stays so."""
    labels: dict[str, Any] = {}
    """Their answers to single questions, by id."""
    outcome: Label | None = None
    covers: frozenset[str] = frozenset()
    """The causes that their pass releases."""
    blind_label: Label | None = None
    """The label that they gave before they saw the grader's answer, if they gave one."""
    populations: frozenset[str | None] = frozenset()
    """A hash of each set of cases in whose random sample they labelled this one."""

    @property
    def name(self) -> str:
        """The reviewer's name, or "unnamed"."""
        return self.reviewer or UNNAMED

    @property
    def says(self) -> str:
        """The label in a few words, such as "fail", "pass (rated 4)" or "fail (overruled)"."""
        remarks = [] if self.rating is None else [f"rated {self.rating:g}"]
        if self.overruled:
            remarks.append("overruled")
        elif self.override:
            remarks.append("override")
        if self.blind_label:
            unchanged = self.blind_label == self.label
            remarks.append("blind" if unchanged else f"changed from a blind {self.blind_label}")
        label = self.label or "no label"
        return f"{label} ({', '.join(remarks)})" if remarks else label

    @property
    def in_words(self) -> str:
        """Who says what and why, such as 'reviewer-a says fail: "It is rude."'."""
        said = f"{self.name} says {self.says}"
        return f'{said}: "{self.reason}"' if self.reason else said

    @property
    def answers_in_words(self) -> str:
        """Their answers to single questions and their outcome, such as "tone: 2, safe: true"."""
        said = [
            f"{name}: {str(answer).lower() if isinstance(answer, bool) else answer}"
            for name, answer in self.labels.items()
        ]
        return ", ".join([*said, f"outcome: {self.outcome}"] if self.outcome else said)


class Review(Struct, frozen=True):
    """The combined result of the reviewers' labels on a case."""

    label: Label | None = None
    """The reviewers' label. If they disagree it is the majority's, and None for a tie.
    If they all gave ratings, the mean rating decides it."""
    override: bool = False
    """True if the label may overturn a fail."""
    reason: str | None = None
    reviewer: str | None = None
    """Who gave that label last."""
    time: str | None = None
    sample: Sampling | None = None
    labels: dict[str, Any] = {}
    """Their answers to single questions, by id: the mean of a Score's levels, and otherwise the
    majority's answer. A tie is left out."""
    outcome: Label | None = None
    """What later happened in the real world."""
    disputed: tuple[tuple[str | None, Label], ...] = ()
    """Each reviewer with their label, if they disagree. Otherwise it is empty."""
    covers: frozenset[str] = frozenset()
    """The causes that their pass releases."""
    events: int = 0
    """The number of label events on the case, including any that were taken back."""
    rating: float | None = None
    """The mean of the reviewers' ratings, if they gave any."""
    reviewers: tuple[ReviewerLabel, ...] = ()
    """What each reviewer says, oldest first."""
    truth: Label | None = None
    """The label that the grader is measured against. It is `label`, unless a reviewer changed a
    blind label after seeing the grader's answer: then the blind one counts here."""
    truth_outside_queue: Label | None = None
    """`truth`, without what was said in the review queue."""
    draws: tuple[tuple[str | None, Label | None], ...] = ()
    """For each random sample that holds the case, oldest first: a hash of the cases that it was
    drawn from, and `truth` by only the labels that were given in it."""

    def __bool__(self) -> bool:
        return any(each.label or each.labels or each.outcome for each in self.reviewers)

    @property
    def who_said_what(self) -> list[str]:
        """Each reviewer's label of the whole case, with their reason."""
        return [each.in_words for each in self.reviewers if each.label]

    def by(self, reviewer: str | None) -> ReviewerLabel:
        """What one reviewer says.

        Args:
            reviewer: Their name, or None for the labels that have no name.

        Returns:
            Their label. Its fields are empty if they have said nothing.
        """
        found = (each for each in self.reviewers if each.reviewer == reviewer)
        return next(found, ReviewerLabel(reviewer))


def number_in(word: Any) -> float | None:
    """The number that a label spells, or the mean of a list of numbers. None for any other word."""
    text = str(word).strip()
    if not (text.startswith("[") and text.endswith("]")):
        return float(text.replace(",", ".")) if _NUMBER.fullmatch(text) else None
    parts = [part.strip(" '\"") for part in text[1:-1].split(",")]
    return sum(map(float, parts)) / len(parts) if all(map(_NUMBER.fullmatch, parts)) else None


def label_of_rating(rating: float, pass_at: float) -> Label:
    """A rating that equals `pass_at` passes, whatever the sum behind a mean did to it."""
    return "pass" if round(rating - pass_at, 9) >= 0 else "fail"
