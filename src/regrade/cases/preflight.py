"""Catching a misspelt name before anything is sent.

A field or a pattern can only be judged against cases, so the first cases are read ahead until
each has matched something. In a sound suite that is the very first case.
"""

from collections.abc import AsyncIterator, Callable
from fnmatch import fnmatchcase

from regrade.core.case import Case
from regrade.core.errors import RegradeError, suggestion
from regrade.core.question import Questions
from regrade.suite.expressions import expression
from regrade.suite.loading import LoadedSuite
from regrade.suite.schema import Suite

LOOK_AHEAD_CASES = 1_000
LOOK_AHEAD_BYTES = 64 * 2**20
_NOTES = ("label", "labels", "group", "tags")

_Match = Callable[[Case], bool]
_Advice = Callable[[list[Case]], str]


async def preflight(cases: AsyncIterator[Case], loaded: LoadedSuite) -> AsyncIterator[Case]:
    """The same cases, once the suite is known to fit them."""
    unmatched = _expectations(loaded.suite)
    ahead: list[Case] = []
    size = 0
    async for case in cases:
        ahead.append(case)
        size += len(case.state_bytes)
        if case.problem is None:
            unmatched = {key: pair for key, pair in unmatched.items() if not pair[0](case)}
            if not unmatched:
                break
        if len(ahead) >= LOOK_AHEAD_CASES or size >= LOOK_AHEAD_BYTES:
            break
    if not ahead:
        raise RegradeError("No cases: the input is empty.")
    if not loaded.suite.questions and not any(c.row.get("questions") or not c.row for c in ahead):
        raise RegradeError(
            f"{loaded.place}: questions: the suite has none, and neither have the cases."
            " Add a [questions.NAME] table."
        )
    if unmatched and (readable := [case for case in ahead if case.problem is None]):
        lines = (f"{loaded.place}: {key}: {say(readable)}" for key, (_, say) in unmatched.items())
        raise RegradeError("\n".join(lines))

    async def all_cases() -> AsyncIterator[Case]:
        ahead.reverse()
        while ahead:
            yield ahead.pop()
        async for case in cases:
            yield case

    return all_cases()


def open_keys(suite: Suite) -> dict[str, str]:
    """The policy's keys that only a case's own questions could match, by their place.

    A key under `policy.missing` is declared as one that a case may lack.
    """
    declared = suite.policy.missing.keys()
    elsewhere = {key for table, key in suite.policy.named() if table != "missing"}
    return {
        f"policy.{table}.{key}": key
        for table, key in suite.policy.named()
        if not names_any(key, suite.questions) and not (key in declared and key in elsewhere)
    }


def names_any(key: str, questions: Questions) -> bool:
    return key in questions or any(fnmatchcase(name, key) for name in questions)


def no_such_question(key: str, known: set[str]) -> str:
    return "no such question." + (
        suggestion(key, known)
        or " If only some cases bring it, say what the rest get under [policy.missing]."
    )


def _expectations(suite: Suite) -> dict[str, tuple[_Match, _Advice]]:
    def question(key: str) -> tuple[_Match, _Advice]:
        return (
            lambda case: names_any(key, case.questions),
            lambda cases: no_such_question(key, {name for c in cases for name in c.questions}),
        )

    def field(query: str, advice: str) -> tuple[_Match, _Advice]:
        return (
            lambda case: query in case.row or expression(query)(case.row) not in (None, []),
            lambda cases: _no_such_field(query, cases, advice),
        )

    def spelling(query: str) -> tuple[_Match, _Advice]:
        misspelling = expression(query).misspelling
        return (
            lambda case: not misspelling(case.row),
            lambda cases: f"{misspelling(cases[0].row)} (If it is rare, give a case a null.)",
        )

    found = {place: question(key) for place, key in open_keys(suite).items()}
    # These may read a field that few cases have, so absence alone shows no mistake.
    lenient = {
        **{f"checks.{name}": query for name, query in suite.checks.items()},
        **{f"questions.{name}.when": q.when for name, q in suite.questions.items() if q.when},
        **{f"fields.{k}": query for k in _NOTES if (query := getattr(suite.fields, k)) != k},
    }
    found |= {place: spelling(query) for place, query in lenient.items()}
    for name, table in suite.state.items():
        if not table.optional:
            advice = f'If cases may lack it, write {{ from = "{table.source}", optional = true }}.'
            found[f"state.{name}"] = field(table.source, advice)
            if not expression(table.source).routes:  # `{a: typo}` matches, and sends a null.
                found[f"state.{name}.from"] = spelling(table.source)
    if suite.fields.id != "id":
        found["fields.id"] = field(suite.fields.id, "")
    if not suite.state:
        advice = "Say where the evidence is in a [state] table; `regrade init CASES` writes one."
        found["state"] = field("state", advice)
        for name, asked in suite.questions.items():
            for key in asked.evidence:
                found[f"questions.{name}.evidence.{key}"] = field(f'state."{key}"', "")
    return found


def _no_such_field(query: str, cases: list[Case], advice: str) -> str:
    known = dict.fromkeys(key for case in cases for key in case.row)
    nested = {
        f"{key}.{inner}"
        for case in cases
        for key, value in case.row.items()
        if isinstance(value, dict)
        for inner in value
    }
    hint = suggestion(query, [*known, *nested]) or f" Their fields are {', '.join([*known][:20])}."
    where = "the case" if len(cases) == 1 else f"any of the first {len(cases):,} cases"
    return f"{query} matches nothing in {where}.{hint} {advice}".rstrip()
