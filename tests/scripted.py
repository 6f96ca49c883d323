"""Runs whose every answer a test chooses."""

import random

from fake import FakeJudge
from samples import UNPACED, suite

import regrade

OLD, NEW = "jev-1.14.0", "jev-1.16.0"


def numbered(count, start=0, **fields):
    """Cases whose state is their number. A field may be a function of it."""
    return [
        {"id": f"c{n}", "state": {"n": n}}
        | {name: field(n) if callable(field) else field for name, field in fields.items()}
        for n in range(start, start + count)
    ]


def spread(n, question="helpful"):
    """Values as a judge gives them: most near an end, and some near each line."""
    return round(random.Random(f"{n} {question}").betavariate(0.9, 0.3), 2)


def noisy(values, seed):
    """Each value moves by up to 0.02, the same way whatever order the requests arrive in."""

    def value(n, question):
        step = random.Random(f"{seed} {n} {question}").choice((-0.02, -0.01, 0, 0, 0.01, 0.02))
        return min(1, max(0, values(n, question) + step))

    return value


class Scripted:
    """`values` is a number, or a function of a case's number and a question's id."""

    def __init__(self, fake: FakeJudge, folder):
        self.fake, self.folder = fake, folder

    def answer(self, values):
        self.fake.received.clear()
        self.fake.answer = lambda asked: (
            values(asked.state["n"], asked.id) if callable(values) else values
        )

    def run(self, name, rows, values=0.95, tables=None, **options):
        self.answer(values)
        return regrade.run(tables or suite(), rows, out=self.folder / name, **UNPACED | options)

    def replay(self, base, name, values=0.95, cases=(), **options):
        self.answer(values)
        return regrade.replay(base, cases, out=self.folder / name, **UNPACED | options)
