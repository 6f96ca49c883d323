import os
from contextlib import AsyncExitStack, aclosing

import pytest

from regrade.core.question import Question, Questions
from regrade.core.request import Request
from regrade.judge.http import HttpJudge

QUESTIONS = Questions(
    done=Question("noul", "The task is done."),
    clarity=Question("score", "How clear is it?", ["muddy", "fair", "clear"]),
    team=Question("choice", "Whose is it?", {"web": None, "api": "The servers"}),
)


@pytest.fixture(autouse=True)
def _no_ambient_proxy(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.fixture
async def connect():
    """Takes HttpJudge's arguments, and gives a function that asks it three questions."""
    async with AsyncExitStack() as stack:

        def build(*args, **kwargs):
            client = HttpJudge(*args, **kwargs)
            stack.push_async_exit(aclosing(client))

            def ask(state=b'"some text"', model="jev-latest"):
                return client.ask(Request(state, "", QUESTIONS, 300), model)

            return ask

        yield build


@pytest.fixture
def ask(judge, connect):
    return connect()
