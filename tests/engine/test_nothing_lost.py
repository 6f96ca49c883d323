"""No case and no cost goes missing, and no cache is trusted over the log."""

import asyncio
import json
import sqlite3
from contextlib import closing, suppress

import pytest
from fake import FakeJudge, Response
from samples import Offline, cases, suite, write_cases

import regrade
from regrade.store import cache
from regrade.store.chain import write_failure
from regrade.store.writer import LogWriter


@pytest.fixture
def failed(judge, grade):
    """A run of 20 cases, of which the last failed."""
    judge.answer = lambda asked: 0.1 if asked.state["reply"] == "Reply number 19." else 0.95
    return grade(cases(20))


def test_a_resume_on_a_shrunken_input_cannot_drop_a_failure(grade, failed):
    for _ in range(2):
        summary = grade(cases(10)).summary
        assert (summary.exit_status, summary.verdicts["fail"]) == (4, 1)
        assert "shrunk from 20" in summary.stopped
    assert grade(cases(20)).summary.exit_status == 1


def test_an_unfinished_run_cannot_be_finished_on_fewer_cases(grade):
    assert not grade(cases(30), max_cost_usd=1e-4).summary.finished
    assert "shrunk from 30 cases to 3" in grade(cases(3)).summary.stopped
    assert grade(cases(30)).summary.exit_status == 0
    assert grade(cases(3)).summary.exit_status == 0


def test_a_failure_that_is_cut_in_half_and_then_deleted_is_still_lost(grade, failed, tmp_path):
    path = write_cases(tmp_path / "cases.jsonl", cases(20))
    path.write_bytes(path.read_bytes()[:-9])
    assert grade(path).summary.exit_status == 4
    assert grade(write_cases(path, cases(19))).summary.exit_status == 4


@pytest.mark.parametrize("broken", ['{"id": "x"', '{"state": "x", "checks": {"t": "yes"}}'])
def test_repaired_rows_do_not_make_up_for_lost_failures(judge, grade, tmp_path, broken):
    judge.answer = lambda asked: 0.1 if asked.state["reply"] == "Reply number 4." else 0.95
    path = write_cases(tmp_path / "cases.jsonl", cases(5)[3:])
    path.write_text("".join(broken.replace("x", n) + "\n" for n in "abc") + path.read_text())
    assert grade(path).summary.verdicts["fail"] == 1
    assert "shrunk from 5 cases to 3" in grade(write_cases(path, cases(3))).summary.stopped


@pytest.mark.parametrize(
    ("last_row", "kept", "status"),
    [('{"state": 3}', 2, 4), ('{"state": 3}', 5, 4), ("not JSON", 2, 4), ("not JSON", 5, 0)],
)
def test_an_ungraded_row_may_go_only_if_it_is_no_case(grade, tmp_path, last_row, kept, status):
    path = write_cases(tmp_path / "cases.jsonl", cases(5))
    path.write_text(f"{path.read_text()}{last_row}\n")
    assert grade(path).summary.exit_status == 4
    assert grade(write_cases(path, cases(kept))).summary.exit_status == status


def test_a_rescored_shard_is_still_a_shard(grade, tmp_path):
    shards = [grade(cases(9), out=f"s{n}", shard=f"{n}/2") for n in (1, 2)]
    again = [regrade.rescore(s, suite(), out=tmp_path / f"r{s.folder.name}").run for s in shards]
    assert [run.summary.shard for run in again] == ["1/2", "2/2"]
    assert regrade.merge(*again, out=tmp_path / "all").summary.cases == 9


@pytest.mark.parametrize("token_scale", [1, 300, 1000])
def test_a_resume_knows_how_far_the_bills_were_over_their_estimates(judge, grade, token_scale):
    judge.token_scale = token_scale
    priced = {"price_usd_per_mtok": 1, "concurrency": 1}
    bill_usd = grade(cases(1), **priced).summary.cost_usd
    held = grade(cases(9), max_cost_usd=1.9 * bill_usd, **priced).summary
    assert (held.cost_usd, held.exit_status) == (bill_usd, 4)
    assert grade(cases(9), max_cost_usd=12 * bill_usd, **priced).summary.exit_status == 0


def test_the_cost_cap_remembers_replies_that_were_billed_and_unusable(judge, grade):
    judge.script = lambda _: Response(200, body=b"{}")
    summaries = [grade(cases(3), max_cost_usd=1e-4).summary for _ in range(3)]
    assert all(summary.exit_status == 4 for summary in summaries)
    last = summaries[-1]
    assert last.failed_attempts == len(judge.received) > 0
    assert last.unconfirmed_tokens == last.input_tokens >= 260 * len(judge.received)
    assert 0 < last.cost_usd <= 1e-4


async def test_requests_in_flight_at_a_kill_count_as_billed(tmp_path):
    offline, log = Offline(FakeJudge()), tmp_path / "audit.jsonl"
    offline.fake.script = lambda _: "hang"
    task = asyncio.create_task(offline.run(suite(), cases(4), tmp_path))
    while len(offline.fake.received) < 4:
        await asyncio.sleep(0.01)
    at_the_kill = log.read_bytes()
    task.cancel()
    with suppress(asyncio.CancelledError):
        await task
    log.write_bytes(at_the_kill)

    lost_tokens = regrade.open_run(tmp_path).summary.unconfirmed_tokens
    offline.fake.script = lambda _: None
    summary = (await offline.run(suite(), cases(4), tmp_path)).summary
    paid_tokens = summary.input_tokens - summary.unconfirmed_tokens
    assert summary.unconfirmed_tokens == lost_tokens == pytest.approx(paid_tokens, rel=0.3)


def test_a_clean_run_costs_exactly_what_the_judge_reported(failed):
    reported = sum(result.measurement.parts[0].reply.input_tokens for result in failed)
    assert (failed.summary.input_tokens, failed.summary.unconfirmed_tokens) == (reported, 0)


def forge(run):
    with closing(sqlite3.connect(run.folder / "index.sqlite")) as index, index:
        assert index.execute("UPDATE results SET severity = 0").rowcount == 20


def zero_pages(run):
    with (run.folder / "index.sqlite").open("r+b") as file:
        file.seek(4096)
        file.write(bytes(4 * 4096))


@pytest.mark.parametrize("damage", [forge, zero_pages])
def test_an_edited_or_damaged_index_is_noticed_and_not_used(failed, damage):
    assert "index.sqlite" not in regrade.verify(failed).message
    damage(failed)
    assert "or was edited, so it is not used" in regrade.verify(failed).message
    assert regrade.open_run(failed).summary.exit_status == 1


def test_verify_notices_a_forged_index_whose_checksum_is_right(failed):
    forge(failed)
    index = failed.folder / "index.sqlite"
    forged = index.read_bytes()
    with cache.publishing(index, cache.stamp(failed.folder / "audit.jsonl")) as draft:
        draft.write_bytes(forged)
    assert regrade.verify(failed).state == "altered"
    assert regrade.open_run(failed).summary.exit_status == 1


def test_an_empty_log_has_nothing_to_reuse(grade, tmp_path):
    (tmp_path / "empty").mkdir()
    (tmp_path / "empty/audit.jsonl").touch()
    assert grade(cases(2), reuse=tmp_path / "empty").summary.requests == 2


def test_a_forecast_counts_what_reuse_saves(grade, failed):
    forecast = regrade.forecast(suite(), cases(25), reuse=failed, repeats=2)
    run = grade(cases(25), out="next", reuse=failed, repeats=2)
    assert (forecast.requests, forecast.reused) == (run.summary.requests, 20) == (30, 20)


def test_editing_one_result_changes_no_other(failed):
    first, second, *_ = failed
    first.facts.tags["edited"] = "yes"
    first.review.labels["helpful"] = True
    assert not second.facts.tags
    assert not second.review.labels
    assert not next(iter(failed)).facts.tags


@pytest.mark.parametrize(("fields", "megabytes"), [(2, 2), (3, 1), (2, 12)])
def test_a_case_with_too_many_parts_is_ungraded_at_once(judge, grade, fields, megabytes):
    text = "Many words make one paragraph of plain prose here.\n\n" * (megabytes * 20_000)
    rows = [{"id": "big", "state": {f"field{n}": text for n in range(fields)}}]
    tables = {"questions": {"q": {"type": "noul", "instructions": "Fine.", "combine": "all"}}}
    forecast = regrade.forecast(tables, rows)
    assert (forecast.requests, forecast.oversize) == (0, 1)
    assert "over 500 requests" in forecast.problems[0]
    assert grade(rows, tables).summary.verdicts["ungraded"] == 1
    assert judge.received == []


def test_the_limit_on_parts_also_bounds_what_the_judge_asks_to_be_split(judge, grade):
    judge.max_state_tokens = 330
    rows = [{"state": {f"field{n}": f"Some text {n}.\n\n" * 400 for n in range(2)}}]
    tables = {"questions": {"q": {"type": "noul", "instructions": "Fine.", "combine": "all"}}}
    (result,) = grade(rows, tables)
    assert result.causes[0].code == "too_many_parts"
    assert len(judge.received) <= 1_000


@pytest.mark.parametrize("rescored", [False, True])
def test_an_unfinished_stream_cannot_be_finished_on_fewer_cases(grade, tmp_path, rescored):
    stopped = grade(iter(cases(30)), max_cost_usd=1e-4)
    if rescored:
        stopped = regrade.rescore(stopped, suite(), out=tmp_path / "again").run
    assert "has shrunk" in grade(iter(cases(3)), out=stopped.folder.name).summary.stopped


def test_a_path_under_a_misspelt_key_is_kept_for_a_later_policy(grade, tmp_path):
    diff = "--- a/x\n+++ b/x\n@@ -1 +1 @@\n-a\n+b\n"
    run = grade([{"path": "secrets/key.pem", "state": {"reply": "Done.", "diff": diff}}])
    stricter = suite() | {"policy": {"sensitive_paths": ["secrets/"]}}
    again = regrade.rescore(run, stricter, out=tmp_path / "again").run
    assert (run.summary.exit_status, again.summary.exit_status) == (0, 3)


def test_a_guard_refuses_part_of_a_run(judge, grade):
    labelled = [case | {"label": "fail"} for case in cases(20)]
    with pytest.raises(regrade.RegradeError, match="only part of a run"):
        regrade.guard(grade(labelled, out="shard", shard="1/2"), suite())
    judge.script = lambda sent: None if sent.state == labelled[0]["state"] else "firewall"
    with pytest.raises(regrade.RegradeError, match="most of its labelled cases are ungraded"):
        regrade.guard(grade(labelled), suite())


def test_junit_has_an_error_when_a_case_that_needs_review_also_lacks_an_answer(judge, tmp_path):
    questions = {n: {"type": "noul", "instructions": "Fine.", "evidence": [n]} for n in "xy"}
    judge.script = lambda _: "firewall"
    rows = [{"state": {"x": "", "y": "Text."}}]
    run = regrade.run(suite() | {"questions": questions}, rows, out=tmp_path, advisory=True)
    assert (run.summary.exit_status, run.summary.verdicts["ungraded"]) == (4, 0)
    assert b"<error " in b"".join(regrade.export(run, format="junit"))


def test_a_replay_holds_a_binary_that_the_stored_run_did_not_record(grade, tmp_path, monkeypatch):
    diff = "diff --git a/x.sh b/x.sh\nindex 11..22 100644\nBinary files a/x.sh and b/x.sh differ\n"
    with monkeypatch.context() as earlier_version:
        earlier_version.setattr("regrade.cases.parse.facts_of_state", lambda _: regrade.Facts())
        old = grade([{"state": {"reply": "Done.", "diff": diff}}])
    assert old.summary.exit_status == 0
    regrade.replay(old, out=tmp_path / "again")
    assert regrade.open_run(tmp_path / "again").summary.verdicts["review"] == 1


@pytest.mark.parametrize("is_cut", [True, False])
def test_a_failed_call_is_not_lost_by_way_of_a_cut_line_or_a_copy(grade, tmp_path, is_cut):
    file, good = tmp_path / "cases.jsonl", json.dumps({"id": "a", "state": "A reply."})
    failed, statuses = json.dumps({"id": "b", "state": "It is", "error": "Timed out"}), []
    for last in (failed, failed[:15] if is_cut else good, ""):
        file.write_text(f"{good}\n{last}")
        statuses.append(grade(file).summary.exit_status)
    assert statuses == [4, 4, 4]


def test_a_write_that_fails_as_grading_ends_is_named(grade, monkeypatch):
    def full(log, tokens):
        if tokens:
            return
        log.chain.failure = write_failure(log.path, OSError(28, "No space left on device"))
        raise log.chain.failure

    monkeypatch.setattr(LogWriter, "set_in_flight", full)
    with pytest.raises(regrade.RegradeError, match="No space left"):
        grade(cases(3))
