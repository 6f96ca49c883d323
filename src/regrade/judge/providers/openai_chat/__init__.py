"""Any chat model behind OpenAI's API. The probabilities are those of its reply's first token."""

import orjson

from regrade.core.canonical import digest
from regrade.core.request import Failure, Remedy, Reply, Request
from regrade.judge.interface import ClosableJudge
from regrade.judge.provider import Provider
from regrade.judge.providers.openai_api import (
    CHAT,
    SAMPLE_QUESTIONS,
    WINDOW_TOKENS,
    OpenAIJudge,
    OpenAIProvider,
)
from regrade.judge.providers.openai_chat.logprobs import NO_LOGPROBS, read_answer
from regrade.judge.providers.openai_chat.parameters import Parameters
from regrade.judge.providers.openai_chat.prompt import CONTROL_TOKEN, LETTERS, prompt_for
from regrade.plan.tokens import RequestSize

_SIZE = RequestSize(WINDOW_TOKENS, 2**31, max_questions=1, overhead_tokens=60)
_TOO_MANY_OPTIONS = Failure(
    Remedy.GIVE_UP,
    f"a chat model can choose among at most {len(LETTERS)} options. Divide the question",
    was_sent=False,
)


class ChatJudge(OpenAIJudge):
    def __init__(self, provider: Provider, *, gives_logprobs: bool) -> None:
        super().__init__(CHAT, provider.address)
        self._min_label_mass = provider.table.min_label_mass
        self._gives_logprobs = gives_logprobs
        self._parameters = Parameters(is_openai=CHAT.is_vendors(provider.address.base_url))

    async def ask(self, request: Request, model: str) -> Reply | Failure:
        [(name, question)] = request.questions.items()
        if len(question.outcomes) > len(LETTERS):
            return _TOO_MANY_OPTIONS
        prompt, parameters = prompt_for(request.state, question), self._parameters.current
        # Some chat templates have no system role, so everything is in the user's message.
        sent = {"model": model, "messages": [{"role": "user", "content": prompt}], **parameters}
        document, tokens, latency_ms, request_id, failure = await self._exchange(
            orjson.dumps(sent), model, "choices"
        )
        if failure:
            return self._parameters.after_failure(failure, document, parameters, prompt)
        self._parameters.are_accepted = True
        answer = read_answer(question, document["choices"][0], self._min_label_mass)
        if answer is None and not self._gives_logprobs:
            return Failure(Remedy.STOP, NO_LOGPROBS, 200, None, request_id, input_tokens=tokens)
        if answer is None:
            answer = "the reply has no logprobs"
        elif not isinstance(answer, str):
            self._gives_logprobs = True
        answers, faults = ({}, {name: answer}) if isinstance(answer, str) else ({name: answer}, {})
        return Reply(document["model"], answers, faults, tokens, latency_ms, request_id)


class ChatProvider(OpenAIProvider):
    service = CHAT

    def open(self, model: str, *, has_answered: bool) -> ClosableJudge:
        return ChatJudge(self, gives_logprobs=has_answered)

    def prompt(self) -> str:
        wording = [prompt_for(b'"A state."', question) for question in SAMPLE_QUESTIONS]
        # An answer that was stored under a lower minimum may be none under this one.
        return digest([wording, CONTROL_TOKEN.pattern, LETTERS, self.table.min_label_mass])[:12]

    def usual_size(self) -> RequestSize:
        return _SIZE

    def has_independent_questions(self, served: str) -> bool:
        return True  # Each is alone in its request.


PROVIDER = ChatProvider
