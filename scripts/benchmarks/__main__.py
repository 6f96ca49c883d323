"""Time regrade and its peers against the fake judge, and print Markdown tables."""

import argparse
import os
import platform
import sys
import tempfile
from pathlib import Path

from contenders import CONTENDERS, PEERS, install_peers
from rows import QUOTA_ROWS, ROWS, Bench, quota

SLOW_ROWS = ("commands", "counting", "million")


def arguments():
    about = {name: row.about for name, row in QUOTA_ROWS.items()}
    about |= {name: row.__doc__ for name, row in ROWS.items()}
    parser = argparse.ArgumentParser(
        prog="scripts/bench",
        description=__doc__,
        epilog="rows:\n" + "\n".join(f"  {name:14}{text}" for name, text in about.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("rows", nargs="*", help=f"default: all but {', '.join(SLOW_ROWS)}")
    add("--only", action="append", choices=CONTENDERS, help="a contender to run; repeatable")
    add("--scale", type=float, default=1.0, help="multiplies each row's number of cases")
    flags = parser.parse_args()
    if unknown := set(flags.rows) - set(about):
        parser.error(f"no row is named {', '.join(unknown)}. Choose from {', '.join(about)}.")
    flags.rows = flags.rows or [name for name in about if name not in SLOW_ROWS]
    flags.only = flags.only or list(CONTENDERS)
    return flags


def show(title, rows):
    print(f"\n### {title}\n")
    for cells in (rows[0], ["---"] * len(rows[0]), *(row.values() for row in rows)):
        print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def main():
    flags = arguments()
    quota_rows = [name for name in flags.rows if name in QUOTA_ROWS]
    if (quota_rows or "speed" in flags.rows) and set(flags.only) & set(PEERS):
        install_peers()
    machine = f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores"
    print(f"{machine}, Python {platform.python_version()}, scale {flags.scale:g}", flush=True)
    with tempfile.TemporaryDirectory(prefix="regrade-bench-") as folder:
        bench = Bench(Path(folder), flags.scale, flags.only)
        for title, rows in quota(bench, quota_rows):
            show(title, rows)
        for name in flags.rows:
            if name in ROWS:
                show(f"{name}: {ROWS[name].__doc__}", list(ROWS[name](bench)))


try:
    main()
except KeyboardInterrupt:
    sys.exit(130)
