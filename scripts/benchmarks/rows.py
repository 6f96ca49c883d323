"""The scenarios. Each gives the rows of one table."""

import statistics
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from contenders import CONTENDERS, HERE, REGRADE, regrade
from measure import ROOT, fake_judge, timed
from workload import tokens, write_cases, write_suite

AUTO = ("--rpm", "auto", "--tps", "auto")
UNLIMITED = ("--rpm", "1000000000", "--tps", "1000000000000")
NO_QUOTA = ("--latency-ms", "30")
FAULTS = tuple(
    f"--fault={share}" for share in ("529=0.15", "reset=0.02", "hang=0.005", "cut=0.005")
)
VARIED = ("--noise", "--value-field", "quality")
PATIENCE_S = 120


@dataclass
class Bench:
    root: Path
    scale: float
    contenders: list[str]

    def folder(self):
        return Path(tempfile.mkdtemp(dir=self.root))

    def cases(self, count, sizes, changed_every=None):
        count = max(20, round(count * self.scale))
        return count, write_cases(self.folder() / "cases.jsonl", count, sizes, changed_every)


@dataclass
class QuotaRow:
    about: str
    rps: int
    tps: int
    cases: int
    sizes: tuple[int, int]
    regrade_flags: tuple[str, ...] = ()
    server_flags: tuple[str, ...] = ()


QUOTA_ROWS = {
    "stated": QuotaRow(
        "20 requests and 250,000 tokens a second, states of 1,000 to 30,000 tokens",
        *(20, 250_000, 700, tokens(1000, 30_000)),
    ),
    "hidden-large": QuotaRow(
        "a hidden 80 requests and 100,000 tokens a second, 7,000-token states, default flags",
        *(80, 100_000, 450, tokens(7000)),
    ),
    "hidden-small": QuotaRow(
        "a hidden 80 requests and 100,000 tokens a second, 500-token states, regrade on auto",
        *(80, 100_000, 3000, tokens(500)),
        regrade_flags=AUTO,
    ),
    "faults": QuotaRow(
        "20 requests a second, with 15% 529s, 2% resets, 0.5% hangs and 0.5% cut replies",
        *(20, 250_000, 450, tokens(1000)),
        server_flags=FAULTS,
    ),
}


def quota(bench, names):
    """The rows mostly wait, so each contender takes them all at once, each on its own server."""
    inputs = {name: bench.cases(QUOTA_ROWS[name].cases, QUOTA_ROWS[name].sizes) for name in names}
    tables = {name: [] for name in names}
    for contender in bench.contenders:
        with ThreadPoolExecutor() as pool:
            for name in names:
                row = QUOTA_ROWS[name]
                tables[name].append(pool.submit(_on_quota, bench, row, contender, *inputs[name]))
    for name, table in tables.items():
        yield f"{name}: {QUOTA_ROWS[name].about}", [row.result() for row in table]


def _on_quota(bench, row, contender, count, cases):
    flags = row.regrade_flags if contender == "regrade" else ()
    with fake_judge(f"--rps={row.rps}", f"--tps={row.tps}", *row.server_flags) as server:
        timing, graded = CONTENDERS[contender](server, cases, bench.folder(), flags, PATIENCE_S)
    totals = server.totals
    # The seconds of the binding limit that answers took, over the first request to the last.
    used_s = max(totals.get("answered", 0) / row.rps, totals.get("tokens", 0) / row.tps)
    refused, requests = totals["statuses"].get("429", 0), totals.get("requests", 0)
    return {
        "tool": contender,
        "graded": f"{graded:,} of {count:,}",
        "quota used": f"{used_s / totals['span_s']:.1%}" if totals["span_s"] else "",
        "requests": f"{requests:,}",
        "429s": f"{refused:,}",
        "429s per case": f"{refused / count:.1%}",
        "seconds": f"{timing.wall_s:.1f}",
        "trouble": timing.trouble,
    }


def speed(bench):
    """no quota, 30 ms of latency, 12 questions: the median of 3 turns"""
    entries = [
        ("sdk", "SDK loop, 64 workers", ()),
        ("regrade", "regrade, limits out of reach", UNLIMITED),
        ("regrade", "regrade, auto", AUTO),
        ("jevpipe", "jevpipe, 200 in flight", ("--concurrency", "200")),
        ("jevaro", "jevaro", ()),
    ]
    for size_kb, wanted in ((1, 20_000), (28, 12_000)):
        count, cases = bench.cases(wanted, (size_kb * 1000,) * 2)
        runs = {title: [] for contender, title, _ in entries if contender in bench.contenders}
        # In turns, because a shared machine's speed wanders. The slowest tool gets one turn.
        for contender, title, flags in entries + entries[:-1] * 2:
            if title in runs:
                with fake_judge(*NO_QUOTA) as server, tempfile.TemporaryDirectory() as folder:
                    grade = CONTENDERS[contender]
                    timing, graded = grade(server, cases, Path(folder), flags, PATIENCE_S)
                runs[title].append((graded / timing.wall_s, graded, timing, server.totals["cpu_s"]))
        medians = {title: statistics.median_low(turns) for title, turns in runs.items()}
        sdk = medians.get(entries[0][1])
        for title, (rate, graded, timing, server_cpu_s) in medians.items():
            yield {
                "states": f"{size_kb} KB",
                "tool": title,
                "graded": f"{graded:,} of {count:,}",
                "cases a second": f"{rate:,.0f}",
                "range": f"{min(runs[title])[0]:,.0f} to {max(runs[title])[0]:,.0f}",
                "against the SDK": f"{rate / sdk[0]:.2f}x" if sdk else "",
                "CPU µs a case": f"{timing.cpu_s / count * 1e6:,.0f}",
                "peak MB": f"{timing.peak_mb:.0f}",
                "server busy": f"{server_cpu_s / timing.wall_s:.0%}",
                "trouble": max(turn[2].trouble for turn in runs[title]),
            }


def reuse(bench):
    """a second night with 5% of the cases changed, and --reuse"""
    first = bench.folder()
    for night, folder, changed_every, flags in (
        ("first", first, None, ()),
        ("second", bench.folder(), 20, ("--reuse", first / "run")),
    ):
        count, cases = bench.cases(4000, (1000, 1000), changed_every)
        with fake_judge(*NO_QUOTA) as server:
            timing, graded = regrade(server, cases, folder, (*UNLIMITED, *flags), PATIENCE_S)
        yield {
            "night": night,
            "graded": f"{graded:,} of {count:,}",
            "new or changed": f"{len(range(0, count, changed_every or 1)):,}",
            "requests": f"{server.totals.get('requests', 0):,}",
            "seconds": f"{timing.wall_s:.1f}",
            "trouble": timing.trouble,
        }


def startup(bench):
    """the median of 9 starts"""
    suite = write_suite(bench.folder() / "suite.toml")
    case = write_cases(bench.folder() / "cases.jsonl", 1, (1000, 1000))
    repeated = bench.folder() / "run"
    with fake_judge("--latency-ms", "0", *VARIED) as server:
        sample = write_cases(bench.folder() / "cases.jsonl", 200, (1000, 1000))
        regrade(server, sample, repeated.parent, (*UNLIMITED, "--repeats", "10"), PATIENCE_S)
        for title, command in {
            "python, doing nothing": lambda: [sys.executable, "-c", ""],
            "regrade --help": lambda: [REGRADE, "--help"],
            "regrade run, one case": lambda: [
                *(REGRADE, "run", suite, case, "--out", bench.folder() / "run")
            ],
            "regrade change piped to run, on this clone's last commit": lambda: [
                *("sh", "-c", 'cd "$1" && "$0" change HEAD | "$0" run "$2" - --out "$3"'),
                *(REGRADE, ROOT, "configs/code-change.toml", bench.folder() / "run"),
            ],
            "regrade calibrate, 200 cases x 10 repeats": lambda: [REGRADE, "calibrate", repeated],
        }.items():
            timings = [timed(command(), server.environment) for _ in range(9)]
            yield {
                "command": title,
                "seconds": f"{statistics.median(timing.wall_s for timing in timings):.3f}",
                "trouble": max(timing.trouble for timing in timings),
            }


def million(bench):
    """1,000,000 cases with 300-byte states (needs about 5 GB of disk)"""
    count, cases = bench.cases(1_000_000, (300, 300))
    folder = bench.folder()
    with fake_judge(*NO_QUOTA) as server:
        for step in ("run", "resume", "verify", "export"):
            if step in ("run", "resume"):
                timing, graded = regrade(server, cases, folder, UNLIMITED, 3600)
                step += f": {graded:,} of {count:,} graded"
            else:
                timing = timed([REGRADE, step, folder / "run"], server.environment, fine=(0,))
            yield {
                "step": step,
                "seconds": f"{timing.wall_s:.1f}",
                "peak MB": f"{timing.peak_mb:.0f}",
                "trouble": timing.trouble,
            }


def commands(bench):
    """every command and the Python API, in seconds (peak MB), on 1 KB states"""
    table = {}
    for wanted in (100, 10_000, 100_000):
        count, cases = bench.cases(wanted, (1000, 1000))
        with fake_judge(*NO_QUOTA, *VARIED) as server, tempfile.TemporaryDirectory() as folder:
            for title, command in _commands(Path(folder), cases, count).items():
                timing = timed(command, server.environment)
                cell = timing.trouble or f"{timing.wall_s:.2f} ({timing.peak_mb:.0f})"
                table.setdefault(title, {"command": title})[f"{count:,} cases"] = cell
    return table.values()


def _commands(folder, cases, count):
    suite = write_suite(folder / "suite.toml")
    lenient = write_suite(folder / "lenient.toml", pass_at=0.8)
    base, one, two, merged = (folder / name for name in ("base", "one", "two", "merged"))
    run = [REGRADE, "run", suite, cases, *UNLIMITED, "--out"]
    labels = folder / "labels.csv"
    labels.write_text("case,label\n" + "".join(f"case-{n},fail\n" for n in range(0, count, 10)))
    return {
        "init": [REGRADE, "init", cases, "--out", folder / "inferred.toml"],
        "plan": [REGRADE, "plan", suite, cases],
        "run": [*run, base],
        "run, resuming a finished run": [*run, base],
        "run --reuse, nothing changed": [*run, folder / "reused", "--reuse", base],
        "run --shard 1/2": [*run, one, "--shard", "1/2"],
        "run --shard 2/2": [*run, two, "--shard", "2/2"],
        "merge": [REGRADE, "merge", one, two, "--out", merged],
        "status": [REGRADE, "status", base],
        "show": [REGRADE, "show", base, "case-19"],
        "export": [REGRADE, "export", base],
        **{
            f"export --format {name}": [REGRADE, "export", base, "--format", name]
            for name in ("csv", "junit", "markdown", "cases")
        },
        "verify": [REGRADE, "verify", base],
        "rescore": [REGRADE, "rescore", base, lenient, "--out", folder / "rescored"],
        "calibrate": [REGRADE, "calibrate", base],
        "calibrate --fit": [REGRADE, "calibrate", base, "--fit"],
        "replay": [REGRADE, "replay", base, *UNLIMITED, "--out", folder / "replayed"],
        "compare": [REGRADE, "compare", base, merged],
        "drift": [REGRADE, "drift", base, merged],
        "report": [REGRADE, "report", base, "--out", folder / "report.html"],
        "label, a tenth of the cases": [REGRADE, "label", base, labels],
        "Python: run, then read": [
            *(sys.executable, HERE / "python_api.py", suite, cases, folder / "python")
        ],
    }


def counting(bench):
    """quota used and 429s per case, however a server counts: virtual clock, worst of 10 seeds"""
    sys.path.insert(0, str(ROOT / "tests"))
    from fake.quota import COUNTERS
    from fake.scenarios import SCENARIOS

    for name, scenario in SCENARIOS.items():
        least, most = scenario.target
        row = {
            "scenario": name,
            "target": f"{least:.0%} / " + (f"{most:.1%}" if most < 1 else "any"),
        }
        for counter in COUNTERS:
            used, refused = zip(
                *(scenario.measure(counter, seed) for seed in range(10)), strict=True
            )
            missed = "" if min(used) >= least and max(refused) <= most else " (missed)"
            row[counter] = f"{min(used):.1%} / {max(refused):.1%}{missed}"
        yield row


ROWS = {row.__name__: row for row in (speed, counting, reuse, startup, million, commands)}
