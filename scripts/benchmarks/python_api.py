"""Grade an iterable from Python, then read every result back. Arguments: SUITE CASES RUN."""

import json
import sys
from pathlib import Path

import regrade

suite, cases, out = sys.argv[1:]
with Path(cases).open() as lines:
    regrade.run(suite, map(json.loads, lines), out=out, rpm=1e9, tps=1e12)
    lines.seek(0)
    expected = sum(1 for _ in lines)
found = sum(1 for _ in regrade.open_run(out))
if found != expected:
    sys.exit(f"{found} results for {expected} cases")
