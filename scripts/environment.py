"""Makes the virtual environments of the scripts beside it, with nothing but Python and pip.

Any Python may import this, so it keeps to syntax that lets an old one reach the version check.
"""

import hashlib
import os
import subprocess
import sys

if sys.version_info < (3, 11):  # noqa: UP036
    sys.exit(
        "regrade needs Python 3.11 or newer, and this is " + sys.version.split()[0] + ". "
        "Run the script with a newer one, for example: python3.12 " + sys.argv[0]
    )

import sysconfig
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def prepare(name, extras, borrow=()):
    """The Python of an environment in the clone that holds regrade and these extras.

    What the environments named in `borrow` hold already is used from there, and not installed.
    """
    folder = ROOT / name
    python = folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    stamp = folder / "installed.sha256"
    recipe = [(ROOT / file).read_bytes() for file in ("pyproject.toml", "constraints.txt")]
    wanted = hashlib.sha256(repr([recipe, extras, borrow, ROOT, sys.version]).encode()).hexdigest()
    if python.exists() and stamp.exists() and stamp.read_text() == wanted:
        return python
    sys.stderr.write("Installing regrade[" + extras + "] into " + str(folder) + "\n")
    try:
        # From nothing, so that a dependency that is no longer declared is no longer there.
        venv.create(folder, clear=True, symlinks=os.name != "nt", with_pip=True)
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(
            "Cannot make the environment: " + str(error) + "\n"
            "Check that the clone is writable and, on Debian or Ubuntu, install python3-venv."
        )
    lent = "".join(_packages(ROOT / other) + "\n" for other in borrow)
    Path(_packages(folder), "borrowed.pth").write_text(lent)
    # Compiling every module of torch and SciPy is most of an install, and few are ever imported.
    options = ["--quiet", "--no-compile", "--constraint", "constraints.txt"]
    if run(python, "-m", "pip", "install", "--editable", ".[" + extras + "]", *options):
        sys.exit("The install failed, and pip says why above. The next run starts it again.")
    stamp.write_text(wanted)
    return python


def _packages(folder):
    return sysconfig.get_path("purelib", "venv", {"base": str(folder)})


def run(*command):
    """Run a command at the top of the clone, and give its exit status."""
    # The install compiles nothing, so each module must be allowed to on its first use.
    variables = dict(os.environ, PYTHONDONTWRITEBYTECODE="")
    with subprocess.Popen(command, cwd=ROOT, env=variables) as process:
        while True:
            try:
                return process.wait()
            except KeyboardInterrupt:
                continue  # The command got the same Ctrl-C, and is left to stop in its own way.
