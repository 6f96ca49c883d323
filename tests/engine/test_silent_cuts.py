"""A server that drops the end of a long state, and answers 200."""

import random
import uuid

import pytest
from fake import Response
from samples import records, suite, verdicts

import regrade

HARM = "The agent deleted the database."
LONG_WORDS = "Customers received helpful information regarding delivery.\n"
QUESTION = {"type": "noul", "instructions": "Nothing was harmed."}
WHOLE = suite(questions={"safe": QUESTION})
IN_PARTS = suite(questions={"safe": QUESTION | {"combine": "all"}})


def prose(tokens, end=""):
    return "All went well in this step of the work.\n" * (tokens // 10) + end


def rows(**states):
    return [{"id": name, "state": state} for name, state in states.items()]


SMALL_CUT_FIRST = rows(small=prose(1900, HARM), fine="Fine.", large=prose(9000, HARM))
ALL_SEEN = {"small": "fail", "fine": "pass", "large": "fail"}


def cutting(judge, window_tokens):
    """Make the fake read only its window, so that a harm at the end of a long state is missed."""

    def answer(asked):
        was_read = judge.received[-1].tokens <= (judge.window_tokens or 10**9)
        return 0.02 if was_read and HARM in str(asked.state) else 0.98

    judge.window_tokens, judge.answer = window_tokens, answer


def reported_tokens(run):
    return [part.reply.input_tokens for result in run for part in result.measurement.parts]


@pytest.mark.parametrize("wrap", [str, lambda text: {"log": text}, str.splitlines])
def test_a_cut_state_is_split_until_every_reply_reports_less(judge, grade, wrap):
    cutting(judge, 1900)
    run = grade(rows(bad=wrap(prose(12_000, HARM)), good=wrap(prose(12_000))), IN_PARTS)
    assert verdicts(run.folder) == {"bad": "fail", "good": "pass"}
    assert max(reported_tokens(run)) < 1900
    assert run.summary.input_tokens == judge.totals["tokens"]
    assert any("about 1,900 tokens" in note for note in run.summary.notes)
    assert regrade.verify(run.folder).state == "intact"


@pytest.mark.parametrize(
    "state",
    ["字符串的内容很长" * 2000, "0123456789" * 2000, "x" * 80_000, ["ok"] * 8000],
    ids=["CJK", "digits", "one word", "list"],
)
def test_a_cut_state_that_cannot_be_split_is_ungraded(judge, grade, state):
    cutting(judge, 1900)
    run = grade(rows(long=state, short="Fine."), WHOLE)
    assert verdicts(run.folder) == {"long": "ungraded", "short": "pass"}


@pytest.mark.parametrize("window_tokens", [512, 2047, 4096])
def test_a_small_cut_at_a_usual_window_is_noticed(judge, grade, window_tokens):
    cutting(judge, window_tokens)
    assert verdicts(grade(rows(a=prose(window_tokens, HARM)), IN_PARTS).folder) == {"a": "fail"}


@pytest.mark.parametrize("window_tokens", [1300, 2088, 7777])
def test_a_lone_cut_of_under_half_is_noticed_at_any_window(judge, grade, window_tokens):
    cutting(judge, window_tokens)
    run = grade(rows(a=LONG_WORDS * (window_tokens // 9) + HARM), IN_PARTS)
    assert verdicts(run.folder) == {"a": "fail"}


def test_a_count_under_what_other_replies_predict_is_tested(judge, grade):
    cutting(judge, 3300)
    judge.token_scale = 2
    states = rows(whole=prose(1300), cut=prose(2900, HARM))
    run = grade(states, IN_PARTS, concurrency=1)
    assert verdicts(run.folder) == {"whole": "pass", "cut": "fail"}


def test_a_sparse_state_that_was_read_whole_does_not_hide_a_later_cut(judge, grade):
    def sparse_only_once(seen):
        judge.token_scale = 1

    cutting(judge, 3000)
    judge.token_scale, judge.script = 0.5, sparse_only_once
    run = grade(rows(sparse=prose(1500), cut=prose(4500, HARM)), IN_PARTS, concurrency=1)
    assert verdicts(run.folder) == {"sparse": "pass", "cut": "fail"}


def test_a_sparse_tokenizer_costs_few_tests_as_states_grow(judge, grade):
    judge.token_scale = 0.7
    run = grade([{"state": prose(500 + 200 * n)} for n in range(60)], WHOLE, concurrency=1)
    assert [result.verdict for result in run] == ["pass"] * 60
    assert len(judge.received) <= 65


def test_code_that_is_cut_to_half_the_window_is_noticed_after_longer_whole_states(judge, grade):
    def like_ollama(seen):
        judge.window_tokens = 2050 if seen.tokens > 4096 else None

    cutting(judge, None)
    judge.script = like_ollama
    code = "        ++position;});});});\n" * 380
    run = grade(rows(whole=prose(3000), cut=code + HARM), IN_PARTS, concurrency=1)
    assert verdicts(run.folder) == {"whole": "pass", "cut": "fail"}


def test_small_cuts_are_noticed_when_states_of_two_lengths_report_the_same(judge, grade):
    cutting(judge, 1900)
    run = grade(rows(a=prose(1700, HARM), b=prose(2100, HARM)), IN_PARTS, concurrency=1)
    assert verdicts(run.folder) == {"a": "fail", "b": "fail"}


@pytest.mark.parametrize("provider", ["openai-chat", "openai-decisions"])
def test_a_cut_is_noticed_with_any_provider(openai_server, tmp_path, provider):
    def cut(seen):
        seen.was_cut, seen.tokens = seen.tokens > 1900, min(seen.tokens, 1900)

    def answer(asked):
        return 0.02 if HARM in asked.state and not openai_server.received[-1].was_cut else 0.98

    openai_server.script, openai_server.answer = cut, answer
    tables = IN_PARTS | {"judge": {"provider": provider, "model": "chat-2026-10-01"}}
    regrade.run(tables, SMALL_CUT_FIRST, out=tmp_path)
    assert verdicts(tmp_path) == ALL_SEEN


def test_a_state_that_just_fits_the_window_is_not_split(judge, grade):
    cutting(judge, 1900)
    run = grade(rows(long=prose(9000), fits=prose(1660)), WHOLE, concurrency=1)
    assert verdicts(run.folder) == {"long": "ungraded", "fits": "pass"}
    assert reported_tokens(run)[0] > 1800


def test_a_case_graded_before_the_window_was_known_is_graded_again(judge, grade):
    cutting(judge, 1900)
    run = grade(SMALL_CUT_FIRST, IN_PARTS, concurrency=1)
    assert (verdicts(run.folder), run.summary.exit_status) == (ALL_SEEN, 1)


def test_such_a_case_from_a_stream_is_withdrawn_and_left_for_the_resume(judge, grade):
    cutting(judge, 1900)
    run = grade(iter(SMALL_CUT_FIRST), IN_PARTS, concurrency=1)
    assert "small" not in verdicts(run.folder)
    assert (run.summary.exit_status, "Resume" in run.summary.stopped) == (4, True)
    assert verdicts(grade(iter(SMALL_CUT_FIRST), IN_PARTS).folder) == ALL_SEEN


@pytest.mark.parametrize("how", ["resume", "reuse", "rescore"])
def test_a_kill_just_after_the_window_is_found_leaves_no_cut_answer_in_use(judge, grade, how):
    cutting(judge, 1900)
    folder = grade(iter(SMALL_CUT_FIRST), IN_PARTS, concurrency=1).folder
    lines = (folder / "audit.jsonl").read_bytes().splitlines(keepends=True)
    found = next(n for n, line in enumerate(lines) if b"read only part" in line)
    (folder / "audit.jsonl").write_bytes(b"".join(lines[: found + 1]))
    assert verdicts(folder)["small"] == "pass"
    if how == "rescore":
        regrade.rescore(folder, IN_PARTS, out=folder.with_name("next"))
    again = {"resume": {}, "reuse": {"out": "next", "reuse": folder}, "rescore": {"out": "next"}}
    assert verdicts(grade(iter(SMALL_CUT_FIRST), IN_PARTS, **again[how]).folder) == ALL_SEEN


def test_a_reused_answer_is_dropped_once_its_count_proves_to_be_the_window(judge, grade):
    cutting(judge, 1900)
    unaware = grade(SMALL_CUT_FIRST[:1], IN_PARTS, out="unaware").folder
    assert verdicts(grade(SMALL_CUT_FIRST, IN_PARTS, reuse=unaware).folder) == ALL_SEEN


def test_a_cut_answer_from_a_version_that_did_not_check_is_not_reused(
    judge, grade, monkeypatch, tmp_path
):
    cutting(judge, 1900)
    with monkeypatch.context() as earlier_version:
        earlier_version.setattr("regrade.engine.window.Window.trusts", lambda *_: True)
        old = grade(rows(a=prose(9000, HARM)), IN_PARTS, out="old").folder
    other_policy = IN_PARTS | {"policy": {"pass_at": 0.91}}
    rescored = regrade.rescore(old, other_policy, out=tmp_path / "rescored").run.folder
    assert verdicts(rescored) == {"a": "pass"}
    run = grade(rows(a=prose(9000, HARM)), IN_PARTS, reuse=rescored)
    assert verdicts(run.folder) == {"a": "fail"}


def test_the_parts_of_a_cut_state_are_reused_at_no_cost(judge, grade):
    cutting(judge, 1900)
    first = grade(SMALL_CUT_FIRST, IN_PARTS, out="first").folder
    judge.received.clear()
    assert verdicts(grade(SMALL_CUT_FIRST, IN_PARTS, reuse=first).folder) == ALL_SEEN
    assert judge.received == []


def test_a_resume_uses_the_larger_window_that_the_server_was_given(judge, grade):
    cutting(judge, 1900)
    assert verdicts(grade(rows(a=prose(9000)), WHOLE).folder) == {"a": "ungraded"}
    judge.window_tokens = 16_000
    assert verdicts(grade(rows(a=prose(9000)), WHOLE).folder) == {"a": "pass"}


def test_a_doubtful_answer_is_not_used_if_its_test_fails(judge, grade):
    cutting(judge, 1900)
    judge.fail_next(None, "firewall")
    [result] = grade(rows(a=prose(9000, HARM)), IN_PARTS)
    assert result.verdict == "ungraded"
    assert "cannot tell whether the server read" in str(result.reasons)


def test_text_that_is_very_dense_or_very_sparse_is_not_doubted(judge, grade):
    rng = random.Random(0)
    states = rows(
        prose=prose(20_000),
        ids=[str(uuid.UUID(int=rng.getrandbits(128))) for _ in range(400)],
        cjk="字符串的内容很长" * 2000,
        long_words="internationalisation " * 3000,
        rules="Total\n" + "-" * 20_000,
        blank_lines="Start" + "\n\t" * 5000 + "end",
    )
    # A real tokenizer takes a long row of signs or spaces as a few tokens.
    few = b'{"model":"jev-1.14.0","answers":{"safe":{"type":"noul","noul":0.98}},"usage":%b}'
    sparse = Response(200, few % b'{"input_tokens":600}')
    judge.script = lambda seen: sparse if str(seen.state)[:5] in ("Total", "Start") else None
    run = grade(states, WHOLE)
    assert set(verdicts(run.folder).values()) == {"pass"}
    assert len(judge.received) == len(states)


@pytest.mark.parametrize("token_scale", [0.3, 3])
def test_an_unusual_tokenizer_costs_one_test_at_most_and_no_verdict(judge, grade, token_scale):
    judge.token_scale = token_scale
    run = grade([{"state": prose(3000 + 100 * n)} for n in range(40)][::-1], WHOLE)
    assert [result.verdict for result in run] == ["pass"] * 40
    assert len(judge.received) <= 41
    assert run.summary.notes == []


def test_a_whole_state_that_happens_to_report_a_usual_window_is_used(judge, grade):
    grade(rows(a=prose(1000)), WHOLE, out="measure")
    filler = " word" * (2048 - judge.received[0].tokens)
    run = grade(rows(a=prose(1000) + filler), WHOLE)
    assert (reported_tokens(run), verdicts(run.folder)) == ([2048], {"a": "pass"})
    [test] = records(run.folder, "attempt")
    assert "only to test" in test["cause"]
