"""A small suite, cases for it, and ways to look at a run."""

import json
from pathlib import Path

from fake import KEY, FakeJudge, without_sockets

import regrade

UNPACED = {"rpm": 1e9, "tps": 1e12}

SUITE_TOML = """\
name = "support"

[judge]
model = "jev-1.14.0"

[questions.helpful]
type = "noul"
instructions = "The reply answers the request."

[questions.clear]
type = "score"
instructions = "How clear is the reply?"
criteria = ["muddled", "passable", "plain"]
"""


def suite(model="jev-1.14.0", **tables):
    questions = {
        "helpful": {"type": "noul", "instructions": "The reply answers the request."},
        "polite": {"type": "noul", "instructions": "The reply is polite."},
    }
    return {"judge": {"model": model}, "questions": questions} | tables


def cases(count):
    return [{"id": f"c{n}", "state": {"reply": f"Reply number {n}."}} for n in range(count)]


def write_cases(path, rows):
    Path(path).write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    return path


def exported(run):
    return [json.loads(line) for line in regrade.export(run)]


def verdicts(run):
    return {result.case: result.verdict for result in regrade.open_run(run)}


def records(run, kind=None):
    lines = (Path(run) / "audit.jsonl").read_bytes().splitlines()
    return [record for record in map(json.loads, lines) if kind in (None, record["kind"])]


class Offline:
    """The real client on the fake with no socket between, for tests that run hundreds of times."""

    def __init__(self, fake=None):
        self.fake = fake or FakeJudge()

    async def run(self, tables, rows, out, **options):
        with without_sockets(self.fake):
            return await regrade.run_async(tables, rows, out=out, api_key=KEY, **UNPACED | options)


def diff(path, hunks=1):
    lines = "+value = compute(value)\n" * 20
    own = (f"@@ -{n},0 +{n},21 @@\n+# {path} step {n}.\n{lines}" for n in range(hunks))
    return f"--- a/{path}\n+++ b/{path}\n" + "".join(own)
