import os
import socket

import pytest
import samples
from fake import KEY, FakeJudge, serving
from hypothesis import HealthCheck, settings

import regrade

# A busy machine is no reason for a property test to fail.
settings.register_profile("untimed", deadline=None, suppress_health_check=[HealthCheck.too_slow])
settings.load_profile("untimed")


@pytest.fixture(scope="session")
def closed_url():
    """A loopback port that is ours, and on which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"


@pytest.fixture(autouse=True)
def _no_real_service(monkeypatch, closed_url):
    """No test, and no process that it starts, sees a real key or defaults to the real service."""
    for name in [name for name in os.environ if name.startswith(("TYPESAFE_", "GITHUB_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("TYPESAFE_BASE_URL", closed_url)
    resolve = socket.getaddrinfo

    def guarded(host, *args, **kwargs):
        assert "typesafe.ai" not in str(host), "A test tried to reach the real service."
        return resolve(host, *args, **kwargs)

    monkeypatch.setattr(socket, "getaddrinfo", guarded)


@pytest.fixture
def judge(monkeypatch, _no_real_service):
    """A FakeJudge on a loopback port, which the environment points at."""
    with serving(FakeJudge()) as fake:
        monkeypatch.setenv("TYPESAFE_BASE_URL", fake.url)
        monkeypatch.setenv("TYPESAFE_API_KEY", KEY)
        yield fake


@pytest.fixture
def grade(judge, tmp_path):
    """Grades against the fake, unpaced, into a folder of the test's own."""

    def grade(rows, tables=None, out="run", **options):
        return regrade.run(
            tables or samples.suite(), rows, out=tmp_path / out, **samples.UNPACED | options
        )

    return grade
