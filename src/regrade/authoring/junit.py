"""JUnit reports as checks. A test passes only if it has a form that is known to mean a pass."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from regrade.core.canonical import sha256
from regrade.core.errors import RegradeError

_SUITES = ("testsuites", "testsuite", "testrun")
_PASSED = ("", "pass", "passed", "success", "successful", "ok", "run", "completed")
_SKIPPED = (
    *("skip", "skipped", "notrun", "disabled", "ignored", "suppressed", "pending", "untested"),
    *("todo", "excluded"),
)
_SKIP_MARKS = ("skipped", "ignored")
_SKIP_COUNTS = ("skipped", "skips", "disabled", "ignored")
_RERUNS = ("flakyfailure", "flakyerror")  # Maven's marks for a test that failed and then passed.
_NOTES = ("system-out", "system-err", "properties", "property", "attachments")
_NOTES_OF_A_TEST = (*_NOTES, *_RERUNS)
_FAILURE_COUNTS = ("failures", "errors", "failed", "failure", "error", "aborted", "timeouts")
_SCRIPT = re.compile(r"(?:\S*[/\\].*|\S+)\.[cm]?[jt]sx?")
"""Node writes a file that has no tests as one test that passed, under the file's name."""
_COUNT_IN_A_COMMENT = re.compile(rf"\s*(pass|fail|cancell?ed|{'|'.join(_FAILURE_COUNTS)}) (\d+)\s*")


class ReportChecks(NamedTuple):
    checks: dict[str, bool]
    details: dict[str, list[str]]
    """Why each check that does not hold has failed."""


class _TreeWithTotals(ElementTree.TreeBuilder):
    """Also keeps the totals that Node writes as comments. Only they show a failed parent test."""

    def __init__(self) -> None:
        super().__init__()
        self.totals: dict[str, int] = {}

    def comment(self, text: str | None) -> None:  # type: ignore[override]
        # A test's own notes are comments too. The totals come last, and replace them.
        if total := _COUNT_IN_A_COMMENT.fullmatch(text or ""):
            self.totals[total[1]] = int(total[2])


class _TestReport(NamedTuple):
    passed: int
    problems: list[str]


def checks_from(reports: Mapping[str, Path]) -> ReportChecks:
    """Return one check for each named report. It holds when nothing in that report failed.

    A test must also have run, in any of the reports: Maven and Gradle write one for each class.
    """
    read = {name: _read(path) for name, path in reports.items()}
    details = {name: report.problems for name, report in read.items() if report.problems}
    if not details and not any(report.passed for report in read.values()):
        details = {name: ["no test ran"] for name in read}
    return ReportChecks({name: name not in details for name in read}, details)


def _read(path: Path) -> _TestReport:
    tree = _TreeWithTotals()
    try:
        root = ElementTree.parse(path, ElementTree.XMLParser(target=tree)).getroot()
    except OSError as error:
        raise RegradeError(
            f"{path}: cannot be read ({error.strerror}). Did the tests write their report?"
        ) from None
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise RegradeError(
            f"{path}: not a JUnit XML report ({error}). Did the tests finish?"
        ) from None
    if _tag(root) not in _SUITES:
        return _TestReport(0, [f"<{_tag(root)}> is not the start of a JUnit report"])

    passed, scripts, problems, unnamed = 0, 0, list[str](), list[str]()
    names = Counter(_name_of(test) for test in root.iter() if _tag(test) == "testcase")
    seen = Counter[str]()
    for suite, place in _suites_in(root, ""):
        tests = [child for child in suite if _tag(child) == "testcase"]
        for test in tests:
            # A release is for one test, so each needs a name of its own.
            name = _name_of(test)
            if name and names[name] > 1:
                seen[name := place + name] += 1
                name += f" ({seen[name]})" if seen[name] > 1 else ""
            if problem := _problem_of(test, name):
                problems.append(problem)
            elif not (_is_skipped(test) or _is_skipped(suite) or _counts_no_run(suite)):
                passed += 1
                scripts += bool(_SCRIPT.fullmatch(test.get("name", "")))
        unnamed += _problems_outside_tests(suite)
    # A failure that only a total shows is another problem, which a release of the rest leaves.
    unnamed += _counted_problems(root)
    if (unlisted := _unlisted_tests(root)) > 0:
        unnamed.append(f"it counts {unlisted:,} more tests than it lists")
    if "pass" in tree.totals:  # Node writes a `describe` with no tests as a test, but counts none.
        passed = max(0, min(passed, tree.totals.pop("pass")) - scripts)
    if sum(tree.totals.values()) > len(problems) + len(unnamed):
        unnamed += [f'its totals say "{word} {n}"' for word, n in tree.totals.items() if n]
    if unnamed:  # Nothing else tells these from a later report's, which a release must not cover.
        unnamed[-1] += f" [report {sha256(path.read_bytes())[:8]}]"
    return _TestReport(passed, problems + unnamed)


def _suites_in(element: Element, place: str) -> Iterator[tuple[Element, str]]:
    """Yield each suite, with its own name and those of the suites around it."""
    stack = [(element, place)]
    while stack:
        element, place = stack.pop()
        if _tag(element) in _SUITES:
            place += f"{name} > " if (name := element.get("name")) else ""
            yield element, place
        stack += [(child, place) for child in reversed(element)]


def _name_of(test: Element) -> str:
    return ".".join(dict.fromkeys(filter(None, [test.get("classname"), test.get("name")])))


def _problem_of(test: Element, name: str) -> str | None:
    """Return the test's name, with a note if one is needed, unless it passed or was skipped."""
    if not name:
        return "a test with no name (the test run was probably stopped)"
    if _may_fail(test):
        return None
    tags = [tag for child in test if (tag := _tag(child)) not in _NOTES_OF_A_TEST + _SKIP_MARKS]
    if "failure" in tags or "error" in tags or _counts_a_failure(test):
        return name
    if tags:
        return f"{name} (<{tags[0]}>)"
    status = _bad_status(test) or _why_it_could_not_run(test)
    return f"{name} ({status})" if status else None


def _may_fail(test: Element) -> bool:
    """Return true for a test that is marked `todo`. Node runs it, and ignores its failure."""
    return any(_tag(child) == "skipped" and child.get("type") == "todo" for child in test)


def _why_it_could_not_run(test: Element) -> str | None:
    """Return the reason for a test that CTest could not start, which it writes as skipped.

    For a test that asked to be skipped, CTest's message names the property, as SKIP_RETURN_CODE.
    """
    if test.get("status") != "notrun" or "result" in test.attrib:  # GoogleTest adds a result.
        return None
    messages = (child.get("message", "") for child in test if _tag(child) == "skipped")
    return next((m for m in messages if m and not m.startswith(("SKIP_", "Disabled"))), None)


def _problems_outside_tests(suite: Element) -> Iterator[str]:
    """Yield what is wrong with the suite itself, such as an error before any test started."""
    for child in suite:
        if _tag(child) not in (*_SUITES, *_NOTES, "testcase", "skipped"):
            yield f"{_suite_name(suite)} (<{_tag(child)}> outside any test)"


def _counted_problems(root: Element) -> Iterator[str]:
    """Yield what the suites' totals and statuses show, and their tests do not."""
    for suite in (element for element in root.iter() if _tag(element) in _SUITES):
        tests = [element for element in suite.iter() if _tag(element) == "testcase"]
        shown = sum(map(_failures_shown, tests))
        shown += sum(_tag(child) in ("failure", "error") for child in suite)
        counts = [_count(suite, key) for key in _FAILURE_COUNTS]
        counted = sum(map(int, counts)) if all(map(str.isdecimal, counts)) else math.inf
        if _counts_a_failure(suite) and counted > shown:
            more = f"{counted - shown:,} more" if shown else "a failure or an error"
            yield f"{_suite_name(suite)} (its totals count {more})"
        elif (status := _bad_status(suite)) and not (shown and status.startswith(("fail", "err"))):
            yield f"{_suite_name(suite)} ({status})"
        elif not tests and _count(suite, "tests") not in ("0", _count(suite, "skipped")):
            yield f"{_suite_name(suite)} (it counts tests, but lists none)"


def _unlisted_tests(root: Element) -> int:
    """Return how many of the tests in the report's total have no result anywhere in it."""
    suites = [element for element in root.iter() if _tag(element) in _SUITES]
    if any(map(_counts_more_than_tests, suites)):
        return 0
    # Surefire counts each run of a flaky test, and some writers count each inner suite as a test.
    inner = [child for suite in suites if _tag(suite) == "testsuite" for child in suite]
    listed = sum(_tag(child) == "testsuite" for child in inner)
    listed += sum(_tag(element) in ("testcase", *_RERUNS) for element in root.iter())
    skips_listed = sum(_tag(test) == "testcase" and _is_skipped(test) for test in root.iter())
    skips = sum(_total(root, key) for key in _SKIP_COUNTS)
    return _total(root, "tests") - listed - max(0, skips - skips_listed)


def _counts_more_than_tests(suite: Element) -> bool:
    """Return true for pytest, which counts subtests, and Catch2 and doctest, for assertions."""
    is_from_pytest = suite.get("name") in ("pytest", "pytest tests")
    return is_from_pytest or suite.get("hostname") == "tbd" or "doctest_version" in suite.attrib


def _total(suite: Element, key: str) -> int:
    """Return one of a suite's totals, or else the sum of its inner suites'."""
    if (text := suite.get(key, "").strip()).isdecimal():
        return int(text)
    return sum(_total(child, key) for child in suite if _tag(child) in _SUITES)


def _failures_shown(test: Element) -> int:
    """Return how many of a suite's failures this test accounts for, even if it may fail."""
    marks = sum(_tag(child) in ("failure", "error") for child in test)
    return marks or int(_problem_of(test, _name_of(test)) is not None)


def _is_skipped(element: Element) -> bool:
    return (
        any(_tag(child) in _SKIP_MARKS for child in element)
        or any(element.get(key, "").lower() == "true" for key in _SKIP_COUNTS)
        or any(status in _SKIPPED for status in _statuses(element))
    )


def _counts_no_run(suite: Element) -> bool:
    return "tests" in suite.attrib and any(
        _count(suite, "tests") == _count(suite, key) for key in _SKIP_COUNTS
    )


def _bad_status(element: Element) -> str | None:
    return next((word for word in _statuses(element) if word not in _PASSED + _SKIPPED), None)


def _statuses(element: Element) -> list[str]:
    given = {key.lower(): value.lower() for key, value in element.items()}
    words = [given.get(key, "") for key in ("status", "state", "result", "outcome")]
    words += ["failed" for key in ("success", "passed") if given.get(key) == "false"]
    return ["".join(filter(str.isalnum, word)) for word in words]


def _counts_a_failure(element: Element) -> bool:
    return any(_count(element, key) != "0" for key in _FAILURE_COUNTS)


def _count(element: Element, key: str) -> str:
    """Return a total as text, since it may not be a number. It is "0" if absent or zero."""
    text = element.get(key, "").strip()
    return text if text.strip("0.") else "0"


def _suite_name(suite: Element) -> str:
    return suite.get("name") or "a suite with no name"


def _tag(element: Element) -> str:
    return element.tag.rpartition("}")[2].lower()
