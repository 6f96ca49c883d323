import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from samples import UNPACED, cases, exported, records, suite, write_cases

import regrade
from regrade import RegradeError
from regrade.present.terminal import summary_lines
from regrade.store.evidence import Evidence
from regrade.store.writer import LogWriter

AWKWARD = [
    *cases(30),
    {"id": "c3", "state": "a repeated id"},
    *[{"state": "no id, three times"}] * 3,
    *[["not a case"]] * 5,
    {"id": "own", "state": "x", "questions": {"q": {"type": "noul", "instructions": "Its own."}}},
]


@pytest.fixture(autouse=True)
def _workplace(tmp_path, monkeypatch, judge):
    monkeypatch.chdir(tmp_path)
    judge.answer = lambda asked: len(str(asked.state)) * 7 % 10 / 9
    write_cases("cases.jsonl", cases(30))


def grade(out, shard=None, tables=None, file="cases.jsonl", **options):
    return regrade.run(tables or suite(), file, out=out, shard=shard, **UNPACED | options)


def shards(count, **options):
    return [grade(f"s{n}", f"{n}/{count}", **options) for n in range(1, count + 1)]


def timeless(run):
    rows = exported(run)
    for answer in (answer for row in rows for answer in row["answers"].values()):
        del answer["latency_ms"]
    return rows


def test_a_merged_run_exports_what_one_process_does():
    write_cases("cases.jsonl", AWKWARD)
    parts = shards(3, repeats=2)
    merged, single = regrade.merge(*reversed(parts), out="all"), grade("one", repeats=2)
    assert all(part.summary.cases for part in parts)
    assert timeless(merged) == timeless(single)
    assert len({row["verdict"] for row in exported(merged)}) > 2
    assert merged.summary.exit_status == single.summary.exit_status == 4
    assert regrade.verify("all", merged.summary.head).state == "intact"
    assert [each.head for each in merged.start.merged] == [p.summary.head for p in parts]


def test_shards_agree_when_each_machine_has_the_input_at_another_path():
    parts = [
        grade(f"s{n}", f"{n}/4", file=write_cases(f"machine{n}.jsonl", AWKWARD))
        for n in range(1, 5)
    ]
    positions = [result.position for result in regrade.merge(*parts, out="all")]
    assert positions == [*range(len(AWKWARD))]


def test_a_merge_keeps_every_request_with_its_time_and_price(judge):
    judge.fail_next("529")
    parts = [grade("s1", "1/2", price_usd_per_mtok=1), grade("s2", "2/2", price_usd_per_mtok=9)]
    summary = regrade.merge(*parts, out="all").summary
    assert (summary.requests, summary.failed_attempts, summary.reused_replies) == (30, 1, 0)
    assert summary.cost_usd == pytest.approx(sum(part.summary.cost_usd for part in parts))
    for kind in ("reply", "attempt"):
        times = [record["time"] for part in parts for record in records(part, kind)]
        assert [record["time"] for record in records("all", kind)] == times
    Path("all/index.sqlite").unlink()
    assert regrade.open_run("all").summary == summary


def test_a_merged_run_is_ordinary(judge):
    parts = shards(2, keep_states=True)
    case = next(iter(parts[1])).case
    Path("labels.csv").write_text(f"case,label\n{case},fail\n")
    regrade.label(parts[1].folder, "labels.csv")
    merged = regrade.merge("s1", "s2", out="all")
    assert merged.results(case)[0].review.label == "fail"
    assert timeless(regrade.rescore("all", suite(), out="again").run) == timeless(merged)
    assert grade("reused", reuse="all").summary.reused_replies == 30

    write_cases("cases.jsonl", cases(31))
    assert grade("all", keep_states=True).summary.cases == len(judge.answered) == 31
    Path("cases.jsonl").unlink()
    with Evidence(merged) as evidence:
        assert [evidence.case(result).row for result in merged] == cases(30)


def test_a_resumed_shard_merges_as_it_stands_now():
    write_cases("cases.jsonl", [*cases(30), {"state": "It has no id, and is edited away."}])
    shards(2)
    write_cases("cases.jsonl", [*cases(39)[:0:-1], {"id": "c0", "state": "changed"}])
    assert timeless(regrade.merge(*shards(2), out="all")) == timeless(grade("one"))


def test_a_long_integer_in_a_question_survives_a_merge():
    question = {"type": "noul", "instructions": {"order": 2**70 + 1}}
    write_cases("cases.jsonl", [{"state": "x", "questions": {"q": question}}])
    (result,) = regrade.merge(*shards(1), out="all")
    assert result.measurement.questions["q"].instructions == question["instructions"]


def test_a_shard_with_no_case_is_finished_and_merges():
    write_cases("cases.jsonl", cases(1))
    parts = shards(3, tables=suite(policy={"min_pass_rate": 0.9}))
    empty = next(part.summary for part in parts if not part.summary.cases)
    assert (empty.finished, empty.exit_status) == (True, 0)
    assert "No case belongs to this shard" in "".join(summary_lines(empty))
    assert regrade.merge(*parts, out="all").summary.cases == 1


def test_each_shard_takes_its_part_of_every_ceiling():
    limits = {"rpm": 4e6, "tps": 8e9, "concurrency": 9, "max_cost_usd": 2}
    start = grade("s", "1/4", **limits).start
    assert [getattr(start, key) for key in limits] == [1e6, 2e9, 2, 0.5]
    with pytest.raises(RegradeError, match="shared by 4 shards"):
        grade("t", "1/4", concurrency=3)


def test_a_plan_of_a_shard_counts_what_that_shard_sends():
    planned = [regrade.forecast(suite(), "cases.jsonl", shard=f"{n}/3") for n in (1, 2, 3)]
    assert [plan.requests for plan in planned] == [part.summary.requests for part in shards(3)]


def test_numbered_ids_are_dealt_evenly():
    sizes = [regrade.forecast(suite(), cases(600), shard=f"{n}/4").cases for n in range(1, 5)]
    assert sum(sizes) == 600
    assert max(sizes) <= 153


@pytest.mark.parametrize("text", ["0/4", "5/4", "1/0", "2", "a/b", "-1/4", ""])
def test_a_malformed_shard_is_refused(text):
    with pytest.raises(RegradeError, match="Give I/N"):
        grade("s", text)


@pytest.mark.parametrize(
    ("first", "then"), [("1/2", "2/2"), ("1/2", "1/3"), ("1/2", None), (None, "1/2")]
)
def test_a_folder_is_never_resumed_as_another_shard(first, then):
    head = grade("s", first).summary.head
    with pytest.raises(RegradeError, match="s holds"):
        grade("s", then)
    assert regrade.open_run("s").summary.head == head


def rewrite(change):
    log = Path(grade("odd", "2/2"), "audit.jsonl")
    log.write_bytes(change(log.read_bytes()))


def moved_alias(judge):
    judge.aliases["jev-latest"] = "jev-1.16.0"
    grade("odd", "2/2", model="jev-latest")


def lose_a_case():
    case = next(iter(grade("odd", "2/2"))).case
    with LogWriter(Path("odd")) as log:
        log.remove(case)


ODD = {
    "is repeated": lambda _: shutil.copytree("s1", "odd"),
    "not a shard": lambda _: grade("odd"),
    "not a run": lambda _: None,
    "another number of shards": lambda _: grade("odd", "2/3"),
    "another suite": lambda _: grade("odd", "2/2", suite(policy={"pass_at": 0.8})),
    "another model": lambda _: grade("odd", "2/2", model="jev-1.13.0"),
    "another served model": moved_alias,
    "another input": lambda _: grade("odd", "2/2", file=write_cases("b.jsonl", cases(30)[::-1])),
    "another --repeats": lambda _: grade("odd", "2/2", repeats=2),
    "another --advisory": lambda _: grade("odd", "2/2", advisory=True),
    "is unfinished": lambda _: grade("odd", "2/2", max_cost_usd=1e-9),
    "this shard is unfinished": lambda _: rewrite(lambda log: log[:-20]),
    "chain is broken": lambda _: rewrite(lambda log: log.replace(b'"repeat":0', b'"repeat":1', 1)),
    "their input had 30": lambda _: lose_a_case(),
}


@pytest.mark.parametrize("why", ODD)
def test_a_refused_merge_says_why_and_leaves_nothing(why, judge):
    grade("s1", "1/2", model="jev-latest" if "served" in why else None)
    ODD[why](judge)
    with pytest.raises(RegradeError, match=why):
        regrade.merge("s1", "odd", out="all")
    assert not Path("all").exists()


def test_a_merge_never_overwrites_a_run():
    parts = shards(2)
    with pytest.raises(RegradeError, match="holds a run already"):
        regrade.merge(*parts, out="s1")
    assert regrade.verify("s1", parts[0].summary.head).state == "intact"


def test_the_command_exits_2_without_a_shard_and_otherwise_as_run_does():
    shards(3)
    command = [sys.executable, "-m", "regrade", "merge", "--json", "--out", "all", "s1", "s3"]
    refused = subprocess.run(command, capture_output=True, text=True)
    assert (refused.returncode, refused.stdout) == (2, "")
    assert "missing: 2/3" in refused.stderr
    done = subprocess.run([*command, "s2"], capture_output=True)
    assert done.returncode == grade("one").summary.exit_status == 1
    assert [each["shard"] for each in json.loads(done.stdout)["merged"]] == ["1/3", "2/3", "3/3"]


def test_without_the_extra_ray_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    monkeypatch.delitem(sys.modules, "regrade.engine.cluster", raising=False)
    with pytest.raises(RegradeError, match=r"pip install '.\[ray\]'"):
        grade("all", ray="local", workers=2)
    assert not Path("all").exists()


def test_shards_that_made_different_ids_cannot_leave_a_case_out(monkeypatch):
    """A shard that reuses an older run takes its way of making ids."""
    outcomes = set()
    for n in range(12):
        write_cases("cases.jsonl", [{"state": f"{n} {word}", "group": "g"} for word in "ab"])
        first = grade(f"first{n}", "1/2")
        with monkeypatch.context() as older_run:
            older_run.setattr("regrade.engine.earlier_ids.NOT_IN_AN_ID", ("label",))
            second = grade(f"second{n}", "2/2")
        try:
            outcomes.add(len({r.state_sha256 for r in regrade.merge(first, second, out=f"all{n}")}))
        except RegradeError:
            outcomes.add("refused")
    assert outcomes == {2, "refused"}
