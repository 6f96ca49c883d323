"""A plain Python function as the judge."""

import asyncio
import math
import time
from collections.abc import Mapping
from functools import partial
from inspect import isawaitable, iscoroutinefunction, ismethod, signature
from typing import Any

import anyio
from pydantic_core import from_json

from regrade.core.answer import Answer, NoulAnswer
from regrade.core.canonical import digest
from regrade.core.errors import RegradeError
from regrade.core.function_judge import JudgeFunction
from regrade.core.question import Question
from regrade.core.request import Failure, Remedy, Reply, Request
from regrade.judge.distributions import answer_from
from regrade.judge.interface import ClosableJudge
from regrade.judge.provider import FUNCTION, Address, Provider
from regrade.judge.providers.function_errors import failure_for
from regrade.suite.schema import JudgeTable

_EXAMPLE = '{"polite": 0.93, "clarity": [0.0, 0.2, 0.8], "topic": {"billing": 0.9, "other": 0.1}}'
_FORM = (
    f"`judge(state, questions)`, plain or async, that returns probabilities such as {_EXAMPLE}."
    " See help(regrade.JudgeFunction)."
)
_WRONG_FORM = {
    "noul": "the function must give a yes/no question one probability, such as 0.93",
    "score": "the function must give a Score a list, with one probability for each level",
    "choice": "the function must give a Choice a dict, with probabilities by option",
}


class FunctionJudge:
    def __init__(self, function: JudgeFunction) -> None:
        self._function = function
        self._is_async = iscoroutinefunction(function)
        self._threads = anyio.CapacityLimiter(math.inf)  # The scheduler sets the limit.

    async def ask(self, request: Request, model: str) -> Reply | Failure:
        started_s = time.perf_counter()
        # Each call has its own copies, so the function may change them.
        state, questions = from_json(request.state), from_json(request.questions.wire_bytes)
        try:
            given = await self._call(state, questions)
        except Exception as error:
            return failure_for(error, request)
        except (asyncio.CancelledError, BaseExceptionGroup) as error:
            if (task := asyncio.current_task()) and task.cancelling():
                raise
            return failure_for(error, request)  # Something that the function awaited was cancelled.
        if not isinstance(given, Mapping):
            cause = f"the judge function returned {type(given).__name__}, and not a dict such as"
            return Failure(Remedy.GIVE_UP, f"{cause} {_EXAMPLE}")
        answers, faults = {}, {}
        for name, question in request.questions.items():
            if (value := given.get(name)) is None:
                continue
            if (answer := _answer(question, value)) is None:
                faults[name] = _WRONG_FORM[question.type]
            else:
                answers[name] = answer
        return Reply(model, answers, faults, None, round((time.perf_counter() - started_s) * 1000))

    async def _call(self, state: Any, questions: dict[str, Any]) -> object:
        if self._is_async:
            given = self._function(state, questions)
        else:
            given = await anyio.to_thread.run_sync(
                self._function, state, questions, abandon_on_cancel=True, limiter=self._threads
            )
        return await given if isawaitable(given) else given

    async def aclose(self) -> None:
        """Do nothing. Whatever the function uses is the caller's to close."""


def _answer(question: Question, value: Any) -> Answer | None:
    """Returns None if the value has the wrong form. Its range is checked like any judge's."""
    if question.type == "noul":
        probability = _number(value)
        return None if probability is None else NoulAnswer(probability)
    if question.type == "choice":
        if not (isinstance(value, Mapping) and value.keys() <= set(question.outcomes)):
            return None
        value = [value.get(option, 0.0) for option in question.outcomes]
    listed = _plain(value)
    if not (isinstance(listed, list | tuple) and len(listed) == len(question.outcomes)):
        return None
    shares = [share for share in map(_number, listed) if share is not None]
    return answer_from(question, shares) if len(shares) == len(listed) else None


def _number(value: Any) -> float | None:
    number = _plain(value)
    if isinstance(number, bool) or not isinstance(number, int | float):
        return None
    return float(number) if abs(number) < 2**53 else None


def _plain(value: Any) -> object:
    """Returns NumPy's and PyTorch's numbers and arrays as Python's own."""
    return value.tolist() if hasattr(value, "tolist") else value


class FunctionProvider(Provider):
    is_remote = False
    name = FUNCTION

    def __init__(self, table: JudgeTable, function: JudgeFunction) -> None:
        super().__init__(table, Address())
        _check_signature(function)
        self._function = function

    def open(self, model: str, *, has_answered: bool) -> ClosableJudge:
        return FunctionJudge(self._function)

    def limits(self) -> dict[str, float | None]:
        unlimited = {"rpm": None, "tps": None, "timeout_s": math.inf}
        return unlimited | {"concurrency": 16, "price_usd_per_mtok": None}

    def default_model(self) -> str:
        return name_of(self._function)

    def prompt(self) -> str:
        return identity_of(self._function)  # A suite gives its name to any function.


def name_of(function: JudgeFunction) -> str:
    if isinstance(function, partial):
        return name_of(function.func)
    return getattr(function, "__name__", type(function).__name__)


def identity_of(function: Any) -> str:
    """Returns what tells a function from others, and is the same in every process."""
    if isinstance(function, partial):
        given = [*enumerate(function.args), *sorted(function.keywords.items())]
        plain = [pair for pair in given if isinstance(pair[1], str | int | float)]
        return f"{identity_of(function.func)}({digest(repr(plain))[:8]})"
    if ismethod(function) and not isinstance(function.__self__, type):
        return f"{identity_of(type(function.__self__))}.{function.__name__}"
    named = function if hasattr(function, "__qualname__") else type(function)
    name = f"{named.__module__}.{named.__qualname__}"
    if name.endswith("<lambda>"):
        code = function.__code__
        constants = [each for each in code.co_consts if isinstance(each, str | int | float)]
        made_of = (code.co_code, code.co_names, code.co_freevars, constants)
        return f"{name}({digest(repr(made_of))[:8]})"
    return name


def _check_signature(function: JudgeFunction) -> None:
    try:
        signature(function).bind("state", "questions")
    except ValueError:
        pass  # A function that is not written in Python may not say what it takes.
    except TypeError:
        if hasattr(function, "ask"):
            raise RegradeError(
                "judge: an object with an `ask` method is no longer a judge. Make `ask` a"
                f" function {_FORM}"
            ) from None
        raise RegradeError(f"judge: it must be a function {_FORM}") from None
