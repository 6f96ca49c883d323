"""A command ends by saying what to run next, and what it says works."""

import shlex
import sys

import pytest
from samples import SUITE_TOML, cases, write_cases
from typer.main import get_command

from regrade.cli.app import app, main
from regrade.cli.resuming import resume_command

RUN = "run suite.toml cases.jsonl --rpm 1e9 --out run"


@pytest.fixture
def call(judge, tmp_path, monkeypatch, capfd):
    """Runs a command in this process. Returns its exit status and all that it printed."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "suite.toml").write_text(SUITE_TOML)
    write_cases("cases.jsonl", cases(2))

    def call(line):
        monkeypatch.setattr(sys, "argv", ["regrade", *shlex.split(line)])
        with pytest.raises(SystemExit) as ended:
            main()
        printed = capfd.readouterr()
        return ended.value.code or 0, printed.err + printed.out

    return call


def steps(printed):
    return [line[10:] for line in printed.splitlines() if line.startswith("  regrade ")]


@pytest.mark.parametrize(
    ("helpful", "flags", "status", "step"),
    [
        (0.95, "", 0, "report run"),
        (0.1, "", 1, "show run c0"),
        (0.7, "", 3, "review run"),
        (0.1, "--advisory", 0, "review run --sample 100 --blind"),
        (0.95, "--shard 1/2", 0, "merge run OTHER_SHARDS --out NEW"),
    ],
)
def test_each_outcome_has_its_step(call, judge, helpful, flags, status, step):
    judge.answer = {"helpful": helpful}
    for line in (f"{RUN} {flags}", "status run"):
        ended, printed = call(line)
        assert (ended, steps(printed)) == (status, [step])


@pytest.mark.parametrize("fault", ["401", "firewall"])
def test_the_step_after_an_incomplete_run_completes_it(call, judge, fault):
    judge.fail_next(None, fault)
    status, printed = call(f"{RUN} --concurrency 1")
    assert status == 4
    assert steps(call("status run")[1])[0] == "run SUITE CASES --out run"
    assert call(steps(printed)[0])[0] == 0


def test_the_steps_lead_from_nothing_to_a_released_case(call, judge):
    assert steps(call("init --out mine.toml --suite code-change")[1]) == ["run mine.toml CASES"]
    judge.answer = {"helpful": 0.1}
    write_cases("cases.jsonl", [{"id": "-an id", "state": "A reply."}])
    line, visited = "plan suite.toml cases.jsonl --rpm 1e9", []
    for _ in range(5):
        status, printed = call(line)
        visited.append((line.split()[0], status))
        [line] = steps(printed)
    assert visited == [("plan", 0), ("run", 1), ("show", 0), ("label", 0), ("status", 0)]


@pytest.fixture
def labelled(call, judge):
    """An advisory run whose cases came with labels, and what it printed."""
    judge.answer = lambda asked: asked.state["p"]
    rows = [{"state": {"n": n, "p": (0.2, 0.8)[n % 2]}, "label": bool(n % 2)} for n in range(40)]
    write_cases("cases.jsonl", [row | {"labels": {"tone": "yes"}} for row in rows])
    return call(f"{RUN} --advisory")[1]


def test_the_steps_lead_from_labelled_cases_to_a_fitted_policy(call, labelled):
    assert steps(labelled) == ["calibrate run"]
    printed = call("calibrate run --fit --write suite.toml")[1]
    assert "must be a question's id" in printed
    assert "[fields]" not in printed
    [rescore] = steps(printed)
    assert "20 pass, 20 fail" in call(rescore)[1]


@pytest.mark.usefixtures("labelled")
def test_a_fit_says_how_to_write_to_a_suite_that_was_edited(call, tmp_path):
    edited = f"{SUITE_TOML}\n[policy.costs]\nfalse_pass = 9\nfalse_fail = 3\nreview = 1\n"
    (tmp_path / "suite.toml").write_text(edited)
    status, printed = call("calibrate run --fit --write suite.toml")
    assert (status, "first `regrade rescore`" in printed) == (2, True)
    call("rescore run suite.toml --out costed")
    assert call("calibrate costed --fit --write suite.toml")[0] == 0


@pytest.mark.usefixtures("labelled")
def test_a_fit_on_a_replay_says_that_the_suite_names_the_old_model(call):
    call("replay run --model jev-1.16.0 --rpm 1e9 --out next")
    assert "the suite still names jev-1.14.0" in call("calibrate next --fit --match run")[1]
    assert "still names" not in call("calibrate run --fit")[1]


def test_verify_offers_the_head_hash_and_has_a_step_for_an_altered_log(call, tmp_path):
    call(RUN)
    [with_head] = steps(call("verify run")[1])
    assert steps(call(with_head)[1]) == ["status run"]
    log = tmp_path / "run/audit.jsonl"
    log.write_bytes(log.read_bytes().replace(b"c0", b"c9"))
    status, printed = call(with_head)
    assert (status, steps(printed)) == (1, [with_head])


def test_a_missing_answer_is_named_even_if_no_case_is_ungraded(call, judge, tmp_path):
    note = '[questions.cited]\ntype = "noul"\ninstructions = "Cited."\nevidence = ["note"]\n'
    (tmp_path / "suite.toml").write_text(f"{SUITE_TOML}\n{note}")
    write_cases("cases.jsonl", [*cases(1), {"state": {"reply": "Fine.", "note": "A source."}}])
    judge.script = lambda seen: None if "note" in seen.state else "firewall"
    status, printed = call(f"{RUN} --advisory")
    assert (status, "2: 1 pass, 1 review" in printed) == (4, True)
    assert "Incomplete: an answer is missing for 1 case." in printed


def test_disputes_and_reuse_are_reported(call):
    call(RUN)
    assert "2 answers at no cost" in call("plan suite.toml cases.jsonl --reuse run")[1]
    assert "2 answers reused at no cost" in call(f"{RUN}-2 --reuse run")[1]
    call("label run --case c0 --label pass --reviewer first")
    assert "disagree on 1 case" in call("label run --case c0 --label fail --reviewer second")[1]
    assert "1 case on which reviewers disagree" in call("status run")[1]


def test_the_summary_of_a_large_run_is_short_and_locates_generated_ids(call, judge):
    judge.answer = lambda asked: 0.1
    write_cases("cases.jsonl", [{"state": row["state"]} for row in cases(200)])
    printed = call(RUN)[1]
    assert len(printed.splitlines()) <= 30
    assert "5 of 200" in printed
    assert "(cases.jsonl:1)" in printed


def test_help_lists_every_command_under_a_heading_with_its_whole_description(call):
    printed = " ".join(call("--help")[1].split())
    assert "Read a run: status " in printed
    for name, command in get_command(app).commands.items():
        description = " ".join(command.help.split("\n\n")[0].split())
        assert f" {name} {description} " in printed


def test_the_command_that_resumes_hides_the_query_of_an_address(monkeypatch):
    given = ["regrade", "run", "s.toml", "--base-url=http://127.0.0.1:1/a?token=SECRET"]
    monkeypatch.setattr("sys.argv", given)
    assert "127.0.0.1:1/a?QUERY" in resume_command("out")


@pytest.mark.parametrize(
    "line",
    [
        "change --diff a.diff --task one --task=two",
        "change --diff a.diff --diff b.diff",
        "change HEAD --spec a.md --spec b.md",
        "change HEAD --rules-from main --rules-from HEAD",
        "label run --case c0 --case c1 --label fail",
        "label run --case c0 --label fail --label pass",
        "calibrate run --guard a.toml --guard b.toml",
        "compare run --by system --by prompt",
        "replay run --model jev-1.16.0 --model jev-1.14.0",
        "verify run --head aa --head bb",
        f"{RUN} --shard 1/2 --shard 2/2",
    ],
)
def test_a_flag_that_is_given_twice_never_drops_its_first_value(call, line):
    status, printed = call(line)
    assert (status, "is given 2 times" in printed) == (2, True)


def test_a_pace_may_be_overridden_and_a_repeatable_flag_repeated(call):
    assert call(f"{RUN} --rpm 1e8 --json --json")[0] == 0
    assert call(f"{RUN} --out other --reuse run --reuse run")[0] == 0


def test_an_undo_says_what_still_stands(call):
    for line in (RUN, "label run --case c0 --label pass", "label run --case c0 --outcome fail"):
        call(line)
    assert "This still stands: pass." in call("label run --case c0 --undo")[1]
    assert "still stands" not in call("label run --case c0 --undo")[1]
