"""How answers become a verdict: gates, vetoes, weights and thresholds."""

from collections.abc import Collection, Iterator
from fnmatch import fnmatchcase
from typing import Annotated, Any, Literal, Self

from pydantic import Field, ValidationInfo, model_validator

from regrade.core.changed_files import PICTURES_AND_FONTS
from regrade.suite.table import (
    ABOUT_TO_GRADE,
    Globs,
    KeyedError,
    Names,
    Share,
    SuiteTable,
    short_form,
)


class GateRule(SuiteTable):
    """Thresholds on one question's value. One that is left out is taken from the policy."""

    fail_below: Share | None = Field(default=None, description="A lower value fails the case.")
    pass_at: Share | None = Field(default=None, description="A lower value cannot pass.")

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.fail_below is not None and self.pass_at is not None:
            _check_order(self.fail_below, self.pass_at)
        return self


class VetoRule(SuiteTable):
    """A threshold on the probability of a harmful statement."""

    review_at: Share = Field(description="At this probability or more, the case needs review.")


class ValueRule(SuiteTable):
    """How an answer becomes a value from 0 to 1, where higher is better."""

    harm: bool = Field(default=False, description="True if the statement describes something bad.")
    levels: list[Share] | None = Field(
        default=None, description="The value of each level of a Score."
    )
    accept: Names | None = Field(
        default=None, description="The options of a Choice that are worth 1."
    )
    options: dict[str, Share] | None = Field(default=None, description="The value of each option.")

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if sum(map(bool, (self.harm, self.levels, self.accept, self.options))) != 1:
            raise ValueError("give exactly one of harm = true, levels, accept and options")
        return self


class MissingRule(SuiteTable):
    """What to do when a question does not apply to a case."""

    model_config = short_form(
        {"enum": ["unscorable", "renormalise", "renormalize", "review", "fail"]}
    )

    then: Literal["unscorable", "renormalise", "impute", "review", "fail"] = Field(
        default="impute", description="The verdict, or how to compute the composite without it."
    )
    impute: Share | None = Field(
        default=None, description="The value to use in place of the question's."
    )

    @model_validator(mode="before")
    @classmethod
    def _from_short_forms(cls, given: Any) -> Any:
        if isinstance(given, dict | MissingRule):
            return given
        word = str(given).replace("normalize", "normalise")
        if word not in ("unscorable", "renormalise", "review", "fail"):
            raise ValueError(
                'write "unscorable", "renormalise", "review", "fail" or { impute = 0 }'
            )
        return {"then": word}

    @model_validator(mode="after")
    def _states_its_value(self) -> Self:
        if (self.then == "impute") != (self.impute is not None):
            raise ValueError("to impute, state the value and nothing else, as in { impute = 0 }")
        return self

    @property
    def holds(self) -> bool:
        """True if `then` is a verdict, and not a way to find the composite."""
        return self.then not in ("renormalise", "impute")


class Costs(SuiteTable):
    """What each outcome costs, in any one unit. A right verdict costs nothing."""

    false_pass: float = Field(ge=0, le=1e12, description="A bad case passes.")
    false_fail: float = Field(ge=0, le=1e12, description="A good case fails.")
    review: float = Field(ge=0, le=1e12, description="A person reviews a case.")

    @model_validator(mode="after")
    def _not_all_free(self) -> Self:
        if not (self.false_pass or self.false_fail or self.review):
            raise ValueError("they are all 0. Give at least one a cost above 0")
        return self


class Policy(SuiteTable):
    """How answers become a verdict.

    Each answer becomes a value from 0 to 1. The *composite* is the weighted mean of the values.
    A question with no gate, veto or weight is a gate at `fail_below` and `pass_at`. So with no
    policy at all, a case fails if any value is under 0.5, passes if every value is 0.9 or more,
    and otherwise needs review.

    In the tables below, each key is a question's id, or a pattern such as "criterion_*".
    """

    claim: str = Field(
        default="", description="What the composite stands for, and what follows from it."
    )
    pass_at: Share = Field(default=0.9, description="A composite at this or over passes.")
    fail_below: Share = Field(default=0.5, description="A composite under this fails.")
    min_confidence: Share = Field(
        default=0.5, description="A weighted Score with less confidence needs review."
    )
    combiner: Literal["mean", "minimum"] = Field(
        default="mean", description="How the weighted values become the composite."
    )
    gates: dict[str, GateRule] = Field(
        default={},
        description="Questions that must reach a threshold, whatever the other answers are.",
    )
    vetoes: dict[str, VetoRule] = Field(
        default={},
        description="Questions about a harm. If one is likely enough, the case needs review.",
    )
    weights: dict[str, Annotated[float, Field(ge=0, le=1e9)]] = Field(
        default={},
        description="Scaled to sum to 1. A pattern's weight is split evenly over its matches.",
    )
    weight_bounds: dict[str, Annotated[list[Share], Field(min_length=2, max_length=2)]] = Field(
        default={}, description="The lowest and highest share that fitting may give to a weight."
    )
    values: dict[str, ValueRule] = Field(default={}, description="How answers become values.")
    missing: dict[str, MissingRule] = Field(
        default={}, description="What to do when a question does not apply."
    )
    observe: Names = Field(
        default=[], description="Questions that are recorded, and get no gate by default."
    )
    sensitive_paths: Globs = Field(
        default=[],
        description="A case needs review if it changes one of these, or if its paths are unknown.",
    )
    exempt_binaries: Globs = Field(
        default=list(PICTURES_AND_FONTS),
        description="Files that may change although the judge cannot read them.",
    )
    calibrated_for: str | None = Field(
        default=None,
        description="The model that the thresholds fit. A pass by another model needs review.",
    )
    min_pass_rate: Share | None = Field(
        default=None, description="Exit 0 when this share of cases pass."
    )
    max_ungraded: int = Field(
        default=0, ge=0, description="More ungraded cases than this give exit 4."
    )
    costs: Costs | None = Field(
        default=None,
        exclude_if=lambda costs: costs is None,  # So that stored suites keep their hashes.
        description="With these, a fit takes the cheapest thresholds. They decide nothing.",
    )

    @model_validator(mode="after")
    def _check_weights_and_thresholds(self) -> Self:
        _check_order(self.fail_below, self.pass_at)
        if self.weights and not any(self.weights.values()):
            raise KeyedError("weights", "they sum to zero. Give at least one a weight above 0")
        for key, (low, high) in self.weight_bounds.items():
            if key not in self.weights or low > high:
                raise KeyedError(
                    f"weight_bounds.{key}", "give [lowest, highest] for a key of policy.weights"
                )
        bounds = [self.weight_bounds.get(key, (0, 1)) for key in self.weights]
        if bounds and not sum(b[0] for b in bounds) - 1e-9 <= 1 <= sum(b[1] for b in bounds) + 1e-9:
            raise KeyedError("weight_bounds", "no weights within them sum to 1. Widen them")
        return self

    @model_validator(mode="after")
    def _check_vetoed_levels(self, info: ValidationInfo) -> Self:
        """Rising levels could be values or harms, and the wrong reading passes the worst cases."""
        for key in (*self.vetoes, *self.values) if info.context is ABOUT_TO_GRADE else ():
            veto, value = key_for(key, self.vetoes), key_for(key, self.values)
            levels = self.values[value].levels if value else None
            if veto and levels and levels[-1] >= levels[0]:
                falling = ", ".join(f"{1 - level:g}" for level in levels)
                pass_at = 1 - self.vetoes[veto].review_at
                raise KeyedError(
                    f"values.{value}.levels",
                    "a veto's top level is its worst, and levels are values, so they must fall, as"
                    f" in [{falling}]. If the top level is the best, replace the veto with"
                    f" gates.{veto} = {{ fail_below = 0, pass_at = {pass_at:g} }}",
                )
        return self

    def named(self) -> Iterator[tuple[str, str]]:
        """Yield the table and the key for each question id or pattern that the policy names."""
        for table in ("gates", "vetoes", "weights", "values", "missing", "observe"):
            for key in getattr(self, table):
                yield table, key


def key_for(name: str, keys: Collection[str]) -> str | None:
    """Return the key for a question: its own id, or else the first pattern that matches."""
    if name in keys:
        return name
    return next((key for key in keys if fnmatchcase(name, key)), None)


def _check_order(fail_below: float, pass_at: float) -> None:
    if fail_below > pass_at:
        raise KeyedError(
            "fail_below", f"{fail_below} is above pass_at, {pass_at}. Lower it, or raise pass_at"
        )
