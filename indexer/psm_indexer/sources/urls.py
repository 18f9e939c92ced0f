"""Addresses as they may be shown: without a password, a signature or a token."""

import hashlib
import re

_URL = re.compile(r"""https?://[^\s"<>|]+?(?=[,;]\s*https?://|[\s"<>|]|$)""", re.IGNORECASE)
_LOGIN = re.compile(r"(?<=://)[^/?#]*@")
_SECRET_NAME = re.compile(
    r"(^|[^a-z])(sig|pass|pwd|auth|hash|jwt|sid|exp)($|[^a-z])|key($|[^w])|^x-(amz|goog|oss)-|accessid"
    r"|signature|token|secret|passw|credential|authoriz|hmac|expires|policy|session"
)
_AZURE_NAME = re.compile(r"s[a-z]{1,4}")
"""What travels with Azure's `sig`, and changes with it."""
_OPAQUE = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[\w%+=~.:-]{16,}(?<!\.jpg)(?<!\.png)(?<!\.jpeg)")
"""A value that may be a secret under any name."""


def public(text: str) -> str:
    """The text, with each address in it made safe to show. The same image keeps its address when it is signed anew."""
    return _URL.sub(lambda found: _public_url(found[0]), text) if "://" in text and re.search("[?@#]", text) else text


def digest(text: str) -> str:
    """A short mark that keeps two texts apart without showing them."""
    return "~" + hashlib.sha256(text.encode("utf-8", "surrogatepass")).hexdigest()[:16]


def _public_url(url: str) -> str:
    url, mark, fragment = _LOGIN.sub("", url, count=1).partition("#")
    address, _, query = url.partition("?")
    pairs = [pair.partition("=") for pair in query.split("&") if pair]
    is_azure = any(name == "sig" for name, _, _ in pairs)
    kept = [
        _masked(name) + equals + _masked(value)
        for name, equals, value in pairs
        if not _SECRET_NAME.search(name.lower()) and not (is_azure and _AZURE_NAME.fullmatch(name))
    ]
    return (f"{address}?{'&'.join(kept)}" if kept else address) + ("" if "=" in fragment else mark + fragment)


def _masked(text: str) -> str:
    return digest(text) if _OPAQUE.fullmatch(text) and not text.startswith("~") else text
