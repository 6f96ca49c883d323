"""What is preferred: gates, vetoes, weights and bands."""

from collections.abc import Collection, Iterator
from fnmatch import fnmatchcase
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from regrade.suite.table import KeyedError, Names, Share, Table


class Gate(Table):
    """Lines on one question's value. One that is left out is the policy's own."""

    fail_below: Share | None = None
    pass_at: Share | None = None

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.fail_below is not None and self.pass_at is not None:
            _check_order(self.fail_below, self.pass_at)
        return self


class Veto(Table):
    """A line on the probability of a harmful statement."""

    review_at: Share


class Value(Table):
    """How an answer becomes a value from 0 to 1, where higher is better."""

    harm: bool = False
    levels: list[Share] | None = None
    accept: Names | None = None
    options: dict[str, Share] | None = None

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if sum(map(bool, (self.harm, self.levels, self.accept, self.options))) != 1:
            raise ValueError("give exactly one of harm = true, levels, accept and options")
        return self


class Missing(Table):
    """What to do when a weighted question does not apply to a case."""

    then: Literal["unscorable", "renormalise", "impute", "review", "fail"]
    impute: Share | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_short_forms(cls, given: Any) -> Any:
        if isinstance(given, str):
            return {"then": given.replace("normalize", "normalise")}
        return {"then": "impute"} | given if isinstance(given, dict) else given

    @model_validator(mode="after")
    def _states_its_value(self) -> Self:
        if (self.then == "impute") != (self.impute is not None):
            raise ValueError("to impute, state the value and nothing else, as in { impute = 0 }")
        return self


class Policy(Table):
    """How answers become a verdict. A key under it is a question's id, or a pattern."""

    claim: str = ""
    pass_at: Share = 0.9
    fail_below: Share = 0.5
    min_confidence: Share = 0.5
    combiner: Literal["mean", "minimum"] = "mean"
    gates: dict[str, Gate] = Field(default_factory=dict)
    vetoes: dict[str, Veto] = Field(default_factory=dict)
    weights: dict[str, Annotated[float, Field(ge=0)]] = Field(default_factory=dict)
    values: dict[str, Value] = Field(default_factory=dict)
    missing: dict[str, Missing] = Field(default_factory=dict)
    observe: Names = Field(default_factory=list)
    sensitive_paths: Names = Field(default_factory=list)
    calibrated_for: str | None = None
    min_pass_rate: Share | None = None
    max_ungraded: Annotated[int, Field(ge=0)] = 0

    @model_validator(mode="after")
    def _can_decide(self) -> Self:
        _check_order(self.fail_below, self.pass_at)
        if self.weights and not any(self.weights.values()):
            raise KeyedError("weights", "they sum to zero. Give at least one a weight above 0")
        return self

    def named(self) -> Iterator[tuple[str, str]]:
        """Each id or pattern that the policy names, after the table that names it."""
        for table in ("gates", "vetoes", "weights", "values", "missing", "observe"):
            for key in getattr(self, table):
                yield table, key


def key_for(name: str, keys: Collection[str]) -> str | None:
    """The key that rules a question: its own id, else the first pattern that matches."""
    if name in keys:
        return name
    return next((key for key in keys if fnmatchcase(name, key)), None)


def _check_order(fail_below: float, pass_at: float) -> None:
    if fail_below > pass_at:
        raise KeyedError(
            "fail_below", f"{fail_below} is above pass_at, {pass_at}. Lower it, or raise pass_at"
        )
