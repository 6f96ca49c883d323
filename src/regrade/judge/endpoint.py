"""Where requests go, with which key and through which proxy."""

import ipaddress
import os
import re
from dataclasses import dataclass, field
from functools import cached_property
from urllib.parse import SplitResult, urlsplit

import pyqwest

from regrade.core.errors import RegradeError

_HOST = re.compile(r"[\w:-]+(\.[\w-]+)*\.?")
_KEY_VARIABLE_BY_HOST = {"api.typesafe.ai": "TYPESAFE_API_KEY", "api.openai.com": "OPENAI_API_KEY"}


@dataclass(frozen=True)
class Endpoint:
    """An address that has been checked. Its repr hides every field that can hold a secret."""

    base_url: str
    """Without its query, so that it is safe to record."""
    url: str = field(repr=False)
    key: str = field(repr=False)
    """Empty if the server needs none."""
    proxy: str | None = field(repr=False)
    """None to connect directly."""

    @cached_property
    def headers(self) -> dict[str, str]:
        """The headers of every request."""
        headers = {
            "content-type": "application/json",
            "accept-encoding": "identity",
            "user-agent": "regrade",
        }
        if self.key:
            headers["authorization"] = f"Bearer {self.key}"
        return headers


@dataclass(frozen=True, kw_only=True)
class Service:
    """A provider's HTTP API, and the environment variables that configure it."""

    default_base_url: str
    """The vendor's own server, which always needs a key."""
    path: str
    """Added to the base URL."""
    base_url_variable: str
    key_variable: str

    def choose_base_url(self, given: str | None) -> str:
        """Returns the given base URL, or else the environment's, or else the vendor's."""
        return given or os.environ.get(self.base_url_variable, "").strip() or self.default_base_url

    def resolve(self, base_url: str | None, api_key: str | None) -> tuple[str, str]:
        """Returns the base URL and the key, checked, with the environment's for any not given."""
        return self.choose_base_url(base_url), self.endpoint(base_url, api_key).key

    def is_vendors(self, base_url: str | None) -> bool:
        """Returns True if requests would go to the vendor's own server."""
        url = _parse(self.choose_base_url(base_url))
        return url is not None and url.hostname == urlsplit(self.default_base_url).hostname

    def endpoint(self, base_url: str | None, api_key: str | None) -> Endpoint:
        """Returns where to send. An argument that is None comes from the environment.

        Raises:
            RegradeError: If the address, the key or the proxy is unsafe or cannot work.
        """
        base = self._checked_url(self.choose_base_url(base_url))
        key = self._checked_key(api_key, base)
        prefix = f"{base.scheme}://{base.netloc}{base.path.rstrip('/')}"
        query = f"?{base.query}" if base.query else ""
        return Endpoint(prefix, prefix + self.path + query, key, _proxy_for(base))

    def _checked_url(self, text: str) -> SplitResult:
        # The text is never quoted back: it may hold a password, or be a key in the wrong variable.
        where = f"The base URL (--base-url or {self.base_url_variable})"
        url = _parse(text)
        if url is None:
            raise RegradeError(f"{where} is not an address such as {self.default_base_url}.")
        if "@" in url.netloc:
            raise RegradeError(
                f"{where} holds a user or password. Put the key in {self.key_variable}."
            )
        if url.path.rstrip("/").endswith(self.path):
            raise RegradeError(
                f"{where} ends with {self.path}, which regrade adds itself. Leave that part out."
            )
        return url

    def _checked_key(self, given: str | None, base: SplitResult) -> str:
        variable = self.key_variable
        key = (os.environ.get(variable, "") if given is None else given).strip()
        if not key and base.hostname == urlsplit(self.default_base_url).hostname:
            raise RegradeError(
                f"No API key. Set {variable}, or name a server that needs none with --base-url."
            )
        owner = _KEY_VARIABLE_BY_HOST.get((base.hostname or "").rstrip("."), variable)
        if key and owner != variable:
            raise RegradeError(
                f"The key in {variable} would go to {base.hostname}, which is another vendor's"
                " server. Correct judge.provider or the base URL."
            )
        if not (key.isascii() and key.isprintable()) or " " in key:
            raise RegradeError(
                f"{variable}: the key holds a space or a character that no key has. "
                "Copy it again, with nothing around it."
            )
        if key and base.scheme == "http" and not is_loopback(base):
            raise RegradeError(
                f"The key would travel unencrypted to {base.hostname}. "
                f"Use an https:// base URL, or unset {variable} if that server needs no key."
            )
        return key


def has_left_this_machine(earlier: str | None, now: str | None) -> bool:
    """Returns True if the earlier base URL is on loopback, and the later one is not."""
    old, new = _parse(earlier or ""), _parse(now or "")
    return old is not None and new is not None and is_loopback(old) and not is_loopback(new)


def is_loopback(url: SplitResult) -> bool:
    """Returns True if the URL's host is this machine."""
    try:
        return ipaddress.ip_address(url.hostname or "").is_loopback
    except ValueError:
        return url.hostname == "localhost"


def _parse(text: str) -> SplitResult | None:
    """Returns the parts of an http:// or https:// URL, or None for any other text."""
    try:
        # The HTTP client reads the text first, so the host that is checked is the one it will use.
        url = urlsplit(pyqwest.Request("POST", text.strip()).url)
    except ValueError:
        return None
    if url.scheme in ("http", "https") and _HOST.fullmatch(url.hostname or ""):
        return url
    return None


def _proxy_for(url: SplitResult) -> str | None:
    """Returns the proxy that the environment names for a URL, or None to connect directly."""
    if is_loopback(url):
        return None
    from urllib.request import getproxies, proxy_bypass  # Slow to import.

    proxies = getproxies()
    address = proxies.get(url.scheme) or proxies.get("all")
    if not address or proxy_bypass(url.netloc):
        return None
    proxy = _parse(address if "://" in address else f"http://{address}")
    if proxy is None:
        raise RegradeError(
            f"{url.scheme.upper()}_PROXY or ALL_PROXY is not an http:// or https:// address. "
            f"Correct it, or add {url.hostname} to NO_PROXY."
        )
    return proxy.geturl()
