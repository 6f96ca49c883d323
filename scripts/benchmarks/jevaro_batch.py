"""One batch through jevaro's client and its proxy, at defaults. Arguments: QUESTIONS CASES."""

import json
import socket
import subprocess
import sys
import time
from pathlib import Path

from jevaro import TypeSafeClient


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


with socket.create_server(("127.0.0.1", 0)) as free:
    port = free.getsockname()[1]
command = [Path(sys.executable).with_name("jevaro-server"), "--port", str(port)]
with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as proxy:
    try:
        questions = json.loads(Path(sys.argv[1]).read_text())
        with Path(sys.argv[2]).open() as lines:
            states = [json.loads(line)["state"] for line in lines]
        while not listening(port):
            if proxy.poll() is not None:
                sys.exit("jevaro-server did not start")
            time.sleep(0.01)
        with (
            TypeSafeClient(base_url=f"http://127.0.0.1:{port}") as client,
            client.system_one(states=states, questions=questions) as batches,
        ):
            for batch in batches:
                for answers in batch.to_pylist():
                    print(json.dumps({"answers": answers}))
    finally:
        proxy.terminate()
