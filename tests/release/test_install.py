"""What a user installs, tried outside the clone. It downloads, so it needs REGRADE_TEST_INSTALL."""

import json
import os
import subprocess
import sys
import tarfile
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
pytestmark = pytest.mark.skipif(
    not os.environ.get("REGRADE_TEST_INSTALL"), reason="Set REGRADE_TEST_INSTALL=1."
)


def output(*command, cwd=None):
    return subprocess.run(command, cwd=cwd, check=True, stdout=subprocess.PIPE, text=True).stdout


@pytest.fixture(scope="module")
def dist(tmp_path_factory):
    """The sdist, and a wheel that is built from it."""
    folder = tmp_path_factory.mktemp("dist")
    output(sys.executable, "-m", "build", "--outdir", folder, ROOT)
    return folder


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    """Of a new environment. Both installs use it, so the dependencies are fetched once."""
    folder = tmp_path_factory.mktemp("environment")
    venv.create(folder, with_pip=True)
    return folder / ("Scripts" if os.name == "nt" else "bin")


@pytest.fixture(params=["wheel", "git"])
def regrade(request, dist, programs):
    """The installed command. No pin applies: a user gets the newest versions allowed."""
    [wheel] = dist.glob("*.whl")
    source = wheel if request.param == "wheel" else f"git+{ROOT.as_uri()}"
    output(programs / "pip", "install", "--no-compile", source)
    yield programs / "regrade"
    output(programs / "pip", "uninstall", "--yes", "regrade")


def test_a_core_install_takes_a_new_user_to_a_first_report(regrade, programs, judge, tmp_path):
    installed = json.loads(output(programs / "pip", "list", "--format", "json"))
    assert not {"torch", "ray"} & {package["name"] for package in installed}
    output(regrade, "init", "--suite", "code-change", cwd=tmp_path)
    assert "[policy.gates]" in (tmp_path / "code-change.toml").read_text(encoding="utf-8")
    output(regrade, "init", cwd=tmp_path)
    judge.answer = {"password": 0.01}
    summary = output(regrade, "run", "suite.toml", "--out", "first", "--json", cwd=tmp_path)
    assert json.loads(summary)["verdicts"]["pass"] == len(judge.answered) == 30
    output(regrade, "report", "first", cwd=tmp_path)
    assert "cracked-kettle" in (tmp_path / "first/report.html").read_text(encoding="utf-8")


def test_the_sdist_holds_the_tracked_files_and_no_other(dist):
    [sdist] = dist.glob("*.tar.gz")
    with tarfile.open(sdist) as archive:
        packed = {name.partition("/")[2] for name in archive.getnames()}
    assert packed == {*output("git", "ls-files", cwd=ROOT).splitlines(), "PKG-INFO"}
