import random
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from msgspec.structs import astuple
from samples import cases, records, suite
from scripted import NEW, Scripted, noisy, numbered, spread

import regrade
from regrade.core.verdict import SEVERITY
from regrade.store import column_scan
from regrade.store.column_types import KeyColumn
from regrade.store.columns import FAIL, PASS, Columns, columns_of
from regrade.store.reader import AuditLog
from regrade.store.request_history import ANSWERED, request_history

FORMAT_1 = sorted(log.parent for log in Path(__file__).parents[1].glob("fixtures/*/*/audit.jsonl"))
LABELS = {"pass": 1, "fail": 0, None: -1}


def row_of(columns, row):
    def number(value):
        return None if np.isnan(value) else value

    c = columns
    return {
        "case": (c.case[row], c.repeat[row], c.position[row], c.source_file[row]),
        "state": (c.state_sha256[row].decode() or None, c.unreadable[row], c.group[row]),
        "facts": (dict(tag for tag, _ in c.tags[row]), dict(c.checks[row]), c.paths[row]),
        "questions": (c.questions_sha256[row], list(c.question_ids[row])),
        "verdicts": [c.verdict[row], c.threshold_verdict[row], c.settled[row]],
        "numbers": [number(c.composite[row]), *map(number, c.margins[row].tolist())],
        "values": c.values[row],
        "causes": [cause for cause, _ in c.causes[row]],
        "absent": ([name for name, _ in c.gaps[row]], list(c.missing[row])),
        "replies": [(f"{run}:{offset}", *rest) for run, (offset, *rest) in c.replies[row]],
        "labels": [c.label[row], c.file_label[row], c.review_label[row], c.review_outcome[row]],
        "review": (c.disputed[row], c.review_sample[row]),
    }


def expected_row(r):
    facts, measurement, decision, review = r.facts, r.measurement, r.decision, r.review
    replies = [part.reply for part in measurement.parts]
    group = facts.group or r.state_sha256 or r.case
    return {
        "case": (r.case, r.repeat, r.position, r.source.rpartition(":")[0]),
        "state": (r.state_sha256, measurement.problem is not None, group),
        "facts": (facts.tags, facts.checks, facts.paths),
        "questions": (measurement.questions.sha256, list(measurement.questions)),
        "verdicts": [SEVERITY[v] for v in (r.verdict, decision.threshold_verdict, r.settled)],
        "numbers": [r.composite, *astuple(decision.margins)],
        "values": list(r.values.items()),
        "causes": [(cause.code, cause.question) for cause in r.causes],
        "absent": (list(measurement.gaps), decision.missing),
        "replies": [(reply.origin, reply.input_tokens, reply.latency_ms) for reply in replies],
        "labels": [LABELS[word] for word in (r.label, r.truth, review.label, review.outcome)],
        "review": (bool(review.disputed), review.sample),
    }


def check(folder):
    """The columns equal the results: when built, when read from the cache, and from memory."""
    with regrade.open_run(folder) as run:
        results = list(run)
        built, cached = columns_of(run), columns_of(run)
        for columns in (built, cached, Columns.from_results(results, run.suite)):
            assert [row_of(columns, row) for row in range(len(columns))] == [
                expected_row(result) for result in results
            ]
            assert columns.case.keys == list(dict.fromkeys(result.case for result in results))
        assert [cached.result(row) for row in range(len(cached))] == results
        return cached


def varied_cases(rng, count):
    own = {"type": "noul", "instructions": "It is so."}
    rows = numbered(
        count,
        label=lambda _: rng.choice(["pass", "fail", "meh", None]),
        labels=lambda _: rng.choice([{}, {}, {"helpful": True}]),
        group=lambda _: rng.choice([None, "a", "b"]),
        tags=lambda _: rng.choice([{}, {"team": "web"}, {"team": "db", "size": "é"}]),
        checks=lambda _: {"tests": rng.random() > 0.1, "lint": True},
        paths=lambda n: [f"src/{n}.py"][: rng.randrange(2)],
        questions=lambda n: {f"own_{n}_{k}": own for k in range(rng.randrange(3))},
    )
    return [*rows, {"id": "unreadable", "state": {"n": -1}, "questions": {"x": {"type": "?"}}}]


@pytest.mark.parametrize("seed", range(4))
def test_the_columns_equal_the_results_through_a_runs_life(judge, tmp_path, monkeypatch, seed):
    monkeypatch.setattr(column_scan, "_BLOCK_BYTES", 3000)
    rng, scripted = random.Random(seed), Scripted(judge, tmp_path)
    policy = {
        "weights": {"helpful": 2, "polite": 1},
        "missing": {"polite": "renormalise"},
        "vetoes": {"own_1*": {"review_at": 0.9}},
    }
    tables = suite(policy=policy | ({"calibrated_for": NEW} if seed % 2 else {}))
    tables["questions"]["polite"]["when"] = "state.n >= `5`"
    rows, repeats, folder = varied_cases(rng, 30), 1 + seed // 2, tmp_path / "run"
    judge.script = lambda seen: "firewall" if seen.state["n"] == 9 else None
    scripted.run("run", rows, noisy(spread, seed), tables, repeats=repeats)
    assert check(folder).unreadable.sum() == repeats

    for reviewer in ("first", "second"):
        labels = [{"case": f"c{n}", "label": rng.choice(["pass", "fail"])} for n in range(10, 22)]
        regrade.label(folder, labels, reviewer=reviewer, sample="random")
    regrade.label(folder, case="c3", outcome="fail")
    assert check(folder).disputed.any()

    judge.script = lambda _: None
    regrade.label(folder, case="unreadable", label="pass")  # So that the resume may drop it.
    rows = rng.sample(rows[:-1] + numbered(1, start=40), 31)
    rows[0] = rows[0] | {"state": {"n": 99}}
    scripted.run("run", rows, noisy(spread, seed), tables, repeats=repeats)
    assert len(check(folder)) == 31 * repeats
    assert records(folder, "removed")
    scripted.run("reused", rows, spread, tables, reuse=[folder])
    check(tmp_path / "reused")

    log = folder / "audit.jsonl"
    whole = log.read_bytes()
    log.write_bytes(whole[: rng.randrange(len(whole) // 2, len(whole))])
    check(folder)


def test_a_case_that_was_split_has_each_of_its_replies(grade):
    tables = suite()
    for question in tables["questions"].values():
        question["combine"] = "all"
    run = grade([{"id": "long", "state": {"reply": "A line of text.\n" * 20_000}}], tables)
    assert check(run.folder).replies.sizes[0] > 1


@pytest.mark.parametrize("stored", FORMAT_1, ids=lambda folder: folder.name)
def test_the_columns_equal_the_results_of_a_run_in_format_1(stored, tmp_path):
    assert len(check(shutil.copytree(stored, tmp_path / "run")))


@pytest.mark.parametrize(("name", "verdict"), [("replay-base", PASS), ("replay", FAIL)])
def test_a_verdict_by_thresholds_in_format_1_needs_no_result(tmp_path, monkeypatch, name, verdict):
    (stored,) = (folder for folder in FORMAT_1 if folder.name == name)
    with regrade.open_run(shutil.copytree(stored, tmp_path / "run")) as run:
        read, result = [], AuditLog.result
        monkeypatch.setattr(AuditLog, "result", lambda *args: read.append(args) or result(*args))
        verdicts = columns_of(run).verdict
    assert (read, set(verdicts)) == ([], {verdict})


@pytest.fixture
def folder(grade):
    run = grade(cases(5))
    columns_of(run)
    return run.folder


def test_a_cache_is_used_until_it_is_damaged_or_the_log_changes(folder):
    cache = folder / "columns.bin"
    first, content = cache.stat().st_ino, cache.read_bytes()
    check(folder)
    assert cache.stat().st_ino == first
    middle = len(content) // 2
    flipped = content[:middle] + bytes([content[middle] ^ 1]) + content[middle + 1 :]
    for damaged in (b"", content[:middle], flipped):
        cache.write_bytes(damaged)
        check(folder)
        assert len(cache.read_bytes()) == len(content)
        assert cache.read_bytes() != damaged
    regrade.label(folder, case="c1", label="fail")
    assert check(folder).label.tolist() == [-1, 0, -1, -1, -1]


def test_a_cache_that_cannot_be_written_changes_nothing(folder):
    (folder / "columns.bin").unlink()
    (folder / "columns.bin").mkdir()
    assert len(check(folder)) == 5
    assert not list(folder.glob(".*npz"))


def test_the_columns_end_where_the_log_ended_when_it_was_opened(folder, grade):
    with regrade.open_run(folder) as earlier:
        (folder / "columns.bin").unlink()
        grade(cases(8))
        assert len(columns_of(earlier)) == 5
        assert [len(each.times_s) for each in request_history(earlier)] == [5]
    assert len(check(folder)) == 8


def test_taking_rows_keeps_each_row_whole_and_drops_unused_keys(judge, tmp_path):
    rng = random.Random(0)
    columns = columns_of(Scripted(judge, tmp_path).run("run", varied_cases(rng, 20), spread))
    for rows in ([], [7], rng.sample(range(21), 12)):
        taken = columns.take(np.array(rows, dtype=int))
        assert [row_of(taken, row) for row in range(len(taken))] == [
            row_of(columns, row) for row in rows
        ]
        assert taken.case.keys == [columns.case[row] for row in rows]
        assert taken.values.counts == Counter(k for row in rows for k, _ in columns.values[row])


def test_keys_are_matched_between_runs():
    ours, theirs = KeyColumn.of("abca"), KeyColumn.of("ca")
    assert ours.codes_in(theirs).tolist() == [1, -1, 0, 1]


def test_the_request_history_has_each_start_with_its_own_requests(judge, grade):
    judge.script = lambda seen: "firewall" if "number 1" in str(seen.state) else None
    grade(cases(3), rpm=1e8)
    judge.script = lambda _: None
    run = grade(cases(5))
    first, second = request_history(run)
    assert (first.start.rpm, sorted(first.statuses)) == (1e8, [ANSWERED, ANSWERED, 403])
    assert (first.failures.total(), second.statuses.tolist()) == (1, [ANSWERED] * 3)
    billed = sum(reply["input_tokens"] for reply in records(run, "reply"))
    assert first.input_tokens.sum() + second.input_tokens.sum() == billed
    assert 0 <= second.times_s.min() <= second.times_s.max() < 600
    reused = grade(cases(5), out="reused", reuse=[run.folder])
    assert [len(each.times_s) for each in request_history(reused)] == [0]
