"""Odd names, streams and folders end in a grade or a message, and never in a false status."""

import errno
import json
import os
import subprocess
import sys

import pytest
from samples import SUITE_TOML, UNPACED, cases, suite, write_cases

import regrade
from regrade.cli.app import main

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's names and devices")


@pytest.fixture(autouse=True)
def _workplace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "suite.toml").write_text(SUITE_TOML)
    write_cases("cases.jsonl", cases(2))


def shell(line):
    command = ["sh", "-c", f'"$0" -m regrade {line}', sys.executable]
    return subprocess.run(command, capture_output=True, text=True, timeout=60)


@linux_only
def test_names_that_are_not_utf8_are_graded_and_the_log_reads_back(grade, tmp_path):
    folder = tmp_path / os.fsdecode(b"caf\xe9")
    folder.mkdir()
    (folder / "suite.toml").write_text(SUITE_TOML)
    run = grade(write_cases(folder / "a.jsonl", cases(2)), folder / "suite.toml", folder / "run")
    assert run.summary.verdicts["pass"] == 2
    assert regrade.verify(run).state == "intact"
    with pytest.raises(regrade.RegradeError, match="no case"):
        run.results(folder.name)


def test_a_run_never_writes_into_a_file_of_the_user(grade, tmp_path):
    own = write_cases(tmp_path / "states.jsonl", cases(2)).read_bytes()
    with pytest.raises(regrade.RegradeError, match="Choose another --out"):
        grade(cases(1), out=".")
    with pytest.raises(regrade.RegradeError, match="a file, not a folder"):
        grade(cases(1), out="states.jsonl")
    assert (tmp_path / "states.jsonl").read_bytes() == own


@linux_only
@pytest.mark.parametrize(
    ("line", "status", "said"),
    [
        ("run suite.toml cases.jsonl --json >&- 2>&-", 0, ""),
        ("run suite.toml - <&-", 2, "No cases"),
        ("plan suite.toml cases.jsonl >/dev/full", 4, "The output is cut short: No space"),
        (f"status {'x' * 300}", 2, "too long. Check the path"),
    ],
)
def test_the_exit_status_is_true_whatever_the_streams_and_paths(judge, line, status, said):
    done = shell(line)
    assert (done.returncode, said in done.stderr) == (status, True)


def test_a_mistake_is_an_event_too_when_the_log_is_json():
    done = shell("run suite.toml absent.jsonl --log-format json")
    assert (done.returncode, json.loads(done.stderr)["event"]) == (2, "error")


@pytest.mark.parametrize(
    ("fault", "said"),
    [
        (KeyError, "report it"),
        (MemoryError, "of memory"),
        (OSError(errno.EDQUOT, "Disk quota exceeded", "states.jsonl"), "free space"),
    ],
)
def test_a_crash_never_reads_as_a_failed_case(monkeypatch, capsys, fault, said):
    def crash(run):
        raise fault

    monkeypatch.setattr(regrade, "open_run", crash)
    monkeypatch.setattr(sys, "argv", ["regrade", "status", "run"])
    with pytest.raises(SystemExit, match="4"):
        main()
    assert said in capsys.readouterr().err


async def test_a_notebook_can_forecast_and_complete_names():
    assert (await regrade.forecast_async(suite(), cases(3), **UNPACED)).requests == 3
    assert "forecast_async" in dir(regrade)
