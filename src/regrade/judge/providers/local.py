"""A judge that needs no key: an entailment model, run on this machine."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from typing import Any

from pydantic_core import from_json

from regrade.core.answer import Answer, NoulAnswer
from regrade.core.canonical import to_bytes
from regrade.core.errors import RegradeError
from regrade.core.question import Question
from regrade.core.request import Failure, Remedy, Reply, Request
from regrade.judge.distributions import DECIMALS, answer_from
from regrade.judge.interface import ClosableJudge
from regrade.judge.local_model.batches import BatchQueue
from regrade.judge.local_model.entailment import DeviceError, EncodedPair, EntailmentModel
from regrade.judge.local_model.files import locate
from regrade.judge.provider import Provider

SUGGESTED_MODEL = "MoritzLaurer/deberta-v3-base-zeroshot-v2.0"


class LocalJudge:
    """`model` is a name on the Hugging Face Hub, `name@revision`, or a folder."""

    def __init__(self, model: str) -> None:
        try:
            with _quiet_libraries():
                folder, self.served_model = locate(model)
                self._model = EntailmentModel(folder)
        except DeviceError:
            raise
        except ImportError as error:
            raise RegradeError(
                f"judge.provider: the local judge is not installed ({error}). "
                "In a clone of regrade, run: pip install '.[local]'"
            ) from error
        except Exception as error:  # The hub, the tokenizer and torch share no base class.
            cause = str(error).strip().partition("\n")[0].rstrip(".")
            raise RegradeError(
                f'judge.model: cannot load "{model}": {cause}. Name a folder, or a model on the '
                f'Hugging Face Hub that is trained on entailment, such as "{SUGGESTED_MODEL}".'
            ) from error
        self._queue = BatchQueue(self._model.log_odds, self._model.batch_tokens)

    async def ask(self, request: Request, model: str) -> Reply | Failure:
        """Return the answers of the loaded model. The reply names it, whatever `model` says."""
        started = time.perf_counter()
        pairs_by_name = await self._queue.in_thread(lambda: self._encode(request))
        pairs = list(chain.from_iterable(pairs_by_name.values()))
        lengths = [len(pair["input_ids"]) for pair in pairs]
        max_tokens = self._model.max_tokens
        if max(lengths, default=0) > max_tokens:
            cause = f"the state and a question are over the local model's {max_tokens} tokens"
            return Failure(Remedy.SPLIT, cause)
        try:
            outputs = iter(await self._queue.outputs(pairs, lengths))
        except DeviceError as error:
            return Failure(Remedy.STOP, str(error))

        answers, faults = {}, {}
        for name, question in request.questions.items():
            log_odds = [next(outputs) for _ in pairs_by_name[name]]
            if not log_odds:
                faults[name] = "the local judge needs a statement in the question's instructions"
            elif not all(map(math.isfinite, log_odds)):
                faults[name] = "the local model's output is not a number"
            else:
                answers[name] = answer(question, log_odds)
        latency_ms = round((time.perf_counter() - started) * 1000)
        return Reply(self.served_model, answers, faults, sum(lengths), latency_ms)

    async def aclose(self) -> None:
        """There is no connection to close, and the queue stops when no request is waiting."""

    def _encode(self, request: Request) -> dict[str, list[EncodedPair]]:
        """Return, for each question, the state paired with each of the question's statements."""
        premise = render(from_json(request.state))
        return {
            name: [self._model.encode(premise, statement) for statement in statements(question)]
            for name, question in request.questions.items()
        }


def render(value: Any) -> str:
    """Return JSON as the plain text that the model knows: an indented line per field or item."""
    if isinstance(value, str):
        return value
    if not _has_entries(value):
        return to_bytes(value).decode()
    if isinstance(value, list):
        entries = [f"- {render(item)}" for item in value]
    else:
        entries = []
        for key, item in value.items():
            separator = "\n" if _has_entries(item) else " "
            entries.append(f"{key}:{separator}{render(item)}")
    return "\n".join(entry.replace("\n", "\n  ") for entry in entries)


def _has_entries(value: Any) -> bool:
    return isinstance(value, dict | list) and len(value) > 0


def statements(question: Question) -> list[str]:
    """Return the instructions followed by each outcome's criterion, or [] if one has no text."""
    if question.type == "noul":
        endings = [(question.criteria or {}).get("true")]
    elif question.type == "score":
        endings = question.criteria
    else:
        endings = [text or option for option, text in question.criteria.items()]
    texts = [
        " ".join(render(part) for part in (question.instructions, ending) if part).strip()
        for ending in endings
    ]
    return texts if all(texts) else []


def answer(question: Question, log_odds: list[float]) -> Answer:
    """Return the question's answer, given the log odds of each of its statements."""
    if question.type == "noul":
        return NoulAnswer(round(_softmax([*log_odds, 0.0])[0], DECIMALS))
    return answer_from(question, _softmax(log_odds))


def _softmax(logits: list[float]) -> list[float]:
    top = max(logits)
    weights = [math.exp(logit - top) for logit in logits]
    total = sum(weights)
    return [weight / total for weight in weights]


@contextmanager
def _quiet_libraries() -> Iterator[None]:
    """Hide the libraries' notices and progress bars, then restore the caller's settings."""
    import torch  # noqa: F401  # First, or transformers prints its own notice that it is missing.
    from huggingface_hub.utils import logging as hub_logging
    from transformers.utils import logging

    levels = {library: library.get_verbosity() for library in (hub_logging, logging)}
    had_bars = logging.is_progress_bar_enabled()
    for library in levels:
        library.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        for library, level in levels.items():
            library.set_verbosity(level)
        if had_bars:
            logging.enable_progress_bar()


class LocalProvider(Provider):
    is_remote = False

    def open(self, model: str, *, has_answered: bool) -> ClosableJudge:
        return LocalJudge(model)

    def limits(self) -> dict[str, float | None]:
        return {
            "rpm": None,
            "tps": None,
            "concurrency": 256,  # Batches are made from the requests in flight.
            "timeout_s": math.inf,
            "price_usd_per_mtok": 0,
        }

    def has_independent_questions(self, served: str) -> bool:
        return True


PROVIDER = LocalProvider
