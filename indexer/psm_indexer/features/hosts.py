"""Which hosts may be asked for anything, by `index`, `attach` and `crawl` alike. A host is a name and a port."""

import ipaddress
import re
from collections.abc import Collection
from contextlib import suppress
from urllib.parse import urlsplit

from urllib3.util import Url, parse_url

from psm_es.document.schema import is_url
from psm_es.errors import BadImage, PsmError

_DEFAULT_PORTS = {"http": 80, "https": 443}
_ANY_PORT = ":*"
# Parsers disagree on where the host is in "a@b" or "a\b", so only plain hosts pass.
_PLAIN_HOST = re.compile(r"([\w.-]+|\[[0-9a-f:.]+\])(:\d+)?", re.ASCII | re.IGNORECASE)


def host_of(url: str) -> str | None:
    """The name, or name:port; None unless the address is plain http(s).

    Without the default port, so that a site may send its visitors from http to https.
    """
    try:
        parts = urlsplit(url)
        port = parts.port
    except ValueError:
        return None
    if parts.scheme not in _DEFAULT_PORTS or not (match := _PLAIN_HOST.fullmatch(parts.netloc)):
        return None
    name = match[1].lower()
    return name if port in (None, _DEFAULT_PORTS[parts.scheme]) else f"{name}:{port}"


def parse(url: str) -> tuple[Url, str]:
    """An image's address as the parser that connects to it reads it, and its host."""
    with suppress(ValueError):
        if is_url(url) and (host := host_of((parts := parse_url(url))._replace(auth=None).url)):
            return parts, host
    raise BadImage("not a valid http or https address")


def named_hosts(text: str, any_port: bool) -> set[str]:
    """What one `--allow-host` allows. With `any_port`, a name without a port allows all of its ports."""
    try:
        spellings = [parse(url) for url in ([text] if "://" in text else [f"http://{text}", f"https://{text}"])]
    except BadImage:
        raise PsmError(
            f"--allow-host takes a host such as cdn.example.org or example.org:8080, not {text!r}."
        ) from None
    hosts = {host for _, host in spellings}
    return hosts | {host + _ANY_PORT for parts, host in spellings if any_port and not parts.port}


def own_host(url: str) -> set[str]:
    """The host that a manifest's row names, unless it is link-local, where clouds keep their credentials."""
    parts, host = parse(url)
    with suppress(ValueError):
        if ipaddress.ip_address(str(parts.host).strip("[]")).is_link_local:
            return set()
    return {host}


def check_host(url: str, hosts: Collection[str]) -> Url:
    parts, host = parse(url)
    if host not in hosts and f"{parts.host}{_ANY_PORT}" not in hosts:
        raise BadImage(f"{host} is not an allowed host; allow it with --allow-host")
    return parts
