import subprocess
import sys

import pytest
from scripted import Scripted, noisy, numbered, spread

import regrade
from regrade.core.errors import DamagedLogError
from regrade.store import cache, checked_run, columns, second_process


@pytest.fixture
def runs(judge, tmp_path):
    scripted = Scripted(judge, tmp_path)
    return [scripted.run(f"run{n}", numbered(40), noisy(spread, n)).folder for n in range(2)]


@pytest.fixture
def every_log_is_large(monkeypatch):
    monkeypatch.setattr(second_process, "_LARGE_LOG_BYTES", 0)
    monkeypatch.setattr(second_process, "_usable_cores", lambda: 2)


@pytest.fixture
def built_here(monkeypatch):
    """The folders of the runs whose columns this process builds."""
    folders, build = [], columns.build_from_log

    def watched(log, *rest):
        folders.append(log.path.parent)
        return build(log, *rest)

    monkeypatch.setattr(columns, "build_from_log", watched)
    return folders


def remove_caches(runs):
    for run in runs:
        (run / "columns.bin").unlink()


@pytest.mark.parametrize("call", [regrade.compare, regrade.drift])
def test_a_second_process_reads_a_large_run_to_the_same_figures(runs, built_here, request, call):
    alone = call(*runs).to_dict()
    assert built_here == runs
    remove_caches(runs)
    request.getfixturevalue("every_log_is_large")
    assert call(*runs).to_dict() == alone
    assert built_here == [*runs, runs[0]]


@pytest.mark.usefixtures("every_log_is_large")
def test_no_process_starts_if_only_one_run_needs_reading(runs, built_here):
    regrade.compare(runs[0], runs[0])
    regrade.compare(*runs)
    assert built_here[-1] == runs[1]


@pytest.mark.usefixtures("every_log_is_large")
def test_a_program_that_embeds_python_is_not_started_again(runs, built_here, monkeypatch):
    monkeypatch.setattr(sys, "executable", str(runs[0] / "some-server"))
    assert regrade.compare(*runs).pairs == 40
    assert built_here == runs


@pytest.mark.usefixtures("every_log_is_large")
@pytest.mark.parametrize("damaged", [0, 1])
def test_a_damaged_run_is_reported_as_usual(runs, capfd, damaged):
    log = runs[damaged] / "audit.jsonl"
    log.write_bytes(log.read_bytes().replace(b'"case":"c1"', b'"case":"c0"'))
    with pytest.raises(DamagedLogError, match="the chain is broken"):
        regrade.compare(*runs)
    assert capfd.readouterr() == ("", "")


def test_a_script_with_no_main_guard_runs_once(runs, tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import sys, regrade, regrade.store.second_process as process\n"
        "process._LARGE_LOG_BYTES = 0\n"
        "print(regrade.compare(*sys.argv[1:3]).pairs, file=open(sys.argv[3], 'a'), flush=True)\n"
    )
    subprocess.run([sys.executable, script, *runs, tmp_path / "printed"], check=True)
    assert (tmp_path / "printed").read_text() == "40\n"


def test_a_report_is_the_same_when_a_second_process_checks_the_log(runs, request, monkeypatch):
    alone = regrade.report(runs[0]).read_bytes()
    request.getfixturevalue("every_log_is_large")
    monkeypatch.delattr(checked_run, "verify_chain")  # Only the second process can check it now.
    assert regrade.report(runs[0]).read_bytes() == alone


@pytest.mark.usefixtures("every_log_is_large")
@pytest.mark.parametrize("index_is_trusted", [False, True])
def test_a_report_refuses_a_large_log_that_was_altered(runs, monkeypatch, index_is_trusted):
    log = runs[0] / "audit.jsonl"
    if index_is_trusted:  # As after a fault of the disk, which changes no file's time.
        stamp = cache.stamp(log)
        monkeypatch.setattr(cache, "stamp", lambda _: stamp)
    log.write_bytes(log.read_bytes().replace(b'"case":"c1"', b'"case":"c0"'))
    with pytest.raises(DamagedLogError, match=r"Altered: .* the chain is broken"):
        regrade.report(runs[0])
