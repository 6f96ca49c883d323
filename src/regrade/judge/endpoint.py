"""Where requests go, with which key and through which proxy."""

import ipaddress
import os
import re
import urllib.request
from dataclasses import dataclass, field

import httpx2
from typesafe_sdk.constants import API_KEY_ENV, BASE_URL_ENV, DEFAULT_BASE_URL

from regrade.core.errors import RegradeError

_PATH = "/v1/systemone"
_SCHEMES = ("http", "https")
_HOST = re.compile(r"[\w:-]+(\.[\w-]+)*\.?")
_PORTS = range(2**16)


@dataclass(frozen=True)
class Endpoint:
    base_url: str
    """Without its query, so that it is safe to record."""
    url: httpx2.URL = field(repr=False)
    key: str = field(repr=False)
    proxy: str | None = field(repr=False)

    @classmethod
    def resolve(cls, base_url: str | None, api_key: str | None) -> "Endpoint":
        """Fill in what is None from the environment, and refuse what is unsafe or cannot work."""
        base = _parse(base_url or os.environ.get(BASE_URL_ENV, "").strip() or DEFAULT_BASE_URL)
        key = (os.environ.get(API_KEY_ENV, "") if api_key is None else api_key).strip()
        local = _is_loopback(base.host)
        if not key and base.host == httpx2.URL(DEFAULT_BASE_URL).host:
            raise RegradeError(
                f"No API key. Set {API_KEY_ENV}, or name a server that needs none with --base-url."
            )
        if not (key.isascii() and key.isprintable()) or " " in key:
            raise RegradeError(
                f"{API_KEY_ENV}: the key holds a space or a character that no key has. "
                "Copy it again, with nothing around it."
            )
        if key and base.scheme == "http" and not local:
            raise RegradeError(
                f"The key would travel unencrypted to {base.host}. "
                f"Use an https:// base URL, or unset {API_KEY_ENV} if that server needs no key."
            )
        prefix = str(base.copy_with(query=None, fragment=None)).rstrip("/")
        url = httpx2.URL(prefix + _PATH).copy_with(query=base.query or None)
        return cls(prefix, url, key, None if local else _proxy_for(url))


def _parse(text: str) -> httpx2.URL:
    # The text is never quoted back: it may hold a password, or be a key in the wrong variable.
    where = f"The base URL (--base-url or {BASE_URL_ENV})"
    try:
        url = httpx2.URL(text.strip())
        valid = url.scheme in _SCHEMES and _HOST.fullmatch(url.host) and (url.port or 0) in _PORTS
    except (httpx2.InvalidURL, UnicodeError):
        valid = False
    if not valid:
        raise RegradeError(f"{where} is not an address such as {DEFAULT_BASE_URL}.")
    if url.userinfo:
        raise RegradeError(f"{where} holds a user or password. Put the key in {API_KEY_ENV}.")
    if url.path.rstrip("/").endswith(_PATH):
        raise RegradeError(f"{where} ends with {_PATH}, which is added to it. Leave that out.")
    return url


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _proxy_for(url: httpx2.URL) -> str | None:
    proxies = urllib.request.getproxies()
    address = proxies.get(url.scheme) or proxies.get("all")
    if not address or urllib.request.proxy_bypass(url.netloc.decode()):
        return None
    try:
        proxy = httpx2.URL(address if "://" in address else f"http://{address}")
        if proxy.scheme in _SCHEMES and proxy.host:
            return str(proxy)
    except (httpx2.InvalidURL, ValueError):
        pass
    raise RegradeError(
        f"{url.scheme.upper()}_PROXY or ALL_PROXY is not an http:// or https:// address. "
        f"Correct it, or add {url.host} to NO_PROXY."
    )
