"""Keys, base URLs, proxies and certificates. A name under .test is reached only through a proxy."""

import asyncio
import base64
import ssl

import pytest
import trustme
from fake import KEY, FakeJudge, serving

from regrade.core.errors import RegradeError
from regrade.core.request import Remedy, Reply
from regrade.judge.endpoint import Endpoint
from regrade.judge.http import HttpJudge


def test_the_vendor_is_the_default_and_needs_a_key(monkeypatch):
    monkeypatch.delenv("TYPESAFE_BASE_URL")
    assert Endpoint.resolve(None, KEY).base_url == "https://api.typesafe.ai"
    with pytest.raises(RegradeError, match="TYPESAFE_API_KEY"):
        Endpoint.resolve(None, " \n")


async def test_another_server_needs_no_key(connect):
    with serving(FakeJudge(key=None)) as judge:
        assert isinstance(await connect(judge.url)(), Reply)
    assert "authorization" not in judge.received[0].headers


async def test_whitespace_around_a_key_is_stripped(judge, connect, monkeypatch):
    monkeypatch.setenv("TYPESAFE_API_KEY", f" {KEY}\r\n")
    assert isinstance(await connect()(), Reply)


@pytest.mark.parametrize("key", ["hunter2\nx-evil: 1", "Bearer hunter2", "\u201chunter2\u201d"])
def test_a_malformed_key_is_refused_without_being_shown(key):
    with pytest.raises(RegradeError, match="TYPESAFE_API_KEY") as refusal:
        HttpJudge(api_key=key)
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize("host", ["judge.test", "192.0.2.1", "localhost.test", "127.0.0.1.test"])
def test_the_key_never_leaves_this_machine_in_the_clear(host):
    with pytest.raises(RegradeError, match="unencrypted"):
        Endpoint.resolve(f"http://{host}", KEY)
    assert Endpoint.resolve(f"http://{host}", None).base_url == f"http://{host}"


@pytest.mark.parametrize("host", ["localhost", "LOCALHOST", "127.0.0.2", "[::1]"])
def test_loopback_needs_no_encryption(host):
    assert Endpoint.resolve(f"http://{host}:8000", KEY).key == KEY


@pytest.mark.parametrize(
    "url",
    [
        "hunter2",
        "judge.test:8000",
        "ftp://judge.test",
        "https://",
        "https://judge.test:port",
        "https://judge.test:99999",
        "https://judge .test",
        "https://judge..test",
        "https://me:hunter2@judge.test",
        "https://judge.test/v1/systemone",
    ],
)
def test_a_malformed_base_url_is_refused_without_being_shown(url):
    with pytest.raises(RegradeError, match="--base-url") as refusal:
        Endpoint.resolve(url, KEY)
    assert "hunter2" not in str(refusal.value)


def test_a_query_is_sent_and_never_recorded():
    endpoint = Endpoint.resolve("https://judge.test/jev/?token=hunter2", KEY)
    assert endpoint.url == "https://judge.test/jev/v1/systemone?token=hunter2"
    assert repr(endpoint) == "Endpoint(base_url='https://judge.test/jev')"


@pytest.fixture
def authority(tmp_path):
    """A judge on TLS, and the file of the private authority that signed its certificate."""
    signer = trustme.CA()
    signer.cert_pem.write_to_path(tmp_path / "ca.pem")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    signer.issue_cert("127.0.0.1", "judge.test").configure_cert(tls)
    with serving(FakeJudge(), tls=tls) as judge:
        yield judge, str(tmp_path / "ca.pem")


async def test_a_private_authority_is_trusted_only_once_named(authority, connect, monkeypatch):
    judge, pem = authority
    failure = await connect(judge.url, KEY)()
    assert (failure.remedy, judge.received) == (Remedy.STOP, [])
    assert "SSL_CERT_FILE" in failure.cause
    monkeypatch.setenv("SSL_CERT_FILE", pem)
    assert isinstance(await connect(judge.url, KEY)(), Reply)


@pytest.mark.parametrize("name", ["absent.pem", "empty.pem"])
def test_an_unreadable_authority_file_is_named(monkeypatch, tmp_path, name):
    (tmp_path / "empty.pem").touch()
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / name))
    with pytest.raises(RegradeError, match="SSL_CERT_FILE"):
        HttpJudge("https://judge.test", KEY)


@pytest.fixture
async def proxy(authority):
    """A proxy that wants a login and tunnels to the TLS judge, with every byte it was sent."""
    port = int(authority[0].url.rpartition(":")[2])
    carried = bytearray()

    async def pipe(reader, writer):
        while data := await reader.read(65536):
            carried.extend(data)
            writer.write(data)
        writer.close()

    async def tunnel(reader, writer):
        carried.extend(await reader.readuntil(b"\r\n\r\n"))
        if base64.b64encode(b"me:hunter2") not in carried:
            writer.write(b"HTTP/1.1 407 -\r\ncontent-length: 0\r\n\r\n")
            return writer.close()
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
        writer.write(b"HTTP/1.1 200 -\r\n\r\n")
        return await asyncio.gather(pipe(reader, far_writer), pipe(far_reader, writer))

    server = await asyncio.start_server(tunnel, "127.0.0.1")
    yield f"127.0.0.1:{server.sockets[0].getsockname()[1]}", carried
    server.close()


async def test_a_proxy_carries_the_request_and_cannot_read_the_key(
    authority, proxy, connect, monkeypatch
):
    (judge, pem), (address, carried) = authority, proxy
    monkeypatch.setenv("SSL_CERT_FILE", pem)
    monkeypatch.setenv("HTTPS_PROXY", f"http://me:hunter2@{address}")
    assert isinstance(await connect("https://judge.test", KEY)(), Reply)
    assert carried.startswith(b"CONNECT judge.test:443")
    assert KEY.encode() not in carried
    assert "proxy-authorization" not in judge.received[0].headers


async def test_a_proxy_that_refuses_the_login_stops_the_run(proxy, connect, monkeypatch):
    monkeypatch.setenv("https_proxy", f"me:wrong-word@{proxy[0]}")
    failure = await connect("https://judge.test", KEY)()
    assert failure.remedy is Remedy.STOP
    assert "HTTPS_PROXY" in failure.cause
    assert "wrong-word" not in failure.cause


async def test_loopback_is_never_proxied(judge, connect, monkeypatch, closed_url):
    monkeypatch.setenv("HTTP_PROXY", closed_url)
    monkeypatch.setenv("ALL_PROXY", closed_url)
    assert isinstance(await connect()(), Reply)


def test_no_proxy_exempts_a_host(monkeypatch, closed_url):
    monkeypatch.setenv("ALL_PROXY", closed_url)
    monkeypatch.setenv("NO_PROXY", ".inside.test")
    assert Endpoint.resolve("https://judge.inside.test:8443", KEY).proxy is None
    assert Endpoint.resolve("https://judge.test", KEY).proxy == closed_url


def test_a_socks_proxy_is_refused_rather_than_bypassed(monkeypatch):
    monkeypatch.setenv("ALL_PROXY", "socks5://proxy.test")
    with pytest.raises(RegradeError, match="NO_PROXY"):
        Endpoint.resolve("https://judge.test", KEY)
