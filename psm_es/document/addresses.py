"""The secrets in an image's URL: left out wherever it is shown, and sealed where a document stores it."""

import base64
import re
from contextlib import suppress

from psm_es.document.schema import is_url

_SEALED = "#sealed="
# A login ends at the last @ before the path. One with an unescaped / ? or # shows by what cannot be a port.
_PARTS = re.compile(r"(\w+://)(?:[^/?#]*@|[^/?#:\[]*:(?!\d*(?:[/?#]|$))[^@]*@)?([^?#]*)")


def without_secrets(text: str) -> str:
    """A URL without its login, query and fragment. Any other text is returned as it is."""
    parts = _PARTS.match(text) if is_url(text) else None
    return parts[1] + parts[2] if parts else text


def seal(url: str, key: str) -> str:
    """The URL without its secrets, followed by the whole of it encrypted. One URL always gives the same text."""
    if not key or _SEALED in url or (visible := without_secrets(url)) == url:
        return url
    from cryptography.hazmat.primitives.ciphers.aead import AESSIV

    sealed = AESSIV(bytes.fromhex(key)).encrypt(url.encode(errors="replace"), None)
    return visible + _SEALED + base64.urlsafe_b64encode(sealed).decode()


def unseal(stored: str, key: str) -> str:
    """The URL that was sealed. Under another collection's key, only its visible part."""
    visible, mark, sealed = stored.partition(_SEALED)
    if mark:
        from cryptography.exceptions import InvalidTag
        from cryptography.hazmat.primitives.ciphers.aead import AESSIV

        with suppress(InvalidTag, ValueError):
            return AESSIV(bytes.fromhex(key)).decrypt(base64.urlsafe_b64decode(sealed), None).decode()
    return visible
