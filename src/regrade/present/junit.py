"""JUnit XML: one test for each case, at its worst repeat and after labels."""

import html
from collections.abc import Iterable, Iterator
from functools import lru_cache

from regrade.core.result import Result
from regrade.core.verdict import Verdict
from regrade.present.terminal import headline
from regrade.present.text import case_name, escape
from regrade.store.run import Run


def junit(runs: Iterable[Run]) -> Iterator[str]:
    yield '<?xml version="1.0" encoding="UTF-8"?>\n<testsuites>\n'
    for run in runs:
        yield from _suite(run)
    yield "</testsuites>\n"


def _suite(run: Run) -> Iterator[str]:
    summary = run.summary
    name = _text(summary.suite or "regrade")
    ungraded = summary.verdicts["ungraded"]
    blocked = summary.cases - summary.verdicts["pass"] - ungraded
    failures, skipped = (0, blocked) if summary.advisory else (blocked, 0)
    # A case that lacks an answer may have the verdict review, which is no error by itself.
    unfinished = not summary.finished or (summary.exit_status == 4 and not ungraded)
    unfinished |= summary.exit_status != 0 and not failures and not ungraded
    yield (
        f'<testsuite name="{name}" tests="{summary.cases + unfinished}" failures="{failures}"'
        f' errors="{ungraded + unfinished}" skipped="{skipped}">\n<properties>\n'
    )
    about = {"run": summary.run, "provider": run.provider, "model": run.model, "head": summary.head}
    if summary.shard:
        about["shard"] = summary.shard
    for key, value in (about | {"outcome": headline(summary)}).items():
        yield f'<property name="{key}" value="{_text(value or "")}"/>\n'
    yield "</properties>\n"
    for result in run.worst_results():
        opening = f'<testcase classname="{name}" name="{_text(result.case)}"'
        if result.settled is Verdict.PASS:
            yield f"{opening}/>\n"
        else:
            yield f"{opening}>{_outcome(result, summary.advisory)}</testcase>\n"
    if unfinished:
        yield (
            f'<testcase classname="{name}" name="the run finished">'
            f'<error type="unfinished" message="{_text(headline(summary))}"/></testcase>\n'
        )
    yield "</testsuite>\n"


def _outcome(result: Result, advisory: bool) -> str:
    # A skipped test blocks no merge, so a held case is a failure.
    verdict = result.settled
    tag = "skipped" if advisory else "failure"
    if verdict is Verdict.UNGRADED:
        tag = "error"
    kind = "" if tag == "skipped" else f' type="{verdict}"'
    lines = [_reason(line) for line in result.explanation]
    name = case_name(result.case, result.source)
    body = "\n".join(lines if name == result.case else [*lines, f"Case: {_text(name)}"])
    return f'<{tag}{kind} message="{verdict}: {"".join(lines[:1])}">{body}</{tag}>'


def _text(text: str) -> str:
    # XML has no way to write these two characters.
    return html.escape(escape(text)).replace("\ufffe", r"\ufffe").replace("\uffff", r"\uffff")


_reason = lru_cache(maxsize=4096)(_text)  # The reasons of a large run repeat.
