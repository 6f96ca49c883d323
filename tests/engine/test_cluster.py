"""Real Ray clusters, on loopback."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from importlib.util import find_spec
from pathlib import Path

import pytest
from fake import KEY
from samples import SUITE_TOML, cases, records, write_cases

import regrade
from regrade import RegradeError

pytestmark = pytest.mark.skipif(
    not (find_spec("ray") or os.environ.get("REGRADE_TEST_RAY")), reason="needs the ray extra"
)

COUNT = 240
RUN = [sys.executable, "-m", "regrade", "run", "suite.toml", "cases.jsonl", "--out", "all"]
RUN += ["--json", "--workers", "2", "--rpm", "2400"]
SHARDS = ["all/ray-shards/1-of-2", "all/ray-shards/2-of-2"]


@pytest.fixture(autouse=True)
def ray_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("suite.toml").write_text(SUITE_TOML)
    write_cases("cases.jsonl", cases(COUNT))
    # Not under tmp_path, which is too long for the name of a socket.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        monkeypatch.setenv("RAY_TMPDIR", folder)
        monkeypatch.setenv("RAY_AUTH_TOKEN", "a-token-for-tests")
        yield Path(folder)


@pytest.fixture
def two_nodes(monkeypatch, judge, closed_url):
    """Its nodes have no key and no judge, so both must come from the command."""
    from ray.cluster_utils import Cluster

    from regrade.engine.cluster import on_loopback

    with on_loopback() as node:
        cluster = Cluster()
        try:
            with monkeypatch.context() as bare:
                bare.delenv("TYPESAFE_API_KEY")
                bare.setenv("TYPESAFE_BASE_URL", closed_url)
                cluster.add_node(num_cpus=1, **node)
                cluster.add_node(num_cpus=1, **node)
            yield cluster
        finally:
            cluster.shutdown()


@pytest.fixture
def start():
    processes = []

    def started(*words):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        processes.append(subprocess.Popen([*RUN, *words], text=True, process_group=0, **pipes))
        return processes[-1]

    yield started
    for process in processes:
        process.kill()
        process.communicate()


def until_both_grade(process):
    """Returns the processes under this test."""
    import ray  # noqa: F401  # It brings psutil.
    from psutil import Process

    logs, deadline_s = [Path(shard, "audit.jsonl") for shard in SHARDS], time.monotonic() + 120
    while not all(log.exists() and log.read_bytes().count(b'"result"') > 5 for log in logs):
        assert process.poll() is None, process.stderr.read()
        assert time.monotonic() < deadline_s
        time.sleep(0.05)
    return Process().children(recursive=True)


def assert_whole(process):
    out, errors = process.communicate(timeout=120)
    assert process.returncode == 0, errors
    assert [result.case for result in regrade.open_run("all")] == [c["id"] for c in cases(COUNT)]
    assert regrade.verify("all", json.loads(out)["head"]).state == "intact"


def assert_no_key(*folders):
    files = [path for folder in folders for path in Path(folder).rglob("*") if path.is_file()]
    assert any(path.name.startswith("raylet") for path in files)
    assert [path for path in files if KEY.encode() in path.read_bytes()] == []


def test_a_killed_worker_costs_only_what_it_had_in_flight(judge, two_nodes, start, ray_folder):
    process = start("--ray", two_nodes.address)
    workers = [p for p in until_both_grade(process) if p.name().startswith("ray::_grade")]
    assert len({worker.ppid() for worker in workers}) == 2
    workers[0].kill()
    assert_whole(process)
    assert sorted(len(records(shard, "start")) for shard in SHARDS) == [1, 2]
    assert COUNT <= len(judge.answered) <= COUNT + 10
    assert {each["rpm"] for shard in SHARDS for each in records(shard, "start")} == {1200}
    assert_no_key(ray_folder, "all")


def test_a_local_cluster_stays_on_loopback_stops_cleanly_and_resumes(judge, start, ray_folder):
    judge.latency_s = 0.3
    process = start("--ray", "local")
    started = until_both_grade(process)
    hosts = {socket.laddr.ip for each in started for socket in each.net_connections()}
    assert {host.removeprefix("::ffff:") for host in hosts} == {"127.0.0.1"}
    assert not any("dashboard.py" in word for each in started for word in each.cmdline())

    os.killpg(process.pid, signal.SIGINT)
    errors = process.communicate(timeout=60)[1]
    assert (process.returncode, "To resume" in errors, "Traceback" in errors) == (130, True, False)
    assert [records(shard)[-1].get("finished") for shard in SHARDS] == [False, False]
    for options in ({}, {"ray": "local", "workers": 3}):
        with pytest.raises(RegradeError, match="resume this run with --ray ADDRESS --workers 2"):
            regrade.run("suite.toml", "cases.jsonl", out="all", **options)

    assert_whole(start("--ray", "local"))
    assert_whole(start("--ray", "local"))
    assert "without Ray" in regrade.open_run("all").summary.notes[0]
    assert len(judge.answered) == COUNT
    assert_no_key(ray_folder, "all")


def test_one_progress_covers_all_workers_and_a_cost_cap_stops_them_all(judge, two_nodes):
    seen = []
    options = {"out": "all", "ray": two_nodes.address, "workers": 2, "rpm": 4800}
    with pytest.raises(RegradeError, match="cost cap") as stopped:
        regrade.run("suite.toml", "cases.jsonl", max_cost_usd=0.0005, **options)
    assert stopped.value.exit_status == 4
    assert 0 < sum(regrade.open_run(shard).summary.cost_usd for shard in SHARDS) <= 0.0005

    run = regrade.run("suite.toml", "cases.jsonl", on_progress=seen.append, **options)
    assert run.summary.requests == len(judge.answered) == COUNT
    assert 0.75 * COUNT < seen[-1].done <= seen[-1].total == COUNT


@pytest.mark.parametrize(
    ("given", "options", "why"),
    [
        ("cases.jsonl", {"ray": "local"}, "with --workers N"),
        ("cases.jsonl", {"workers": 2}, "Give --ray ADDRESS"),
        ("cases.jsonl", {"ray": "local", "workers": 2, "shard": "1/2"}, "no --shard"),
        (cases(2), {"ray": "local", "workers": 2}, "save them to a file"),
    ],
)
def test_a_run_that_cannot_work_is_refused_before_a_cluster_starts(given, options, why, ray_folder):
    with pytest.raises(RegradeError, match=why):
        regrade.run("suite.toml", given, out="all", **options)
    assert not Path("all").exists()
    assert not any(ray_folder.iterdir())


def test_an_address_where_no_cluster_listens_is_refused_at_once(judge, closed_url):
    address = closed_url.removeprefix("http://")
    with pytest.raises(RegradeError, match="cannot use that cluster"):
        regrade.run("suite.toml", "cases.jsonl", out="all", ray=address, workers=2)
    assert not Path("all").exists()
