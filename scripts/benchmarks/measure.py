"""The two ends of a measurement: a client timed from outside, and the server's own count."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
KEY = "sk-bench-0123456789"


@dataclass
class Server:
    url: str
    totals: dict = field(default_factory=dict)
    """What it received and answered, filled in once it has stopped."""

    @property
    def environment(self):
        """Points a client here, with no real key or proxy within its reach."""
        kept = {
            name: value
            for name, value in os.environ.items()
            if not name.upper().endswith(("_PROXY", "_API_KEY"))
            and not name.startswith(("TYPESAFE_", "JEV"))
        }
        return kept | {"TYPESAFE_API_KEY": KEY, "TYPESAFE_BASE_URL": self.url}


@contextmanager
def fake_judge(*flags):
    command = [sys.executable, "-m", "fake", "--key", KEY, "--value-field", "quality", *flags]
    with subprocess.Popen(command, cwd=ROOT / "tests", stdout=subprocess.PIPE, text=True) as fake:
        try:
            server = Server(fake.stdout.readline().strip())
            if not server.url:
                sys.exit("The fake judge did not start.")
            yield server
        finally:
            fake.terminate()
        server.totals = json.loads(fake.stdout.read())


@dataclass
class Timing:
    wall_s: float
    cpu_s: float
    peak_mb: float
    trouble: str
    """Why the command did not do its job, or nothing."""


def timed(command, environment, output=os.devnull, limit_s=3600, fine=(0, 1, 3)):
    """Run a command to its end, start-up included. `fine` holds the statuses of a job done."""
    with Path(output).open("wb") as stdout, tempfile.TemporaryFile() as stderr:
        started_s = time.perf_counter()
        process = subprocess.Popen(
            command, env=environment, stdout=stdout, stderr=stderr, process_group=0
        )

        def end_group():
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)

        deadline = threading.Timer(limit_s, end_group)
        deadline.start()
        try:
            _, ending, usage = os.wait4(process.pid, 0)
            wall_s = time.perf_counter() - started_s
        except KeyboardInterrupt:
            end_group()
            raise
        finally:
            deadline.cancel()
        process.returncode = status = os.waitstatus_to_exitcode(ending)
        stderr.seek(0)
        said = stderr.read().decode(errors="replace")
    trouble = ""
    if wall_s >= limit_s:
        trouble = f"unfinished at {limit_s:.0f} s"
    elif status not in fine or "Traceback" in said:
        lines = [line.strip(" │") for line in said.splitlines() if any(map(str.isalpha, line))]
        trouble = f"exit {status}: {''.join(lines[-1:])[:100]}".replace("|", "/")
    peak_mb = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    return Timing(wall_s, usage.ru_utime + usage.ru_stime, peak_mb, trouble)
