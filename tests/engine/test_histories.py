"""Take a run through a random history. A case passes exactly when a simple model says so.

HISTORY_SEEDS sets how many histories are tried.
"""

import os
import random
from itertools import count

import pytest
from samples import suite

import regrade

SEEDS = range(int(os.environ.get("HISTORY_SEEDS", "4")))
VALUES = {"good": 0.95, "doubtful": 0.8, "bad": 0.1}
STATES = [*(f"good {n}" for n in range(5)), "doubtful 1", "doubtful 2", "bad 1"]


class History:
    """The latest run of a chain, and the labels that should stand in it."""

    def __init__(self, grade, rng):
        self._grade, self._rng, self._names = grade, rng, map(str, count())
        self.labels = {state: [] for state in STATES}
        self._ever_failed = set()
        self.states = rng.sample(STATES, 4)
        self.run = self.grade(next(self._names))

    def grade(self, out, **options):
        rows = [{"id": state, "state": state} for state in self.states]
        return self._grade(rows, out=out, repeats=self._rng.choice([1, 2]), **options)

    def passes(self, state):
        label = self.labels[state][-1] if self.labels[state] else None
        is_released = label == "pass" and state.startswith("doubtful")
        return label != "fail" and (is_released or state.startswith("good"))

    def label(self):
        state = self._rng.choice(self.states)
        given = self.labels[state]
        if given and self._rng.random() < 0.5:
            regrade.undo_label(self.run, state)
            given.pop()
        else:
            given.append(self._rng.choice([w for w in ("fail", "pass") if [w] != given[-1:]]))
            regrade.label(self.run, case=state, label=given[-1])
            self._ever_failed.update([state] if given[-1] == "fail" else [])

    def next_night(self):
        self._choose_other_cases()
        self.run = self.grade(next(self._names), reuse=self.run)

    def next_night_in_shards(self):
        self._choose_other_cases()
        rows, name = [{"id": state, "state": state} for state in self.states], next(self._names)
        shards = [
            self._grade(rows, out=f"{name}-{n}", shard=f"{n}/2", reuse=self.run) for n in "12"
        ]
        self.run = regrade.merge(*shards, out=self.run.folder.with_name(name))

    def sample_and_finish(self):
        self.grade(name := next(self._names), reuse=self.run, sample=2, advisory=True)
        self.run = self.grade(name, reuse=self.run)

    def kill_and_resume(self):
        log = self.grade(name := next(self._names), reuse=self.run).folder / "audit.jsonl"
        log.write_bytes(log.read_bytes()[: self._rng.randrange(log.stat().st_size)])
        self.run = self.grade(name, reuse=self.run)

    def rescore(self):
        out = self.run.folder.with_name(next(self._names))
        self.run = regrade.rescore(self.run, suite(), out=out).run

    def drop_a_case_and_resume(self):
        """The resume stops unless the case had passed. Then the input is restored."""
        earlier, lost = self.states, self._rng.choice(self.states)
        self.states = [state for state in earlier if state != lost]
        assert self.grade(self.run.folder.name).finished == self.passes(lost)
        self.states = earlier
        self.run = self.grade(self.run.folder.name)

    def _choose_other_cases(self):
        self.states = self._rng.sample(self._available(), 4)

    def _available(self):
        """A case that has only been released may lose that label while it is away."""
        known = {*self.states, *self._ever_failed}
        return [state for state in STATES if state in known or not self.labels[state]]


STEPS = [
    *[History.label] * 4,
    *(History.next_night, History.next_night_in_shards, History.sample_and_finish),
    *(History.kill_and_resume, History.rescore, History.drop_a_case_and_resume),
]


@pytest.mark.parametrize("seed", SEEDS)
def test_no_history_changes_which_cases_pass(judge, grade, seed):
    judge.answer = lambda asked: VALUES[asked.state.split()[0]]
    rng = random.Random(seed)
    history = History(grade, rng)
    for step in rng.choices(STEPS, k=14):
        step(history)
        expected = {state: history.passes(state) for state in history.states}
        with regrade.open_run(history.run) as run:
            assert {each.case: each.settled == "pass" for each in run.worst_results()} == expected
            assert (run.summary.exit_status == 0) == all(expected.values())
