"""Pacing, retries, splitting, the log, reuse, forecasts and replays work for every provider."""

import csv
import json
import subprocess
import sys

import pytest
from fake import KEY, OPENAI_KEY, FakeOpenAI, without_sockets
from fake.clock import run_virtual
from fake.openai_server import openai_error
from fake.quota import Quota
from samples import SUITE_TOML, cases, suite, write_cases

import regrade
from regrade.judge.providers.openai_api import CHAT
from regrade.judge.providers.openai_chat import prompt
from regrade.judge.providers.typesafe.service import SERVICE

MODEL = "chat-2026-10-01"
REQUESTS_PER_CASE = {"openai-chat": 2, "openai-decisions": 1}
LONG = "".join(f"Line {n} of the work is fine.\n" for n in range(400))


@pytest.fixture(params=REQUESTS_PER_CASE)
def provider(request):
    return request.param


@pytest.fixture
def run(provider, openai_server, tmp_path):
    def run(rows, tables=None, out="run", **options):
        return regrade.run(tables or on(provider), rows, out=tmp_path / out, **options)

    return run


def on(provider, questions=None, **judge):
    tables = suite(judge={"provider": provider, "model": MODEL, **judge})
    return tables | {"questions": questions or tables["questions"]}


def on_a_virtual_clock(server, tables, rows, out, **options):
    with without_sockets(server):
        return run_virtual(regrade.run_async(tables, rows, out=out, api_key=OPENAI_KEY, **options))


def test_every_request_counts_against_the_rate(provider, tmp_path):
    server = FakeOpenAI()
    graded = on_a_virtual_clock(server, on(provider), cases(30), tmp_path, rpm=60)
    assert graded.requests == 30 * REQUESTS_PER_CASE[provider] <= server.span_s + 2


def test_an_unstated_quota_and_passing_errors_lose_no_case(provider, tmp_path):
    server = FakeOpenAI(quota=Quota(10), latency_s=0.1)
    server.fail_next("500", "reset", "llamacpp_loading", "hang", "not_json")
    summary = on_a_virtual_clock(server, on(provider), cases(60), tmp_path).summary
    assert (summary.verdicts["pass"], server.statuses[429] > 0) == (60, True)
    assert regrade.verify(tmp_path).state == "intact"


def test_every_request_counts_against_the_cost_cap(run, openai_server):
    capped = run(cases(100), price_usd_per_mtok=1, max_cost_usd=0.005).summary
    billed_usd = sum(seen.tokens for seen in openai_server.answered) / 1e6
    assert (capped.exit_status, capped.cost_usd) == (4, pytest.approx(billed_usd))
    assert 0.003 < billed_usd <= 0.005
    assert run(cases(100), price_usd_per_mtok=1).summary.verdicts["pass"] == 100
    assert len({seen.body for seen in openai_server.answered}) == len(openai_server.answered)


def test_a_summary_and_an_export_name_the_provider(run, provider):
    graded = run(cases(1))
    [row] = csv.DictReader(map(bytes.decode, regrade.export(graded, format="csv")))
    assert graded.summary.provider == row["provider"] == provider


def test_a_spent_account_stops_the_run(run, openai_server):
    openai_server.script = lambda seen: "openai_no_credit"
    assert "no credit" in run(cases(50)).summary.stopped


@pytest.mark.parametrize(("conflict", "verdict"), [(0.99, "pass"), (0.01, "fail")])
def test_a_requirement_on_split_evidence_is_checked_for_conflicts(
    run, provider, openai_server, conflict, verdict
):
    def answer(asked):
        if "conflict" in asked.id or "goes against" in asked.id:
            return conflict if "Line 0 " in asked.state else 0.99
        return 0.99 if "Line 399 " in asked.state else 0.01

    openai_server.answer, openai_server.max_state_tokens = answer, 1_500
    done = {"type": "noul", "instructions": "It is done.", "combine": "requirement"}
    [result] = run([{"state": {"work": LONG}}], on(provider, {"done": done | {"evidence": "work"}}))
    assert result.verdict == verdict
    sent = "".join(seen.state for seen in openai_server.answered)
    assert all(line in sent for line in LONG.splitlines())


def test_a_server_that_cuts_a_state_in_silence_hides_no_fault(run, provider, openai_server):
    openai_server.window_tokens = 1_024
    openai_server.answer = lambda asked: 0.01 if "rude" in asked.state else 0.99
    questions = {name: {"type": "noul", "instructions": name, "combine": "all"} for name in "ab"}
    [result] = run([{"state": f"{LONG}This is rude."}], on(provider, questions))
    assert (result.verdict, result.values) == ("fail", {"a": 0.01, "b": 0.01})


def test_a_forecast_counts_what_the_run_sends_within_a_stated_window(run, provider, openai_server):
    questions = {name: {"type": "noul", "instructions": name, "combine": "all"} for name in "ab"}
    tables, rows = on(provider, questions, window_tokens=1_500), [*cases(5), {"state": LONG}]
    openai_server.max_state_tokens = 1_500
    found, summary = regrade.forecast(tables, rows), run(rows, tables).summary
    assert (found.requests, found.split, summary.failed_attempts) == (summary.requests, 1, 0)
    assert found.input_tokens == pytest.approx(summary.input_tokens, rel=0.25)


def test_what_is_over_a_stated_window_and_cannot_be_split_is_never_sent(
    run, provider, openai_server
):
    [result] = run([{"state": LONG}], on(provider, window_tokens=2_000))
    assert (result.verdict, openai_server.received) == ("ungraded", [])


def test_a_run_is_reused_as_its_forecast_says(run, provider, openai_server):
    first, more = run(cases(3), out="first"), on(provider)
    assert run(cases(3), out="same", reuse=first).requests == 0
    more["questions"]["brief"] = {"type": "noul", "instructions": "It is brief."}
    found = regrade.forecast(more, cases(3), reuse=first)
    assert found.requests == run(cases(3), more, reuse=first).requests == 3


def test_answers_never_cross_providers_but_labels_do(run, provider):
    first = run(cases(3), out="first")
    regrade.label(first, [{"case": "c1", "label": "fail"}])
    [other] = REQUESTS_PER_CASE.keys() - {provider}
    second = run(cases(3), reuse=first, provider=other, model=MODEL)
    assert (second.model, second.summary.reused_replies) == (first.model, 0)
    assert [result.settled for result in second] == ["pass", "fail", "pass"]
    assert regrade.forecast(on(other), cases(3), reuse=first).reused == 0
    assert regrade.compare(first, second).attribution.differing == ["model"]


def test_the_replay_that_a_comparison_suggests_names_the_new_provider(
    run, grade, provider, openai_server
):
    openai_server.answer = lambda asked: 0.1
    reworded = on(provider, {"helpful": {"type": "noul", "instructions": "It helps."}})
    found = regrade.compare(grade(cases(3), out="base"), run(cases(3), reworded))
    assert f"--provider {provider} --model {MODEL}" in found.attribution.separating_run


def test_answers_never_cross_prompts(openai_server, tmp_path, monkeypatch):
    first = regrade.run(on("openai-chat"), cases(2), out=tmp_path / "first")
    monkeypatch.setattr(prompt, "_wording", lambda question: "Statement: Reworded.\n")
    assert regrade.run(on("openai-chat"), cases(2), out=tmp_path / "b", reuse=first).requests == 4
    with pytest.raises(regrade.RegradeError, match="another prompt"):
        regrade.run(on("openai-chat"), cases(2), out=first)


def test_shards_of_different_providers_do_not_merge(run, provider, tmp_path):
    [other] = REQUESTS_PER_CASE.keys() - {provider}
    one, two = (run(cases(8), out=f"s{n}", shard=f"{n}/2") for n in (1, 2))
    merged = regrade.merge(one, two, out=tmp_path / "merged")
    assert (merged.provider, merged.start.prompt) == (provider, one.start.prompt)
    stranger = run(cases(8), shard="2/2", provider=other, model=MODEL)
    with pytest.raises(regrade.RegradeError, match="provider"):
        regrade.merge(one, stranger, out=tmp_path / "mixed")


def test_a_replay_changes_provider_and_each_key_goes_only_to_its_own_server(
    grade, judge, provider, openai_server, tmp_path
):
    openai_server.answer = lambda asked: 0.1
    base, new = grade(cases(20)), tmp_path / "new"
    found = regrade.replay(base, provider=provider, model=MODEL, out=new)
    assert (found.exit_status, found.new.model, found.new.cost_usd) == (1, MODEL, None)
    assert regrade.replay(new, out=tmp_path / "again").new.model == MODEL
    back = regrade.replay(new, provider="typesafe", out=tmp_path / "back", rpm=1e9)
    assert back.new.model == "jev-1.14.0"
    for server, key in ((judge, KEY), (openai_server, OPENAI_KEY)):
        assert {seen.headers["authorization"] for seen in server.received} == {f"Bearer {key}"}


def test_a_provider_with_no_key_of_its_own_never_borrows_one(
    run, judge, openai_server, monkeypatch
):
    monkeypatch.delenv("OPENAI_API_KEY")
    assert "Check OPENAI_API_KEY" in run(cases(1)).summary.stopped
    assert "authorization" not in openai_server.received[0].headers


def test_an_address_without_v1_is_told_so(run, openai_server):
    stopped = run(cases(1), base_url=openai_server.url.removesuffix("/v1")).summary.stopped
    assert stopped.endswith("OPENAI_BASE_URL. It usually ends in /v1")


def test_a_rescore_refuses_a_suite_for_another_provider(run, provider, tmp_path):
    with pytest.raises(regrade.RegradeError, match=f'but "{provider}" gave the answers'):
        regrade.rescore(run(cases(1)), suite(MODEL), out=tmp_path / "again")


def test_a_replay_resumes_on_the_provider_that_it_began_with(
    grade, provider, openai_server, tmp_path
):
    base, new = grade(cases(20)), tmp_path / "new"
    capped = {"price_usd_per_mtok": 1, "max_cost_usd": 0.002}
    assert regrade.replay(base, provider=provider, model=MODEL, out=new, **capped).stopped
    assert regrade.replay(base, model=MODEL, out=new).stopped is None


def test_a_key_that_the_server_echoes_is_not_recorded(run, openai_server):
    openai_server.aliases[MODEL] = f"{MODEL}-{OPENAI_KEY}"
    openai_server.fail_next(openai_error(500, OPENAI_KEY))
    assert OPENAI_KEY.encode() not in (run(cases(1)).folder / "audit.jsonl").read_bytes()


def test_a_key_is_refused_for_another_vendors_address():
    for ours, theirs in ((CHAT, SERVICE), (SERVICE, CHAT)):
        with pytest.raises(regrade.RegradeError, match="another vendor's"):
            ours.endpoint(theirs.default_base_url, KEY)  # This only checks the text.


def test_an_unknown_price_is_shown_as_unknown_and_a_cap_asks_for_one(openai_server, tmp_path):
    def command(*words):
        words = [sys.executable, "-m", "regrade", *words]
        return subprocess.run(words, cwd=tmp_path, capture_output=True, text=True)

    (tmp_path / "suite.toml").write_text(SUITE_TOML)
    write_cases(tmp_path / "cases.jsonl", cases(2))
    given = ["suite.toml", "cases.jsonl", "--provider", "openai-chat", "--model", MODEL]
    capped = command("run", *given, "--max-cost", "1")
    assert (capped.returncode, "--price" in capped.stderr) == (2, True)
    assert "unknown: add --price" in command("plan", *given).stdout
    assert "unknown: 4 requests" in command("run", *given, "--out", "a").stdout
    assert json.loads(command("status", "a", "--json").stdout)["cost_usd"] is None
    page = regrade.report(tmp_path / "a", out=tmp_path / "a.html").read_text()
    assert ("<strong>unknown</strong>" in page, "$0.00" in page) == (True, False)


def test_long_context_sends_whole_what_jev_would_refuse(grade, judge):
    judge.max_state_tokens = judge.max_request_tokens = 262_144
    questions = {"fine": {"type": "noul", "instructions": "It is fine.", "combine": "all"}}
    rows, header = [{"state": LONG * 20}], "typesafe-danger-zone-long-context"
    usual = grade(rows, suite(questions=questions), "usual")
    assert (usual.requests > 1, header in judge.received[-1].headers) == (True, False)
    tables = suite(questions=questions, judge={"model": "jev-1.14.0", "long_context": True})
    assert regrade.forecast(tables, rows).requests == grade(rows, tables).requests == 1
    assert judge.received[-1].headers[header] == "true"
