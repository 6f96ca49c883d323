"""How each tool is driven. Each grades a file, and gives its timing and the cases it graded."""

import json
import subprocess
import sys
import venv
from pathlib import Path

from measure import ROOT, timed
from workload import QUESTIONS, write_suite

HERE = Path(__file__).parent
REGRADE = Path(sys.executable).with_name("regrade")
PEERS = {"jevpipe": ["jevpipe==0.2.1"], "jevaro": ["jevaro==0.5.1", "jevaro-server==0.5.1"]}
# Apart from regrade's environment, because jevaro pins another version of the SDK.
PEERS_BIN = ROOT / ".venv-peers" / "bin"


def install_peers():
    packages = [package for packages in PEERS.values() for package in packages]
    stamp = PEERS_BIN.with_name("installed.txt")
    if stamp.exists() and stamp.read_text().split() == packages:
        return
    print(f"Installing {', '.join(PEERS)} into {PEERS_BIN.parent}", file=sys.stderr)
    venv.create(PEERS_BIN.parent, clear=True, symlinks=True, with_pip=True)
    pip = [PEERS_BIN / "python", "-m", "pip", "--quiet"]
    subprocess.run([*pip, "install", *packages], check=True)
    # With this, jevaro compresses its requests: CPU spent for nothing on loopback.
    subprocess.run([*pip, "uninstall", "--yes", "backports.zstd"], check=True)
    stamp.write_text(" ".join(packages))


def regrade(server, cases, folder, flags, limit_s):
    suite, summary = write_suite(folder / "suite.toml"), folder / "summary.json"
    command = [REGRADE, "run", suite, cases, "--out", folder / "run", "--base-url", server.url]
    timing = timed([*command, "--json", *flags], server.environment, summary, limit_s)
    verdicts = json.loads(summary.read_text() or "{}").get("verdicts", {})
    return timing, sum(verdicts.values()) - verdicts.get("ungraded", 0)


def sdk_loop(server, cases, folder, flags, limit_s):
    command = [sys.executable, HERE / "sdk_loop.py", _questions(folder), cases, *flags]
    return _count_answers(command, server.environment, folder, limit_s)


def jevpipe(server, cases, folder, flags, limit_s):
    config = folder / "jevpipe.toml"
    config.write_text(f'provider = "typesafe"\nbase-url = "{server.url}"\n')
    command = [PEERS_BIN / "jevpipe", "map", "-f", _questions(folder), cases, *flags]
    environment = server.environment | {"JEVPIPE_CONFIG": str(config)}
    return _count_answers(command, environment, folder, limit_s)


def jevaro(server, cases, folder, flags, limit_s):
    command = [PEERS_BIN / "python", HERE / "jevaro_batch.py", _questions(folder), cases, *flags]
    environment = server.environment | {"TYPESAFE_UPSTREAM_URL": server.url}
    return _count_answers(command, environment, folder, limit_s)


def _questions(folder):
    path = folder / "questions.json"
    path.write_text(json.dumps(QUESTIONS))
    return path


def _count_answers(command, environment, folder, limit_s):
    output = folder / "answers.jsonl"
    timing = timed(command, environment, output, limit_s, fine=(0,))
    with output.open("rb") as lines:
        return timing, sum(b'"answers":' in line for line in lines)


CONTENDERS = {"regrade": regrade, "sdk": sdk_loop, "jevpipe": jevpipe, "jevaro": jevaro}
