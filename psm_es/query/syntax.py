"""The query language's syntax. Whatever is not recognised is plain text, so there are no syntax errors."""

import re
from dataclasses import dataclass

from psm_es.errors import PsmError

MAX_CHARACTERS = 4000
MAX_WEIGHT = 100.0

_QUOTED = r'"(?:[^"\\]|\\.)*"'
_PART = re.compile(
    rf"""(?P<minus>-(?=[^\s-]))?
         (?:(?P<field>{_QUOTED}|[^\s:"]+):(?=\S))?
         (?P<value>{_QUOTED}|\S+?)
         (?:\^(?P<weight>[0-9]{{1,6}}(?:\.[0-9]{{1,6}})?|\.[0-9]{{1,6}}))?
         (?=\s|$)""",
    re.VERBOSE,
)
_CURLY_QUOTES = re.compile(r'(?:^|(?<=[\s:-]))[“„]([^“”„"]*)[”“]')


@dataclass(frozen=True)
class Part:
    value: str
    field: str = ""
    negated: bool = False
    quoted: bool = False
    weight: float = 1.0

    def __str__(self) -> str:
        """Text that parses back to this part."""
        field = f"{_quote(self.field)}:" if self.field else ""
        value = _quote(self.value, always=self.quoted)
        return f"{'-' * self.negated}{field}{value}" + (f"^{self.weight:g}" if self.weight != 1 else "")


def parse(text: str, literal: bool = False) -> list[Part]:
    """With `literal`, all of it is plain text."""
    if len(text) > MAX_CHARACTERS:
        raise PsmError(f"A query may have {MAX_CHARACTERS:,} characters, and this one has {len(text):,}.")
    # Phones turn straight quotes into curly ones, and a shell can hand over bytes that are not text.
    text = _CURLY_QUOTES.sub(r'"\1"', text.encode(errors="replace").decode())
    if literal:
        return [Part(word) for word in text.split()]
    return [
        Part(
            value=_unquote(match["value"]),
            field=_unquote(match["field"] or ""),
            negated=bool(match["minus"]),
            quoted=bool(re.fullmatch(_QUOTED, match["value"])),
            weight=min(float(match["weight"] or 1), MAX_WEIGHT),
        )
        for match in _PART.finditer(text)
    ]


def _unquote(text: str) -> str:
    return re.sub(r'\\(["\\“„])', r"\1", text[1:-1]) if re.fullmatch(_QUOTED, text) else text


def _quote(text: str, always: bool = False) -> str:
    if not always and re.fullmatch(r'[^\s:"^“„-][^\s:"^“„]*', text):
        return text
    return '"' + re.sub(r'(["\\“„])', r"\\\1", text) + '"'
