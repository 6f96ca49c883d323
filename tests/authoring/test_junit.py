import pytest

from regrade.authoring.junit import checks_from
from regrade.core.reasons import first_few

PASSED = '<testcase name="a"/>'
SKIPPED = '<testcase name="b"><skipped/></testcase>'
NOT_RUN = '<testcase name="b" status="notrun"><skipped message="{}"/></testcase>'
TODO = '<testcase name="b" failure="x"><skipped type="todo"/><failure/></testcase>'


def suite(inside, attributes=""):
    return f"<testsuite {attributes}>{inside}</testsuite>"


@pytest.fixture
def check(tmp_path):
    def check(**reports):
        for name, xml in reports.items():
            (tmp_path / name).write_text(xml)
        return checks_from({name: tmp_path / name for name in reports})

    return check


@pytest.mark.parametrize(
    "xml",
    [
        suite(PASSED + SKIPPED, 'errors="0" failures="0.0"'),
        suite(PASSED + NOT_RUN.format("SKIP_RETURN_CODE=77")),
        suite(PASSED + '<testcase name="b" status="notrun" result="suppressed"/>'),
        suite(PASSED, 'name="pytest" tests="6"'),  # It does not list subtests that pass.
        suite(PASSED, 'hostname="tbd" tests="6"'),  # Catch2 counts assertions.
        suite('<testcase name="a"><flakyFailure/></testcase>', 'tests="2"'),
        suite(PASSED, 'tests="3" skipped="2"'),
        suite(suite(PASSED, 'tests="1"') + PASSED, 'tests="3"'),
        suite('<testcase name="a"><flakyFailure/><system-out/></testcase>'),
        suite('<testcase name="a" status="run" result="completed"/>'),
        suite('<properties><property name="x"/></properties><testcase name="a" status="PASSED"/>'),
        f"<testsuites>{suite(suite(PASSED))}{suite('', 'tests=' + repr('0'))}</testsuites>",
        f"<testsuites>{PASSED}</testsuites>",
        '<testsuites><testcase name="it loads index.js"/><!-- pass 1 --></testsuites>',
        suite(PASSED + "<!-- fail 3 --><!-- pass 1 --><!-- fail 0 --><!-- cancelled 0 -->"),
        suite(PASSED + TODO, 'failures="1"'),
    ],
)
def test_a_report_of_passed_tests_holds(check, xml):
    assert check(report=xml) == ({"report": True}, {})


@pytest.mark.parametrize(
    "xml",
    [
        suite(PASSED, 'tests="9"'),
        suite(PASSED + SKIPPED, 'tests="3" skipped="1"'),
        f"<testsuites>{suite(PASSED) + suite(PASSED, 'tests=' + repr('9'))}</testsuites>",
        suite('<testcase time="0.000"/>', 'tests="0"'),
        suite(PASSED + '<testcase time="0.000"/>', 'tests="1"'),
        *(suite(f'<testcase name="a" status="{word}"/>') for word in ("error", "timeout", "odd")),
        suite('<testcase name="a" status="run" result="interrupted"/>'),
        suite('<testcase name="a"><skipped/><failure/></testcase>'),
        suite('<testcase name="a"><rerunFailure/></testcase>'),
        suite('<testcase name="a"><error/></testcase>', 'xmlns="urn:x"'),
        suite(PASSED + "<error/>"),
        suite(PASSED + NOT_RUN.format("Unable to find executable")),
        suite(PASSED, 'errors="10"'),
        suite(PASSED, 'status="aborted"'),
        suite("", 'tests="3"'),
        suite(PASSED + "<!-- pass 1 --><!-- fail 1 -->"),
        suite(PASSED + "<!-- fail 0 --><!-- cancelled 1 -->"),
        suite(PASSED + TODO, 'failures="2"'),
        f"<html>{PASSED}</html>",
    ],
)
def test_any_other_report_fails_even_beside_a_good_one(check, xml):
    checks, details = check(good=suite(PASSED), bad=xml)
    assert checks == {"good": True, "bad": False}
    assert details.keys() == {"bad"}


def test_a_test_must_have_run_in_some_report(check):
    idle = {"skipped": suite(SKIPPED), "empty": suite("", 'tests="0"')}
    assert all(check(ran=suite(PASSED), **idle).checks.values())
    assert check(**idle) == (dict.fromkeys(idle, False), {name: ["no test ran"] for name in idle})


def test_the_first_failed_tests_are_named_and_the_rest_counted(check):
    tests = (f'<testcase classname="A" name="t{n}"><failure/></testcase>' for n in range(500))
    names = check(report=suite("".join(tests))).details["report"]
    detail = first_few(names)
    assert len(names) == 500
    assert detail.startswith("A.t0, A.t1,")
    assert detail.endswith("A.t9, and 490 more")


def test_tests_of_one_name_are_told_apart_by_their_suites(check):
    failed = '<testcase name="a"><failure/></testcase>'
    inside = suite(PASSED, 'name="avatar"') + suite(failed + failed, 'name="login"')
    details = check(report=f"<testsuites>{inside}</testsuites>")[1]
    assert details == {"report": ["login > a", "login > a (2)"]}


@pytest.mark.parametrize(
    "other", [suite("", 'errors="1"'), suite(PASSED, 'status="error"'), "<!-- fail 2 -->"]
)
def test_a_named_failure_does_not_hide_one_that_is_only_counted(check, other):
    named = suite('<testcase name="b"><failure/></testcase>', 'failures="1"')
    alone, both = (
        check(report=f"<testsuites>{named}{more}</testsuites>")[1] for more in ("", other)
    )
    assert alone == {"report": ["b"]}
    assert len(both["report"]) == 2


@pytest.mark.parametrize("attributes", ['tests="500"', 'status="aborted"', 'errors="5"'])
def test_a_problem_with_no_name_is_kept_beside_a_failure_and_tied_to_its_report(
    tmp_path, attributes
):
    def details(seconds):
        failed = f'<testcase name="flaky" time="{seconds}"><failure/></testcase>'
        (report := tmp_path / "r.xml").write_text(f"<testsuite {attributes}>{failed}</testsuite>")
        return checks_from({"unit": report}).details["unit"]

    (name, other), (same_name, later) = details(1), details(2)
    assert name == same_name == "flaky"
    assert other != later


@pytest.mark.parametrize(
    "xml",
    [
        f"<testsuites>{PASSED}<!-- tests 0 --><!-- pass 0 --><!-- fail 0 --></testsuites>",
        suite(PASSED, 'tests="1" skipped="1"'),
        '<testsuites><testcase name="todo"/><testcase name="a.js"/><!-- pass 1 --></testsuites>',
        *(  # What Node 20, and 22 and 24, write for an empty file.
            f'<testsuites><testcase name="{name}" classname="test"/><!-- pass 1 --></testsuites>'
            for name in ("/my work/empty.test.js", "empty.test.mjs")
        ),
    ],
)
def test_a_report_whose_totals_say_that_no_test_ran_fails(check, xml):
    assert check(unit=xml).details == {"unit": ["no test ran"]}
    assert check(unit=f"<testsuites>{PASSED}<!-- pass 1 --></testsuites>").checks == {"unit": True}


@pytest.mark.parametrize(("word", "holds"), [("False", False), ("true", True)])
def test_a_test_that_says_it_had_no_success_fails(check, word, holds):
    assert check(report=suite(f'<testcase name="a" success="{word}"/>'))[0] == {"report": holds}


@pytest.mark.parametrize(
    "report",
    [
        suite(PASSED, 'tests="1" disabled="1"'),
        suite(PASSED, 'tests="1" skips="1"'),
        suite('<testcase name="a" ignored="true"/>'),
    ],
)
def test_a_test_that_is_skipped_in_other_words_did_not_run(check, report):
    assert check(report=report)[1] == {"report": ["no test ran"]}


@pytest.mark.parametrize(
    "xml",
    [
        suite('<testcase name="a" state="failed"/>'),
        suite('<testcase name="a" Status="Failed"/>'),
        suite(PASSED, 'timeouts="1"'),
    ],
)
def test_a_failure_under_a_less_usual_attribute_fails(check, xml):
    assert check(unit=xml).checks == {"unit": False}
