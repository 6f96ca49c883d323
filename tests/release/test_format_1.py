"""A run that release 0.1.0 wrote against the fake judge. Every later release must open it.

Never make the fixture again, and never edit it. A new format gets a new folder beside it.
"""

import json
import shutil
from pathlib import Path

import pytest
from samples import UNPACED, exported, records, verdicts

import regrade

FIXTURE = Path(__file__).parents[1] / "fixtures/format-1"
HEAD = "72fdfaf73557201379b46ec9e9831e5bf0db84126db7b7901ab953c9d0151c63"


@pytest.fixture(autouse=True)
def _copy(tmp_path, monkeypatch):
    """Even a reader leaves an index behind."""
    monkeypatch.chdir(shutil.copytree(FIXTURE, tmp_path / "copy"))


def as_then(now, then):
    """`now` without the fields that later releases have added."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {key: as_then(now[key], then[key]) for key in then if key in now}
    return now


def test_it_holds_every_kind_of_record():
    kinds = "run definition start attempt reply result removed note label seal"
    assert {record["kind"] for record in records("run")} == set(kinds.split())
    fields = {field for record in records("run") for field in record}
    assert {"origin", "faults", "gaps", "missing", "problem", "undone"} <= fields
    assert max(len(result["parts"]) for result in records("run", "result")) > 1


def test_it_verifies_against_its_pinned_head():
    assert regrade.verify("run", HEAD).exit_status == 0
    assert regrade.open_run("run").summary.head == HEAD


def test_it_exports_what_it_did_then():
    expected = map(json.loads, Path("export.jsonl").read_bytes().splitlines())
    for now, then in zip(exported("run"), expected, strict=True):
        assert as_then(now, then) == then


def test_its_kept_states_stand_in_for_the_cases_file():
    Path("cases.jsonl").unlink()
    labelled = map(json.loads, regrade.export("run", format="cases"))
    assert {row["id"]: row["reply"] for row in labelled}["held"] == "Perhaps restart it."


def test_a_resume_asks_only_for_what_was_ungraded(judge):
    judge.answer = {"leak": 0.02}
    before = verdicts("run")
    regrade.run("suite.toml", out="run", keep_states=True, **UNPACED)
    assert {seen.state["reply"] for seen in judge.received} == {
        "A firewall dislikes this.",
        "One answer is left out.",
    }
    assert verdicts("run") == before | {"blocked": "pass", "half-answered": "pass"}
    assert regrade.verify("run", HEAD).exit_status == 0


def test_a_rescore_gives_the_old_verdicts_but_for_the_line_that_moved():
    suite = Path("suite.toml")
    suite.write_text(suite.read_text().replace("review_at = 0.35", "review_at = 0.7"))
    regrade.rescore("run", suite, out="laxer")
    assert verdicts("run")["vetoed"] == "review"
    assert verdicts("laxer") == verdicts("run") | {"vetoed": "pass"}


def test_it_takes_a_label_and_keeps_its_head():
    regrade.label("run", case="vetoed", label="fail")
    assert {result.settled for result in regrade.open_run("run").results("vetoed")} == {"fail"}
    assert regrade.verify("run", HEAD).exit_status == 0
