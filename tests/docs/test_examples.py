"""Each page's examples, in order, in a scratch folder and against the fake judge."""

import glob
import io
import json
import os
import random
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import manual
import pytest
from samples import UNPACED, write_cases

import regrade
from regrade.cli.app import main
from regrade.engine.settings import Settings
from regrade.suite.loading import load_suite

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="The examples are for bash.")

SUITE = """\
[judge]
model = "jev-1.14.0"

[questions]
grounding = { type = "noul", instructions = "The response is supported." }
clarity = { type = "score", instructions = "How clear is it?", criteria = ["no", "some", "very"] }

[policy]
pass_at = 0.8
min_confidence = 0
weights = { grounding = 0.5, clarity = 0.5 }
"""
EARLIER_RUNS = {
    "audit-log.md": ["a"],
    "calibration.md": ["a", "pr-811", "pr-812"],
    "docstrings": ["a", "b"],
    "labels.md": ["a", "pr-811", "pr-812"],
    "model-upgrade.md": ["base"],
    "nightly.md": ["monday", "sunday"],
    "pages.md": ["a", "b", "night-1", "night-2", "night-3"],
    "suite.md": ["monday"],
}
"""What a page takes for granted. Its cases are of mixed quality, and other pages' all pass."""


def answer(asked):
    """The case's own quality, which the newer model rates lower."""
    return asked.state.get("quality", 0.95) - (0.1 if asked.model == "jev-1.16.0" else 0)


def write_mixed_cases():
    draw, rows = random.Random(0), []
    for n in range(400):
        good = n % 2
        quality = draw.choice((0.7, 0.85, 0.95) if good else (0.2, 0.3, 0.6))
        state = {"response": f"Reply {n}.", "quality": quality}
        rows.append({"id": f"pr-{n + 500}", "state": state, "label": ("fail", "pass")[good]})
    write_cases("cases.jsonl", rows)
    labels = "".join(f"{row['id']},{row['label']}\n" for row in rows)
    Path("labels.csv").write_text(f"case,label\n{labels}")


def write_later_outputs():
    """Outputs for Monday's inputs: much worse, worse, and a little better."""
    monday = [json.loads(line) for line in Path("cases.jsonl").read_text().splitlines()]

    def rewritten(count, quality):
        changed = [row | {"state": row["state"] | {"quality": quality}} for row in monday[:count]]
        return changed + monday[count:]

    write_cases("tuesday.jsonl", rewritten(100, 0.1))
    for name, rows in ("short-prompt", rewritten(60, 0.1)), ("long-prompt", rewritten(10, 0.99)):
        regrade.run("suite.toml", rows, out=f"runs/{name}", reuse="runs/monday")
    rows = [
        {"prompt": f"p{n}", "system": system, "state": {"response": n, "quality": quality}}
        for n in range(10)
        for system, quality in (("terse", 0.2), ("current", 0.95))
    ]
    write_cases("variants.jsonl", rows)


def commit_a_change():
    Path("spec.md").write_text("- It adds.\n")
    Path("tests.xml").write_text('<testsuite><testcase name="adds"/></testsuite>')
    shutil.copy(manual.ROOT / "configs/code-change.toml", ".")
    git = "git -c user.name=t -c user.email=t@example.com -c commit.gpgsign=false"
    script = f"""
        git init -b main; git add spec.md; {git} commit -m Start
        git update-ref refs/remotes/origin/main main; git switch -c change
        echo 'a = 1' > test_a.py; git add test_a.py; {git} commit -m Add
    """
    subprocess.run(["bash", "-ec", script], check=True)


@pytest.fixture
def workplace(page, judge, tmp_path, monkeypatch):
    """The files that the pages speak of."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setattr(sys, "stdin", io.StringIO("\n"))
    # At the default quota, 400 cases would take 20 s.
    paced = Settings.of
    monkeypatch.setattr(
        Settings, "of", lambda suite, given, *out: paced(suite, given | UNPACED, *out)
    )
    judge.answer = answer
    Path("suite.toml").write_text(SUITE)
    Path("stricter.toml").write_text(SUITE.replace("0.8", "0.92"))
    write_cases("cases.jsonl", [{"id": n, "state": {"response": f"Reply {n}."}} for n in range(9)])
    if page in EARLIER_RUNS:
        write_mixed_cases()
        first, *others = EARLIER_RUNS[page]
        regrade.run("suite.toml", "cases.jsonl", out=f"runs/{first}")
        for name in others:
            regrade.run("suite.toml", "cases.jsonl", out=f"runs/{name}", reuse=f"runs/{first}")
    if page in ("ci.md", "files.md", "docstrings"):
        commit_a_change()
    if page == "nightly.md":
        write_later_outputs()
    if page == "ci.md":
        held = {"id": "pr-812", "state": {"quality": 0.7}}
        regrade.run("suite.toml", [held], out="runs/pr-812")
    if page == "files.md":
        Path("suite.toml").unlink()
        Path("cases.csv").write_text("id,request,response,label\n1,Help.,Done.,pass\n")


def exit_status(command, monkeypatch):
    """A plain `regrade` command runs in this process, which saves a second. bash runs the rest."""
    assert "://" not in command, "An example that names a server must be marked no-run."
    words = shlex.split(command, comments=True)
    if words[0] != "regrade" or {"|", ">"} & set(words):
        return subprocess.run(["bash", "-o", "pipefail", "-c", command]).returncode
    words = [found for word in words for found in sorted(glob.glob(word)) or [word]]  # noqa: PTH207
    monkeypatch.setattr(sys, "argv", words)
    with pytest.raises(SystemExit) as ended:
        main()
    return ended.value.code or 0


@pytest.mark.usefixtures("workplace", "capfd")
@pytest.mark.parametrize("page", manual.PAGES)
def test_the_examples_of_a_page_work_in_order(page, monkeypatch):
    names = {}
    for example in manual.examples(page):
        if example.file:
            Path(example.file).write_text(example.text, encoding="utf-8")
        match example.language:
            case "json":
                json.loads(example.text)
            case "toml":
                tables = tomllib.loads(example.text)
                load_suite(tables if "questions" in tables else completed(tables))
            case "python":
                code = compile(example.text, example.place, "exec")
                if example.runs:
                    exec(code, names)
            case "sh" if example.runs:
                for command in example.commands:
                    stated = re.search(r"#.*\bexits (\d+)", command)
                    status = exit_status(command, monkeypatch)
                    assert status == (int(stated[1]) if stated else 0), (example.place, command)


@pytest.mark.usefixtures("workplace", "capfd")
@pytest.mark.parametrize("page", ["docstrings"])
def test_the_examples_in_docstrings_work(monkeypatch):
    examples = {}
    public = {name: getattr(regrade, name) for name in regrade.__all__}
    for name, documented in (public | {"regrade": regrade}).items():
        if text := manual.section(documented, "Example"):
            examples[name] = text
    assert {"regrade", "run", "label", "calibrate", "compare", "JudgeFunction"} <= {*examples}
    assert "open_run" in examples
    original = Path.cwd()
    for name, text in examples.items():
        # Each example starts from the same files, since a reader tries only one.
        monkeypatch.chdir(shutil.copytree(original, f"{original}-{name}"))
        exec(compile(text, f"the example of {name}", "exec"), {"regrade": regrade})


def completed(part):
    """A whole suite around a part of one."""
    whole = tomllib.loads(SUITE)
    return whole | {name: whole.get(name, {}) | table for name, table in part.items()}
